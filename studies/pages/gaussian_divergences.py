"""The report of `gaussian_divergences`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from theorycheck.bounds import BOUNDS
from theorycheck.core.style import SKY, Style
from theorycheck.divergences.catalogue import CS, KL, TV
from theorycheck.report import Chart, Panel, Section, Table, draw_line, number, span
from theorycheck.report.axes import correlation_axis
from theorycheck.report.terms import ERROR_TERMS, PAPER
from theorycheck.sweep import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

INTRODUCTION = [
    "A model trained under one law p and used under another, q, can do worse by at most the "
    "total variation distance (TV) between them, times the largest loss C. Bounds built on other "
    f"divergences stand in for TV. The paper {PAPER} argues that the Cauchy–Schwarz divergence "
    "(CS) gives a tighter bound than the Kullback–Leibler divergence (KL).",
    "Between Gaussian laws all three can be computed exactly, so the argument can be checked.",
]
GLOSSARY = {
    **ERROR_TERMS,
    "Half convention": "CS divided by two, which some authors call the CS or Hölder divergence.",
}
VARIABLES = {
    "mean_shift": Variable("mean of z under p", "standard deviations of q"),
    "scale": Variable("standard deviation of z under p", "standard deviations of q"),
    "correlation": Variable("correlation of z and t under p"),
    "pairs": Variable("independent pairs (z, t); the dimension is twice this"),
    "tv": Variable("total variation", "1", "exact"),
    "kl": Variable("KL(p‖q)", "nats", "exact"),
    "cs": Variable("CS divergence, Eq. 12", "nats", "exact"),
    "gap_bound": Variable("bound on the gap", "C", "exact"),
}
_EQUAL = {"mean_shift": 0.0, "scale": 1.0, "correlation": 0.0, "pairs": 1}
_ROUNDING = 1e-9


def answer(cube: Dataset) -> str:
    ratio = (cube.cs / cube.kl).where(cube.tv > 0)
    above = int((ratio > 1 + _ROUNDING).sum())
    return (
        f"{'Not always' if above else 'Yes'}: CS is {span(ratio.sel(mean_shift=0, scale=1))} times "
        f"KL when two Gaussians differ only by a correlation, and up to {number(ratio.max(), 2)} "
        "times KL otherwise."
    )


def divergences(cube: Dataset) -> Section:
    differing = cube.where(cube.tv > 0)
    ratio = differing.cs / differing.kl
    above, total = int((ratio > 1 + _ROUNDING).sum()), int(ratio.count())
    joints = ratio.sel(mean_shift=0, scale=1)

    def draw(ax: Axes, line: Dataset) -> None:
        for divergence in (KL, CS, TV):
            draw_line(ax, line[divergence.name], divergence.style, divergence.title)
        ax.set_ylabel("divergence (CS and KL in nats)")

    return Section(
        "The three divergences",
        findings=[
            f"CS exceeds KL for {above:,} of the {total:,} pairs of different Gaussians on this "
            f"grid, and their ratio runs from {span(ratio)}.",
            "Where p and q differ only by a correlation, as a joint law does from the product of "
            f"its marginals, CS is {span(joints)} times KL.",
        ],
        charts=[
            Chart(
                "divergences",
                f"When only a correlation differs, CS is {span(joints)} times KL; over all pairs, "
                f"{span(ratio)} times",
                _panels(cube, draw),
                "Each panel changes one thing. Where CS equals KL, their lines coincide.",
            )
        ],
        method="q is a standard normal law. p consists of independent pairs (z, t), in which z has "
        "the given mean and standard deviation, and the given correlation with a standard normal "
        "t. Every combination on the grid is computed: CS and KL in closed form, and TV by a "
        "contour integral, all to nine digits or better.",
    )


def bounds(cube: Dataset) -> Section:
    differing = cube.where(cube.tv > 0)
    looseness = differing.gap_bound / differing.tv
    axes = list(_EQUAL)
    below = int((looseness < 1 - _ROUNDING).sum())
    joints = cube.gap_bound.sel(mean_shift=0, scale=1).where(cube.correlation > 0)
    against_pinsker = span(joints.sel(bound="cs_paper") / joints.sel(bound="pinsker"))
    typical = looseness.median(axes).drop_sel(bound="total_variation")
    rows = [
        {
            "bound": BOUNDS[name].label,
            "smallest": float(looseness.sel(bound=name).min()),
            "median": float(looseness.sel(bound=name).median()),
            "largest": float(looseness.sel(bound=name).max()),
            "% of pairs with a bound above C": 100 * float((gap > 1).sum() / gap.count()),
        }
        for name in cube.bound.values
        for gap in [differing.gap_bound.sel(bound=name)]
    ]

    def draw(ax: Axes, line: Dataset) -> None:
        for name in cube.bound.values:
            draw_line(ax, line.gap_bound.sel(bound=name), BOUNDS[name].style, BOUNDS[name].label)
        ax.axhspan(1, 4, color="0.93", zorder=0, label="Vacuous: C or more")
        ax.set(ylim=(0, 4), ylabel="bound on the gap / C")

    return Section(
        "The bounds",
        findings=[
            f"{below or 'None'} of the {int(looseness.count()):,} values of the bounds fell below "
            "C·TV, the gap that the worst loss attains.",
            f"For a joint law against its product, the paper's CS bound is {against_pinsker} times "
            "Pinsker's bound, the standard one from KL.",
            f"The closest stand-in for TV is {BOUNDS[typical.idxmin().item()].formula}, at a "
            f"median of {number(typical.min())} times C·TV.",
        ],
        charts=[
            Chart(
                "bounds",
                f"For a joint law, the paper's CS bound is {against_pinsker} times Pinsker's",
                _panels(cube, draw),
                "Lower is tighter. No bound can go below total variation.",
            )
        ],
        tables=[Table("looseness", "Each bound as a multiple of C·TV, over the whole grid", rows)],
    )


def figure_5(cube: Dataset) -> Section:
    line = cube.sel(scale=1, correlation=0, pairs=1)
    ratio = (line.cs / line.kl).where(line.kl > 0).round(9)

    def draw(ax: Axes, half: bool) -> None:
        draw_line(ax, line.kl, KL.style, KL.title, linewidth=4)
        if half:
            draw_line(ax, line.cs / 2, Style(SKY, "--", "v"), "CS / 2")
        else:
            draw_line(ax, line.cs, CS.style, CS.title)
        ax.set(xlabel="mean shift (standard deviations)", ylabel="divergence (nats)")

    finding = (
        f"For a shift of the mean, CS/KL is {span(ratio)} under the paper's definition (Eq. 12), "
        f"and {span(ratio / 2)} in the half convention"
    )
    return Section(
        "The paper's Figure 5",
        findings=f"The paper's Figure 5 shows CS below KL as a mean shifts. {finding}.",
        charts=[
            Chart(
                "figure_5",
                finding,
                [
                    Panel("CS as the paper defines it", partial(draw, half=False)),
                    Panel("CS in the half convention", partial(draw, half=True)),
                ],
                share_y=True,
            )
        ],
    )


def _panels(cube: Dataset, draw: Callable[[Axes, Dataset], None]) -> list[Panel]:
    def panel(ax: Axes, axis: str) -> None:
        fixed = _EQUAL | {"correlation": 0.5 if axis == "pairs" else 0.0}
        draw(ax, cube.sel({name: value for name, value in fixed.items() if name != axis}))
        if axis == "correlation":
            correlation_axis(ax, "correlation of z and t", cube.correlation)
        elif axis == "mean_shift":
            ax.set_xlabel("mean shift (standard deviations)")
        else:
            label = "ratio of standard deviations" if axis == "scale" else "pairs (z, t)"
            ax.set(xscale="log", xlabel=label)

    titles = ["Mean shift", "Scale", "Correlation", "Dimension, at correlation 0.5"]
    return [
        Panel(title, partial(panel, axis=axis)) for title, axis in zip(titles, _EQUAL, strict=True)
    ]
