"""The options that every command shares if it reads a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from theorycheck.tables import TableFile

Columns = Annotated[list[str], Parameter(consume_multiple=True)]
OptionalColumns = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the table.

    Parameters
    ----------
    sheet
        The sheet of a workbook, if it is not the first that holds a table.
    """

    sheet: str | None = None

    def open(self, path: Path) -> "TableFile":
        from theorycheck.tables import open_table

        return open_table(path, sheet=self.sheet)


AS_IT_IS = Reading()
