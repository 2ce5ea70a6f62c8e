"""The average curve θ(t) = Eₓ μ(x, t), by a weighted regression that is doubly robust.

    link(μ(x, t)) = outcome model + spline(t) + H(s, t)

is fitted with the weights p(t)/p(t | x). Its weighted residuals then add up to 0 along the dose,
which is the equation that Kennedy, Ma, McHugh and Small (2017) solve: θ is right if either the
weights or the outcome model are. As a mean of predictions, θ also stays in the outcome's range.

Confounding acts through the covariates' prediction s of the dose. H holds a few functions of s and
t, so the band grows where the weights fail to balance them, as at doses that some rows never get.
"""

from typing import Any, NamedTuple

import numpy as np

from theorycheck.causal.curve.axis import DoseAxis
from theorycheck.causal.curve.benchmarks import partial_r2
from theorycheck.causal.curve.family import Family
from theorycheck.causal.curve.outcome import OutcomeFit
from theorycheck.causal.curve.sample import Sample
from theorycheck.causal.curve.summary import CurveSummary
from theorycheck.causal.curve.surface import Factors, Setting, Surface
from theorycheck.causal.curve.weighting import row_weights
from theorycheck.causal.learners.inputs import Inputs
from theorycheck.causal.learners.model import Regression
from theorycheck.core.arrays import FloatArray
from theorycheck.core.scaling import normal_scores, standardised


class CurveFit(NamedTuple):
    summary: CurveSummary
    unadjusted: FloatArray  # at the points, in the outcome's units
    weights: FloatArray
    inputs: Inputs


def fit_curve(sample: Sample, model: Any, rng: np.random.Generator) -> CurveFit:
    """`rng` is used only if the outcome model is cross-fitted."""
    t, seen = sample.t, sample.seen
    axis = DoseAxis.fit(t[seen][sample.units.take(seen).without_echoes(t[seen])])
    if len(axis.points) < 2:
        raise ValueError("t is the same in all but a few rows, so there is no curve to estimate")
    family, coarse = Family.fit(sample.y[seen]), axis.coarse()
    of_dose = coarse.to(t) @ coarse.features(t)

    scores = np.zeros(len(t))
    scores[seen] = normal_scores(sample.y[seen])
    targets = np.column_stack([sample.treatments.targets, scores])
    inputs, table = Inputs.fit(sample.x, targets, sample.units, in_sample=True)
    weights = row_weights(sample, table, axis, of_dose)
    outcome = OutcomeFit.fit(sample, table, coarse, family, model, rng)
    # Not held out, these hold a category's own mean dose. Adjusting for that compares rows within
    # the category, however few it has (Mundlak, 1978).
    of_doses = [normal_scores(t), *((t == level).astype(float) for level in axis.levels[:1])]
    indices = [Regression.fit(table, standardised(target))[0] for target in of_doses]

    setting = Setting(sample, axis, family, outcome.link)
    h = _confounding_factors([index.of(table) for index in indices], axis.features(t))
    surface = Surface.fit(setting, weights, outcome.values @ coarse.onto(axis).T, h)
    nothing = Factors(np.empty((len(t), 0)), np.empty((len(axis.points), 0)))
    crude = Surface.fit(setting, sample.weights * (weights > 0), np.zeros((len(t), 1)), nothing)

    z = family.scaled(sample.y[seen])
    with_outcome = partial_r2(np.hstack([table, of_dose])[seen], outcome.terms, z, inputs.sources)
    with_dose = partial_r2(table, indices[0].terms, of_doses[0], inputs.sources)
    benchmarks = {name: [with_outcome[name], with_dose[name]] for name in with_dose}
    summary = CurveSummary(axis, family, *surface.points(outcome.optimism), benchmarks)
    return CurveFit(summary, family.unscaled(family.held(crude.means()[0])), weights, inputs)


def _confounding_factors(indices: list[FloatArray], features: FloatArray) -> Factors:
    """H: s and s² for each prediction s that varies, and s times the features that it predicts."""
    ones, pairs = np.ones(len(features)), []
    for index, predicted in zip(indices, [features.T[:3], features.T[2:3]], strict=False):
        if index.std() > 1e-3:
            s = standardised(index)
            pairs += [(s, ones), (standardised(s**2), ones), *((s, b) for b in predicted)]
    of_rows = np.reshape([s for s, _ in pairs], (-1, len(indices[0])))
    return Factors(of_rows.T, np.reshape([b for _, b in pairs], (-1, len(ones))).T)
