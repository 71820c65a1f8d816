"""Read a column by its rule. Each cell is read by itself, so no row's value depends on another's."""

import numpy as np
import pandas as pd

from qverdict.data.schema.categories import factorize_cells, parse_categories, parse_decimal
from qverdict.data.schema.dates import parse_dates
from qverdict.data.schema.numbers import parse_numbers
from qverdict.data.schema.rules import ParsedColumn, Rule
from qverdict.data.text_normalization import NUMERIC_MISSING_MARKERS, fold_text, normalize_text

_PARSERS = {"numbers": parse_numbers, "dates": parse_dates, "levels": parse_categories}


def apply_rule(cells: pd.Series, rule: Rule) -> ParsedColumn:
    """Return the values of ``cells``, whether they are the training table's or new rows."""
    return _parse_checkbox(cells, rule) if "checkbox_value" in rule else _PARSERS[rule["kind"]](cells, rule)


def get_checked_value(rule: Rule) -> int:
    """Return the number for a checked box. A box that holds 0 stays 0, so that reading is idempotent."""
    return int(parse_decimal(rule["checkbox_value"]) != 0)


def _parse_checkbox(cells: pd.Series, rule: Rule) -> ParsedColumn:
    """Any other value than the box's own is unreadable, and counts as an empty box."""
    codes, distinct_cells, _ = factorize_cells(cells)
    parsed = _PARSERS[rule["kind"]](pd.Series(distinct_cells, dtype=object), rule)
    checked = get_checked_value(rule)
    values = np.full(len(distinct_cells) + 1, 1 - checked)  # The last entry serves nulls, whose code is -1.
    is_unreadable = np.zeros(len(values), dtype=bool)
    for index, value in enumerate(pd.Series(parsed.values).tolist()):
        text = fold_text(distinct_cells[index])
        if not pd.isna(value) and normalize_text(value) == rule["checkbox_value"]:
            values[index] = checked
        elif (number := parse_decimal(text)) in (0, 1):  # The column has been read before.
            values[index] = number == 1
        else:
            is_unreadable[index] = text not in NUMERIC_MISSING_MARKERS
    return ParsedColumn(values[codes], is_unreadable[codes])
