"""Auditing a representation that a user has saved as columns of a table."""

from dataclasses import replace

import pandas as pd

from theorycheck.auditing.result import Audit
from theorycheck.auditing.run import audit_representation
from theorycheck.covariates import as_numbers
from theorycheck.tables import RowCount, TableFile, drop_incomplete


def audit_table(
    file: TableFile,
    *,
    representation: list[str],
    covariates: list[str] | None,
    treatment: list[str],
    treatment_type: str | None,
    outcome: str | None,
    prediction: str | None,
    loss_cap: float | None,
    seed: int,
) -> tuple[Audit, RowCount]:
    """The audit of the rows that have a treatment and an outcome, and the count of those rows."""
    roles = {
        "treatment": treatment,
        "treatment_type": treatment_type,
        "outcome": outcome,
        "prediction": prediction,
    }
    # Matched apart, because z may repeat columns of x, as it does for the identity encoder.
    names = file.match(**roles, covariates=covariates)
    names |= file.match(**roles, representation=representation)
    for role in ("treatment_type", "outcome", "prediction"):
        if len(names[role]) > 1:
            raise ValueError(f"{role} must be one column, not {', '.join(names[role])}")

    required = [*names["treatment"], *names["treatment_type"], *names["outcome"]]
    table, count = drop_incomplete(file.read(required, text=names["treatment_type"]), required)
    kept = replace(file, cells=file.cells.loc[table.index])

    def numbers(role: str) -> pd.DataFrame | None:
        return _complete_numbers(kept.read(names[role])) if names[role] else None

    result = audit_representation(
        z=numbers("representation"),
        t=numbers("treatment"),
        x=kept.read(names["covariates"]) if covariates else None,
        prediction=numbers("prediction"),
        y=numbers("outcome"),
        loss_cap=loss_cap,
        seed=seed,
        treatment_type=table[names["treatment_type"]] if treatment_type else None,
    )
    return replace(result, settings=result.settings | {"rows_dropped": count.dropped}), count


def _complete_numbers(table: pd.DataFrame) -> pd.DataFrame:
    for name, column in table.items():
        if column.isna().any():
            raise ValueError(f"column {name!r} has no value in row {column.isna().idxmax()}")
    return table.apply(as_numbers)
