"""Sections on an audit, on overlap and on balance, for this page or for another."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from theorycheck.auditing.cube import FIGURES
from theorycheck.auditing.result import IGNORABILITY, Audit
from theorycheck.bounds import BOUNDS
from theorycheck.causal.propensity.balance import Balance
from theorycheck.causal.propensity.weights import WEIGHT_CLIP
from theorycheck.causal.support import Overlap
from theorycheck.report import Chart, Page, Panel, Section, Table, colour, listing, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COVARIATES_SHOWN = 12
GLOSSARY = {
    "x, z, t": "The covariates, the encoder's representation of them, and the treatment.",
    "Gap": "The counterfactual error, at treatments given at random, minus the factual error.",
    "C": "The cap on the squared error. No gap exceeds it.",
    "TV": "Total variation between the law of (z, t) and independence, from 0 to 1.",
    "Status": (
        "“Holds” and “fails” were established. “Not rejected” means that a test found nothing, "
        "and “undetermined” that the data cannot say."
    ),
}


def audit_page(audit: Audit) -> Page:
    settings = audit.settings
    figures = [{"Figure": FIGURES[name], "Value": value} for name, value in audit.figures.items()]
    return Page(
        title="Audit of an encoder",
        introduction=[
            "Do the conditions of the counterfactual error bounds hold for this encoder? It was "
            f"tried on {settings['rows']:,} rows. z has {settings['representation_columns']:,} "
            f"columns, and the treatment is {listing(settings['doses'])}"
            f"{', with a type' if settings['treatment_types'] else ''}."
        ],
        alerts=[IGNORABILITY],
        sections=[
            *audit_sections(audit),
            overlap_section(audit.overlap),
            balance_section(audit.overlap),
            Section("Every figure", tables=[Table("figures", "Behind the checks", figures)]),
        ],
        glossary=GLOSSARY,
        provenance={"Seed": str(settings["seed"])},
    )


def audit_sections(audit: Audit, name: str = "audit") -> list[Section]:
    """The checks and the bounds. `name` keeps the files of several audits on one page apart."""
    return [_checks_section(audit, name), _bounds_section(audit, name)]


def _names(results: Iterable[tuple[str, str]], wanted: str) -> list[str]:
    return [name for name, verdict in results if verdict == wanted]


def _checks_section(audit: Audit, name: str) -> Section:
    statuses = [(check.name, check.status) for check in audit.checks.values()]
    verdicts = [
        f"{status.replace('_', ' ').capitalize()}: {listing(names)}."
        for status in ("fails", "undetermined", "not_rejected", "holds")
        if (names := _names(statuses, status))
    ]
    rows = [
        {
            "Check": check.name,
            "Status": check.status.replace("_", " "),
            "Figure": check.value,
            "Held to": check.threshold,
        }
        for check in audit.checks.values()
    ]
    caption = (
        "The figure is a p-value for gaussian and independence, Theorem 1's sum for "
        "eigenvalue_condition, the share lost of x's worst direction for invertible, the largest "
        "squared error for bounded_loss, and the share left unsupported for overlap."
    )
    return Section(
        "The conditions",
        findings=" ".join(verdicts),
        text=[
            f"{check.name} ({check.status.replace('_', ' ')}). {check.reason}"
            for check in audit.checks.values()
        ],
        tables=[Table(f"{name}_checks", "The six checks", rows, caption)],
        method=(
            "Projections, classifiers and propensities are chosen on some rows and judged on "
            "others. Tests are at the 5% level, each corrected for its own number of comparisons."
        ),
    )


def _bounds_section(audit: Audit, name: str) -> Section:
    rows = [
        {
            "Bound": BOUNDS[bound.name].title,
            "Standing": bound.standing,
            "Gap / C": bound.value,
            "Upper 95% limit": bound.upper,
            "Why": bound.reason,
            "Formula": BOUNDS[bound.name].formula,
        }
        for bound in audit.bounds.values()
    ]
    interval = audit.interval
    limits = f"lies between {number(interval.lower)} and {number(interval.upper)}"
    verdict = limits if interval.status == "estimated" else "is undetermined"
    return Section(
        "The bounds",
        findings=[_best_bound(audit), f"The counterfactual error {verdict}. {interval.reason}"],
        tables=[Table(f"{name}_bounds", "What each bound allows the gap to be", rows)],
        method=[
            "No sample bounds a divergence from above without a model. So each value is that of "
            "the Gaussian law with the sample's bias-corrected canonical correlations, and an "
            "inapplicable one is shown for comparison only.",
            f"The interval weights each loss by p(t)/p(t | x), clipped at {WEIGHT_CLIP:g}. The "
            "weight that clipping removes is given a loss of 0 for the lower limit and C for the "
            "upper, and both limits have empirical Bernstein margins.",
        ],
    )


def _best_bound(audit: Audit) -> str:
    usable = [bound for bound in audit.bounds.values() if bound.standing == "conditional"]
    if usable:
        best = min(usable, key=lambda bound: bound.upper)
        return (
            f"The tightest bound ({BOUNDS[best.name].title}) limits the gap to "
            f"{number(best.upper)}·C. It {best.reason}, none of which was rejected."
        )
    general = audit.bounds["total_variation"]
    if general.standing == "inapplicable":
        return (
            f"No bound can be used. Each needs what has failed here: {listing(general.conditions)}."
        )
    return "No bound says anything: each one that applies may reach C."


def overlap_section(overlap: Overlap) -> Section:
    rows = len(overlap.weights)
    finding = (
        f"{overlap.unsupported_share:.0%} of rows leave the support when given another row's "
        f"treatment, and the weights are worth {overlap.effective_sample_size:,.0f} of {rows:,} "
        "rows."
    )
    panels = [
        Panel("How many treatments could each row get?", partial(_draw_support, overlap)),
        Panel("How uneven are the weights?", partial(_draw_weights, overlap)),
    ]
    titles = {"fails": "Overlap is poor", "not_rejected": "No lack of overlap was found"}
    title = titles.get(overlap.check.status, "Overlap is in doubt")
    return Section(
        "Overlap",
        findings=f"{title}: {finding}",
        charts=[Chart("overlap", title, panels, finding)],
        method=(
            "A treatment is supported for a row if it lies among the observed doses, and in the "
            "region that holds 99% of the doses of rows like it. A heap or a type needs a chance "
            "of 2%. Each row is judged by a model that was fitted without it."
        ),
    )


def _draw_support(overlap: Overlap, ax: "Axes") -> None:
    ax.hist(100 * overlap.weighting.supported_others, range(0, 101, 5), color=colour(0))
    ax.set(xlabel="Treatments supported for the row (%)", ylabel="Rows")


def _draw_weights(overlap: Overlap, ax: "Axes") -> None:
    weights = np.maximum(overlap.weights, 0.01)
    edges = np.geomspace(min(weights.min(), 0.5), max(weights.max(), 2 * WEIGHT_CLIP), 31)
    ax.hist(weights, edges.tolist(), color=colour(0))
    ax.axvline(WEIGHT_CLIP, color=colour("reference"), ls=":", label="Where weights are clipped")
    ax.set(xscale="log", xlabel="Weight p(t)/p(t | x)", ylabel="Rows")


def balance_section(overlap: Overlap) -> Section:
    balance = overlap.balance
    title = (
        f"Weighting takes the largest imbalance from {balance.before.largest:.2f} to "
        f"{balance.after.largest:.2f}"
    )
    caption = (
        "Each point is the largest correlation between a shape of the covariate (its rank, a "
        "power of it, or its product with another) and one of the treatment."
    )
    panel = Panel("The most imbalanced covariates", partial(_draw_balance, balance))
    return Section(
        "Balance",
        findings=str(balance),
        charts=[Chart("balance", title, [panel], caption)],
        method=(
            f"Weights are clipped at {WEIGHT_CLIP:g}, which leaves some imbalance even when they "
            "are right. Their test asks whether more is left than that."
        ),
    )


def _draw_balance(balance: Balance, ax: "Axes") -> None:
    before, after = balance.before.by_covariate, balance.after.by_covariate
    names = sorted(before, key=lambda name: max(before[name], after[name]))[-_COVARIATES_SHOWN:]
    places = range(len(names))
    ax.plot(
        [before[name] for name in names], places, "o", color=colour(1), label="Before weighting"
    )
    ax.plot([after[name] for name in names], places, "s", color=colour(0), label="After weighting")
    ax.set_yticks(places, [name if len(name) <= 22 else f"{name[:21]}…" for name in names])
    ax.set(xlabel="Correlation with the treatment", xlim=(0, None))
