"""A predictor's true errors in a scenario, measured on fresh draws."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from theorycheck.risk import dose_weights
from theorycheck.scenarios.interface import Predictor, Scenario


class TrueErrors(NamedTuple):
    """Means of the capped squared loss, their standard errors, and the shares of losses capped."""

    factual_error: float
    counterfactual_error: float
    factual_standard_error: float
    counterfactual_standard_error: float
    gap_standard_error: float
    factual_share_capped: float
    counterfactual_share_capped: float


def true_errors(
    scenario: Scenario, predict: Predictor, loss_cap: float, draws: int, rng: Generator
) -> TrueErrors:
    """Score each fresh unit at its own dose, and at the dose of an independent unit.

    The two losses share the unit and the outcome's noise, which makes their difference precise.
    """
    x, own = scenario.units(draws, rng)
    _, other = scenario.units(draws, rng)
    noise = rng.normal(0, scenario.noise, draws)
    squares = np.array(
        [(scenario.response(x, t) + noise - predict(x, t)) ** 2 for t in (own, other)]
    )
    factual, counterfactual = losses = np.minimum(squares, loss_cap)
    spreads = np.std([factual, counterfactual, counterfactual - factual], axis=1, ddof=1)
    capped = (squares > loss_cap).mean(axis=1)
    return TrueErrors(*losses.mean(axis=1), *spreads / np.sqrt(draws), *capped)


def true_mise(
    scenario: Scenario, predict: Predictor, units: int, rng: Generator
) -> tuple[float, float]:
    """Uncapped squared error against μ, averaged over the dose range, and its standard error."""
    x, _ = scenario.units(units, rng)
    doses = np.linspace(*scenario.dose_range, 33)
    pairs = np.repeat(x, len(doses), axis=0), np.tile(doses, units)
    truth, estimate = (f(*pairs).reshape(units, -1) for f in (scenario.response, predict))
    errors = (truth - estimate) ** 2 @ dose_weights(doses) / np.ptp(doses)
    return float(errors.mean()), float(errors.std(ddof=1) / np.sqrt(units))
