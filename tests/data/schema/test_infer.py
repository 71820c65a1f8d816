"""The choice between numbers, dates and categories."""

import re

import pandas as pd
import pytest


def test_word_among_many_numbers_is_a_counted_missing_value(infer_column):
    values, notes = infer_column([*map(str, range(20)), "refused"])
    assert values.isna().tolist() == [False] * 20 + [True]
    assert notes == ["Read 1 cell without a digit in 'c' as missing, first in row 22."]


@pytest.mark.parametrize(
    ("cells", "cell"),
    [
        *((list(map(str, range(20))), cell) for cell in ["about 5", "<0.5", "20+", "10-12", "V57"]),
        (list(pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d")), "2024-02-30"),
    ],
)
def test_unreadable_cell_with_digits_is_refused(infer_column, cells, cell):
    with pytest.raises(ValueError, match=f"column 'c' .* '{re.escape(cell)}' in row 22 .* correct or empty"):
        infer_column([*cells, cell])


def test_identifier_with_some_letters_is_text(infer_column):
    cells = [*map(str, range(1000, 1020)), "C1020"]
    assert infer_column(cells, "invoice_no")[0].tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2"] * 5 + ["3+"],
        ["none", "-", "+"],
        ["1 day", "2 weeks"],
        ["A11", "A12"],
        ["1.2.10", "2.0.11"],
        ["3G", "4G", "5G"],
        ["1st", "2nd", "3rd"],
        ["0-10", "10-20"],
    ],
)
def test_levels_that_look_like_numbers_or_missing_markers_stay_levels(infer_column, cells):
    assert infer_column(cells)[0].tolist() == cells
