"""Columns on a common scale."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from theorycheck.core.arrays import FloatArray


def standardised(values: FloatArray) -> FloatArray:
    """Columns of mean 0 and variance 1. A constant column becomes 0."""
    return (values - values.mean(axis=0)) / spread_of(values)


def spread_of(values: FloatArray) -> FloatArray:
    """Each column's standard deviation, or infinity if it is constant, so that it divides to 0."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)


def normal_scores(values: FloatArray) -> FloatArray:
    """Each column's ranks, as quantiles of the standard normal law."""
    return ndtri((rankdata(values, axis=0) - 0.5) / len(values))
