import numpy as np
from pytest import approx
from scipy.special import ndtri
from scipy.stats import kstest

from theorycheck.scenarios import DoseDrivers


def test_the_dose_is_uniform_and_its_divergence_is_that_of_the_draws():
    scenario = DoseDrivers(0.8, confounders=True)
    x, t = scenario.units(20_000, np.random.default_rng(0))
    assert kstest(t, "uniform").pvalue > 0.01
    correlation = np.corrcoef(x[:, :5].sum(axis=1), ndtri(t))[0, 1]
    assert scenario.dependence.kl == approx(-np.log(1 - correlation**2) / 2, abs=0.02)


def test_the_drivers_of_the_dose_reach_the_outcome_only_as_confounders():
    x, t = np.zeros((2, 10)), np.full(2, 0.3)
    x[1, :5] = 1
    assert np.diff(DoseDrivers(0.8, confounders=False).response(x, t)) == 0
    assert np.diff(DoseDrivers(0.8, confounders=True).response(x, t)) == approx(5**0.5)
