"""`make install`, with stand-ins for the interpreters."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")

# It passes or fails every check of its version, and a venv that it makes is a copy of itself.
PYTHON = """#!/bin/sh
case "$*" in
*venv*--clear*) rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python ;;
*venv*) mkdir -p .venv/bin; cp -n "$0" .venv/bin/python ;;
*) exit {status} ;;
esac
"""


def install(folder, name, status):
    python = folder / name
    python.write_text(PYTHON.format(status=status))
    python.chmod(0o755)
    return subprocess.run(["make", "install", f"PYTHON={python}"], cwd=folder).returncode


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
def test_make_recovers_from_an_environment_of_too_old_a_python(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    assert install(tmp_path, "old", status=1) != 0
    (tmp_path / ".venv" / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(tmp_path / "old", tmp_path / ".venv" / "bin" / "python")
    assert install(tmp_path, "new", status=0) == 0
