"""What holds for every study."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import theorycheck as tc
from studies.__main__ import all_studies
from theorycheck.report.writing import as_latex

PUBLISHED = Path(__file__).parents[2] / "reports" / "published"
STUDIES = {study.name: study for study in all_studies()}


def test_the_listing_names_every_study_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "studies"]
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    assert [line.split()[0] for line in result.stdout.splitlines()] == list(STUDIES)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"torch", "sklearn", "pandas", "xarray", "scipy", "matplotlib"}


@pytest.fixture(scope="module", params=STUDIES)
def published(request):
    cube = tc.open_cube(PUBLISHED / request.param)
    return request.param, cube, STUDIES[request.param].page(cube).sections


@pytest.fixture
def latex(published):
    return "".join(as_latex(table) for section in published[2] for table in section.tables)


def test_the_published_report_is_complete_and_says_what_its_cube_says(published):
    name, cube, sections = published
    assert (cube.status == "ok").all()
    assert cube.attrs["command"].startswith(f"python -m studies.{name}")
    assert "--quick" not in cube.attrs["command"]
    text = (PUBLISHED / name / "README.md").read_text(encoding="utf-8").replace("\\", "")
    for section in sections:
        assert all(" ".join(finding.split()) in text for finding in section.findings)
        assert all((PUBLISHED / name / f"figures/{c.name}.png").exists() for c in section.charts)


def test_its_latex_has_no_character_beyond_those_that_pdflatex_knows(latex):
    assert {character for character in latex if ord(character) > 255} == set()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_its_latex_compiles_and_fits_the_line(latex, tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(preamble + latex + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "Overfull" not in result.stdout
