import json

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, linalg, special, stats

import theorycheck as tc
from theorycheck.bounds import BOUNDS

DIVERGENCES = [tc.cs_divergence, tc.kl_divergence, tc.total_variation]
pairs = tc.families.gaussian_pairs().strategy()
moderate = tc.families.Family(
    tc.families.GaussianPair,
    lambda dims: {
        "shift": tc.families.Range([-3, 3], plain=0, shape=dims),
        "variance": tc.families.Range([0.05, 1, 20], plain=1, shape=dims),
    },
    sizes=[1, 2, 5],
).strategy()
generators = st.integers(0, 2**32).map(np.random.default_rng)


def in_other_coordinates(pair, rng):
    """Both laws under one affine map, which rotates, stretches and changes units by up to 1e6."""
    dims = pair.p.dims
    rotation = np.linalg.qr(rng.normal(size=(dims, dims)))[0]
    matrix = 10 ** rng.uniform(-6, 6, (dims, 1)) * rotation * rng.uniform(0.5, 2, dims)
    offset = rng.normal(size=dims)
    return [
        tc.Gaussian(matrix @ (law.mean + offset), matrix @ law.cov @ matrix.T)
        for law in (pair.p, pair.q)
    ]


def test_reference_values(shared_data):
    cases = json.loads((shared_data / "gaussian_reference.json").read_text())
    assert len(cases) > 30
    for case in cases:
        p, q = (tc.Gaussian(case[f"mean_{law}"], case[f"cov_{law}"]) for law in "pq")
        expected = [case["cs"], case["kl"], case["tv"]]
        assert [f(p, q) for f in DIVERGENCES] == approx(expected, rel=1e-10, abs=0), case["name"]


@given(pairs)
def test_cs_and_total_variation_are_symmetric(pair):
    assert tc.cs_divergence(pair.q, pair.p) == approx(pair.cs, rel=1e-9, abs=1e-300)
    assert tc.total_variation(pair.q, pair.p) == approx(pair.tv, rel=1e-9, abs=1e-300)


@given(moderate, generators)
def test_divergences_ignore_the_coordinates(pair, rng):
    moved = in_other_coordinates(pair, rng)
    assert [f(*moved) for f in DIVERGENCES] == approx([pair.cs, pair.kl, pair.tv], 1e-9, 1e-12)


@given(pairs, pairs)
def test_cs_and_kl_add_over_independent_parts(first, second):
    both = tc.families.GaussianPair(first.shift + second.shift, first.variance + second.variance)
    assert both.cs == approx(first.cs + second.cs, rel=1e-9)
    assert both.kl == approx(first.kl + second.kl, rel=1e-9)
    assert max(first.tv, second.tv) <= both.tv * (1 + 1e-9) <= (first.tv + second.tv) * (1 + 1e-8)


@given(pairs)
def test_every_bound_lies_above_total_variation(pair):
    assert 2 * pair.bhattacharyya <= pair.cs * (1 + 1e-9) + 1e-300
    for bound in BOUNDS.values():
        assert pair.tv <= bound.of(pair) * (1 + 1e-9) + 1e-150


@given(st.floats(-4, 4), st.floats(0.2, 5))
def test_agreement_with_quadrature(mean, scale):
    u = np.linspace(-60, 60, 240_001)
    log_p, log_q = stats.norm.logpdf(u, mean, scale), stats.norm.logpdf(u)
    p, q = np.exp(log_p), np.exp(log_q)
    expected = [
        -np.log((p @ q) ** 2 / (p @ p) / (q @ q)),
        np.trapezoid(p * (log_p - log_q), u),
        np.trapezoid(abs(p - q), u) / 2,
    ]
    laws = tc.Gaussian(mean, scale**2), tc.Gaussian(0, 1)
    assert [f(*laws) for f in DIVERGENCES] == approx(expected, abs=1e-6)


