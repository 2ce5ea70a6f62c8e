"""Gaussian Gram matrices, a tile or a low-rank factor at a time, so that memory is linear."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from theorycheck.arrays import FloatArray

_TILE = 256
_FOLDING_LIMIT = 1e4  # a larger squared norm would cost the folded product more than 1e-12
_FACTOR_TOLERANCE = 1e-7


def upper_tiles(rows: int) -> Iterator[tuple[slice, slice]]:
    """Row and column ranges that cover the upper triangle of a square matrix."""
    blocks = [slice(start, start + _TILE) for start in range(0, rows, _TILE)]
    for position, down in enumerate(blocks):
        for across in blocks[position:]:
            yield down, across


class Gram:
    """The matrix exp(−‖uᵢ − uⱼ‖²/2) of centred points u, which is never held whole."""

    def __init__(self, points: FloatArray) -> None:
        # With [u, −‖u‖²/2, 1] on the left and the last two swapped on the right, one matrix
        # product gives the exponent.
        norms = np.einsum("ij,ij->i", points, points)
        self._folded = np.column_stack([points, -norms / 2, np.ones(len(points))])
        self._far = norms > _FOLDING_LIMIT
        self.points = self._folded[:, :-2]

    def __len__(self) -> int:
        return len(self.points)

    def tile(self, down: slice, across: slice) -> FloatArray:
        if self._far[down].any() and self._far[across].any():
            exponent = cdist(self.points[down], self.points[across], "sqeuclidean") / -2
        else:
            left = self._folded[down].copy()
            left[:, -2:] = left[:, :-3:-1]
            exponent = left @ self._folded[across].T
        return np.exp(exponent, out=exponent)

    def factor(self, max_rank: int) -> FloatArray | None:
        """F with F·Fᵀ close to the matrix, by pivoted Cholesky; None if `max_rank` is too few."""
        columns = np.empty((min(max_rank, len(self)), len(self)))
        residual = np.ones(len(self))
        for rank in range(len(columns)):
            pivot = int(residual.argmax())
            exact = self.tile(slice(pivot, pivot + 1), slice(None))[0]
            columns[rank] = (exact - columns[:rank, pivot] @ columns[:rank]) / residual[
                pivot
            ] ** 0.5
            residual -= columns[rank] ** 2
            if residual.mean() < _FACTOR_TOLERANCE:
                return columns[: rank + 1].T.copy()
        return None
