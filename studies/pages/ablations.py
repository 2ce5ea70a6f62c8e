"""The report of `ablations`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from studies.experiments.methods import IBEX
from studies.pages import experiments as shared
from studies.pages.experiments import METRICS, each_benchmark, having, labels
from studies.pages.paper_results import TABLE_3, spelt
from theorycheck.report import Chart, Panel, Section, Table, listing, number
from theorycheck.report.terms import PAPER

if TYPE_CHECKING:
    from xarray import Dataset

INTRODUCTION = [
    f"IBEX, from the paper {PAPER}, adds two penalties to its squared error: a Cauchy–Schwarz (CS) "
    "penalty on the dependence between representation and dose, and a bottleneck on the "
    "representation's size. Its Table 3 reports that each helps, and both together most. Here "
    "each is removed in turn, and so are the network's attention and its spline of the dose."
]
GLOSSARY = {
    **shared.TERMS,
    "Full": f"{IBEX} as it is. Every other variant differs from it as its name says.",
    "Whitened CS": (
        "The CS penalty as this package's default has it. The paper's form, with kernels of width "
        "1, has next to no gradient where the representation's rows lie much further apart."
    ),
    "Weights of Table 3": (
        "CS weight 0.01 and bottleneck weight 0.1, as the caption of that table has them. The "
        "paper's Table 6 gives those of the full model."
    ),
}
_PENALISED = ["full", "bottleneck only", "CS only"]


def answer(cube: Dataset) -> str:
    parts = {
        "CS penalty": "bottleneck only",
        "bottleneck": "CS only",
        "attention": "no attention",
        "spline of the dose": "no spline",
    }
    missed = {
        variant
        for _, _, runs in each_benchmark(cube)
        for metric in METRICS
        for variant in having(shared.paired_tests(runs[metric], "full"), "worse")
    }
    helping = [f"the {part}" for part, variant in parts.items() if variant in missed]
    others = [f"the {part}" for part, variant in parts.items() if variant not in missed]
    if not helping:
        return "None of IBEX's four parts helps significantly: its errors are alike without each."
    rest = f"; {listing(others)} can each be removed at no significant cost" if others else ""
    return f"IBEX needs {listing(helping)}{rest}."


def conclusion(cube: Dataset) -> Section:
    findings = []
    for _, title, runs in each_benchmark(cube):
        helped, harmed = [], []
        for metric in TABLE_3:
            values = runs[metric].sel(variant=["no penalty", *_PENALISED])
            tests = shared.paired_tests(values, "no penalty")
            helped += [f"{each} in {METRICS[metric]}" for each in having(tests, "better")]
            harmed += [f"{each} in {METRICS[metric]}" for each in having(tests, "worse")]
        total, means = len(TABLE_3) * len(_PENALISED), runs.mean("seed")
        with_and_without = "; ".join(
            f"{name} is {number(means[metric].sel(variant='full'))} with both penalties and "
            f"{number(means[metric].sel(variant='no penalty'))} with neither"
            for metric, name in METRICS.items()
        )
        shift = runs.root_mise.sel(variant="full") - runs.root_mise.sel(variant="bottleneck only")
        findings += [
            "The paper's conclusion, that each penalty lowers the error, "
            f"{shared.held(len(helped), total)} on {title}. Against no penalty, {len(helped)} of "
            f"{total} comparisons show a significant gain{_which(helped)}, and {len(harmed)} a "
            f"significant loss{_which(harmed)}.",
            f"On {title}, {with_and_without}.",
            f"On {title}, dropping the CS penalty alone moves √MISE by at most "
            f"{number(abs(shift).max(), 2)}, at any seed.",
        ]
    return Section("The paper's conclusion", findings)


def variants(cube: Dataset) -> Section:
    findings, charts, results, rows = [], [], [], []
    for name, title, runs in each_benchmark(cube):
        tests = {metric: shared.paired_tests(runs[metric], "full") for metric in METRICS}
        for metric, paired in tests.items():
            rows += shared.rows_of_tests(paired, "variant", benchmark=title, metric=METRICS[metric])
        findings += [
            f"On {title}, {change} {_effect(tests, variant)}."
            for variant, change in {
                "no attention": "removing attention",
                "no spline": "removing the spline",
                "whitened CS": "whitening z before the CS penalty",
                "weights of Table 3": "taking the weights of Table 3",
            }.items()
        ]
        results += [_row(title, runs.sel(variant=each)) for each in labels(runs, "variant")]
        panels = [
            Panel("", partial(shared.draw_seeds, values=runs[metric], label=label, key=IBEX))
            for metric, label in METRICS.items()
        ]
        heading = f"On {title}, √MISE is lowest for: {shared.lowest(runs.root_mise)}"
        charts.append(Chart(f"variants_{name}", heading, panels, shared.SEED_DOTS))
    caption = (
        "Two-sided paired t-tests over seeds. A difference is the variant's error less the full "
        "model's, and Holm's correction covers the variants of one benchmark and metric."
    )
    tables = [
        Table("variants", "Each variant, beside the paper's Table 3", results, shared.SPREAD),
        Table("tests", "Paired tests against the full model", rows, caption),
    ]
    return Section("The variants", findings, charts, tables)


def _which(comparisons: list[str]) -> str:
    return f" ({listing(comparisons)})" if comparisons else ""


def _effect(tests: dict[str, Any], variant: str) -> str:
    verbs = {"worse": "raises", "better": "lowers"}
    changes = [
        f"{verbs[test.verdict]} {METRICS[metric]} by {number(abs(test.difference), 2)}"
        for metric, paired in tests.items()
        if (test := paired.loc[variant]).verdict in verbs
    ]
    return listing(changes) if changes else "changes no error significantly"


def _row(title: str, runs: Dataset) -> dict[str, Any]:
    variant = str(runs.variant.item())
    row: dict[str, Any] = {"benchmark": title, "variant": variant}
    for metric, name in METRICS.items():
        row[name] = shared.mean_and_spread(runs[metric])
        if metric in TABLE_3:
            row[f"paper: {name}, MIMIC-IV"] = spelt(TABLE_3[metric].get(variant))
    return row


SECTIONS = [conclusion, variants, shared.setting]
