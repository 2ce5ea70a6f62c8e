from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from pytest import approx

import theorycheck as tc
from theorycheck import bounds

ORDER = ["total_variation", "pinsker", "cs_sharp", "bretagnolle_huber", "cs_paper", "kl_paper"]


@pytest.mark.parametrize(
    ("correlation", "expected"),
    [
        (0.1, [0.0321, 0.0501, 0.0502, 0.0708, 0.0710, 0.1003]),
        (0.8, [0.3856, 0.5054, 0.5345, 0.6325, 0.8203, 1.0108]),
        (0.995, [0.8516, 1.0733, 0.9313, 0.9487, 2.0097, 2.1465]),
    ],
)
def test_bounds_for_one_correlation(correlation, expected):
    joint = tc.JointGaussian.from_correlations([correlation])
    values = [bounds.BOUNDS[name].of(joint, loss_cap=3.0) / 3 for name in ORDER]
    assert values == approx(expected, abs=6e-5)


def test_the_sharpened_bound_overtakes_pinsker_at_a_known_correlation():
    joints = tc.JointGaussian.from_correlations([[0.959836], [0.959838]])
    lead = bounds.pinsker_bound(joints.kl, 1) - bounds.cs_sharp_bound(joints.cs, 1)
    assert lead[0] < 0 < lead[1]


def test_a_tiny_divergence_keeps_its_digits():
    assert bounds.cs_sharp_bound(1e-30, 1) == approx(1e-15, abs=0)


@pytest.mark.parametrize("bound", bounds.BOUNDS.values(), ids=bounds.BOUNDS)
def test_bad_arguments_are_named(bound):
    for value in (-0.1, np.nan):
        with pytest.raises(ValueError, match=r"^(tv|kl|cs) must"):
            bound.of(SimpleNamespace(tv=value, kl=value, cs=value))
    with pytest.raises(ValueError, match="loss_cap"):
        bound.of(SimpleNamespace(tv=0.1, kl=0.1, cs=0.1), 0.0)


@pytest.mark.parametrize("bound", bounds.LOSS_AWARE.values(), ids=bounds.LOSS_AWARE)
def test_no_piecewise_law_breaks_a_loss_aware_bound_and_some_law_breaks_nine_tenths_of_it(bound):
    def verdict(share):
        family = tc.families.piecewise_joints()
        return tc.falsify(lambda law: (law.gap, share * bound(law)), family, budget=400)

    assert not verdict(1).refuted
    assert verdict(0.9).refuted


@given(tc.families.piecewise_joints().strategy())
def test_knowing_more_never_loosens_a_bound(law):
    value = {name: bound(law) for name, bound in (bounds.BOUNDS | bounds.LOSS_AWARE).items()}
    for chain in [
        ("rearrangement", "loss_aware_kl", "binary_kl", "pinsker"),
        ("rearrangement", "chi2"),
        ("rearrangement", "total_variation"),
        ("clipped_weights", "total_variation"),
    ]:
        assert (np.diff([value[name] for name in chain]) > -1e-3 * law.loss_cap).all(), chain


@pytest.mark.parametrize("correlation", [0, 0.05, 0.5, 0.995])
def test_the_hardest_losses_attain_total_variation_and_break_no_true_bound(correlation):
    joint = tc.JointGaussian.from_correlations([correlation])
    laws = bounds.hardest_losses(joint, bounds.Cells.gaussian(correlation).merged(), 3.0)
    assert max(law.gap for law in laws) == approx(3 * joint.tv, rel=2e-3, abs=1e-12)
    everything = (bounds.BOUNDS | bounds.LOSS_AWARE).values()
    assert [bound.name for bound in everything if bounds.refuted(bound, laws)] == []


def test_a_bound_that_holds_only_for_losses_of_zero_or_the_cap_is_refuted():
    def by_variance(law):
        share = law.factual_error / law.loss_cap
        return law.tv * law.loss_variance / (law.factual_error * (1 - share))

    joint = tc.JointGaussian.from_correlations([0.5])
    laws = bounds.hardest_losses(joint, bounds.Cells.gaussian(0.5).merged(), 3.0)
    steps = [law for law in laws if set(law.losses) == {0, 3}]
    assert not bounds.refuted(tc.Bound("mine", by_variance), steps)
    assert bounds.refuted(tc.Bound("mine", by_variance), laws)
