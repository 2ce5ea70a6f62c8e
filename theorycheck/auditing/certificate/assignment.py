"""Models of p(t | x): one that the user knows, the default propensity, and that with trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from theorycheck.auditing.models import evaluate
from theorycheck.causal.propensity.edges import Edges
from theorycheck.causal.propensity.model import Propensity
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import FloatArray, IntArray, as_vector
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
    """Rows of an array, a tensor or a pandas object. The last gets a plain index."""
    if isinstance(given, pd.DataFrame | pd.Series):
        return given.iloc[rows].reset_index(drop=True)
    return given[rows] if hasattr(given, "shape") else np.asarray(given)[rows]


class Assignment(Protocol):
    """p(t | x), up to a factor that depends on t alone."""

    def paired(self, x: Rows, t: Treatments) -> FloatArray:
        """Each row at its own treatment."""

    def crossed(self, x: Rows, t: Treatments) -> FloatArray:
        """Every row at every treatment, as (rows, treatments)."""


@dataclass(frozen=True, eq=False)
class Known:
    """The user's `propensity(x, t[, treatment_type])`, which gets arguments of the kinds given."""

    density: Callable[..., Any]
    t: Any
    treatment_type: Any
    treatments: Treatments

    def paired(self, x: Rows, t: Treatments) -> FloatArray:
        return self._at(_take(x.given, np.arange(len(x))), t)

    def crossed(self, x: Rows, t: Treatments) -> FloatArray:
        pieces = 1 + x.table.size * len(t) // _VALUES_AT_ONCE
        parts = []
        for rows in np.array_split(np.arange(len(x)), min(pieces, len(x))):
            row, treatment = np.meshgrid(rows, np.arange(len(t)), indexing="ij")
            parts.append(self._at(_take(x.given, row.ravel()), t.take(treatment.ravel())))
        return np.concatenate(parts).reshape(len(x), len(t))

    def _at(self, x: Any, t: Treatments) -> FloatArray:
        arguments = {"x": x, "t": self._like_given(t.doses)}
        if self.treatment_type is not None:
            examples = np.unique(self.treatments.codes, return_index=True)[1]
            arguments["treatment_type"] = _take(self.treatment_type, examples[t.codes])
        density = as_vector(evaluate(self.density, 0, **arguments), "the output of propensity")
        if len(density) != len(t) or (density < 0).any():
            raise ValueError("propensity must return one density of at least 0 for each row")
        return density

    def _like_given(self, doses: FloatArray) -> Any:
        if isinstance(self.t, pd.DataFrame):
            return pd.DataFrame(doses, columns=self.t.columns).astype(self.t.dtypes)
        if isinstance(self.t, pd.Series):
            return pd.Series(doses[:, 0], name=self.t.name).astype(self.t.dtype)
        doses = doses[:, 0] if np.ndim(self.t) == 1 else doses
        if hasattr(self.t, "new_tensor"):
            return self.t.new_tensor(doses)
        return doses.astype(np.asarray(self.t).dtype)


@dataclass(frozen=True, eq=False)
class Fitted:
    """The default propensity, cut off at hard edges. `learnt` gives it further columns."""

    propensity: Propensity
    learnt: Callable[[FloatArray], FloatArray] = lambda table: table[:, :0]
    edges: Sequence[Edges] = ()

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
        """It is 0 beyond an edge, and for a type with too few rows, so no such pair is covered."""
        possible = np.isin(t.codes, self.propensity.seen_types)
        for edges in self.edges:
            possible &= edges.allow(x.table, t.doses[:, None], t.codes[:, None])[:, 0]
        return self.propensity.paired(self._table(x), t.doses, t.codes).likelihood * possible

    def crossed(self, x: Rows, t: Treatments) -> FloatArray:
        return self.propensity.crossed(self._table(x), t.doses, t.codes).likelihood

    def _table(self, x: Rows) -> FloatArray:
        return np.hstack([x.table, self.learnt(x.table)])
