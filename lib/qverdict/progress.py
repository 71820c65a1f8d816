"""The progress bar of every long computation."""

import io
import re
import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 2.0
LOG_SECONDS = 15.0


class LogLines(io.TextIOBase):
    """A stream for a bar that writes its counts to standard error as a plain line, every ``LOG_SECONDS``."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._last_write_time = time.monotonic()

    def write(self, text: str) -> int:
        frames = re.findall(r"\r([^\r\n]*\])", text)
        if frames and time.monotonic() - self._last_write_time >= LOG_SECONDS:
            self._last_write_time = time.monotonic()
            counts = re.sub(r" *\d+%\|.*\|", "", frames[-1])
            print(self._prefix + counts, file=sys.stderr, flush=True)
        return len(text)


def make_progress_bar(
    iterable: Iterable[Any] | None = None, total: int | None = None, description: str = ""
) -> tqdm:
    """Return a bar that appears once the work has lasted two seconds, and clears itself at the end.

    It draws on standard error, in a terminal or a notebook. A log gets a line every 15 seconds.

    >>> sum(make_progress_bar(range(4), description="adding"))
    6
    """
    is_interactive = sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(
        iterable,
        total=total,
        desc=description,
        delay=DELAY_SECONDS,
        mininterval=0.5,
        miniters=1,
        leave=False,
        file=sys.stderr if is_interactive else LogLines(),
    )
