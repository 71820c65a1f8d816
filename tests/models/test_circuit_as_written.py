"""A user's circuit is trained with its own measurement, and the trained weights work in its own library."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import qverdict as qv
from qverdict.circuits.importers.loader import load_map

X = np.random.default_rng(0).normal(size=(80, 4))
Y = (X[:, 0] + X[:, 1] > 0).astype(int)
THREE_CLASSES = np.digitize(X[:, 0], [-0.45, 0.45])
DEVICE = qml.device("default.qubit", wires=4)


def fit_model(feature_map, y=Y, n_steps=150, **options):
    options = {"n_restarts": 4, "random_state": 0} | options
    return qv.VariationalClassifier(feature_map, n_steps, **options).fit(X, y)


def save_and_load(model, directory):
    qv.save(model, directory / "model.skops")
    return qv.load(directory / "model.skops")


def assert_outputs_equal(model, evaluate_row, directory):
    """Compare the model, and a saved copy of it, with the user's own function on the trained weights."""
    for each in (model, save_and_load(model, directory)):
        expected = np.array([evaluate_row(x, each.weights_) for x in each.scaler_.transform(X[:4])])
        assert each.evaluate_circuit(X[:4]).shape == expected.shape
        np.testing.assert_allclose(each.evaluate_circuit(X[:4]), expected, rtol=0, atol=1e-9)
        np.testing.assert_allclose(each.predict_proba(X), model.predict_proba(X), rtol=0, atol=1e-12)


def apply_layers(x, weights):
    qml.AngleEmbedding(x, range(4), rotation="Y")
    qml.StronglyEntanglingLayers(weights, range(4))


def make_map(measure, device=DEVICE, shots=None):
    def circuit(x, weights):
        apply_layers(x, weights)
        return measure()

    return qv.PennyLaneMap(qml.set_shots(qml.QNode(circuit, device), shots), weight_shape=(2, 4, 3))


