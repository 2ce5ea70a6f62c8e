"""Treatments as callers give them: one or more doses, with or without a type."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from theorycheck.core.arrays import FloatArray, IntArray, as_matrix, common_rows
from theorycheck.core.scaling import normal_scores
from theorycheck.covariates import as_table, distinct_labels, level_codes

MAX_TYPES = 50
MAX_LEVELS = 10
_HEAP_SHARE = 0.05
_HEAP_ROWS = 10


@dataclass(frozen=True, eq=False)
class Treatments:
    """Each row's doses, and its position in `types`. Without types, there is one, named ""."""

    doses: FloatArray
    codes: IntArray
    names: list[str]
    types: list[str]

    @classmethod
    def read(cls, t: Any, treatment_type: Any = None) -> Self:
        doses = as_matrix(t, "t")
        names = dose_names(t) or [f"t{at}" for at in range(doses.shape[1])]
        names = ["t"] if names == ["t0"] else names
        if treatment_type is None:
            return cls(doses, np.zeros(len(doses), np.intp), names, [""])
        labels = type_labels(treatment_type)
        common_rows(1, t=doses, treatment_type=labels)
        types, codes = np.unique(labels.to_numpy(str), return_inverse=True)
        if len(types) > MAX_TYPES:
            raise ValueError(f"treatment_type has {len(types):,} types; the limit is {MAX_TYPES}")
        return cls(doses, codes, names, types.tolist())

    def __len__(self) -> int:
        return len(self.doses)

    def take(self, rows: Any) -> Self:
        return type(self)(self.doses[rows], self.codes[rows], self.names, self.types)

    @property
    def is_typed(self) -> bool:
        return len(self.types) > 1

    @property
    def indicators(self) -> FloatArray:
        """One column for each type, or none if there is only one."""
        return np.eye(len(self.types))[self.codes][:, : len(self.types) * self.is_typed]

    @property
    def columns(self) -> FloatArray:
        return np.hstack([self.doses, self.indicators])

    @property
    def targets(self) -> FloatArray:
        """What there is to predict: each dose's normal score, its heaps, and the type."""
        heaps = [dose[:, None] == find_heaps(dose) for dose in self.doses.T]
        return np.hstack([normal_scores(self.doses), *heaps, self.indicators])


def dose_names(t: Any) -> list[str] | None:
    if isinstance(t, pd.Series):
        return None if t.name is None else [str(t.name)]
    return [str(name) for name in t.columns] if isinstance(t, pd.DataFrame) else None


def type_labels(treatment_type: Any) -> pd.Series:
    values = np.asarray(treatment_type, dtype=object)
    if values.size != len(np.atleast_1d(values)):
        raise ValueError(f"treatment_type must be one column of labels, not shape {values.shape}")
    labels = distinct_labels(pd.Series(values.ravel()))
    if (labels == "").any():
        raise ValueError(f"treatment_type is missing at position {np.argmax(labels == '')}")
    return labels


def asked_doses(t: Any, names: list[str], name: str) -> FloatArray:
    """Doses that a fitted model is asked about, in the order of the `names` that it knows."""
    if isinstance(t, pd.DataFrame) and set(names) <= set(map(str, t.columns)):
        t = as_table(t, name)[names]
    doses = as_matrix([t] if np.ndim(t) == 0 else t, name)
    if doses.shape[1] != len(names):
        raise ValueError(f"{name} must have {len(names)} columns, not {doses.shape[1]}")
    return doses


def asked_codes(treatment_type: Any, types: list[str], count: int) -> IntArray:
    """The positions of one label, or of `count`, among the known `types`. Others get −1."""
    if treatment_type is None:
        if len(types) > 1:
            known = list(filter(None, types))
            raise ValueError(f"treatment_type is needed; the types are {known}")
        return np.zeros(count, np.intp)
    if types == [""]:
        raise ValueError("treatment_type was given, but these treatments have no type")
    codes = level_codes(type_labels(treatment_type), types)
    if len(codes) not in (1, count):
        raise ValueError(f"treatment_type must have 1 or {count} labels, not {len(codes)}")
    return np.broadcast_to(codes, count)


def is_discrete(dose: FloatArray) -> bool:
    """Whether the dose takes only a few values, again and again."""
    levels = len(np.unique(dose))
    return levels == 1 or levels <= min(MAX_LEVELS, len(dose) / 3)


def find_heaps(dose: FloatArray) -> FloatArray:
    """The values that are point masses, largest first: common, and far more so than the next.

    >>> find_heaps(np.append(np.zeros(30), np.linspace(1, 2, 70))).tolist()
    [0.0]
    """
    values, counts = np.unique(dose, return_counts=True)
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    stands_out = counts >= np.maximum(3 * neighbours, max(_HEAP_ROWS, _HEAP_SHARE * len(dose)))
    order = np.argsort(-counts, kind="stable")
    return values[order[(stands_out | is_discrete(dose))[order]]]
