import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx

import theorycheck as tc
from studies.bound_tightness import study

SMALL = replace(
    study,
    quick={"confounding": [0.9], "seed": [0], "rows": 200, "draws": 1000, "certified_rows": 100},
)
MINE = """
import numpy as np
from scipy.stats import poisson
import theorycheck as tc

def halved(law):
    return law.loss_cap * law.tv / 2

def counts(confounding):
    return tc.scenarios.Custom(
        lambda rows, rng: rng.normal(size=(rows, 2)),
        lambda x: poisson(3 * np.exp(confounding * x[:, 0] / 2)),
        lambda x, t: x[:, 0] * t,
        noise=1,
        title="Pills",
        description="A count of pills.",
    )

def mean(x, t, y, rng):
    return lambda x, t: np.full(len(t), y.mean())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("elsewhere")
    command = [sys.executable, "-m", "studies.bound_tightness", "--quick"]
    printed = subprocess.run(command, cwd=home, check=True, capture_output=True, text=True).stdout
    assert printed.strip() == "reports/bound_tightness-quick/index.html"
    return home / "reports" / "bound_tightness-quick"


@pytest.fixture(scope="module")
def cube(folder):
    return tc.open_cube(folder)


def test_the_cube_has_its_documented_shape(cube):
    assert cube.upper_bound.dims == ("scenario", "confounding", "seed", "cap_multiple", "bound")
    assert list(cube.bound) == [*tc.bounds.BOUNDS, *tc.bounds.LOSS_AWARE, *tc.bounds.DISTANCES]
    assert cube[["upper_bound", "refuted", "certified_share"]].notnull().all().to_array().all()
    assert all("basis" in cube[name].attrs for name in cube.drop_vars(["status", "error_message"]))


def test_the_bounds_are_the_formulas_applied_to_the_exact_law(cube):
    cell = cube.sel(scenario="gaussian", confounding=0.8, seed=0, cap_multiple=9)
    gaps = ((cell.upper_bound - cell.factual_error) / cell.loss_cap)[:6]
    assert gaps.values == approx([0.3856, 0.5054, 0.6325, 0.5345, 0.8203, 1.0108], abs=1e-4)


def test_the_gap_grows_with_confounding_and_stays_within_the_bounds(cube):
    gap = cube.counterfactual_error - cube.factual_error
    in_errors = gap / cube.gap_standard_error
    assert (abs(in_errors.sel(confounding=0)) < 4).all()
    assert (in_errors.sel(confounding=0.8) > 8).all()
    assert (abs(gap - cube.exact_gap) / cube.gap_standard_error).max() < 4
    assert not cube.violated.any()
    assert not cube.refuted.where(cube.conditions_hold == 1, 0).any()


def test_theorem_1_applies_only_to_the_most_confounded_gaussian(cube):
    holds = cube.conditions_hold.sel(bound="cs_paper", seed=0, cap_multiple=9).to_series()
    assert holds[holds == 1].index.tolist() == [("gaussian", 0.995), ("lossy_encoder", 0.995)]


def test_the_findings_follow_the_cube(cube):
    assert "broke no bound" in study.sections[2](cube).findings[1]
    broken = cube.assign(violated=cube.violated.where(cube.bound != "pinsker", 1))
    assert "broke “Pinsker” in 16" in study.sections[2](broken).findings[1]


def test_the_report_opens_with_the_tightest_published_bound(cube, folder):
    published = ["cs_paper", "kl_paper", "renyi", *list(tc.bounds.DISTANCES)[:4]]
    best = cube.upper_bound.sel(bound=published, cap_multiple=9).drop_sel(confounding=0)
    title = (tc.bounds.BOUNDS | tc.bounds.LOSS_AWARE | tc.bounds.DISTANCES)[
        best.idxmin("bound").to_series().mode()[0]
    ].title
    report = (folder / "README.md").read_text(encoding="utf-8")
    assert f"**The tightest published bound is “{title}”" in report
    assert "| Wasserstein† | Shalit" in report
    assert (cube.uncapped_dose_only > 0.9 * cube.uncapped_error).all()


def test_the_learnt_encoder_looks_balanced_and_breaks_the_bounds_on_z(cube):
    lossy = cube.sel(scenario="lossy_encoder", confounding=0.5, cap_multiple=3)
    assert (lossy.tv_of_z < lossy.tv / 5).all()
    assert lossy.violated_on_z.sel(bound="total_variation").all()


def test_a_users_objects_reach_the_report_from_the_command_line(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    own = ["--bounds", "mine:halved", "--scenarios", "mine:counts", "--fit", "mine:mean"]
    command = [sys.executable, "-m", "studies.bound_tightness", "--quick", "--seeds", "1", *own]
    subprocess.run([*command, "--out", "out"], cwd=tmp_path, check=True, capture_output=True)
    report = (tmp_path / "out" / "README.md").read_text(encoding="utf-8")
    assert "“halved” is refuted" in report
    assert "Pills: A count of pills." in report


def test_a_users_table_changes_the_real_scenario_alone(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=80), "ward": ["a", "b"] * 40})
    table.loc[::7, "age"] = np.nan
    table.to_csv(tmp_path / "mine.csv", index=False, sep=";", decimal=",")
    own = SMALL.run(tmp_path / "own", quick=True, jobs=1, covariates=tmp_path / "mine.csv")
    usual = SMALL.run(tmp_path / "usual", quick=True, jobs=1)
    assert (own.status == "ok").all()
    xr.testing.assert_equal(own.drop_sel(scenario="real"), usual.drop_sel(scenario="real"))
    assert (own.factual_error != usual.factual_error).sel(scenario="real").all()
    assert "80 rows and 2 columns of mine.csv" in (tmp_path / "own" / "README.md").read_text()


@pytest.mark.parametrize("name", ["icu_covariates.csv", "ihdp_covariates.csv"])
def test_real_tables(name, shared_data, tmp_path):
    cube = SMALL.run(tmp_path, quick=True, jobs=1, covariates=shared_data / name)
    assert (cube.status == "ok").all()
    assert not cube.violated.any()


def test_a_missing_table_exits_with_status_2(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        study.main(["--covariates", str(tmp_path / "absent.csv")])
    assert "absent.csv" in capsys.readouterr().err
