"""Grids of doses as users give them, and the labelled array of outcomes over them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ibex.coding.treatments import TreatmentCoding
from theorycheck.core.arrays import BoolArray, FloatArray, as_matrix

MAX_SURFACE_VALUES = 200_000_000
_TAKEN_NAMES = ("unit", "dose", "treatment_type", "supported")


def as_grid(doses: Any, coding: TreatmentCoding, rows: int) -> FloatArray:
    """One combination of doses per row, from a list, a matrix, or columns by name."""
    names = coding.dose_columns
    if isinstance(doses, dict | pd.DataFrame):
        if absent := [name for name in names if name not in doses]:
            raise ValueError(f"doses lacks the column {absent[0]!r}")
        doses = pd.DataFrame({name: doses[name] for name in names})
    grid = as_matrix([doses] if np.isscalar(doses) else doses, "doses")
    if grid.shape[1] != len(names) or not len(grid):
        raise ValueError(
            f"doses must hold one or more rows, each with a value for {names}, "
            f"not the shape {grid.shape}"
        )
    if rows * len(grid) * len(coding.types) > MAX_SURFACE_VALUES:
        raise ValueError(
            f"{rows:,} rows at {len(grid) * len(coding.types):,} treatments exceed the limit of "
            f"{MAX_SURFACE_VALUES:,} predictions. Ask for fewer doses, or fewer rows at a time."
        )
    return grid


def labelled_surface(
    outcomes: FloatArray,
    supported: BoolArray,
    units: pd.Index,
    grid: FloatArray,
    coding: TreatmentCoding,
) -> xr.DataArray:
    """Outcomes given as (row, treatment), with the type changing fastest."""
    sizes = {"unit": len(units), "dose": len(grid)}
    coords: dict[str, Any] = {"unit": ("unit", units.to_flat_index().rename(None))}
    if len(coding.dose_columns) == 1:
        coords["dose"] = grid[:, 0]
    else:
        for name, values in zip(coding.dose_columns, grid.T, strict=True):
            coords[f"{name}_value" if name in _TAKEN_NAMES else name] = ("dose", values)
    if coding.type_column is not None:
        sizes["treatment_type"], coords["treatment_type"] = len(coding.types), coding.types
    dims, shape = list(sizes), list(sizes.values())
    coords["supported"] = (dims, supported.reshape(shape))
    return xr.DataArray(outcomes.reshape(shape), coords, dims, name="outcome")
