"""Any two Gaussians, in the coordinates where q = N(0, I) and p = N(m, diag λ)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dgejsv

from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.gaussian.law import Gaussian, check_pair
from theorycheck.divergences.moments import exp_remainder, is_near


class WhitenedPair(NamedTuple):
    """m, λ − 1 and log λ. Neither of the last two can be had accurately from the other."""

    shift: FloatArray
    excess: FloatArray
    log_ratio: FloatArray

    def log_moment(self, s: float) -> Any:
        """log ∫ pˢ·q¹⁻ˢ = ½ Σ [(1 − s)·log λ − log a − s(1 − s)·m²/a], with a = s + (1 − s)·λ."""
        shift, excess, u = self
        rest = 1 - s
        a = np.where(np.abs(excess) < 0.5, 1 + rest * excess, s + rest * np.exp(u))
        with np.errstate(all="ignore"):
            near = -np.log1p(s * exp_remainder(-rest * u) + rest * exp_remainder(s * u))
            far = rest * u - np.where(np.abs(a - 1) < 0.5, np.log1p(rest * excess), np.log(a))
            terms = np.where(is_near(u, s), near, far) - s * rest * shift**2 / a
        return np.where(a > 0, terms / 2, np.inf).sum(axis=-1)


def whiten(p: Gaussian, q: Gaussian) -> WhitenedPair:
    """Diagonalise both covariances, keeping relative accuracy for close and for distant laws."""
    check_pair(p, q)

    # In order of falling variance ratio, the quotient of the Cholesky factors is a well-conditioned
    # matrix with scaled columns, of which Jacobi's method resolves even tiny singular values.
    order = np.argsort(np.diag(q.cov) / np.diag(p.cov))
    cov_p, cov_q = p.cov[np.ix_(order, order)], q.cov[np.ix_(order, order)]
    factor_q = np.linalg.cholesky(cov_q)

    def by_q(values: np.ndarray) -> FloatArray:
        return solve_triangular(factor_q, values, lower=True, check_finite=False)

    shift = by_q((p.mean - q.mean)[order])
    excess, axes = np.linalg.eigh(by_q(by_q(cov_p - cov_q).T))
    if np.abs(excess).max() < 0.5:
        return WhitenedPair(axes.T @ shift, excess, np.log1p(excess))

    scaled, axes, _, scale, _, _ = dgejsv(by_q(np.linalg.cholesky(cov_p)), joba=0, jobv=3)
    log_ratio = 2 * np.log(scaled * scale[0] / scale[1])
    return WhitenedPair(axes.T @ shift, np.expm1(log_ratio), log_ratio)
