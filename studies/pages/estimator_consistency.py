"""The report of `estimator_consistency`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from studies.pages.common import PAPER
from theorycheck.core.style import REFERENCE, TRUTH
from theorycheck.report import (
    SEED_BAND,
    Chart,
    Panel,
    Section,
    Table,
    colour,
    draw_line,
    draw_over_seeds,
    line_style,
    number,
)
from theorycheck.sweep import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataArray, Dataset

INTRODUCTION = [
    "Bounds on a dose-response model's error need the divergence between the joint law of "
    f"covariates z and dose t and independence. The paper {PAPER} estimates the Cauchy–Schwarz "
    "divergence (CS) from a sample with kernels, by its Eq. 26.",
    "Here the samples come from Gaussian laws, whose divergences are known. So is the value that "
    "each estimator tends to as rows are added, which need not be the true one.",
]
GLOSSARY = {
    "Bandwidth σ": "The width of the kernel. It is fixed, or the median distance between rows, or "
    "shrinks with the number of rows n as n^(−1/2d) in d dimensions.",
    "Limit": "The value that an estimator would reach with unlimited rows.",
    "Diagonal": "Each row's kernel with itself. Eq. 26 includes these terms.",
    "KSG": "A nearest-neighbour estimator of mutual information, which is the Kullback–Leibler "
    "divergence from independence.",
    "Bias and RMSE": "The mean, and the root of the mean square, of estimate minus truth.",
}
VARIABLES = {
    "estimate": Variable("the estimator's reading", "nats", "estimated from one sample"),
    "limit": Variable("what it tends to with unlimited rows", "nats", "exact"),
    "truth": Variable("CS, or mutual information for KSG", "nats", "exact"),
}
ESTIMATORS = {
    "sigma_0.25": "Eq. 26, σ = 0.25",
    "sigma_0.5": "Eq. 26, σ = 0.5",
    "sigma_1": "Eq. 26, σ = 1",
    "sigma_2": "Eq. 26, σ = 2",
    "median": "Eq. 26, median σ",
    "shrinking": "Eq. 26, shrinking σ",
    "shrinking_no_diagonal": "Eq. 26, shrinking σ, no diagonal",
    "ksg": "KSG",
}


def against_bandwidth(cube: Dataset) -> Section:
    plane = cube.sel(latent_dims=1).isel(correlation=-1)
    last = plane.isel(rows=-1).sel(estimator="sigma_1").mean("seed")
    answer = (
        f"At σ = 1, Eq. 26 reads {number(last.estimate, 2)} and tends to {number(last.limit, 2)}, "
        f"where the true CS is {number(last.truth, 2)}"
    )

    def draw(ax: Axes, correlation: float) -> None:
        runs = cube.sel(latent_dims=1, correlation=correlation)
        for name in list(ESTIMATORS)[:5]:
            _draw(ax, runs.estimate, name)
            limit = float(runs.limit.sel(estimator=name).mean())
            ax.axhline(limit, color=colour(_key(name)), linestyle=":", linewidth=1)
        truth = float(runs.truth.sel(estimator="median").mean())
        ax.axhline(truth, label="True CS", color=TRUTH.color)
        ax.set(xscale="log", xlabel="rows", ylabel="CS (nats)")

    return Section(
        "Against bandwidth",
        findings=f"With a fixed bandwidth, Eq. 26 measures a blurred law. {answer} (correlation "
        f"{float(last.correlation):g}, {int(last.rows):,} rows). More rows do not close that gap.",
        charts=[
            Chart(
                "bandwidth",
                answer,
                [_panel(draw, float(at)) for at in cube.correlation],
                f"z and t have one dimension each. Dotted lines are the limits. {SEED_BAND}",
            )
        ],
        method="z and t are standard normal, and t is correlated with the first coordinate of z. "
        "At a fixed σ the limit is the CS divergence of the law with σ²/2 added to every variance. "
        "The median bandwidth tends to a fixed one, so the same rule gives its limit.",
    )


def against_rows(cube: Dataset) -> Section:
    miss = cube.estimate - cube.truth
    bias, rmse = miss.mean("seed"), (miss**2).mean("seed") ** 0.5
    strongest = rmse.sel(latent_dims=1).isel(correlation=-1)
    sizes = f"{int(cube.rows[0]):,} to {int(cube.rows[-1]):,} rows"
    null = bias.sel(correlation=0, latent_dims=3).isel(rows=-1)
    dependent = bias.sel(latent_dims=3).isel(rows=-1, correlation=-1)

    def change(name: str) -> str:
        errors = strongest.sel(estimator=name)
        return f"from {number(errors[0], 2)} to {number(errors[-1], 2)}"

    def both(biases: DataArray) -> str:
        with_it, without = biases.sel(estimator=["shrinking", "shrinking_no_diagonal"])
        return f"from {float(with_it):+.3f} to {float(without):+.3f}"

    def draw(ax: Axes, correlation: float) -> None:
        errors = rmse.sel(latent_dims=1, correlation=correlation)
        for name in ("sigma_1", "median", "shrinking", "shrinking_no_diagonal", "ksg"):
            draw_line(ax, errors.sel(estimator=name), _key(name), ESTIMATORS[name])
        ax.set(xscale="log", yscale="log", xlabel="rows", ylabel="RMSE (nats)")

    summary = cube[["truth", "limit"]].mean("seed").assign(bias=bias, RMSE=rmse)
    summary["standard error of bias"] = miss.std("seed") / max(cube.sizes["seed"] - 1, 1) ** 0.5
    rows = summary.isel(rows=-1, drop=True).sel(latent_dims=1, drop=True).to_dataframe()
    answer = f"Going from {sizes} takes the shrinking bandwidth's RMSE {change('shrinking')}"
    return Section(
        "Against rows",
        findings=[
            f"{answer}, and KSG's {change('ksg')}, at correlation {float(strongest.correlation):g} "
            "with one dimension each for z and t.",
            f"In four dimensions, dropping the diagonal moves the bias {both(null)} under "
            f"independence, and {both(dependent)} at correlation {float(dependent.correlation):g}.",
        ],
        charts=[
            Chart(
                "rows",
                answer,
                [_panel(draw, float(at)) for at in cube.correlation],
                f"z and t have one dimension each. Each point rests on {cube.sizes['seed']} seeds. "
                "Under independence, blurring costs nothing, so wide kernels do best there.",
            )
        ],
        tables=[
            Table(
                "errors",
                f"Each estimator with {int(cube.rows[-1]):,} rows and one dimension each",
                rows.rename(index=ESTIMATORS, level="estimator"),
            )
        ],
    )


def against_dimension(cube: Dataset) -> Section:
    largest = cube.isel(rows=-1)
    widest = largest.isel(latent_dims=-1).mean("seed")
    fixed, median = widest.sel(estimator="sigma_1"), widest.sel(estimator="median")
    ksg = largest.sel(estimator="ksg").isel(correlation=-1).mean("seed").dropna("latent_dims")
    answer = (
        f"With {int(widest.latent_dims)} dimensions of z and σ = 1, Eq. 26 reads "
        f"{number(fixed.estimate[0], 2)} under independence, and {number(fixed.estimate[-1], 2)} "
        f"at correlation {float(cube.correlation[-1]):g}"
    )

    def draw(ax: Axes, correlation: float) -> None:
        runs = largest.sel(correlation=correlation)
        for name in ("sigma_1", "median", "shrinking", "ksg"):
            _draw(ax, runs.estimate, name)
        truths = runs.truth.mean(["seed", "latent_dims"])
        ax.axhline(truths.sel(estimator="median"), color=TRUTH.color, label="True CS")
        label = "True mutual information, which KSG aims at"
        ax.axhline(truths.sel(estimator="ksg"), label=label, **line_style(REFERENCE))
        ax.set(xscale="log", xlabel="dimensions of z", ylabel="estimate (nats)")

    return Section(
        "Against dimension",
        findings=[
            f"{answer}. The median bandwidth reads {number(median.estimate[-1], 2)} for a true "
            f"{number(median.truth[-1], 2)}. Neither value belongs in a bound.",
            f"With {int(ksg.latent_dims[-1])} dimensions of z, KSG reads "
            f"{number(ksg.estimate[-1], 2)} for a true {number(ksg.truth[-1], 2)}.",
        ],
        charts=[
            Chart(
                "dimension",
                answer,
                [_panel(draw, float(at)) for at in cube.correlation],
                f"{int(largest.rows):,} rows. The added dimensions are independent noise, so the "
                f"truth does not change. {SEED_BAND}",
                share_y=True,
            )
        ],
        method="The shrinking bandwidth is offered up to four dimensions in all, and KSG is run up "
        "to 16 dimensions of z. Beyond those, the cube holds NaN for them.",
    )


def _key(name: str) -> int:
    return list(ESTIMATORS).index(name)


def _draw(ax: Axes, estimates: DataArray, name: str) -> None:
    draw_over_seeds(ax, estimates.sel(estimator=name), _key(name), ESTIMATORS[name])


def _panel(draw: Callable[..., None], correlation: float) -> Panel:
    title = f"Correlation {correlation:g}" if correlation else "Independent"
    return Panel(title, partial(draw, correlation=correlation))
