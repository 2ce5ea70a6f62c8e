"""What every scenario offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

from theorycheck.core.arrays import FloatArray

Predictor = Callable[[FloatArray, FloatArray], FloatArray]


class Divergences(NamedTuple):
    """Between the joint law of (x, t) and the product of its marginals."""

    tv: float
    kl: float
    cs: float


class Scenario(ABC):
    """A law of covariates x, one dose t and an outcome y.

    The dose depends on x through an index. `confounding` is the slope of the mean dose on that
    index: at 0 the dose is randomised, and towards 1 the covariates decide it.
    """

    noise: float
    dose_range: tuple[float, float]

    def __init__(self, confounding: float) -> None:
        if not 0 <= confounding < 1:
            raise ValueError(f"confounding must be at least 0 and below 1, not {confounding!r}")
        self.confounding = confounding

    @abstractmethod
    def units(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        """Draws of x, and the dose that each receives."""

    @abstractmethod
    def response(self, x: FloatArray, t: FloatArray) -> FloatArray:
        """The mean outcome μ(x, t) of each row."""

    @abstractmethod
    def divergences(self) -> Divergences:
        """Computed from the known assignment, not estimated."""

    def sample(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Observed rows: x, t and y."""
        x, t = self.units(rows, rng)
        return x, t, self.response(x, t) + rng.normal(0, self.noise, rows)
