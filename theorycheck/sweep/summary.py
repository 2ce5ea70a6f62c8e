"""A study's page: its own sections, its failures, and where its numbers come from."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import xarray as xr

from theorycheck.report import Page, Section, Table
from theorycheck.sweep.plan import settings_of

_FAILURES_SHOWN = 50


def failed_cells(cube: xr.Dataset) -> int:
    return int((cube["status"] == "failed").sum())


def study_page(
    cube: xr.Dataset,
    heading: Page,
    sections: Sequence[Callable[[xr.Dataset], Section | None]],
    answer: Callable[[xr.Dataset], str] | None,
) -> Page:
    """The `heading`, filled with what the cube says."""
    failed, cells, alerts = failed_cells(cube), cube["status"].size, []
    if failed:
        alerts.append(
            f"{failed} of {cells} cells failed. The findings rest on the others, "
            "and the errors are listed below."
        )

    def attempt(part: Callable[[xr.Dataset], Any] | None) -> Any:
        try:
            return part(cube) if part and failed < cells else None
        except Exception as error:
            if not failed:
                raise RuntimeError(
                    "a section failed; the cube is saved, so mend it and use --render DIR"
                ) from error
            alerts.append(f"A section could not be drawn without the failed cells: {error!r}")

    drawn = [_failures(cube) if failed else None, *map(attempt, sections), _variables(cube)]
    return replace(
        heading,
        sections=[section for section in drawn if section],
        answer=attempt(answer) or "",
        alerts=alerts,
        provenance=_provenance(cube),
    )


def _failures(cube: xr.Dataset) -> Section:
    errors = cube["error_message"].to_series()
    rows = errors[errors != ""].head(_FAILURES_SHOWN).to_frame("error")
    caption = f"At most {_FAILURES_SHOWN} are shown; error_message in cube.nc has them all."
    return Section("Failed cells", tables=[Table("failures", "Errors", rows, caption)])


def _variables(cube: xr.Dataset) -> Section:
    rows = [
        {
            "variable": name,
            "meaning": variable.attrs["long_name"],
            "units": "–" if variable.attrs["units"] == "1" else variable.attrs["units"],
            "how it is known": variable.attrs["basis"],
        }
        for name, variable in cube.data_vars.items()
        if "basis" in variable.attrs
    ]
    tables = [Table("variables", "The variables in cube.nc", rows)] if rows else []
    return Section("What is exact, and what is estimated", tables=tables)


def _provenance(cube: xr.Dataset) -> dict[str, str]:
    settings, versions = settings_of(cube), json.loads(cube.attrs["versions"])
    axes = " × ".join(f"{len(values)} {name}" for name, values in settings.pop("axes").items())
    plain = [
        f"{name} = {value}"
        for name, value in settings.items()
        if isinstance(value, str | int | float)
    ]
    facts = {
        "Command": cube.attrs["command"],
        "Cells": f"{axes}, in {cube.attrs['cpu_seconds']:,.0f} CPU seconds",
        "Settings": ", ".join(plain),
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    return {name: fact for name, fact in facts.items() if fact}
