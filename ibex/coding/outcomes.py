"""Where an expected outcome can lie."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.core.arrays import FloatArray


def tethered(values: FloatArray, low: ArrayLike, high: ArrayLike, slack: float) -> FloatArray:
    """Unchanged from `low` to `high`, and growing only logarithmically beyond."""
    inside = np.clip(values, np.asarray(low), np.asarray(high))
    return inside + slack * np.arcsinh((values - inside) / slack)


class OutcomeRange(NamedTuple):
    """Limits that are never crossed, and within them the stretch that was seen.

    Beyond that stretch a prediction grows only logarithmically, on the scale `slack`.

    >>> [OutcomeRange.fit(np.array(y))[:2] for y in ([1, 2, 1], [0, 0.4, 1], [0, 3, 9], [5, 6, 8])]
    [(1.0, 2.0), (0.0, 1.0), (0.0, inf), (-inf, inf)]
    """

    floor: float = -np.inf
    ceiling: float = np.inf
    low: float = -np.inf
    high: float = np.inf
    slack: float = 1.0

    @classmethod
    def fit(cls, y: FloatArray, tether: bool = False) -> Self:
        """Two levels, a share's [0, 1] or a count's floor; and with `tether`, the stretch seen."""
        low, high, limits = float(y.min()), float(y.max()), (-np.inf, np.inf)
        if len(np.unique(y)) == 2 < len(y):
            limits = low, high
        elif 0 <= low <= 0.1 * y.mean():  # values well clear of 0 may cross it at other doses
            limits = 0.0, 1.0 if high <= 1 else np.inf
        if not tether or low == high:
            return cls(*limits)
        # Rounded outwards, so that no row's own outcome is stored.
        slack = float(y.std()) / 4
        return cls(*limits, slack * (low // slack), slack * (high // slack + 1), slack)

    def held(self, outcomes: FloatArray) -> FloatArray:
        return tethered(outcomes, self.low, self.high, self.slack).clip(self.floor, self.ceiling)

    def to_json(self) -> list[str]:
        return list(map(str, self))  # JSON has no infinity

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        return cls(*map(float, stored))
