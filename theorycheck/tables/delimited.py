"""Text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from theorycheck.tables.grid import Grid
from theorycheck.tables.layout import LOOKAHEAD_ROWS, finished, header_names, is_blank, table_in
from theorycheck.tables.names import ENCODING_ADVICE
from theorycheck.tables.values import TEXT, decimal_evidence

# Earlier separators win ties: a file of semicolons is often full of decimal commas as well.
_SEPARATORS = "\t;|,"
_TOP_BYTES, _BLOCK_BYTES = 200_000, 2**20
_COLUMNS_COMPARED = 16
_BLOCK_ROWS = 2000  # at least, since a block has a cost for each column
_COMMENTS_OVER_NUMBERS = re.compile(r"(?:#[^\r\n]*[\r\n]+)+(?=[-+.,;|\t \deEnaif]+[\r\n])")


def read_delimited(content: bytes, encoding: str | None) -> tuple[Grid, str | None]:
    """The cells, and the decimal mark if that can be told."""
    text = _uncommented(_decoded(content, encoding))
    separator = _separator(text)
    grid = table_in(_records(text, separator))
    return grid, _decimal(grid, separator)


def _decimal(grid: Grid, separator: str) -> str | None:
    top = pa.chunked_array([column.chunk(0)[:LOOKAHEAD_ROWS] for column in grid.columns])
    sample = pd.Series(TEXT.__from_arrow__(top.combine_chunks())).str.strip()
    in_doubt = separator == ";" or sample.str.fullmatch(r"[+-]?\d{1,3},\d{3}").any()
    return decimal_evidence(sample) or (None if in_doubt else ".")


def read_plain(path: Path) -> tuple[Grid, str | None] | None:
    """What `read_delimited` would give, by Arrow's parser. None unless the file is a plain grid."""
    with path.open("rb") as file:
        top = [file.readline()]
        top += islice(file, int(np.clip(_TOP_BYTES // len(top[0]), 10, LOOKAHEAD_ROWS)))
    try:
        text = _decoded(b"".join(top), "utf-8")
        header, *records = _records(text, separator := _separator(text))
        records, width = list(filter(None, records)), len(header)
        if "\0" in text or _uncommented(text) != text or set(map(len, records)) != {width}:
            return None
        # A few columns show whether the layout is plain, and whether both parsers agree.
        some = sorted({*range(0, width, 1 + width // _COLUMNS_COMPARED), width - 1})
        first = table_in([record[at] for at in some] for record in [header, *records])
        names, numbered = header_names(header), list(map(str, range(width)))
        size = int(np.clip(_BLOCK_ROWS * max(map(len, top)), _BLOCK_BYTES, 2**26))
        lines, is_ascii = _scanned(path)
        types = dict.fromkeys(numbered, pa.large_string())
        columns = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(column_names=numbered, skip_rows=1, block_size=size),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=not is_ascii),
        ).columns
    except ValueError:
        return None
    rows = len(columns[0])
    if rows != lines - 1 or [columns[at][: len(records)] for at in some] != first.columns:
        return None
    # A row with nothing beyond its first cell is blank, or may be a note.
    blank = None
    for column in columns[1:] or columns:
        blank = (
            np.flatnonzero(is_blank(column))
            if blank is None
            else blank[is_blank(column.take(blank))]
        )
        if not blank.size:
            grid = finished(Grid(names, pd.RangeIndex(2, rows + 2, name="row"), columns))
            has_no_comma = separator != ";" and not any("," in "".join(row) for row in records)
            return grid, "." if has_no_comma else _decimal(grid, separator)
    return None


def _scanned(path: Path) -> tuple[int, bool]:
    """The number of lines, and whether all of them are ASCII."""
    count, is_ascii, block = 0, True, b""
    with path.open("rb") as file:
        for block in iter(lambda: file.read(_BLOCK_BYTES), b""):
            count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            is_ascii &= block.isascii()
    return count + (not block.endswith(b"\n")), is_ascii


def _decoded(content: bytes, encoding: str | None) -> str:
    if encoding is not None or not content:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or "\0" in text:
        line = content.count(b"\n", 0, max(content.find(b"\0"), 0)) + 1
        raise ValueError(
            "it is not delimited text, and its ending names no other known format. If it is text, "
            f"remove the NUL characters, from line {line} on."
        )
    # Where a detector happens to be installed, UnicodeDammit goes on to guess other encodings.
    is_guess = not str(decoded.original_encoding).startswith(("utf", "windows-1252"))
    if decoded.contains_replacement_characters or is_guess:
        raise ValueError(f"some of its characters cannot be decoded. {ENCODING_ADVICE}")
    return text


def _uncommented(text: str) -> str:
    """np.savetxt writes its header as a comment. In "# of visits" the sign is part of the name."""
    comments = _COMMENTS_OVER_NUMBERS.match(text)
    if not comments:
        return text
    return re.sub(r"(?m)^# (?!of\b)", "", comments[0]) + text[comments.end() :]


def _lines(text: str) -> Iterator[str]:
    for line in re.finditer(r"([^\r\n]*)(\r\n|\r|\n|$)", text):
        yield line[1].rstrip(" \x1a") + "\n"


def _records(text: str, separator: str) -> Iterator[list[str]]:
    records = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for record in records:
            yield record
            done += 1
    except csv.Error as error:
        raise ValueError(f"row {done + 1} has a misplaced or unclosed quote ({error})") from None


def _separator(text: str) -> str:
    """The separator that splits the most lines into the same number of cells."""
    lines = islice(filter(str.strip, _lines(text)), LOOKAHEAD_ROWS)
    unquoted = re.sub(r'"[^"]*"', "_", "".join(lines)).splitlines()

    def agreeing_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    if agreeing_lines(best) or not unquoted:
        return best
    header, *rows = (len(line.split()) for line in unquoted)
    has_row_labels = set(rows) == {header + 1} and unquoted[1].startswith("_ ")
    return " " if set(rows) <= {header} or has_row_labels else best
