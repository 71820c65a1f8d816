"""Separators, quotes and what surrounds the table in a text file."""

import csv
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qverdict import load_table
from qverdict.data.io import delimited, grid
from qverdict.data.io.grid import Layout


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\r\n"},
        {"sep": ";", "decimal": ","},
        {"sep": " ", "decimal": ","},
        {"decimal": ","},
        {"sep": "\t", "lineterminator": "\r"},
        {"sep": "|", "quoting": csv.QUOTE_ALL},
        {"sep": " "},
        {"sep": " ", "quotechar": "'"},
        {"float_format": "%.9e"},
        {"index": True},
        {"index": True, "index_label": False},
    ],
    ids=str,
)
def test_dialect_is_detected(loans, load_content, assert_loans, options):
    assert_loans(load_content(loans.to_csv(**{"index": False} | options)))


def insert_below_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda text: "\ufeff" + text, None),
        (lambda text: "sep=,\n" + text, None),
        (lambda text: f"```csv\n{text}```\n", None),
        (lambda text: text.replace(",", " , "), None),
        (lambda text: text.replace("\n", ",\n") + ",,,,\n\n", "every cell is empty"),
        (lambda text: text.replace("Paris", "Paris\0"), None),
        (lambda text: text.replace("ü", "u\N{COMBINING DIAERESIS}", 2), None),
        (lambda text: text.replace("New York", '"New\nYork"'), None),
        (lambda text: text.replace("Paris", "PARIS.", 1), "Merged 1 value in 'city'"),
        (lambda text: text.replace("yes", " Yes", 2), "Merged 2 values in 'default'"),
        (lambda text: "Loans of 2024\n\n" + text, "Skipped 1 row above the table, which starts in row 3"),
        (lambda text: "Exported,2024-01-31\nRows,40\n" + text, "Skipped 2 rows above"),
        (lambda text: "Loans, by age, income, city, and outcome\n" + text, "Skipped 1 row above"),
        (lambda text: "X1,X2,X3,Y\n" + text, "Skipped 1 row above"),
        (lambda text: insert_below_header(text, "years,EUR,-,-"), "such as units"),
        (lambda text: insert_below_header(text, " \n,,,"), "Skipped 1 row in which every cell is empty"),
        (
            lambda text: insert_below_header(text, "30,1.5,Paris,NA\n31,1.5,Rome,"),
            "Dropped 2 rows without a label",
        ),
        (lambda text: text.replace("\n", "\n31,2.5,Paris,\nage,income,city,default\n", 1), "1 repeat"),
        (lambda text: text + "Total,99999.5,,12\nSource: the bank\n", "2 rows of totals or remarks"),
        (lambda text: text + "33,12", "1 short row"),
    ],
)
def test_untidy_file_gives_the_clean_table_and_a_note(loans, load_content, assert_loans, change, note):
    table = load_content(change(loans.to_csv(index=False)), "default")
    assert_loans(table)
    assert any(note in line for line in table.notes) if note else not table.notes


def test_columns_aligned_with_spaces_are_read(loans, load_content, assert_loans):
    rows = [loans.columns, *loans.to_numpy()]
    assert_loans(load_content("".join(f'{a:>5} {b:>12}   "{c}" {d:<6}\n' for a, b, c, d in rows)))


def test_numpy_savetxt_output_is_read(tmp_path):
    rows = np.c_[np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2]
    np.savetxt(tmp_path / "rows.txt", rows, header="a b label")
    np.testing.assert_array_equal(load_table(tmp_path / "rows.txt", "label").X[["a", "b"]], rows[:, :2])


def test_unquoted_separator_is_refused_with_its_row(loans, load_content):
    with pytest.raises(ValueError, match="row 2 has more than the table's 4 fields"):
        load_content(insert_below_header(loans.to_csv(index=False), "30,1,200.5,Paris,no"))


def test_unclosed_quote_is_refused_with_its_row(loans, load_content):
    with pytest.raises(ValueError, match="row 2 opens a quote"):
        load_content(insert_below_header(loans.to_csv(index=False), '30,1.5,"Paris,no'))


