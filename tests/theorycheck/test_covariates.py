import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from theorycheck.covariates import (
    MAX_CATEGORIES,
    CovariateCoding,
    check_inputs,
    level_codes,
    possible_codes,
)
from theorycheck.tables import real_values

TABLE = pd.DataFrame(
    {
        "age": [30, 50, None, 40],
        "sex": ["f", "m", "f", None],
        "seen": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-01", "2024-01-03"]),
        "site": 7,
    }
).iloc[[0, 1, 2, 3] * 3]


def test_features_of_numbers_text_dates_and_gaps():
    coding = CovariateCoding.fit(TABLE)
    features = pd.DataFrame(coding.transform(TABLE), columns=coding.feature_names)[:4]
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


RNG = np.random.default_rng(0)
AMOUNTS = RNG.integers(1, 900, 200)
DAYS = pd.Series(pd.Timestamp(2023, 1, 1) + pd.to_timedelta(AMOUNTS, "D"))


def coded(column, **options):
    table = pd.DataFrame({"a": column})
    return CovariateCoding.fit(table, **options).transform(table)


@pytest.mark.parametrize(
    "column",
    [
        DAYS.dt.strftime("%d%b%Y").str.upper(),
        DAYS.dt.strftime("%d%b%Y:%H:%M:%S"),
        DAYS.dt.strftime("%Y-%m-%d"),
        DAYS.dt.date,
        [f"{amount}mg" for amount in AMOUNTS],
        [[amount] for amount in AMOUNTS],
    ],
    ids=["SAS", "SAS with a time", "ISO", "date objects", "unit", "lists"],
)
def test_what_is_unambiguous_is_read_as_the_number_that_it_spells(column):
    assert_allclose(coded(column), coded(AMOUNTS), atol=1e-9)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"week {amount}.x" for amount in AMOUNTS], "label of their own"),
        ([f"<{amount % 30}" for amount in AMOUNTS], "a limit and not a number"),
        (["<5" if amount < 700 else amount for amount in AMOUNTS], "Write the limit itself"),
        ([f"{amount % 20}{'mg' if amount > 99 else 'g'}" for amount in AMOUNTS], "another unit"),
        ([[1], [1, 2]], "of one length"),
    ],
    ids=["own labels", "limits", "mostly a limit", "units", "ragged"],
)
def test_a_column_that_was_not_understood_is_refused_by_name(column, message):
    with pytest.raises(ValueError, match=f"column 'a'.*{message}"):
        coded(column)


def test_case_spaces_and_unicode_form_make_no_new_category_unless_they_are_all_there_is():
    spellings = ["Zürich", "ZÜRICH ", "Zu\u0308rich", "Bern"] * 3
    assert_array_equal(coded(spellings), coded(["Zürich", "Zürich", "Zürich", "Bern"] * 3))
    assert coded(["AA", "Aa", "aa"] * 3).shape == (9, 3)


def test_rare_labels_are_pooled_and_not_stored():
    table = pd.DataFrame({"job": ["cook"] * 9 + ["astronaut", "bishop", "bishop"]})
    coding = CovariateCoding.fit(table)
    assert coding.feature_names == ["job = cook", "job is a rare label"]
    assert not re.search("astronaut|bishop", json.dumps(coding.to_json()))
    assert coding.transform(table)[-3:].tolist() == [[-0.75, 0.75]] * 3
    assert CovariateCoding.fit(table[:10]).feature_names == ["job = cook"]


def test_a_coding_of_format_1_keeps_its_own_labels():
    old = CovariateCoding.from_json({"sex": {"levels": ["M", "m", "x"], "shares": [0.5, 0.4, 0.1]}})
    assert old.transform(pd.DataFrame({"sex": ["M", "m", "x"]})).argmax(1).tolist() == [0, 1, 2]


def test_dates_and_their_spreadsheet_serials_are_coded_alike():
    dates, serials = DAYS.to_frame("a"), pd.DataFrame({"a": AMOUNTS + 44927})
    for learnt, asked in [(dates, serials), (serials, dates)]:
        assert_allclose(CovariateCoding.fit(learnt).transform(asked), coded(AMOUNTS), atol=1e-9)
    with pytest.raises(ValueError, match="'a' holds numbers, and in training it held dates"):
        CovariateCoding.fit(dates).transform(serials - 44927)


