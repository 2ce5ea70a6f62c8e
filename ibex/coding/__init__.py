"""A user's table as the numbers that a model sees, and its answers in the user's own terms."""

from ibex.coding.table import Columns, TableCoding

__all__ = ["Columns", "TableCoding"]
