"""Two claims put to trained models: the PEHE bound, and Theorem 2's rate."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.random import Generator
from scipy.stats import norm

from theorycheck.bounds import pehe_bound, pehe_paper_bound
from theorycheck.claims.families import NoisyEncoder
from theorycheck.risk import pehe
from theorycheck.scenarios import Nonlinear
from theorycheck.scenarios.models import fit_network
from theorycheck.scenarios.stand_in import capped_square

CONFOUNDING = [0.0, 0.02, 0.1, 0.3, 0.6, 0.9]
OUTCOME_SCALES = [1, 10]
DOSES = np.array([0.25, 0.75])
GAINS = [0.1, 0.3, 1.0, 3.0, 10.0, 100.0]
ROWS = [50, 200, 800, 3200]
DIMS = 4


def pehe_on_trained_models(repeats: int, rng: Generator) -> xr.Dataset:
    """PEHE between two doses, beside Eq. 21 and its correction, on a population of fresh units."""
    models = range(max(1, repeats // 100))
    values = [[_pehe_and_bounds(Nonlinear(level), rng) for level in CONFOUNDING] for _ in models]
    coords = {
        "model": list(models),
        "confounding": CONFOUNDING,
        "outcome_scale": OUTCOME_SCALES,
        "name": ["pehe", "pehe_paper_bound", "pehe_corrected_bound"],
    }
    return xr.DataArray(values, coords).to_dataset("name")


def _pehe_and_bounds(law: Nonlinear, rng: Generator) -> list[list[float]]:
    x, t, y = law.sample(500, rng)
    predict = fit_network(x, t, y, rng)
    x = law.covariates(10_000, rng)
    at_doses = [np.full(len(x), dose) for dose in DOSES]
    truth = np.array([law.response(x, t) for t in at_doses])
    estimate = np.array([predict(x, t) for t in at_doses])

    # By Bayes' rule, p(x | t) is p(x) with these weights.
    index = law.traits(x)[:, 0]
    weights = law.dose_density(index, DOSES[:, None])
    weights /= weights.mean(axis=1, keepdims=True)
    tv = np.abs(weights - 1).mean(axis=1) / 2
    # CS integrates p(x)², of which the draws supply only one factor.
    mean = partial(np.average, axis=1, weights=norm.pdf(norm.ppf(index)))
    cs = np.maximum(np.log(mean(weights**2) / mean(weights) ** 2), 0)
    rows = []
    for scale in OUTCOME_SCALES:
        loss = (scale * (estimate - truth)) ** 2
        factual = (weights * loss).mean(axis=1)
        error = pehe(scale * (truth[1] - truth[0]), scale * (estimate[1] - estimate[0]))
        paper, corrected = pehe_paper_bound(factual, cs), pehe_bound(factual, tv, loss.max())
        rows.append([error, float(paper), float(corrected)])
    return rows


def generalisation_gaps(repeats: int, rng: Generator) -> xr.Dataset:
    """The 95th percentile of true minus training error, behind encoders of known I(x; z)."""
    laws = [NoisyEncoder([gain] * DIMS, [0.5] * DIMS) for gain in GAINS]
    gaps = [
        [np.quantile([_gap(law, rows, rng) for _ in range(repeats)], 0.95) for rows in ROWS]
        for law in laws
    ]
    return xr.Dataset(
        {
            "generalisation_gap": (("gain", "rows"), gaps),
            "information": ("gain", [law.information for law in laws]),
            "dose_information": ("gain", [law.kl for law in laws]),
        },
        coords={"gain": GAINS, "rows": ROWS},
    )


def _gap(law: NoisyEncoder, rows: int, rng: Generator) -> float:
    """Fit y = x₁ + t + noise by least squares on (z, t). The loss is min(r²/9, 1)."""
    x, z, t = law.sample(rows, rng)
    inputs, y = np.column_stack([z, t]), x[:, 0] + t + rng.standard_normal(rows)
    slopes = np.linalg.solve(inputs.T @ inputs, inputs.T @ y)
    training = np.minimum((y - inputs @ slopes) ** 2, 9).mean()

    # A fresh residual is a sum of independent normals: x, the noise of z, of t and of y.
    on_z, on_t = -slopes[:-1], 1 - slopes[-1]
    on_x = np.eye(DIMS)[0] + on_z * law.gains + on_t * np.array(law.loadings)
    variance = on_x @ on_x + on_z @ on_z + on_t**2 + 1
    return float(capped_square(np.zeros(()), variance**0.5, 9) - training) / 9
