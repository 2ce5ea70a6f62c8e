"""Digests of the code and the data behind a cell, so that a stale cell is never reused."""

import ast
import functools
import importlib.metadata
import importlib.util
import inspect
import pickle
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from theorycheck.core.cubes import versions
from theorycheck.core.files import digest_of
from theorycheck.sweep.cells import digest


def describe(value: Any) -> Any:
    """A setting as JSON. Data is replaced by its digest, so that a cube never holds a user's."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range) and len(value) <= 100:
        return [describe(item) for item in value]
    if isinstance(value, dict) and len(value) <= 100:
        return {str(key): describe(item) for key, item in value.items()}
    if inspect.isfunction(value) or inspect.isclass(value):
        return {"code": value.__qualname__}
    return {"data": type(value).__name__, "digest": _hash(value)}


def code_digest(*values: Any) -> str:
    """A digest of functions and classes, what they close over, and all that their files import."""
    walk = _Walk()
    states = [walk.state(value) for value in values]
    walk.package("theorycheck")
    return digest([states, sorted(walk.sources.values()), versions()])


class _Walk:
    """Follows values to the files that define them, and files to the packages they import."""

    def __init__(self) -> None:
        self.sources: dict[str | Path, str] = {}
        self._visited: set[int] = set()

    def state(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            return self.state([value.func, value.args, value.keywords])
        if isinstance(value, dict):
            return self.state(list(value.items()))
        if isinstance(value, list | tuple):
            return [self.state(item) for item in value]
        if inspect.ismodule(value):
            return value.__name__
        if inspect.ismethod(value):
            return self.state([value.__func__, value.__self__])
        value = inspect.unwrap(value) if callable(value) else value
        is_code = inspect.isfunction(value) or inspect.isclass(value)
        self._module(value.__module__ if is_code else type(value).__module__)
        if not is_code:
            return _hash(value)
        if id(value) in self._visited or _is_importable(value):
            return value.__qualname__
        self._visited.add(id(value))
        if inspect.isclass(value):
            return self.state([part for part in vars(value).values() if inspect.isfunction(part)])
        codes = list(_nested(value.__code__))
        names = sorted({name for code in codes for name in code.co_names} & {*value.__globals__})
        constants = [c for code in codes for c in code.co_consts if not isinstance(c, CodeType)]
        return self.state(
            [
                [(code.co_code, code.co_names) for code in codes],
                constants,
                [value.__defaults__, value.__kwdefaults__],
                [cell.cell_contents for cell in value.__closure__ or ()],
                [value.__globals__[name] for name in names],
            ]
        )

    def _module(self, name: str) -> None:
        module = sys.modules.get(name)
        if getattr(module, "__package__", None):
            self.package(str(getattr(module, "__package__", "")).partition(".")[0])
        elif name not in sys.stdlib_module_names and getattr(module, "__file__", None):
            self._file(Path(str(getattr(module, "__file__", ""))))

    def package(self, name: str) -> None:
        """An installed library counts by its version, and any other package by its source."""
        if name in self.sources or name in sys.stdlib_module_names:
            return
        self.sources[name] = name
        spec = importlib.util.find_spec(name)
        if spec is None:
            return
        places = [Path(place) for place in spec.submodule_search_locations or [str(spec.origin)]]
        installed = places[0].is_relative_to(sysconfig.get_path("purelib"))
        owners = _distributions().get(name, []) if installed else []
        if owners and "theorycheck" not in owners:
            self.sources[name] = f"{name} {importlib.metadata.version(owners[0])}"
            return
        for place in places:
            for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
                self._file(path)

    def _file(self, path: Path) -> None:
        if path in self.sources or path.suffix != ".py" or not path.is_file():
            return
        source = path.read_bytes()
        self.sources[path] = _hash(source)
        for name in _imports(source):
            self.package(name)


def _is_importable(code: Any) -> bool:
    """Whether its file defines it wholly, unlike a closure or something from a script."""
    return code.__module__ != "__main__" and "<" not in code.__qualname__


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.cache
def _imports(source: bytes) -> set[str]:
    """The top-level packages that a file imports anywhere, also inside functions."""
    names: set[str] = set()
    try:
        tree = ast.parse(source)
    except SyntaxError:  # such a file cannot run, so it imports nothing
        return names
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names} - {"__main__"}


_distributions = functools.cache(importlib.metadata.packages_distributions)


class _ContentHasher(NumpyHasher):
    """Joblib's hash, but a path counts by its contents, and a frozen set in a fixed order."""

    def save(self, value: Any) -> None:
        if isinstance(value, Path) and value.exists():
            files = sorted(value.rglob("*")) if value.is_dir() else [value]
            value = [(str(f.relative_to(value)), digest_of(f)) for f in files if f.is_file()]
        super().save(set(value) if isinstance(value, frozenset) else value)


def _hash(value: Any) -> str:
    try:
        return str(_ContentHasher().hash(value))
    except (pickle.PicklingError, TypeError, AttributeError):
        return uuid.uuid4().hex  # what cannot be compared counts as changed
