"""Format counts and lists for notes and error messages."""

from collections.abc import Iterable
from typing import Any


def format_count(number: int, noun: str) -> str:
    """Return ``1 row`` or ``2,000 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(names: Iterable[Any], max_items: int = 12) -> str:
    """Return the first ``max_items`` names, each whole and in quotes.

    >>> format_list("abc", max_items=2)
    "'a', 'b' and 1 more"
    """
    quoted = [f"'{name}'" for name in names]
    return ", ".join(quoted[:max_items]) + (
        f" and {len(quoted) - max_items:,} more" if len(quoted) > max_items else ""
    )
