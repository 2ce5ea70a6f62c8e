import numpy as np
import pandas as pd
import pytest

from theorycheck.covariates.units import Units

PATIENT = np.arange(600) // 4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def baseline(rng, rows):
    age, weight = rng.integers(20, 80, rows), rng.normal(70, 10, rows).round(1)
    return pd.DataFrame({"age": age, "weight": weight, "sex": rng.choice(["f", "m"], rows)})


@pytest.mark.parametrize("visits_differ_in", ["nothing", "dose", "covariates"])
@pytest.mark.parametrize("dose", ["continuous", "three levels"])
def test_the_visits_of_a_patient_are_found(rng, visits_differ_in, dose):
    x = baseline(rng, 150).iloc[PATIENT]
    t = rng.normal(size=600) if dose == "continuous" else rng.integers(3, size=600)
    if visits_differ_in == "covariates":
        x = x.assign(visit=np.arange(600) % 4, pressure=rng.normal(size=600))
    units = Units.find(x, t if visits_differ_in == "dose" else t[PATIENT])
    assert 148 <= units.count <= 150  # two patients may look alike
    assert (np.ptp(units.labels.reshape(150, 4), axis=1) == 0).all()


def test_a_few_copies_are_found_in_any_order(rng):
    rows = rng.permutation(np.append(np.arange(500), [3, 3, 7]))
    assert Units.find(rng.normal(size=(500, 3))[rows], rng.normal(size=500)[rows]).count == 500


@pytest.mark.parametrize("dose", ["continuous", "whole", "heaped"])
@pytest.mark.parametrize("rows", [100, 3000])
def test_rows_that_merely_coincide_are_separate(rng, dose, rows):
    people, site = baseline(rng, rows), np.sort(rng.integers(30, size=rows))
    t = people.age.to_numpy() / 20 + rng.normal(size=rows)
    t = {"continuous": t, "whole": t.round(), "heaped": t * (rng.random(rows) < 0.2)}[dose]
    tables = [
        people,
        people[["sex"]],
        people[["age", "sex"]].assign(square=people.age**2),
        people.assign(site=site, beds=rng.normal(size=30)[site], staff=rng.normal(size=30)[site]),
        rng.integers(2, size=(rows, 10)),
    ]
    assert [Units.find(x, t).count for x in tables] == [rows] * len(tables)


def test_folds_hold_out_every_row_once_and_keep_units_whole(rng):
    labels = rng.integers(40, size=300)
    splits = Units.find(labels, labels, groups=labels).folds(rng)
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(300))
    for training, held_out in splits:
        assert len(training) + len(held_out) == 300
        assert not set(labels[training]) & set(labels[held_out])


def test_bad_groups_are_named(rng):
    x = rng.normal(size=50)
    for groups, message in [
        (np.arange(50) % 3, "at least 10 units"),
        (np.arange(49), "same number of rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            Units.find(x, x, groups=groups)


def test_visits_are_found_from_the_dose_alone(rng):
    t, x = rng.normal(size=150)[PATIENT], rng.normal(size=(600, 2))
    coarse = baseline(rng, 150)[["age", "sex"]].iloc[PATIENT].assign(visit=np.arange(600) % 4)
    assert Units.find(coarse, t.round(1)).count == 150
    assert 140 <= Units.find(x, t.round(1)).count <= 150
    assert Units.find(x, rng.permutation(t)).count == 150


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_a_table_sorted_by_a_rounded_dose_has_no_units(rng, decimals):
    x, t = rng.normal(size=(2000, 2)), rng.normal(size=2000).round(decimals)
    for order in (np.argsort(t), np.lexsort([t, rng.integers(10, size=2000)])):
        assert not Units.find(x, t[order]).repeats


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_are_computed_from_rounded_ones_make_no_units(seed):
    rng = np.random.default_rng(seed)
    age, kg, cm = rng.normal([55, 75, 170], [12, 14, 9], (2000, 3)).round().T
    people = pd.DataFrame({"age": age, "kg": kg, "cm": cm, "lab": rng.normal(size=2000)})
    by_weight = rng.choice([0.15, 0.35, 0.5], 2000) * kg
    for dose in (by_weight, by_weight.round(1), np.sqrt(kg * cm / 3600)):
        assert not Units.find(people, dose).repeats
    for centre in (55, age.mean()):
        squared = pd.DataFrame({"age": age, "square": (age - centre) ** 2, "sex": kg % 2})
        for dose in (rng.normal(size=2000), rng.integers(4, size=2000)):
            assert not Units.find(squared, dose).repeats


def test_a_row_without_a_label_is_a_unit_of_its_own(rng):
    x, t = rng.normal(size=(2, 44))
    assert Units.find(x, t, groups=[None, np.nan, "", " ", *np.arange(40) // 4]).count == 14
