"""One run of a study: resume what is finished, compute the rest, and write the cube."""

import itertools
import json
import sys
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import joblib
import xarray as xr

from theorycheck.core.cubes import save_cube, versions
from theorycheck.core.terminal import progress
from theorycheck.sweep.cells import CellResult, Coordinates, Measurement, digest
from theorycheck.sweep.cube import assemble
from theorycheck.sweep.fingerprint import code_digest, describe
from theorycheck.sweep.folder import CellStore, claimed
from theorycheck.sweep.study import Plan, Study, Variable
from theorycheck.sweep.summary import study_page
from theorycheck.sweep.workers import run_locally, run_on_cluster


def run_plan(
    study: Study,
    plan: Plan,
    folder: Path,
    *,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> xr.Dataset:
    measurement = Measurement(study.measure, plan.settings, study.paired)
    cells = [dict(zip(plan.axes, at, strict=True)) for at in itertools.product(*plan.axes.values())]
    measurement.arguments(cells[0])  # a misnamed argument stops the run, rather than every cell
    described = {name: describe(value) for name, value in plan.settings.items()}
    settings = json.dumps({"axes": plan.axes, **described})

    with claimed(folder, study.name, overwrite, settings) as outputs:
        code = code_digest(study.measure, plan.settings)
        store = CellStore(folder, digest([study.name, described, sorted(study.paired), code]))
        if store.is_outdated():
            print("The code, settings or data changed, so no cell is reused.", file=sys.stderr)
        results = _results(study.name, measurement, cells, store, jobs, scheduler)
        cube = _labelled(assemble(plan.axes, results), study).assign_attrs(
            study=study.name,
            command=plan.command,
            settings=settings,
            versions=json.dumps(versions()),
            cpu_seconds=sum(result.cpu_seconds for result in results),
        )
        with outputs.writing() as scratch:  # by itself, so that a faulty section costs no result
            save_cube(cube, scratch / "cube.nc")
        with outputs.writing() as scratch:
            study_page(study, cube).save(scratch)
    return cube


def _results(
    name: str,
    measurement: Measurement,
    cells: list[Coordinates],
    store: CellStore,
    jobs: int | None,
    scheduler: str | None,
) -> list[CellResult]:
    """The result of every cell, in order."""
    found: dict[str, Any] = {digest(cell): store.get(cell) for cell in cells}
    pending = [cell for cell in cells if found[digest(cell)] is None]
    if pending:
        arriving: Any = (
            run_on_cluster(measurement, pending, scheduler)
            if scheduler
            else run_locally(measurement, pending, jobs or joblib.cpu_count())
        )
        with (
            warnings.catch_warnings(),
            closing(arriving),
            progress(name, len(cells), done=len(cells) - len(pending)) as advance,
        ):
            warnings.filterwarnings("ignore", ".*adjusting the input task iterator")
            for result in arriving:
                store.put(result)
                found[digest(result.coordinates)] = result
                advance()
    return list(found.values())


def _labelled(cube: xr.Dataset, study: Study) -> xr.Dataset:
    for name, variable in cube.variables.items():
        meaning = study.variables.get(str(name), Variable(str(name).replace("_", " ")))
        variable.attrs = meaning._asdict() | variable.attrs
        if not meaning.basis:
            del variable.attrs["basis"]
    return cube
