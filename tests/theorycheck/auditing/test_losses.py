import numpy as np
import pytest
from scipy.stats import norm

from theorycheck.auditing.checks.losses import Losses, check_bounded_loss, clipped_weight_limits


@pytest.mark.parametrize("rho", [0.3, 0.8, 0.95])
def test_the_interval_holds_the_error_of_the_worst_loss(rho):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 5000))
    t = rho * x + (1 - rho**2) ** 0.5 * noise
    weights = np.minimum(norm.pdf(t) / norm.pdf(t, rho * x, (1 - rho**2) ** 0.5), 5)
    loss = 1.0 * (x * t < 0)  # its counterfactual mean is ½
    lower, upper = clipped_weight_limits(loss, weights, cap=1, clip=5)
    assert 0 < lower < 0.5 < upper < 0.95


@pytest.mark.parametrize(("cap", "status", "beyond"), [(99, "not_rejected", 0), (89, "fails", 0.1)])
def test_a_given_cap_is_tested(cap, status, beyond):
    check, figures = check_bounded_loss(
        Losses.capping(np.arange(100.0), cap, np.random.default_rng(0))
    )
    assert (check.status, figures["share_beyond_cap"]) == (status, beyond)


def test_a_chosen_cap_comes_from_other_rows():
    losses = Losses.capping(np.arange(100.0), None, np.random.default_rng(0))
    assert losses.cap == np.quantile(np.setdiff1d(np.arange(100), losses.rows), 0.99)
    assert check_bounded_loss(losses).check.status == "undetermined"
