"""The confidence of every interval, and the level of every test, unless a caller gives another."""

from typing import Any

from theorycheck.core.arrays import as_floats

LEVEL = 0.05
CONFIDENCE = 1 - LEVEL


def as_confidence(value: Any, name: str = "confidence") -> float:
    """One number strictly between 0 and 1."""
    if as_floats(value, name).ndim or not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)
