"""Two densities that are constant on the same cells."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div

from theorycheck.core.arrays import FloatArray, as_floats


class HistogramPair:
    """Densities p and q on a domain of volume 1. Each argument gives the cells' relative shares."""

    def __init__(self, p: ArrayLike, q: ArrayLike, widths: ArrayLike) -> None:
        shares = [as_floats(p, "p"), as_floats(q, "q"), as_floats(widths, "widths")]
        if len({part.shape for part in shares}) > 1:
            raise ValueError("p, q and widths must have the same shape")
        if min(part.min() for part in shares) < 0 or not shares[2].all():
            raise ValueError("p and q must not be negative, and widths must be positive")
        self._p, self._q, self.widths = (part / part.sum() for part in shares)

    def __repr__(self) -> str:
        return f"HistogramPair({self._p.tolist()}, {self._q.tolist()}, {self.widths.tolist()})"

    @property
    def p_density(self) -> FloatArray:
        return self._p / self.widths

    @property
    def q_density(self) -> FloatArray:
        return self._q / self.widths

    @property
    def tv(self) -> float:
        return float(np.abs(self._p - self._q).sum() / 2)

    @property
    def kl(self) -> float:
        p, q, excess = self._p, self._q, self._p - self._q
        close = np.abs(excess) < q / 2  # where the ratio p/q would lose the digits of the excess
        terms = kl_div(p, q)
        terms[close] = p[close] * np.log1p(excess[close] / q[close]) - excess[close]
        return max(float(terms.sum()), 0.0)

    @property
    def cs(self) -> float:
        """log(1 + tan²) of the angle between p and q, which is accurate however small it is."""
        along = self.q_density * (self._p * self.q_density).sum() / self.q_norm**2
        return float(np.log1p((self.norm(self.p_density - along) / self.norm(along)) ** 2))

    @property
    def p_norm(self) -> float:
        return self.norm(self.p_density)

    @property
    def q_norm(self) -> float:
        return self.norm(self.q_density)

    def norm(self, values: FloatArray) -> float:
        """The Lebesgue norm ‖·‖₂ of a function with these values on the cells."""
        return float(np.sqrt((values**2 * self.widths).sum()))
