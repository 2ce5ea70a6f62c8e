"""What a fitted curve can be asked: the contrast of two doses, and how fragile it is."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import brentq

from theorycheck.causal.curve.summary import CurveSummary
from theorycheck.core.arrays import as_floats
from theorycheck.core.confidence import as_confidence
from theorycheck.report.words import number

_LOG_TAILS = np.log([1e-15, 0.499])


@dataclass(frozen=True)
class Contrast:
    """The mean outcome if every row had `dose`, minus that if every row had `reference`."""

    reference: float
    dose: float
    value: float
    standard_error: float
    lower: float
    upper: float
    p_value: float
    confidence: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return (
            f"A dose of {number(self.dose, 6)} in place of {number(self.reference, 6)} changes the "
            f"mean outcome by {number(self.value)} ({100 * self.confidence:g}% interval "
            f"{number(self.lower)} to {number(self.upper)}, {p_text(self.p_value)})."
        )


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def contrast(
    curve: xr.Dataset, reference: float, dose: float, confidence: float | None = None
) -> Contrast:
    """The mean outcome at `dose` minus that at `reference`, with its interval and p-value.

    The doses need not be among the curve's own. The confidence is the curve's unless it is given.

    >>> from theorycheck import average_dose_response
    >>> x, noise, error = np.random.default_rng(0).normal(size=(3, 1000))
    >>> curve = average_dose_response(x, x + noise, 3 * x + 2 * noise + error, doses=[0, 1])
    >>> round(contrast(curve, 0, 1).value)
    2
    """
    summary = CurveSummary.read(curve)
    confidence = as_confidence(curve.attrs["confidence"] if confidence is None else confidence)
    doses = np.array([_one(reference, "reference"), _one(dose, "dose")])
    at = summary.at(doses)
    if np.isnan(at.means).any():
        lonely = doses[np.isnan(at.means)][0]
        raise ValueError(f"the curve has no estimate at the dose {lonely:g}: too few rows are near")
    means, unit = summary.family.unscaled(at.means), summary.family.unit
    value, error = float(means[1] - means[0]), float(np.linalg.norm(at.errors[1] - at.errors[0]))
    closeness = error / max(np.hypot(*at.standard_errors), 1e-300)

    def interval(tail: float) -> tuple[float, float]:
        """The two doses' own limits, which know the outcome's skew, combined as by Newcombe."""
        below, above = np.abs(np.array(summary.limits(at, tail)) - means) * closeness
        return value - float(np.hypot(below[1], above[0])), value + float(
            np.hypot(above[1], below[0])
        )

    def clearance(log_tail: float) -> float:
        lower, upper = interval(np.exp(log_tail))
        return max(lower, -upper)

    if clearance(_LOG_TAILS[1]) <= 0:
        p_value = 1.0
    else:
        is_beyond = clearance(_LOG_TAILS[0]) > 0
        p_value = 2 * float(np.exp(_LOG_TAILS[0] if is_beyond else brentq(clearance, *_LOG_TAILS)))
    lower, upper = interval((1 - confidence) / 2)
    return Contrast(
        float(reference), float(dose), value, unit * error, lower, upper, p_value, confidence
    )


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """How far a hidden confounder could move a contrast. Its strength is two shares, from 0 to 1:

    - `r2_outcome`: of the outcome's variance that the covariates and the dose leave unexplained;
    - `r2_treatment`: of the variance of the contrast's weights, were the confounder among the
      covariates. For a normal dose this is about its share of the dose's unexplained variance.

    The bias is at most scale·√(r2_outcome·r2_treatment/(1 − r2_treatment)).
    """

    contrast: Contrast
    scale: float
    strengths: dict[str, list[float]]

    @property
    def robustness_value(self) -> float:
        """The least strength, with outcome and dose alike, that could bring the estimate to 0."""
        return self._strength_to_move(abs(self.contrast.value))

    @property
    def robustness_value_of_interval(self) -> float:
        """The same, to bring the interval to 0."""
        return self._strength_to_move(max(0, self.contrast.lower, -self.contrast.upper))

    def interval(self, r2_outcome: float, r2_treatment: float) -> tuple[float, float]:
        """The contrast's interval, widened by the most that such a confounder could do."""
        for name, share in {"r2_outcome": r2_outcome, "r2_treatment": r2_treatment}.items():
            if not 0 <= _one(share, name) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {share!r}")
        bias = self.scale * (r2_outcome * r2_treatment / max(1 - r2_treatment, 1e-300)) ** 0.5
        return self.contrast.lower - bias, self.contrast.upper + bias

    @property
    def benchmarks(self) -> pd.DataFrame:
        """Each covariate's strength, and the interval if a hidden one matched it, worst first."""
        rows = [[*shares, *self.interval(*shares)] for shares in self.strengths.values()]
        names = pd.Index(list(self.strengths), name="covariate")
        table = pd.DataFrame(rows, names, ["r2_outcome", "r2_treatment", "lower", "upper"], float)
        return table.sort_values(["lower", "r2_outcome"], ascending=[True, False])

    def __str__(self) -> str:
        return textwrap.fill(f"{self.contrast} {self.explanation}", 96)

    @property
    def explanation(self) -> str:
        text = (
            f"To erase it, a hidden confounder would have to explain {self.robustness_value:.1%} "
            "of what is left of both the outcome and the dose"
        )
        if self.robustness_value_of_interval:
            text += f", or {self.robustness_value_of_interval:.1%} to bring its interval to 0"
        for name, row in self.benchmarks[:1].iterrows():
            text += (
                f". The strongest covariate, {name}, explains {row.r2_outcome:.1%} of the outcome "
                f"and {row.r2_treatment:.1%} of the dose; a hidden one like it would give an "
                f"interval of {number(row.lower)} to {number(row.upper)}"
            )
        return f"{text}."

    def _strength_to_move(self, distance: float) -> float:
        """The root r of r²/(1 − r) = (distance/scale)²."""
        return float(2 / (1 + np.hypot(1, 2 * self.scale / distance))) if distance else 0.0


def sensitivity(
    curve: xr.Dataset, reference: float, dose: float, confidence: float | None = None
) -> Sensitivity:
    """How strong a hidden confounder would have to be to erase `contrast(curve, reference, dose)`.

    The bound is that of Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, "Long Story Short":
    its scale is √(E (y − μ)² · E α²), where the contrast is the mean of α·y.
    """
    found, summary = contrast(curve, reference, dose, confidence), CurveSummary.read(curve)
    before, after = summary.at(np.array([found.reference, found.dose])).leverage
    scale = summary.family.unit * summary.residual_variance**0.5 * np.linalg.norm(after - before)
    return Sensitivity(found, float(scale), summary.benchmarks)


def _one(value: Any, name: str) -> float:
    if as_floats(value, name).ndim:
        raise ValueError(f"{name} must be one number")
    return float(value)
