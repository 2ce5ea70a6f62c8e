"""docs/tutorials/curve.md, run as it is written."""

import contextlib
import io
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from ibex import load
from ibex.analysis.files import read_observations
from ibex.cli import main as ibex
from theorycheck.cli import main as theorycheck
from theorycheck.tables import open_table

PAGE = (Path(__file__).parents[2] / "docs/tutorials/curve.md").read_text(encoding="utf-8")
COVARIATES = re.search(r"--covariates (.*) \\", PAGE)[1].split()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, assert_shows):
    pytest.importorskip("causaldata")
    folder = tmp_path_factory.mktemp("walkthrough")
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        for language, block in re.findall(r"```(python|sh)\n(.*?)```", PAGE, re.DOTALL):
            if language == "python":
                exec(block, {})
            else:
                for command in block.replace("\\\n", "").splitlines():
                    program, *arguments = shlex.split(command)
                    assert {"ibex": ibex, "theorycheck": theorycheck}[program](arguments) == 0
    assert_shows(PAGE, printed.getvalue())
    return folder


def observations(path):
    roles = {"treatment": "smkintensity82_71", "outcome": "wt82_71", "covariates": COVARIATES}
    return read_observations(open_table(path), **roles).with_outcomes


def test_the_curves_are_those_in_the_docs_and_agree_with_the_published_one(folder):
    curve = pd.read_csv(folder / "smoking" / "average_curve.csv").set_index("dose")
    rows = [line.strip("|").split("|") for line in re.findall(r"^\| [-−\d].*", PAGE, re.MULTILINE)]
    assert len(rows) == 5
    for cells in rows:
        dose, published, *shown = (float(cell.replace("−", "-")) for cell in cells)
        assert curve.loc[dose, ["estimate", "lower", "upper"]].tolist() == approx(shown, abs=0.05)
        assert curve.lower[dose] < published < curve.upper[dose]


def test_a_light_smoker_cannot_cut_down_by_twenty(folder):
    predictions = pd.read_csv(folder / "predictions.csv")
    assert predictions.seqn.equals(pd.read_csv(folder / "nhefs.csv").seqn)
    assert not predictions["supported_at_-20"][predictions.smokeintensity < 20].any()
    assert predictions["supported_at_0"].mean() > 0.95


def test_the_stata_file_gives_the_model_the_same_rows(folder):
    text, stata = observations(folder / "nhefs.csv"), observations(folder / "nhefs.dta")
    assert text.count.used == stata.count.used == 1162
    assert stata.table.values == approx(text.table.values, rel=1e-6)
    assert stata.y.values == approx(text.y.values, rel=1e-6)
    unseen = load(folder / "smoking-model").unseen_rows(stata.table, stata.y)
    assert sum(map(len, unseen)) == 1162


def test_the_published_csv_and_stata_files_hold_the_same_rows(shared_data):
    text, stata = (observations(shared_data / f"nhefs.{kind}") for kind in ("csv", "dta"))
    assert text.count.dropped == stata.count.dropped == 63
    assert stata.table.values == approx(text.table.values, rel=1e-6)
    assert stata.y.values == approx(text.y.values, abs=1e-5)
