"""The three divergences between two Gaussians, to about nine digits or better."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import hyp1f1

from theorycheck.divergences.gaussian.contour import whitened_total_variation
from theorycheck.divergences.gaussian.law import Gaussian
from theorycheck.divergences.gaussian.whitening import whiten


def cs_divergence(p: Gaussian, q: Gaussian) -> float:
    """Cauchy–Schwarz divergence, −log[(∫pq)² / (∫p² ∫q²)], which is Eq. 12 of the paper.

    For Gaussians it is δᵀ(Σp + Σq)⁻¹δ + ½ Σ log((2 + λ + 1/λ)/4), with δ the difference of the
    means and λ the eigenvalues of Σq⁻¹Σp.

    >>> round(cs_divergence(Gaussian(2.0, 0.5), Gaussian(0.0, 1.0)), 4)
    2.7256
    """
    log_ratio = whiten(p, q).log_ratio
    shift = solve_triangular(np.linalg.cholesky(p.cov + q.cov), p.mean - q.mean, lower=True)
    return float(shift @ shift + np.log1p(np.sinh(log_ratio / 2) ** 2).sum() / 2)


def kl_divergence(p: Gaussian, q: Gaussian) -> float:
    """Kullback–Leibler divergence KL(p‖q) in nats: ½ δᵀΣq⁻¹δ + ½ Σ (λ − 1 − log λ).

    >>> round(kl_divergence(Gaussian(2.0, 0.5), Gaussian(0.0, 1.0)), 4)
    2.0966
    """
    shift, excess, log_ratio = whiten(p, q)
    # eᵘ − 1 − u = ½u²·₁F₁(1; 3; u), which does not cancel near u = 0.
    near = log_ratio**2 / 2 * hyp1f1(1, 3, np.clip(log_ratio, -1, 1))
    spread = np.where(np.abs(log_ratio) < 1, near, excess - log_ratio)
    return float(shift @ shift + spread.sum()) / 2


def total_variation(p: Gaussian, q: Gaussian) -> float:
    """Total variation distance ½ ∫|p − q|: the most that the laws can differ on one event.

    >>> round(total_variation(Gaussian(1.0, 1.0), Gaussian(0.0, 1.0)), 6)
    0.382925
    """
    return whitened_total_variation(whiten(p, q))
