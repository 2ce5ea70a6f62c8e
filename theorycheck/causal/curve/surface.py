"""The fitted response at every row and point, and its average over the rows, with the error."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from theorycheck.causal.curve.axis import DoseAxis
from theorycheck.causal.curve.bends import Bends, Shapes
from theorycheck.causal.curve.family import IDENTITY, Family, Link
from theorycheck.causal.curve.sample import Sample
from theorycheck.causal.curve.smoothing import Problem, SmoothFit
from theorycheck.causal.curve.summary import Points, root_of
from theorycheck.core.arrays import FloatArray

_POOLED_FREEDOM = 3  # what the variance of all rows adds to that of the few that carry a point
_MOST_STEPS, _STEP_CHANCE = 8, 0.4
_RIDGE_ON_H, _RIDGE_ON_DOSE = 1.0, 0.01


class Setting(NamedTuple):
    sample: Sample
    axis: DoseAxis
    family: Family
    link: Link


class Factors(NamedTuple):
    """Columns of a design, each a factor of the row times a factor of the point."""

    of_rows: FloatArray
    of_points: FloatArray


@dataclass(frozen=True, eq=False)
class Surface:
    """link(μ) = offsets + H + a level or a spline of the dose.

    `disagreement` is the covariance of the curve over the bends that it may have.
    """

    setting: Setting
    offsets: FloatArray
    h: Factors
    of_dose: FloatArray
    smooth: SmoothFit
    disagreement: FloatArray | float = 0.0

    @classmethod
    def fit(cls, setting: Setting, weights: FloatArray, offsets: FloatArray, h: Factors) -> Self:
        """With the spline on whichever scale of the dose is the likelier, and its bends."""
        sample, axis, family, link = setting
        z, to_rows = np.nan_to_num(family.scaled(sample.y)), axis.to(sample.t)
        offsets = offsets + link.of(family.held(np.average(z, weights=weights, keepdims=True)))
        offset, fits = to_rows.multiply(offsets).sum(axis=1), []
        for plain, rough in axis.splines(sample.t[sample.seen]):
            of_dose = np.hstack([axis.level_indicators, plain, rough])
            design = np.hstack([h.of_rows * (to_rows @ h.of_points), to_rows @ of_dose])
            counts = h.of_rows.shape[1], of_dose.shape[1] - rough.shape[1]
            ridge = np.repeat([_RIDGE_ON_H, _RIDGE_ON_DOSE], counts) * (
                1e-3 if link is IDENTITY else 1
            )
            problem = Problem(design, ridge, offset, z, weights, link, sample.units)
            fits.append(cls(setting, offsets, h, of_dose, SmoothFit.fit(problem)))
        dispersion = fits[0].smooth.tuning.dispersion
        return min(fits, key=lambda fit: fit.smooth.implausibility(dispersion))._bent()

    def _bent(self, steps: int = _MOST_STEPS) -> Self:
        """Fitted again, with each step that the data suggest and the mean of one more bend."""
        sample, axis, *_ = self.setting
        if not axis.knots.size:
            return self
        levels, to_rows, problem = len(axis.levels), axis.to(sample.t), self.smooth.problem
        bends = Bends.along(self.of_dose[levels:, levels + 1], levels)
        of_h, rates = self.h.of_rows.shape[1], self._rates(self.means())
        shapes = Shapes.fit(self.smooth, bends, of_h + levels, to_rows, *rates)
        if steps and shapes.step_chance > _STEP_CHANCE:
            (step, doubt), at = shapes.likeliest_step(), len(problem.ridge)
            design = np.insert(problem.design, at, to_rows @ step, axis=1)
            ridge = np.append(problem.ridge, problem.ridge[-1])
            stepped = replace(self, of_dose=np.insert(self.of_dose, at - of_h, step, axis=1))
            problem = problem._replace(design=design, ridge=ridge)
            return stepped._refitted(problem, doubt)._bent(steps - 1)
        bend, doubt = shapes.averaged()
        problem = problem._replace(offset=problem.offset + to_rows @ bend)
        return replace(self, offsets=self.offsets + bend)._refitted(problem, doubt)

    def _refitted(self, problem: Problem, doubt: FloatArray) -> Self:
        return replace(self, smooth=SmoothFit.fit(problem), disagreement=self.disagreement + doubt)

    def means(self) -> FloatArray:
        """μ as (rows, points)."""
        of_h, of_dose = np.split(self.smooth.coefficients, [self.h.of_rows.shape[1]])
        tilt = (self.h.of_rows * of_h) @ self.h.of_points.T
        return self.setting.link.mean(self.offsets + tilt + self.of_dose @ of_dose)

    def points(self, optimism: FloatArray) -> tuple[Points, float]:
        """The average curve, and the variance of the outcome about μ.

        A unit's influence is through its outcomes, and through its part in the average over x.
        """
        sample, axis, family, _ = self.setting
        units, shares = sample.units, sample.weights / sample.weights.sum()
        problem, means = self.smooth.problem, self.means()
        curve, (gradient, _) = shares @ means, self._rates(means)
        # How each point moves with each row's outcome.
        on_outcomes = (problem.design * problem.weights[:, None]) @ (
            self.smooth.inverse @ gradient.T
        )
        residuals, variances, gain = self._noise(optimism)
        noise = units.sum(on_outcomes * residuals[:, None])
        # A few rows' own residuals may all be small, as when none of them had a rare event.
        observed, expected = (noise**2).sum(axis=0) + 1e-300, variances @ on_outcomes**2
        noise *= np.sqrt(np.maximum(1, expected / observed))
        influence = noise + units.sum(shares[:, None] * (means - curve))
        bias = gradient @ self.smooth.bias

        by_unit = units.sum(on_outcomes)
        squares = (by_unit / np.abs(by_unit).max(axis=0)) ** 2
        carrying = squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0)
        scaled = on_outcomes / np.sqrt(shares)[:, None]
        points = Points(
            means=family.held(curve),
            errors=root_of(influence.T @ influence + bias @ bias.T + self.disagreement),
            leverage=root_of(scaled.T @ scaled),
            freedom=np.minimum(carrying + _POOLED_FREEDOM, units.count - 1),
            rows=np.abs(on_outcomes).sum(axis=0) ** 2 / (on_outcomes**2).sum(axis=0) * gain,
            shares=shares @ axis.to(sample.t),
        )
        return points, float(np.average(residuals**2, weights=shares * (problem.weights > 0)))

    def _rates(self, means: FloatArray) -> tuple[FloatArray, FloatArray]:
        """How fast the curve moves at each point with each coefficient, and with the predictor."""
        weights = self.setting.sample.weights
        slopes = weights[:, None] / weights.sum() * self.setting.link.slope(means)
        with_h, overall = slopes.T @ self.h.of_rows * self.h.of_points, slopes.sum(axis=0)
        return np.hstack([with_h, overall[:, None] * self.of_dose]), overall

    def _noise(self, optimism: FloatArray) -> tuple[FloatArray, FloatArray, float]:
        """Residuals as large as new rows' would be, their variances, and the gain from sampling.

        The variances follow the mean. Heavy rows count most in them, and may be the quiet ones, as
        controls are. The gain is the factor by which that lowers them.
        """
        problem, link, units = self.smooth.problem, self.setting.link, self.setting.sample.units
        predictor, used = self.smooth.predictor, problem.weights > 0
        slopes = link.slope(link.mean(predictor))
        precision = problem.weights * slopes
        totals = units.sum(problem.design * precision[:, None])
        leverage = np.einsum("ij,ij->i", totals @ self.smooth.inverse, totals)
        leverage = (leverage / (units.sum(precision) + 1e-300))[units.labels]
        residuals = (problem.y - link.mean(predictor - optimism / 2)) * used
        residuals /= np.maximum(1 - leverage, 0.2)
        variances = slopes
        if self.setting.family.kind != "binary":
            options = [(slopes + 0.01 * slopes.mean()) ** power for power in (0, 1, 2)]
            options = [each * np.mean((residuals**2 / each)[used]) + 1e-300 for each in options]
            variances = min(options, key=lambda each: np.log(each[used]).sum())
        squares, heaviness = residuals**2 + 1e-150 * used, used * self.setting.sample.weights**2
        usual = squares.sum() / variances[used].sum()
        # A few heavy rows may be quiet by chance, so one more is imagined, with a large residual.
        large = heaviness.max() * (squares @ squares) / squares.sum()
        gain = (usual * heaviness @ variances + large) / (heaviness @ squares + large)
        return residuals, variances / gain, float(gain)
