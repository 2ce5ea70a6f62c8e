"""Cross-fitted weights w = p(t)/p(t | x) for any pair, and what they leave unexplained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from theorycheck.auditing.certificate.assignment import Assignment, Rows
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import BoolArray, FloatArray, IntArray
from theorycheck.core.scaling import standardised

_KNOTS = 96
_ANCHORS = 1000  # rows that p(t) is averaged over, and treatments that a row's law is summed over
_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Rounding:
    """One dose, rounded to about 200 values for each type, so that p(t) is needed only at those.

    Several doses are left as they are. `limits` holds each type's lowest and highest doses.
    """

    knots: list[FloatArray]
    limits: FloatArray

    @classmethod
    def fit(cls, t: Treatments) -> Self:
        by_type = [t.doses[t.codes == code] for code in range(len(t.types))]
        limits = np.array([[doses.min(axis=0), doses.max(axis=0)] for doses in by_type])
        return cls([_knots(doses[:, 0]) for doses in by_type if doses.shape[1] == 1], limits)

    def of(self, t: Treatments) -> Treatments:
        doses = t.doses.copy()
        for code, knots in enumerate(self.knots):
            doses[t.codes == code, 0] = _nearest(knots, doses[t.codes == code, 0])
        return replace(t, doses=doses)

    def has_seen(self, t: Treatments) -> BoolArray:
        """Whether each treatment is of a known type, within its range, and in no gap of it."""
        low, high = np.moveaxis(self.limits[t.codes], 1, 0)
        slack = (high - low) / _KNOTS + 1e-7 * np.abs(high)
        near = np.abs(t.doses - np.clip(self.of(t).doses, low, high)) <= slack
        return near.all(axis=1) & (t.codes >= 0)


def _knots(dose: FloatArray) -> FloatArray:
    """Observed doses: close together where they crowd, and evenly spread where they do not."""
    crowded = np.quantile(dose, np.linspace(0, 1, _KNOTS), method="nearest")
    return np.union1d(
        crowded, _nearest(np.unique(dose), np.linspace(dose.min(), dose.max(), _KNOTS))
    )


def _nearest(ordered: FloatArray, values: FloatArray) -> FloatArray:
    return ordered[((ordered[1:] + ordered[:-1]) / 2).searchsorted(values)]


def _distinct(t: Treatments) -> tuple[Treatments, IntArray]:
    """The distinct treatments, and each row's position among them."""
    codes = t.codes
    for dose in t.doses.T:
        values, at = np.unique(dose, return_inverse=True)
        _, first, codes = np.unique(codes * len(values) + at, True, True)
    return t.take(first), codes


class Fold(NamedTuple):
    """A model, and the rows that it was not fitted to."""

    model: Assignment
    rows: IntArray


@dataclass(frozen=True, eq=False)
class Weights:
    """The folds' models, with the rows x and their rounded treatments t."""

    folds: Sequence[Fold]
    x: Rows
    t: Treatments

    def at(self, x: Rows, t: Treatments, orders: Sequence[IntArray]) -> FloatArray:
        """w of each row at the treatments in each order, by each model: (order, fold, row)."""
        distinct, position = _distinct(t)
        weights = np.empty((len(orders), len(self.folds), len(x)))
        for at, fold in enumerate(self.folds):
            marginal = self._marginal(fold, distinct)[position]
            for which, order in enumerate(orders):
                density = fold.model.paired(x, t.take(order))
                with np.errstate(divide="ignore", invalid="ignore"):
                    weights[which, at] = np.where(density > 0, marginal[order] / density, np.inf)
        return weights

    def _marginal(self, fold: Fold, t: Treatments) -> FloatArray:
        anchors = self.x.take(fold.rows[:_ANCHORS])
        parts = np.array_split(np.arange(len(t)), 1 + len(t) // _AT_ONCE)
        return np.concatenate([fold.model.crossed(anchors, t.take(at)).mean(0) for at in parts])

    def held_out(self, values: FloatArray) -> FloatArray:
        """From values by (..., fold, row), each row's by the model that did not see it."""
        own = np.empty_like(values[..., 0, :])
        for at, fold in enumerate(self.folds):
            own[..., fold.rows] = values[..., at, fold.rows]
        return own

    @cached_property
    def likelihood(self) -> float:
        """The mean of log p(t | x)/p(t) over held-out rows, by which models compete."""
        weights = self.held_out(self.at(self.x, self.t, [np.arange(len(self.t))]))
        return float(-np.log(np.clip(weights, 1e-3, 1e3)).mean())

    @cached_property
    def residuals(self) -> FloatArray:
        """Shapes of each row's rank in its predicted law, less their means under that law.

        If the model is right, each column has mean 0 whatever x is.
        """
        blocks = [
            (rows, _residuals(fold.model, self.x.take(rows), self.t.take(rows)))
            for fold in self.folds
            for rows in np.array_split(fold.rows, -(-len(fold.rows) // _ANCHORS))
        ]
        rows, residuals = map(np.concatenate, zip(*blocks, strict=True))
        return standardised(residuals[np.argsort(rows)])


def _residuals(model: Assignment, x: Rows, t: Treatments) -> FloatArray:
    """Each row's predicted law is laid on the treatments that these rows received."""
    distinct, position = _distinct(t)
    chances = model.crossed(x, distinct) + 1e-300
    chances *= np.bincount(position) / chances.sum(axis=0)
    chances /= chances.sum(axis=1, keepdims=True)
    ranks = [_ranks(chances, column) for column in distinct.columns.T]
    return np.column_stack(
        [
            shape[np.arange(len(x)), position] - np.einsum("ij,ij->i", chances, shape)
            for shape in _shapes(ranks, t.doses.shape[1])
        ]
    )


def _ranks(chances: FloatArray, values: FloatArray) -> FloatArray:
    """Where each value lies in each row's law, from −1 to 1."""
    order, (_, at, counts) = np.argsort(values), np.unique(values, False, True, True)
    masses = np.add.reduceat(chances[:, order], counts.cumsum() - counts, axis=1)
    return (2 * masses.cumsum(axis=1) - masses - 1)[:, at]


def _shapes(ranks: list[FloatArray], doses: int) -> Iterator[FloatArray]:
    """The middle of each dose and type; each dose's spread and skew; and how they go together."""
    yield from ranks
    for at, rank in enumerate(ranks[:doses]):
        yield np.abs(rank)
        yield rank * (5 * rank * rank - 3)
        yield from (rank * other for other in ranks[at + 1 :])
