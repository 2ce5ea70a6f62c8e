"""Estimators that only the experiments need."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ibex import IBEX
from ibex.baselines import MLP
from ibex.baselines.parts import first_pace
from ibex.estimator import Design
from ibex.fitting.selection import Options
from ibex.network import ARCHITECTURES
from ibex.training import Sizes
from theorycheck.core.arrays import FloatArray


class NarrowPaperIBEX(IBEX):
    """The paper's network, with the baselines' widths and their pace for the first layer."""

    def _options(self) -> Options:
        return super()._options() | {"encoder": ["paper"]}

    def _design(self, chosen: dict[str, Any], rows: int, sizes: Sizes) -> Design:
        narrow = replace(
            ARCHITECTURES["paper"],
            encoder_widths=(64,),
            z_size=32,
            attention_size=32,
            head_widths=(64, 64),
            encoder_pace=first_pace(sizes.features),
        )
        return super()._design(chosen | {"encoder": narrow}, rows, sizes)


class EqualCostMLP(MLP):
    """An MLP so wide that a step takes about as long as one of the default IBEX.

    Timed on 10 to 3,833 features, that is 41,000 weights, and 42 more for each feature.
    """

    def _design(self, chosen: dict[str, Any], rows: int, sizes: Sizes) -> Design:
        weights = 41_000 + 42 * sizes.features
        width = np.roots([self.depth - 1, sizes.features, -weights]).max()
        return super()._design(chosen, rows, sizes) | {"width": round(width)}


class Constant:
    """The mean outcome of the training rows, whatever the unit and the treatment."""

    def __init__(self, treatment_type: str | None = None) -> None:
        self.treatment_type = treatment_type

    def fit(self, table: Any, y: FloatArray) -> Self:
        self.mean_ = y.mean()
        self.types_ = table[self.treatment_type].nunique() if self.treatment_type else 1
        return self

    def dose_response(self, table: Any, doses: FloatArray) -> FloatArray:
        return np.full((len(table), len(doses), self.types_), self.mean_)
