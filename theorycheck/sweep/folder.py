"""A study's folder: who may write to it, and the finished cells that a rerun resumes from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from theorycheck.files import write_text
from theorycheck.sweep.cells import CellResult, Coordinates, digest
from theorycheck.sweep.cube import open_cube

_OUTPUTS = ("cube.nc", "index.html", "README.md", "figures", "tables")
_SIGNATURE = b"How this report was made"  # the last heading of every study's page
_ADVICE = "Choose another folder, or replace it with --overwrite."


@contextmanager
def claimed(folder: Path, study: str, settings: str, overwrite: bool) -> Iterator[None]:
    """Hold the folder for one run, unless it is in use or holds something else."""
    record = folder / "cells" / "run.json"
    if not overwrite:
        _refuse_other_contents(folder, record, [study, settings])
    with locked(folder, overwrite):
        write_text(record, json.dumps([study, settings]))
        yield


@contextmanager
def locked(folder: Path, overwrite: bool) -> Iterator[None]:
    """Hold the folder for writing a report, unless that would replace someone's own page."""
    for page in (folder / "README.md", folder / "index.html"):
        if not overwrite and page.is_file() and _SIGNATURE not in page.read_bytes():
            raise ValueError(f"{folder} holds a {page.name} that no study wrote. {_ADVICE}")
    try:
        (folder / "cells").mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "cells" / "lock", timeout=0).acquire()
    except Timeout:
        raise ValueError(f"another run is writing to {folder}: wait, or choose --out") from None
    except OSError as error:
        raise OSError(f"cannot write to the folder {folder}: {error.strerror}") from None
    with lock:
        yield


def _refuse_other_contents(folder: Path, record: Path, run: list[str]) -> None:
    if record.exists():
        held = record.read_text(encoding="utf-8")
    elif (folder / "cube.nc").exists():
        attributes = open_cube(folder).attrs
        held = json.dumps([attributes.get("study"), attributes.get("settings")])
    else:
        for name in _OUTPUTS:
            if (folder / name).exists():
                raise ValueError(f"{folder} holds a {name} that no study wrote. {_ADVICE}")
        return
    if held != json.dumps(run):
        raise ValueError(f"{folder} holds a run with other settings or data. {_ADVICE}")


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
