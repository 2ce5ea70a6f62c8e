"""A study's folder: who may write to it, and the finished cells that a rerun resumes from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from theorycheck.core.cubes import open_cube
from theorycheck.core.files import write_text
from theorycheck.core.outputs import Outputs
from theorycheck.sweep.cells import CellResult, Coordinates, digest

_FILES = ("cube.nc", "index.html", "README.md", "figures/*.png", "tables/*.csv", "tables/*.tex")


@contextmanager
def claimed(
    folder: Path, study: str, overwrite: bool, settings: str | None = None
) -> Iterator[Outputs]:
    """Hold the folder, unless it is in use or holds something else. A run gives its `settings`."""
    outputs = Outputs(folder, study, _FILES, overwrite=overwrite)
    record, run = folder / "cells" / "run.json", json.dumps([study, settings])
    if settings is not None and not overwrite and _held_run(folder, record) not in (None, run):
        raise ValueError(
            f"{folder} holds a run with other settings or data. Choose another folder, or replace "
            "it with --overwrite."
        )
    outputs.check()
    record.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(record.with_name("lock"), timeout=0).acquire()
    except Timeout:
        raise ValueError(f"another run is writing to {folder}: wait, or choose --out") from None
    with lock:
        if settings is not None:
            write_text(record, run)
        yield outputs


def _held_run(folder: Path, record: Path) -> str | None:
    if record.exists():
        return record.read_text(encoding="utf-8", errors="replace")
    if not (folder / "cube.nc").exists():
        return None
    attributes = open_cube(folder).attrs
    return json.dumps([attributes.get("study"), attributes.get("settings")])


class CellStore:
    """Finished cells, filed under a digest of their coordinates, settings, data and code."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._fingerprint = folder / "cells", fingerprint

    def _path(self, coordinates: Coordinates) -> Path:
        return self._folder / f"{self._fingerprint}-{digest(coordinates)}.json"

    def is_outdated(self) -> bool:
        """Whether the folder has finished cells, but none with this fingerprint."""
        prefixes = {path.name.partition("-")[0] for path in self._folder.glob("[!.]*-*.json")}
        return bool(prefixes) and self._fingerprint not in prefixes

    def get(self, coordinates: Coordinates) -> CellResult | None:
        """The finished cell, or None if its file is missing or damaged."""
        try:
            return CellResult(**json.loads(self._path(coordinates).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def put(self, result: CellResult) -> None:
        """Keep a cell that succeeded. A failed one is tried again by the next run."""
        if not result.error:
            write_text(self._path(result.coordinates), json.dumps(result._asdict()))
