"""Every estimator of dependence, on the inputs that such estimators tend to get wrong."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytest import approx

import theorycheck as tc

ESTIMATORS = {
    "cs": lambda z, t: tc.cs_dependence(z, t).value,
    "kl": lambda z, t: tc.kl_dependence(z, t).value,
    "information": lambda z, t: tc.mutual_information(z, t).value,
    "surprise": lambda z, t: 1 - tc.independence_test(z, t, permutations=99).p_value,
}


@pytest.fixture(params=ESTIMATORS)
def estimate(request):
    return ESTIMATORS[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_units_and_origin_do_not_matter(estimate, rng):
    z = rng.normal(size=(200, 2))
    t = 0.15 * z[:, 0] + rng.normal(size=200)
    assert estimate(z * [1, 1e3] + 1e8, t * 1e6) == approx(estimate(z, t), rel=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda u: u.astype(np.uint8),
        lambda u: u.astype(int)[:, None],
        lambda u: u.tolist(),
        lambda u: pd.DataFrame({"u": u}, index=np.arange(len(u))[::-1]).astype("Int64"),
        lambda u: torch.tensor(u, dtype=torch.bfloat16, requires_grad=True),
    ],
)
def test_containers_and_types_do_not_matter(estimate, convert, rng):
    z = rng.integers(0, 200, 120).astype(float)
    t = z // 4 + rng.integers(0, 200, 120)
    assert estimate(convert(z), convert(t)) == estimate(z, t)
    assert estimate(z > 90, t) == estimate((z > 90) * 1.0, t)


def test_a_constant_has_no_dependence(estimate, rng):
    assert estimate(np.full((50, 3), 0.1), rng.normal(size=50)) == 0


def test_one_outlier_does_not_hide_dependence(estimate, rng):
    z, t = tc.JointGaussian.from_correlations([0.7]).sample(300, rng)
    clean = estimate(z, t)
    z[0] = 1e6
    assert estimate(z, t) == approx(clean, rel=0.15)


def test_doses_that_are_mostly_zero(estimate, rng):
    z = rng.normal(size=400)
    dependent = np.maximum(z - 0.85, 0)
    assert np.mean(dependent == 0) > 0.75
    assert estimate(z, rng.permutation(dependent)) < estimate(z, dependent) < np.inf


@pytest.mark.parametrize(
    ("z", "t", "message"),
    [
        ([1, 2, np.nan, 4, 5], range(5), "z contains NaN"),
        (range(5), [1, 2, np.inf, 4, 5], "t contains NaN or infinity"),
        (np.ma.masked_equal(range(5), 2), range(5), "z contains NaN"),
        (range(5), range(6), "z has 5, t has 6"),
        ([0, 1], [0, 1], "z and t must have at least"),
        (list("abcde"), range(5), "z must hold real numbers"),
        (np.zeros((5, 2, 2)), range(5), "z must have shape"),
    ],
)
def test_bad_samples_are_named(estimate, z, t, message):
    with pytest.raises(ValueError, match=message):
        estimate(z, t)


def test_calls_repeat_and_leave_their_input_alone(estimate, rng):
    z, t = rng.normal(size=(2, 100, 1)).round(1)
    before = z.copy(), t.copy()
    assert estimate(z, t) == estimate(z, t)
    assert np.array_equal((z, t), before)


def test_rounding_does_not_bias_mutual_information(rng):
    assert tc.mutual_information(*rng.normal(size=(2, 2000)).round(1)).value < 0.05
    joint = tc.JointGaussian.from_correlations([0.8])
    z, t = joint.sample(2000, rng)
    assert tc.mutual_information(z.round(1), t.round(1)).value == approx(joint.kl, abs=0.07)
