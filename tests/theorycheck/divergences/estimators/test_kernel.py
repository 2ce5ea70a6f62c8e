import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.distance import cdist, pdist
from threadpoolctl import threadpool_limits

import theorycheck as tc
from theorycheck.divergences.estimators.kernel import (
    MAX_EXACT_ROWS,
    gram_matrices,
    kernel_densities,
)
from theorycheck.divergences.estimators.low_rank import low_rank_cs


def sample(rows, latent_dims=2, treatment_dims=1, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, latent_dims))
    return z, z[:, :1] + rng.normal(size=(rows, treatment_dims))


def dense_grams(z, t, widths):
    return [
        np.exp(-cdist(u, u, "sqeuclidean") / 2 / s**2) for u, s in zip((z, t), widths, strict=True)
    ]


def equation_26(k, q):
    n = len(k)
    cross = k.sum(axis=0) @ q.sum(axis=0)
    return (
        np.log((k * q).sum() / n**2) + np.log(k.sum() * q.sum() / n**4) - 2 * np.log(cross / n**3)
    )


@given(
    st.sampled_from([5, 256, 257, 600, 1100]),
    st.integers(1, 9),
    st.integers(1, 2),
    st.floats(0.1, 5),
)
def test_tiles_give_the_formula(rows, latent_dims, treatment_dims, width):
    z, t = sample(rows, latent_dims, treatment_dims)
    k, q = dense_grams(z, t, (width, 1.0))
    assert tc.cs_dependence(z, t, (width, 1.0)).value == approx(equation_26(k, q), abs=1e-10)
    kl = np.log((k * q).mean(axis=0) / k.mean(axis=0) / q.mean(axis=0)).mean()
    assert tc.kl_dependence(z, t, (width, 1.0)).value == approx(max(kl, 0), abs=1e-10)


def test_the_diagonal_can_be_left_out():
    z, t = sample(300)
    k, q = (gram - np.eye(300) for gram in dense_grams(z, t, (1, 1)))
    expected = equation_26(k, q) + np.log(299 / 300)
    assert tc.cs_dependence(z, t, (1, 1), diagonal=False).value == approx(expected)


def test_huge_outliers_do_not_disturb_the_arithmetic():
    z, t = sample(600)
    z[[3, 4, 400]] = [[1e12, 0], [1e12, 1], [1e12, 0.5]]
    expected = equation_26(*dense_grams(z, t, (1, 1)))
    assert tc.cs_dependence(z, t, (1, 1)).value == approx(expected, abs=1e-12)


def test_the_median_bandwidth_is_the_median_distance():
    z, t = sample(400, latent_dims=1)
    widths = np.median(pdist(z)), np.median(pdist(t))
    assert tc.cs_dependence(z, t).value == approx(tc.cs_dependence(z, t, widths).value)


def test_the_order_of_rows_and_the_number_of_threads_do_not_matter():
    z, t = sample(1500)
    with threadpool_limits(1):
        alone = tc.cs_dependence(z, t).value
    with threadpool_limits(3):
        assert tc.cs_dependence(z, t).value == alone
    assert tc.cs_dependence(z[::-1], t[::-1]).value == approx(alone, rel=1e-10)


@pytest.mark.parametrize("latent_dims", [1, 2])
def test_the_linear_time_value_is_within_its_stated_error(latent_dims):
    grams = gram_matrices(*sample(3000, latent_dims), "median")
    value, error = low_rank_cs(*grams)
    assert abs(value - kernel_densities(*grams).cs) <= error < 1e-5


def test_the_linear_time_path_declines_when_it_would_be_inaccurate():
    assert low_rank_cs(*gram_matrices(*sample(1500, 3), (0.05, 1.0))) is None


def test_many_rows_need_no_square_matrix():
    z, t = sample(50_000, latent_dims=1)
    tracemalloc.start()
    estimate = tc.cs_dependence(z, t, (1.0, 1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000**2 / 10
    limit = tc.JointGaussian([[1, 1], [1, 2]]).smoothed(1, 1).cs
    assert estimate.value == approx(limit, abs=0.004)
    assert 0 < estimate.approximation_error < 1e-4


def test_too_many_rows_for_quadratic_work_are_refused():
    with pytest.raises(ValueError, match="limit is 200,000"):
        tc.cs_dependence(*sample(MAX_EXACT_ROWS + 1, latent_dims=4))


@pytest.mark.parametrize("bandwidth", ["scott", 1.0, (1, 0), (1, 2, 3), (1, np.nan), "shrinking"])
def test_a_bad_bandwidth_is_named(bandwidth):
    with pytest.raises(ValueError, match="bandwidth"):
        tc.cs_dependence(*sample(20, latent_dims=4), bandwidth)
