"""Who receives which treatment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from scipy.stats import rankdata

from ibex.benchmarks.surfaces import Surface
from theorycheck.core.arrays import FloatArray, IntArray

Softmax = Literal["scaled", "raw"]


class Assigned(NamedTuple):
    """Each unit's doses (unit, dose column) and type, and the range that its doses come from."""

    doses: FloatArray
    types: IntArray
    lowest: FloatArray
    highest: FloatArray


@dataclass(frozen=True)
class BetaAssignment:
    """Appendix F: a dose near each type's optimum, then a type that favours a high outcome.

    Attributes:
        bias: The doses are Beta(α, ·) with α = 1 + bias, so 0 makes them uniform.
        type_bias: κ. The type is drawn from softmax(κ·outcome), so 0 makes it random.
        softmax: "scaled" first divides a unit's outcomes by the largest in size, as SCIGAN does.
            "raw" is the paper's formula, under which the type is all but determined.
    """

    bias: float = 1.0
    type_bias: float = 2.0
    softmax: Softmax = "scaled"

    def __post_init__(self) -> None:
        for name in ("bias", "type_bias"):
            if not 0 <= getattr(self, name) < np.inf:
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)!r}")
        if self.softmax not in ("scaled", "raw"):
            raise ValueError(f"softmax must be 'scaled' or 'raw', not {self.softmax!r}")

    def __call__(self, x: FloatArray, surfaces: Sequence[Surface], rng: Generator) -> Assigned:
        doses = np.stack([self.doses(surface.optimum(x), rng) for surface in surfaces])
        outcomes = np.hstack(
            [surface.outcome(x, t[:, None]) for surface, t in zip(surfaces, doses, strict=True)]
        )
        types = rng.multinomial(1, self.type_probabilities(outcomes)).argmax(axis=1)
        return Assigned(doses[types, np.arange(len(x))], types, np.zeros(len(x)), np.ones(len(x)))

    def doses(self, optimum: FloatArray, rng: Generator) -> FloatArray:
        """Beta doses whose mode is the optimum. An optimum at 0 mirrors the law of one at 1."""
        alpha, at_zero = 1 + self.bias, optimum <= 1e-3
        beta = (alpha - 1) / np.where(at_zero, 1, optimum) + 2 - alpha
        doses = rng.beta(alpha, beta)
        return np.where(at_zero, 1 - doses, doses)

    def type_probabilities(self, outcomes: FloatArray) -> FloatArray:
        if self.softmax == "scaled":
            # By size: dividing by a negative maximum would favour the worst type.
            outcomes = outcomes / np.abs(outcomes).max(axis=1, keepdims=True).clip(min=1e-12)
        return softmax(self.type_bias * outcomes, axis=1)


@dataclass(frozen=True)
class NearlyDeterministic:
    """Doses within a window of this `width`, placed by the leading principal component of x.

    Every dose is common, but not for any one unit. The type is random.
    """

    width: float = 0.1

    def __post_init__(self) -> None:
        if not 0 < self.width <= 1:
            raise ValueError(f"width must be above 0 and at most 1, not {self.width!r}")

    def __call__(self, x: FloatArray, surfaces: Sequence[Surface], rng: Generator) -> Assigned:
        from sklearn.decomposition import PCA

        component = PCA(1, random_state=0).fit_transform(x)[:, 0]
        lowest = (1 - self.width) * (rankdata(component) - 0.5) / len(x)
        doses = lowest[:, None] + self.width * rng.uniform(size=(len(x), surfaces[0].dose_count))
        return Assigned(
            doses, rng.integers(len(surfaces), size=len(x)), lowest, lowest + self.width
        )
