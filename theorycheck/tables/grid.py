"""A file's cells by column. Text stays in Arrow, since pandas has a high cost for each column."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa

from theorycheck.tables.values import TEXT


class Grid(NamedTuple):
    """`rows` are the numbers that the user sees. A column is Arrow text, or a pandas array."""

    names: list[str]
    rows: pd.Index
    columns: Sequence[Any]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        return cls(list(table.columns), table.index, [part.array for _, part in table.items()])

    def series(self, at: int, name: str) -> pd.Series:
        return pd.Series(self._array(at), self.rows, name=name, copy=False)

    def frame(self) -> pd.DataFrame:
        arrays = {at: self._array(at) for at in range(len(self.names))}
        return pd.DataFrame(arrays, self.rows, copy=False).set_axis(self.names, axis=1)

    def _array(self, at: int) -> Any:
        column = self.columns[at]
        return TEXT.__from_arrow__(column) if isinstance(column, pa.ChunkedArray) else column

    def at_rows(self, rows: pd.Index) -> Self:
        places = self.rows.get_indexer(rows)
        return type(self)(self.names, rows, [column.take(places) for column in self.columns])
