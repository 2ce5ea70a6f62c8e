"""Rows that are copies of one another, as after resampling, told apart from ties in coarse data.

To an estimator a copy is a perfect neighbour, and so looks like dependence. But in discrete data
the number of equal rows is the very signal. So rows count as copies only where z or t is so fine
that its values would not recur by chance, and yet each that recurs keeps the same partner; or
where rounded data have far more equal rows than nearly equal ones.
"""

from typing import Any

import numpy as np

from theorycheck.core.arrays import BoolArray, FloatArray, IntArray
from theorycheck.covariates.units import Units

_FEWEST_VALUES = 20  # fewer are the levels of a category
_CHANCE = 1e-4
_POINT_MASS = (
    10  # a row this many times as common as most is a point mass, such as dose 0 with response 0
)


def independent_rows(
    z: FloatArray, t: FloatArray, groups: Any = None
) -> tuple[FloatArray, FloatArray, str]:
    """One row of each unit, as in an audit, and a sentence on that, which is "" if all are kept."""
    units = Units.find(z, t, groups=groups)
    if not units.repeats:
        return without_copies(z, t)
    return z[units.first_rows], t[units.first_rows], f" {units} The first row of each is used."


def without_copies(z: FloatArray, t: FloatArray) -> tuple[FloatArray, FloatArray, str]:
    """The sample with each copied row once, and a sentence on that, which is "" if none was."""
    if any(len(np.unique(sample[:, 0])) == len(sample) for sample in (z, t)):
        return z, t, ""
    of_z, of_t = labels(z), labels(t)
    _, first, counts = np.unique(of_z * len(t) + of_t, return_index=True, return_counts=True)
    if len(first) >= _FEWEST_VALUES:
        counts //= np.gcd.reduce(counts)  # a table that was stacked on itself
    copied = _is_copied(z[first], of_z[first], of_t[first], counts)
    copied |= _is_copied(t[first], of_t[first], of_z[first], counts)
    for ranked, own, ranks in [(t, of_z, of_t), (z, of_t, of_z)]:
        copied |= ranked.shape[1] == 1 and _outnumber_near_misses(own[first], ranks[first], counts)
    copied &= counts <= _POINT_MASS * np.median(counts)
    if copied.any():
        # The other rows are thinned alike, so that point masses keep their share.
        thinned = np.maximum(np.rint(counts / counts[copied].mean()), 1).astype(int)
        counts = np.where(copied, 1, thinned)
    if counts.sum() == len(z):
        return z, t, ""
    rows = np.sort(np.repeat(first, counts))
    return z[rows], t[rows], f" {len(z) - len(rows):,} rows were left out as copies of others."


def labels(sample: FloatArray) -> IntArray:
    """A number for each row, which equal rows share."""
    rows = np.ascontiguousarray(sample + 0.0)  # which turns −0 into 0
    keys = rows if rows.shape[1] == 1 else rows.view(f"V{rows[0].nbytes}")
    return np.unique(keys.ravel(), return_inverse=True)[1]


def _is_copied(values: FloatArray, own: IntArray, partner: IntArray, counts: IntArray) -> BoolArray:
    """For each distinct row, whether its value on this side shows all its repeats to be copies."""
    repeats, is_faithful = np.bincount(own, counts), np.bincount(own) == 1
    shares = np.bincount(partner, counts) / counts.sum()
    # At most this is the chance that a value would meet one partner each time, under independence.
    chances = np.where(repeats > 1, shares @ shares * shares.max() ** np.maximum(repeats - 2, 0), 1)
    is_evident = (
        len(repeats) >= _FEWEST_VALUES
        and chances[is_faithful].prod() < _CHANCE
        and (~is_faithful).sum() <= (1 - chances).sum() / 10
        and _log_cells(values) > np.log(4 * len(repeats))
    )
    return is_evident & is_faithful[own]


def _outnumber_near_misses(own: IntArray, ranks: IntArray, counts: IntArray) -> bool:
    """Whether rounded data, whose values recur by chance, have far too many equal rows even so.

    Dependence would make rows that miss by one rank about as common, or keep to one partner.
    """
    keys = own * (ranks.max() + 2) + ranks
    _, here, beside = np.intersect1d(keys + 1, keys, assume_unique=True, return_indices=True)
    shares = [np.bincount(side, counts) / counts.sum() for side in (own, ranks)]
    by_chance = counts.sum() ** 2 * (shares[0] @ shares[0]) * (shares[1] @ shares[1])
    repeated_partners = np.bincount(own[counts > 1], minlength=1)
    return bool(
        counts @ (counts - 1) > _POINT_MASS * max(by_chance, counts[here] @ counts[beside])
        and (repeated_partners > 1).sum() >= max(3, (np.bincount(own) > 1).sum() / 20)
    )


def _log_cells(values: FloatArray) -> float:
    """The logarithm of the number of values that the columns could take, at their resolution."""
    gaps = [np.diff(np.unique(column)) for column in values.T]
    return float(sum(np.log1p(len(gap) * np.median(gap) / gap.min()) for gap in gaps if len(gap)))
