import numpy as np
import pytest

import theorycheck as tc

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 3))
T = 0.95 * X[:, 0] + 0.3 * RNG.normal(size=1000)
TURN = np.linalg.qr(RNG.normal(size=(3, 3)))[0]


@pytest.mark.parametrize(
    ("encoder", "status"),
    [
        (np.round, "fails"),
        (lambda x: np.maximum(x, 0), "fails"),
        (lambda x: np.maximum(x @ TURN, 0.2 * x @ TURN) @ TURN, "not_rejected"),
    ],
    ids=["rounded", "rectified", "twisted but invertible"],
)
def test_a_loss_is_told_from_a_twist(encoder, status):
    assert tc.audit(encoder, X, T).checks["sufficient"].status == status
