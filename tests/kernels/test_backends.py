import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pennylane as qml
import pytest
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from sklearn.base import clone

from qverdict import FidelityKernel, QuantumSVC, ReuploadingMap, ZZMap
from qverdict.circuits.overlap import OVERLAP_TESTS
from qverdict.kernels import PennyLaneBackend, QiskitBackend
from qverdict.kernels.backends import base
from qverdict.kernels.exact import compute_fidelity_gram

X, Y = np.random.default_rng(0).normal(size=(2, 5, 2)) * 0.3
LINE = GenericBackendV2(5, ["rz", "sx", "x", "cz"], coupling_map=CouplingMap.from_line(5), seed=0)


class Mock(BaseSamplerV2):
    """Notes each job's circuits, takes only the device's own gates, and refuses the jobs it is told to."""

    def __init__(self, failing=()):
        self.jobs, self.failing = [], failing
        self.sampler = StatevectorSampler(seed=np.random.default_rng(0))

    def run(self, pubs, *, shots=None):
        ((circuit, values),) = pubs
        for step in circuit.data:
            qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
            assert step.name == "barrier" or LINE.target.instruction_supported(step.name, qubits)
        self.jobs.append(len(values))
        if len(self.jobs) in self.failing:
            raise ValueError("the job is too large")
        return self.sampler.run(pubs, shots=shots)


@pytest.fixture
def mocked(tmp_path):
    def make(sampler, budget=10**6, shots=100, job_size=4, **settings):
        backend = QiskitBackend(
            sampler, LINE, store=tmp_path / "jobs.sqlite", budget=budget, job_size=job_size
        )
        return FidelityKernel(ZZMap(), shots, backend=backend, **{"repair": False} | settings)

    return make


@pytest.mark.parametrize("test", OVERLAP_TESTS)
@pytest.mark.parametrize(
    "make",
    [
        lambda **limits: QiskitBackend(StatevectorSampler(seed=np.random.default_rng(0)), None, **limits),
        lambda **limits: QiskitBackend(SamplerV2(seed=0), LINE, **limits),
        lambda **limits: PennyLaneBackend(qml.device("default.qubit", seed=0), **limits),
        lambda **limits: PennyLaneBackend(qml.device("default.mixed", wires=list("abcde"), seed=0), **limits),
    ],
    ids=["statevector", "aer", "default.qubit", "default.mixed"],
)
def test_ideal_backend_estimates_the_exact_kernel(tmp_path, make, test):
    feature_map = ReuploadingMap(2, 2, random_state=0)  # 24 angles a row, so a[10] must follow a[9].
    kernel = FidelityKernel(feature_map, 1500, test=test, backend=make(store=tmp_path / "s", budget=10**6))
    np.testing.assert_allclose(
        kernel(Y[:2], X[:2]), compute_fidelity_gram(feature_map, Y[:2], X[:2]), atol=0.09
    )


def test_mitigation_helps_under_a_device_noise_model(tmp_path):
    backend = QiskitBackend(SamplerV2.from_backend(LINE, seed=0), LINE, store=tmp_path / "s", budget=10**6)
    rows, feature_map = np.vstack([X[:4], X[:1]]) / 3, ZZMap(reps=6)
    raw, mitigated = (
        FidelityKernel(feature_map, 3000, mitigate=m, backend=backend)(rows) for m in (False, True)
    )
    exact = compute_fidelity_gram(feature_map, rows)
    assert raw[0, 0] < 0.97 and raw[0, 4] < 0.97  # A row against itself, and against its repeat.
    assert np.linalg.norm(mitigated - exact) < np.linalg.norm(raw - exact) / 2
    assert backend.spent() == 10 * 3000


