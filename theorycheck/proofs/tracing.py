"""A claim's two sides as formulas, found by calling it with a law whose divergences are symbols."""

from collections.abc import Callable
from typing import Any

from theorycheck.claims.advice import PROVABLE
from theorycheck.claims.judging import Claim, Precondition
from theorycheck.divergences.catalogue import as_order
from theorycheck.proofs.expressions import Formula, Untraceable, branches, formula, variable
from theorycheck.proofs.line import Branch

HOW_TO_WRITE = (
    "Return (left, right), built from + - * / **, abs, min, max, if, and NumPy's sqrt, exp, log, "
    "log1p, expm1 and tanh. For example, write np.sqrt(law.kl / 2) and not math.sqrt(law.kl / 2)."
)


class OutOfReach(Exception):
    """The claim reads something that no edge speaks of."""


class _Symbols:
    def __getattr__(self, name: str) -> Any:
        if name not in PROVABLE:
            self.__dict__["unknown"] = name
            raise AttributeError(name)
        return _renyi(name) if name.endswith("renyi") else variable(name)


def _renyi(name: str) -> Callable[[float], Formula]:
    def of_order(order: float) -> Formula:
        return variable(f"{name}:{formula(as_order(order)).detail.middle}")

    return of_order


def trace(claim: Claim, precondition: Precondition | None) -> list[Branch]:
    law = _Symbols()

    def sides() -> tuple[Formula, Formula] | None:
        if precondition is not None and not precondition(law):
            return None
        both = claim(law)
        if isinstance(both, Formula) or not hasattr(both, "__len__") or len(both) != 2:
            raise Untraceable("it does not return two sides")
        return formula(both[0]), formula(both[1])

    try:
        traced = [Branch(conditions, *both) for conditions, both in branches(sides) if both]
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        if "unknown" not in vars(law):
            raise ValueError(f"claim cannot be traced: {error}. {HOW_TO_WRITE}") from error
    if "unknown" in vars(law):
        raise OutOfReach(law.unknown)
    return traced
