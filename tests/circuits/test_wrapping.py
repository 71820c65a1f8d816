import subprocess
import sys
from functools import partial

import numpy as np
import pennylane as qml
import pytest
from qiskit import qpy
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from qiskit_machine_learning.algorithms import PegasosQSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qverdict as qv
from qverdict.circuits.importers.loader import load_map
from qverdict.circuits.wrapping import as_feature_map, get_input_width
from qverdict.kernels.alignment import target_alignment

X, y = load_iris(return_X_y=True)
X, y = X[50::4], y[50::4]
ROWS = np.random.default_rng(0).normal(size=(4, 3)) * 0.4


def make_qnode(n_qubits, wires=None):
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def classifier(inputs):
        qml.AngleEmbedding(2 * inputs, range(n_qubits))
        return qml.expval(qml.PauliZ(0))

    return classifier


def build_trainable_circuit(n_features):
    layer = real_amplitudes(n_features, reps=1)
    return layer.compose(z_feature_map(n_features, reps=1))


UNWRAPPED = {
    "circuit": (z_feature_map(3, reps=1), 3),
    "function of the width": (partial(z_feature_map, reps=1), None),
    "QNode": (make_qnode(3, wires=3), 3),
    "QNode without wires": (make_qnode(3), None),
    "function that makes a QNode": (make_qnode, None),
    "function that makes a map": (lambda n_features: qv.ZZMap(1, "none"), None),
}


@pytest.mark.parametrize("name", UNWRAPPED)
def test_unwrapped_circuit_works_in_both_kernels(name):
    circuit, width = UNWRAPPED[name]
    differences = ROWS[:, None] - ROWS
    np.testing.assert_allclose(
        qv.FidelityKernel(circuit)(ROWS), (np.cos(differences) ** 2).prod(axis=2), atol=1e-10
    )
    projected = clone(qv.ProjectedKernel(qv.ZZMap()).set_params(feature_map=circuit))
    np.testing.assert_allclose(
        projected(ROWS), np.exp(-2 * (np.sin(differences) ** 2).sum(axis=2)), atol=1e-10
    )
    assert get_input_width(circuit) == width


@pytest.mark.parametrize(
    "circuit",
    [
        *(circuit for circuit, _ in UNWRAPPED.values()),
        build_trainable_circuit,
        lambda n: qv.ReuploadingMap(n, 1),
    ],
)
def test_model_on_unwrapped_circuit_can_be_saved(tmp_path, circuit):
    model = qv.QuantumSVC(qv.FidelityKernel(circuit)).fit(X[:, 1:], y)
    qv.save(model, tmp_path / "model")
    scores = qv.load(tmp_path / "model").decision_function(X[:, 1:])
    np.testing.assert_allclose(scores, model.decision_function(X[:, 1:]), atol=1e-12)


def test_a_function_of_the_width_serves_every_width():
    kernel = qv.FidelityKernel(zz_feature_map)
    for width in (2, 3, 4, 2):
        peer = FidelityStatevectorKernel(feature_map=zz_feature_map(width))
        np.testing.assert_allclose(kernel(X[:3, :width]), peer.evaluate(X[:3, :width]), atol=1e-10)


def test_a_function_of_the_width_keeps_the_weights_that_it_sets():
    feature_map = as_feature_map(
        lambda n: qv.QiskitMap(build_trainable_circuit(n), weights=np.arange(2.0 * n))
    )
    assert feature_map.get_weights(2).tolist() == [0, 1, 2, 3]
    assert feature_map.set_params(weights=np.ones(4)).get_weights(2).tolist() == [1, 1, 1, 1]


def test_a_function_of_the_width_can_be_trained():
    def alignment(**parameters):
        model = qv.QuantumSVC(qv.FidelityKernel(build_trainable_circuit), bandwidth=0.5, **parameters).fit(
            X[:, 2:], y
        )
        return target_alignment(model.kernels_[0](model.scaler_.transform(X[:, 2:])), y)

    assert alignment(alignment=qv.kernels.AlignmentTraining(n_steps=60)) > alignment() + 0.02


