"""Dependence between z and t from their Gram matrices K and Q."""

from typing import Any, NamedTuple

import numpy as np

from theorycheck.core.arrays import FloatArray
from theorycheck.core.progress import waiting
from theorycheck.core.results import Estimate
from theorycheck.core.threads import ordered_sum
from theorycheck.divergences.estimators.copies import without_copies
from theorycheck.divergences.estimators.gram import Gram, blocks
from theorycheck.divergences.estimators.low_rank import low_rank_cs
from theorycheck.divergences.estimators.scaling import (
    Bandwidth,
    in_bandwidths,
    is_constant,
    paired_samples,
)

MAX_EXACT_ROWS = 200_000
_LOW_RANK_FROM = 20_000


class KernelDensities(NamedTuple):
    """Row means of K∘Q, K and Q: up to constants, the three densities at each sample point."""

    joint: FloatArray
    z: FloatArray
    t: FloatArray

    @property
    def cs(self) -> float:
        joint, product, cross = self.joint.mean(), self.z.mean() * self.t.mean(), self.z * self.t
        return float(np.log(joint / cross.mean()) + np.log(product / cross.mean()))

    @property
    def kl(self) -> float:
        return float(np.log(self.joint / (self.z * self.t)).mean())


@waiting("Summing kernels")
def kernel_densities(
    gram_z: Gram, gram_t: Gram, diagonal: bool = True, by_row: bool = True
) -> KernelDensities:
    """One pass over the upper triangles of K and Q. CS needs only the mean of `joint`, which is all
    that is right without `by_row`.
    """
    rows = len(gram_z)
    if rows > MAX_EXACT_ROWS:
        raise ValueError(
            f"z and t have {rows:,} rows, and this takes quadratic time, so the limit is "
            f"{MAX_EXACT_ROWS:,}: pass a random subsample"
        )

    tile_z, tile_t = gram_z.quickest_tiles(), gram_t.quickest_tiles()
    factor = None if by_row else gram_t.thin_factor

    def strip(down: slice) -> FloatArray:
        sums = np.zeros((3, rows))
        for across in blocks(rows, down.start):
            k = _add(tile_z(down, across), sums[1], down, across, diagonal)
            if factor is None:
                k *= _add(tile_t(down, across), sums[2], down, across, diagonal)
                _add(k, sums[0], down, across, diagonal)
            else:  # with Q = F·Fᵀ, the sum of K∘Q is that of F∘(K·F)
                total = np.vdot(factor[down], k @ factor[across])
                sums[0, down.start] += total if down == across else 2 * total
        return sums

    sums = ordered_sum(strip, blocks(rows))
    if factor is not None:
        sums[2] = factor @ factor.sum(axis=0) - (not diagonal)
    return KernelDensities(*sums / (rows if diagonal else rows - 1))


def _add(
    tile: FloatArray, row_sums: FloatArray, down: slice, across: slice, diagonal: bool
) -> FloatArray:
    """Add a tile, and its mirror image, to the row sums while it is still in the cache."""
    if down == across:
        np.fill_diagonal(tile, diagonal)
    else:
        row_sums[across] += np.ones(len(tile)) @ tile
    row_sums[down] += tile @ np.ones(tile.shape[1])
    return tile


def gram_matrices(z: Any, t: Any, bandwidth: Bandwidth) -> tuple[Gram, Gram] | None:
    """K and Q of a checked sample, or None if z or t is constant and so independent of all."""
    z, t = in_bandwidths(*paired_samples(z, t), bandwidth)
    return None if is_constant(z) or is_constant(t) else (Gram(z), Gram(t))


_CONSTANT = "z or t is constant, so there is no dependence."
_SMOOTHED = (
    "At a fixed bandwidth this measures a smoothed law, and can be far from the true divergence. "
    "It serves as a test statistic or a penalty, and must not be put into a bound."
)
_CONSISTENT = (
    "This tends to the true divergence, slowly. It reads high near independence and low under "
    "strong dependence, so it certifies no bound."
)


def cs_dependence(
    z: Any, t: Any, bandwidth: Bandwidth = "median", *, diagonal: bool = True
) -> Estimate:
    """The paper's Eq. 26: a kernel estimate of CS between the law of (z, t) and independence.

    It is log mean(K∘Q) + log(mean K · mean Q) − 2·log mean(K·Q/n), with Gaussian kernels
    exp(−‖u − v‖²/2σ²). Memory is linear in the rows. Time is quadratic, except that above 20,000
    rows of few columns it is linear, at the cost of the result's `approximation_error`.

    `bandwidth` is "median" (free of units, and stable in any dimension), "shrinking" (consistent,
    for at most four columns in all) or (σ_z, σ_t). `diagonal=False` leaves out each row's kernel
    with itself, which removes the upward bias near independence and can give a negative value.

    >>> round(cs_dependence([0, 0, 1, 1], [0, 0, 1, 1], bandwidth=(0.01, 0.01)).value, 4)  # log 2
    0.6931
    """
    grams, note = _prepared(z, t, bandwidth, diagonal)
    if grams is None:
        return Estimate("cs_dependence", 0.0, _CONSTANT)
    if diagonal and len(grams[0]) > _LOW_RANK_FROM and (found := low_rank_cs(*grams)):
        value, error = found
        shortcut = f" Low-rank factors changed it by at most {error:.1e}."
        return Estimate("cs_dependence", max(value, 0.0), note + shortcut, error)
    densities = kernel_densities(*grams, diagonal, by_row=False)
    if not densities.joint.any():
        raise ValueError("bandwidth is too small for diagonal=False: no two rows are within reach")
    value = max(densities.cs, 0.0) if diagonal else densities.cs
    return Estimate("cs_dependence", value, note)


def kl_dependence(z: Any, t: Any, bandwidth: Bandwidth = "median") -> Estimate:
    """The mean of log p(z, t)/(p(z)·p(t)) over the rows, from the kernels of `cs_dependence`."""
    grams, note = _prepared(z, t, bandwidth)
    if grams is None:
        return Estimate("kl_dependence", 0.0, _CONSTANT)
    return Estimate("kl_dependence", max(kernel_densities(*grams).kl, 0.0), note)


def _prepared(
    z: Any, t: Any, bandwidth: Bandwidth, diagonal: bool = True
) -> tuple[tuple[Gram, Gram] | None, str]:
    """K and Q, and the note on what they estimate."""
    is_shrinking, copies = isinstance(bandwidth, str) and bandwidth == "shrinking", ""
    # The plain formula depends on the rows' shares alone. These two also count them.
    if is_shrinking or not diagonal:
        z, t, copies = without_copies(*paired_samples(z, t))
    return gram_matrices(z, t, bandwidth), (_CONSISTENT if is_shrinking else _SMOOTHED) + copies
