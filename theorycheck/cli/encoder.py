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
    groups: str | None = None,
    loss_cap: float | None = None,
    reading: Reading = AS_IT_IS,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Certify a model's counterfactual error, and check the bounds' conditions for its encoder.

    Parameters
    ----------
    table
        Rows that the encoder was not trained on.
    treatment
        The dose columns. Wherever several are allowed, a quoted pattern such as 'z?' is too.
    representation
        The columns of z, the encoder's output.
    covariates
        The columns of x, the encoder's input. Without them, what z has lost is not measured.
    treatment_type
        The column that says which treatment each dose is of.
    outcome
        The observed outcome. With --prediction, it adds the certificate.
    prediction
        The model's prediction of the outcome at the observed treatment.
    groups
        The column that names each row's unit, if rows repeat units.
    loss_cap
        A known limit on the squared error.
    seed
        Seeds the splits and permutations.
    out
        A folder for the page, the cube, the JSON and the text.
    overwrite
        Replace files in that folder that no audit wrote.
    json
        Print JSON instead of text.
    """
    from theorycheck.auditing import audit_representation
    from theorycheck.auditing.folder import audit_outputs
    from theorycheck.tables import read_roles

    if (outcome is None) != (prediction is None):
        raise ValueError("--outcome and --prediction must be given together")
    if out is not None:
        audit_outputs(out, overwrite, [table]).check()
    data = read_roles(
        reading.open(table),
        arms=True,
        treatment=treatment,
        treatment_type=treatment_type,
        outcome=outcome,
        prediction=prediction,
        covariates=covariates,
        representation=representation,
        groups=groups,
    )
    result = audit_representation(
        z=data["representation"],
        t=data["treatment"],
        x=data["covariates"],
        prediction=data["prediction"],
        y=data["outcome"],
        loss_cap=loss_cap,
        seed=seed,
        treatment_type=data["treatment_type"],
        groups=data["groups"],
    )
    result.settings["rows_dropped"] = data.count.dropped
    print(data.count, file=sys.stderr)
    print(json_format.dumps(result.to_json(), indent=2) if json else result)
    if out is not None:
        print(f"Wrote {result.save(out, overwrite=overwrite)}", file=sys.stderr)
