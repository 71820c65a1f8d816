import numpy as np
import pennylane as qml
import pytest
from qiskit import transpile
from qiskit.circuit.library import zz_feature_map
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris

from qverdict import FidelityKernel, QuantumSVC, ZZMap
from qverdict.circuits.overlap import OVERLAP_TESTS, estimate_fidelity
from qverdict.circuits.to_pennylane import queue_overlap
from qverdict.circuits.to_qiskit import qiskit_overlap
from qverdict.kernels.shots import compute_shot_variance, shots_needed

X, Y = np.random.default_rng(0).normal(size=(2, 60, 2)) * 0.3
EXACT = FidelityKernel(ZZMap())
UPPER = np.triu_indices(len(X), 1)


def make_kernel(**params):
    return FidelityKernel(ZZMap(), **{"random_state": 0} | params)


@pytest.mark.parametrize("shots", [100, 10_000])
@pytest.mark.parametrize("test", OVERLAP_TESTS)
def test_training_and_test_entries_have_each_tests_binomial_statistics(test, shots):
    measured = make_kernel(shots=shots, test=test, repair=False)
    for estimate, F in [(measured(X)[UPPER], EXACT(X)[UPPER]), (measured(Y, X), EXACT(Y, X))]:
        variance = F * (1 - F) if test == "inversion" else 1 - F**2
        np.testing.assert_allclose(compute_shot_variance(F, test), variance, atol=1e-12)
        assert abs((estimate - F).sum()) < 4 * np.sqrt(variance.sum() / shots)
        assert ((estimate - F) ** 2).sum() == pytest.approx(variance.sum() / shots, rel=0.12)


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("test", OVERLAP_TESTS)
def test_simulated_shots_have_the_distribution_of_aer_samples(test, noise):
    shots, repeats = 25, 600
    circuit = qiskit_overlap(ZZMap(), X[0], Y[0], test).remove_final_measurements(inplace=False)
    circuit.append(depolarizing_error(noise, 2), [0, 1] if test == "inversion" else [0, 4])
    circuit.measure_all()
    aer = AerSimulator(method="density_matrix", seed_simulator=0)
    memory = aer.run(transpile(circuit, aer), shots=shots * repeats, memory=True).result().get_memory()
    zeros = np.array([bits == "00" if test == "inversion" else bits[0] == "0" for bits in memory])
    theirs = estimate_fidelity(zeros.reshape(repeats, shots).mean(axis=1), test)
    ours = make_kernel(shots=shots, test=test, noise=noise)(X[:1], np.tile(Y[0], (repeats, 1)))[0]
    assert stats.ttest_ind(ours, theirs).pvalue > 0.001
    assert ours.std() == pytest.approx(theirs.std(), rel=0.15)


@pytest.mark.parametrize("test", OVERLAP_TESTS)
def test_noise_matches_a_depolarising_channel_in_default_mixed(test):
    noise, circuit, angles = 0.3, ZZMap().circuit(2), ZZMap().angles(X[:3], None)

    @qml.qnode(qml.device("default.mixed", wires=5))
    def probabilities(left, right):
        measured = queue_overlap(circuit, left, right, test, range(5))
        size = 2 ** len(measured)
        resets = np.sqrt(noise / size) * np.eye(size**2).reshape(-1, size, size)
        qml.QubitChannel([np.sqrt(1 - noise) * np.eye(size), *resets], measured)
        return qml.probs(measured)

    zeros = np.array([[probabilities(a, b)[0] for b in angles] for a in angles])
    expected = zeros if test == "inversion" else 2 * zeros - 1
    np.testing.assert_allclose(make_kernel(noise=noise, test=test)(X[:3]), expected, atol=1e-10)


@pytest.mark.parametrize("test", OVERLAP_TESTS)
def test_without_shots_mitigation_restores_the_exact_kernel(test):
    mitigated = make_kernel(noise=0.6, test=test, mitigate=True)
    np.testing.assert_allclose(mitigated(X), EXACT(X), atol=1e-12)
    np.testing.assert_allclose(mitigated(Y, X), EXACT(Y, X), atol=1e-12)


def test_with_shots_mitigation_equals_pennylanes_and_reaches_the_test_matrix():
    raw, mitigated = (make_kernel(shots=2000, noise=0.4, repair=False, mitigate=m) for m in (False, True))
    expected = qml.kernels.mitigate_depolarizing_noise(raw(X), 2, "average")
    np.testing.assert_allclose(mitigated(X), expected, atol=1e-12)
    assert abs(mitigated(Y, X) - EXACT(Y, X)).mean() < 0.02 < 0.08 < abs(raw(Y, X) - EXACT(Y, X)).mean()


@pytest.mark.parametrize("test", OVERLAP_TESTS)
def test_repaired_matrix_is_symmetric_psd_and_closer_to_the_exact_kernel(test):
    raw, repaired = (make_kernel(shots=20, test=test, repair=r)(X) for r in (False, True))
    assert repaired.dtype == np.float64
    np.testing.assert_array_equal(raw, raw.T)
    np.testing.assert_array_equal(repaired, repaired.T)
    assert np.linalg.eigvalsh(raw)[0] < -0.1 and np.linalg.eigvalsh(repaired)[0] > -1e-12
    assert np.linalg.norm(repaired - EXACT(X)) < np.linalg.norm(raw - EXACT(X))
    np.testing.assert_allclose(repaired, qml.kernels.threshold_matrix(raw), atol=1e-10)
    np.testing.assert_array_equal(make_kernel(shots=20, test=test)(X, X.copy()), repaired)


