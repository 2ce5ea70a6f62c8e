"""A model as one safetensors file: arrays, and a JSON description in its header. No pickle."""

import json
from collections import defaultdict
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from theorycheck.core.files import replacing

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"
Groups = dict[str, dict[str, np.ndarray]]


def write_model(path: Path, description: dict[str, Any], groups: Groups) -> None:
    """Write atomically. In a folder that exists, the file takes the usual name."""
    header = json.dumps({"format_version": FORMAT_VERSION, **description}, default=_as_plain)
    contiguous = {
        f"{group}/{name}": np.array(array, order="C")
        for group, arrays in groups.items()
        for name, array in arrays.items()
    }
    with replacing(_file(path)) as scratch:
        scratch.write_bytes(save(contiguous, metadata={"ibex": header}))


def read_model(path: Path) -> tuple[dict[str, Any], Groups]:
    """The description and arrays in a model file, or in a folder that `ibex fit` wrote."""
    path = _file(path)
    if not path.is_file():
        raise FileNotFoundError(f"there is no model file at {path}")
    try:
        with safe_open(path, framework="numpy") as stored:
            description = json.loads((stored.metadata() or {})["ibex"])
            newer = description["format_version"] > FORMAT_VERSION
            groups: Groups = defaultdict(dict)
            for key in stored.keys():  # noqa: SIM118 (it is not a mapping)
                group, name = key.split("/", 1)
                groups[group][name] = stored.get_tensor(key)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is truncated, damaged or not an ibex model ({error})") from None
    if newer:
        raise ValueError(
            f"{path} has format version {description['format_version']}, which is newer than this "
            f"release reads ({FORMAT_VERSION}). Upgrade theorycheck to open it."
        )
    return description, groups


def _file(path: Path) -> Path:
    return path / FILE_NAME if path.is_dir() else path


def _as_plain(value: Any) -> Any:
    """A setting as JSON. A generator has been drawn from, so it could not repeat the fit."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if is_dataclass(value):
        return vars(value)
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, torch.device):
        return str(value)
    raise ValueError(f"the setting {value!r} cannot be saved: give it as a number, text or list")
