"""The page's dose-response curves: the average one, and a few rows' own."""

from dataclasses import dataclass
from functools import partial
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
from theorycheck.report import Chart, Panel, Section, Table, colour, number

_POINTS = 41
_ROWS_AVERAGED = 5000
_ROWS_DRAWN = 6
_MAX_PANELS = 6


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
            "model": self.outcomes.mean("unit"),
            "supported_share": self.outcomes.supported.mean("unit"),
        }
        if self.band is not None:
            columns["doubly_robust"] = self.band.estimate
            columns |= {name: self.band[name] for name in ("lower", "upper", "unadjusted")}
        return pd.DataFrame(columns)


def trace_curves(model: DoseResponseRegressor, data: Observations, seed: int) -> list[Curve]:
    """One curve for each dose of each type."""
    coding = model.coding_.treatments
    received = coding.read(data.table)
    sample = data.table.sample(min(len(data.table), _ROWS_AVERAGED), random_state=seed)
    has_band = len(coding.columns) == 1 and len(data.table) >= MIN_ROWS
    curves = []
    for code, position in np.ndindex(len(coding.types), len(data.doses)):
        doses, name = received.doses[received.types == code], data.doses[position]
        axis, medians = _axis(doses[:, position]), np.quantile(doses, 0.5, axis=0, method="nearest")
        grid = np.where(np.arange(len(medians)) == position, axis[:, None], medians)
        outcomes = model.dose_response(sample, grid).assign_coords(dose=axis)
        fixed = [
            f"{n} = {number(m)}" for n, m in zip(data.doses, medians, strict=True) if n != name
        ]
        if data.type_column:
            outcomes = outcomes.isel(treatment_type=code)
            fixed.insert(0, f"{data.type_column} = {coding.types[code]}")
        band = average_dose_response(data.x, doses, data.y, axis, seed) if has_band else None
        curves.append(Curve(name, ", ".join(fixed), outcomes, band))
    return curves


def _axis(dose: FloatArray) -> FloatArray:
    """Round doses across the middle 98% of those observed, and the heaps among them."""
    if is_discrete(dose):
        return np.unique(dose)
    low, high = np.quantile(dose, [0.01, 0.99])
    even = MaxNLocator(_POINTS, steps=[1, 2, 5, 10]).tick_values(low, high)
    inside = [float(f"{value:.12g}") for value in even if low <= value <= high]
    return np.union1d(inside, find_heaps(dose))


def average_section(curves: list[Curve], outcome: str) -> Section:
    finding = _agreement(curves[0].average(), outcome) if curves[0].band is not None else _NO_BAND
    panels = [
        Panel(curve.setting or "All rows", partial(_draw_average, curve, outcome))
        for curve in curves[:_MAX_PANELS]
    ]
    span = np.ptp(np.concatenate([curve.outcomes.mean("unit") for curve in curves]))
    title = f"The model's average {outcome} varies by {number(span)} across the usual treatments"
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
        findings=[f"{title}. {finding}"],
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


def _agreement(average: pd.DataFrame, outcome: str) -> str:
    known = average.dropna()
    if known.empty:
        return "Too few rows share a dose for a doubly robust band."
    inside = known.model.between(known.lower, known.upper).mean()
    advice = "" if inside >= 0.9 else " Where they differ, trust the band."
    flat = known.lower.max() <= known.upper.min()
    return f"It lies within the doubly robust 95% band at {inside:.0%} of the doses.{advice} " + (
        f"The band holds a flat line, so it does not show that the dose changes {outcome}."
        if flat
        else "No flat line fits within the band."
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
        Panel(curve.setting or "Rows drawn at random", partial(_draw_rows, curve, outcome))
        for curve in curves[:_MAX_PANELS]
    ]
    caption = (
        "Dotted stretches are unsupported: rows like this one did not get such doses. These curves "
        f"have no band, and their differences may be noise. {_cut_short(curves)}"
    )
    return Section(
        "Individual curves",
        charts=[Chart("individual", title, panels, caption, share_y=True)],
    )


def _draw_rows(curve: Curve, outcome: str, ax: Axes) -> None:
    for at, row in enumerate(curve.outcomes[:_ROWS_DRAWN]):
        _draw_supported(ax, row.dose, row, row.supported, at, f"Row {row.unit.item()}")
    ax.set(xlabel=curve.dose_name, ylabel=outcome)


def _draw_supported(ax: Axes, dose: Any, values: Any, supported: Any, key: int, label: str) -> None:
    ax.plot(dose, values, ":", color=colour(key))
    ax.plot(dose, np.where(supported, values, np.nan), ".-", ms=2, color=colour(key), label=label)


def _cut_short(curves: list[Curve]) -> str:
    return f"The first {_MAX_PANELS} of {len(curves)} curves." if len(curves) > _MAX_PANELS else ""
