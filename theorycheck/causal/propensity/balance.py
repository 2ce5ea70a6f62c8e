"""Is the treatment still related to the covariates after weighting?

Clipped weights leave some imbalance even when the propensity is right, and unclipped ones are too
wild to test. So the test compares the imbalance that is left with what clipping alone would leave.
With w̃ = min(w, 5) and a = w̃/w, a right propensity gives, for every f and at every treatment,

    E[w̃·(f(x) − f̄(t)) | t] = 0,    where f̄(t) = Eₓ[a(x, t)·f(x)] / Eₓ[a(x, t)].

That is tested for a list of shapes f. For patterns outside the list, a second test asks whether
rows that are neighbours in x depart from the propensity in the same direction. The rows of
one unit count as one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from theorycheck.causal.propensity.shapes import Shapes, treatment_contrasts
from theorycheck.causal.propensity.weights import WEIGHT_CLIP, Block
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.confidence import LEVEL
from theorycheck.covariates.units import Units

_NEIGHBOURS_SHARE = 0.2  # of the level


@dataclass(frozen=True, eq=False)
class Imbalance:
    """How strongly the covariates are related to the treatment, in straight lines or not."""

    by_covariate: dict[str, float]  # the largest correlation of any shape with the treatment
    largest: float
    largest_in: str
    p_value: float

    @property
    def found(self) -> bool:
        return self.p_value <= LEVEL


@dataclass(frozen=True, eq=False)
class Balance:
    before: Imbalance
    after: Imbalance

    def __str__(self) -> str:
        before, after = self.before, self.after
        start = (
            f"Before weighting there is imbalance ({_p(before)}); the largest correlation with "
            f"the treatment is {before.largest:.2f}, for {before.largest_in}."
            if before.found
            else f"No imbalance was found before weighting ({_p(before)})."
        )
        verdict = (
            "more than right weights would leave, so the weights fail their test"
            if after.found
            else "which chance and the clipping of large weights can explain"
        )
        return (
            f"{start} After weighting the largest correlation is {after.largest:.2f}, "
            f"{verdict} ({_p(after)})."
        )


def _p(imbalance: Imbalance) -> str:
    return "p < 0.001" if imbalance.p_value < 0.001 else f"p = {imbalance.p_value:.2g}"


class _Tally:
    """Running sums, as (shapes, contrasts), for one set of weights."""

    def __init__(self, units: Units, shapes: int, contrasts: int) -> None:
        self.units, self.waiting = units, units.sizes.copy()
        self.open_units, self.open_sums = np.empty(0, np.intp), np.empty((0, shapes * contrasts))
        self.departures = np.zeros((len(units), contrasts))
        self.total, self.variance, self.product = np.zeros((3, shapes, contrasts))
        self.f, self.f_squared, self.centred_squared = np.zeros((3, shapes))
        self.g, self.g_squared, self.weighted_squared = np.zeros((3, contrasts))
        self.weight = 0.0

    def add(
        self, rows: IntArray, f: FloatArray, g: FloatArray, weights: FloatArray, kept: FloatArray
    ) -> None:
        self.departures[rows] = weights[:, None] * g - kept @ g / len(rows)
        labels = self.units.labels[rows]
        others = kept * (labels[:, None] != labels)
        others /= np.maximum(others.sum(axis=0), 1e-300)
        expected = others.T @ f
        centred, weighted = f - expected, weights[:, None] * g
        self.total += centred.T @ weighted
        # A row also acts through the f̄ of every other row.
        influence = [
            centred * c[:, None] - f * (others @ c)[:, None] + (others * c) @ expected
            for c in weighted.T
        ]
        self._add_variance(labels, np.hstack(influence))
        self.centred_squared += weights @ centred**2
        self.weighted_squared += (weighted**2).sum(axis=0)
        self.product += f.T @ weighted
        self.f += weights @ f
        self.f_squared += weights @ f**2
        self.g += weights @ g
        self.g_squared += weights @ g**2
        self.weight += weights.sum()

    def _add_variance(self, labels: IntArray, influence: FloatArray) -> None:
        """A unit's influence is squared once all its rows have come."""
        if self.units.repeats:
            np.subtract.at(self.waiting, labels, 1)
            places, labels = pd.factorize(np.append(self.open_units, labels))
            sums = Units(places).sum(np.vstack([self.open_sums, influence]))
            is_open = self.waiting[labels] > 0
            self.open_units, self.open_sums = labels[is_open], sums[is_open]
            influence = sums[~is_open]
        self.variance += (influence**2).sum(axis=0).reshape(-1, len(self.variance)).T

    def correlations(self) -> FloatArray:
        covariance = self.product - np.outer(self.f, self.g) / self.weight
        f_variance = self.f_squared - self.f**2 / self.weight
        g_variance = self.g_squared - self.g**2 / self.weight
        return np.abs(covariance) / np.sqrt(np.maximum(np.outer(f_variance, g_variance), 1e-9))

    def p_value(self, neighbours: IntArray) -> float:
        of_shapes = self._p_value_of_shapes() / (1 - _NEIGHBOURS_SHARE)
        return min(1.0, of_shapes, self._p_value_of_neighbours(neighbours) / _NEIGHBOURS_SHARE)

    def _p_value_of_neighbours(self, pairs: IntArray) -> float:
        departures = self.departures - self.departures.mean(axis=0)
        agreement = (departures[pairs[:, 0]] * departures[pairs[:, 1]]).sum(axis=1)
        return float(ndtr(-agreement.sum() / max(np.linalg.norm(agreement), 1e-9)))

    def _p_value_of_shapes(self) -> float:
        """Šidák's correction of the largest standardised moment."""
        # A rare covariate may never meet a rare treatment, which makes the observed variance 0.
        floor = np.outer(self.centred_squared / self.weight, self.weighted_squared)
        scores = np.abs(self.total) / np.sqrt(np.maximum(np.maximum(self.variance, floor), 1e-9))
        smallest = 2 * stdtr(self.units.count - 1, -scores.max())
        return float(1 - (1 - smallest) ** max(1, np.count_nonzero(floor > 1e-9)))


class BalanceTest:
    """Takes the blocks one at a time, so that none has to be kept."""

    def __init__(
        self, x: FloatArray, names: list[str], treatments: Treatments, units: Units
    ) -> None:
        self._names = names
        self._contrasts = treatment_contrasts(treatments)
        self._shapes = Shapes.fit(x, names, self._contrasts, units.first_rows)
        sizes = units, len(self._shapes.labels), self._contrasts.shape[1]
        self._before, self._after = _Tally(*sizes), _Tally(*sizes)

    def add(self, block: Block) -> Block:
        f, g = self._shapes.at(block.rows), self._contrasts[block.rows]
        self._before.add(block.rows, f, g, np.ones(len(f)), np.ones_like(block.ratio))
        self._after.add(block.rows, f, g, np.minimum(block.weights, WEIGHT_CLIP), block.kept)
        return block

    def result(self) -> Balance:
        return Balance(self._imbalance(self._before), self._imbalance(self._after))

    def _imbalance(self, tally: _Tally) -> Imbalance:
        sizes = tally.correlations().max(axis=1)
        by_column = np.zeros(len(self._names))
        for columns in self._shapes.factors[:, [0, 2]].T:
            np.maximum.at(by_column, columns, sizes)
        return Imbalance(
            dict(zip(self._names, by_column.tolist(), strict=True)),
            float(sizes.max()),
            self._shapes.labels[sizes.argmax()],
            tally.p_value(self._shapes.neighbours),
        )
