"""A user's file, opened once and then read by column."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from theorycheck.tables.formats import read_cells
from theorycheck.tables.names import ColumnFinder
from theorycheck.tables.values import as_text, parse_column

Names = str | Iterable[str]


@dataclass(frozen=True, eq=False)
class TableFile:
    """A file's cells as they were written, so that an identifier such as 007 can be copied out.

    The index is the row number that the user sees. A column of row labels is named "".
    """

    cells: pd.DataFrame
    decimal: str | None

    def read(self, columns: Names | None = None, *, text: Names = ()) -> pd.DataFrame:
        """These columns, or all, as float64, dates or text. Those in `text` are always text."""
        wanted = [name for name in self.cells.columns if name] if columns is None else columns
        as_written = set(self._find(text).values())
        values = {}
        for name, position in self._find(wanted).items():
            cells = self.cells.iloc[:, position].rename(name)
            is_text = position in as_written
            values[name] = as_text(cells) if is_text else parse_column(cells, self.decimal)
        return pd.DataFrame(values, index=self.cells.index)

    def match(self, **roles: Names | None) -> dict[str, list[str]]:
        """The column names for each role, with patterns expanded. No column may serve twice."""
        found = {role: self._find(names or ()) for role, names in roles.items()}
        taken: dict[int, str] = {}
        for role, columns in found.items():
            for name, position in columns.items():
                if taken.setdefault(position, role) != role:
                    raise ValueError(
                        f"column {name!r} is named both as {taken[position]} and as {role}"
                    )
        return {role: list(columns) for role, columns in found.items()}

    def _find(self, names: Names) -> dict[str, int]:
        return self._finder.find([names] if isinstance(names, str) else map(str, names))

    @cached_property
    def _finder(self) -> ColumnFinder:
        return ColumnFinder(list(self.cells.columns))


def open_table(path: str | PathLike[str], *, sheet: str | None = None) -> TableFile:
    """Open delimited text, Excel, Parquet or Stata, gzipped or not, without parsing its values."""
    return TableFile(*read_cells(Path(path).expanduser(), sheet))


def read_table(
    path: str | PathLike[str],
    columns: Names | None = None,
    *,
    text: Names = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, Excel, Parquet or Stata, with the columns spelt as asked.

    Names match in any letter case and spacing, and may be patterns such as "gene_*". Every row
    that is not blank is kept, under the number that it has in the file. A word among numbers is
    an error, unless its column is listed in `text`.
    """
    return open_table(path, sheet=sheet).read(columns, text=text)
