"""Local polynomial regression on one dose, as weights on the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from theorycheck.core.arrays import FloatArray

_SPANS = 0.7 ** np.arange(9)
_MIN_NEIGHBOURS = 20
_MIN_DISTINCT = 5
_WIDENING = 1.5


def knots_for(dose: FloatArray) -> FloatArray:
    """Points close enough together, in dense and in sparse ranges, to interpolate between."""
    quantiles = np.quantile(dose, np.linspace(0, 1, 25), method="nearest")
    return np.union1d(quantiles, np.linspace(dose.min(), dose.max(), 20))


@dataclass(frozen=True, eq=False)
class Smoother:
    """Tricube weights over the nearest rows, so that the window widens where doses are sparse."""

    dose: FloatArray
    distinct: FloatArray
    neighbours: int
    widest: float

    @classmethod
    def over(cls, dose: FloatArray, neighbours: int) -> Self:
        # Left to find as many neighbours, a window in a long tail would reach back over the bulk.
        typical = np.quantile(dose, [0.15, 0.5, 0.85])
        reach = np.median([_smallest(np.abs(dose - at), neighbours) for at in typical])
        return cls(dose, np.unique(dose), neighbours, _WIDENING * float(reach))

    @classmethod
    def tuned(cls, dose: FloatArray, values: FloatArray) -> Self:
        """The window in which a local straight line has the least leave-one-out error."""
        sizes = np.maximum(_SPANS * len(dose), min(_MIN_NEIGHBOURS, len(dose))).astype(int)
        options = [cls.over(dose, size) for size in np.unique(sizes)]
        return min(options, key=lambda option: (option.held_out_errors(values, 1) ** 2).sum())

    def weights(self, at: float, degree: int) -> tuple[FloatArray, float]:
        """The rows' weights in the fit at this dose, and the weight of a row exactly there."""
        offset = self.dose - at
        distance = np.abs(offset)
        reach = max(
            min(_smallest(distance, self.neighbours), self.widest),
            _smallest(distance, _MIN_NEIGHBOURS),
            _smallest(np.abs(self.distinct - at), _MIN_DISTINCT),
        )
        near = np.flatnonzero(distance <= reach)
        scaled = offset[near] / (1.05 * reach)
        kernel = 1 - np.abs(scaled * scaled * scaled)
        powers = np.vander(scaled, degree + 1, increasing=True)
        weighted = powers * (kernel * kernel * kernel)[:, None]
        intercept = np.linalg.pinv(weighted.T @ powers, hermitian=True)[0]
        weights = np.zeros(len(offset))
        weights[near] = weighted @ intercept
        return weights, intercept[0]

    def held_out_errors(self, values: FloatArray, degree: int) -> FloatArray:
        knots = knots_for(self.dose)
        fits = (self.weights(knot, degree) for knot in knots)
        fitted, leverage = np.transpose([(weights @ values, own) for weights, own in fits])
        slack = np.maximum(1 - np.interp(self.dose, knots, leverage), 0.2)
        return (values - np.interp(self.dose, knots, fitted)) / slack


def _smallest(values: FloatArray, count: int) -> float:
    position = min(count, len(values)) - 1
    return np.partition(values, position)[position]
