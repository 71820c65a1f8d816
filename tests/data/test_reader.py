"""A table's kept rules read new rows as they read the table."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import qverdict as qv
from qverdict.data.preprocessing import make_encoder

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
MISSING = None


def round_trip_through_csv(cells, **options):
    return pd.read_csv(io.StringIO(cells.to_csv(index=False)), **options)


def get_cells(column):
    return [MISSING if pd.isna(value) else value for value in column.tolist()]


@pytest.mark.parametrize(
    "change",
    [
        lambda cells, expected: cells,
        lambda cells, expected: expected,
        lambda cells, expected: cells.astype(object),
        lambda cells, expected: cells.astype("category"),
        lambda cells, expected: round_trip_through_csv(cells),
        lambda cells, expected: round_trip_through_csv(cells, dtype={"branch": float}),
        lambda cells, expected: round_trip_through_csv(cells, dtype_backend="pyarrow"),
        lambda cells, expected: round_trip_through_csv(cells).convert_dtypes(),
        lambda cells, expected: round_trip_through_csv(expected),
        lambda cells, expected: cells.iloc[:, ::-1].assign(extra=1).drop(columns="default"),
        lambda cells, expected: cells.map(lambda cell: f" {cell.swapcase()} ").rename(columns=str.upper),
    ],
)
def test_raw_rows_give_the_expected_values(typed_rows, reader, change):
    assert_frame_equal(reader.transform(change(*typed_rows)), typed_rows[1], check_exact=True)


def test_training_table_has_the_expected_values(typed_rows, load_content):
    table = load_content(typed_rows[0], "default", categorical=["branch"])
    assert_frame_equal(table.X, typed_rows[1], check_exact=True)
    assert (table.reader.identifiers, table.reader.target) == (["customer_id"], "default")


def test_single_rows_give_the_expected_values(typed_rows, reader):
    cells, expected = typed_rows
    for row in range(12):
        alone = round_trip_through_csv(cells[row : row + 1]).set_axis([row])
        assert_frame_equal(reader.transform(alone), expected[row : row + 1])


@pytest.mark.parametrize("name", ["credit-g", "penguins", "hepatitis", "heart", "breast-recurrence"])
def test_transform_is_idempotent_on_bundled_tables(name):
    table = qv.load_table(name)
    assert_frame_equal(table.reader.transform(table.X), table.X)
    assert_frame_equal(table.reader.transform(round_trip_through_csv(table.X)), table.X)
    assert_frame_equal(table.reader.transform(table.X[:0]), table.X[:0])


DAY_FIRST = ["31/01/2024", "15/06/2023"]
ISO = ["2024-01-31", "2023-06-15"]


@pytest.mark.parametrize(
    ("training_cells", "cell", "expected"),
    [
        (["1.234,5", "12,5"], "1.234", 1234),
        (["1.234,5", "12,5"], "1,234", 1.234),
        (["1,234.5", "12.5"], "1,234", 1234),
        (["1.5", "12.5"], "2,5", 2.5),
        (["1.5", "12.5"], "$3", 3),
        (["1.5", "12.5"], "1,234", MISSING),
        (["1,5", "12,5"], "1.234", MISSING),
        (["1500", "90000"], "1.234", MISSING),
        (["1500", "90000"], "950.5", 950.5),
        (["1.500.000", "950"], 1.234, MISSING),
        (["1.5", "12.5"], "12%", MISSING),
        (["0.05", "0.25"], "12%", 0.12),
        (["1.5", "12.5"], "2 million", MISSING),
        (["1.5", "12.5"], True, MISSING),
        (["1.5", "12.5"], np.inf, MISSING),
        (["95", "105"], -9999, MISSING),
        (["5%", "25%"], "300%", 3),
        (["5%", "25%"], 0.3, 0.3),
        (["5%", "25%"], 15, MISSING),
        (["5%", "25%"], "15", MISSING),
        (["0.1%", "90%"], "0.5", MISSING),
        (["$5", "$25"], "7000", 7000),
        (["$5", "$25"], "€7", MISSING),
        (["12 months", "36 months"], "2 years", MISSING),
        (["1 million", "3 million"], 750_000, MISSING),
        (["9:30", "17:00"], pd.Timedelta(hours=30), 30),
        (DAY_FIRST, "01/02/2024", pd.Timestamp("2024-02-01")),
        (DAY_FIRST, "1/2/25", pd.Timestamp("2025-02-01")),
        (DAY_FIRST, "02/13/2024", MISSING),
        (DAY_FIRST, "24-01-31", MISSING),
        (DAY_FIRST, 45_000, MISSING),
        (["01/31/2024", "06/15/2023"], "01/02/2024", pd.Timestamp("2024-01-02")),
        (["1/31/19", "6/15/23"], "1/2/26", pd.Timestamp("2026-01-02")),
        (["1/31/41", "6/15/70", "6/15/99"], "1/2/38", pd.Timestamp("1938-01-02")),
        (ISO, "01/02/2024", MISSING),
        (ISO, "13/02/2024", pd.Timestamp("2024-02-13")),
        (ISO, "2024-02-01T12:00+02:00", pd.Timestamp("2024-02-01 10:00")),
        (ISO, "2024-02-30", MISSING),
        (["2", "02", "A"], "02", "02"),
        (["2", "02", "A"], 2, MISSING),
        (["02", "1.50", "A"], "2", "02"),
        (["02", "1.50", "A"], 1.5, "1.50"),
        (["None", "Mild"], np.nan, MISSING),
        (["x", ""], " X", 1),
        (["x", ""], np.nan, 0),
        (["5", ""], 5.0, 1),
        (["0", ""], "0", 0),
        (["0", ""], "", 1),
    ],
    ids=str,
)
def test_cell_is_read_by_the_stored_rule_or_counted(load_content, training_cells, cell, expected):
    table = load_content(pd.DataFrame({"c": training_cells * 2, "y": [0, 1] * len(training_cells)}))
    X, counts = table.reader.read(pd.DataFrame({"c": [cell]}))
    assert get_cells(X["c"]) == [expected]
    assert (counts.new_levels, counts.unreadable) == ({}, {"c": 1} if expected is MISSING else {})
    assert_frame_equal(table.reader.transform(table.X), table.X)


def test_unknown_checkbox_value_is_unchecked_and_counted(typed_rows, reader):
    X, counts = reader.read(typed_rows[0][:3].assign(insured=["x", "no", ""]))
    assert (X["insured"].tolist(), counts.unreadable) == ([1, 0, 0], {"insured": 1})


def test_new_levels_stay_apart_and_are_counted_in_one_warning(typed_rows, reader):
    rows = typed_rows[0][:4].assign(home=["Boat ", "rent", "NA", "Boat"], branch=[4, 1, 2, 3], term="soon")
    X, counts = reader.read(rows)
    assert get_cells(X["home"]) == ["Boat", "Rent", MISSING, "Boat"]
    assert X["home"].cat.categories.tolist() == ["Own", "Rent", "Boat"]
    assert (counts.new_levels, counts.unreadable) == ({"home": 2, "branch": 1}, {"term": 4})
    assert (counts + counts).unreadable == {"term": 8}
    with pytest.warns(
        UserWarning, match=r"3 cells with a new level \(2 in 'home'.*4 in 'term'.*'soon'"
    ) as caught:
        reader.transform(rows)
    assert len(caught) == 1


def test_declared_levels_and_date_formats_are_kept(load_content):
    head = "@relation r\n@attribute g {AA,Aa,NA}\n@attribute d date MM.dd.yyyy\n@attribute y {0,1}\n@data\n"
    reader = load_content(head + "AA,02.01.2024,0\nAa,03.01.2024,1\nNA,04.01.2024,1\n", name="a.arff").reader
    rows = pd.DataFrame({"g": ["Aa ", "NA", "aa", ""], "d": ["05.01.2024", "2024-05-01"] * 2})
    X, counts = reader.read(rows)
    assert get_cells(X["g"]) == ["Aa", "NA", MISSING, MISSING]
    assert (set(X["d"]), counts.unreadable) == ({pd.Timestamp("2024-05-01")}, {"g": 1})


def test_no_cell_depends_on_the_others(typed_rows, reader):
    words = ["1", "02", "1.234", "1,234", "1e3", "12%", "0.2", "-9999", "inf", "nan", "", "x", "TRUE", "rent"]
    words += [
        "01/02/24",
        "13/02/2024",
        "02/13/2024",
        "2024-02-01",
        "2024-02-01 10:00+02:00",
        "$5",
        " 7",
        "+7",
    ]
    others = [None, True, 1, 1.0, 0, 2.5, pd.Timestamp("2024-02-01")]

    @settings(max_examples=15)
    @given(st.lists(st.sampled_from(words), min_size=4, max_size=4) | st.permutations(others))
    def check(cells):
        rows = pd.DataFrame(dict.fromkeys(typed_rows[1], pd.Series(cells, dtype=object)))
        together, counts = reader.read(rows.infer_objects())
        alone = [reader.read(rows[row : row + 1]) for row in range(len(rows))]
        for name in together:
            assert get_cells(together[name]) == [get_cells(X[name])[0] for X, _ in alone]
        assert counts == sum((each for _, each in alone[1:]), alone[0][1])

    check()


def test_missing_or_duplicate_column_is_named(typed_rows, reader):
    cells = typed_rows[0]
    with pytest.raises(ValueError, match="lack the columns 'home', 'rate'"):
        reader.transform(cells.drop(columns=["rate", "home"]))
    with pytest.raises(ValueError, match="2 columns of the rows could be 'home'"):
        reader.transform(pd.concat([cells, cells["home"]], axis=1))
    with pytest.raises(ValueError, match="column 'home' cannot be read: a cell holds a list"):
        reader.transform(cells[:1].assign(home=[["Own"]]))
    with pytest.raises(ValueError, match="must be a DataFrame"):
        reader.transform(cells.to_numpy())


def test_duplicate_blank_and_case_variant_headings_are_matched(load_content):
    values = np.random.default_rng(0).normal(size=(20, 5)).round(2)
    frame = pd.DataFrame(values, columns=["a", "", "a", "b", "B"])
    table = load_content(pd.concat([pd.Series([0, 1] * 10, name="y"), frame], axis=1), "y")
    assert list(table.X) == ["a", "unnamed column 3", "a (4)", "b", "B"]
    for rows in (frame, round_trip_through_csv(frame), table.X.iloc[:, ::-1], frame.iloc[:, [4, 3, 0, 2, 1]]):
        np.testing.assert_array_equal(table.reader.transform(rows), values)
    with pytest.raises(ValueError, match="lack the column 'b'"):
        table.reader.transform(frame.drop(columns="b"))


@pytest.mark.parametrize("columns", [["default", "age", "income", "city"], ["age", "income", "city"]])
def test_table_without_a_header_is_read_by_position(loans, load_content, columns):
    table = load_content(loans.iloc[:, [3, 0, 1, 2]].to_csv(index=False, header=False), "column 1")
    rows = pd.read_csv(io.StringIO(loans[columns].to_csv(index=False, header=False)), header=None)
    assert_frame_equal(table.reader.transform(rows), loans.iloc[:, :3].set_axis(table.X.columns, axis=1))


def test_reader_works_in_a_cloned_fitted_and_saved_pipeline(typed_rows, reader, tmp_path):
    from skops import io as skops

    cells, expected = typed_rows
    model = clone(make_pipeline(reader, make_encoder(), DecisionTreeClassifier(random_state=0)))
    model.fit(expected, cells["default"])
    assert model.predict(round_trip_through_csv(cells)).tolist() == cells["default"].tolist()
    assert skops.get_untrusted_types(data=skops.dumps(reader)) == ["qverdict.data.reader.TableReader"]
    assert json.loads(json.dumps(reader.get_params(), allow_nan=False)) == reader.get_params()
    qv.save(reader, tmp_path / "reader.skops")
    loaded = qv.load(tmp_path / "reader.skops", trusted=["qverdict.data.reader.TableReader"])
    assert_frame_equal(loaded.transform(cells), expected)


def test_reading_a_table_does_not_import_scikit_learn():
    script = "import sys, qverdict as qv; qv.load_table('credit-g'); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
