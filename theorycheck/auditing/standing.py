"""What each bound is worth, given the checks."""

from dataclasses import dataclass, replace
from math import inf, nan
from typing import Literal

from theorycheck.auditing.checks.correlations import CanonicalLaws
from theorycheck.bounds import BOUNDS, Bound
from theorycheck.core.results import Check
from theorycheck.report.words import listing, number

# A sample bounds no divergence from above without a model, so every value rests on the Gaussian
# one, also where the inequality itself holds for any law.
_ALWAYS_NEEDED = ("gaussian", "invertible", "bounded_loss")


@dataclass(frozen=True)
class BoundStanding:
    """A bound on the gap, as a share of the cap C, at the estimate and at its upper 95% limit.

    `conditions` are those that failed if it is inapplicable, and otherwise those that it assumes.
    """

    name: str
    standing: Literal["conditional", "inapplicable", "vacuous"]
    value: float
    upper: float
    conditions: tuple[str, ...]

    @property
    def reason(self) -> str:
        if self.standing == "vacuous":
            return "may reach C, which no gap exceeds"
        verb = "assumes" if self.standing == "conditional" else "failed:"
        return f"{verb} {listing(self.conditions)}"

    def __str__(self) -> str:
        values = f"{number(self.value):>7} {number(self.upper):>7}"
        return f"{self.name:<18}{values}  {self.standing:<13}{self.reason}"


def standings(laws: CanonicalLaws | None, checks: dict[str, Check]) -> dict[str, BoundStanding]:
    """`laws` is None for a treatment that cannot be Gaussian."""
    failed = {name for name, check in checks.items() if check.status == "fails"}
    failed |= {"gaussian"} if laws is None else set()
    return {name: _standing(bound, laws, failed) for name, bound in BOUNDS.items()}


def _standing(bound: Bound, laws: CanonicalLaws | None, failed: set[str]) -> BoundStanding:
    needed = tuple(dict.fromkeys([*_ALWAYS_NEEDED, *bound.conditions]))
    value = upper = nan
    if laws is not None:
        value = float(bound.of(laws.estimate))
        upper = inf if laws.upper is None else float(bound.of(laws.upper))
    if broken := tuple(name for name in needed if name in failed):
        return BoundStanding(bound.name, "inapplicable", value, upper, broken)
    standing: Literal["conditional", "vacuous"] = "conditional" if upper < 1 else "vacuous"
    return BoundStanding(bound.name, standing, value, upper, needed)


def confronted(gaussian: Check, laws: CanonicalLaws | None, tv_lower_bound: float) -> Check:
    """The Gaussian check, failed also if TV is known to exceed what that model allows."""
    if gaussian.status == "fails" or laws is None or laws.upper is None:
        return gaussian
    if tv_lower_bound <= laws.upper.tv:
        return gaussian
    reason = (
        f"TV is at least {tv_lower_bound:.3g}, and a Gaussian law with these correlations has at "
        f"most {laws.upper.tv:.3g}. The dependence is not linear: use no figure that assumes it."
    )
    return replace(gaussian, status="fails", value=nan, threshold=nan, reason=reason)
