"""Choosing and testing the weights, and the region that they define. No outcome is seen here."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from theorycheck.auditing.certificate.assignment import Fitted, Known, Rows
from theorycheck.auditing.certificate.leftovers import Leftover, find_leftover
from theorycheck.auditing.certificate.weights import Fold, Rounding, Weights
from theorycheck.causal.learners.inputs import Inputs
from theorycheck.causal.propensity.edges import Edges
from theorycheck.causal.propensity.weights import WEIGHT_CLIP
from theorycheck.causal.treatments import Treatments, asked_codes, asked_doses
from theorycheck.core.arrays import (
    BoolArray,
    FloatArray,
    as_floats,
    common_rows,
    same_index,
)
from theorycheck.core.confidence import LEVEL
from theorycheck.core.threads import one_thread
from theorycheck.covariates.units import Units

_FOLDS = 3
# A propensity that the user knows is doubted only on overwhelming evidence.
_LEVEL_IF_FITTED, _LEVEL_IF_KNOWN = LEVEL / 2, LEVEL / 100


def as_covariates(x: Any) -> Any:
    """In images or sequences, each value is a covariate."""
    return as_floats(x, "x").reshape(len(x), -1) if np.ndim(x) > 2 else x


def is_covered(weights: FloatArray) -> np.ndarray:
    """For weights by (fold, row)."""
    return weights.max(axis=0) <= WEIGHT_CLIP


@dataclass(frozen=True, eq=False)
class Region:
    """The pairs of unit and treatment to which every fold's model gives a weight of at most 5.

    The weights are rough if the first search found a pattern, which may since be only half learnt.
    """

    inputs: Inputs
    rounding: Rounding
    weights: Weights
    model: str
    is_rough: bool
    p_value: float
    is_trusted: bool

    @classmethod
    def fit(
        cls, x: Any, t: Treatments, units: Units, known: Known | None, rng: np.random.Generator
    ) -> Self:
        inputs, table = Inputs.fit(as_covariates(x), t.targets, units)
        rows, rounding = Rows(x, table), Rounding.fit(t)
        rounded, independent = rounding.of(t), units.first_rows

        def search(weights: Weights, thorough: bool = False) -> Leftover:
            return find_leftover(table[independent], weights.residuals[independent], rng, thorough)

        if known is not None:
            weights = Weights([Fold(known, rng.permutation(len(t)))], rows, rounded)
            p_value = search(weights).p_value
            model = "the given propensity"
            return cls(inputs, rounding, weights, model, False, p_value, p_value > _LEVEL_IF_KNOWN)

        # Where the treatment belongs to the unit, its further rows would only be overfitted.
        distinct = units.without_echoes(t.columns)
        splits = [(np.intersect1d(seen, distinct), rest) for seen, rest in units.folds(rng, _FOLDS)]
        plain = [Fitted.plain(rows.take(seen), t.take(seen)) for seen, _ in splits]
        edges = Edges.find(table[distinct], t.take(distinct), plain[0].propensity)

        def weighted_by(models: list[Fitted]) -> Weights:
            pairs = zip(models, splits, strict=True)
            folds = [Fold(replace(model, edges=edges), rest) for model, (_, rest) in pairs]
            return Weights(folds, rows, rounded)

        weights, model = weighted_by(plain), "a regression model of the treatment"
        p_value, columns = search(weights)
        if is_rough := p_value <= LEVEL:
            missed, seed = weights.residuals, int(rng.integers(2**31))
            rival = weighted_by(
                [
                    Fitted.with_trees(rows.take(seen), t.take(seen), missed[seen], columns, seed)
                    for seen, _ in splits
                ]
            )
            if rival.likelihood > weights.likelihood:
                weights, model = rival, "a model of the treatment with randomised trees"
            p_value = search(weights, thorough=True).p_value
        return cls(inputs, rounding, weights, model, is_rough, p_value, p_value > _LEVEL_IF_FITTED)

    @one_thread
    def covers(self, x: Any, t: Any, treatment_type: Any = None) -> BoolArray:
        same_index(x=x, t=t, treatment_type=treatment_type)
        table, is_familiar = self.inputs.of(as_covariates(x))
        treatments = self._treatments(t, treatment_type, len(table))
        rows, order = Rows(x, table), np.arange(len(table))
        weights = self.weights.at(rows, self.rounding.of(treatments), [order])
        return is_covered(weights[0]) & is_familiar & self.rounding.has_seen(treatments)

    def _treatments(self, t: Any, treatment_type: Any, rows: int) -> Treatments:
        seen = self.weights.t
        doses = asked_doses(np.full(rows, t) if np.ndim(t) == 0 else t, seen.names, "t")
        if (treatment_type is None) != (seen.types == [""]):
            raise ValueError("give treatment_type here if, and only if, it was given to certify")
        codes = asked_codes(treatment_type, seen.types, common_rows(1, x=range(rows), t=doses))
        return Treatments(doses, codes, seen.names, seen.types)
