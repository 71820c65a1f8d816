from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from gradients import compute_loss_and_gradient
from pennylane import numpy as autograd_numpy
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, Statevector
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import qverdict as qv
from qverdict.circuits.to_pennylane import queue_state
from qverdict.models.readouts import Readout

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(6, 3)), np.arange(6) % 2
AS_GIVEN = {"bandwidth": 1.0, "standardize": False, "batch_size": 6, "random_state": 0}


def apply_entangling_layers(x, weights):
    qml.AngleEmbedding(x, range(3))
    qml.StronglyEntanglingLayers(weights, range(weights.shape[1]))


def apply_interleaved_layers(x, weights):
    for layer in weights:
        qml.IQPEmbedding(x * layer[0], range(3))
        qml.IsingZZ(layer[1, 0] * layer[1, 1], [0, 2])
        qml.CRX(layer[1, 2], [2, 1])
    qml.BasicEntanglerLayers(weights[0], range(3))


def compute_engine_gradient(feature_map, kind, labels=Y):
    readout = Readout(kind, feature_map.circuit(3).n_qubits, labels.max() + 1)
    weights = feature_map.get_weights(3)
    loss, gradient = compute_loss_and_gradient(feature_map, readout, X, labels, readout.draw_head(RNG))
    return loss, gradient[: weights.size]


@pytest.mark.parametrize(
    "feature_map",
    [
        qv.PennyLaneMap(apply_entangling_layers, 3, weight_shape=(2, 3, 3), random_state=0),
        qv.PennyLaneMap(apply_entangling_layers, 7, weight_shape=(3, 7, 3), random_state=0, n_features=3),
        qv.PennyLaneMap(apply_interleaved_layers, 3, weight_shape=(2, 2, 3), random_state=0),
        qv.ReuploadingMap(4, 3, random_state=0),
        qv.DressedMap(5, 2, random_state=0),
    ],
)
def test_loss_and_gradient_equal_pennylanes(feature_map):
    @qml.qnode(qml.device("lightning.qubit", wires=feature_map.circuit(3).n_qubits), diff_method="adjoint")
    def measure_first_qubit(apply_gates, parameters):
        apply_gates(parameters)
        return qml.expval(qml.Z(0))

    def evaluate_row(x, weights):
        """Return <Z> and its gradient. JAX differentiates a built-in map's angles."""
        if isinstance(feature_map, qv.PennyLaneMap):
            apply_gates = partial(feature_map.function, x)
            parameters, pull_back = weights, lambda gradient: gradient
        else:
            apply_gates = partial(queue_state, feature_map.circuit(3), wires=range(feature_map.n_qubits))
            parameters, pull_back = jax.vjp(lambda w: feature_map.angles(jnp.array([x]), w)[0], weights)
        differentiate = qml.grad(partial(measure_first_qubit, apply_gates))
        gradient = differentiate(autograd_numpy.array(np.asarray(parameters)))
        return float(differentiate.forward), np.ravel(pull_back(np.asarray(gradient)))

    with jax.enable_x64(True):
        outputs, gradients = zip(*(evaluate_row(x, feature_map.get_weights(3)) for x in X), strict=True)
    residuals = np.array(outputs) - (2 * Y - 1)
    loss, gradient = compute_engine_gradient(feature_map, "z")
    assert loss == pytest.approx(np.mean(residuals**2), abs=1e-10)
    np.testing.assert_allclose(gradient, 2 * residuals @ np.array(gradients) / len(X), rtol=0, atol=1e-8)


