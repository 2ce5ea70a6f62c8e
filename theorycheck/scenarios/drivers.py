"""A scenario in which the covariates that drive the dose may or may not drive the outcome.

Of ten standard normal covariates, the first five form the index s, and the next three the risk r:

    t = Φ(ρ·s + √(1 − ρ²)·noise),  ρ = confounding
    μ(x, t) = r + sin(2π·t) + x₉·(2t − 1),  plus s if the five are confounders

The dose is uniform on (0, 1) at any ρ, so the counterfactual error is the MISE plus the noise.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from theorycheck.bounds import Cells
from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.gaussian import JointGaussian
from theorycheck.scenarios.interface import Scenario, as_confounding
from theorycheck.scenarios.linear import gaussian_weights


class DoseDrivers(Scenario):
    """A balanced encoder loses a confounder if `confounders` is true, and otherwise nothing."""

    noise = 0.5
    dose_range = (0.0, 1.0)

    def __init__(self, confounding: float, *, confounders: bool) -> None:
        self.confounding = as_confounding(confounding)
        self.confounders = confounders

    def units(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        x = rng.standard_normal((rows, 10))
        return x, self.doses(x, rng)

    def doses(self, x: FloatArray, rng: Generator) -> FloatArray:
        """A fresh dose for each of these rows."""
        rho, noise = self.confounding, rng.standard_normal(len(x))
        return ndtr(rho * _scaled_sum(x[:, :5]) + np.sqrt(1 - rho**2) * noise)

    def response(self, x: FloatArray, t: FloatArray) -> FloatArray:
        level = _scaled_sum(x[:, 5:8]) + self.confounders * _scaled_sum(x[:, :5])
        return level + np.sin(2 * np.pi * t) + x[:, 8] * (2 * t - 1)

    def weights(self, x: FloatArray, t: FloatArray) -> FloatArray:
        return gaussian_weights(_scaled_sum(x[:, :5]), ndtri(t), self.confounding)

    @property
    def dependence(self) -> JointGaussian:
        """TV and KL hold in any coordinates. CS is that of (s, Φ⁻¹(t))."""
        return JointGaussian.from_correlations([self.confounding])

    @property
    def cells(self) -> Cells:
        return Cells.gaussian(self.confounding)


def _scaled_sum(x: FloatArray) -> FloatArray:
    return x.sum(axis=1) / np.sqrt(x.shape[1])
