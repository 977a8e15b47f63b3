import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hushnet.coordinator.readers.observations import read_observations
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.errors import InputError

CLEAN = """day,site,heat,load
2024-01-01,Cork,12.5,1520.25
2024-01-01,Málaga,,310
2024-01-02,Cork,-1.125,12710
2024-01-02,Málaga,16,990.75
"""
VALUES = [[12.5, 1520.25], [np.nan, 310], [-1.125, 12710], [16, 990.75]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **keys):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_observations(TableProblem(**{"path": path, "target": "load"} | keys))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n  \n,,,\n"),
        CLEAN.replace(",,", ",n/a,").replace(",", ", "),
        "\n" + CLEAN.replace(",,", ",NaN,").replace(",", "   "),
        CLEAN.replace("site,heat,load", "Site,HEAT ,Load"),
        CLEAN.replace("1520.25", '"1,520.25"').replace("12710", '"12,710"'),
        CLEAN.replace("-1.125", "−1.125e0"),
        CLEAN.replace("2024-01-02", '"Tuesday,\nwet"'),
        CLEAN.replace("\n", ",\n").replace("load,", "load"),
        "Load\nExported,3 May\n\n" + CLEAN,
        "load,,,\n,,,\n" + CLEAN,
        "# " + CLEAN + "# end\n# 2024-01-03,Cork,1,2\n",
        EUROPEAN,
        EUROPEAN.encode("cp1252"),
        "sep=;\n" + EUROPEAN.replace("\n", ";;\r\n") + ";;;;;\r\n" * 3,
        EUROPEAN.replace("1520", "1.520").replace("12710", "12.710"),
        EUROPEAN.replace("1520", "1\xa0520"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    table = read(content, site="site")
    assert_array_equal(table.values, VALUES)
    assert (table.sites, list(table.site)) == (["Cork", "Málaga"], [0, 1, 0, 1])
    assert (table.rows, table.missing_values, table.unused_columns) == (4, 1, ["day"])


def test_parquet_and_a_file_without_a_header(read):
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["day"]).set_axis([5, 3, 8, 1])
    assert_array_equal(read(frame.to_parquet(), "table.parquet").values, VALUES)
    bare = CLEAN.split("\n", 1)[1]
    with pytest.raises(InputError, match="columns = "):
        read(bare)
    assert_array_equal(read(bare, columns=["day", "site", "heat", "load"]).values, VALUES)


@pytest.mark.parametrize(
    ("content", "message", "keys"),
    [
        (CLEAN + "Total,,27.375,15531\n", "line 6 looks like a row of totals", {"skip_lines": [6]}),
        (CLEAN + ",,27.375,15531\n", "row of totals", {"skip_lines": [6]}),
        (CLEAN.replace("load\n", "load\n,,°C,kW\n"), "line 2, column 'heat'", {"skip_lines": [2]}),
        (CLEAN.replace(",,", ",-200,"), r"missing = \[-200\]", {"missing": [-200]}),
        (CLEAN.replace(",,", ",ERR,"), "line 3, column 'heat': 'ERR'", {"missing": ["err"]}),
        (CLEAN.replace(",,", ",inf,"), "line 3", {"missing": ["inf"]}),
        (CLEAN.replace(",,", ","), "line 3: .* has 3 values", None),
        (CLEAN.replace(".", ","), "separator", None),
        (CLEAN.replace(",310", ',"310'), "quote is left open", None),
        (CLEAN.replace("12.5", '"12,5"'), "line 2, column 'heat': '12,5'", None),
        (CLEAN.replace("day", "Heat").replace("heat", "HEAT"), "several columns", None),
        (CLEAN.replace("load", "power"), "no column 'load'.*'power'", None),
        ("2023-12-31,Cork,1,2\n" + CLEAN, "line 1 .* above the header", {"skip_lines": [1]}),
        (CLEAN.split("\n")[0], "no rows", None),
        (b"\x89\xff\x00\x01", "not text", None),
    ],
)
def test_a_doubtful_table_names_the_cause(read, content, message, keys):
    with pytest.raises(InputError, match=message):
        read(content, features=["heat"])
    if keys:
        assert_array_equal(read(content, **keys).values, VALUES)


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_three_digits_after_a_mark_may_be_thousands(read, mark, other):
    content = f"heat;load\n1;1{mark}234\n2;7\n"
    with pytest.raises(InputError, match="Set decimal"):
        read(content)
    assert read(content, decimal=mark).values[0, 1] == 1.234
    assert read(content, decimal=other).values[0, 1] == 1234


def test_a_late_odd_cell_and_a_decimal_site_keep_their_meaning(read):
    content = "site;heat;load\n" + "1,50;2,5;1,234\n" * 30
    table = read(content, site="site")
    assert (table.sites, table.values[-1].tolist()) == (["1,50"], [2.5, 1.234])
    assert read(content + "1,50;1.200,5;3\n", site="site").values[-1, 0] == 1200.5
    with pytest.raises(InputError, match="line 32, column 'heat': 'warm'"):
        read(content + "1,50;warm;3\n", site="site")


def test_a_row_that_mentions_the_target_is_not_the_header(read):
    assert read(",kind,heat,load\n0,load,1,2\n1,load,3,5\n").values.tolist() == [[1, 2], [3, 5]]


def test_an_extreme_reading_can_be_declared_real(read):
    assert read(CLEAN.replace(",,", ",-200,"), missing=[]).values[1, 0] == -200


def test_lags_stay_within_a_site(read):
    table = read(CLEAN, site="site", features=["load[-1]"])
    assert_array_equal(table.values[:, 0], [np.nan, np.nan, 1520.25, 310])
    assert list(table.too_early) == [True, True, False, False]
    with pytest.raises(InputError, match="also a feature"):
        read(CLEAN, features=["LOAD"])


