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


def normal_scores(values: FloatArray) -> FloatArray:
    """Each column's ranks, as quantiles of the standard normal law."""
    ranks = pd.DataFrame(values).rank().to_numpy()  # scipy.stats takes half a second to import
    return ndtri((ranks.reshape(np.shape(values)) - 0.5) / len(values))
