import signal
import stat
import subprocess
import sys

import pytest

from theorycheck.core import outputs as module
from theorycheck.core.outputs import Outputs


def write(folder, text, maker="job", **options):
    with Outputs(folder, maker, ["*.txt"], **options).writing() as scratch:
        for name in ("a.txt", "b.txt"):
            (scratch / name).write_text(text)


def held(folder):
    return [path.read_text() for path in sorted(folder.glob("*.txt"))]


def test_a_command_replaces_its_own_files_and_keeps_their_permissions(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "a.txt").chmod(0o600)
    write(tmp_path, "new")
    assert held(tmp_path) == ["new", "new"]
    assert stat.S_IMODE((tmp_path / "a.txt").stat().st_mode) == 0o600


@pytest.mark.parametrize("change", [{"maker": "other"}, {"keep_own": True}, "edited"], ids=str)
def test_any_other_file_needs_overwrite(tmp_path, change):
    write(tmp_path, "old")
    if change == "edited":
        (tmp_path / "b.txt").write_text("mine")
    options = {} if change == "edited" else change
    with pytest.raises(ValueError, match="--overwrite"):
        write(tmp_path, "new", **options)
    assert "new" not in held(tmp_path)
    write(tmp_path, "new", overwrite=True, **options)
    assert held(tmp_path) == ["new", "new"]


def test_not_even_overwrite_replaces_an_input_or_a_read_only_file(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "link").symlink_to(tmp_path / "a.txt")
    with pytest.raises(ValueError, match="replace an input"):
        write(tmp_path, "new", overwrite=True, inputs=[tmp_path / "link"])
    (tmp_path / "b.txt").chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        write(tmp_path, "new", overwrite=True)
    assert held(tmp_path) == ["old", "old"]


def test_an_interrupted_command_leaves_the_earlier_files(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(KeyboardInterrupt), Outputs(tmp_path, "job", []).writing() as scratch:
        (scratch / "a.txt").write_text("new")
        raise KeyboardInterrupt
    assert held(tmp_path) == ["old", "old"]
    assert not scratch.exists()


def test_ctrl_c_between_two_moves_waits_for_the_second(tmp_path, monkeypatch, request):
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def replace_and_stop(path, target, replace=module.replace):
        replace(path, target)
        if held(tmp_path).count("new") == 1:
            signal.raise_signal(signal.SIGINT)

    write(tmp_path, "old")
    monkeypatch.setattr(module, "replace", replace_and_stop)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "new")
    assert held(tmp_path) == ["new", "new"]


def test_a_damaged_receipt_vouches_for_nothing(tmp_path):
    write(tmp_path, "old")
    (tmp_path / ".job.receipt").write_bytes(b"\xff\xfe\x00")
    with pytest.raises(ValueError, match="--overwrite"):
        write(tmp_path, "new")
    write(tmp_path, "new", overwrite=True)
    assert held(tmp_path) == ["new", "new"]


def test_what_a_killed_command_left_is_cleared_and_a_running_ones_work_is_not(tmp_path):
    dying = (
        "import os, pathlib, sys; from theorycheck.core.outputs import Outputs\n"
        "with Outputs(pathlib.Path(sys.argv[1]), 'job', []).writing(): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", dying, tmp_path], check=False).returncode == 9
    assert list(tmp_path.glob(".writing-*"))
    with Outputs(tmp_path, "other", []).writing() as running:
        write(tmp_path, "new")
        assert running.exists()
    assert not list(tmp_path.glob(".writing-*"))