def test_a_wide_table_has_a_column_for_each_site(read):
    table = read(
        "sun v_a v_b\n1 10 20\n2 11 21\n",
        sites=["a", "b"],
        target="v_{site}",
        features=["v_{site}[-1]", "sun"],
    )
    assert_array_equal(table.values, [[np.nan, 1, 10], [10, 2, 11], [np.nan, 1, 20], [20, 2, 21]])
    assert (list(table.site), table.rows) == ([0, 0, 1, 1], 2)


@pytest.mark.parametrize(
    ("yes", "no", "positive"),
    [("1", "0", None), ("+1.0", "-1", None), ("TRUE", "false", None), ("Spam", "ham", "spam")],
)
def test_classes(read, yes, no, positive):
    table = read(f"heat,load\n1,{no}\n2,{yes}\n3,\n", loss="logistic", positive=positive)
    assert_array_equal(table.values[:, 1], [0, 1, np.nan])


@pytest.mark.parametrize("positive", [None, "3"])
def test_an_unknown_positive_class_is_not_guessed(read, positive):
    with pytest.raises(InputError, match="Set positive"):
        read("heat,load\n1,1\n2,2\n", loss="logistic", positive=positive)


def test_a_missing_code_in_quotes_matches_every_spelling_of_its_number(read):
    found = read("heat;load\n-200;1,5\n-200,0;2\n7;3\n", missing=["-200"])
    assert_array_equal(found.values[:, 0], [np.nan, np.nan, 7])
    assert found.missing == {"heat": 2}


@pytest.mark.parametrize("separator", ["tab", "\\t", "\t"])
def test_keys_as_they_are_typed_after_set(read, separator):
    keys = {"target": 2021, "features": 2020, "missing": -1, "skip_lines": 2}
    found = read("2020\t2021\nkW\tkW\n1\t2\n-1\t4\n", separator=separator, **keys)
    assert_array_equal(found.values, [[1, 2], [np.nan, 4]])


@pytest.mark.parametrize("separator", ["^", "\\", "]"])
def test_any_punctuation_separates(read, separator):
    content = CLEAN.replace(",", separator).replace("2024-01-02", '"Tuesday\nwet"')
    assert_array_equal(read(content, separator=separator).values, VALUES)


def test_a_failed_formula_is_neither_a_class_nor_a_site(read):
    with pytest.raises(InputError, match=r"line 3.*'#REF!' is no class"):
        read("heat,load\n1,on\n2,#REF!\n3,off\n", loss="logistic", positive="on")
    with pytest.raises(InputError, match=r"line 2.*'#N/A' is no name"):
        read(CLEAN.replace("Cork", "#N/A"), site="site")


def zipped(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return stream.getvalue()


def test_compressed_tables(read):
    for suffix, module in {"gz": gzip, "BZ2": bz2, "xz": lzma}.items():
        assert_array_equal(read(module.compress(CLEAN.encode()), f"t.csv.{suffix}").values, VALUES)
        with pytest.raises(InputError, match="Cannot read"):
            read(module.compress(CLEAN.encode())[:-30], f"t.csv.{suffix}")
    assert_array_equal(read(zipped("d/t.csv", "__MACOSX/d/._t.csv"), "t.zip").values, VALUES)
    with pytest.raises(InputError, match="holds 2 files"):
        read(zipped("train.csv", "test.csv"), "t.zip")


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_the_row_names_of_r_are_no_feature(read, separator):
    content = '"air_heat" "load"\n"1" 3 NA\n"7" 5 6\n'.replace(" ", separator).replace("_", " ")
    table = read(content)
    assert table.features == ["air heat"]
    assert_array_equal(table.values, [[3, np.nan], [5, 6]])


def test_an_unquoted_decimal_comma_is_not_taken_for_row_names(read):
    with pytest.raises(InputError, match="2 column names"):
        read("heat,load\n1,2,5\n2,3,7\n")


SPARSE = "# made up\n+1 qid:3 1:0.5 4:-2e1\n-1\n\n-1 2:7 # remark\n"


def test_libsvm_features_that_are_absent_are_zero(read):
    table = read(SPARSE, "t.libsvm", target="label", loss="logistic")
    assert table.features == ["1", "2", "3", "4"]
    assert table.values.tolist() == [[0.5, 0, 0, -20, 1], [0, 0, 0, 0, 0], [0, 7, 0, 0, 0]]
    assert read("3 0:1 1:2\n", "t.svm", target="label").features == ["0", "1"]
    wide = read("3 2:1 900000:2\n", "a9a", target="label", format="libsvm", features=[900000])
    assert wide.values.tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("1 1:2 3:4\n-1 1:2\n1 2:2 3:1\n", "heart", 'format = "libsvm"'),
        ("1 1:2 3:4\n-1 1:2 2:2\n", "heart", 'format = "libsvm"'),
        ("1 1:2\n1 1:2 7\n", "t.svm", "line 2"),
        ("1 1:2 1:3\n", "t.svm", "twice"),
        ("1 501:2\n", "t.svm", "501 features"),
        ("", "t.svm", "no rows"),
    ],
)
def test_a_doubtful_libsvm_file_names_the_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name, target="label")


@pytest.mark.parametrize("line", ["2024-01-03,Cork,1", "2024-01-03,Cork,x1,2", "2024-01-03,,1,2"])
def test_no_message_advises_skipping_data(read, line):
    with pytest.raises(InputError, match="line 6") as caught:
        read(f"{CLEAN}{line}\n", site="site")
    assert "skip_lines" not in str(caught.value)
