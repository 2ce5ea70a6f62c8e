"""Keeping what one or two units have out of a model. A patient's visits count as one."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.covariates import FEWEST_ROWS, as_numbers, distinct_labels
from theorycheck.covariates.columns import understood
from theorycheck.covariates.labels import names_large_groups

_UNITS_TO_JUDGE = 10
_STEPS_ACROSS = 50


def units_with(values: np.ndarray | pd.Series, units: IntArray) -> IntArray:
    """For each row, how many units have its value.

    >>> units_with(np.array(["a", "a", "a", "b", "b"]), np.array([0, 0, 0, 1, 2])).tolist()
    [1, 1, 1, 2, 2]
    """
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return np.bincount(pd.unique(units * len(codes) + codes) % len(codes))[codes]


def round_step(width: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that fits fifty times into this width."""
    power = 10.0 ** math.floor(math.log10(width / _STEPS_ACROSS))
    return power * max(each for each in (0.5, 1, 2, 5) if each * power <= width / _STEPS_ACROSS)


def rounded(value: float, width: float, way: np.ufunc = np.rint) -> float:
    """On a grid of round numbers, with 50 to 125 steps across the width.

    >>> rounded(12.8765, 10), rounded(12.8765, 10, np.ceil)
    (12.8, 13.0)
    """
    step = round_step(width)
    return float(f"{step * way(round(value / step, 9)):.15g}")


def shared_range(values: FloatArray, units: IntArray) -> FloatArray:
    """The lowest and the highest value that three units reach, or fewer in a tiny table."""
    by_unit = pd.Series(values).groupby(units)
    lowest, highest = np.sort(by_unit.min()), np.sort(by_unit.max())
    skipped = min(FEWEST_ROWS - 1, (len(lowest) - 1) // 4)
    return np.array([lowest[skipped], highest[-1 - skipped]])


def to_learn_from(x: pd.DataFrame, units: IntArray, codes: Collection[str] = ()) -> pd.DataFrame:
    """The table from which to learn a coding that gives no one or two units a feature.

    Such a feature's weights would be their outcomes. `codes` are numbers that are also labels.
    """
    count, changed = units.max() + 1, {}
    for name, given in x.items():
        column = understood(given)
        is_text, is_gap = column.dtype.kind not in "biufcmM", column.isna().to_numpy()
        if (is_text or name in codes) and count < len(units):
            changed[name] = column = _rare_labels_once(column, units)
        if count < _UNITS_TO_JUDGE:
            continue
        if not is_text and _singles_out(as_numbers(given)[~is_gap], units[~is_gap]):
            changed[name] = column.mask(~is_gap)
        elif _are_few(units[is_gap]):
            changed[name] = column.mask(is_gap, column.mode().iloc[0])
    return x.assign(**changed)


def _are_few(units: IntArray) -> bool:
    return 0 < len(pd.unique(units)) < FEWEST_ROWS


def _singles_out(numbers: FloatArray, units: IntArray) -> bool:
    """Whether only one or two units have a value, or have any other than the usual one."""
    if len(pd.unique(units)) < FEWEST_ROWS:
        return True
    usual = np.median(numbers[~pd.Index(units).duplicated()][: 2 * FEWEST_ROWS - 1])
    return _are_few(units[numbers != usual])


def _rare_labels_once(column: pd.Series, units: IntArray) -> pd.Series:
    """A label of one or two units stays in one row of each, so that counting rows pools it."""
    labels = distinct_labels(column).to_numpy()
    is_rare = (units_with(labels, units) < FEWEST_ROWS) & (labels != "")
    if names_large_groups(int(is_rare.sum()), len(labels), len(pd.unique(labels))):
        return column  # it names large groups, such as clinics, which must be adjusted for
    is_echo = is_rare & pd.DataFrame({"label": labels, "unit": units}).duplicated().to_numpy()
    common = column[~is_rare].mode()
    return column.mask(is_echo, common.iloc[0] if len(common) and is_rare.mean() <= 0.5 else np.nan)
