"""Drawing a chart: as one PNG image, or as separate SVG panels that a page can reflow."""

import functools
import io
import math
import textwrap
import unicodedata
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullFormatter

from theorycheck.core.style import PALETTE
from theorycheck.report.content import Chart, Panel

_WIDTH, _HEIGHT = 3.7, 3.1  # inches for one panel, which a phone shows at about this size
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a column's name is not a formula
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "grid.color": "#E8E8E8",
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "svg.hashsalt": "theorycheck",
}


class Drawing:
    """A chart drawn whole, from which its separate panels take their legend and shared limits."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        count = len(chart.panels)
        self._columns = 2 if count == 4 else min(count, 3)
        rows = math.ceil(count / self._columns)
        self._width = max(_WIDTH * self._columns, 6.0)
        with mpl.rc_context(_STYLE):
            self._whole = Figure(figsize=(self._width, _HEIGHT * rows + 0.9), layout="constrained")
            grid = self._whole.subplots(rows, self._columns, squeeze=False, sharey=chart.share_y)
            self._axes = list(grid.flat)
            for unused in self._axes[count:]:
                unused.remove()
            self._legend: dict[str, Any] = {}
            for ax, panel in zip(self._axes, chart.panels, strict=False):
                _draw(panel, ax)
                handles, labels = ax.get_legend_handles_labels()
                self._legend.update(zip(labels, handles, strict=True))

    def png(self) -> bytes:
        """All panels, under the title and over the legend."""
        with mpl.rc_context(_STYLE):
            title = _wrapped(self.chart.title, int(self._width * 10.2))
            self._whole.suptitle(title, x=0.01, ha="left", fontsize=11.5, fontweight="bold")
            if self._legend:
                columns = self._legend_columns(self._width)
                further_rows = max(0, math.ceil(len(self._legend) / columns) - 5)
                self._whole.set_figheight(self._whole.get_figheight() + 0.2 * further_rows)
                self._whole.legend(*self._entries(), loc="outside lower center", ncols=columns)
            return _saved(self._whole, format="png", dpi=130, metadata={"Software": None})

    def panel_svgs(self) -> list[bytes]:
        width = _WIDTH if len(self.chart.panels) > 1 else 1.2 * _WIDTH
        images = []
        with mpl.rc_context(_STYLE):
            for drawn, panel in zip(self._axes, self.chart.panels, strict=False):
                figure = Figure(figsize=(width, _HEIGHT), layout="constrained")
                ax = figure.subplots()
                _draw(panel, ax)
                if self.chart.share_y:
                    ax.set_ylim(drawn.get_ylim())
                    _plain_logarithms(ax)
                images.append(_saved(figure, format="svg", metadata={"Date": None}))
        return images

    def legend_svgs(self) -> list[tuple[str, bytes]]:
        """Each legend entry's label and its symbol, so that a page can wrap them as text."""
        entries = []
        with mpl.rc_context(_STYLE):
            for label, handle in self._legend.items():
                figure = Figure(figsize=(0.36, 0.16))
                figure.legend([handle], [""], loc="center", handletextpad=0, borderpad=0)
                entries.append((label, _saved(figure, format="svg", metadata={"Date": None})))
        return entries

    def _entries(self) -> tuple[list[Any], list[str]]:
        return list(self._legend.values()), [_wrapped(label, 75, lines=2) for label in self._legend]

    def _legend_columns(self, width: float) -> int:
        entry_width = 0.6 + 0.068 * max(map(len, self._legend))
        rows = math.ceil(len(self._legend) / max(1, int(width / entry_width)))
        return math.ceil(len(self._legend) / rows)


def _draw(panel: Panel, ax: Axes) -> None:
    panel.draw(ax)
    ax.set_title(_wrapped(panel.title, 40, lines=3))
    ax.set_xlabel(_wrapped(ax.get_xlabel(), 46, lines=3))
    ax.set_ylabel(_wrapped(ax.get_ylabel(), 38, lines=3))
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator):
            labels = [label.get_text() for label in axis.get_ticklabels()]
            if (fitted := [_wrapped(label, 26, lines=2) for label in labels]) != labels:
                axis.set_ticklabels(fitted)
    _plain_logarithms(ax)


def _wrapped(text: str, width: int, lines: int | None = None) -> str:
    """Text in lines that fit. Past the last line allowed, its middle gives way, not its end."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    width = max(1, width * len(text) // max(1, len(text) + wide))
    parts = [part for line in text.split("\n") for part in textwrap.wrap(line, width) or [""]]
    if lines is not None and len(parts) > lines:
        parts = [*parts[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(parts)


def _plain_logarithms(ax: Axes) -> None:
    """Label logarithmic axes with plain numbers, since formulas are switched off."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() in ("log", "symlog"):
            low, high = sorted(axis.get_view_interval())
            if isinstance(axis.get_major_locator(), LogLocator):
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            if not isinstance(axis.get_major_formatter(), FuncFormatter):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_formatter(NullFormatter())


@functools.cache
def _family_with(character: str) -> str | None:
    """An installed font that can draw the character, if there is one."""
    fonts = sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name))
    able = (font for font in fonts if get_font(font.fname).get_char_index(ord(character)))
    return next((font.name for font in able if not font.name.startswith("Last Resort")), None)


def _saved(figure: Figure, **options: Any) -> bytes:
    """What the usual font lacks is drawn by another, or in an SVG by the reader's browser."""
    usual, lacking = get_font(findfont("sans")), set[str]()
    for text in figure.findobj(Text):
        if own := {c for c in text.get_text() if c != "\n" and not usual.get_char_index(ord(c))}:
            families = sorted(filter(None, set(map(_family_with, own))))
            text.set_fontfamily(["DejaVu Sans", *families, "sans-serif"])
            lacking |= own
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none" if lacking else "path"}), warnings.catch_warnings():
        if options["format"] == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, **options)
    return buffer.getvalue()
