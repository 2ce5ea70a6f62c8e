"""Families for claims about a sample's mean, which hold with a stated chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from theorycheck.claims.family import Family, Range
from theorycheck.core.arrays import FloatArray, as_count, as_floats

_CHANCES = [1e-4, 0.01, 0.1, 0.3, 0.6, 1]


@dataclass(frozen=True)
class BoundedSample:
    """`rows` independent draws from some `values` in [0, 1], with the relative `chances`.

    >>> law = BoundedSample([0, 1], [3, 1], rows=10)
    >>> law.mean, law.variance, law.sample(np.random.default_rng(0)).shape
    (0.25, 0.1875, (10,))
    """

    values: Sequence[float]
    chances: Sequence[float]
    rows: int

    def __post_init__(self) -> None:
        as_count(self.rows, "rows")
        values, chances = as_floats(self.values, "values"), as_floats(self.chances, "chances")
        if values.ndim != 1 or values.shape != chances.shape or (np.abs(values - 0.5) > 0.5).any():
            raise ValueError("values must lie between 0 and 1, and have one of the chances each")
        if (chances < 0).any() or not chances.any():
            raise ValueError("chances must not be negative, nor all zero")

    @cached_property
    def _shares(self) -> FloatArray:
        return np.divide(self.chances, sum(self.chances))

    @cached_property
    def mean(self) -> float:
        return float(self._shares @ self.values)

    @cached_property
    def variance(self) -> float:
        return float(self._shares @ np.subtract(self.values, self.mean) ** 2)

    def sample(self, rng: np.random.Generator) -> FloatArray:
        places = self._shares.cumsum()[:-1].searchsorted(rng.random(self.rows), side="right")
        return np.asarray(self.values, dtype=float)[places]


def bounded_samples(max_values: int = 3, max_rows: int = 1000) -> Family:
    """A `BoundedSample` of 2 to `max_rows` rows, from up to `max_values` values in [0, 1]."""
    rows = _rows(max_rows)
    return Family(
        BoundedSample,
        lambda values: {
            "values": Range([0, 1], shape=values),
            "chances": Range(_CHANCES, plain=1, shape=values),
            "rows": rows,
        },
        range(2, as_count(max_values, "max_values", 2) + 1),
    )


def coin_tosses(max_rows: int = 1000) -> Family:
    """A `BoundedSample` of 2 to `max_rows` zeros and ones, whose `mean` is the chance of a one."""
    chances = Range(_CHANCES, plain=1, shape=2)
    return Family(BoundedSample, {"values": [0, 1], "chances": chances, "rows": _rows(max_rows)})


def _rows(most: int) -> Range:
    most = as_count(most, "max_rows", 3)
    return Range([*(n for n in (2, 5, 15, 50, 200, 1000, 10_000) if n < most), most], whole=True)
