"""The page's dose-response curves: the average one, and a few rows' own."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ibex.analysis.files import Observations
from ibex.estimator import DoseResponseRegressor
from theorycheck.causal.curve.average import MIN_ROWS, average_dose_response
from theorycheck.causal.treatments import find_heaps, is_discrete
from theorycheck.core.arrays import FloatArray
from theorycheck.covariates import FEWEST_ROWS
from theorycheck.report import Chart, Panel, Section, Table, colour, number

_POINTS = 41
_ROWS_AVERAGED = 5000
_KINDS_DRAWN = 5
_MAX_PANELS = 6
FEWEST_SHOWN = 10  # rows behind a curve or a summary


@dataclass(frozen=True)
class Curve:
    """Outcomes (unit, dose) along one dose, for one type, with any other doses at their medians."""

    dose_name: str
    setting: str
    outcomes: xr.DataArray
    band: xr.Dataset | None

    def average(self) -> pd.DataFrame:
        columns = {
            "along": self.dose_name,
            "at": self.setting,
            "dose": self.outcomes.dose,
            "model": _mean(self.outcomes),
            "supported_share": _mean(self.outcomes.supported),
        }
        if self.band is not None:
            columns["doubly_robust"] = self.band.estimate
            columns |= {name: self.band[name] for name in ("lower", "upper", "unadjusted")}
        return pd.DataFrame(columns)


def _mean(values: xr.DataArray) -> xr.DataArray:
    return values.weighted(values.weight).mean("unit")


def trace_curves(model: DoseResponseRegressor, data: Observations, seed: int) -> list[Curve]:
    """One curve for each dose of each type that enough rows had, over all rows of `data`."""
    coding = model.coding_.treatments
    received = coding.read(data.with_outcomes.table)
    sample = data.table.sample(min(len(data.table), _ROWS_AVERAGED), random_state=seed)
    weights = np.ones(len(sample)) if data.weights is None else data.weights[sample.index].values
    has_band = len(coding.columns) == 1 and len(received) >= MIN_ROWS
    counts, curves = np.bincount(received.codes), []
    for code, (position, name) in product(
        np.flatnonzero(counts >= min(FEWEST_SHOWN, counts.max())), enumerate(data.doses)
    ):
        doses = received.doses[received.codes == code]
        axis, medians = _axis(doses[:, position]), np.quantile(doses, 0.5, axis=0, method="nearest")
        grid = np.where(np.arange(len(medians)) == position, axis[:, None], medians)
        outcomes = model.dose_response(sample, grid)
        outcomes = outcomes.assign_coords(dose=axis, weight=("unit", weights))
        fixed = [
            f"{n} = {number(m)}" for n, m in zip(data.doses, medians, strict=True) if n != name
        ]
        if data.type_column:
            outcomes = outcomes.isel(treatment_type=code)
            fixed.insert(0, f"{data.type_column} = {coding.types[code]}")
        band = _band(data, axis, seed) if has_band else None
        curves.append(Curve(name, ", ".join(fixed), outcomes, band))
    return curves


def _band(data: Observations, doses: FloatArray, seed: int) -> xr.Dataset:
    data = data.with_outcomes
    return average_dose_response(data.x, data.table[data.doses[0]], data.y, doses, seed)


def usual_range(values: Any) -> FloatArray:
    """The middle 98%, less whatever too few rows reach."""
    share = min(0.25, max(0.01, (FEWEST_ROWS - 1) / max(1, len(values) - 1)))
    return np.quantile(values, [share, 1 - share])


def _axis(dose: FloatArray) -> FloatArray:
    """Round doses across the middle 98% of those observed, and the heaps among them."""
    if is_discrete(dose):
        levels, counts = np.unique(dose, return_counts=True)
        return levels[counts >= min(FEWEST_ROWS, counts.max())]
    low, high = usual_range(dose)
    even = MaxNLocator(_POINTS, steps=[1, 2, 5, 10]).tick_values(low, high)
    inside = [float(f"{value:.12g}") for value in even if low <= value <= high]
    return np.union1d(inside, find_heaps(dose))


def answer(curves: list[Curve], outcome: str) -> str:
    """Where the average outcome is lowest and highest, among doses that most rows can have."""
    average = pd.concat([curve.average() for curve in curves], ignore_index=True)
    band = curves[0].band
    if band is not None and not _shows_an_effect(band):
        return f"These data do not show that {curves[0].dose_name} changes the average {outcome}."
    usual = average[average.supported_share >= min(0.5, average.supported_share.max())]
    low, high = (usual.loc[at] for at in (usual.model.idxmin(), usual.model.idxmax()))

    def at(row: pd.Series) -> str:
        setting = f" ({row['at']})" if row["at"] else ""
        return f"{number(row.model)} at {row.along} = {number(row.dose)}{setting}"

    return f"By the model, the average {outcome} runs from {at(low)} to {at(high)}."


def _shows_an_effect(band: xr.Dataset) -> bool:
    return bool(band.lower.max() > band.upper.min())


def average_section(curves: list[Curve], outcome: str) -> Section:
    finding = _agreement(curves[0], outcome)
    panels = [
        Panel(curve.setting or "All rows", partial(_draw_average, curve, outcome))
        for curve in curves[:_MAX_PANELS]
    ]
    span = np.ptp(np.concatenate([_mean(curve.outcomes) for curve in curves]))
    title = f"The model's average {outcome} varies by {number(span)} across the doses shown"
    caption = (
        "What the mean outcome would be if every row had the same dose. The line is dotted where "
        f"that dose is supported for fewer than half of the rows. {_cut_short(curves)}"
    )
    tables = []
    if len(curves) == 1:
        rows = curves[0].average().drop(columns=["along", "at"])
        rows = rows.iloc[:: max(1, len(rows) // 8)].rename(columns=lambda n: n.replace("_", " "))
        tables = [
            Table("average", "The curve in numbers", rows, "average_curve.csv has every dose.")
        ]
    return Section(
        "The average curve",
        findings=finding,
        charts=[Chart("average", title, panels, caption, share_y=True)],
        tables=tables,
        method=(
            "The band belongs to the cross-fitted, doubly robust curve of Kennedy and others "
            "(2017), which does not use the network. It is pointwise. The model's own curve is the "
            f"mean of its predictions over the rows, or over {_ROWS_AVERAGED:,} of them."
        ),
    )


_NO_BAND = (
    f"This curve has no confidence band: that needs a single dose, no type, and {MIN_ROWS} rows."
)


def _agreement(curve: Curve, outcome: str) -> str:
    if curve.band is None:
        return _NO_BAND
    known = curve.average().dropna()
    if known.empty:
        return "Too few rows share a dose for a doubly robust band."
    inside = known.model.between(known.lower, known.upper).mean()
    advice = "" if inside >= 0.9 else " Where they differ, trust the band."
    verdict = (
        "No flat line fits."
        if _shows_an_effect(curve.band)
        else f"A flat line fits, so the data do not show that the dose changes {outcome}."
    )
    return (
        f"{verdict} The model's curve lies within the doubly robust 95% band at {inside:.0%} of "
        f"the doses.{advice}"
    )


def _draw_average(curve: Curve, outcome: str, ax: Axes) -> None:
    average = curve.average()
    if curve.band is not None:
        heaps = curve.band.is_heap.values
        smooth, points = average[~heaps], average[heaps]
        if len(smooth):
            shade: dict[str, Any] = {"color": colour(1), "alpha": 0.25, "lw": 0}
            label = "Doubly robust, with its 95% band"
            ax.fill_between(smooth.dose, smooth.lower, smooth.upper, label=label, **shade)
            ax.plot(smooth.dose, smooth.doubly_robust, color=colour(1), lw=1)
            ax.plot(smooth.dose, smooth.unadjusted, "--", color="0.5", lw=1, label="Unadjusted")
        if len(points):
            margin, label = points.upper - points.doubly_robust, "Doubly robust, at a common dose"
            ax.errorbar(
                points.dose, points.doubly_robust, margin, fmt="o", c=colour(3), label=label
            )
    _draw_supported(ax, average.dose, average.model, average.supported_share >= 0.5, 0, "Model")
    ax.set(xlabel=curve.dose_name, ylabel=outcome)


def individual_section(curves: list[Curve], outcome: str) -> Section:
    centred = [curve.outcomes - curve.outcomes.mean("dose") for curve in curves]
    spread = np.mean([float(each.var("unit").mean()) for each in centred]) ** 0.5
    title = f"A row's curve departs from the average shape by about {number(spread, 2)}"
    panels = [
        Panel(curve.setting or "Rows by the model's slope", partial(_draw_kinds, curve, outcome))
        for curve in curves[:_MAX_PANELS]
    ]
    caption = (
        "Rows are ranked by how steeply the model has them respond, and cut into equal groups. "
        "Each line is a group's mean, dotted where fewer than half of its rows are supported. "
        f"These curves have no band, and their differences may be noise. {_cut_short(curves)}"
    )
    return Section(
        "Individual curves",
        charts=[Chart("individual", title, panels, caption, share_y=True)],
    )


def _draw_kinds(curve: Curve, outcome: str, ax: Axes) -> None:
    """Groups and not rows, since the page is made to be shared."""
    outcomes = curve.outcomes
    slopes = outcomes.values @ (outcomes.dose - outcomes.dose.mean()).values
    count = int(np.clip(len(slopes) // FEWEST_SHOWN, 1, _KINDS_DRAWN))
    for at, rows in enumerate(np.array_split(np.argsort(slopes), count)):
        group, label = outcomes[rows], f"Slopes ranked {at / count:.0%} to {(at + 1) / count:.0%}"
        _draw_supported(ax, group.dose, _mean(group), _mean(group.supported) >= 0.5, at, label)
    ax.set(xlabel=curve.dose_name, ylabel=outcome)


def _draw_supported(ax: Axes, dose: Any, values: Any, supported: Any, key: int, label: str) -> None:
    ax.plot(dose, values, ":", color=colour(key))
    ax.plot(dose, np.where(supported, values, np.nan), ".-", ms=2, color=colour(key), label=label)


def _cut_short(curves: list[Curve]) -> str:
    return f"The first {_MAX_PANELS} of {len(curves)} curves." if len(curves) > _MAX_PANELS else ""
