"""Two Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from theorycheck.divergences.gaussian import Gaussian, cs_divergence, kl_divergence, total_variation


@dataclass(frozen=True)
class GaussianPair:
    """p = N(shift, diag variance) against q = N(0, I).

    Every pair of Gaussians takes this form under an affine map, which changes no divergence.
    """

    shift: Sequence[float]
    variance: Sequence[float]

    @cached_property
    def p(self) -> Gaussian:
        return Gaussian(self.shift, np.diag(self.variance))

    @cached_property
    def q(self) -> Gaussian:
        return Gaussian(np.zeros(len(self.shift)), np.eye(len(self.shift)))

    @cached_property
    def cs(self) -> float:
        return cs_divergence(self.p, self.q)

    @cached_property
    def kl(self) -> float:
        return kl_divergence(self.p, self.q)

    @cached_property
    def tv(self) -> float:
        return total_variation(self.p, self.q)

    @cached_property
    def bhattacharyya(self) -> float:
        """−log ∫√(pq)."""
        shift, variance = np.array(self.shift), np.array(self.variance)
        spread = np.log1p(np.sinh(np.log(variance) / 2) ** 2)
        return float((shift**2 / (1 + variance) + spread).sum() / 4)
