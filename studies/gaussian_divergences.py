"""How do the three divergences, and the bounds made from them, compare between Gaussians?"""

from types import SimpleNamespace
from typing import Any

import numpy as np

import theorycheck as tc
from studies.pages import gaussian_divergences as page
from theorycheck.bounds import BOUNDS
from theorycheck.sweep import Study, along


def measure(mean_shift: float, scale: float, correlation: float, pairs: int) -> dict[str, Any]:
    """p is `pairs` independent copies of a shifted, scaled, correlated (z, t); q is N(0, I)."""
    block = [[scale**2, correlation * scale], [correlation * scale, 1]]
    p = tc.Gaussian(np.tile([mean_shift, 0], pairs), np.kron(np.eye(pairs), block))
    q = tc.Gaussian(np.zeros(2 * pairs), np.eye(2 * pairs))
    found = {
        "tv": tc.total_variation(p, q),
        "kl": tc.kl_divergence(p, q),
        "cs": tc.cs_divergence(p, q),
    }
    gaps = {name: bound.of(SimpleNamespace(**found)) for name, bound in BOUNDS.items()}
    return {**found, "gap_bound": along("bound", gaps)}


study = Study(
    "gaussian_divergences",
    axes={
        "mean_shift": np.linspace(-2, 2, 17),
        "scale": [0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 4.0],
        "correlation": [0.0, 0.3, 0.5, 0.8, 0.95, 0.98, 0.995],
        "pairs": [1, 2, 4, 16],
    },
    measure=measure,
    sections=[page.divergences, page.bounds, page.figure_5],
    quick={
        "mean_shift": [-2.0, -1.0, 0.0, 1.0, 2.0],
        "scale": [0.5, 1.0, 2.0],
        "correlation": [0.0, 0.5, 0.995],
        "pairs": [1, 4],
    },
    variables=page.VARIABLES,
    title="Is the CS divergence smaller than KL between Gaussians?",
    answer=page.answer,
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
