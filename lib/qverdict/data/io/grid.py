"""From the numbered rows of a text file or a sheet to a DataFrame, for a table and for new rows alike."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from qverdict.data.text_normalization import fold_text
from qverdict.messages import format_count

HEADER_SEARCH_ROWS = 50
HEAD_ROWS = 200  # The sample that shows what each column holds.
FOOTER_ROWS = 10
BUFFER_CELLS = 10_000  # The cells that are held as Python objects at a time. They fit the processor's cache.
_TOTAL = re.compile(
    r"((grand |sub)?totals?|totale|sum(me|a)?|gesamt\w*|average|mean|итого|всего|[合总總][计計]|합계)[: ]*"
)


class Row(NamedTuple):
    """A row's cells, and its number as an editor or a spreadsheet shows it."""

    number: int
    cells: list[Any]


class Layout(NamedTuple):
    """Where a table lies in a file."""

    names: list[str]  # One for each field. A column without a heading has empty text.
    header: list[Any] | None  # The cells of the header, if there is one.
    first_row_number: int


def is_blank(cells: Iterable[Any]) -> bool:
    """Tell whether no cell holds more than white space."""
    return not any(map(str.strip, map(str, cells)))


def take_head(rows: Iterable[Row]) -> list[Row]:
    """Return the first rows that are not blank."""
    return list(islice((row for row in rows if not is_blank(row.cells)), HEAD_ROWS))


def iterate_records(rows: Iterable[Row], layout: Layout, notes: list[str]) -> Iterator[Row]:
    """Yield the rows of data at the layout's width. What was skipped or padded is in ``notes`` at the end."""
    width = len(layout.names)
    blank_count = repeat_count = short_count = first_short_number = 0
    for row in rows:
        number, cells = row
        if number < layout.first_row_number:
            continue
        if is_blank(cells):
            blank_count += len(cells) > 1 or width == 1  # In a single column, an empty line may be a row.
        elif cells == layout.header:
            repeat_count += 1
        elif len(cells) == width:
            yield row
        elif len(cells) < width:
            short_count += 1
            first_short_number = first_short_number or number
            yield Row(number, cells + [""] * (width - len(cells)))
        elif is_blank(cells[width:]):
            yield Row(number, cells[:width])
        else:
            raise ValueError(
                f"row {number:,} has more than the table's {format_count(width, 'field')}: "
                "put quotes around any value that contains the separator"
            )
    if blank_count:
        notes.append(f"Skipped {format_count(blank_count, 'row')} in which every cell is empty.")
    if repeat_count:
        notes.append(f"Skipped {format_count(repeat_count, 'repeat')} of the header.")
    if short_count:
        notes.append(
            f"Padded {format_count(short_count, 'short row')} with missing values at the end, "
            f"first row {first_short_number:,}."
        )


def iterate_batches(rows: Iterator[Row], batch_size: int) -> Iterator[Iterator[Row]]:
    """Yield lazy batches of rows. Each must be consumed before the next is taken."""
    for first_row in rows:
        yield chain([first_row], islice(rows, batch_size - 1))


def make_text_frame(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Return rows of ``width`` strings as Arrow-backed columns, indexed by row number."""
    numbers: list[int] = []
    buffer: list[str | None] = []
    arrays = []
    for row in rows:
        numbers.append(row.number)
        buffer += row.cells
        if len(buffer) >= BUFFER_CELLS:
            arrays.append(pa.array(buffer, pa.large_string()))
            buffer.clear()
    cells = pa.concat_arrays([*arrays, pa.array(buffer, pa.large_string())])
    arrays.clear()
    columns = {index: pd.array(cells[index::width], dtype="str") for index in range(width)}
    return pd.DataFrame(columns, pd.Index(numbers, dtype="int64"), copy=False)


def make_typed_frame(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Return rows of a workbook's cells, with the dtype that each column's cells share."""
    records = {row.number: [None if cell == "" else cell for cell in row.cells] for row in rows}
    return pd.DataFrame(list(records.values()), list(records), range(width))


def find_footer(frame: pd.DataFrame) -> list[Row]:
    """Return the last rows that start with a word such as Total, or hold one cell, from the last upwards."""
    tail = frame.iloc[1:].tail(FOOTER_ROWS).iloc[::-1]
    rows = map(Row, tail.index, tail.to_numpy(dtype=object, na_value="").tolist(), strict=True)
    return list(takewhile(_is_summary, rows))


def _is_summary(row: Row) -> bool:
    texts = list(filter(None, map(fold_text, row.cells)))
    is_remark = len(texts) == 1 and len(row.cells) > 2
    return is_remark or bool(texts and _TOTAL.fullmatch(texts[0]))


def drop_footer(frame: pd.DataFrame, footer: list[Row], notes: list[str]) -> pd.DataFrame:
    """Return ``frame`` without its last rows, which are those in ``footer``."""
    if footer:
        rows = format_count(len(footer), "row")
        notes.append(f"Skipped {rows} of totals or remarks, from row {footer[-1].number:,} on.")
    return frame.head(len(frame) - len(footer))
