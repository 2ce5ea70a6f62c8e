"""One estimator on one law: how its bias and its spread move as the rows grow.

A few samples at three sizes clear most cases. Where the bias or the spread may be standing still,
a fourth size is added, and the samples are doubled until the matter is settled or they run out.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, permutations
from typing import Any, NamedTuple

import numpy as np

from theorycheck.core.arrays import FloatArray, as_count
from theorycheck.evaluation.convergence.laws import KnownLaw

Estimator = Callable[[FloatArray, FloatArray], Any]

CONVERGES, LEVELS_OFF, TOO_SLOW = "converges", "levels off at the wrong value", "too slow to say"
MAX_ROWS = 16_000

_FIRST_LOOK = (32, 16, 8)  # samples at each of the three smaller sizes
_LATER_LOOKS = (4, 8, 16, 32, 64)  # at the largest; each smaller size has four times as many
_MOST_SAMPLES = 1024
_CHANCE, _CERTAIN = 2e-4, 3.54  # for each one-sided test that a failure must pass, and its z
_HINT, _LUCK = 2.5, 2.0  # standard errors that justify a closer look, and that it may yet gain
_SLOWEST_BIAS = 0.32  # a bias is flat if it moves more slowly than n^(−0.32/columns²)
_FLAT_SPREAD = 0.6  # a spread is flat if this share outlasts 16 times the rows
_CLEAR_RATE = 0.2
_NEGLIGIBLE = 0.002  # twice the error of the laws' own values


class Errors(NamedTuple):
    """Estimate minus truth, over independent samples of one size."""

    values: FloatArray

    @property
    def samples(self) -> int:
        return len(self.values)

    @property
    def bias(self) -> float:
        return float(self.values.mean())

    @property
    def spread(self) -> float:
        return float(self.values.std(ddof=1))

    @property
    def standard_error(self) -> float:
        return self.spread / len(self.values) ** 0.5

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.values**2)))

    @property
    def deviations(self) -> "Errors":
        """Distances from the median. Their mean is a spread whose standard error is known."""
        return Errors(np.abs(self.values - np.median(self.values)))


Term = tuple[float, Errors]


@dataclass(frozen=True)
class Trend:
    """The `verdict` on one law, the `reason`, and the `errors` at each number of rows.

    The root mean square error falls like n to the power −`rate`.
    """

    law: KnownLaw
    truth: float
    errors: dict[int, Errors]
    verdict: str
    reason: str
    rate: float

    def __str__(self) -> str:
        return f"{self.law!r}: {self.verdict}. {self.reason}"

    def code(self, quantity: str) -> str:
        """Lines that set a function called `estimator` against the truth on this law."""
        return (
            "import numpy as np\nimport theorycheck as tc\n\n"
            f"law = tc.testing.{self.law!r}\n"
            f"z, t = law.sample({max(self.errors, default=1000)}, np.random.default_rng(0))\n"
            f"print(estimator(z, t), law.{quantity})"
        )


def sizes_up_to(max_rows: int) -> list[int]:
    return [as_count(max_rows, "max_rows", 1600) // divisor for divisor in (64, 16, 4, 1)]


def follow(estimator: Estimator, quantity: str, law: KnownLaw, max_rows: int, seed: int) -> Trend:
    """Every estimator sees the same samples for the same law and seed."""
    sizes, truth = sizes_up_to(max_rows), getattr(law, quantity)
    rngs = np.random.default_rng([as_count(seed, "seed", 0), zlib.crc32(repr(law).encode())]).spawn(
        4
    )
    errors: dict[int, Errors] = {}
    looks = [[min(top * 4**step, _MOST_SAMPLES) for step in (3, 2, 1, 0)] for top in _LATER_LOOKS]
    for counts in [_FIRST_LOOK, *looks]:
        for rows, count, rng in zip(sizes, counts, rngs, strict=False):
            values = list(errors[rows].values) if rows in errors else []
            while len(values) < count:
                value = _reading(estimator, law, rows, rng)
                if not np.isfinite(value):
                    reason = (
                        f"It returned {value} for {rows:,} rows, where the truth is {truth:.4g}."
                    )
                    return Trend(law, truth, errors, LEVELS_OFF, reason, np.nan)
                values.append(value - truth)
            errors[rows] = Errors(np.array(values))
        ladder, flat = list(errors.values()), 16 ** (-_SLOWEST_BIAS / law.columns**2)
        if len(ladder) < len(sizes):
            if not _deserves_a_closer_look(ladder):
                break
        elif fault := _fault(ladder, truth, flat, _is_certain):
            return Trend(law, truth, errors, LEVELS_OFF, fault, _rate(errors))
        elif not _fault(ladder, truth, flat, partial(_may_become_certain, counts[-1])):
            break
    return _passed(law, truth, errors)


def _reading(estimator: Estimator, law: KnownLaw, rows: int, rng: np.random.Generator) -> float:
    try:
        returned = estimator(*law.sample(rows, rng))
    except Exception as error:
        error.add_note(f"The estimator was given {rows:,} rows of {law!r}, as two matrices.")
        raise
    try:
        return float(returned.item() if hasattr(returned, "item") else returned)
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"estimator must return one number, not {returned!r}") from None


def _contrast(terms: Sequence[Term]) -> tuple[float, FloatArray]:
    """Σ weight·mean, and each term's variance."""
    variances = np.array([(weight * errors.standard_error) ** 2 for weight, errors in terms])
    return sum(weight * errors.bias for weight, errors in terms), variances


def _is_certain(*terms: Term) -> bool:
    """Whether Σ weight·mean is positive, by Welch's test."""
    from scipy.special import stdtrit

    total, variances = _contrast(terms)
    if not variances.any():
        return total > 0
    counts = np.array([len(errors.values) for _, errors in terms])
    freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum()
    return bool(total > -stdtrit(freedom, _CHANCE) * variances.sum() ** 0.5)


def _may_become_certain(samples: int, *terms: Term) -> bool:
    """Whether it could be so by the last look, with a little luck. It has had `samples`."""
    total, variances = _contrast(terms)
    needed = _CERTAIN * (samples / _LATER_LOOKS[-1]) ** 0.5 - _LUCK
    return bool(total > needed * variances.sum() ** 0.5)


def _fault(ladder: list[Errors], truth: float, flat: float, holds: Callable[..., bool]) -> str:
    """What is wrong, or "". A bias is `flat` if that share of it outlasts 16 times the rows."""
    first, *window = ladder
    last, sign = ladder[-1], float(np.sign(ladder[-1].bias))
    reading = f"{truth + last.bias:.4g} ± {last.standard_error:.2g}"
    if abs(last.bias) > _NEGLIGIBLE + last.standard_error and holds((sign, last)):
        stays = all(holds((sign, a), (-sign * flat, b)) for a, b in permutations(window, 2))
        # Two biases of opposite sign that both vanish make a hump, whose top is flat for a while.
        if stays and sign * first.bias + _HINT * first.standard_error > flat**3 * abs(last.bias):
            return f"It stays at {reading}, where the truth is {truth:.4g}."
        if all(holds((sign, b), (-sign, a)) for a, b in pairwise(ladder)) and all(
            holds((sign, c), (-sign * (1 + flat), b), (sign * flat, a))
            for a, b, c in (ladder[:3], window)
        ):
            return f"It moves ever further from the truth of {truth:.4g}, and is now {reading}."
    if last.spread > _NEGLIGIBLE and all(
        holds((1, last.deviations), (-_FLAT_SPREAD, errors.deviations)) for errors in window[:-1]
    ):
        return f"Its spread stays at {last.spread:.2g}, however many rows it is given."
    return ""


def _is_biased(errors: Errors) -> bool:
    return abs(errors.bias) > _NEGLIGIBLE + _HINT * errors.standard_error


def _deserves_a_closer_look(ladder: list[Errors]) -> bool:
    first, before, last = ladder
    fall, variances = _contrast([(np.sign(last.bias) * 0.85, before), (-np.sign(last.bias), last)])
    is_falling = fall > _HINT * variances.sum() ** 0.5
    is_noisy = last.spread > _NEGLIGIBLE and last.spread > 0.4 * max(first.spread, before.spread)
    return (_is_biased(last) and not is_falling) or is_noisy


def _rate(errors: dict[int, Errors]) -> float:
    sizes = list(errors)[-3:]
    return float(-np.polyfit(np.log(sizes), np.log([errors[n].rmse + 1e-15 for n in sizes]), 1)[0])


def _passed(law: KnownLaw, truth: float, errors: dict[int, Errors]) -> Trend:
    ladder, rows, rate = list(errors.values())[-3:], max(errors), _rate(errors)
    last = ladder[-1]
    reason = f"With {rows:,} rows it is off by {last.rmse:.2g}, for a truth of {truth:.4g}"
    if last.rmse <= _NEGLIGIBLE:
        return Trend(law, truth, errors, CONVERGES, f"{reason}.", rate)
    converges = rate >= _CLEAR_RATE and (not _is_biased(last) or _heads_for_zero(*ladder))
    reason += f", and that error goes like n^{-rate:.2f}."
    return Trend(law, truth, errors, CONVERGES if converges else TOO_SLOW, reason, rate)


def _heads_for_zero(a: Errors, b: Errors, c: Errors) -> bool:
    """A power of n falls by the same factor at each step. Above a floor, that factor fades."""
    _, variances = _contrast([(c.bias, a), (2 * b.bias, b), (a.bias, c)])
    is_fading = a.bias * c.bias - b.bias**2 > variances.sum() ** 0.5
    return abs(c.bias) <= 4**-_CLEAR_RATE * abs(b.bias) and not is_fading
