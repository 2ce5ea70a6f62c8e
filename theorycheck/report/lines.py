"""Lines and bands, in the style that a thing carries, or one chosen for its name."""

from typing import TYPE_CHECKING, Any

from theorycheck.core.style import Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataArray

Key = Style | str | int

SEED_BAND = "Lines are means over seeds, and bands reach two standard errors to each side."


def line_style(key: Key) -> dict[str, Any]:
    """Matplotlib's colour, dashes and marker for a style, a name, or a position in a series."""
    return (key if isinstance(key, Style) else Style.chosen_for(key))._asdict()


def colour(key: Key) -> str:
    return str(line_style(key)["color"])


def draw_line(ax: "Axes", values: "DataArray", key: Key, label: str, **style: Any) -> None:
    """Plot values along their one dimension, in the style of `key`."""
    (dim,) = values.dims
    every = max(1, values.size // 8)
    ax.plot(values[dim], values, label=label, markevery=every, **line_style(key) | style)


def draw_over_seeds(ax: "Axes", values: "DataArray", key: Key, label: str, **style: Any) -> None:
    """Plot the mean over `seed` along the other dimension, in the band that SEED_BAND describes."""
    mean = values.mean("seed")
    draw_line(ax, mean, key, label, **style)
    if values.sizes["seed"] > 1:
        margin = 2 * values.std("seed", ddof=1) / values.count("seed") ** 0.5
        along = mean[mean.dims[0]]
        ax.fill_between(along, mean - margin, mean + margin, color=colour(key), alpha=0.18, lw=0)
