"""A predictor's true errors in a scenario, measured on fresh draws."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from theorycheck.core.arrays import FloatArray
from theorycheck.risk import dose_weights
from theorycheck.scenarios.interface import Outcomes, Scenario


class TrueErrors(NamedTuple):
    """Means of the capped squared loss, their standard errors, and the shares of losses capped."""

    factual_error: float
    counterfactual_error: float
    factual_standard_error: float
    counterfactual_standard_error: float
    gap_standard_error: float
    factual_share_capped: float
    counterfactual_share_capped: float


class Draws(NamedTuple):
    """Fresh units, each at its own dose and at that of an independent unit.

    `doses` and `squares` have a row for each of the two. They share the unit and the outcome's
    noise, which makes their difference precise.
    """

    x: FloatArray
    doses: FloatArray
    squares: FloatArray

    def errors(self, loss_cap: float) -> TrueErrors:
        factual, counterfactual = losses = np.minimum(self.squares, loss_cap)
        spreads = np.std([factual, counterfactual, counterfactual - factual], axis=1, ddof=1)
        capped = (self.squares > loss_cap).mean(axis=1)
        return TrueErrors(*losses.mean(axis=1), *spreads / np.sqrt(len(self.x)), *capped)


def draw_errors(scenario: Scenario, predict: Outcomes, draws: int, rng: Generator) -> Draws:
    """The squared errors of a model on fresh draws. Their `errors(loss_cap)` gives the means."""
    x, own = scenario.units(draws, rng)
    _, other = scenario.units(draws, rng)
    streams = zip((own, other), (copy.deepcopy(rng), rng), strict=True)
    squares = [(scenario.outcomes(x, t, same) - predict(x, t)) ** 2 for t, same in streams]
    return Draws(x, np.array([own, other]), np.array(squares))


def true_mise(
    scenario: Scenario, predict: Outcomes, units: int, rng: Generator
) -> tuple[float, float]:
    """Uncapped squared error against μ, averaged over the dose range, and its standard error."""
    x, _ = scenario.units(units, rng)
    doses = np.linspace(*scenario.dose_range, 33)
    pairs = np.repeat(x, len(doses), axis=0), np.tile(doses, units)
    truth, estimate = (f(*pairs).reshape(units, -1) for f in (scenario.response, predict))
    errors = (truth - estimate) ** 2 @ dose_weights(doses) / np.ptp(doses)
    return float(errors.mean()), float(errors.std(ddof=1) / np.sqrt(units))
