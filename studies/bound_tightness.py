"""How far does each bound lie above the true counterfactual error as confounding grows?"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

import theorycheck as tc
from studies.pages import bound_tightness as page
from theorycheck.bounds import BOUNDS
from theorycheck.core.arrays import FloatArray
from theorycheck.sweep import Study, along

COMPARED = [
    BOUNDS[name] for name in ("total_variation", "pinsker", "cs_sharp", "cs_paper", "kl_paper")
]


def measure(
    scenario: str,
    confounding: float,
    population: "tc.scenarios.Population",
    rows: int,
    draws: int,
    cap_multiple: float,
    tolerance: float,
    rng: Generator,
) -> dict[str, Any]:
    law = {
        "gaussian": tc.scenarios.LinearGaussian(confounding),
        "nonlinear": tc.scenarios.Nonlinear(confounding),
        "real": tc.scenarios.RealCovariates(confounding, population),
    }[scenario]
    gaussian = isinstance(law, tc.scenarios.LinearGaussian)
    x, t, y = law.sample(rows, rng)
    fitted = rows * 4 // 5
    model = fit_outcome_model(np.column_stack([x, t])[:fitted], y[:fitted], gaussian, rng)

    def predict(x: FloatArray, t: FloatArray) -> FloatArray:
        return model.predict(np.column_stack([x, t]))

    squares = (y - predict(x, t)) ** 2
    cap = cap_multiple * squares[fitted:].mean()
    errors = tc.scenarios.true_errors(law, predict, cap, draws, rng)
    mise, mise_standard_error = tc.scenarios.true_mise(law, predict, draws // 20, rng)

    divergences = law.divergences()
    met = {"gaussian": gaussian, "eigenvalue_condition": False}
    exact_gap = np.nan
    if isinstance(law, tc.scenarios.LinearGaussian):
        met["eigenvalue_condition"] = tc.eigenvalue_condition(law.joint).status == "holds"
        exact_gap = law.exact_gap(model.coef_, model.intercept_, cap)
    upper = along(
        "bound", {b.name: errors.factual_error + b.of(divergences, cap) for b in COMPARED}
    )
    holds = along("bound", {b.name: all(met[need] for need in b.conditions) for b in COMPARED})

    # Fig. 8: kernels of unit width on standardised columns, and no cap.
    kernels = (x, t / t.std(), (1.0, 1.0))
    cs_kernel, kl_kernel = tc.cs_dependence(*kernels).value, tc.kl_dependence(*kernels).value
    return {
        **errors._asdict(),
        **divergences._asdict(),
        "exact_gap": exact_gap,
        "loss_cap": cap,
        "upper_bound": upper,
        "conditions_hold": holds,
        "vacuous": upper >= cap,
        "violated": errors.counterfactual_error - upper > tolerance * errors.gap_standard_error,
        "mise": mise,
        "mise_standard_error": mise_standard_error,
        "training_error": squares.mean(),
        "cs_kernel": cs_kernel,
        "kl_kernel": kl_kernel,
        "cs_proxy": squares.mean() + np.sqrt(cs_kernel),
        "kl_proxy": squares.mean() + np.sqrt(kl_kernel),
    }


def fit_outcome_model(inputs: FloatArray, y: FloatArray, linear: bool, rng: Generator) -> Any:
    """Least squares, or a small network. Both see x itself: the encoder is the identity."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LinearRegression
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if linear:
        return LinearRegression().fit(inputs, y)
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64),
        alpha=0.3,
        learning_rate_init=0.005,
        max_iter=150,
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(StandardScaler(), network).fit(inputs, y)


def options(covariates: Path | None = None, columns: list[str] | None = None) -> dict[str, Any]:
    """Choose the real covariates.

    Args:
        covariates: A table of covariates, in place of scikit-learn's diabetes patients.
        columns: The columns of that table to use, or patterns such as 'gene_*'; by default all.
    """
    if covariates is None:
        if columns:
            raise ValueError("--columns needs --covariates")
        return {"population": tc.scenarios.Population.diabetes(), "source": page.DIABETES}
    table = tc.read_table(covariates, columns)
    source = f"the {len(table):,} rows and {table.shape[1]:,} columns of {Path(covariates).name}"
    return {"population": tc.scenarios.Population.from_table(table), "source": source}


study = Study(
    "bound_tightness",
    axes={
        "scenario": ["gaussian", "nonlinear", "real"],
        "confounding": [0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.98, 0.995],
        "seed": range(20),
    },
    measure=measure,
    sections=[page.tightness, page.validity, page.figure_8],
    settings={"rows": 1000, "draws": 20_000, "cap_multiple": 9.0, "tolerance": 4.0},
    quick={"confounding": [0.0, 0.5, 0.8, 0.95, 0.995], "seed": range(3), "draws": 5000},
    options=options,
    variables=page.VARIABLES,
    title="How tight are the bounds on counterfactual error?",
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
