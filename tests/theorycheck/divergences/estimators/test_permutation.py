import numpy as np
import pytest
from scipy.stats import binom

import theorycheck as tc


@pytest.mark.parametrize(("latent_dims", "treatment_dims"), [(1, 1), (30, 1), (1, 30), (30, 30)])
def test_every_shortcut_gives_the_p_value_of_the_plain_method(latent_dims, treatment_dims):
    rng = np.random.default_rng(1)
    z, t = rng.normal(size=(300, latent_dims)), rng.normal(size=(300, treatment_dims))
    test = tc.independence_test(z, t, permutations=39, seed=5)
    orders = np.random.default_rng(5)
    shuffled = [tc.cs_dependence(z, t[orders.permutation(300)]).value for _ in range(39)]
    assert test.statistic == tc.cs_dependence(z, t).value
    assert test.p_value == (1 + np.sum(np.array(shuffled) >= test.statistic)) / 40


@pytest.mark.parametrize("share_at_zero", [0.0, 0.8])
def test_the_level_holds(share_at_zero):
    rng, runs = np.random.default_rng(2), 300
    rejections = 0
    for seed in range(runs):
        t = rng.exponential(size=60) * (rng.random(60) >= share_at_zero)
        rejections += tc.independence_test(rng.normal(size=60), t, 39, seed).p_value <= 0.05
    low, high = binom.interval(0.999, runs, 0.05)
    assert low <= rejections <= high


def test_dependence_without_correlation_is_found():
    z, noise = np.random.default_rng(3).normal(size=(2, 200))
    assert tc.independence_test(z, z**2 + noise).p_value == 0.001


def test_tied_statistics_count_against_rejection():
    assert tc.independence_test([0, 0, 1, 1], [0, 1, 0, 1]).p_value == 1


@pytest.mark.parametrize("permutations", [0, -1, 9.5, True])
def test_a_bad_number_of_permutations_is_named(permutations):
    with pytest.raises(ValueError, match="permutations"):
        tc.independence_test(range(9), range(9), permutations)
