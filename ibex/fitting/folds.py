"""Which rows each member was not trained on, remembered without keeping the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.covariates.units import Units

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
        cls,
        inputs: FloatArray,
        fingerprints: FloatArray,
        units: Units,
        folds: int,
        rng: np.random.Generator,
    ) -> Self:
        """Deal units at random, given their rows' fingerprints without and with the outcome.

        Copies of a row share a fold, or none would truly be held out. But where equal inputs often
        come with different outcomes, equal rows are separate units that coincide. Keeping those
        together would make the folds depend on the outcome.
        """
        labels, (copies, distinct) = units.labels, pd.factorize(fingerprints)
        if not units.repeats and len(pd.unique(inputs)) >= _COINCIDING * len(distinct):
            labels = copies
        if (count := labels.max() + 1) < folds:
            raise ValueError(f"folds={folds} needs as many distinct rows or units, not {count}")
        order = np.argsort(fingerprints, kind="stable")
        return cls(fingerprints[order], (rng.permutation(count) % folds)[labels[order]])

    def unseen_by(self, member: int, fingerprints: FloatArray) -> IntArray:
        """Positions of the rows that are new, or that were held out from this member."""
        known, first, counts = np.unique(self.fingerprints, return_index=True, return_counts=True)
        nearest = pd.Index(known).get_indexer(fingerprints, method="nearest", tolerance=TOLERANCE)
        # Rows that coincide take their labels in turn.
        turn = pd.Series(nearest).groupby(nearest).cumcount().to_numpy() % counts[nearest]
        held_out = (self.labels[first[nearest] + turn] == member) & self.labels.any()
        return np.flatnonzero((nearest == NEW) | held_out)
