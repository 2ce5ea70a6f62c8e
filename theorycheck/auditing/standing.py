"""Whether each bound applies, and its value, given the checks."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from math import inf, nan
from typing import Any, Literal, NamedTuple

import numpy as np

from theorycheck.auditing.checks.correlations import CanonicalLaws
from theorycheck.auditing.losses import Losses
from theorycheck.bounds import CONDITIONS, Bound, Cells, LossLaw, guarded, hardest_losses, refuted
from theorycheck.core.results import Check
from theorycheck.divergences.gaussian import JointGaussian
from theorycheck.divergences.laws.metric import MetricJoint
from theorycheck.report.words import listing, number

# A sample bounds no divergence from above without a model, so every value rests on the Gaussian
# one, also where the inequality itself holds for any law.
_NEEDED = {"z": ("gaussian", "sufficient", "bounded_loss"), "x": ("gaussian", "bounded_loss")}


@dataclass(frozen=True)
class BoundStanding:
    """A bound on the gap, as a share of the cap C, at the estimate and at its upper 95% limit.

    Attributes:
        conditions: Those that failed if it is inapplicable, and otherwise those that it assumes.
        measured_on: "z", or "x" where the bound applies to the covariates and not to z.
        fault: Why the bound itself is of no use: it has no value, or some loss breaks it.
    """

    name: str
    standing: Literal["conditional", "inapplicable", "vacuous"]
    value: float
    upper: float
    conditions: tuple[str, ...]
    measured_on: str
    title: str
    formula: str
    fault: str = ""

    @property
    def reason(self) -> str:
        if self.fault:
            return self.fault
        if self.standing == "inapplicable":
            return f"failed: {listing(self.conditions)}"
        if self.standing == "vacuous":
            return f"on {self.measured_on}, may reach C, which no gap exceeds"
        return f"on {self.measured_on}, assumes {listing(self.conditions)}"

    def __str__(self) -> str:
        values = f"{number(self.value):>7} {number(self.upper):>7}"
        return f"{self.name:<18}{values}  {self.standing:<13}{self.reason}"


class Basis(NamedTuple):
    """What divergences are measured on, its Gaussian laws, and the checks that failed for it."""

    name: str
    laws: CanonicalLaws | None
    failed: set[str]

    @property
    def is_usable(self) -> bool:
        return not self.failed.intersection(_NEEDED[self.name])


def standings(
    bounds: Iterable[Bound], basis: Basis, also: CanonicalLaws | None, losses: Losses | None
) -> dict[str, BoundStanding]:
    """No upper limit is below that under the laws `also`.

    A sufficient z has the divergences of x. Taking the larger limit keeps a loss of information
    that was too small to detect from leaving a bound too low.
    """
    known: dict[str, np.ndarray] = {}
    if losses is not None:
        known = {
            "losses": losses.capped,
            "masses": np.full(len(losses.errors), 1 / len(losses.errors)),
        }
    cap = 1.0 if losses is None else losses.cap

    def value(function: Callable[[Any], Any], law: JointGaussian | None) -> float:
        return inf if law is None else guarded(function, LossLaw(law, cap, known)) / cap

    @cache
    def trials() -> tuple[list[LossLaw], Callable[[], MetricJoint]]:
        assert basis.laws is not None
        strongest = (basis.laws.upper or basis.laws.estimate).canonical_correlations[0]
        law, cells = JointGaussian.from_correlations([strongest]), Cells.gaussian(strongest)
        return hardest_losses(law, cells.merged(), cap), cache(lambda: _table(strongest, cap))

    return {bound.name: _standing(bound, basis, also, value, trials) for bound in bounds}


def _table(correlation: float, cap: float) -> MetricJoint:
    """A Gaussian pair on a grid, on which bounds from distances are tried."""
    u = np.linspace(-3, 3, 16)
    exponent = (u[:, None] ** 2 - 2 * correlation * np.outer(u, u) + u**2) / (1 - correlation**2)
    return MetricJoint(np.exp(-exponent / 2) + 1e-100, u, u, np.zeros_like(exponent), cap)


def _standing(
    bound: Bound,
    basis: Basis,
    also: CanonicalLaws | None,
    value: Callable[[Any, JointGaussian | None], float],
    trials: Callable[[], tuple[list[LossLaw], Callable[[], MetricJoint]]],
) -> BoundStanding:
    failed = set(basis.failed)
    for condition in bound.conditions:
        # A built-in condition has a check of its own. One that the rows cannot settle is assumed.
        if basis.laws and condition not in CONDITIONS.values():
            with suppress(ValueError):
                if not all(
                    value(condition, law) for law in (basis.laws.estimate, basis.laws.upper)
                ):
                    failed.add(condition.name)
    needed = tuple(dict.fromkeys([*_NEEDED[basis.name], *(c.name for c in bound.conditions)]))
    broken = tuple(name for name in needed if name in failed)
    result = BoundStanding(
        bound.name, "inapplicable", nan, nan, broken, basis.name, bound.title, bound.formula
    )
    if basis.laws is None:
        return result
    is_refuted, fault = refuted(bound, *trials()), ""
    try:
        estimate = value(bound, basis.laws.estimate)
        upper = max(estimate, *(value(bound, laws.upper) for laws in (basis.laws, also) if laws))
        result = replace(result, value=estimate, upper=upper)
    except ValueError as error:
        fault = f"has no value ({error})"
    if is_refuted:
        fault = "is refuted: under the fitted law, some loss breaks it"
    elif is_refuted is None:
        fault = fault or "could not be tried: it has no value at some hard losses"
    if fault or broken:
        return replace(result, fault=fault)
    standing: Any = "conditional" if result.upper < 1 else "vacuous"
    return replace(result, standing=standing, conditions=needed)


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
