"""Simulated studies whose average curve is known, for `benchmarks/curve_calibration.py`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from calibration import DOSES, index
from numpy.polynomial.hermite_e import hermegauss
from numpy.random import Generator
from scipy.special import expit, ndtr

from theorycheck.core.arrays import FloatArray

ROWS = 1000
Curve = Callable[[FloatArray], FloatArray]


class Study(NamedTuple):
    x: Any
    t: FloatArray
    y: FloatArray
    truth: Curve
    weights: FloatArray | None = None


def flat(level: float) -> Curve:
    return partial(np.full_like, fill_value=level)


def normal_mean(function: Callable[[FloatArray], FloatArray]) -> FloatArray:
    """The mean of a function of a standard normal column, by quadrature."""
    nodes, weights = hermegauss(40)
    return weights @ function(nodes[:, None]) / weights.sum()


def confounded(rng: Generator, rows: int = ROWS) -> tuple[FloatArray, FloatArray]:
    x = rng.normal(size=(rows, 3))
    return x, 0.5 * x[:, 0] + rng.normal(size=rows)


def visits(rng: Generator) -> Study:
    """200 patients with 5 visits each. The dose and a random effect belong to the patient."""
    x, t = confounded(rng, 200)
    y = (x[:, 0] + rng.normal(size=200)).repeat(5) + rng.normal(size=ROWS)
    return Study(x.repeat(5, axis=0), t.repeat(5), y, flat(0))


def sites(count: int, label: type, rng: Generator) -> Study:
    """The truth is the mean over these sites, each as likely as the next."""
    site, levels = rng.integers(count, size=ROWS), rng.normal(size=count)
    codes = site + 1 if label is int else [f"site {each}" for each in site]
    x = pd.DataFrame({"site": codes, "age": rng.normal(size=ROWS)})
    t, y = np.outer([0.7, 1.5], levels[site]) + rng.normal(size=(2, ROWS))
    return Study(x, t, y, flat(1.5 * levels.mean()))


def dropout(rng: Generator) -> Study:
    x, t = confounded(rng)
    y = t * x[:, 0] + x[:, 0] + rng.normal(size=ROWS)
    return Study(x, t, np.where(rng.random(ROWS) < expit(1 - 1.5 * x[:, 0]), y, np.nan), flat(0))


def survey(rng: Generator) -> Study:
    """A tenth of the population responds, and makes half of the sample. No covariate shows who."""
    (x, t), responds = confounded(rng), rng.random(ROWS) < 0.5
    y = 2 * responds * t + x[:, 0] + rng.normal(size=ROWS)
    return Study(x, t, y, lambda dose: 0.2 * dose, np.where(responds, 1.0, 9.0))


def rare(slope: float, rng: Generator) -> Study:
    """About 2% of the rows have an event."""
    x, t = confounded(rng)

    def risk(x0: FloatArray, dose: FloatArray) -> FloatArray:
        return expit(-4.1 + 0.5 * x0 + slope * dose)

    y = 1.0 * (rng.random(ROWS) < risk(x[:, 0], t))
    return Study(x, t, y, lambda dose: normal_mean(lambda x0: risk(x0, dose)))


def cost(slope: float, rng: Generator) -> Study:
    """0 in 60% of the rows, and otherwise log-normal."""
    x, t = confounded(rng)
    y = (rng.random(ROWS) < 0.4) * np.exp(slope * t + 0.5 * x[:, 0] + 1.2 * rng.normal(size=ROWS))
    return Study(x, t, y, lambda dose: 0.4 * np.exp(slope * dose + (0.5**2 + 1.2**2) / 2))


def count(rng: Generator) -> Study:
    x, t = confounded(rng)
    y = rng.poisson(np.exp(-0.5 + 0.4 * np.sin(t) + 0.5 * x[:, 0]))
    return Study(x, t, 1.0 * y, lambda dose: np.exp(-0.5 + 0.4 * np.sin(dose) + 0.5**2 / 2))


def wave(
    dose: Callable[[FloatArray, Generator], FloatArray],
    rng: Generator,
    rows: int = ROWS,
    effect: float = 1,
) -> Study:
    """A sine with a jump at 0. Every other term has mean 0 over x."""
    x, spread = rng.normal(size=(rows, 5)), _spread(dose)
    t, s = dose(x, rng), index(x)

    def truth(t: FloatArray) -> FloatArray:
        return effect * (np.sin(1.5 * t / spread) + (t == 0))

    y = truth(t) + s + effect * s * t / spread / 2 + (x[:, 0] ** 2 - 1) / 2 + np.sin(2 * s) / 2
    return Study(x, t, y + rng.normal(size=rows), truth)


@cache
def _spread(dose: Callable[[FloatArray, Generator], FloatArray]) -> float:
    rng = np.random.default_rng(0)
    return float(dose(rng.normal(size=(1_000_000, 3)), rng).std())


def colangelo_lee(rng: Generator) -> Study:
    """Colangelo and Lee's design, with 100 covariates of which neighbours correlate at 0.5."""
    noise = rng.normal(size=(ROWS, 101))
    x = (noise[:, 1:] + noise[:, :-1]) / 2**0.5
    s = x @ np.arange(1.0, 101) ** -2
    t = ndtr(3 * s) + 0.75 * rng.normal(size=ROWS) - 0.5
    y = 1.2 * t + t**2 + t * x[:, 0] + 1.2 * s + rng.normal(size=ROWS)
    return Study(x, t, y, lambda dose: 1.2 * dose + dose**2)


