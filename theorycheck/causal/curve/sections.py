"""Sections about an average curve, for the page of `theorycheck curve` and for that of a model."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from theorycheck.causal.curve.questions import Sensitivity, p_text, sensitivity
from theorycheck.causal.curve.tables import ALL_ROWS, Pairs, contrast_table, equality_p_value
from theorycheck.report import Chart, Panel, Section, Table, colour, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GLOSSARY = {
    "Confounder": "Something that influences both the dose that a row gets and its outcome.",
    "Supported": "A dose is supported for a row if rows like it did receive that dose.",
    "Contrast": "The mean outcome if every row had one dose, minus that if every row had another.",
    "Robustness value": (
        "How much of the unexplained variation, in both outcome and dose, a hidden confounder "
        "would have to explain to erase a contrast."
    ),
}
METHOD = (
    "The curve is doubly robust: it is right if either the model of the dose or that of the "
    "outcome is. Its limits include the error of smoothing. The test of no effect looks for a "
    "trend, and for any dose at which the curve leaves its mean."
)
_ROWS_SHOWN = 9
_COLUMNS_SHOWN = 200
_LABELLED = 3
_PANELS = 9


def verdict(curve: xr.Dataset, dose: str, outcome: str) -> str:
    """One sentence on whether the dose matters, by the test of no effect."""
    p_value = curve.attrs["no_effect_p_value"]
    if p_value <= 1 - curve.attrs["confidence"]:
        return f"The mean of {outcome} changes with {dose}: no flat line fits ({p_text(p_value)})."
    return f"The data do not show that {dose} changes the mean of {outcome} ({p_text(p_value)})."


def design_findings(curve: xr.Dataset) -> list[str]:
    """What was done about any repeated units and missing outcomes, and what the rows are worth."""
    facts = curve.attrs
    dropout = (
        f"{facts['missing_outcomes']:,} of {facts['rows']:,} rows have no outcome. The others are "
        "weighted to stand in for them, given the covariates and the dose."
    )
    counted = [facts["counted"]] * (facts["units"] < facts["rows"])
    worth = (
        f"Once weighted for the curve, they are worth {facts['effective_sample_size']:,.0f} "
        f"{'units' if counted else 'rows'} of equal weight."
    )
    return [*counted, *[dropout] * (facts["missing_outcomes"] > 0), worth]


def draw_curve(curve: xr.Dataset, dose: str, outcome: str, ax: "Axes") -> None:
    """The estimate in its two bands, dotted where under half of the rows support the dose."""
    level, tint = f"{100 * curve.attrs['confidence']:g}%", colour(0)
    smooth, heaps = curve.isel(dose=~curve.is_heap.values), curve.isel(dose=curve.is_heap.values)
    if smooth.dose.size:
        shade: dict[str, Any] = {"color": tint, "lw": 0}
        label = f"{level} band for the whole curve"
        ax.fill_between(
            smooth.dose, smooth.band_lower, smooth.band_upper, alpha=0.12, label=label, **shade
        )
        label = f"{level} limits at each dose"
        ax.fill_between(smooth.dose, smooth.lower, smooth.upper, alpha=0.25, label=label, **shade)
        ax.plot(smooth.dose, smooth.estimate, ":", color=tint)
        solid = smooth.estimate.where(smooth.supported_share >= 0.5)
        ax.plot(smooth.dose, solid, color=tint, label="Adjusted")
    unadjusted, style = (smooth, "--") if smooth.dose.size else (heaps, "x")
    ax.plot(unadjusted.dose, unadjusted.unadjusted, style, color="0.45", lw=1, label="Unadjusted")
    if heaps.dose.size:
        margins = np.abs([heaps.estimate - heaps.lower, heaps.upper - heaps.estimate])
        ax.errorbar(
            heaps.dose,
            heaps.estimate,
            margins,
            fmt="o",
            c=colour(3),
            label="Adjusted, at a common dose",
        )
    ax.set(xlabel=dose, ylabel=outcome)


def curve_section(curve: xr.Dataset, dose: str, outcome: str) -> Section:
    caption = (
        f"The mean of {outcome} if every row had the same dose. The line is dotted where that dose "
        "is supported for fewer than half of the rows."
    )
    panel = Panel("All rows", partial(draw_curve, curve, dose, outcome))
    rows = curve[["estimate", "lower", "upper", "unadjusted", "supported_share"]].to_dataframe()
    rows = _worded(rows.drop(columns="is_heap").iloc[:: -(-len(rows) // _ROWS_SHOWN)])
    title = verdict(curve, dose, outcome).removesuffix(".")
    return Section(
        "The average curve",
        charts=[Chart("curve", title, [panel], caption)],
        tables=[Table("curve", "The curve in numbers", rows)],
        method=METHOD,
    )


def contrast_section(curve: xr.Dataset, pairs: Pairs) -> Section:
    """The contrasts of (reference, dose), and how fragile the first one is."""
    if not pairs:
        return Section("Contrasts", text="The curve has too few doses for a contrast.")
    found = [sensitivity(curve, *pair) for pair in pairs]
    first, strength = found[0], f"{found[0].robustness_value:.1%}"
    title = f"A hidden confounder would need a strength of {strength} to erase the contrast"
    caption = (
        "Strength is the share of the unexplained variation that a variable explains. A confounder "
        "beyond a line could do what the line says. The points are the observed covariates."
    )
    panel = Panel(
        f"{number(pairs[0][1], 6)} in place of {number(pairs[0][0], 6)}",
        partial(_draw_strengths, first),
    )
    return Section(
        "Contrasts, and hidden confounding",
        findings=[
            f"{first.contrast} {first.explanation}",
            *(str(each.contrast) for each in found[1:]),
        ],
        charts=[Chart("sensitivity", title, [panel], caption)],
        tables=[
            Table("contrasts", "The contrasts", _shown(contrast_table({ALL_ROWS: curve}, pairs))),
            Table(
                "benchmarks",
                "If a hidden confounder were as strong as an observed covariate",
                first.benchmarks[:_ROWS_SHOWN].set_axis(
                    ["outcome R²", "dose R²", "lower", "upper"], axis=1
                ),
            ),
        ],
        method=(
            "The bound on hidden confounding is that of Chernozhukov, Cinelli, Newey, Sharma and "
            "Syrgkanis. It takes the worst case: the confounder pushes wholly one way."
        ),
    )


def _draw_strengths(found: Sensitivity, ax: "Axes") -> None:
    covariates, contrast = found.benchmarks, found.contrast
    strongest = covariates[["r2_outcome", "r2_treatment"]].to_numpy().max(initial=0.01)
    reach = min(0.999, 1.5 * max(strongest, found.robustness_value))
    of_dose = np.linspace(reach / 500, reach, 200)
    distances = {
        "Could bring the estimate to 0": abs(contrast.value),
        "Could bring the interval to 0": max(contrast.lower, -contrast.upper),
    }
    for (label, distance), dashes in zip(distances.items(), ["-", "--"], strict=True):
        if distance > 0:
            of_outcome = (distance / found.scale) ** 2 * (1 - of_dose) / of_dose
            ax.plot(100 * of_dose, 100 * of_outcome, dashes, color=colour(3), label=label)
    shares = 100 * covariates[["r2_treatment", "r2_outcome"]]
    ax.plot(*shares.T.values, "o", color=colour(0), label="Observed covariates", clip_on=False)
    for name, place in shares[shares.min(axis=1) > reach][:_LABELLED].iterrows():
        ax.annotate(name[:22], tuple(place), xytext=(4, 3), textcoords="offset points", fontsize=8)
    limits = 0, 100 * reach
    ax.set(
        xlabel="Strength with the dose (%)",
        ylabel="Strength with the outcome (%)",
        xlim=limits,
        ylim=limits,
    )


def subgroup_section(
    curves: Mapping[str, xr.Dataset], pairs: Pairs, names: tuple[str, str, str], are_apart: bool
) -> Section:
    """`names` are the columns of the subgroup, dose and outcome.

    Subgroups are compared only if they `are_apart`, so that no unit is in two of them.
    """
    by, dose, outcome = names
    groups = {label: curve for label, curve in curves.items() if label != ALL_ROWS}
    table = contrast_table(curves, pairs)
    first = table[1 : len(curves)].dropna()
    title = f"The curve within each {by}"
    if are_apart and len(first) > 1:
        p_value = equality_p_value(first)
        differs = p_value <= 1 - curves[ALL_ROWS].attrs["confidence"]
        verb = "differs" if differs else "is not shown to differ"
        title = f"The contrast {verb} by {by} ({p_text(p_value)})"
    left_out = curves[ALL_ROWS].attrs["rows"] - sum(
        curve.attrs["rows"] for curve in groups.values()
    )
    panels = [
        Panel(f"{by} = {label}", partial(draw_curve, curve, dose, outcome))
        for label, curve in groups.items()
    ]
    caption = "Each curve is fitted to its subgroup alone, and averages over that subgroup's rows."
    caption += f" The first {_PANELS} of {len(panels)} are drawn." * (len(panels) > _PANELS)
    return Section(
        "Subgroups",
        findings=f"{title}.",
        text=[f"{left_out:,} rows have no {by}, or one too rare for a curve."] * (left_out > 0),
        charts=[Chart("subgroups", title, panels[:_PANELS], caption, share_y=True)],
        tables=[Table("subgroups", "The contrasts in each subgroup", _shown(table))],
    )


def reading_table(readings: Mapping[str, str]) -> Table:
    """How each covariate was read. In a wide table, the plain numbers come last and may be cut."""
    rows = pd.Series(readings).sort_values(key=lambda read: read == "number", kind="stable")
    rows = rows if len(rows) > _COLUMNS_SHOWN else pd.Series(readings)
    caption = f"The first {_COLUMNS_SHOWN} of {len(rows):,}." * (len(rows) > _COLUMNS_SHOWN)
    frame = rows[:_COLUMNS_SHOWN].rename_axis("covariate").to_frame("read as")
    return Table("readings", "How each covariate was read", frame, caption)


def _shown(contrasts: pd.DataFrame) -> pd.DataFrame:
    hidden = ["standard_error", "confidence", "robustness_value_of_interval"]
    return _worded(contrasts.drop(columns=hidden, errors="ignore"))


def _worded(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.replace("_", " "))
