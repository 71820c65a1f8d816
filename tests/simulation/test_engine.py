"""The training engine against PennyLane's simulator and its automatic differentiation."""

import numpy as np
import pennylane as qml
import pytest
from gradients import compute_loss_and_gradient
from pennylane import numpy as autograd_numpy

import qverdict as qv
from qverdict.circuits.gates import Circuit, FeatureMap, Gate
from qverdict.circuits.maps.unentangled import Unentangled
from qverdict.circuits.measurement import Measurement
from qverdict.circuits.to_pennylane import queue_state
from qverdict.kernels.alignment import OBJECTIVES, class_score
from qverdict.kernels.alignment_loss import allocate_alignment_loss, run_alignment_steps
from qverdict.kernels.exact import compute_fidelity_gram
from qverdict.models.circuit_training import compute_values, plan_measurement
from qverdict.models.readouts import Readout, make_z_observable
from qverdict.simulation.engine import Batches, Engine
from qverdict.simulation.optimizer import initialize_adam

COLUMN_COUNT = 12


class RandomMap(FeatureMap):
    """Random gates whose angles are shared weights, inputs, or products and sums of the two."""

    def __init__(self, n_qubits, gate_count, seed, is_affine=True, weights=None, random_state=0):
        self.n_qubits = n_qubits
        self.gate_count = gate_count
        self.seed = seed
        self.is_affine = is_affine
        self.weights = weights
        self.random_state = random_state

    def circuit(self, n_features):
        rng = np.random.default_rng(self.seed)
        gates = [Gate("ry", (qubit,), 8 + qubit % 4) for qubit in range(self.n_qubits)]
        names = ["h", "rx", "ry", "rz", "rx", "ry"] + ["cx", "cx", "cz", "rzz"] * (self.n_qubits > 1)
        # With an even seed, all later angles are the same for every row.
        column_count = COLUMN_COUNT if self.seed % 2 else 6
        for name in rng.choice(names, self.gate_count).tolist():
            width = {"cx": 2, "cz": 2, "rzz": rng.integers(min(2, self.n_qubits), self.n_qubits + 1)}.get(
                name, 1
            )
            qubits = tuple(rng.permutation(self.n_qubits)[:width].tolist())
            if not name.startswith("r"):
                gates.append(Gate(name, qubits))
            elif rng.random() < 0.25:
                gates.append(Gate(name[:2], qubits, constant=rng.choice([np.pi, np.pi / 2, -0.7])))
            else:
                gates.append(Gate(name[:2], qubits, int(rng.integers(column_count))))
        return Circuit(self.n_qubits, tuple(gates))

    def get_weights(self, n_features):
        return self._get_or_draw_weights((10,))

    def angles(self, X, weights):
        return compute_angles(X.__array_namespace__(), X, weights, self.is_affine)


def compute_angles(xp, X, weights, is_affine):
    shared = weights[:6] - weights[1] / 3 if is_affine else abs(weights[:6] - 3) * weights[1]
    trained = (weights[6:8] + 1) * X[:, :2] / (2 + X[:, 2:] ** 2) + weights[8:]
    inputs = X[:, :2] * X[:, 1:]
    return xp.concatenate([xp.ones((len(X), 1)) * shared, trained, trained[:, ::-1] * 2, inputs], axis=1)


def draw_observable(rng, n_qubits):
    terms = []
    for _ in range(3):
        qubits = rng.permutation(n_qubits)[: rng.integers(4)].tolist()
        terms.append((rng.normal(), tuple((qubit, str(rng.choice(list("XYZ")))) for qubit in qubits)))
    return (*terms, (4.0, ((0, "Z"),)), (5.0, ((n_qubits - 1, "Z"),)))


def convert_to_pennylane(observable):
    words = [qml.pauli.PauliWord(dict(paulis)).operation(wire_order=[0]) for _, paulis in observable]
    return qml.dot([coefficient for coefficient, _ in observable], words)


