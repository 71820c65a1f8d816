"""Track one job from its submission to its stored result, so that it is never paid for twice.

The store learns of a job before the device does. From then on the job is open, and its circuits
are not sent again until its results are stored, it is known to have failed, or the user settles it.
"""

import sys
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from qverdict.arrays import Floats
from qverdict.kernels.backends.store import OpenJob, Store


class Job(Protocol):
    """A job that a device has accepted."""

    def job_id(self) -> str | None:
        """Return the device's name for the job."""

    def result(self) -> Any:
        """Wait for the job, and return what the device returns."""


class CompiledTest(NamedTuple):
    """A fidelity test, ready for one device."""

    build_payload: Callable[[Floats, Floats], Any]
    """Turns pairs of rows of angles into the payload of a job. It sends nothing."""
    max_circuits: int
    """The most pairs in a job, apart from the limit on shots."""
    shots: int
    """The shots that are requested for each pair."""
    executed_shots: int
    """The shots that the device executes and charges for each pair."""


class JobClient(ABC):
    """The operations on jobs that a back end implements."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The device and the label. Results are reused only under the same name."""

    @property
    @abstractmethod
    def is_local(self) -> bool:
        """Whether the device is known to be a simulator in this process, whose jobs end with it."""

    @abstractmethod
    def submit_job(self, payload: Any, shots: int, tag: str, job_index: int) -> Job:
        """Submit a job. ``job_index`` is the number of earlier jobs in the store."""

    @abstractmethod
    def read_frequencies(self, result: Any, shots: int) -> Floats:
        """Return each circuit's frequency of the all-zero outcome."""

    def find_job(self, tag: str, job_id: str | None) -> Job | None:
        """Ask the device for a job, by its id if that is known. Return None if it is not found."""
        return None

    def was_refused(self, error: Exception) -> bool:
        """Return whether this error of ``submit_job`` shows that the device never accepted the job."""
        return False

    def has_failed(self, job: Job) -> bool:
        """Return whether the device says that the job has ended without a result."""
        return False


_open_job_handles: dict[str, Job] = {}
"""This process's open jobs, by tag. After an interruption they can be awaited again on any device."""


def run_job(client: JobClient, store: Store, compiled: CompiledTest, payload: Any, keys: list[bytes]) -> None:
    """Submit a job, wait for it, and store its results."""
    tag = f"qverdict-{uuid.uuid4().hex[:12]}"
    job_index = store.count_jobs()
    store.add_job(tag, client.name, keys, compiled.executed_shots)
    try:
        job = client.submit_job(payload, compiled.shots, tag, job_index)
    except Exception as error:
        if client.is_local or (client.was_refused(error) and not _job_exists(client, tag)):
            store.close_job(tag, billed=False)
            error.add_note("The job was refused, and is not charged.")
        else:
            error.add_note(f"Job {tag} may have reached the device: a rerun will not send it again.")
        raise
    _open_job_handles[tag] = job
    store.set_job_id(tag, job.job_id())
    _wait_for_job(client, store, _get_open_job(store, tag), job)


def resume_job(client: JobClient, store: Store, record: OpenJob) -> None:
    """Store the results of a job that an earlier call left open, or free its circuits if it has none."""
    try:
        job = _open_job_handles.get(record.tag) or client.find_job(record.tag, record.job_id)
    except Exception as error:
        error.add_note(f"A rerun looks for the job again. {_format_settle_instructions(record)}")
        raise
    if job is None and not client.is_local:
        raise ValueError(
            f"{client.name} cannot say what became of an earlier job. {_format_settle_instructions(record)}"
        )
    if job is None or client.has_failed(job):
        print(f"{client.name}: job {record.tag} ended without a result", file=sys.stderr, flush=True)
        _close_job(store, record.tag, billed=True)
        return
    print(f"{client.name}: collecting job {record.tag}, which is paid for", file=sys.stderr, flush=True)
    store.set_job_id(record.tag, job.job_id())
    _wait_for_job(client, store, record, job)


def check_other_devices(client: JobClient, store: Store) -> None:
    """Refuse to pay for a job while one is open on another device, as after a rerun of ``least_busy()``."""
    if client.is_local:
        return
    for record in store.list_open_jobs():
        if record.device != client.name:
            raise ValueError(
                f"nothing was sent to {client.name}, because this store has an open job of {record.device}. "
                f"Run again with that device and label to collect it. {_format_settle_instructions(record)}"
            )


def settle_job(client: JobClient, store: Store, tag: str, result: Any, billed: bool | None) -> None:
    """Close an open job with the outcome that the user gives."""
    if (result is None) == (billed is None):
        raise ValueError("give either the job's result, or billed=True or billed=False if it has none")
    record = _get_open_job(store, tag)
    if billed is None:
        _store_result(client, store, record, result)
    else:
        _close_job(store, tag, billed)


def _wait_for_job(client: JobClient, store: Store, record: OpenJob, job: Job) -> None:
    try:
        _store_result(client, store, record, job.result())
    except Exception as error:
        failed = client.is_local
        with suppress(Exception):  # The network that lost the result may lose the status too.
            failed = failed or client.has_failed(job)
        if failed:
            _close_job(store, record.tag, billed=True)
            error.add_note("The job failed. Its shots count as spent, since it may have been billed.")
        else:
            error.add_note(f"A rerun tries to collect the job. {_format_settle_instructions(record)}")
        raise


def _store_result(client: JobClient, store: Store, record: OpenJob, result: Any) -> None:
    try:
        values = client.read_frequencies(result, record.shots).tolist()
        frequencies = dict(zip(record.keys, values, strict=True))
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"this is not the result of job {record.tag}, which holds {len(record.keys):,} circuits "
            f"of {record.shots:,} shots: {error}"
        ) from error
    store.finish_job(record.tag, frequencies)
    _open_job_handles.pop(record.tag, None)


def _close_job(store: Store, tag: str, billed: bool) -> None:
    store.close_job(tag, billed)
    _open_job_handles.pop(tag, None)


def _job_exists(client: JobClient, tag: str) -> bool:
    with suppress(Exception):  # A service that refuses a job may refuse a search for the same reason.
        return client.find_job(tag, None) is not None
    return False


def _get_open_job(store: Store, tag: str) -> OpenJob:
    records = {record.tag: record for record in store.list_open_jobs()}
    if tag not in records:
        raise ValueError(f"tag must be that of an open job, one of {list(records)}, got {tag!r}")
    return records[tag]


def _format_settle_instructions(record: OpenJob) -> str:
    id_text = "its id is unknown" if record.job_id is None else f"its id is {record.job_id!r}"
    return (
        f"Job {record.tag} ({len(record.keys):,} circuits, sent {record.sent} UTC; {id_text}) may have been "
        "paid for, so it is not sent again. To settle it yourself, look for it at the provider, and call\n"
        f"  backend.settle({record.tag!r}, result=job.result())  if it ran,\n"
        f"  backend.settle({record.tag!r}, billed=False)  if it never arrived, or\n"
        f"  backend.settle({record.tag!r}, billed=True)  if its result is lost."
    )
