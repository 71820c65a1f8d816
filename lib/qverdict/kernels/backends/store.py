"""The file that keeps what a back end has measured, and records what was sent to it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

APPLICATION_ID = int.from_bytes(b"qvrd")
_UPGRADES = (
    """
    CREATE TABLE jobs (sent TEXT DEFAULT CURRENT_TIMESTAMP, device TEXT, circuits INTEGER, shots INTEGER);
    CREATE TABLE results (circuit BLOB PRIMARY KEY, share REAL NOT NULL) WITHOUT ROWID;
    """,
    """
    ALTER TABLE jobs ADD COLUMN tag TEXT;
    ALTER TABLE jobs ADD COLUMN job_id TEXT;
    CREATE TABLE awaited (tag TEXT PRIMARY KEY, keys TEXT NOT NULL);
    CREATE TABLE variants (setting BLOB PRIMARY KEY, variant TEXT NOT NULL) WITHOUT ROWID;
    """,
)
"""What turns an empty file into format 1, and each format into the next."""
FORMAT_VERSION = len(_UPGRADES)


class OpenJob(NamedTuple):
    """A job that may have been sent, and whose results are not stored."""

    tag: str
    job_id: str | None
    device: str
    sent: str
    shots: int
    keys: list[bytes]


class Store:
    """An open SQLite file. Each write is one transaction, so a kill leaves it done or undone."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def count_spent_shots(self) -> int:
        """Return the shots of all jobs sent. One that failed counts, since it may have been billed."""
        return int(self.connection.execute("SELECT TOTAL(circuits * shots) FROM jobs").fetchone()[0])

    def count_jobs(self) -> int:
        """Return the number of jobs that have been charged."""
        return self.connection.execute("SELECT COUNT(*) FROM jobs").fetchone()[0]

    def get_frequency(self, key: bytes) -> float | None:
        """Return a circuit's frequency of the all-zero outcome, or None if it has not been run."""
        row = self.connection.execute("SELECT share FROM results WHERE circuit = ?", (key,)).fetchone()
        return row[0] if row else None

    def register_variant(self, configuration: bytes, variant: str) -> str:
        """Return the variant of a device that first used ``configuration``, or this one if none has."""
        with self.connection:
            self.connection.execute("INSERT OR IGNORE INTO variants VALUES (?, ?)", (configuration, variant))
        query = "SELECT variant FROM variants WHERE setting = ?"
        return self.connection.execute(query, (configuration,)).fetchone()[0]

    def list_open_jobs(self) -> list[OpenJob]:
        """Return the jobs whose results are awaited, oldest first."""
        query = """
            SELECT tag, job_id, device, sent, shots, keys
            FROM jobs JOIN awaited USING (tag) ORDER BY jobs.rowid
        """
        return [
            OpenJob(tag, job_id, device, sent, shots, [bytes.fromhex(key) for key in json.loads(keys)])
            for tag, job_id, device, sent, shots, keys in self.connection.execute(query)
        ]

    def add_job(self, tag: str, device: str, keys: Sequence[bytes], shots: int) -> None:
        """Charge a job that is about to be sent, and record which circuits it holds."""
        with self.connection:
            self.connection.execute(
                "INSERT INTO jobs (tag, device, circuits, shots) VALUES (?, ?, ?, ?)",
                (tag, device, len(keys), shots),
            )
            encoded_keys = json.dumps([key.hex() for key in keys])
            self.connection.execute("INSERT INTO awaited VALUES (?, ?)", (tag, encoded_keys))

    def set_job_id(self, tag: str, job_id: str | None) -> None:
        """Record the id that the device gave a job."""
        with self.connection:
            self.connection.execute("UPDATE jobs SET job_id = ? WHERE tag = ?", (job_id, tag))

    def finish_job(self, tag: str, frequencies: dict[bytes, float]) -> None:
        """Store a job's results, and close it."""
        with self.connection:
            self.connection.executemany("INSERT INTO results VALUES (?, ?)", frequencies.items())
            self.connection.execute("DELETE FROM awaited WHERE tag = ?", (tag,))

    def close_job(self, tag: str, billed: bool) -> None:
        """Close a job without results, so that its circuits can be sent again. Unless billed, refund it."""
        with self.connection:
            self.connection.execute("DELETE FROM awaited WHERE tag = ?", (tag,))
            if not billed:
                self.connection.execute("DELETE FROM jobs WHERE tag = ?", (tag,))


@contextmanager
def open_store(path: str | Path) -> Iterator[Store]:
    """Open, create or upgrade a store. Other processes wait for the lock, so none pays twice."""
    try:
        with FileLock(f"{path}.lock"), closing(sqlite3.connect(path)) as connection:
            schema_version, application_id, version = (
                connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("schema_version", "application_id", "user_version")
            )
            is_empty = not (schema_version or application_id or version)
            if not is_empty and (application_id != APPLICATION_ID or version < 1):
                raise ValueError(f"{str(path)!r} is not a job store; name another file")
            if version > FORMAT_VERSION:
                raise ValueError(
                    f"the store {str(path)!r} has format version {version}, and this qverdict reads up to "
                    f"version {FORMAT_VERSION}: upgrade it"
                )
            if version < FORMAT_VERSION:
                connection.executescript(
                    f"BEGIN; {''.join(_UPGRADES[version:])} PRAGMA application_id = {APPLICATION_ID}; "
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                )
            yield Store(connection)
    except sqlite3.DatabaseError as error:
        raise ValueError(f"the store {str(path)!r} cannot be used: {error}") from error
