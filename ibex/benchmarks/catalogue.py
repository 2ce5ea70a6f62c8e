"""The paper's three benchmarks, on the user's covariates or on simulated ones."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from ibex.benchmarks import articles, covariates
from ibex.benchmarks.assignment import BetaAssignment, Softmax
from ibex.benchmarks.benchmark import Benchmark, Published
from ibex.benchmarks.surfaces import Quadratic, Sine, TwoDoses, Vectors
from theorycheck.core.arrays import FloatArray
from theorycheck.tables import read_table

Source = str | PathLike[str] | None
GENES_KEPT = 4000


def news(path: Source = None, *, vectors: Vectors = "normal") -> Benchmark:
    """One dose with a sine response, on the topic weights of news articles.

    `path` is a folder of the authors' arrays, whose vectors, split, doses and outcomes are used
    as they are, or a UCI docword file. As in those arrays, the weights are not rescaled.
    """
    if path is None:
        x = covariates.simulated_topics()
        return Benchmark(x, [Sine], vectors=vectors, source=f"{len(x):,} simulated documents")
    path = Path(path).expanduser()
    if path.is_dir():
        train, test, surface = articles.read_arrays(path)
        x, doses, _ = np.split(np.vstack([train, test]), [-2, -1], axis=1)
        published = Published(doses, train[:, -1])
        source = f"the {len(x):,} articles in the arrays of {path.resolve().name}"
        return Benchmark(x, [surface], published=published, source=source)
    x = articles.topic_weights(path)
    source = f"{x.shape[1]} topics of {len(x):,} articles from {path.name}"
    return Benchmark(x, [Sine], vectors=vectors, source=source)


def icu(
    path: Source = None,
    *,
    treatment: Literal["two-doses", "two-types"] = "two-doses",
    vectors: Vectors = "normal",
    softmax: Softmax = "scaled",
) -> Benchmark:
    """The paper's MIMIC-IV benchmark, on any table of patients.

    Its text and its script give two doses at once, with α = 7. Table 5 gives two types.
    """
    if treatment not in ("two-doses", "two-types"):
        raise ValueError(f"treatment must be 'two-doses' or 'two-types', not {treatment!r}")
    x, source = _table_or(covariates.simulated_patients, path)
    if treatment == "two-doses":
        return Benchmark(x, [TwoDoses], BetaAssignment(bias=6.0), vectors, source=source)
    return Benchmark(x, [Quadratic, Sine], BetaAssignment(softmax=softmax), vectors, source=source)


def genes(
    path: Source = None, *, vectors: Vectors = "normal", softmax: Softmax = "scaled"
) -> Benchmark:
    """The paper's TCGA benchmark, on any table of samples by genes: three quadratic types."""
    x, source = _table_or(covariates.simulated_genes, path, GENES_KEPT)
    return Benchmark(x, [Quadratic] * 3, BetaAssignment(softmax=softmax), vectors, source=source)


def _table_or(
    simulated: Callable[[], FloatArray], path: Source, most_variable: int | None = None
) -> tuple[FloatArray, str]:
    table = simulated() if path is None else read_table(path)
    name = "simulated covariates" if path is None else Path(path).name
    rows, columns = table.shape
    source = f"the {rows:,} rows and {columns:,} columns of {name}"
    return covariates.prepare(table, most_variable), source
