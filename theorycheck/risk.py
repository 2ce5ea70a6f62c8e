"""How far an estimated dose-response surface is from the true one.

A surface has the layout of `dose_response`: (unit, dose), or (unit, dose, treatment type). With
several doses at once, each entry along `dose` is one combination. Every metric is a mean square;
the paper reports their roots.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from theorycheck.core.arrays import (
    FloatArray,
    as_count,
    as_floats,
    as_matrix,
    common_rows,
    same_index,
)

Goal = Literal["max", "min"]
UnitLoss = Callable[[FloatArray, FloatArray], Any]


def mise(truth: Any, estimate: Any, doses: Any) -> float:
    """Squared error integrated over the doses, and averaged over units and treatment types.

    The integral is in the doses' own units, so on [0, 1] it is also the average over doses.

    >>> mise(truth=[[0, 0, 0]], estimate=[[2, 2, 2]], doses=[0, 0.5, 1])
    4.0
    """
    truth, estimate = _surfaces(truth, estimate)
    weights = dose_weights(doses)
    if len(weights) != truth.shape[1]:
        raise ValueError(f"doses has {len(weights)} entries, and truth has {truth.shape[1]}")
    return float(((truth - estimate) ** 2).mean(axis=(0, 2)) @ weights)


def policy_error(truth: Any, estimate: Any, *, goal: Goal) -> float:
    """Mean squared regret: the best true outcome, less the true outcome of the estimated best.

    >>> policy_error(truth=[[1, 4, 2]], estimate=[[0, 0, 9]], goal="max")
    4.0
    """
    truth, estimate = (goal_sign(goal) * s.reshape(len(s), -1) for s in _surfaces(truth, estimate))
    achieved = truth[np.arange(len(truth)), estimate.argmax(axis=1)]
    return float(np.mean((truth.max(axis=1) - achieved) ** 2))


def pehe(true_effect: Any, estimated_effect: Any) -> float:
    """Mean squared error of each unit's effect of one treatment against another.

    >>> pehe([1, 2], [1, 4])
    2.0
    """
    same_index(true_effect=true_effect, estimated_effect=estimated_effect)
    truth = as_matrix(true_effect, "true_effect")
    estimate = as_matrix(estimated_effect, "estimated_effect")
    if truth.shape != estimate.shape or not len(truth):
        raise ValueError(
            "true_effect and estimated_effect must have the same shape and at least one row, "
            f"not {truth.shape} and {estimate.shape}"
        )
    return float(np.mean((truth - estimate) ** 2))


def factual_error(loss: UnitLoss, x: Any, t: Any) -> float:
    """ε_f: the mean of `loss(x, t)`, each unit at the treatment that it received."""
    same_index(x=x, t=t)
    x, t = as_floats(x, "x"), as_floats(t, "t")
    common_rows(1, x=x, t=t)
    return float(as_floats(loss(x, t), "loss").mean())


def counterfactual_error(
    loss: UnitLoss, x: Any, t: Any, *, pairings: int = 64, seed: int = 0
) -> float:
    """ε_cf: the mean of `loss(x, t)`, each unit at the treatments of `pairings` other units.

    It averages over the observed law of t, where MISE integrates over a grid.
    """
    same_index(x=x, t=t)
    x, t = as_floats(x, "x"), as_floats(t, "t")
    rows = common_rows(2, x=x, t=t)
    rng = np.random.default_rng(seed)
    order = rng.permutation(rows)
    shifts = 1 + rng.permutation(rows - 1)[: as_count(pairings, "pairings")]
    errors = [factual_error(loss, x[order], t[np.roll(order, shift)]) for shift in shifts]
    return float(np.mean(errors))


def dose_grid(*axes: Any) -> FloatArray:
    """Every combination of the given doses, one per row.

    >>> dose_grid([0, 1], [5, 6]).tolist()
    [[0.0, 5.0], [0.0, 6.0], [1.0, 5.0], [1.0, 6.0]]
    """
    mesh = np.meshgrid(*(as_floats(axis, "axes") for axis in axes), indexing="ij")
    return np.column_stack([column.ravel() for column in mesh])


def dose_weights(doses: Any) -> FloatArray:
    """The trapezoid rule's weight for each entry of a full grid of doses, in any order."""
    grid = as_matrix(doses, "doses")
    weights, combinations = np.ones(len(grid)), 1
    for column in grid.T:
        levels, position = np.unique(column, return_inverse=True)
        if len(levels) < 2:
            raise ValueError("doses must hold at least two values of each dose")
        edges = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
        weights *= np.diff(edges)[position]
        combinations *= len(levels)
    if not combinations == len(grid) == len(np.unique(grid, axis=0)):
        raise ValueError("doses must hold every combination of its values exactly once")
    return weights


def goal_sign(goal: Goal) -> int:
    """The factor that turns an outcome into something to maximise."""
    if goal not in ("max", "min"):
        raise ValueError(f"goal must be 'max' or 'min', not {goal!r}")
    return 1 if goal == "max" else -1


def _surfaces(truth: Any, estimate: Any) -> tuple[FloatArray, FloatArray]:
    same_index(truth=truth, estimate=estimate)
    truth, estimate = as_floats(truth, "truth"), as_floats(estimate, "estimate")
    if truth.shape != estimate.shape or truth.ndim not in (2, 3) or not truth.size:
        raise ValueError(
            "truth and estimate must share the shape (units, doses) or (units, doses, types), "
            f"not {truth.shape} and {estimate.shape}"
        )
    return np.atleast_3d(truth), np.atleast_3d(estimate)
