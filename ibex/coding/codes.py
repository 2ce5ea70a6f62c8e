"""Missing-value codes in the rows that a fitted model is asked about."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ibex.coding.table import TableCoding
from theorycheck.core.arrays import FloatArray
from theorycheck.tables.codes import (
    REAL_VALUES,
    codes_in,
    real_values,
    refuse_missing_codes,
    without_codes,
)

_SPREADS = np.linspace(-3, 3, 13)


def accepted_codes(table: pd.DataFrame, coding: TableCoding) -> list[float]:
    """The values of a training table that were taken as real, and must be so again."""
    found = (codes_in(numbers, usual) for _, numbers, usual in _columns(table, coding))
    return sorted({*REAL_VALUES.get(), *(code for codes in found for code in codes)})


def screened(table: pd.DataFrame, coding: TableCoding, reading: dict[str, Any]) -> pd.DataFrame:
    """The table with the codes that training was told of made gaps. Any other code is refused."""
    if known := reading.get("missing_codes"):
        names = table.columns.intersection(coding.columns)
        table = table.assign(**{name: without_codes(table[name], known) for name in names})
    with real_values(*reading.get("real_values", [])):
        for name, numbers, usual in _columns(table, coding):
            refuse_missing_codes(numbers, f"column {name!r}", usual)
    return table


def _columns(
    table: pd.DataFrame, coding: TableCoding
) -> Iterator[tuple[str, FloatArray, FloatArray | None]]:
    """Each column of numbers, and for a covariate, values like those that it had in training."""
    scales, read = coding.covariates.to_json(), set(coding.columns)
    for name, column in table.items():
        if name not in read or column.dtype.kind not in "iuf":
            continue
        usual = None
        if scales.get(name, {}).get("scale"):
            usual = scales[name]["centre"] + scales[name]["scale"] * _SPREADS
            if name in coding.tails:
                usual = coding.tails[name][0] + coding.tails[name][1] * np.sinh(usual)
        yield name, column.to_numpy(float, na_value=np.nan), usual
