"""The observed doses, as a few points at which curves are computed and then interpolated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from theorycheck.causal.curve.smoothing import knots_for
from theorycheck.causal.propensity.model import heap_codes
from theorycheck.causal.treatments import find_heaps, is_discrete
from theorycheck.core.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class DoseAxis:
    """The doses at which the curve has a level of its own, and knots for the smooth rest."""

    t: FloatArray
    levels: FloatArray
    knots: FloatArray

    @classmethod
    def fit(cls, t: FloatArray) -> Self:
        """The main heap, and a heap at either end, may be a jump. Others are taken as rounding."""
        levels = find_heaps(t)
        if is_discrete(t):
            return cls(t, levels, np.empty(0))
        levels = levels[(np.arange(len(levels)) == 0) | np.isin(levels, [t.min(), t.max()])]
        return cls(t, levels, knots_for(t[heap_codes(t, levels) == len(levels)]))

    @property
    def points(self) -> FloatArray:
        return np.append(self.levels, self.knots)

    @property
    def is_smooth(self) -> BoolArray:
        return self.level_of(self.t) == len(self.levels)

    def level_of(self, dose: FloatArray) -> IntArray:
        return heap_codes(dose, self.levels)

    @cached_property
    def to_rows(self) -> sparse.csr_array:
        """The matrix that takes values at the points to values at each row's dose."""
        position = self.level_of(self.t).astype(float)
        if self.knots.size:
            between = np.interp(self.t, self.knots, np.arange(len(self.knots)))
            position += np.where(self.is_smooth, between, 0)
        below, rows = position.astype(int), np.arange(len(self.t))
        above = np.minimum(below + 1, len(self.points) - 1)
        shares = np.append(1 - (position - below), position - below)
        cells = np.append(rows, rows), np.append(below, above)
        return sparse.csr_array((shares, cells), shape=(len(rows), len(self.points)))

    def features(self) -> FloatArray:
        """What the outcome model knows of each point: dose, rank and level, standardised by row."""
        ordered = np.sort(self.t)
        low, high = np.quantile(self.t, [0.01, 0.99], method="nearest")
        dose = np.clip(self.points, 2 * low - high, 2 * high - low)
        rank = ordered.searchsorted(self.points) + ordered.searchsorted(self.points, "right")
        columns = np.column_stack([dose, rank, np.eye(len(self.points), len(self.levels))])
        by_row = self.to_rows @ columns
        return (columns - by_row.mean(axis=0)) / np.where(by_row.std(0) > 0, by_row.std(0), 1)

    def splines(self) -> FloatArray:
        """A linear spline basis at the points, with more knots for more rows."""
        smooth = self.t[self.is_smooth]
        if not smooth.size:
            return np.empty((len(self.points), 0))
        # Evenly spaced normal scores put knots in the tails, where doses are far apart.
        levels = ndtr(np.linspace(-2.2, 2.2, max(2, round(len(smooth) ** (1 / 3)))))
        knots = np.unique(np.quantile(smooth, levels, method="nearest"))
        return np.column_stack([np.interp(self.points, knots, one) for one in np.eye(len(knots))])
