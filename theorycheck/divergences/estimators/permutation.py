"""A permutation test of independence, with Eq. 26 as its statistic."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from theorycheck.core.arrays import FloatArray, IntArray, as_count
from theorycheck.core.results import PermutationTest
from theorycheck.divergences.estimators.copies import without_copies
from theorycheck.divergences.estimators.gram import Gram, upper_tiles
from theorycheck.divergences.estimators.kernel import gram_matrices, kernel_densities
from theorycheck.divergences.estimators.scaling import Bandwidth, paired_samples

_MAX_RANK = 256  # about where a factor stops being cheaper than the kernel itself
_BATCH_VALUES = 4_000_000
_TOLERANCE = 1e-6
_TIE = 1e-11


def independence_test(
    z: Any, t: Any, permutations: int = 999, seed: int = 0, *, bandwidth: Bandwidth = "median"
) -> PermutationTest:
    """Test whether z and t are independent. The level is exact for any law of independent rows.

    >>> z = np.linspace(-1, 1, 60)
    >>> independence_test(z, z**2).p_value
    0.001
    """
    permutations = as_count(permutations, "permutations")
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    z, t, _ = without_copies(*paired_samples(z, t))
    grams = gram_matrices(z, t, bandwidth)
    if grams is None:
        return PermutationTest(0.0, 1.0, permutations)

    densities = kernel_densities(*grams)
    joint_sums, batch = _joint_sums(*grams)

    def statistics(orders: IntArray) -> FloatArray:
        """Eq. 26 with t in each order, up to the terms that no order changes."""
        return np.log(joint_sums(orders)) - 2 * np.log(densities.t[orders] @ densities.z)

    # The sample's own order goes through the same arithmetic, so approximation cannot bias p.
    identity = np.arange(len(densities.z))
    observed = statistics(identity[None])[0]
    reached = 0
    for start in range(0, permutations, batch):
        orders = [rng.permutation(identity) for _ in range(min(batch, permutations - start))]
        reached += int((statistics(np.array(orders)) >= observed - _TIE).sum())
    return PermutationTest(max(densities.cs, 0.0), (1 + reached) / (1 + permutations), permutations)


def _joint_sums(gram_z: Gram, gram_t: Gram) -> tuple[Callable[[IntArray], FloatArray], int]:
    """The cheapest way to Σ K∘Q under many orders of t, and how many to give it at once."""
    factors = (gram.factor(_MAX_RANK, _TOLERANCE) for gram in (gram_z, gram_t))
    factor_z, factor_t = (f.columns if f.residual < _TOLERANCE else None for f in factors)
    if factor_t is not None:
        batch = max(1, _BATCH_VALUES // factor_t.size)
        if factor_z is not None:
            return partial(_from_two_factors, factor_z, factor_t), batch
        return partial(_from_one_factor, gram_z, factor_t), batch
    if factor_z is not None:
        # Putting t in some order pairs the same rows as putting z in the inverse order.
        batch = max(1, _BATCH_VALUES // factor_z.size)
        return lambda orders: _from_one_factor(gram_t, factor_z, np.argsort(orders)), batch
    return partial(_from_kernels, gram_z, gram_t), 1


def _from_two_factors(factor_z: FloatArray, factor_t: FloatArray, orders: IntArray) -> FloatArray:
    products = factor_z.T @ factor_t[orders.T].reshape(len(factor_t), -1)
    return (products**2).reshape(len(products), len(orders), -1).sum(axis=(0, 2))


def _from_one_factor(gram: Gram, factor: FloatArray, orders: IntArray) -> FloatArray:
    """With Q = F·Fᵀ, the sum is that of fᵀKf over the reordered columns f of F."""
    columns = factor[orders.T].reshape(len(factor), -1)
    sums = np.zeros(columns.shape[1])
    for down, across in upper_tiles(len(gram)):
        forms = np.einsum("ij,ij->j", columns[down], gram.tile(down, across) @ columns[across])
        sums += forms if down == across else 2 * forms
    return sums.reshape(len(orders), -1).sum(axis=1)


def _from_kernels(gram_z: Gram, gram_t: Gram, orders: IntArray) -> FloatArray:
    reordered = (Gram(gram_t.points[order]) for order in orders)
    return np.array([kernel_densities(gram_z, gram).joint.sum() for gram in reordered])
