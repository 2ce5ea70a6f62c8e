"""The report of `treatment_bias`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from studies.experiments.methods import CONSTANT, IBEX, style_of
from studies.pages import experiments as shared
from studies.pages.experiments import METRICS, each_benchmark, having, labels, lowest, only
from studies.pages.paper_results import DATA_SETS, TABLES_1_AND_2, spelt
from theorycheck.report import (
    SEED_BAND,
    Chart,
    Panel,
    Section,
    Table,
    draw_over_seeds,
    number,
    span,
)
from theorycheck.report.terms import PAPER
from theorycheck.sweep import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataArray, Dataset

INTRODUCTION = [
    "The more closely doses follow each unit's best dose, the less the data say about other doses. "
    f"In its Fig. 3, the paper {PAPER} raises that bias from 0 to 10, and reports that its model, "
    "IBEX, keeps low errors throughout. Here the sweep is repeated, with the same surfaces and "
    "test units at every bias."
]
GLOSSARY = {
    "Bias": "Doses are Beta, with α = 1 + bias and the best dose as mode. At 0 they are uniform.",
    **shared.TERMS,
    **shared.CONSTANT_TERM,
}
VARIABLES = shared.VARIABLES | {"bias": Variable("α − 1 of the doses' Beta law")}
_HEADLINE = ("root_mise", "root_pe")


def answer(cube: Dataset) -> str:
    methods = [name for name in labels(cube, "method") if name != CONSTANT]
    if IBEX not in methods or len(methods) < 2:
        return ""
    errors = [runs[metric] for _, _, runs in each_benchmark(cube) for metric in _HEADLINE]
    wins = sum(shared.beats_all(only(each.isel(bias=-1), methods), IBEX) for each in errors)
    curves = only(cube.root_mise, IBEX).mean("seed")
    growth = span(curves.isel(bias=-1) / curves.isel(bias=0))
    return (
        f"{shared.verdict(wins, len(errors))}: at the strongest bias IBEX has the lowest error in "
        f"{wins} of {len(errors)} comparisons, and its curves are {growth} times as far from the "
        "truth as without bias."
    )


def conclusion(cube: Dataset) -> Section:
    methods = [name for name in labels(cube, "method") if name != CONSTANT]
    if IBEX not in methods or len(methods) < 2:
        finding = f"The paper's conclusion is not tested: that needs {IBEX} and another method."
        return Section("The paper's conclusion", finding)
    strongest, findings, rows, wins = labels(cube, "bias")[-1], [], [], []
    for _, title, runs in each_benchmark(cube):
        for metric in _HEADLINE:
            values = only(runs[metric].sel(bias=strongest), methods)
            tests = shared.paired_tests(values, IBEX)
            rows += shared.rows_of_tests(tests, "method", benchmark=title, metric=METRICS[metric])
            wins.append(shared.beats_all(values, IBEX))
            first, *_, last = map(number, only(runs[metric], IBEX).mean("seed"))
            resolved = [
                f"{method} is {verdict}"
                for verdict in ("better", "worse")
                for method in having(tests, verdict)
            ]
            findings.append(
                f"On {title}, the {METRICS[metric]} of {IBEX} goes from {first} without bias to "
                f"{last} at bias {strongest:g}. There the lowest is that of {lowest(values)}. "
                f"{shared.against_ibex(resolved)}"
            )
    verdict = (
        "The paper's conclusion, that IBEX keeps the lowest errors under strong bias, "
        f"{shared.held(sum(wins), len(wins))} here: at bias {strongest:g}, {IBEX} has the lowest "
        f"mean of {len(methods)} methods in {sum(wins)} of {len(wins)} comparisons."
    )
    caption = (
        f"Two-sided paired t-tests over seeds. A difference is the method's error less that of "
        f"{IBEX}, and Holm's correction covers the methods of one benchmark and metric."
    )
    table = Table("tests", f"Paired tests at bias {strongest:g}", rows, caption)
    return Section("The paper's conclusion", [verdict, *findings], tables=[table])


def curves(cube: Dataset) -> Section:
    charts = []
    for name, title, runs in each_benchmark(cube):
        panels = [
            Panel("", partial(_draw, values=runs[metric], label=label))
            for metric, label in METRICS.items()
        ]
        heading = (
            f"On {title}, √MISE is lowest for {lowest(runs.root_mise.isel(bias=0))} without bias, "
            f"and for {lowest(runs.root_mise.isel(bias=-1))} at the strongest"
        )
        charts.append(Chart(f"bias_{name}", heading, panels, SEED_BAND))
    caption = (
        f"{shared.SPREAD} The paper prints no numbers for Fig. 3, so its column is from Tables 1 "
        "and 2, at its usual bias and on its own data."
    )
    tables = [
        Table(metric, f"{METRICS[metric]} at each bias", _rows(cube, metric), caption)
        for metric in _HEADLINE
    ]
    return Section("Error against bias", charts=charts, tables=tables)


def _rows(cube: Dataset, metric: str) -> list[dict[str, Any]]:
    rows = []
    for name, title, runs in each_benchmark(cube):
        for method in labels(runs, "method"):
            values, paper = (
                only(runs[metric], method),
                TABLES_1_AND_2[metric, name].get(method),
            )
            errors = {
                f"bias {bias:g}": shared.mean_and_spread(values.sel(bias=bias))
                for bias in labels(runs, "bias")
            }
            beside = paper and f"{spelt(paper)} ({DATA_SETS[name]})"
            rows.append({"benchmark": title, "method": method, **errors, "paper": beside})
    return rows


def _draw(ax: Axes, values: DataArray, label: str) -> None:
    for method in labels(values, "method"):
        draw_over_seeds(ax, only(values, method), style_of(method), method)
    ax.set(xlabel="bias", ylabel=f"{label} ({shared.OUTCOME})", ylim=(0, None))


SECTIONS: list[Callable[[Dataset], Section]] = [
    conclusion,
    curves,
    partial(shared.setting, own_assignment=True),
]
