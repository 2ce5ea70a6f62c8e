"""Two mixtures of Gaussians on the line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from theorycheck.core.arrays import FloatArray, as_floats

_EDGES = np.linspace(-10, 10, 17)  # panels of a component, in its standard deviations
_COARSE, _FINE = (np.polynomial.legendre.leggauss(nodes) for nodes in (7, 16))
_SAFETY = 10


@dataclass(frozen=True)
class MixturePair:
    """Mixtures p and q. Each argument has two rows, for p and for q, and a column per component.

    CS has a closed form. KL and TV come from quadrature, and `numerical_errors` holds their errors.
    """

    weights: Sequence[Sequence[float]]
    means: Sequence[Sequence[float]]
    scales: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        log_weights, means, scales = self._components
        if (
            means.ndim != 2
            or len(means) != 2
            or not log_weights.shape == means.shape == scales.shape
        ):
            raise ValueError("weights, means and scales must share the shape (2, components)")

    @cached_property
    def _components(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        weights, scales = as_floats(self.weights, "weights"), as_floats(self.scales, "scales")
        if (weights <= 0).any() or (scales <= 0).any():
            raise ValueError("weights and scales must be positive")
        shares = weights / weights.sum(axis=-1, keepdims=True)
        return np.log(shares), as_floats(self.means, "means"), scales

    @cached_property
    def cs(self) -> float:
        """From ∫ N(a, s²)·N(b, r²) = N(a; b, s² + r²)."""
        log_weights, means, scales = self._components

        def log_inner(i: int, j: int) -> float:
            spread = np.hypot.outer(scales[i], scales[j])
            terms = _log_normal(means[i][:, None], means[j], spread)
            return np.logaddexp.reduce(terms + np.add.outer(log_weights[i], log_weights[j]), None)

        return max(float(log_inner(0, 0) + log_inner(1, 1) - 2 * log_inner(0, 1)), 0.0)

    @property
    def kl(self) -> float:
        return max(float(self._integrals[0][0]), 0.0)

    @property
    def tv(self) -> float:
        return min(float(self._integrals[0][1]), 1.0)

    @property
    def numerical_errors(self) -> dict[str, float]:
        return dict(zip(("kl", "tv"), self._integrals[1].tolist(), strict=True))

    def log_densities(self, u: FloatArray) -> FloatArray:
        """log p and log q, along the first axis."""
        log_weights, means, scales = (part[..., None] for part in self._components)
        terms = log_weights + _log_normal(u.ravel(), means, scales)
        return np.logaddexp.reduce(terms, axis=1).reshape(2, *u.shape)

    @cached_property
    def _integrals(self) -> tuple[FloatArray, FloatArray]:
        """KL and TV, and their errors from the disagreement of two rules on each panel."""
        _, means, scales = self._components
        edges = np.unique(means[..., None] + scales[..., None] * _EDGES)
        edges = np.union1d(edges, self._crossings(_nodes(edges, _COARSE[0]).ravel()))
        coarse, fine = (self._by_panel(edges, *rule) for rule in (_COARSE, _FINE))
        return fine.sum(axis=1), _SAFETY * np.abs(fine - coarse).sum(axis=1)

    def _by_panel(self, edges: FloatArray, nodes: FloatArray, weights: FloatArray) -> FloatArray:
        log_p, log_q = self.log_densities(_nodes(edges, nodes))
        p, q = np.exp(log_p), np.exp(log_q)
        integrands = np.array([p * (log_p - log_q) - p + q, np.abs(p - q) / 2])
        return integrands @ weights * np.diff(edges) / 2

    def _crossings(self, grid: FloatArray) -> FloatArray:
        """Where p = q, and so |p − q| has a kink. Each pass narrows the brackets 32-fold."""
        brackets = grid[None]
        for _ in range(5):
            log_p, log_q = self.log_densities(brackets)
            # Differences at the level of rounding are not crossings.
            row, at = np.nonzero(np.diff(log_p - log_q > 1e-14 * (1 + np.abs(log_p))))
            brackets = np.linspace(brackets[row, at], brackets[row, at + 1], 33, axis=1)[:64]
        return brackets[:, 16]


def _log_normal(u: FloatArray, mean: FloatArray, scale: FloatArray) -> FloatArray:
    return -(((u - mean) / scale) ** 2 + np.log(2 * np.pi)) / 2 - np.log(scale)


def _nodes(edges: FloatArray, nodes: FloatArray) -> FloatArray:
    return edges[:-1, None] + np.diff(edges)[:, None] * (1 + nodes) / 2
