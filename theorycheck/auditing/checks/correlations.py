"""Theorem 1's eigenvalue condition, from a sample's canonical correlations.

Sample correlations are far too high when z is wide. The estimate has Wherry's correction. The
interval inverts the exact law of Wilks's statistic for Gaussian rows, found by simulation.
"""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np
from scipy.optimize import brentq

from theorycheck.auditing.checks.finding import TYPED, Finding
from theorycheck.core.arrays import FloatArray
from theorycheck.core.components import whitened
from theorycheck.core.confidence import LEVEL
from theorycheck.core.results import Check, Status
from theorycheck.divergences.gaussian import (
    EIGENVALUE_THRESHOLD,
    JointGaussian,
    required_correlation,
)

_DRAWS = 2000
_SPARE_ROWS = 5
_NEARLY_ONE = 1 - 1e-8


@dataclass(frozen=True)
class CanonicalLaws:
    """The Gaussian law that the sample suggests, and those at its 95% confidence limits.

    There is no upper one if the rows were too few for all of z, since the rest could hide more.
    """

    estimate: JointGaussian
    lower: JointGaussian
    upper: JointGaussian | None
    plug_in: float
    directions: int

    @classmethod
    def fit(cls, z: FloatArray, t: FloatArray, rng: np.random.Generator) -> Self:
        rows, z, t = len(z), whitened(z), whitened(t)
        if not z.size or not t.size:
            none = JointGaussian.from_correlations([0.0])
            return cls(none, none, none, 0.0, 0)
        is_whole = z.shape[1] + t.shape[1] + _SPARE_ROWS < rows
        if not is_whole:
            z, t = z[:, : rows // 4], t[:, : rows // 4]
        squared = np.minimum(np.linalg.svd(z.T @ t / rows, compute_uv=False) ** 2, _NEARLY_ONE)
        wider = max(z.shape[1], t.shape[1])
        corrected = np.maximum(1 - (1 - squared) * (rows - 1) / (rows - 1 - wider), 0)
        shape = corrected / (1 - corrected) if corrected.any() else np.ones(len(squared))
        wilks = _Wilks(rows, wider, shape / shape[0], rng)
        observed = -np.log1p(-squared).sum()
        lower, upper = (wilks.limit(observed, share) for share in (LEVEL / 2, 1 - LEVEL / 2))
        return cls(
            _law(corrected),
            _law(np.minimum(lower, corrected)),
            _law(np.maximum(upper, corrected)) if is_whole else None,
            float(squared[0] ** 0.5),
            z.shape[1],
        )


def _law(squared_correlations: FloatArray) -> JointGaussian:
    return JointGaussian.from_correlations(np.sqrt(np.minimum(squared_correlations, _NEARLY_ONE)))


class _Wilks:
    """Draws of −Σ log(1 − r²), for true odds ρ²/(1 − ρ²) in proportion to `shape`."""

    def __init__(self, rows: int, wider: int, shape: FloatArray, rng: np.random.Generator) -> None:
        pairs, self._shape = len(shape), shape
        self._signal = _wishart_root(rows - 1, pairs, rng) * np.sqrt(shape)
        self._noise = rng.standard_normal((_DRAWS, pairs, pairs))
        error = _square(_wishart_root(rows - 1 - wider, pairs, rng))
        self._rest = error + _square(_wishart_root(wider - pairs, pairs, rng))
        self._log_error = np.linalg.slogdet(error)[1]

    def limit(self, observed: float, share: float) -> FloatArray:
        """The squared correlations at which this share of draws exceeds the observed value."""

        def excess(log_odds: float) -> float:
            total = self._rest + _square(self._signal * np.exp(log_odds / 2) + self._noise)
            return float(np.quantile(np.linalg.slogdet(total)[1] - self._log_error, 1 - share))

        low, high = -20.0, 20.0
        if excess(low) >= observed:
            return np.zeros(len(self._shape))
        if excess(high) > observed:
            high = brentq(lambda log_odds: excess(log_odds) - observed, low, high, xtol=1e-4)
        odds = np.exp(high) * self._shape
        return odds / (1 + odds)


def _wishart_root(freedom: int, size: int, rng: np.random.Generator) -> FloatArray:
    """Bartlett's triangular R, for which RᵀR is Wishart. It may be singular."""
    root = np.triu(rng.standard_normal((_DRAWS, size, size)), 1)
    at = np.arange(min(size, freedom))
    root[:, at, at] = np.sqrt(rng.chisquare(freedom - at, (_DRAWS, len(at))))
    root[:, freedom:] = 0
    return root


def _square(roots: FloatArray) -> FloatArray:
    return roots.mT @ roots


def check_eigenvalue_condition(laws: CanonicalLaws | None) -> Finding:
    """The figure is Σ log((2 + λ + 1/λ)/4), which equals 2·CS."""
    if laws is None:
        return Finding.undetermined(
            "eigenvalue_condition", f"{TYPED} Audit each type's rows alone."
        )
    total, lower = 2 * float(laws.estimate.cs), 2 * float(laws.lower.cs)
    upper = inf if laws.upper is None else 2 * float(laws.upper.cs)
    rho = laws.estimate.canonical_correlations
    status, advice = _verdict(lower, upper)
    if laws.upper is None:
        advice += f" The rows suffice only for the {laws.directions} leading components of z."
    reason = (
        f"The 95% interval is {lower:.3g} to {upper:.3g}. The strongest canonical correlation is "
        f"{rho[0]:.4f} ({laws.plug_in:.4f} before bias correction); the condition needs "
        f"{required_correlation(len(rho)):.4f}{' in every pair' if len(rho) > 1 else ''}. {advice}"
    )
    return Finding(
        Check("eigenvalue_condition", status, total, EIGENVALUE_THRESHOLD, reason),
        {
            "eigenvalue_sum": total,
            "eigenvalue_sum_lower": lower,
            "eigenvalue_sum_upper": upper,
            "canonical_correlation": float(rho[0]),
        },
    )


def _verdict(lower: float, upper: float) -> tuple[Status, str]:
    if upper < EIGENVALUE_THRESHOLD:
        return "fails", "So Theorem 1 does not apply as it is stated."
    if lower >= EIGENVALUE_THRESHOLD:
        return "holds", "Where it holds, Theorem 1 allows a gap above C, and says nothing."
    return "undetermined", "Audit more rows to decide."
