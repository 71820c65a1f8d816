"""The target, the roles of columns, and bad input."""

import numpy as np
import pandas as pd
import pytest

from qverdict import load_table
from qverdict.data.rows import read_rows


@pytest.mark.parametrize("level", ["Average", "Total"])
def test_last_row_with_a_known_label_is_data(load_content, level):
    frame = pd.DataFrame(
        {"grade": ["Good", "Poor"] * 5 + [level], "size": np.arange(11) / 2, "y": [0, 1] * 5 + [1]}
    )
    assert load_content(frame).X["grade"].tolist() == frame["grade"].tolist()


def test_default_target_is_stated(loans, load_content):
    assert load_content(loans).notes == ["No target was named, so the last column, 'default', is the target."]
    assert load_content(loans, drop="default").y.name == "city"
    assert load_content(loans, " CITY").y.name == "city"


def test_group_and_time_columns_are_no_features(loans, load_content):
    days = ["", *pd.date_range("2024-01-01", periods=39).strftime("%d/%m/%Y")]
    frame = loans.assign(client=["a", "", "", "b"] * 10, day=days)
    table = load_content(frame, group="client", time="day")
    assert (list(table.X.columns), table.y.name, len(table.y)) == (["age", "income", "city"], "default", 39)
    assert table.times.tolist() == list(pd.date_range("2024-01-01", periods=39))
    assert table.groups.nunique() == 22
    assert "Dropped 1 row without a time." in table.notes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"target": "defualt"}, "target 'defualt' is not in the table: did you mean 'default'"),
        (lambda t: t, {"drop": ["zzz"]}, "its columns are 'age', 'income', 'city', 'default'"),
        (lambda t: t, {"target": "city", "group": "city"}, "cannot also be"),
        (lambda t: t, {"target": "income"}, "'income' is continuous, with 40 different values"),
        (lambda t: t, {"time": "city"}, "must hold dates or numbers"),
        (lambda t: t, {"drop": ["age", "income", "city"]}, "no feature is left"),
        (lambda t: t.assign(default="no"), {}, "one class only, 'no'"),
        (lambda t: t.assign(default=""), {}, "'default' is empty"),
        (lambda t: t.assign(default=[f"c{i}" for i in range(40)]), {}, "more than 30 classes"),
        (lambda t: t, {"header": "no"}, "header must be True, False or None, got 'no'"),
        (lambda t: t, {"encoding": "ansi-ish"}, "encoding must name a text encoding"),
        (lambda t: t, {"encoding": "hex"}, "encoding must name a text encoding"),
        (lambda t: t.head(0), {}, "no rows of data"),
        (lambda t: t[["age"]], {}, "one column only"),
        (lambda t: "", {}, "is empty"),
        (lambda t: "\n,,\n \n", {}, "is empty"),
    ],
)
def test_invalid_input_raises_a_one_line_error(loans, load_content, change, options, message):
    with pytest.raises(ValueError, match=message) as error:
        load_content(change(loans), **options)
    assert error.type is ValueError
    assert "\n" not in str(error.value)


def test_missing_file_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"does not exist.*'credit-g'"):
        load_table("credit")
    with pytest.raises(FileNotFoundError, match="is a directory"):
        load_table(tmp_path)


@pytest.fixture
def genes():
    values = np.random.default_rng(0).normal(size=(40, 2_100)).round(4)
    return pd.DataFrame(values).add_prefix("gene ")


def test_wide_table_reads_back_with_one_note_for_each_finding(genes, load_content):
    genes["gene 1500"] += 20 * (np.arange(40) % 2)
    constants = pd.DataFrame(np.zeros((40, 50), dtype=int)).add_prefix("silent ")
    frame = pd.concat([genes, constants, pd.Series(["healthy", "tumour"] * 20, name="y")], axis=1)
    table = load_content("Expression levels\n" + frame.to_csv(index=False, sep=";", decimal=","), "y")
    pd.testing.assert_index_equal(table.X.columns, genes.columns)
    np.testing.assert_array_equal(table.X, genes)
    assert len(table.notes) == 3
    assert table.notes[1].endswith("'gene 4' and 2,095 more as numbers, with a decimal comma.")
    assert table.notes[2].endswith("'silent 4' and 45 more: it holds one value only.")
    assert list(table.leaks) == ["gene 1500"]
    with pytest.warns(UserWarning, match="Padded 1 short row"):
        table.path.write_text(
            genes.iloc[:3, ::-1].to_csv(index=False, sep="\t", decimal=",") + "0,5\n", "utf-8"
        )
        (chunk,) = read_rows(table.path, table.reader)
    np.testing.assert_array_equal(table.reader.transform(chunk)[:3], genes[:3])
