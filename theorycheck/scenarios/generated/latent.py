"""Scenarios whose dose is a rising function of one normal variable, so that overlap is known.

    t = dose_of(ρ·s(x) + √(1 − ρ²)·ε),  ρ = confounding

The index s is bounded, so every row can receive every dose.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from theorycheck.bounds import Cells
from theorycheck.core.arrays import FloatArray
from theorycheck.scenarios.interface import Scenario
from theorycheck.scenarios.tabulated import Tabulated

_REACH = 3.0
_GRID = np.linspace(-5, 5, 1001)
_POOL = 8192


class LatentDose(Scenario):
    confounding: float

    @abstractmethod
    def draw_covariates(self, rows: int, rng: Generator) -> FloatArray: ...

    @abstractmethod
    def index(self, x: FloatArray) -> FloatArray:
        """s(x), with a mean near 0 and a variance near 1."""

    @abstractmethod
    def dose_of(self, latent: FloatArray) -> FloatArray: ...

    def doses(self, x: FloatArray, noise: FloatArray) -> FloatArray:
        return self.dose_of(self._centre(x) + (1 - self.confounding**2) ** 0.5 * noise)

    def units(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        x = self.draw_covariates(rows, rng)
        return x, self.doses(x, rng.standard_normal(rows))

    def weights(self, x: FloatArray, t: FloatArray) -> FloatArray:
        """For the dose's bin, so that a density and a point mass are treated alike."""
        doses, edges = self._bins
        place = doses.searchsorted(t).clip(max=len(doses) - 1)
        own = self._chances(self._centre(x), edges[place], edges[place + 1])
        return self._joint.mean(axis=0)[place] / np.maximum(own, 1e-300)

    @cached_property
    def dependence(self) -> Tabulated:
        return Tabulated(self._joint)

    @property
    def cells(self) -> Cells:
        return self.dependence.cells

    @property
    def dose_range(self) -> tuple[float, float]:  # type: ignore[override]
        low, high = self.dose_of(np.array([-2.0, 2.0]))
        return float(low), float(high)

    def _centre(self, x: FloatArray) -> FloatArray:
        return self.confounding * self.index(x).clip(-_REACH, _REACH)

    def _chances(self, centre: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
        low, high = ((edge - centre) / (1 - self.confounding**2) ** 0.5 for edge in (low, high))
        return np.where(low < 0, ndtr(high) - ndtr(low), ndtr(-low) - ndtr(-high))

    @cached_property
    def _bins(self) -> tuple[FloatArray, FloatArray]:
        """The distinct doses on a fine grid, and the latent values between them."""
        doses, first = np.unique(self.dose_of(_GRID), return_index=True)
        return doses, np.array([-np.inf, *(_GRID[first[1:]] + _GRID[first[1:] - 1]) / 2, np.inf])

    @cached_property
    def _joint(self) -> FloatArray:
        centres = np.sort(self._centre(self.draw_covariates(_POOL, np.random.default_rng(0))))
        edges = self._bins[1]
        return self._chances(centres[16::32, None], edges[:-1], edges[1:])
