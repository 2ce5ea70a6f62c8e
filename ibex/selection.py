"""Choosing settings by held-out error, which needs no knowledge of the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from theorycheck.report import listing

if TYPE_CHECKING:
    from ibex.training import Trained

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
        best, second = sorted(self.tried, key=lambda trial: trial["held_out_rmse"])[:2]
        return (
            f"Chose {_spelt(self.chosen)}, because its held-out RMSE of "
            f"{best['held_out_rmse']:.4g} was the lowest of {len(self.tried)} candidates. Next "
            f"came {_spelt({name: second[name] for name in self.chosen})}, "
            f"with {second['held_out_rmse']:.4g}."
        )


def trial_count(options: Options) -> int:
    return 1 + sum(len(values) - 1 for values in options.values())


def select(
    options: Options, trial: Callable[[dict[str, Any]], "Trained"], outcome_scale: float
) -> tuple[Selection, "Trained"]:
    """Start from each setting's first option, then try the others, one setting after another."""
    tried = []

    def run(settings: dict[str, Any]) -> "Trained":
        trained = trial(settings)
        rmse = outcome_scale * trained.held_out_error**0.5
        tried.append({**settings, "held_out_rmse": rmse, "step": trained.step})
        return trained

    chosen = {name: values[0] for name, values in options.items()}
    best = run(chosen)
    for name, values in options.items():
        for value in values[1:]:
            rival = run(settings := {**chosen, name: value})
            if rival.held_out_error < best.held_out_error:
                chosen, best = settings, rival
    return Selection(chosen, tried), best


def _spelt(settings: dict[str, Any]) -> str:
    return listing(f"{name}={value!r}" for name, value in settings.items())
