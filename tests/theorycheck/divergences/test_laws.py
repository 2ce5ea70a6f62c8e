import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import theorycheck as tc
from theorycheck.claims import families

cells = families.piecewise_joints().strategy()


@pytest.mark.parametrize("name", [name for name in families.__all__ if name.islower()])
@given(data=st.data())
def test_every_family_is_a_strategy_whose_laws_obey_pinsker(name, data):
    law = data.draw(getattr(families, name)().strategy())
    assert law.cs >= 0
    assert 0 <= 2 * law.tv**2 <= law.kl * (1 + 1e-6) + 1e-12


def test_squeezing_a_cell_lowers_cs_and_leaves_the_gap():
    masses, errors = [[10, 10], [9, 1], [1, 9]], [[0, 0], [0, 1], [1, 0]]
    law = families.PiecewiseJoint(masses, [1, 250, 250], errors)
    assert (law.factual_error, law.counterfactual_error) == approx((1 / 20, 1 / 4))
    assert np.exp(law.cs) == approx(12541 / 12525, rel=1e-14)
    assert families.PiecewiseJoint(masses, [2, 1, 1], errors).cs > 100 * law.cs


def test_opposite_errors_double_the_papers_pehe_bound():
    law = families.PiecewiseJoint([[1, 1]] * 2, [1, 3], [[0.5, -0.5]] * 2, loss_cap=4)
    assert law.pehe == approx(4)
    assert tc.bounds.pehe_paper_bound(law.factual_errors, law.conditional_cs) == approx(2)
    assert tc.bounds.pehe_bound(law.factual_errors, law.conditional_tv, 4) == approx(4)


@given(cells)
def test_merging_cells_loses_dependence_but_no_more_than_it_hides(law):
    assert law.merged.tv - 1e-12 <= law.tv <= law.merged.tv + law.lost_tv + 1e-12


@given(families.gaussian_mixtures(max_components=1).strategy())
def test_quadrature_is_within_its_stated_error_of_the_exact_values(law):
    p, q = (
        tc.Gaussian(mean, scale[0] ** 2) for mean, scale in zip(law.means, law.scales, strict=True)
    )
    errors = law.numerical_errors
    assert law.cs == approx(tc.cs_divergence(p, q), rel=1e-9, abs=1e-13)
    assert law.kl == approx(tc.kl_divergence(p, q), abs=errors["kl"] + 1e-9 * law.kl + 1e-13)
    assert law.tv == approx(tc.total_variation(p, q), abs=errors["tv"] + 1e-9 * law.tv + 1e-13)


def test_a_mixture_agrees_with_a_fine_grid():
    law = families.MixturePair([[1, 3], [2, 1]], [[-2, 1], [0, 3]], [[0.3, 1], [2, 0.2]])
    u = np.linspace(-30, 30, 600_001)
    p, q = np.exp(law.log_densities(u))
    assert np.trapezoid([p, q], u) == approx(1)
    assert law.cs == approx(-np.log((p @ q) ** 2 / (p @ p) / (q @ q)))
    assert law.kl == approx(np.trapezoid(p * np.log(p / q), u))
    assert law.tv == approx(np.trapezoid(abs(p - q), u) / 2)


def test_a_noisy_encoders_information_matches_its_draws():
    law = families.NoisyEncoder([2.0], [1.0])
    x, z, t = law.sample(4000, np.random.default_rng(0))
    estimates = [tc.mutual_information(*pair).value for pair in [(x, z), (z, t), (x, t)]]
    assert estimates == approx([law.information, law.kl, law.dose_information], abs=0.06)


def test_copies_of_a_table_are_the_whole_table_written_out():
    masses, errors = np.array([[3.0, 1], [1, 2]]), np.array([[0.2, -0.5], [1, 0.1]])
    law = families.PiecewiseJoint(masses, [1, 3], errors, 2, copies=3, far_ratio=0.4, far_error=0.7)
    joint, near = masses / masses.sum(), np.eye(3)
    far = 0.4 * np.outer(joint.sum(axis=1), joint.sum(axis=0)) / 9
    whole = families.PiecewiseJoint(
        np.kron(near, joint * (1 - 0.4 * 2 / 3) / 3) + np.kron(1 - near, far),
        [1, 3] * 3,
        np.kron(near, errors) + np.kron(1 - near, np.full((2, 2), 0.7)),
        2,
    )
    for name in ("tv", "kl", "reverse_kl", "cs", "neyman_chi2", "gap", "loss_variance", "q_norm"):
        assert getattr(law, name) == approx(getattr(whole, name)), name


@pytest.mark.parametrize(
    "law",
    [
        families.PiecewiseJoint([[3, 1], [1, 2]], [1, 1], [[0, 0]] * 2),
        families.GaussianPair([0.3, 0], [0.8, 1.3]),
        families.NoisyEncoder([0.5], [0.5]),
        families.MixturePair([[1], [1]], [[0], [0.3]], [[1], [0.9]]),
    ],
)
def test_each_direction_has_its_own_names(law):
    assert np.expm1([law.renyi(2), law.reverse_renyi(2)]) == approx(
        [law.pearson_chi2, law.neyman_chi2]
    )
    assert law.reverse_renyi(1) == law.reverse_kl == approx(law.reverse_renyi(1 + 1e-6), rel=1e-4)
