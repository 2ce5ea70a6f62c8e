"""Mutual information from nearest neighbours (Kraskov, Stögbauer and Grassberger, 2004)."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from theorycheck.core.arrays import FloatArray, IntArray, as_count
from theorycheck.core.results import Estimate
from theorycheck.divergences.estimators.copies import without_copies
from theorycheck.divergences.estimators.scaling import is_constant, paired_samples, robustly_scaled

_JITTER = 1e-10


def mutual_information(z: Any, t: Any, neighbours: int = 3, seed: int = 0) -> Estimate:
    """The KSG estimate of I(z; t) in nats, which is KL between the joint law and independence.

    Ties are broken by noise of size 1e-10 drawn from `seed`. A negative estimate is returned as 0.

    >>> z, noise = np.random.default_rng(0).normal(size=(2, 4000))
    >>> round(mutual_information(z, 0.8 * z + 0.6 * noise).value, 1)  # the truth is 0.51
    0.5
    """
    neighbours = as_count(neighbours, "neighbours")
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    z, t, _ = without_copies(*paired_samples(z, t, minimum=max(3, neighbours + 1)))
    if is_constant(z) or is_constant(t):
        return Estimate("mutual_information", 0.0, "z or t is constant, so there is no dependence.")

    z, t = (_untied(robustly_scaled(sample), rng) for sample in (z, t))
    joint = np.hstack([z, t])
    radius = KDTree(joint).query(joint, k=[neighbours + 1], p=np.inf)[0][:, 0]
    marginals = digamma(_count_within(z, radius)) + digamma(_count_within(t, radius))
    value = digamma(neighbours) + digamma(len(joint)) - marginals.mean()
    return Estimate(
        "mutual_information",
        max(float(value), 0.0),
        "In nats. It reads low in more than a few dimensions, so it must not be put into a bound.",
    )


def _untied(sample: FloatArray, rng: np.random.Generator) -> FloatArray:
    return sample + _JITTER * (1 + np.abs(sample)) * rng.standard_normal(sample.shape)


def _count_within(sample: FloatArray, radius: FloatArray) -> IntArray:
    """Rows strictly closer than each row's radius in the maximum norm, itself included."""
    if sample.shape[1] > 1:
        inside = np.nextafter(radius, 0)
        return KDTree(sample).query_ball_point(sample, inside, p=np.inf, return_length=True)
    values = sample[:, 0]
    # The neighbour that set the radius lies exactly on it, and must stay out despite rounding.
    inside = np.maximum(radius - 4 * np.spacing(np.abs(values) + radius), 0)
    ordered = np.sort(values)
    return ordered.searchsorted(values + inside, "right") - ordered.searchsorted(values - inside)
