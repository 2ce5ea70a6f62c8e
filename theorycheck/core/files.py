"""Writing files so that an interrupted write leaves the earlier file whole."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        # What replaces a private file is private from its first byte.
        scratch.touch(0o600 if path.exists() else 0o666)
        yield scratch
        replace(scratch, path)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def replace(finished: Path, path: Path) -> None:
    """Move a file to `path` in one step. It takes the permissions of the file that it replaces."""
    with finished.open("rb+") as written:
        os.fsync(written.fileno())
    if path.exists():
        shutil.copymode(path, finished)
    path.parent.mkdir(parents=True, exist_ok=True)
    finished.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden folder. Those that killed processes left beside it are removed.

    Each has a lock, which the system releases when its process dies.
    """
    from filelock import FileLock

    for lock in parent.glob(f".writing-{'[0-9a-f]' * 32}.lock"):
        with suppress(OSError), FileLock(lock, timeout=0):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            lock.unlink()
    lock = parent / f".writing-{uuid.uuid4().hex}.lock"
    scratch = lock.with_suffix("")
    try:
        with FileLock(lock):
            scratch.mkdir(0o700)
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def digest_of(path: Path) -> str:
    """The SHA-256 of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
