"""One run of a study, as plain data: its checked axes, its settings and what its results mean."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from theorycheck.sweep.cells import RESERVED, Coordinates, Measurement, is_storable

if TYPE_CHECKING:
    from xarray import Dataset

MAX_CELLS = 1_000_000


class Variable(NamedTuple):
    """What a variable or an axis means. `basis` says whether it is exact or estimated."""

    long_name: str
    units: str = "1"
    basis: str = ""


class Plan(NamedTuple):
    """A study with its options applied, and the command and folder that stand for them."""

    name: str
    axes: dict[str, list[Any]]
    measurement: Measurement
    variables: Mapping[str, Variable]
    command: str
    default_folder: Path
    summarise: Callable[["Dataset"], "Dataset"] | None = None

    def cells(self) -> list[Coordinates]:
        grid = itertools.product(*self.axes.values())
        return [dict(zip(self.axes, at, strict=True)) for at in grid]


def settings_of(cube: "Dataset") -> dict[str, Any]:
    """The settings that a cube was made with, and under "axes" its axes. Data is a digest."""
    return dict(json.loads(cube.attrs["settings"]))


def checked_axes(axes: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not axes:
        raise ValueError("axes must name at least one axis")
    for name, values in axes.items():
        if name in (*RESERVED, "rng"):
            raise ValueError(f"axes cannot use the reserved name {name!r}")
        if not is_storable(name):
            raise ValueError(
                f"a cube cannot store an axis named {name!r}. Use a plain name such as 'dose', and "
                "give its units in variables."
            )
        if isinstance(values, str | set) or not hasattr(values, "__len__") or not len(values):
            raise ValueError(f"axis {name!r} must be a list of one or more values")
    cells = math.prod(len(values) for values in axes.values())
    if cells > MAX_CELLS:
        raise ValueError(f"axes make {cells:,} cells, and the limit is {MAX_CELLS:,}")
    return {name: _checked_axis(name, values) for name, values in axes.items()}


def _checked_axis(name: str, given: Iterable[Any]) -> list[Any]:
    values = [value.item() if isinstance(value, np.generic) else value for value in given]
    all_numbers = all(isinstance(value, int | float) and not math.isnan(value) for value in values)
    if not all_numbers and not all(isinstance(value, str) for value in values):
        raise ValueError(f"axis {name!r} must hold only numbers or only text")
    if len(set(values)) < len(values):
        raise ValueError(f"axis {name!r} repeats a value")
    return values
