"""`theorycheck audit`."""

import json as json_format
import sys
from pathlib import Path

from theorycheck.cli.options import AS_IT_IS, Columns, OptionalColumns, Reading


def audit(
    table: Path,
    /,
    *,
    treatment: Columns,
    representation: Columns,
    covariates: OptionalColumns = None,
    treatment_type: str | None = None,
    outcome: str | None = None,
    prediction: str | None = None,
    loss_cap: float | None = None,
    reading: Reading = AS_IT_IS,
    seed: int = 0,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Check the conditions of the counterfactual bounds for an encoder's representation.

    Parameters
    ----------
    table
        Rows that the encoder was not trained on: delimited text, Excel, Parquet or Stata.
    treatment
        The dose columns. Wherever several are allowed, a quoted pattern such as 'z?' is too.
    representation
        The columns of z, the encoder's output.
    covariates
        The columns of x, the encoder's input. Without them, what z has lost is not measured.
    treatment_type
        The column that says which treatment each dose is of.
    outcome
        The observed outcome. With --prediction, it adds the counterfactual error's interval.
    prediction
        The model's prediction of the outcome at the observed treatment.
    loss_cap
        A known limit on the squared error.
    seed
        Seeds the splits and permutations.
    out
        A folder for the page, the cube, the JSON and the text.
    json
        Print JSON instead of text.
    """
    from theorycheck.auditing.folder import check_folder
    from theorycheck.auditing.table import audit_table

    if (outcome is None) != (prediction is None):
        raise ValueError("--outcome and --prediction must be given together")
    if out is not None:
        check_folder(out)
    result, count = audit_table(
        reading.open(table),
        representation=representation,
        covariates=covariates,
        treatment=treatment,
        treatment_type=treatment_type,
        outcome=outcome,
        prediction=prediction,
        loss_cap=loss_cap,
        seed=seed,
    )
    print(count, file=sys.stderr)
    print(json_format.dumps(result.to_json(), indent=2) if json else result)
    if out is not None:
        print(f"Wrote {result.save(out)}", file=sys.stderr)
