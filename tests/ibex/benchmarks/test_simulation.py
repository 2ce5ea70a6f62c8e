from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from ibex.benchmarks import (
    Benchmark,
    BetaAssignment,
    NearlyDeterministic,
    Quadratic,
    Sine,
    TwoDoses,
    prepare,
)
from theorycheck.risk import dose_grid

X = prepare(np.random.default_rng(0).normal(size=(1000, 6)))


def rng(seed=0):
    return np.random.default_rng(seed)


def test_the_surfaces_at_a_point_worked_by_hand():
    x, half = np.array([[0.1, 0.2, 0.4]]), np.full((1, 1, 1), 0.5)
    assert Quadratic(np.eye(3)).outcome(x, half).item() == approx(10 * (0.1 + 1.2 - 1.2))
    assert Sine(np.eye(3)).outcome(x, half).item() == approx(1 + 10 * np.sin(np.pi / 4))
    # v₁·x = 0 for both doses, so s = ½ and the optimum is 0.225.
    surface, t = TwoDoses(np.eye(4)), np.array([[[0.225 + 1 / 3, 0.225 + 2 / 3]]])
    expected = 2 + 2 * (-0.01 * (1 / 9 + 4 / 9) / 2) - 0.2 * 4 / 81
    assert surface.outcome(np.array([[0, 0, 1, 1.0]]), t).item() == approx(expected)


@pytest.mark.parametrize("vectors", ["normal", "uniform"])
@pytest.mark.parametrize("kind", [Quadratic, Sine, TwoDoses])
def test_no_dose_beats_the_optimum(kind, vectors):
    grid = dose_grid(*[np.linspace(0, 1, 41)] * kind.dose_count)
    for seed in range(5):
        surface = kind.draw(6, vectors, rng(seed))
        best = surface.outcome(X[:200], surface.optimum(X[:200])[:, None])
        assert (surface.outcome(X[:200], grid[None]) <= best + 1e-9).all()
        assert np.linalg.norm(surface.vectors, axis=1) == approx(1)
        assert (surface.vectors > 0).all() == (vectors == "uniform")


@pytest.mark.parametrize(
    ("bias", "optimum", "law"),
    [(0, 0.3, (1, 1)), (1, 0.25, (2, 4)), (6, 0.2, (7, 25)), (2, 1.0, (3, 1)), (2, 0.0, (1, 3))],
)
def test_doses_follow_the_beta_whose_mode_is_the_optimum(bias, optimum, law):
    doses = BetaAssignment(bias).doses(np.full(5000, optimum), rng())
    assert stats.kstest(doses, stats.beta(*law).cdf).pvalue > 0.001


def test_the_better_type_is_favoured_also_when_all_outcomes_are_negative():
    outcomes = np.array([[10.0, 5.0], [-5.0, -10.0]])
    assert BetaAssignment().type_probabilities(outcomes)[:, 0] == approx(1 / (1 + np.exp(-1)))
    raw = BetaAssignment(softmax="raw").type_probabilities(outcomes)
    assert raw[:, 0] == approx(1 / (1 + np.exp(-10)))
    assert BetaAssignment(type_bias=0).type_probabilities(outcomes) == approx(0.5)


def test_outcomes_are_the_surface_of_the_type_received_plus_noise():
    surfaces = [Quadratic.draw(6, "normal", rng(1)), Sine.draw(6, "normal", rng(2))]
    problem = Benchmark(X, surfaces).draw(rng())
    x, dose = problem.train.to_numpy()[:, :6], problem.train[["dose"]].to_numpy()
    means = np.hstack([surface.outcome(x, dose[:, None]) for surface in surfaces])
    noise = problem.y - means[np.arange(len(x)), problem.train["type"]]
    assert stats.kstest(noise, stats.norm(0, 0.2).cdf).pvalue > 0.001
    assert problem.truth[..., 1] == approx(
        surfaces[1].outcome(problem.test.to_numpy(), problem.doses[None])
    )
    assert not set(problem.train["x0"]) & set(problem.test["x0"])


def test_the_assignment_changes_neither_the_test_units_nor_their_truth():
    benchmark = Benchmark(X, [Quadratic] * 3)
    mild, strong = (replace(benchmark, assignment=BetaAssignment(b)).draw(rng()) for b in (0, 10))
    assert np.array_equal(mild.truth, strong.truth)
    assert not np.allclose(mild.train["dose"], strong.train["dose"])


def test_a_dose_range_cuts_the_training_rows_and_not_the_grid():
    problem = Benchmark(X, [Sine], dose_range=(0.2, 0.8)).draw(rng())
    assert problem.train["dose"].between(0.2, 0.8).all()
    assert problem.doses[[0, -1], 0].tolist() == [0, 1]
    assert (problem.in_support == (np.abs(problem.doses[:, 0] - 0.5) <= 0.3)).all()


def test_nearly_deterministic_doses_are_all_common_but_not_for_any_one_unit():
    line = np.linspace(0, 1, 1000)[:, None] * [1, 1]
    problem = Benchmark(line, [Sine], NearlyDeterministic(0.1)).draw(rng())
    assert np.abs(problem.train["dose"] - 0.05 - 0.9 * problem.train["x0"]).max() < 0.052
    centres = (problem.in_support * problem.doses[:, 0]).sum(1) / problem.in_support.sum(1)
    assert centres == approx(0.05 + 0.9 * problem.test["x0"].to_numpy(), abs=0.01)


def test_an_oracle_with_only_predict_scores_zero():
    surfaces = [Quadratic.draw(6, "normal", rng(seed)) for seed in range(3)]
    problem = Benchmark(X[:100], surfaces).draw(rng())

    class Oracle:
        def predict(self, table):
            assert table.columns.equals(problem.train.columns)
            x, dose = table.to_numpy()[:, :6], table[["dose"]].to_numpy()[:, None]
            return np.choose(table["type"], [s.outcome(x, dose)[:, 0] for s in surfaces])

    assert problem.score(problem.surface(Oracle())) == approx({"root_mise": 0, "root_pe": 0})


def test_errors_inside_and_outside_the_support_are_per_unit_of_dose():
    problem = Benchmark(X, [Sine], dose_range=(0.2, 0.8)).draw(rng())
    inside = problem.in_support[..., None]
    estimate = problem.truth + np.where(inside, 1, 3)
    assert problem.root_mean_square(estimate, inside) == approx(1)
    assert problem.root_mean_square(estimate, ~inside) == approx(3)
    assert problem.score(estimate)["root_mise"] == approx(np.sqrt(0.6 + 0.4 * 9), rel=0.01)
    assert np.isnan(problem.root_mean_square(estimate, inside & ~inside))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Benchmark(X[:50], [Sine]), "at least 100 rows"),
        (lambda: Benchmark(X, [Sine, TwoDoses]), "surfaces"),
        (lambda: Benchmark(X, [Sine], vectors="cauchy"), "vectors"),
        (lambda: Benchmark(X, [Sine], dose_range=(0.8, 0.2)), "dose_range"),
        (lambda: Benchmark(X, [Sine], dose_range=(0.5, 0.501)).draw(rng()), "training rows"),
        (lambda: BetaAssignment(bias=-1), "bias"),
        (lambda: BetaAssignment(softmax="other"), "softmax"),
        (lambda: NearlyDeterministic(0), "width"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