def test_quotes_that_enclose_whole_rows_of_a_large_file_are_refused(load_content):
    lines = [f"{k / 7},{k % 9}.5,Paris,{'yes' if k % 3 else 'no'}" for k in range(70_000)]
    lines[60_000], lines[60_050] = '1.5,1.5,"Paris,no', '1.5,1.5,Paris",no'
    with pytest.raises(ValueError, match="row 60,002 opens a quote"):
        load_content("\n".join(["age,income,city,default", *lines]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_it_is_named(loans, assert_loans, tmp_path, encoding):
    loans.to_csv(tmp_path / "old.csv", encoding=encoding, index=False)
    with pytest.raises(ValueError, match=f"not UTF-8 text: .* give its encoding, such as .*{encoding}"):
        load_table(tmp_path / "old.csv")
    assert_loans(load_table(tmp_path / "old.csv", encoding=encoding))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_byte_order_mark_is_refused_until_named(loans, tmp_path, encoding):
    loans.drop(columns="city").to_csv(tmp_path / "a.csv", encoding=encoding, index=False)
    with pytest.raises(ValueError, match="not UTF-8 text"):
        load_table(tmp_path / "a.csv")
    assert load_table(tmp_path / "a.csv", encoding=encoding).X["age"].tolist() == loans["age"].tolist()


def test_naming_utf_8_still_drops_the_byte_order_mark(loans, load_content, assert_loans):
    assert_loans(load_content("\ufeff" + loans.to_csv(index=False, quoting=1), encoding="UTF8"))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("rows", [[7], [0, 1, 20], range(5, 40)])
def test_repeated_tabs_are_collapsed(loans, load_content, rows, header):
    lines = loans.to_csv(index=False, sep="\t", header=header).splitlines()
    for row in rows:
        lines[row] = lines[row].replace("\t", "\t\t", 1 + row % 3)
    table = load_content("\n".join(lines))
    pd.testing.assert_frame_equal(table.X.set_axis(loans.columns[:3], axis=1), loans.iloc[:, :3])
    assert f"Read repeated tabs as one in {len(rows)} row" in " ".join(table.notes)


def test_two_tabs_in_a_row_of_the_right_length_are_a_missing_value(loans, load_content):
    loans.loc[3, "income"] = np.nan
    pd.testing.assert_frame_equal(load_content(loans.to_csv(index=False, sep="\t")).X, loans.iloc[:, :3])


def test_csv_writer_output_round_trips(load_content):
    words = st.text("ab,;|'\" é名", min_size=1, max_size=6).map(lambda text: f"x{' '.join(text.split())}x")

    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(st.lists(words, min_size=2, max_size=3, unique=True), st.sampled_from(",;\t|"))
    def check(levels, separator):
        frame = pd.DataFrame({"size": np.arange(12) / 4, "kind": (levels * 6)[:12], "label": [0, 0, 1] * 4})
        assert (
            load_content(frame.to_csv(index=False, sep=separator)).X["kind"].tolist()
            == frame["kind"].tolist()
        )

    check()


def test_overlong_line_is_refused_before_it_is_split(load_content, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE_LENGTH", 100)
    with pytest.raises(ValueError, match="past the limit of 100 characters"):
        load_content("1," * 100)


def read_blocks(file, layout, batch_size):
    """Return the rows by number and the notes, or the message of the error."""
    notes = []
    try:
        blocks = list(file.iterate_blocks(layout, batch_size, notes))
    except ValueError as error:
        return str(error)
    return [row for block in blocks for row in block.itertuples(name=None)], notes


def test_arrow_and_the_csv_module_give_the_same_rows(tmp_path, monkeypatch):
    path = tmp_path / "table.csv"
    path.write_text('a,b,c\n1,"2",3\n', "utf-8")
    file = delimited.DelimitedFile(path, "utf-8")
    layout = Layout(["a", "b", "c"], ["a", "b", "c"], 2)
    regular_cells = ["1.5", "é", "x y ", '"p,q"', '"p""q"', '6" pipe', '"p"q', "NA", "", '""']
    irregular_lines = ["a,b,c", ",,", '"",\xa0,', "", "1,2", "1,2,3,", "1,2,3,4", '1, "2",3', " 1,2,3"]
    irregular_lines += ['1,2,"3', '1,"2\n2",3', '1,2,"3\n3"']
    rng = Random(0)
    for irregular_line, batch_size in product(irregular_lines, [1, 2, 5]):
        lines = [",".join(rng.choices(regular_cells, k=3)) for _ in range(4)]
        lines.insert(rng.randint(1, 4), irregular_line)
        path.write_text("\n".join(["a,b,c", *lines]) + rng.choice(["", "\n"]), "utf-8")
        actual = read_blocks(file, layout, batch_size)
        with monkeypatch.context() as patch:
            patch.setattr(file, "_parse_regular_lines", lambda lines, layout: None)
            assert actual == read_blocks(file, layout, batch_size), lines


def test_regular_rows_do_not_reach_the_csv_module(loans, load_content, assert_loans, monkeypatch):
    monkeypatch.setattr(grid, "make_text_frame", None)
    assert_loans(load_content("Loans\n\n" + loans.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)))
