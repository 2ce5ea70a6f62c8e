"""Mutual information from nearest neighbours (Kraskov, Stögbauer and Grassberger, 2004)."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import digamma

from theorycheck.core.arrays import FloatArray, IntArray

_JITTER = 1e-10
_TREE_DIMS = 8  # beyond this a tree visits most of the rows anyway
_QUERIES_OF_A_TREE, _QUERIES_BY_FORCE = 20_000, 2000
_CHUNK_VALUES, _CHUNK_QUERIES = 1_000_000, 1000  # Ctrl-C is heard between chunks


def ksg_terms(
    z: FloatArray, t: FloatArray, neighbours: int, rows: slice = slice(None)
) -> FloatArray:
    """Values whose mean is the KSG estimate, in the maximum norm, for a sample without ties.

    There is one for each of `rows`, or for the first few thousand, to keep the time near linear.
    So the sample must be in random order. Neighbours are always sought among all its rows.
    """
    by_tree = z.shape[1] + t.shape[1] <= _TREE_DIMS
    queries = np.arange(len(z))[rows][: _QUERIES_OF_A_TREE if by_tree else _QUERIES_BY_FORCE]
    counts = (_counts_by_tree if by_tree else _counts_by_force)(z, t, queries, neighbours)
    return digamma(neighbours) + digamma(len(z)) - digamma(np.hstack(list(counts))).sum(axis=0)


def untied(sample: FloatArray, rng: Generator) -> FloatArray:
    """A sample of scale 1, with its ties broken by noise of size 1e-10."""
    return sample + _JITTER * (1 + np.abs(sample)) * rng.standard_normal(sample.shape)


def _counts_by_force(
    z: FloatArray, t: FloatArray, queries: IntArray, neighbours: int
) -> Iterator[IntArray]:
    z, t = np.ascontiguousarray(z), np.ascontiguousarray(t)
    for rows in np.array_split(
        queries, min(len(queries), 1 + len(queries) * len(z) // _CHUNK_VALUES)
    ):
        distances = [cdist(side[rows], side, "chebyshev") for side in (z, t)]
        radius = np.partition(np.maximum(*distances), neighbours, axis=1)[:, [neighbours]]
        yield np.array([(each < radius).sum(axis=1) for each in distances])


def _counts_by_tree(
    z: FloatArray, t: FloatArray, queries: IntArray, neighbours: int
) -> Iterator[IntArray]:
    joint = KDTree(np.hstack([z, t]), balanced_tree=False)
    within_z, within_t = _counter(z), _counter(t)
    queries = queries[np.argsort(z[queries, 0])]  # near queries share what is in the cache
    for rows in np.array_split(queries, 1 + len(queries) // _CHUNK_QUERIES):
        radius = joint.query(joint.data[rows], k=[neighbours + 1], p=np.inf)[0][:, 0]
        yield np.array([within_z(z[rows], radius), within_t(t[rows], radius)])


def _counter(sample: FloatArray) -> Callable[[FloatArray, FloatArray], IntArray]:
    """Counts the rows strictly closer to each point than its radius, itself included."""
    if sample.shape[1] > 1:
        tree = KDTree(sample, balanced_tree=False)
        return lambda points, radius: tree.query_ball_point(
            points, np.nextafter(radius, 0), p=np.inf, return_length=True
        )
    ordered = np.sort(sample[:, 0])

    def count(points: FloatArray, radius: FloatArray) -> IntArray:
        at = points[:, 0]
        # The neighbour that set the radius lies exactly on it, and must stay out despite rounding.
        inside = np.maximum(radius - 4 * np.spacing(np.abs(at) + radius), 0)
        return ordered.searchsorted(at + inside, "right") - ordered.searchsorted(at - inside)

    return count
