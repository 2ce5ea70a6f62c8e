"""A model's squared errors on held-out rows, and their cap."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from theorycheck.core.arrays import FloatArray, IntArray, as_floats, as_vector, common_rows
from theorycheck.covariates.units import Units

MIN_ROWS = 20
_CAP_QUANTILE = 0.99


def squared_errors(prediction: Any, y: Any, rows: int) -> FloatArray:
    prediction, y = as_vector(prediction, "the prediction"), as_vector(y, "y")
    common_rows(MIN_ROWS, t=range(rows), prediction=prediction, y=y)
    return (y - prediction) ** 2


def as_cap(loss_cap: Any) -> float | None:
    if loss_cap is not None and (as_floats(loss_cap, "loss_cap").ndim or loss_cap <= 0):
        raise ValueError(f"loss_cap must be one positive number, not {loss_cap!r}")
    return None if loss_cap is None else float(loss_cap)


@dataclass(frozen=True, eq=False)
class Losses:
    """Squared errors of the rows that played no part in choosing the cap."""

    values: FloatArray
    rows: IntArray
    cap: float
    cap_was_given: bool

    @classmethod
    def capping(
        cls, values: FloatArray, loss_cap: Any, units: Units, rng: np.random.Generator
    ) -> Self:
        if (cap := as_cap(loss_cap)) is not None:
            return cls(values, np.arange(len(values)), cap, cap_was_given=True)
        rows, choosing = units.folds(rng, 5)[0]
        cap = float(np.quantile(values[choosing], _CAP_QUANTILE)) or float(values.max()) or 1.0
        return cls(values[rows], rows, cap, cap_was_given=False)

    @property
    def capped(self) -> FloatArray:
        return np.minimum(self.values, self.cap)
