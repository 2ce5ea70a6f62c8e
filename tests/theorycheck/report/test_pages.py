import csv
import io

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from theorycheck.report import Chart, Page, Panel, Section, Table, csv_text

HOSTILE = r"<script>alert(1)</script> $\bad{$ *a* [b](c) | _d_ &amp;"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def draw(ax):
        ax.plot([1, 10], [1, 2], label=HOSTILE)
        ax.set(xlabel=HOSTILE, xscale="log")

    section = Section(
        HOSTILE,
        findings=HOSTILE,
        charts=[Chart("curve", HOSTILE, [Panel(HOSTILE, draw)] * 2)],
        tables=[Table("numbers", "Numbers", [{HOSTILE: HOSTILE, "value": 1 / 3}])],
        method="How it was done.",
    )
    return Page(HOSTILE, ["Why."], [section]).save(tmp_path_factory.mktemp("page")).parent


@pytest.mark.parametrize("name", ["index.html", "README.md"])
def test_text_stays_text(folder, name):
    text = (folder / name).read_text(encoding="utf-8")
    html = MarkdownIt("commonmark").enable("table").render(text) if name == "README.md" else text
    page = BeautifulSoup(html, "html.parser")
    assert not page.select("script, a, em")
    assert [page.find(tag).text for tag in ("h1", "li", "th", "td")] == [HOSTILE] * 4


def test_the_page_is_self_contained(folder):
    page = BeautifulSoup((folder / "index.html").read_text(encoding="utf-8"), "html.parser")
    assert [image["src"][:10] for image in page.find_all("img")] == ["data:image"] * 3
    assert [heading.text for heading in page.find_all("h2")] == ["Background", HOSTILE, "Method"]
    assert (folder / "figures" / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_csv_files_keep_every_digit(folder):
    assert pd.read_csv(folder / "tables" / "numbers.csv")["value"][0] == 1 / 3


def test_formulas_are_disarmed_and_numbers_are_not():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-2.5", None], "n": [-1.0, 2, 3, np.nan]})
    rows = list(csv.reader(io.StringIO(csv_text(frame))))
    assert rows == [["'=name", "n"], ["'=1+1", "-1.0"], ["'@x", "2.0"], ["-2.5", "3.0"], ["", ""]]


def test_a_name_cannot_leave_the_folder(tmp_path):
    page = Page("Title", [], [Section("Part", tables=[Table("../up", "Table", [{"a": 1}])])])
    with pytest.raises(ValueError, match="distinct names"):
        page.save(tmp_path)


def test_a_page_opens_with_one_sentence_one_picture_and_three_findings(tmp_path):
    chart = Chart("line", "It rises", [Panel("", lambda ax: ax.plot([0, 1]))])
    sections = [Section("One", ["a.", "b.", "c."], [chart]), Section("Two", ["d.", "e."])]
    html = Page("Title", ["Why."], sections).save(tmp_path).read_text(encoding="utf-8")
    main = BeautifulSoup(html, "html.parser").main
    assert [part.name for part in main.find_all(recursive=False)[:4]] == ["h1", "p", "figure", "ul"]
    assert [item.text for item in main.find_all("li")] == ["a.", "d.", "b."]
    assert [text.text for text in main.find_all("p")] == ["It rises.", "Why.", "c.", "e."]
    assert len(main.find_all("figure")) == 1
