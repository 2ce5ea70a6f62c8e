import numpy as np
import pytest

import theorycheck as tc
from theorycheck.auditing.checks.correlations import CanonicalLaws, check_eigenvalue_condition


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(rho, rows, columns, rng):
    law = tc.JointGaussian.from_correlations(rho, columns)
    return law, CanonicalLaws.fit(*law.sample(rows, rng), rng)


@pytest.mark.parametrize("rho", [[0.5], [0.8, 0.4]])
def test_the_interval_covers_and_the_estimate_is_centred(rng, rho):
    runs = [fitted(rho, 200, 40, rng) for _ in range(100)]
    assert sum(fit.lower.cs <= law.cs <= fit.upper.cs for law, fit in runs) >= 89
    errors = np.array([fit.estimate.cs - law.cs for law, fit in runs])
    assert abs(errors.mean()) < 3.5 * errors.std() / 10


@pytest.mark.parametrize(
    ("rho", "status"), [(0.9, "fails"), (0.9948, "undetermined"), (0.999, "holds")]
)
def test_the_verdict_follows_the_interval(rng, rho, status):
    assert check_eigenvalue_condition(fitted([rho], 500, 3, rng)[1]).check.status == status


def test_redundant_columns_change_nothing(rng):
    z, t = tc.JointGaussian.from_correlations([0.6], 4).sample(100, rng)
    redundant = np.hstack([z @ rng.normal(size=(4, 300)), np.ones((100, 1))]).astype(np.float32)
    plain, padded = (CanonicalLaws.fit(each.astype(float), t, rng) for each in (z, redundant))
    assert padded.directions == 4
    assert padded.estimate.cs == pytest.approx(plain.estimate.cs, rel=1e-4)


def test_more_columns_than_rows_cannot_refute_the_condition(rng):
    check, figures = check_eigenvalue_condition(fitted([0.0], 60, 128, rng)[1])
    assert (check.status, figures["eigenvalue_sum_upper"]) == ("undetermined", np.inf)
    assert figures["eigenvalue_sum"] < 1
