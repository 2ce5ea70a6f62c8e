"""A joint law that is constant on cells, so that divergences, risks and PEHE are finite sums."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.core.arrays import FloatArray, as_floats
from theorycheck.divergences.catalogue import JointLaw
from theorycheck.divergences.laws.histograms import HistogramPair


class PiecewiseJoint(JointLaw, HistogramPair):
    """A law of (z, t) on the unit square, with a model's signed error on each cell.

    z is cut into cells, and t into two halves that stand for the treatments t₁ and t₂. The
    density p is the joint one, and q the product of its marginals.

    Args:
        masses: Relative probabilities, one row per cell of z and one column per half of t.
        widths: Relative widths of the cells of z. Changing them re-encodes z by a bijection, which
            leaves TV, KL and every risk as they were.
        errors: Prediction minus truth on each cell, from −1 to 1 in units of √C.
        loss_cap: C, the bound on the squared error.
    """

    def __init__(
        self, masses: ArrayLike, widths: ArrayLike, errors: ArrayLike, loss_cap: float = 1.0
    ) -> None:
        masses, widths = as_floats(masses, "masses"), as_floats(widths, "widths")
        errors = as_floats(errors, "errors")
        if widths.ndim != 1 or not masses.shape == errors.shape == (len(widths), 2):
            raise ValueError("masses and errors must have two columns, and a row for each width")
        if (masses < 0).any() or not masses.sum(axis=0).all() or not masses.sum(axis=1).all():
            raise ValueError("masses must not be negative, nor all zero in a row or column")
        if (widths <= 0).any() or not loss_cap > 0:
            raise ValueError("widths and loss_cap must be positive")
        if (np.abs(errors) > 1).any():
            raise ValueError("errors must lie between -1 and 1")
        self._given = masses, widths, errors
        self.loss_cap = float(loss_cap)
        joint = masses / masses.sum()
        self._z, self._t = joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
        self._errors = errors * np.sqrt(loss_cap)
        super().__init__(joint, self._z * self._t, np.tile(widths[:, None], 2))

    def __repr__(self) -> str:
        masses, widths, errors = (part.tolist() for part in self._given)
        return f"PiecewiseJoint({masses=}, {widths=}, {errors=}, loss_cap={self.loss_cap})"

    @property
    def masses(self) -> FloatArray:
        """The probability of each cell under p, as a flat array."""
        return self._p.flatten()

    @property
    def product_masses(self) -> FloatArray:
        """The same under q."""
        return self._q.flatten()

    @property
    def losses(self) -> FloatArray:
        """The squared error on each cell, in [0, C]."""
        return self._given[2].ravel() ** 2 * self.loss_cap

    @property
    def loss_variance(self) -> float:
        """The variance of the loss under p."""
        return float(self.masses @ (self.losses - self.factual_error) ** 2)

    @property
    def factual_errors(self) -> FloatArray:
        """ε_f(t₁) and ε_f(t₂)."""
        return (self._p * self._errors**2).sum(axis=0) / self._t

    @property
    def counterfactual_errors(self) -> FloatArray:
        """ε_cf(t₁) and ε_cf(t₂)."""
        return (self._z * self._errors**2).sum(axis=0)

    @property
    def factual_error(self) -> float:
        return float(self.factual_errors @ self._t)

    @property
    def counterfactual_error(self) -> float:
        return float(self.counterfactual_errors @ self._t)

    @property
    def gap(self) -> float:
        return self.counterfactual_error - self.factual_error

    @property
    def pehe(self) -> float:
        return float((self._z * np.diff(self._errors) ** 2).sum())

    @cached_property
    def _conditionals(self) -> list[HistogramPair]:
        return [HistogramPair(half, self._z[:, 0], self.widths[:, 0]) for half in self._p.T]

    @property
    def conditional_tv(self) -> FloatArray:
        """TV between p(z | tᵢ) and p(z), for both treatments."""
        return np.array([pair.tv for pair in self._conditionals])

    @property
    def conditional_cs(self) -> FloatArray:
        """CS between p(z | tᵢ) and p(z), for both treatments."""
        return np.array([pair.cs for pair in self._conditionals])

    @property
    def loss_norm(self) -> float:
        """‖ℓ − ε_f‖₂."""
        return self.norm(self._errors**2 - self.factual_error)

    @cached_property
    def merged(self) -> "PiecewiseJoint":
        """The law behind an encoder that is not invertible: it confuses the first two cells."""
        masses, widths, errors = self._given
        mixed = masses.copy()
        mixed[:2] = self._z[:2] / self._z[:2].sum() * masses[:2].sum(axis=0)
        return PiecewiseJoint(mixed, widths, errors, self.loss_cap)

    @property
    def lost_tv(self) -> float:
        """TV between this law and `merged`: the dependence that the encoder hides."""
        return float(np.abs(self._p - self.merged._p).sum() / 2)
