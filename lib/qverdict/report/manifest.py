"""The manifest of an output directory: the checksum and the owner of each file that qverdict wrote there."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from qverdict.report.records import compute_checksum, to_json

FORMAT_VERSION = 2
MANIFEST = ".qverdict.json"
FORMAT_1_FILES = (".qverdict", ".qverdict-table", ".qverdict-models")


class Owner(NamedTuple):
    """What a file was written for. Only an output of the same kind, table and target may replace it."""

    kind: Literal["build", "report", "model", "scores"]
    """``"build"`` is a run record or a built book, either of which is replaced as a whole."""
    tables: Sequence[str] = ()
    """The result of :func:`fingerprint_tables`."""
    target: str | None = None

    def describe_conflict(self, other: Owner) -> str:
        """Return why ``other`` must not replace this owner's file, or an empty string if it may."""
        if self.kind != other.kind:
            return f"is a {self.kind} file, not a {other.kind} file"
        if self.tables and set(self.tables).isdisjoint(other.tables):
            return f"is the {self.kind} of another table"
        if self.target not in (None, other.target):
            return f"is the {self.kind} for the target '{self.target}', not for '{other.target}'"
        return ""


class Entry(NamedTuple):
    """A file's owner and SHA-256. During a replacement, both the old and the new checksum are listed."""

    owner: Owner
    checksums: list[str]


def fingerprint_tables(sources: Sequence[str | Path]) -> list[str]:
    """Return digests of each table's path and of its content. An edited or a moved file keeps one of them."""
    scope = "one" if len(sources) == 1 else "several"
    fingerprints = []
    for source in sources:
        path = Path(source).expanduser()
        identifiers = [str(path.resolve()), compute_checksum(path)] if path.is_file() else [str(source)]
        fingerprints += [compute_checksum(to_json([scope, identifier])) for identifier in identifiers]
    return fingerprints


def read_manifest(directory: Path) -> dict[str, Entry]:
    """Return the entries by relative path. A missing or damaged manifest has none."""
    path = directory / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise FileExistsError(f"{path} comes from a later qverdict: upgrade, or choose another directory")
        entries = {
            name: Entry(Owner(**entry["owner"]), list(entry["checksums"]))
            for name, entry in content["files"].items()
        }
    except FileNotFoundError, NotADirectoryError:
        entries = _read_format_1(directory)
    except ValueError, KeyError, TypeError, AttributeError:
        entries = {}
    root = directory.resolve()
    return {name: entry for name, entry in entries.items() if (root / name).resolve().is_relative_to(root)}


def serialize_manifest(entries: Mapping[str, Entry]) -> bytes:
    """Return the content of a manifest file."""
    files = {
        name: {"owner": entry.owner._asdict(), "checksums": entry.checksums}
        for name, entry in entries.items()
    }
    return to_json({"format_version": FORMAT_VERSION, "files": files})


def _read_format_1(directory: Path) -> dict[str, Entry]:
    """Read release 0.2's three manifests. Only the models' has checksums: other files count as unchanged."""
    build_manifest, report_manifest, model_manifest = (directory / name for name in FORMAT_1_FILES)
    entries = {}
    missing_or_damaged = suppress(OSError, ValueError, KeyError, TypeError, AttributeError)
    with missing_or_damaged:
        for name in build_manifest.read_text(encoding="utf-8").splitlines():
            entries[name] = Entry(Owner("build"), [compute_checksum(directory / name)])
    with missing_or_damaged:
        owner = Owner("report", json.loads(report_manifest.read_bytes())["marks"])
        page = (directory / "report.html").read_bytes()
        if b'<meta name="generator" content="qverdict">' in page:
            entries["report.html"] = Entry(owner, [compute_checksum(page)])
    with missing_or_damaged:
        content = json.loads(model_manifest.read_bytes())
        for name, digest in content["files"].items():
            entries[name] = Entry(Owner("model", content["marks"]), [digest])
    return entries
