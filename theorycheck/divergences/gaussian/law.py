"""A Gaussian law with a checked covariance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.core.arrays import FloatArray, as_floats

_ASYMMETRY_TOLERANCE = 1e-8  # on the scale of a correlation, so that units do not matter


def as_square(cov: Any) -> FloatArray:
    """A square matrix, or a stack of them."""
    given = as_floats(cov, "cov")
    if given.ndim < 2 or given.shape[-1] != given.shape[-2] or given.size == 0:
        raise ValueError(f"cov must be a square matrix, not of shape {given.shape}")
    return given


def checked_cholesky(given: FloatArray) -> FloatArray:
    """The Cholesky factors of square matrices, which must be symmetric and positive definite."""
    variances = np.diagonal(given, axis1=-2, axis2=-1)
    if (variances <= 0).any():
        raise ValueError("cov must be positive definite, but a variance is zero or negative")

    spread = np.sqrt(variances)
    if (given != given.mT).any():
        scale = spread[..., :, None] * spread[..., None, :]
        if (np.abs(given - given.mT) > _ASYMMETRY_TOLERANCE * scale).any():
            raise ValueError("cov must be symmetric, but it differs from its transpose")

    singular = "cov must be positive definite, but a combination of its columns has no variance"
    try:
        factor: Any = np.linalg.cholesky(given)
    except np.linalg.LinAlgError:
        raise ValueError(f"{singular}, or a negative one") from None
    # Rounding can carry a singular matrix through the factorisation.
    unexplained = (np.diagonal(factor, axis1=-2, axis2=-1) / spread) ** 2
    if (unexplained < 16 * given.shape[-1] * np.finfo(float).eps).any():
        raise ValueError(f"{singular} beyond rounding error")
    return factor


def frozen_covariance(cov: FloatArray) -> FloatArray:
    """A read-only copy, made exactly symmetric from the lower triangle that was factorised."""
    frozen = np.tril(cov) + np.tril(cov, -1).T
    frozen.flags.writeable = False
    return frozen


class Gaussian:
    """The law N(mean, cov). In one dimension both may be plain numbers.

    >>> Gaussian(0.0, 4.0)
    Gaussian([0.0], [[4.0]])
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        self.mean = np.atleast_1d(as_floats(mean, "mean")).copy()
        self.mean.flags.writeable = False
        cov = as_square(np.atleast_2d(as_floats(cov, "cov")))
        if self.mean.ndim != 1 or cov.shape != (self.mean.size,) * 2:
            raise ValueError(
                "mean must have shape (d,) and cov shape (d, d), "
                f"not {self.mean.shape} and {cov.shape}"
            )
        self.cholesky = checked_cholesky(cov)
        self.cov = frozen_covariance(cov)

    @property
    def dims(self) -> int:
        return self.mean.size

    def sample(self, rows: int, rng: np.random.Generator) -> FloatArray:
        """Independent draws, one per row."""
        return self.mean + rng.standard_normal((rows, self.dims)) @ self.cholesky.T

    def __repr__(self) -> str:
        return f"Gaussian({self.mean.tolist()}, {self.cov.tolist()})"


def check_pair(p: Gaussian, q: Gaussian) -> None:
    for name, law in (("p", p), ("q", q)):
        if not isinstance(law, Gaussian):
            raise ValueError(f"{name} must be a Gaussian, not {type(law).__name__}")
    if p.dims != q.dims:
        raise ValueError(f"p and q must have the same dimension, not {p.dims} and {q.dims}")
