"""Which rows each member was not trained on, remembered without keeping the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from theorycheck.arrays import FloatArray, IntArray

NEW = -1
# Wide enough to recognise a row that has been through single precision, as in a Stata file.
TOLERANCE = 1e-5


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
    def deal(cls, fingerprints: FloatArray, folds: int, rng: np.random.Generator) -> Self:
        """Deal rows at random. Copies of a row share a fold, or none would truly be held out."""
        distinct = pd.unique(fingerprints)
        if len(distinct) < folds:
            raise ValueError(f"folds={folds} needs as many distinct rows, not {len(distinct)}")
        order = np.argsort(distinct)
        return cls(distinct[order], (rng.permutation(len(distinct)) % folds)[order])

    def unseen_by(self, member: int, fingerprints: FloatArray) -> IntArray:
        """Positions of the rows that are new, or that were held out from this member."""
        nearest = pd.Index(self.fingerprints).get_indexer(
            fingerprints, method="nearest", tolerance=TOLERANCE
        )
        held_out = (self.labels[nearest] == member) & self.labels.any()
        return np.flatnonzero((nearest == NEW) | held_out)
