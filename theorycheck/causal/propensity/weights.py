"""Cross-fitted weights w = p(t)/p(t | x), which turn the joint law into the product."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from theorycheck.causal.propensity.model import Propensity
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import BoolArray, FloatArray, IntArray
from theorycheck.covariates.units import Splits, Units

WEIGHT_CLIP = 5.0
_BLOCK_ROWS = 400


class Block(NamedTuple):
    """Some rows crossed with their treatments, by a model that has seen none of them."""

    rows: IntArray
    ratio: FloatArray  # [i, j] is p(tⱼ | xᵢ)/p(tⱼ)
    supported: BoolArray

    @classmethod
    def from_likelihood(cls, rows: IntArray, likelihood: FloatArray, supported: BoolArray) -> Self:
        return cls(rows, likelihood / likelihood.mean(axis=0), supported)

    @property
    def weights(self) -> FloatArray:
        return 1 / self.ratio.diagonal()

    @property
    def kept(self) -> FloatArray:
        """The share of each pair's weight that survives clipping."""
        return np.minimum(1, WEIGHT_CLIP * self.ratio)


def held_out_blocks(
    x: FloatArray, treatments: Treatments, units: Units, splits: Splits
) -> Iterator[Block]:
    """Blocks that cover every row once. They are small, so that time and memory stay linear."""
    informative = units.without_echoes(treatments.columns)
    for training, held_out in splits:
        training = np.intersect1d(training, informative)
        model = Propensity.fit(x[training], treatments.take(training))
        for rows in in_blocks(held_out, units):
            yield Block.from_likelihood(
                rows, *model.crossed(x[rows], treatments.doses[rows], treatments.codes[rows])
            )


def in_blocks(held_out: IntArray, units: Units) -> list[IntArray]:
    """A fold's rows in blocks. Large units are spread over them, so that each block has several."""
    count = -(-len(held_out) // _BLOCK_ROWS)
    is_large = units.sizes[units.labels[held_out]] > _BLOCK_ROWS / 20
    small = np.array_split(held_out[~is_large], count)
    return [np.append(part, held_out[is_large][at::count]) for at, part in enumerate(small)]


def effective_rows(weights: FloatArray) -> float:
    """Kish's effective sample size, (Σw)²/Σw².

    >>> effective_rows(np.array([1.0, 1.0, 0.0]))
    2.0
    """
    return float(weights.sum() ** 2 / (weights**2).sum())


def tail_index(weights: FloatArray) -> float:
    """Hill's estimate of k in P(w > u) ∝ u^(−1/k). From k = ½ the variance is infinite."""
    count = max(2, int(min(len(weights) / 5, 3 * len(weights) ** 0.5)))
    largest = np.sort(weights)[-count - 1 :]
    return float(np.log(largest[1:] / largest[0]).mean())


@dataclass(frozen=True, eq=False)
class Weighting:
    """For each row: its weight, and how well its own and other rows' treatments are supported."""

    weights: FloatArray
    supported_own: FloatArray
    supported_others: FloatArray

    @classmethod
    def from_blocks(cls, blocks: Iterable[Block], rows: int) -> Self:
        columns = np.empty((3, rows))
        for block in blocks:
            columns[:, block.rows] = (
                block.weights,
                block.supported.diagonal(),
                _mean_of_others(block.supported),
            )
        return cls(*columns)


def _mean_of_others(square: np.ndarray) -> FloatArray:
    return (square.sum(axis=1) - square.diagonal()) / (len(square) - 1)
