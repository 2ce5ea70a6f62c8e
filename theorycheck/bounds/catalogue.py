"""Each bound as one object, which the main job, the audit and every report take as it is."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from theorycheck.bounds import formulas
from theorycheck.bounds.law import LossLaw
from theorycheck.core.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, Style

CLIPPED_AT = 50


@dataclass(frozen=True)
class Bound:
    """A bound on the gap, which is called with a law. A plain function may stand in for one.

    Attributes:
        name: Its label in a cube.
        gap: `gap(law)` is the largest gap that it allows.
        title, formula, style: How reports show it.
        conditions: What it needs beyond a capped loss: "gaussian" or "eigenvalue_condition".
        slack: If it is a rung of the ladder, what parts it from the next rung down.
    """

    name: str
    gap: Callable[[Any], Any]
    _: KW_ONLY
    title: str = ""
    formula: str = ""
    style: Style = Style("")  # noqa: RUF009 (a tuple)
    conditions: tuple[str, ...] = ()
    slack: str = ""

    def __post_init__(self) -> None:
        if not callable(self.gap):
            raise ValueError(f"the bound {self.name!r} must be a function of a law")
        if unknown := set(self.conditions) - {"gaussian", "eigenvalue_condition"}:
            raise ValueError(f"the bound {self.name!r} has the unknown condition {unknown.pop()!r}")
        object.__setattr__(self, "title", self.title or self.name)
        if not self.style.color:
            object.__setattr__(self, "style", Style(_OWN, *Style.chosen_for(self.name)[1:]))

    def __call__(self, law: Any) -> Any:
        return self.gap(law)

    def of(self, law: Any, loss_cap: float = 1.0) -> Any:
        """The bound for a law that offers divergences and has no cap of its own."""
        return self.gap(LossLaw(law, loss_cap, {}))

    def value(self, law: Any) -> float:
        """The bound as one number. Whatever goes wrong in it becomes a ValueError."""
        try:
            with np.errstate(all="ignore"):
                value = float(self.gap(law))
        except Exception as error:  # it is the user's code
            raise ValueError(f"{type(error).__name__}: {error}") from error
        if math.isnan(value):
            raise ValueError("it returned NaN")
        return value

    @property
    def label(self) -> str:
        return f"{self.title}: {self.formula}" if self.formula else self.title


_OWN = "#882255"  # a wine red that no built-in bound has


def as_bounds(given: Mapping[str, Any] | None, beside: Collection[str]) -> dict[str, Bound]:
    """A user's bounds by name."""
    if not isinstance(given, Mapping | None):
        raise ValueError('bounds must be a dict from names to functions, such as {"mine": mine}')
    bounds = {}
    for at, (name, bound) in enumerate((given or {}).items()):
        if not isinstance(name, str) or not name or name in beside:
            raise ValueError(f"bounds cannot use the name {name!r}: give one of your own")
        if isinstance(bound, Bound):
            bounds[name] = replace(bound, name=name)
        else:
            style = Style(_OWN, ("-", "--", ":", "-.")[at % 4], "*hH8<>"[at % 6])
            bounds[name] = Bound(name, bound, style=style)
    return bounds


def _by_name(*bounds: Bound) -> dict[str, Bound]:
    return {bound.name: bound for bound in bounds}


# These need only a divergence and the cap.
BOUNDS = _by_name(
    Bound(
        "total_variation",
        lambda law: formulas.total_variation_bound(law.tv, law.loss_cap),
        title="Total variation",
        formula="C·TV",
        style=Style(GREEN, "-", "s"),
        slack="ignorance of the loss",
    ),
    Bound(
        "pinsker",
        lambda law: formulas.pinsker_bound(law.kl, law.loss_cap),
        title="Pinsker",
        formula="C·√(KL/2)",
        style=Style(ORANGE, "-", "^"),
    ),
    Bound(
        "bretagnolle_huber",
        lambda law: formulas.bretagnolle_huber_bound(law.kl, law.loss_cap),
        title="Bretagnolle–Huber",
        formula="C·√(1 − exp(−KL))",
        style=Style(PURPLE, "-.", "x"),
    ),
    Bound(
        "cs_sharp",
        lambda law: formulas.cs_sharp_bound(law.cs, law.loss_cap),
        title="Sharpened CS",
        formula="C·√(1 − exp(−CS))",
        style=Style(SKY, "-.", "v"),
        conditions=("gaussian",),
        slack="the divergence",
    ),
    Bound(
        "cs_paper",
        lambda law: formulas.cs_paper_bound(law.cs, law.loss_cap),
        title="Paper's CS (Eq. 14)",
        formula="C·√(2·CS)",
        style=Style(BLUE, "--", "D"),
        conditions=("gaussian", "eigenvalue_condition"),
        slack="the constant",
    ),
    Bound(
        "kl_paper",
        lambda law: formulas.kl_paper_bound(law.kl, law.loss_cap),
        title="Paper's KL (Eq. 16)",
        formula="C·√(2·KL)",
        style=Style(RED, "--", "P"),
    ),
)

# These also read the model's loss, and so can go below C·TV.
LOSS_AWARE = _by_name(
    Bound(
        "chi2",
        lambda law: formulas.chi2_bound(law.neyman_chi2, law.loss_variance),
        title="χ²",
        formula="√(χ²·var ℓ)",
        style=Style(RED, ":", "X"),
    ),
    Bound(
        "binary_kl",
        lambda law: formulas.binary_kl_bound(law.kl, law.factual_error, law.loss_cap),
        title="Binary KL",
        formula="C·max{u : kl(ε_f/C ‖ u) ≤ KL} − ε_f",
        style=Style(ORANGE, ":", "<"),
    ),
    Bound(
        "loss_aware_kl",
        lambda law: formulas.loss_aware_kl_bound(law.kl, law.masses, law.losses, law.loss_cap),
        title="Loss-aware KL",
        formula="min of η − exp(E log(η − ℓ) − KL) − ε_f",
        style=Style(ORANGE, "-.", ">"),
    ),
    Bound(
        "rearrangement",
        lambda law: formulas.rearrangement_bound(
            law.masses, law.product_masses, law.losses, law.loss_cap
        ),
        title="Rearrangement",
        formula="∫ quantile of w × quantile of ℓ − ε_f",
        style=Style(PURPLE, "-", "d"),
    ),
    Bound(
        "clipped_weights",
        lambda law: formulas.clipped_weight_bound(
            law.masses, law.product_masses, law.losses, law.loss_cap, CLIPPED_AT
        ),
        title="Clipped weights",
        formula=f"C − E min(w, {CLIPPED_AT})·(C − ℓ) − ε_f",
        style=Style(GREY, "-", "p"),
        slack="missing overlap",
    ),
)
