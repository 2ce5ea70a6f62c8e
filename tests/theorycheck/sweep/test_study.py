import os

import numpy as np
import pytest
import xarray as xr

import theorycheck as tc
from theorycheck.report import Section
from theorycheck.sweep import Study, Variable, along, settings_of

AXES = {"method": ["a", "b"], "size": [1, 2.5], "seed": range(2)}


def measure(size, rng, offset=0.0, log=None):
    if log:
        with open(log, "a") as calls:  # noqa: PTH123
            calls.write(".")
    draw = rng.normal() + np.sum(offset)
    return {
        "draw": draw,
        "word": f"size {size}",
        "parts": along("part", {"up": size, "down": -size}),
    }


def mean_draw(cube):
    return Section("Draws", findings=f"The mean is {float(cube.draw.mean()):.3f}.")


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "calls.txt"
    path.touch()
    return path


def toy(log=None, function=measure, **settings):
    settings = {"log": log and str(log), **settings}
    variables = {"draw": Variable("a normal draw", "kg", "estimated")}
    return Study("toy", AXES, function, [mean_draw], settings=settings, variables=variables)


def test_the_cube_is_labelled_and_stored_whole(tmp_path):
    cube = toy(offset=0.5).run(tmp_path, jobs=1)
    assert cube.parts.dims == ("method", "size", "seed", "part")
    assert (cube.parts.sel(size=2.5, part="down") == -2.5).all()
    assert (cube.word.sel(size=1) == "size 1").all()
    assert cube.draw.attrs == {"long_name": "a normal draw", "units": "kg", "basis": "estimated"}
    assert settings_of(cube)["offset"] == 0.5
    xr.testing.assert_identical(tc.open_cube(tmp_path), cube.assign_attrs(format_version=1))
    assert f"{float(cube.draw.mean()):.3f}" in (tmp_path / "index.html").read_text()


def test_draws_depend_on_the_coordinates_alone_and_methods_are_paired(tmp_path):
    cube = toy().run(tmp_path / "one", jobs=1)
    assert (cube.draw.loc["a"] == cube.draw.loc["b"]).all()
    assert len(np.unique(cube.draw)) == 4
    more = toy().run(tmp_path / "two", jobs=2, seeds=3)
    xr.testing.assert_equal(more.sel(seed=[0, 1]), cube)


def test_a_rerun_repeats_only_damaged_cells(tmp_path, log):
    out = tmp_path / "out"
    first = toy(log).run(out, jobs=1)
    cell = next(path for path in out.glob("cells/*.json") if path.name != "run.json")
    cell.write_bytes(cell.read_bytes()[:40])
    xr.testing.assert_equal(toy(log).run(out, jobs=1), first)
    assert len(log.read_text()) == 8 + 1


@pytest.mark.parametrize("offsets", [(0.0, 1.0), (np.zeros(300), np.eye(300)[150])])
def test_other_settings_or_data_are_never_reused_or_overwritten_unasked(tmp_path, offsets):
    first = toy(offset=offsets[0]).run(tmp_path, jobs=1)
    with pytest.raises(ValueError, match="other settings or data"):
        toy(offset=offsets[1]).run(tmp_path, jobs=1)
    xr.testing.assert_equal(tc.open_cube(tmp_path), first)
    second = toy(offset=offsets[1]).run(tmp_path, jobs=1, overwrite=True)
    xr.testing.assert_allclose(second.draw, first.draw + 1)


def test_a_folder_of_data_counts_by_its_contents(tmp_path):
    (tmp_path / "data").mkdir()
    study = toy(
        function=lambda data: {"draw": float((data / "x").read_text())}, data=tmp_path / "data"
    )
    for value in (1, 5):
        (tmp_path / "data" / "x").write_text(str(value))
        assert (study.run(tmp_path / "out", jobs=1, overwrite=True).draw == value).all()


def test_a_closure_over_another_value_counts_as_other_code(tmp_path):
    for value in (1.0, 2.0):

        def returning(value=value):
            return lambda: {"draw": value}

        assert (toy(function=returning()).run(tmp_path, jobs=1).draw == value).all()


