"""Whether a formula rises or falls in one variable, for all values of all its variables.

Sums, products of known sign, powers, exponentials and logarithms pass a direction on. A formula
whose parts pull both ways is given none, even if it has one.
"""

from collections.abc import Mapping
from typing import NamedTuple

from flint import arb, fmpq

from theorycheck.proofs.balls import INFINITY, Points, ball
from theorycheck.proofs.expressions import Formula, Number, Undefined, evaluator


class _Trend(NamedTuple):
    """Limits on the values, and the signs that a change may have as the variable rises."""

    low: arb
    high: arb
    moves: frozenset[int] = frozenset()

    @property
    def signs(self) -> set[int]:
        return {sign for sign, end in ((-1, self.low), (1, self.high)) if not sign * end <= 0}


def _spanning(ends: list[arb], moves: set[int] | frozenset[int]) -> _Trend:
    if any(end.is_nan() for end in ends):
        return _Trend(-INFINITY, INFINITY, frozenset(moves))
    return _Trend(min(e.lower() for e in ends), max(e.upper() for e in ends), frozenset(moves))


def _times(first: frozenset[int], second: set[int]) -> set[int]:
    return {a * b for a in first for b in second}


class _Trends:
    points = Points()

    def number(self, value: Number) -> _Trend:
        return _spanning([ball(value)], set())

    def add(self, a: _Trend, b: _Trend) -> _Trend:
        return _spanning([a.low + b.low, a.high + b.high], a.moves | b.moves)

    def mul(self, a: _Trend, b: _Trend) -> _Trend:
        ends = [arb(0) if u == 0 or v == 0 else u * v for u in a[:2] for v in b[:2]]
        return _spanning(ends, _times(a.moves, b.signs) | _times(b.moves, a.signs))

    def power(self, a: _Trend, exponent: fmpq) -> _Trend:
        if a.low >= 0:
            ends = [self.points.power(end, exponent) for end in a[:2]]
            return _spanning(ends, _times(a.moves, {1 if exponent > 0 else -1}))
        if exponent.q != 1 or (exponent < 0 and not a.high <= 0):
            return self._unknown(a)
        minus, is_odd = self.number(Number(fmpq(-1))), int(exponent) % 2
        if a.high <= 0:
            mirrored = self.power(self.mul(minus, a), exponent)
            return self.mul(minus, mirrored) if is_odd else mirrored
        if is_odd:
            return _Trend(-INFINITY, INFINITY, a.moves)
        return _Trend(arb(0), INFINITY, frozenset(_times(a.moves, {-1, 1})))

    def exp(self, a: _Trend) -> _Trend:
        low, high, _ = _spanning([a.low.exp(), a.high.exp()], set())
        return _Trend(max(low, arb(0)), high, a.moves)

    def log(self, a: _Trend) -> _Trend:
        if not a.low >= 0:
            return self._unknown(a)
        return _spanning([self.points.log(end) for end in a[:2]], a.moves)

    def _unknown(self, a: _Trend) -> _Trend:
        """An argument that may leave its function's domain must not depend on the variable."""
        if a.moves:
            raise Undefined
        return _Trend(-INFINITY, INFINITY)


def direction(formula: Formula, name: str, largest: Mapping[str, float]) -> int | None:
    """1 if it never falls as `name` rises, −1 if it never rises, or None if neither can be shown.

    Each variable lies between 0 and its `largest` value.
    """
    values = {
        each: _Trend(arb(0), arb(largest[each]), frozenset([1] if each == name else []))
        for each in formula.variables
    }
    try:
        moves = evaluator(_Trends(), values)(formula).moves
    except Undefined:
        return None
    return None if len(moves) > 1 else next(iter(moves), 1)