def kennedy(cubic: float, rng: Generator) -> Study:
    """Kennedy, Ma, McHugh and Small (2017): doses from 0 to 20, and a binary outcome."""
    x = rng.normal(size=(ROWS, 4))
    mean = expit(-0.8 + x @ [0.1, 0.1, -0.1, 0.2])
    t = 20 * rng.beta(mean, 1 - mean)
    base, tilt = np.array([0.2, 0.2, 0.3, -0.1]), np.array([-0.1, 0, 0.1, 0])

    def middle(dose: FloatArray) -> FloatArray:
        return 1 + 0.1 * dose - cubic * dose**3

    def truth(dose: FloatArray) -> FloatArray:
        spread = np.linalg.norm(base + dose[:, None] * tilt, axis=1)
        return normal_mean(lambda normal: expit(middle(dose) + spread * normal))

    y = rng.random(ROWS) < expit(middle(t) + x @ base + t * (x @ tilt))
    return Study(x, t, 1.0 * y, truth)


def saturating(rng: Generator) -> Study:
    """The response rises steeply at the lowest of some log-normal doses, and then levels off."""
    x, t = confounded(rng)
    y = 3 * expit(t + 1) + x[:, 0] + np.abs(x[:, 1]) - (2 / np.pi) ** 0.5 + rng.normal(size=ROWS)
    return Study(x, np.exp(t), y, lambda dose: 3 * dose / (dose + np.exp(-1)))


def threshold(rng: Generator) -> Study:
    """No effect up to a kink, and noise that grows with the dose."""
    x, t = confounded(rng)
    y = np.maximum(t, 0) + x[:, 0] + np.exp(t / 3) * rng.normal(size=ROWS)
    return Study(x, t, y, lambda dose: np.maximum(dose, 0))


def step(rng: Generator) -> Study:
    """A jump of 0.7 standard deviations of the noise, just above the median dose."""
    x, t = confounded(rng)
    y = 0.7 * (t > 0.2) + t / 4 + x[:, 0] + rng.normal(size=ROWS)
    return Study(x, t, y, lambda dose: 0.7 * (dose > 0.2) + dose / 4)


def tiers(rng: Generator) -> Study:
    """Two steps, each of one standard deviation of the noise."""

    def truth(dose: FloatArray) -> FloatArray:
        return 1.0 * (dose > -0.5) + (dose > 0.5)

    x, t = confounded(rng)
    return Study(x, t, truth(t) + x[:, 0] + rng.normal(size=ROWS), truth)


def heavy_few(rng: Generator) -> Study:
    """A 5% risk and no effect. One row in sixteen has thirty times the weight of the others."""
    x, t = confounded(rng)
    weights = np.where(rng.random(ROWS) < 1 / 16, 30.0, 1.0)
    return Study(x, t, 1.0 * (rng.random(ROWS) < 0.05), flat(0.05), weights)


