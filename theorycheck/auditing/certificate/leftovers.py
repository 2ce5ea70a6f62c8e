"""Searching a propensity's residuals for anything that the covariates still predict.

Each search gives a score that is standard normal if nothing is left, the number of things that it
tried, and the columns in which it found the most.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.scaling import column_ranks, standardised

_ROWS = 3000
_RESIDUALS_FOR_PRODUCTS = 4
_FEW_COLUMNS = 8
_COLUMNS_FOR_SIGNS = range(6, 21)  # in fewer, neighbours find any pattern; more would be too slow
_NEIGHBOURS = 8


class Leftover(NamedTuple):
    """A p-value for "nothing is left", and the columns to look in, the most suspect first."""

    p_value: float
    columns: IntArray


class _Lead(NamedTuple):
    score: float
    tried: int
    columns: list[int]

    @property
    def p_value(self) -> float:
        return float(self.tried * ndtr(-self.score))


def find_leftover(
    table: FloatArray, residuals: FloatArray, rng: np.random.Generator, thorough: bool = False
) -> Leftover:
    """Search independent rows. A `thorough` search also trains a network."""
    rows = rng.permutation(len(table))[:_ROWS]
    ranks, residuals = standardised(column_ranks(table[rows])), standardised(residuals[rows])
    leads = [_along_a_column(ranks, residuals), _in_a_product(ranks, residuals)]
    if ranks.shape[1] in _COLUMNS_FOR_SIGNS:
        leads.append(_in_any_signs(ranks, residuals))
    leads.sort(key=lambda lead: lead.p_value)
    shapes = standardised(np.hstack([ranks, ranks**2]))
    relevance = np.abs(shapes.T @ residuals).max(axis=1).reshape(2, -1).max(axis=0)
    named = [column for lead in leads if lead.p_value < 0.5 for column in lead.columns]
    columns = np.array(list(dict.fromkeys([*named, *np.argsort(-relevance)])))[:_FEW_COLUMNS]
    leads.append(_among_neighbours(ranks[:, columns], residuals))
    if thorough:
        leads.append(_by_a_network(ranks[:, columns], residuals, rng))
    return Leftover(min(1.0, len(leads) * min(lead.p_value for lead in leads)), columns)


def _agreement(products: FloatArray, variance: float, clusters: int) -> float:
    """The largest score among sums, one to a column, of products of neighbours' residuals.

    Such a sum is like a χ², whose long tail Wilson and Hilferty's cube root takes away.
    """
    spread = np.maximum(np.linalg.norm(products, axis=0), (variance * len(products)) ** 0.5)
    score, width = (products.sum(axis=0) / spread).max(), (4 / 9 / clusters) ** 0.5
    return float((np.cbrt(1 + 3 * width * score) - 1) / width + width)


def _along_a_column(ranks: FloatArray, residuals: FloatArray) -> _Lead:
    """Do rows that are next to each other in one column err alike? This finds fast waves."""
    scores, reach = [], min(2 * _NEIGHBOURS, len(ranks) // 3)
    for column in ranks.T:
        ordered = residuals[np.argsort(column)]
        totals = ordered.cumsum(axis=0)
        following = totals[reach:] - totals[:-reach]
        scores.append(_agreement(ordered[:-reach] * following, reach, len(ranks) // reach))
    return _Lead(max(scores), len(scores) * residuals.shape[1], [int(np.argmax(scores))])


def _among_neighbours(ranks: FloatArray, residuals: FloatArray) -> _Lead:
    """Do rows that are close in all of these columns err alike?"""
    untied = ranks + 1e-6 * np.random.default_rng(0).standard_normal(ranks.shape)
    count = min(_NEIGHBOURS, len(ranks) // 3)
    nearest = KDTree(untied).query(untied, k=range(2, count + 2), eps=0.5)[1]
    rows = np.arange(len(ranks))[:, None]
    pairs = np.unique(np.minimum(rows, nearest) * len(ranks) + np.maximum(rows, nearest))
    left, right = np.divmod(pairs, len(ranks))
    score = _agreement(residuals[left] * residuals[right], 1, len(ranks) // (count // 2 + 1))
    return _Lead(score, residuals.shape[1], [])


def _in_a_product(ranks: FloatArray, residuals: FloatArray) -> _Lead:
    """Does a product of two or three columns predict a residual?"""
    factors = np.column_stack([np.ones(len(ranks)), ranks]).astype(np.float32)
    targets = residuals.T[:_RESIDUALS_FOR_PRODUCTS]
    tried = len(targets) * factors.shape[1] ** 3 // 3 + 2
    return max(
        _Lead(
            _score(factors[:, triple].prod(axis=1), target), tried, [at - 1 for at in triple if at]
        )
        for target in targets
        for triple in _promising(factors, target.astype(np.float32))
    )


def _promising(factors: np.ndarray, target: np.ndarray) -> Iterator[list[int]]:
    """For each first factor, the two later ones with which its product best follows the target."""
    for first in range(factors.shape[1] - 1):
        later = factors[:, first + 1 :]
        sums = np.abs((later.T * (factors[:, first] * target)) @ later)
        yield [first, *(first + 1 + int(at) for at in np.unravel_index(sums.argmax(), sums.shape))]


def _in_any_signs(ranks: FloatArray, residuals: FloatArray) -> _Lead:
    """Does the product of the signs of any set of columns predict a residual?

    The Walsh–Hadamard transform tries every set at once.
    """
    count, leads = ranks.shape[1], []
    corners = (ranks > 0) @ (1 << np.arange(count))
    for target in residuals.T[:_RESIDUALS_FOR_PRODUCTS]:
        sums = np.bincount(corners, target, 2**count).astype(np.float32)
        for _ in range(count):
            sums = np.concatenate([sums[::2] + sums[1::2], sums[::2] - sums[1::2]])
        columns = np.flatnonzero(np.abs(sums).argmax() >> np.arange(count) & 1)
        score = _score(np.where(ranks[:, columns] > 0, 1.0, -1.0).prod(axis=1), target)
        leads.append(_Lead(score, 2 * _RESIDUALS_FOR_PRODUCTS * 2**count, columns.tolist()))
    return max(leads)


def _score(guess: FloatArray, target: FloatArray) -> float:
    """The larger variance serves, so that neither a rare column nor a rare treatment misleads."""
    guess = guess - guess.mean()
    spread = max(np.linalg.norm(guess), np.linalg.norm(guess * target), 1e-9)
    return float(abs(guess @ target) / spread)


def _by_a_network(ranks: FloatArray, residuals: FloatArray, rng: np.random.Generator) -> _Lead:
    """Does a network that learns from two thirds of the rows predict the other third?"""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    cut = 2 * len(ranks) // 3
    network = MLPRegressor(
        hidden_layer_sizes=(32, 32), alpha=0.3, learning_rate_init=0.01, max_iter=40
    ).set_params(random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        guesses = network.fit(ranks[:cut], residuals[:cut]).predict(ranks[cut:])
    scores = map(_score, guesses.T, residuals[cut:].T)
    return _Lead(max(scores), 2 * residuals.shape[1], [])
