"""The average dose-response curve θ(t) = E μ(x, t), doubly robust and cross-fitted.

Kennedy, Ma, McHugh and Small (2017) regress the pseudo-outcome

    ξ = (y − μ(x, t))·p(t)/p(t | x) + Eₓ μ(x, t)

on the dose. Its mean at each dose is θ if either the propensity or the outcome model μ is right.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.special import stdtrit

from theorycheck.arrays import BoolArray, FloatArray, IntArray, as_count, as_vector, common_rows
from theorycheck.covariates import as_table
from theorycheck.propensity.balance import BalanceTest
from theorycheck.propensity.model import Propensity, heap_codes, seen_stretches, within
from theorycheck.propensity.treatments import Treatments, find_heaps, is_discrete, normal_scores
from theorycheck.propensity.weights import Weighting, effective_rows, folds, held_out_blocks
from theorycheck.regression.inputs import Inputs, standardised
from theorycheck.regression.model import Regression
from theorycheck.smoothing import Smoother, knots_for

MIN_ROWS = 50
_CONFIDENCE = 0.95
_LEAST_ROWS_AT_A_LEVEL = 3
_ROWS_FOR_SUPPORT = 2000
_LONG_NAMES = {
    "estimate": "average outcome if every row had this dose",
    "lower": "lower limit of the pointwise 95% band",
    "upper": "upper limit of the pointwise 95% band",
    "standard_error": "standard error of the estimate",
    "unadjusted": "average outcome of the rows that had this dose",
    "supported_share": "share of rows for which this dose is supported",
}


def average_dose_response(x: Any, t: Any, y: Any, doses: Any, seed: int = 0) -> xr.Dataset:
    """The mean outcome if every row had each of `doses`, with a pointwise 95% band.

    It assumes that x holds every confounder, which no data can test. The curve is NaN at doses
    that nobody came near, and rests on extrapolation as far as `supported_share` is below 1.

    >>> rng = np.random.default_rng(0)
    >>> x, noise, error = rng.normal(size=(3, 2000))
    >>> t = x / 2 + noise
    >>> curve = average_dose_response(x, t, 2 * t + 5 * x + error, doses=[1.0])
    >>> round(curve.estimate.item()), round(curve.unadjusted.item())
    (2, 4)
    """
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    x, t, y = as_table(x), as_vector(t, "t"), as_vector(y, "y")
    grid = as_vector([doses] if np.ndim(doses) == 0 else doses, "doses")
    rows = common_rows(MIN_ROWS, x=x, t=t, y=y)
    if not np.ptp(t):
        raise ValueError("t is the same in every row, so there is no curve to estimate")

    treatments, splits = Treatments.of(t), folds(rows, rng)
    inputs, table = Inputs.fit(x, np.column_stack([treatments.targets, normal_scores(y)]))
    test = BalanceTest(table, inputs.names, treatments)
    weights = Weighting.of(map(test.add, held_out_blocks(table, treatments, splits)), rows).weights
    axis = _DoseAxis.of(t)
    surface = _outcome_surface(table, y, axis, splits)
    # Truncation at √n bounds the variance, and its bias vanishes as the rows grow.
    curve = _curve(y, np.minimum(weights, rows**0.5), surface, axis, grid)

    sample = table[rng.permutation(rows)[:_ROWS_FOR_SUPPORT]]
    support = Propensity.fit(table, treatments).crossed(
        sample, grid[:, None], np.zeros(len(grid), int)
    )
    values = zip(_LONG_NAMES.items(), [*curve.T, support.supported.mean(axis=0)], strict=True)
    return xr.Dataset(
        {name: ("dose", column, {"long_name": long_name}) for (name, long_name), column in values},
        coords={"dose": grid, "is_heap": ("dose", axis.level_of(grid) < len(axis.levels))},
        attrs={
            "rows": rows,
            "effective_sample_size": effective_rows(weights),
            "balance_p_value": test.result().after.p_value,
            "assumes": "ignorability: x holds every confounder. No data can test this.",
        },
    )


@dataclass(frozen=True, eq=False)
class _DoseAxis:
    """The doses at which the curve has a level of its own, and knots for the smooth rest."""

    t: FloatArray
    levels: FloatArray
    knots: FloatArray

    @classmethod
    def of(cls, t: FloatArray) -> Self:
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

    def interpolation(self) -> sparse.csr_array:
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
        by_row = self.interpolation() @ columns
        return (columns - by_row.mean(axis=0)) / np.where(by_row.std(0) > 0, by_row.std(0), 1)


def _outcome_surface(
    x: FloatArray, y: FloatArray, axis: _DoseAxis, splits: list[tuple[IntArray, IntArray]]
) -> FloatArray:
    """μ for every row at every point of the axis, from a model that was fitted without the row."""
    features = axis.features()
    observed = np.hstack([x, axis.interpolation() @ features])
    surface = np.empty((len(x), len(features)))
    for training, rows in splits:
        model, _ = Regression.fit(observed[training], standardised(y)[training])
        for at, point in enumerate(features):
            surface[rows, at] = model.of(np.hstack([x[rows], np.tile(point, (len(rows), 1))]))
    return y.mean() + y.std() * surface


def _curve(
    y: FloatArray, weights: FloatArray, surface: FloatArray, axis: _DoseAxis, grid: FloatArray
) -> FloatArray:
    """For each dose: the estimate, its limits and standard error, and the unadjusted mean."""
    to_rows, mean_curve = axis.interpolation(), surface.mean(axis=0)
    pseudo = weights * (y - to_rows.multiply(surface).sum(axis=1)) + to_rows @ mean_curve
    averager, deviations = _Averager(axis, pseudo), surface - mean_curve
    curve = np.full((len(grid), 5), np.nan)
    for at, dose in enumerate(grid):
        shares = averager.shares(dose)
        if shares is not None:
            # A row acts through its own pseudo-outcome, and through every row's Eₓ μ.
            influence = shares * averager.errors + deviations @ (shares @ to_rows) / len(y)
            estimate, error = shares @ pseudo, np.linalg.norm(influence)
            freedom = max(1, effective_rows((shares * weights) ** 2) - 1)
            margin = stdtrit(freedom, (1 + _CONFIDENCE) / 2) * error
            curve[at] = estimate, estimate - margin, estimate + margin, error, shares @ y
    return curve


class _Averager:
    """A mean at each level, and elsewhere a local quadratic in the window tuned for a line.

    The line's bias is as large as its standard error. The quadratic removes it, and its own
    standard error pays for that, so the band covers the curve and not a smoothed version of it.
    """

    def __init__(self, axis: _DoseAxis, values: FloatArray) -> None:
        self._axis, self._codes, self._smooth = axis, axis.level_of(axis.t), axis.is_smooth
        counts = np.bincount(self._codes)[self._codes]
        means = np.bincount(self._codes, values)[self._codes] / counts
        self.errors = (values - means) * counts / np.maximum(counts - 1, 1)
        self._stretches = np.empty((0, 2))
        if self._smooth.any():
            dose = axis.t[self._smooth]
            self._smoother = Smoother.tuned(dose, values[self._smooth])
            self.errors[self._smooth] = self._smoother.held_out_errors(values[self._smooth], 2)
            self._stretches = seen_stretches(axis.t, axis.levels)

    def shares(self, dose: float) -> FloatArray | None:
        """Each row's weight in the average at this dose, or None if too few rows are near."""
        level = self._axis.level_of(np.array(dose))
        if level < len(self._axis.levels):
            here = self._codes == level
            return here / here.sum() if here.sum() >= _LEAST_ROWS_AT_A_LEVEL else None
        if not within(np.array(dose), self._stretches):
            return None
        shares = np.zeros(len(self._codes))
        shares[self._smooth] = self._smoother.weights(dose, 2)[0]
        return shares
