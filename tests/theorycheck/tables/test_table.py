import gzip
import shutil

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import theorycheck as tc
from theorycheck.report import csv_text
from theorycheck.tables import delimited, drop_incomplete, open_table, read_roles, real_values

CLEAN = pd.DataFrame(
    {
        "dose": [1.5, 0.25, 1200.75, -3.0],
        "body_weight": [70.0, np.nan, 1234.0, 55.0],
        "city": ["Zürich", "None", "Köln, Süd", "Zürich"],
    }
)
COMMAS = CLEAN.to_csv(index=False)
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",")
SAVED = {
    "plain": COMMAS.encode(),
    "semicolons": SEMICOLONS.encode(),
    "tabs in UTF-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=",").encode(),
    "thousands points": SEMICOLONS.replace("1234,0", "1.234").replace("1200", "1.200").encode(),
    "byte-order mark": COMMAS.encode("utf-8-sig"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "carriage returns": COMMAS.replace("\n", "\r").encode(),
    "title": f"Trial 7, final export\n\n{SEMICOLONS}".encode(),
    "padded title": f"Trial 7,,\nExported:,today,\n{COMMAS}".encode(),
    "title as wide as the table": f"By Ann, Bo, and Cy\n\n{COMMAS}".encode(),
    "blank rows": COMMAS.replace("\n", "\n,,\n\n").encode(),
    "footer": f"{COMMAS}\nSource: the registry\n".encode(),
    "other names": COMMAS.replace("dose,body_weight", " DOSE ,Body Weight").encode(),
    "row index": CLEAN.to_csv().encode(),
    "R's row names": ("dose,body_weight,city\n" + CLEAN.to_csv(header=False)).encode(),
    "R's write.table": '"dose" "body_weight" "city"\n'
    + CLEAN.rename(index=str).to_csv(header=False, sep=" ", quoting=2).replace('""', "NA"),
    "text row names": "dose\tbody_weight\tcity\n"
    + CLEAN.set_axis(list("abcd")).to_csv(header=False, sep="\t"),
    "our own output": csv_text(CLEAN, decimal=","),
    "spelt gap": CLEAN.to_csv(index=False, na_rep="NA").encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_clean(path):
    table = tc.read_table(path, list(CLEAN)).reset_index(drop=True)
    assert_frame_equal(table, CLEAN)
    assert tc.read_table(path).shape == CLEAN.shape


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("large", [0, 10**6], ids=["large", "small"])
def test_text_as_people_save_it_gives_the_clean_table(saved, way, large, monkeypatch):
    monkeypatch.setattr("theorycheck.tables.formats._LARGE_BYTES", large)
    assert_clean(saved(SAVED[way]))


def test_other_formats_give_the_clean_table(tmp_path, saved):
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    CLEAN.to_parquet(tmp_path / "t.parquet")
    CLEAN.to_stata(tmp_path / "t.DTA", write_index=False, version=118)
    saved(gzip.compress(COMMAS.encode()), "t.csv.gz")
    CLEAN.to_parquet(tmp_path / "t.parquet.gz", compression="gzip")
    CLEAN.to_feather(tmp_path / "t.feather")
    CLEAN.to_csv(tmp_path / "t.csv.zip", index=False)
    pyreadstat.write_sav(CLEAN, tmp_path / "t.sav")
    pyreadstat.write_xport(CLEAN, tmp_path / "t.xpt")
    (tmp_path / "parts").mkdir()
    shutil.copy(tmp_path / "t.parquet", tmp_path / "parts" / "0.parquet")
    for path in tmp_path.iterdir():
        assert_clean(path)
    assert tc.read_table(tmp_path / "t.xlsx").index.tolist() == [4, 5, 6, 7]


def test_a_workbook_with_a_cover_and_numbers_typed_as_text(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Hello"]}).to_excel(book, sheet_name="Cover", index=False)
        typed = pd.DataFrame({"a": ["1,5", "2,25"], "b": ["1.234", "7"], "c": [1.234, 7.0]})
        typed.to_excel(book, sheet_name="Data", index=False)
    assert tc.read_table(path).iloc[0].tolist() == [1.5, 1234, 1.234]
    assert list(tc.read_table(path, sheet="Cover")) == ["Read me"]
    with pytest.raises(ValueError, match="no sheet 'Dat'"):
        tc.read_table(path, sheet="Dat")


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=8), st.sampled_from([",.", ";,", "\t,"]))
def test_numbers_come_back_exactly(tmp_path_factory, values, marks):
    path = tmp_path_factory.mktemp("numbers") / "t.csv"
    pd.DataFrame({"a": values, "b": 0.5}).to_csv(path, index=False, sep=marks[0], decimal=marks[1])
    with tc.real_values(*values):
        assert tc.read_table(path)["a"].tolist() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "5.5 %"], [0.12, 0.055]),
        (["$1.5", "-$3"], [1.5, -3]),
        (["5 mg", "10 mg"], [5, 10]),
        (["2.5mg", "0"], [2.5, 0]),
        (["13JAN2023", "44940"], [pd.Timestamp(2023, 1, 13), pd.Timestamp(2023, 1, 14)]),
        (["(1.5)", "2.5-", "１２"], [-1.5, -2.5, 12]),
        (["(1)", "(2)"], ["(1)", "(2)"]),
        (["TRUE", "false"], [1, 0]),
        (["−2", "1\u00a0000"], [-2, 1000]),
        (["1st", "2nd"], ["1st", "2nd"]),
        (["31.01.2024", "01.02.2024"], [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1)]),
        (["1/31/2024", "2024-02-01"], [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1)]),
    ],
)
def test_spellings_of_values(saved, cells, expected):
    path = saved("a,b\n" + "".join(f"{cell},1\n" for cell in cells))
    assert tc.read_table(path)["a"].tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\na,b\n1,2\n\nhigh,3\n4,5\n", "column 'a' has 'high' in row 6"),
        ("a,b\n" + "none,1\n" * 9 + "1,1\n2,1\n3,1\n", "column 'a' has 'none' in row 2"),
        ("a,b\n5 mg,1\n6 mg,1\n1 g,1\n", "'1 g' in row 4"),
        ("a,b\n1,2\ninf,3\n", "'inf' in row 3, which is not finite"),
        ("a;b\n1.234;2\n5;6\n", "'1.234' in row 2.*decimals or thousands"),
        ("a,b\n01/02/2024,2\n", "day or the month first"),
        ("a,b\n1,2\n1,5,2\n3,4\n", "row 3 has 3 cells"),
        ('a,b\n1,2\n3,"x\n4,5\n', "row 3 has a misplaced or unclosed quote"),
        ("id,b\nx,2\ny,3\nTotal,5\n", r"row 4 \('Total'\) summarises"),
        ("1.5,2\n3,4\n", "row 1 holds numbers"),
        ("a,a\n1,2\n", "could mean"),
        ("a,b\n", "no rows"),
        ("", "empty"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(ValueError, match=message):
        tc.read_table(saved(content))


@pytest.mark.parametrize(
    "name",
    [
        "t.xlsx",
        "t.parquet",
        "t.dta",
        "t.csv.gz",
        "t.bin",
        "t.sav",
        "t.sas7bdat",
        "t.zip",
        "t.npy",
        "t.feather",
    ],
)
def test_a_damaged_file_is_named(saved, name):
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        tc.read_table(saved(b"PK\0\0 not what it claims", name))


def test_only_the_columns_asked_for_must_be_sound(saved):
    path = saved("a,b\n1,1\n2,2\n3,3+\n")
    assert tc.read_table(path, "a")["a"].tolist() == [1, 2, 3]
    assert tc.read_table(path, text="B")["b"].tolist() == ["1", "2", "3+"]


def test_names_patterns_and_roles(saved):
    file = open_table(saved("id,Gene_1,gene 2,general,dose [mg]\n007,1,2,3,4\n"))
    assert list(file.read(["DOSE [MG]", "gene_*"])) == ["DOSE [MG]", "Gene_1", "gene 2"]
    assert file.cells["id"].tolist() == ["007"]
    assert file.match(x=["gene_?"], y=None) == {"x": ["Gene_1", "gene 2"], "y": []}
    with pytest.raises(ValueError, match="'general' is named both as outcome and as covariates"):
        file.match(outcome="general", covariates=["gen*"])
    with pytest.raises(ValueError, match="Did you mean 'general'"):
        file.read("genral")


def test_incomplete_rows_are_dropped_and_counted(saved):
    table = tc.read_table(saved("t,y,x\n1,2,\n,2,3\nNA,NA,NA\n4,5,6\n"))
    kept, count = drop_incomplete(table, ["t", "y"])
    assert kept.index.tolist() == [2, 5]
    assert (count.read, count.dropped, count.missing) == (4, 2, {"t": 2, "y": 1})
    with pytest.raises(ValueError, match="no row has a value"):
        drop_incomplete(table.loc[[3]], ["t"])


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ihdp_covariates.csv", (747, 29)),
        ("icu_covariates.csv", (5735, 33)),
        ("gene_covariates.csv.gz", (414, 3833)),
    ],
)
def test_real_tables(shared_data, name, shape):
    assert tc.read_table(shared_data / name).shape == shape


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("Mean,2,3,\nSD,1,1,", "'Mean'.*summarises"),
        (",Total,6,", "'Total'.*summarises"),
        ("c,3,4,31/01/65", "century is unclear"),
    ],
)
def test_summary_rows_and_unclear_centuries_are_named(tmp_path, ending, message):
    path = tmp_path / "table.csv"
    path.write_text(f"id,dose,y,born\na,1,2,28/02/80\nb,2,3,15/03/91\n{ending}\n")
    with pytest.raises(ValueError, match=message):
        tc.read_table(path)


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_the_header_of_savetxt_loses_no_column(tmp_path, separator):
    header = separator.join(["z1", "z2", "dose"])
    np.savetxt(tmp_path / "z.txt", np.eye(3), delimiter=separator, header=header)
    assert tc.read_table(tmp_path / "z.txt", "z*").to_dict("list") == {
        "z1": [1, 0, 0],
        "z2": [0, 1, 0],
    }


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        CLEAN[::-1].add_prefix("old ").to_excel(book, sheet_name="Old", index=False)
        CLEAN.to_excel(book, sheet_name="New", index=False)
        book.book.active, book.sheets["Old"].sheet_state = 1, "hidden"
    assert_clean(tmp_path / "book.xlsx")
    assert "old dose" in tc.read_table(tmp_path / "book.xlsx", sheet="Old")


