"""Infer a column's levels, and match cells to them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Integers
from qverdict.data.schema.rules import ParsedColumn, Rule
from qverdict.data.text_normalization import MISSING_MARKERS, fold_text, normalize_text
from qverdict.messages import format_count

MAX_TYPO_FRACTION = 0.1
BINARY_WORDS = frozenset({"yes", "no", "y", "n", "true", "false", "t", "f", "m", "x"})
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)([eE][-+]?\d{1,3})?")
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?)+")
_UPPERCASE_CODE = re.compile(r"[A-Z]{2,5}")
_PANDAS_NULLS = frozenset({"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#NA", "#N/A"})


def factorize_cells(cells: pd.Series) -> tuple[Integers, list[Any], Integers]:
    """Return each row's index among the distinct cells (-1 for a null), those cells, and their counts."""
    if cells.dtype == object:  # True equals 1, and must not be taken for it.
        values = [str(cell) if isinstance(cell, bool | np.bool_) else cell for cell in cells.to_numpy()]
        cells = pd.Series(values, dtype=object)
    try:
        codes, distinct_cells = pd.factorize(cells)
    except TypeError:
        raise ValueError("a cell holds a list or a record, and not one value") from None
    return codes, distinct_cells.tolist(), np.bincount(codes[codes >= 0], minlength=len(distinct_cells))


def is_typed_number(cell: Any) -> bool:
    """Tell whether a cell is a number already, and not text or a boolean."""
    return isinstance(cell, int | float | Decimal | np.integer | np.floating) and not isinstance(cell, bool)


def parse_decimal(text: str) -> Decimal | None:
    """Return the number that ``2``, ``02`` and ``2.0`` share, or None for text that is no plain number."""
    return Decimal(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None


def has_word_levels(levels: Collection[str]) -> bool:
    """Tell whether ``NA`` could be one of these levels, which it cannot among numbers or yes and no."""
    return any(parse_decimal(level) is None and fold_text(level) not in BINARY_WORDS for level in levels)


def infer_category_rule(cells: pd.Series, notes: list[str], is_declared: bool, is_exact: bool) -> Rule:
    """Return the levels. Unless ``is_exact``, spellings that differ only in case are merged.

    >>> infer_category_rule(pd.Series(["yes", " Yes", "yes ", "NA", "no"]), [], False, False)["levels"]
    ['no', 'yes']
    """
    _, distinct_cells, counts = factorize_cells(cells)
    if is_declared and isinstance(cells.dtype, pd.StringDtype):
        return Rule(kind="levels", levels=sorted(distinct_cells))
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in zip(distinct_cells, counts.tolist(), strict=True):
        spellings[fold_text(cell)][normalize_text(cell)] += count
    has_na = "NA" in spellings.get("na", ())
    variants = {key: counter for key, counter in spellings.items() if key not in MISSING_MARKERS}

    if is_exact or any(_is_case_sensitive(key, counter) for key, counter in variants.items()):
        levels = [text for counter in variants.values() for text in counter]
        if not is_exact:
            notes.append(f"Kept the codes in '{cells.name}' apart that differ only in case.")
    else:
        levels = [max(counter, key=lambda text: (counter[text], text)) for counter in variants.values()]
        if merged_count := sum(counter.total() - max(counter.values()) for counter in variants.values()):
            notes.append(
                f"Merged {format_count(merged_count, 'value')} in '{cells.name}' "
                "with a spelling that differs only in case or a full stop."
            )
    if has_na and has_word_levels(levels) and (is_exact or all(map(_UPPERCASE_CODE.fullmatch, levels))):
        levels.append("NA")
        notes.append(f"Read NA in '{cells.name}' as a level, and not as a missing value.")
    return Rule(kind="levels", levels=sorted(levels))


def _is_case_sensitive(key: str, spellings: Counter[str]) -> bool:
    """Case is part of a genotype such as Aa, and of a short code such as Co that is too common for a typo."""
    if len(spellings) == 1 or key in BINARY_WORDS:
        return False
    variant_count = spellings.total() - max(spellings.values())
    is_common = variant_count > max(1, MAX_TYPO_FRACTION * spellings.total())
    differs_in_case = len({text.removesuffix(".") for text in spellings}) > 1
    return differs_in_case and bool(_GENOTYPE.fullmatch(key) or (len(key) <= 2 and is_common))


def parse_categories(cells: pd.Series, rule: Rule) -> ParsedColumn:
    """Match each cell to a level. New levels follow the rule's, and a cell that fits two is unreadable.

    >>> parse_categories(pd.Series([2.0, " RENT", "boat"]), {"levels": ["02", "Rent"]}).values.tolist()
    ['02', 'Rent', 'boat']
    """
    known = set(rule["levels"])
    codes, distinct_cells, _ = factorize_cells(cells)
    levels_by_key: dict[str | Decimal, list[str]] = defaultdict(list)
    if not known.issuperset(distinct_cells):
        for level in known:
            levels_by_key[fold_text(level)].append(level)
            if (number := parse_decimal(normalize_text(level))) is not None:
                levels_by_key[number].append(level)
    matches = [_match_levels(cell, known, levels_by_key) for cell in distinct_cells]
    levels = [*rule["levels"], *sorted({match[0] for match in matches if len(match) == 1} - known)]
    indices = {level: index for index, level in enumerate(levels)}
    level_codes = np.array([indices[match[0]] if len(match) == 1 else -1 for match in matches] + [-1])[codes]
    # pandas.read_csv turns a level such as "None" into a null.
    is_null_ambiguous = cells.dtype != "category" and not known.isdisjoint(_PANDAS_NULLS)
    is_unreadable = np.array([len(match) > 1 for match in matches] + [is_null_ambiguous])[codes]
    values = pd.Categorical.from_codes(level_codes, pd.Index(levels, dtype="str"))
    return ParsedColumn(values, is_unreadable, int((level_codes >= len(known)).sum()))


def _match_levels(cell: Any, known: set[str], levels_by_key: dict[Any, list[str]]) -> list[str]:
    """Return the levels that a cell may be: none for a missing value, and its own text for a new level."""
    if cell in known:
        return [cell]
    text = normalize_text(cell)
    same_number = levels_by_key.get(parse_decimal(text))
    if same_number and is_typed_number(cell):  # It may have been typed as 2 or as 02.
        return same_number
    if text in known:
        return [text]
    key = fold_text(text)
    return levels_by_key.get(key) or same_number or ([] if key in MISSING_MARKERS else [text])
