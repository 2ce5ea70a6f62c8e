"""A scenario like a real table: its covariates, a learnt dose and outcome, and a known effect."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from theorycheck.core.arrays import FloatArray, as_count, as_vector, common_rows, same_index
from theorycheck.core.scaling import normal_scores, spread_of
from theorycheck.core.threads import one_thread
from theorycheck.covariates import CovariateCoding, as_table, check_inputs
from theorycheck.scenarios.generated.latent import LatentDose
from theorycheck.scenarios.generated.parts import EFFECTS
from theorycheck.scenarios.models import brief_training

MIN_ROWS = 100
FAMILIES = ("boosted trees", "splines", "a network")
_STRONGEST = 0.8  # confounding: beyond it the simulated table would lack overlap
_BLUR = 0.05


def like(x: Any, t: Any, y: Any, seed: int = 0) -> "Lookalike":
    """A scenario with these covariates, a dose and an outcome learnt from them, and a known effect.

    The seed chooses the effect and the family of the learners. A generator favours estimators of
    its own family, so use several seeds. The scenario holds the rows: do not share it.
    """
    same_index(x=x, t=t, y=y)
    table, dose, outcome = as_table(x), as_vector(t, "t"), as_vector(y, "y")
    common_rows(MIN_ROWS, x=table, t=dose, y=outcome)
    check_inputs(table, t, y)
    if not (np.ptp(dose) and np.ptp(outcome)):
        raise ValueError("t and y must each take at least two values")
    coding = CovariateCoding.fit(table)
    return Lookalike(coding.transform(table), dose, outcome, as_count(seed, "seed", 0))


class Lookalike(LatentDose):
    """Each row's dose is drawn afresh, since keeping its own would leave no overlap."""

    title = "Like the real table"

    @one_thread
    def __init__(self, x: FloatArray, t: FloatArray, y: FloatArray, seed: int) -> None:
        self._x, self._t, self._y, self.seed = x, t, y, seed
        rng = np.random.default_rng(seed)
        self.family, self.effect = FAMILIES[seed % len(FAMILIES)], list(EFFECTS)[(seed + 1) % 4]
        self._knob, self._size = rng.random(), rng.choice([-1, 1]) * rng.uniform(0.1, 0.4) * y.std()
        self._is_binary, self._ordered = len(np.unique(y)) == 2, np.sort(t)

        scores = normal_scores(t)
        self._index, held_out = _learnt(self.family, x, scores / scores.std(), seed)
        # Ties hide part of the latent dose's correlation with x, by the spread that they remove.
        agreement = np.corrcoef(held_out, scores)[0, 1] / scores.std() if held_out.std() else 0
        self.confounding = float(np.clip(agreement, 0, _STRONGEST))
        self._centre_and_scale = self._index(x).mean(), spread_of(self._index(x))

        surprise = t - np.polyval(np.polyfit(held_out + 1e-9 * scores, t, 1), held_out)
        untreated = y - (surprise @ y) / (surprise @ t) * (t - t.mean())
        self._level, held_out = _learnt(self.family, x, untreated, seed)
        self._residuals = untreated - held_out - np.mean(untreated - held_out)
        self.noise = float(self._residuals.std())

    @property
    def description(self) -> str:  # type: ignore[override]
        return (
            f"The {len(self._x):,} real rows of covariates, with a dose and an outcome that were "
            f"learnt by {self.family}. The planted effect is {self.effect}."
        )

    def __str__(self) -> str:
        return f"{self.description}\n{self!r}"

    def __repr__(self) -> str:
        return f"tc.scenarios.like(x, t, y, seed={self.seed})"

    @property
    def traits(self) -> dict[str, str]:
        return {"generator": self.family, "effect": self.effect}

    def draw_covariates(self, rows: int, rng: Generator) -> FloatArray:
        """Distinct rows while they last. Further ones are blurred, lest they pass for visits."""
        x = self._x[np.resize(rng.permutation(len(self._x)), rows)]
        again = x[len(self._x) :]
        again += _BLUR * rng.standard_normal(again.shape)
        return x

    def index(self, x: FloatArray) -> FloatArray:
        centre, scale = self._centre_and_scale
        return (self._index(x) - centre) / scale

    def dose_of(self, latent: FloatArray) -> FloatArray:
        """The real doses' quantiles: between them if they are all different, and else their own."""
        place, ordered = ndtr(latent) * (len(self._t) - 1), self._ordered
        if np.mean(np.diff(ordered) == 0) > 0.8:
            return ordered[np.rint(place).astype(int)]
        return np.interp(place, np.arange(len(ordered)), ordered)

    def response(self, x: FloatArray, t: FloatArray) -> FloatArray:
        return self.responses(x, np.asarray(t)[:, None])[:, 0]

    def responses(self, x: FloatArray, doses: FloatArray) -> FloatArray:
        effect = EFFECTS[self.effect]((doses - self._t.mean()) / self._t.std(), self._knob)
        modifier = 1 + self.seed % 2 * self.index(x).clip(-2, 2) / 2
        mean = self._level(x)[:, None] + self._size * effect * modifier[:, None]
        return mean.clip(self._y.min(), self._y.max()) if self._is_binary else mean

    def outcomes(self, x: FloatArray, t: FloatArray, rng: Generator) -> FloatArray:
        mean, low, high = self.response(x, t), self._y.min(), self._y.max()
        if self._is_binary:
            return np.where(rng.uniform(low, high, len(t)) < mean, high, low)
        return mean + rng.choice(self._residuals, len(t))

    def resemblance(self) -> pd.DataFrame:
        """Summaries of the real table beside those of a simulated one. They show no row."""
        simulated = self.sample(len(self._x), np.random.default_rng(0))
        tables = {"real": (self._x, self._t, self._y), "simulated": simulated}
        return pd.DataFrame({name: _summaries(*table) for name, table in tables.items()})


def _summaries(x: FloatArray, t: FloatArray, y: FloatArray) -> dict[str, float]:
    from sklearn.linear_model import RidgeCV

    summaries = {}
    for name, values in {"dose": t, "outcome": y}.items():
        error = -RidgeCV(np.logspace(0, 5, 6)).fit(x, values).best_score_
        summaries[f"mean {name}"] = values.mean()
        summaries[f"standard deviation of the {name}"] = values.std()
        summaries[f"held-out R² of the {name}, linear in x"] = 1 - error / values.var()
    return summaries | {"correlation of dose and outcome": np.corrcoef(t, y)[0, 1]}


def _learnt(
    family: str, x: FloatArray, target: FloatArray, seed: int
) -> tuple[Callable[[FloatArray], FloatArray], FloatArray]:
    """A model of all rows, and held-out predictions, both shrunk as far as the latter ask."""
    from sklearn.model_selection import KFold, cross_val_predict

    centre, scale, model = target.mean(), target.std(), _learner(family, seed)
    z = (target - centre) / scale
    with brief_training():
        held_out = cross_val_predict(model, x, z, cv=KFold(3, shuffle=True, random_state=0))
        model.fit(x, z)
    scale *= np.clip(held_out @ z / (held_out @ held_out + 1e-12), 0, 1)
    return lambda x: centre + scale * model.predict(x), centre + scale * held_out


def _learner(family: str, seed: int) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer

    if family == "splines":
        return make_pipeline(SplineTransformer(4, 2), RidgeCV(np.logspace(-1, 4, 6)))
    if family == "a network":
        return MLPRegressor(
            hidden_layer_sizes=32, alpha=1, learning_rate_init=0.01, max_iter=40, random_state=seed
        )
    return HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=8, random_state=seed)
