"""Infer whether each column holds numbers, dates or categories, and read it by the resulting rule."""

import re
from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from qverdict.data.schema import numbers
from qverdict.data.schema.apply import apply_rule, get_checked_value
from qverdict.data.schema.categories import factorize_cells, infer_category_rule
from qverdict.data.schema.dates import infer_date_rule, is_date
from qverdict.data.schema.numbers import Locale
from qverdict.data.schema.rules import MAX_CODE_LEVELS, Rule
from qverdict.data.schema.screening import CONSTANT, EMPTY, INDEX, find_drop_reasons, is_identifier_name
from qverdict.data.text_normalization import NUMERIC_MISSING_MARKERS, fold_text, normalize_text
from qverdict.messages import format_count, format_list

MIN_VALUE_FRACTION = 0.8  # A column holds numbers, or dates, if this fraction of its cells do.
MAX_NOTE_REPEATS = 5  # A note that holds for more columns is given once for all of them.


def read_features(
    frame: pd.DataFrame,
    notes: list[str],
    *,
    categorical: Collection[str],
    index_columns: Collection[str],
    locale: Locale,
    is_declared: bool,
    group: pd.Series | None,
) -> tuple[pd.DataFrame, dict[str, Rule], list[str]]:
    """Return the features, their rules, and the names of the columns that were dropped as identifiers.

    The columns named as ``categorical`` are never dropped.
    """
    columns: dict[str, pd.Series] = {}
    rules: dict[str, Rule] = {}
    reasons: dict[str, str] = {}
    column_notes: defaultdict[str, list[str]] = defaultdict(list)
    for name, cells in frame.items():
        if name in categorical:
            values, rules[name] = read_categories(cells, column_notes[name], is_declared, is_exact=True)
        elif name in index_columns:
            columns[name] = cells
            reasons[name] = INDEX
            continue
        else:
            values, rules[name] = read_column(cells, locale, column_notes[name], is_declared)
            if group is not None and cells.equals(group):
                reasons[name] = f"it is a copy of the identifier '{group.name}'"
        columns[name] = _convert_checkbox(cells, values, rules[name], column_notes[name])

    reasons = find_drop_reasons({name: columns[name] for name in columns if name not in categorical}, reasons)
    kept = [name for name in columns if name not in reasons]
    if not kept:
        dropped = f" ({format_list(reasons)}: constant, empty or an identifier)" if reasons else ""
        raise ValueError(f"no feature is left beside the target{dropped}")
    notes += _merge_notes([(name, note) for name in kept for note in column_notes[name]])
    notes += _merge_notes([(name, f"Dropped '{name}': {reason}.") for name, reason in reasons.items()])
    X = pd.DataFrame({name: columns[name].array for name in kept}, frame.index)
    if (missing_counts := X.isna().sum()).any():
        notes.append(
            f"Found {format_count(int(missing_counts.sum()), 'missing value')} (empty cells, or markers such "
            f"as NA and ?) in {format_list(X.columns[missing_counts > 0])}. Models impute them from their "
            "training rows."
        )
    identifiers = [name for name, reason in reasons.items() if reason not in (EMPTY, CONSTANT)]
    return X, {name: rules[name] for name in kept}, identifiers


def read_column(
    cells: pd.Series, locale: Locale, notes: list[str], is_declared: bool = False
) -> tuple[pd.Series, Rule]:
    """Return the column as int64, float64, datetime64 or category, and its rule, adding to ``notes``.

    ``is_declared`` says that the source states the type, so that text stays text.

    >>> notes = []
    >>> values, rule = read_column(pd.Series(["1,5 %", "?", "20 %"], name="rate"), Locale(), notes)
    >>> values.tolist(), rule["mark"], rule["unit"]
    ([0.015, nan, 0.2], ',', '%')
    >>> notes
    ["Read 'rate' as numbers, with a decimal comma, in percent."]
    """
    if not is_declared and (floats := numbers.cast_plain_column(cells, locale)) is not None:
        number_rule = numbers.infer_number_rule(floats, Rule(mark=locale.mark or "."), notes)
        return _apply_to_training_cells(floats, number_rule, notes), number_rule
    own_notes: list[str] = []
    try:
        if rule := _infer_rule(cells, locale, own_notes, is_declared):
            values = _apply_to_training_cells(cells, rule, own_notes)
            notes += own_notes
            return values, rule
    except ValueError:
        if not is_identifier_name(str(cells.name)):  # Codes such as 1003b among 1001 and 1002 are text.
            raise
    return read_categories(cells, notes, is_declared)


