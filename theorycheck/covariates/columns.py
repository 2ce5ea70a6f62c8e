"""What callers pass, as named columns that are read as a file's would be."""

from typing import Any

import numpy as np
import pandas as pd

from theorycheck.core.arrays import as_floats
from theorycheck.tables.values import parse_column, with_lists_spread


def as_table(values: Any, name: str = "x") -> pd.DataFrame:
    """A DataFrame with distinct text names. An array's columns become x0, x1 and so on."""
    if isinstance(values, pd.Categorical):
        values = pd.Series(values, name="x0")
    if isinstance(values, pd.Series):
        values = values.to_frame()
    if not isinstance(values, pd.DataFrame):
        array = as_floats(values, name) if hasattr(values, "detach") else np.asarray(values)
        if array.ndim not in (1, 2):
            raise ValueError(
                f"{name} must have shape (rows,) or (rows, columns), not {array.shape}"
            )
        values = pd.DataFrame(array, copy=False).add_prefix("x")
    table = values.set_axis([str(column) for column in values.columns], axis=1)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{name} has more than one column named {repeated!r}")
    return with_lists_spread(table)


def understood(column: pd.Series) -> pd.Series:
    """Numbers or dates, if that is what the column spells. A pandas category stays as it is."""
    if column.dtype.kind in "biufcmM" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    parsed = parse_column(column, decimal=".")
    return parsed if parsed.dtype.kind in "fM" else column
