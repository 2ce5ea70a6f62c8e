"""A few columns that keep what one side says about the other.

Each summary is given for all the rows, and learned from those in `learn`, where the other side has
the `responses`. A summary has no columns if it finds nothing.
"""

import numpy as np
from scipy.special import ndtr
from scipy.stats import chi2

from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.components import Components, whitened

_MOST_DIRECTIONS, _RESPONSES = 4, 8
_CHANCE = 1e-3  # of keeping a column that says nothing
_MARGIN = 1.5  # beyond the largest singular value of noise, in the units of its entries
_WAVES, _WAVES_IN_A_SUM, _ROWS_A_TERM = 12, 8, 40


def canonical(z: FloatArray, t: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The canonical correlations of two whitened samples, and their directions as columns."""
    left, correlations, right = np.linalg.svd(z.T @ t / len(z), full_matrices=False)
    return correlations, left, right.T


def responses(scores: FloatArray) -> FloatArray:
    """Uncorrelated functions of one side: its columns, and if they are few, a bend of each."""
    is_narrow = 2 * scores.shape[1] <= _RESPONSES
    return whitened(np.hstack([scores, _waves(scores, 2)[:, 1::2]]) if is_narrow else scores)


def directions(own: FloatArray, learn: slice, responses: FloatArray) -> FloatArray:
    """The directions along which the mean or the spread of `own` moves with the responses.

    These are sliced inverse regression and principal Hessian directions (Li, 1991 and 1992), with
    smooth responses in the place of slices.
    """
    white = Components.fit(own[learn]).of(own)
    dims, straight = white.shape[1], _clear_axes(white[learn], responses)

    rest = white[learn] - white[learn] @ straight @ straight.T
    rest /= np.sqrt(1 + (rest**2).sum(axis=1, keepdims=True) / dims)  # tames heavy tails
    hessians = np.array([(rest.T * response) @ rest for response in responses.T[:_RESPONSES]])
    sizes, axes = np.linalg.eigh((hessians @ hessians).sum(axis=0))
    noise = ((rest**2).sum(axis=1) ** 2).sum() / dims * len(hessians)
    is_clear = sizes > noise * (1 + len(hessians) ** -0.5 + _MARGIN / dims**0.5) ** 2
    kept = np.hstack([straight, axes[:, is_clear][:, ::-1]])
    return white @ kept[:, : min(dims, _MOST_DIRECTIONS)]


def telling_columns(scores: FloatArray, responses: FloatArray) -> IntArray:
    """The columns that each by itself depends on the responses, the clearest first."""
    products = np.array([_waves(column[:, None], _WAVES).T @ responses for column in scores.T])
    sums = (products**2).sum(axis=2).cumsum(axis=1) / len(scores)
    freedom = np.arange(1, _WAVES + 1) * responses.shape[1]
    chances = chi2.sf(sums, freedom).min(axis=1)
    order = np.argsort(-((sums - freedom) / freedom**0.5).max(axis=1))
    return order[chances[order] < _CHANCE / len(chances)]


def additive(scores: FloatArray, learn: slice, responses: FloatArray) -> FloatArray:
    """Sums of one smooth function of each column (Breiman and Friedman, 1985)."""
    if not scores.size:
        return scores
    count = min(len(responses) // (_ROWS_A_TERM * scores.shape[1]), _WAVES_IN_A_SUM)
    terms = np.hstack([scores, _waves(scores, count)])
    white = Components.fit(terms[learn]).of(terms)
    return white @ _clear_axes(white[learn], responses)


def _clear_axes(white: FloatArray, responses: FloatArray) -> FloatArray:
    correlations, axes, _ = canonical(white, responses)
    edge = white.shape[1] ** 0.5 + responses.shape[1] ** 0.5 + _MARGIN
    return axes[:, correlations * len(white) ** 0.5 > edge][:, :_MOST_DIRECTIONS]


def _waves(scores: FloatArray, count: int) -> FloatArray:
    """Cosines of each column's ranks, which have variance 1 and no correlation."""
    angles = np.pi * ndtr(scores)[..., None] * np.arange(1, count + 1)
    return 2**0.5 * np.cos(angles.astype(np.float32)).reshape(len(scores), -1)
