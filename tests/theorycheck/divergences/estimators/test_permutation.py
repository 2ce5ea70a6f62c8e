import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import binom

import theorycheck as tc


@pytest.mark.parametrize("rows", [40, 200])  # whole permutations, and permutations by blocks
@pytest.mark.parametrize("share_at_zero", [0.0, 0.8])
def test_p_values_are_uniform_under_independence(share_at_zero, rows):
    rng, runs = np.random.default_rng(2), 200
    doses = rng.exponential(size=(runs, rows)) * (rng.random((runs, rows)) >= share_at_zero)
    tests = [tc.independence_test(rng.normal(size=rows), t, 19, s) for s, t in enumerate(doses)]
    for level in (0.05, 0.5):
        low, high = binom.interval(0.999, runs, level)
        assert low <= sum(test.p_value <= level for test in tests) <= high


def test_one_kernel_gives_the_p_value_of_plain_hsic():
    rng = np.random.default_rng(1)
    z = rng.normal(size=(60, 2))
    t = 0.25 * z[:, :1] + rng.normal(size=(60, 1))
    centring = np.eye(60) - 1 / 60
    k, q = (centring @ np.exp(-cdist(u, u, "sqeuclidean") / 2) @ centring for u in (z, t))
    shuffled = [np.sum(k * q[np.ix_(*[rng.permutation(60)] * 2)]) for _ in range(4000)]
    expected = np.mean(shuffled >= np.sum(k * q))
    assert 0.02 < expected < 0.9
    found = tc.independence_test(z, t, 4000, bandwidth=(1, 1)).p_value
    assert abs(found - expected) < 4 * np.sqrt(2 * expected * (1 - expected) / 4000)


@pytest.mark.parametrize("rows", [150, 1000])
@pytest.mark.parametrize(
    "signal",
    [
        lambda z: z.sum(axis=1) / 2,
        lambda z: 2 * np.sin(9 * z[:, 0]),
        lambda z: 2 * z[:, 0] * z[:, 1],
    ],
)
def test_lines_ripples_and_interactions_are_found(signal, rows):
    rng = np.random.default_rng(4)
    z = rng.normal(size=(rows, 3))
    test = tc.independence_test(z, signal(z) + rng.normal(size=rows) / 2, 199)
    assert test.p_value == 0.005


def test_more_columns_than_rows_on_both_sides():
    rng = np.random.default_rng(5)
    z, t = rng.normal(size=(2, 50, 300))
    shared = rng.normal(size=(50, 1))
    assert tc.independence_test(z + shared, t + shared, 99).p_value == 0.01


def test_dependence_without_correlation_is_found():
    z, noise = np.random.default_rng(3).normal(size=(2, 200))
    assert tc.independence_test(z, z**2 + noise).p_value == 0.001


def test_tied_statistics_count_against_rejection():
    assert tc.independence_test([0, 0, 1, 1], [0, 1, 0, 1]).p_value == 1


@pytest.mark.parametrize("permutations", [0, -1, 9.5, True])
def test_a_bad_number_of_permutations_is_named(permutations):
    with pytest.raises(ValueError, match="permutations"):
        tc.independence_test(range(9), range(9), permutations)


def test_a_weak_trend_in_one_column_is_not_hidden_by_many_idle_ones():
    rng = np.random.default_rng(3)
    samples = rng.normal(size=(20, 300, 101))
    tests = [tc.independence_test(s[:, 1:], s[:, 0] + 0.35 * s[:, 1], 99) for s in samples]
    assert (
        sum(test.p_value <= 0.05 for test in tests) >= 17
    )  # sums over the columns find about half


def test_too_few_permutations_are_not_read_as_no_dependence():
    z = np.arange(50)
    assert "So few permutations" in str(tc.independence_test(z, z, 18))
    assert "are dependent" in str(tc.independence_test(z, z, 19))
