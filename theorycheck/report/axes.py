"""Horizontal axes that several reports share."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def correlation_axis(ax: "Axes", label: str, values: ArrayLike) -> None:
    """For values in [0, 1), stretch the axis near 1, where most of the change happens."""
    ax.set_xlabel(label)
    largest = float(np.max(values))
    if np.min(values) < 0 or largest >= 1:
        return
    ax.set_xlim(-0.08, float(np.tanh(np.arctanh(largest) + 0.1)))
    ax.set_xscale("function", functions=(lambda r: np.arctanh(np.clip(r, -0.5, 0.99999)), np.tanh))
    ticks = [tick for tick in (0, 0.5, 0.8, 0.95, 0.99, 0.999) if tick <= largest]
    ticks = ticks if len(ticks) > 1 else sorted({0, largest})
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])


def plain_axis(ax: "Axes", label: str, values: ArrayLike) -> None:
    """A logarithmic axis with a tick at each value."""
    ax.set(xlabel=label, xscale="log")
    ax.set_xticks(np.asarray(values), [f"{value:g}" for value in np.asarray(values)])
