"""An audit's folder: the four files in it, and what they may replace."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from theorycheck.auditing.result import IGNORABILITY
from theorycheck.core.files import write_text
from theorycheck.report import Page

if TYPE_CHECKING:
    import xarray as xr


class Savable(Protocol):
    """The audit of one encoder, or of an ensemble."""

    def to_json(self) -> dict[str, Any]: ...

    def to_xarray(self) -> "xr.Dataset": ...


def write_audit(audit: Savable, page: Page, folder: Path) -> Path:
    """Write audit.txt, audit.json, cube.nc and index.html, and return the page's path."""
    from theorycheck.core.cubes import save_cube

    check_folder(folder)
    write_text(folder / "audit.json", json.dumps(audit.to_json(), indent=2) + "\n")
    write_text(folder / "audit.txt", f"{audit}\n")
    save_cube(audit.to_xarray(), folder / "cube.nc")
    return page.save(folder, companions=False)


def check_folder(folder: Path) -> None:
    """An audit may replace an earlier audit, and nothing else."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder")
    paths = [folder / name for name in ("index.html", "audit.json", "cube.nc", "audit.txt")]
    held = {path.name: path.read_bytes() for path in paths if path.exists()}
    # An empty file may be the shell's, waiting for this very audit.
    taken = [name for name, content in held.items() if content]
    mark = IGNORABILITY.encode()
    if taken and not (mark in held.get("audit.json", b"") and mark in held.get("index.html", mark)):
        raise ValueError(f"{folder} holds a {taken[0]} that is not an audit's; use another folder")
