"""Users' files, as tables of numbers, dates and text."""

from theorycheck.tables.incomplete import RowCount, drop_incomplete
from theorycheck.tables.table import Table, open_table, read_table

__all__ = ["RowCount", "Table", "drop_incomplete", "open_table", "read_table"]
