"""Each inequality, once.

The gap is the counterfactual error minus the factual error, of a loss in [0, C]; C is `loss_cap`.
Divergences are between the joint law of (z, t) and the product of its marginals. Every bound on the
gap needs an invertible encoder. All functions take numbers or arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.core.arrays import FloatArray, as_floats


def _size(values: ArrayLike, name: str) -> FloatArray:
    """A divergence or an error: not negative, though possibly infinite."""
    array = np.asarray(values, dtype=np.float64)
    if not (array >= 0).all():
        raise ValueError(f"{name} must not be negative or NaN")
    return array


def _cap(loss_cap: ArrayLike) -> FloatArray:
    cap = as_floats(loss_cap, "loss_cap")
    if (cap <= 0).any():
        raise ValueError("loss_cap must be positive")
    return cap


def total_variation_bound(tv: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """C·TV, for any law. Some loss attains it, so no bound from the laws alone is smaller."""
    if (_size(tv, "tv") > 1).any():
        raise ValueError("tv must not exceed 1")
    return _cap(loss_cap) * np.asarray(tv)


def pinsker_bound(kl: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """C·√(KL/2), for any law.

    >>> float(pinsker_bound(0.5, loss_cap=1.0))
    0.5
    """
    return _cap(loss_cap) * np.sqrt(_size(kl, "kl") / 2)


def bretagnolle_huber_bound(kl: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """C·√(1 − e^−KL), for any law. Unlike Pinsker's bound it stays below C."""
    return _cap(loss_cap) * np.sqrt(-np.expm1(-_size(kl, "kl")))


def cs_sharp_bound(cs: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """C·√(1 − e^−CS), for Gaussian laws only."""
    return _cap(loss_cap) * np.sqrt(-np.expm1(-_size(cs, "cs")))


def cs_paper_bound(cs: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """C·√(2·CS), the paper's Eq. 14. True for Gaussian laws, and false for some others."""
    return _cap(loss_cap) * np.sqrt(2 * _size(cs, "cs"))


def kl_paper_bound(kl: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """C·√(2·KL), the paper's Eq. 16. True for any law, and twice Pinsker's bound."""
    return _cap(loss_cap) * np.sqrt(2 * _size(kl, "kl"))


def cs_norm_bound(cs: ArrayLike, loss_norm: ArrayLike, product_norm: ArrayLike) -> FloatArray:
    """‖ℓ − ε_f‖₂·‖q‖₂·√(1 − e^−CS), for any law. The norms are Lebesgue's; q is the product."""
    norms = _size(loss_norm, "loss_norm") * _size(product_norm, "product_norm")
    return norms * cs_sharp_bound(cs, loss_cap=1.0)


def pehe_paper_bound(factual_errors: ArrayLike, cs: ArrayLike) -> FloatArray:
    """Σᵢ [ε_f(tᵢ) + √(2·CSᵢ)], the paper's Eq. 21, which is false.

    The last axis holds the two treatments, and CSᵢ is between p(z) and p(z | tᵢ).
    """
    return (_size(factual_errors, "factual_errors") + cs_paper_bound(cs, 1.0)).sum(axis=-1)


def pehe_bound(factual_errors: ArrayLike, tv: ArrayLike, loss_cap: ArrayLike) -> FloatArray:
    """2·Σᵢ [ε_f(tᵢ) + C·TVᵢ], a bound on PEHE for any law. Axes are as in `pehe_paper_bound`."""
    gaps = total_variation_bound(tv, loss_cap)
    return 2 * (_size(factual_errors, "factual_errors") + gaps).sum(axis=-1)


@dataclass(frozen=True)
class Bound:
    """A bound on the gap, with what it is computed from and the conditions it is stated under."""

    name: str
    title: str
    formula: str
    divergence: Literal["tv", "kl", "cs"]
    gap: Callable[[ArrayLike, ArrayLike], FloatArray]
    conditions: tuple[Literal["gaussian", "eigenvalue_condition"], ...] = ()

    def of(self, law: Any, loss_cap: float = 1.0) -> FloatArray:
        """The bound for anything that has `.tv`, `.kl` and `.cs`."""
        return self.gap(getattr(law, self.divergence), loss_cap)


BOUNDS = {
    bound.name: bound
    for bound in [
        Bound("total_variation", "Total variation", "C·TV", "tv", total_variation_bound),
        Bound("pinsker", "Pinsker", "C·√(KL/2)", "kl", pinsker_bound),
        Bound(
            "bretagnolle_huber",
            "Bretagnolle–Huber",
            "C·√(1 − exp(−KL))",
            "kl",
            bretagnolle_huber_bound,
        ),
        Bound("cs_sharp", "Sharpened CS", "C·√(1 − exp(−CS))", "cs", cs_sharp_bound, ("gaussian",)),
        Bound(
            "cs_paper",
            "Paper's CS (Eq. 14)",
            "C·√(2·CS)",
            "cs",
            cs_paper_bound,
            ("gaussian", "eigenvalue_condition"),
        ),
        Bound("kl_paper", "Paper's KL (Eq. 16)", "C·√(2·KL)", "kl", kl_paper_bound),
    ]
}
