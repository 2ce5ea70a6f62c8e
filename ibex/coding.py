"""Which columns of a table are what, and how each becomes a network's input."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd

from ibex.settings import column_names
from ibex.training import Sizes
from ibex.treatments import TreatmentCoding
from theorycheck.covariates import CovariateCoding

MAX_ROWS = 10_000_000
MAX_FEATURES = 100_000
MAX_VALUES = 1_000_000_000


@dataclass(frozen=True)
class TableCoding:
    """Every column that is not the treatment is a covariate."""

    columns: list[str]
    covariates: CovariateCoding
    treatments: TreatmentCoding

    @classmethod
    def fit(cls, table: pd.DataFrame, treatment: Any, treatment_type: Any) -> Self:
        _refuse_large(*table.shape)
        doses = column_names(treatment, table.columns, "treatment")
        typed = [] if treatment_type is None else [treatment_type]
        types = column_names(typed, table.columns, "treatment_type")
        if len({*doses, *types}) < len(doses) + len(types):
            raise ValueError(f"treatment and treatment_type name a column twice: {doses + types}")
        if len(doses) + len(types) == table.shape[1]:
            raise ValueError(
                f"the table needs a covariate beside the treatment (n_features={table.shape[1]})"
            )
        treatments = TreatmentCoding.fit(table, doses, types[0] if types else None)
        covariates = CovariateCoding.fit(table.drop(columns=treatments.columns))
        _refuse_large(len(table), len(covariates.feature_names))
        return cls(list(table.columns), covariates, treatments)

    @property
    def sizes(self) -> Sizes:
        doses = len(self.treatments.dose_columns)
        return Sizes(len(self.covariates.feature_names), doses, self.treatments.type_count)

    def covariates_of(self, table: pd.DataFrame) -> pd.DataFrame:
        if absent := [name for name in self.covariates.columns if name not in table.columns]:
            raise ValueError(f"the table lacks the covariate column {absent[0]!r}")
        return table[list(self.covariates.columns)]

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": self.columns,
            "covariates": self.covariates.to_json(),
            "treatments": asdict(self.treatments),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        covariates = CovariateCoding.from_json(stored["covariates"])
        return cls(stored["columns"], covariates, TreatmentCoding(**stored["treatments"]))


def _refuse_large(rows: int, features: int) -> None:
    if rows > MAX_ROWS or features > MAX_FEATURES or rows * features > MAX_VALUES:
        raise ValueError(
            f"the table has {rows:,} rows and {features:,} columns, counting one per category. "
            f"The limits are {MAX_ROWS:,} rows, {MAX_FEATURES:,} columns and {MAX_VALUES:,} values."
        )
