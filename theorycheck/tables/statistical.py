"""Stata, SPSS and SAS files."""

import datetime
import io
import re
from typing import Any

import numpy as np
import pandas as pd

from theorycheck.tables.labelled import Labelled

KINDS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_CARD = 80  # bytes, of which a SAS transport file has a whole number
_OBSERVATIONS = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8)? +HEADER RECORD!{7} *(\d{0,15})")


def read_statistical(
    content: bytes, kind: str, encoding: str | None
) -> tuple[pd.DataFrame, dict[int, Labelled]]:
    """The cells, with labels where every value has one, and each labelled column by position."""
    table, facts = _read(content, kind, encoding=encoding, dates_as_pandas_datetime=True)
    if kind == "dta":  # pandas also knows Stata's weeks, months and quarters, but no encodings
        dated = [name for name, form in facts.original_variable_types.items() if _is_date(form)]
        if dated:
            whole = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
            table[dated] = whole.set_axis(table.columns, axis=1)[dated]
    elif kind == "xport":
        _refuse_cut_short(content, len(table), sum(facts.variable_storage_width.values()))
    if timed := [name for name in table if _is_duration(table[name], facts)]:
        seconds = _read(content, kind, encoding=encoding, disable_datetime_conversion=True)[0]
        table[timed] = seconds[timed].apply(pd.to_timedelta, unit="s")
    labelled = {}
    for at, name in enumerate(table.columns):
        if facts.readstat_variable_types[name] == "float" and table[name].dtype.kind == "f":
            # 79.04, not 79.04000091552734
            table[name] = table[name].astype(np.float32).astype(str).astype(float)
        elif facts.readstat_variable_types[name].startswith("int") and table[name].dtype == object:
            table[name] = table[name].astype("Int64")
        if labels := facts.variable_value_labels.get(name):
            if table[name].dtype.kind in "iuf":
                of_numbers = {key: text for key, text in labels.items() if not isinstance(key, str)}
                labelled[at] = Labelled(table[name].astype(float), of_numbers)
            if table[name].dropna().isin(list(labels)).all():
                table[name] = table[name].map(labels)
    return table, labelled


def _read(content: bytes, kind: str, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    if kind == "dta":
        options["disable_datetime_conversion"] = True
    try:
        table, facts = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(content), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from None
    return table, facts


def _is_date(stata_format: str | None) -> bool:
    return bool(re.match(r"%-?[td]", stata_format or ""))


def _is_duration(column: pd.Series, facts: Any) -> bool:
    """pyreadstat makes a time of day of it, so that 30 hours become 6."""
    first = column.dropna().iloc[:1] if column.dtype == object else []
    form = facts.original_variable_types.get(column.name) or ""
    return form.startswith("DTIME") or any(isinstance(cell, datetime.time) for cell in first)


def _refuse_cut_short(content: bytes, rows: int, width: int) -> None:
    """Only blanks may follow the last row. Version 8 also says how many rows there are."""
    if not (header := _OBSERVATIONS.search(content)):
        return
    rest = content[header.start() + _CARD + rows * width :]
    if len(content) % _CARD or rest[:_CARD].strip(b" \0") or int(header[1] or 0) > rows:
        raise ValueError(f"it is cut short, or holds something else, after {rows:,} rows")
