"""`theorycheck compare`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from theorycheck.cli.options import AS_IT_IS, Columns, Reading


def compare(
    table: Path,
    /,
    *,
    treatment: Columns,
    outcome: str,
    covariates: Columns,
    models: Columns,
    treatment_type: str | None = None,
    groups: str | None = None,
    weights: str | None = None,
    on: Literal["effects", "outcomes"] = "effects",
    goal: Literal["max", "min"] | None = None,
    confidence: float | None = None,
    reading: Reading = AS_IT_IS,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Say which model is better, and whether each one's effects are real.

    Parameters
    ----------
    table
        Rows that none of the models was trained on.
    treatment
        The dose columns, or one column of the arms' labels.
    outcome
        The observed outcome.
    covariates
        All that the models read, and every confounder. A quoted pattern such as 'lab_*' is allowed.
    models
        Each a saved model, a folder of `ibex fit`, or a function as module:object. A function gets
        the covariates as a DataFrame, the treatment, and its type if there is one.
    treatment_type
        The column that says which treatment each dose is of.
    groups
        The column that names each row's unit, if rows repeat units.
    weights
        A column of sampling weights.
    on
        Rank by the error in the effects, or by that in the outcomes.
    goal
        Also ask whether recommended treatments give a higher, or a lower, outcome.
    confidence
        Of every interval, if not 0.95.
    seed
        Seeds the folds and the learners.
    out
        A folder for the page, and for the figures as CSV.
    overwrite
        Replace files in that folder that this command did not write.
    """
    from theorycheck.auditing.comparing.page import comparison_outputs, write_comparison
    from theorycheck.auditing.comparing.run import compare_models
    from theorycheck.core.confidence import CONFIDENCE
    from theorycheck.core.plugins import load_named
    from theorycheck.tables import read_roles

    outputs = out and comparison_outputs(out, overwrite, [table])
    if outputs:
        outputs.check()
    saved = [name for name in models if ":" not in name or Path(name).exists()]
    functions = {name: _saved(Path(name)) for name in saved}
    functions |= load_named([name for name in models if name not in saved], "--models")
    data = read_roles(
        reading.open(table),
        arms=True,
        treatment=treatment,
        treatment_type=treatment_type,
        outcome=outcome,
        covariates=covariates,
        groups=groups,
        weights=weights,
    )
    print(data.count, file=sys.stderr)
    t = data["treatment"]
    result = compare_models(
        functions,
        data["covariates"],
        t.iloc[:, 0] if t.shape[1] == 1 else t,
        data["outcome"],
        on,
        goal=goal,
        confidence=CONFIDENCE if confidence is None else confidence,
        seed=seed,
        **{role: data[role] for role in ("treatment_type", "groups", "weights")},
    )
    print(result)
    if outputs:
        print(f"Wrote {write_comparison(result, outputs)}", file=sys.stderr)


def _saved(path: Path) -> Callable[..., Any]:
    """ibex is a plug-in here, since it builds on this package."""
    import pandas as pd

    from theorycheck.core.plugins import load

    if not path.exists():
        raise ValueError(f"--models takes files, folders and module:object, and {path} is none")
    model = load("ibex:load", "--models")(path)
    return lambda *columns: model.predict(pd.concat(columns, axis=1))