def test_a_pennylane_noise_model_is_applied(tmp_path):
    model = qml.NoiseModel(
        {qml.noise.op_eq(qml.Hadamard): qml.noise.partial_wires(qml.DepolarizingChannel, 0.15)}
    )
    device = qml.add_noise(qml.device("default.mixed", wires=1, seed=0), model)
    kernel = FidelityKernel(
        ZZMap(reps=1), 5000, backend=PennyLaneBackend(device, store=tmp_path / "s", budget=5000)
    )
    assert kernel([[0.3]]).item() == pytest.approx((1 + 0.8**2) / 2, abs=0.02)


def test_rerun_sends_only_missing_circuits(mocked, capsys):
    first, second, third = Mock(failing=[3]), Mock(), Mock()
    with pytest.raises(ValueError, match=r"is not charged.\n2 of 4 jobs finished and are kept"):
        mocked(first)(X)
    assert "15 circuits of 100 shots to send, 1,500 shots in 4 jobs" in capsys.readouterr().err
    gram = mocked(second)(X)
    assert (
        "7 circuits of 100 shots to send, 700 shots in 2 jobs; 8 circuits already" in capsys.readouterr().err
    )
    np.testing.assert_array_equal(mocked(third, budget=0)(X[::-1] * (1 + 1e-15)), gram[::-1, ::-1])
    assert (first.jobs, second.jobs, third.jobs) == ([4, 4, 4], [4, 3], [])
    np.testing.assert_allclose(gram, compute_fidelity_gram(ZZMap(), X), atol=0.2)
    assert mocked(third).backend.spent() == 1500


def test_results_are_not_reused_for_other_parameters_rows_or_devices(mocked):
    sampler = Mock()
    kernel = mocked(sampler)
    kernel(X[:1])
    kernel(Y[:1])
    for change in ({"shots": 101}, {"test": "swap"}, {"feature_map__reps": 1}):
        clone(kernel).set_params(**change)(X[:1])
    assert sampler.jobs == [1] * 5
    kernel.set_params(backend=replace(kernel.backend, sampler=SamplerV2()))(X[:1])
    assert kernel.backend.spent() == 601


def test_the_budget_holds_across_calls_and_clones(mocked):
    sampler = Mock()
    kernel = mocked(sampler, budget=1600)
    kernel(X)
    with pytest.raises(
        ValueError, match=r"25 circuits of 100 shots.*100 shots left in the budget. Nothing was sent"
    ):
        clone(kernel)(Y, X)
    assert sum(sampler.jobs) == 15


@pytest.mark.parametrize(
    "make_backend",
    [
        partial(QiskitBackend, StatevectorSampler(), None),
        partial(PennyLaneBackend, qml.device("default.qubit")),
    ],
    ids=["qiskit", "pennylane"],
)
def test_a_relative_store_is_one_budget_in_every_working_directory(tmp_path, monkeypatch, make_backend):
    monkeypatch.chdir(tmp_path)
    kernel = FidelityKernel(ZZMap(), 10, backend=make_backend(store="jobs.sqlite", budget=30))
    kernel(X[:2])
    (tmp_path / "worker").mkdir()
    monkeypatch.chdir(tmp_path / "worker")
    with pytest.raises(ValueError, match="0 shots left in the budget"):
        pickle.loads(pickle.dumps(kernel))(Y[:2])
    assert list(tmp_path.rglob("*.sqlite")) == [tmp_path / "jobs.sqlite"]


@pytest.mark.parametrize("job_size", [None, 1])
@pytest.mark.parametrize(
    "make_sampler",
    [
        lambda: StatevectorSampler(seed=7),
        lambda: SamplerV2(seed=7),
        lambda: SamplerV2(options={"run_options": {"seed_simulator": 7}}),
        lambda: SamplerV2.from_backend(AerSimulator(seed_simulator=7)),
        lambda: BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": 7}),
        lambda: BackendSamplerV2(backend=AerSimulator(seed_simulator=7)),
    ],
    ids=["statevector", "aer", "aer run option", "aer simulator", "backend sampler", "its simulator"],
)
def test_an_integer_seed_gives_independent_and_reproducible_shots(tmp_path, make_sampler, job_size):
    def measure(name):
        backend = QiskitBackend(sampler, None, store=tmp_path / name, budget=10**6, job_size=job_size)
        return FidelityKernel(ZZMap(reps=1), 100, backend=backend)(rows, [[0.0]]).ravel()

    sampler = make_sampler()
    rows = np.pi / 4 + 1e-7 * np.arange(20)[:, None]  # 20 circuits, each with a fidelity of 1/2.
    estimates = measure("first")
    binomial_variance = 0.5 * 0.5 / 100
    assert 0.25 < np.var(estimates, ddof=1) / binomial_variance < 2.5  # The 99.9% range of chi-squared / 19.
    np.testing.assert_array_equal(measure("second"), estimates)


