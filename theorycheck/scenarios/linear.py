"""A jointly Gaussian scenario, in which the divergences and a linear model's errors are exact."""

import numpy as np
from numpy.random import Generator
from scipy.stats import ncx2

from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.gaussian import JointGaussian
from theorycheck.scenarios.interface import Divergences, Scenario

_INDEX = np.full(5, 5**-0.5)
_SLOPES = np.array([0.5, -0.3, 0.4, 0.2, 0.3, 0.6])  # of the five covariates, then of the dose


class LinearGaussian(Scenario):
    """Five standard normal covariates, a standard normal dose and a linear outcome.

    The dose has the correlation `confounding` with the sum of the covariates.
    """

    noise = 0.5
    dose_range = (-2.0, 2.0)

    @property
    def joint(self) -> JointGaussian:
        cov = np.eye(len(_SLOPES))
        cov[-1, :-1] = cov[:-1, -1] = self.confounding * _INDEX
        return JointGaussian(cov)

    def units(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        x, t = self.joint.sample(rows, rng)
        return x, t[:, 0]

    def response(self, x: FloatArray, t: FloatArray) -> FloatArray:
        return np.column_stack([x, t]) @ _SLOPES

    def divergences(self) -> Divergences:
        joint = self.joint
        return Divergences(joint.tv, joint.kl, joint.cs)

    def exact_gap(self, slopes: FloatArray, intercept: float, loss_cap: float) -> float:
        """Counterfactual minus factual error of a linear model of (x, t), in closed form."""
        miss = slopes - _SLOPES
        factual, counterfactual = (
            capped_square(intercept, miss @ law.cov @ miss + self.noise**2, loss_cap)
            for law in self.joint.laws()
        )
        return counterfactual - factual


def capped_square(mean: float, variance: float, cap: float) -> float:
    """E min(r², cap) for a normal r, from the partial mean of a non-central χ² variable."""
    edge, offset = cap / variance, mean**2 / variance
    below = ncx2.cdf(edge, 3, offset) + offset * ncx2.cdf(edge, 5, offset)
    return float(variance * below + cap * ncx2.sf(edge, 1, offset))
