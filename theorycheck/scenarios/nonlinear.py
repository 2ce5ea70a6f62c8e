"""Scenarios with a bounded dose and a response that differs from unit to unit.

Three traits u₁, u₂ and u₃ in (0, 1) summarise the covariates, and the first is the index:

    t | x ~ Beta(1 + κ·u₁, 1 + κ·(1 − u₁)),  κ = 2·confounding / (1 − confounding)
    μ(x, t) = 2·u₁ + (½ + u₂)·sin(π·(1 + u₃)·t) − 3·(t − u₁)²

The last term is the penalty for a dose that does not suit the unit. Strong confounding hides it.
"""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, ndtr, ndtri, rel_entr, roots_legendre

from theorycheck.core.arrays import FloatArray
from theorycheck.scenarios.interface import Divergences, Scenario
from theorycheck.scenarios.population import Population

_MAX_CONFOUNDING = 0.999  # beyond this the dose's density is too narrow for the quadrature
_DIRECTIONS = np.array([[1, 1, 1, 0, 0], [1, -1, 0, 1, 0], [0, 1, -1, 1, 0]]).T / np.sqrt(3)


def unit_quadrature(nodes: int) -> tuple[FloatArray, FloatArray]:
    """Gauss–Legendre nodes and weights on (0, 1)."""
    points, weights = roots_legendre(nodes)
    return (points + 1) / 2, weights / 2


class _BetaAssigned(Scenario):
    noise = 0.3
    dose_range = (0.0, 1.0)

    @abstractmethod
    def covariates(self, rows: int, rng: Generator) -> FloatArray: ...

    @abstractmethod
    def traits(self, x: FloatArray) -> FloatArray: ...

    @abstractmethod
    def index_law(self) -> tuple[FloatArray, FloatArray]:
        """Values of u₁ and their probabilities, or a quadrature rule for it."""

    def dose_density(self, index: FloatArray, t: FloatArray) -> FloatArray:
        """p(t | u₁), for arrays that broadcast."""
        a, b = self._beta_shapes(index)
        return np.exp((a - 1) * np.log(t) + (b - 1) * np.log1p(-t) - betaln(a, b))

    def _beta_shapes(self, index: FloatArray) -> tuple[FloatArray, FloatArray]:
        concentration = 2 * self.confounding / (1 - self.confounding)
        return 1 + concentration * index, 1 + concentration * (1 - index)

    def units(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        x = self.covariates(rows, rng)
        return x, rng.beta(*self._beta_shapes(self.traits(x)[:, 0]))

    def response(self, x: FloatArray, t: FloatArray) -> FloatArray:
        u1, u2, u3 = self.traits(x).T
        return 2 * u1 + (0.5 + u2) * np.sin(np.pi * (1 + u3) * t) - 3 * (t - u1) ** 2

    def divergences(self) -> Divergences:
        """TV and KL hold in any coordinates. CS is that of (s, t), for the index's normal score s.

        With normal covariates s is a coordinate of x and the others factor out, so this is the CS
        of (x, t) itself.
        """
        if self.confounding > _MAX_CONFOUNDING:
            raise ValueError(f"confounding must not exceed {_MAX_CONFOUNDING} for divergences")
        if self.confounding == 0:
            return Divergences(0.0, 0.0, 0.0)
        index, mass = self.index_law()
        t, dt = unit_quadrature(1024)
        conditional = self.dose_density(index[:, None], t)
        marginal = np.maximum(mass @ conditional, np.finfo(float).tiny)
        # CS integrates squared densities, and φ(s)² is proportional to the density of N(0, ½).
        scores = ndtri(np.clip(np.append(0, np.cumsum(mass)), 0, 1))
        squared = np.diff(ndtr(np.sqrt(2) * scores))
        cross = squared @ (conditional * marginal) @ dt
        norms = (squared @ conditional**2 @ dt) * (marginal**2 @ dt)
        return Divergences(
            tv=float(mass @ np.abs(conditional - marginal) @ dt / 2),
            kl=max(float(mass @ rel_entr(conditional, marginal) @ dt), 0.0),
            cs=max(float(np.log(norms / cross**2)), 0.0),
        )


class Nonlinear(_BetaAssigned):
    """Five standard normal covariates. Each trait is Φ of a scaled sum of three of them."""

    def covariates(self, rows: int, rng: Generator) -> FloatArray:
        return rng.standard_normal((rows, len(_DIRECTIONS)))

    def traits(self, x: FloatArray) -> FloatArray:
        return ndtr(x @ _DIRECTIONS)

    def index_law(self) -> tuple[FloatArray, FloatArray]:
        return unit_quadrature(512)


class RealCovariates(_BetaAssigned):
    """Rows drawn from a table, with replacement. The traits come from its principal components."""

    def __init__(self, confounding: float, population: Population) -> None:
        super().__init__(confounding)
        self.population = population

    def covariates(self, rows: int, rng: Generator) -> FloatArray:
        return rng.choice(self.population.x, rows)

    def traits(self, x: FloatArray) -> FloatArray:
        return self.population.traits(x)

    def index_law(self) -> tuple[FloatArray, FloatArray]:
        values, counts = np.unique(self.traits(self.population.x)[:, 0], return_counts=True)
        return values, counts / counts.sum()