def test_concurrent_callers_run_each_circuit_once(mocked):
    sampler = Mock()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: mocked(sampler)(X), range(2))
    assert sum(sampler.jobs) == 15
    np.testing.assert_array_equal(first, second)


def test_a_job_is_also_bounded_by_its_shots(mocked, monkeypatch):
    monkeypatch.setattr(base, "MAX_JOB_SHOTS", 250)
    sampler = Mock()
    mocked(sampler)(X[:2])
    assert sampler.jobs == [2, 1]


@pytest.mark.parametrize(
    "reps, n_rows, shots, statement",
    [
        (2, 100, 1000, "5,050 circuits .* in 1 job;"),
        (2, 200, 1000, "20,100 circuits .* in 3 jobs;"),
        (100, 150, 10, "11,325 circuits .* in 2 jobs;"),  # Each has 2,400 to 4,700 instructions a qubit.
    ],
)
def test_jobs_are_as_few_as_the_limits_allow(mocked, reps, n_rows, shots, statement):
    kernel = mocked(Mock(), budget=0, shots=shots, job_size=None).set_params(feature_map__reps=reps)
    with pytest.raises(ValueError, match=statement):
        kernel(np.random.default_rng(0).normal(size=(n_rows, 2)))


def test_a_classifier_pays_for_each_pair_once(mocked):
    sampler = Mock()
    model = QuantumSVC(mocked(sampler, mitigate=True, job_size=50)).fit(X, [0, 1, 0, 1, 1])
    model.predict(Y[:2])
    model.predict(X)
    assert sampler.jobs == [15, 2 * len(model.support_vectors_)]


def test_invalid_requests_are_rejected_before_submission(mocked, tmp_path):
    sampler = Mock()
    narrow = PennyLaneBackend(
        qml.device("default.qubit", wires=4), store=tmp_path / "jobs.sqlite", budget=10**6
    )
    for kernel, rows, message in [
        (mocked(sampler, test="swap"), np.ones((1, 3)), "needs 7 qubits, but .* has 5"),
        (
            FidelityKernel(ZZMap(), 10, test="swap", backend=narrow),
            X,
            "needs 5 qubits, but default.qubit has 4",
        ),
        (mocked(sampler, shots=None), X, "shots must be a whole number, got None"),
        (mocked(sampler, noise=0.1), X, "noise must be 0 with a back end"),
        (mocked(sampler, job_size=0), X, "job_size must be at least 1"),
        (mocked(sampler, budget=10**15), np.ones((50_000, 2)), "1,250,025,000 circuits"),
    ]:
        with pytest.raises(ValueError, match=message):
            kernel(rows)
    assert (sampler.jobs, narrow.spent()) == ([], 0)
    with pytest.raises(ValueError, match="sampler must be a Qiskit V2 sampler, got GenericBackendV2"):
        mocked(LINE)


def test_file_that_is_not_a_store_is_rejected(mocked, tmp_path):
    path = tmp_path / "jobs.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE loans (amount)")
    for content in (path.read_bytes(), b"amount,default\n" * 20):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"jobs\.sqlite"):
            mocked(Mock())(X)
        assert path.read_bytes() == content


def test_a_store_of_a_later_format_is_refused(mocked, tmp_path):
    mocked(Mock()).backend.spent()
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        mocked(Mock())(X)