def compute_pennylane_gradient(feature_map, observable, X, signs):
    circuit = feature_map.circuit(3)

    @qml.qnode(qml.device("default.qubit", wires=circuit.n_qubits), diff_method="backprop")
    def measure(angles):
        queue_state(circuit, angles, range(circuit.n_qubits))
        return qml.expval(convert_to_pennylane(observable))

    def compute_loss(weights):
        return autograd_numpy.mean(
            (measure(compute_angles(autograd_numpy, X, weights, feature_map.is_affine)) - signs) ** 2
        )

    differentiate = qml.grad(compute_loss)
    return differentiate(autograd_numpy.array(feature_map.get_weights(3))), differentiate.forward


@pytest.mark.parametrize("seed", range(24))
def test_loss_and_gradient_equal_pennylanes_on_random_circuits(seed):
    rng = np.random.default_rng(seed)
    n_qubits = [1, 2, 3, 4, 5, 6, 7, 11][seed // 3]
    feature_map = RandomMap(n_qubits, int(rng.integers(2, 14)) * n_qubits, seed, is_affine=seed % 7 != 6)
    X = rng.normal(size=(rng.integers(2, 14), 3))
    labels = np.arange(len(X)) % 2
    observable = draw_observable(rng, n_qubits)[-2 * (seed % 3 == 0) :]
    readout = Readout("direct", n_qubits, 2, Measurement((observable,)))
    loss, gradient = compute_loss_and_gradient(feature_map, readout, X, labels)
    expected_gradient, expected_loss = compute_pennylane_gradient(
        feature_map, observable, X, 2.0 * labels - 1
    )
    assert (feature_map.get_affine_angles(3) is not None) == feature_map.is_affine
    assert loss == pytest.approx(expected_loss, abs=1e-10)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=0, atol=1e-9)


