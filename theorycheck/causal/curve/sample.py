"""The checked rows of a study: covariates, a dose, an outcome that may be missing, and a design."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from theorycheck.causal.propensity.limits import Limits, Names
from theorycheck.causal.propensity.weights import effective_rows
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import BoolArray, FloatArray, as_vector, common_rows, same_index
from theorycheck.covariates import as_numbers, as_table, check_inputs, distinct_labels
from theorycheck.covariates.units import MIN_UNITS, Units

MIN_ROWS = 50
MAX_SUBGROUPS = 20


@dataclass(frozen=True, eq=False)
class Sample:
    """y is NaN where it is missing, and the sampling `weights` have a mean of 1."""

    x: pd.DataFrame
    treatments: Treatments
    y: FloatArray
    weights: FloatArray
    units: Units
    limits: Limits
    by: np.ndarray

    @classmethod
    def read(
        cls,
        x: Any,
        t: Any,
        y: Any,
        groups: Any = None,
        weights: Any = None,
        lowest_dose: Names = None,
        highest_dose: Names = None,
        by: Any = None,
    ) -> Self:
        """Rows whose weight is 0 are no part of the population, and are left out."""
        same_index(x=x, t=t, y=y, groups=groups, weights=weights, by=by)
        table, dose, outcome = as_table(x), as_vector(t, "t"), _outcome(y)
        rows = common_rows(MIN_ROWS, x=table, t=dose, y=outcome)
        shares = np.ones(rows) if weights is None else as_vector(weights, "weights")
        labels = np.full(rows, "") if by is None else distinct_labels(_column(by, "by")).to_numpy()
        common_rows(0, x=table, weights=shares)
        common_rows(0, x=table, by=labels)
        if (shares < 0).any():
            raise ValueError(f"weights is negative at position {np.argmax(shares < 0)}")
        check_inputs(table, t, y if isinstance(y, pd.Series | pd.DataFrame) else outcome)
        treatments, units = Treatments.read(t), Units.find(table, dose, outcome, groups)
        limits = Limits.read(table, treatments, lowest_dose, highest_dose)
        return cls(table, treatments, outcome, shares, units, limits, labels).take(shares > 0)

    def take(self, rows: BoolArray) -> Self:
        """These rows, or a ValueError if they cannot give a curve."""
        seen = rows & self.seen
        if seen.sum() < MIN_ROWS:
            cause = "y contains NaN" if rows.sum() >= MIN_ROWS else "weights is 0"
            raise ValueError(f"{cause} in all but {seen.sum()} rows, and {MIN_ROWS} are needed")
        if not np.ptp(self.t[seen]):
            raise ValueError("t is the same in every row, so there is no curve to estimate")
        if self.units.take(seen).count < MIN_UNITS:
            raise ValueError(f"y must be known for at least {MIN_UNITS} units")
        if (worth := effective_rows(self.weights[seen])) < MIN_UNITS:
            raise ValueError(
                f"weights is so uneven that the rows are worth only {worth:.1f} of equal weight, "
                f"and {MIN_UNITS} are needed. Check its largest values."
            )
        return replace(
            self,
            x=self.x if rows.all() else self.x[rows],
            treatments=self.treatments.take(rows),
            y=self.y[rows],
            weights=self.weights[rows] / self.weights[rows].mean(),
            units=self.units.take(rows),
            by=self.by[rows],
        )

    def subgroups(self) -> dict[str, Self]:
        """The rows of each label in `by` that has enough of them for a curve."""
        codes, names = pd.factorize(self.by, sort=True)
        counts = np.bincount(codes, self.seen)
        large = {
            name: codes == at for at, name in enumerate(names) if name and counts[at] >= MIN_ROWS
        }
        if not 1 <= len(large) <= MAX_SUBGROUPS:
            raise ValueError(
                f"by must have 1 to {MAX_SUBGROUPS} labels with {MIN_ROWS} outcomes each, "
                f"not {len(large)}"
            )
        parts = {}
        for name, rows in large.items():
            try:
                parts[str(name)] = self.take(rows)
            except ValueError as error:
                raise ValueError(f"in the subgroup {name!r}, {error}") from None
        return parts

    @property
    def t(self) -> FloatArray:
        return self.treatments.doses[:, 0]

    @property
    def seen(self) -> BoolArray:
        return ~np.isnan(self.y)


def _outcome(y: Any) -> FloatArray:
    if hasattr(y, "detach"):
        y = y.detach().cpu().double().numpy()
    y = np.ma.filled(y.astype(float), np.nan) if isinstance(y, np.ma.MaskedArray) else y
    return as_numbers(_column(y, "y"))


def _column(values: Any, name: str) -> pd.Series:
    table = as_table(values, name)
    if table.shape[1] != 1:
        raise ValueError(f"{name} must be a single column, not {table.shape[1]} columns")
    return table.iloc[:, 0].rename(name)