def make_hadamard_noise(rate):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(rate, 1), ["h"])
    return noise


def make_aer_backend(rate, where="backend_options", hidden_as=None):
    sampler = SamplerV2(seed=0, options={where: {"noise_model": make_hadamard_noise(rate)}})
    if hidden_as is not None:

        class Renamed(SamplerV2):
            """Aer's sampler, in a release that keeps its simulator under another name."""

            _backend = property(lambda self: getattr(self, hidden_as))

        vars(sampler)[hidden_as] = vars(sampler).pop("_backend")
        sampler.__class__ = Renamed
    return partial(QiskitBackend, sampler, None)


def make_add_noise_backend(rate):
    def flip(gate, **_):  # The model's printed form does not show this rate.
        qml.DepolarizingChannel(0.75 * rate, gate.wires)

    device = qml.device("default.mixed", wires=1, seed=0)
    noisy = qml.add_noise(device, qml.NoiseModel({qml.noise.op_eq(qml.Hadamard): flip}))
    return partial(PennyLaneBackend, noisy if rate else device)


@pytest.mark.parametrize(
    "make",
    [
        make_aer_backend,
        partial(make_aer_backend, where="run_options"),
        partial(make_aer_backend, hidden_as="_simulator"),
        make_add_noise_backend,
    ],
    ids=["aer", "aer's run options", "aer renamed", "add_noise"],
)
def test_store_distinguishes_noise_models(tmp_path, make):
    for rate in (0, 0.3, 1.0, 0.3, 0):
        backend = make(rate)(store=tmp_path / "jobs", budget=3 * 2000)
        share = FidelityKernel(ZZMap(reps=1), shots=2000, backend=backend)([[0.3]]).item()
        assert share == pytest.approx((1 + (1 - rate) ** 2) / 2, abs=0.04)


@pytest.mark.parametrize("attribute", ["readout_err", "_renamed"])
def test_a_readout_error_never_gets_clean_results(tmp_path, attribute):
    def measure(device):
        backend = PennyLaneBackend(device, store=tmp_path / "jobs", budget=10)
        return FidelityKernel(ZZMap(), 10, backend=backend)([[0.3]])

    measure(qml.device("default.mixed", wires=1))
    noisy = qml.device("default.mixed", wires=1)
    setattr(noisy, attribute, 0.2)
    with pytest.raises(ValueError, match="0 circuits already measured"):
        measure(noisy)


def test_an_aer_sampler_whose_noise_cannot_be_read_needs_a_label(tmp_path):
    sampler = SamplerV2()
    simulator = vars(sampler).pop("_backend")
    sampler.__class__ = type("Hidden", (SamplerV2,), {"_backend": simulator})
    backend = QiskitBackend(sampler, None, store=tmp_path / "jobs", budget=10)
    with pytest.raises(ValueError, match="give the back end a label"):
        FidelityKernel(ZZMap(), 10, backend=backend)([[0.3]])
    assert FidelityKernel(ZZMap(), 10, backend=replace(backend, label="ideal"))([[0.3]]) == 1


def test_store_distinguishes_devices_of_the_same_name(tmp_path):
    def spent_after(backend):
        FidelityKernel(ZZMap(reps=1), 10, backend=backend)([[0.3]])
        return backend.spent()

    def generic(seed, label=""):
        device = GenericBackendV2(2, seed=seed)
        return QiskitBackend(BackendSamplerV2(backend=device), device, **limits, label=label)

    def plug_in(machine):
        device = type("PlugIn", (qml.devices.DefaultQubit,), {"backend": machine, "__module__": "vendor"})()
        return PennyLaneBackend(device, **limits)

    limits = {"store": tmp_path / "jobs", "budget": 100}
    used = generic(0)
    backends = [used, used, generic(1), generic(0), generic(0, "June"), *map(plug_in, "aba")]
    assert list(map(spent_after, backends)) == [10, 10, 20, 20, 30, 40, 50, 50]
