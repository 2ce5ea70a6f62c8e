"""Columns on a common scale."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from theorycheck.core.arrays import FloatArray


def standardised(values: FloatArray) -> FloatArray:
    """Columns of mean 0 and variance 1. A constant column becomes 0."""
    return (values - values.mean(axis=0)) / spread_of(values)


def spread_of(values: FloatArray) -> FloatArray:
    """Each column's standard deviation, or infinity if it is constant, so that it divides to 0."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)


def column_ranks(values: FloatArray) -> FloatArray:
    """Each column's ranks from 1, with ties averaged. scipy.stats takes half a second to import."""
    return pd.DataFrame(values).rank().to_numpy().reshape(np.shape(values))


def normal_scores(values: FloatArray) -> FloatArray:
    """Each column's ranks, as quantiles of the standard normal law."""
    return ndtri((column_ranks(values) - 0.5) / len(values))