@given(tc.families.gaussian_pairs(max_dims=1).strategy().filter(lambda law: law.variance != [1]))
def test_total_variation_on_the_line_matches_the_crossing_points(pair):
    with mpmath.workdps(80):
        m, v = mpmath.mpf(pair.shift[0]), mpmath.mpf(pair.variance[0])
        root = mpmath.sqrt(v * (m**2 + (v - 1) * mpmath.log(v)))
        a, b = (-m - root) / (v - 1), (-m + root) / (v - 1)
        under_p = mpmath.ncdf(b, m, mpmath.sqrt(v)) - mpmath.ncdf(a, m, mpmath.sqrt(v))
        expected = float(abs(under_p - mpmath.ncdf(b) + mpmath.ncdf(a)))
    assert pair.tv == approx(expected, rel=1e-10, abs=0)


@given(st.floats(-300, 2), st.integers(1, 40))
def test_total_variation_of_a_mean_shift(log_shift, dims):
    pair = tc.families.GaussianPair([10**log_shift] * dims, [1.0] * dims)
    assert pair.tv == approx(special.erf(10**log_shift * np.sqrt(dims / 8)), rel=1e-11, abs=0)


@given(st.floats(0.01, 0.99))
def test_total_variation_of_one_correlation_matches_the_bessel_integral(rho):
    joint = tc.JointGaussian.from_correlations([rho])

    def integrand(w):
        return -np.expm1(-joint.kl - rho * w) * special.k0(abs(w)) / np.pi

    parts = [integrate.quad(integrand, *ends)[0] for ends in [(-joint.kl / rho, 0), (0, np.inf)]]
    assert joint.tv == approx(sum(parts), rel=1e-7)


@given(generators, st.sampled_from([1e-9, 1e-4, 1.0]))
def test_nine_digits_when_the_laws_have_clashing_units_or_nearly_coincide(rng, difference):
    root, other = rng.normal(size=(2, 4, 9))
    other = root + difference * other
    units_q = 10 ** rng.uniform(-5, 5, (4, 1))
    units_p = units_q if difference < 1 else 10 ** rng.uniform(-5, 5, (4, 1))
    q = tc.Gaussian(np.zeros(4), (units_q * root) @ (units_q * root).T)
    p = tc.Gaussian(difference * units_p[:, 0], (units_p * other) @ (units_p * other).T)
    with mpmath.workdps(120):
        a, b, shift = (mpmath.matrix(part.tolist()) for part in (p.cov, q.cov, p.mean))
        log_det = [mpmath.log(mpmath.det(matrix)) for matrix in (a, b, (a + b) / 2)]
        cs = (shift.T * (a + b) ** -1 * shift)[0] + log_det[2] - (log_det[0] + log_det[1]) / 2
        trace = sum((b**-1 * a)[i, i] for i in range(4))
        kl = ((shift.T * b**-1 * shift)[0] + trace - 4 + log_det[1] - log_det[0]) / 2
    assert tc.cs_divergence(p, q) == approx(float(cs), rel=1e-9, abs=0)
    assert tc.kl_divergence(p, q) == approx(float(kl), rel=1e-9, abs=0)
    assert tc.total_variation(p, q) == approx(tc.total_variation(q, p), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("mean", "cov", "message"),
    [
        ([0, 0], [[1, 0.5], [0.4, 1]], "cov must be symmetric"),
        ([0, 0], [[1e-20, 5e-21], [0, 1e-20]], "cov must be symmetric"),
        ([0, 0], [[1, 2], [2, 1]], "cov must be positive definite"),
        ([0, 0], np.outer([0.1, 0.3], [0.1, 0.3]), "cov must be positive definite"),
        ([0, 0], linalg.block_diag(1, 0), "cov must be positive definite"),
        ([0, 0], [[1, np.nan], [np.nan, 1]], "cov contains NaN"),
        ([0, np.inf], np.eye(2), "mean contains NaN or infinity"),
        ([0, 0, 0], np.eye(2), "mean must have shape"),
        ([0, 0], [1, 1], "cov must be a square matrix"),
    ],
)
def test_a_bad_law_is_refused(mean, cov, message):
    with pytest.raises(ValueError, match=message):
        tc.Gaussian(mean, cov)


def test_laws_of_different_dimensions_are_refused():
    with pytest.raises(ValueError, match="p and q must have the same dimension"):
        tc.cs_divergence(tc.Gaussian(0, 1), tc.Gaussian([0, 0], np.eye(2)))
