"""Run a kernel's circuits on a Qiskit V2 sampler."""

from dataclasses import dataclass
from json import JSONDecodeError
from typing import Any

import numpy as np
from qiskit import generate_preset_pass_manager
from qiskit.primitives import BaseSamplerV2, PrimitiveJob, StatevectorSampler
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler

from qverdict.arrays import Floats
from qverdict.circuits.gates import Circuit
from qverdict.circuits.to_qiskit import build_overlap, make_row_parameters
from qverdict.kernels.backends import ibm
from qverdict.kernels.backends.base import Backend, hash_repr
from qverdict.kernels.backends.fractional import fold_rzz_angles
from qverdict.kernels.backends.jobs import CompiledTest, Job
from qverdict.kernels.backends.seeds import reseed_sampler

_SAMPLERS = ("qiskit.", "qiskit_aer.", "qiskit_ibm_runtime.")
_SIMULATORS = ("qiskit.providers.", "qiskit_aer.", "qiskit_ibm_runtime.fake_provider.")


@dataclass(frozen=True)
class QiskitBackend(Backend):
    """A Qiskit V2 sampler, for the ``backend`` of a :class:`FidelityKernel`.

    Parameters
    ----------
    sampler : BaseSamplerV2
    device : BackendV2 or None
        What the sampler runs on. The circuit is transpiled for it once, with its angles as parameters.
        None suits a sampler that takes any gate, such as ``StatevectorSampler``.
    store : path
        The file that keeps the jobs, resolved when the back end is made. A rerun collects any that are
        open, and sends only what it lacks.
    budget : int
        The most shots ever to send with this store, over all calls, clones, processes and reruns.
        The extra shots of an IBM sampler's twirling count too.
    job_size : int, optional
        The most circuits in a job, if that is to be fewer than IBM's limits allow.
    label : str
        Results are reused only under the same label. Change it for a fresh calibration or other options.
    """

    sampler: BaseSamplerV2
    device: BackendV2 | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.sampler, BackendV2) or not hasattr(self.sampler, "run"):
            raise ValueError(f"sampler must be a Qiskit V2 sampler, got {type(self.sampler).__name__}")
        if not isinstance(self.device, BackendV2 | None):
            raise ValueError(f"device must be a Qiskit back end or None, got {type(self.device).__name__}")

    @property
    def is_local(self) -> bool:
        if type(self.sampler) is StatevectorSampler:
            return True
        device_module = type(self._get_sampler_device()).__module__
        return type(self.sampler).__module__.startswith(_SAMPLERS) and device_module.startswith(_SIMULATORS)

    def describe_device(self) -> str:
        sampler_class = type(self.sampler)
        sampler_device = self._get_sampler_device()
        parts = [f"{sampler_class.__module__.partition('.')[0]}.{sampler_class.__name__}"]
        device = None if self.device is None else self.device.name
        if device is not None:
            parts.append(f"on {device}")
        if not isinstance(sampler_device, AerSimulator | None) and sampler_device.name != device:
            parts.append(f"run by {sampler_device.name}")
        if (model := self._get_noise_model()) is not None:
            errors = model.to_dict(serializable=True)["errors"]
            without_random_ids = [error | {"id": None} for error in errors]
            parts.append(f"with noise {hash_repr(without_random_ids).hex()[:12]}")
        return " ".join(parts)

    def get_device_variant(self, circuit: Circuit, test: str) -> Any:
        """Return a simulator's wiring, error rates and settings. Hardware is told apart by its name."""
        if not self.is_local:
            return None
        sampler_device = self._get_sampler_device()
        targets = [
            each for each in (self.device, sampler_device) if not isinstance(each, AerSimulator | None)
        ]
        options = dict(sampler_device.options) if isinstance(sampler_device, AerSimulator) else {}
        settings = {
            name: value
            for name, value in (options | self._get_run_options()).items()
            if isinstance(value, str | int | float) and not name.startswith(("seed", "shots"))
        }
        layer_noise = getattr(self._get_simulator_options(), "layer_noise_model", None) or []
        noise = [pauli_map.to_sparse_list() for _, pauli_map in layer_noise]
        return [_list_calibration(each) for each in targets], sorted(settings.items()), noise

    def compile_test(self, circuit: Circuit, test: str, shots: int) -> CompiledTest:
        first, second = make_row_parameters(circuit)
        template = build_overlap(circuit, first, second, test)
        if self.device is not None:
            if template.num_qubits > self.device.num_qubits:
                raise ValueError(
                    f"the {test} test needs {template.num_qubits} qubits, "
                    f"but {self.device.name} has {self.device.num_qubits}"
                )
            template = generate_preset_pass_manager(backend=self.device, seed_transpiler=0).run(template)
        target = None if self.device is None else self.device.target
        template, values = fold_rzz_angles(template, [*first, *second], target)

        def build_payload(left: Floats, right: Floats) -> list[Any]:
            return [(template, values(np.hstack([left[:, : len(first)], right])))]

        workload = ibm.Workload(template, n_randomizations=1, shots_per_randomization=shots)
        if ibm.is_ibm_sampler(self.sampler):
            workload = ibm.get_workload(self.sampler, (template, np.zeros(template.num_parameters)), shots)
        max_circuits = ibm.get_max_circuits(workload.circuit) // workload.n_randomizations
        executed_shots = workload.n_randomizations * workload.shots_per_randomization
        return CompiledTest(build_payload, max_circuits, shots, executed_shots)

    def submit_job(self, payload: Any, shots: int, tag: str, job_index: int) -> Job:
        sampler = reseed_sampler(self.sampler, self._get_sampler_device(), job_index)
        with ibm.add_job_tag(sampler, tag):
            return sampler.run(payload, shots=shots)

    def read_frequencies(self, result: Any, shots: int) -> Floats:
        (pub_result,) = result
        return (pub_result.join_data().bitcount() == 0).mean(axis=-1)

    def find_job(self, tag: str, job_id: str | None) -> Job | None:
        sampler_device = self._get_sampler_device()
        service = getattr(sampler_device, "service", None) or getattr(self.device, "service", None)
        return None if service is None or self.is_local else ibm.find_job(service, tag, job_id)

    def was_refused(self, error: Exception) -> bool:
        if ibm.is_client_error(error) or (ibm.is_ibm_sampler(self.sampler) and ibm.was_not_submitted(error)):
            return True
        # Samplers validate their input before they send it. But a malformed response is a ValueError too.
        is_transport_error = isinstance(error, OSError | JSONDecodeError | UnicodeError)
        return isinstance(error, ValueError | TypeError) and not is_transport_error

    def has_failed(self, job: Any) -> bool:
        if isinstance(job, PrimitiveJob) and not self.is_local:
            return False  # It is only a thread that waits for the device's job, which may run on.
        status = job.status()
        return getattr(status, "name", status) in ("ERROR", "CANCELLED")

    def _get_sampler_device(self) -> BackendV2 | None:
        """Return the back end that the sampler holds, under whatever name: Aer's has no public one."""
        attributes = getattr(self.sampler, "__dict__", {}).values()
        return next((each for each in attributes if isinstance(each, BackendV2)), None)

    def _get_run_options(self) -> dict[str, Any]:
        return getattr(getattr(self.sampler, "options", None), "run_options", None) or {}

    def _get_simulator_options(self) -> Any:
        return getattr(getattr(self.sampler, "options", None), "simulator", None)

    def _get_noise_model(self) -> Any:
        """Return the Aer noise model under which the sampler runs, or None."""
        sampler_device = self._get_sampler_device()
        if sampler_device is None and isinstance(self.sampler, AerSampler) and not self.label:
            raise ValueError(
                "the noise model of this Aer sampler cannot be read, so its results could be taken for "
                "another's: give the back end a label that names the model"
            )
        models = (
            self._get_run_options().get("noise_model"),
            getattr(self._get_simulator_options(), "noise_model", None),
            sampler_device.options.noise_model if isinstance(sampler_device, AerSimulator) else None,
        )
        return next((model for model in models if hasattr(model, "to_dict")), None)


def _list_calibration(device: BackendV2) -> list[str]:
    """List a device's gates with their errors and durations, and its qubits' lifetimes."""
    target = device.target
    gates = [f"{name} {qubits} {cost}" for name in target for qubits, cost in target[name].items()]
    return [*sorted(gates), repr(target.qubit_properties)]
