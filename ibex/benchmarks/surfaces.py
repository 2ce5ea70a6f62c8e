"""The outcome surfaces of Table 5, and the two-dose surface of the authors' script."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from theorycheck.core.arrays import FloatArray

Vectors = Literal["normal", "uniform"]
SCALE = 10.0


@dataclass(frozen=True, eq=False)
class Surface:
    """The mean outcome of one treatment type. Each row of `vectors` has unit length."""

    vectors: FloatArray
    shape: ClassVar[str] = "custom"
    dose_count: ClassVar[int] = 1
    vector_count: ClassVar[int] = 3
    noise: ClassVar[float] = 0.2

    @classmethod
    def draw(cls, features: int, vectors: Vectors, rng: Generator) -> Self:
        """With vectors from N(0, 1), as in the paper, or from U(0, 10), as in SCIGAN."""
        shape = (cls.vector_count, features)
        raw = rng.normal(size=shape) if vectors == "normal" else rng.uniform(0, 10, shape)
        return cls(raw / np.linalg.norm(raw, axis=1, keepdims=True))

    def outcome(self, x: FloatArray, t: FloatArray) -> FloatArray:
        """(unit, treatment), from doses t of shape (unit or 1, treatment, dose column)."""
        raise NotImplementedError

    def optimum(self, x: FloatArray) -> FloatArray:
        """(unit, dose column): the lowest doses in [0, 1] that give the highest outcome."""
        raise NotImplementedError

    def _projections(self, x: FloatArray) -> FloatArray:
        """vᵢ·x as (vector, unit, 1)."""
        return (self.vectors @ x.T)[..., None]

    def _best_of(self, x: FloatArray, stationary: FloatArray) -> FloatArray:
        candidates = np.hstack([np.zeros_like(stationary), stationary, np.ones_like(stationary)])
        candidates = candidates.clip(0, 1)
        best = self.outcome(x, candidates[..., None]).argmax(axis=1, keepdims=True)
        return np.take_along_axis(candidates, best, axis=1)


class Quadratic(Surface):
    """y = 10·(v₁·x + 12·v₂·x·t − 12·v₃·x·t²).

    >>> Quadratic(np.eye(3)).optimum(np.array([[0.0, 1.0, 2.0]])).tolist()
    [[0.25]]
    """

    shape = "quadratic"

    def outcome(self, x: FloatArray, t: FloatArray) -> FloatArray:
        (level, slope, bend), dose = self._projections(x), t[..., 0]
        return SCALE * (level + 12 * slope * dose - 12 * bend * dose**2)

    def optimum(self, x: FloatArray) -> FloatArray:
        _, slope, bend = self._projections(x)
        return self._best_of(x, _ratio(slope, 2 * bend))


class Sine(Surface):
    """y = 10·(v₁·x + sin(π·t·v₂·x / v₃·x)).

    >>> Sine(np.eye(3)).optimum(np.array([[0.0, 2.0, 1.0], [0.0, -2.0, 1.0]])).tolist()
    [[0.25], [0.75]]
    """

    shape = "sine"

    def outcome(self, x: FloatArray, t: FloatArray) -> FloatArray:
        level, above, below = self._projections(x)
        return SCALE * (level + np.sin(np.pi * _ratio(above, below) * t[..., 0]))

    def optimum(self, x: FloatArray) -> FloatArray:
        _, above, below = self._projections(x)
        frequency = _ratio(above, below)
        return self._best_of(x, _ratio(np.where(frequency > 0, 0.5, -1.5), frequency))


class TwoDoses(Surface):
    """y = 2 + 2·(mean s + ½)·meanⱼ[cos(3π·uⱼ) − 0.01·uⱼ²] − 0.2·∏ⱼ uⱼ².

    Here sⱼ = sigmoid(v₁ʲ·x / (2·v₂ʲ·x)), and uⱼ is dose j less its optimum, 0.2 + sⱼ/20.
    """

    shape = "two-dose cosine"
    dose_count = 2
    vector_count = 4
    noise = 0.5

    def outcome(self, x: FloatArray, t: FloatArray) -> FloatArray:
        u = t - self.optimum(x)[:, None]
        height = 2 * (self._sensitivity(x).mean(axis=1, keepdims=True) + 0.5)
        waves = np.cos(3 * np.pi * u) - 0.01 * u**2
        return 2 + height * waves.mean(axis=-1) - 0.2 * (u**2).prod(axis=-1)

    def optimum(self, x: FloatArray) -> FloatArray:
        return 0.2 + self._sensitivity(x) / 20

    def _sensitivity(self, x: FloatArray) -> FloatArray:
        above, below = np.split(x @ self.vectors.T, 2, axis=1)
        return expit(_ratio(above, 2 * below))


def _ratio(above: FloatArray, below: FloatArray) -> FloatArray:
    """A quotient that is 0 where the divisor is, as for a row at every column's minimum."""
    return above / np.where(below == 0, np.inf, below)
