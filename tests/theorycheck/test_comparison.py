import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from theorycheck.comparison import compare_methods


@pytest.fixture
def errors():
    rng = np.random.default_rng(0)
    shared = 5 * rng.normal(size=(10, 1))
    noise = 0.1 * rng.normal(size=(10, 4))
    return pd.DataFrame(shared + noise + [0, 0.5, -0.3, 0], columns=["ours", "bad", "good", "same"])


def test_pairing_finds_differences_far_below_the_spread_between_seeds(errors):
    verdicts = compare_methods(errors, "ours")["verdict"].to_dict()
    assert verdicts == {"bad": "worse", "good": "better", "same": "unresolved"}


def test_the_figures_are_those_of_the_paired_t_test(errors):
    row = compare_methods(errors, "ours").loc["bad"]
    expected = stats.ttest_rel(errors["bad"], errors["ours"])
    assert (row.t, row.p_value) == approx((expected.statistic, expected.pvalue))
    assert (row.lower, row.upper) == approx(tuple(expected.confidence_interval()))
    pooled = np.sqrt((errors["bad"].var() + errors["ours"].var()) / 2)
    assert row.hedges_g == approx(row.difference / pooled * (1 - 3 / (4 * 20 - 9)))


def test_holm_multiplies_the_smallest_p_value_by_the_number_of_tests(errors):
    result = compare_methods(errors, "ours").sort_values("p_value")
    expected = np.maximum.accumulate(result.p_value * [3, 2, 1]).clip(upper=1)
    assert result.p_holm.tolist() == approx(expected.tolist())


def test_the_verdict_follows_the_corrected_p_value():
    ours = np.arange(5.0)
    alone = {"ours": ours, "rival": ours + np.array([1, 2, 0.2, 1.5, 0.6])}
    crowd = alone | {f"other {i}": np.roll(ours, i) for i in range(1, 5)}
    assert compare_methods(alone, "ours").verdict["rival"] == "worse"
    assert compare_methods(crowd, "ours").verdict["rival"] == "unresolved"


def test_a_failed_seed_leaves_only_its_own_pair(errors):
    errors.loc[0, "bad"] = np.nan
    errors.loc[1:, "same"] = np.nan
    result = compare_methods(errors, "ours")
    assert result.pairs.to_dict() == {"bad": 9, "good": 10, "same": 1}
    assert result.verdict.tolist() == ["worse", "better", "untested"]


def test_methods_that_never_vary_are_compared():
    result = compare_methods({"ours": [1, 1, 1], "twin": [1, 1, 1], "flat": [2, 2, 2]}, "ours")
    assert result.verdict.to_dict() == {"twin": "unresolved", "flat": "worse"}


def test_one_method_or_one_seed_gives_no_verdict():
    assert compare_methods({"ours": [1, 2]}, "ours").empty
    assert compare_methods({"ours": [1], "a": [2]}, "ours").verdict.tolist() == ["untested"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": [1, 2]}, "b"), "reference 'b'"),
        (({"a": ["x", "y"]}, "a"), "errors must be"),
        (({"a": [1, np.inf]}, "a"), "infinity"),
        (({"a": [1, 2]}, "a", 5), "level"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare_methods(*arguments)
