"""The one rule for what a command may replace, and replacing its files together.

A command leaves a hidden receipt beside its files, with a digest of each. A file is the command's
own if its digest is on the receipt, so one that a user has edited or put there is safe.
"""

import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from theorycheck.core.files import digest_of, replace, scratch_folder, write_text
from theorycheck.core.signals import stops_deferred


@dataclass(frozen=True)
class Outputs:
    """The files that `maker` writes in `folder`.

    Attributes:
        maker: Names the receipt: a study's name, "audit", or the name of a single file.
        names: Patterns for the files, so that `check` can refuse before any work is done.
        inputs: What the command reads. These are never replaced, and nor is a read-only file.
        overwrite: Also replace files that are not the maker's own.
        keep_own: Without `overwrite`, keep even the maker's own files, since they were costly.
    """

    folder: Path
    maker: str
    names: Sequence[str]
    _: KW_ONLY
    inputs: Sequence[Path] = ()
    overwrite: bool = False
    keep_own: bool = False

    def check(self) -> None:
        """Raise a ValueError if the folder cannot be written, or writing it would lose a file."""
        nearest = next(at for at in (self.folder, *self.folder.absolute().parents) if at.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise ValueError(f"cannot write to {self.folder}: {nearest} is not a writable folder")
        self._guard(self._existing())

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder. Only if the block succeeds do its files move in, all at once."""
        self.check()
        self.folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(self.folder) as scratch:
            yield scratch
            made = [path for path in scratch.rglob("*") if path.is_file()]
            targets = [self.folder / path.relative_to(scratch) for path in made]
            self._guard([target for target in targets if target.exists()])
            # The earlier files stay on the receipt, in case the process dies between two moves.
            earlier = self._own() & set(map(digest_of, self._existing()))
            with stops_deferred():
                write_text(self._receipt, "\n".join(sorted({*earlier, *map(digest_of, made)})))
                for path, target in zip(made, targets, strict=True):
                    replace(path, target)

    @property
    def _receipt(self) -> Path:
        return self.folder / f".{self.maker}.receipt"

    def _existing(self) -> list[Path]:
        return [path for name in self.names for path in sorted(self.folder.glob(name))]

    def _guard(self, paths: list[Path]) -> None:
        own = self._own() if paths and not self.keep_own else set()
        for path in paths:
            if any(source.exists() and source.samefile(path) for source in self.inputs):
                raise ValueError(f"writing {path} would replace an input; choose another --out")
            if not path.is_file():
                raise ValueError(f"cannot write {path}: it is not a file")
            if not path.stat().st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
                raise ValueError(f"{path} is read-only; choose another --out")
            # An empty file may be the shell's, waiting for this very command's output.
            if not self.overwrite and path.stat().st_size and digest_of(path) not in own:
                why = "" if self.keep_own else ", and is not as this command left it"
                raise ValueError(
                    f"{path} already exists{why}. Choose another --out, or replace it with "
                    "--overwrite."
                )

    def _own(self) -> set[str]:
        if self._receipt.is_file():
            return set(self._receipt.read_text(encoding="utf-8", errors="replace").split())
        return set(map(digest_of, self._existing())) if self._is_vouched_for_by_cube() else set()

    def _is_vouched_for_by_cube(self) -> bool:
        """Format 1 had no receipts. There a folder is the maker's if its pages quote its cube."""
        if not (self.folder / "cube.nc").is_file():
            return False
        from theorycheck.core.cubes import open_cube

        try:
            facts = open_cube(self.folder).attrs
        except ValueError:
            return False
        quote = facts.get("ignorability") or json.loads(facts.get("versions", "{}")).get("numpy")
        pages = [path for path in self._existing() if path.suffix in (".html", ".md", ".json")]
        return facts.get("study", "audit") == self.maker and all(
            str(quote).encode() in page.read_bytes() for page in pages
        )
