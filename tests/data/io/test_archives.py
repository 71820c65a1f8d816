"""Compressed files and archives."""

import gzip
import tempfile
import zipfile

import pyarrow as pa
import pytest

from qverdict import load_table
from qverdict.data.io import limits


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "tar", "tar.gz"])
def test_compressed_text_is_read(loans, assert_loans, tmp_path, suffix):
    path = tmp_path / f"loans.csv.{suffix}"
    compression = {"method": "tar", "archive_name": "loans.csv"} if "tar" in suffix else "infer"
    loans.to_csv(path, index=False, compression=compression)
    table = load_table(path)
    assert_loans(table)
    assert (table.name, table.path) == (path.name, path)


def test_zstandard_file_is_read(loans, assert_loans, tmp_path):
    with pa.output_stream(tmp_path / "loans.csv.zst") as file:
        file.write(loans.to_csv(index=False).encode())
    assert_loans(load_table(tmp_path / "loans.csv.zst"))


def test_table_is_found_beside_its_description(loans, assert_loans, tmp_path, monkeypatch):
    members = {"README.txt": "Loans", "a/loans.names": "age", "__MACOSX/a/._loans.parquet": "\0"}
    path = write_zip(tmp_path / "a.zip", members | {"../a/loans.parquet": loans.to_parquet()})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert_loans(load_table(path))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"train.csv": "a", "test.csv": "a"}, "holds 'test.csv', 'train.csv': unpack it, and give one table"),
        ({"survey.txt": "a", "codebook.csv": "a", "README.md": "a"}, "holds 'codebook.csv', 'survey.txt':"),
        ({}, "is empty"),
        ({"a.csv": ""}, "is empty"),
        ({"inner.zip": "a"}, "holds another archive"),
    ],
)
def test_archive_without_exactly_one_table_is_refused(tmp_path, members, message):
    with pytest.raises(ValueError, match=message):
        load_table(write_zip(tmp_path / "a.zip", members))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "tar.gz"])
def test_truncated_archive_is_refused(loans, tmp_path, suffix):
    loans.to_csv(path := tmp_path / f"loans.csv.{suffix}")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match="could not be unpacked"):
        load_table(path)


def test_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10_000))
    monkeypatch.setattr(limits, "MAX_BYTES", 5_000)
    with pytest.raises(ValueError, match="more than the limit of 5,000 bytes"):
        load_table(tmp_path / "a.csv.gz")
