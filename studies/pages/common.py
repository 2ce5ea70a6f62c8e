"""Terms and axes that several reports share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from theorycheck.bounds import BOUNDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAPER = (
    '"Continuous Treatment Effect Estimation with Cauchy-Schwarz Divergence Information '
    'Bottleneck" (van Remmerden, Tang and Yu)'
)

ERROR_TERMS = {
    "Factual error": "A model's mean loss when each unit is scored at the dose that it received.",
    "Counterfactual error": (
        "Its mean loss when each unit is scored at another unit's dose. Data never show it. "
        "The gap is this error minus the factual one."
    ),
}
DIVERGENCE_TERMS = {
    "TV, KL and CS": (
        "Total variation, Kullback–Leibler and Cauchy–Schwarz divergence: three measures of how "
        "far the joint law of covariates z and dose t is from independence. All are 0 for a "
        "randomised dose."
    ),
    "C": "The largest value of the loss. No error exceeds it, so a bound of C or more is vacuous.",
}


def bound_label(name: str) -> str:
    return f"{BOUNDS[name].title}: {BOUNDS[name].formula}"


def correlation_axis(ax: Axes, label: str, largest: float) -> None:
    """Stretch the horizontal axis near 1, where most of the change happens."""
    ax.set_xlim(-0.08, float(np.tanh(np.arctanh(largest) + 0.1)))
    ax.set_xscale("function", functions=(lambda r: np.arctanh(np.clip(r, -0.5, 0.99999)), np.tanh))
    ticks = [tick for tick in (0, 0.5, 0.8, 0.95, 0.99, 0.999) if tick <= largest]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_xlabel(label)
