"""The largest table that is read. Each reader checks before it takes the memory."""

from pathlib import Path
from typing import IO

MAX_BYTES = 10**9
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
MAX_CLASSES = 30
SPARE_ROWS = 60  # Titles, a header and totals, which are no rows of the table.


def check_bytes(size: int) -> None:
    """Refuse a file, or the unpacked content of one, past the limit."""
    if size > MAX_BYTES:
        raise ValueError(
            f"the table takes {size:,} bytes, past the limit of {MAX_BYTES:,}: use a sample of it"
        )


def copy_within_limit(stream: IO[bytes], path: Path) -> None:
    """Write a stream of unknown length to a file, and stop as soon as it passes the limit."""
    with path.open("wb") as file:
        while block := stream.read(2**20):
            if file.tell() + len(block) > MAX_BYTES:
                raise ValueError(
                    f"the table takes more than the limit of {MAX_BYTES:,} bytes: use a part of it"
                )
            file.write(block)


def check_shape(row_count: int, column_count: int, spare_rows: int = 0) -> None:
    """Refuse a table past the limits. Up to ``spare_rows`` of the rows may lie around the table.

    >>> check_shape(10, 50_000)
    Traceback (most recent call last):
    ValueError: the table spans 50,000 columns, past the limit of 20,000: use a part of it
    """
    for size, spare, limit, unit in (
        (column_count, 0, MAX_COLUMNS, "columns"),
        (row_count, spare_rows, MAX_ROWS, "rows"),
        (row_count * column_count, spare_rows * column_count, MAX_CELLS, "cells"),
    ):
        if size - spare > limit:
            raise ValueError(
                f"the table spans {size:,} {unit}, past the limit of {limit:,}: use a part of it"
            )


def check_grid(row_count: int, column_count: int) -> None:
    """Refuse a grid of cells that is past the limits even if some of its rows are titles and totals."""
    check_shape(row_count, column_count, SPARE_ROWS)
