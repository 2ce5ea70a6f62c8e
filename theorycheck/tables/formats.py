"""Each kind of file as cells under their names, indexed by the row that the user sees."""

import gzip
import io
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet
from python_calamine import CalamineError, SheetVisibleEnum

from theorycheck.core.progress import waiting
from theorycheck.tables.delimited import read_delimited, read_plain
from theorycheck.tables.grid import Grid
from theorycheck.tables.labelled import Labelled
from theorycheck.tables.layout import LOOKAHEAD_ROWS, table_in
from theorycheck.tables.statistical import KINDS, read_statistical
from theorycheck.tables.values import TEXT, decimal_evidence, with_lists_spread

_TEXT, _LARGE_BYTES = (".csv", ".tsv", ".txt"), 2**14
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (EOFError, LookupError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, struct.error)
# As float64, which pandas would choose for the sake of a gap, long identifiers run together.
_WHOLE_NUMBERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


class Contents(NamedTuple):
    """A file's cells, its decimal mark if that can be told, and labelled columns by position."""

    grid: Grid
    decimal: str | None = "."
    labelled: Mapping[int, Labelled] = {}


@waiting("Reading the table")
def read_cells(path: Path, sheet: str | None, encoding: str | None) -> Contents:
    try:
        if path.is_dir():
            return Contents(_numbered(_from_arrow(_parquet_folder(path))))
        is_large_text = path.suffix.lower() in _TEXT and path.stat().st_size > _LARGE_BYTES
        if is_large_text and encoding is None and (plain := read_plain(path)):
            return Contents(*plain)
        suffix, content = _unpacked(path)
        if suffix in _SPREADSHEETS:
            return Contents(*_spreadsheet(content, sheet))
        if suffix in KINDS:
            table, labelled = read_statistical(content, KINDS[suffix], encoding)
            grid = _numbered(table)
            numbered = {
                at: Labelled(numbers.set_axis(grid.rows), labels)
                for at, (numbers, labels) in labelled.items()
            }
            return Contents(grid, labelled=numbered)
        if suffix in _TYPED:
            return Contents(_numbered(_TYPED[suffix](io.BytesIO(content))))
        return Contents(*read_delimited(content, encoding))
    except (ValueError, CalamineError, pa.ArrowException, *_DAMAGE) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _unpacked(path: Path) -> tuple[str, bytes]:
    """The ending that names the format, and the bytes. pandas's .parquet.gz is plain Parquet."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) != 1:
                raise ValueError(f"it must hold one file, not {len(names)}")
            try:
                return Path(names[0]).suffix.lower(), archive.read(names[0])
            except (RuntimeError, OSError, lzma.LZMAError) as error:
                is_locked = archive.getinfo(names[0]).flag_bits & 1
                why = "it is encrypted" if is_locked else f"it cannot be unpacked here ({error})"
                raise ValueError(f"{why}. Unzip it first.") from None
    content, name = path.read_bytes(), path.name.lower().removesuffix(".gzip").removesuffix(".gz")
    is_gzipped = content.startswith(b"\x1f\x8b")
    return Path(name).suffix, gzip.decompress(content) if is_gzipped else content


def _parquet_folder(path: Path) -> pa.Table:
    """With the columns of all its files. Arrow would take those of the first."""
    from pyarrow import dataset

    found = dataset.dataset(path, partitioning="hive")
    schemas = [found.schema, *(part.physical_schema for part in found.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return dataset.dataset(path, schema, partitioning="hive").to_table()


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_WHOLE_NUMBERS.get)


def _spreadsheet(content: bytes, sheet: str | None) -> tuple[Grid, str]:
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
    **dict.fromkeys([".parquet", ".pq"], lambda file: _from_arrow(parquet.read_table(file))),
    **dict.fromkeys([".feather", ".arrow"], lambda file: _from_arrow(feather.read_table(file))),
    **dict.fromkeys([".npy", ".npz"], _arrays),
}


def _numbered(table: pd.DataFrame) -> Grid:
    if table.empty:
        raise ValueError("it has no rows")
    named_levels = [name for name in table.index.names if name and name not in table.columns]
    table = table.reset_index(named_levels) if named_levels else table
    names = [str(name).strip() for name in table.columns]
    rows = pd.RangeIndex(1, len(table) + 1, name="row")
    return Grid.of(with_lists_spread(table.set_axis(names, axis=1).set_axis(rows)))
