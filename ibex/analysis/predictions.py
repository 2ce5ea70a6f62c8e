"""A user's rows as they were written, with predictions beside them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ibex.analysis.files import read_for_model
from ibex.estimator import DoseResponseRegressor
from theorycheck.risk import Goal
from theorycheck.tables import TableFile


def predictions(
    model: DoseResponseRegressor,
    file: TableFile,
    doses: list[str] | None,
    goal: Goal | None,
    confidence: float | None = None,
) -> pd.DataFrame:
    """Every row in order: at its own treatment if it names one, at `doses`, and at its best.

    With a `confidence`, each prediction at its own treatment or at a dose has limits beside it.
    """
    treatment = model.coding_.treatments.columns
    own = not (doses or goal) or _has(file, treatment)
    table = read_for_model(file, model, treatment if own else [])
    parts = [_at_own_treatment(model, table, confidence)] if own else []
    if doses:
        parts += _at_doses(model, table, doses, confidence)
    if goal:
        best = model.best_treatment(table, goal)
        outcome = _at_own_treatment(model, table.assign(**best))["predicted"]
        parts += [best.add_prefix("recommended_"), outcome.rename("predicted_at_recommended")]
    added = pd.concat(parts, axis=1)
    if len(clashes := added.columns.intersection(file.cells.columns)):
        raise ValueError(f"the table already has a column {clashes[0]!r}; rename or remove it")
    return pd.concat([file.cells, added], axis=1)


def _has(file: TableFile, columns: list[str]) -> bool:
    try:
        file.match(treatment=columns)
    except ValueError:
        return False
    return True


def _at_own_treatment(
    model: DoseResponseRegressor, table: pd.DataFrame, confidence: float | None = None
) -> pd.DataFrame:
    """Rows without a treatment stay empty."""
    treated = table.dropna(subset=model.coding_.treatments.columns)
    result = pd.DataFrame(columns=["predicted", "supported"], index=treated.index, dtype=float)
    if len(treated):
        result = result.assign(predicted=model.predict(treated), supported=model.supported(treated))
    if confidence and len(treated):
        result = result.join(model.predict_interval(treated, confidence).add_prefix("predicted_"))
    return result.reindex(table.index)


def _at_doses(
    model: DoseResponseRegressor, table: pd.DataFrame, doses: list[str], confidence: float | None
) -> Iterator[pd.DataFrame]:
    coding, doses = model.coding_.treatments, list(dict.fromkeys(doses))
    grid = [_parse(dose, coding.dose_columns) for dose in doses]
    outcomes, supported, *_ = model._surface(table, grid)
    for at, code in np.ndindex(outcomes.shape[1:]):
        if code in coding.rare:
            continue
        label = f"{coding.types[code]}_{doses[at]}" if coding.type_column else doses[at]
        columns = {"predicted": outcomes[:, at, code], "supported": supported[:, at, code]}
        if confidence:
            given: dict[str, Any] = dict(zip(coding.dose_columns, grid[at], strict=True))
            given |= {coding.type_column: coding.types[code]} if coding.type_column else {}
            limits = model.predict_interval(table.assign(**given), confidence)
            columns |= {f"predicted_{side}": limits[side].to_numpy() for side in limits}
        yield pd.DataFrame(columns, table.index).add_suffix(f"_at_{label}")


def _parse(dose: str, names: list[str]) -> list[float]:
    try:
        return [float(part) for part, _ in zip(dose.split(":"), names, strict=True)]
    except ValueError:
        raise ValueError(
            f"--doses takes numbers with a decimal point, separated by spaces, each of the form "
            f"{':'.join(names)}; {dose!r} is not one"
        ) from None
