"""Any two Gaussians, in the coordinates where q = N(0, I) and p = N(m, diag λ)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dgejsv

from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.gaussian.law import Gaussian


class WhitenedPair(NamedTuple):
    """m, λ − 1 and log λ. Neither of the last two can be had accurately from the other."""

    shift: FloatArray
    excess: FloatArray
    log_ratio: FloatArray


def whiten(p: Gaussian, q: Gaussian) -> WhitenedPair:
    """Diagonalise both covariances, keeping relative accuracy for close and for distant laws."""
    for name, law in (("p", p), ("q", q)):
        if not isinstance(law, Gaussian):
            raise ValueError(f"{name} must be a Gaussian, not {type(law).__name__}")
    if p.dims != q.dims:
        raise ValueError(f"p and q must have the same dimension, not {p.dims} and {q.dims}")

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
