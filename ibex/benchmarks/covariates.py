"""The paper's preprocessing of a covariate table, and simulated tables for when there is none."""

from typing import Any

import numpy as np

from theorycheck.core.arrays import FloatArray, as_count
from theorycheck.covariates import CovariateCoding, as_table


def prepare(covariates: Any, most_variable: int | None = None) -> FloatArray:
    """Each column scaled to [0, 1], then each row to unit length (Appendix E.3).

    Text becomes one indicator a category. A gap takes its column's mean and gets an indicator.
    Constant columns go, and so do all numeric columns but the `most_variable`.

    >>> prepare([[0, 10], [3, 20], [4, 10]]).tolist()
    [[0.0, 0.0], [0.6, 0.8], [1.0, 0.0]]
    """
    table = as_table(covariates, "covariates")
    if most_variable is not None:
        variances = table.select_dtypes("number").var().sort_values(ascending=False, kind="stable")
        table = table.drop(columns=variances.index[as_count(most_variable, "most_variable") :])
    x = CovariateCoding.fit(table, fewest=1).transform(table)
    x = x[:, np.ptp(x, axis=0) > 0]
    if x.shape[1] < 2:
        raise ValueError(f"covariates must have at least 2 columns that vary, not {x.shape[1]}")
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    length = np.linalg.norm(x, axis=1, keepdims=True)
    # Rounded, so that the last bits of a sum cannot make the same file count as other data.
    return (x / np.where(length > 0, length, 1)).round(12)


def simulated_topics() -> FloatArray:
    """5,000 documents as weights of 10 topics."""
    return np.random.default_rng(0).dirichlet(np.full(10, 0.5), 5000)


def simulated_patients() -> FloatArray:
    """5,000 patients with 20 skewed measurements and 13 diagnoses, all correlated."""
    traits = _factor_model(rows=5000, columns=33, factors=5, seed=1)
    return np.hstack([np.exp(traits[:, :20] / 3), traits[:, 20:] > 1])


def simulated_genes() -> FloatArray:
    """1,000 samples of 200 expression values, which 10 pathways drive."""
    return _factor_model(rows=1000, columns=200, factors=10, seed=2)


def _factor_model(rows: int, columns: int, factors: int, seed: int) -> FloatArray:
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(factors, columns)) / np.sqrt(factors)
    shared = np.einsum("ij,jk->ik", rng.normal(size=(rows, factors)), loadings)
    return shared + 0.5 * rng.normal(size=(rows, columns))
