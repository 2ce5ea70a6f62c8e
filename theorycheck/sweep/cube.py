"""The cube: every result of a study in one labelled Dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from theorycheck.sweep.cells import CellResult


def assemble(axes: Mapping[str, Sequence[Any]], results: Sequence[CellResult]) -> xr.Dataset:
    """Results, in the order of the axes' product, as a cube. What is missing is NaN or ""."""
    shape = tuple(len(values) for values in axes.values())
    inner: dict[str, dict[Any, int]] = {}
    for result in results:
        for variable in result.variables.values():
            for dim, labels in variable["coords"].items():
                positions = inner.setdefault(dim, {})
                for label in labels:
                    positions.setdefault(label, len(positions))

    cube = xr.Dataset(coords={dim: list(labels) for dim, labels in {**axes, **inner}.items()})
    for name in dict.fromkeys(name for result in results for name in result.variables):
        dims, data = _gather(name, results, inner)
        cube[name] = ([*axes, *dims], data.reshape(shape + data.shape[1:]))
    errors = np.reshape([result.error for result in results], shape)
    status = np.where(errors == "", "ok", "failed")
    cube["status"] = (list(axes), status, {"long_name": "whether the cell is ok or failed"})
    cube["error_message"] = (list(axes), errors, {"long_name": "why the cell failed"})
    return cube


def _gather(
    name: str, results: Sequence[CellResult], inner: Mapping[str, Mapping[Any, int]]
) -> tuple[Sequence[str], np.ndarray]:
    """One variable's own dimensions, and its values with one row for each cell."""
    given = {row: r.variables[name] for row, r in enumerate(results) if name in r.variables}
    forms = {(tuple(v["coords"]), np.asarray(v["data"]).dtype.kind == "U") for v in given.values()}
    if len(forms) > 1:
        raise ValueError(f"measure must return {name!r} in the same form from every cell")
    dims, is_text = forms.pop()
    shape = (len(results), *(len(inner[dim]) for dim in dims))
    data = np.full(shape, "", dtype=object) if is_text else np.full(shape, np.nan)
    for row, variable in given.items():
        places = [[inner[dim][label] for label in variable["coords"][dim]] for dim in dims]
        data[np.ix_([row], *places)] = variable["data"]
    return dims, data.astype(str) if is_text else data
