import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import norm

import theorycheck as tc
from theorycheck.auditing.certificate.betting import WeightedSample
from theorycheck.report import number

ROWS = 2500


def draw(dose, seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    t = dose(x, rng)
    return x, t, x[:, 0] + rng.normal(0, 0.5, rows)


def normal(x, rng):
    return rng.normal(0.6 * x[:, 0], 0.8)


def density(x, t):
    return norm.pdf(t, 0.6 * x[:, 0], 0.8)


def confounded(x, t, *_):
    """Lets the dose stand in for the confounder."""
    return np.reshape(t, (len(x), -1))[:, 0]


def true_errors(certificate, dose):
    x, t, y = draw(dose, seed=1, rows=20_000)
    t = np.roll(t, 1, axis=0)
    losses = np.minimum((y - confounded(x, t)) ** 2, certificate.loss_cap)
    covered = certificate.covers(x, t)
    return losses[covered].mean(), losses.mean(), covered.mean()


@pytest.fixture(scope="module")
def certificate():
    return tc.certify(confounded, *draw(normal))


@pytest.mark.parametrize("chance", [0.01, 0.3])
def test_the_betting_limit_holds_its_level_and_uses_some_of_it(chance):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(400):
        values, weights = 1.0 * (rng.random(300) < chance), rng.uniform(0, 5, 300)
        misses += WeightedSample(values, 1, weights, 5, np.arange(300)).upper(0.5) < chance
    assert 0.02 * 400 < misses < 0.5 * 400


@pytest.mark.parametrize(
    "dose",
    [
        normal,
        lambda x, rng: rng.gamma(2, np.exp(0.4 * x[:, 0])) / 2,
        lambda x, rng: rng.lognormal(0, 0.4, len(x)) * (rng.random(len(x)) < expit(2 * x[:, 0])),
    ],
    ids=["normal", "skewed", "heaped"],
)
def test_the_limit_lies_a_little_above_the_truth(dose):
    certificate = tc.certify(confounded, *draw(dose))
    on_region, overall, share = true_errors(certificate, dose)
    assert dose is not normal or certificate.factual_error < 0.8 * on_region
    assert on_region < certificate.upper < 1.3 * on_region
    assert certificate.estimate == approx(on_region, rel=0.1)
    assert certificate.share == approx(share, abs=0.025)
    assert (
        certificate.interval[0] < overall < min(certificate.interval[1], certificate.overall_upper)
    )


def test_a_known_propensity_gives_exactly_its_own_region():
    certificate = tc.certify(confounded, *draw(normal), loss_cap=10, propensity=density)
    x, t = np.random.default_rng(1).uniform(-2, 2, (2, 2000, 4))
    weights = norm.pdf(t[:, 0]) / density(x, t[:, 0])
    clear = abs(np.log(weights / 5)) > 0.25
    assert (certificate.covers(x, t[:, 0]) == (weights <= 5))[clear].all()
    assert certificate.rows == ROWS
    assert true_errors(certificate, normal)[0] < certificate.upper


def test_a_wrong_propensity_is_noticed_and_gamma_has_its_worst_case():
    x, t, y = draw(normal)
    wrong = tc.certify(confounded, x, t, y, propensity=lambda x, t: norm.pdf(t))
    assert wrong.status == "undetermined"
    assert np.isnan([wrong.upper, wrong.estimate, wrong.overall_upper, wrong.upper_if(2)]).all()
    values = np.tile([0.0, 1.0], 20_000)
    sample = WeightedSample(values, 1, np.ones(len(values)), 1, np.arange(len(values)))
    assert sample.upper(0.05, gamma=2) == approx(2 / (2 + 1 / 2), abs=0.01)


def test_the_limit_grows_with_doubt_and_with_confidence(certificate):
    assert certificate.upper == certificate.upper_if(1) < certificate.upper_if(1.5)
    assert certificate.upper < tc.certify(confounded, *draw(normal), confidence=0.99).upper
    assert f"at most {number(certificate.upper)} on the" in " ".join(str(certificate).split())


def two_doses(x, rng):
    first, other = rng.normal(size=(2, len(x)))
    return np.column_stack([first, 0.8 * np.sign(x[:, 0]) * first + 0.6 * other])


@pytest.mark.parametrize(
    ("dose", "rows"),
    [
        (lambda x, rng: np.sign(x[:, 0]) * (rng.gamma(2, size=len(x)) - 2), 1200),
        (two_doses, 600),
    ],
    ids=["skew that flips", "correlation that flips"],
)
def test_the_model_of_the_error_makes_up_for_weights_that_miss_a_pattern(dose, rows):
    certificate = tc.certify(confounded, *draw(dose, rows=rows))
    assert certificate.status == "conditional"
    assert true_errors(certificate, dose)[0] < certificate.upper


def test_doses_that_some_rows_never_get_are_not_covered():
    x, t, y = draw(lambda x, rng: rng.random(len(x)))
    x[:, 1] = x[:, 1] > 1
    certificate = tc.certify(confounded, x, t / (1 + x[:, 1]), y)
    assert certificate.covers([[0, 1, 0, 0]] * 2, [0.3, 0.52]).tolist() == [True, False]


def test_a_known_propensity_gets_its_arguments_as_they_were_given():
    x, t, y = draw(normal, rows=300)
    order = np.random.default_rng(0).permutation(300)
    table = pd.DataFrame({"a": x[:, 0], "t": t, "y": y, "kind": order % 2}, index=order)
    labelled = tc.certify(
        lambda x, t, kind: t,
        *(table[["a"]], table.t, table.y),
        propensity=lambda x, t, kind: norm.pdf(t - 0.6 * x.a, 0, 0.8) * np.array([0.5, 0.5])[kind],
        treatment_type=table.kind,
    )
    plain = tc.certify(
        confounded,
        x[:, :1],
        t,
        y,
        propensity=lambda x, t, _: density(x, t),
        treatment_type=order % 2,
    )
    assert labelled.upper == approx(plain.upper)
    assert (
        tc.certify(confounded, x, order < 150, y, propensity=lambda x, t: ~t / 2 + t / 2).share == 1
    )


def test_predictions_in_another_order_than_their_rows_are_refused():
    x, t, y = (pd.DataFrame(part)[::-1] for part in draw(normal, rows=50))
    with pytest.raises(ValueError, match="output have different indexes"):
        tc.certify(lambda x, t: t.sort_index(), x, t, y)


def test_a_binary_treatment_gets_a_limit_on_pehe_and_no_dose_between_is_covered(certificate):
    x, t, y = draw(lambda x, rng: 1.0 * (rng.random(len(x)) < expit(x[:, 0])))
    binary = tc.certify(lambda x, t: x[:, 0] + 2 * t - 1, x, t, y)
    assert 4 < binary.pehe.upper < 4 * 1.25 * 1.3  # errors of ∓1, beside noise of variance ¼
    assert binary.covers(x[:3] * 0, [0, 0.5, 1]).tolist() == [True, False, True]
    assert certificate.pehe is None


def test_several_doses_with_a_type_and_a_table_with_text():
    x, t, y = draw(
        lambda x, rng: np.column_stack([normal(x, rng), rng.normal(size=len(x))]), 0, 900
    )
    table = pd.DataFrame(x).add_prefix("c").assign(ward=np.where(x[:, 2] > 0, "east", "west"))
    kind = np.where(np.random.default_rng(1).random(900) < expit(x[:, 1]), "a", "b")
    certificate = tc.certify(confounded, table, t, y, treatment_type=kind)
    assert certificate.factual_error < certificate.estimate < certificate.upper
    middling = table.assign(c0=0, c1=0)[:3]
    covered = certificate.covers(middling, [[0, 0], [0, 0], [0, 99]], ["a", "c", "b"])
    assert covered.tolist() == [True, False, False]


def test_copies_of_rows_add_no_confidence():
    x, t, y = draw(normal, rows=500)
    once = tc.certify(confounded, x, t, y, loss_cap=8)
    copies = [part.repeat(5, axis=0) for part in (x, t, y)]
    named = tc.certify(confounded, *copies, loss_cap=8, groups=np.arange(500).repeat(5))
    for repeated in (named, tc.certify(confounded, *copies, loss_cap=8)):
        assert repeated.upper == approx(once.upper, rel=0.05)


def test_the_units_of_the_dose_and_of_the_outcome_do_not_matter(certificate):
    x, t, y = draw(normal)
    scaled = tc.certify(lambda x, t: t / 1e5, x, 1e6 * t, 10 * y)
    assert scaled.upper == approx(100 * certificate.upper, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predict": 3}, "predict"),
        ({"confidence": 95}, "confidence"),
        ({"loss_cap": -1}, "loss_cap"),
        ({"y": np.zeros(3)}, "same number of rows"),
        ({"predict": lambda x, t: t * np.nan}, "prediction contains NaN"),
        ({"propensity": lambda x, t: -density(x, t)}, "propensity must return"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = dict(zip("xty", draw(normal, rows=50), strict=True)) | {"predict": confounded}
    with pytest.raises(ValueError, match=message):
        tc.certify(**arguments | changes)


def test_the_spacing_of_a_few_doses_is_no_gap():
    x, t, noise = np.random.default_rng(0).normal(size=(3, 50))
    certificate = tc.certify(lambda x, t: t, x, t, t + noise)
    assert certificate.covers(np.zeros(41), np.linspace(-1, 1, 41)).all()
    assert not certificate.covers([0.0], [t.max() + 0.1]).any()


def test_an_identifier_is_not_called_a_copy_of_the_dose():
    t, y = np.random.default_rng(0).normal(size=(2, 100))
    with pytest.raises(ValueError, match="of their own"):
        tc.certify(lambda x, t: t, [f"p{at}" for at in range(100)], t, y)
