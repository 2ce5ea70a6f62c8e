"""The level and power of the balance test, by simulation.

    python benchmarks/calibration.py [--runs 500] [--seed 0]

Each line gives the mean of one quantity over the runs, and its standard error.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import theorycheck as tc
from theorycheck.core.arrays import FloatArray

Assignment = Callable[[FloatArray, Generator], FloatArray]
Outcomes = dict[str, float]


def index(x: FloatArray) -> FloatArray:
    """A standard normal combination of the first three columns."""
    return (x[:, 0] + x[:, 1] - x[:, 2]) / 3**0.5


def normal_dose(rho: float, x: FloatArray, rng: Generator) -> FloatArray:
    return rho * index(x) + (1 - rho**2) ** 0.5 * rng.normal(size=len(x))


def zero_inflated_dose(x: FloatArray, rng: Generator) -> FloatArray:
    dose = np.exp(0.2 * index(x) + 0.5 * rng.normal(size=len(x)))
    return np.where(rng.random(len(x)) < expit(-0.5 - index(x)), 0, dose)


DOSES: dict[str, Assignment] = {
    "random": partial(normal_dose, 0),
    "normal 0.5": partial(normal_dose, 0.5),
    "normal 0.8": partial(normal_dose, 0.8),
    "skewed": lambda x, rng: rng.gamma(2, np.exp(0.4 * index(x))),
    "bounded": lambda x, rng: rng.beta(1 + 4 * expit(index(x)), 1 + 4 * expit(-index(x))),
    "zero-inflated": zero_inflated_dose,
    "random, mostly zero": lambda x, rng: rng.exponential(size=len(x)) * (rng.random(len(x)) < 0.2),
    "square": lambda x, rng: 0.5 * x[:, 0] ** 2 + rng.normal(size=len(x)),
}


def draw(dose: str, rows: int, columns: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
    x = rng.normal(size=(rows, columns))
    return x, DOSES[dose](x, rng)


def weights(dose: str, rows: int, rng: Generator) -> Outcomes:
    x, t = draw(dose, rows, 5, rng)
    balance = tc.overlap(x, t, seed=int(rng.integers(2**31))).balance
    return {"imbalance found before": balance.before.found, "weights rejected": balance.after.found}


def true_weights(rho: float, rows: int, rng: Generator) -> Outcomes:
    """The test alone, given the true propensity. A fitted one balances its own sample better."""
    x, t = draw(f"normal {rho}", rows, 5, rng)

    def density(x: FloatArray, t: FloatArray) -> FloatArray:
        return np.exp(-((t - rho * index(x)) ** 2) / (2 - 2 * rho**2))

    certificate = tc.certify(lambda x, t: t, x, t, rng.normal(size=rows), propensity=density)
    return {"weights rejected": certificate.weights_p_value <= 0.05}


def typed_weights(rows: int, rng: Generator) -> Outcomes:
    x, t = draw("normal 0.5", rows, 5, rng)
    doses = np.column_stack([t, t / 2 + x[:, 3] / 3 + rng.normal(size=rows)])
    overlap = tc.overlap(x, doses, rng.random(rows) < expit(x[:, 4]), int(rng.integers(2**31)))
    return {"weights rejected": overlap.balance.after.found}


def repeated_rows(kind: str, rng: Generator) -> Outcomes:
    """Doses at random, in a bootstrap sample of 500 rows or in five copies of 200."""
    rows = rng.integers(500, size=500) if kind == "bootstrap" else np.arange(1000) // 5
    x, t = draw("random", 500, 5, rng)
    balance = tc.overlap(x[rows], t[rows], seed=int(rng.integers(2**31))).balance
    return {"imbalance found before": balance.before.found, "weights rejected": balance.after.found}


EXPERIMENTS = [
    partial(true_weights, 0.5, 1000),
    partial(true_weights, 0.8, 1000),
    partial(weights, "random", 300),
    *(
        partial(weights, dose, 1000)
        for dose in ("normal 0.8", "skewed", "bounded", "zero-inflated")
    ),
    partial(typed_weights, 300),
    partial(repeated_rows, "bootstrap"),
    partial(repeated_rows, "copies"),
]


def simulate(experiment: partial[Outcomes], runs: int, seed: int) -> None:
    name = f"{experiment.func.__name__} {experiment.args} {experiment.keywords or ''}"
    start = time.process_time()
    streams = np.random.default_rng([seed, zlib.crc32(name.encode())]).spawn(runs)
    results = pd.DataFrame([experiment(rng) for rng in streams], dtype=float)
    print(f"{name}  ({time.process_time() - start:.0f} CPU s)")
    for quantity, values in results.items():
        print(f"    {quantity:<24}{values.mean():.3f} ± {values.sem():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for experiment in EXPERIMENTS:
        simulate(experiment, options.runs, options.seed)


if __name__ == "__main__":
    main()
