"""The search for a counterexample: sample broadly, climb, then simplify."""

import functools
from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from theorycheck.claims.family import Family, Range, Space
from theorycheck.claims.judging import (
    BorderlineLaw,
    Claim,
    Judgement,
    Precondition,
    UndefinedClaim,
    judge,
)
from theorycheck.claims.reproduction import reproduction
from theorycheck.claims.verdict import Case, Verdict
from theorycheck.core.arrays import FloatArray, as_count

_SAMPLING_SHARE, _SIMPLIFYING_SHARE = 0.4, 0.15
_CLIMBS = 6
_STEP = 0.12
_KEPT_BY_ROUNDING = 0.5  # of the score, so that a simple counterexample is still a clear one

Height = Callable[[Judgement], float]
_relative, _absolute = attrgetter("score"), attrgetter("excess")


def falsify(
    claim: Claim,
    family: Family,
    *,
    precondition: Precondition | None = None,
    budget: int = 2000,
    seed: int = 0,
) -> Verdict:
    """Search `family` for a law that meets `precondition` and breaks `left ≤ right`.

    `claim(law)` returns (left, right). At most `budget` laws are tried. A claim that survives is
    not refuted, which is short of proved.

    >>> from theorycheck import families
    >>> falsify(lambda law: (law.tv, law.kl), families.joint_gaussians(), budget=200).refuted
    True
    """
    if not callable(claim) or not (precondition is None or callable(precondition)):
        raise ValueError("claim and precondition must be functions of a law")
    if not isinstance(family, Family):
        raise ValueError("family must be a Family, such as families.gaussian_pairs()")
    budget = as_count(budget, "budget", 20)
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    search = _Search(claim, precondition, family)

    exploring = budget - round(budget * _SIMPLIFYING_SHARE)
    search.sample(round(budget * _SAMPLING_SHARE), rng)
    while len(search.trials) < _CLIMBS and search.tried < exploring:  # a rare precondition
        search.sample(min(budget // 20, exploring - search.tried), rng)
    if search.undefined == search.tried:
        raise ValueError(f"claim has no value at any law that was tried ({search.last_failure})")
    if not search.trials:
        return Verdict(None, search.tried, 0, search.undefined, search.borderline)

    # Short climbs from many places, then a long one from the best place that any of them reached.
    allowance = (exploring - search.tried) * 2 // 3 // _CLIMBS
    for start, height in search.starts():
        search.climb(start, height, allowance)
    search.climb(search.best(), _relative, exploring - search.tried)
    if search.best().judgement.excess <= 0:
        search.climb(search.best(), _relative, budget - search.tried)
    refuted = search.best().judgement.excess > 0
    best = search.simplify(budget) if refuted else search.best()
    return Verdict(
        case=search.case(best),
        tried=search.tried,
        met=len(search.trials),
        undefined=search.undefined,
        borderline=search.borderline,
    )


class _Trial(NamedTuple):
    size: int  # the position of its space among the family's
    values: FloatArray
    judgement: Judgement


class _Spent(Exception):
    """The part of the budget given to this step is used up."""


class _Search:
    def __init__(self, claim: Claim, precondition: Precondition | None, family: Family) -> None:
        self.claim, self.precondition, self.family = claim, precondition, family
        self.spaces = family.spaces()
        self.trials: list[_Trial] = []
        self.tried = self.undefined = self.borderline = self._limit = 0
        self.last_failure = ""

    def attempt(self, size: int, values: FloatArray) -> _Trial | None:
        if self.tried >= self._limit:
            raise _Spent
        self.tried += 1
        arguments = self.spaces[size].arguments(values)
        law = self.family.build(**arguments)
        try:
            judgement = judge(self.claim, self.precondition, law, inputs=arguments)
        except BorderlineLaw:
            self.borderline += 1
            return None
        except UndefinedClaim as failure:
            self.undefined += 1
            self.last_failure = str(failure)
            return None
        if judgement is None:
            return None
        self.trials.append(_Trial(size, values, judgement))
        return self.trials[-1]

    def best(self) -> _Trial:
        return max(self.trials, key=lambda trial: trial.judgement.score)

    def sample(self, count: int, rng: Generator) -> None:
        self._limit = self.tried + count
        for index in range(count):
            size = index % len(self.spaces)
            self.attempt(size, self.spaces[size].values(_draw(self.spaces[size], rng)))

    def starts(self) -> list[tuple[_Trial, Height]]:
        """Where to climb from: by each height, the leaders of each size in turn.

        The relative height sees violations among tiny values. The absolute one still has a slope
        when one side of the claim is 0.
        """
        starts: list[tuple[_Trial, Height]] = []
        for height, count in ((_relative, _CLIMBS - 2), (_absolute, 2)):
            ranked = sorted(self.trials, key=lambda trial: -height(trial.judgement))
            # Laws that differ only in what the claim ignores would repeat the same climb.
            distinct = {trial.judgement[:2]: trial for trial in ranked}.values()
            by_size = [[t for t in distinct if t.size == size] for size in range(len(self.spaces))]
            in_turn = [trial for tier in zip_longest(*by_size) for trial in tier if trial]
            starts += [(trial, height) for trial in in_turn[:count]]
        return starts

    def climb(self, start: _Trial, height: Height, allowance: int) -> None:
        """Nelder and Mead's method, over the values that make a difference to the claim."""
        space = self.spaces[start.size]
        origin = space.point(start.values)
        self._limit = self.tried + allowance

        @functools.cache
        def visit(*point: float) -> _Trial | None:
            # Beyond the cube values stay at their limits, so a corner can be reached exactly.
            return self.attempt(start.size, space.values(np.array(point)))

        def depth(free: FloatArray) -> float:
            point = origin.copy()
            point[active] = free
            trial = visit(*point)
            return 1e300 if trial is None else float(np.clip(-height(trial.judgement), -1e99, 1e99))

        with suppress(_Spent):
            corners = np.vstack([origin, origin + np.diag(np.where(origin < 0.5, _STEP, -_STEP))])
            first, *others = (
                trial and trial.judgement[:2] for trial in (visit(*c) for c in corners)
            )
            active = np.array([sides != first for sides in others])
            if active.any():
                simplex = corners[np.append(True, active)][:, active]
                options = {"initial_simplex": simplex, "xatol": 1e-5, "fatol": 1e-9}
                minimize(depth, origin[active], method="Nelder-Mead", options=options)

    def simplify(self, budget: int) -> _Trial:
        """The counterexample in the fewest dimensions found, with as few digits as it needs."""
        self._limit, best = budget, self._smallest()
        with suppress(_Spent):
            while best.size:
                arguments = self.spaces[best.size].arguments(best.values)
                smaller = self.spaces[best.size - 1]
                for dropped in range(self.family.sizes[best.size]):
                    self.attempt(best.size - 1, smaller.shrunk(arguments, dropped))
                if self._smallest() is best:
                    break
                best = self._smallest()

            floor = _KEPT_BY_ROUNDING * best.judgement.score
            for entry, free in enumerate(self.spaces[best.size].entries):
                for simpler in _simpler_values(best.values[entry], free):
                    values = best.values.copy()
                    values[entry] = simpler
                    trial = self.attempt(best.size, values)
                    if trial is not None and trial.judgement.score >= floor:
                        best = trial
                        break
        return best

    def _smallest(self) -> _Trial:
        refuting = [trial for trial in self.trials if trial.judgement.excess > 0]
        return min(refuting, key=lambda trial: (trial.size, -trial.judgement.score))

    def case(self, trial: _Trial) -> Case:
        arguments = self.spaces[trial.size].arguments(trial.values)
        left, right, error, readings = trial.judgement
        code = reproduction(self.family.build, arguments, self.claim, readings)
        return Case(self.family.build(**arguments), left, right, error, code)


def _draw(space: Space, rng: Generator) -> FloatArray:
    """A point of the unit cube, by one of six recipes, since violations hide in odd places."""
    plain = space.point(space.plain)
    point = rng.random(len(plain))
    chosen = rng.random(len(plain)) < rng.random()
    match rng.integers(6):
        case 0:  # on a face
            return np.where(chosen, point.round(), point)
        case 1:  # plain in part
            return np.where(chosen, plain, point)
        case 2:  # near the plain law
            return plain + rng.random() ** 2 * (point - plain)
        case 3:  # a corner
            return np.where(chosen, plain, point.round())
        case 4:  # evenly between the limits, where most values are moderate
            low, high = space.values(np.zeros_like(point)), space.values(np.ones_like(point))
            return space.point(low + point * (high - low))
        case _:  # evenly between the landmarks
            return point


def _simpler_values(value: float, free: Range) -> list[float]:
    """Values to try in the place of this one, from the simplest to the closest."""
    moderate = [round(value), round(value, 1), round(value, 2)]
    rounded = [float(f"{value:.{digits}g}") for digits in range(1, 9)]
    candidates = dict.fromkeys(map(float, [free.plain, *moderate, *rounded]))
    return [c for c in candidates if free.landmarks[0] <= c <= free.landmarks[-1]]
