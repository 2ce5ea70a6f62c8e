"""CSV in which text stays text when a spreadsheet opens it."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"\s*[+-]?[$€£¥]?[\d.,'’\s]*\d\.?([eE][+-]?\d+)?\s?[%$€£¥]?\s*")


def _inert(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def csv_text(frame: "pd.DataFrame", decimal: str = ".") -> str:
    """The frame without its index. Text that would run as a formula gets a leading apostrophe.

    With decimal commas the columns are separated by semicolons, as spreadsheets then expect.
    """
    safe = frame.rename(columns=_inert)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            values = [_inert(value) for value in frame.iloc[:, position]]
            safe.isetitem(position, np.array(values, dtype=object))
    separator = ";" if decimal == "," else ","
    return safe.to_csv(index=False, sep=separator, decimal=decimal, lineterminator="\n")
