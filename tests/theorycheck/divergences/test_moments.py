"""Hellinger, χ², Rényi and Wasserstein-2, against arithmetic of many digits."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import theorycheck as tc
from theorycheck.claims import families
from theorycheck.divergences import gaussian
from theorycheck.divergences.catalogue import DIVERGENCES

FAMILIES = [name for name in families.__all__ if name.islower()]


def exact_log_moment(p, q, s):
    s, delta = mp.mpf(s), mp.matrix(p.mean.tolist()) - mp.matrix(q.mean.tolist())
    cov_p, cov_q = mp.matrix(p.cov.tolist()), mp.matrix(q.cov.tolist())
    mixed = s * cov_q + (1 - s) * cov_p
    if min(mp.eigsy(mixed, eigvals_only=True)) <= 0:
        return mp.inf
    spread = mp.log(mp.det(cov_p) ** (1 - s) * mp.det(cov_q) ** s / mp.det(mixed))
    return (spread - s * (1 - s) * (delta.T * mp.lu_solve(mixed, delta))[0]) / 2


def exact_wasserstein(p, q):
    cov_p, cov_q = mp.matrix(p.cov.tolist()), mp.matrix(q.cov.tolist())
    root = mp.cholesky(cov_q)
    cross = sum(map(mp.sqrt, mp.eigsy(root.T * cov_p * root, eigvals_only=True)))
    trace = sum(cov_p[i, i] + cov_q[i, i] for i in range(p.dims))
    shift = mp.matrix(p.mean.tolist()) - mp.matrix(q.mean.tolist())
    return mp.sqrt(mp.norm(shift) ** 2 + trace - 2 * cross)


@pytest.mark.parametrize("distance", [1e-12, 1e-6, 1e-3, 0.1, 1, 30])
@pytest.mark.parametrize("dims", [1, 4])
def test_gaussians_have_nine_digits(distance, dims):
    rng = np.random.default_rng(dims)
    root, change = rng.normal(size=(2, dims, 2 * dims))
    q = tc.Gaussian(rng.normal(size=dims), root @ root.T)
    other = root + distance * change
    moved = tc.Gaussian(q.mean + distance * rng.normal(size=dims), other @ other.T)
    with mp.workdps(80):
        for pair in [(moved, q), (q, moved)]:
            expected = [
                mp.sqrt(-mp.expm1(exact_log_moment(*pair, 0.5))),
                mp.expm1(exact_log_moment(*pair, 2)),
                exact_wasserstein(*pair),
            ]
            found = [gaussian.hellinger(*pair), gaussian.chi2_divergence(*pair)]
            found.append(gaussian.wasserstein(*pair))
            for order in (0.01, 0.9, 1 + 1e-5, 7):
                expected.append(exact_log_moment(*pair, order) / (mp.mpf(order) - 1))
                found.append(gaussian.renyi_divergence(*pair, order))
            assert found == approx([float(value) for value in expected], rel=1e-9, abs=0)


@pytest.mark.parametrize("name", FAMILIES)
@given(data=st.data())
def test_every_family_obeys_the_classical_inequalities(name, data):
    law = data.draw(getattr(families, name)().strategy())
    chains = [
        [law.hellinger**2, law.tv, 2**0.5 * law.hellinger],
        [law.renyi(0.2), law.renyi(0.5), law.renyi(1), law.renyi(2), law.renyi(3)],
        [law.kl, np.log1p(law.pearson_chi2)],
        [4 * law.tv**2, law.neyman_chi2],
    ]
    for chain in map(np.array, chains):
        assert (chain[:-1] <= chain[1:] * (1 + 1e-6) + 1e-12).all(), chain


@given(families.piecewise_joints().strategy())
def test_a_joints_chi2_is_the_variance_of_its_weights(law):
    weights = law.product_masses / law.masses
    assert law.chi2 == approx(law.masses @ (weights - 1) ** 2, rel=1e-9, abs=1e-20)
    assert law.gap == approx((law.product_masses - law.masses) @ law.losses, abs=1e-12)
    assert abs(law.gap) <= np.sqrt(law.loss_variance * law.chi2) * (1 + 1e-9) + 1e-12


def test_a_stack_of_joints_agrees_with_its_pairs():
    stack = tc.JointGaussian.from_correlations([[0.1, 0.3], [0.49, 0.0], [0.51, 0.2]], 3)
    pairs = [tc.JointGaussian(cov, 2).laws() for cov in stack.cov]
    assert stack.chi2 == approx([gaussian.chi2_divergence(q, p) for p, q in pairs])
    assert np.isinf(stack.chi2).tolist() == [False, False, True]
    assert stack.hellinger == approx([gaussian.hellinger(*pair) for pair in pairs])
    assert stack.wasserstein == approx([gaussian.wasserstein(*pair) for pair in pairs])


def test_histograms_with_empty_cells():
    law = families.HistogramPair([1, 0, 0], [1, 1, 0], [1, 1, 2])
    assert [law.chi2, law.neyman_chi2, law.hellinger**2] == approx([1, np.inf, 1 - 0.5**0.5])
    assert law.wasserstein == approx(0.25 / 3**0.5)  # U(0, ¼) against U(0, ½)


@given(families.gaussian_mixtures(max_components=1).strategy())
def test_quadrature_gives_the_gaussian_values(law):
    p, q = (tc.Gaussian(m, s[0] ** 2) for m, s in zip(law.means, law.scales, strict=True))
    for order in (0.5, 2):
        assert law.renyi(order) == approx(gaussian.renyi_divergence(p, q, order), 1e-9, 1e-13)
    assert abs(law.wasserstein - gaussian.wasserstein(p, q)) <= law.numerical_errors["wasserstein"]


def test_a_mixture_whose_weights_peak_between_components_agrees_with_a_fine_grid():
    law = families.MixturePair([[1, 3], [2, 1]], [[-2, 1], [-3, 4]], [[0.3, 0.5], [0.4, 0.45]])
    u = np.linspace(-40, 40, 800_001)
    log_p, log_q = law.log_densities(u)
    assert law.chi2 == approx(np.trapezoid(np.exp(2 * log_p - log_q), u) - 1, rel=1e-9)
    levels = np.linspace(0, 1, 200_001)[1::2]
    of_p, of_q = (np.interp(levels, np.exp(log).cumsum() * 1e-4, u) for log in (log_p, log_q))
    assert law.wasserstein == approx(np.sqrt(np.mean((of_p - of_q) ** 2)), rel=1e-3)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_every_divergence_of_the_catalogue_can_be_read_from_a_law(name):
    assert 0 < DIVERGENCES[name].of(families.GaussianPair([1.0], [0.8])) < DIVERGENCES[name].largest


@pytest.mark.parametrize("order", [0, -1, np.nan, np.inf, [1, 2], "two"])
def test_a_bad_order_is_named(order):
    with pytest.raises(ValueError, match="order"):
        families.GaussianPair([1.0], [1.0]).renyi(order)