def plateau(rng: Generator) -> Study:
    """A straight rise that stops at the 75th percentile of some skewed doses."""
    x, t = confounded(rng)
    dose, ceiling = np.exp(t / 2), np.exp(0.754 / 2)
    y = 2 * np.minimum(dose, ceiling) + x[:, 0] - x[:, 1] + rng.normal(size=ROWS)
    return Study(x, dose, y, lambda dose: 2 * np.minimum(dose, ceiling))


def dead_zone(rng: Generator) -> Study:
    """Two kinks, at the quartiles, with no effect between them."""

    def truth(dose: FloatArray) -> FloatArray:
        return dose - dose.clip(-0.754, 0.754)

    x, t = confounded(rng)
    return Study(x, t, truth(t) + x[:, 0] + rng.normal(size=ROWS), truth)


def toxic(rng: Generator) -> Study:
    """A binary outcome whose log odds rise only above the median dose."""
    x, t = confounded(rng)

    def risk(x0: FloatArray, dose: FloatArray) -> FloatArray:
        return expit(-1.5 + 0.5 * x0 + 1.5 * np.maximum(dose, 0))

    y = 1.0 * (rng.random(ROWS) < risk(x[:, 0], t))
    return Study(x, t, y, lambda dose: normal_mean(lambda x0: risk(x0, dose)))


def uneven_weights(rng: Generator) -> Study:
    """Log-normal sampling weights. The heavier a row, the noisier and the more it responds."""
    (x, t), hidden = confounded(rng), rng.normal(size=ROWS)
    y = hidden * t / 2 + x[:, 0] + np.exp(hidden / 4) * rng.normal(size=ROWS)
    return Study(x, t, y, lambda dose: 0.35 * dose, np.exp(0.7 * hidden))


def changing_doses(rng: Generator) -> Study:
    """100 patients with 10 visits each. Each has a level, a slope and a usual dose of their own."""
    x, usual = (part.repeat(10, axis=0) for part in confounded(rng, 100))
    level, slope = rng.normal(size=(2, 100)).repeat(10, axis=1)
    t = 0.7 * usual + 0.7 * rng.normal(size=ROWS)
    y = x[:, 0] + level + (0.5 + slope / 2) * t + rng.normal(size=ROWS)
    return Study(x, t, y, lambda dose: dose / 2)


def case_control(rng: Generator) -> Study:
    """Every row with an event is sampled, and a tenth of the others."""
    x, t = confounded(rng, 6 * ROWS)

    def risk(x0: FloatArray, dose: FloatArray) -> FloatArray:
        return expit(-3 + 0.5 * x0 + 0.5 * dose)

    y = rng.random(len(t)) < risk(x[:, 0], t)
    kept = y | (rng.random(len(t)) < 0.1)
    rows = x[kept], t[kept], 1.0 * y[kept]
    return Study(
        *rows, lambda dose: normal_mean(lambda x0: risk(x0, dose)), np.where(y, 1.0, 10.0)[kept]
    )


DESIGNS: dict[str, Callable[[Generator], Study]] = {
    "visits": visits,
    "site-codes": partial(sites, 30, int),
    "site-labels": partial(sites, 200, str),
    "dropout": dropout,
    "survey": survey,
    "rare": partial(rare, 0.3),
    "rare-null": partial(rare, 0),
    "cost": partial(cost, 0.3),
    "cost-null": partial(cost, 0),
    "count": count,
    "normal": partial(wave, DOSES["normal 0.8"]),
    "skewed": partial(wave, DOSES["skewed"]),
    "bounded": partial(wave, DOSES["bounded"]),
    "heaped": partial(wave, DOSES["heaped"]),
    "small-null": partial(wave, DOSES["normal 0.5"], rows=200, effect=0),
    "colangelo-lee": colangelo_lee,
    "kennedy": partial(kennedy, 0.13**2),
    "kennedy-gentle": partial(kennedy, 0.13**3),
    "saturating": saturating,
    "changing-doses": changing_doses,
    "threshold": threshold,
    "step": step,
    "tiers": tiers,
    "case-control": case_control,
    "heavy-few": heavy_few,
    # These were set aside: no choice in the estimator was made on them.
    "plateau": plateau,
    "dead-zone": dead_zone,
    "toxic": toxic,
    "uneven-weights": uneven_weights,
}
