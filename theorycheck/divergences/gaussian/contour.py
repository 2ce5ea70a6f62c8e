"""Total variation between Gaussians, as a contour integral.

With M(s) = ∫ pˢ q¹⁻ˢ, the integral (1/2πi) ∫ M(s) / (s(s − 1)) ds along an upward contour is TV − 1
if it crosses the real axis in (0, 1), and TV if it crosses to the right of 1. On the path of
steepest descent from the real saddle point the integrand hardly oscillates, so nothing cancels.
"""

import cmath
import math
from typing import Any

import numpy as np
from scipy.optimize import brentq

from theorycheck.divergences.gaussian.whitening import WhitenedPair

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_LOG_NEGLIGIBLE = -40.0
_LINEAR_BELOW = 1e-20
_MAX_PANELS = 2000


class _Exponent:
    """f(s) = log M(s) − log s − log(s − 1), with its derivatives and singular points."""

    def __init__(self, pair: WhitenedPair) -> None:
        self.shift_squared, self.excess = pair.shift**2, pair.excess
        self.log_determinant = float(pair.log_ratio.sum())
        self.singularities = np.append(1 + 1 / self.excess[np.abs(self.excess) > 1e-100], [0, 1])

    def log_moment(self, s: Any) -> Any:
        a = 1 + np.multiply.outer(1 - s, self.excess)
        shifted = s * (1 - s) * (self.shift_squared / a).sum(axis=-1)
        return ((1 - s) * self.log_determinant - np.log(a).sum(axis=-1) - shifted) / 2

    def __call__(self, s: Any) -> Any:
        return self.log_moment(s) - np.log(s) - np.log(s - 1)

    def slope(self, s: Any) -> Any:
        a = 1 + (1 - s) * self.excess
        terms = self.excess / a + self.shift_squared * (s / a - (1 - s)) / a
        return (terms.sum() - self.log_determinant) / 2 - 1 / s - 1 / (s - 1)

    def curvature(self, s: complex) -> complex:
        a = 1 + (1 - s) * self.excess
        terms = (self.excess**2 / 2 + self.shift_squared * (1 + self.excess) / a) / a**2
        return complex(terms.sum() + 1 / s**2 + 1 / (s - 1) ** 2)


def whitened_total_variation(pair: WhitenedPair) -> float:
    """Total variation between N(m, diag λ) and N(0, I)."""
    size = max(np.abs(pair.shift).max(), np.abs(pair.excess).max())
    if size == 0:
        return 0.0
    if size < _LINEAR_BELOW / 2:  # TV is linear in so small a difference; s² could overflow
        enlarged = WhitenedPair(*(part / size * _LINEAR_BELOW for part in pair))
        return float(whitened_total_variation(enlarged) / _LINEAR_BELOW * size)

    f = _Exponent(pair)
    log_affinity = f.log_moment(0.5)
    if log_affinity < _LOG_NEGLIGIBLE:  # 1 − TV ≤ M(½)
        return 1.0
    if log_affinity < -0.1:
        return 1 + _integrate(f, _saddle(f, 0.0, 1.0))
    # For close laws 1 + (TV − 1) would lose the digits of TV, so cross to the right of the pole.
    beyond = f.singularities[f.singularities > 1]
    return _integrate(f, _saddle(f, 1.0, beyond.min(initial=1e4 / size)))


def _saddle(f: _Exponent, left: float, right: float) -> float:
    """The minimum of Re f between two singular points, where it is convex."""
    width = right - left
    log_offset = brentq(
        lambda u: f.slope(left + math.exp(u)),
        math.log(1e-9),
        math.log(width * (1 - 1e-9)),
        xtol=1e-4,
    )
    return left + math.exp(log_offset)


def _integrate(f: _Exponent, saddle: float) -> float:
    """The upper half of the contour, by Gauss panels; the lower half is its mirror image."""
    corners = np.array(_descent(f, complex(saddle)))
    half_steps = np.diff(corners)[:, None] / 2
    nodes = corners[:-1, None] + half_steps * (1 + _NODES)
    return float((np.exp(f(nodes)) * half_steps * _WEIGHTS).sum().imag / math.pi)


def _descent(f: _Exponent, s: complex) -> list[complex]:
    """Corners of a path downhill from the saddle, until the remaining tail is negligible."""
    corners, direction = [s], 1j
    peak = f(s).real - math.log(abs(f.curvature(s))) / 2
    slope = 0j
    for _ in range(_MAX_PANELS):
        # A panel stays clear of singular points, and short enough for f to be nearly a parabola.
        clearance = 0.7 * np.abs(f.singularities - s).min()
        s += direction / max(1 / clearance, abs(slope) / 8, abs(f.curvature(s)) ** 0.5 / 2)
        corners.append(s)
        if f(s).real + math.log(abs(s)) < peak + _LOG_NEGLIGIBLE:
            return corners
        slope = f.slope(s)
        # Within 45° of straight up, the path cannot return to the singular points on the axis.
        lean = cmath.phase(-slope.conjugate() / 1j)
        direction = 1j * cmath.rect(1, min(max(lean, -math.pi / 4), math.pi / 4))
    raise ArithmeticError("the contour integral for total variation did not converge")