@pytest.mark.parametrize(("readout", "n_classes"), [("parity", 2), ("modulo", 2), ("modulo", 3)])
def test_loss_and_gradient_equal_qiskits_by_the_parameter_shift_rule(readout, n_classes):
    circuit, labels = zz_feature_map(3).compose(real_amplitudes(3, reps=2)), np.arange(6) % n_classes
    feature_map = qv.QiskitMap(circuit, random_state=0)
    outcomes = (np.bitwise_count(np.arange(8)) if readout == "parity" else np.arange(8)) % n_classes

    def compute_probabilities(weights):
        states = (Statevector(circuit.assign_parameters([*x, *weights])) for x in X)
        return np.array(
            [state.probabilities()[outcomes == k].sum() for state, k in zip(states, labels, strict=True)]
        )

    weights = feature_map.get_weights(3)
    probabilities = compute_probabilities(weights)
    gradients = [
        (compute_probabilities(weights + shift) - compute_probabilities(weights - shift)) / 2
        for shift in np.pi / 2 * np.eye(9)
    ]
    value, actual = compute_engine_gradient(feature_map, readout, labels)
    assert value == pytest.approx(-np.log(probabilities).mean(), abs=1e-10)
    np.testing.assert_allclose(actual, -(gradients / probabilities).mean(axis=1), rtol=0, atol=1e-8)


def test_a_trained_models_outputs_are_qiskits():
    circuit = zz_feature_map(3).compose(real_amplitudes(3))
    model = qv.VariationalClassifier(circuit, 30, readout="parity", **AS_GIVEN).fit(X, Y)
    states = [Statevector(circuit.assign_parameters([*x, *model.feature_map_.weights])) for x in X]
    means = [
        [state.expectation_value(SparsePauliOp(z)).real for z in ("IIZ", "IZI", "ZII", "ZZZ")]
        for state in states
    ]
    np.testing.assert_allclose(model.expectations(X), np.array(means)[:, :3], atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], (1 - np.array(means)[:, 3]) / 2, atol=1e-10)
    assert len(model.loss_curve_) == 30 and model.loss_curve_[-1] < 0.7 * model.loss_curve_[0]


def test_training_is_optaxs_adam_on_a_cosine_schedule():
    import optax

    start = RNG.normal(size=(2, 3, 3))
    model = qv.VariationalClassifier(
        qv.PennyLaneMap(apply_entangling_layers, 3, start), 120, readout="z", **AS_GIVEN
    ).fit(X, Y)
    circuit = qml.QNode(
        lambda x, w: apply_entangling_layers(x, w) or qml.expval(qml.Z(0)), qml.device("default.qubit")
    )
    optimizer = optax.adam(optax.cosine_decay_schedule(0.1, 120))

    def step(state, _):
        value, gradient = jax.value_and_grad(lambda p: ((circuit(X, p[0]) + p[1] - (2 * Y - 1)) ** 2).mean())(
            state[0]
        )
        updates, moments = optimizer.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), value

    with jax.enable_x64(True):
        losses = jax.lax.scan(step, ((start, 0.0), optimizer.init((start, 0.0))), length=120)[1]
    np.testing.assert_allclose(model.loss_curve_, losses, atol=1e-6)


@parametrize_with_checks([qv.VariationalClassifier(n_steps=60, random_state=0)])
def test_conforms_to_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_default_is_accurate_on_raw_columns_for_every_seed(load):
    X, y = load(return_X_y=True)
    scores = [
        qv.VariationalClassifier(random_state=k).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for k in range(8)
    ]
    assert min(scores) > 0.9


def test_reuploading_trains_on_raw_columns():
    model = qv.VariationalClassifier(qv.ReuploadingMap(2, 2), random_state=0)
    assert cross_val_score(model, *load_wine(return_X_y=True), cv=3).mean() > 0.92


def test_units_and_label_names_change_nothing():
    X, y = load_breast_cancer(return_X_y=True)
    X, model = X[:100, :5], qv.VariationalClassifier(n_steps=20, random_state=0)
    expected = clone(model).fit(X, y[:100]).predict_proba(X)
    renamed = clone(model).fit(X * [1, 1024, 1, 1, 1], np.array(["a", "b"])[y[:100]])
    np.testing.assert_allclose(renamed.predict_proba(X * [1, 1024, 1, 1, 1]), expected, atol=1e-9)


def make_long_noisy_table(row_count):
    rng = np.random.default_rng(7)
    factors = rng.normal(size=(row_count, 4))
    X = np.repeat(factors, 5, axis=1) + 0.5 * rng.normal(size=(row_count, 20))
    return X, rng.logistic(size=row_count) < 0.8 * abs(factors[:, 0]) + 0.6 * X[:, 6] * X[:, 11] - 1


