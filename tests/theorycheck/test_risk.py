import numpy as np
import pytest
from pytest import approx

from theorycheck import risk

DOSES = np.linspace(0, 1, 129)


def test_mise_of_one_dose_is_the_integral_averaged_over_units():
    slopes = np.array([[1.0], [3.0]])
    assert risk.mise(np.zeros((2, 129)), slopes * DOSES, DOSES) == approx(5 / 3, rel=1e-4)


def test_mise_takes_an_uneven_grid_in_any_order_and_in_its_own_units():
    doses = np.random.default_rng(0).permutation(6 * DOSES**2)
    assert risk.mise([doses], [0 * doses], doses) == approx(6**3 / 3, rel=1e-3)


def test_mise_of_two_doses_is_the_double_integral():
    grid = risk.dose_grid(DOSES, np.linspace(0, 2, 65))
    error = grid[:, 0] * grid[:, 1]
    assert risk.mise([error], [0 * error], grid) == approx(1 / 3 * 8 / 3, rel=1e-3)


def test_mise_averages_over_treatment_types():
    error = np.ones((4, 129, 1)) * [1, 3]
    assert risk.mise(error, 0 * error, DOSES) == approx(5)


def test_policy_error_scores_the_true_outcome_of_the_chosen_dose():
    truth, estimate = [-((DOSES - 0.25) ** 2)], [100 - (DOSES - 0.75) ** 2]
    assert risk.policy_error(truth, estimate, goal="max") == approx(0.25**2)
    assert risk.policy_error(truth, estimate, goal="min") == approx((0.75**2 - 0.25**2) ** 2)
    assert risk.policy_error(truth, np.add(truth, 7), goal="max") == 0


def test_policy_error_chooses_among_dose_combinations():
    grid = risk.dose_grid(DOSES, DOSES)
    truth, estimate = (-((grid - peak) ** 2).sum(axis=1) for peak in ([0.5, 0.5], [0, 1]))
    assert risk.policy_error([truth], [estimate], goal="max") == approx(0.5**2)


def test_policy_error_chooses_the_type_with_the_dose():
    truth = np.stack([DOSES, 3 * DOSES], axis=1)[None]
    assert risk.policy_error(truth, truth[..., ::-1], goal="max") == approx(4)


def test_pehe_of_opposite_errors_is_four_times_their_square():
    truth, c = np.arange(5.0), 0.3
    assert risk.pehe(truth, (truth + c) - (0 - c)) == approx(4 * c**2)


def test_counterfactual_error_pairs_each_unit_with_the_other_units_treatments():
    x = np.arange(10.0)

    def loss(x, t):
        return (x - t) ** 2

    assert risk.factual_error(loss, x, x) == 0
    assert risk.counterfactual_error(loss, x, x) == approx(2 * x.var(ddof=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: risk.mise([[1, 2]], [[1, 2, 3]], [0, 1]), "share the shape"),
        (lambda: risk.mise([[1, 2]], [[1, 2]], [0, 1, 2]), "doses has 3"),
        (lambda: risk.mise([[1, 2]], [[1, np.nan]], [0, 1]), "estimate contains NaN"),
        (lambda: risk.mise([[1, 2]], [[1, 2]], [[0, 0], [1, 1]]), "every combination"),
        (lambda: risk.mise([[1]], [[1]], [0]), "two values"),
        (lambda: risk.policy_error([[1]], [[1]], goal="best"), "goal"),
        (lambda: risk.pehe([1, 2], [1]), "same shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
