"""A row is audited only by a member that was not trained on it, though no row is remembered."""

import io

import numpy as np
import pandas as pd
import pytest

from ibex import load
from ibex.baselines import GPS


class Witness(GPS):
    """Notes which rows each member was really trained without."""

    def _fit_predictor(self, sample, seeds):
        self.held_out_ = sample.held_out
        return super()._fit_predictor(sample, seeds)


def fitted(table, y, groups=None):
    return Witness("mg", members=None, conditional_support=False).fit(table, y, groups)


def folds_of(unseen):
    return pd.concat([pd.Series(at, rows) for at, rows in enumerate(unseen)]).sort_index().values


def design(name):
    rng = np.random.default_rng(0)
    patient = np.arange(150).repeat(4)
    age, sex = rng.integers(20, 90, 600), rng.choice(["f", "m"], 600)
    table = pd.DataFrame({"age": age, "kg": rng.normal(70, 9, 600), "sex": sex})
    table["mg"], y = rng.uniform(0, 9, 600), rng.normal(size=600)
    few = table[["sex"]].assign(mg=table.mg // 3)
    visits = table.iloc[patient].assign(mg=table.mg.values).reset_index(drop=True)
    ids = pd.Series(patient).map("{:03}".format)
    return {
        "separate": (table, y, None),
        "whole numbers": (table.drop(columns="kg").round(), y.round(), None),
        "copies": (table.iloc[patient].reset_index(drop=True), y[patient], None),
        "plain visits": (visits, y, None),
        "named visits": (table, y, ids),
        "some unnamed": (table, y, ids.mask(ids.index % 50 == 0)),
        "few kinds": (few, y, None),
        "few kinds, binary": (few, 1.0 * (y > 0), None),
        "tiny": (table[:5], y[:5], None),
    }[name]


DESIGNS = ["separate", "whole numbers", "copies", "plain visits", "named visits", "some unnamed"]
DESIGNS += ["few kinds", "few kinds, binary", "tiny"]


@pytest.mark.parametrize("name", DESIGNS)
def test_any_part_of_the_training_table_in_any_form_gets_its_true_folds(name, tmp_path):
    table, y, groups = design(name)
    model = fitted(table, y, groups)
    model.save(tmp_path)
    truth = table.assign(y=y, id=groups, fold=folds_of(model.held_out_))
    assert np.ptp(truth.fold.value_counts()) <= 0.03 * len(truth)
    part = truth.sample(frac=0.6, random_state=0).iloc[:, ::-1]
    again = pd.read_csv(io.StringIO(part.to_csv(index=False, float_format="%.7g")))
    found = load(tmp_path).unseen_rows(again, again.y, None if groups is None else again.id)
    # Rows that are equal in every value may change places, but none may be claimed twice.
    claimed = part.assign(fold=folds_of(found)).value_counts(list(part), dropna=False)
    there = truth.value_counts(list(part), dropna=False).to_dict()
    there = {str(row): count for row, count in there.items()}
    assert all(count <= there.get(str(row), 0) for row, count in claimed.to_dict().items())


@pytest.mark.parametrize("name", ["copies", "plain visits", "named visits"])
def test_a_units_rows_share_a_fold(name):
    folds = folds_of(fitted(*design(name)).held_out_)
    assert not np.ptp(folds.reshape(-1, 4), axis=1).any()


@pytest.mark.parametrize("name", ["separate", "whole numbers", "plain visits"])
def test_a_fold_tells_neither_a_rows_outcome_nor_whether_it_was_trained_on(name):
    table, y, _ = design(name)
    model = fitted(table[:400], y[:400])
    true, guessed = (folds_of(model.unseen_rows(table, each)) for each in (y, y + 1))
    assert np.array_equal(true, guessed)
    assert len(true) == len(table)


def test_folds_are_unrelated_to_the_values():
    table, y, _ = design("whole numbers")
    for seed in range(5):
        model = Witness("mg", members=None, conditional_support=False, random_state=seed)
        folds = folds_of(model.fit(table, y).held_out_)
        assert (pd.crosstab(table.mg, folds) > 0).values.mean() > 0.95


def test_a_later_visit_goes_to_the_member_that_never_saw_the_patient():
    table, y, _ = design("plain visits")
    model = fitted(table, y, np.arange(150).repeat(4))
    later = model.unseen_rows(table.assign(mg=table.mg + 1), -y)
    assert np.array_equal(folds_of(later), folds_of(model.held_out_))


def test_folds_that_follow_from_labels_ask_for_them():
    table, y, groups = design("named visits")
    with pytest.raises(ValueError, match="give the same labels as groups"):
        fitted(table, y, groups).audit(table, y)


def test_units_that_only_their_order_shows_are_held_out_whole_and_not_audited():
    table, y, _ = design("separate")
    table["mg"] = np.random.default_rng(1).integers(5, size=60).repeat(10)
    model = fitted(table, y)
    assert np.mean(np.ptp(folds_of(model.held_out_).reshape(-1, 10), axis=1) == 0) == 1
    with pytest.raises(ValueError, match="without the groups"):
        model.audit(table, y)
