import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import theorycheck as tc
from theorycheck.core.threads import one_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_callers_limit_comes_back_also_after_an_error():
    x = np.random.default_rng(0).normal(size=(60, 2))
    with threadpool_limits(2):
        with one_thread:
            tc.overlap(x, x[:, 0] ** 2 + x[:, 1])
            assert blas_threads() == {1}
        with pytest.raises(ValueError, match="rows"):
            tc.overlap(x[:5], x[:5, 0])
        assert blas_threads() == {2}
