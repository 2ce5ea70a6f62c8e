"""One run of a study: resume what is finished, compute the rest, and write the cube."""

import json
import sys
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import xarray as xr

from theorycheck.core.cubes import save_cube, versions
from theorycheck.core.progress import progress
from theorycheck.report import Page
from theorycheck.sweep.cells import CellResult, digest
from theorycheck.sweep.cube import assemble
from theorycheck.sweep.fingerprint import code_digest, describe
from theorycheck.sweep.folder import CellStore, claimed
from theorycheck.sweep.plan import Plan, Variable
from theorycheck.sweep.workers import Workers


def compute(plan: Plan, workers: Workers) -> xr.Dataset:
    """The cube, with no file read or written."""
    return _cube(plan, _described(plan), _results(plan, workers, None))


def run_in_folder(
    plan: Plan, workers: Workers, folder: Path, page: Callable[[xr.Dataset], Page], overwrite: bool
) -> xr.Dataset:
    """The cube, resumed from the cells in `folder`, and saved there with its page."""
    described, measurement = _described(plan), plan.measurement
    with claimed(folder, plan.name, overwrite, _settings(plan, described)) as outputs:
        code = code_digest(measurement.measure, measurement.settings)
        store = CellStore(folder, digest([plan.name, described, sorted(measurement.paired), code]))
        if store.is_outdated():
            print("The code, settings or data changed, so no cell is reused.", file=sys.stderr)
        cube = _cube(plan, described, _results(plan, workers, store))
        with outputs.writing() as scratch:  # by itself, so that a faulty section costs no result
            save_cube(cube, scratch / "cube.nc")
        with outputs.writing() as scratch:
            page(cube).save(scratch)
    cube.encoding["source"] = str(folder / "cube.nc")
    return cube


def _described(plan: Plan) -> dict[str, Any]:
    return {name: describe(value) for name, value in plan.measurement.settings.items()}


def _settings(plan: Plan, described: dict[str, Any]) -> str:
    return json.dumps({"axes": plan.axes, **described})


def _results(plan: Plan, workers: Workers, store: CellStore | None) -> list[CellResult]:
    """The result of every cell, in order."""
    cells = plan.cells()
    found: dict[str, Any] = {digest(cell): store and store.get(cell) for cell in cells}
    pending = [cell for cell in cells if found[digest(cell)] is None]
    if pending:
        with (
            warnings.catch_warnings(),
            closing(workers(plan.measurement, pending)) as arriving,
            progress(plan.name, len(cells), done=len(cells) - len(pending)) as advance,
        ):
            warnings.filterwarnings("ignore", ".*adjusting the input task iterator")
            for result in arriving:
                if store:
                    store.put(result)
                found[digest(result.coordinates)] = result
                advance()
    return list(found.values())


def _cube(plan: Plan, described: dict[str, Any], results: list[CellResult]) -> xr.Dataset:
    cube = assemble(plan.axes, results)
    for name, variable in cube.variables.items():
        meaning = plan.variables.get(str(name), Variable(str(name).replace("_", " ")))
        variable.attrs = meaning._asdict() | variable.attrs
        if not meaning.basis:
            del variable.attrs["basis"]
    cube = cube.assign_attrs(
        study=plan.name,
        command=plan.command,
        settings=_settings(plan, described),
        versions=json.dumps(versions()),
        cpu_seconds=sum(result.cpu_seconds for result in results),
    )
    return plan.summarise(cube) if plan.summarise else cube
