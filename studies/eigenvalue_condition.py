"""Where does Theorem 1's eigenvalue condition hold, and can a sample tell?"""

from typing import Any

import numpy as np
from numpy.random import Generator

import theorycheck as tc
from studies.pages import eigenvalue_condition as page
from theorycheck.bounds import cs_paper_bound, cs_sharp_bound
from theorycheck.sweep import Study, along


def measure(
    correlation: float,
    latent_dims: int,
    treatment_dims: int,
    sample_sizes: list[int],
    samples: int,
    rng: Generator,
) -> dict[str, Any]:
    from scipy.stats import wishart

    from theorycheck.divergences.gaussian import EIGENVALUE_THRESHOLD, required_correlation

    pairs = min(latent_dims, treatment_dims)
    law = tc.JointGaussian.from_correlations([correlation] * pairs, latent_dims, treatment_dims)
    check = tc.eigenvalue_condition(law)
    # A Gaussian sample's covariance has a Wishart law, so it can be drawn without the rows.
    plug_in = {}
    for rows in sample_sizes:
        covariances = wishart.rvs(rows - 1, law.cov, size=samples, random_state=rng)
        plug_in[rows] = 2 * tc.JointGaussian(covariances, treatment_dims).cs
    return {
        "eigenvalue_sum": check.value,
        "holds": check.status == "holds",
        "required_correlation": required_correlation(pairs),
        "tv": law.tv,
        "cs_paper": cs_paper_bound(law.cs, loss_cap=1.0),
        "cs_sharp": cs_sharp_bound(law.cs, loss_cap=1.0),
        "sample_sum": along("rows", {rows: np.mean(sums) for rows, sums in plug_in.items()}),
        "sample_holds": along(
            "rows", {rows: np.mean(sums >= EIGENVALUE_THRESHOLD) for rows, sums in plug_in.items()}
        ),
    }


study = Study(
    "eigenvalue_condition",
    axes={
        "correlation": [
            0,
            0.3,
            0.5,
            0.7,
            0.8,
            0.86,
            0.9,
            0.93,
            0.95,
            0.96,
            0.98,
            0.99,
            0.995,
            0.998,
        ],
        "latent_dims": [1, 2, 8, 128],
        "treatment_dims": [1, 2, 4, 8],
        "seed": range(4),
    },
    measure=measure,
    sections=[page.where_it_holds, page.what_it_is_worth, page.sampling_error],
    settings={"sample_sizes": [200, 500, 5000], "samples": 50},
    quick={"correlation": [0, 0.5, 0.9, 0.96, 0.998], "seed": range(1), "samples": 10},
    variables=page.VARIABLES,
    title="When does the paper's Theorem 1 apply?",
    answer=page.answer,
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
