import numpy as np
import pytest
from hypothesis import given
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats

from theorycheck.claims import best_constant, families, joint_range
from theorycheck.divergences.catalogue import DIVERGENCES

JOINTS = families.joint_gaussians(2)
RANGES = [joint_range(*pair) for pair in [("kl", "tv"), ("hellinger", "tv"), ("chi2", "kl")]]


def test_the_constant_of_tv_by_cs_grows_with_the_dimension():
    pairs = families.gaussian_pairs()
    family = families.Family(pairs.build, pairs.parameters, sizes=[1, 3, 40])
    best = best_constant(lambda law: (law.tv, np.sqrt(law.cs)), family, budget=400)
    # As a common variance nears 1, the ratio tends to E|χ²_d − d| / √(2d).
    limits = {d: 4 * d * stats.chi2.pdf(d, d) / np.sqrt(2 * d) for d in family.sizes}
    assert best.by_size == approx(limits, rel=1e-3)
    assert best.value == best.by_size[40] == best.case.law.tv / np.sqrt(best.case.law.cs)
    assert "still growing" in str(best)
    printed = []
    exec(str(best), {"print": printed.extend})
    assert printed == [best.case.left, best.case.right]


def test_rounding_does_not_raise_a_constant():
    best = best_constant(lambda law: (law.tv, np.sqrt(1 - np.exp(-law.kl))), JOINTS, budget=200)
    assert 0.99 < best.value <= 1


def test_where_no_constant_will_do_it_says_so():
    assert "no constant" in str(best_constant(lambda law: (law.tv, law.kl), JOINTS, budget=100))
    assert best_constant(lambda law: (1.0, 0.0), JOINTS, budget=20).value == np.inf


def test_a_precondition_confines_the_constant():
    def claim(law):
        return 1.0, law.kl

    best = best_constant(claim, JOINTS, precondition=lambda law: law.kl >= 2, budget=300)
    assert best.value == approx(0.5, rel=1e-3)
    with pytest.raises(ValueError, match="met the precondition"):
        best_constant(claim, JOINTS, precondition=lambda law: False, budget=20)


def test_the_range_of_kl_and_tv_is_fedotov_harremoes_and_topsoes():
    s = np.geomspace(0.01, 300, 500)
    tv = s * (1 - (1 / np.tanh(s) - 1 / s) ** 2) / 2
    kl = np.log(s / np.sinh(s)) + s / np.tanh(s) - (s / np.sinh(s)) ** 2
    assert RANGES[0].upper(kl) == approx(tv, rel=1e-5)
    assert RANGES[0].lower(kl) == approx(0)
    assert RANGES[0].upper([0, np.inf]).tolist() == [0, 1]
    swapped = joint_range("tv", "kl")
    assert swapped.lower(tv) == approx(kl, rel=1e-5)
    assert swapped.upper([0, 0.1]).tolist() == [0, np.inf]


def test_other_ranges_are_the_classical_ones():
    h, chi2 = np.geomspace(1e-5, 0.999, 99), np.geomspace(1e-8, 1e8, 99)
    assert RANGES[1].upper(h) == approx(h * np.sqrt(2 - h**2), rel=1e-5)
    assert RANGES[1].lower(h) == approx(h**2, rel=1e-5)
    assert RANGES[2].upper(chi2) == approx(np.log1p(chi2), rel=1e-5)


@given(families.histogram_pairs(5).strategy())
def test_laws_with_more_outcomes_lie_inside(law):
    for region in RANGES:
        given, bounded = region.given.of(law), region.bounded.of(law)
        assert region.lower(given) * 0.9999 - 1e-9 <= bounded <= region.upper(given) * 1.0001 + 1e-9


def test_the_plot_shows_both_edges():
    ax = RANGES[1].plot(Figure().subplots())
    assert ax.get_xlabel() == DIVERGENCES["hellinger"].title
    assert ax.lines[0].get_ydata() == approx(RANGES[1].upper(ax.lines[0].get_xdata()))


def test_bad_ranges_are_refused():
    with pytest.raises(ValueError, match="f-divergences"):
        joint_range("cs", "tv")
    with pytest.raises(ValueError, match="hellinger must lie between 0 and 1"):
        RANGES[1].upper(1.5)


def test_a_range_holds_to_the_ends_of_the_floats():
    assert RANGES[2].upper([1e120, 1e299]) == approx(np.log([1e120, 1e299]), rel=1e-5)
    assert RANGES[0].upper(1e-30) == approx(np.sqrt(0.5e-30), rel=1e-5, abs=0)
