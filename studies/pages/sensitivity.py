"""The report of `sensitivity`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from studies.experiments.methods import IBEX, style_of
from studies.pages import experiments as shared
from studies.pages.experiments import METRICS, each_benchmark, having, labels
from theorycheck.report import SEED_BAND, Chart, Panel, Section, Table, draw_over_seeds, listing
from theorycheck.report.terms import PAPER
from theorycheck.sweep import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataArray, Dataset

INTRODUCTION = [
    f"IBEX, from the paper {PAPER}, has three weights: on its bottleneck, on its Cauchy–Schwarz "
    "(CS) penalty, and on a log-determinant within the bottleneck. As in the paper's Fig. 6, each "
    "of the first two is varied with the other at 0. As in its Fig. 7, the third is varied with "
    "both penalties on. As there, training is a third as long as in the main comparison."
]
GLOSSARY = shared.TERMS
VARIABLES = shared.VARIABLES | {
    "parameter": Variable("the setting of IBEX that is varied"),
    "weight": Variable("its value"),
}
NAMES = {
    "bottleneck_weight": "bottleneck weight",
    "cs_weight": "CS weight",
    "log_det_weight": "log-determinant weight",
}
# The paper prints no numbers for these figures. This is whether its text says that an error moves.
PAPER_SAYS = {
    ("bottleneck_weight", "root_mise"): False,
    ("bottleneck_weight", "root_pe"): True,
    ("cs_weight", "root_mise"): True,
    ("cs_weight", "root_pe"): True,
    ("log_det_weight", "root_mise"): False,
    ("log_det_weight", "root_pe"): False,
}


def answer(cube: Dataset) -> str:
    moving = [
        setting
        for parameter, setting in NAMES.items()
        if any(
            _changes(runs[metric].sel(parameter=parameter))
            for _, _, runs in each_benchmark(cube)
            for metric in ("root_mise", "root_pe")
        )
    ]
    errors = "the error of its curves or of its chosen doses"
    if moving:
        return (
            f"IBEX's {listing(moving)} significantly {'move' if moving[1:] else 'moves'} {errors}."
        )
    return (
        f"Hardly: over {cube.sizes['seed']} seeds, no weight up to {max(labels(cube, 'weight')):g} "
        f"significantly moves {errors}."
    )


def conclusion(cube: Dataset) -> Section:
    findings, rows = [], []
    for _, title, runs in each_benchmark(cube):
        agreed = found = 0
        for (parameter, metric), moves in PAPER_SAYS.items():
            values = runs[metric].sel(parameter=parameter)
            agrees = bool(_changes(values)) == moves
            agreed, found = agreed + agrees, found + (agrees and moves)
            rows.append(
                {
                    "benchmark": title,
                    "setting": NAMES[parameter],
                    "error": METRICS[metric],
                    "paper, on MIMIC-IV": "sensitive" if moves else "little or no effect",
                    "here": _changes(values) or "no significant change",
                    "agrees": agrees,
                }
            )
        findings.append(
            "The paper concludes that both penalties move √PE, that only the CS weight moves "
            f"√MISE, and that the log-determinant moves neither. On {title} this "
            f"{shared.held(agreed, len(PAPER_SAYS))}: {agreed} of its {len(PAPER_SAYS)} statements "
            f"agree with paired tests against a weight of 0, which find {found} of the "
            f"{sum(PAPER_SAYS.values())} effects that it reports."
        )
    caption = (
        "Paired t-tests of each weight against 0, with Holm's correction over the weights. With "
        f"{cube.sizes['seed']} seeds a small effect can go unseen."
    )
    table = Table("conclusions", "The paper's statements, beside ours", rows, caption)
    return Section("The paper's conclusion", findings, tables=[table])


def curves(cube: Dataset) -> Section:
    findings, charts, rows = [], [], []
    for name, title, runs in each_benchmark(cube):
        for parameter, setting in NAMES.items():
            varied = runs.sel(parameter=parameter)
            moved = [
                f"{METRICS[m]} is {change}" for m in METRICS if (change := _changes(varied[m]))
            ]
            change = "; ".join(moved) or "no error changes significantly"
            findings.append(f"As the {setting} rises from 0 on {title}, {change}.")
            panels = [
                Panel("", partial(_draw, values=varied[metric], setting=setting, label=label))
                for metric, label in METRICS.items()
            ]
            charts.append(Chart(f"{parameter}_{name}", findings[-1][:-1], panels, SEED_BAND))
            rows += [_row(title, setting, varied.sel(weight=w)) for w in labels(runs, "weight")]
    table = Table("errors", "The errors at each weight", rows, shared.SPREAD)
    return Section("Error against each weight", findings, charts, [table])


def _changes(values: DataArray) -> str:
    """The weights at which an error differs significantly from that at 0, or ""."""
    tests = shared.paired_tests(values, 0.0)
    return ", and ".join(
        f"{word} at {listing(f'{weight:g}' for weight in having(tests, verdict))}"
        for verdict, word in {"better": "lower", "worse": "higher"}.items()
        if having(tests, verdict)
    )


def _row(title: str, setting: str, runs: Dataset) -> dict[str, Any]:
    errors = {name: shared.mean_and_spread(runs[metric]) for metric, name in METRICS.items()}
    return {"benchmark": title, "setting": setting, "weight": float(runs.weight), **errors}


def _draw(ax: Axes, values: DataArray, setting: str, label: str) -> None:
    draw_over_seeds(ax, values, style_of(IBEX), IBEX)
    ax.set_xscale("symlog", linthresh=0.001, linscale=0.7)
    ax.set_xticks(labels(values, "weight"))
    ax.set(xlabel=setting, ylabel=f"{label} ({shared.OUTCOME})", ylim=(0, None), xlim=(-2e-4, 0.4))


SECTIONS = [conclusion, curves, shared.setting]