@pytest.mark.parametrize("letters", ["ZZ", "XY"])
def test_separate_light_cones_give_pennylanes_gradient_with_fewer_amplitudes(letters):
    feature_map = qv.DressedMap(12, 1, random_state=0)
    X = np.random.default_rng(0).normal(size=(5, 3))
    labels = np.arange(5) % 2
    terms = [(0.1 * (1 + qubit), ((qubit, letters[qubit % 2]),)) for qubit in range(12)]
    observable = (*terms, (0.7, ((3, letters[0]), (9, letters[1]))), (0.2, ()))
    readout = Readout("direct", 12, 2, Measurement((observable,)))
    engine, _ = plan_measurement(feature_map, X, readout.get_operators(), 1, 0.0)
    assert engine.plan.sizes.tolist() == [2**3] * 12 + [2**6]

    circuit = feature_map.circuit(3)

    @qml.qnode(qml.device("lightning.qubit", wires=12), diff_method="adjoint")
    def measure(x, weights):
        angles = autograd_numpy.concatenate([x @ weights[:3] + weights[3], weights[4:].ravel()])
        queue_state(circuit, angles, range(12))
        return qml.expval(convert_to_pennylane(observable))

    weights = autograd_numpy.array(feature_map.get_weights(3))
    residuals = np.array([measure(x, weights) for x in X]) - (2 * labels - 1)
    expected = 2 * residuals @ np.array([qml.grad(measure, 1)(x, weights).ravel() for x in X]) / len(X)
    loss, gradient = compute_loss_and_gradient(feature_map, readout, X, labels)
    assert loss == pytest.approx(np.mean(residuals**2), abs=1e-10)
    np.testing.assert_allclose(gradient, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("angle", [0.0, np.pi, 2 * np.pi])
def test_the_gradient_is_exact_where_the_euler_angles_are_singular(angle):
    def apply_gates(x, weights):
        qml.AngleEmbedding(x, range(12), rotation="Y")
        qml.StronglyEntanglingLayers(weights, range(12))
        return qml.expval(qml.X(3) @ qml.Z(0) + qml.Y(5) + qml.Z(11))

    X = np.random.default_rng(0).normal(0, 0.3, size=(2, 12))
    weights = np.random.default_rng(1).normal(size=(3, 12, 3))
    weights[1, :, 1] = angle
    observable = ((1.0, ((3, "X"), (0, "Z"))), (1.0, ((5, "Y"),)), (1.0, ((11, "Z"),)))
    readout = Readout("direct", 12, 2, Measurement((observable,)))
    _, gradient = compute_loss_and_gradient(
        qv.PennyLaneMap(apply_gates, 12, weights), readout, X, np.arange(2)
    )
    qnode = qml.QNode(apply_gates, qml.device("lightning.qubit", wires=12), diff_method="adjoint")
    expected = sum(
        (qnode(x, weights) - sign) * qml.grad(qnode, 1)(x, autograd_numpy.array(weights))
        for x, sign in zip(X, (-1, 1), strict=True)
    )
    assert abs(expected[1]).max() > 1e-4
    np.testing.assert_allclose(gradient, expected.ravel(), rtol=0, atol=1e-11)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    "feature_map",
    [RandomMap(4, 30, seed=1), RandomMap(6, 12, seed=3), RandomMap(3, 20, seed=5, is_affine=False)],
)
def test_the_alignment_gradient_equals_finite_differences_of_the_kernel(feature_map, objective):
    rng = np.random.default_rng(0)
    X, is_inside = rng.normal(size=(7, 3)), np.arange(7) < 3
    weights, direction = feature_map.get_weights(3), rng.normal(size=10)
    engine, optimizer = Engine(feature_map, X), initialize_adam(weights)
    loss = allocate_alignment_loss(objective, len(engine.components), 7)
    batches = Batches(np.arange(7)[None], is_inside[None].astype(np.intp), np.ones((1, 7)))
    simulator = engine.allocate_simulator(7)
    (value,) = engine.run_steps(run_alignment_steps, simulator, loss, optimizer, batches, np.empty(0))

    def compute_loss(shift):
        shifted = RandomMap(**feature_map.get_params() | {"weights": weights + shift * direction})
        return -class_score(compute_fidelity_gram(shifted, X), is_inside, objective)

    expected = (compute_loss(1e-6) - compute_loss(-1e-6)) / 2e-6
    assert abs(expected) > 1e-4
    assert value == pytest.approx(compute_loss(0), abs=1e-12)
    assert optimizer.gradient @ direction == pytest.approx(expected, abs=1e-7)


class RandomProjectionMap(qv.DressedMap):
    """Its angles depend on ``random_state`` through more than the weights."""

    def angles(self, X, weights):
        return super().angles(X * np.random.default_rng(self.random_state).normal(size=3), weights)


def test_maps_with_different_seeds_do_not_share_a_traced_expression():
    X = np.random.default_rng(0).normal(size=(4, 3))
    for seed in (0, 1):
        feature_map = RandomProjectionMap(1, 0, random_state=seed)
        (values,) = compute_values(feature_map, X, [make_z_observable(0)], 0.0).T
        np.testing.assert_allclose(values, np.cos(feature_map.angles(X, feature_map.get_weights(3))[:, 0]))


def count_state_bytes(feature_map):
    readout = Readout("linear", feature_map.circuit(3).n_qubits, 2)
    engine, _ = plan_measurement(
        feature_map, np.zeros((1, 3)), readout.get_operators(), readout.value_count, 0.0
    )
    workspace = engine.allocate_simulator(32).workspace
    return workspace.states.nbytes + workspace.adjoints.nbytes + workspace.diagonals.nbytes


def test_amplitude_storage_does_not_grow_with_the_depth():
    batch_bytes = 32 * 2**10 * 16
    shallow, deep, deepest = (count_state_bytes(qv.DressedMap(10, n_layers)) for n_layers in (2, 10, 50))
    assert shallow < deep == deepest < 3 * batch_bytes


def test_an_unentangled_circuit_is_simulated_as_a_product_state():
    assert count_state_bytes(Unentangled(qv.DressedMap(20))) < 3 * 32 * 20 * 2 * 16
