"""Which rows each member was not trained on, remembered without keeping the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from theorycheck.core.arrays import FloatArray, IntArray

NEW = -1
# Wide enough to recognise a row that has been through single precision, as in a Stata file.
TOLERANCE = 1e-5
_COINCIDING = 0.98


def fingerprint(*parts: FloatArray) -> FloatArray:
    """One number per row: a fixed projection of its coded covariates, treatment and outcome."""
    total, start = np.zeros(len(parts[0])), 1
    for part in parts:
        columns = part.reshape(len(part), -1)
        direction = np.sin(np.arange(start, start + columns.shape[1], dtype=float) ** 2)
        total += np.einsum("ij,j->i", columns, direction)
        start += columns.shape[1]
    return total / np.sqrt(start)


@dataclass(frozen=True)
class Folds:
    """The sorted fingerprints of the training rows, and the fold of each."""

    fingerprints: FloatArray
    labels: IntArray

    @classmethod
    def deal(
        cls, inputs: FloatArray, fingerprints: FloatArray, folds: int, rng: np.random.Generator
    ) -> Self:
        """Deal rows at random, given their fingerprints without and with the outcome.

        Copies of a row share a fold, or none would truly be held out. But where equal inputs often
        come with different outcomes, equal rows are separate units that coincide. Keeping those
        together would make the folds depend on the outcome.
        """
        units = pd.unique(fingerprints)
        if len(pd.unique(inputs)) < _COINCIDING * len(units):
            units = fingerprints
        if len(units) < folds:
            raise ValueError(f"folds={folds} needs as many distinct rows, not {len(units)}")
        order = np.argsort(units, kind="stable")
        return cls(units[order], (rng.permutation(len(units)) % folds)[order])

    def unseen_by(self, member: int, fingerprints: FloatArray) -> IntArray:
        """Positions of the rows that are new, or that were held out from this member."""
        known, first, counts = np.unique(self.fingerprints, return_index=True, return_counts=True)
        nearest = pd.Index(known).get_indexer(fingerprints, method="nearest", tolerance=TOLERANCE)
        # Rows that coincide take their labels in turn.
        turn = pd.Series(nearest).groupby(nearest).cumcount().to_numpy() % counts[nearest]
        held_out = (self.labels[first[nearest] + turn] == member) & self.labels.any()
        return np.flatnonzero((nearest == NEW) | held_out)
