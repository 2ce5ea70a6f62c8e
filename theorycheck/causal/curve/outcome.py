"""The outcome model μ(x, t) on the scale of its link, less its average over x at each dose.

That leaves the average curve wholly to the spline, whose error the band accounts for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from theorycheck.causal.curve.axis import DoseAxis
from theorycheck.causal.curve.family import Family, Link
from theorycheck.causal.curve.sample import Sample
from theorycheck.causal.learners.model import Regression
from theorycheck.causal.learners.terms import Terms
from theorycheck.core.arrays import FloatArray, IntArray, as_floats

REPEATS = 5
_CLEARLY_LESS = 0.9

# From training rows and other rows to the others' predictors, as (rows, points).
Learner = Callable[[IntArray, IntArray], FloatArray]


class _Default(NamedTuple):
    link: Link
    model: Regression
    held_out: FloatArray


@dataclass(frozen=True, eq=False)
class OutcomeFit:
    """The predictor for every row at every point of `axis`.

    `optimism` is how far each row's own outcome has drawn its predictor. `terms` are the hinges and
    products, of covariates and dose features, that the default regression found.
    """

    link: Link
    axis: DoseAxis
    values: FloatArray
    optimism: FloatArray
    terms: Terms

    @classmethod
    def fit(
        cls,
        sample: Sample,
        table: FloatArray,
        axis: DoseAxis,
        family: Family,
        model: Any,
        rng: np.random.Generator,
    ) -> Self:
        """The default regression is fitted once, since it knows how far it overfits single rows.

        A user's `model` does not, and nor does ours if units repeat. Those are cross-fitted.
        """
        z, seen, features = family.scaled(sample.y), sample.seen, axis.features(sample.t)
        both = np.hstack([table, axis.to(sample.t) @ features])
        link, default, held_out = _best_link(both[seen], z[seen], family)

        def refitted(training: IntArray, rows: IntArray) -> FloatArray:
            fitted, _ = Regression.fit(both[training], z[training], link.likelihood)
            return _at_points(fitted, table, features)[rows]

        optimism = np.zeros(len(z))
        if model is not None:
            learner = partial(_users, model, sample, table, axis.points, family, link)
            values = _cross_fitted(learner, sample, rng)
        elif sample.units.repeats:
            values = _cross_fitted(refitted, sample, rng)
        else:
            values = _at_points(default, table, features)
            optimism[seen] = default.of(both[seen]) - held_out
        return cls(link, axis, values - values.mean(axis=0), optimism, default.terms)


def _best_link(both: FloatArray, z: FloatArray, family: Family) -> _Default:
    fits = [_Default(link, *Regression.fit(both, z, link.likelihood)) for link in family.links]
    errors = [np.mean((z - fit.link.mean(fit.held_out)) ** 2) for fit in fits]
    return fits[-1] if errors[-1] < _CLEARLY_LESS * errors[0] else fits[0]


def _at_points(model: Regression, table: FloatArray, features: FloatArray) -> FloatArray:
    """Up to a function of the dose alone. The rest of the model is linear in each dose feature."""
    corners = np.vstack([np.zeros(features.shape[1]), np.eye(features.shape[1])])
    rows = (np.hstack([table, np.tile(corner, (len(table), 1))]) for corner in corners)
    base, *others = map(model.of, rows)
    slopes = np.column_stack(others) - base[:, None]
    return (base - base.mean())[:, None] + (slopes - slopes.mean(axis=0)) @ features.T


def _users(
    model: Any,
    sample: Sample,
    table: FloatArray,
    points: FloatArray,
    family: Family,
    link: Link,
    training: IntArray,
    rows: IntArray,
) -> FloatArray:
    from sklearn.base import clone, is_classifier

    if not (hasattr(model, "fit") and hasattr(model, "predict")) or isinstance(model, type):
        raise ValueError(f"outcome_model must be a scikit-learn estimator, not {model!r}")
    classifies = hasattr(model, "__sklearn_tags__") and is_classifier(model)
    if classifies and (family.kind != "binary" or not hasattr(model, "predict_proba")):
        raise ValueError("outcome_model is a classifier, which needs predict_proba and a binary y")
    y = family.scaled(sample.y).round() if classifies else sample.y
    fitted = clone(model, safe=False)
    fitted.fit(np.column_stack([table, sample.t])[training], y[training])
    asked = np.column_stack([table[rows].repeat(len(points), axis=0), np.tile(points, len(rows))])
    z = fitted.predict_proba(asked)[:, 1] if classifies else family.scaled(fitted.predict(asked))
    z = as_floats(z, "the prediction of outcome_model").reshape(len(rows), -1)
    values = link.of(np.clip(z, *link.inside))
    return values - values.mean(axis=0) + values.mean()


def _cross_fitted(learner: Learner, sample: Sample, rng: np.random.Generator) -> FloatArray:
    """The mean of the held-out predictions over several splits, so that no split matters."""
    total: Any = 0
    for _ in range(REPEATS):
        splits = sample.units.folds(rng)
        parts = [learner(training[sample.seen[training]], rows) for training, rows in splits]
        total += np.vstack(parts)[np.argsort(np.concatenate([rows for _, rows in splits]))]
    return total / REPEATS
