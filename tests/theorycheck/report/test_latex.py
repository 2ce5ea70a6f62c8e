import pytest

from theorycheck.report import Page, Section, Table
from theorycheck.report.latex import escape


def test_a_saved_page_has_each_table_as_latex(tmp_path):
    rows = [{"method": "a&b", "√MISE": -1.23456}, {"method": "[c]", "√MISE": float("nan")}]
    table = Table("errors", "Errors", rows, "Within 5%.")
    Page("Title", [], [Section("Section", tables=[table])]).save(tmp_path)
    lines = (tmp_path / "tables" / "errors.tex").read_text().splitlines()
    assert lines[2] == r"\caption{Errors. Within 5\%.}"
    assert lines[4:-2] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"method & $\surd$MISE \\",
        r"\midrule",
        r"a\&b & $-$1.23 \\",
        r"{[}c] & -- \\",
        r"\bottomrule",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\input{notes}", r"\textbackslash{}input\{notes\}"),
        ("^^5c $x$ #1 ~", r"\textasciicircum{}\textasciicircum{}5c \$x\$ \#1 \textasciitilde{}"),
        ("two\n\nlines", "two lines"),
        ("DRNet-HSIC 2.0e-07", "DRNet-HSIC 2.0e-07"),
    ],
)
def test_text_stays_text(text, expected):
    assert escape(text) == expected