@pytest.mark.parametrize(
    ("encoding", "name", "label"),
    [("cp1251", "доза", "Москва"), ("cp1250", "dávka č", "Łódź"), ("shift_jis", "用量", "東京、")],
)
def test_another_encoding_is_asked_for_and_then_read(saved, encoding, name, label):
    path = saved(f"{name},city\n1,{label}\n".encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        tc.read_table(path, name)
    assert tc.read_table(path, [name, "city"], encoding=encoding).values.tolist() == [[1, label]]
    with pytest.raises(ValueError, match="unknown encoding"):
        tc.read_table(path, encoding="latin-99")


def test_stata_labels_may_be_shared_or_partial(tmp_path):
    labels = {"smokes": {1: "yes", 2: "yes", 3: "no"}, "age": {90: "90 or older"}}
    table = pd.DataFrame({"smokes": [1, 2, 3], "age": [30, 40, 90]})
    table.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    read = tc.read_table(tmp_path / "t.dta").to_dict("list")
    assert read == {"smokes": ["yes", "yes", "no"], "age": [30, 40, 90]}


def test_lists_and_matrices_are_several_columns(tmp_path):
    z = np.arange(6.0).reshape(3, 2)
    pd.DataFrame({"z": list(z), "dose": 1}).to_parquet(tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", z=z, dose=np.ones(3))
    np.save(tmp_path / "t.npy", z)
    for name, columns in [("t.parquet", "z"), ("t.npz", "z*"), ("t.npy", "x?")]:
        assert tc.read_table(tmp_path / name, columns).values.tolist() == z.tolist()


def test_missing_codes_and_categories_can_be_declared(saved):
    path = saved("y;site\n1,5;1\n-999,0;2\n-999;Refused\n2;-999\n")
    with pytest.raises(ValueError, match="column 'y' has -999 in 2 rows"):
        tc.read_table(path, "y")
    with real_values(-999):
        assert tc.read_table(path, "y").y.min() == -999
    table = tc.read_table(path, missing_codes=[-999, "refused"], categorical="SITE")
    assert table.y.dropna().tolist() == [1.5, 2]
    assert table.site.cat.categories.tolist() == ["1", "2"]


def test_numbers_survive_being_written_and_read_again(saved):
    cells = pd.DataFrame({"a": ["-3,783.0", "2"], "b": ["-5%", "+1%"], "c": ["-5 mg", "1 mg"]})
    text = csv_text(cells.assign(d=["-2+3", "+ve"]))
    assert "\"-3,783.0\",-5%,'-5 mg,'-2+3" in text
    assert tc.read_table(saved(text)).values.tolist()[0] == [-3783, -0.05, -5, "-2+3"]


def test_roles_are_read_in_the_rows_that_have_what_is_required(saved):
    file = open_table(saved("t,y,site,z\n1,2,01,5\n,2,02,oops\n3,4,03,6\n4,,,7\n"))
    data = read_roles(file, treatment="t", outcome="y", covariates=["site", "z"], groups="site")
    assert data["covariates"].values.tolist() == [[1, 5], [3, 6]]
    assert (data["groups"].tolist(), data["weights"], data.count.dropped) == (["01", "03"], None, 2)
    assert read_roles(file, treatment="t", groups="site")["groups"].count() == 2
    with pytest.raises(ValueError, match="'site' has no value in row 5"):
        read_roles(file, treatment="t", weights="site")
    with pytest.raises(ValueError, match="both as outcome and as groups"):
        read_roles(file, outcome="y", groups="y")


@pytest.mark.parametrize(
    "late",
    [b"", b"\n3,4\n", b",\n3,4\n", b"3\n", b'3,"x\n4,5\n', b"3,4,5\n", b"3,\xe9\n", b"Note,\n"],
)
def test_the_quick_parser_takes_only_a_plain_grid(saved, late):
    content = b"a,b\n" + b"007,2.5\n" * 300 + late
    quick = delimited.read_plain(saved(content))
    assert (quick is None) == bool(late)
    if quick:
        assert_frame_equal(quick[0].frame(), delimited.read_delimited(content, None)[0].frame())


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b\nmg,kg\n1,2\n3,4\n", "units, delete it"), ("a,b\n1,2\n3,x\0\n", "NUL .* line 3")],
)
def test_a_row_of_units_or_a_stray_nul_is_named(saved, text, message):
    with pytest.raises(ValueError, match=message):
        tc.read_table(saved(text))


@pytest.mark.parametrize(
    "late", ["NA", "", " 7", "n/a", "1e400", "oops", "TRUE", "-999", "1,5", "9007199254740993"]
)
@pytest.mark.parametrize("early", ["2.5", "NA", "north", "true"])
def test_the_quick_ways_to_read_a_column_agree_with_the_general_one(
    saved, monkeypatch, early, late
):
    path = saved("a,b\n" + f"1,{early}\n" * 2000 + f'2,"{late}"\n3,{early}\n')

    def read():
        try:
            return tc.read_table(path).to_csv(), tc.read_table(path).dtypes.tolist()
        except ValueError as error:
            return str(error)

    quick = read()
    for name in ("values.plain_numbers", "values._plain_words"):
        monkeypatch.setattr(f"theorycheck.tables.{name}", lambda _: None)
    monkeypatch.setattr("theorycheck.tables.formats.read_plain", lambda _: None)
    assert quick == read()


def test_short_columns_that_are_cast_together_keep_their_own_values(saved):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 250)).round(3)).add_prefix("x")
    table = table.mask(rng.random(table.shape) < 0.01).assign(x150="Zurich")
    table.loc[299, "x150"] = "Zürich"  # the file's only byte beyond ASCII
    for encoding in ("utf-8", "cp1252"):
        path = saved(table.to_csv(index=False).encode(encoding))
        read = tc.read_table(path, table.columns[::-1]).reset_index(drop=True)
        assert_frame_equal(read[table.columns], table, check_dtype=False)
