import numpy as np
import pytest
from pytest import approx
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_regression

import theorycheck as tc
from theorycheck.divergences.estimators.information.neighbours import ksg_terms
from theorycheck.divergences.estimators.information.views import VIEWS

PLANE = tc.JointGaussian.from_correlations([0.7])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_ksg_is_scikit_learns(rng):
    z, t = PLANE.sample(2000, rng)
    expected = mutual_info_regression(z, t[:, 0], random_state=0)[0]
    assert tc.mutual_information(z, t, "ksg").value == approx(expected, abs=0.005)


@pytest.mark.parametrize("dims", [1, 3, 12])
def test_trees_and_brute_force_give_the_formula(dims, rng):
    z, t = rng.normal(size=(150, dims)), rng.normal(size=(150, 2))
    apart = np.array([np.abs(side[:, None] - side).max(axis=-1) for side in (z, t)])
    counts = (apart < np.sort(apart.max(axis=0), axis=1)[:, [3]]).sum(axis=2)
    expected = digamma(3) + digamma(150) - digamma(counts).sum(axis=0).mean()
    assert ksg_terms(z, t, 3).mean() == approx(expected)


def test_irrelevant_columns_and_monotone_maps_hide_nothing(rng):
    law = tc.JointGaussian.from_correlations([0.8, 0.8], 25, 25)
    z, t = law.sample(2000, rng)
    estimate = tc.mutual_information(np.exp(z), t**3)
    assert estimate.value == approx(law.kl, abs=4 * estimate.standard_error)
    assert estimate.view == "gaussian"
    assert "'gaussian'" in str(estimate)


def test_dependence_through_a_square_is_found_among_noise(rng):
    z = rng.normal(size=(3000, 12))
    t = (z[:, 0] + z[:, 1]) ** 2 / 2 + rng.normal(size=3000) / 2
    alone = tc.mutual_information(z[:, 0] + z[:, 1], t, "ksg").value
    assert tc.mutual_information(z, t).value == approx(alone, rel=0.2)


def test_a_shared_scale_is_found_by_the_radii(rng):
    z, t = rng.normal(size=(2, 2000, 5)) / np.sqrt(rng.chisquare(2, (2000, 1)))
    assert tc.mutual_information(z, t, "radii").value == approx(0.448, abs=0.08)


@pytest.mark.parametrize("method", ["auto", *VIEWS])
def test_no_view_finds_more_than_one_shared_coin_holds(method, rng):
    z, t = rng.normal(size=(2, 1500, 6)) + 8 * rng.integers(2, size=(1500, 1))
    estimate = tc.mutual_information(z, t, method)
    assert estimate.value < np.log(2) + 4 * estimate.standard_error


@pytest.mark.parametrize(("rows", "dims"), [(60, 100), (500, 1), (500, 8)])
def test_the_largest_view_of_independent_data_is_near_zero(rows, dims, rng):
    samples = ((rng.standard_t(2, (rows, dims)), rng.normal(size=rows)) for _ in range(8))
    assert np.mean([tc.mutual_information(*sample).value for sample in samples]) < 0.02


@pytest.mark.parametrize("method", ["gaussian", "ksg", "mixture"])
def test_the_standard_error_is_the_spread_over_samples(method, rng):
    estimates = [tc.mutual_information(*PLANE.sample(400, rng), method) for _ in range(30)]
    spread = np.std([estimate.value for estimate in estimates], ddof=1)
    assert np.mean([estimate.standard_error for estimate in estimates]) == approx(spread, rel=0.45)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": 5}, "method must be"), ({"method": "mixture"}, "200"), ({"neighbours": 0}, "nei")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        tc.mutual_information(range(9), range(9), **options)
