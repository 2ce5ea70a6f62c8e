"""The settings that baselines share. Dataclasses give the constructors that scikit-learn needs."""

from dataclasses import dataclass
from typing import Any

from ibex.estimator import Design, DoseResponseRegressor
from ibex.fitting.settings import Training, as_weight
from ibex.training import Sizes
from theorycheck.core.arrays import as_count


@dataclass(eq=False, repr=False, kw_only=True)
class Baseline(DoseResponseRegressor):
    """The settings mean what they do in `IBEX`, but the default is a single model.

    It learns from four of five folds, and the fifth validates it. `members=None` gives an ensemble
    with one model for each fold. As published, a baseline is not tethered.
    """

    members: int | None = 1
    tether: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkBaseline(Training, Baseline):
    """A baseline that IBEX's loop trains. `width` is the size of its widest hidden layers."""

    width: int = 64

    def _design(self, chosen: dict[str, Any], rows: int, sizes: Sizes) -> Design:
        return {"width": as_count(self.width, "width", minimum=4)}

    def _weights(self, *names: str) -> dict[str, float]:
        return {name: as_weight(getattr(self, name), name) for name in names}
