from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import theorycheck as tc
from theorycheck.covariates.units import Units
from theorycheck.scenarios.generated.problem import CHOICES

SEEDS = range(24)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_random_problems_reach_every_part_and_every_width():
    problems = [tc.scenarios.random(seed) for seed in range(400)]
    for name, options in CHOICES.items():
        assert {getattr(problem, name) for problem in problems} == set(options)
    widths = [problem.columns for problem in problems]
    assert min(widths) == 2
    assert 400 < max(widths) <= 500


@pytest.mark.parametrize("seed", SEEDS)
def test_a_problem_prints_as_code_that_draws_the_same_rows(seed):
    problem = tc.scenarios.random(seed)
    rebuilt = eval(str(problem).splitlines()[-1])
    first, second = (each.sample(50, np.random.default_rng(1)) for each in (problem, rebuilt))
    assert all(map(np.array_equal, first, second))


@pytest.mark.parametrize("seed", SEEDS)
def test_outcomes_have_the_stated_mean_and_weights_undo_the_confounding(seed, rng):
    problem = replace(tc.scenarios.random(seed), columns=4, confounding=0.4)
    x, t, y = problem.sample(20_000, rng)
    residuals = y - problem.response(x, t)
    assert abs(residuals.mean()) < 4 * residuals.std() / 20_000**0.5
    weights, s, rank = problem.weights(x, t), problem.index(x), pd.Series(t).rank()
    before, after = (np.cov(s, rank, aweights=each) for each in (None, weights))
    assert weights.mean() == approx(1, abs=0.05)
    assert abs(after[0, 1]) < 0.25 * before[0, 1]


@pytest.mark.parametrize("seed", range(6))
def test_least_squares_is_exact_on_a_linear_problem(seed, rng):
    problem = tc.scenarios.random(seed, "linear")
    x, t = problem.units(200, rng)
    design, mean = np.column_stack([np.ones(200), t, x]), problem.response(x, t)
    assert design @ np.linalg.lstsq(design, mean)[0] == approx(mean, abs=1e-8)


def test_a_study_records_visits_gaps_and_weights_when_asked(rng):
    problem = tc.scenarios.random(3, visits=True, dropout=True, gaps=True, weights=True)
    x, t, y, design = problem.observe(600, rng)
    assert len(t) == len(design["weights"]) == 600 > len(set(design["groups"]))
    assert 0.1 < np.isnan(y).mean() < 0.5
    assert 0.1 < np.isnan(x[:, 1]).mean() < 0.5


def test_the_main_job_runs_a_random_problem_with_a_binary_outcome():
    problem = tc.scenarios.Problem(outcome="binary", effect="curved")
    cube = tc.tightness(
        scenarios={"random": problem},
        fit=lambda x, t, y, rng: lambda x, t: np.full(len(t), 0.5),
        confounding=[0.5],
        seeds=1,
        jobs=1,
    )
    assert cube.counterfactual_error.values == approx(0.25)
    assert cube.tv.item() == approx(0.185, abs=0.02)


@pytest.mark.parametrize("name", tc.scenarios.DESIGNS)
def test_each_design_gives_rows_with_an_outcome(name, rng):
    x, t, y, _ = tc.scenarios.design(name).observe(300, rng)
    assert len(x) == len(t) == len(y) == 300
    assert np.nanstd(y) > 0 < t.std()


@pytest.mark.parametrize("seed", range(3))
def test_a_lookalike_keeps_the_tables_confounding_with_overlap_and_no_repeated_units(seed, rng):
    x = rng.normal(size=(600, 3))
    t = np.maximum(x[:, 0] + rng.normal(size=600), 0)
    scenario = tc.scenarios.like(x, t, 2 * x[:, 0] + rng.normal(size=600), seed)
    new_x, new_t, new_y = scenario.sample(1500, rng)
    assert np.mean(new_t == 0) == approx(np.mean(t == 0), abs=0.06)
    assert np.corrcoef(new_x[:, 0], new_t)[0, 1] == approx(np.corrcoef(x[:, 0], t)[0, 1], abs=0.15)
    assert np.corrcoef(new_x[:, 0], new_y)[0, 1] > 0.6
    assert not Units.find(new_x, new_t).repeats


def test_bad_recipes_are_named():
    with pytest.raises(ValueError, match="kind must be one of"):
        tc.scenarios.random(0, "easy")
    with pytest.raises(ValueError, match="treatment must be one of"):
        tc.scenarios.Problem(treatment="dose")
