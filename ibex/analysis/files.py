"""The files that the commands read, and the folder that `ibex fit` writes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from theorycheck.covariates import as_numbers
from theorycheck.tables import RowCount, TableFile, drop_incomplete

if TYPE_CHECKING:
    from ibex.estimator import DoseResponseRegressor

CURVE_FILE = "average_curve.csv"
_OUTPUTS = ("model.safetensors", "index.html", CURVE_FILE)


@dataclass(frozen=True)
class Observations:
    """The rows that have a treatment and an outcome. `table` leaves the outcome out."""

    table: pd.DataFrame
    y: pd.Series
    doses: list[str]
    type_column: str | None
    count: RowCount

    @property
    def x(self) -> pd.DataFrame:
        return self.table.drop(columns=[*self.doses, *filter(None, [self.type_column])])


def claim_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that cannot be written or would lose a file."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"cannot write to {folder}: {nearest} is not a writable folder")
    taken = [name for name in _OUTPUTS if (folder / name).exists()]
    if taken and not overwrite:
        raise ValueError(f"{folder} already holds {taken[0]}; give another --out, or --overwrite")


def read_for_fit(
    file: TableFile, doses: list[str], type_column: str | None, outcome: str, covariates: list[str]
) -> Observations:
    names = file.match(
        treatment=doses, treatment_type=type_column, outcome=outcome, covariates=covariates
    )
    for role in ("treatment_type", "outcome"):
        if len(names[role]) > 1:
            raise ValueError(f"{role} must be one column, not {', '.join(names[role])}")
    columns = [name for role in names.values() for name in role]
    table = file.read(columns, text=names["treatment_type"])
    type_column = names["treatment_type"][0] if type_column else None
    return _complete(table, names["treatment"], type_column, names["outcome"][0])


def read_for_model(
    file: TableFile, model: "DoseResponseRegressor", others: list[str]
) -> pd.DataFrame:
    """The model's covariates and these other columns. What was text in training is text here."""
    if not hasattr(model, "feature_names_in_"):
        raise ValueError("the model was fitted to an array, so it cannot find columns by name")
    covariates, type_column = model.coding_.covariates, model.coding_.treatments.type_column
    text = covariates.text_columns + [name for name in others if name == type_column]
    return file.read([*covariates.columns, *others], text=text)


def read_for_audit(
    file: TableFile, model: "DoseResponseRegressor", outcome: str | None
) -> Observations:
    outcome, treatments = outcome or model.outcome_name_, model.coding_.treatments
    if outcome is None:
        raise ValueError("the model does not know its outcome's name; give --outcome")
    found = file.match(outcome=outcome, treatment=treatments.columns)["outcome"]
    if len(found) > 1:
        raise ValueError(f"outcome must be one column, not {', '.join(found)}")
    table = read_for_model(file, model, [*treatments.columns, *found])
    return _complete(table, treatments.dose_columns, treatments.type_column, found[0])


def _complete(
    table: pd.DataFrame, doses: list[str], type_column: str | None, outcome: str
) -> Observations:
    table = table.assign(**{name: as_numbers(table[name]) for name in [*doses, outcome]})
    table, count = drop_incomplete(table, [*doses, *filter(None, [type_column]), outcome])
    if table[outcome].nunique() == 1:
        raise ValueError(f"the outcome {outcome!r} is the same in every row that can be used")
    return Observations(table.drop(columns=outcome), table[outcome], doses, type_column, count)
