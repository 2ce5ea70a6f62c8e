"""Finding the table in a grid of text: its header, its rows, and the notes around it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from theorycheck.core.arrays import BoolArray
from theorycheck.tables.grid import Grid
from theorycheck.tables.values import MISSING, NUMBER

LOOKAHEAD_ROWS = 100
_SUMMARY_ROWS, _SUMMARY_COLUMNS = 5, 50
_CELLS_PER_BLOCK = 1_000_000
_NUMBER = re.compile("|".join(NUMBER.values()))
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median):?", re.IGNORECASE)


class _Row(NamedTuple):
    number: int
    cells: list[str]

    def filled(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if cell.strip()}

    def count_numbers(self) -> int:
        return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in self.cells)

    def is_words(self) -> bool:
        marks_a_gap = any(self.cells[at].strip().lower() in MISSING for at in self.filled())
        return not (self.count_numbers() or marks_a_gap)


def table_in(grid: Iterable[list[str]]) -> Grid:
    """The text cells under the header, numbered by their row in the grid, counted from 1."""
    rows = (_Row(at, cells) for at, cells in enumerate(grid, 1) if any(map(str.strip, cells)))
    top = list(islice(rows, LOOKAHEAD_ROWS))
    if not top:
        raise ValueError("it is empty")
    has_labels = _has_row_labels(top[0], top[1:]) and not top[1].is_words()
    start = 0 if has_labels else _header_position(top)
    names = _names(top[start], top[start + 1 :])
    body = _without_footer(chain(top[start + 1 :], rows), top[start])
    blocks = list(_blocks(body, len(names)))
    if not blocks:
        raise ValueError("it has a header and no rows")
    numbers, *columns = pa.concat_tables(blocks).columns
    return finished(Grid(names, pd.Index(numbers.to_numpy(), name="row"), columns))


def header_names(cells: list[str]) -> list[str]:
    """The names in a file's first row."""
    return _names(_Row(1, cells), [])


def finished(grid: Grid) -> Grid:
    """Without empty columns. Only a leading column of row labels stays unnamed."""
    kept = [
        at for at, name in enumerate(grid.names) if name or not is_blank(grid.columns[at]).all()
    ]
    names = [grid.names[at] or f"column {at + 1}" for at in kept]
    if grid.names[kept[0]] in ("", "Unnamed: 0"):
        names[0] = ""
    grid = Grid(names, grid.rows, [grid.columns[at] for at in kept])
    _refuse_summary(grid)
    return grid


def is_blank(column: pa.ChunkedArray) -> BoolArray:
    return pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0


def _header_position(top: list[_Row]) -> int:
    """The first row that spans the columns in regular use. A title spans only a few."""
    filled = [row.filled() for row in top]
    lower_half = filled[len(filled) // 2 :]
    uses = Counter(chain.from_iterable(lower_half))
    most = max(uses.values())
    regular = sorted(at for at, count in uses.items() if count > most / 2)
    # The first column may be an index without a name.
    needed = set(regular[1:] or regular)
    spanning = [at for at, row in enumerate(filled) if len(row & needed) >= 0.6 * len(needed)]
    first = spanning[0] if spanning else 0
    for at in spanning[1:]:
        if not top[at].is_words():
            break
        follows_a_gap = top[at].number > top[at - 1].number + 1
        is_fuller = len(filled[at]) > len(filled[first])
        if (follows_a_gap or is_fuller) and not all(row.is_words() for row in top[at:]):
            first = at
    return first


def _names(header: _Row, below: list[_Row]) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells]
    given = [name for name in names if name]
    labels = [int(name) for name in given if name.isdecimal()]
    is_numbered = header.number == 1 and len(labels) > 1 and labels == sorted(set(labels))
    if header.count_numbers() > len(given) / 2 and not (
        is_numbered and len(labels) == header.count_numbers()
    ):
        raise ValueError(f"row {header.number} holds numbers where the column names should be")
    return ["", *names] if _has_row_labels(header, below) else names


def _has_row_labels(header: _Row, below: list[_Row]) -> bool:
    """R leaves the name of its row labels out of the header."""
    return (
        all(len(row.cells) == len(header.cells) + 1 for row in below)
        and len({row.cells[0] for row in below}) == len(below)
        and any(row.cells[-1].strip() for row in below)
    )


def _without_footer(rows: Iterable[_Row], header: _Row) -> Iterator[_Row]:
    """Leave out closing notes: lone cells of text, set off by a blank row or by their length."""
    width, last, notes = len(header.filled()), header, list[_Row]()
    for row in rows:
        is_lone = width > 1 and not any(map(str.strip, row.cells[1:])) and row.is_words()
        if is_lone and (notes or row.number > last.number + 1 or len(row.cells) == 1):
            notes.append(row)
            continue
        yield from notes
        yield row
        last, notes = row, []


def _refuse_summary(grid: Grid) -> None:
    """A closing row of totals would pass for a unit. A rating of "average" recurs, and is data."""
    start = max(1, len(grid.rows) - _SUMMARY_ROWS)
    last = [column[start:].to_pylist() for column in grid.columns[:_SUMMARY_COLUMNS]]
    for number, *row in zip(grid.rows[start:], *last, strict=True):
        at, label = next(
            ((at, cell.strip()) for at, cell in enumerate(row) if cell.strip()), (0, "")
        )
        if _SUMMARY.fullmatch(label) and (grid.series(at, "").str.strip() == label).sum() == 1:
            raise ValueError(f"row {number} ({label!r}) summarises the other rows; delete it")


def _blocks(rows: Iterator[_Row], width: int) -> Iterator[pa.Table]:
    """Arrow holds a wide table in a fifth of the memory that Python strings would take."""
    while block := list(islice(rows, max(1, _CELLS_PER_BLOCK // width))):
        columns = zip(*(_padded(row, width) for row in block), strict=True)
        yield pa.table(
            {"row": [row.number for row in block]}
            | {str(at): pa.array(cells, pa.large_string()) for at, cells in enumerate(columns)}
        )


def _padded(row: _Row, width: int) -> list[str]:
    if any(map(str.strip, row.cells[width:])):
        raise ValueError(
            f"row {row.number} has {len(row.cells)} cells, and the header has {width}. "
            "Put quotes around a value that contains the separator."
        )
    return row.cells[:width] + [""] * (width - len(row.cells))