def read_categories(
    cells: pd.Series, notes: list[str], is_declared: bool = False, is_exact: bool = False
) -> tuple[pd.Series, Rule]:
    """Return the column as categories, and its rule. ``is_exact`` keeps every spelling apart."""
    rule = infer_category_rule(cells, notes, is_declared, is_exact)
    return _apply_to_training_cells(cells, rule, notes), rule


def _infer_rule(cells: pd.Series, locale: Locale, notes: list[str], is_declared: bool) -> Rule | None:
    """Return the rule of a column of numbers or dates, or None for categories."""
    if cells.dtype.kind == "M":
        return infer_date_rule(cells, [], notes)
    if cells.dtype.kind == "m":
        return numbers.infer_number_rule(cells, Rule(unit=":", suffix="h:mm:ss"), notes)
    if cells.dtype.kind in "iuf":
        return numbers.infer_number_rule(cells, Rule(declared=is_declared), notes)
    if is_declared or isinstance(cells.dtype, pd.CategoricalDtype):
        return None

    _, distinct_cells, counts = factorize_cells(cells)
    keys = {cell: fold_text(cell) for cell in distinct_cells}
    present = {
        cell: count
        for cell, count in zip(distinct_cells, counts, strict=True)
        if keys[cell] not in NUMERIC_MISSING_MARKERS
    }
    # Among a few numbers, a text such as "3+" is one more level.
    min_count = max(1, sum(present.values()) * (MIN_VALUE_FRACTION if len(present) > MAX_CODE_LEVELS else 1))
    dates = [cell for cell in present if is_date(keys[cell])]
    if sum(present[cell] for cell in dates) >= min_count:
        rule = infer_date_rule(cells, [keys[cell] for cell in dates], notes)
        date_count = pd.notna(apply_rule(cells, rule).values).sum()  # A version such as 2.0.11 is no date.
        return rule if date_count >= min_count else None
    if locale.likely_mark == "." and numbers.is_multiple_choice(present):
        return None
    numerals = {cell: numeral for cell in present if (numeral := numbers.parse_numeral(cell)).readings}
    if sum(present[cell] for cell in numerals) < min_count:
        return None
    number_format = numbers.infer_number_format(str(cells.name), numerals, locale)
    return number_format and numbers.infer_number_rule(cells, number_format, notes)


def _apply_to_training_cells(cells: pd.Series, rule: Rule, notes: list[str]) -> pd.Series:
    """A word among numbers or dates is a missing value. A cell with digits holds a value, and is refused."""
    parsed = apply_rule(cells, rule)
    if parsed.is_unreadable.any() and len(unreadable := cells[parsed.is_unreadable].dropna()):
        for row_number, cell in unreadable.items():
            if re.search(r"\d", str(cell)):
                raise ValueError(
                    f"column '{cells.name}' holds {rule['kind']}, but '{cell}' in row {row_number:,} is not "
                    "one: correct or empty the cell, name the column as categorical, or drop it"
                )
        notes.append(
            f"Read {format_count(len(unreadable), 'cell')} without a digit in '{cells.name}' as missing, "
            f"first in row {unreadable.index[0]:,}."
        )
    return pd.Series(parsed.values, cells.index, name=cells.name, copy=False)


def _convert_checkbox(cells: pd.Series, values: pd.Series, rule: Rule, notes: list[str]) -> pd.Series:
    """Read a column of one value and missing values as two numbers, since imputing would erase it."""
    if not values.hasnans or values.nunique() != 1:
        return values
    rule["checkbox_value"] = normalize_text(values.dropna().tolist()[0])
    checked = get_checked_value(rule)
    notes.append(
        f"Read '{cells.name}' as {checked} where it holds its one value, and {1 - checked} where it is empty."
    )
    return pd.Series(apply_rule(cells, rule).values, cells.index, name=cells.name)


def _merge_notes(notes: list[tuple[str, str]]) -> list[str]:
    """Return the notes on named columns, with those that many columns share as one note."""
    names_by_wording = defaultdict(list)
    for name, note in notes:
        before, _, after = note.partition(f"'{name}'")
        names_by_wording[before, after].append(name)
    merged = []
    for (before, after), names in names_by_wording.items():
        subjects = [f"'{name}'" for name in names]
        if len(names) > MAX_NOTE_REPEATS:
            subjects = [f"each of {format_list(names, MAX_NOTE_REPEATS)}"]
        merged += [before + subject + after for subject in subjects]
    return merged
