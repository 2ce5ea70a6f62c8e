"""The average dose-response curve θ(t) = E μ(x, t), doubly robust and cross-fitted.

Kennedy, Ma, McHugh and Small (2017) regress the pseudo-outcome

    ξ = (y − μ(x, t))·p(t)/p(t | x) + Eₓ μ(x, t)

on the dose. Its mean at each dose is θ if either the propensity or the outcome model μ is right.
"""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from theorycheck.causal.curve.axis import DoseAxis
from theorycheck.causal.curve.outcome import OutcomeFit
from theorycheck.causal.curve.smoothing import Smoother
from theorycheck.causal.learners.inputs import Inputs
from theorycheck.causal.propensity.balance import BalanceTest
from theorycheck.causal.propensity.model import Propensity, seen_stretches, within
from theorycheck.causal.propensity.weights import (
    WEIGHT_CLIP,
    Weighting,
    effective_rows,
    held_out_blocks,
)
from theorycheck.causal.treatments import Treatments
from theorycheck.causal.units import Units
from theorycheck.core.arrays import FloatArray, as_count, as_vector, common_rows, same_index
from theorycheck.core.confidence import CONFIDENCE
from theorycheck.core.scaling import normal_scores
from theorycheck.core.threads import one_thread
from theorycheck.covariates import as_table

MIN_ROWS = 50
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


@one_thread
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
    same_index(x=x, t=t, y=y)
    x, t, y = as_table(x), as_vector(t, "t"), as_vector(y, "y")
    grid = as_vector([doses] if np.ndim(doses) == 0 else doses, "doses")
    rows = common_rows(MIN_ROWS, x=x, t=t, y=y)
    if not np.ptp(t):
        raise ValueError("t is the same in every row, so there is no curve to estimate")

    units = Units.separate(rows)
    treatments, splits = Treatments.read(t), units.folds(rng)
    inputs, table = Inputs.fit(x, np.column_stack([treatments.targets, normal_scores(y)]))
    test = BalanceTest(table, inputs.names, treatments, units)
    weights = Weighting.from_blocks(
        map(test.add, held_out_blocks(table, treatments, units, splits)), rows
    ).weights
    axis = DoseAxis.fit(t)
    outcome = OutcomeFit.fit(table, y, axis, splits)
    # Clipping keeps one row from ruling the curve, and its bias vanishes as the rows grow.
    curve = _curve(y, np.minimum(weights, max(WEIGHT_CLIP, rows**0.25)), outcome, axis, grid)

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


def _curve(
    y: FloatArray, weights: FloatArray, outcome: OutcomeFit, axis: DoseAxis, grid: FloatArray
) -> FloatArray:
    """For each dose: the estimate, its limits and standard error, and the unadjusted mean."""
    mean_curve = outcome.values.mean(axis=0)
    pseudo = weights * outcome.residuals + axis.to_rows @ mean_curve
    averager, deviations = _Averager(axis, pseudo), outcome.values - mean_curve
    curve = np.full((len(grid), 5), np.nan)
    for at, dose in enumerate(grid):
        shares = averager.shares(dose)
        if shares is not None:
            # A row acts through its own pseudo-outcome, the fit of μ, and every row's Eₓ μ.
            through_fit = outcome.extrapolation(shares, weights)
            influence = (
                shares * averager.errors
                + through_fit * outcome.held_out_residuals
                + deviations @ (shares @ axis.to_rows) / len(y)
            )
            estimate, error = shares @ pseudo, np.linalg.norm(influence)
            freedom = max(1, effective_rows((shares * weights + through_fit) ** 2) - 1)
            margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
            curve[at] = estimate, estimate - margin, estimate + margin, error, shares @ y
    return curve


class _Averager:
    """A mean at each level, and elsewhere a local quadratic in the window tuned for a line.

    The line's bias is as large as its standard error. The quadratic removes it, and its own
    standard error pays for that, so the band covers the curve and not a smoothed version of it.
    """

    def __init__(self, axis: DoseAxis, values: FloatArray) -> None:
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
