"""The dependence of a dose on covariates, from a table of the dose's chances."""

from math import isnan, nan

import numpy as np

from theorycheck.bounds import Cells
from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.catalogue import JointLaw
from theorycheck.divergences.laws.histograms import HistogramPair

_MOST_FROM_RARE_UNITS = 0.025  # of the logarithm, which then falls short by about as much


class Tabulated(JointLaw, HistogramPair):
    """A joint law from its masses by (kind of unit, dose).

    No divergence here depends on the coordinates but CS, which must be given if there is one.
    If the kinds are a sample in order, `rare_units` at each end stand for the tails beyond it.
    """

    def __init__(self, joint: FloatArray, cs: float = nan, rare_units: int = 0) -> None:
        self._rare = [*range(rare_units), *range(-rare_units, 0)]
        joint = joint / joint.sum()
        product = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        self.cells, self._cs = Cells(joint.ravel(), product.ravel()), cs
        super().__init__(joint, product, np.ones_like(joint))

    @property
    def cs(self) -> float:
        if isnan(self._cs):
            raise ValueError("CS needs the density of the covariates, which this scenario lacks")
        return self._cs

    def log_moment(self, s: float) -> float:
        """A table can only fall short of the truth, and does if its rarest units carry the sum."""
        total = super().log_moment(s)
        if self._rare and abs(s - 0.5) > 0.5 and 1e-9 < total < np.inf:
            p, q = self._p[self._rare], self._q[self._rare]
            occurs = (p > 0) & (q > 0)
            rare = np.exp(s * np.log(p[occurs]) + (1 - s) * np.log(q[occurs]) - total).sum()
            if rare - p.sum() > _MOST_FROM_RARE_UNITS * min(total, 1):
                raise ValueError(
                    f"this divergence rests on covariates too rare to draw, so log ∫pˢ·q¹⁻ˢ at "
                    f"s = {s:g} is only known to exceed {total:.3g}. Subclass Scenario to give it"
                )
        return total
