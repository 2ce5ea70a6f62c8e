"""The functions of covariates and treatments whose relation the balance test looks at."""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.spatial import KDTree

from theorycheck.causal.treatments import Treatments, find_heaps
from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.scaling import column_ranks, standardised

_POWERS = ["{}", "the square of {}", "the cube of {}", "the fourth power of {}"]
_PAIRED_COLUMNS = 20
_NEIGHBOUR_COLUMNS = 8
_NEIGHBOUR_ROWS = 5000
_NEIGHBOURS = 5


def _ranks(values: FloatArray) -> FloatArray:
    return (2 * column_ranks(values) - 1) / len(values) - 1


def treatment_contrasts(treatments: Treatments) -> FloatArray:
    """Each dose's rank, its square and its heaps; the type; and the dose within each type."""
    ranks, types = _ranks(treatments.doses), treatments.indicators
    heaps = [dose[:, None] == find_heaps(dose) for dose in treatments.doses.T]
    within_type = [types * rank[:, None] for rank in ranks.T]
    return standardised(np.hstack([ranks, ranks**2, *heaps, types, *within_type]))


class Shapes(NamedTuple):
    """Polynomials in the covariates' ranks and their products, and pairs of neighbouring rows."""

    ranks: FloatArray
    factors: IntArray  # per shape: a column and a degree, then another column and degree
    labels: list[str]
    neighbours: IntArray

    @classmethod
    def fit(cls, x: FloatArray, names: list[str], contrasts: FloatArray, apart: IntArray) -> Self:
        """Neighbours are sought among the rows `apart`, which are of different units."""
        ranks = _ranks(x)
        shapes = {
            (at, degree, at, 0): _POWERS[degree - 1].format(name)
            for at, name in enumerate(names)
            for degree in range(1, max(2, min(len(np.unique(x[:, at])), len(_POWERS) + 1)))
        }
        by_relevance = np.argsort(-np.abs(standardised(ranks).T @ contrasts).max(axis=1))
        for left, right in combinations(sorted(by_relevance[:_PAIRED_COLUMNS]), 2):
            shapes[left, 1, right, 1] = f"the product of {names[left]} and {names[right]}"
        neighbours = apart[_neighbouring_pairs(ranks[apart][:, by_relevance[:_NEIGHBOUR_COLUMNS]])]
        return cls(ranks, np.array(list(shapes)), list(shapes.values()), neighbours)

    def at(self, rows: IntArray) -> FloatArray:
        powers = legvander(self.ranks[rows], len(_POWERS))
        left, left_degree, right, right_degree = self.factors.T
        return powers[:, left, left_degree] * powers[:, right, right_degree]


def _neighbouring_pairs(points: FloatArray) -> IntArray:
    """Each pair once. Ties are broken at random, or a few rows would neighbour all their equals."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(points))[:_NEIGHBOUR_ROWS]
    untied = points[rows] + 1e-6 * rng.standard_normal((len(rows), points.shape[1]))
    nearest = KDTree(untied).query(untied, k=range(2, _NEIGHBOURS + 2))[1]
    pairs = np.column_stack([np.repeat(rows, _NEIGHBOURS), rows[nearest.ravel()]])
    return np.unique(np.sort(pairs, axis=1), axis=0)
