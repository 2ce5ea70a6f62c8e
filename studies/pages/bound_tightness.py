"""The report of `bound_tightness`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from studies.pages.common import (
    DIVERGENCE_TERMS,
    ERROR_TERMS,
    PAPER,
    bound_label,
    correlation_axis,
)
from theorycheck.bounds import BOUNDS
from theorycheck.report import (
    SEED_BAND,
    Chart,
    Panel,
    Section,
    Table,
    draw_line,
    draw_over_seeds,
    listing,
    number,
    span,
)
from theorycheck.sweep import Variable, settings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataArray, Dataset

DIABETES = "the 442 diabetes patients of Efron et al. (2004) that ship with scikit-learn"
SCENARIOS = {"gaussian": "Jointly Gaussian", "nonlinear": "Nonlinear", "real": "Real covariates"}
INTRODUCTION = [
    "A dose-response model is trained on the doses that people did receive, and then asked about "
    "doses that they did not. Its error on those cannot be observed, so theory bounds it: by the "
    "observed error, plus a term that grows with the dependence between covariates and dose.",
    "Here the data are simulated, so the unobservable error is known. It is set beside five "
    f"bounds, two of them from the paper {PAPER}. Each measures the dependence by total "
    "variation (TV), Kullback–Leibler divergence (KL) or Cauchy–Schwarz divergence (CS), and "
    "needs a cap C on the loss. A bound above C says nothing, and is called vacuous.",
]
GLOSSARY = {
    **ERROR_TERMS,
    "Confounding": "How strongly the covariates decide the dose: at 0 not at all, near 1 wholly.",
    **DIVERGENCE_TERMS,
    "Run": "One scenario, strength of confounding and seed: a data set and the model fitted to it.",
}

_LOSS, _DRAWN = "squared outcome units", "estimated on fresh draws"
_COMPUTED = "exact: a closed form if Gaussian, otherwise quadrature to about 5 digits"
_TRAINING = "estimated on the training rows"
VARIABLES = {
    "confounding": Variable("slope of the mean dose on the covariates' index"),
    "factual_error": Variable("capped loss at the dose received", _LOSS, _DRAWN),
    "counterfactual_error": Variable("capped loss at another unit's dose", _LOSS, _DRAWN),
    "factual_standard_error": Variable("standard error of the factual error", _LOSS, _DRAWN),
    "counterfactual_standard_error": Variable("the same, counterfactual", _LOSS, _DRAWN),
    "gap_standard_error": Variable("standard error of their difference", _LOSS, _DRAWN),
    "factual_share_capped": Variable("share of factual losses above C", "1", _DRAWN),
    "counterfactual_share_capped": Variable("the same, counterfactual", "1", _DRAWN),
    "exact_gap": Variable("the gap in closed form", _LOSS, "exact; Gaussian scenario only"),
    "loss_cap": Variable("C", _LOSS, "fixed from the training rows"),
    "tv": Variable("total variation from independence", "1", _COMPUTED),
    "kl": Variable("KL divergence from independence", "nats", _COMPUTED),
    "cs": Variable(
        "CS divergence; for real covariates, of the index's normal score", "nats", _COMPUTED
    ),
    "upper_bound": Variable(
        "factual error plus the bound on the gap", _LOSS, "an estimated term plus an exact one"
    ),
    "conditions_hold": Variable("1 if the bound's stated conditions hold", "1", "exact"),
    "vacuous": Variable("1 if the upper bound is C or more", "1", _DRAWN),
    "violated": Variable("1 if the error exceeds the bound beyond chance", "1", _DRAWN),
    "mise": Variable("uncapped squared error over a grid of doses", _LOSS, _DRAWN),
    "mise_standard_error": Variable("standard error of MISE", _LOSS, _DRAWN),
    "training_error": Variable("uncapped mean squared error", _LOSS, _TRAINING),
    "cs_kernel": Variable("CS by Eq. 26", "nats", _TRAINING),
    "kl_kernel": Variable("KL from the same kernels", "nats", _TRAINING),
    "cs_proxy": Variable("training error + √(kernel CS)", "mixed", _TRAINING),
    "kl_proxy": Variable("training error + √(kernel KL)", "mixed", _TRAINING),
}


def tightness(cube: Dataset) -> Section:
    ratio = (cube.upper_bound / cube.counterfactual_error).mean("seed")
    confounded = ratio.where(cube.confounding > 0, drop=True)
    factor = {str(name): span(confounded.sel(bound=name)) for name in cube.bound.values}
    strongest = cube.isel(confounding=-1)
    growth = (strongest.counterfactual_error / strongest.factual_error).mean("seed")
    vacuous_from = cube.confounding.where(cube.vacuous.mean("seed") > 0.5).min("confounding")
    within = ["confounding", "seed"]
    beats = (cube.upper_bound.sel(bound="cs_paper") < cube.upper_bound).where(
        (cube.confounding > 0) & (cube.status == "ok")
    )

    def draw(ax: Axes, runs: Dataset) -> None:
        draw_over_seeds(ax, runs.counterfactual_error / runs.loss_cap, "truth", "True error")
        for name in map(str, runs.bound.values):
            bound = runs.upper_bound.sel(bound=name) / runs.loss_cap
            draw_over_seeds(ax, bound, name, bound_label(name))
        ax.axhspan(1, 3.2, color="0.93", zorder=0, label="Vacuous: C or more")
        ax.set(ylim=(0, 3.2), ylabel="counterfactual error / C")

    return Section(
        "The bounds beside the true error",
        findings=[
            f"Wherever there is confounding, the paper's CS bound is {factor['cs_paper']} times "
            f"the true counterfactual error, and its KL bound {factor['kl_paper']} times. Total "
            "variation gives the sharpest bound on the gap that holds for every loss, and even "
            f"that is {factor['total_variation']} times the error. These multiples grow with C, "
            f"which is {settings_of(cube)['cap_multiple']:g} times the held-out error here.",
            f"At confounding {float(strongest.confounding):g} the counterfactual error is "
            f"{_by_scenario(growth, lambda value: f'{number(value, 2)} times')} the factual error.",
            "The paper's CS bound is below its KL bound in "
            f"{_by_scenario(beats.sel(bound='kl_paper').mean(within), '{:.0%}'.format)} of the "
            "confounded runs. It is below Pinsker's bound, the standard one from KL, in "
            f"{beats.sel(bound='pinsker').mean():.0%} of them all. CS depends on the coordinates, "
            "and for real covariates a choice had to be made; see the method.",
            "The paper's CS bound is vacuous, in most runs, from a confounding of "
            f"{_by_scenario(vacuous_from.sel(bound='cs_paper'), '{:g}'.format)}.",
        ],
        charts=[
            Chart(
                "tightness",
                f"Under confounding the paper's CS bound is {factor['cs_paper']} times the true "
                f"error; total variation's is {factor['total_variation']} times",
                _panels(cube, draw),
                f"Each bound is the factual error plus the term in the legend. {SEED_BAND} The two "
                "CS bounds are proved for Gaussian laws only.",
            )
        ],
        tables=[
            Table(
                "tightness",
                "Each bound as a multiple of the true counterfactual error",
                ratio.to_series().unstack("bound", sort=False).rename(columns=_title),
                "Means over seeds. A value of 1 is a perfectly tight bound.",
            )
        ],
        method=_method(cube),
    )


def validity(cube: Dataset) -> Section:
    runs = int((cube.status == "ok").sum())
    violations = cube.violated.sum(["scenario", "confounding", "seed"])
    broken = [f"{_title(str(v.bound.item()))} in {int(v)}" for v in violations if v > 0]
    theorem = cube.sel(bound="cs_paper")
    applies = theorem.conditions_hold == 1
    gap = cube.counterfactual_error - cube.factual_error
    miss = (abs(gap - cube.exact_gap) / cube.gap_standard_error).max()
    capped = cube[["factual_share_capped", "counterfactual_share_capped"]].mean("seed") * 100
    standing = [
        {
            "scenario": scenario,
            "bound": _title(name),
            "conditions hold at confounding": _where(cell.conditions_hold.max("seed") == 1),
            "vacuous runs": int(cell.vacuous.sum()),
            "violated runs": int(cell.violated.sum()),
        }
        for scenario in cube.scenario.values
        for name in cube.bound.values
        for cell in [cube.sel(scenario=scenario, bound=name)]
    ]
    columns = {
        "factual_error": "factual error",
        "counterfactual_error": "counterfactual error",
        "gap_standard_error": "standard error of gap",
        "loss_cap": "C",
        "tv": "TV",
        "kl": "KL",
        "cs": "CS",
    }
    measured = cube[list(columns)].mean("seed").rename(columns)
    measured["% capped, factual"] = capped.factual_share_capped
    measured["% capped, counterfactual"] = capped.counterfactual_share_capped
    return Section(
        "Whether each bound applies, and whether it holds",
        findings=[
            f"Of {runs} runs, these violated a bound beyond simulation error: {listing(broken)}."
            if broken
            else f"No bound was violated beyond simulation error in any of the {runs} runs.",
            f"The conditions of the paper's Theorem 1 hold in {int(applies.sum())} of the {runs} "
            f"runs, and its bound is vacuous in {int((applies * theorem.vacuous).sum())} of those.",
            f"The cap cut off {span(capped.factual_share_capped)}% of factual losses and "
            f"{span(capped.counterfactual_share_capped)}% of counterfactual ones. The bounds say "
            "nothing about the part that was cut off.",
        ],
        tables=[
            Table("standing", "The standing of each bound", standing),
            Table("measured", "What was measured, as means over seeds", measured.to_dataframe()),
        ],
        method=[
            "Every bound needs a bounded loss and an invertible encoder; the cap and the identity "
            "encoder provide both. The sharpened CS bound also needs a Gaussian law. The paper's "
            "needs its eigenvalue condition besides, which amounts to CS ≥ 2.",
            "A bound counts as violated when the counterfactual error exceeds it by more than "
            f"{settings_of(cube)['tolerance']:g} standard errors of the gap. As a check on the "
            "simulation, the Gaussian scenario's gap is also computed in closed form: the two "
            f"differ by at most {number(miss, 2)} standard errors.",
        ],
    )


def figure_8(cube: Dataset) -> Section:
    runs = int((cube.status == "ok").sum())
    floor = cube.mise - settings_of(cube)["tolerance"] * cube.mise_standard_error
    below = {"CS": cube.cs_proxy < floor, "KL": cube.kl_proxy < floor}
    rescaled = 100 * cube.training_error + cube.cs_kernel**0.5 < 100 * floor
    counts = (
        f"{int(below['CS'].sum())} of {runs} runs with CS, and {int(below['KL'].sum())} with KL"
    )
    gaussian = cube.sel(scenario="gaussian").isel(confounding=-1).mean("seed")

    def draw(ax: Axes, runs: Dataset) -> None:
        draw_over_seeds(ax, runs.mise, "truth", "True error (MISE)")
        draw_over_seeds(ax, runs.cs_proxy, "cs", "Training error + √CS")
        draw_over_seeds(ax, runs.kl_proxy, "kl", "Training error + √KL")
        under = runs.mise.mean("seed").where(runs.cs_proxy.mean("seed") < runs.mise.mean("seed"))
        ring = {"linestyle": "", "markersize": 10, "fillstyle": "none", "marker": "o"}
        draw_line(ax, under, 3, "CS proxy below the error", **ring)
        ax.set(ylim=(0, None), ylabel="squared error, and the proxies")

    failures = [
        {"scenario": scenario}
        | {
            f"{name} proxy below the error at confounding": _where(
                fails.sel(scenario=scenario).any("seed")
            )
            for name, fails in below.items()
        }
        for scenario in cube.scenario.values
    ]
    return Section(
        "The paper's Figure 8",
        findings=[
            "The paper's Figure 8 draws a proxy, the training error plus the root of a kernel "
            "estimate of divergence. As the authors report, the CS proxy is the smaller one: in "
            f"{int((cube.cs_proxy < cube.kl_proxy).sum())} of {runs} runs.",
            f"The proxy falls below the true error in {counts}. With the outcome "
            f"in units ten times smaller, the CS proxy falls below it in {int(rescaled.sum())}.",
            f"At confounding {float(cube.confounding[-1]):g} in the Gaussian scenario, the kernel "
            f"estimate of CS reads {number(gaussian.cs_kernel, 2)}; the exact value is "
            f"{number(gaussian.cs)}.",
        ],
        charts=[
            Chart(
                "figure_8",
                f"The proxy of Figure 8 falls below the error in {counts}",
                _panels(cube, draw),
                "MISE is the squared error against the true curve, averaged over evenly spaced "
                f"doses. {SEED_BAND}",
            )
        ],
        tables=[Table("proxy_failures", "Where a proxy fails for at least one seed", failures)],
        method=[
            "The paper's text allows a constant c before the root; its caption, and this figure, "
            "take c = 1. The proxies then add a number without units to a squared error. Both "
            "divergences come from Gaussian kernels of width 1 on the standardised training rows; "
            "the paper states no width. With dozens of covariates such kernels see almost no "
            "neighbours, and read the same at any confounding. A proxy counts as below the error "
            "by the same number of standard errors as a bound. The change of units multiplies both "
            "errors of the same fitted models by 100."
        ],
    )


def _method(cube: Dataset) -> list[str]:
    settings = settings_of(cube)
    return [
        "Jointly Gaussian: five standard normal covariates, a normal dose whose correlation with "
        "their sum is the confounding, and a linear outcome with noise 0.5. The model is least "
        "squares.",
        "Nonlinear: three traits u₁, u₂, u₃ in (0, 1) are made from five normal covariates. The "
        "dose is Beta(1 + κu₁, 1 + κ(1 − u₁)), with κ = 2c/(1 − c) at confounding c. The outcome "
        "is 2u₁ + (½ + u₂)·sin(π(1 + u₃)t) − 3(t − u₁)², with noise 0.3. The model is a network "
        "with two hidden layers of 64 units. The paper does not give its own generator.",
        f"Real covariates: units are drawn with replacement from {settings['source']}. Their three "
        "leading principal components give the traits. Dose, outcome and model are as in the "
        "nonlinear scenario, so no real treatment is involved.",
        f"Each run draws {settings['rows']:,} training rows and fits the model to four fifths of "
        f"them. C is {settings['cap_multiple']:g} times the mean squared error on the other fifth. "
        f"The errors are means of the squared error, capped at C, over {settings['draws']:,} fresh "
        "draws.",
        "TV and KL are computed from the known assignment, and are the same in any coordinates. CS "
        "is not. In the first two scenarios it is that of the covariates and the dose as the model "
        "sees them. For a table of rows it is undefined, so there it is that of the dose and the "
        "normal score of u₁; other coordinates would give another value.",
    ]


def _panels(cube: Dataset, draw: Callable[[Axes, Dataset], None]) -> list[Panel]:
    def panel(ax: Axes, scenario: str) -> None:
        draw(ax, cube.sel(scenario=scenario))
        correlation_axis(ax, "confounding", float(cube.confounding[-1]))

    return [Panel(SCENARIOS[name], partial(panel, scenario=name)) for name in cube.scenario.values]


def _by_scenario(values: DataArray, spell: Callable[[float], str]) -> str:
    known = values.dropna("scenario")
    return listing(f"{spell(float(value))} ({value.scenario.item()})" for value in known)


def _where(holds: DataArray) -> str:
    return "all" if holds.all() else listing(f"{at:g}" for at in holds.confounding[holds].values)


def _title(bound: str) -> str:
    return BOUNDS[bound].title
