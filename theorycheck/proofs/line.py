"""An inequality in one variable s, over the whole real line."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from flint import arb, arb_series, fmpq

from theorycheck.proofs.balls import Points, Series, precision, taylor_enclosure
from theorycheck.proofs.expressions import Formula, Number, Undefined, evaluator
from theorycheck.proofs.tails import CONSTANT, Tails

# Enough to absorb the rounding of a constant such as √2.
TOLERANCE = 1e-14
_TOLERANCE = fmpq(1, 10**14)
_STARTS = (8, 16, 32, 64, 128, 256, 512)
_MOST_INTERVALS, _NARROWEST = 6000, 2.0**-50


class Branch(NamedTuple):
    """left ≤ right is claimed wherever every condition is at least 0."""

    conditions: list[Formula]
    left: Formula
    right: Formula


class Cover(NamedTuple):
    """The line as two tails, and so many intervals from `low` to `high`."""

    low: int
    high: int
    intervals: int


@dataclass
class Unproved(Exception):
    """`at` is a value of s at or beyond which the inequality certainly fails, if one was met."""

    at: float | None = None


def cover(branches: list[Branch]) -> Cover:
    """Show that left ≤ right + TOLERANCE·max(1, |right|) for every s, and in both limits.

    A violation that is certain is never put down to the tolerance, however small it is.
    """
    with precision(_bits(40)):
        for s in sorted(range(-40, 41), key=abs):
            for branch in branches:
                _refuse_violation(branch, s)
    covers = [_cover(branch) for branch in branches]
    lows, highs, intervals = zip(*covers, strict=True)
    return Cover(min(lows), max(highs), sum(intervals))


def _bits(reach: float) -> int:
    return 200 + 6 * int(reach)


def _cover(branch: Branch) -> Cover:
    low, high = (sign * _tail_start(branch, sign) for sign in (-1, 1))
    pending, tried, proved = [(float(low), float(high))], 0, 0
    with precision(_bits(max(-low, high))):
        while pending:
            start, end = pending.pop()
            middle, radius, tried = (start + end) / 2, (end - start) / 2, tried + 1
            # Both must be exact, or the halves would not cover the whole.
            is_exact = arb(middle) - radius == start and arb(middle) + radius == end
            if radius < _NARROWEST or tried > _MOST_INTERVALS or not is_exact:
                raise Unproved
            _refuse_violation(branch, middle)
            if _holds_near(branch, middle, radius):
                proved += 1
            else:
                pending += [(start, middle), (middle, end)]
    return Cover(low, high, proved)


def _refuse_violation(branch: Branch, s: float) -> None:
    value = evaluator(Points(), {"s": arb(s)})
    applies = all(value(condition) > 0 for condition in branch.conditions)
    if applies and value(branch.left) > value(branch.right):
        raise Unproved(s)


def _holds_near(branch: Branch, middle: float, radius: float) -> bool:
    at, over = (evaluator(Series(), {"s": arb_series([arb(middle, r), 1])}) for r in (0, radius))

    def values(formula: Formula) -> arb:
        try:
            whole = over(formula)
            if not whole[0].is_finite():
                raise Undefined
            return taylor_enclosure(at(formula), whole, radius)
        except Undefined:
            return arb("nan")

    if any(values(condition) < 0 for condition in branch.conditions):
        return True
    margin, size = values(branch.right - branch.left), values(branch.right).abs_lower()
    return bool(margin + _TOLERANCE * (size if size > 1 else 1) >= 0)


def _tail_start(branch: Branch, sign: int) -> int:
    for start in _STARTS:
        with precision(_bits(start)):
            if _holds_beyond(branch, sign, start):
                return start
    raise Unproved


def _holds_beyond(branch: Branch, sign: int, start: int) -> bool:
    tails = Tails(start)
    value = evaluator(tails, {"s": tails.parameter(sign)})

    def sign_of(formula: Formula, in_the_limit: bool = False) -> int:
        try:
            terms = value(formula)
        except Undefined:
            return 0
        return 0 if in_the_limit and terms and max(terms) < CONSTANT else tails.sign(terms)

    def eventually(formula: Formula) -> int:
        with suppress(Undefined):
            if terms := value(formula):
                return tails.sign({max(terms): terms[max(terms)]})
        return 0

    # A condition that tends to 0 may be met at the very end, as by independent z and t.
    if any(sign_of(condition, in_the_limit=True) < 0 for condition in branch.conditions):
        return True
    margin = branch.right - branch.left
    if eventually(margin) < 0 and all(eventually(each) > 0 for each in branch.conditions):
        raise Unproved(sign * start)
    slack = Formula("number", detail=Number(_TOLERANCE))
    scales = (slack, slack * branch.right, -slack * branch.right)
    return any(sign_of(margin + scale) > 0 for scale in scales)
