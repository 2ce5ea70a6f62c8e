import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from theorycheck.covariates import MAX_CATEGORIES, CovariateCoding, level_codes

TABLE = pd.DataFrame(
    {
        "age": [30, 50, None, 40],
        "sex": ["f", "m", "f", None],
        "seen": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-01", "2024-01-03"]),
        "site": 7,
    }
)


def test_features_of_numbers_text_dates_and_gaps():
    coding = CovariateCoding.fit(TABLE)
    features = pd.DataFrame(coding.transform(TABLE), columns=coding.feature_names)
    assert_allclose(features["age"], np.array([-1, 1, 0, 0]) * 1.5**0.5)
    assert features["age is missing"].tolist() == [0, 0, 1, 0]
    assert features["sex = m"].tolist() == [-0.25, 0.75, -0.25, -0.25]
    assert features["seen"].tolist() == [-1, 1, -1, 1]
    assert not features["site"].any()
    assert coding.text_columns == ["sex"]


def test_a_row_is_coded_alike_alone_reordered_and_after_storage():
    coding = CovariateCoding.fit(TABLE)
    stored = CovariateCoding.from_json(json.loads(json.dumps(coding.to_json())))
    row = TABLE.iloc[[1], ::-1].assign(other="ignored")
    assert_array_equal(stored.transform(row), coding.transform(TABLE)[[1]])


def test_an_unseen_category_is_the_average_row():
    coding = CovariateCoding.fit(TABLE[["sex"]])
    assert not coding.transform(pd.DataFrame({"sex": ["x"]})).any()


def test_letter_case_matters_only_between_levels():
    codes = level_codes(pd.Series(["MALE ", "Aa", "aa", "aA", 1.0]), ["Male", "Aa", "aa", "1"])
    assert codes.tolist() == [0, 1, 2, -1, 3]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": [1, "two", 3]}, index=[5, 6, 7]), "'a' has 'two' in row 6"),
        (pd.DataFrame({"a": [1, np.inf]}), "not finite"),
        (pd.DataFrame({"id": [f"p{at}" for at in range(MAX_CATEGORIES + 1)]}), "identifies rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column"),
        (np.zeros((2, 2, 2)), "shape"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        CovariateCoding.fit(table)


def test_an_absent_column_is_named():
    with pytest.raises(ValueError, match="lacks the covariate column 'age'"):
        CovariateCoding.fit(TABLE).transform(TABLE[["sex"]])
