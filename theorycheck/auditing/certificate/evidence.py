"""What weighted losses, and a model of the loss, show of the error on a part of all pairs."""

from typing import NamedTuple, Self

import numpy as np

from theorycheck.auditing.certificate.betting import WeightedSample
from theorycheck.core.arrays import FloatArray

_FAR_APART = 0.5  # of the estimate


class Modelled(NamedTuple):
    """g = E[ℓ | x, t] by the outcome's model: at the rows' own treatments, and at shuffled ones."""

    own: FloatArray
    shuffled: FloatArray

    @classmethod
    def from_errors(
        cls, errors: FloatArray, own: FloatArray, shuffled: FloatArray, cap: float
    ) -> Self:
        """From the mean signed errors, to which the residuals are added before they are squared."""
        noise = (errors - own)[:: 1 + len(own) // 4000]
        means = np.linspace(min(own.min(), shuffled.min()), max(own.max(), shuffled.max()), 129)
        losses = np.minimum((means[:, None] + noise) ** 2, cap).mean(axis=1)
        level = np.mean(np.minimum(errors**2, cap) - np.interp(own, means, losses))
        return cls(*(np.interp(each, means, losses) + level for each in (own, shuffled)))


class Evidence(NamedTuple):
    """Losses weighted towards a part of all pairs, and shuffled pairs that measure that part.

    With fitted weights the estimate is doubly robust: E_q[g] + E_p[w·(ℓ − g)], which differs from
    the weighted mean by `correction`. The `allowance` for what both models missed is its distance
    to the nearer of the estimates that rest on one model. `disagreement` is the distance between
    those.
    """

    losses: WeightedSample
    part: WeightedSample
    correction: float = 0.0
    allowance: float = 0.0
    disagreement: float = 0.0

    def corrected(self, modelled: Modelled | None, pair_weights: FloatArray) -> Self:
        if modelled is None or not (self.losses.weights.any() and pair_weights.any()):
            return self
        by_model = float(np.average(modelled.shuffled, weights=pair_weights))
        correction = by_model - float(np.average(modelled.own, weights=self.losses.weights))
        robust = self.losses.mean + correction
        return self._replace(
            correction=correction,
            allowance=min(abs(correction), abs(robust - by_model)),
            disagreement=abs(by_model - self.losses.mean),
        )

    def models_conflict(self, alpha: float) -> bool:
        """Whether the two one-model estimates lie far apart, and further than chance explains."""
        margin = self.losses.upper(alpha) - self.losses.mean
        return self.disagreement > _FAR_APART * self.estimate + margin

    @property
    def estimate(self) -> float:
        return self._within_range(self.losses.mean + self.correction)

    def upper(self, alpha: float, gamma: float = 1.0) -> float:
        return self._within_range(
            self.losses.upper(alpha, gamma) + self.correction + self.allowance
        )

    def limits(self, alpha: float) -> tuple[float, float]:
        """On all pairs, each wrong with a chance of `alpha`. The rest has a loss of 0, or of C."""
        part, cap = self.part.lower(alpha / 2), self.losses.top
        lower = self._within_range(self.losses.lower(alpha / 2) + self.correction - self.allowance)
        return part * lower, part * self.upper(alpha / 2) + (1 - part) * cap

    def _within_range(self, error: float) -> float:
        return float(np.clip(error, 0, self.losses.top))
