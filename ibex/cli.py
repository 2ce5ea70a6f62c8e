"""The `ibex` command."""

import json as json_format
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from theorycheck.cli.options import Columns
from theorycheck.core.terminal import run_command

app = App(
    name="ibex",
    help="Estimate dose-response curves from a table, and see how far to trust them.",
    default_parameter=Parameter(negative=()),
)
Goal = Literal["max", "min"] | None


@app.command
def fit(
    table: Path,
    /,
    *,
    treatment: Columns,
    outcome: str,
    covariates: Columns,
    treatment_type: str | None = None,
    goal: Goal = None,
    cs_weight: float | None = None,
    steps: int | None = None,
    device: str = "cpu",
    sheet: str | None = None,
    seed: int = 0,
    out: Path = Path("ibex-model"),
    overwrite: bool = False,
) -> None:
    """Fit a model, and write it with a page that says how far to trust it.

    Parameters
    ----------
    table
        Delimited text, Excel, Parquet or Stata.
    treatment
        The dose columns. Wherever several are allowed, a quoted pattern such as 'gene_*' is too.
    outcome
        The outcome column.
    covariates
        What was known before treatment. Leave out identifiers, and anything measured afterwards.
    treatment_type
        The column that says which treatment each dose is of.
    goal
        Whether a high or a low outcome is good. Without it, nothing is recommended.
    cs_weight
        Fixes the weight of the balance penalty, which is otherwise chosen by held-out error.
    steps
        Training steps for each candidate; by default 400 to 3,000, by the table's size.
    device
        The torch device to train on.
    sheet
        The sheet of a workbook, if it is not the first that holds a table.
    seed
        Seeds the folds and the training.
    out
        The folder for model.safetensors, index.html and average_curve.csv.
    overwrite
        Replace those files if the folder already holds them.
    """
    from ibex.analysis.files import claim_folder, read_for_fit
    from theorycheck.tables import open_table

    claim_folder(out, overwrite)
    data = read_for_fit(
        open_table(table, sheet=sheet), treatment, treatment_type, outcome, covariates
    )

    from ibex.analysis.page import write_analysis
    from ibex.model import IBEX

    model = IBEX(
        data.doses,
        data.type_column,
        cs_weight="auto" if cs_weight is None else cs_weight,
        steps="auto" if steps is None else steps,
        device=device,
        random_state=seed,
        verbose=True,
    )
    out.mkdir(parents=True, exist_ok=True)
    model.fit(data.table, data.y).set_params(verbose=None).save(out)
    print(f"Saved the model in {out}. Drawing its page.", file=sys.stderr)
    print(*write_analysis(model, data, goal, seed, table.name, out), sep="\n\n")
    print(f"Wrote {out / 'index.html'}", file=sys.stderr)


@app.command
def predict(
    model: Path,
    table: Path,
    /,
    *,
    doses: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    goal: Goal = None,
    sheet: str | None = None,
    out: Path | None = None,
) -> None:
    """Copy a table as CSV, with predictions beside each row and unsupported doses marked.

    Parameters
    ----------
    model
        The folder that `ibex fit` wrote, or a model file.
    table
        Rows with the model's covariates. A row that names a treatment is also predicted at it.
    doses
        Doses to predict every row at. For a treatment of several doses, join them with a colon,
        as in 10:0.5.
    goal
        Recommend each row's supported treatment with the highest or lowest outcome.
    sheet
        The sheet of a workbook, if it is not the first that holds a table.
    out
        A CSV file to write, in place of standard output.
    """
    if out is not None and out.exists() and table.exists() and out.samefile(table):
        raise ValueError(f"--out would replace the input table {table}; name another file")
    if out is not None and (out.suffix.lower() != ".csv" or out.is_dir()):
        raise ValueError(f"--out must name a .csv file, not {out}")

    from ibex.analysis.predictions import predictions
    from ibex.loading import load
    from theorycheck.core.files import write_text
    from theorycheck.report import csv_text
    from theorycheck.tables import open_table

    text = csv_text(predictions(load(model), open_table(table, sheet=sheet), doses, goal))
    if out is None:
        sys.stdout.write(text)
    else:
        write_text(out, text)
        print(f"Wrote {out}", file=sys.stderr)


@app.command
def audit(
    model: Path,
    table: Path,
    /,
    *,
    outcome: str | None = None,
    loss_cap: float | None = None,
    sheet: str | None = None,
    seed: int = 0,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Check the conditions of the error bounds for each member of a model.

    Parameters
    ----------
    model
        The folder that `ibex fit` wrote, or a model file.
    table
        Training rows, new rows or both. A member is audited only on rows that it never saw.
    outcome
        The outcome column, if its name is not the one that the model was fitted with.
    loss_cap
        A known limit on the squared error.
    sheet
        The sheet of a workbook, if it is not the first that holds a table.
    seed
        Seeds the splits and permutations.
    out
        A folder for the page, the cube, the JSON and the text.
    json
        Print JSON instead of text.
    """
    from ibex.analysis.files import read_for_audit
    from ibex.loading import load
    from theorycheck.auditing.folder import check_folder
    from theorycheck.tables import open_table

    if out is not None:
        check_folder(out)
    fitted = load(model)
    data = read_for_audit(open_table(table, sheet=sheet), fitted, outcome)
    print(data.count, file=sys.stderr)
    result = fitted.audit(data.table, data.y, loss_cap, seed)
    print(json_format.dumps(result.to_json(), indent=2) if json else result)
    if out is not None:
        print(f"Wrote {result.save(out)}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(app, arguments)
