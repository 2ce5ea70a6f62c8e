"""Assumption 3: has z kept all of x, and above all its power to predict t?

Failing to recover x may be the decoder's fault. So the check fails only with a further sign: z has
collapsed, has too few dimensions, or has clearly lost power to predict the treatment.
"""

from math import nan
from typing import Any, NamedTuple

import numpy as np

from theorycheck.auditing.checks.finding import Finding, subsample_note
from theorycheck.causal.learners.inputs import Inputs
from theorycheck.causal.learners.model import Regression
from theorycheck.causal.learners.ridge import wide_ridge
from theorycheck.causal.treatments import MAX_LEVELS, Treatments
from theorycheck.core.arrays import FloatArray
from theorycheck.core.components import Components, whitened
from theorycheck.core.results import Check, Status
from theorycheck.core.scaling import normal_scores, standardised
from theorycheck.covariates import CovariateCoding, as_table

MAX_LOST = 0.5
_CLEAR_LOSS_OF_POWER = 0.2
_ROWS = 2000
_WAVES = 200


class _Power(NamedTuple):
    """Held-out R² of the treatment from x and from z, and their difference's standard error."""

    of_x: float
    of_z: float
    error: float

    @property
    def lost(self) -> float:
        return float(np.clip(1 - self.of_z / self.of_x, 0, 1)) if self.of_x > 2 * self.error else 0

    @property
    def is_clearly_lost(self) -> bool:
        return self.of_x - self.of_z - 2 * self.error > _CLEAR_LOSS_OF_POWER * max(self.of_x, 0.05)


def check_invertible(x: Any, z: FloatArray, t: Treatments, rng: np.random.Generator) -> Finding:
    components = Components.fit(z)
    figures = {"rank": float(components.rank), "effective_rank": components.effective_rank}
    shape = (
        f"z has rank {components.rank} in {z.shape[1]} columns, and effective rank "
        f"{components.effective_rank:.1f}."
    )
    if not components.rank:
        reason = (
            "The encoder has collapsed: z is the same for every row. That is balanced, and bounds "
            "nothing. Lower the penalties and train again."
        )
        return Finding(Check("invertible", "fails", 1.0, MAX_LOST, reason), figures)
    if x is None:
        reason = f"{shape} Give the covariates as well, to measure what z has lost of them."
        return Finding(Check("invertible", "undetermined", nan, nan, reason), figures)

    rows = rng.permutation(len(z))[:_ROWS]
    x = as_table(x).iloc[rows]
    features = CovariateCoding.fit(x).transform(x)
    lost, worst = _lost_shares(features, z[rows], rng)
    power = _power(features, z[rows], t.take(rows))
    status, advice = _verdict(worst, power, components.rank, _continuous_rank(features))
    reason = (
        f"{shape} A decoder misses {lost:.0%} of the variance of x, and {worst:.0%} in the worst "
        f"direction. The treatment's R² is {power.of_x:.2f} from x and {power.of_z:.2f} from z. "
        f"{advice}{subsample_note('The decoder', len(rows), len(z))}"
    )
    figures |= {
        "covariates_lost": lost,
        "worst_direction_lost": worst,
        "treatment_r2_from_x": power.of_x,
        "treatment_r2_from_z": power.of_z,
        "treatment_power_lost": power.lost,
    }
    return Finding(Check("invertible", status, worst, MAX_LOST, reason), figures)


def _verdict(worst: float, power: _Power, z_rank: int, x_rank: int) -> tuple[Status, str]:
    if worst < MAX_LOST and z_rank >= x_rank and not power.is_clearly_lost:
        return "not_rejected", (
            "No loss was established. Treat the bounds as conditional on what the decoder misses "
            "being its own fault."
        )
    if worst >= MAX_LOST and power.is_clearly_lost:
        return "fails", (
            f"z has lost {power.lost:.0%} of the power to predict the treatment, so it looks more "
            "balanced than the data are. If what it dropped affects the outcome, the model is "
            "confounded: compare it with one trained without a balance penalty."
        )
    if worst >= MAX_LOST and z_rank < x_rank:
        return "fails", (
            f"x has {x_rank} continuous dimensions, which z cannot hold. Divergences measured on z "
            "then bound nothing: use the clipped-weight interval, or widen z."
        )
    return "undetermined", (
        "Either z has lost part of x or the decoder is too weak to find it. Audit more rows, and "
        "prefer the clipped-weight interval, which needs no inverse."
    )


def _continuous_rank(features: FloatArray) -> int:
    """Categories are left out, since one dimension can hold any number of them."""
    is_continuous = [len(np.unique(column)) > MAX_LEVELS for column in features.T]
    return Components.fit(features[:, is_continuous]).rank if any(is_continuous) else 0


def _lost_shares(x: FloatArray, z: FloatArray, rng: np.random.Generator) -> tuple[float, float]:
    """The share of x's variance that a decoder misses, in all and in the worst direction."""
    components = Components.fit(x)
    if not components.rank:
        return 0.0, 0.0
    targets, white = components.of(x), whitened(z, len(z) // 2)
    scores = standardised(normal_scores(z))
    frequencies = rng.normal(size=(z.shape[1], _WAVES)) / z.shape[1] ** 0.5
    waves = standardised(np.cos(scores @ frequencies + rng.uniform(0, 2 * np.pi, _WAVES)))
    straight = targets - wide_ridge(white, targets).held_out
    curved = targets - wide_ridge(np.hstack([white, scores, waves / 3]), targets).held_out
    errors = np.where((straight**2).sum(axis=0) <= (curved**2).sum(axis=0), straight, curved)
    lost = np.average((errors**2).mean(axis=0), weights=components.variances)
    worst = np.linalg.eigvalsh(errors.T @ errors)[-1] / len(x)
    return min(float(lost), 1.0), min(float(worst), 1.0)


def _power(x: FloatArray, z: FloatArray, t: Treatments) -> _Power:
    targets = standardised(t.targets)
    explained = []
    for source in (x, Components.fit(z).with_faint(z)):
        table = Inputs.fit(source, targets)[1]
        predictions = np.column_stack([Regression.fit(table, each)[1] for each in targets.T])
        explained.append((targets**2 - (targets - predictions) ** 2).mean(axis=1))
    error = np.std(explained[0] - explained[1]) / len(x) ** 0.5
    return _Power(max(explained[0].mean(), 0.0), max(explained[1].mean(), 0.0), float(error))
