"""Users' files, as tables of numbers, dates and text."""

from theorycheck.tables.file import TableFile, open_table, read_table
from theorycheck.tables.incomplete import RowCount, drop_incomplete

__all__ = ["RowCount", "TableFile", "drop_incomplete", "open_table", "read_table"]
