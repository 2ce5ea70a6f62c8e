"""A Gaussian law with a checked covariance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.arrays import FloatArray, as_floats

_ASYMMETRY_TOLERANCE = 1e-8  # on the scale of a correlation, so that units do not matter


def checked_covariance(cov: Any) -> tuple[FloatArray, FloatArray]:
    """A read-only copy of a covariance or a stack of them, and the Cholesky factors."""
    given = as_floats(cov, "cov")
    if given.ndim < 2 or given.shape[-1] != given.shape[-2] or given.size == 0:
        raise ValueError(f"cov must be a square matrix, not of shape {given.shape}")
    variances = np.diagonal(given, axis1=-2, axis2=-1)
    if (variances <= 0).any():
        raise ValueError("cov must be positive definite, but a variance is zero or negative")

    spread = np.sqrt(variances)
    asymmetry = given - given.mT
    if asymmetry.any():
        scale = spread[..., :, None] * spread[..., None, :]
        if (np.abs(asymmetry) > _ASYMMETRY_TOLERANCE * scale).any():
            raise ValueError("cov must be symmetric, but it differs from its transpose")
        given = (given + given.mT) / 2

    singular = "cov must be positive definite, but a combination of its columns has no variance"
    try:
        factor: Any = np.linalg.cholesky(given)
    except np.linalg.LinAlgError:
        raise ValueError(f"{singular}, or a negative one") from None
    # Rounding can carry a singular matrix through the factorisation.
    unexplained = (np.diagonal(factor, axis1=-2, axis2=-1) / spread) ** 2
    if (unexplained < 16 * given.shape[-1] * np.finfo(float).eps).any():
        raise ValueError(f"{singular} beyond rounding error")

    frozen = given.copy()
    frozen.flags.writeable = False
    return frozen, factor


class Gaussian:
    """The law N(mean, cov). In one dimension both may be plain numbers.

    >>> Gaussian(0.0, 4.0)
    Gaussian([0.0], [[4.0]])
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        self.mean = np.atleast_1d(as_floats(mean, "mean")).copy()
        self.mean.flags.writeable = False
        self.cov, self.cholesky = checked_covariance(np.atleast_2d(as_floats(cov, "cov")))
        if self.mean.ndim != 1 or self.cov.shape != (self.mean.size,) * 2:
            raise ValueError(
                "mean must have shape (d,) and cov shape (d, d), "
                f"not {self.mean.shape} and {self.cov.shape}"
            )

    @property
    def dims(self) -> int:
        return self.mean.size

    def sample(self, rows: int, rng: np.random.Generator) -> FloatArray:
        """Independent draws, one per row."""
        return self.mean + rng.standard_normal((rows, self.dims)) @ self.cholesky.T

    def __repr__(self) -> str:
        return f"Gaussian({self.mean.tolist()}, {self.cov.tolist()})"
