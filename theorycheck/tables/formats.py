"""Each kind of file as cells under their names, indexed by the row that the user sees."""

import csv
import gzip
import io
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from python_calamine import CalamineError

from theorycheck.tables.layout import LOOKAHEAD_ROWS, table_in
from theorycheck.tables.values import TEXT, decimal_evidence

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Earlier separators win ties: a file of semicolons is often full of decimal commas as well.
_SEPARATORS = "\t;|,"
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, struct.error, CalamineError, pa.ArrowException)


def read_cells(path: Path, sheet: str | None) -> tuple[pd.DataFrame, str | None]:
    """The file's cells, and its decimal mark if that can be told."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in _SPREADSHEETS:
            return _spreadsheet(_content(path), sheet)
        if suffix in (".parquet", ".pq"):
            return _numbered(pd.read_parquet(io.BytesIO(_content(path)))), "."
        if suffix == ".dta":
            return _stata(_content(path)), "."
        return _delimited(_decoded(_content(path)))
    except (ValueError, *_DAMAGE) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _content(path: Path) -> bytes:
    content = path.read_bytes()
    return gzip.decompress(content) if path.suffix.lower() == ".gz" else content


def _decoded(content: bytes) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise ValueError("it is not delimited text, and is not named .xlsx, .parquet or .dta")
    return text


def _delimited(text: str) -> tuple[pd.DataFrame, str | None]:
    separator = _separator(text)
    cells = table_in(_records(text, separator))
    sample = pd.Series(cells.head(LOOKAHEAD_ROWS).to_numpy().ravel(), dtype=TEXT).str.strip()
    in_doubt = separator == ";" or sample.str.fullmatch(r"[+-]?\d{1,3},\d{3}").any()
    return cells, decimal_evidence(sample) or (None if in_doubt else ".")


def _lines(text: str) -> Iterator[str]:
    for line in re.finditer(r"([^\r\n]*)(\r\n|\r|\n|$)", text):
        yield line[1].rstrip(" \x1a") + "\n"


def _records(text: str, separator: str) -> Iterator[list[str]]:
    records = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for record in records:
            yield record
            done += 1
    except csv.Error as error:
        raise ValueError(f"row {done + 1} has a misplaced or unclosed quote ({error})") from None


def _separator(text: str) -> str:
    """The separator that splits the most lines into the same number of cells."""
    lines = islice(filter(str.strip, _lines(text)), LOOKAHEAD_ROWS)
    unquoted = re.sub(r'"[^"]*"', "_", "".join(lines)).splitlines()

    def agreeing_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    widths = {len(line.split()) for line in unquoted}
    return " " if not agreeing_lines(best) and len(widths) == 1 else best


def _spreadsheet(content: bytes, sheet: str | None) -> tuple[pd.DataFrame, str]:
    with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"it has no sheet {sheet!r}, only {book.sheet_names}")
        for name in book.sheet_names if sheet is None else [sheet]:
            grid = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
            if min(grid.shape) > 1:  # a cover sheet is a column of notes, or nothing
                break
    # Numbers typed as text may have decimal commas. Real numbers are then spelt to match.
    typed = [cell for cell in grid.head(LOOKAHEAD_ROWS).to_numpy().flat if isinstance(cell, str)]
    decimal = decimal_evidence(pd.Series(typed, dtype=TEXT)) or "."

    def spelt(cell: object) -> str:
        return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)

    return table_in([spelt(cell) for cell in row] for row in grid.to_numpy()), decimal


def _stata(content: bytes) -> pd.DataFrame:
    """Labelled values are read as their labels, which is how Stata shows them."""
    table = pd.read_stata(io.BytesIO(content))
    for name in table.select_dtypes(np.float32):
        table[name] = table[name].astype(str).astype(float)  # 79.04, not 79.04000091552734
    return _numbered(table)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise ValueError("it has no rows")
    named_levels = [name for name in table.index.names if name and name not in table.columns]
    table = table.reset_index(named_levels) if named_levels else table
    names = [str(name).strip() for name in table.columns]
    return table.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
