"""Log which of the library's modules and notebook helpers a run imports, in its worker processes too.

The runner names the log file in an environment variable. A run is stale when a logged module changes.
"""

import os
import sys
from pathlib import Path

VARIABLE = "QVERDICT_IMPORT_LOG"
LOGGED_PACKAGES = ("qverdict", "helpers")


class _LoggingFinder:
    """An import finder that logs each module's name, and leaves the import to the other finders."""

    def __init__(self, log_path: Path) -> None:
        self.log_path = log_path

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.partition(".")[0] in LOGGED_PACKAGES:
            with self.log_path.open("a") as file:
                file.write(f"{name}\n")


def start_logging() -> None:
    """Start logging imports, if the environment names a log file."""
    if VARIABLE in os.environ:
        sys.meta_path.insert(0, _LoggingFinder(Path(os.environ[VARIABLE])))
