"""Deciding what a column of cells holds: numbers, dates or text."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

TEXT = pd.StringDtype("pyarrow")
MISSING = ["", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n"]


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_UNIT = re.compile(r"[+-]?([$€£¥] ?)?[+-]?[\d.,'’ ]*\d( ?[%$€£¥]| [^\W\d][\w/]*)?")
_CLOCK = r"(?:[ T]\d{1,2}:\d\d.*)?"
_DAY_AND_MONTH = r"\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d\d)" + _CLOCK
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = (
    rf"(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|\d{{1,2}}[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}}){_CLOCK}"
)


def refuse(column: pd.Series, faulty: Any, why: str) -> None:
    """Raise an error that names the first faulty cell and its row, if there is one."""
    if faulty.any():
        first = int(np.argmax(faulty))
        raise ValueError(
            f"column {column.name!r} has {str(column.iloc[first])!r} "
            f"in row {column.index[first]}, {why}"
        )


def mostly(given: pd.Series, matches: pd.Series) -> bool:
    """Whether the matching cells are the rule: half of all cells, or most distinct values."""
    if matches.all() or not matches.any():
        return bool(matches.all())
    return bool(matches.mean() >= 0.5 or given[matches].nunique() > 2 * given[~matches].nunique())


def decimal_evidence(cells: pd.Series) -> str | None:
    """The decimal mark of most cells that can be read in one way only, such as 1,5 or 0.125."""
    point, comma = (cells.str.fullmatch(NUMBER[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def as_text(cells: pd.Series) -> pd.Series:
    """Trimmed text in pandas's default type, with the usual spellings of a gap made NaN."""
    values = _trimmed(cells).to_numpy(object, na_value=np.nan)
    return pd.Series(values, cells.index, name=cells.name)


def _trimmed(cells: pd.Series) -> pd.Series:
    text = cells.astype(TEXT).str.strip()
    return text.mask(text.str.lower().isin(MISSING))


def parse_column(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Float64 numbers, dates or text. `decimal` is the file's decimal mark, where it is known.

    >>> parse_column(pd.Series(["1,5", "NA", "1.200"]), decimal=None).tolist()
    [1.5, nan, 1200.0]
    """
    if cells.dtype.kind in "mM":
        return cells
    values = cells if cells.dtype.kind in "biuf" else _parse_text(cells, decimal)
    if values.dtype.kind in "biuf":
        values = pd.Series(values.to_numpy(float, na_value=np.nan), cells.index, name=cells.name)
        refuse(cells, np.isinf(values.to_numpy()), "which is not finite")
    return values


def _parse_text(cells: pd.Series, decimal: str | None) -> pd.Series:
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # plain numbers, which wide tables are full of
            return _cast(cells.astype(TEXT))
    given = _trimmed(cells).dropna()
    for parse in (_truth_values, lambda given: _numbers(given, decimal), _dates):
        values = parse(given)
        if values is not None:
            return values.reindex(cells.index)
    return as_text(cells)


def _cast(text: pd.Series) -> pd.Series:
    numbers = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers, text.index, name=text.name)


def _truth_values(given: pd.Series) -> pd.Series | None:
    lower = given.str.lower()
    return (lower == "true").astype(float) if lower.isin(["true", "false"]).all() else None


def _numbers(given: pd.Series, decimal: str | None) -> pd.Series | None:
    text = given.str.replace("−", "-").str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
    text, divisor = _without_unit(text)
    mark = decimal_evidence(text) or decimal
    is_number = text.str.fullmatch(NUMBER[mark or "."])
    if not mostly(given, is_number):
        return None
    refuse(given, ~is_number, "which is not a number. Correct the cell, or leave it empty.")
    if mark is None:
        refuse(
            given,
            text.str.contains("[.,]"),
            "and nothing in the file shows whether that mark separates decimals or thousands. "
            "Save the numbers without thousands separators, and with commas between the columns.",
        )
    digits = text.str.replace("[. '’]" if mark == "," else "[, '’]", "", regex=True)
    return _cast(digits.str.replace(",", ".")) / divisor


def _without_unit(text: pd.Series) -> tuple[pd.Series, float]:
    """Strip a unit that most cells share, and give what it divides by: 100 for per cent."""
    for cell in text.iloc[:5]:
        match = _UNIT.fullmatch(cell)
        unit = (match[1] or match[2] or "").strip() if match else ""
        if not unit:
            continue
        has_unit = text.str.contains(unit, regex=False)
        if unit == "%" and has_unit.mean() > 0.5:
            # A bare 5 among percentages could be 5% or 500%, so it stays a stray value.
            return text.str.removesuffix("%").str.strip().where(has_unit, "?"), 100.0
        if has_unit.mean() > 0.5:
            return text.str.replace(unit, "", regex=False).str.strip(), 1.0
    return text, 1.0


def _dates(given: pd.Series) -> pd.Series | None:
    is_date = given.str.fullmatch(f"(?:{_PLAIN_DATE}|{_DAY_AND_MONTH})")
    if not mostly(given, is_date):
        return None
    refuse(given, ~is_date, "which is not a date")
    either_way = given.str.fullmatch(_DAY_AND_MONTH)
    dates = pd.to_datetime(given, format="mixed", errors="coerce", utc=True)
    if either_way.any() and _day_comes_first(given[either_way]):
        dates[either_way] = pd.to_datetime(
            given[either_way], format="mixed", dayfirst=True, errors="coerce", utc=True
        )
    refuse(given, dates.isna(), "which is not a date")
    guessed_century = ~given.str.contains(r"\d{4}") & (dates > pd.Timestamp.now("UTC"))
    refuse(given, guessed_century, "whose century is unclear. Write dates as 1945-01-31.")
    return dates.dt.tz_localize(None)


def _day_comes_first(dates: pd.Series) -> bool:
    parts = dates.str.extract(r"(\d+)\D(\d+)").astype(int)
    day_first, month_first = (parts > 12).any()
    if day_first == month_first:
        why = "which could have the day or the month first. Write dates as 2024-01-31."
        refuse(dates, parts[0] != parts[1], why)
    return bool(day_first)
