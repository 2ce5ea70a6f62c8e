"""On drawn laws, each estimator's error shrinks with the rows, towards its known limit."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import chi2
from scipy.stats import t as student

import theorycheck as tc
from theorycheck.divergences.estimators.scaling import shrinking_bandwidth

REPEATS, FEW, MANY = 12, 60, 1200
MEDIAN = np.sqrt(2 * chi2.median(1))
ESTIMATORS = {
    "fixed": (lambda z, t: tc.cs_dependence(z, t, (1, 1)), lambda law: law.smoothed(1, 1).cs),
    "median": (tc.cs_dependence, lambda law: law.smoothed(MEDIAN, MEDIAN).cs),
    "shrinking": (lambda z, t: tc.cs_dependence(z, t, "shrinking"), lambda law: law.cs),
    "ksg": (lambda z, t: tc.mutual_information(z, t, "ksg"), lambda law: law.kl),
}


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=4, phases=[Phase.generate])
@given(correlation=st.floats(0.3, 0.85), seed=st.integers(0, 1000))
def test_the_error_shrinks_towards_the_limit(name, correlation, seed):
    estimator, limit = ESTIMATORS[name]
    law, rng = tc.JointGaussian.from_correlations([correlation]), np.random.default_rng(seed)
    few, many = (
        np.array([estimator(*law.sample(rows, rng)).value for _ in range(REPEATS)]) - limit(law)
        for rows in (FEW, MANY)
    )
    assert np.mean(many**2) < np.mean(few**2) / 2

    tolerance = student.isf(1e-4, REPEATS - 1) * many.std(ddof=1) / np.sqrt(REPEATS)
    low = high = 0
    if name == "shrinking":
        # Two biases remain at this size: smoothing pulls down, and the diagonal's share pushes up.
        width = shrinking_bandwidth(MANY, 2)
        low, high = law.smoothed(width, width).cs - law.cs, 2 / (MANY * width**2)
    assert low - tolerance < many.mean() < high + tolerance


def test_dropping_the_diagonal_removes_the_bias_under_independence():
    draws = np.random.default_rng(0).normal(size=(REPEATS, 500, 3))
    for diagonal in (True, False):
        values = [
            tc.cs_dependence(u[:, :2], u[:, 2], "shrinking", diagonal=diagonal) for u in draws
        ]
        values = np.array(values, dtype=float)
        biased = abs(values.mean()) > 4 * values.std(ddof=1) / np.sqrt(REPEATS)
        assert biased == diagonal
