"""A scenario from a user's three functions."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from theorycheck.bounds import Cells
from theorycheck.core.arrays import FloatArray, as_floats, as_vector, common_rows
from theorycheck.scenarios.interface import Scenario
from theorycheck.scenarios.tabulated import Tabulated

_POOL, _UNITS, _BINS = 16_384, 1024, 256
_TAILS = np.geomspace(1e-4, 1 / _BINS, 6)
_FAR = 10.0 ** -np.arange(3.5, 16, 0.5)
_RARE = 2  # units at each end of the pool, which stand for all that it never drew


class Custom(Scenario):
    """A scenario that computes its own divergences and weights, to about two decimals.

    It has no CS, which would need the density of the covariates. Nor does it give a χ² or a
    Rényi divergence that rests on covariates too rare to have been drawn.

    Args:
        covariates: `covariates(rows, rng)` draws x.
        dose: `dose(x)` is a frozen SciPy distribution, with one set of parameters for each row.
        response: `response(x, t)` is the mean outcome.
        noise: The standard deviation of the outcome about that mean.
        title, description: What a report says of it.

    >>> from scipy.stats import norm
    >>> scenario = Custom(
    ...     lambda rows, rng: rng.normal(size=(rows, 2)),
    ...     lambda x: norm(0.8 * x[:, 0], 0.6),
    ...     lambda x, t: x[:, 0] * t,
    ...     noise=0.5,
    ... )
    >>> round(scenario.dependence.tv, 1), round(scenario.dependence.kl, 1)
    (0.4, 0.5)
    """

    def __init__(
        self,
        covariates: Callable[[int, Generator], Any],
        dose: Callable[[Any], Any],
        response: Callable[[Any, FloatArray], Any],
        noise: float,
        *,
        title: str = "",
        description: str = "",
    ) -> None:
        if not all(map(callable, (covariates, dose, response))):
            raise ValueError("covariates, dose and response must be functions")
        if as_floats(noise, "noise").ndim or noise < 0:
            raise ValueError(f"noise must be one number of at least 0, not {noise!r}")
        self.covariates, self.dose, self._response, self.noise = covariates, dose, response, noise
        self.title, self.description = title, description
        self._pool = self.units(_POOL, np.random.default_rng(0))
        self.dose_range = tuple(np.quantile(self._pool[1], [0.025, 0.975]).tolist())

    def response(self, x: FloatArray, t: FloatArray) -> FloatArray:
        outcomes = as_vector(self._response(x, t), "the output of response")
        common_rows(1, t=t, response=outcomes)
        return outcomes

    def units(self, rows: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
        x = self.covariates(rows, rng)
        if not isinstance(x, np.ndarray):
            raise ValueError(f"covariates must return a NumPy array, not a {type(x).__name__}")
        as_floats(x, "the output of covariates")
        common_rows(1, covariates=x, rows=range(rows))
        return x, as_vector(self._law(x).rvs(size=rows, random_state=rng), "the dose")

    def weights(self, x: FloatArray, t: FloatArray) -> FloatArray:
        """For the dose's bin, so that a density and a point mass are treated alike."""
        edges, marginal = self._edges, self._joint.sum(axis=0)
        place = edges.searchsorted(t).clip(1, len(edges) - 1)
        own = self._chances(x, np.array([edges[place - 1], edges[place]]))[0]
        return marginal[place - 1] / np.maximum(own, 1e-300)

    @cached_property
    def dependence(self) -> Tabulated:
        return Tabulated(self._joint, rare_units=_RARE)

    @property
    def cells(self) -> Cells:
        return self.dependence.cells

    def _law(self, x: FloatArray) -> Any:
        law = self.dose(x)
        if not (hasattr(law, "rvs") and hasattr(law, "cdf")):
            raise ValueError(f"dose must return a frozen SciPy distribution, not {type(law)}")
        if np.broadcast_shapes(*map(np.shape, law.support())) not in [(), (len(x),)]:
            raise ValueError("dose must return a distribution with one set of parameters a row")
        return law

    def _chances(self, x: FloatArray, edges: FloatArray) -> FloatArray:
        """Of the bins between edges along the first axis. The upper tail keeps its digits too."""
        law = self._law(x)
        below = np.broadcast_to(law.cdf(edges), (len(edges), len(x)))
        above = np.broadcast_to(law.sf(edges), below.shape)
        return np.where(below[:-1] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0)).clip(0)

    @cached_property
    def _edges(self) -> FloatArray:
        shares = [*_TAILS, *np.arange(1, _BINS) / _BINS, *1 - _TAILS]
        drawn = np.quantile(self._pool[1], shares, method="nearest")
        # No dose was drawn as far out as these, but powers of the weights can rest on them.
        law = self._law(self._kinds[0][np.linspace(0, len(self._kinds[0]) - 1, 17, dtype=int)])
        low, high = law.ppf(_FAR[:, None]).min(axis=1), law.isf(_FAR[:, None]).max(axis=1)
        inner = np.unique([*low[low < drawn.min()], *drawn, *high[high > drawn.max()]])
        inner = inner[np.isfinite(inner)]
        return np.array([-np.inf, *inner, np.inf])

    @cached_property
    def _joint(self) -> FloatArray:
        """Masses by (unit, bin)."""
        x, shares = self._kinds
        return shares[:, None] * self._chances(x, self._edges[:, None]).T

    @cached_property
    def _kinds(self) -> tuple[FloatArray, FloatArray]:
        """Units in order of their dose's law, and their shares, which are finer at the ends."""
        x, t = self._pool
        marks = np.quantile(t, np.linspace(0.02, 0.98, 13))[:, None]
        below = np.broadcast_to(self._law(x).cdf(marks), (len(marks), len(x)))
        order = np.argsort(below.sum(axis=0))
        step = _POOL // _UNITS
        ends = np.array([1, 2, 4, 8])
        cuts = np.unique([*range(0, _POOL + 1, step), *ends, *_POOL - ends])
        return x[order[(cuts[:-1] + cuts[1:]) // 2]], np.diff(cuts) / _POOL
