"""Levels of the audit's tests, and coverage of its bands and intervals, by simulation.

    python benchmarks/calibration.py [GROUP ...] [--runs 500] [--seed 0]

Each line gives the mean of one quantity over the runs, and its standard error.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import theorycheck as tc
from theorycheck.auditing.checks.correlations import CanonicalLaws
from theorycheck.auditing.checks.independence import check_independence
from theorycheck.auditing.checks.losses import Losses, error_interval
from theorycheck.auditing.checks.normality import check_gaussian
from theorycheck.causal.propensity.balance import BalanceTest
from theorycheck.causal.propensity.weights import Block
from theorycheck.causal.treatments import Treatments
from theorycheck.causal.units import Units
from theorycheck.core.arrays import FloatArray

Assignment = Callable[[FloatArray, Generator], FloatArray]
Outcomes = dict[str, float]
PERCENTILES = (5, 25, 50, 75, 95)


def index(x: FloatArray) -> FloatArray:
    """A standard normal combination of the first three columns."""
    return (x[:, 0] + x[:, 1] - x[:, 2]) / 3**0.5


def normal_dose(rho: float, x: FloatArray, rng: Generator) -> FloatArray:
    return rho * index(x) + (1 - rho**2) ** 0.5 * rng.normal(size=len(x))


def heaped_dose(x: FloatArray, rng: Generator) -> FloatArray:
    dose = np.exp(0.2 * index(x) + 0.5 * rng.normal(size=len(x)))
    return np.where(rng.random(len(x)) < expit(-0.5 - index(x)), 0, dose)


DOSES: dict[str, Assignment] = {
    "random": partial(normal_dose, 0),
    "normal 0.5": partial(normal_dose, 0.5),
    "normal 0.8": partial(normal_dose, 0.8),
    "skewed": lambda x, rng: rng.gamma(2, np.exp(0.4 * index(x))),
    "bounded": lambda x, rng: rng.beta(1 + 4 * expit(index(x)), 1 + 4 * expit(-index(x))),
    "heaped": heaped_dose,
    "random, heaped": lambda x, rng: rng.exponential(size=len(x)) * (rng.random(len(x)) < 0.2),
    "square": lambda x, rng: 0.5 * x[:, 0] ** 2 + rng.normal(size=len(x)),
    "parity": lambda x, rng: 0.7 * np.sign(x[:, :3].prod(axis=1)) + rng.normal(0, 0.6, len(x)),
}


def draw(dose: str, rows: int, columns: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
    x = rng.normal(size=(rows, columns))
    return x, DOSES[dose](x, rng)


@cache
def population(dose: str) -> tuple[FloatArray, FloatArray]:
    return draw(dose, 1_000_000, 3, np.random.default_rng(0))


@cache
def dose_grid(dose: str) -> tuple[FloatArray, float]:
    t = population(dose)[1]
    return np.percentile(t, PERCENTILES), t.std()


def curve(dose: str, rows: int, rng: Generator, effect: float = 1) -> Outcomes:
    """The true curve is a sine with a jump at 0. Every other term has mean 0 over x."""
    (x, t), (grid, spread) = draw(dose, rows, 5, rng), dose_grid(dose)

    def truth(t: FloatArray) -> FloatArray:
        return effect * (np.sin(1.5 * t / spread) + (t == 0))

    s = index(x)
    y = truth(t) + s + effect * s * t / spread / 2 + (x[:, 0] ** 2 - 1) / 2 + np.sin(2 * s) / 2
    fit = tc.average_dose_response(x, t, y + rng.normal(size=rows), grid, int(rng.integers(2**31)))
    covers = (fit.lower.values <= truth(grid)) & (truth(grid) <= fit.upper.values)
    return {
        **{f"covers at {at}%": hit for at, hit in zip(PERCENTILES, covers, strict=True)},
        "width": float((fit.upper - fit.lower).mean()),
        "weights rejected": fit.balance_p_value <= 0.05,
    }


def loss(x: FloatArray, t: FloatArray) -> FloatArray:
    """In [0, 1], and greatest where a row is least likely to get the dose."""
    return expit(-2 * index(x) * (t - np.median(t)) / t.std() - 1)


@cache
def counterfactual_error(dose: str) -> float:
    x, t = population(dose)
    return float(loss(x, np.roll(t, 1)).mean())


def interval(dose: str, rows: int, rng: Generator) -> Outcomes:
    """Coverage counts only the runs that give an interval."""
    x, t = draw(dose, rows, 5, rng)
    overlap = tc.overlap(x, t, seed=int(rng.integers(2**31)))
    result = error_interval(Losses.capping(loss(x, t), 1.0, rng), overlap, "x")
    rejected = result.status == "undetermined"
    return {
        "weights rejected": rejected,
        "covers": np.nan
        if rejected
        else result.lower <= counterfactual_error(dose) <= result.upper,
        "width": result.upper - result.lower,
    }


def weights(dose: str, rows: int, rng: Generator) -> Outcomes:
    x, t = draw(dose, rows, 5, rng)
    balance = tc.overlap(x, t, seed=int(rng.integers(2**31))).balance
    return {"imbalance found before": balance.before.found, "weights rejected": balance.after.found}


def true_weights(rho: float, rows: int, rng: Generator) -> Outcomes:
    """The test alone, given the true propensity. A fitted one balances its own sample better."""
    x, t = draw(f"normal {rho}", rows, 5, rng)
    test = BalanceTest(x, list("abcde"), Treatments.read(t), Units.separate(rows))
    for block in np.array_split(np.arange(rows), 5):
        likelihood = np.exp(-((t[block] - rho * index(x[block])[:, None]) ** 2) / (2 - 2 * rho**2))
        test.add(Block.from_likelihood(block, likelihood, likelihood > 0))
    return {"weights rejected": test.result().after.found}


def typed_weights(rows: int, rng: Generator) -> Outcomes:
    x, t = draw("normal 0.5", rows, 5, rng)
    doses = np.column_stack([t, t / 2 + x[:, 3] / 3 + rng.normal(size=rows)])
    overlap = tc.overlap(x, doses, rng.random(rows) < expit(x[:, 4]), int(rng.integers(2**31)))
    return {"weights rejected": overlap.balance.after.found}


def gaussian(dose: str, rows: int, columns: int, rng: Generator) -> Outcomes:
    z, t = draw(dose, rows, columns, rng)
    return {"rejected": check_gaussian(z, Treatments.read(t), rng).check.status == "fails"}


def independence(dose: str, rows: int, columns: int, rng: Generator) -> Outcomes:
    z, t = draw(dose, rows, columns, rng)
    check, figures = check_independence(z, Treatments.read(t), rng)
    return {"rejected": check.status == "fails", "TV bound above 0": figures["tv_lower_bound"] > 0}


def tv_bound(rho: float, rows: int, columns: int, rng: Generator) -> Outcomes:
    law = tc.JointGaussian.from_correlations([rho], columns)
    bound = tc.tv_lower_bound(*law.sample(rows, rng), seed=int(rng.integers(2**31))).value
    return {"covers": bound <= law.tv, "bound": bound, "truth": law.tv}


def eigenvalue(rho: list[float], rows: int, columns: int, rng: Generator) -> Outcomes:
    law = tc.JointGaussian.from_correlations(rho, columns)
    laws = CanonicalLaws.fit(*law.sample(rows, rng), rng)
    upper = np.inf if laws.upper is None else laws.upper.cs
    return {
        "covers": laws.lower.cs <= law.cs <= upper,
        "estimate": 2 * laws.estimate.cs,
        "truth": 2 * law.cs,
    }


GROUPS: dict[str, list[partial[Outcomes]]] = {
    "gaussian": [
        partial(gaussian, "normal 0.5", 200, 4),
        partial(gaussian, "normal 0.5", 1000, 128),
        partial(gaussian, "square", 500, 8),
    ],
    "eigenvalue": [
        partial(eigenvalue, [0.0], 1000, 128),
        partial(eigenvalue, [0.3], 1000, 128),
        partial(eigenvalue, [0.9], 200, 128),
        partial(eigenvalue, [0.9948], 200, 4),
        partial(eigenvalue, [0.8, 0.3], 500, 32),
    ],
    "independence": [
        partial(independence, "random, heaped", 300, 4),
        partial(independence, "random", 300, 128),
        partial(independence, "square", 500, 32),
    ],
    "tv": [partial(tv_bound, 0.8, 1000, 2)],
    "weights": [
        partial(true_weights, 0.5, 1000),
        partial(true_weights, 0.8, 1000),
        partial(weights, "random", 300),
        partial(weights, "parity", 1000),
        partial(typed_weights, 300),
    ],
    "interval": [partial(interval, dose, 1000) for dose in ("normal 0.8", "heaped")],
    "curve": [
        *(partial(curve, dose, 1000) for dose in ("normal 0.8", "skewed", "bounded", "heaped")),
        partial(curve, "normal 0.5", 200, effect=0),
    ],
}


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
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for group in options.groups or GROUPS:
        for experiment in GROUPS[group]:
            simulate(experiment, options.runs, options.seed)


if __name__ == "__main__":
    main()
