"""Laws of other kinds than those of Czyż and others (2023), each with its mutual information.

They were set aside while `mutual_information` was tuned.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, logsumexp

from theorycheck.core.arrays import FloatArray


class Assignment(NamedTuple):
    """Hidden causes u, a dose whose law given u is known, and z as a one-to-one function of u."""

    causes: Callable[[int, Generator], FloatArray]
    dose: Callable[[FloatArray], Any]
    encode: Callable[[FloatArray], FloatArray] = np.asarray

    def sample(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        causes = self.causes(rows, rng)
        return self.encode(causes), self.dose(causes).rvs(random_state=rng)

    def information(self, rng: Generator) -> float:
        """The mean of log p(t | u)/p(t) by simulation, to about 0.005."""
        means = []
        for _ in range(40):
            law = self.dose(self.causes(1000, rng))
            log_density = getattr(law, "logpdf", None) or law.logpmf
            logs = log_density(law.rvs(random_state=rng)[:, None])
            means.append(np.mean(logs.diagonal() - logsumexp(logs, axis=1)) + np.log(1000))
        return float(np.mean(means))


def normal(dims: int) -> Callable[[int, Generator], FloatArray]:
    return lambda rows, rng: rng.normal(size=(rows, dims))


def uniform(dims: int) -> Callable[[int, Generator], FloatArray]:
    return lambda rows, rng: rng.random((rows, dims))


def skewed(dims: int) -> Callable[[int, Generator], FloatArray]:
    return lambda rows, rng: rng.exponential(size=(rows, dims))


def clusters(rows: int, rng: Generator) -> FloatArray:
    return 3 * np.eye(6)[rng.integers(6, size=rows)] + rng.normal(size=(rows, 6))


def friedman(u: FloatArray) -> FloatArray:
    return 10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + u[:, 3:5] @ [10, 5]


def embedded(u: FloatArray) -> FloatArray:
    return np.tanh(u @ np.random.default_rng(0).normal(size=(u.shape[1], 64)) / 2)


LAWS = {
    "a sine of 1 column in 10": Assignment(
        normal(10), lambda u: stats.norm(np.sin(3 * u[:, 0]), 0.4)
    ),
    "a product of 2 in 6": Assignment(normal(6), lambda u: stats.norm(u[:, 0] * u[:, 1], 0.5)),
    "a spread set by 8": Assignment(normal(8), lambda u: stats.norm(0, np.exp(u.sum(axis=1) / 3))),
    "Friedman's function, 5 in 10": Assignment(uniform(10), lambda u: stats.norm(friedman(u), 2)),
    "a count, from 4 in 12": Assignment(
        normal(12), lambda u: stats.poisson(np.exp(1 + u[:, :4].sum(axis=1) / 3))
    ),
    "a coin, from 20": Assignment(normal(20), lambda u: stats.bernoulli(expit(u.sum(axis=1) / 2))),
    "a share, from 3 in 30": Assignment(
        uniform(30), lambda u: stats.beta(1 + 8 * u[:, 0] * u[:, 1], 1 + 8 * u[:, 2])
    ),
    "six clusters": Assignment(clusters, lambda u: stats.norm(u.argmax(axis=1) % 3, 0.4)),
    "a sum of 5 skewed": Assignment(skewed(5), lambda u: stats.laplace(u.sum(axis=1), 0.5)),
    "the largest of 4": Assignment(normal(4), lambda u: stats.norm(u.max(axis=1), 0.3)),
    "a chessboard in 3": Assignment(
        uniform(3), lambda u: stats.norm((3 * u[:, :2]).astype(int).sum(axis=1) % 2, 0.25)
    ),
    "3 causes in 64 columns": Assignment(
        normal(3), lambda u: stats.norm(u[:, 0] + np.abs(u[:, 1]), 0.5), embedded
    ),
}
