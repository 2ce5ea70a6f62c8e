"""What holds for every study."""

import subprocess
import sys
from pathlib import Path

import pytest

import theorycheck as tc
from studies.__main__ import all_studies
from theorycheck.sweep.summary import study_page

PUBLISHED = Path(__file__).parents[2] / "reports" / "published"
STUDIES = {study.name: study for study in all_studies()}


def test_the_listing_names_every_study_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "studies"]
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    assert [line.split()[0] for line in result.stdout.splitlines()] == list(STUDIES)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"torch", "sklearn", "pandas", "xarray", "scipy", "matplotlib"}


@pytest.mark.parametrize("name", STUDIES)
def test_the_published_report_is_complete_and_says_what_its_cube_says(name):
    cube = tc.open_cube(PUBLISHED / name)
    assert (cube.status == "ok").all()
    assert cube.attrs["command"].startswith(f"python -m studies.{name}")
    assert "--quick" not in cube.attrs["command"]
    text = (PUBLISHED / name / "README.md").read_text(encoding="utf-8").replace("\\", "")
    for section in study_page(STUDIES[name], cube).sections:
        assert all(" ".join(finding.split()) in text for finding in section.findings)
        assert all((PUBLISHED / name / f"figures/{c.name}.png").exists() for c in section.charts)