def test_a_test_row_is_independent_of_the_other_test_rows():
    measured = make_kernel(shots=50, noise=0.2, mitigate=True)
    whole = measured(Y, X)
    np.testing.assert_array_equal(np.vstack([measured(Y[:1], X), measured(Y[:0:-1], X)[::-1]]), whole)
    errors = measured(Y[0] + np.array([[0], [1e-9]]), X) - EXACT(Y[:1], X)
    assert abs(np.corrcoef(errors)[0, 1]) < 0.5  # Nor do they share their random numbers.


def test_duplicate_rows_are_subject_to_noise():
    rows = X[[0, 0, 1]]
    np.testing.assert_allclose(
        [EXACT(rows)[0, 1], EXACT(rows, X)[1, 0], make_kernel(shots=9, repair=False)(rows)[0, 1]], 1
    )
    noisy = make_kernel(shots=10**5, noise=0.2)
    np.testing.assert_allclose([noisy(rows)[0, 0], noisy(rows)[0, 1], noisy(rows, X)[1, 0]], 0.85, atol=0.01)


@pytest.mark.parametrize(
    "change",
    [
        {"shots": 51},
        {"random_state": 1},
        {"test": "swap"},
        {"noise": 0.2},
        {"mitigate": True},
        {"repair": False},
    ],
    ids=str,
)
def test_a_changed_clone_equals_a_fresh_kernel(change):
    used = make_kernel(shots=50, noise=0.1)
    before, fresh = used(X), make_kernel(**{"shots": 50, "noise": 0.1} | change)(X)
    assert not np.array_equal(before, fresh)
    np.testing.assert_array_equal(clone(used).set_params(**change)(X), fresh)


def test_unseeded_kernel_resamples_at_every_call():
    measured = make_kernel(shots=50, random_state=None)
    assert not np.array_equal(measured(Y, X), measured(Y, X))


@pytest.mark.parametrize("n_landmarks", [None, 40])
def test_a_classifier_learns_through_shots_and_noise(n_landmarks):
    rows, labels = load_iris(return_X_y=True)
    model = QuantumSVC(
        make_kernel(shots=1000, noise=0.2, mitigate=True), n_landmarks=n_landmarks, random_state=0
    )
    assert model.fit(rows[::2], labels[::2]).score(rows[1::2], labels[1::2]) > 0.88


def test_qiskit_qsvc_accepts_the_kernel():
    labels = X[:, 0] * X[:, 1] > 0
    theirs = FidelityStatevectorKernel(feature_map=zz_feature_map(2))
    scores = [
        clone(QSVC(quantum_kernel=k, tol=1e-9)).fit(X, labels).decision_function(Y) for k in (EXACT, theirs)
    ]
    np.testing.assert_allclose(*scores, atol=1e-5)
    np.testing.assert_allclose(EXACT.evaluate(X[0], Y[0]), theirs.evaluate(X[0], Y[0]), atol=1e-10)


@pytest.mark.parametrize("test", OVERLAP_TESTS)
def test_the_shots_needed_reach_the_stated_precision(test):
    F = EXACT(X)
    shots = round(shots_needed(F, test, precision=0.05))
    draws = [
        make_kernel(shots=shots, test=test, repair=False, random_state=seed)(X)[UPPER] for seed in range(40)
    ]
    assert np.median(np.std(draws, axis=0, ddof=1)) == pytest.approx(0.05 * stats.iqr(F[UPPER]), rel=0.1)
    assert shots_needed(np.eye(3), test) == np.inf


@pytest.mark.parametrize(
    "params, message",
    [
        ({"shots": 0}, "shots must be at least 1, got 0"),
        ({"shots": 10.5}, "shots must be a whole number"),
        ({"noise": 1.5}, "noise must be a probability from 0 to 1, got 1.5"),
        ({"noise": float("nan")}, "noise must be a probability"),
        ({"test": "hadamard"}, "test must be one of 'inversion', 'swap'"),
        ({"mitigate": "no"}, "mitigate must be one of"),
        ({"noise": 1, "mitigate": True}, "cannot be mitigated"),
        ({"shots": 10, "backend": "aer"}, "backend must be a QiskitBackend"),
        ({"feature_map": "zz"}, "a QuantumCircuit, a QNode"),
    ],
)
def test_invalid_parameters_are_rejected(params, message):
    with pytest.raises(ValueError, match=message):
        make_kernel().set_params(**params)(X)


def test_repeated_rows_are_exact_within_and_across_sets():
    rows = np.vstack([X, X[:1]])
    np.testing.assert_allclose(make_kernel()(rows)[-1], make_kernel()(rows)[0], atol=1e-12)
    np.testing.assert_allclose(make_kernel()(X[:1], rows)[0], make_kernel()(rows)[0], atol=1e-12)
