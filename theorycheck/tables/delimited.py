"""Text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

from theorycheck.tables.layout import LOOKAHEAD_ROWS, refuse_summary, table_in
from theorycheck.tables.names import ENCODING_ADVICE
from theorycheck.tables.values import TEXT, decimal_evidence

# Earlier separators win ties: a file of semicolons is often full of decimal commas as well.
_SEPARATORS = "\t;|,"
_TOP_BYTES, _BLOCK_BYTES = 200_000, 2**20
_BLOCK_ROWS = 700  # at least, since a block has a cost for each column
_COMMENTS_OVER_NUMBERS = re.compile(r"(?:#[^\r\n]*[\r\n]+)+(?=[-+.,;|\t \deEnaif]+[\r\n])")


def read_delimited(content: bytes, encoding: str | None) -> tuple[pd.DataFrame, str | None]:
    """The cells, and the decimal mark if that can be told."""
    text = _uncommented(_decoded(content, encoding))
    separator = _separator(text)
    cells = table_in(_records(text, separator))
    sample = pd.Series(cells.head(LOOKAHEAD_ROWS).to_numpy().ravel(), dtype=TEXT).str.strip()
    in_doubt = separator == ";" or sample.str.fullmatch(r"[+-]?\d{1,3},\d{3}").any()
    return cells, decimal_evidence(sample) or (None if in_doubt else ".")


def read_plain(path: Path) -> tuple[pd.DataFrame, str | None] | None:
    """What `read_delimited` would give, by Arrow's parser. None unless the file is a plain grid."""
    with path.open("rb", buffering=_BLOCK_BYTES) as file:
        top = [file.readline()]
        top += islice(file, int(np.clip(_TOP_BYTES // len(top[0]), 10, LOOKAHEAD_ROWS)))
        lengths = np.fromiter(map(len, chain(top, file)), int)
    try:
        first, decimal = read_delimited(b"".join(top), "utf-8")
        numbered = list(map(str, range(first.shape[1])))
        size = min(max(_BLOCK_BYTES, _BLOCK_ROWS * int(lengths.max())), 2**28)
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(column_names=numbered, skip_rows=1, block_size=size),
            arrow_csv.ParseOptions(delimiter=_separator(b"".join(top).decode())),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.large_string())),
        )
    except ValueError:
        return None
    cells = table.to_pandas(types_mapper={pa.large_string(): TEXT}.get)
    cells = cells.set_axis(first.columns, axis=1).set_axis(
        pd.Index(np.arange(len(cells)) + 2, name="row")
    )
    some = slice(None, None, 1 + len(numbered) // 100)
    if len(cells) != len(lengths) - 1 or not first.iloc[:, some].equals(
        cells.iloc[:, some][: len(first)]
    ):
        return None
    # A row with nothing beyond its first cell is blank, or may be a note.
    blank = cells.index
    for at in range(min(1, len(numbered) - 1), len(numbered)):
        blank = blank[(cells.iloc[:, at].loc[blank].str.strip() == "").to_numpy(bool)]
        if blank.empty:
            refuse_summary(cells)
            return cells, decimal
    return None


def _decoded(content: bytes, encoding: str | None) -> str:
    if encoding is not None or not content:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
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
