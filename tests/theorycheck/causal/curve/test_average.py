import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import theorycheck as tc
from theorycheck.causal.curve import outcome
from theorycheck.causal.propensity.weights import Block
from theorycheck.tables import drop_incomplete


def assert_near(curve, truth):
    assert (abs(curve.estimate - truth) < 3.5 * curve.standard_error).all()


@pytest.fixture
def confounded():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    return x, 0.4 * x[:, 0] + rng.normal(size=2000), 2 * x[:, 0] + rng.normal(size=2000)


def test_confounding_without_an_effect_gives_a_flat_line(confounded):
    curve = tc.average_dose_response(*confounded, np.linspace(-1.5, 1.5, 7))
    assert curve.lower.max() < curve.upper.min()
    assert curve.unadjusted[-1] - curve.unadjusted[0] > 1.5
    assert (curve.upper - curve.lower).max() < 0.6


def test_the_weights_alone_remove_confounding(confounded, monkeypatch):
    def nothing(x, y, axis, splits):
        return np.zeros((len(x), len(axis.points)))

    def intercept(x, axis):
        return np.ones((len(x), 1)), np.ones((len(axis.points), 1))

    monkeypatch.setattr(outcome, "_cross_fitted", nothing)
    monkeypatch.setattr(outcome, "_confounding_factors", intercept)
    curve = tc.average_dose_response(*confounded, [-1, 1])
    assert_near(curve, 0)
    assert (abs(curve.unadjusted) > 4 * curve.standard_error).all()


def test_the_outcome_model_alone_removes_confounding(confounded, monkeypatch):
    monkeypatch.setattr(Block, "weights", property(lambda block: np.ones(len(block.rows))))
    assert_near(tc.average_dose_response(*confounded, [-1, 1]), 0)


def test_a_heap_has_a_level_of_its_own():
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    t = np.where(rng.random(3000) < expit(-x), 0, rng.exponential(np.exp(x / 4)))
    y = 3 * (t > 0) + np.sqrt(1 + t) + x + rng.normal(size=3000)
    doses = np.array([0, 0.1, 1, 3])
    curve = tc.average_dose_response(x, t, y, doses)
    assert curve.is_heap.values.tolist() == [True, False, False, False]
    assert_near(curve, 3 * (doses > 0) + np.sqrt(1 + doses))
    assert curve.standard_error.max() < 0.25


def test_nothing_is_said_of_doses_that_nobody_had(confounded):
    x, t, y = confounded
    levels = np.sign(t) + 1
    curve = tc.average_dose_response(x, levels, y + levels, [0, 1, 2, 3])
    assert curve.estimate.isnull().values.tolist() == [False, True, False, True]
    assert_near(curve.sel(dose=[0, 2]), [0, 2])
    beyond = tc.average_dose_response(x, t, y, t.max() + 0.1)
    assert beyond.estimate.isnull().all()
    assert beyond.supported_share == 0


def test_units_only_rescale_the_curve(confounded):
    x, t, y = (each[:400] for each in confounded)
    grams = tc.average_dose_response(x, t, y, [0, 1])
    micrograms = tc.average_dose_response(x, t * 2**20, 5 + y / 1000, [0, 2**20])
    assert_allclose((micrograms.upper - 5) * 1000, grams.upper, rtol=1e-5)


def test_the_band_covers_about_as_often_as_it_says():
    rng, doses, hits = np.random.default_rng(2), np.array([-1.2, 0, 1.2]), []
    for _ in range(50):
        x, noise, error = rng.normal(size=(3, 300))
        t = x / 2 + noise
        curve = tc.average_dose_response(x, t, np.sin(t) + x + error, doses)
        hits.append((curve.lower <= np.sin(doses)) & (np.sin(doses) <= curve.upper))
    assert np.mean(hits) > 0.95 - 3 * (0.95 * 0.05 / 150) ** 0.5


def test_bad_input_is_named(confounded):
    x, t, y = confounded
    with pytest.raises(ValueError, match="t must be a single column"):
        tc.average_dose_response(x, x, y, [0])
    with pytest.raises(ValueError, match="y contains NaN"):
        tc.average_dose_response(x, t, y * np.nan, [0])
    with pytest.raises(ValueError, match="t is the same in every row"):
        tc.average_dose_response(x, 0 * t, y, [0])


def test_nhefs_agrees_with_hernan_and_robins_from_either_file(shared_data):
    dose, outcome = "smkintensity82_71", "wt82_71"
    covariates = ["sex", "race", "age", "education", "smoke*", "exercise", "active", "wt71"]
    doses, curves = np.arange(-20, 21, 5), []
    for name in ("nhefs.csv", "nhefs.dta"):
        table = tc.read_table(shared_data / name, [dose, outcome, *covariates])
        table, count = drop_incomplete(table, [dose, outcome])
        table = table[table["smokeintensity"] <= 25]
        assert (count.dropped, len(table), table.shape[1]) == (63, 1162, 11)
        x = table.drop(columns=[dose, outcome])
        curves.append(tc.average_dose_response(x, table[dose], table[outcome], doses))
    published = 2.00452 - 0.10899 * doses + 0.00269 * doses**2
    assert_allclose(curves[0].to_array(), curves[1].to_array(), atol=1e-8)
    assert ((curves[0].lower < published) & (published < curves[0].upper)).all()
    assert abs(curves[0].estimate - published).mean() < 1
