"""Write records, pages, models and scores. Only an unchanged file of the manifest is replaced or deleted."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from qverdict.report.manifest import FORMAT_1_FILES, MANIFEST, Entry, Owner, read_manifest, serialize_manifest
from qverdict.report.records import compute_checksum

STAGING = ".qverdict-staging"
BUILD = Owner("build")

type Content = bytes | Callable[[Path], object]
"""A file's bytes, or a function that writes the file at the path that it is given."""


def write_outputs(directory: Path, files: Mapping[str, Content], owner: Owner) -> None:
    """Write ``files``, by relative path, and record them in the manifest of ``directory``.

    The old files are untouched until every new one is on disk. Old and new files are never present
    together, and the last of ``files`` is present only with all the others. Whenever the process is
    killed, the manifest covers every file that it leaves, so the same call succeeds afterwards.
    A ``BUILD`` also deletes the files of the previous build that it does not replace.

    Raises
    ------
    FileExistsError
        If a file would be lost that qverdict did not write, that was edited, or that has another owner.
    """
    with _lock_manifest(directory), _stage_files(directory / STAGING, files) as checksums:
        entries = read_manifest(directory)
        for name, digest in checksums.items():
            _check_file(directory / name, entries.get(name), owner, new_checksum=digest)
        old_names = [
            name
            for name, entry in entries.items()
            if (name in files or _are_builds(entry.owner, owner)) and _is_unchanged(directory / name, entry)
        ]
        new_entries = {name: Entry(owner, [digest]) for name, digest in checksums.items()}
        pending_entries = {
            name: Entry(owner, [checksums[name], *entries[name].checksums])
            for name in old_names
            if name in files
        }
        _write_manifest(directory, entries | new_entries | pending_entries)
        first_name = next(iter(files), None)  # Its rename replaces the last old file atomically.
        for name in reversed(old_names):
            if name != first_name:
                (directory / name).unlink()
        for name in files:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / STAGING / name).replace(directory / name)
        other_entries = {
            name: entry
            for name, entry in entries.items()
            if name not in files and (directory / name).exists()
        }
        _write_manifest(directory, other_entries | new_entries)
        for name in FORMAT_1_FILES:
            (directory / name).unlink(missing_ok=True)


def check_outputs(directory: Path, names: Iterable[str], owner: Owner) -> None:
    """Raise, before any work is done, the FileExistsError that :func:`write_outputs` would raise.

    A ``BUILD``'s file names are not known in advance, so those of the previous build are checked too.
    """
    if not directory.is_dir():
        return
    with _lock_manifest(directory):
        entries = read_manifest(directory)
        previous_build = [name for name, entry in entries.items() if _are_builds(entry.owner, owner)]
        for name in dict.fromkeys([*names, *previous_build]):
            _check_file(directory / name, entries.get(name), owner)


def create_directory(directory: Path) -> None:
    """Create ``directory`` if it is missing, and raise OSError if no file can be written in it."""
    with _explain_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()


def read_files(directory: Path) -> dict[str, bytes]:
    """Return the content of every file below ``directory`` by relative path, without the manifest."""
    paths = (path for path in sorted(directory.rglob("*")) if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def lock_build_directory(directory: Path) -> Iterator[None]:
    """Create ``directory`` and be the only command that builds in it, waiting for any other to finish."""
    create_directory(directory)
    lock = FileLock(directory / ".qverdict.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"waiting for another qverdict that is working in {directory}", flush=True)
        held = lock.acquire()
    with held:
        yield


@contextmanager
def _explain_write_errors(directory: Path) -> Iterator[None]:
    """Name ``directory`` in an error of the operating system, such as a full disk."""
    try:
        yield
    except OSError as error:
        if not error.strerror:  # Raised by qverdict, with a complete message.
            raise
        raise OSError(f"cannot write to {directory} ({error.strerror}): choose another directory") from None


@contextmanager
def _lock_manifest(directory: Path) -> Iterator[None]:
    """Lock the directory itself, which leaves no lock file beside a user's scores or models."""
    with _explain_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


@contextmanager
def _stage_files(staging: Path, files: Mapping[str, Content]) -> Iterator[dict[str, str]]:
    """Write ``files`` below ``staging``, in place of what a killed process left, and yield the checksums."""
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        for name, content in files.items():
            _write_synced(staging / name, content)
        yield {name: compute_checksum(staging / name) for name in files}
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write_manifest(directory: Path, entries: Mapping[str, Entry]) -> None:
    draft = directory / STAGING / MANIFEST
    _write_synced(draft, serialize_manifest(entries))
    draft.replace(directory / MANIFEST)


def _write_synced(path: Path, content: Content) -> None:
    """Write a file and flush it to disk. Cut short by a power failure, it would look like a user's edit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _are_builds(first: Owner, second: Owner) -> bool:
    return first.kind == second.kind == BUILD.kind


def _is_unchanged(path: Path, entry: Entry) -> bool:
    return not path.is_symlink() and path.is_file() and compute_checksum(path) in entry.checksums


def _check_file(path: Path, entry: Entry | None, owner: Owner, new_checksum: str | None = None) -> None:
    """Raise FileExistsError if replacing ``path`` would lose data. An empty or identical file loses none."""
    if not os.path.lexists(path):
        return
    if entry and _is_unchanged(path, entry):
        reason = entry.owner.describe_conflict(owner)
    elif (
        path.is_file()
        and not path.is_symlink()
        and compute_checksum(path) in (compute_checksum(b""), new_checksum)
    ):
        reason = ""
    elif entry:
        reason = "was changed after qverdict wrote it"
    else:
        reason = "was not written by qverdict"
    if reason:
        raise FileExistsError(f"{path} {reason}: move or delete it, or choose another output path")
