"""Gaussian Gram matrices, a tile or a low-rank factor at a time, so that memory is linear."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from theorycheck.core.arrays import FloatArray

_TILE = 256
_BITS = 1 / np.log(2)  # exp2 is quicker than exp
_FOLDING_LIMIT = 1e4  # a larger squared norm would cost the folded product more than 1e-12
_ROWS_WORTH_FACTORING, _THIN_RANK, _ROUNDING = 1000, 48, 1e-14


def blocks(rows: int, start: int = 0) -> list[slice]:
    """The ranges of rows that tiles span, from `start` onwards."""
    return [slice(first, first + _TILE) for first in range(start, rows, _TILE)]


def upper_tiles(rows: int) -> Iterator[tuple[slice, slice]]:
    """Row and column ranges that cover the upper triangle of a square matrix."""
    return ((down, across) for down in blocks(rows) for across in blocks(rows, down.start))


class Factor(NamedTuple):
    """F with F·Fᵀ close to a Gram matrix, the rows it pivoted on, and the mean diagonal left."""

    columns: FloatArray
    pivots: list[int]
    residual: float


class Gram:
    """The matrix exp(−‖uᵢ − uⱼ‖²/2) of centred points u, which is never held whole."""

    def __init__(self, points: FloatArray) -> None:
        # With [u, −‖u‖²/2, 1] on the left and the last two swapped on the right, one matrix
        # product gives the exponent.
        norms = np.einsum("ij,ij->i", points, points)
        self._folded = np.ones((len(points), points.shape[1] + 2))
        self._folded[:, :-2], self._folded[:, -2] = points, -norms / 2
        self._far = norms > _FOLDING_LIMIT
        self.points = self._folded[:, :-2]

    def __len__(self) -> int:
        return len(self.points)

    def tile(self, down: slice, across: slice) -> FloatArray:
        if self._far[down].any() and self._far[across].any():
            exponent = cdist(self.points[down], self.points[across], "sqeuclidean") * (_BITS / -2)
        else:
            left = self._folded[down] * _BITS
            left[:, -2:] = left[:, :-3:-1]
            exponent = left @ self._folded[across].T
        return np.exp2(exponent, out=exponent)

    def quickest_tiles(self) -> Callable[[slice, slice], FloatArray]:
        """`tile`, or the same to rounding error from the thin factor."""
        if (columns := self.thin_factor) is None:
            return self.tile
        across_first = columns.T.copy()
        return lambda down, across: columns[down] @ across_first[:, across]

    @cached_property
    def thin_factor(self) -> FloatArray | None:
        """F with F·Fᵀ equal to the matrix within rounding, if one is thin enough to save time."""
        if len(self) < _ROWS_WORTH_FACTORING or self.points.shape[1] > 1:
            return None
        columns, _, residual = self.factor(_THIN_RANK, _ROUNDING)
        return columns if residual < _ROUNDING else None

    def factor(self, max_rank: int, tolerance: float) -> Factor:
        """Pivoted Cholesky, until the residual is below `tolerance` or the rank is `max_rank`."""
        columns = np.empty((min(max_rank, len(self)), len(self)))
        residual, pivots = np.ones(len(self)), list[int]()
        while len(pivots) < len(columns) and residual.mean() >= tolerance:
            rank, pivot = len(pivots), int(residual.argmax())
            exact = self.tile(slice(pivot, pivot + 1), slice(None))[0]
            explained = columns[:rank, pivot] @ columns[:rank]
            columns[rank] = (exact - explained) / np.sqrt(residual[pivot])
            residual -= columns[rank] ** 2
            pivots.append(pivot)
        return Factor(columns[: len(pivots)].T.copy(), pivots, float(residual.mean()))
