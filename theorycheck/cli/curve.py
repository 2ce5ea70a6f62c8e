"""`theorycheck curve`."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from theorycheck.cli.options import AS_IT_IS, Columns, Reading


def curve(
    table: Path,
    /,
    *,
    treatment: str,
    outcome: str,
    covariates: Columns,
    contrast: list[tuple[str, str]] | None = None,
    among: str | None = None,
    by: str | None = None,
    groups: str | None = None,
    weights: str | None = None,
    lowest_dose: str | None = None,
    highest_dose: str | None = None,
    doses: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    confidence: float | None = None,
    reading: Reading = AS_IT_IS,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Estimate the mean outcome at each dose, adjusted for the covariates.

    Parameters
    ----------
    table
        A file with a row for each unit or visit.
    treatment
        The column of doses, or of the arms' labels.
    outcome
        The outcome column. Where it or the dose is empty, other rows are weighted to stand in.
    covariates
        What was known before the treatment. A quoted pattern such as 'lab_*' is allowed.
    contrast
        Two doses: the mean outcome at the second, minus that at the first. It may be repeated.
        Without it, the lower quartile of the doses is set against the upper, or each arm against
        each other.
    among
        Average over the rows of this arm alone, as for the effect on the treated; or with
        "supported", over the rows for which the first contrast's doses are supported.
    by
        A column whose labels each get a curve of their own.
    groups
        A column that names each row's unit, such as the patient of a visit.
    weights
        A column of sampling weights.
    lowest_dose
        A column with each row's lowest possible dose. It becomes a covariate.
    highest_dose
        A column with each row's highest possible dose. It becomes a covariate.
    doses
        Where to give the curve, if not at round doses across the middle 98% of those observed.
    confidence
        Of every interval and band, if not 0.95.
    seed
        Seeds the folds, the learners and the imputations.
    out
        A folder for the page, and for the curve, the contrasts and the balance table as CSV.
    overwrite
        Replace files in that folder that this command did not write.
    """
    from theorycheck.cli.curve_report import FILES, CurveReport
    from theorycheck.core.outputs import Outputs
    from theorycheck.tables import read_roles

    outputs = out and Outputs(out, "curve", FILES, inputs=[table], overwrite=overwrite)
    if outputs:
        outputs.check()
    data = read_roles(
        reading.open(table),
        required=[],
        arms=True,
        treatment=treatment,
        outcome=outcome,
        covariates=covariates,
        by=by,
        groups=groups,
        weights=weights,
        lowest_dose=lowest_dose,
        highest_dose=highest_dose,
    )
    report = CurveReport.fit(data, doses, contrast or [], among, confidence, seed)
    page = report.page(table.name)
    findings = [finding for section in page.sections for finding in section.findings]
    for paragraph in [*page.alerts, page.lead_sentence, *findings, page.introduction[-1]]:
        print(textwrap.fill(paragraph, 96), end="\n\n")
    if outputs:
        with outputs.writing() as folder:
            report.save(page, folder)
        print(f"Wrote {outputs.folder / FILES[0]}", file=sys.stderr)
    else:
        print("Give --out FOLDER for the page and the curve as CSV.", file=sys.stderr)
