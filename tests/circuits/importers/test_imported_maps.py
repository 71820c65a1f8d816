import pickle

import cloudpickle
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from qiskit import qpy
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import qverdict as qv
from qverdict.circuits.importers.base import FrozenMap, freeze_imported_maps
from qverdict.circuits.importers.loader import load_map
from qverdict.circuits.wrapping import get_input_width
from qverdict.kernels.alignment import target_alignment
from qverdict.kernels.exact import compute_fidelity_gram
from qverdict.kernels.training import AlignmentTraining

X, y = load_iris(return_X_y=True)
X, y = X[50::2, 2:], y[50::2]
SCRIPT = """
import pennylane as qml
import qverdict as qv

SCALE = 2

def embed(x):
    qml.AngleEmbedding(SCALE * x, wires=range(2))

feature_map = qv.PennyLaneMap(embed, 2)
"""


def embed_scaled(x, weights):
    qml.AngleEmbedding(x * weights[0] / 3, range(2), rotation="Y")
    qml.CNOT([0, 1])
    qml.AngleEmbedding(x * weights[1] / 3, range(2))


def embed_with_jax(x, weights):
    embed_scaled(jnp.where(x > 0, x, x / 2), weights)


def make_qiskit_map():
    return qv.QiskitMap(real_amplitudes(2, reps=1).compose(z_feature_map(2, reps=1)), random_state=0)


def make_pennylane_map(function=embed_scaled):
    return qv.PennyLaneMap(function, 2, weight_shape=(2, 2), random_state=0)


def make_classifier(feature_map, **parameters):
    return qv.QuantumSVC(qv.FidelityKernel(feature_map), random_state=0, **parameters)


@pytest.mark.parametrize("make", [make_qiskit_map, make_pennylane_map])
def test_a_fitted_model_survives_pickling_and_freezing(make):
    model = make_classifier(make()).fit(X, y)
    assert model.score(X, y) > 0.8
    frozen = freeze_imported_maps(pickle.loads(pickle.dumps(model)))
    assert isinstance(frozen.kernel.feature_map, FrozenMap)
    np.testing.assert_allclose(frozen.decision_function(X), model.decision_function(X), atol=1e-12)


def test_freezing_keeps_the_width_that_each_model_was_fitted_on():
    template = make_classifier(qv.PennyLaneMap(lambda x: qml.AngleEmbedding(x, range(2)), 2))
    narrow = clone(template).fit(X[:, :1], y)
    clone(template).fit(X, y)
    np.testing.assert_array_equal(freeze_imported_maps(narrow).predict(X[:, :1]), narrow.predict(X[:, :1]))


def test_freeze_error_names_the_cause():
    with pytest.raises(ValueError, match="only after its model has been fitted"):
        freeze_imported_maps(make_pennylane_map())
    feature_map = make_pennylane_map(embed_with_jax)
    feature_map.circuit(2)
    with pytest.raises(
        ValueError, match=r"as a formula \(at `embed_scaled\(jnp.where.*NumPy's elementwise functions"
    ):
        freeze_imported_maps(feature_map)


@pytest.mark.parametrize(
    "make, change",
    [
        (make_qiskit_map, {"circuit": zz_feature_map(2)}),
        (make_qiskit_map, {"features": ["x[1]", "θ[0]"]}),
        (make_qiskit_map, {"weights": np.ones(4)}),
        (make_qiskit_map, {"random_state": 1}),
        (make_pennylane_map, {"function": lambda x, w: embed_scaled(-x * x, w)}),
        (make_pennylane_map, {"weight_shape": (3, 1)}),
        (make_pennylane_map, {"weights": np.ones((2, 2))}),
    ],
)
def test_a_changed_clone_equals_a_fresh_map(make, change):
    used = make()
    before = compute_fidelity_gram(used, X)
    fresh = compute_fidelity_gram(type(used)(**used.get_params() | change), X)
    assert not np.allclose(fresh, before)
    np.testing.assert_array_equal(compute_fidelity_gram(clone(used).set_params(**change), X), fresh)
    np.testing.assert_array_equal(compute_fidelity_gram(used, X), before)


def test_a_grid_over_circuits_uses_each_one():
    grid = {"kernel__feature_map": [qv.QiskitMap(z_feature_map(2)), qv.QiskitMap(zz_feature_map(2))]}
    search = GridSearchCV(make_classifier(make_qiskit_map(), bandwidth=1.0), grid, cv=2).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize(
    "feature_map", [make_qiskit_map(), make_pennylane_map(embed_with_jax)], ids=["qiskit", "pennylane"]
)
def test_alignment_training_improves_the_weights(feature_map):
    def alignment(**parameters):
        model = make_classifier(feature_map, bandwidth=0.5, **parameters).fit(X, y)
        return target_alignment(model.kernels_[0](model.scaler_.transform(X)), y)

    assert alignment(alignment=AlignmentTraining(n_steps=60)) > alignment() + 0.02


def test_a_qpy_file_is_loaded(tmp_path):
    with (tmp_path / "map.qpy").open("wb") as file:
        qpy.dump(zz_feature_map(2), file)
    feature_map = load_map(tmp_path / "map.qpy")
    assert get_input_width(feature_map) == 2 and get_input_width(qv.ZZMap()) is None
    np.testing.assert_allclose(
        compute_fidelity_gram(feature_map, X), compute_fidelity_gram(qv.ZZMap(), X), atol=1e-10
    )


def test_a_script_is_loaded_and_can_be_sent_to_a_worker(tmp_path):
    (tmp_path / "my map.py").write_text(SCRIPT)
    feature_map = load_map(tmp_path / "my map.py")
    gram = compute_fidelity_gram(pickle.loads(cloudpickle.dumps(feature_map)), X)
    assert get_input_width(feature_map) == 2
    np.testing.assert_allclose(gram, np.cos(X[:, None] - X).prod(axis=2) ** 2, atol=1e-10)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("map.txt", "", "must end in .qpy or .py"),
        ("map.qpy", "damaged", "'map.qpy' could not be read"),
        ("map.py", "1 / 0", "could not be read: ZeroDivisionError"),
        ("map.py", "other = 1", "must define feature_map"),
        ("map.py", SCRIPT.replace("range(2))", "range(2)); qml.measure(0); qml.H(0)"), "measurement"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        load_map(tmp_path / name)


def test_compare_accepts_qiskit_and_pennylane_maps():
    quantum = {
        "qiskit": make_classifier(make_qiskit_map()),
        "pennylane": make_classifier(make_pennylane_map()),
    }
    result = qv.compare(X, y, quantum=quantum, classical={"svm": SVC()}, effort="quick", n_jobs=1)
    assert all(result.difference(name, "constant", "auc").mean > 0.25 for name in quantum)
