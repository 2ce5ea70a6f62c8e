"""A scheduler and two worker processes on loopback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import theorycheck as tc

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": "127.0.0.1:0",
    "silence_logs": 50,
}


@pytest.fixture(scope="module")
def scheduler():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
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


def test_a_cluster_without_workers_is_reported_and_the_folder_is_freed(tmp_path, capsys):
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        arguments = f"--out {tmp_path} --scheduler {empty.scheduler_address} --worker-wait 0.1"
        with pytest.raises(SystemExit, match="2"):
            toy().main(arguments.split())
    message = capsys.readouterr().err
    assert "has no workers. Waiting" in message
    assert "error: the cluster had no workers for 0.1 s" in message
    assert (toy().run(tmp_path, jobs=1).status == "ok").all()


def test_an_adaptive_cluster_gets_its_workers_from_the_waiting_cells(tmp_path):
    with distributed.LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster:
        cluster.adapt(maximum=1, interval="100ms")
        assert (toy().run(False, scheduler=cluster.scheduler_address).status == "ok").all()


SCHEDULER = f"""
import sys, distributed
cluster = distributed.LocalCluster(n_workers=0, **{LOOPBACK})
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""


def test_a_killed_scheduler_gets_one_message(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    study = [sys.executable, "-m", "studies.eigenvalue_condition", "--quick", "--out", tmp_path]
    with subprocess.Popen([sys.executable, "-c", SCHEDULER], text=True, **pipes) as scheduler:
        address = scheduler.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        with subprocess.Popen([*study, "--scheduler", address], text=True, **pipes) as run:
            assert "no workers" in run.stderr.readline()
            scheduler.kill()
            message = run.communicate(timeout=120)[1]
    assert (run.returncode, "Traceback" in message) == (2, False)
    assert "was lost. Run the same command again to resume." in message