TILTED_PROJECTOR = np.outer([0.6, 0.8], [0.6, 0.8])
MEASUREMENTS = {
    "X on wire 1": (lambda: qml.expval(qml.X(1)), lambda outputs: outputs > 0),
    "product": (lambda: qml.expval(qml.Y(3) @ qml.Z(0)), lambda outputs: outputs > 0),
    "sum": (
        lambda: qml.expval(0.5 * qml.X(0) @ qml.X(1) - qml.Y(2) + 0.2 * qml.I(0)),
        lambda outputs: outputs > 0,
    ),
    "projector": (lambda: qml.expval(qml.Hermitian(TILTED_PROJECTOR, 2)), lambda outputs: outputs > 0.5),
    "one for each class": (
        lambda: [qml.expval(qml.Z(2)), qml.expval(qml.X(0))],
        lambda outputs: outputs.argmax(1),
    ),
    "probabilities": (lambda: qml.probs(2), lambda outputs: outputs.argmax(1)),
    "more outcomes": (lambda: qml.probs([3, 1]), lambda outputs: outputs[:, 1::2].sum(1) > 0.5),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_the_qnode_itself_classifies_with_the_trained_weights(name, tmp_path):
    measure, classify = MEASUREMENTS[name]
    feature_map = make_map(measure)
    model = fit_model(feature_map)
    assert_outputs_equal(model, feature_map.function, tmp_path)
    outputs = np.array(feature_map.function(model.scaler_.transform(X), model.weights_))
    predictions = classify(outputs.T if name == "one for each class" else outputs)
    np.testing.assert_array_equal(predictions, model.predict(X))
    assert np.mean(predictions == Y) > 0.8


def test_other_numbers_of_outputs_are_followed_by_a_linear_layer(tmp_path):
    feature_map = make_map(lambda: [qml.expval(qml.X(wire)) for wire in range(4)])
    model = fit_model(feature_map, THREE_CLASSES)
    assert_outputs_equal(model, feature_map.function, tmp_path)
    assert model.head_.shape == (3 * 4 + 3,)
    assert model.score(X, THREE_CLASSES) > 0.85


@qml.qnode(DEVICE)
def measure_first_wire(weights, x):
    apply_layers(x, weights)
    return qml.expval(qml.Z(0))


def add_bias(weights, bias, x):
    return measure_first_wire(weights, x) + bias


@pytest.mark.parametrize(
    "options",
    [
        {"weight_shape": {"weights": (2, 4, 3), "bias": 1}},
        {"weight_shape": [(2, 4, 3), ()]},
        {"weights": {"bias": 0.0, "weights": np.full((2, 4, 3), 0.1)}},
        {"weights": (np.full((2, 4, 3), 0.1), 0.0)},
    ],
)
def test_a_classifier_with_a_bias_outside_its_qnode(options, tmp_path):
    y = X[:, 0] > 0.7
    model = fit_model(qv.PennyLaneMap(add_bias, **options), y)
    is_named = isinstance(*options.values(), dict)

    def evaluate_row(x, weights):
        return add_bias(x=x, **weights) if is_named else add_bias(*weights, x)

    assert_outputs_equal(model, evaluate_row, tmp_path)
    np.testing.assert_array_equal(
        evaluate_row(model.scaler_.transform(X), model.weights_) > 0, model.predict(X)
    )
    assert abs(model.weights_["bias" if is_named else 1]) > 0.1
    assert model.score(X, y) > 0.85


def test_a_scaled_probability_is_trained_as_written(tmp_path):
    qnode = make_map(lambda: qml.probs([1, 2])).function

    def classify(x, angles, scale):
        probabilities = qnode(2 * x, angles)
        return scale * (probabilities[2] - probabilities[1])

    model = fit_model(qv.PennyLaneMap(classify, weight_shape={"angles": (2, 4, 3), "scale": 1}))
    assert_outputs_equal(model, lambda x, weights: classify(x, **weights), tmp_path)
    assert model.score(X, Y) > 0.85


@qml.qnode(qml.device("default.qubit", wires=list("abcd")))
def convolutional_network(inputs, convolution, pooling, dense, rotation):
    wires = list("abcd")
    qml.AngleEmbedding(inputs, wires, rotation=rotation)
    for kernel, angles in zip(convolution, pooling, strict=True):
        for pair in pairwise(wires):
            qml.U3(*kernel[0], wires=pair[0])
            qml.U3(*kernel[1], wires=pair[1])
            for gate, angle in zip((qml.IsingXX, qml.IsingYY, qml.IsingZZ), kernel[2], strict=True):
                gate(angle, wires=pair)
        for pooled, kept in zip(wires[::2], wires[1::2], strict=True):
            qml.cond(qml.measure(pooled), qml.U3)(*angles, wires=kept)
        wires = wires[1::2]
    qml.ArbitraryUnitary(dense, wires)
    return qml.probs(wires)


def test_a_convolutional_network_that_pools_by_measurement(tmp_path):
    shapes = {"convolution": (2, 3, 3), "pooling": (2, 3), "dense": 3}
    model = fit_model(qv.PennyLaneMap(partial(convolutional_network, rotation="Y"), weight_shape=shapes))
    assert {name: array.shape for name, array in model.weights_.items()} == shapes | {"dense": (3,)}
    assert_outputs_equal(
        model, lambda x, weights: convolutional_network(x, **weights, rotation="Y"), tmp_path
    )
    assert model.score(X, Y) > 0.85


def test_angles_written_in_jax_keep_the_measurement():
    @qml.qnode(DEVICE)
    def circuit(x, weights):
        apply_layers(jnp.tanh(x), jnp.sin(weights))
        return qml.expval(qml.X(2))

    model = fit_model(qv.PennyLaneMap(circuit, weight_shape=(1, 4, 3)), n_steps=10)
    with jax.enable_x64(True):
        expected = circuit(model.scaler_.transform(X), model.weights_)
    np.testing.assert_allclose(model.evaluate_circuit(X), expected, rtol=0, atol=1e-9)


def test_the_z_readout_reads_the_wire_that_the_qnode_measures():
    model = fit_model(make_map(lambda: qml.expval(qml.Z(3))), readout="z")
    np.testing.assert_allclose(model.evaluate_circuit(X), model.expectations(X)[:, 3], atol=1e-12)
    assert model.score(X, Y) > 0.85


def test_a_pennylane_observable_replaces_the_measurement(tmp_path):
    model = fit_model(make_map(lambda: qml.var(qml.Z(0))), readout=qml.X(1) @ qml.Z(2))
    assert_outputs_equal(model, make_map(lambda: qml.expval(qml.X(1) @ qml.Z(2))).function, tmp_path)
    refitted = clone(save_and_load(model, tmp_path)).fit(X, Y)
    assert refitted.readout_ == model.readout_


def build_qiskit_network():
    """Two rounds of convolution and pooling, which end on qubit 3."""
    circuit, weights = z_feature_map(4), iter(ParameterVector("w", 21))
    for first, second, is_pooling in [
        (0, 1, 0),
        (2, 3, 0),
        (1, 2, 0),
        (0, 2, 1),
        (1, 3, 1),
        (2, 3, 0),
        (2, 3, 1),
    ]:
        circuit.rz(-np.pi / 2, second)
        circuit.cx(second, first)
        circuit.rz(next(weights), first)
        circuit.ry(next(weights), second)
        circuit.cx(first, second)
        circuit.ry(next(weights), second)
        if not is_pooling:
            circuit.cx(second, first)
            circuit.rz(np.pi / 2, first)
    return circuit


@pytest.mark.parametrize(
    "readout", [SparsePauliOp("ZIII"), [SparsePauliOp(["XIYI", "IIIZ"], [0.5, -1]), SparsePauliOp("ZZII")]]
)
def test_outputs_equal_those_of_qiskits_estimator_network(readout, tmp_path):
    from qiskit.primitives import StatevectorEstimator
    from qiskit_machine_learning.neural_networks import EstimatorQNN

    circuit = build_qiskit_network()
    groups = {stem: [each for each in circuit.parameters if each.name.startswith(stem)] for stem in "xw"}
    network = EstimatorQNN(
        circuit=circuit,
        estimator=StatevectorEstimator(),
        observables=readout,
        input_params=groups["x"],
        weight_params=groups["w"],
        default_precision=0.0,
    )
    model = fit_model(circuit, readout=readout)
    assert_outputs_equal(model, lambda x, weights: network.forward(x, weights).squeeze(), tmp_path)
    assert model.loss_curve_[-10:].mean() < 0.9 * model.loss_curve_[:3].mean()


def test_closing_measurements_give_qiskits_probabilities(tmp_path):
    unitary = zz_feature_map(4).compose(real_amplitudes(4, reps=1))
    circuit = QuantumCircuit(4, 2).compose(unitary)
    circuit.measure([3, 1], [0, 1])
    model = fit_model(circuit, THREE_CLASSES, n_steps=20)
    assert_outputs_equal(
        model, lambda x, w: Statevector(unitary.assign_parameters([*x, *w])).probabilities([3, 1]), tmp_path
    )
    probabilities = model.evaluate_circuit(X)
    np.testing.assert_allclose(
        model.predict_proba(X)[:, 0], probabilities[:, 0] + probabilities[:, 3], atol=1e-10
    )


@pytest.mark.parametrize("readout", ["auto", "parity", SparsePauliOp("IXYZ")])
def test_a_transpiled_circuit_trains_as_its_logical_circuit(readout):
    logical = z_feature_map(4, reps=1).compose(real_amplitudes(4, entanglement="circular", reps=1))
    logical.measure_all()
    options = {"basis_gates": ["rz", "sx", "cz"], "initial_layout": [7, 3, 4, 5], "optimization_level": 0}
    physical = transpile(logical, coupling_map=CouplingMap.from_line(27), seed_transpiler=0, **options)
    expected = fit_model(logical, n_steps=20, readout=readout, bandwidth=0.5).predict_proba(X)
    for each in [readout] if isinstance(readout, str) else [readout, readout.apply_layout(physical.layout)]:
        model = fit_model(physical, n_steps=20, readout=each, bandwidth=0.5)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


def test_training_minimises_the_loss_of_an_angle_that_is_not_affine():
    def apply_gates(x, weights):
        qml.RY(x[0] + np.abs(weights[0]), 0)

    for y in (X[:, 0] > 0.6, X[:, 0] <= 0.6):
        feature_map = qv.PennyLaneMap(apply_gates, weights=np.array([0.05]))
        model = qv.VariationalClassifier(feature_map, 100, batch_size=80, readout="parity").fit(X[:, :1], y)
        assert model.loss_curve_[-1] == pytest.approx(log_loss(y, model.predict_proba(X[:, :1])), abs=1e-4)


def test_a_qnodes_shots_give_binomial_outputs_that_depend_only_on_the_row(tmp_path):
    model = fit_model(make_map(lambda: qml.expval(qml.X(1)), shots=5))
    outputs = model.evaluate_circuit(X)
    assert set(outputs.round(9)) <= {-1, -0.6, -0.2, 0.2, 0.6, 1}
    np.testing.assert_array_equal(model.evaluate_circuit(X[::-2]), outputs[::-2])
    np.testing.assert_array_equal(save_and_load(model, tmp_path).evaluate_circuit(X), outputs)


@pytest.mark.parametrize("shots", [10, 1000])
def test_the_shot_error_has_the_variance_of_the_observable(shots):
    observable = qml.Y(0) @ qml.X(1) + 0.5 * qml.X(1) - qml.Z(3)
    model = fit_model(make_map(lambda: qml.expval(observable)), n_steps=5)
    rows = np.random.default_rng(1).normal(size=(2000, 4))
    exact = model.evaluate_circuit(rows)
    variances = make_map(lambda: qml.var(observable)).function(model.scaler_.transform(rows), model.weights_)
    errors = (model.set_params(shots=shots).evaluate_circuit(rows) - exact) / np.sqrt(variances / shots)
    assert errors.mean() == pytest.approx(0, abs=0.08)
    assert errors.std() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", ["sum", "projector", "more outcomes"])
def test_noise_mixes_the_state_with_the_identity_in_training_and_in_outputs(name):
    measure, _ = MEASUREMENTS[name]
    start = np.random.default_rng(0).normal(size=(2, 4, 3))
    feature_map = make_map(measure).set_params(weights=start)
    model = fit_model(feature_map, n_steps=1, learning_rate=1e-12, batch_size=80, noise=0.3)
    states = make_map(qml.state).function(model.scaler_.transform(X), start)

    @qml.qnode(qml.device("default.mixed", wires=4))
    def measure_mixture(state):
        qml.QubitDensityMatrix(0.7 * np.outer(state, state.conj()) + 0.3 * np.eye(16) / 16, range(4))
        return measure()

    expected = np.array([measure_mixture(state) for state in states])
    np.testing.assert_allclose(model.evaluate_circuit(X), expected, atol=1e-9)
    np.testing.assert_allclose(model.set_params(shots=10**12).evaluate_circuit(X), expected, atol=1e-4)
    if name == "more outcomes":
        expected_loss = log_loss(Y, expected[:, 1::2].sum(axis=1))
    else:
        expected_loss = np.mean((expected - (Y if name == "projector" else 2 * Y - 1)) ** 2)
    assert model.loss_curve_[0] == pytest.approx(expected_loss, abs=1e-9)


def test_compare_trains_a_qnode_from_a_file_with_its_shots(tmp_path):
    (tmp_path / "circuit.py").write_text(
        "import pennylane as qml, qverdict as qv\n"
        "@qml.set_shots(200)\n"
        "@qml.qnode(qml.device('default.qubit', wires=2))\n"
        "def circuit(inputs, first, last):\n"
        "    qml.AngleEmbedding(inputs, range(2))\n"
        "    qml.StronglyEntanglingLayers(first, range(2))\n"
        "    qml.RY(last, 1)\n"
        "    return qml.expval(qml.X(1))\n"
        "feature_map = qv.PennyLaneMap(circuit, weight_shape={'first': (2, 2, 3), 'last': 1})\n"
    )
    feature_map = load_map(tmp_path / "circuit.py")
    blind = qv.VariationalClassifier(feature_map, 20, noise=1.0)
    options = {"classical": LogisticRegression(), "effort": "quick", "n_jobs": 1}
    result = qv.compare(X[:, :2], Y, quantum={"own": feature_map, "blind": blind}, **options)
    assert result.estimate("own variational circuit").mean > 0.9
    assert result.estimate("blind").mean < 0.7


def make_noisy_map():
    noise_model = qml.NoiseModel({qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.BitFlip, 0.3)})
    return make_map(
        lambda: qml.expval(qml.Z(0)), qml.add_noise(qml.device("default.mixed", wires=4), noise_model)
    )


