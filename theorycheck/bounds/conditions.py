"""What a bound assumes beyond a capped loss, as objects that a user can write too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Condition:
    """`holds(law)` reads the same law as a bound does. It also serves `falsify` as a precondition.

    >>> from theorycheck import JointGaussian
    >>> weak = Condition("weak", lambda law: law.kl <= 0.5)
    >>> weak(JointGaussian.from_correlations([0.5]))
    True
    """

    name: str
    holds: Callable[[Any], Any]

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not callable(self.holds):
            raise ValueError("a Condition needs a name, and a function of a law")

    def __call__(self, law: Any) -> bool:
        return bool(self.holds(law))


GAUSSIAN = Condition("gaussian", lambda law: getattr(law, "is_gaussian", False))
# Theorem 1's sum of log((2 + λ + 1/λ)/4) is twice CS, and must reach 4.
EIGENVALUE_CONDITION = Condition("eigenvalue_condition", lambda law: law.cs >= 2)
CONDITIONS = {condition.name: condition for condition in (GAUSSIAN, EIGENVALUE_CONDITION)}


def as_condition(given: Any, bound: str) -> Condition:
    """A Condition, the name of a built-in one, or a plain function of a law."""
    if isinstance(given, Condition):
        return given
    if callable(given):
        name = getattr(given, "__name__", "")
        return Condition(name if name.isidentifier() else "its condition", given)
    if not isinstance(given, str) or given not in CONDITIONS:
        raise ValueError(
            f"the bound {bound!r} has the unknown condition {given!r}: give one of "
            f"{tuple(CONDITIONS)}, or a tc.Condition"
        )
    return CONDITIONS[given]