def test_a_folder_with_a_users_files_is_left_alone(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ValueError, match=r"README\.md already exists"):
        toy().run(tmp_path)
    assert os.listdir(tmp_path) == ["README.md"]  # noqa: PTH208


def test_options_name_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy().run(jobs=1)
    toy().run(jobs=1, quick=True, seeds=1)
    assert {path.name for path in tmp_path.glob("reports/*")} == {"toy", "toy-quick-seeds-1"}


def test_a_cube_needs_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube = toy().run(False, jobs=1)
    assert not list(tmp_path.iterdir())
    xr.testing.assert_equal(cube, toy().run(jobs=1))


def test_the_page_opens_with_the_answer_that_the_cube_gives():
    study = Study("toy", AXES, measure, answer=lambda cube: f"There are {cube.draw.size} draws.")
    assert study.page(study.run(False, jobs=1)).lead_sentence == "There are 8 draws."


def test_a_dimension_that_cannot_be_stored_fails_its_cell_and_not_the_save(tmp_path):
    cube = toy(function=lambda: {"draw": along("mg/kg", {1: 2})}).run(tmp_path, jobs=1)
    assert "cannot take 'mg/kg'" in cube.error_message.values.flat[0]


def fails_for_large(size, seed):
    if size > 2 and seed:
        raise RuntimeError("too <large>")
    return {"draw": 1.0}


def dies_for_large(size, seed, method):
    return os._exit(1) if size > 2 and seed and method == "a" else {"draw": 1.0}


def test_a_failed_cell_is_recorded_and_the_others_finish(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        toy(function=fails_for_large).main(["--out", str(tmp_path), "--jobs", "1"])
    cube = tc.open_cube(tmp_path)
    assert ((cube.status == "failed") == cube.draw.isnull()).all()
    assert (cube.error_message.sel(size=2.5, seed=1) == "RuntimeError: too <large>").all()
    page = (tmp_path / "index.html").read_text()
    assert all(words in page for words in ("2 of 8 cells failed", "too &lt;large&gt;", "mean is 1"))
    assert "2 of 8 cells failed" in capsys.readouterr().err


def test_a_cell_that_kills_its_process_fails_alone(tmp_path):
    cube = toy(function=dies_for_large).run(tmp_path, jobs=2)
    assert int(cube.draw.count()) == 7
    assert "died" in cube.error_message.sel({"method": "a", "size": 2.5, "seed": 1}).item()


def test_a_report_is_written_when_every_cell_fails(tmp_path):
    toy(function=lambda: {"status": 1}).run(tmp_path, jobs=1)
    assert "8 of 8 cells failed" in (tmp_path / "README.md").read_text()


def test_render_draws_from_the_cube_alone(tmp_path, log):
    out = tmp_path / "out"
    toy(log).run(out, jobs=1)
    page = (out / "index.html").read_text()
    (out / "index.html").unlink()
    toy(log).render(out)
    assert (out / "index.html").read_text() == page
    assert len(log.read_text()) == 8
    (out / "README.md").write_text("mine")
    with pytest.raises(ValueError, match="already exists"):
        toy(log).render(out)
    assert (out / "README.md").read_text() == "mine"
    with pytest.raises(ValueError, match="holds 'toy', not 'other'"):
        Study("other", AXES, measure).render(out)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({}, "at least one axis"),
        ({"size": []}, "axis 'size' must be a list"),
        ({"size": "abc"}, "axis 'size' must be a list"),
        ({"size": [1, "a"]}, "only numbers or only text"),
        ({"size": [1, 1.0]}, "repeats a value"),
        ({"size": range(10**12)}, "limit is 1,000,000"),
        ({"size": [1], "mg/kg": [1]}, "cannot store an axis named 'mg/kg'"),
        ({"size": [1], 3: [1]}, "cannot store an axis named 3"),
        ({"length": [1]}, "measure takes 'size'"),
    ],
)
def test_a_bad_declaration_is_named(axes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        Study("toy", axes, measure).run(tmp_path)


@pytest.mark.parametrize(
    "arguments", ["--seeds 0", "--jobs x", "--jobs 0", "--unknown", "--render ."]
)
def test_bad_options_exit_with_status_2(arguments, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        toy().main(arguments.split())
    assert capsys.readouterr().err.startswith("error: ")
