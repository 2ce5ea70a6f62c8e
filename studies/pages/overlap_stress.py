"""The report of `overlap_stress`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from studies.experiments.methods import CONSTANT, IBEX, style_of
from studies.pages import experiments as shared
from studies.pages.experiments import OUTCOME, TESTED, each_benchmark, labels, lowest, only
from studies.pages.paper_results import TABLE_4, spelt
from theorycheck.report import (
    SEED_BAND,
    Chart,
    Panel,
    Section,
    Table,
    draw_over_seeds,
    listing,
    number,
    span,
)
from theorycheck.report.terms import PAPER
from theorycheck.sweep import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

INTRODUCTION = [
    "A model can only learn the doses that its training rows received. In its Table 4, the paper "
    f"{PAPER} trains on doses from 0.2 to 0.8, and tests on all from 0 to 1. Here that is repeated "
    "with wider and narrower ranges, and with doses that the covariates all but determine.",
    "Real data never show these errors. So the study also asks whether this package's overlap "
    "check, which sees only the training rows' covariates and treatments, flags the places where "
    "they are large.",
]
GLOSSARY = {
    "Inside, outside": (
        "The error at the doses that a training row like this unit could have had, and at the "
        "others. Each is √MISE per unit of dose."
    ),
    "Near-deterministic": (
        "Each unit's dose lies in a window of width 0.1, placed by the leading principal component "
        "of its covariates. Every dose is common, but not for any one unit."
    ),
    "Flagged": "A pair of a test unit and a treatment that the overlap check calls unsupported.",
    **{term: meaning for term, meaning in shared.TERMS.items() if term != "Counterfactual RMSE"},
    **shared.CONSTANT_TERM,
}
_CHECKED = "the overlap check, on the test units' grid"
VARIABLES = shared.VARIABLES | {
    "condition": Variable("the doses of the training rows"),
    "dose": Variable("the dose, or the first of two"),
    "inside": Variable("error inside the true support", OUTCOME, TESTED),
    "outside": Variable("error outside the true support", OUTCOME, TESTED),
    "where_flagged": Variable("error where the check flags", OUTCOME, TESTED),
    "where_passed": Variable("error where it does not", OUTCOME, TESTED),
    "error_by_dose": Variable("root mean squared error at each dose", OUTCOME, TESTED),
    "flagged": Variable("share of pairs flagged", "1", _CHECKED),
    "flagged_inside": Variable("the same, inside the true support", "1", _CHECKED),
    "flagged_outside": Variable("the same, outside it", "1", _CHECKED),
    "flagged_worst": Variable("the same, of the tenth with the largest errors", "1", _CHECKED),
    "flagged_by_dose": Variable("the same, at each dose", "1", _CHECKED),
    "overlap_status": Variable("the check's verdict on the whole", "1", "from the training rows"),
}
_ERRORS = {"root_mise": "√MISE", "inside": "inside", "outside": "outside", "root_pe": "√PE"}
_PAPER_RANGE = "0.2 to 0.8"


def answer(cube: Dataset) -> str:
    runs = _models(cube)
    ratio = runs.outside.mean("seed") / runs.inside.mean("seed")
    return (
        f"At doses that rows like it never had, a unit's error is {span(ratio)} "
        f"times as large, and the overlap check flags {float(runs.flagged_outside.mean()):.0%} of "
        "those doses."
    )


def table_4(cube: Dataset) -> Section:
    findings, rows, tests = [], [], []
    compared = list(TABLE_4["inside"])
    complete = set(compared) <= set(labels(cube, "method"))
    for _, title, everything in each_benchmark(cube):
        runs = everything.sel(condition=_PAPER_RANGE)
        rows += [_paper_row(title, only(runs, each)) for each in labels(runs, "method")]
        if not complete:
            continue
        inside, outside = (only(runs[part], compared) for part in ("inside", "outside"))
        agreed = shared.beats_all(inside, IBEX) + shared.beats_all(outside, "SCIGAN")
        own = [
            row
            for part in (inside, outside)
            for row in shared.rows_of_tests(
                shared.paired_tests(part, IBEX), "method", benchmark=title, doses=str(part.name)
            )
        ]
        tests += own
        resolved = [
            f"{row['method']} is {row['verdict']} {row['doses']}"
            for row in own
            if row["verdict"] in ("better", "worse")
        ]
        findings.append(
            "The paper's conclusion, that IBEX is best inside the training range and SCIGAN "
            f"outside it, {shared.held(agreed, 2)} on {title}. Trained on {_PAPER_RANGE}, the "
            f"lowest error inside is that of {lowest(inside)}, and outside that of "
            f"{lowest(outside)}. {shared.against_ibex(resolved)}"
        )
    untested = f"The paper's conclusion is not tested: that needs {listing(compared)}."
    heading = f"Trained on doses from {_PAPER_RANGE}, beside the paper's Table 4 (TCGA)"
    tables = [Table("table_4", heading, rows, shared.SPREAD)]
    if tests:
        caption = f"A difference is the method's error less that of {IBEX}."
        tables.append(Table("tests", f"Paired tests against {IBEX}", tests, caption))
    return Section("The paper's test", findings or untested, tables=tables)


def conditions(cube: Dataset) -> Section:
    findings, charts, rows = [], [], []
    for name, title, runs in each_benchmark(cube):
        means = _models(runs)[["inside", "outside"]].mean("seed")
        ratio = means.outside / means.inside
        each = listing(
            f"{span(ratio.sel(condition=condition))} (doses {condition})"
            for condition in labels(runs, "condition")
        )
        findings.append(
            f"On {title}, the error outside the support, as a multiple of that inside it and from "
            f"method to method, is {each}."
        )
        findings += _against_the_constant(runs)
        panels = [
            Panel(
                f"Training doses: {condition}", partial(_draw, runs=runs.sel(condition=condition))
            )
            for condition in labels(runs, "condition")
        ]
        heading = f"On {title}, errors outside the support are {span(ratio)} times those inside"
        caption = f"{SEED_BAND} The darker the ground, the more units are flagged at that dose."
        charts.append(Chart(f"error_by_dose_{name}", heading, panels, caption, share_y=True))
        rows += [
            {"benchmark": title, "training doses": condition, "method": method}
            | {
                label: shared.mean_and_spread(only(runs[error].sel(condition=condition), method))
                for error, label in _ERRORS.items()
            }
            for condition in labels(runs, "condition")
            for method in labels(runs, "method")
        ]
    table = Table("errors", "Errors under each condition", rows, shared.SPREAD)
    return Section("Other ranges, and near-deterministic doses", findings, charts, [table])


def flags(cube: Dataset) -> Section:
    findings, rows = [], []
    for _, title, runs in each_benchmark(cube):
        own = [_flag_row(title, _models(runs).sel(condition=c)) for c in labels(runs, "condition")]
        rows += own
        findings += [
            f"On {title} with doses {row['training doses']}, the overlap check flags "
            f"{row['flagged outside']} of the pairs outside the true support, and "
            f"{row['flagged inside']} inside. It flags "
            f"{row['of the worst tenth']} of the tenth with the largest errors, against "
            f"{row['of all']} of all pairs. The error is {number(row['error if flagged'], 2)} "
            f"where it flags, and {number(row['error if not'], 2)} elsewhere."
            for row in own
        ]
    caption = (
        "Means over seeds and methods, without the constant. The last column counts the seeds at "
        "which the check's overall verdict is that overlap fails. That verdict asks whether units "
        "could have had each other's doses, so doses that nobody had do not count against it."
    )
    table = Table("flags", "What the overlap check flags", rows, caption)
    return Section("Does the overlap check warn?", findings, tables=[table])


def _against_the_constant(runs: Dataset) -> list[str]:
    findings = []
    for condition in labels(runs, "condition"):
        errors = runs.sel(condition=condition)
        ratio = errors[["root_mise", "inside"]].mean("seed")
        ratio = ratio / only(ratio, CONSTANT)
        for method in labels(ratio.where(ratio.root_mise > 1, drop=True), "method"):
            losses = int((only(errors.root_mise, method) > only(errors.root_mise, CONSTANT)).sum())
            findings.append(
                f"Trained on {condition}, {method} has a higher mean √MISE than a constant. It "
                f"loses at {losses} of {runs.sizes['seed']} seeds, and inside the support its "
                f"error is {float(only(ratio.inside, method)):.0%} of the constant's."
            )
    return findings


def _models(runs: Dataset) -> Dataset:
    return runs.drop_sel(method=CONSTANT) if runs.sizes["method"] > 1 else runs


def _paper_row(title: str, runs: Dataset) -> dict[str, Any]:
    method = str(runs.method.item())
    row: dict[str, Any] = {"benchmark": title, "method": method}
    for error, label in _ERRORS.items():
        row[label] = shared.mean_and_spread(runs[error])
        if error in TABLE_4:
            row[f"paper: {label}"] = spelt(TABLE_4[error].get(method))
    return row


def _flag_row(title: str, runs: Dataset) -> dict[str, Any]:
    shares = {
        "flagged outside": runs.flagged_outside,
        "flagged inside": runs.flagged_inside,
        "of the worst tenth": runs.flagged_worst,
        "of all": runs.flagged,
    }
    failing = int((runs.overlap_status == "fails").any("method").sum())
    return {
        "benchmark": title,
        "training doses": str(runs.condition.item()),
        **{label: f"{float(share.mean()):.0%}" for label, share in shares.items()},
        "error if flagged": float(runs.where_flagged.mean()),
        "error if not": float(runs.where_passed.mean()),
        "overlap fails": f"{failing} of {runs.sizes['seed']}",
    }


def _draw(ax: Axes, runs: Dataset) -> None:
    for method in labels(runs, "method"):
        draw_over_seeds(ax, only(runs.error_by_dose, method), style_of(method), method)
    ground = runs.flagged_by_dose.mean(["method", "seed"]).values[None]
    place = {"extent": (0, 1, 0, 1), "transform": ax.transAxes, "aspect": "auto", "zorder": 0}
    top = ax.get_ylim()[1]
    ax.imshow(ground, cmap="Greys", vmin=0, vmax=4, **place)  # type: ignore[arg-type]
    ax.set(xlim=(0, 1), ylim=(0, top), xlabel="dose", ylabel=f"RMSE ({OUTCOME})")


SECTIONS = [table_4, conditions, flags, shared.setting]
