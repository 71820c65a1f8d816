"""Decide whether a run record is up to date, from checksums and never from modification times."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from qverdict.report import records
from qverdict.report.locations import NOTEBOOKS, PACKAGE
from qverdict.report.records import compute_checksum

STAMP = "stamp.json"
DAMAGED_STAMP_ERRORS = (OSError, ValueError, KeyError, TypeError, AttributeError)


def compute_code_checksums() -> dict[str, str]:
    """Return the checksum of each library module, bundled data file and notebook helper, by relative path."""
    library = [*PACKAGE.rglob("*.py"), *(PACKAGE / "data" / "files").iterdir()]
    paths = {path.relative_to(PACKAGE): path for path in library}
    paths |= {path.relative_to(NOTEBOOKS): path for path in NOTEBOOKS.glob("helpers/**/*.py")}
    return {name.as_posix(): compute_checksum(path) for name, path in sorted(paths.items())}


def make_stamp(
    key: str, files: Mapping[str, bytes], modules: Iterable[str], code_checksums: Mapping[str, str]
) -> bytes:
    """Return the stamp of a finished run: the checksums of its inputs and of its output ``files``.

    ``modules`` are the modules that it imported. ``code_checksums`` must predate the run.
    """
    dependencies = json.loads(files[records.DEPENDENCIES])
    used_names = {"__init__.py", *dependencies["bundled"]}
    for module in modules:
        stem = module.removeprefix("qverdict.").replace(".", "/")
        used_names |= {f"{stem}.py", f"{stem}/__init__.py"}
    stamp = {
        "key": key,
        "versions": records.get_package_versions(),
        "library": {name: checksum for name, checksum in code_checksums.items() if name in used_names},
        "files": dependencies["files"],
        "outputs": {name: compute_checksum(content) for name, content in files.items()},
    }
    return records.to_json(stamp)


def has_same_code(stamp: Mapping[str, Any], code_checksums: Mapping[str, str]) -> bool:
    """Return whether ``stamp`` was made with this code and with the installed package versions."""
    has_same_versions = stamp["versions"] == records.get_package_versions()
    return has_same_versions and stamp["library"].items() <= code_checksums.items()


def is_up_to_date(record_directory: Path, key: str, code_checksums: Mapping[str, str]) -> bool:
    """Return whether ``record_directory`` holds an undamaged run, none of whose inputs has changed."""
    build_directory = record_directory.parents[1]
    try:
        stamp = json.loads((record_directory / STAMP).read_bytes())
        return (
            stamp["key"] == key
            and has_same_code(stamp, code_checksums)
            and has_checksums(build_directory, stamp["files"])
            and has_checksums(record_directory, stamp["outputs"])
        )
    except DAMAGED_STAMP_ERRORS:
        return False


def has_checksums(directory: Path, checksums: Mapping[str, str]) -> bool:
    """Return whether the files, by their paths relative to ``directory``, have these ``checksums``."""
    return all(compute_checksum(directory / name) == expected for name, expected in checksums.items())
