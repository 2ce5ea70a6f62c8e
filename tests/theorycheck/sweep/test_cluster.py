"""A scheduler and two worker processes on loopback."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import theorycheck as tc

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def toy(token=""):
    def measure(seed, data, rng):
        from threadpoolctl import threadpool_info

        if seed == 5 and token and Path(token).exists():
            Path(token).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        threads = max(library["num_threads"] for library in threadpool_info())
        return {"draw": rng.choice(data), "threads": threads}

    return tc.Study("toy", {"seed": range(12)}, measure, settings={"data": np.arange(1e5)})


@pytest.mark.parametrize("kill_a_worker", [False, True])
def test_the_cube_equals_the_local_one(scheduler, tmp_path, kill_a_worker):
    token = tmp_path / "kill"
    if kill_a_worker:
        token.touch()
    remote = toy(str(token)).run(tmp_path / "remote", scheduler=scheduler)
    assert not token.exists()
    assert (remote.threads == 1).all()
    xr.testing.assert_equal(remote, toy().run(tmp_path / "local", jobs=1))


def test_a_built_in_study_runs_on_the_cluster(scheduler, tmp_path):
    from studies.eigenvalue_condition import study

    remote = study.run(tmp_path / "remote", quick=True, scheduler=scheduler)
    xr.testing.assert_equal(remote, study.run(tmp_path / "local", quick=True, jobs=1))
