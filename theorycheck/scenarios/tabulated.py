"""The dependence of a dose on covariates, from a table of the dose's chances."""

from math import isnan, nan

import numpy as np

from theorycheck.bounds import Cells
from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.catalogue import JointLaw
from theorycheck.divergences.laws.histograms import HistogramPair


class Tabulated(JointLaw, HistogramPair):
    """A joint law from its masses by (kind of unit, dose).

    No divergence here depends on the coordinates but CS, which must be given if there is one.
    """

    def __init__(self, joint: FloatArray, cs: float = nan) -> None:
        joint = joint / joint.sum()
        product = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        self.cells, self._cs = Cells(joint.ravel(), product.ravel()), cs
        super().__init__(joint, product, np.ones_like(joint))

    @property
    def cs(self) -> float:
        if isnan(self._cs):
            raise ValueError("CS needs the density of the covariates, which this scenario lacks")
        return self._cs
