"""The declaration of a study. It imports nothing slow, so that `--help` is quick."""

import json
import math
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from theorycheck.core.arrays import as_count
from theorycheck.report import Section
from theorycheck.sweep.cells import RESERVED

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

    axes: dict[str, list[Any]]
    settings: dict[str, Any]
    command: str
    default_folder: Path


@dataclass(frozen=True)
class Study:
    """An experiment over a grid: `measure` runs once for each combination of the `axes`.

    Attributes:
        name: Names the study's folder and its cube.
        axes: The values along each axis, numbers or text. `--seeds` resizes the axis "seed".
        measure: Takes, by name, any of the coordinates, the settings and `rng`. Returns a dict of
            numbers, text or DataArrays.
        sections: Functions that each make one section of the report from the cube.
        settings: Values that are the same in every cell, input data included.
        quick: Axes and settings to replace under `--quick`.
        options: A function whose keyword arguments become options of the command. It returns the
            axes and settings to replace.
        paired: Axes that do not enter `rng`, so that cells along them draw the same numbers.
        variables: Long names, units and bases for the cube.
        title, introduction, glossary: The top of the report.
    """

    name: str
    axes: Mapping[str, Iterable[Any]]
    measure: Callable[..., Mapping[str, Any]]
    sections: Sequence[Callable[["Dataset"], Section]] = ()
    _: KW_ONLY
    settings: Mapping[str, Any] = field(default_factory=dict)
    quick: Mapping[str, Any] = field(default_factory=dict)
    options: Callable[..., Mapping[str, Any]] | None = None
    paired: Sequence[str] = ("method",)
    variables: Mapping[str, Variable] = field(default_factory=dict)
    title: str = ""
    introduction: Sequence[str] = ()
    glossary: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]+", self.name):
            raise ValueError(f"name must consist of letters, digits, _ and -, not {self.name!r}")
        object.__setattr__(self, "axes", _checked_axes(self.axes))
        for name in ("paired", "introduction"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])

    def run(
        self,
        out: str | Path | None = None,
        *,
        quick: bool = False,
        seeds: int | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> "Dataset":
        """Run or resume the study, write its folder, and return its cube.

        A cell that fails does not raise: the cube's `status` and `error_message` record it.
        """
        from theorycheck.sweep.runner import run_plan

        jobs = None if jobs is None else as_count(jobs, "jobs")
        plan = self._plan(quick, seeds, options)
        folder = plan.default_folder if out is None else Path(out)
        cube = run_plan(self, plan, folder, jobs=jobs, scheduler=scheduler, overwrite=overwrite)
        cube.encoding["source"] = str(folder / "cube.nc")
        return cube

    def render(self, folder: str | Path, *, overwrite: bool = False) -> "Dataset":
        """Draw the report again from the cube in `folder`, and return that cube."""
        from theorycheck.core.cubes import open_cube
        from theorycheck.sweep.folder import claimed
        from theorycheck.sweep.summary import study_page

        cube = open_cube(folder)
        if cube.attrs.get("study") != self.name:
            raise ValueError(f"{folder} holds {cube.attrs.get('study')!r}, not {self.name!r}")
        home = Path(cube.encoding["source"]).parent
        with claimed(home, self.name, overwrite) as outputs, outputs.writing() as scratch:
            study_page(self, cube).save(scratch)
        return cube

    def main(self, arguments: Sequence[str] | None = None) -> NoReturn:
        """Run as a command, and exit with 0, with 1 if a cell failed, or with 2 for bad input."""
        from theorycheck.sweep.command import run_study_command

        sys.exit(run_study_command(self, arguments))

    @property
    def program(self) -> str:
        """How a user starts this study, or "" if that is not known."""
        scope = getattr(self.measure, "__globals__", {})
        if scope.get("__spec__") is not None:
            return f"python -m {scope['__spec__'].name}"
        return f"python {Path(scope['__file__']).name}" if "__file__" in scope else ""

    def _plan(self, quick: bool, seeds: int | None, options: dict[str, Any]) -> Plan:
        given = {name: value for name, value in options.items() if value is not None}
        if given and self.options is None:
            raise ValueError(f"the study {self.name} has no option {next(iter(given))!r}")
        changes = dict(self.quick) if quick else {}
        changes.update(self.options(**given) if self.options else {})
        if seeds is not None and as_count(seeds, "seeds") and "seed" in self.axes:
            changes["seed"], given["seeds"] = range(seeds), seeds
        axes = _checked_axes({name: changes.pop(name, old) for name, old in self.axes.items()})

        words = _option_words({"quick": quick, **given})
        parts = [Path(word).name.partition(".")[0] if "/" in word else word for word in words]
        folder = re.sub(r"[^\w.]+", "-", " ".join([self.name, *parts]))[:150]
        command = f"{self.program} {shlex.join(words)}".strip()
        return Plan(axes, {**self.settings, **changes}, command, Path("reports", folder))


def settings_of(cube: "Dataset") -> dict[str, Any]:
    """The settings that a cube was made with, and under "axes" its axes. Data is a digest."""
    return dict(json.loads(cube.attrs["settings"]))


def _option_words(options: Mapping[str, Any]) -> list[str]:
    """Options as they would be typed."""
    words: list[str] = []
    for name, value in options.items():
        if value is not False:
            values = [] if value is True else value if isinstance(value, list | tuple) else [value]
            words += [f"--{name.replace('_', '-')}", *map(str, values)]
    return words


def _checked_axes(axes: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not axes:
        raise ValueError("axes must name at least one axis")
    for name, values in axes.items():
        if name in (*RESERVED, "rng"):
            raise ValueError(f"axes cannot use the reserved name {name!r}")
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
