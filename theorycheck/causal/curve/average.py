"""The average dose-response curve, as users ask for it."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from theorycheck.causal.curve.estimate import fit_curve
from theorycheck.causal.curve.sample import Sample
from theorycheck.causal.curve.summary import ATTRIBUTE
from theorycheck.causal.propensity.limits import Names
from theorycheck.causal.propensity.weights import effective_rows
from theorycheck.causal.support import Overlap, overlap_of
from theorycheck.core.arrays import as_count, as_vector
from theorycheck.core.confidence import CONFIDENCE, as_confidence
from theorycheck.core.progress import waiting
from theorycheck.core.threads import one_thread

_ROWS_FOR_SUPPORT = 2000


class Analysis(NamedTuple):
    """A curve, with the overlap that it rests on and how each covariate was read."""

    curve: xr.Dataset
    overlap: Overlap
    readings: dict[str, str]


def average_dose_response(
    x: Any,
    t: Any,
    y: Any,
    doses: Any,
    seed: int = 0,
    groups: Any = None,
    weights: Any = None,
    confidence: float = CONFIDENCE,
    outcome_model: Any = None,
    lowest_dose: Names = None,
    highest_dose: Names = None,
) -> xr.Dataset:
    """The mean outcome if every row had each of `doses`, as a Dataset over `dose`.

    `lower` and `upper` hold each dose's mean, and `band_lower` and `band_upper` the whole curve.
    It assumes that x holds every confounder, which no data can test. The curve is NaN at doses
    that nobody came near, and rests on extrapolation as far as `supported_share` is below 1. It is
    doubly robust in the sense of Kennedy, Ma, McHugh and Small (2017).

    Args:
        y: May be NaN. The other rows are then weighted for dropout, given x and t.
        groups: Labels the rows of one unit, where they do not plainly repeat it.
        weights: Sampling weights: how many members of the population each row stands for.
        outcome_model: A scikit-learn estimator of y from the coded covariates and, last, the dose.
        lowest_dose, highest_dose: Columns of x that hold each row's possible range of doses.

    >>> rng = np.random.default_rng(0)
    >>> x, noise, error = rng.normal(size=(3, 2000))
    >>> t = x / 2 + noise
    >>> curve = average_dose_response(x, t, 2 * t + 5 * x + error, doses=[1.0])
    >>> round(curve.estimate.item()), round(curve.unadjusted.item())
    (2, 4)
    """
    sample = Sample.read(x, t, y, groups, weights, lowest_dose, highest_dose)
    return analyse(sample, doses, seed, confidence, outcome_model).curve


def subgroup_curves(
    x: Any,
    t: Any,
    y: Any,
    doses: Any,
    by: Any,
    seed: int = 0,
    groups: Any = None,
    weights: Any = None,
    confidence: float = CONFIDENCE,
    outcome_model: Any = None,
    lowest_dose: Names = None,
    highest_dose: Names = None,
) -> dict[str, xr.Dataset]:
    """`average_dose_response` for the rows of each label in `by` that has 50 outcomes."""
    parts = Sample.read(x, t, y, groups, weights, lowest_dose, highest_dose, by).subgroups()
    options = doses, seed, confidence, outcome_model
    return {label: analyse(part, *options).curve for label, part in parts.items()}


@waiting("Estimating the curve")
@one_thread
def analyse(
    sample: Sample,
    doses: Any,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    outcome_model: Any = None,
) -> Analysis:
    """The curve of a sample that has been read, and what a page about it needs besides."""
    rng, confidence = np.random.default_rng(as_count(seed, "seed", 0)), as_confidence(confidence)
    grid = as_vector([doses] if np.ndim(doses) == 0 else doses, "doses")
    summary, unadjusted, weights, inputs = fit_curve(sample, outcome_model, rng)
    units = sample.units
    overlap = overlap_of(sample.x, sample.treatments, seed, units, sample.limits)

    rows = np.random.default_rng(0).permutation(len(units))[:_ROWS_FOR_SUPPORT]
    supported = overlap.support.supported_grid(sample.x.iloc[rows], grid)
    at, level = summary.at(grid), f"{100 * confidence:g}%"
    lower, upper = summary.limits(at, (1 - confidence) / 2)
    band_lower, band_upper = summary.limits(at, summary.band_tail(confidence))
    blank = 0 * at.means
    variables = {
        "estimate": (
            summary.family.unscaled(at.means),
            "average outcome if every row had this dose",
        ),
        "lower": (lower, f"lower limit of the pointwise {level} band"),
        "upper": (upper, f"upper limit of the pointwise {level} band"),
        "standard_error": (
            summary.family.unit * at.standard_errors + blank,
            "standard error of the estimate",
        ),
        "unadjusted": (
            summary.axis.to(grid) @ unadjusted + blank,
            "average outcome of the rows that had this dose",
        ),
        "supported_share": (
            np.average(supported, 0, sample.weights[rows]),
            "share of rows for which this dose is supported",
        ),
        "band_lower": (band_lower, f"lower limit of the {level} band for the whole curve"),
        "band_upper": (band_upper, f"upper limit of the {level} band for the whole curve"),
    }
    curve = xr.Dataset(
        {name: ("dose", values, {"long_name": long}) for name, (values, long) in variables.items()},
        coords={"dose": grid, "is_heap": ("dose", summary.axis.is_level(grid))},
        attrs={
            "no_effect_p_value": summary.no_effect_p_value,
            "confidence": confidence,
            "rows": len(units),
            "units": units.count,
            "counted": str(units),
            "missing_outcomes": int(np.count_nonzero(~sample.seen)),
            "outcome_kind": summary.family.kind,
            "effective_sample_size": effective_rows(units.sum(weights)),
            "balance_p_value": overlap.balance.after.p_value,
            "assumes": "ignorability: x holds every confounder. No data can test this.",
            ATTRIBUTE: summary.to_text(),
        },
    )
    return Analysis(curve, overlap, inputs.coding.readings)