def test_the_advice_for_a_wider_table_works():
    model = qv.QuantumSVC(qv.FidelityKernel(zz_feature_map(2)))
    with pytest.raises(ValueError, match=r"make_pipeline\(StandardScaler\(\), PCA\(2\), model\)"):
        model.fit(X, y)
    actual, built_in = (
        make_pipeline(StandardScaler(), PCA(2), each).fit(X, y).decision_function(X)
        for each in (model, qv.QuantumSVC(qv.FidelityKernel(qv.ZZMap())))
    )
    np.testing.assert_allclose(actual, built_in, atol=1e-2)


@pytest.mark.parametrize(
    "obj, message",
    [
        ("zz", "feature_map must be a map such as ZZMap.*got str"),
        (qv.ZZMap, "got the class ZZMap: call it"),
        (qv.FidelityKernel(qv.ZZMap()), "got FidelityKernel"),
        (lambda x: qml.RX(x[0], 0), r"failed with TypeError.*write PennyLaneMap\(function\)"),
        (real_amplitudes, r"real_amplitudes\(3\) takes 12 features.*one parameter x\[i\] for each column"),
        (lambda n: None, "returned NoneType"),
        (zz_feature_map(4), "takes 4 features, but X has 3: build it for 3"),
    ],
)
def test_invalid_feature_map_is_rejected(obj, message):
    with pytest.raises(ValueError, match=message):
        as_feature_map(obj, n_features=3)


def test_a_script_may_name_a_function_of_the_width(tmp_path):
    (tmp_path / "map.py").write_text("from qiskit.circuit.library import zz_feature_map as feature_map")
    feature_map = load_map(tmp_path / "map.py")
    assert get_input_width(feature_map) is None
    expected = qv.FidelityKernel(qv.ZZMap(entanglement="full"))(ROWS)
    np.testing.assert_allclose(qv.FidelityKernel(feature_map)(ROWS), expected, atol=1e-10)


def test_the_advice_for_a_qpy_file_with_two_vectors_works(tmp_path):
    with (tmp_path / "map.qpy").open("wb") as file:
        qpy.dump(real_amplitudes(2, reps=1).compose(zz_feature_map(2, parameter_prefix="x_par")), file)
    with pytest.raises(ValueError, match="'x_par', 'θ'") as error:
        load_map(tmp_path / "map.qpy")
    script = "\n".join(line.strip() for line in str(error.value).splitlines()[1:])
    (tmp_path / "map.py").write_text(script.replace("features=...", "features='x_par'"))
    feature_map = load_map(tmp_path / "map.py")
    assert (get_input_width(feature_map), feature_map.get_weights(2).shape) == (2, (4,))


def test_built_in_maps_import_no_quantum_library():
    script = (
        "import sys, qverdict as qv; from qverdict.circuits.wrapping import as_feature_map, get_input_width;"
        "get_input_width(as_feature_map(qv.ZZMap(), 2));"
        "print({'qiskit', 'pennylane', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_pegasos_gives_the_scores_that_it_gives_on_qiskits_kernel():
    rows = 0.1 * (X[:, 2:] - X[:, 2:].mean(axis=0))
    kernels = FidelityStatevectorKernel(feature_map=zz_feature_map(2)), qv.FidelityKernel(qv.ZZMap())
    expected_scores, actual = (
        PegasosQSVC(quantum_kernel=kernel, num_steps=10, seed=0).fit(rows, y).decision_function(rows)
        for kernel in kernels
    )
    np.testing.assert_allclose(actual, expected_scores, atol=1e-8)
    assert qv.ProjectedKernel(qv.ZZMap()).evaluate(rows[0], rows[:0]).shape == (1, 0)
