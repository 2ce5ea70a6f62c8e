"""The outcome model μ(x, t), for every row at every point of the dose axis."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from theorycheck.causal.curve.axis import DoseAxis
from theorycheck.causal.learners.model import Regression
from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.scaling import normal_scores, standardised

Splits = list[tuple[IntArray, IntArray]]


@dataclass(frozen=True, eq=False)
class OutcomeFit:
    """A cross-fitted regression, corrected by least squares in the directions that confound.

    Confounding acts through the covariates' prediction s of the dose, so errors in how μ depends
    on (s, t) are the ones that bias the curve. The correction removes them within a small basis
    H(s, t). Being linear in y, it also shows what the band must add wherever the weights fail to
    balance H, as they do at doses that some rows hardly ever receive.
    """

    values: FloatArray
    residuals: FloatArray
    held_out_residuals: FloatArray
    basis: FloatArray  # H(sᵢ, tᵢ), with orthonormal columns
    mean_basis: FloatArray  # the mean of H(s, tᵢ) over all rows' s

    @classmethod
    def fit(cls, x: FloatArray, y: FloatArray, axis: DoseAxis, splits: Splits) -> Self:
        values = _cross_fitted(x, y, axis, splits)
        residuals = y - axis.to_rows.multiply(values).sum(axis=1)
        of_rows, of_points = _confounding_factors(x, axis)
        of_doses = axis.to_rows @ of_points
        basis, sizes, axes = np.linalg.svd(of_rows * of_doses, full_matrices=False)
        kept = sizes > 1e-8 * sizes[0]
        basis, to_basis = basis[:, kept], axes[kept].T / sizes[kept]

        loadings = basis.T @ residuals
        values += (of_rows * (to_basis @ loadings)) @ of_points.T
        residuals -= basis @ loadings
        slack = np.maximum(1 - (basis**2).sum(axis=1), 0.2)
        mean_basis = (of_rows.mean(axis=0) * of_doses) @ to_basis
        return cls(values, residuals, residuals / slack, basis, mean_basis)

    def extrapolation(self, shares: FloatArray, weights: FloatArray) -> FloatArray:
        """Each outcome's part, through the correction, in an average with these shares."""
        return self.basis @ (shares @ self.mean_basis - (shares * weights) @ self.basis)


def _cross_fitted(x: FloatArray, y: FloatArray, axis: DoseAxis, splits: Splits) -> FloatArray:
    features = axis.features()
    observed = np.hstack([x, axis.to_rows @ features])
    values = np.empty((len(x), len(features)))
    for training, rows in splits:
        model, _ = Regression.fit(observed[training], standardised(y)[training])
        for at, point in enumerate(features):
            values[rows, at] = model.of(np.hstack([x[rows], np.tile(point, (len(rows), 1))]))
    return y.mean() + y.std() * values


def _confounding_factors(x: FloatArray, axis: DoseAxis) -> tuple[FloatArray, FloatArray]:
    """H as pairs of factors, one for each row and one for each point: b(t), s, s·t and s²."""
    features, ones = axis.features(), np.ones(len(axis.points))
    pairs = [(np.ones(len(x)), b) for b in [ones, *features.T, *axis.splines().T]]
    for target in [normal_scores(axis.t), *(axis.t == level for level in axis.levels[:1])]:
        s = Regression.fit(x, standardised(target * 1.0))[0].of(x)
        if s.std() > 1e-3:
            s = standardised(s)
            pairs += [(s, ones), (s**2, ones), *((s, b) for b in features.T[:3])]
    of_rows, of_points = zip(*pairs, strict=True)
    return np.column_stack(of_rows), np.column_stack(of_points)
