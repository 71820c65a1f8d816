"""Escape a user's text for pages and spreadsheets, and convert Markdown to plain text."""

import html
import re
import string
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

# MathJax reads the finished page, where a backslash escape is gone; it never matches across elements.
_MARKDOWN_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in string.punctuation}
    | {"$": "<span>&#36;</span>", "\\": "<span>&#92;</span>"}
)
# Where a formula starts. In many locales a spreadsheet splits a CSV file at semicolons or tabs, and then
# ignores the quotes around a cell.
_FORMULA_START = re.compile(
    r"""
    (?<![^;\t\r\n])                           # At the start of the cell, or after a separator,
    (?=(?:[^\S\t\r\n]|")*                     # any spaces and quotes,
       (?:[=@]|[-+](?![\d.]*(?![^;\t\r\n])))) # then = or @, or a sign with more than a number after it.
    """,
    re.VERBOSE,
)
_TERM_ROLE = re.compile(r"\{term\}`([^`<]+?)\s*(?:<[^`]*>)?`")


def escape(value: Any) -> str:
    r"""Return Markdown that shows ``value`` literally, on one line. Never put it inside backticks.

    >>> print(escape("<b>*a*"))
    \<b\>\*a\*
    """
    return " ".join(str(value).split()).translate(_MARKDOWN_ESCAPES)


def get_file_names(paths: Iterable[Any]) -> list[str]:
    """Return the last part of each path, numbered where it would repeat.

    >>> get_file_names(["2023/loans.csv", "2024/loans.csv", "iris"])
    ['loans.csv', 'loans.csv (2)', 'iris']
    """
    counts: Counter[str] = Counter()
    names = []
    for path in paths:
        counts[name := Path(str(path)).name] += 1
        names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return names


def get_first_sentence(markdown: str) -> str:
    r"""Return the first sentence of some Markdown as plain text.

    >>> get_first_sentence(r"The *mean* [AUC](a.md) is 0.5, i.e. chance\. Bars show the rest.")
    'The mean AUC is 0.5, i.e. chance.'
    """
    return re.split(r"(?<=[.?!]) (?=[^a-z])", to_plain_text(markdown), maxsplit=1)[0]


def to_plain_text(markdown: str) -> str:
    """Return a paragraph of Markdown as plain text, on one line."""
    rendered = MarkdownIt().renderInline(remove_term_roles(markdown))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", rendered)).split())


def format_for_terminal(markdown: str) -> str:
    r"""Return Markdown as plain text without control characters, with a line for each paragraph or list item.

    >>> format_for_terminal("**No.** It is\nso.\n\n- One\x1b[2J\n- Two").splitlines()
    ['No. It is so.', 'One[2J', 'Two']
    """
    lines = [to_plain_text(token.content) for token in MarkdownIt().parse(markdown) if token.type == "inline"]
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def remove_term_roles(markdown: str) -> str:
    """Replace each of MyST's links to the glossary with its text.

    >>> remove_term_roles("A {term}`kernel` of {term}`qubits <Qubit>`.")
    'A kernel of qubits.'
    """
    return _TERM_ROLE.sub(r"\1", markdown)


def escape_formulas(value: Any) -> Any:
    """Return a CSV cell in which a spreadsheet finds no formula, at whichever separator it splits.

    >>> [escape_formulas(cell) for cell in ("=1+1", "a;=1+1;", "-1.5", "+")]
    ["'=1+1", "a;'=1+1;", '-1.5', '+']
    """
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value
