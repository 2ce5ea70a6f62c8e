"""Confidence limits for a weighted mean, by betting (Waudby-Smith and Ramdas, 2024).

The mean of ℓ under the weights w is the θ at which E w·(θ − ℓ) = 0. A gambler who stakes λ on each
w·(θ − ℓ) ends with the capital ∏(1 + λ·w·(θ − ℓ)). At the true θ that is 1 on average, so it
reaches 1/α with a chance of at most α. Every θ at which it does so is ruled out.
"""

from dataclasses import dataclass, replace
from math import log, nan

import numpy as np
from scipy.optimize import brentq

from theorycheck.core.arrays import FloatArray, IntArray

_BOLDEST = 0.9  # the share of the capital that one unit may lose


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Values in [0, `top`], with weights in [0, `heaviest`].

    Rows with one number in `turns` are bet on together. Turns must be independent, and in an order
    that owes nothing to the values.

    >>> sample = WeightedSample(np.tile([0, 1], 500), 1, np.ones(1000), 1, np.arange(1000))
    >>> round(sample.lower(0.05), 2), sample.mean, round(sample.upper(0.05), 2)
    (0.46, 0.5, 0.54)
    """

    values: FloatArray
    top: float
    weights: FloatArray
    heaviest: float
    turns: IntArray

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights)) if self.weights.any() else nan

    def upper(self, alpha: float, gamma: float = 1.0) -> float:
        """A limit that the true mean exceeds with a chance of at most `alpha`.

        It holds for any true weights within a factor `gamma` of these. The worst such weights are
        larger where the value is above θ, and smaller elsewhere.
        """
        if not self.weights.any():
            return float(self.top)
        reach = gamma * self.heaviest * np.bincount(self.turns).max()
        stakes = self._stakes(alpha)

        def surplus(theta: float) -> float:
            gains = self.weights * (theta - self.values)
            turns = np.bincount(self.turns, np.where(gains < 0, gains * gamma, gains / gamma))
            affordable = _BOLDEST / (reach * max(self.top - theta, 1e-9 * self.top))
            return float(np.log1p(np.minimum(stakes, affordable) * turns).sum() + log(alpha))

        if surplus(self.top) <= 0:
            return float(self.top)
        return float(brentq(surplus, 0, self.top, xtol=1e-9 * self.top))

    def lower(self, alpha: float, gamma: float = 1.0) -> float:
        return self.top - replace(self, values=self.top - self.values).upper(alpha, gamma)

    def _stakes(self, alpha: float) -> FloatArray:
        """√(2·log(1/α) / nσ²), which is best for n turns. Each σ² is from the turns before."""
        weights = np.bincount(self.turns, self.weights)
        totals = np.bincount(self.turns, self.weights * self.values)
        so_far = totals.cumsum() / np.maximum(weights.cumsum(), 1e-300)
        squares = np.append((self.top / 2) ** 2, (totals - weights * so_far)[:-1] ** 2)
        variances = squares.cumsum() / np.arange(1, len(squares) + 1)
        return np.sqrt(-2 * log(alpha) / (len(variances) * variances))
