"""Overlap: which treatments the data can speak for, row by row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from theorycheck.causal.learners.inputs import Inputs
from theorycheck.causal.propensity.balance import Balance, BalanceTest
from theorycheck.causal.propensity.edges import Edges
from theorycheck.causal.propensity.limits import NO_LIMITS, Limits, Names
from theorycheck.causal.propensity.model import Propensity
from theorycheck.causal.propensity.state import FORMAT_VERSION, current_parts, pack, unpack
from theorycheck.causal.propensity.weights import (
    WEIGHT_CLIP,
    Block,
    Weighting,
    effective_rows,
    held_out_blocks,
    tail_index,
)
from theorycheck.causal.treatments import Treatments, asked_codes, asked_doses
from theorycheck.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    as_count,
    common_rows,
    same_index,
)
from theorycheck.core.confidence import CONFIDENCE
from theorycheck.core.progress import waiting
from theorycheck.core.results import Check, Status
from theorycheck.core.threads import one_thread
from theorycheck.covariates import as_table, check_inputs
from theorycheck.covariates.units import Units

MIN_ROWS = 20
MAX_UNSUPPORTED = 0.1
_GRID_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Support:
    """The treatments that are usual for given covariates. It holds no training rows."""

    inputs: Inputs
    propensity: Propensity
    dose_names: list[str]
    types: list[str]
    edges: list[Edges]
    limits: Limits

    @classmethod
    @one_thread
    def fit(
        cls,
        x: Any,
        t: Any,
        treatment_type: Any = None,
        groups: Any = None,
        lowest_dose: Names = None,
        highest_dose: Names = None,
    ) -> Self:
        """What `overlap` would give as `.support`, without the weights. No step is random."""
        same_index(x=x, t=t, treatment_type=treatment_type, groups=groups)
        x, treatments = as_table(x), Treatments.read(t, treatment_type)
        common_rows(2, x=x, t=treatments)
        limits = Limits.read(x, treatments, lowest_dose, highest_dose)
        units = Units.find(x, treatments.columns, groups=groups)
        inputs, table = Inputs.fit(x, treatments.targets, units)
        return cls.from_table(inputs, table, treatments, units, limits)

    @classmethod
    def from_table(
        cls, inputs: Inputs, table: FloatArray, treatments: Treatments, units: Units, limits: Limits
    ) -> Self:
        rows = units.without_echoes(treatments.columns)
        table, treatments = table[rows], treatments.take(rows)
        propensity = Propensity.fit(table, treatments)
        types = [name * (at in propensity.seen_types) for at, name in enumerate(treatments.types)]
        edges = Edges.find(table, treatments, propensity)
        return cls(inputs, propensity, treatments.names, types, edges, limits)

    @property
    def heaps(self) -> dict[str, list[float]]:
        """Each dose's point masses. An even grid misses them, so add them to one."""
        return {
            name: sorted({float(heap) for law in laws for heap in law.heaps})
            for name, *laws in zip(self.dose_names, *self.propensity.chains, strict=True)
        }

    def supported(self, x: Any, t: Any, treatment_type: Any = None) -> BoolArray:
        """For each row, whether rows like it receive this treatment."""
        same_index(x=x, t=t, treatment_type=treatment_type)
        table, is_familiar = self.inputs.of(x)
        doses = asked_doses(t, self.dose_names, "t")
        if np.ndim(t) == 0:
            doses = np.repeat(doses, len(table), axis=0)
        codes = asked_codes(treatment_type, self.types, common_rows(0, x=table, t=doses))
        possible = self.possible(table, self._ranges(x), doses[:, None], codes[:, None])[:, 0]
        return self.propensity.paired(table, doses, codes).supported & is_familiar & possible

    def supported_grid(self, x: Any, doses: Any, treatment_type: Any = None) -> BoolArray:
        """Every row with every dose, as (rows, doses). The type is one label, or one per dose."""
        table, is_familiar = self.inputs.of(x)
        grid = asked_doses(doses, self.dose_names, "doses")
        codes = asked_codes(treatment_type, self.types, len(grid))
        ranges = self._ranges(x)
        chunks = np.array_split(np.arange(len(table)), 1 + len(table) * len(grid) // _GRID_CELLS)
        parts = [
            self.propensity.crossed(table[rows], grid, codes).supported
            & self.possible(table[rows], ranges[rows], grid[None], codes)
            for rows in chunks
        ]
        return np.vstack(parts) & is_familiar[:, None]

    def possible(
        self, table: FloatArray, ranges: FloatArray, doses: FloatArray, codes: IntArray
    ) -> BoolArray:
        """Whether doses (rows or 1, points, doses) keep within the rows' limits and the edges."""
        inside = Limits.allow(ranges, doses)
        for edges in self.edges:
            inside &= edges.allow(table, doses, codes)
        return inside

    def to_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Named arrays, and a JSON description that refers to them."""
        arrays: dict[str, np.ndarray] = {}
        parts = {
            "inputs": self.inputs,
            "propensity": self.propensity,
            "dose_names": self.dose_names,
            "types": self.types,
            "edges": self.edges,
            "lowest_dose": self.limits.lowest,
            "highest_dose": self.limits.highest,
        }
        packed = {tag: pack(part, arrays) for tag, part in parts.items()}
        return arrays, {"format_version": FORMAT_VERSION, "parts": packed}

    @classmethod
    def from_state(cls, arrays: dict[str, np.ndarray], description: dict[str, Any]) -> Self:
        try:
            parts = {tag: unpack(part, arrays) for tag, part in current_parts(description).items()}
            limits = Limits(parts["lowest_dose"], parts["highest_dose"])
            model, names = (
                (parts["inputs"], parts["propensity"]),
                (parts["dose_names"], parts["types"]),
            )
            return cls(*model, *names, parts["edges"], limits)
        except (KeyError, TypeError) as error:
            raise ValueError(f"the stored support is damaged: {error}") from None

    def _ranges(self, x: Any) -> FloatArray:
        return self.limits.of(self.inputs.named(x), len(self.dose_names))


@dataclass(frozen=True, eq=False)
class Overlap:
    """Conditional support, the weights p(t)/p(t | x), and the balance that they achieve."""

    support: Support
    weighting: Weighting
    balance: Balance
    units: Units

    def supported(self, x: Any, t: Any, treatment_type: Any = None) -> BoolArray:
        """For each row, whether rows like it receive this treatment."""
        return self.support.supported(x, t, treatment_type)

    @property
    def weights(self) -> FloatArray:
        """Each row's weight, from a model that was fitted without it, and at most √rows.

        That model's far tails are a guess, so one row there could outweigh all the others.
        Truncating at √rows leaves weighted means consistent (Ionides, 2008).
        """
        return np.minimum(self.weighting.weights, max(WEIGHT_CLIP, self.units.count**0.5))

    @property
    def effective_sample_size(self) -> float:
        return effective_rows(self.units.sum(self.weights))

    @property
    def tail_index(self) -> float:
        """From ½ on, the weights behave as if their variance were infinite."""
        return tail_index(self.weighting.weights)

    @property
    def unsupported_share(self) -> float:
        """How much more often a row is unsupported at another row's treatment than at its own."""
        return max(0.0, float(self._support_lost().mean()))

    @property
    def check(self) -> Check:
        status, advice = self._verdict()
        tail = ", too heavy a tail for a finite variance" if self.tail_index >= 0.5 else ""
        counted = f"{self.units} " * self.units.repeats
        reason = (
            f"{counted}Giving each row another row's treatment takes {self.unsupported_share:.0%} "
            f"of them out of the support. The weights are worth {self.effective_sample_size:,.0f} "
            f"of {self.units.count:,} {'units' if self.units.repeats else 'rows'}; the largest is "
            f"{self.weights.max():.3g} and their tail index "
            f"{self.tail_index:.2f}{tail}. {self.balance} {advice}"
        )
        return Check("overlap", status, self.unsupported_share, MAX_UNSUPPORTED, reason)

    def __str__(self) -> str:
        return str(self.check)

    __repr__ = __str__

    def _support_lost(self) -> FloatArray:
        return self.weighting.supported_own - self.weighting.supported_others

    def _verdict(self) -> tuple[Status, str]:
        lost = self._support_lost()
        error = np.linalg.norm(self.units.sum(lost - lost.mean())) / len(lost)
        if lost.mean() - ndtri(CONFIDENCE) * error > MAX_UNSUPPORTED:
            return "fails", "Ask only about supported doses: at the others a model extrapolates."
        if self.balance.after.found:
            return "undetermined", (
                "The treatment model has missed something, so distrust its support too. Add "
                "what drives the treatment as a column of its own."
            )
        if self.unsupported_share >= MAX_UNSUPPORTED:
            return "undetermined", "Overlap is borderline: keep to supported doses."
        return "not_rejected", "Still check that a dose is supported before relying on it."


def overlap(
    x: Any,
    t: Any,
    treatment_type: Any = None,
    seed: int = 0,
    groups: Any = None,
    lowest_dose: Names = None,
    highest_dose: Names = None,
) -> Overlap:
    """Model the treatment given the covariates, and say where the two overlap.

    x may hold text and gaps. t holds one or more doses, and `treatment_type` a label for each row.
    `groups` labels the rows of one unit, where they do not plainly repeat it. `lowest_dose` and
    `highest_dose` name columns of x, one for each dose, that hold each row's possible range.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(size=500)
    >>> result = overlap(x, x + 0.02 * rng.normal(size=500))
    >>> result.supported([0.1, 0.1], [0.1, 0.9]).tolist(), result.check.status
    ([True, False], 'fails')
    """
    same_index(x=x, t=t, treatment_type=treatment_type, groups=groups)
    x, treatments = as_table(x), Treatments.read(t, treatment_type)
    common_rows(MIN_ROWS, x=x, t=treatments)
    check_inputs(x, t)
    return overlap_of(
        x, treatments, seed, groups, Limits.read(x, treatments, lowest_dose, highest_dose)
    )


@waiting("Checking overlap")
@one_thread
def overlap_of(
    x: Any, treatments: Treatments, seed: int, groups: Any = None, limits: Limits = NO_LIMITS
) -> Overlap:
    rng, x = np.random.default_rng(as_count(seed, "seed", 0)), as_table(x)
    common_rows(MIN_ROWS, x=x, t=treatments)
    units = Units.find(x, treatments.columns, groups=groups)
    inputs, table = Inputs.fit(x, treatments.targets, units)
    support = Support.from_table(inputs, table, treatments, units, limits)
    ranges = limits.of(x, len(treatments.names))

    def within_edges(block: Block) -> Block:
        asked = treatments.take(block.rows)
        rows = table[block.rows], ranges[block.rows]
        possible = support.possible(*rows, asked.doses[None], asked.codes)
        return block._replace(supported=block.supported & possible)

    test = BalanceTest(table, support.inputs.names, treatments, units)
    blocks = map(within_edges, held_out_blocks(table, treatments, units, units.folds(rng)))
    weighting = Weighting.from_blocks(map(test.add, blocks), len(table))
    return Overlap(support, weighting, test.result(), units)
