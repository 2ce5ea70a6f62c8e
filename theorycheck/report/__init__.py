"""Reports: say what a page holds, then save it as HTML, Markdown, figures and CSV.

Every string is treated as plain text, so users' column names and values are safe anywhere.
"""

from theorycheck.report.content import Chart, Panel, Section, Table
from theorycheck.report.lines import SEED_BAND, colour, draw_line, draw_over_seeds, line_style
from theorycheck.report.page import Page
from theorycheck.report.spreadsheet import csv_text
from theorycheck.report.words import listing, number, span

__all__ = [
    "SEED_BAND",
    "Chart",
    "Page",
    "Panel",
    "Section",
    "Table",
    "colour",
    "csv_text",
    "draw_line",
    "draw_over_seeds",
    "line_style",
    "listing",
    "number",
    "span",
]
