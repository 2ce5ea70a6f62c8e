"""From a claim about several divergences to one about a single number, and the steps between.

One divergence, the pivot, takes every value. Each other moves the claim one way only, so it is
worst at a limit that a chain of edges sets by the pivot.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, NamedTuple

from flint import arb, fmpq

from theorycheck.proofs import edges
from theorycheck.proofs.balls import Points, precision
from theorycheck.proofs.edges import Edge
from theorycheck.proofs.expressions import (
    Formula,
    Number,
    Undefined,
    branches,
    evaluator,
    formula,
    substituted,
    variable,
)
from theorycheck.proofs.line import Branch, Cover, Unproved, cover
from theorycheck.proofs.trends import direction
from theorycheck.proofs.writing import Words, relation, sentence, written

_MOST_ROUTES = 24
_CURVE = Words(
    "TV = a/2·(1 − (coth a − 1/a)²), KL = log(a/sinh a) + a·coth a − (a/sinh a)²",
    r"\mathrm{TV} = \frac{a}{2}\left(1 - (\coth a - 1/a)^2\right),\ "
    r"\mathrm{KL} = \log\frac{a}{\sinh a} + a \coth a - \frac{a^2}{\sinh^2 a}",
)


class _Limit(NamedTuple):
    """A divergence at its lowest if `upward`, else at its highest. No chain means 0 or 1."""

    name: str
    upward: bool
    chain: list[Edge]


@dataclass
class Argument:
    """Tries to prove branches over a class of laws.

    `suspects` collects a pivot's name and value wherever a claim failed on an edge, and `obstacle`
    says in words what stood in the way.
    """

    over: str
    suspects: list[tuple[str, arb]] = field(default_factory=list)
    obstacle: str = ""

    def steps(self, branch: Branch) -> list[Words] | None:
        names = _variables(branch)
        renamed = {name: edges.in_base_variables(name) for name in sorted(names)}
        same = [(variable(name), new) for name, new in renamed.items() if name not in new.variables]
        steps = [sentence("By definition, ", relation(old, "=", new), ".") for old, new in same]
        cases = [_with(branch, renamed)]
        if names & {"gap", "loss_cap"}:
            if not (found := self._without_the_loss(cases[0])):
                return None
            cases = found
            steps.append(_hardest_loss("gap" in names))
        for case in cases:
            if (proved := self._between_divergences(case)) is None:
                return None
            steps += proved
        return steps

    def _without_the_loss(self, branch: Branch) -> list[Branch]:
        if _degree(branch.right - branch.left) is None:
            self.obstacle = "its two sides do not scale alike with the cap C"
            return []
        kept = [c for c in branch.conditions if _degree(c) is not None and "gap" not in c.variables]
        unit = _with(branch._replace(conditions=kept), {"loss_cap": 1})
        if "gap" not in _variables(unit):
            return [unit]
        cases, is_zero_covered = [], False
        for sign in (1, -1):  # the variable is now the gap's size, from 0 to TV
            signed = _with(unit, {"gap": sign * variable("gap")})
            rises = _direction(signed, "gap")
            if rises is None:
                self.obstacle = "it could not be shown to move one way with the gap"
                return []
            if rises < 0:
                cases.append(_with(signed, {"gap": variable("tv")}))
                is_zero_covered = True
        return cases if is_zero_covered else [_with(unit, {"gap": 0})]

    def _between_divergences(self, branch: Branch) -> list[Words] | None:
        self.obstacle = "it could not be shown to move one way with all its divergences but one"
        for pivot, limits in islice(self._routes(branch), _MOST_ROUTES):
            self.obstacle = "it could not be shown on the edges that are known for these laws"
            traced = branches(lambda: _along(pivot, limits))  # noqa: B023 (called at once)
            conditions = [c for c in branch.conditions if c.variables <= {pivot}]
            along = [_with(branch._replace(conditions=conditions), values) for _, values in traced]
            on_line = [
                each._replace(conditions=[*own, *each.conditions])
                for (own, _), each in zip(traced, along, strict=True)
            ]
            try:
                return _told(branch, pivot, limits, cover(on_line))
            except Unproved as failure:
                if failure.at is not None:
                    self._suspect(pivot, traced, failure.at)
        return None

    def _routes(self, branch: Branch) -> Iterator[tuple[str, tuple[_Limit, ...]]]:
        """Those with the fewest edges first. A plain limit is weak, and counts as two."""
        names = (branch.right - branch.left).variables
        known, routes = edges.edges(self.over, _variables(branch)), []
        for pivot in sorted(_variables(branch)) or ["tv"]:
            choices = []
            for name in sorted(names - {pivot}):
                if (rises := _direction(branch, name)) is None:
                    break
                ways = edges.chains(known, pivot, name, rises > 0)
                ways += [[]] * (rises > 0 or edges.largest(name) == 1)
                choices.append([_Limit(name, rises > 0, chain) for chain in ways])
            else:
                routes += [(pivot, limits) for limits in islice(product(*choices), 1000)]
        yield from sorted(routes, key=lambda route: sum(len(each.chain) or 2 for each in route[1]))

    def _suspect(self, pivot: str, traced: list[Any], s: float) -> None:
        with precision(200 + 6 * int(abs(s))):
            value = evaluator(Points(), {"s": arb(s)})
            for conditions, values in traced:
                if all(value(condition) > 0 for condition in conditions):
                    self.suspects.append((pivot, value(values[pivot])))


def _variables(branch: Branch) -> set[str]:
    return set().union(*(f.variables for f in [*branch.conditions, branch.left, branch.right]))


def _with(branch: Branch, values: Mapping[str, Any]) -> Branch:
    left, right, *rest = (substituted(f, values) for f in (*branch[1:], *branch.conditions))
    return Branch(rest, left, right)


def _direction(branch: Branch, name: str) -> int | None:
    margin = branch.right - branch.left
    with precision(200):
        return direction(margin, name, {each: edges.largest(each) for each in margin.variables})


def _along(pivot: str, limits: tuple[_Limit, ...]) -> dict[str, Formula]:
    """The pivot and the limits that it sets, as formulas in s."""
    s = variable("s")
    is_on_curve = any(limit.chain and limit.chain[0].up is None for limit in limits)
    tv, kl = edges.sharp_pinsker(s) if is_on_curve else (edges.sweep(pivot, s),) * 2
    own, other = (tv, kl) if pivot == "tv" else (kl, tv)
    values = {pivot: own}
    for name, upward, chain in limits:
        value = own if chain else formula(0 if upward else 1)
        for edge in chain:
            step = edge.up if upward else edge.down
            value = other if step is None else step(value)
        values[name] = value
    return values


class _Degrees:
    """The power of C by which a formula scales when the loss does. A zero has every degree."""

    def number(self, value: Number) -> fmpq | None:
        return None if value.middle == 0 == value.radius else fmpq(0)

    def add(self, a: fmpq | None, b: fmpq | None) -> fmpq | None:
        if None not in (a, b) and a != b:
            raise Undefined
        return b if a is None else a

    def mul(self, a: fmpq | None, b: fmpq | None) -> fmpq | None:
        return None if a is None or b is None else a + b

    def power(self, a: fmpq | None, exponent: fmpq) -> fmpq | None:
        return fmpq(0) if a is None else a * exponent

    def exp(self, a: fmpq | None) -> fmpq | None:
        return self.add(fmpq(0), a)

    log = exp


def _degree(node: Formula) -> fmpq | None:
    values = {name: fmpq(int(name in ("gap", "loss_cap"))) for name in node.variables}
    try:
        return evaluator(_Degrees(), dict[str, fmpq | None](values))(node) or fmpq(0)
    except Undefined:
        return None


def _hardest_loss(reads_the_gap: bool) -> Words:
    scaling = "Both sides scale alike with the loss, so take C = 1."
    if not reads_the_gap:
        return sentence(scaling)
    size = Words("|gap| ≤ TV", r"|\mathrm{gap}| \le \mathrm{TV}")
    return sentence(
        f"{scaling} Then ", size, " (the hardest loss), and the worst gap is at a limit."
    )


def _told(branch: Branch, pivot: str, limits: tuple[_Limit, ...], line: Cover) -> list[Words]:
    steps, given = [], written(variable(pivot))
    for name, upward, chain in limits:
        steps += [_edge(edge, upward) for edge in chain]
        moves, end = ("rises", "least") if upward else ("falls", "largest")
        allowed = [" value that this allows for each ", given] if chain else [" value"]
        steps.append(
            sentence(
                *("In ", relation(branch.left, "≤", branch.right), ", right minus left "),
                *(f"{moves} with ", written(variable(name)), ", as each of its parts does."),
                *(f" So it is enough to take the {end}", *allowed, "."),
            )
        )
    s = variable("s")
    if any(limit.chain and limit.chain[0].up is None for limit in limits):
        swept = relation(variable("a"), "=", s.exp())
    else:
        swept = relation(variable(pivot), "=", edges.sweep(pivot, s))
    return [
        *steps,
        sentence(
            *(
                "Put ",
                swept,
                ". For ",
                Words(
                    *[f"{line.low} ≤ s ≤ {line.high}".replace("≤", sign) for sign in ("≤", r"\le")]
                ),
                ", Taylor's theorem in ball ",
            ),
            f"arithmetic shows the claim on each of {line.intervals:,} intervals.",
        ),
        sentence(
            "Beyond those, up to both limits, it holds by the leading terms of the two sides, with "
            "the remainders enclosed by the mean value theorem."
        ),
    ]


def _edge(edge: Edge, upward: bool) -> Words:
    small, large = variable(edge.small), variable(edge.large)
    if edge.up is None or edge.down is None:
        return sentence(
            *("The least ", written(large), " at each TV lies on the curve ", _CURVE),
            f", for a above 0 ({edge.source}).",
        )
    step, (bounded, given) = (edge.up, (large, small)) if upward else (edge.down, (small, large))
    parts: list[str | Words] = []
    for conditions, limit in branches(lambda: step(given)):
        parts += ["; " * bool(parts), relation(bounded, "≥" if upward else "≤", limit)]
        for condition in conditions:
            parts += [" where ", condition_in_words(condition)]
    return sentence(*parts, f" ({edge.source}).")


def condition_in_words(condition: Formula) -> Words:
    is_negated = condition.operation == "neg"
    margin = condition.parts[0] if is_negated else condition
    first, second = margin.parts if margin.operation == "sub" else (margin, formula(0))
    if first.variables or not second.variables:
        return relation(first, "≤" if is_negated else "≥", second)
    return relation(second, "≥" if is_negated else "≤", first)