def wrap_qnode(function):
    return qv.PennyLaneMap(function, weight_shape=(2, 4, 3))


def prepare_by_mottonen(x, weights):
    qml.MottonenStatePreparation(x / np.linalg.norm(x), wires=[0, 1])
    qml.RY(weights[0], 0)


@pytest.mark.parametrize(
    ("make_feature_map", "options", "message"),
    [
        (make_noisy_map, {}, "device adds noise.*add_noise"),
        (lambda: make_map(lambda: qml.var(qml.Z(0))), {}, r"returns var\(Z\(0\)\)"),
        (lambda: make_map(lambda: qml.probs(0), shots=(5, 5)), {}, "shot vector"),
        (lambda: wrap_qnode(lambda x, w: np.tanh(measure_first_wire(w, x))), {}, "not affine"),
        (lambda: wrap_qnode(lambda x, w: measure_first_wire(w, x) + x[0]), {}, "reads the row outside"),
        (
            lambda: wrap_qnode(lambda x, w: measure_first_wire(w, x) + measure_first_wire(w, -x)),
            {},
            "2 QNodes",
        ),
        (
            lambda: wrap_qnode(lambda x, w: apply_layers(x, w) or qml.expval(w[0, 0, 0] * qml.Z(0))),
            {},
            "depends",
        ),
        (lambda: qv.PennyLaneMap(add_bias, weight_shape={"weights": (2, 4, 3)}), {}, "also takes 'bias'"),
        (lambda: qv.PennyLaneMap(add_bias, None, (0.0, 0.0), [(2, 4, 3), ()]), {}, "must have the shapes"),
        (
            lambda: qv.PennyLaneMap(prepare_by_mottonen, weight_shape=1, n_features=4),
            {},
            "AmplitudeEmbedding",
        ),
        (lambda: None, {"readout": qml.Z(7)}, "wire 7 is not among"),
        (lambda: None, {"readout": SparsePauliOp("ZZ")}, "acts on 2 qubits, but the circuit has 4"),
        (lambda: None, {"readout": SparsePauliOp("ZZZZ", 1j)}, "must be Hermitian"),
        (lambda: None, {"readout": []}, "readout must be a name"),
    ],
)
def test_error_names_the_cause_and_leaves_the_qnode_unchanged(make_feature_map, options, message):
    attributes, call = dict(vars(measure_first_wire)), qml.QNode.__call__
    with pytest.raises(ValueError, match=message):
        fit_model(make_feature_map(), n_steps=2, **options)
    assert all(value is attributes[name] for name, value in vars(measure_first_wire).items())
    assert qml.QNode.__call__ is call
