import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from theorycheck.scenarios import (
    LinearGaussian,
    Nonlinear,
    Population,
    RealCovariates,
    true_errors,
    true_mise,
)

DRAWS = 20_000


def within_chance(draws):
    return approx(np.mean(draws), abs=4 * np.std(draws) / np.sqrt(len(draws)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["nonlinear", "real"])
def law(request):
    return (
        Nonlinear(0.8)
        if request.param == "nonlinear"
        else RealCovariates(0.8, Population.diabetes())
    )


def densities(law, x, t):
    index, mass = law.index_law()
    return law.dose_density(law.traits(x)[:, 0], t), mass @ law.dose_density(index[:, None], t)


def test_quadrature_agrees_with_the_draws(law, rng):
    conditional, marginal = densities(law, *law.units(DRAWS, rng))
    exact = law.divergences()
    assert exact.kl == within_chance(np.log(conditional / marginal))
    assert exact.tv == within_chance(np.maximum(1 - marginal / conditional, 0))


@pytest.mark.parametrize("confounding", [0.2, 0.8, 0.995])
def test_cs_is_that_of_the_normal_covariate_and_the_dose(confounding):
    law, s = Nonlinear(confounding), np.linspace(-7, 7, 1401)[:, None]
    p = stats.norm.pdf(s) * law.dose_density(stats.norm.cdf(s), (np.arange(4000) + 0.5) / 4000)
    q = stats.norm.pdf(s) * p.sum(axis=0)
    expected = -np.log((p * q).sum() ** 2 / (p**2).sum() / (q**2).sum())
    assert law.divergences().cs == approx(expected, abs=5e-5)


@pytest.mark.parametrize("confounding", [0.2, 0.995])
def test_quadrature_has_converged(confounding):
    middles = (np.arange(3000) + 0.5) / 3000
    density = Nonlinear(confounding).dose_density(middles[:, None], middles)
    tv = np.abs(density - density.mean(axis=0)).mean() / 2
    assert Nonlinear(confounding).divergences().tv == approx(tv, abs=5e-5)


def test_confounding_is_the_slope_of_the_dose_on_the_index(law, rng):
    x, t = law.units(DRAWS, rng)
    line = stats.linregress(law.traits(x)[:, 0], t)
    assert line.slope == approx(0.8, abs=4 * line.stderr)


def test_the_worst_loss_attains_total_variation(law, rng):
    def worst(x, t):
        conditional, marginal = densities(law, x, t)
        return law.response(x, t) + 100 * (marginal > conditional)

    errors = true_errors(law, worst, loss_cap=1e4 / 2, draws=DRAWS // 4, rng=rng)
    gap = errors.counterfactual_error - errors.factual_error
    assert gap == approx(1e4 / 2 * law.divergences().tv, abs=4 * errors.gap_standard_error)
    assert errors.factual_share_capped < errors.counterfactual_share_capped


def test_the_simulated_gap_scatters_about_the_closed_form_by_its_standard_error(rng):
    law, slopes = LinearGaussian(0.9), np.array([0.7, 0, 0.5, 0.3, 0.6, 0.1])
    runs = [
        true_errors(law, lambda x, t: np.column_stack([x, t]) @ slopes + 0.2, 1.5, 2000, rng)
        for _ in range(200)
    ]
    exact = law.exact_gap(slopes, 0.2, 1.5)
    scores = [
        (e.counterfactual_error - e.factual_error - exact) / e.gap_standard_error for e in runs
    ]
    assert exact > 0.1
    assert stats.kstest(scores, "norm").pvalue > 0.001


def test_mise_of_a_known_miss(rng):
    law = LinearGaussian(0.5)
    mise, _ = true_mise(law, lambda x, t: law.response(x, t) + t, 50, rng)
    assert mise == approx(4 / 3, rel=0.01)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"ward": ["a", "b", None] * 10, "age": [np.nan, *range(29)]}),
        pd.DataFrame({"smoker": [0, 1] * 15}),
        np.random.default_rng(0).normal(size=(30, 400)),
    ],
)
def test_any_table_makes_a_population(table, rng):
    law = RealCovariates(0.9, Population.from_table(table))
    assert np.isfinite(law.sample(50, rng)[2]).all()
    assert 0.1 < law.divergences().tv < 1


def test_useless_tables_and_settings_are_refused():
    with pytest.raises(ValueError, match="every column is constant"):
        Population.from_table(np.ones((30, 2)))
    with pytest.raises(ValueError, match="at least 20 rows"):
        Population.from_table(np.eye(5))
    with pytest.raises(ValueError, match="confounding"):
        Nonlinear(1.0)
