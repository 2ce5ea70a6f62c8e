"""Drawing a chart: as one PNG image, or as separate SVG panels that a page can reflow."""

import io
import math
import textwrap
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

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
            title = textwrap.fill(self.chart.title, int(self._width * 10.2))
            self._whole.suptitle(title, x=0.01, ha="left", fontsize=11.5, fontweight="bold")
            if self._legend:
                columns = self._legend_columns(self._width)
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
        return list(self._legend.values()), list(self._legend)

    def _legend_columns(self, width: float) -> int:
        entry_width = 0.6 + 0.068 * max(map(len, self._legend))
        rows = math.ceil(len(self._legend) / max(1, int(width / entry_width)))
        return math.ceil(len(self._legend) / rows)


def _draw(panel: Panel, ax: Axes) -> None:
    panel.draw(ax)
    ax.set_title(textwrap.fill(panel.title, 40))
    _plain_logarithms(ax)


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


def _saved(figure: Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, **options)
    return buffer.getvalue()
