"""Run a kernel's circuits on a PennyLane device."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from qverdict.arrays import Floats
from qverdict.circuits.gates import Circuit
from qverdict.circuits.to_pennylane import queue_overlap
from qverdict.kernels.backends.base import Backend
from qverdict.kernels.backends.jobs import CompiledTest, Job

MAX_JOB_GATES = 500_000
"""PennyLane sets no limit, but holds every gate of a batch as an object in memory."""
_SIMULATORS = ("pennylane.devices.", "pennylane_lightning.")
_PROBE_ANGLES = (-7.0, -1.0, 0.1, 1.0, 7.0)


@dataclass(frozen=True)
class PennyLaneBackend(Backend):
    """A PennyLane device, for the ``backend`` of a :class:`FidelityKernel`.

    Parameters
    ----------
    device : pennylane.devices.Device
        It decomposes the circuits into its own gates, and runs them on its first wires.
    store : path
        The file that keeps the jobs, resolved when the back end is made. A rerun sends only what it lacks.
    budget : int
        The most shots ever to send with this store, over all calls, clones, processes and reruns.
    job_size : int, optional
        The most circuits in a job. A job also holds at most ten million shots and half a million gates.
    label : str
        Results are reused only under the same label. Change it for a fresh calibration or other options.
    """

    device: qml.devices.Device

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.device, qml.devices.Device):
            raise ValueError(f"device must be made by qml.device, got {type(self.device).__name__}")

    @property
    def is_local(self) -> bool:
        return type(self._unwrap_device()).__module__.startswith(_SIMULATORS)

    def describe_device(self) -> str:
        parts = [self.device.name]
        if readout_error := getattr(self.device, "readout_err", None):
            parts.append(f"with readout error {readout_error}")
        if self._is_transformed():
            parts.append("under a transform")
        return " ".join(parts)

    def get_device_variant(self, circuit: Circuit, test: str) -> Any:
        """Return the machine behind a plug-in, a simulator's rates, and the gates that a transform adds."""
        device = self._unwrap_device()
        # The Qiskit and IonQ plug-ins name their machines so.
        machines = [getattr(device, name, None) for name in ("backend", "target")]
        names = [each if isinstance(each, str) else getattr(each, "name", None) for each in machines]
        if not (self.is_local or self._is_transformed()):
            return names
        rates = [value for value in vars(device).values() if self.is_local and isinstance(value, float)]
        gates = [
            (gate.name, gate.wires.tolist(), [np.round(number, 9).tolist() for number in gate.data])
            for angle in _PROBE_ANGLES
            for tape in self._preprocess_example(circuit, test, angle)
            for gate in tape.operations
        ]
        return names, rates, gates

    def compile_test(self, circuit: Circuit, test: str, shots: int) -> CompiledTest:
        # A device that cannot run these gates says so here, before anything is charged.
        n_gates = sum(len(tape.operations) for tape in self._preprocess_example(circuit, test, 1.0))

        def build_payload(left: Floats, right: Floats) -> list[qml.tape.QuantumScript]:
            return [self._build_tape(circuit, a, b, test, shots) for a, b in zip(left, right, strict=True)]

        max_circuits = max(1, MAX_JOB_GATES // max(1, n_gates))
        return CompiledTest(build_payload, max_circuits, shots, executed_shots=shots)

    def submit_job(self, payload: Any, shots: int, tag: str, job_index: int) -> Job:
        return _FinishedJob(qml.execute(payload, self.device, diff_method=None))

    def read_frequencies(self, result: Any, shots: int) -> Floats:
        return np.array([1 - np.reshape(bits, (shots, -1)).any(axis=1).mean() for bits in result])

    def _build_tape(self, circuit: Circuit, left: Floats, right: Floats, test: str, shots: int) -> Any:
        n_wires = 2 * circuit.n_qubits + 1 if test == "swap" else circuit.n_qubits
        wires = self.device.wires or range(n_wires)
        if n_wires > len(wires):
            raise ValueError(f"the {test} test needs {n_wires} qubits, but {self.name} has {len(wires)}")

        def sample() -> qml.measurements.SampleMP:
            return qml.sample(wires=queue_overlap(circuit, left, right, test, wires))

        return qml.tape.make_qscript(sample, shots)()

    def _preprocess_example(self, circuit: Circuit, test: str, angle: float) -> Any:
        """Return the tapes that the device would run for an example pair of rows. Nothing is run."""
        row = np.full(1 + max(gate.column or 0 for gate in circuit.gates), angle)
        preprocess, _ = self.device.preprocess()
        return preprocess([self._build_tape(circuit, row, row / 2, test, shots=1)])[0]

    def _is_transformed(self) -> bool:
        """Return whether a transform, such as ``add_noise``, has wrapped another device in this one."""
        return any(isinstance(each, qml.devices.Device) for each in vars(self.device).values())

    def _unwrap_device(self) -> Any:
        """Return the device without its transforms, and without the facade that older plug-ins get."""
        device = self.device
        while hasattr(device, "original_device"):
            device = device.original_device
        return getattr(device, "target_device", device)


class _FinishedJob(NamedTuple):
    """PennyLane has no jobs to await: a device returns when it has the samples."""

    samples: Any

    def job_id(self) -> None:
        return None

    def result(self) -> Any:
        return self.samples
