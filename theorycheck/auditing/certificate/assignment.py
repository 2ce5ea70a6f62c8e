"""Models of p(t | x): one that the user knows, the default propensity, and that with trees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from theorycheck.causal.propensity.model import Propensity
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import BoolArray, FloatArray, IntArray, as_vector
from theorycheck.core.scaling import spread_of

_VALUES_AT_ONCE = 4_000_000
_TREE_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Covariates as the user gave them, and as a standardised table."""

    given: Any
    table: FloatArray

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: IntArray) -> Self:
        return type(self)(_take(self.given, rows), self.table[rows])


def _take(given: Any, rows: IntArray) -> Any:
    is_pandas = isinstance(given, pd.DataFrame | pd.Series)
    return given.iloc[rows].reset_index(drop=True) if is_pandas else given[rows]


class Assignment(Protocol):
    """p(t | x), up to a factor that depends on t alone."""

    def paired(self, x: Rows, t: Treatments) -> FloatArray:
        """Each row at its own treatment."""

    def crossed(self, x: Rows, t: Treatments) -> FloatArray:
        """Every row at every treatment, as (rows, treatments)."""


@dataclass(frozen=True, eq=False)
class Known:
    """The user's `propensity(x, t)`. It gets its arguments in the form in which the user gave t."""

    density: Callable[..., Any]
    t: Any
    takes_type: bool

    def paired(self, x: Rows, t: Treatments) -> FloatArray:
        return self._at(x.given, t)

    def crossed(self, x: Rows, t: Treatments) -> FloatArray:
        pieces = 1 + x.table.size * len(t) // _VALUES_AT_ONCE
        parts = []
        for rows in np.array_split(np.arange(len(x)), min(pieces, len(x))):
            row, treatment = np.meshgrid(rows, np.arange(len(t)), indexing="ij")
            parts.append(self._at(_take(x.given, row.ravel()), t.take(treatment.ravel())))
        return np.concatenate(parts).reshape(len(x), len(t))

    def _at(self, x: Any, t: Treatments) -> FloatArray:
        doses = t.doses[:, 0] if np.ndim(self.t) == 1 else t.doses
        if isinstance(self.t, pd.Series):
            doses = pd.Series(doses, name=self.t.name)
        elif isinstance(self.t, pd.DataFrame):
            doses = pd.DataFrame(doses, columns=self.t.columns)
        labels = [np.array(t.types)[t.codes]] if self.takes_type else []
        density = as_vector(self.density(x, doses, *labels), "the output of propensity")
        if len(density) != len(t) or (density < 0).any():
            raise ValueError("propensity must return one density of at least 0 for each row")
        return density


@dataclass(frozen=True, eq=False)
class Fitted:
    """The default propensity. `learnt` gives it further columns, from a flexible learner."""

    propensity: Propensity
    learnt: Callable[[FloatArray], FloatArray] = lambda table: table[:, :0]

    @classmethod
    def plain(cls, x: Rows, t: Treatments) -> Self:
        return cls(Propensity.fit(x.table, t))

    @classmethod
    def with_trees(
        cls, x: Rows, t: Treatments, missed: FloatArray, columns: IntArray, seed: int
    ) -> Self:
        """Randomised trees learn, from these columns, what the plain model has `missed`."""
        from sklearn.ensemble import ExtraTreesRegressor

        rows = min(len(x), _TREE_ROWS)
        trees = ExtraTreesRegressor(
            40, min_samples_leaf=5, bootstrap=True, oob_score=True, max_samples=rows
        )
        trees.set_params(random_state=seed).fit(x.table[:, columns], missed)
        scale = spread_of(trees.oob_prediction_)
        propensity = Propensity.fit(np.hstack([x.table, trees.oob_prediction_ / scale]), t)
        return cls(propensity, lambda table: trees.predict(table[:, columns]) / scale)

    def paired(self, x: Rows, t: Treatments) -> FloatArray:
        return self.propensity.paired(self._table(x), t.doses, t.codes).likelihood * self._knows(t)

    def crossed(self, x: Rows, t: Treatments) -> FloatArray:
        return self.propensity.crossed(self._table(x), t.doses, t.codes).likelihood

    def _knows(self, t: Treatments) -> BoolArray:
        """A type with too few rows has no model, so no pair with it is covered."""
        return np.isin(t.codes, self.propensity.seen_types)

    def _table(self, x: Rows) -> FloatArray:
        return np.hstack([x.table, self.learnt(x.table)])
