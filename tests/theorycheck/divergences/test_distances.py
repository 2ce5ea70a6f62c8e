import numpy as np
import pytest
from hypothesis import given
from pytest import approx
from scipy import stats
from scipy.spatial.distance import cdist

import theorycheck as tc
from theorycheck.divergences.gaussian.transport import wasserstein1_limits
from theorycheck.scenarios import LinearGaussian, draw_errors
from theorycheck.scenarios.stand_in import StandIn

POINTS = tc.families.metric_joints()
DISTANCES = tc.bounds.DISTANCES


@pytest.fixture(scope="module")
def law():
    rng = np.random.default_rng(0)
    z, errors = rng.normal(size=(4, 2)), rng.uniform(-1, 1, (4, 3))
    return tc.families.MetricJoint(rng.random((4, 3)), z, [0, 1, 3], errors, loss_cap=2)


def test_a_finite_laws_values_are_those_of_their_definitions(law):
    points = np.array([[*z, t] for z in law.z for t in law.t])
    p, q, distances = law.masses, law.product_masses, cdist(points, points)
    assert law.wasserstein1 == approx(stats.wasserstein_distance_nd(points, points, p, q))
    slopes = np.subtract.outer(law.losses, law.losses) / (distances + np.eye(len(p)))
    assert law.lipschitz == approx(slopes.max())
    gram = np.exp(-(distances**2) / (2 * 0.8**2))
    assert law.hsic(0.8) == approx((p - q) @ gram @ (p - q))
    shifted = law.losses - np.linspace(0, 2, 2001)[:, None]
    least = (shifted * np.linalg.solve(gram, shifted.T).T).sum(axis=1).min()
    assert law.rkhs_norm(0.8) == approx(least**0.5, rel=1e-5)


@pytest.mark.parametrize("name", list(DISTANCES)[:4])
def test_the_hardest_loss_attains_a_bound_from_a_distance(law, name):
    trials = tc.bounds.hardest.hardest_on_table(DISTANCES[name], law)
    assert min(DISTANCES[name](trial) - trial.gap for trial in trials) == approx(0, abs=1e-9)


@pytest.mark.parametrize("name", DISTANCES)
def test_no_law_breaks_a_bound_from_a_distance_and_some_law_breaks_nine_tenths_of_it(name):
    def verdict(share):
        claim = lambda law: (law.gap, share * DISTANCES[name](law))  # noqa: E731
        return tc.falsify(claim, POINTS, budget=300)

    assert not verdict(1).refuted
    assert verdict(0.9).refuted


def test_the_default_family_gives_way_to_one_with_points():
    def claim(law):
        return law.gap, 0.9 * law.lipschitz * law.wasserstein1

    verdict, printed = tc.falsify(claim, tc.families.piecewise_joints(), budget=300), []
    exec(str(verdict), {"print": printed.extend})
    assert printed[0] > printed[1]


@given(POINTS.strategy())
def test_full_weights_leave_no_distance(law):
    balanced = law.reweighted(lambda law: law.weights)
    assert balanced.factual_error == approx(law.counterfactual_error)
    assert [balanced.wasserstein1, balanced.mmd(1), balanced.tv] == approx([0, 0, 0], abs=1e-9)


def test_gaussian_distances_are_those_of_a_fine_grid():
    u, joint = np.linspace(-5, 5, 36), tc.JointGaussian.from_correlations([0.6])
    masses = stats.multivariate_normal(cov=joint.cov).pdf(np.dstack(np.meshgrid(u, u)))
    grid = tc.families.MetricJoint(masses, u, u, 0 * masses)
    assert joint.mmd(0.7) == approx(grid.mmd(0.7), rel=1e-4)
    lower, upper = wasserstein1_limits(*joint.laws())
    assert lower < grid.wasserstein1 < upper == joint.wasserstein1 < joint.wasserstein
    assert tc.families.GaussianPair([2.0], [1.0]).wasserstein1 == approx(2)


def test_the_table_that_stands_in_for_a_scenario_leans_as_the_report_says():
    rng, world = np.random.default_rng(0), LinearGaussian(0.8)
    model = world.fit(*world.sample(800, rng), rng)
    draws = draw_errors(world, model, 5000, rng)
    coarse, fine = (StandIn(world, model, draws, shape).law(9.0) for shape in [(32, 16), (160, 48)])
    assert 1 < coarse.wasserstein1 / wasserstein1_limits(*world.dependence.laws())[0] < 2
    assert 1 < coarse.mmd(1) / world.dependence.mmd(1) < 2.5
    assert fine.dose_transport == approx(abs(model.slopes[-1] - 1.5) * np.hypot(0.8, 0.4), rel=0.1)
    assert fine.factual_error == approx(draws.errors(9.0).factual_error, rel=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda law: law.mmd(0), "bandwidth"),
        (lambda law: law.reweighted(law.weights), "function of a law"),
        (lambda law: law.reweighted(lambda law: -law.weights), "at least 0"),
        (lambda law: type(law)([[1, 1]] * 2, [0, 0], [0, 1], [[0, 0]] * 2), "repeat"),
        (lambda law: tc.Bound("mine", len, conditions=["smooth"]), "tc.Condition"),
    ],
)
def test_bad_input_is_named(law, call, message):
    with pytest.raises(ValueError, match=message):
        call(law)
