"""Distances between Gaussians that depend on the data's units: Wasserstein's, and MMD."""

import numpy as np
from scipy.linalg import solve_sylvester

from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.catalogue import as_bandwidth
from theorycheck.divergences.gaussian.divergences import cs_divergence
from theorycheck.divergences.gaussian.law import Gaussian, check_pair
from theorycheck.divergences.gaussian.whitening import whiten

_CLOSE = 1e-4
_LOG_STEP = 0.4  # of a trapezoid rule, which is then right to ten digits


def wasserstein(p: Gaussian, q: Gaussian) -> float:
    """The Wasserstein-2 distance: the least √E‖u − v‖² over couplings of u ~ p and v ~ q.

    Its square is ‖δ‖² + tr(Σp + Σq − 2·(Σq^½ Σp Σq^½)^½) (Dowson and Landau, 1982). Unlike the
    divergences, it has the units of the data.

    >>> round(wasserstein(Gaussian(3.0, 25.0), Gaussian(0.0, 1.0)), 9)
    5.0
    """
    return float(np.hypot(np.linalg.norm(_moves(p, q)), np.linalg.norm(p.mean - q.mean)))


def _moves(p: Gaussian, q: Gaussian) -> FloatArray:
    """The matrix M for which the best coupling has u − v = δ + M·noise."""
    check_pair(p, q)
    # The trace is the least ‖A − B‖² over roots A·Aᵀ = Σp and B·Bᵀ = Σq, which cancels less.
    left, _, right = np.linalg.svd(q.cholesky.T @ p.cholesky)
    root_p, root_q = p.cholesky, q.cholesky @ left @ right
    moved = root_p - root_q
    if np.linalg.norm(moved) < _CLOSE * np.linalg.norm(root_q):
        # With A = (I + E)·B, E solves Σq·E + E·B·Aᵀ = Σp − Σq, whose right side has every digit.
        moved = solve_sylvester(q.cov, root_q @ root_p.T, p.cov - q.cov) @ root_q
    return moved


def wasserstein1_limits(p: Gaussian, q: Gaussian) -> tuple[float, float]:
    """Limits on the Wasserstein-1 distance, which has no closed form. On a line they agree.

    The lower is the distance between the best of some projections on a line. The upper is the
    mean length of the moves that are best for `wasserstein`.

    >>> np.round(wasserstein1_limits(Gaussian(0.0, 9.0), Gaussian(0.0, 1.0)), 6)  # 2·√(2/π)
    array([1.595769, 1.595769])
    """
    shift, moved = p.mean - q.mean, _moves(p, q)
    axes, scales, _ = np.linalg.svd(moved)
    lines = np.column_stack([axes, shift / (np.linalg.norm(shift) or 1)])
    spreads = np.subtract(*(np.linalg.norm(law.cholesky.T @ lines, axis=0) for law in (p, q)))
    lower = max(map(_mean_length, (shift @ lines)[:, None], spreads[:, None]))
    upper = _mean_length(shift @ axes, scales)
    return min(lower, upper), upper


def _mean_length(mean: FloatArray, scales: FloatArray) -> float:
    """E‖u‖ for u ~ N(mean, diag scales²), from √a = ∫ (1 − e^(−a·s))·s^(−3/2) ds / (2√π)."""
    size = float(np.hypot(np.linalg.norm(mean), np.linalg.norm(scales)))
    if not size:
        return 0.0
    s = np.exp(_LOG_STEP * np.arange(-150, 151))[:, None]
    widened = 2 * s * (scales / size) ** 2
    exponent = (np.log1p(widened) / 2 + s * (mean / size) ** 2 / (1 + widened)).sum(axis=1)
    return size * float(-np.expm1(-exponent) @ s[:, 0] ** -0.5) * _LOG_STEP / (2 * np.pi**0.5)


def mmd(p: Gaussian, q: Gaussian, bandwidth: float) -> float:
    """The maximum mean discrepancy under the kernel k = exp(−‖u − v‖²/2σ²).

    With S the sum of two covariances, E k = det(I + S/σ²)^(−½)·exp(−½ δᵀ(σ²I + S)⁻¹δ). That is an
    inner product of the laws smoothed by σ²/2, whose angle CS gives without cancellation.
    """
    check_pair(p, q)
    blur = as_bandwidth(bandwidth) ** 2 / 2 * np.eye(p.dims)
    smooth = [Gaussian(law.mean, law.cov + blur) for law in (p, q)]
    log_q_norm = -np.linalg.slogdet(smooth[1].cov / blur[0, 0])[1] / 4
    log_ratio = -whiten(*smooth).log_ratio.sum() / 4  # of p's norm to q's
    apart = 4 * np.sinh(log_ratio / 2) ** 2 - 2 * np.expm1(-cs_divergence(*smooth) / 2)
    return float(np.exp(log_q_norm + log_ratio / 2) * np.sqrt(apart))
