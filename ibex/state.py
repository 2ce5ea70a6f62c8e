"""A fitted estimator as JSON and arrays, and back again."""

from dataclasses import asdict
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from ibex.coding import TableCoding
from ibex.ensemble import Ensemble
from ibex.folds import Folds
from ibex.layers import Stack
from ibex.selection import Selection
from ibex.storage import Groups, read_model
from theorycheck.causal.support import Support

if TYPE_CHECKING:
    from ibex.estimator import DoseResponseRegressor

_METHODS: dict[str, type["DoseResponseRegressor"]] = {}


def register(method: type["DoseResponseRegressor"]) -> None:
    """Let `load` build this class. A file can name no other."""
    _METHODS[_name(method)] = method


def load(path: str | PathLike[str]) -> "DoseResponseRegressor":
    """Open a model that `save` or `ibex fit` wrote. No code in the file is run."""
    description, groups = read_model(Path(path))
    try:
        return _restored(description, groups)
    except (KeyError, RuntimeError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def state_of(model: "DoseResponseRegressor") -> tuple[dict[str, Any], Groups]:
    ensemble = model.ensemble_
    support_arrays, support = model.support_.to_state() if model.support_ else ({}, None)
    description = {
        "method": _name(type(model)),
        "settings": model.get_params(),
        "design": model.design_,
        "coding": model.coding_.to_json(),
        "named": hasattr(model, "feature_names_in_"),
        "outcome_name": model.outcome_name_,
        "ensemble": [ensemble.members, ensemble.outcome_mean, ensemble.outcome_scale],
        "selection": asdict(model.selection_),
        "held_out_rmse": model.held_out_rmse_,
        "history": model.history_.to_dict("list"),
        "support": support,
    }
    weights = {name: part.numpy() for name, part in ensemble.network.state_dict().items()}
    groups = {"network": weights, "folds": asdict(model.folds_), "support": support_arrays}
    return description, groups


def _restored(description: dict[str, Any], groups: Groups) -> "DoseResponseRegressor":
    model = _method(description["method"])(**description["settings"])
    model.coding_ = coding = TableCoding.from_json(description["coding"])
    model.n_features_in_ = len(coding.columns)
    if description["named"]:
        model.feature_names_in_ = np.array(coding.columns, dtype=object)
    model.outcome_name_, model.design_ = description["outcome_name"], description["design"]
    model.selection_ = Selection(**description["selection"])
    model.held_out_rmse_ = description["held_out_rmse"]
    model.history_ = pd.DataFrame(description["history"])
    model.folds_, support = Folds(**groups["folds"]), description["support"]
    model.support_ = support and Support.from_state(groups["support"], support)
    members, mean, scale = description["ensemble"]
    network = model._network(model.design_, Stack(members, torch.Generator()), coding.sizes)
    weights = {name: torch.tensor(part) for name, part in groups["network"].items()}
    network.double().eval().load_state_dict(weights)
    model.ensemble_ = Ensemble(network, members, mean, scale)
    return model


def _name(method: type) -> str:
    """Our own classes go by their bare names, so that they can move between modules."""
    ours = method.__module__.partition(".")[0] == "ibex"
    return method.__name__ if ours else f"{method.__module__}.{method.__qualname__}"


def _method(name: str) -> type["DoseResponseRegressor"]:
    for module in ("ibex.model", "ibex.baselines"):
        if name not in _METHODS:
            import_module(module)
    if name not in _METHODS:
        raise ValueError(f"the model is a {name}; import that class before loading it")
    return _METHODS[name]
