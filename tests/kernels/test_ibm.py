"""The IBM route, on that package's own sampler, fake devices and validators. No service is contacted."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.primitives import SamplerPub
from qiskit.quantum_info import Operator

from qverdict import FidelityKernel, ReuploadingMap, ZZMap
from qverdict.circuits.overlap import OVERLAP_TESTS
from qverdict.kernels import QiskitBackend
from qverdict.kernels.backends.fractional import fold_rzz_angles
from qverdict.kernels.exact import compute_fidelity_gram

pytest.importorskip("qiskit_ibm_runtime", reason="needs the ibm extra")

import requests
from qiskit_ibm_runtime import Batch, IBMBackend, QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.api.rest.runtime import Runtime
from qiskit_ibm_runtime.api.session import RetrySession
from qiskit_ibm_runtime.exceptions import IBMError
from qiskit_ibm_runtime.executor_sampler.prepare import prepare
from qiskit_ibm_runtime.fake_provider import FakeFractionalBackend, FakeLimaV2, FakeManilaV2
from qiskit_ibm_runtime.server_side import Sampler as ServerSideSampler
from qiskit_ibm_runtime.utils import validate_isa_circuits, validate_rzz_pubs
from urllib3.exceptions import MaxRetryError, NewConnectionError, ProtocolError

X = np.array([[0.1, 0.2], [0.3, -0.1], [2.5, 3.9]])


@pytest.mark.parametrize("test", OVERLAP_TESTS)
@pytest.mark.parametrize("feature_map", [ZZMap(), ReuploadingMap(2, 2, random_state=0)], ids=repr)
@pytest.mark.parametrize("fake", [FakeManilaV2, FakeFractionalBackend])
def test_a_job_passes_ibms_validators(tmp_path, fake, feature_map, test):
    device = fake()
    backend = QiskitBackend(Sampler(mode=device), device, store=tmp_path / "jobs", budget=0)
    angles = feature_map.angles(X, feature_map.get_weights(2))
    (content,) = backend.compile_test(feature_map.circuit(2), test, 100).build_payload(angles, angles[::-1])
    pub = SamplerPub.coerce(content)
    validate_isa_circuits([pub.circuit], device.target)
    validate_rzz_pubs([pub])


def test_folding_keeps_the_unitary_and_the_rzz_gates():
    a, circuit = ParameterVector("a", 2), QuantumCircuit(2)
    circuit.rzz(a[0], 0, 1)
    circuit.sx(0)
    circuit.rzz(a[0] - 2 * a[1], 1, 0)
    circuit.rzz(-19.7, 0, 1)
    folded, values = fold_rzz_angles(circuit, a, FakeFractionalBackend().target)
    rows = np.vstack(
        [np.random.default_rng(0).uniform(-20, 20, (20, 2)), np.pi / 2 * np.mgrid[-3:4, 0:1].T[0]]
    )
    validate_rzz_pubs([SamplerPub.coerce((folded, values(rows)))])
    assert folded.count_ops()["rzz"] == 3
    for row, own in zip(rows, values(rows), strict=True):
        assert Operator(folded.assign_parameters(own)).equiv(Operator(circuit.assign_parameters(row)))


@pytest.mark.parametrize("fake", [FakeManilaV2, FakeFractionalBackend])
def test_ibms_sampler_measures_our_kernel_once(tmp_path, fake):
    def measure():
        device = fake()
        sampler = Sampler(mode=device, options={"simulator": {"seed_simulator": 0}})
        backend = QiskitBackend(sampler, device, store=tmp_path / "jobs", budget=6 * 1000)
        return FidelityKernel(ZZMap(), 1000, mitigate=True, backend=backend)(X)

    gram = measure()
    np.testing.assert_allclose(gram, compute_fidelity_gram(ZZMap(), X), atol=0.08)
    np.testing.assert_array_equal(measure(), gram)


def test_a_sampler_on_another_device_has_another_name(tmp_path):
    device = FakeManilaV2()
    own, other = (
        QiskitBackend(Sampler(mode=runner), device, store=tmp_path / "jobs", budget=0).name
        for runner in (device, FakeLimaV2())
    )
    assert own == "qiskit_ibm_runtime.Sampler on fake_manila"  # As stores of format 1 name it.
    assert other == f"{own} run by fake_lima"


class MockService(QiskitRuntimeService):
    """IBM's service with its real REST client, whose HTTP requests ``respond`` answers without a socket.

    ``failures`` gives, by the last part of a URL, an HTTP status or an error of requests to answer with.
    Asking for a job's state raises KeyboardInterrupt, as Ctrl-C does while a job is queued.
    """

    def __init__(self, **failures):
        self.failures, self.posted, self.searched, self.devices = failures, [], [], {}
        self._channel = "ibm_quantum_platform"
        session = RetrySession("mock://api")
        session.mount("mock://", SimpleNamespace(send=self.respond, close=lambda: None))
        self._active_api_client = SimpleNamespace(
            program_run=Runtime(session).program_run,
            cloud_usage=lambda: session.get("/usage").json(),
            jobs_get=self.search_jobs,
            job_get=self.interrupt,
            create_session=lambda *_: {"id": "session"},
            close_session=lambda *_: None,
            _instance=None,
        )
        self._api_clients = {None: self._active_api_client}

    def respond(self, request, **_):
        failure = self.failures.get(request.url.rpartition("/")[2], 200)
        if request.method == "POST":
            self.posted.append(json.loads(request.body))
        if isinstance(failure, Exception):
            try:
                raise failure
            except Exception as error:
                raise requests.ConnectionError(error) from None  # As requests' HTTPAdapter wraps it.
        response = requests.Response()
        response.status_code, response.request = failure, request
        response.raw = io.BytesIO(json.dumps({"id": "job", "backend": None}).encode())
        return response

    def search_jobs(self, job_tags, **_):
        self.searched.append(job_tags)
        return {"jobs": [], "count": 0}

    def interrupt(self, *_, **__):
        raise KeyboardInterrupt

    def _get_api_client(self, instance=None):
        return self._active_api_client

    def backend(self, name):
        return self.devices[name]

    def add_device(self, fake):
        device = self.devices[fake.name] = IBMBackend(fake.configuration(), self, api_client=None)
        device.properties, device.status = lambda **_: fake.properties(), fake.status
        return device


def make_kernel(sampler, store, shots=100, budget=10**9):
    backend = QiskitBackend(sampler, sampler.backend(), store=store, budget=budget)
    return FidelityKernel(ZZMap(), shots, repair=False, backend=backend)


@pytest.mark.parametrize(
    "failures",
    [
        {"usage": 401},
        {"usage": 503},
        {"usage": ProtocolError("connection reset")},
        {"jobs": 401},
        {"jobs": 403},
        {"jobs": 404},
        {"jobs": MaxRetryError(None, "/jobs", NewConnectionError(None, "network is unreachable"))},
    ],
    ids=repr,
)
def test_a_job_that_was_never_created_is_not_charged(tmp_path, failures):
    service = MockService(**failures)
    kernel = make_kernel(Sampler(mode=service.add_device(FakeManilaV2())), tmp_path / "jobs")
    with pytest.raises(IBMError, match="not charged"):
        kernel(X)
    assert kernel.backend.spent() == 0
    service.failures = {}
    with pytest.raises(KeyboardInterrupt):
        kernel(X)
    assert kernel.backend.spent() == 600


def test_a_closed_batch_is_not_charged(tmp_path):
    service = MockService()
    with Batch(backend=service.add_device(FakeManilaV2())) as batch:
        kernel = make_kernel(Sampler(mode=batch), tmp_path / "jobs")
    with pytest.raises(IBMError, match=r"(?s)session is closed.*not charged"):
        kernel(X)
    assert (service.posted, kernel.backend.spent()) == ([], 0)


@pytest.mark.parametrize("failure", [500, 503, ProtocolError("connection reset")], ids=repr)
def test_after_a_lost_response_the_service_is_searched_for_the_jobs_tag(tmp_path, failure):
    service = MockService(jobs=failure)
    kernel = make_kernel(Sampler(mode=service.add_device(FakeManilaV2())), tmp_path / "jobs")
    with pytest.raises(IBMError, match="may have reached the device"):
        kernel(X)
    with pytest.raises(ValueError, match="not sent again"):
        kernel(X)
    (request,) = service.posted
    assert (service.searched, kernel.backend.spent()) == ([request["tags"]], 600)


def test_a_rerun_on_another_device_stops_until_the_open_job_is_settled(tmp_path):
    service = MockService()
    first, second = (
        make_kernel(Sampler(mode=service.add_device(fake)), tmp_path / "jobs")
        for fake in (FakeManilaV2(), FakeLimaV2())
    )
    with pytest.raises(KeyboardInterrupt):
        first(X)
    (tag,) = service.posted[0]["tags"]
    with pytest.raises(ValueError, match=f"open job of .* on fake_manila.* Job {tag} .*its id is 'job'"):
        second(X)
    assert (len(service.posted), second.backend.spent()) == (1, 600)
    second.backend.settle(tag, billed=True)
    with pytest.raises(KeyboardInterrupt):
        second(X)
    assert [request["backend"] for request in service.posted] == ["fake_manila", "fake_lima"]


@pytest.mark.parametrize(
    ("options", "executed_shots"),
    [
        ({}, 128),
        ({"num_randomizations": 3}, 102),
        ({"num_randomizations": 4, "shots_per_randomization": 50}, 200),
    ],
)
def test_twirling_is_charged_by_the_shots_that_are_executed(tmp_path, options, executed_shots):
    class RecordingSampler(Sampler):
        def run(self, pubs, *, shots):
            submitted.append(super().run(pubs, shots=shots))
            return submitted[-1]

    submitted = []
    sampler = RecordingSampler(mode=FakeManilaV2(), options={"twirling": {"enable_measure": True, **options}})
    with pytest.raises(
        ValueError, match=rf"{executed_shots} shots \(100 before twirling\).*Nothing was sent"
    ):
        make_kernel(sampler, tmp_path / "jobs", budget=6 * executed_shots - 1)(X)
    kernel = make_kernel(sampler, tmp_path / "jobs", budget=6 * executed_shots)
    np.testing.assert_allclose(kernel(X), compute_fidelity_gram(ZZMap(), X), atol=0.4)
    (job,) = submitted
    bits = job.result()[0].join_data()
    assert bits.size * bits.num_shots == kernel.backend.spent() == 6 * executed_shots


def test_the_server_side_sampler_is_charged_for_twirling_too(tmp_path):
    with pytest.warns(DeprecationWarning):
        sampler = ServerSideSampler(mode=FakeManilaV2(), options={"twirling": {"enable_gates": True}})
    with pytest.raises(ValueError, match="6 circuits of 128 shots"):
        make_kernel(sampler, tmp_path / "jobs", budget=0)(X)


def test_a_twirled_job_stays_within_ten_million_executions(tmp_path):
    service = MockService()
    sampler = Sampler(mode=service.add_device(FakeManilaV2()), options={"twirling": {"enable_measure": True}})
    with pytest.raises(KeyboardInterrupt):
        make_kernel(sampler, tmp_path / "jobs", shots=1000)(np.random.default_rng(0).random((150, 2)))
    program = service.posted[0]["params"]["quantum_program"]
    assert 10**7 - 1024 < np.prod(program["items"][0]["shape"]) * program["shots"] <= 10**7


@pytest.mark.parametrize(
    "options",
    [
        {"dynamical_decoupling": {"enable": True, "sequence_type": "XY4"}},
        {"twirling": {"enable_gates": True, "num_randomizations": 4}},
    ],
    ids=repr,
)
def test_a_job_stays_within_the_instruction_limit_after_preprocessing(tmp_path, options):
    def compile_for(sampler):
        backend = QiskitBackend(sampler, device, store=tmp_path / "jobs", budget=0)
        return backend.compile_test(ZZMap(reps=3).circuit(5), "inversion", 100)

    device = FakeManilaV2()
    sampler = Sampler(mode=device, options=options)
    compiled = compile_for(sampler)
    angles = ZZMap(reps=3).angles(np.ones((1, 5)), None)
    (item,) = prepare(compiled.build_payload(angles, angles), sampler.options, 100, backend=device)[0].items
    costs = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "measure": 10, "barrier": 0}
    instructions = np.prod(item.shape) * max(
        50 + sum(costs[gate.name] for gate in item.circuit.data if qubit in gate.qubits)
        for qubit in item.circuit.qubits
    )
    assert compiled.max_circuits == 26_800_000 // instructions
    assert compiled.max_circuits < compile_for(Sampler(mode=device)).max_circuits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"execution": {"meas_type": "kerneled"}}, "must be 'classified', got 'kerneled'"),
        ({"twirling": {"enable_measure": True, "num_randomizations": 10**6}}, "exceeds the limits of a job"),
    ],
)
def test_options_that_cannot_give_a_result_are_refused_before_submission(tmp_path, options, message):
    service = MockService()
    kernel = make_kernel(Sampler(mode=service.add_device(FakeManilaV2()), options=options), tmp_path / "jobs")
    with pytest.raises(ValueError, match=message):
        kernel(X)
    assert (service.posted, kernel.backend.spent()) == ([], 0)


@pytest.mark.filterwarnings("ignore:The SamplerV2 class is deprecated")
@pytest.mark.parametrize("sampler_class", [Sampler, ServerSideSampler], ids=["client side", "server side"])
def test_a_seeded_fake_device_draws_new_shots_for_each_job(tmp_path, sampler_class):
    def measure(name):
        kernel = make_kernel(sampler, tmp_path / name, shots=2000)
        return [kernel([[0.4 + 1e-7 * index]], [[0.0]]).item() for index in range(3)]

    sampler = sampler_class(mode=FakeManilaV2(), options={"simulator": {"seed_simulator": 7}})
    first = measure("first")
    assert len(set(first)) > 1
    assert measure("second") == first
    assert sampler.options.simulator.seed_simulator == 7
