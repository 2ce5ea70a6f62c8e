"""What do the estimators of dependence converge to, and how fast?"""

from typing import Any

import numpy as np
from numpy.random import Generator

import theorycheck as tc
from studies.pages import estimator_consistency as page
from theorycheck.sweep import Study, along

MAX_KSG_DIMS = 16  # beyond this the neighbour search is slow, and finds next to nothing


def measure(correlation: float, latent_dims: int, rows: int, rng: Generator) -> dict[str, Any]:
    from scipy.stats import chi2

    from theorycheck.divergences.estimators.scaling import MAX_SHRINKING_DIMS

    law = tc.JointGaussian.from_correlations([correlation], latent_dims)
    z, t = law.sample(rows, rng)

    # Each estimator's reading, the value that it tends to, and the value that is wanted.
    readings = {
        f"sigma_{width:g}": (
            tc.cs_dependence(z, t, (width, width)).value,
            law.smoothed(width, width).cs,
            law.cs,
        )
        for width in (0.25, 0.5, 1.0, 2.0)
    }
    medians = np.sqrt(2 * chi2.median([latent_dims, 1]))
    readings["median"] = tc.cs_dependence(z, t).value, law.smoothed(*medians).cs, law.cs
    if latent_dims < MAX_SHRINKING_DIMS:
        for name, diagonal in (("shrinking", True), ("shrinking_no_diagonal", False)):
            value = tc.cs_dependence(z, t, "shrinking", diagonal=diagonal).value
            readings[name] = value, law.cs, law.cs
    if latent_dims <= MAX_KSG_DIMS:
        readings["ksg"] = tc.mutual_information(z, t, "ksg").value, law.kl, law.kl

    return {
        variable: along("estimator", {name: values[column] for name, values in readings.items()})
        for column, variable in enumerate(["estimate", "limit", "truth"])
    }


study = Study(
    "estimator_consistency",
    axes={
        "correlation": [0.0, 0.5, 0.8],
        "latent_dims": [1, 2, 3, 8, 128],
        "rows": [250, 500, 1000, 2000, 4000],
        "seed": range(10),
    },
    measure=measure,
    sections=[page.against_bandwidth, page.against_rows, page.against_dimension],
    quick={"latent_dims": [1, 3, 128], "rows": [250, 500, 1000], "seed": range(3)},
    variables=page.VARIABLES,
    title="What do the estimators of dependence measure?",
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
