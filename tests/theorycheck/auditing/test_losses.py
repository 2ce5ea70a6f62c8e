import numpy as np
import pytest

from theorycheck.auditing.checks.cap import check_bounded_loss
from theorycheck.auditing.losses import Losses
from theorycheck.covariates.units import Units

ROWS = Units.separate(100)


@pytest.mark.parametrize(("cap", "status", "beyond"), [(99, "not_rejected", 0), (89, "fails", 0.1)])
def test_a_given_cap_is_tested(cap, status, beyond):
    check, figures = check_bounded_loss(
        Losses.capping(np.arange(100.0), cap, ROWS, np.random.default_rng(0))
    )
    assert (check.status, figures["share_beyond_cap"]) == (status, beyond)


def test_a_chosen_cap_comes_from_other_rows():
    losses = Losses.capping(np.arange(100.0), None, ROWS, np.random.default_rng(0))
    assert losses.cap == np.quantile(np.setdiff1d(np.arange(100), losses.rows), 0.99)
    assert check_bounded_loss(losses).check.status == "undetermined"
