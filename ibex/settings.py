"""Checks on an estimator's settings. Errors name the setting."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import torch

from theorycheck.core.arrays import as_count


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def as_weight(value: Any, name: str) -> float:
    """A finite number that is not negative."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def as_device(value: Any) -> torch.device:
    try:
        return torch.empty(0, device=value).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"device={value!r} cannot be used here: {reason}") from None


def as_seeds(random_state: Any, count: int) -> list[int]:
    """Independent seeds. None draws fresh ones from the system, not from NumPy's global state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        random_state = as_count(random_state, "random_state", minimum=0)
    return np.random.default_rng(random_state).integers(2**63, size=count).tolist()


def column_names(wanted: Any, columns: pd.Index, name: str) -> list[str]:
    """The columns that a setting names. A whole number that is no column's label is a position."""
    found = []
    for column in wanted if pd.api.types.is_list_like(wanted) else [wanted]:
        if str(column) in columns:
            found.append(str(column))
        elif isinstance(column, Integral) and -len(columns) <= int(column) < len(columns):
            found.append(columns[column])
        else:
            raise ValueError(
                f"{name} names {column!r}, which is not among the table's {len(columns):,} "
                f"columns ({', '.join(columns[:8])}{', …' * (len(columns) > 8)})"
            )
    return found


def as_options(value: Any, name: str, auto: list[Any]) -> list[Any]:
    """The values to choose among: those of "auto", those of a list, or the one given."""
    if is_auto(value):
        return auto
    options = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not options:
        raise ValueError(f"{name} must not be an empty list")
    return options
