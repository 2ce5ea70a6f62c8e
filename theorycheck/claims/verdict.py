"""What a search found."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    """A law, the claim's two sides there, their numerical error, and Python that rebuilds it."""

    law: Any
    left: float
    right: float
    error: float
    code: str


@dataclass(frozen=True)
class Verdict:
    """The result of `falsify`. Printed, it is Python that reproduces its case.

    `case` is the counterexample if there is one, and otherwise the tightest case found. It is None
    if no law met the precondition. Of the laws `tried`, `met` did, and at `undefined` of them the
    claim had no value. Another `borderline` broke the claim, but met the precondition only within
    numerical error. `sizes` are those searched, in the family's own unit, such as dimensions.
    """

    case: Case | None
    tried: int
    met: int
    undefined: int
    borderline: int
    sizes: tuple[int, ...]

    @property
    def refuted(self) -> bool:
        return self.case is not None and self.margin > self.case.error

    @property
    def counterexample(self) -> Any:
        """The law that breaks the claim, or None."""
        return self.case.law if self.case and self.refuted else None

    @property
    def margin(self) -> float:
        """Left minus right at the case."""
        return math.nan if self.case is None else self.case.left - self.case.right

    @property
    def share_met(self) -> float:
        return self.met / self.tried

    def __str__(self) -> str:
        effort = f"{self.tried:,} laws of {searched(self.sizes)} tried"
        effort += f", {self.share_met:.1%} met the precondition"
        if self.undefined:
            effort += f", and at {self.undefined:,} the claim had no value"
        if self.borderline:
            effort += (
                f".\n# But {self.borderline:,} laws on the precondition's very edge broke the "
                "claim. Loosen it slightly to see one"
            )
        if self.case is None:
            return f"# not refuted, and not tested: {effort}. Try another family."
        sides = f"left = {self.case.left:.6g}, right = {self.case.right:.6g}"
        if self.refuted:
            excess = f"{self.margin:.3g}, where the numerical error is {self.case.error:.1g}"
            return (
                f"# refuted: {sides}\n# Left exceeds right by {excess}.\n"
                f"# The search covered {searched(self.sizes)}.\n{self.case.code}"
            )
        return (
            f"# not refuted, which is no proof: {effort}.\n"
            f"# The tightest case found has {sides}.\n{self.case.code}"
        )


def searched(sizes: tuple[int, ...]) -> str:
    return f"size{'s' * (len(sizes) > 1)} {', '.join(map(str, sizes))}"
