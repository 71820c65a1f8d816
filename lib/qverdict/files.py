"""Write a file atomically, and compute checksums of the library's source code."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: str | Path) -> Iterator[BinaryIO]:
    """Open a draft that becomes ``path`` when the block ends. A failure leaves an earlier file as it was.

    A successful write deletes the other drafts of ``path``: those of killed processes, and those of
    concurrent writers, which it supersedes.
    """
    path = Path(path).expanduser().resolve()
    prefix = f".saving-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}-"
    draft = path.with_name(prefix + uuid.uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            try:
                draft.replace(path)
            except FileNotFoundError:
                return  # Superseded.
        finally:
            draft.unlink(missing_ok=True)
        for other_draft in path.parent.glob(f"{prefix}*"):
            other_draft.unlink(missing_ok=True)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from error


@cache
def compute_code_digest(*packages: str) -> str:
    """Return a checksum of the source of some of the library's packages."""
    sources = sorted(path for name in packages for path in (Path(__file__).parent / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
