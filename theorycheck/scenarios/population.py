"""A table of real covariates, as the population of a simulation."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from theorycheck.core.arrays import FloatArray, common_rows

MIN_ROWS = 20
MAX_FEATURES = 100
_CLIP = 5.0
_LEVELS = 512


@dataclass(frozen=True, eq=False)
class Population:
    """Standardised rows x, and the directions of their three leading principal components."""

    x: FloatArray
    directions: FloatArray
    source: str

    @classmethod
    def from_table(cls, covariates: Any, source: str = "a table") -> Self:
        """From a table with any text columns and gaps.

        Features are clipped at five standard deviations, so that an outlier does not become a
        component. More than MAX_FEATURES are replaced by that many principal components.
        """
        from sklearn.decomposition import PCA
        from threadpoolctl import threadpool_limits

        from theorycheck.covariates import CovariateCoding, check_inputs

        common_rows(MIN_ROWS, covariates=covariates)
        check_inputs(covariates)
        x = CovariateCoding.fit(covariates).transform(covariates).clip(-_CLIP, _CLIP)
        if not np.ptp(x, axis=0).any():
            raise ValueError("covariates must vary, but every column is constant")
        with threadpool_limits(1):  # the same digits on any number of cores
            x -= x.mean(axis=0)
            if x.shape[1] > MAX_FEATURES:
                x = PCA(min(MAX_FEATURES, len(x)), random_state=0).fit_transform(x)
                x /= x.std()
            components = PCA().fit(x)
        usable = np.flatnonzero(components.explained_variance_ratio_ > 1e-9)
        leading = np.resize(usable[:3], 3)  # a narrow table uses a component more than once
        spread = np.sqrt(components.explained_variance_[leading])
        return cls(x, components.components_[leading].T / spread, source)

    @classmethod
    @cache
    def diabetes(cls) -> Self:
        """The 442 patients of Efron, Hastie, Johnstone and Tibshirani (2004), from scikit-learn."""
        from sklearn.datasets import load_diabetes

        source = "the 442 diabetes patients of Efron et al. (2004) that ship with scikit-learn"
        return cls.from_table(load_diabetes(scaled=False).data, source)

    def traits(self, x: FloatArray) -> FloatArray:
        """Φ of the three standardised components, on 512 levels so that sums over it are short."""
        level = np.minimum(np.floor(ndtr(x @ self.directions) * _LEVELS), _LEVELS - 1)
        return (level + 0.5) / _LEVELS
