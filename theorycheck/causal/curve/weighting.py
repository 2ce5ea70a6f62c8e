"""Each row's weight in the curve: for its dose, for dropout, and for how it was sampled."""

import numpy as np
from scipy.special import expit

from theorycheck.causal.curve.axis import DoseAxis
from theorycheck.causal.curve.sample import Sample
from theorycheck.causal.learners.model import LOG_ODDS, LOG_SCALE, Regression
from theorycheck.causal.propensity.model import DoseLaw
from theorycheck.causal.propensity.weights import WEIGHT_CLIP
from theorycheck.core.arrays import FloatArray

_REFERENCE_ROWS = 256
_DOSES_AT_ONCE = 2000
_LEAST_DROPOUTS = 5


def row_weights(
    sample: Sample, table: FloatArray, axis: DoseAxis, dose_features: FloatArray
) -> FloatArray:
    """Weights under which, at each dose, the rows with an outcome look like the population.

    Clipping keeps one row from ruling the curve, and its bias vanishes as the rows grow.
    """
    both, clip = np.hstack([table, dose_features]), max(WEIGHT_CLIP, sample.units.count**0.25)
    weights = _for_dose(sample, table, axis) * _for_sampling(sample.weights, table, both)
    dropout = np.minimum(_for_dropout(sample, both), 2 * clip)
    return sample.weights * np.minimum(np.minimum(weights, clip) * dropout, 2 * clip) * sample.seen


def _for_dose(sample: Sample, table: FloatArray, axis: DoseAxis) -> FloatArray:
    """p(t)/p(t | x), from one propensity for all rows, and 0 where the curve does not reach.

    A fold's propensity can put a held-out row's dose far in its tail, and so make the curve depend
    on the split. This one is not fitted to y, so it cannot fit y's noise. Its only heaps are the
    curve's levels: to balance each round number on its own would add nothing but variance.
    """
    t, is_covered, none = sample.t, axis.covers(sample.t), np.empty((1, 1, 0))
    rows = np.flatnonzero(is_covered)
    rows = rows[sample.units.take(rows).without_echoes(t[rows])]
    law = DoseLaw.fit(table[rows], t[rows], np.empty((len(rows), 0)), axis.levels)
    spaced = np.linspace(0, len(t) - 1, min(len(t), _REFERENCE_ROWS)).astype(int)
    reference = table[np.lexsort([*table.T[:3], t])[spaced]]
    marginal = [
        law.assess(reference, part[None], none).likelihood.mean(axis=0)
        for part in np.array_split(t, -(-len(t) // _DOSES_AT_ONCE))
    ]
    own = law.assess(table, t[:, None], none).likelihood[:, 0]
    return is_covered * np.concatenate(marginal) / np.maximum(own, 1e-100)


def _for_dropout(sample: Sample, both: FloatArray) -> FloatArray:
    """P(seen)/P(seen | x, t)."""
    if np.count_nonzero(~sample.seen) < _LEAST_DROPOUTS:
        return np.ones(len(both))
    model, _ = Regression.fit(both, sample.seen.astype(float), LOG_ODDS)
    return sample.seen.mean() / expit(np.maximum(model.of(both), -30))


def _for_sampling(weights: FloatArray, table: FloatArray, both: FloatArray) -> FloatArray:
    """E[v | x]/E[v | x, t], which turns the sample's propensity into the population's."""
    if not np.ptp(weights):
        return np.ones(len(both))
    given_x, given_both = (Regression.fit(x, weights, LOG_SCALE)[0].of(x) for x in (table, both))
    return np.exp(given_x - given_both)
