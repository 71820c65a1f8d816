"""Read the target column as class labels."""

import numpy as np
import pandas as pd

from qverdict.data.io.limits import MAX_CLASSES
from qverdict.data.schema.categories import has_word_levels
from qverdict.data.schema.infer import read_categories
from qverdict.data.schema.rules import MAX_CODE_LEVELS
from qverdict.messages import format_count

MIN_NA_CLASS_FRACTION = 0.1
MIN_NA_CLASS_ROWS = 5


def read_labels(cells: pd.Series, notes: list[str], is_declared: bool, is_exact: bool) -> pd.Series:
    """Return the labels of the rows that have one: int64 for plain integers, and otherwise as typed.

    >>> read_labels(pd.Series(["007", "010", ""]), [], False, False).tolist()
    ['007', '010']
    """
    labels = read_categories(cells, notes, is_declared, is_exact)[0].dropna()
    if labels.empty:
        raise ValueError(f"the target '{cells.name}' is empty: name the column that holds the labels")
    levels = labels.cat.categories
    if not is_declared and not is_exact:
        _check_na_class(cells, levels)
    if missing_count := len(cells) - len(labels):
        notes.append(f"Dropped {format_count(missing_count, 'row')} without a label.")

    numbers = pd.to_numeric(levels.str.replace(r",(?!\d{3})", ".", regex=True), errors="coerce").to_numpy()
    is_whole = bool(np.all((numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)))
    if not is_whole and not np.isnan(numbers).any() and len(levels) > MAX_CODE_LEVELS:
        raise ValueError(
            f"the target '{cells.name}' is continuous, with {len(levels):,} different values: "
            "name a column of class labels, or cut this one into classes"
        )
    would_merge = (is_declared or is_exact) and len(set(numbers)) < len(levels)
    is_integer = is_whole and not would_merge and not levels.str.match(r"[-+]?0\d").any()
    if (class_count := len(set(numbers)) if is_integer else len(levels)) > MAX_CLASSES:
        raise ValueError(
            f"the target '{cells.name}' has more than {MAX_CLASSES} classes, with {class_count:,} different "
            "values: merge the rare ones, cut a quantity into classes, or name another column"
        )
    if is_integer:
        return pd.Series(numbers.astype(np.int64)[labels.cat.codes], labels.index, name=cells.name)
    if pd.api.types.infer_dtype(cells) == "boolean":
        return cells.dropna().astype(bool)
    return labels.astype("str")


def _check_na_class(cells: pd.Series, levels: pd.Index) -> None:
    """NA is a class if it is common among codes such as EU, and missing if it is rare among other words."""
    na_count = int(cells.isin(["NA"]).sum())
    is_common = na_count >= max(MIN_NA_CLASS_ROWS, MIN_NA_CLASS_FRACTION * len(cells))
    if na_count and has_word_levels(levels) and is_common != ("NA" in levels):
        raise ValueError(
            f"the target '{cells.name}' holds NA in {format_count(na_count, 'row')}, which may be a class or "
            "a missing label: name the target as categorical if it is a class, or else empty those cells"
        )
