import gzip

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from ibex import benchmarks
from ibex.benchmarks import Sine, articles, prepare


@pytest.fixture
def arrays(tmp_path):
    rng = np.random.default_rng(0)
    x, t = rng.dirichlet(np.ones(4), 150), rng.uniform(size=(150, 1))
    surface = Sine.draw(4, "normal", rng)
    rows = np.hstack([x, t, surface.outcome(x, t[:, None])])
    for name, array in {
        "train": rows[:120],
        "test": rows[120:],
        "v_vector": surface.vectors,
    }.items():
        np.save(tmp_path / f"{name}.npy", array)
    return tmp_path


def docword(documents=120):
    """Even documents use the words 1 to 10, and odd ones 11 to 20."""
    rng = np.random.default_rng(0)
    lines = [
        f"{document} {word + 10 * (document % 2)} {rng.integers(1, 9)}"
        for document in range(1, documents + 1)
        for word in range(1, 11)
    ]
    return "\n".join(map(str, [documents, 20, len(lines), *lines])) + "\n"


def test_preparation_ignores_units_and_keeps_the_most_variable_columns():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)) * [1, 9, 0.1, 5])
    x = prepare(table)
    assert np.linalg.norm(x, axis=1) == approx(1)
    assert x.min(axis=0) == approx(0)
    assert prepare(1000 * table + 7) == approx(x)
    assert prepare(table, most_variable=2) == approx(prepare(table[[1, 3]]))


def test_text_gaps_and_constant_columns_are_prepared():
    table = pd.DataFrame({"age": [30, 50, None], "sex": ["f", "m", "f"], "site": 1})
    assert np.isfinite(prepare(table)).all()
    assert prepare(table).shape == (3, 4)
    with pytest.raises(ValueError, match="2 columns that vary"):
        prepare(table[["site"]])


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (benchmarks.news, (500, 129, 1)),
        (benchmarks.icu, (500, 289, 1)),
        (lambda: benchmarks.icu(treatment="two-types"), (500, 129, 2)),
        (benchmarks.genes, (200, 129, 3)),
    ],
)
def test_without_a_file_the_covariates_are_simulated_and_say_so(make, shape):
    benchmark = make()
    assert "simulated" in benchmark.source
    assert benchmark.draw(np.random.default_rng(0)).truth.shape == shape


def test_a_table_is_named_for_its_file_however_it_was_saved(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=list("abc"))
    table.round(4).to_csv(tmp_path / "ward.csv", index=False)
    table.round(4).to_csv(tmp_path / "other.csv", sep=";", decimal=",")
    assert benchmarks.icu(tmp_path / "ward.csv").source == "the 100 rows and 3 columns of ward.csv"
    assert benchmarks.icu(tmp_path / "other.csv").x == approx(
        benchmarks.icu(tmp_path / "ward.csv").x
    )


def test_the_authors_arrays_are_used_as_they_are(arrays):
    problem = benchmarks.news(arrays).draw(np.random.default_rng(0))
    assert np.array_equal(
        np.column_stack([problem.train, problem.y]), np.load(arrays / "train.npy")
    )
    assert np.array_equal(problem.test, np.load(arrays / "test.npy")[:, :4])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "v_vector.npy is missing"),
        (lambda path: path.write_text("text"), "not an array"),
        (lambda path: np.save(path, np.ones((3, 9))), "shapes"),
        (lambda path: np.save(path, np.load(path)[::-1]), "same draw"),
    ],
)
def test_arrays_that_do_not_belong_together_are_refused(arrays, damage, message):
    damage(arrays / "v_vector.npy")
    with pytest.raises(ValueError, match=message):
        benchmarks.news(arrays)


def test_a_constant_scores_its_known_error_on_the_published_news(shared_data):
    problem = benchmarks.news(shared_data / "news_a").draw(np.random.default_rng(0))
    scores = problem.score(np.full(problem.truth.shape, problem.y.mean()))
    assert scores == approx({"root_mise": 5.24, "root_pe": 5.34}, abs=0.005)


def test_the_topic_model_separates_documents_with_different_words(tmp_path):
    path = tmp_path / "docword.tiny.txt.gz"
    path.write_bytes(gzip.compress(docword().encode()))
    x = benchmarks.news(path).x
    assert x.shape == (120, 10)
    assert (x[::2] @ x[::2].T).mean() > 5 * (x[::2] @ x[1::2].T).mean()


def test_the_first_documents_and_words_are_kept_in_parts_of_any_size(tmp_path, monkeypatch):
    (tmp_path / "docword.txt").write_text(docword())
    monkeypatch.setattr(articles, "DOCUMENTS", 30)
    monkeypatch.setattr(articles, "WORDS", 12)
    whole = articles.word_counts(tmp_path / "docword.txt").toarray()
    monkeypatch.setattr(articles, "_LINES_AT_ONCE", 77)
    assert whole.shape == (30, 12)
    assert np.count_nonzero(whole, axis=1).tolist() == [2, 10] * 15
    assert np.array_equal(articles.word_counts(tmp_path / "docword.txt").toarray(), whole)


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", docword()[:-200]], ids=["empty", "csv", "cut"])
def test_a_file_that_is_no_whole_docword_file_is_refused(tmp_path, text):
    (tmp_path / "docword.txt").write_text(text)
    with pytest.raises(ValueError, match="not a whole UCI docword file"):
        benchmarks.news(tmp_path / "docword.txt")
