"""Download a table from OpenML once, and cache it.

scikit-learn's client has two parsers. One cuts a row at a quoted ``%`` or comma; the other rounds a column
declared as integer, and refuses dates. So only the file is fetched here, for :mod:`qverdict.data.io.arff`.
"""

import hashlib
import json
import warnings
from collections.abc import Collection
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

from qverdict.data.io.limits import copy_within_limit
from qverdict.data.text_normalization import fold_text, normalize_text
from qverdict.messages import format_list

DESCRIPTION_URL = "https://api.openml.org/api/v1/json/data/"
TIMEOUT_SECONDS = 60


def fetch_table(number: str) -> tuple[Path, dict[str, Any]]:
    """Return the table's ARFF file, and OpenML's description of it."""
    from sklearn.datasets import get_data_home

    if not number.isdecimal() or not int(number):
        raise ValueError(f"an OpenML table is named by its number, as in openml:31, got 'openml:{number}'")
    path = Path(get_data_home(), "qverdict-openml", f"{int(number)}.arff")
    description_path = path.with_suffix(".json")
    if not (path.is_file() and description_path.is_file()):
        try:
            _download_table(int(number), path, description_path)
        except (OSError, HTTPException, ValueError) as error:
            raise ValueError(f"OpenML table {number} could not be fetched: {normalize_text(error)}") from None
    return path, json.loads(description_path.read_bytes())


def _download_table(number: int, path: Path, description_path: Path) -> None:
    """Write both files atomically."""
    with urlopen(f"{DESCRIPTION_URL}{number}", timeout=TIMEOUT_SECONDS) as response:
        description = json.load(response).get("data_set_description", {})
    if not description.get("url", "").startswith(("https://", "http://")):
        raise ValueError("its description names no file")
    path.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as directory:
        temporary_path = Path(directory, "download")
        with urlopen(description["url"], timeout=TIMEOUT_SECONDS) as response:
            copy_within_limit(response, temporary_path)
        checksum = hashlib.md5(temporary_path.read_bytes(), usedforsecurity=False).hexdigest()
        if checksum != description.get("md5_checksum"):
            raise ValueError("the download does not match its checksum, so try again")
        temporary_path.replace(path)
        temporary_path.write_text(json.dumps(description), encoding="utf-8")
        temporary_path.replace(description_path)


def read_description(
    description: dict[str, Any], columns: Collection[str], target: str | None, notes: list[str]
) -> tuple[str | None, list[str]]:
    """Return the default target and the columns that are not for learning, and pass on OpenML's warnings."""

    def get_columns(key: str) -> list[str]:
        value = description.get(key) or []
        if isinstance(value, str):
            value = [value] if value in columns else value.split(",")
        return [name for name in map(str.strip, value) if name in columns]

    targets = get_columns("default_target_attribute")
    excluded = [*get_columns("row_id_attribute"), *get_columns("ignore_attribute")]
    if len(targets) > 1:
        if target is None:
            raise ValueError(f"the table has the targets {format_list(targets)}: name one as the target")
        excluded += [name for name in targets if fold_text(name) != fold_text(target)]
    if excluded:
        notes.append(f"Dropped {format_list(excluded)}, which OpenML marks as not for learning.")
    warning = description.get("warning")
    messages = [f"OpenML warns: {normalize_text(warning)}"] if warning else []
    if (status := description.get("status", "active")) != "active":
        messages.append(f"OpenML marks the table as {status}: look for a newer version of it.")
    for message in messages:
        notes.append(message)
        warnings.warn(message, UserWarning, stacklevel=5)
    return next(iter(targets), None), excluded
