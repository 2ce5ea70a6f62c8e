"""The learners of a stack. Each takes training rows, and gives a function of other rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.causal.crossfit.design import NARROW, spaced
from theorycheck.causal.learners.inputs import Summary
from theorycheck.causal.learners.model import Regression
from theorycheck.causal.learners.ridge import wide_ridge
from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.scaling import spread_of

Predictor = Callable[[FloatArray], FloatArray]
_MOST_INPUTS, _LEAST_IMPORTANCE = 12, 0.003
_MOST_FEATURES = 200  # of the additive splines


def level_effects(levels: IntArray, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each level's mean, shrunk as a random effect is, and each row's mean of the other rows.

    The last entry, which a new level gets, is 0.
    """
    counts = np.bincount(levels, minlength=levels.max() + 2)[:, None]
    totals = np.column_stack([np.bincount(levels, each, len(counts)) for each in residuals.T])
    # Two rows of one level have the variance between levels as the mean of their product.
    pairs = max((counts * (counts - 1)).sum(), 1)
    between = ((totals**2).sum(axis=0) - (residuals**2).sum(axis=0)) / pairs
    total = residuals.var(axis=0) + 1e-12
    prior = total / between.clip(1e-9 * total, 0.99 * total) - 1
    return totals / (counts + prior), (totals[levels] - residuals) / (counts[levels] - 1 + prior)


def summary(numbers: FloatArray, targets: FloatArray) -> tuple[Predictor, FloatArray]:
    """The columns; or of many, those that stand out and a ridge prediction from them all."""
    if numbers.shape[1] <= NARROW:
        return np.asarray, numbers.astype(float)
    centre = numbers.mean(axis=0)
    fitted, table = Summary.fit(numbers - centre, targets)
    scale = spread_of(table)
    return lambda numbers: fitted.of(numbers - centre) / scale, table / scale


def regression(table: FloatArray, targets: FloatArray) -> tuple[Predictor, FloatArray, Predictor]:
    """Ridge regression beside selected hinges and products, with its leave-one-out predictions.

    The last function gives the columns that it leans on most, and its best straight line in them.
    """
    models, held_out = zip(*(Regression.fit(table, target) for target in targets.T), strict=True)

    def predict(table: FloatArray) -> FloatArray:
        return np.column_stack([model.of(table) for model in models])

    some = table[spaced(np.arange(len(table)), 500)]
    fitted, columns = predict(some), np.arange(table.shape[1])
    shuffled = (np.where(columns == at, np.roll(some, 1, axis=0), some) for at in columns)
    importance = np.array([np.sum((predict(each) - fitted) ** 2) for each in shuffled])
    kept = np.argsort(-importance)[:_MOST_INPUTS]
    kept = kept[: max(_MOST_INPUTS // 2, np.sum(importance > _LEAST_IMPORTANCE * importance.max()))]
    centred = table - table.mean(axis=0)
    line = np.linalg.lstsq(
        centred.T @ centred + np.eye(len(columns)), centred.T @ predict(table)[:, :1]
    )[0]
    line /= max((table @ line).std(), 0.1)
    return (
        predict,
        np.column_stack(held_out),
        lambda table: np.hstack([table[:, kept], table @ line]),
    )


def additive_splines(numbers: FloatArray, targets: FloatArray) -> tuple[Predictor, FloatArray]:
    """Ridge regression on the square and on a few bumps of each column, for many weak curves."""
    knots = min(round(len(numbers) ** 0.25), _MOST_FEATURES // numbers.shape[1] - 1)
    places, step = np.linspace(-3, 3, max(knots, 0) + 2, retstep=True, dtype=np.float32)

    def features(numbers: FloatArray) -> FloatArray:
        x = numbers.astype(np.float32).clip(-4, 4)
        bumps = (
            np.exp(-np.minimum((x - at) ** 2 / np.float32(step**2), 20)) for at in places[1:-1]
        )
        return np.hstack([x**2 / 2, *bumps])

    table = features(numbers)
    centre = table.mean(axis=0)
    if not np.ptp(table, axis=0).any():
        return lambda numbers: np.zeros((len(numbers), targets.shape[1])), 0 * targets
    fit = wide_ridge(table - centre, targets - targets.mean(axis=0))
    return lambda numbers: (features(numbers) - centre) @ fit.coefficients, fit.held_out


def boosted_trees(table: FloatArray, targets: FloatArray, seed: int) -> Predictor:
    """Friedman (2001), stopped when held-out rows no longer gain."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    rows, models = spaced(np.arange(len(table)), 100_000), []
    for target in targets.T:
        model = HistGradientBoostingRegressor(
            learning_rate=0.2,
            max_iter=150,
            max_leaf_nodes=int(np.clip(len(rows) ** 0.3, 4, 32)),
            max_bins=63 if len(rows) < 5000 else 255,
            early_stopping=True,
            n_iter_no_change=4,
            validation_fraction=0.15,
            random_state=seed,
        )
        models.append(model.fit(table[rows], target[rows]))
    return lambda table: np.column_stack([model.predict(table) for model in models])


def network(table: FloatArray, targets: FloatArray, seed: int) -> Predictor:
    """Two hidden layers, trained fast and then slowly, for curves along a mix of columns."""
    from sklearn.neural_network import MLPRegressor

    rows = spaced(np.arange(len(table)), 100_000)
    batch, steps = int(np.clip(len(rows) / 6, 16, 256)), 5 * len(rows) ** 0.52
    model: Any = MLPRegressor(
        hidden_layer_sizes=(32, 16),
        alpha=batch / len(rows) * table.shape[1] ** 0.5 * 2,
        batch_size=min(batch, len(rows)),
        random_state=seed,
    )
    # In single precision, idle weights would decay to subnormal numbers, which are slow.
    x, y = table[rows].astype(float), targets[rows].astype(float)
    for rate, share in [(0.025, 0.7), (0.003, 0.3)]:
        epochs = max(1, round(share * steps * batch / len(rows)))
        model.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
        with warnings.catch_warnings(record=True, action="always") as caught:  # it stops early
            model.fit(x, y.squeeze(axis=1) if y.shape[1] == 1 else y).set_params(warm_start=True)
        if any("interrupted" in str(each.message) for each in caught):
            raise KeyboardInterrupt  # scikit-learn turns it into a warning, and carries on
    return lambda table: model.predict(table).reshape(len(table), -1)
