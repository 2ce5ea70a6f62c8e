"""Ways of looking at one sample, each a kernel with few features, for the test of independence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.scaling import normal_scores
from theorycheck.divergences.estimators.scaling import median_distance, narrowed, varying

_COSINES, _MOST_COSINES_A_COLUMN = 96, 48
_REACHES = np.array([1.5, 4, 12, 36])  # how many half-waves across the ranks each kernel resolves
_WIDTHS = (0.6, 0.25)  # in median distances
_LANDMARKS = 40
_MOST_GROUPS = 128
_SQUARE_WEIGHT = 0.25  # which gives a column's square half the variance of its straight line
_TREND_PRIOR = 4.0  # a smooth trend is the commonest dependence


class Features(NamedTuple):
    """Features of any rows, and for each view a row of the weights that it gives to them.

    Each view has the prior weight `prior` in the test.
    """

    of: Callable[[IntArray], FloatArray]
    weights: FloatArray
    prior: FloatArray | float = 1.0


def all_views(sample: FloatArray, widest: int, rng: Generator) -> list[Features]:
    """Views of the columns' ranks, so that no unit, outlier or monotone map changes any of them.

    More than `widest` columns give way to that many principal components.
    """
    scores = narrowed(normal_scores(varying(sample)), widest, rng)
    dims = scores.shape[1]
    found = [_trends(scores)]
    if (count := min(_COSINES // dims, _MOST_COSINES_A_COLUMN, len(scores) // 2)) > 2:
        found.append(_cosines(ndtr(scores), count))
    if dims > 1:
        radius = ndtr(normal_scores((scores**2).sum(axis=1, keepdims=True)))
        found.append(Features(lambda rows: radius[rows], np.ones((1, 1))))
        median = median_distance(scores)
        found += [gaussian_view(scores, width * median, _LANDMARKS, rng) for width in _WIDTHS]
    return found


def gaussian_view(points: FloatArray, width: float, count: int, rng: Generator) -> Features:
    """The Gaussian kernel, through Nyström's features at `count` rows drawn at random."""

    def kernel(rows: IntArray) -> FloatArray:
        return np.exp(cdist(points[rows], points[landmarks], "sqeuclidean") / (-2 * width**2))

    landmarks = rng.choice(len(points), min(count, len(points)), replace=False)
    sizes, axes = np.linalg.eigh(kernel(landmarks))
    kept = sizes > 1e-8 * sizes[-1]
    whitening = axes[:, kept] / np.sqrt(sizes[kept])
    return Features(lambda rows: kernel(rows) @ whitening, np.ones((1, kept.sum())))


def _trends(scores: FloatArray) -> Features:
    """All columns' lines, all their squares, and each column alone, which no idle one then hides.

    The columns of a very wide sample are taken a few at a time.
    """
    dims = scores.shape[1]
    count = min(dims, _MOST_GROUPS)
    groups = np.arange(dims) % count == np.arange(count)[:, None]
    return Features(
        lambda rows: np.hstack([scores[rows], scores[rows] ** 2]),
        np.vstack([np.eye(2).repeat(dims, axis=1), np.kron([1, _SQUARE_WEIGHT], groups)]),
        np.r_[1, 1, np.full(count, _TREND_PRIOR / count)],
    )


def _cosines(ranks: FloatArray, count: int) -> Features:
    """Sums over the columns of a Gaussian kernel on ranks. One basis serves every bandwidth."""
    waves = np.arange(1, count + 1, dtype=np.float32)
    angles = (np.pi * ranks[..., None]).astype(np.float32)
    weights = np.exp(-((waves / _REACHES[count >= _REACHES, None]) ** 2) / 2)
    return Features(
        lambda rows: np.cos(angles[rows] * waves).reshape(len(rows), -1),
        np.tile(weights, ranks.shape[1]),
    )