def test_whole_numbers_can_be_categories_too():
    table = pd.DataFrame({"site": [1, 2, 3, None] * 3, "age": np.arange(12), "sex": [0, 1] * 6})
    assert possible_codes(table) == ["site"]
    coding = CovariateCoding.fit(table, also_labels=["site"])
    stored = CovariateCoding.from_json(coding.to_json())
    assert stored.readings["site"] == "number, and also 3 categories"
    assert stored.transform(table)[:3, 2:5].argmax(axis=1).tolist() == [0, 1, 2]


X, NOISE = RNG.uniform(size=400), RNG.normal(size=400)


def with_code(values, code):
    return np.where(np.arange(400) < 4, code, values)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (8 * NOISE, -999),
        (8 * NOISE, -99),
        (AMOUNTS.repeat(2) * 99, -9),
        (X * 5 // 1, 99),
        (X, 999.9),
        (5 * NOISE, -999.99),
        ((X > 0.5) * 40 * np.exp(NOISE), 9999),
    ],
)
def test_a_code_that_stands_apart_must_be_declared(values, code):
    column = with_code(values, code)
    for role in "xty":
        with pytest.raises(ValueError, match=f"has {code} in 4 rows.*--missing-codes {code}"):
            check_inputs(**{"x": None, role: column})
    with real_values(code):
        check_inputs(column)


@pytest.mark.parametrize(
    "values", [2000 * X, 100 + 400 * X, 80 * np.exp(NOISE * 0.8), 99 + 100 * (3 * X // 1), 0 * X]
)
def test_a_price_of_999_among_other_prices_passes(values):
    check_inputs(with_code(values, 999))


@pytest.mark.parametrize(
    ("copy", "original"),
    [
        (32 + 1.8 * NOISE, NOISE),
        ((-2.2 * NOISE).round(1), NOISE.round(2)),
        (np.log(X).astype(np.float32), X),
        (with_code(X, np.nan), X),
        (with_code(NOISE, 1.5), NOISE),
        (with_code(2.2 * NOISE, 0).round(2), NOISE),
        (np.where(X > 0.9, "died", "lived"), X > 0.9),
    ],
    ids=["units", "rounded", "logarithm", "gaps", "edited", "imputed", "labels"],
)
def test_a_copy_of_the_dose_or_the_outcome_is_refused_by_name(copy, original):
    x = pd.DataFrame({"age": RNG.normal(size=400), "leak": copy})
    for role, word in [("t", "dose"), ("y", "outcome")]:
        with pytest.raises(ValueError, match=f"'leak' is a copy of the {word} 'own'"):
            check_inputs(x, **{role: pd.Series(original, name="own")})


def test_a_strong_confounder_or_a_coincidence_is_no_copy():
    check_inputs(X, t=X + 0.02 * NOISE, y=X + 0.001 * NOISE)
    check_inputs(NOISE[:50], t=NOISE[:50] + 0.02 * NOISE[50:100])
    check_inputs(X > 0.5, t=X, y=X > 0.53)
    check_inputs(np.eye(400)[:, :50], y=np.eye(400)[0])


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("share", [0.004, 0.02, 0.045, 0.1])
def test_a_baseline_that_seldom_changes_is_no_copy(rows, share):
    rng = np.random.default_rng(rows)
    changes = np.arange(rows) < max(2, share * rows)
    teeth, ever = rng.integers(12, 33, rows), (rng.random(rows) < 0.4) & ~changes
    salary = rng.normal(3000, 500, rows).round()
    for before, after in [
        (teeth, teeth - changes),
        (32 - teeth, teeth - changes),
        (teeth, teeth - changes * rng.integers(1, 4, rows)),
        (1 + ever, 1 * (ever | changes)),
        (salary, salary + 150 * changes),
    ]:
        check_inputs(pd.DataFrame({"before": before}), y=after)
        with pytest.raises(ValueError, match="is a copy"):
            check_inputs(pd.DataFrame({"after": (2.2 * after).round(1)}), y=after)
