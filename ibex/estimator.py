"""The scikit-learn interface that every dose-response method shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
import xarray as xr
from rich.console import Console
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ibex.coding import TableCoding
from ibex.ensemble import Ensemble
from ibex.folds import Folds, fingerprint
from ibex.layers import Stack
from ibex.selection import Options, select, trial_count
from ibex.settings import as_device, as_seeds, as_weight, is_auto
from ibex.state import register, state_of
from ibex.storage import write_model
from ibex.surfaces import as_grid, labelled_surface
from ibex.training import Network, Rows, Schedule, Sizes, Trained, train, usual_steps
from ibex.treatments import Treatments
from theorycheck.causal.support import Support
from theorycheck.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    as_count,
    as_vector,
    common_rows,
)
from theorycheck.core.terminal import progress
from theorycheck.covariates import as_table
from theorycheck.risk import Goal, goal_sign

if TYPE_CHECKING:
    from ibex.audits import EnsembleAudit

Design = dict[str, Any]
_VALUES_AT_ONCE = 2**23


class DoseResponseRegressor(RegressorMixin, BaseEstimator, ABC):
    """Preprocessing, fold ensembles, dose-response queries and storage, for any network.

    A method takes the settings below in its constructor, and gives `_network`. It may also give
    `_options` to choose among, `_design` to describe its network, and its own `_train`.
    """

    treatment: Any
    treatment_type: Any
    folds: int = 5
    members: int | None = None
    steps: int | str = "auto"
    epochs: int | None = None
    batch_size: int | str = "auto"
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    anneal: bool = True
    conditional_support: bool = True
    device: Any = "cpu"
    random_state: Any = 0
    verbose: bool | None = None

    support_: Support | None

    # Settings whose harm held-out error can miss. A change to one must win by a clear margin.
    _risky_settings: tuple[str, ...] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        register(cls)

    def _options(self) -> Options:
        """The values to try for each setting that is chosen by held-out error, plainest first."""
        return {}

    def _design(self, chosen: dict[str, Any], rows: int, sizes: Sizes) -> Design:
        """All that `_network` needs, as JSON. It is stored, so later defaults cannot alter it."""
        return chosen

    @abstractmethod
    def _network(self, design: Design, stack: Stack, sizes: Sizes) -> Network: ...

    def _train(
        self,
        network: Network,
        rows: Rows,
        held_out: list[IntArray],
        schedule: Schedule,
        seed: int,
        advance: Callable[[], None],
    ) -> Trained:
        return train(network, rows, held_out, schedule, seed, advance)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a table that holds the covariates and the treatment, and from outcomes y."""
        self.__dict__.pop("ensemble_", None)  # a failed fit must not leave half of an older one
        table = self._table(X, fitting=True)
        outcome = _as_outcome(y, table)
        self.outcome_name_ = _outcome_name(y, table)
        treatment = -1 if self.treatment is None else self.treatment
        self.coding_ = coding = TableCoding.fit(table, treatment, self.treatment_type)
        treatments = coding.treatments.read(table)
        self.support_ = None
        if self.conditional_support:
            doses = coding.treatments.to_table(treatments)[coding.treatments.dose_columns]
            doses = doses.set_axis(table.index)
            labels = coding.treatments.labels(treatments)
            self.support_ = Support.fit(coding.covariates_of(table), doses, labels)
        self.ensemble_ = self._fit_ensemble(table, outcome)
        return self

    def _fit_ensemble(self, table: pd.DataFrame, outcome: FloatArray) -> Ensemble:
        mean, scale = float(outcome.mean()), float(outcome.std()) or 1.0
        coded = self._coded(table, (outcome - mean) / scale)
        device, options, sizes = as_device(self.device), self._options(), self.coding_.sizes
        rows = Rows(*(torch.as_tensor(part, dtype=torch.float32, device=device) for part in coded))
        fold_seed, weight_seed, batch_seed = as_seeds(self.random_state, 3)
        held_out = self._deal(coded, fold_seed, choosing=trial_count(options) > 1)
        schedule = self._schedule(len(table) - max(map(len, held_out)))

        # Every candidate gets the same folds, seeds and batches, so their errors are paired.
        def trial(settings: dict[str, Any]) -> Trained:
            stack = Stack(len(held_out), torch.Generator().manual_seed(weight_seed))
            network = self._network(self._design(settings, len(table), sizes), stack, sizes)
            return self._train(network.to(device), rows, held_out, schedule, batch_seed, advance)

        total = trial_count(options) * len(schedule.checkpoints)
        bar = progress(f"Fitting {type(self).__name__}", total, show=self._shows_progress())
        with bar as advance, torch.enable_grad():
            self.selection_, best = select(options, trial, coded[-1], scale, self._risky_settings)
        self.design_ = self._design(self.selection_.chosen, len(table), sizes)
        self.history_, self.held_out_rmse_ = best.history, scale * best.held_out_error**0.5
        return Ensemble(best.network.cpu().double().eval(), len(held_out), mean, scale)

    def _deal(self, coded: list[FloatArray], seed: int, choosing: bool) -> list[IntArray]:
        folds = as_count(self.folds, "folds")
        members = folds if self.members is None else as_count(self.members, "members")
        if members > folds:
            raise ValueError(f"members={members} cannot exceed folds={folds}")
        if folds == 1 and choosing:
            raise ValueError("folds=1 holds out no rows, so no setting can be 'auto' or a list")
        inputs, fingerprints = fingerprint(*coded[:-1]), fingerprint(*coded)
        self.folds_ = Folds.deal(inputs, fingerprints, folds, np.random.default_rng(seed))
        return [self.folds_.unseen_by(member, fingerprints) for member in range(members)]

    def _schedule(self, rows: int) -> Schedule:
        size = (64 if rows < 1000 else 128) if is_auto(self.batch_size) else self.batch_size
        size = min(rows, as_count(size, "batch_size", minimum=2))
        if self.epochs is None:
            steps = usual_steps(rows) if is_auto(self.steps) else self.steps
        elif is_auto(self.steps):
            steps = as_count(self.epochs, "epochs") * math.ceil(rows / size)
        else:
            raise ValueError("give steps or epochs, not both; set the other to its default")
        return Schedule(
            steps=as_count(steps, "steps"),
            batch_size=size,
            learning_rate=as_weight(self.learning_rate, "learning_rate"),
            weight_decay=as_weight(self.weight_decay, "weight_decay"),
            anneal=bool(self.anneal),
        )

    def predict(self, X: Any) -> FloatArray:
        """Each row's expected outcome at the treatment named in that row."""
        table = self._table(X)
        return self._outcomes(table, self.coding_.treatments.read(table))[0]

    def effect(self, X: Any, t0: Any, t1: Any) -> pd.Series:
        """Each row's outcome at treatment t1, minus its outcome at t0.

        A treatment is a dose, or a mapping from the treatment's columns to values. Each value is
        one for all rows, or one per row.
        """
        table, parse = self._table(X), self.coding_.treatments.parse
        pair = parse(t0, "t0", table.index), parse(t1, "t1", table.index)
        before, after = self._outcomes(table, *pair)
        return pd.Series(after - before, table.index, name="effect")

    def encode(self, X: Any, member: int = 0) -> FloatArray:
        """One member's representation z of each row. Members' coordinates are not comparable."""
        table = self._table(X)
        if as_count(member, "member", minimum=0) >= self.ensemble_.members:
            raise ValueError(f"member must be below {self.ensemble_.members}, not {member}")
        return np.vstack([z[member].copy() for _, z in self._encoded(table)])

    def dose_response(self, X: Any, doses: Any) -> xr.DataArray:
        """Every row's outcome at every dose, and at every type: (unit, dose[, treatment_type]).

        The coordinate `supported` says whether rows like this one received such a treatment. With
        several doses, `doses` holds one combination per row.
        """
        table, coding = self._table(X), self.coding_.treatments
        grid = as_grid(doses, coding, len(table))
        treatments = coding.at_every_type(grid)
        outcomes = np.empty((len(table), len(treatments.types)))
        supported = np.empty(outcomes.shape, dtype=bool)
        for rows, z in self._encoded(table, len(treatments.types)):
            outcomes[rows] = self.ensemble_.surface(z, coding.transform(treatments))
            supported[rows] = self._supported_grid(table.iloc[rows], treatments)
        return labelled_surface(outcomes, supported, table.index, grid, coding)

    def best_treatment(self, X: Any, goal: Goal) -> pd.DataFrame:
        """The supported treatment with the highest ("max") or lowest ("min") outcome for each row.

        A row for which no treatment is supported gets NaN.
        """
        table, coding, sign = self._table(X), self.coding_.treatments, goal_sign(goal)
        treatments = coding.spanning({} if self.support_ is None else self.support_.heaps)
        best = np.empty(len(table), dtype=np.intp)
        for rows, z in self._encoded(table, len(treatments.types)):
            merit = sign * self.ensemble_.surface(z, coding.transform(treatments))
            supported = self._supported_grid(table.iloc[rows], treatments)
            choice = np.where(supported, merit, -np.inf).argmax(axis=1)
            best[rows] = np.where(supported.any(axis=1), choice, -1)
        return coding.to_table(treatments).reindex(best).set_axis(table.index)

    def supported(self, X: Any) -> BoolArray:
        """For each row, whether rows like it received the treatment that it names."""
        table, coding = self._table(X), self.coding_.treatments
        treatments = coding.read(table)
        if self.support_ is None:
            return coding.in_range(treatments)
        x = self.coding_.covariates_of(table)
        return self.support_.supported(x, treatments.doses, coding.labels(treatments))

    def unseen_rows(self, X: Any, y: Any) -> list[IntArray]:
        """For each member, the positions of the rows that it was not trained on."""
        table, ensemble = self._table(X), self.ensemble_
        standardised = (_as_outcome(y, table) - ensemble.outcome_mean) / ensemble.outcome_scale
        fingerprints = fingerprint(*self._coded(table, standardised))
        return [self.folds_.unseen_by(member, fingerprints) for member in range(ensemble.members)]

    def audit(
        self, X: Any, y: Any, loss_cap: float | None = None, seed: int = 0
    ) -> "EnsembleAudit":
        """Check the bounds' conditions for each member, with its own head, on rows it never saw.

        The table may hold training rows, new rows or both.
        """
        from ibex.audits import audit_members

        table = self._table(X)
        outcome, unseen = _as_outcome(y, table), self.unseen_rows(X, y)
        return audit_members(self.ensemble_, self.coding_, table, outcome, unseen, loss_cap, seed)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one safetensors file, atomically."""
        check_is_fitted(self)
        write_model(Path(path), *state_of(self))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def _table(self, X: Any, fitting: bool = False) -> pd.DataFrame:
        """A DataFrame's columns are found by name, and an array's by position."""
        if not fitting:
            check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and self._reads_names(X, fitting):
            table = as_table(X, "the table")
            common_rows(1, table=table)
            if fitting:
                if self.treatment is None:
                    raise ValueError("treatment must name the table's column or columns of doses")
                self.n_features_in_ = table.shape[1]
                self.feature_names_in_ = table.columns.to_numpy(dtype=object)
            return table
        array = validate_data(self, X, reset=fitting, ensure_min_samples=2 if fitting else 1)
        table = as_table(pd.DataFrame(array, X.index) if isinstance(X, pd.DataFrame) else array)
        return table if fitting else table.set_axis(self.coding_.columns, axis=1)

    def _reads_names(self, X: pd.DataFrame, fitting: bool) -> bool:
        if not fitting:
            return hasattr(self, "feature_names_in_")
        return self.treatment is not None or any(isinstance(name, str) for name in X.columns)

    def _coded(self, table: pd.DataFrame, standardised: FloatArray) -> list[FloatArray]:
        treatments = self.coding_.treatments
        t = treatments.transform(treatments.read(table))
        return [self.coding_.features(table, np.float32), t, standardised]

    def _encoded(self, table: pd.DataFrame, width: int = 1) -> Iterator[tuple[slice, FloatArray]]:
        """Blocks of rows with their z, few enough that `width` values for each fit in memory."""
        size = max(1, _VALUES_AT_ONCE // max(self.coding_.sizes.features, width, 1024))
        for rows in gen_batches(len(table), size):
            yield rows, self.ensemble_.encode(self.coding_.features(table.iloc[rows]))

    def _outcomes(self, table: pd.DataFrame, *treatments: Treatments) -> FloatArray:
        coded = [self.coding_.treatments.transform(treatment) for treatment in treatments]
        outcomes = np.empty((len(coded), len(table)))
        for rows, z in self._encoded(table):
            outcomes[:, rows] = [self.ensemble_.outcomes(z, t[rows]).mean(axis=0) for t in coded]
        return outcomes

    def _supported_grid(self, table: pd.DataFrame, treatments: Treatments) -> BoolArray:
        coding = self.coding_.treatments
        if self.support_ is None:
            return np.tile(coding.in_range(treatments), (len(table), 1))
        x = self.coding_.covariates_of(table)
        return self.support_.supported_grid(x, treatments.doses, coding.labels(treatments))

    def _shows_progress(self) -> bool:
        console = Console(stderr=True)
        watched = console.is_terminal or console.is_jupyter
        return watched if self.verbose is None else bool(self.verbose)


def _outcome_name(y: Any, table: pd.DataFrame) -> str | None:
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    if not isinstance(column, pd.Series) or column.name is None:
        return None
    name = str(column.name)
    if name in table.columns and np.array_equal(table[name], column):
        raise ValueError(f"the table still holds the outcome {name!r}; drop that column from it")
    return name


def _as_outcome(y: Any, table: pd.DataFrame) -> FloatArray:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    outcome = as_vector(column_or_1d(y, warn=True, input_name="y"), "y")
    common_rows(1, table=table, y=outcome)
    return outcome
