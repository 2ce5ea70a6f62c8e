"""A law that breaks a traced claim, and the check that the trace is true to the claim."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from theorycheck.bounds import Cells, LossLaw
from theorycheck.claims import falsify, families
from theorycheck.claims.judging import Claim, Precondition, UndefinedClaim, meets, sides_at
from theorycheck.claims.reproduction import reproduction
from theorycheck.proofs import witnesses
from theorycheck.proofs.balls import Points, precision
from theorycheck.proofs.expressions import evaluator, formula
from theorycheck.proofs.line import Branch
from theorycheck.proofs.witnesses import Curve

_FAMILIES = {
    "all": families.histogram_pairs,
    "joint_gaussians": families.joint_gaussians,
    "gaussian_pairs": families.gaussian_pairs,
}
_CAPS, _BUDGET, _MOST_ROUNDED = (1.0, 0.5, 2.0, 1e-9, 1e9), 1000, 40


class Counterexample(NamedTuple):
    law: Any
    left: str
    right: str
    code: str


class _Place(NamedTuple):
    curve: Curve
    s: float
    cap: float
    sign: int  # of the gap, which is that of the hardest loss or 0


@dataclass(frozen=True)
class ExtremeLaw:
    """The divergences of a law that floats cannot hold, each to 20 digits."""

    values: dict[str, str]

    def __getattr__(self, name: str) -> Any:
        if name.endswith("renyi"):
            return lambda order: float(self.values[f"{name}:{formula(order).detail.middle}"])
        if name == "values" or name not in self.values:
            raise AttributeError(name)
        return float(self.values[name])


def with_hardest_loss(law: Any, loss_cap: float = 1.0, sign: int = 1) -> LossLaw:
    """The law with a loss whose gap is sign·C·TV. Its cells are where q exceeds p, and the rest."""
    tv = float(law.tv)
    cells = Cells(np.array([1 + tv, 1 - tv]) / 2, np.array([1 - tv, 1 + tv]) / 2)
    return _KnownGap.on_cells(law, loss_cap, cells, loss_cap * np.array([sign < 0, sign > 0]))


class _KnownGap(LossLaw):
    @property
    def gap(self) -> float:
        return float(np.diff(self.losses)[0] * self.tv)

    @property
    def chi2(self) -> float:
        return self.neyman_chi2


@dataclass
class Refuter:
    """`chi2` names the divergence that the claim's plain χ² stands for."""

    claim: Claim
    precondition: Precondition | None
    branches: list[Branch]
    over: str
    chi2: str

    def __post_init__(self) -> None:
        parts = [f for branch in self.branches for f in (*branch.conditions, *branch[1:])]
        self._names = set().union(*(part.variables for part in parts))
        self._has_loss = bool(self._names & {"gap", "loss_cap"})

    def is_faithful(self) -> bool:
        """Whether the claim gives its trace's values on some real laws."""
        for s in (-2.1, -0.4, 1.3):
            place = _Place(witnesses.CURVES[self.over][0], s, 1.5, 1)
            traced, rounded = self._sides(place), self._rounded(place)
            if traced and rounded:
                with precision(100):
                    pairs = zip(traced, rounded[1], strict=True)
                    if any(abs(a - b) > 1e-6 * (1 + abs(b)) for a, b in pairs):
                        return False
        return True

    def on_curves(self, places: Iterable[tuple[Curve, float]]) -> Counterexample | None:
        """The first law that breaks the claim in floats too, or else the first that breaks it."""
        first = None
        for count, (place, sides) in enumerate(self._violations(places)):
            left, right = (side.str(20, radius=False) for side in sides)
            first = first or Counterexample(self._extreme(place), left, right, "")
            found = self._rounded(place)
            if found and found[1][0] - found[1][1] > 1e-15 * min(map(abs, found[1])):
                return Counterexample(
                    found[0], f"{found[1][0]:.15g}", f"{found[1][1]:.15g}", found[2]
                )
            if count >= _MOST_ROUNDED:
                break
        return first

    def by_search(self) -> Counterexample | None:
        def seen(law: Any) -> Any:
            return with_hardest_loss(law) if self._has_loss else law

        with suppress(ValueError):  # the claim may have no value at any of these laws
            verdict = falsify(
                lambda law: self.claim(seen(law)),
                _FAMILIES[self.over](),
                precondition=lambda law: meets(self.precondition, seen(law)),
                budget=_BUDGET,
            )
            if verdict.refuted and (case := verdict.case):
                code = case.code.partition("\nprint(")[0] + "\n" + self._loss_code(1.0, 1)
                return Counterexample(
                    seen(case.law), f"{case.left:.15g}", f"{case.right:.15g}", code
                )
        return None

    def _violations(self, places: Iterable[tuple[Curve, float]]) -> Iterator[tuple[_Place, Any]]:
        losses = list(product(_CAPS, (1, -1, 0))) if self._has_loss else [(1.0, 1)]
        places = list(places)
        for loss, place in product(losses, places):
            sides = self._sides(at := _Place(*place, *loss))
            if sides and sides[0] > sides[1]:
                yield at, sides

    def _values(self, place: _Place) -> dict[str, arb]:
        curve, s, cap, sign = place
        values = {n: witnesses.value_at(curve, s, n) for n in self._names - {"gap", "loss_cap"}}
        if self._has_loss:
            values |= {"loss_cap": arb(cap), "gap": sign * cap * witnesses.value_at(curve, s, "tv")}
        return values

    def _sides(self, place: _Place) -> tuple[arb, arb] | None:
        with precision(witnesses.bits(place.s)):
            value = evaluator(Points(), self._values(place))
            for conditions, left, right in self.branches:
                if all(value(condition) > 0 for condition in conditions):
                    return value(left), value(right)
        return None

    def _extreme(self, place: _Place) -> ExtremeLaw:
        with precision(witnesses.bits(place.s)):
            values = self._values(place)
        if self.chi2 in values:
            values["chi2"] = values[self.chi2]
        return ExtremeLaw(
            {
                n: v.str(20, radius=False) if v.is_finite() else "inf"
                for n, v in sorted(values.items())
            }
        )

    def _rounded(self, place: _Place) -> tuple[Any, tuple[float, float], str] | None:
        """The nearest law in floats, the claim's own sides there, and code that builds it."""
        with precision(witnesses.bits(place.s)):
            build, arguments = place.curve(arb(place.s)).rounded()
        with suppress(ValueError, UndefinedClaim), np.errstate(all="ignore"):
            law = build(**arguments)
            law = with_hardest_loss(law, place.cap, place.sign) if self._has_loss else law
            if meets(self.precondition, law):
                code = reproduction(build, arguments, None, {}).rpartition("\nprint(")[0]
                return law, sides_at(self.claim, law), f"{code}\n{self._loss_code(*place[2:])}"
        return None

    def _loss_code(self, cap: float, sign: int) -> str:
        return f"law = tc.proofs.with_hardest_loss(law, {cap}, {sign})" * self._has_loss
