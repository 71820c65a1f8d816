"""Normalize the text of cells, and recognise the markers of missing values."""

import re
import unicodedata
from typing import Any

MISSING_MARKERS = frozenset(
    {"", "?", "na", "n/a", "nan", "nat", "null", "<na>", "\\n", "0000-00-00", "0000-00-00 00:00:00"}
    | {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
"""The markers of a missing value in any column, as :func:`fold_text` spells them."""

_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
NUMERIC_MISSING_MARKERS = MISSING_MARKERS | _DASHES | {".", "none", "missing", "unknown", "n.a"}
"""The markers among numbers and dates. Among text the additional ones are levels: ``-`` may be a class."""

_SPACES = re.compile(r"[\s\x00-\x1f\x7f\u200b\ufeff]+")


def normalize_text(cell: Any) -> str:
    """Return a cell as text, without stray spaces or control characters.

    >>> normalize_text(" New\\xa0 York "), normalize_text(2.0)
    ('New York', '2')
    """
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = unicodedata.normalize("NFC", _SPACES.sub(" ", str(cell)).strip())
    is_quoted = len(text) > 2 and text[0] == text[-1] == "'"  # Weka's quotes survive a spreadsheet.
    return text[1:-1] if is_quoted else text


def fold_text(cell: Any) -> str:
    """Return a cell's normalized text without regard to case, character width or a full stop after a word.

    >>> fold_text("Yes. ") == fold_text("YES")
    True
    """
    folded = unicodedata.normalize("NFKC", normalize_text(cell)).casefold()
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded
