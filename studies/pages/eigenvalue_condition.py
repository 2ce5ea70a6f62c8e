"""The report of `eigenvalue_condition`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from theorycheck.bounds import BOUNDS
from theorycheck.core.style import REFERENCE
from theorycheck.report import Chart, Panel, Section, Table, draw_line, line_style, number, span
from theorycheck.report.axes import correlation_axis
from theorycheck.report.terms import DIVERGENCE_TERMS, ERROR_TERMS, PAPER
from theorycheck.sweep import Variable, settings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

INTRODUCTION = [
    f"Theorem 1 of the paper {PAPER} bounds a model's error at doses that it has not seen. It "
    "takes the model's representation z of the covariates, and the dose t, to be jointly Gaussian, "
    "and asks that a sum over eigenvalues of their covariance reach 4. The paper calls this easy "
    "to satisfy when z has many dimensions.",
    "This study computes that sum exactly, and then as it would be estimated from a sample.",
]
GLOSSARY = {
    "The condition": "Σ log((2 + λ + 1/λ)/4) ≥ 4, where the λ compare the covariance of (z, t) "
    "with what it would be under independence. The sum is twice the CS divergence.",
    "Correlation": "The canonical correlation, here the same in each of the min(d_z, d_t) pairs of "
    "directions of z and t. d_z and d_t are their dimensions.",
    **ERROR_TERMS,
    **DIVERGENCE_TERMS,
}
_SIMULATED = "estimated from simulated samples"
VARIABLES = {
    "eigenvalue_sum": Variable("the condition's sum", "nats", "exact"),
    "holds": Variable("1 if the sum reaches 4", "1", "exact"),
    "required_correlation": Variable("the correlation at which it reaches 4", "1", "exact"),
    "tv": Variable("largest gap that any loss attains", "C", "exact"),
    "cs_paper": Variable("Theorem 1's bound on the gap", "C", "exact"),
    "cs_sharp": Variable("the sharpened CS bound on the gap", "C", "exact"),
    "sample_sum": Variable("mean of the sum from a sample covariance", "nats", _SIMULATED),
    "sample_holds": Variable("share of samples whose sum reaches 4", "1", _SIMULATED),
}


def answer(cube: Dataset) -> str:
    needed = float(cube.required_correlation.sel(treatment_dims=1).max())
    least = number(cube.cs_paper.where(cube.holds == 1).min(), 2)
    return (
        f"Only when the dose is nearly a function of the representation (a correlation of "
        f"{needed:.4f}, for one dose), and there its bound is at least {least} times the largest "
        "possible error."
    )


def where_it_holds(cube: Dataset) -> Section:
    exact = cube.mean("seed")
    needed = exact.required_correlation.max("correlation")
    widest = exact.isel(latent_dims=-1)
    one, two = (f"{float(needed.isel(latent_dims=-1).sel(treatment_dims=d)):.4f}" for d in (1, 2))
    roomy = exact.eigenvalue_sum.where(exact.latent_dims >= exact.treatment_dims)
    change = float((roomy.max("latent_dims") - roomy.min("latent_dims")).max())

    def draw(ax: Axes, sums: Dataset, dim: str, symbol: str) -> None:
        for position, size in enumerate(sums[dim].values):
            line = sums.eigenvalue_sum.sel({dim: size})
            draw_line(ax, line, position + (4 if dim == "latent_dims" else 0), f"{symbol} = {size}")
        _mark_threshold(ax, cube)

    table = needed.to_pandas().map("{:.4f}".format).add_prefix("d_t = ").rename_axis("d_z")
    return Section(
        "Where the condition holds",
        findings=[
            f"With one dose, the condition needs a correlation of {one} between z and t. With two "
            f"doses it needs {two} in both. The dose must be nearly a function of z.",
            f"Widening z beyond the number of doses, up to {int(widest.latent_dims)} dimensions, "
            + (f"changes the sum by {number(change)}." if change > 1e-9 else "changes nothing."),
        ],
        charts=[
            Chart(
                "condition",
                f"The condition needs a correlation of {one} with one dose, and {two} with two",
                [
                    Panel(
                        f"More doses, with d_z = {int(widest.latent_dims)}",
                        partial(draw, sums=widest, dim="treatment_dims", symbol="d_t"),
                    ),
                    Panel(
                        "A wider z, with d_t = 2",
                        partial(
                            draw, sums=exact.sel(treatment_dims=2), dim="latent_dims", symbol="d_z"
                        ),
                    ),
                ],
                "In the second panel, the lines for every d_z from 2 upwards coincide.",
            )
        ],
        tables=[Table("required", "The correlation that the condition needs in every pair", table)],
        method="z and t have unit variances. Their first min(d_z, d_t) coordinates are correlated "
        "in pairs, and all others are independent. Any Gaussian law with these canonical "
        "correlations gives the same numbers.",
    )


def what_it_is_worth(cube: Dataset) -> Section:
    exact = cube.mean("seed")
    met = exact.where(exact.holds == 1)
    finding = f"Where the condition holds, Theorem 1 allows a gap of {span(met.cs_paper)} times C"

    def draw(ax: Axes, doses: int) -> None:
        line = exact.isel(latent_dims=-1).sel(treatment_dims=doses)
        for name in ("cs_paper", "cs_sharp", "total_variation"):
            values = line.tv if name == "total_variation" else line[name]
            draw_line(ax, values, BOUNDS[name].style, BOUNDS[name].label)
        ax.axhline(1, label="C, which no gap exceeds", **line_style(REFERENCE))
        ax.axvspan(line.required_correlation.max(), 1, color="0.9", label="The condition holds")
        correlation_axis(ax, "correlation", cube.correlation)
        ax.set_ylabel("bound on the gap / C")

    return Section(
        "What the bound is worth there",
        findings=f"{finding}, although no gap can exceed C. The sharpened bound, which needs no "
        f"condition, gives {span(met.cs_sharp, 3)} times C for the same laws.",
        charts=[
            Chart(
                "worth",
                finding,
                [
                    Panel("One dose", partial(draw, doses=1)),
                    Panel("Two doses", partial(draw, doses=2)),
                ],
                share_y=True,
            )
        ],
    )


def sampling_error(cube: Dataset) -> Section:
    means = cube.mean("seed")
    wrong = abs(means.sample_holds - means.holds)
    paper = means.isel(latent_dims=-1).sel(treatment_dims=2)
    fewest, latent_dims = int(cube.rows[0]), int(paper.latent_dims)
    apparent = means.correlation.where(means.sample_holds > 0.5).min("correlation")
    from_where = float(apparent.isel(latent_dims=-1, rows=0).sel(treatment_dims=2))
    finding = (
        f"With {fewest} rows, d_z = {latent_dims} and two doses, most samples meet the condition "
        f"from a correlation of {from_where:g}; the true threshold is "
        f"{float(paper.required_correlation.max()):.3f}"
    )

    def draw(ax: Axes, latent_dims: int) -> None:
        line = means.sel(latent_dims=latent_dims, treatment_dims=2)
        for position, rows in enumerate(line.rows.values):
            draw_line(ax, line.sample_holds.sel(rows=rows), position, f"{rows:,} rows")
        ax.axvspan(line.required_correlation.max(), 1, color="0.9", label="The condition holds")
        correlation_axis(ax, "true correlation", cube.correlation)
        ax.set_ylabel("share of samples that meet it")

    errors = (100 * wrong.mean(["correlation", "treatment_dims"])).to_pandas()
    samples = settings_of(cube)["samples"] * cube.sizes["seed"]
    return Section(
        "How sampling error moves the verdict",
        findings=[
            f"{finding}.",
            f"At that size, z and t that are independent give a mean sum of "
            f"{number(paper.sample_sum.isel(correlation=0, rows=0))}, where the truth is 0.",
        ],
        charts=[
            Chart(
                "sampling",
                finding,
                [
                    Panel(f"d_z = {d}, two doses", partial(draw, latent_dims=d))
                    for d in (2, latent_dims)
                ],
                f"Each point rests on {samples} samples, so its standard error is at most "
                f"{number(0.5 / samples**0.5, 2)}.",
            )
        ],
        tables=[
            Table(
                "wrong_verdicts",
                "Wrong verdicts, as a percentage over the grid",
                errors.add_suffix(" rows").rename_axis("d_z"),
            )
        ],
        method="Sample covariances are drawn from their Wishart law and put into the condition "
        "without correction. Sample canonical correlations are biased upwards, the more so as d_z "
        "nears the number of rows.",
    )


def _mark_threshold(ax: Axes, cube: Dataset) -> None:
    ax.axhline(4, label="The threshold, 4", **line_style(REFERENCE))
    correlation_axis(ax, "correlation", cube.correlation)
    ax.set(ylim=(0, 10), ylabel="the condition's sum")
