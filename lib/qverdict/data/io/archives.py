"""The one table inside a compressed file or an archive."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from qverdict.data.io.limits import copy_within_limit
from qverdict.messages import format_list

_CODECS = {".gz": "gzip", ".tgz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
_ARCHIVES = (*_CODECS, ".tar", ".zip", ".7z", ".rar")
_DOCUMENTATION = re.compile(
    r"(?i)(readme|licen[cs]e|copying|citation|changelog)(\.txt)?|index|.*[-_]names\.txt"
    r"|.*\.(names|info|md|rst|pdf|docx?|rtf|html?|png|jpe?g|py|r|ipynb|bib)"
)


@contextmanager
def unpack_table(path: Path) -> Iterator[Path]:
    """Yield a temporary copy of the table inside an archive, or the path itself for any other file."""
    if path.suffix.lower() not in _ARCHIVES:
        yield path
        return
    with TemporaryDirectory(prefix="qverdict-") as directory:
        try:
            with path.open("rb") as file:
                table_path = _extract_table(path, file, Path(directory))
        except Exception as error:  # Each codec has its own types of error.
            raise ValueError(f"'{path.name}' could not be unpacked: {error}") from None
        yield table_path


def _extract_table(path: Path, file: IO[bytes], directory: Path) -> Path:
    import fsspec

    suffix = path.suffix.lower()
    if suffix in (".zip", ".tar", ".tgz") or path.stem.lower().endswith(".tar"):
        options = {} if suffix == ".zip" else {"compression": _CODECS.get(suffix)}
        archive = fsspec.filesystem("zip" if suffix == ".zip" else "tar", fo=file, **options)
        name = _choose_member(archive.find(""))
        content = archive.open(name)
    elif suffix in _CODECS:
        name = path.stem
        content = fsspec.compression.compr[_CODECS[suffix]](file, mode="rb")
    else:
        raise ValueError(f"{suffix} archives are not supported: unpack it, and give the table inside")
    with content:
        if name.lower().endswith(_ARCHIVES):
            raise ValueError("it holds another archive: unpack it, and give the table inside")
        table_path = directory / PurePosixPath(name).name
        copy_within_limit(content, table_path)
    return table_path


def _choose_member(members: list[str]) -> str:
    """Return the only file that is not documentation. macOS adds hidden files."""
    visible = [name for name in members if not PurePosixPath(name).name.startswith(".")]
    if not visible:
        raise ValueError("it is empty")
    tables = [name for name in visible if not _DOCUMENTATION.fullmatch(PurePosixPath(name).name)] or visible
    if len(tables) > 1:
        raise ValueError(f"it holds {format_list(tables)}: unpack it, and give one table")
    return tables[0]
