"""What a smooth curve would miss: one kink or one step, at any dose and of any size.

Data can seldom tell a kink from a parabola, and yet the two differ at the kink by more than the
noise. So the curve is averaged over all these shapes by their posterior (Hoeting, Madigan, Raftery
and Volinsky, 1999), and its error includes how far they disagree.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from theorycheck.causal.curve.smoothing import SmoothFit
from theorycheck.core.arrays import FloatArray

_SIZES = np.array([0.5, 2.0, 8.0])  # in standard deviations of the noise, for one of the dose
_SMOOTHER = np.logspace(-0.5, 4.5, 6)  # times the spline's penalty: a bend leaves it less to do
_PARABOLA_PENALTIES = (1.0, 1e6)
_ODDS_OF_KINK, _ODDS_OF_STEP = 3.0, 1.0  # against no bend
_ODDS_NEAR, _NEAR = 8.0, 2.0  # of a kink within about this many knots of the point in question


class Bends(NamedTuple):
    """Columns at the points, with prior odds and the point of each kink. The first is no bend."""

    columns: FloatArray
    odds: FloatArray
    kinks: FloatArray

    @classmethod
    def along(cls, u: FloatArray, levels: int) -> "Bends":
        """For knots at the standardised doses u, which follow this many levels."""
        inner = np.arange(1, len(u) - 1)
        past = u[:, None] - u[inner]
        shapes = np.kron(_SIZES, np.hstack([np.maximum(past, 0), past > 0]))
        odds = np.repeat([_ODDS_OF_KINK, _ODDS_OF_STEP], len(inner)) / (len(_SIZES) * len(inner))
        kinks = np.append(levels + inner, np.full(len(inner), np.inf))
        return cls(
            np.pad(shapes, [(levels, 0), (1, 0)]),
            np.append(1, np.tile(odds, len(_SIZES))),
            np.append(np.inf, np.tile(kinks, len(_SIZES))),
        )


class Averaged(NamedTuple):
    """The mean bend at each point on the link's scale, and the covariance of the shapes' curves."""

    bend: FloatArray
    disagreement: FloatArray


def averaged(
    smooth: SmoothFit,
    bends: Bends,
    parabola: int,
    to_rows: sparse.csr_array,
    gradient: FloatArray,
    slopes: FloatArray,
) -> Averaged:
    """Each shape is one Newton step from the smooth fit, whose column `parabola` is u².

    The curve moves by `gradient` with the coefficients, and by `slopes` with the predictor. A
    posterior spreads a kink over many doses, so its limits would be right only on average over
    them. Each point's variance is therefore found with a prior that expects the kink just there.
    """
    problem, fitted, noise = smooth.problem, smooth.coefficients, smooth.tuning.dispersion
    mean, columns = problem.link.mean(smooth.predictor), bends.columns
    precision = (problem.weights * problem.link.slope(mean))[:, None]
    scores, weighted = problem.weights * (problem.y - mean), precision * problem.design
    information, cross = weighted.T @ problem.design, (to_rows.T @ weighted).T @ columns
    alone = np.sum(columns * (to_rows.T @ to_rows.multiply(precision) @ columns), axis=0)
    pull, pull_on_bends = scores @ problem.design, scores @ to_rows @ columns

    costs, amounts, shifts, doubts = [], [], [], []
    for times in _SMOOTHER:
        for on_parabola in _PARABOLA_PENALTIES:
            penalties = problem.penalties(times * smooth.tuning.penalty)
            penalties[parabola] = on_parabola
            inverse = np.linalg.inv(information + np.diag(penalties))
            move, follows = inverse @ (pull - penalties * fitted), inverse @ cross
            sureness = 1 + np.maximum(alone - np.sum(cross * follows, axis=0), 0)
            sizes = (pull_on_bends - move @ cross) / sureness
            misfit = penalties @ fitted**2 - move @ (pull - penalties * fitted)
            occam = np.log(sureness) - np.linalg.slogdet(inverse)[1] - np.log(penalties).sum()
            effects = slopes[:, None] * columns - gradient @ follows
            costs.append((misfit - sizes**2 * sureness) / noise + occam)
            amounts.append(sizes)
            shifts.append((gradient @ move)[:, None] + effects * sizes)
            doubts.append(effects * np.sqrt(noise / sureness))

    chances = softmax(np.log(bends.odds) - np.array(costs) / 2)
    shift = np.einsum("sb,spb->p", chances, shifts)
    apart = np.concatenate([np.array(shifts) - shift[:, None], doubts])
    apart *= np.sqrt(np.tile(chances, (2, 1)))[:, None]
    distance = (bends.kinks - np.arange(len(shift))[:, None]) / _NEAR
    near = np.exp(-(distance**2) / 2)
    raised = 1 + near * _ODDS_NEAR / (near @ bends.odds + 1e-9)[:, None]
    variances = np.sum(raised * np.sum(apart**2, axis=0), axis=1) / (raised @ chances.sum(axis=0))
    covariance = np.tensordot(apart, apart, axes=([0, 2], [0, 2]))
    widening = np.sqrt(variances / np.maximum(covariance.diagonal(), 1e-300))
    bend = columns @ np.sum(chances * amounts, axis=0)
    return Averaged(bend, covariance * np.outer(widening, widening))
