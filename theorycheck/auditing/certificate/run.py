"""From a predictor and held-out rows to a certificate."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any, Self

import numpy as np

from theorycheck.auditing.certificate.assignment import Known
from theorycheck.auditing.certificate.betting import WeightedSample
from theorycheck.auditing.certificate.region import Region, as_covariates, is_covered
from theorycheck.auditing.certificate.result import Certificate, Evidence, Pehe
from theorycheck.auditing.losses import MIN_ROWS, Losses, squared_errors
from theorycheck.auditing.models import evaluate
from theorycheck.causal.propensity.weights import WEIGHT_CLIP
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import FloatArray, IntArray, as_count, common_rows, same_index
from theorycheck.core.confidence import CONFIDENCE, as_confidence
from theorycheck.core.progress import waiting
from theorycheck.core.threads import one_thread
from theorycheck.covariates import check_inputs
from theorycheck.covariates.units import Units


@waiting("Certifying")
def certify(
    predict: Callable[..., Any],
    x: Any,
    t: Any,
    y: Any,
    loss_cap: float | None = None,
    confidence: float = CONFIDENCE,
    propensity: Callable[..., Any] | None = None,
    groups: Any = None,
    seed: int = 0,
    *,
    treatment_type: Any = None,
) -> Certificate:
    """Limit a model's error at treatments given at random, from rows that it never saw.

    The limit is a betting bound (Waudby-Smith and Ramdas, 2024) on the squared errors, weighted by
    p(t)/p(t | x). It assumes that x holds every confounder, and needs no Gaussian law.

    Args:
        predict: `predict(x, t)` gives outcomes. It takes `treatment_type` third if there is one.
        x, t, y: Covariates, one dose or several, and outcomes, for at least 20 rows.
        loss_cap: The cap on the squared error. By default its 99th percentile on a fifth of the
            rows, which are then not scored.
        propensity: The density p(t | x), if it is known. It is called as `predict` is.
        groups: A label for each row's unit, if rows repeat units.

    Returns:
        A `Certificate`. Printed, it is a sentence for a paper.

    >>> x, noise, error = np.random.default_rng(0).normal(size=(3, 2000))
    >>> t = x / 2 + noise
    >>> certificate = certify(lambda x, t: x + t, x, t, y=x + t + error)
    >>> certificate.status, 1 < certificate.upper < 1.3, certificate.share > 0.95
    ('conditional', True, True)
    """
    if not callable(predict) or not (propensity is None or callable(propensity)):
        raise ValueError("predict and propensity must be functions of (x, t)")
    same_index(x=x, t=t, y=y, groups=groups, treatment_type=treatment_type)
    confidence, seed = as_confidence(confidence), as_count(seed, "seed", 0)
    treatments = Treatments.read(t, treatment_type)
    common_rows(MIN_ROWS, x=x if np.ndim(x) else [x], t=treatments)
    typed = {} if treatment_type is None else {"treatment_type": treatment_type}
    errors = squared_errors(evaluate(predict, seed, x=x, t=t, **typed), y, len(treatments))
    check_inputs(as_covariates(x), t=t, y=y)
    units = Units.find(as_covariates(x), treatments.columns, groups=groups)
    for_cap, for_weights = np.random.default_rng(seed).spawn(2)
    losses = Losses.capping(errors, loss_cap, units, for_cap)
    known = None if propensity is None else Known(propensity, t, treatment_type, treatments)
    return Weighing.fit(x, treatments, units, for_weights, known).certificate(losses, confidence)


@dataclass(frozen=True, eq=False)
class Weighing:
    """All of a certificate that does not depend on the model, so that several can share it.

    `own` and `shuffled` hold weights by (fold, row), at a row's own treatment and at a partner's.
    `flipped` holds them at the other treatment, if there are just two.
    """

    region: Region
    units: Units
    turns: IntArray
    partners: IntArray
    own: FloatArray
    shuffled: FloatArray
    flipped: FloatArray | None

    @classmethod
    @one_thread
    def fit(
        cls,
        x: Any,
        t: Treatments,
        units: Units,
        rng: np.random.Generator,
        known: Known | None = None,
    ) -> Self:
        region = Region.fit(x, t, units, known, rng)
        turns = rng.permutation(units.count)[units.labels]
        partners, weights = _partners(turns, rng), region.weights
        orders = [np.arange(len(t)), partners, *_other_treatment(weights.t)]
        own, shuffled, *flipped = weights.at(weights.x, weights.t, orders)
        return cls(region, units, turns, partners, own, shuffled, flipped[0] if flipped else None)

    def certificate(
        self, losses: Losses, confidence: float = CONFIDENCE, given: str = "x"
    ) -> Certificate:
        """`given` names what the weights were modelled on."""
        rows, held_out = losses.rows, self.region.weights.held_out
        weights = np.minimum(held_out(self.own), WEIGHT_CLIP)[rows]
        turns = np.unique(self.turns[rows], return_inverse=True)[1]
        clipped = WeightedSample(losses.capped, losses.cap, weights, WEIGHT_CLIP, turns)
        share = self._among_pairs(1.0 * is_covered(self.shuffled))
        covered = clipped.reweighted(weights * is_covered(self.own)[rows])
        shortfall, disagreement = _noise_in(self.shuffled)
        doubt = disagreement if self.region.is_rough else 1.0
        inside = Evidence(covered, share, shortfall, doubt)
        kept = self._among_pairs(WEIGHT_CLIP / np.maximum(held_out(self.shuffled), WEIGHT_CLIP))
        slack = f" to within a factor of {doubt:.2f}" if self.region.is_rough else ""
        units = f" {self.units}" if self.units.repeats else ""
        return Certificate(
            status="conditional" if self.region.is_trusted else "undetermined",
            share=share.mean,
            factual_error=float(losses.capped.mean()),
            confidence=confidence,
            rows=len(rows),
            model=self.region.model,
            weights_p_value=self.region.p_value,
            assumptions=(
                f"It assumes that {given} holds every confounder, and that the weights from "
                f"{self.region.model}, which passed their test, are right{slack}.{units}"
            ),
            pehe=self._pehe(inside, rows, 1 - confidence),
            _region=inside,
            _clipped=Evidence(clipped, kept, shortfall, doubt),
            _covers=self.region.covers,
        )

    def _among_pairs(self, values: FloatArray) -> WeightedSample:
        """Values in [0, 1] of the shuffled pairs. Partners' units take their turn together."""
        is_paired = self.turns[self.partners] != self.turns
        return WeightedSample(values, 1.0, 1.0 * is_paired, 1.0, self.turns // 2)

    def _pehe(self, inside: Evidence, rows: IntArray, risk: float) -> Pehe | None:
        """PEHE ≤ (√ε_cf(t₁) + √ε_cf(t₂))², with each error limited at half of the risk."""
        if self.flipped is None:
            return None
        both = is_covered(self.own) & is_covered(self.flipped)
        is_first = _is_like_the_first(self.region.weights.t)
        arms = (
            inside.losses.reweighted(inside.losses.weights * (both & arm)[rows])
            for arm in (is_first, ~is_first)
        )
        upper = sum(inside._replace(losses=arm).upper(risk / 2) ** 0.5 for arm in arms) ** 2
        return Pehe(upper if self.region.is_trusted else nan, float(both.mean()))


def _noise_in(weights: FloatArray) -> tuple[float, float]:
    """From the folds' disagreement: the shortfall of `Evidence`, and their typical ratio.

    The shortfall is 1/k − 1, at most 1, where the models find the share k of the true log weights.
    For ridge regression, 1 − k is the share of the fit's variance that is noise. Two of three folds
    have half of their training rows in common, so their difference has just that variance.
    """
    logs = np.log(np.clip(weights, WEIGHT_CLIP**-2, WEIGHT_CLIP**2))
    noise = float(np.mean((logs - np.roll(logs, 1, axis=0)) ** 2))
    return noise / max(float(logs.var()) - noise, noise, 1e-300), float(np.exp(noise**0.5))


def _partners(turns: IntArray, rng: np.random.Generator) -> IntArray:
    """For each row, a row of the unit next to its own: units 0 and 1 swap, 2 and 3, and so on."""
    sizes, rows = np.bincount(turns), np.argsort(turns, kind="stable")
    other = np.minimum(turns ^ 1, len(sizes) - 1)
    return rows[(sizes.cumsum() - sizes)[other] + rng.integers(sizes[other])]


def _is_like_the_first(t: Treatments) -> np.ndarray:
    return np.count_nonzero(t.columns != t.columns[0], axis=1) == 0


def _other_treatment(t: Treatments) -> list[IntArray]:
    """If there are just two treatments: for each row, a row that had the other one."""
    is_first = _is_like_the_first(t)
    if is_first.all() or not _is_like_the_first(t.take(~is_first)).all():
        return []
    return [np.where(is_first, is_first.argmin(), 0)]
