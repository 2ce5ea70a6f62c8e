"""The page that `ibex fit` writes."""

from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ibex.analysis.curves import average_section, individual_section, trace_curves
from ibex.analysis.files import CURVE_FILE, Observations
from ibex.estimator import DoseResponseRegressor
from theorycheck.auditing.page import GLOSSARY, balance_section, overlap_section
from theorycheck.auditing.result import IGNORABILITY
from theorycheck.causal.learners.ridge import wide_ridge
from theorycheck.causal.support import MIN_ROWS, overlap
from theorycheck.core.files import write_text
from theorycheck.covariates import CovariateCoding
from theorycheck.report import Chart, Page, Panel, Section, Table, colour, csv_text, listing, number
from theorycheck.risk import Goal

_NAMES_SHOWN = 20
_SUPPORTED = "A treatment is supported for a row if rows like it did receive that treatment."


def write_analysis(
    model: DoseResponseRegressor,
    data: Observations,
    goal: Goal | None,
    seed: int,
    source: str,
    folder: Path,
) -> list[str]:
    """Write the page and the average curve, and return what the page finds."""
    outcome, curves = str(data.y.name), trace_curves(model, data, seed)
    sections = [
        _fit_section(model, data),
        average_section(curves, outcome),
        individual_section(curves, outcome),
        _recommendation_section(model, data, goal),
        *_overlap_sections(data, seed),
        _audit_section(model, data, seed),
    ]
    names = list(data.x.columns)
    more = [f"{len(names) - _NAMES_SHOWN:,} more"] if len(names) > _NAMES_SHOWN else []
    page = Page(
        f"How {outcome} responds to {listing(model.coding_.treatments.columns)}",
        [f"From {source}, adjusted for {listing(names[:_NAMES_SHOWN] + more)}."],
        sections,
        alerts=[IGNORABILITY],
        glossary={"Supported": _SUPPORTED, **GLOSSARY},
        provenance={"Seed": str(seed), "Version": f"theorycheck {version('theorycheck')}"},
    )
    page.save(folder, companions=False)
    write_text(folder / CURVE_FILE, csv_text(pd.concat(curve.average() for curve in curves)))
    return [*(finding for section in sections for finding in section.findings), IGNORABILITY]


def _fit_section(model: DoseResponseRegressor, data: Observations) -> Section:
    linear, constant = _linear_error(data), float(data.y.std())
    errors = {"IBEX": model.held_out_rmse_, "Linear model": linear, "Constant": constant}
    verdict = (
        f"Held-out RMSE is {number(model.held_out_rmse_, 4)}, against {number(linear, 4)} for a "
        f"linear model and {number(constant, 4)} for a constant."
    )
    if model.held_out_rmse_ > 0.98 * min(linear, constant):
        verdict += " The network has found little that they miss, so distrust individual curves."
    rows = [
        {
            "Model": name,
            "Held-out RMSE": error,
            "R²": 1 - (error / constant) ** 2,
        }
        for name, error in errors.items()
    ]
    gaps = data.x.isna().sum()
    gaps = gaps[gaps > 0].sort_values(ascending=False)[:_NAMES_SHOWN]
    kept = listing(f"{name} ({count:,})" for name, count in gaps.items())
    trials = model.selection_.trials.rename(columns={"held_out_rmse": "held-out RMSE"})
    return Section(
        "The rows and the fit",
        findings=[str(data.count), verdict],
        text=[
            *[f"Rows with gaps in covariates were kept: {kept}."] * (len(gaps) > 0),
            str(model.selection_),
        ],
        tables=[
            Table("errors", "Error on rows that were held out", rows),
            Table("candidates", "The candidates", trials, "Each was kept at its best step."),
        ],
        method=(
            "Each row is predicted by a model that was fitted without it: one member of the "
            "ensemble, or a leave-one-out ridge regression on the covariates and treatment. These "
            "errors also chose each model's settings, which flatters both a little."
        ),
    )


def _linear_error(data: Observations) -> float:
    """The leave-one-out RMSE of a ridge regression on the covariates and the treatment."""
    x = CovariateCoding.fit(data.table).transform(data.table, np.float32)
    x -= x.mean(axis=0)
    y = (data.y - data.y.mean()).to_numpy()[:, None]
    return float(np.mean((y - wide_ridge(x, y).held_out) ** 2) ** 0.5)


def _recommendation_section(
    model: DoseResponseRegressor, data: Observations, goal: Goal | None
) -> Section:
    title = "Recommended treatments"
    if goal is None:
        return Section(title, text="Nothing is recommended without --goal max or --goal min.")
    best = model.best_treatment(data.table, goal).dropna()
    if best.empty:
        return Section(title, findings="No treatment is supported for any row.")
    rows = data.table.loc[best.index]
    change = model.effect(rows, rows[best.columns], best).mean()
    headline = (
        f"The model expects its recommendations to {'raise' if change > 0 else 'lower'} "
        f"{data.y.name} by {number(abs(change))} on average"
    )
    finding = (
        f"{headline}. That is optimistic, because they are chosen from its own estimates. "
        f"{len(best):,} of {len(data.table):,} rows have a supported treatment."
    )
    panels = [Panel(name, partial(_draw_doses, rows[name], best[name])) for name in data.doses]
    by_type = best.groupby(data.type_column) if data.type_column else [("", best)]
    summary = [
        {
            "Dose": f"{label} {name}".strip(),
            "Rows": len(group),
            **{f"{share:.0%} quantile": group[name].quantile(share) for share in (0.1, 0.5, 0.9)},
        }
        for label, group in by_type
        for name in data.doses
    ]
    caption = (
        "Each row's best treatment among those supported for it. Where a curve is still improving "
        "at the edge of the support, that edge is recommended. ibex predict lists every row."
    )
    return Section(
        title,
        findings=finding,
        charts=[Chart("recommended", headline, panels, caption)],
        tables=[Table("recommended", "The recommended doses", summary)],
    )


def _draw_doses(received: pd.Series, recommended: pd.Series, ax: Axes) -> None:
    edges = np.histogram_bin_edges([*received, *recommended], 30).tolist()
    ax.hist(received, edges, color=colour(1), alpha=0.6, label="Received")
    ax.hist(recommended, edges, color=colour(0), alpha=0.6, label="Recommended")
    ax.set(xlabel=str(received.name), ylabel="Rows")


def _overlap_sections(data: Observations, seed: int) -> list[Section]:
    if len(data.table) < MIN_ROWS:
        return [Section("Overlap", findings=f"Overlap cannot be judged on under {MIN_ROWS} rows.")]
    types = data.table[data.type_column] if data.type_column else None
    result = overlap(data.x, data.table[data.doses], types, seed)
    return [overlap_section(result), balance_section(result)]


def _audit_section(model: DoseResponseRegressor, data: Observations, seed: int) -> Section:
    if min(map(len, model.unseen_rows(data.table, data.y))) < MIN_ROWS:
        reason = f"The model was not audited: each member needs {MIN_ROWS} rows that it never saw."
        return Section("Audit", findings=reason)
    section = model.audit(data.table, data.y, seed=seed).section()
    scope = (
        "These are the conditions of theoretical bounds on a network's error. The doubly robust "
        "band needs only overlap and ignorability."
    )
    power = "Each member is judged on its own fold, so this finds less than all rows would."
    findings = [f"{section.findings[0]} {power}"]
    return replace(section, findings=findings, text=[scope, *section.text])
