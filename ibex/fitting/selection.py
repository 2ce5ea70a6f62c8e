"""Choosing settings by held-out error, which needs no knowledge of the truth."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ibex.training import Trained
from theorycheck.core.arrays import FloatArray
from theorycheck.report import listing

Options = dict[str, list[Any]]


@dataclass(frozen=True)
class Selection:
    """The settings that were tried, each with its held-out error in the outcome's units."""

    chosen: dict[str, Any]
    tried: list[dict[str, Any]]

    @property
    def trials(self) -> pd.DataFrame:
        return pd.DataFrame(self.tried)

    def __str__(self) -> str:
        if len(self.tried) == 1:
            return "Nothing was chosen from the data: the settings were fixed."
        best = next(trial for trial in self.tried if self.chosen.items() <= trial.items())
        others = [trial for trial in self.tried if trial is not best]
        rival = min(others, key=lambda t: (t.get("dropped_early", False), t["held_out_rmse"]))
        verdict = (
            ": better, but by less than the standard error that such a change must clear"
            if rival["held_out_rmse"] < best["held_out_rmse"]
            else ""
        )
        verdict = (
            " in a short run, after which it was dropped" if rival.get("dropped_early") else verdict
        )
        return (
            f"Chose {_spelt(self.chosen)} from {len(self.tried)} candidates, because of its "
            f"held-out RMSE of {best['held_out_rmse']:.4g}. The best of the others was "
            f"{_spelt({name: rival[name] for name in self.chosen})}, "
            f"with {rival['held_out_rmse']:.4g}{verdict}."
        )


def trial_count(options: Options) -> int:
    return 1 + sum(len(values) - 1 for values in options.values())


def select(
    options: Options,
    trial: Callable[[dict[str, Any]], Trained],
    y: FloatArray,
    outcome_scale: float,
    risky: Collection[str] = (),
    pilot: Callable[[dict[str, Any]], Trained] | None = None,
) -> tuple[Selection, Trained]:
    """Start from each setting's first option, then try the others, one setting after another.

    A change is kept if it lowers the held-out error of the standardised outcomes y. A change to a
    `risky` setting must lower it by more than the standard error of the paired difference.

    With `pilot`, a short run, a change must win there before it is run in full. The first setting
    is exempt: it is the network's form, and short runs favour the form that learns fastest.
    """
    tried = []

    def noted(settings: dict[str, Any], trained: Trained, is_dropped: bool = False) -> Trained:
        rmse = outcome_scale * trained.held_out_error**0.5
        dropped = {"dropped_early": is_dropped} if pilot else {}
        tried.append({**settings, "held_out_rmse": rmse, "step": trained.step, **dropped})
        return trained

    def wins(rival: Trained, best: Trained, name: str) -> bool:
        margin = _standard_error(best, rival, y) if name in risky else 0
        return rival.held_out_error < best.held_out_error - margin

    chosen = {name: values[0] for name, values in options.items()}
    best, best_pilot = noted(chosen, trial(chosen)), None
    for place, (name, values) in enumerate(options.items()):
        for value in values[1:]:
            settings, rival_pilot = {**chosen, name: value}, None
            if pilot and place:
                best_pilot, rival_pilot = best_pilot or pilot(chosen), pilot(settings)
                if not wins(rival_pilot, best_pilot, name):
                    noted(settings, rival_pilot, is_dropped=True)
                    continue
            if wins(rival := noted(settings, trial(settings)), best, name):
                chosen, best, best_pilot = settings, rival, rival_pilot
    return Selection(chosen, tried), best


def _standard_error(first: Trained, second: Trained, y: FloatArray) -> float:
    differences = (first.held_out_prediction - y) ** 2 - (second.held_out_prediction - y) ** 2
    return float(pd.Series(differences).sem())


def _spelt(settings: dict[str, Any]) -> str:
    return listing(f"{name}={value!r}" for name, value in settings.items())
