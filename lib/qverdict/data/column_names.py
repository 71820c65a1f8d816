"""Give each column a unique name, and find columns by name in options and in new rows."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from qverdict.data.text_normalization import fold_text, normalize_text
from qverdict.messages import format_list

_PANDAS_REPEAT = re.compile(r"(.*)\.\d+")
_PANDAS_BLANK = re.compile(r"Unnamed: \d+")


def make_unique_names(headings: Iterable[Any], notes: list[str]) -> dict[str, str]:
    """Return each column's name, with the heading that it had.

    >>> make_unique_names(["", "a ", "a"], [])
    {'unnamed column 1': '', 'a': 'a', 'a (3)': 'a'}
    """
    names: dict[str, str] = {}
    for number, heading in enumerate(map(normalize_text, headings), start=1):
        name = heading or f"unnamed column {number}"
        while name in names:
            name = f"{name} ({number})"
        if heading and name != heading:
            notes.append(f"Renamed column {number} to '{name}', since an earlier column has its name.")
        names[name] = heading
    return names


def resolve_names(names: list[str], requested: Any, role: str) -> list[str]:
    """Return the columns that one name, or several, stand for. Case matters only where it must."""
    if not pd.api.types.is_list_like(requested):
        requested = [] if requested is None else [requested]
    if not (requested := list(map(normalize_text, requested))):
        return []
    by_key = {fold_text(name): name for name in reversed(names)}
    exact_names = set(names)
    for name in requested:
        if fold_text(name) in by_key:
            continue
        if all(column.startswith("column ") for column in names):
            hint = (
                f"it has no header, so its columns are '{names[0]}' to '{names[-1]}'; "
                "if its first row holds the names, set header to true"
            )
        elif nearest := difflib.get_close_matches(fold_text(name), by_key, n=1):
            hint = f"did you mean '{by_key[nearest[0]]}'?"
        else:
            hint = f"its columns are {format_list(names, 30)}"
        raise ValueError(f"the {role} '{name}' is not in the table: {hint}")
    return list(dict.fromkeys(name if name in exact_names else by_key[fold_text(name)] for name in requested))


def locate_columns(
    given: Iterable[Any], headings: Mapping[str, str], required: Collection[str]
) -> dict[str, int]:
    """Return the position among ``given`` of each known column that is there. The ``required`` must be.

    Case matters only where it must, and repeated headings are taken in their order.

    >>> locate_columns(["A", "z", "b", "b.1"], {"a": "a", "b": "b", "b (3)": "b"}, ["a"])
    {'a': 0, 'b': 2, 'b (3)': 3}
    """
    heading_counts = Counter(headings.values())
    exact_matches: dict[str, list[int]] = {}
    folded_matches: dict[str, list[int]] = {}
    for position, text in enumerate(map(normalize_text, given)):
        text = text if text in heading_counts else _restore_heading(text, heading_counts)
        if text in heading_counts or text in headings:
            exact_matches.setdefault(text, []).append(position)
        else:
            folded_matches.setdefault(fold_text(text), []).append(position)
    folded_counts = Counter(map(fold_text, heading_counts))
    found: dict[str, int] = {}
    occurrences: Counter[str] = Counter()
    for name, heading in headings.items():
        key = fold_text(heading)
        positions = exact_matches.get(heading, folded_matches.get(key, []) if folded_counts[key] == 1 else [])
        occurrence = occurrences[heading]
        max_count = heading_counts[heading]
        occurrences[heading] += 1
        if name not in heading_counts and name in exact_matches:  # A renamed column, under its new name.
            positions = exact_matches[name]
            occurrence = 0
            max_count = 1
        if occurrence < len(positions) <= max_count:
            found[name] = positions[occurrence]
        elif name in required and len(positions) > max_count:
            raise ValueError(f"{len(positions)} columns of the rows could be '{name}': rename the others")
    if missing := [name for name in required if name not in found]:
        columns = "column" if len(missing) == 1 else "columns"
        raise ValueError(f"the rows lack the {columns} {format_list(missing, 30)}, which the model needs")
    return found


def _restore_heading(text: str, heading_counts: Counter[str]) -> str:
    """Undo the names that ``pandas.read_csv`` gives to blank and repeated headings."""
    if _PANDAS_BLANK.fullmatch(text):
        return ""
    repeat = _PANDAS_REPEAT.fullmatch(text)
    return repeat[1] if repeat and heading_counts[normalize_text(repeat[1])] > 1 else text


def locate_by_position(
    names: Iterable[str], target: str, field_count: int, filled_count: int
) -> dict[str, int]:
    """Return the positions of 'column 1', 'column 2' and so on in rows without a header.

    The rows have ``field_count`` fields, of which all after the first ``filled_count`` are empty.

    >>> locate_by_position(["column 1", "column 2", "column 3"], "column 1", field_count=2, filled_count=2)
    {'column 2': 0, 'column 3': 1}
    """
    positions = {name: int(name.removeprefix("column ")) - 1 for name in names}
    width = max(positions.values()) + 1
    label = positions.pop(target)
    if field_count == width - 1:
        return {name: position - (position > label) for name, position in positions.items()}
    if filled_count == width or (filled_count < width <= field_count and label == width - 1):
        return positions
    raise ValueError(
        f"the model's table had no header, so the rows need its {width} fields in the same order, "
        f"or {width - 1} without the label, but they fill {filled_count}"
    )
