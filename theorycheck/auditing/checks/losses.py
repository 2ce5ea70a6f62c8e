"""Assumption 4, and the interval for the counterfactual error that a capped loss allows."""

from dataclasses import dataclass
from math import log, nan
from typing import Literal, Self

import numpy as np

from theorycheck.auditing.checks.finding import Finding
from theorycheck.causal.propensity.weights import WEIGHT_CLIP
from theorycheck.causal.support import Overlap
from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.confidence import LEVEL
from theorycheck.core.results import Check, Status

_CAP_QUANTILE = 0.99


@dataclass(frozen=True, eq=False)
class Losses:
    """Squared errors of the rows that played no part in choosing the cap."""

    values: FloatArray
    rows: IntArray
    cap: float
    cap_was_given: bool

    @classmethod
    def capping(cls, values: FloatArray, cap: float | None, rng: np.random.Generator) -> Self:
        if cap is not None:
            return cls(values, np.arange(len(values)), cap, cap_was_given=True)
        choosing, rows = np.split(rng.permutation(len(values)), [len(values) // 5])
        cap = float(np.quantile(values[choosing], _CAP_QUANTILE)) or float(values.max()) or 1.0
        return cls(values[rows], rows, cap, cap_was_given=False)

    @property
    def capped(self) -> FloatArray:
        return np.minimum(self.values, self.cap)


def check_bounded_loss(losses: Losses | None) -> Finding:
    if losses is None:
        return Finding.undetermined(
            "bounded_loss", "No losses were seen. Give predictions and outcomes to measure them."
        )
    beyond, largest = int((losses.values > losses.cap).sum()), float(losses.values.max())
    total = losses.values.sum()
    cut = 1 - losses.capped.sum() / total if total else 0.0
    status, advice = _verdict(losses, beyond)
    reason = (
        f"{beyond:,} of {len(losses.values):,} squared errors exceed the cap C = {losses.cap:.4g}, "
        f"and capping removes {cut:.1%} of their total. {advice}"
    )
    figures = {
        "largest_loss": largest,
        "share_beyond_cap": beyond / len(losses.values),
        "factual_error": float(losses.capped.mean()),
        "uncapped_factual_error": float(losses.values.mean()),
    }
    return Finding(Check("bounded_loss", status, largest, losses.cap, reason), figures)


def _verdict(losses: Losses, beyond: int) -> tuple[Status, str]:
    if not losses.cap_was_given:
        return "undetermined", (
            "Squared error has no limit of its own, so C is its 99th percentile on a fifth of the "
            "rows, and all figures are for the capped loss. If you know a limit, give it as the "
            "loss cap."
        )
    if beyond:
        return "fails", "Raise the cap, or read the errors as those of the capped loss."
    return "not_rejected", "Make sure that it also holds at treatments that rows did not receive."


@dataclass(frozen=True)
class ErrorInterval:
    """A 95% interval for the counterfactual error of the capped loss. NaN if undetermined."""

    status: Literal["estimated", "undetermined"]
    lower: float
    upper: float
    reason: str

    def __str__(self) -> str:
        limits = f"{self.lower:.4g} to {self.upper:.4g}"
        return f"counterfactual error  {limits if self.status == 'estimated' else self.status}"


def bernstein_margin(values: FloatArray, width: float, risk: float) -> float:
    """How far the mean of values within a range of this width may exceed their expectation.

    This is the empirical Bernstein bound of Maurer and Pontil (2009).
    """
    rows, surprise = len(values), log(2 / risk)
    return (2 * values.var(ddof=1) * surprise / rows) ** 0.5 + 7 * width * surprise / (3 * rows - 3)


def clipped_weight_limits(
    losses: FloatArray, weights: FloatArray, cap: float, clip: float
) -> tuple[float, float]:
    """[E w̃ℓ, C − E w̃(C − ℓ)] with margins: the weight that clipping removed has loss 0, or C."""
    lower, slack = (
        max(0.0, values.mean() - bernstein_margin(values, clip * cap, LEVEL / 2))
        for values in (weights * losses, weights * (cap - losses))
    )
    return float(lower), float(cap - slack)


def error_interval(losses: Losses | None, overlap: Overlap, given: str) -> ErrorInterval:
    """`given` names what the weights were modelled on."""
    if losses is None:
        return ErrorInterval("undetermined", nan, nan, "It needs predictions and outcomes.")
    if overlap.balance.after.found:
        reason = f"The weights fail their test: after weighting, t still depends on {given}."
        return ErrorInterval("undetermined", nan, nan, reason)
    weights = overlap.weighting.clipped[losses.rows]
    lower, upper = clipped_weight_limits(losses.capped, weights, losses.cap, WEIGHT_CLIP)
    reason = (
        f"This 95% interval is for the squared error capped at {losses.cap:.4g}, whose factual "
        f"mean is {losses.capped.mean():.4g}. It assumes that {given} holds every confounder, and "
        "that the weights, which passed their test, are right."
    )
    return ErrorInterval("estimated", lower, upper, reason)
