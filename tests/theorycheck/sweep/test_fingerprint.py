"""Which edits make finished cells stale, for code in a notebook, a script or a package."""

import importlib
import subprocess
import sys
import types

import pytest

import theorycheck as tc
from theorycheck.sweep import sources
from theorycheck.sweep.fingerprint import code_digest, describe

NOTEBOOK = '''
import dataclasses, functools
import numpy as np
from scipy import stats

@dataclasses.dataclass(frozen=True)
class Rule:
    """A rule."""
    formula: object

    @functools.cached_property
    def offset(self):
        return 10

def scaled(factor):
    return lambda function: functools.wraps(function)(lambda x: factor * function(x))

@functools.cache
def helper(x):
    """Help."""
    return None if x in {"a", "set"} else x + 1

@scaled(2)
def decorated(x):
    return x

SHIFT, LAW = np.array([3]), stats.norm(4)
rules = {"mine": Rule(lambda x: helper(x) + decorated(x) + SHIFT[0] + LAW.mean())}

def measure(rules):
    return {"value": rules["mine"].formula(1) + rules["mine"].offset}
'''
MEANINGFUL = [
    ("x + 1", "x + 2"),
    ("scaled(2)", "scaled(3)"),
    ("array([3])", "array([4])"),
    ("norm(4)", "norm(5)"),
    ("return 10", "return 11"),
    ("+ SHIFT[0]", "+ 1 + SHIFT[0]"),
]


@pytest.fixture
def notebook(monkeypatch):
    def study(source):
        module = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", module)
        exec(source, vars(module))
        return tc.Study("toy", {"seed": [0]}, module.measure, settings={"rules": module.rules})

    return study


def digests(study):
    return describe(study.settings), code_digest(study.measure, study.settings)


@pytest.mark.parametrize("edit", MEANINGFUL)
def test_code_inside_a_setting_counts_with_all_that_it_uses(notebook, edit):
    assert digests(notebook(NOTEBOOK))[1] != digests(notebook(NOTEBOOK.replace(*edit)))[1]


def test_an_edited_formula_is_computed_again_in_the_same_folder_by_workers(notebook, tmp_path):
    assert notebook(NOTEBOOK).run(tmp_path, jobs=2).value.item() == 21
    assert notebook(NOTEBOOK.replace(*MEANINGFUL[0])).run(tmp_path, jobs=2).value.item() == 22


@pytest.mark.parametrize("edit", [("Help.", "Aid."), ('"""Help."""', "# a\n"), ("A rule", "Law")])
def test_words_about_the_code_do_not_count(notebook, edit):
    assert digests(notebook(NOTEBOOK)) == digests(notebook(NOTEBOOK.replace(*edit)))


def test_running_the_code_does_not_change_its_digest(notebook):
    study = notebook(NOTEBOOK)
    before = digests(study)
    study.run(False, jobs=1)
    assert digests(study) == before


def test_a_script_resumes_in_a_new_process_after_its_docstring_is_edited(tmp_path):
    ending = """
from theorycheck.sweep.fingerprint import code_digest, describe
print(describe(rules), code_digest(measure, rules))
"""

    def printed(source):
        (tmp_path / "script.py").write_text(source + ending)
        return subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path)

    assert printed(NOTEBOOK) == printed(NOTEBOOK.replace("Help.", "Aid.\n\n    More."))


@pytest.mark.parametrize("reading", ["REGISTRY", "registered.REGISTRY"])
def test_what_a_program_registers_in_a_module_counts(tmp_path, monkeypatch, request, reading):
    (tmp_path / "registered.py").write_text(
        "import registered\nREGISTRY = {}\n"
        f"def measure():\n    return {{'value': {reading}['mine']()}}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("registered")
    request.addfinalizer(lambda: sys.modules.pop("registered"))
    study = tc.Study("toy", {"seed": [0]}, module.measure)
    for formula in (lambda: 1, lambda: 2):
        module.REGISTRY["mine"] = formula
        assert study.run(tmp_path / "out", jobs=1).value.item() == formula()


@pytest.mark.parametrize(
    ("folder", "metadata", "is_installed"),
    [
        ("target", "elsewhere-1.0.dist-info/RECORD", True),
        ("dist-packages", "elsewhere-1.0.egg-info/SOURCES.txt", True),
        ("checkout", "elsewhere.egg-info/SOURCES.txt", False),
    ],
)
def test_a_library_counts_by_its_version_wherever_it_was_installed(
    tmp_path, monkeypatch, request, folder, metadata, is_installed
):
    record = tmp_path / folder / metadata
    record.parent.mkdir(parents=True)
    record.write_text("elsewhere.py,,\n")
    record.with_name("top_level.txt").write_text("elsewhere\n")
    record.with_name("METADATA").write_text("Name: elsewhere\nVersion: 1.0\n")
    (tmp_path / folder / "elsewhere.py").write_text("x = 1" + " + 1" * 900)
    monkeypatch.syspath_prepend(tmp_path / folder)
    monkeypatch.setattr(sources, "_distributions", lambda: {"elsewhere": ["elsewhere"]})
    request.addfinalizer(sources._version.cache_clear)
    assert sources.is_library("elsewhere") == is_installed
    assert len(sources.Sources("elsewhere").digests()) == 2 - is_installed
