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
        The sheet of a workbook, if it is not the first visible one that holds a table.
    encoding
        The encoding of a text file, if it is not UTF-8 or Windows-1252: cp1251, shift_jis, ...
    categorical
        Columns whose values are names, even if they are written as numbers.
    missing_codes
        Values that stand for a missing one in any column, such as -999.
    real_values
        Values that are real, although they look like codes for a missing one.
    """

    sheet: str | None = None
    encoding: str | None = None
    categorical: OptionalColumns = None
    missing_codes: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    real_values: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None

    def open(self, path: Path) -> "TableFile":
        """Open the table. The real values hold for the rest of the command."""
        from theorycheck.tables import open_table
        from theorycheck.tables.codes import REAL_VALUES

        REAL_VALUES.set(tuple(self.real_values or ()))
        return open_table(
            path,
            sheet=self.sheet,
            encoding=self.encoding,
            categorical=self.categorical or (),
            missing_codes=self.missing_codes or (),
        )


AS_IT_IS = Reading()
