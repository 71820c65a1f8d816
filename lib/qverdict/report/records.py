"""Run records: directories with ``results.json``, CSV tables, figures and any other files of a run."""

import hashlib
import json
import math
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from qverdict import __version__

FORMAT_VERSION = 2
RESULTS = "results.json"
NOTEBOOK = "notebook.ipynb"
DEPENDENCIES = "used.json"  # The bundled tables and the other files that the run read.
PACKAGES = (
    *("numpy", "scipy", "pandas", "scikit-learn", "numba", "jax", "optax"),
    *("pennylane", "qiskit", "qiskit-aer", "qiskit-machine-learning", "matplotlib"),
)
FIELDS = ("format_version", "notebook", "parameters", "seed", "data", "versions", "metrics", "times")


def read_record(directory: str | Path) -> dict[str, Any]:
    """Return the ``results.json`` of a finished run."""
    path = Path(directory) / RESULTS
    if not path.is_file():
        raise FileNotFoundError(f"there is no finished run in {directory}: run that notebook first")
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] <= FORMAT_VERSION and all(field in record for field in FIELDS):
            return record
    except ValueError, KeyError, TypeError:
        pass
    raise ValueError(f"{path} is damaged, or comes from a later qverdict: run that notebook again")


@cache
def get_package_versions() -> dict[str, str]:
    """Return the installed version of each package that can change a result."""
    return {"qverdict": __version__} | {name: metadata.version(name) for name in PACKAGES}


def compute_checksum(content: Path | bytes) -> str:
    """Return the SHA-256 of bytes or of a file, and an empty string for a missing file."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    if not content.is_file():
        return ""
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_json(value: Any) -> bytes:
    """Return strict JSON. NumPy and pandas values become built-in ones; NaN and infinity become null."""
    return json.dumps(_to_builtin(value), indent=1, allow_nan=False).encode() + b"\n"


def _to_builtin(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_builtin(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
