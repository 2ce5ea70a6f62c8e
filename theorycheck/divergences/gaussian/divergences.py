"""Divergences between two Gaussians, to about nine digits or better."""

import numpy as np
from scipy.linalg import solve_triangular

from theorycheck.divergences.catalogue import as_order
from theorycheck.divergences.gaussian.contour import whitened_total_variation
from theorycheck.divergences.gaussian.law import Gaussian
from theorycheck.divergences.gaussian.whitening import whiten
from theorycheck.divergences.moments import exp_remainder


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
    spread = np.where(np.abs(log_ratio) < 1, exp_remainder(log_ratio), excess - log_ratio)
    return float(shift @ shift + spread.sum()) / 2


def total_variation(p: Gaussian, q: Gaussian) -> float:
    """Total variation distance ½ ∫|p − q|: the most that the laws can differ on one event.

    >>> round(total_variation(Gaussian(1.0, 1.0), Gaussian(0.0, 1.0)), 6)
    0.382925
    """
    return whitened_total_variation(whiten(p, q))


def hellinger(p: Gaussian, q: Gaussian) -> float:
    """The Hellinger distance √(1 − ∫√(pq)), which lies in [0, 1].

    >>> round(hellinger(Gaussian(2.0, 1.0), Gaussian(0.0, 1.0)), 4)  # √(1 − exp(−½))
    0.6273
    """
    return float(np.sqrt(abs(np.expm1(whiten(p, q).log_moment(0.5)))))


def chi2_divergence(p: Gaussian, q: Gaussian) -> float:
    """χ²(p‖q) = ∫p²/q − 1. It is infinite once p has twice q's variance in some direction.

    >>> round(chi2_divergence(Gaussian(1.0, 1.0), Gaussian(0.0, 1.0)), 4)  # e − 1
    1.7183
    """
    with np.errstate(over="ignore"):
        return float(np.expm1(renyi_divergence(p, q, 2)))


def renyi_divergence(p: Gaussian, q: Gaussian, order: float) -> float:
    """Rényi's divergence log(∫ pᵅ·q¹⁻ᵅ) / (α − 1) in nats, for an order α above 0. Order 1 is KL.

    It is infinite unless α·Σq + (1 − α)·Σp is positive definite (Gil, Alajaji and Linder, 2013).

    >>> round(renyi_divergence(Gaussian(1.0, 1.0), Gaussian(0.0, 1.0), order=3), 9)
    1.5
    """
    order = as_order(order)
    if order == 1:
        return kl_divergence(p, q)
    return float(abs(whiten(p, q).log_moment(order) / (order - 1)))
