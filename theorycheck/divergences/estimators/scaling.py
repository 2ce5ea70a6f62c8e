"""Columns on a common scale, and kernel bandwidths, that outliers and ties cannot break."""

from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import pdist

from theorycheck.core.arrays import FloatArray, as_floats, as_matrix, common_rows, same_index

Bandwidth = Literal["median", "shrinking"] | tuple[float, float]

MAX_SHRINKING_DIMS = 4
_ROWS_FOR_MEDIAN, _ROWS_FOR_AXES = 1000, 5000
_NORMAL_MEDIAN_DEVIATION = 0.6744897501960817


def paired_samples(z: Any, t: Any, minimum: int = 3) -> tuple[FloatArray, FloatArray]:
    """z and t as checked matrices with the same rows."""
    same_index(z=z, t=t)
    z, t = as_matrix(z, "z"), as_matrix(t, "t")
    common_rows(minimum, z=z, t=t)
    return z, t


def is_constant(sample: FloatArray) -> bool:
    return not np.ptp(sample, axis=0).any()


def varying(sample: FloatArray) -> FloatArray:
    """The columns that are not constant."""
    return sample[:, np.ptp(sample, axis=0) > 0]


def narrowed(centred: FloatArray, widest: int, rng: np.random.Generator) -> FloatArray:
    """The sample, or if it has more than `widest` columns, that many principal components."""
    if centred.shape[1] <= widest:
        return centred
    from sklearn.utils.extmath import randomized_svd

    some = centred[rng.permutation(len(centred))[:_ROWS_FOR_AXES]].astype(np.float32)
    axes = randomized_svd(some, widest, n_iter=1, random_state=int(rng.integers(2**31)))[2]
    return centred @ axes.T


def robustly_scaled(sample: FloatArray) -> FloatArray:
    """Centre each column at its median, and scale it by its median non-zero deviation.

    A normal column comes out with unit variance.
    """
    columns = sample.T.copy()
    for column in columns:
        column -= np.median(column)
        deviations = np.abs(column[column != 0])
        if deviations.size:
            column /= np.median(deviations) / _NORMAL_MEDIAN_DEVIATION
    return columns.T


def spread_rows(sample: FloatArray, count: int) -> FloatArray:
    """At most `count` rows, evenly spaced by their norm, whatever order the sample comes in."""
    if len(sample) <= count:
        return sample
    by_norm = np.argsort(np.einsum("ij,ij->i", sample, sample))
    return sample[by_norm[np.linspace(0, len(sample) - 1, count).astype(int)]]


def median_distance(sample: FloatArray) -> float:
    """The median non-zero distance between rows of a centred sample, or 1 if all coincide."""
    distances = pdist(np.ascontiguousarray(spread_rows(sample, _ROWS_FOR_MEDIAN)))
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def in_bandwidths(
    z: FloatArray, t: FloatArray, bandwidth: Bandwidth
) -> tuple[FloatArray, FloatArray]:
    """z and t centred, in units of their bandwidths."""
    expected = 'bandwidth must be "median", "shrinking" or two positive numbers (σ_z, σ_t)'
    if not isinstance(bandwidth, str):
        widths = as_floats(bandwidth, "bandwidth")
        if widths.shape != (2,) or (widths <= 0).any():
            raise ValueError(f"{expected}, not {bandwidth!r}")
        return (z - np.median(z, axis=0)) / widths[0], (t - np.median(t, axis=0)) / widths[1]
    if bandwidth == "median":
        z, t = robustly_scaled(z), robustly_scaled(t)
        z /= median_distance(z)
        t /= median_distance(t)
        return z, t
    if bandwidth != "shrinking":
        raise ValueError(f"{expected}, not {bandwidth!r}")
    dims = z.shape[1] + t.shape[1]
    if dims > MAX_SHRINKING_DIMS:
        raise ValueError(
            f'bandwidth="shrinking" allows z and t {MAX_SHRINKING_DIMS} columns in all, not '
            f"{dims}: beyond that it converges too slowly to be of use"
        )
    width = shrinking_bandwidth(len(z), dims)
    return robustly_scaled(z) / width, robustly_scaled(t) / width


def shrinking_bandwidth(rows: int, dims: int) -> float:
    """σ = n^(−1/2d), under which Eq. 26 is consistent."""
    return float(rows ** (-1 / (2 * dims)))
