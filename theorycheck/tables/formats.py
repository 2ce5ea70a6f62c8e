"""Each kind of file as cells under their names, indexed by the row that the user sees."""

import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, SheetVisibleEnum

from theorycheck.core.progress import waiting
from theorycheck.tables.delimited import read_delimited, read_plain
from theorycheck.tables.layout import LOOKAHEAD_ROWS, table_in
from theorycheck.tables.values import TEXT, decimal_evidence, with_lists_spread

_TEXT, _LARGE_BYTES = (".csv", ".tsv", ".txt"), 2**20
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STATISTICAL = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
_DAMAGE = (EOFError, LookupError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, struct.error)


@waiting("Reading the table")
def read_cells(
    path: Path, sheet: str | None, encoding: str | None
) -> tuple[pd.DataFrame, str | None]:
    """The file's cells, and its decimal mark if that can be told."""
    try:
        if path.is_dir():
            return _numbered(pd.read_parquet(path)), "."
        is_large_text = path.suffix.lower() in _TEXT and path.stat().st_size > _LARGE_BYTES
        if is_large_text and encoding is None and (plain := read_plain(path)):
            return plain
        suffix, content = _unpacked(path)
        if suffix in _SPREADSHEETS:
            return _spreadsheet(content, sheet)
        if suffix in _STATISTICAL:
            return _numbered(_labelled(content, _STATISTICAL[suffix], encoding)), "."
        if suffix in _TYPED:
            return _numbered(_TYPED[suffix](io.BytesIO(content))), "."
        return read_delimited(content, encoding)
    except (ValueError, CalamineError, pa.ArrowException, *_DAMAGE) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _unpacked(path: Path) -> tuple[str, bytes]:
    """The ending that names the format, and the bytes. pandas's .parquet.gz is plain Parquet."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) != 1:
                raise ValueError(f"it must hold one file, not {len(names)}")
            return Path(names[0]).suffix.lower(), archive.read(names[0])
    content, name = path.read_bytes(), path.name.lower().removesuffix(".gzip").removesuffix(".gz")
    is_gzipped = content.startswith(b"\x1f\x8b")
    return Path(name).suffix, gzip.decompress(content) if is_gzipped else content


def _spreadsheet(content: bytes, sheet: str | None) -> tuple[pd.DataFrame, str]:
    with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"it has no sheet {sheet!r}, only {book.sheet_names}")
        sheets = [each for each in book.book.sheets_metadata if each.name in book.sheet_names]
        visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        for name in visible or book.sheet_names if sheet is None else [sheet]:
            grid = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
            if min(grid.shape) > 1:  # a cover sheet is a column of notes, or nothing
                break
    # Numbers typed as text may have decimal commas. Real numbers are then spelt to match.
    typed = [cell for cell in grid.head(LOOKAHEAD_ROWS).to_numpy().flat if isinstance(cell, str)]
    decimal = decimal_evidence(pd.Series(typed, dtype=TEXT)) or "."

    def spelt(cell: object) -> str:
        return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)

    return table_in([spelt(cell) for cell in row] for row in grid.to_numpy()), decimal


def _labelled(content: bytes, kind: str, encoding: str | None) -> pd.DataFrame:
    """Stata, SPSS or SAS. A column is read as its labels only if every value in it has one."""
    import pyreadstat

    read, is_stata = getattr(pyreadstat, f"read_{kind}"), kind == "dta"
    options = {"encoding": encoding, "dates_as_pandas_datetime": True, "metadataonly": is_stata}
    try:
        table, facts = read(io.BytesIO(content), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from None
    if is_stata:  # pandas also knows Stata's weeks, months and quarters
        table = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    for name in table.select_dtypes(np.float32):
        table[name] = table[name].astype(str).astype(float)  # 79.04, not 79.04000091552734
    for name, labels in facts.variable_value_labels.items():
        if table[name].dropna().isin(list(labels)).all():
            table[name] = table[name].map(labels)
    return table


def _arrays(file: io.BytesIO) -> pd.DataFrame:
    """One array's columns are x0, x1 and so on. In an archive, a matrix z gives z[0], z[1]."""
    stored = np.load(file, allow_pickle=False)
    if isinstance(stored, np.ndarray):
        return pd.DataFrame(stored).add_prefix("" if stored.dtype.names else "x")
    columns = {name: stored[name] for name in stored.files}
    if len(lengths := {array.shape[:1] for array in columns.values()}) != 1 or () in lengths:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in columns.items())
        raise ValueError(f"its arrays must have the same number of rows: {shapes}")
    return pd.DataFrame({name: list(a) if a.ndim > 1 else a for name, a in columns.items()})


_TYPED: dict[str, Callable[[io.BytesIO], Any]] = {
    **dict.fromkeys([".parquet", ".pq"], pd.read_parquet),
    **dict.fromkeys([".feather", ".arrow"], pd.read_feather),
    **dict.fromkeys([".npy", ".npz"], _arrays),
}


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise ValueError("it has no rows")
    named_levels = [name for name in table.index.names if name and name not in table.columns]
    table = table.reset_index(named_levels) if named_levels else table
    names = [str(name).strip() for name in table.columns]
    rows = pd.RangeIndex(1, len(table) + 1, name="row")
    return with_lists_spread(table.set_axis(names, axis=1).set_axis(rows))
