"""Fitted models as plain arrays and JSON, so that they can be stored without pickle."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from theorycheck.causal.learners.inputs import Inputs, Summary
from theorycheck.causal.learners.model import Regression
from theorycheck.causal.learners.terms import Terms
from theorycheck.causal.propensity.model import Choice, DoseLaw, Propensity
from theorycheck.causal.propensity.spread import Polyline, Spread
from theorycheck.covariates import CovariateCoding

_KINDS = {
    kind.__name__: kind
    for kind in (Choice, DoseLaw, Inputs, Polyline, Propensity, Regression, Spread, Summary, Terms)
}


def pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A JSON description of the value, whose arrays are added to `arrays`."""
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.array(value, order="C")
        return {"array": name}
    if isinstance(value, CovariateCoding):
        return {"coding": [[name, coded] for name, coded in value.to_json().items()]}
    if is_dataclass(value):
        parts = {field.name: pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"kind": type(value).__name__, "fields": parts}
    return [pack(item, arrays) for item in value] if isinstance(value, list) else value


def unpack(stored: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The value that `pack` described."""
    match stored:
        case {"array": name}:
            return arrays[name]
        case {"coding": columns}:
            return CovariateCoding.from_json(dict(columns))
        case {"kind": kind, "fields": parts}:
            return _KINDS[kind](**{name: unpack(part, arrays) for name, part in parts.items()})
        case list():
            return [unpack(item, arrays) for item in stored]
    return stored
