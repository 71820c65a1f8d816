"""ARFF files, against the specification."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io.arff import loadarff

from qverdict.data.io import grid


@pytest.fixture
def load_attribute(load_content):
    """Load one attribute beside a label."""

    def load_attribute(declaration, cells):
        rows = "".join(f"{cell},{i % 2}\n" for i, cell in enumerate(cells))
        text = f"@relation r\n@attribute a {declaration}\n@attribute y {{0,1}}\n@data\n{rows}"
        return load_content(text, name="a.arff").X["a"]

    return load_attribute


@pytest.mark.parametrize("kind", ["integer", "REAL", "Numeric", "integer [0, 9]"])
def test_every_numeric_type_is_a_real_number(load_attribute, kind):
    actual = load_attribute(kind, ["1.91", "+2", "-9999", "'1e-3'", "?"])
    np.testing.assert_array_equal(actual, [1.91, 2, -9999, 0.001, np.nan])


@pytest.mark.parametrize(
    ("declaration", "cells", "expected"),
    [
        ("{AA,Aa,aa}", ["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        ("{NA,EU,'?',null}", ["NA", "EU", "'?'", "?", "null"], ["NA", "EU", "?", None, "null"]),
        ("{1,01,1.0}", ["1", "01", "1.0"], ["1", "01", "1.0"]),
        ("{ 'a', 'b c' , \"d,e\" }", ["a", '"b c"', "'d,e'"], ["a", "b c", "d,e"]),
        ("{'10%',' x','x',TRUE}", ["'10%'", "' x'", "x", "TRUE"], ["10%", " x", "x", "TRUE"]),
        (r"{'it\'s','a\\b','\u00e9\t'}", [r'"it\'s"', r"'a\\b'", "'é\t'"], ["it's", "a\\b", "é\t"]),
        ("string", ["007", "7", "2024-01-31", "NA"], ["007", "7", "2024-01-31", "NA"]),
    ],
)
def test_declared_levels_are_final(load_attribute, declaration, cells, expected):
    actual = load_attribute(declaration, cells)
    assert actual.dtype == "category"
    assert actual.to_numpy(dtype=object, na_value=None).tolist() == expected


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ('"MM.dd.yyyy"', "02.01.2024", "2024-02-01"),
        ("dd/MM/yy", "02/01/24", "2024-01-02"),
        ("yyyyMMdd", "20240201", "2024-02-01"),
        ("", "2024-02-01T13:05:09", "2024-02-01 13:05:09"),
        ('"yyyy-MM-dd HH:mm:ss.SSS"', '"2024-02-01 13:05:09.250"', "2024-02-01 13:05:09.25"),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2024-02-01T13:05+0200", "2024-02-01 11:05"),
        ('"yyyy-MM-dd HH:mm z"', '"2024-07-01 13:05 CEST"', "2024-07-01 11:05"),
        ('"yyyy-MM-dd HH:mm z"', '"2024-07-01 13:05 CET"', "2024-07-01 12:05"),
        ('"yyyy-MM-dd HH:mm z"', '"2024-07-01 13:05 GMT-03:30"', "2024-07-01 16:35"),
        ("\"EEE, d MMMM yyyy h 'o''clock' a\"", '"Thu, 1 February 2024 3 o\'clock PM"', "2024-02-01 15:00"),
    ],
)
def test_declared_date_format_is_final(load_content, pattern, cell, expected):
    other = cell.replace("24", "18", 1)
    head = f"@relation r\n@attribute a date {pattern}\n@attribute y {{0,1}}\n@data\n"
    dates = load_content(f"{head}{cell},0\n{other},1\n?,1\n", name="a.arff").X["a"]
    assert (dates[0], dates[1].year, pd.isna(dates[2])) == (pd.Timestamp(expected), 2018, True)


def test_tabs_comments_weights_and_sparse_rows_are_read(load_content):
    table = load_content(
        "% About\r\n\r\n  @RELATION\t'my table' % named\r\n"
        "@attribute 'the size'\treal % in cm\r\n@ATTRIBUTE colour{red,'dark blue'}\r\n"
        "@attribute y {no, yes}\r\n@Data % here\r\n"
        "1.5\t'dark blue'\tyes\r\n% between\r\n2.5,  red, no % it's odd\r\n3.5,red,yes, {5}\r\n"
        "{1 'dark blue', 2 yes}, {0.5}\r\n{}\r\n{0 ?}",
        name="a.arff",
    )
    np.testing.assert_array_equal(table.X["the size"], [1.5, 2.5, 3.5, 0, 0, np.nan])
    assert table.X["colour"].tolist() == ["dark blue", "red", "red", "dark blue", "red", "red"]
    assert table.y.tolist() == ["yes", "no", "yes", "yes", "no", "no"]
    assert table.notes[0] == "Ignored the rows' weights: each row counts once."


@pytest.mark.parametrize("labels", [["AA", "Aa", "NA"], ["1", "01", "2"]])
def test_declared_classes_stay_apart(load_content, labels):
    rows = "".join(f"{i / 2},{label}\n" for i, label in enumerate(labels))
    text = f"@relation r\n@attribute x real\n@attribute y {{{','.join(labels)}}}\n@data\n{rows}"
    assert load_content(text, name="a.arff").y.tolist() == labels


@pytest.mark.parametrize(
    ("declaration", "cell", "message"),
    [
        ("{a,b}", "A", "line 5 gives 'a' the value 'A', which is not one of its declared levels"),
        ("real", "1;5", "line 5 gives 'a' the value '1;5', which is not a number"),
        ("date yyyy-MM-dd", "31/01/2024", "line 5 .* not a date in its declared format"),
        ("date", "today", "line 5 .* not a date in its declared format"),
        ("string", "10%", "line 5 has 1 values for 2 attributes"),
        ("string", "'open", "line 5 opens a quote"),
        ("real", "{2 1} %", "line 5 has the index '2'"),
        ("real", "{0} %", "line 5 should hold pairs"),
        ("size real", "1", "line 2 has the unknown type 'size'"),
        ("{a,b", "a", "line 2 does not close"),
        ("date 'yyyy-ww'", "1", "line 2 declares a date format that cannot be read: the letter 'w'"),
        ("relational", "1", "'a' is relational"),
    ],
)
def test_violation_is_named_with_its_line(load_attribute, declaration, cell, message):
    with pytest.raises(ValueError, match=message):
        load_attribute(declaration, [cell])


def test_many_blocks_agree_with_scipy(load_content, monkeypatch):
    monkeypatch.setattr(grid, "BUFFER_CELLS", 30)
    rng = np.random.default_rng(0)
    rows = [f"{rng.normal()!r},{rng.choice(['a', 'b', '?'])},{i % 2}\n" for i in range(95)]
    rows[40] = rows[40].replace(",", "\t")
    text = "@relation r\n@attribute x real\n@attribute k {a,b}\n@attribute y {0,1}\n@data\n" + "".join(rows)
    expected, _ = loadarff(io.StringIO(text.replace("\t", ",")))
    table = load_content(text, name="a.arff")
    assert table.X["x"].tolist() == expected["x"].tolist()
    assert table.X["k"].astype(object).fillna("?").tolist() == expected["k"].astype(str).tolist()


def test_any_quoted_level_is_read_back(load_attribute):
    def quote_text(text):
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"

    @settings(max_examples=40)
    @given(st.lists(st.text("aA ,'\"%{}\\?\t\né", max_size=4), min_size=2, max_size=4, unique=True))
    def check(levels):
        cells = list(map(quote_text, levels))
        assert load_attribute(f"{{{','.join(cells)}}}", cells).tolist() == levels

    check()


def test_dates_missing_values_and_codes_are_read_in_dense_and_sparse_rows(load_content):
    head = "@relation r\n@attribute 'a date' date 'yyyy-MM-dd'\n@attribute n numeric\n@attribute k {1,2}\n"
    table = load_content(
        head + "@attribute y {0,1}\n@data\n2024-01-31,?,2,1\n{0 2024-02-01,1 5}\n?,6,1,0\n", name="a.arff"
    )
    assert table.X.iloc[1].tolist() == [pd.Timestamp("2024-02-01"), 5, "1"]
    assert (table.X.isna().sum().tolist(), table.y.tolist()) == ([1, 1, 0], [1, 0, 0])
