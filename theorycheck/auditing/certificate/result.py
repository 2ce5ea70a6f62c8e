"""The certificate: what held-out rows show of a model's error at treatments given at random."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import nan
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from theorycheck.auditing.certificate.betting import WeightedSample
from theorycheck.core.arrays import BoolArray, as_floats, same_index
from theorycheck.report.words import number

GAMMAS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0)


class Evidence(NamedTuple):
    """Losses weighted towards a part of all pairs, and shuffled pairs that measure that part.

    A model that is fitted to few rows for its columns shrinks the weights towards 1, so they move
    the mean loss too little. `shortfall` is the further move, as a multiple of the one made.
    Every limit allows for each weight being wrong by the factor `doubt`.
    """

    losses: WeightedSample
    part: WeightedSample
    shortfall: float
    doubt: float

    @property
    def estimate(self) -> float:
        return self._within_range(self.losses.mean + self._correction)

    def upper(self, risk: float, gamma: float = 1.0) -> float:
        upper = self.losses.upper(risk, gamma * self.doubt)
        return self._within_range(upper + max(self._correction, 0))

    def limits(self, risk: float) -> tuple[float, float]:
        """On all pairs, each wrong with a chance of `risk`. The rest has a loss of 0, or of C."""
        part, cap = self.part.lower(risk / 2), self.losses.top
        lower = self._within_range(
            self.losses.lower(risk / 2, self.doubt) + min(self._correction, 0)
        )
        return part * lower, part * self.upper(risk / 2) + (1 - part) * cap

    @property
    def _correction(self) -> float:
        unweighted = self.losses.reweighted(1.0 * (self.losses.weights > 0))
        return self.shortfall * float(np.nan_to_num(self.losses.mean - unweighted.mean))

    def _within_range(self, error: float) -> float:
        return float(np.clip(error, 0, self.losses.top))


class Pehe(NamedTuple):
    """An upper limit on PEHE, over the `share` of units for which both treatments are covered."""

    upper: float
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """An upper confidence limit on the counterfactual error, where the data can speak.

    The counterfactual error is the mean squared error, capped at `loss_cap`, when each unit gets
    the treatment of another. The region is the pairs of unit and treatment that occur at least a
    fifth as often as they would in a randomised trial.

    Attributes:
        status: "conditional" if the limit holds under `assumptions`. "undetermined" if the weights
            failed their test; every figure that rests on them is then NaN.
        share: The region's share of all pairs. The error outside it may be far larger.
        factual_error: The mean capped squared error at the treatments that were received.
        rows: How many rows were scored.
        model: Which model of the treatment gave the weights.
        weights_p_value: Of the search for anything that this model has missed.
        pehe: For a treatment with two values, a limit on the squared error of individual effects.
    """

    status: Literal["conditional", "undetermined"]
    share: float
    factual_error: float
    confidence: float
    rows: int
    model: str
    weights_p_value: float
    assumptions: str
    pehe: Pehe | None
    _region: Evidence
    _clipped: Evidence
    _covers: Callable[[Any, Any, Any], BoolArray]

    @property
    def loss_cap(self) -> float:
        return self._region.losses.top

    @property
    def estimate(self) -> float:
        """The counterfactual error on the region."""
        return self._if_determined(self._region.estimate)

    @property
    def upper(self) -> float:
        """The upper confidence limit of that error."""
        return self.upper_if(1.0)

    @property
    def overall_upper(self) -> float:
        """The upper confidence limit on all pairs, counting `loss_cap` outside the region."""
        return self._if_determined(self._region.limits(1 - self.confidence)[1])

    @property
    def interval(self) -> tuple[float, float]:
        """Two-sided limits on all pairs. Those outside the region count with clipped weights."""
        lower, upper = self._clipped.limits((1 - self.confidence) / 2)
        return self._if_determined(lower), self._if_determined(upper)

    def upper_if(self, gamma: float) -> float:
        """`upper`, if each true weight may be `gamma` times larger or smaller than the one used."""
        if as_floats(gamma, "gamma").ndim or gamma < 1:
            raise ValueError(f"gamma must be one number of at least 1, not {gamma!r}")
        return self._if_determined(self._region.upper(1 - self.confidence, gamma))

    def covers(self, x: Any, t: Any, treatment_type: Any = None) -> BoolArray:
        """For each row, whether it lies in the region when it gets this treatment."""
        return self._covers(x, t, treatment_type)

    def reading(self, features: Callable[[Any], Any]) -> Self:
        """The same certificate, whose `covers` first passes x through `features`."""

        def covers(x: Any, t: Any, treatment_type: Any) -> BoolArray:
            same_index(x=x, t=t, treatment_type=treatment_type)
            return self._covers(np.asarray(features(x)), t, treatment_type)

        return replace(self, _covers=covers)

    @property
    def sentence(self) -> str:
        """The result, as it could stand in a paper."""
        if self.status == "undetermined":
            return (
                "The counterfactual error is undetermined: the weights fail their test, because "
                f"the covariates predict what {self.model} leaves unexplained."
            )
        return (
            f"With {100 * self.confidence:g}% confidence, the counterfactual mean squared error "
            f"(capped at {number(self.loss_cap)}) is at most {number(self.upper)} on the "
            f"{int(1000 * self.share) / 10:g}% of unit–treatment pairs that the data cover."
        )

    @property
    def details(self) -> list[str]:
        """What goes with the sentence."""
        factual = f"At the treatments received, the error is {number(self.factual_error)}."
        if self.status == "undetermined":
            advice = "Add what drives the treatment as a column, or give the known propensity."
            return [factual, advice]
        details = [
            f"The estimate on those pairs is {number(self.estimate)}, from {self.rows:,} held-out "
            f"rows. {factual}",
            f"On all pairs, counting the cap for those not covered, the limit is "
            f"{number(self.overall_upper)}.",
            f"{self.assumptions} If they are off by a further factor of 1.5, the limit becomes "
            f"{number(self.upper_if(1.5))}.",
        ]
        if self.pehe is not None:
            details.append(
                f"PEHE, the mean squared error of individual effects, is at most "
                f"{number(self.pehe.upper)} on the {self.pehe.share:.0%} of units for which both "
                "treatments are covered, if no squared error exceeds the cap."
            )
        return details

    def __repr__(self) -> str:
        wrapped = [textwrap.fill(text, 94) for text in (self.sentence, " ".join(self.details))]
        return f"certificate  {self.status}\n" + textwrap.indent("\n".join(wrapped), "  ")

    def to_json(self) -> dict[str, Any]:
        """The figures and the words, as plain values. What is undetermined is NaN."""
        pehe = self.pehe or Pehe(nan, nan)
        return {
            "status": self.status,
            "sentence": self.sentence,
            "details": self.details,
            "confidence": self.confidence,
            "loss_cap": self.loss_cap,
            "share": self.share,
            "factual_error": self.factual_error,
            "estimate": self.estimate,
            "upper": self.upper,
            "overall_upper": self.overall_upper,
            "upper_if": {f"{gamma:g}": self.upper_if(gamma) for gamma in GAMMAS},
            "pehe_upper": pehe.upper,
            "pehe_share": pehe.share,
            "weights_p_value": self.weights_p_value,
        }

    def _if_determined(self, value: float) -> float:
        return value if self.status == "conditional" else nan
