"""Opening a stored model, of any method that has been imported."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import ibex.baselines
import ibex.blend  # noqa: F401 (importing a method is what lets a file name it)
from ibex.estimator import DoseResponseRegressor
from ibex.storage import Stored


def load(path: str | PathLike[str]) -> DoseResponseRegressor:
    """The model that `save` or `ibex fit` wrote. No code in the file is run."""
    methods = {method._stored_as(): method for method in _descendants(DoseResponseRegressor)}
    try:
        stored = Stored.read(Path(path))
        tag, settings = stored.description["method"], stored.description["settings"]
        if tag not in methods:
            raise ValueError(f"the model is a {tag}; import that class before loading it")
        return methods[tag](**settings)._restore(stored)
    except (KeyError, RuntimeError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def _descendants(kind: Any) -> Iterator[type[DoseResponseRegressor]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
