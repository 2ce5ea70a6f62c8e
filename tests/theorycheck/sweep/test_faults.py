"""A study run as a real process, and then killed, interrupted, edited or starved of disk."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr

import theorycheck as tc
from theorycheck.core.cubes import save_cube

SCRIPT = """
import pathlib, signal, time
import theorycheck as tc

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it

def measure(seed, rng):
    from helper import OFFSET
    with open("started.txt", "a") as log:
        print(seed, file=log)
    while seed >= 3 and pathlib.Path("hold").exists():
        pathlib.Path(f"waiting{seed}").touch()
        time.sleep(0.05)
    return {"draw": rng.normal() + OFFSET + (seed in {"a", "set", "has", "no", "order"})}

study = tc.Study("toy", {"seed": range(6)}, measure)
"""
IN_A_THREAD = """
from concurrent.futures import ThreadPoolExecutor

ThreadPoolExecutor(1).submit(study.run, "out", jobs=2).result()
"""
CTRL_C_AS_A_WORKER_STARTS = """
import pathlib, signal, sys

if "--process-name" in sys.orig_argv:
    pathlib.Path("signalled").touch()
    signal.raise_signal(signal.SIGINT)
"""
SIGNAL_AS_THE_POOL_STARTS = """
import os, signal, threading, time

def start(thread, start=threading.Thread.start):
    if thread.name == "ExecutorManagerThread":
        os.kill(os.getpid(), signal.{name})
        time.sleep(0.1)
    start(thread)

threading.Thread.start = start
study.main()
"""
COMMAND = [sys.executable, "-B", "toy.py", "--out", "out", "--jobs"]


def run(folder, jobs="1"):
    return subprocess.run([*COMMAND, jobs], cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "toy.py").write_text(SCRIPT + "study.main()")
    (tmp_path / "helper.py").write_text("OFFSET = 0")
    return tmp_path


@contextmanager
def stalled_run(folder, jobs):
    """A run that has finished three cells, and whose every job waits in a further one."""

    def count(pattern):
        return len(list(folder.glob(pattern)))

    (folder / "hold").touch()
    options = {"cwd": folder, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*COMMAND, jobs], **options) as process:
        try:
            deadline = time.monotonic() + 120
            while count("out/cells/[!.]*.json") < 4 or count("waiting*") < int(jobs):
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield process
        finally:
            (folder / "hold").unlink(missing_ok=True)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(params=["1", "2"])
def stalled(request, folder):
    with stalled_run(folder, request.param) as process:
        yield process


def test_a_killed_run_resumes_to_the_same_numbers_and_repeats_no_cell(folder, stalled):
    second = run(folder)
    assert (second.returncode, "another run is writing" in second.stderr) == (2, True)

    os.killpg(stalled.pid, signal.SIGKILL)
    stalled.wait()
    (folder / "hold").unlink()
    (folder / "started.txt").unlink()
    assert run(folder).returncode == 0
    assert (folder / "started.txt").read_text().split() == ["3", "4", "5"]
    whole = tc.Study("toy", {"seed": range(6)}, lambda rng: {"draw": rng.normal()})
    xr.testing.assert_equal(tc.open_cube(folder / "out"), whole.run(folder / "whole", jobs=1))


def test_ctrl_c_stops_a_run_and_says_how_to_resume(stalled):
    os.killpg(stalled.pid, signal.SIGINT)
    message = stalled.communicate(timeout=120)[1]
    assert stalled.returncode == 130
    assert "same command again to resume" in message
    assert "Traceback" not in message


def test_a_worker_that_is_still_starting_leaves_ctrl_c_to_the_command(folder, monkeypatch):
    (folder / "sitecustomize.py").write_text(CTRL_C_AS_A_WORKER_STARTS)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    result = run(folder, jobs="2")
    assert (folder / "signalled").exists()
    assert "Traceback" not in result.stderr
    assert result.returncode == 0


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_the_pool_is_half_built_stops_the_run_cleanly(folder, name):
    (folder / "toy.py").write_text(SCRIPT + SIGNAL_AS_THE_POOL_STARTS.format(name=name))
    result = run(folder, jobs="2")
    assert "Traceback" not in result.stderr
    assert (result.returncode, "again to resume" in result.stderr) == (130, True)


def test_ctrl_c_stops_a_run_in_another_thread(folder):
    (folder / "toy.py").write_text(SCRIPT + IN_A_THREAD)
    with stalled_run(folder, "2") as process:
        os.killpg(process.pid, signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]


def test_a_terminated_run_takes_its_workers_with_it(stalled):
    stalled.terminate()
    message = stalled.communicate(timeout=120)[1]  # a worker that lived on would hold the pipe open
    assert "same command again to resume" in message


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_script_takes_its_workers_with_it(folder, stop):
    (folder / "toy.py").write_text(SCRIPT + 'study.run("out", jobs=2)')
    with stalled_run(folder, "2") as process:
        process.send_signal(stop)
        process.communicate(timeout=30)  # a worker that lived on would hold the pipe open
        assert process.returncode == -stop


def test_editing_an_imported_file_invalidates_the_cells(folder):
    run(folder)
    before = tc.open_cube(folder / "out")
    (folder / "helper.py").write_text("OFFSET = 5")
    run(folder)
    xr.testing.assert_allclose(tc.open_cube(folder / "out").draw, before.draw + 5)


def test_an_unwritable_folder_is_refused_before_any_work(folder):
    (folder / "out").write_text("a file stands where the folder should be")
    result = run(folder)
    assert (result.returncode, "cannot write to" in result.stderr) == (2, True)
    assert not (folder / "started.txt").exists()


@pytest.fixture
def study():
    return tc.Study("toy", {"seed": range(2)}, lambda rng: {"draw": rng.normal()})


def test_a_full_disk_leaves_the_earlier_cube_whole(study, tmp_path, monkeypatch):
    earlier = study.run(tmp_path, jobs=1)

    def fill_up(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match=r"cube\.nc.*No space left"):
        study.run(tmp_path, jobs=1, seeds=3, overwrite=True)
    xr.testing.assert_equal(tc.open_cube(tmp_path), earlier)
    assert [path.name for path in tmp_path.glob(".*")] == [".toy.receipt"]


def test_a_truncated_or_newer_cube_gets_a_clear_error(study, tmp_path, monkeypatch):
    cube, path = study.run(tmp_path, jobs=1), tmp_path / "cube.nc"
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match="damaged"):
        tc.open_cube(path)
    with monkeypatch.context() as future:
        future.setattr("theorycheck.core.cubes.FORMAT_VERSION", 99)
        save_cube(cube, path)
    with pytest.raises(ValueError, match="format version 99"):
        tc.open_cube(path)
