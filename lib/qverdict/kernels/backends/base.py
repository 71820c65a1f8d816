"""Measure a kernel on a device: in bounded jobs, within a budget, and never the same circuit twice."""

import hashlib
import sys
from abc import abstractmethod
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, Self

import numpy as np

from qverdict.arrays import Floats
from qverdict.checks import check_choice, check_integer
from qverdict.circuits.gates import Circuit, FeatureMap
from qverdict.kernels.backends import jobs
from qverdict.kernels.backends.store import Store, open_store
from qverdict.messages import format_count
from qverdict.progress import make_progress_bar

MAX_PAIRS = 10**6
MAX_JOB_SHOTS = 10**7
"""IBM's limit on a sampler job's circuits times shots."""
ROW_KEY_BYTES = 12
"""The length of a row's hash. A circuit's key in the store is two of these."""


@dataclass(frozen=True, kw_only=True)
class Backend(jobs.JobClient):
    """What :class:`QiskitBackend` and :class:`PennyLaneBackend` share."""

    store: str | Path
    budget: int
    job_size: int | None = None
    label: str = ""

    def __post_init__(self) -> None:
        # Resolved later, a relative path would give each working directory its own store and budget.
        object.__setattr__(self, "store", Path(self.store).expanduser().resolve())

    @property
    def name(self) -> str:
        """The device and the label. Results are reused only under the same name."""
        return f"{self.describe_device()} ({self.label})" if self.label else self.describe_device()

    @abstractmethod
    def describe_device(self) -> str:
        """Name the device and its noise. Keys are hashed from this text, so it must not change."""

    @abstractmethod
    def get_device_variant(self, circuit: Circuit, test: str) -> Any:
        """Return, as plain values, whatever else distinguishes this device from others of the same name."""

    @abstractmethod
    def compile_test(self, circuit: Circuit, test: str, shots: int) -> jobs.CompiledTest:
        """Compile the fidelity test for the device. Raise an error if the device cannot run it."""

    def spent(self) -> int:
        """Return the shots sent so far with this store."""
        with open_store(self.store) as store:
            return store.count_spent_shots()

    def settle(self, tag: str, *, result: Any = None, billed: bool | None = None) -> None:
        """Record the outcome of a job that the device cannot account for. The error names its ``tag``.

        Give its ``result`` as the device returns it, and it is stored. If it has none, say whether
        it was ``billed``, and its circuits may be sent again.
        """
        check_choice("billed", billed, (True, False, None))
        with open_store(self.store) as store:
            jobs.settle_job(self, store, tag, result, billed)

    def measure_pairs(
        self, feature_map: FeatureMap, X: Floats, Y: Floats | None, test: str, shots: int, with_diagonal: bool
    ) -> tuple[Floats, Floats]:
        """Return the frequency of the all-zero outcome for each pair of rows, and for the training diagonal.

        The training rows are ``Y``, or else ``X``. The diagonal is empty unless ``with_diagonal`` is set.
        """
        check_integer("budget", self.budget, 0)
        if self.job_size is not None:
            check_integer("job_size", self.job_size, 1)
        check_integer("shots", shots, 1, MAX_JOB_SHOTS)
        shots = int(shots)
        n_pairs = len(X) * (len(X) + 1) // 2 if Y is None else len(X) * len(Y)
        if n_pairs > MAX_PAIRS:
            raise ValueError(
                f"this matrix needs {n_pairs:,} circuits of {shots:,} shots, and a back end takes at most "
                f"{MAX_PAIRS:,} circuits in a call; use fewer rows, or QuantumSVC's n_landmarks"
            )
        n_features = X.shape[1]
        circuit = feature_map.circuit(n_features)
        angles = feature_map.angles(
            X if Y is None else np.vstack([X, Y]), feature_map.get_weights(n_features)
        )
        with open_store(self.store) as store:
            row_keys = _hash_rows(self._hash_configuration(store, circuit, test, shots), angles)
            test_keys = row_keys[: len(X)]
            train_keys = row_keys if Y is None else row_keys[len(X) :]
            matrix_keys = [[_join_keys(first, second) for second in train_keys] for first in test_keys]
            diagonal_keys = [_join_keys(key, key) for key in train_keys] if with_diagonal else []
            required_keys = dict.fromkeys(key for keys in [*matrix_keys, diagonal_keys] for key in keys)
            for record in store.list_open_jobs():
                if not required_keys.keys().isdisjoint(record.keys):
                    jobs.resume_job(self, store, record)
            if missing_keys := [key for key in required_keys if store.get_frequency(key) is None]:
                jobs.check_other_devices(self, store)
                compiled = self.compile_test(circuit, test, shots)
                batches = self._plan_jobs(store, missing_keys, len(required_keys), compiled)
                self._run_jobs(store, batches, dict(zip(row_keys, angles, strict=True)), compiled)
            frequencies = {key: store.get_frequency(key) for key in required_keys}
        matrix = [[frequencies[key] for key in keys] for keys in matrix_keys]
        return np.array(matrix), np.array([frequencies[key] for key in diagonal_keys])

    def _hash_configuration(self, store: Store, circuit: Circuit, test: str, shots: int) -> bytes:
        """Hash everything but the rows. A device's first variant is left out, as in a store of format 1.

        The hash covers ``repr(circuit)``: renaming ``Circuit``, ``Gate`` or a field orphans paid results.
        """
        configuration = hash_repr((self.name, circuit, test, shots))
        variant = hash_repr(self.get_device_variant(circuit, test)).hex()
        is_first_variant = store.register_variant(configuration, variant) == variant
        return configuration if is_first_variant else hash_repr((configuration, variant))

    def _plan_jobs(
        self, store: Store, missing_keys: list[bytes], n_required: int, compiled: jobs.CompiledTest
    ) -> list[list[bytes]]:
        """Split the missing circuits into as few jobs as the limits allow, and print their cost."""
        shots = compiled.executed_shots
        job_size = min(self.job_size or MAX_PAIRS, compiled.max_circuits, MAX_JOB_SHOTS // shots)
        if job_size == 0:
            raise ValueError(
                f"{self.name}: one circuit of {shots:,} shots exceeds the limits of a job. Nothing was sent: "
                "use a shallower circuit, fewer shots or fewer twirling randomizations"
            )
        batches = [list(batch) for batch in batched(missing_keys, job_size, strict=False)]
        total_shots = len(missing_keys) * shots
        remaining_shots = max(0, self.budget - store.count_spent_shots())
        note = "" if shots == compiled.shots else f" ({compiled.shots:,} before twirling)"
        statement = (
            f"{self.name}: {len(missing_keys):,} circuits of {shots:,} shots{note} to send, "
            f"{total_shots:,} shots in {format_count(len(batches), 'job')}; "
            f"{n_required - len(missing_keys):,} circuits already measured; "
            f"{remaining_shots:,} shots left in the budget"
        )
        if total_shots > remaining_shots:
            raise ValueError(f"{statement}. Nothing was sent: raise budget, or use fewer rows or shots")
        print(statement, file=sys.stderr, flush=True)
        return batches

    def _run_jobs(
        self,
        store: Store,
        batches: list[list[bytes]],
        angles: dict[bytes, Floats],
        compiled: jobs.CompiledTest,
    ) -> None:
        for n_finished, keys in enumerate(make_progress_bar(batches, description="jobs")):
            left = np.array([angles[key[:ROW_KEY_BYTES]] for key in keys])
            right = np.array([angles[key[ROW_KEY_BYTES:]] for key in keys])
            try:
                jobs.run_job(self, store, compiled, compiled.build_payload(left, right), keys)
            except Exception as error:
                error.add_note(f"{n_finished} of {len(batches)} jobs finished and are kept.")
                raise

    def __sklearn_clone__(self) -> Self:
        return self  # A sampler can hold a session or a connection, which must not be copied.


def hash_repr(value: Any) -> bytes:
    """Return the SHA-256 of the ``repr`` of plain values."""
    return hashlib.sha256(repr(value).encode()).digest()


def _hash_rows(configuration: bytes, angles: Floats) -> list[bytes]:
    """Return each row's key. Rounding lets a rerun find its rows if preprocessing differs in the last bit."""
    rounded = angles.round(9) + 0.0  # Adding zero turns -0.0 into 0.0.
    return [hashlib.sha256(configuration + row.tobytes()).digest()[:ROW_KEY_BYTES] for row in rounded]


def _join_keys(first: bytes, second: bytes) -> bytes:
    """Return the key of a pair of rows, the same in either order."""
    return first + second if first < second else second + first
