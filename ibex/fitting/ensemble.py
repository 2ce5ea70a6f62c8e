"""Predictions from trained members, in the outcome's units and in bounded memory."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.utils import gen_batches

from ibex.training import Network
from theorycheck.core.arrays import FloatArray

_ROWS_AT_ONCE = 512
_PAIRS_AT_ONCE = 8192


@dataclass(frozen=True)
class Ensemble:
    """The network runs in double precision, so a row's answer does not depend on its batch."""

    network: Network
    members: int
    outcome_mean: float
    outcome_scale: float

    @torch.no_grad()
    def encode(self, x: FloatArray) -> FloatArray:
        """z, as (member, row, coordinate)."""
        parts = self._for_each_member(x).split(_ROWS_AT_ONCE, dim=1)
        return torch.cat([self.network.encode(part) for part in parts], dim=1).numpy()

    @torch.no_grad()
    def outcomes(self, z: FloatArray, t: FloatArray) -> FloatArray:
        """Each member's prediction for each row at its own treatment, as (member, row)."""
        codes = torch.as_tensor(z).split(_ROWS_AT_ONCE, dim=1)
        treatments = self._for_each_member(t).split(_ROWS_AT_ONCE, dim=1)
        standardised = torch.cat(list(map(self.network.outcome, codes, treatments)), dim=1)
        return self.outcome_mean + self.outcome_scale * standardised.numpy()

    def paired(self, x: FloatArray, t: FloatArray) -> FloatArray:
        return self.outcomes(self.encode(x), t).mean(axis=0)

    def crossed(self, x: FloatArray, t: FloatArray) -> FloatArray:
        z, flat = self.encode(x), np.empty(len(x) * len(t))
        for pairs in gen_batches(len(flat), _PAIRS_AT_ONCE):
            row, treatment = np.divmod(np.arange(pairs.start, pairs.stop), len(t))
            flat[pairs] = self.outcomes(z[:, row], t[treatment]).mean(axis=0)
        return flat.reshape(-1, len(t))

    def _for_each_member(self, values: FloatArray) -> torch.Tensor:
        return torch.as_tensor(values).expand(self.members, -1, -1)
