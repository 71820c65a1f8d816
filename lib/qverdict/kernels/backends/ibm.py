"""How IBM counts a job against its limits, tags it, and reports that it was not submitted.

``qiskit_ibm_runtime`` is optional, so it is imported only for a sampler that comes from it.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, NamedTuple

from qiskit import QuantumCircuit

# From https://quantum.cloud.ibm.com/docs/guides/job-limits, which does not list rx and rzz.
MAX_INSTRUCTIONS = 26_800_000
"""Control-system instructions for one qubit, in one job."""
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_OTHER_GATE_INSTRUCTIONS = 5
_INITIALIZATION_INSTRUCTIONS = 50

_tag_lock = Lock()


class Workload(NamedTuple):
    """What a device executes for one set of parameter values."""

    circuit: QuantumCircuit
    n_randomizations: int
    shots_per_randomization: int


def is_ibm_sampler(sampler: Any) -> bool:
    """Return whether ``sampler`` is of a class of IBM's client, or of a subclass."""
    return any(cls.__module__.startswith("qiskit_ibm_runtime.") for cls in type(sampler).__mro__)


def get_workload(sampler: Any, pub: Any, shots: int) -> Workload:
    """Apply an IBM sampler's twirling and dynamical decoupling to ``pub``, which has one set of values.

    This calls the client's own preprocessing. The deprecated server-side sampler has the same options.
    """
    from qiskit_ibm_runtime.executor_sampler.prepare import prepare
    from qiskit_ibm_runtime.options.utils import Unset
    from qiskit_ibm_runtime.options_models import SamplerOptions

    meas_type = sampler.options.execution.meas_type
    if meas_type not in (Unset, "classified"):
        raise ValueError(f"the sampler's execution.meas_type must be 'classified', got {meas_type!r}")
    options = {
        group: {
            name: value for name, value in vars(getattr(sampler.options, group)).items() if value is not Unset
        }
        for group in ("twirling", "dynamical_decoupling")
    }
    program, _ = prepare([pub], SamplerOptions(**options), shots, backend=sampler.backend())
    (item,) = program.items
    return Workload(item.circuit, math.prod(item.shape), program.shots)


def get_max_circuits(circuit: QuantumCircuit) -> int:
    """Return how many copies of ``circuit`` fit the control system's memory for its busiest qubit.

    >>> circuit = QuantumCircuit(2)
    >>> _ = circuit.sx(0), circuit.cz(0, 1), circuit.measure_all()
    >>> get_max_circuits(circuit)
    400000
    """
    counts: Counter[Any] = Counter()
    for instruction in circuit.data:
        for qubit in instruction.qubits:
            counts[qubit] += _INSTRUCTIONS.get(instruction.name, _OTHER_GATE_INSTRUCTIONS)
    return MAX_INSTRUCTIONS // (_INITIALIZATION_INSTRUCTIONS + max(counts.values()))


@contextmanager
def add_job_tag(sampler: Any, tag: str) -> Iterator[None]:
    """Have the sampler add ``tag`` to the jobs that it submits within the block, if it can tag them."""
    environment = getattr(getattr(sampler, "options", None), "environment", None)
    if environment is None or not hasattr(environment, "job_tags"):
        yield
        return
    with _tag_lock:
        user_tags = environment.job_tags
        environment.job_tags = [*(user_tags or []), tag]
        try:
            yield
        finally:
            environment.job_tags = user_tags


def find_job(service: Any, tag: str, job_id: str | None) -> Any:
    """Return the job with this id, or failing an id the one with this tag, or None."""
    if job_id is not None:
        return service.job(job_id)
    return next(iter(service.jobs(job_tags=[tag])), None)


def is_client_error(error: BaseException) -> bool:
    """Return whether a request was answered with an HTTP status of 400 to 499, and so was not acted on."""
    statuses = (getattr(each, "status_code", None) for each in (error, error.__context__))
    return any(isinstance(status, int) and 400 <= status < 500 for status in statuses)


def was_not_submitted(error: BaseException) -> bool:
    """Return whether this error of an IBM sampler's ``run`` shows that no job was created.

    ``QiskitRuntimeService._run`` asks for the instance's usage and the device's status, and then posts
    the job. It wraps a ``RequestsApiError`` of the post in an ``IBMRuntimeError``, so a bare one comes
    from an earlier request. An error that is not known to be safe leaves the job open.
    """
    from qiskit_ibm_runtime.api.exceptions import RequestsApiError
    from qiskit_ibm_runtime.exceptions import IBMNotAuthorizedError, IBMRuntimeError
    from urllib3.exceptions import ConnectTimeoutError

    if isinstance(error, IBMNotAuthorizedError | RequestsApiError):
        return True
    if not isinstance(error, IBMRuntimeError):
        return False
    request_error = error.__context__
    if not isinstance(request_error, RequestsApiError):
        return True  # The session is closed, or the device belongs to another instance.
    # requests raises its error while it handles urllib3's MaxRetryError. A failed DNS lookup and a refused
    # connection are subclasses of ConnectTimeoutError, and all three come before any byte is sent.
    retry_error = getattr(request_error.__cause__, "__context__", None)
    return isinstance(getattr(retry_error, "reason", None), ConnectTimeoutError)
