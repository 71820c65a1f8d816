"""The locations of the notebooks, the book's sources and the results."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

# A wheel has notebooks/, book/, _config.yml and _toc.yml in qverdict/sources; a checkout, at its root.
INSTALLED = (PACKAGE / "sources").is_dir()
SOURCES = PACKAGE / "sources" if INSTALLED else PACKAGE.parents[1]
NOTEBOOKS = SOURCES / "notebooks"

# The environment variables by which the runner tells a notebook where to read and write.
BUILD_VARIABLE = "QVERDICT_BUILD"
RECORD_VARIABLE = "QVERDICT_RECORD"
CHAPTERS_VARIABLE = "QVERDICT_CHAPTERS"
CHECKPOINT_VARIABLE = "QVERDICT_CHECKPOINT"


def get_build_directory() -> Path:
    """Return the directory for results: ``build/`` in the checkout, or else in the working directory."""
    return Path(os.environ.get(BUILD_VARIABLE) or (Path.cwd() if INSTALLED else SOURCES) / "build")


def get_checkpoint_directory() -> str | None:
    """Return the directory for a comparison's checkpoints, which the runner deletes after a success."""
    return os.environ.get(CHECKPOINT_VARIABLE)


def generate_numbered_paths(directory: Path, stem: str, suffix: str = "") -> Iterator[Path]:
    """Yield the paths ``stem``, ``stem-2``, ``stem-3`` and so on in ``directory``, each with ``suffix``."""
    yield directory / f"{stem}{suffix}"
    for number in count(2):
        yield directory / f"{stem}-{number}{suffix}"
