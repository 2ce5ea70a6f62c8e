"""A joint law on finitely many points, for which distances and the loss's smoothness are exact."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.core.arrays import FloatArray, as_floats, as_matrix, as_vector
from theorycheck.divergences.laws.geometry import Geometry
from theorycheck.divergences.laws.piecewise import PiecewiseJoint


class MetricJoint(PiecewiseJoint):
    """A `PiecewiseJoint` whose cells are points (z, t), at Euclidean distances.

    Args:
        masses, errors, loss_cap: As there, with a row for each z and a column for each dose.
        z: Distinct numbers, or distinct rows of them.
        t: The doses, in rising order.

    >>> law = MetricJoint([[2, 1], [1, 2]], z=[0, 3], t=[0, 2], errors=[[0, 1], [1, 0]])
    >>> np.round([law.gap, law.lipschitz, law.wasserstein1], 4)
    array([0.1667, 0.5   , 0.3333])
    """

    def __init__(
        self,
        masses: ArrayLike,
        z: ArrayLike,
        t: ArrayLike,
        errors: ArrayLike,
        loss_cap: float = 1.0,
    ) -> None:
        self.z, self.t = z, t = as_matrix(z, "z"), as_vector(t, "t")
        if np.shape(masses) != (len(z), len(t)):
            raise ValueError("masses must have a row for each z, and a column for each t")
        if len({row.tobytes() for row in z + 0.0}) < len(z) or (np.diff(t) <= 0).any():
            raise ValueError("z must not repeat a point, and t must rise")
        super().__init__(masses, np.ones(len(z)), errors, loss_cap)
        self._geometry = Geometry(z, t)

    @classmethod
    def from_steps(
        cls,
        masses: ArrayLike,
        z_steps: ArrayLike,
        t_steps: ArrayLike,
        errors: ArrayLike,
        loss_cap: float = 1.0,
    ) -> Self:
        """With z on a line. Both z and t start at 0, and go up by these steps."""
        z, t = (np.cumsum(np.append(0, as_floats(steps, "steps"))) for steps in (z_steps, t_steps))
        return cls(masses, z, t, errors, loss_cap)

    def __repr__(self) -> str:
        masses, _, errors = (part.tolist() for part in self._given)
        z, t = self.z.tolist(), self.t.tolist()
        return f"MetricJoint({masses=}, {z=}, {t=}, {errors=}, loss_cap={self.loss_cap})"

    @property
    def wasserstein1(self) -> float:
        """The least mean distance that moves p onto q."""
        return self._geometry.transport(self._q - self._p)[0]

    def mmd(self, bandwidth: float) -> float:
        return self._geometry.mmd(self._q - self._p, bandwidth)

    @cached_property
    def lipschitz(self) -> float:
        """The loss's steepest slope between two points."""
        return self._geometry.lipschitz(self._losses)

    def rkhs_norm(self, bandwidth: float) -> float:
        """The loss's norm under the kernel of `mmd`, less a constant, which changes no gap."""
        return self._geometry.rkhs_norm(self._losses, bandwidth)

    @property
    def dose_transport(self) -> float:
        """√E[L(z)²·(t − t′)²], where L(z) is the signed error's steepest slope in the dose.

        t′ is the dose at the same quantile of the marginal law as t has given z.
        """
        slopes = np.abs(np.diff(self._errors) / np.diff(self.t)).max(axis=1, initial=0)
        return float(np.sqrt(slopes**2 @ self._squared_moves))

    @cached_property
    def _squared_moves(self) -> FloatArray:
        """For each z, its share times E[(t − t′)² | z]."""
        if not np.allclose(self._p.sum(axis=1), self._z[:, 0], rtol=1e-9, atol=0):
            raise ValueError("dose_transport needs weights that leave the law of z as it was")
        tops = np.hstack([self._p.cumsum(axis=1), self._q.cumsum(axis=1)])
        order = tops.argsort(axis=1)
        is_of_p, last = order < len(self.t), len(self.t) - 1
        # Between two neighbouring levels, each law is at the dose after those that it has passed.
        own, other = (self.t[(a.cumsum(axis=1) - a).clip(max=last)] for a in (is_of_p, ~is_of_p))
        levels = np.take_along_axis(tops, order, axis=1)
        return (np.diff(levels, prepend=0) * (own - other) ** 2).sum(axis=1)

    def with_errors(
        self, errors: FloatArray, loss_cap: float, losses: FloatArray | None = None
    ) -> Self:
        """The same law with another model, whose errors are in the outcome's own units.

        Its `losses` are their squares, unless they are given, as they must be if y is noisy.
        """
        losses = np.minimum(errors**2, loss_cap) if losses is None else losses
        given = *self._given[:2], (errors / np.sqrt(loss_cap)).clip(-1, 1)
        return self._changed(_errors=errors, _losses=losses, loss_cap=float(loss_cap), _given=given)

    def hardest_for_transport(self) -> FloatArray:
        """Values whose gap is their Lipschitz constant times `wasserstein1`."""
        return self._geometry.transport(self._q - self._p)[1]

    def hardest_for_kernel(self, bandwidth: float) -> FloatArray:
        """Values whose gap is their RKHS norm times `mmd`."""
        return self._geometry.witness(self._q - self._p, bandwidth)

    def hardest_for_doses(self) -> list[FloatArray]:
        """Errors that are linear in the dose. For a Gaussian law one nearly attains the bound."""
        centred = self.t - self._t @ self.t
        means = (self._p @ centred / self._z[:, 0])[:, None]
        return [centred - stretch * means for stretch in (1, 1.5, 2.5, 5, 20)]
