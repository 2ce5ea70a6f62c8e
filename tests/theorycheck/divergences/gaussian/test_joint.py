import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import theorycheck as tc
from theorycheck.divergences.gaussian import required_correlation

joints = tc.families.joint_gaussians().strategy()


def random_covariances(seed, *shape):
    root = np.random.default_rng(seed).normal(size=(*shape, 2 * shape[-1]))
    return root @ root.mT


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 3))
def test_a_joint_agrees_with_the_general_formulas(seed, latent_dims, treatment_dims):
    joint = tc.JointGaussian(random_covariances(seed, latent_dims + treatment_dims), treatment_dims)
    p, q = joint.laws()
    expected = [tc.cs_divergence(p, q), tc.kl_divergence(p, q), tc.total_variation(p, q)]
    assert [joint.cs, joint.kl, joint.tv] == approx(expected, rel=1e-9)
    ratios = np.linalg.eigvals(np.linalg.solve(q.cov, p.cov)).real
    literal = np.log((2 + ratios + 1 / ratios) / 4).sum()
    assert tc.eigenvalue_condition(joint).value == approx(literal, abs=1e-9)


@given(joints)
def test_cs_lies_between_half_of_kl_and_kl(joint):
    assert joint.kl / 2 * (1 - 1e-12) - 1e-300 <= joint.cs <= joint.kl


def test_a_stack_gives_what_its_members_give():
    stack = random_covariances(0, 3, 4, 150)
    together = tc.JointGaussian(stack, treatment_dims=2)
    assert together.canonical_correlations.shape == (3, 4, 2)
    for index in np.ndindex(3, 4):
        one = tc.JointGaussian(stack[index], treatment_dims=2)
        assert (one.cs, one.kl, one.tv) == (
            together.cs[index],
            together.kl[index],
            together.tv[index],
        )


def test_a_tiny_correlation_survives_a_large_condition_number():
    mixing = np.eye(4)
    mixing[:3, :3] = np.linalg.qr(random_covariances(1, 3))[0] * [1, 30, 1000]
    cov = mixing @ tc.JointGaussian.from_correlations([1e-6], latent_dims=3).cov @ mixing.T
    assert tc.JointGaussian(cov).cs == approx(1e-12 / 4, rel=1e-9, abs=0)


@pytest.mark.parametrize("pairs", [1, 2, 7])
@pytest.mark.parametrize("latent_dims", [7, 128])
def test_the_condition_turns_at_the_required_correlation_whatever_the_width(pairs, latent_dims):
    for offset, status in [(-1e-7, "fails"), (1e-7, "holds")]:
        correlations = [required_correlation(pairs) + offset] * pairs
        joint = tc.JointGaussian.from_correlations(correlations, latent_dims)
        assert tc.eigenvalue_condition(joint).status == status


def test_samples_have_the_covariance():
    joint = tc.JointGaussian.from_correlations([0.6], latent_dims=2)
    z, t = joint.sample(40_000, np.random.default_rng(0))
    assert np.cov(np.hstack([z, t]).T) == approx(joint.cov, abs=4 * np.sqrt(2 / 40_000))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="treatment_dims"):
        tc.JointGaussian(np.eye(2), treatment_dims=2)
    with pytest.raises(ValueError, match="correlations"):
        tc.JointGaussian.from_correlations([1.0])
    with pytest.raises(ValueError, match="positive definite"):
        tc.JointGaussian([np.eye(2), np.ones((2, 2))])
    with pytest.raises(ValueError, match="one covariance"):
        tc.eigenvalue_condition(tc.JointGaussian([np.eye(2)] * 2))
