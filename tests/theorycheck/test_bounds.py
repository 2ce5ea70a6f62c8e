import numpy as np
import pytest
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
        with pytest.raises(ValueError, match=bound.divergence):
            bound.gap(value, 1.0)
    with pytest.raises(ValueError, match="loss_cap"):
        bound.gap(0.1, 0.0)