def test_the_default_finds_weak_interactions_in_a_long_table_on_every_seed():
    X, y = make_long_noisy_table(12_000)
    models = [qv.VariationalClassifier(random_state=seed).fit(X[:8000], y[:8000]) for seed in range(5)]
    scores = [roc_auc_score(y[8000:], model.decision_function(X[8000:])) for model in models]
    assert min(scores) > 0.66
    assert np.ptp(scores) < 0.02


def test_restarts_lower_the_training_loss():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X.prod(axis=1) > 0

    def compute_mean_loss(n_restarts):
        models = [
            qv.VariationalClassifier(qv.ReuploadingMap(2, 2), n_restarts=n_restarts, random_state=k)
            for k in range(8)
        ]
        return np.mean([log_loss(y, model.fit(X, y).predict_proba(X)) for model in models])

    assert compute_mean_loss(8) < 0.95 * compute_mean_loss(1)


def test_warm_start_continues_from_the_weights_the_readout_and_the_scaling(tmp_path):
    X, y = load_wine(return_X_y=True)
    model = qv.VariationalClassifier(n_steps=30, warm_start=True, random_state=0).fit(X, y)
    expected, first_losses = model.predict_proba(X), model.loss_curve_
    qv.save(model, tmp_path / "model.skops")
    model = qv.load(tmp_path / "model.skops").set_params(learning_rate=1e-12).fit(X[::3], y[::3])
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-8)
    np.testing.assert_array_equal(model.loss_curve_[:-30], first_losses)
    model.set_params(learning_rate=0.03, n_steps=200).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < 0.8 * log_loss(y, expected)
    with pytest.raises(ValueError, match=r"fitted classes \[0, 1, 2\], got \[0, 1\]"):
        model.fit(X, y % 2)
    with pytest.raises(ValueError, match="expecting 13 features"):
        model.fit(X[:, :5], y)
    with pytest.raises(ValueError, match="feature_map or readout has changed"):
        model.set_params(readout="modulo").fit(X, y)


def test_probabilities_follow_weighted_class_proportions():
    noise, y = np.random.default_rng(1).normal(size=(500, 2)), np.arange(500) < 10
    for options, weights, proportion in [
        ({}, None, 0.02),
        ({"class_weight": "balanced"}, None, 0.5),
        ({}, 1 + 48 * y, 0.5),
    ]:
        model = qv.VariationalClassifier(C=1e-4, random_state=0, **options).fit(
            noise, y, sample_weight=weights
        )
        assert model.predict_proba(noise)[:, 1].mean() == pytest.approx(proportion, rel=0.2)


@pytest.mark.parametrize(
    "feature_map", [None, qv.PennyLaneMap(apply_entangling_layers, 3, weight_shape=(2, 3, 3))]
)
def test_saved_model_gives_equal_probabilities(feature_map, tmp_path):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = qv.VariationalClassifier(feature_map, n_steps=5).fit(frame, Y)
    qv.save(model, tmp_path / "model.skops")
    loaded = qv.load(tmp_path / "model.skops")
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    with pytest.raises(ValueError, match="columns must be"):
        loaded.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"feature_map": qv.ZZMap()}, "ZZMap has none"),
        ({"feature_map": qv.DressedMap(40)}, "batch_size=32 on 40 qubits exceeds"),
        ({"feature_map": qv.DressedMap(2), "readout": "z"}, "at most 2 classes, and y has 3"),
        ({"readout": "x"}, "readout must be one of"),
        ({"n_steps": 0}, "n_steps"),
        ({"n_restarts": 0}, "n_restarts must be at least 1"),
        ({"shots": 0}, "shots must be at least 1"),
        ({"noise": 2}, "noise must be a probability"),
        ({"feature_map__n_layers": -1}, "n_layers must be at least 0"),
    ],
)
def test_invalid_parameters_are_rejected(parameters, message):
    with pytest.raises(ValueError, match=message):
        qv.VariationalClassifier().set_params(**parameters).fit(X, np.arange(6) % 3)
