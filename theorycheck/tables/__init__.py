"""Users' files, as tables of numbers, dates and text."""

from theorycheck.tables.codes import real_values
from theorycheck.tables.file import TableFile, open_table, read_table
from theorycheck.tables.incomplete import RowCount, drop_incomplete
from theorycheck.tables.roles import Roles, read_roles

__all__ = [
    "Roles",
    "RowCount",
    "TableFile",
    "drop_incomplete",
    "open_table",
    "read_roles",
    "read_table",
    "real_values",
]
