"""Excel workbooks."""

import re
import zipfile
from datetime import timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import python_calamine

from qverdict import load_table


def test_table_is_found_among_sheets(loans, assert_loans, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"text": ["words"] * 500}).to_excel(book, sheet_name="Notes")
        loans.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=2)
        book.sheets["Data"]["A1"] = "Loans of 2024"
    table = load_table(tmp_path / "book.xlsx", "default")
    assert_loans(table)
    assert table.notes[0] == "Read the sheet 'Data', and not 'Notes'."
    assert "starts in row 4" in table.notes[-1]


def test_xls_workbook_is_read():
    table = load_table(Path(__file__).with_name("loans.xls"))
    assert table.X.iloc[0].tolist() == [100.5, pd.Timestamp("2024-01-10"), "München"]
    assert table.y.tolist() == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("dimension", [rb"\g<0>", b"", b'<dimension ref="A1"/>'])
def test_far_cell_is_refused_whatever_dimension_the_sheet_states(tmp_path, monkeypatch, dimension):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ100000"] = 1
    book.save(tmp_path / "saved.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "saved.xlsx") as saved,
        zipfile.ZipFile(tmp_path / "far.xlsx", "w") as edited,
    ):
        for name in saved.namelist():
            edited.writestr(name, re.sub(rb"<dimension [^>]*/>", dimension, saved.read(name)))
    monkeypatch.setattr(python_calamine, "CalamineWorkbook", None)  # Refused before the sheet is loaded.
    with pytest.raises(ValueError, match="70,200,000 cells"):
        load_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize("corner", ["XFD1", "XFD900"])
def test_far_cell_with_only_a_format_is_no_data(loans, assert_loans, tmp_path, corner):
    with pd.ExcelWriter(tmp_path / "far.xlsx") as book:
        loans.to_excel(book, index=False)
        book.sheets["Sheet1"][corner].number_format = "0.00"
    assert_loans(load_table(tmp_path / "far.xlsx"))


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm"])
def test_durations_count_in_hours_in_every_format(tmp_path, number_format):
    hours = [0.5, 23.75, 24, 30.25, 1686.5, 2]
    book = openpyxl.Workbook()
    book.active.append(["wait", "y"])
    for i, value in enumerate(hours):
        book.active.append([value / 24, i % 2])
        book.active.cell(i + 2, 1).number_format = number_format
    book.save(tmp_path / "a.xlsx")
    frame = pd.DataFrame({"wait": [timedelta(hours=value) for value in hours], "y": [0, 1] * 3})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    for path in tmp_path.iterdir():
        assert load_table(path).X["wait"].tolist() == hours
