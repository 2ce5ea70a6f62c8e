"""What statistical packages, Parquet writers and archivers save."""

import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import feather, parquet

import theorycheck as tc
from theorycheck.tables import open_table, read_roles

NAN = np.nan


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    def save(values, labels):
        path, write = tmp_path / f"t.{request.param}", getattr(pyreadstat, f"write_{request.param}")
        table = pd.DataFrame({"v": values, "other": 9.0}, dtype=float)
        write(table, path, variable_value_labels={"v": labels})
        return path

    return save


def outcome(path, **options):
    return read_roles(open_table(path, **options), required=(), outcome="v")["outcome"].tolist()


@pytest.mark.parametrize(
    ("values", "labels", "numbers"),
    [
        ([0, 1, NAN], {0: "No", 1: "Yes"}, [0, 1, NAN]),
        ([0, 10, 20], {0: "Placebo", 10: "10 mg", 20: "20 mg"}, [0, 10, 20]),
        ([0, 10, 20], {0: "Placebo"}, [0, 10, 20]),
        ([1, 2, 2], {1: "10 mg", 2: "25 mg"}, [10, 25, 25]),
        ([0, 1, 9], {0: "No", 1: "Yes", 9: "Refused"}, [0, 1, NAN]),
        ([3, 9, 12], {9: "Don't know"}, [3, NAN, 12]),
        ([1, 8, 9], {1: "Nie", 9: "Immer"}, [1, 8, 9]),
        ([-2, 0, 2], {-2: "Worse", 0: "Same", 2: "Better"}, [-2, 0, 2]),
        ([40, 70, 99], {99: "99 or older"}, [40, 70, 99]),
        ([0, 1, 2], {0: "Missing teeth", 1: "Unknown cause", 2: "Well"}, [0, 1, 2]),
    ],
)
def test_a_labelled_column_can_be_an_outcome_or_a_dose(labelled, values, labels, numbers):
    path = labelled(values, labels)
    np.testing.assert_array_equal(outcome(path), numbers)
    np.testing.assert_array_equal(tc.read_table(path, numbers="v").v, numbers)


@pytest.mark.parametrize("values", [[1, 5, 9], [0, 8, 9], [2, 3, -1]])
def test_a_labelled_code_in_any_language_is_not_taken_for_data(labelled, values):
    path = labelled(values, {values[-1]: "Verweigert"})
    with pytest.raises(ValueError, match="row 3, which is labelled 'Verweigert'"):
        tc.read_table(path)
    table = tc.read_table(path, missing_codes="verweigert")
    assert (table.v.count(), table.other.count()) == (2, 3)
    with tc.real_values(values[-1]):
        assert outcome(path) == values


def test_a_covariate_keeps_its_labels_and_loses_its_codes(labelled):
    path = labelled([1, 2, 3], {1: "Placebo", 2: "10 mg", 3: "20 mg"})
    assert tc.read_table(path).v.tolist() == ["Placebo", "10 mg", "20 mg"]
    assert tc.read_table(path, text="v", missing_codes=3).v.count() == 2
    with pytest.raises(ValueError, match="'10 mg' in row 2, whose number in the file is another"):
        outcome(path)


def test_a_code_is_found_in_single_precision(tmp_path):
    column = np.array([1.5, 999.9], np.float32)
    pd.DataFrame({"now": column, "once": column.astype(float)}).to_parquet(tmp_path / "t.parquet")
    assert tc.read_table(tmp_path / "t.parquet", missing_codes=999.9).count().tolist() == [1, 1]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_is_cut_short_is_refused(tmp_path, version):
    path, table = (
        tmp_path / "t.xpt",
        pd.DataFrame(np.arange(297.0).reshape(-1, 3), columns=[*"abc"]),
    )
    pyreadstat.write_xport(table, path, file_format_version=version)
    assert tc.read_table(path).values.tolist() == table.values.tolist()
    whole = path.read_bytes()
    for lost in [len(whole) // 2, 80, 160, 1001] + [240] * (version == 8):
        path.write_bytes(whole[:-lost])
        with pytest.raises(ValueError, match="cut short"):
            tc.read_table(path)


@pytest.mark.parametrize("form", ["TIME8", "DTIME11"])
def test_a_duration_may_pass_a_day(tmp_path, form):
    table = pd.DataFrame({"stay": [6 * 3600.0, 30 * 3600, NAN], "age": 40})
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_format={"stay": form})
    stay = read_roles(open_table(tmp_path / "t.sav"), outcome="stay")["outcome"]
    assert stay.tolist() == [0.25, 1.25]


def test_an_old_stata_file_is_read_in_its_encoding(tmp_path):
    as_saved = "Москва".encode("cp1251").decode("latin-1")
    table = pd.DataFrame({"city": [as_saved], "on": pd.Timestamp("2024-04-01")})
    table.to_stata(tmp_path / "t.dta", version=114, write_index=False, convert_dates={"on": "tq"})
    read = tc.read_table(tmp_path / "t.dta", encoding="cp1251")
    assert read.values.tolist() == [["Москва", pd.Timestamp("2024-04-01")]]


@pytest.mark.parametrize("ending", ["parquet", "feather", "csv"])
def test_long_identifiers_stay_apart_beside_a_gap(tmp_path, ending):
    path, ids = tmp_path / f"t.{ending}", [2**60, 2**60 + 1, None]
    if ending == "csv":
        path.write_text(f"id,y\n{ids[0]},1\n{ids[1]},2\n,3\n")
    else:
        write = parquet.write_table if ending == "parquet" else feather.write_feather
        write(pa.table({"id": ids, "y": [1, 2, 3]}), path)
    for text in ((), "id"):
        assert tc.read_table(path, text=text).id.dropna().tolist() == list(map(str, ids[:2]))


def test_a_parquet_folder_has_every_files_columns_and_a_partition_without_a_value(tmp_path):
    parts = {"a": {"y": [1]}, "__HIVE_DEFAULT_PARTITION__": {"y": [2.5], "late": [7]}}
    parts["b"] = {"y": [3], "later": ["x"]}
    for site, columns in parts.items():
        (tmp_path / f"site={site}").mkdir()
        parquet.write_table(pa.table(columns), tmp_path / f"site={site}" / "0.parquet")
    table = tc.read_table(tmp_path).sort_values("y")
    assert table.y.tolist() == [1, 2.5, 3]
    assert table.count().to_dict() == {"y": 3, "site": 2, "late": 1, "later": 1}


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("flag_bits", 1, "encrypted"), ("compress_type", 9, "cannot be unpacked")],
)
def test_an_archive_that_cannot_be_opened_says_so(tmp_path, field, value, message):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
        setattr(archive.getinfo("t.csv"), field, value)
    with pytest.raises(ValueError, match=f"{message}.*Unzip it first"):
        tc.read_table(tmp_path / "t.zip")
