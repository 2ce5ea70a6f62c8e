"""Lines and bands, with one colour for each name in every report."""

import zlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataArray

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#1A1A1A", "#808080"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"

_STYLES = {
    "truth": (BLACK, "-", "o"),
    "reference": (GREY, ":", ""),
    "tv": (GREEN, "-", "s"),
    "kl": (ORANGE, "-", "^"),
    "cs": (BLUE, "-", "D"),
    "half_cs": (SKY, "--", "v"),
    "total_variation": (GREEN, "-", "s"),
    "pinsker": (ORANGE, "-", "^"),
    "bretagnolle_huber": (PURPLE, "-.", "x"),
    "cs_sharp": (SKY, "-.", "v"),
    "cs_paper": (BLUE, "--", "D"),
    "kl_paper": (RED, "--", "P"),
    "IBEX-paper": (BLUE, "-", "o"),
    "IBEX-single": (SKY, "-", "D"),
    "IBEX-ensemble": (BLUE, "--", "*"),
    "MLP": (BLACK, "-", "x"),
    "MLP-ensemble": (BLACK, "--", "*"),
    "GPS": (GREY, "-.", "+"),
    "DRNet-HSIC": (ORANGE, "-", "^"),
    "DRNet-Wass": (ORANGE, "--", "v"),
    "VCNet-HSIC": (GREEN, "-", "s"),
    "VCNet-Wass": (GREEN, "--", "d"),
    "GIKS": (GREEN, "-.", "p"),
    "SCIGAN": (PURPLE, "-", "P"),
    "ACFR": (RED, "-", "X"),
    "Constant": (GREY, ":", ""),
}

SEED_BAND = "Lines are means over seeds, and bands reach two standard errors to each side."


def line_style(key: str | int) -> dict[str, Any]:
    """Matplotlib's colour, dashes and marker for a name, or for a position in a series."""
    if key in _STYLES:
        ink, dashes, marker = _STYLES[str(key)]
    else:
        index = key if isinstance(key, int) else zlib.crc32(key.encode())
        ink, marker = PALETTE[index % len(PALETTE)], _MARKERS[index % len(_MARKERS)]
        dashes = _DASHES[index // len(PALETTE) % len(_DASHES)]
    return {"color": ink, "linestyle": dashes, "marker": marker}


def colour(key: str | int) -> str:
    return str(line_style(key)["color"])


def draw_line(ax: "Axes", values: "DataArray", key: str | int, label: str, **style: Any) -> None:
    """Plot values along their one dimension, in the style of `key`."""
    (dim,) = values.dims
    every = max(1, values.size // 8)
    ax.plot(values[dim], values, label=label, markevery=every, **line_style(key) | style)


def draw_over_seeds(
    ax: "Axes", values: "DataArray", key: str | int, label: str, **style: Any
) -> None:
    """Plot the mean over `seed` along the other dimension, in the band that SEED_BAND describes."""
    mean = values.mean("seed")
    draw_line(ax, mean, key, label, **style)
    if values.sizes["seed"] > 1:
        margin = 2 * values.std("seed", ddof=1) / values.count("seed") ** 0.5
        along = mean[mean.dims[0]]
        ax.fill_between(along, mean - margin, mean + margin, color=colour(key), alpha=0.18, lw=0)
