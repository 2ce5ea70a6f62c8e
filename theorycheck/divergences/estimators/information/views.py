"""Each view estimates the information between some function of z and some function of t."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from theorycheck.core.arrays import FloatArray
from theorycheck.core.components import whitened
from theorycheck.core.scaling import normal_scores, standardised
from theorycheck.divergences.estimators.information.mixture import held_out_terms
from theorycheck.divergences.estimators.information.neighbours import ksg_terms
from theorycheck.divergences.estimators.information.sample import Sample
from theorycheck.divergences.estimators.information.summaries import canonical

_PROJECTED_DIMS, _MIXTURE_DIMS = 3, 12


class Reading(NamedTuple):
    """A value, its standard error, and what that error would be if z and t were independent."""

    value: float
    error: float
    null_error: float


def gaussian(sample: Sample) -> Iterator[Reading]:
    z, t = map(whitened, sample.scores)
    rows, d_z, d_t = sample.rows, z.shape[1], t.shape[1]
    _, along_z, along_t = canonical(z, t)
    # A sum of normal columns need not be normal, and the formula reads too high unless it is.
    u, v = (standardised(normal_scores(side)) for side in (z @ along_z, t @ along_t))
    squares = np.minimum((u * v).mean(axis=0) ** 2, 1 - 1 / rows**2)
    # What it reads for independent Gaussians, from the log-determinant of a Wishart matrix.
    steps = (rows - 1 - np.arange(d_z)) / 2
    bias = (digamma(steps) - digamma(steps - d_t / 2)).sum() / 2
    null_error = (d_z * d_t / 2) ** 0.5 / (rows - (d_z + d_t) / 2)
    error = max(null_error**2, squares.sum() / rows - null_error**2) ** 0.5
    yield Reading(float(-np.log1p(-squares).sum() / 2 - bias), float(error), null_error)


def ksg(sample: Sample) -> Iterator[Reading]:
    yield _by_neighbours(sample, sample.scaled)


def radii(sample: Sample) -> Iterator[Reading]:
    yield _by_neighbours(sample, sample.radii)


def projection(sample: Sample) -> Iterator[Reading]:
    for kind in ["directions", "additive", "columns"] if sample.dims > 2 else ["columns"]:
        if pairs := [
            [side[kind][fold.measure, :_PROJECTED_DIMS] for side in fold.sides]
            for fold in sample.folds
        ]:
            yield _by_neighbours(sample, *pairs)


def mixture(sample: Sample) -> Iterator[Reading]:
    kinds = ["all"] if sample.dims <= _MIXTURE_DIMS else []
    kinds += ["with radius", "additive", "columns"] if sample.dims > 2 else []
    for kind in kinds if sample.folds else ():
        parts = []
        for learn, measure, (of_z, of_t) in sample.folds:
            z, t = of_z[kind], of_t[kind]
            points = np.hstack([z, t])
            parts.append(
                held_out_terms(points[learn], points[measure], z.shape[1], sample.rng)
                if z.size and t.size
                else np.zeros(len(z[measure]))
            )
        terms = np.concatenate(parts)
        yield Reading(float(terms.mean()), _error(terms), _error(terms))


def _by_neighbours(sample: Sample, *pairs: list[FloatArray]) -> Reading:
    terms = np.concatenate(
        [
            ksg_terms(z, t, min(sample.neighbours, len(z) - 1), sample.rng)
            if z.size and t.size
            else np.zeros(len(z))
            for z, t in pairs
        ]
    )
    # Neighbouring rows' terms are correlated, so their spread alone understates the error.
    null_error = (sample.neighbours * len(terms)) ** -0.5
    return Reading(float(terms.mean()), max(_error(terms), null_error), null_error)


def _error(terms: FloatArray) -> float:
    return float(terms.std() / len(terms) ** 0.5)


VIEWS: dict[str, Callable[[Sample], Iterator[Reading]]] = {
    view.__name__: view for view in (gaussian, ksg, radii, projection, mixture)
}
