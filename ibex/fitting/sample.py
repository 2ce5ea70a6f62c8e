"""The training rows as every method gets them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from theorycheck.core.arrays import FloatArray, IntArray, as_vector, common_rows


@dataclass(frozen=True)
class Sample:
    """Coded covariates and treatments, the outcome as (y − mean)/scale, and each member's fold.

    `weights` are sampling weights with a mean of 1, or None.
    """

    x: FloatArray
    t: FloatArray
    y: FloatArray
    mean: float
    scale: float
    weights: FloatArray | None
    held_out: list[IntArray]


def as_outcome(y: Any, table: pd.DataFrame) -> FloatArray:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    outcome = as_vector(column_or_1d(y, warn=True, input_name="y"), "y")
    common_rows(1, table=table, y=outcome)
    return outcome


def outcome_name(y: Any, table: pd.DataFrame) -> str | None:
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    if not isinstance(column, pd.Series) or column.name is None:
        return None
    name = str(column.name)
    if name in table.columns and np.array_equal(table[name], column):
        raise ValueError(f"the table still holds the outcome {name!r}; drop that column from it")
    return name


def outcome_range(y: FloatArray) -> tuple[float, float]:
    """What an expected outcome cannot leave: two levels, a share's [0, 1], or a count's floor.

    >>> [outcome_range(np.array(y)) for y in ([1, 2, 1], [0, 0.4, 1], [0, 3, 9], [-1, 0, 4])]
    [(1.0, 2.0), (0.0, 1.0), (0.0, inf), (-inf, inf)]
    """
    low, high = float(y.min()), float(y.max())
    if len(np.unique(y)) == 2 < len(y):
        return low, high
    # Values that stay well clear of 0 show no floor: at other doses they may cross it.
    has_floor = 0 <= low <= 0.1 * y.mean()
    return (0.0, 1.0 if high <= 1 else np.inf) if has_floor else (-np.inf, np.inf)


def as_weights(weights: Any, table: pd.DataFrame) -> FloatArray | None:
    if weights is None:
        return None
    values = as_vector(weights, "weights")
    common_rows(1, table=table, weights=values)
    if values.min() < 0 or not values.any():
        raise ValueError("weights must not be negative, and must not all be 0")
    return values / values.mean()
