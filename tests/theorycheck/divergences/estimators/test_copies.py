"""Copied rows are no dependence, and ties in coarse data are no copies."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom

import theorycheck as tc
from theorycheck.divergences.estimators.copies import without_copies

ESTIMATORS = [
    tc.mutual_information,
    lambda z, t: tc.cs_dependence(z, t, "shrinking"),
    lambda z, t: tc.kl_dependence(z, t, "shrinking"),
    lambda z, t: tc.cs_dependence(z, t, diagonal=False),
]
SHAPES = {
    "fine": lambda z, t: (z, t),
    "three decimals": lambda z, t: (z.round(3), t.round(3)),
    "two decimals": lambda z, t: (z.round(2), t.round(2)),
    "binary dose": lambda z, t: (z, t > 0),
    "two heaps": lambda z, t: (np.maximum(z, 0), np.maximum(t, 0)),
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("decimals", [1, 15])
def test_five_copies_read_as_one(estimator, decimals):
    z, t = np.random.default_rng(0).normal(size=(2, 400)).round(decimals)
    assert estimator(np.tile(z, 5), np.tile(t, 5)).value == approx(estimator(z, t).value, abs=0.03)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_bootstrap_sample_of_independent_data_has_no_information(shape):
    rng = np.random.default_rng(1)
    z, t = SHAPES[shape](*rng.normal(size=(2, 3000)))
    rows = rng.integers(3000, size=3000)
    assert tc.mutual_information(z[rows], t[rows]).value < 0.04


def test_the_test_holds_its_level_on_bootstrap_samples():
    rng, runs = np.random.default_rng(2), 100
    samples = (rng.normal(size=(2, 60))[:, rng.integers(60, size=180)] for _ in range(runs))
    rejections = sum(tc.independence_test(*sample, 39).p_value <= 0.05 for sample in samples)
    assert rejections <= binom.isf(0.001, runs, 0.05)


@pytest.mark.parametrize(
    "make",
    [
        lambda u, v: (u.round(1), v.round(1)),
        lambda u, v: (u.round(2), v > 1.5),
        lambda u, v: ((50 + 10 * u).round(), (50 + 10 * u).round() >= 65),
        lambda u, v: (u.round(2), (u + v / 100).round(2)),
        lambda u, v: (u.round(2), np.where(v > -1, u, v).round(2)),
        lambda u, v: (u > 0, u > 0),
        lambda u, v: (np.maximum(u, 0), np.where(u > 0, v, 0)),
    ],
)
def test_ties_in_coarse_data_are_kept(make):
    z, t = (np.c_[part] * 1.0 for part in make(*np.random.default_rng(3).normal(size=(2, 1000))))
    assert len(without_copies(z, t)[0]) == 1000


@pytest.mark.parametrize(("columns", "named"), [(1, False), (3, False), (2, True)])
def test_visits_are_no_dependence(columns, named):
    rng, patient, rejections = np.random.default_rng(4), np.arange(500) // 5, 0
    groups = patient if named else None
    for _ in range(20):
        z = rng.normal(size=(100, columns))[patient] + named * rng.normal(0, 0.05, (500, columns))
        t = rng.normal(size=100)[patient] + rng.normal(0, 0.1, 500)
        rejections += tc.independence_test(z, t, 99, groups=groups).p_value <= 0.05
    assert rejections <= binom.isf(0.001, 20, 0.05)
    assert tc.mutual_information(z, t, groups=groups).value < 0.05
    assert tc.tv_lower_bound(z, t, groups=groups).value == 0
    assert tc.independence_test(z, t + 2 * z[:, 0], groups=groups).p_value < 0.01
