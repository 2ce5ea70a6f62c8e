"""Coverage and tightness of the certificate, by simulation.

    python -m benchmarks.certificate [ASSIGNMENT ...] [--runs 500] [--seed 0]

Each run certifies a predictor on 2,500 rows, of which 2,000 are scored. The truth is measured on
fresh pairs of a unit and another unit's treatment, where the certificate covers them.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import theorycheck as tc
from theorycheck.core.arrays import FloatArray
from theorycheck.core.scaling import standardised

ROWS, PAIRS, NOISE = 2500, 6000, 0.5


class Design(NamedTuple):
    """`driver(x)` is what the dose follows, on a scale of about 1. It also drives the outcome."""

    driver: Callable[[FloatArray], FloatArray]
    dose: Callable[[FloatArray, FloatArray, Generator], FloatArray]
    columns: int = 5
    table: Callable[[], FloatArray] | None = None
    visits: int = 1


@cache
def diabetes() -> FloatArray:
    from sklearn.datasets import load_diabetes

    return standardised(load_diabetes().data)


@cache
def tumours() -> FloatArray:
    from sklearn.datasets import load_breast_cancer

    return standardised(load_breast_cancer().data)


def index(x: FloatArray) -> FloatArray:
    return (x[:, 0] + x[:, 1] - x[:, 2]) / 3**0.5


def normal(rho: float) -> Callable[[FloatArray, FloatArray, Generator], FloatArray]:
    return lambda x, s, rng: rng.normal(rho * s, (1 - rho**2) ** 0.5)


def heaped(x: FloatArray, s: FloatArray, rng: Generator) -> FloatArray:
    return np.where(rng.random(len(s)) < expit(-0.5 - s), 0, rng.lognormal(0.2 * s, 0.5))


def parity(x: FloatArray) -> FloatArray:
    return np.sign(x[:, :3].prod(axis=1))


def hidden(x: FloatArray, s: FloatArray, rng: Generator) -> FloatArray:
    return rng.normal(0.9 * s + 0.5 * x[:, 3], 0.7)


# The method was developed on these, with other seeds.
DEVELOPED = {
    "normal 0.5": Design(index, normal(0.5)),
    "normal 0.8": Design(index, normal(0.8)),
    "skewed": Design(index, lambda x, s, rng: rng.gamma(2, np.exp(0.4 * s)) / 2),
    "heaped": Design(index, heaped),
    "uneven spread": Design(index, lambda x, s, rng: rng.normal(s / 2, np.exp(0.3 * x[:, 3]))),
    "real covariates": Design(index, normal(0.5), table=diabetes),
    "128 wide": Design(lambda x: x.sum(axis=1) / 128**0.5, normal(0.5), columns=128),
    "fool: three-way": Design(parity, hidden),
    "fool: three-way in 4": Design(parity, hidden, columns=4),
    "fool: flipped skew": Design(
        lambda x: np.sign(x[:, 0]), lambda x, s, rng: s * (rng.gamma(2, size=len(s)) - 2) / 1.4
    ),
    "fool: contraindication": Design(
        lambda x: 3.0 * (x[:, 0] > 1.28),
        lambda x, s, rng: rng.uniform(0, np.where(s > 0, 1.5, 3)),
    ),
    "fool: fast wave": Design(lambda x: 2**0.5 * np.sin(8 * x[:, 0]), hidden),
    "fool: five-way in 20": Design(lambda x: np.sign(x[:, 4:9].prod(axis=1)), hidden, columns=20),
}
# No part of the method was chosen for these.
SET_ASIDE = {
    "bounded": Design(index, lambda x, s, rng: 3 * rng.beta(1 + 4 * expit(s), 1 + 4 * expit(-s))),
    "binary": Design(index, lambda x, s, rng: 2.0 * (rng.random(len(s)) < expit(s))),
    "curved": Design(lambda x: np.tanh(x[:, 0] * x[:, 1]) + np.abs(x[:, 2]) - 0.8, normal(0.6)),
    "heavy tails": Design(index, lambda x, s, rng: 0.6 * s + 0.6 * rng.standard_t(4, len(s))),
    "real, 30 columns": Design(index, normal(0.5), table=tumours),
    "5 visits each": Design(index, normal(0.5), visits=5),
    "fool: three-way in 40": Design(parity, hidden, columns=40),
    "fool: checkerboard": Design(lambda x: np.sign(np.sin(3 * x[:, :2]).prod(axis=1)), hidden),
    "fool: rings": Design(lambda x: 2**0.5 * np.cos(4 * np.hypot(x[:, 0], x[:, 1])), hidden),
    "fool: five-way in 40": Design(lambda x: np.sign(x[:, 4:9].prod(axis=1)), hidden, columns=40),
}
DESIGNS = DEVELOPED | SET_ASIDE


def draw(design: Design, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
    """Real rows are blurred slightly, since 2,500 draws would repeat each of them."""
    x = rng.normal(size=(rows, design.columns))
    if design.table is not None:
        x = rng.choice(design.table(), rows)
        x = x + 0.1 * rng.normal(size=x.shape) * [len(set(column)) > 2 for column in x.T]
    return x, design.dose(x, design.driver(x), rng)


def run(design: Design, rng: Generator) -> dict[str, float]:
    """The predictor lets the dose stand in for part of its driver, as a confounded model does."""
    x, t = draw(design, PAIRS, rng)
    slope, intercept = np.polyfit(t, design.driver(x), 1)

    def truth(x: FloatArray, t: FloatArray) -> FloatArray:
        return np.sin(t) + x[:, 3] + design.driver(x)

    def predict(x: FloatArray, t: FloatArray) -> FloatArray:
        return truth(x, t) + 0.6 * (intercept + slope * t - design.driver(x))

    pairs = x, np.roll(t, 1)
    x, t = (part.repeat(design.visits, axis=0) for part in draw(design, ROWS // design.visits, rng))
    y = truth(x, t) + rng.normal(0, NOISE, ROWS)
    start = time.process_time()
    certificate = tc.certify(predict, x, t, y, seed=int(rng.integers(2**31)))
    seconds = time.process_time() - start
    if certificate.status == "undetermined":
        return {"undetermined": 1, "below": 0, "CPU s": seconds}
    misses = (truth(*pairs) - predict(*pairs))[:, None] + rng.normal(0, NOISE, (PAIRS, 16))
    losses = np.minimum(misses**2, certificate.loss_cap).mean(axis=1)
    error, (lower, upper) = losses[certificate.covers(*pairs)].mean(), certificate.interval
    return {
        "undetermined": 0,
        "below": certificate.upper < error,
        "covers": certificate.upper >= error,
        "limit/true": certificate.upper / error,
        "estimate/true": certificate.estimate / error,
        "factual/true": certificate.factual_error / error,
        "share": certificate.share,
        "interval covers": lower <= losses.mean() <= upper,
        "CPU s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", help=f"any of {list(DESIGNS)}; all by default")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.designs or DESIGNS:
        streams = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        runs = pd.DataFrame([run(DESIGNS[name], rng) for rng in streams.spawn(options.runs)])
        summary = {
            key: values.median() if "/" in str(key) else values.mean()
            for key, values in runs.astype(float).items()
        }
        print(f"{name:<22}", *(f"{key} {value:.3f} " for key, value in summary.items()), flush=True)


if __name__ == "__main__":
    main()
