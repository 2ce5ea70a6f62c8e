"""Writing a page as HTML and as Markdown."""

import base64
import re
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from theorycheck.core.files import replacing, write_text
from theorycheck.report.content import Section, Table
from theorycheck.report.figures import Drawing
from theorycheck.report.latex import latex_text
from theorycheck.report.spreadsheet import csv_text
from theorycheck.report.words import number


def write_page(page: object, sections: Sequence[Section], folder: Path, companions: bool) -> Path:
    """Only the templates read `page`."""
    charts = [chart for section in sections for chart in section.charts]
    tables = [table for section in sections for table in section.tables]
    _check_names([chart.name for chart in charts], "charts")
    _check_names([table.name for table in tables], "tables")
    drawings = {chart.name: Drawing(chart) for chart in charts}

    html = _TEMPLATES.get_template("page.html").render(page=page, drawings=drawings)
    write_text(folder / "index.html", html)
    if companions:
        write_text(folder / "README.md", _TEMPLATES.get_template("page.md").render(page=page))
        for name, drawing in drawings.items():
            with replacing(folder / "figures" / f"{name}.png") as scratch:
                scratch.write_bytes(drawing.png())
        for table in tables:
            write_text(folder / "tables" / f"{table.name}.csv", csv_text(table.frame))
            write_text(folder / "tables" / f"{table.name}.tex", as_latex(table))
    return folder / "index.html"


def _check_names(names: list[str], kind: str) -> None:
    for name in names:
        if names.count(name) > 1 or not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"{kind} need distinct names of letters, digits, _ and -: {name!r}")


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return number(value)
    return "–" if value is None or value is pd.NA else str(value)


def _cells(table: Table) -> list[list[str]]:
    return [[_cell(value) for value in row] for row in table.frame.itertuples(index=False)]


def _alignments(table: Table) -> list[str]:
    """For each column: "number", "label", or "prose", which wraps."""
    return [
        "number"
        if column.dtype.kind in "iuf"
        else "prose"
        if column.map(lambda value: len(str(value))).max() > 30
        else "label"
        for _, column in table.frame.items()
    ]


def as_latex(table: Table) -> str:
    caption = ". ".join(filter(None, [table.title, table.caption]))
    return latex_text(caption, table.frame.columns, _cells(table), _alignments(table))


def _markdown(text: Any) -> str:
    """Text that a Markdown reader shows as it is."""
    flat = " ".join(str(text).split())
    return re.sub(r"[\\`*\[\]<|$~&]|(?<!\w)_|_(?!\w)|^[#>+-](?=\s)", r"\\\g<0>", flat)


def _svg_address(image: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(image).decode()


_TEMPLATES = Environment(
    loader=PackageLoader("theorycheck.report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(cells=_cells, alignments=_alignments, md=_markdown, svg=_svg_address)
