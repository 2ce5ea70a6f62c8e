"""Whether one law breaks a claim by more than the numerical error of its values.

A claim is an ordinary function, so its sensitivity is measured: it is called again with each value
that it read moved up and down by that value's error.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

Claim = Callable[[Any], tuple[float, float]]
Precondition = Callable[[Any], bool]

RELATIVE_ERROR = 1e-9
# Large enough to survive being added to 1, as in a claim's own 1 − exp(−CS).
ABSOLUTE_ERROR = 1e-13
_DOMAINS = {"tv": (0.0, 1.0)}


class Judgement(NamedTuple):
    """The sides of `left ≤ right` at one law, their numerical error, and the values read."""

    left: float
    right: float
    error: float
    readings: dict[str, Any]

    @property
    def excess(self) -> float:
        """Positive only for a refutation."""
        return self.left - self.right - self.error

    @property
    def score(self) -> float:
        """What the search maximises: at most 1, and positive only for a refutation.

        Below 0 it is relative, so that a near miss among tiny values is followed up. Above 0 the
        absolute excess counts too, so that the counterexample is one that a reader can see.
        """
        size = abs(self.left) + abs(self.right) + self.error
        if not math.isfinite(size):
            return 1.0 if self.excess > 0 else -math.inf
        if self.excess <= 0:
            return self.excess / (abs(self.right) + self.error)
        return self.excess / math.sqrt(size * (1 + self.excess))


class UndefinedClaim(Exception):
    """The claim has no value at this law, as when it divides by zero."""


class _Watched:
    """Stands in for a law: notes the numbers that are read, and can replace one of them."""

    def __init__(self, law: Any, replaced: dict[str, Any]) -> None:
        self._law, self._replaced = law, replaced
        self._readings: dict[str, Any] = {}

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        if name in own:
            return own[name]
        # Passing on __class__ too lets a claim call functions that check the law's type.
        value = own["_replaced"].get(name, getattr(own["_law"], name))
        if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
            own["_readings"][name] = value
        return value


def judge(claim: Claim, precondition: Precondition | None, law: Any) -> Judgement | None:
    """The claim at this law, or None if the law does not clearly meet the precondition."""
    watched = _Watched(law, {})
    sides = _sides(claim, precondition, watched)
    if sides is None:
        return None
    left, right = sides
    error = ABSOLUTE_ERROR + RELATIVE_ERROR * sum(abs(s) for s in sides if math.isfinite(s))
    if left - right > error:
        for name, value in watched._readings.items():
            for pair in _nudged(law, name, value):
                moved = [_sides(claim, precondition, _Watched(law, {name: v})) for v in pair]
                if None in moved:
                    return None
                differences = [each[0] - each[1] for each in moved if each]
                error += max(0 if d == left - right else abs(d - left + right) for d in differences)
    return Judgement(left, right, error, watched._readings)


def _sides(claim: Claim, precondition: Precondition | None, law: Any) -> tuple[float, float] | None:
    try:
        with np.errstate(all="ignore"):
            if precondition is not None and not precondition(law):
                return None
            sides = claim(law)
    except (ArithmeticError, ValueError) as error:
        raise UndefinedClaim(f"{type(error).__name__}: {error}") from error
    try:
        left, right = map(float, sides)
    except (TypeError, ValueError):
        raise ValueError(
            f"claim must return the two sides of left ≤ right as numbers, not {sides!r}"
        ) from None
    if math.isnan(left - right):
        raise UndefinedClaim(f"its sides are {left} and {right}")
    return left, right


def _nudged(law: Any, name: str, value: Any) -> Iterator[list[Any]]:
    """For each entry of a value, the value with that entry moved down and up by its error."""
    stated = getattr(law, "numerical_errors", {}).get(name, 0.0)
    original = np.asarray(value)
    for entry in np.ndindex(original.shape):
        if np.isfinite(original[entry]):
            step = stated + ABSOLUTE_ERROR + RELATIVE_ERROR * abs(original[entry])
            # A value that is not negative stays so, or a claim could not take its root.
            low, high = _DOMAINS.get(name, (0.0 if original[entry] >= 0 else -np.inf, np.inf))
            pair = [original.copy(), original.copy()]
            pair[0][entry] = max(original[entry] - step, low)
            pair[1][entry] = min(original[entry] + step, high)
            yield [moved if moved.ndim else type(value)(moved) for moved in pair]
