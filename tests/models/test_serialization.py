"""Saved models: equal scores, no code from the file, and clear refusals."""

import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from qiskit.circuit.library import pauli_feature_map
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import qverdict as qv
from qverdict.data.preprocessing import make_encoder
from qverdict.models import serialization

IRIS = qv.load_table("iris")
X, Y = IRIS.X[::3], IRIS.y[::3]


def make_qiskit_map():
    return qv.QiskitMap(pauli_feature_map(4, reps=1, paulis=["Y", "ZZ"]))


def make_pennylane_map():
    return qv.PennyLaneMap(lambda x: qml.IQPEmbedding(x, range(4)), 4)


def make_svc(feature_map, **options):
    return qv.QuantumSVC(qv.FidelityKernel(feature_map), random_state=0, **options)


MODELS = {
    "default": lambda: qv.QuantumSVC(),
    "projected": lambda: qv.QuantumSVC(qv.ProjectedKernel(qv.ZZMap(entanglement="full"))),
    "unseeded weights": lambda: qv.QuantumSVC(qv.FidelityKernel(qv.ReuploadingMap(2, 2))),
    "landmarks": lambda: qv.QuantumSVC(n_landmarks=12, class_weight={"setosa": 2.0}),
    "alignment": lambda: make_svc(qv.ReuploadingMap(1, 1), alignment=qv.kernels.AlignmentTraining(n_steps=3)),
    "shots": lambda: qv.QuantumSVC(qv.FidelityKernel(qv.ZZMap(), shots=200, noise=0.1, mitigate=True)),
    "qiskit": lambda: make_svc(make_qiskit_map()),
    "pennylane": lambda: make_svc(make_pennylane_map()),
    "photonic": lambda: qv.PhotonicClassifier(cutoff=3, n_layers=1, n_steps=2, random_state=0),
    "pipeline": lambda: make_pipeline(make_encoder(), PCA(2), qv.QuantumSVC()),
    "search": lambda: GridSearchCV(qv.QuantumSVC(), {"C": [1, 4]}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(qv.QuantumSVC(), cv=2),
}

SCORE_ALL = """
import sys, pathlib, numpy as np, qverdict as qv
for path in pathlib.Path(sys.argv[1]).glob("*.skops"):
    model = qv.load(path)
    method = getattr(model, "decision_function", None) or model.predict_proba
    np.save(path.with_suffix(".npy"), method(qv.load_table("iris").X[1::3]))
print([name for name in ("qiskit", "pennylane") if name in sys.modules])
"""


def test_every_kind_of_model_gives_the_same_scores_in_a_new_process(tmp_path):
    expected = {}
    for name, make in MODELS.items():
        model = make().fit(X, Y == "virginica" if name == "photonic" else Y)
        method = getattr(model, "decision_function", None) or model.predict_proba
        qv.save(model, tmp_path / f"{name}.skops")
        expected[name] = method(IRIS.X[1::3])
    process = subprocess.run([sys.executable, "-c", SCORE_ALL, tmp_path], capture_output=True, text=True)
    assert process.stdout.strip() == "[]", process.stderr
    for name, scores in expected.items():
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), scores, atol=1e-12, err_msg=name)


@pytest.fixture
def saved(tmp_path):
    qv.save(qv.QuantumSVC().fit(X, Y), tmp_path / "model.skops")
    return tmp_path / "model.skops"


def test_a_loaded_model_keeps_its_labels_and_checks_its_columns(saved):
    model = qv.load(saved)
    assert model.predict(X[:1]).tolist() == ["setosa"]
    with pytest.raises(ValueError, match="petal width"):
        model.predict(X.iloc[:, ::-1])


def test_damaged_file_is_rejected_or_gives_the_same_scores(saved):
    content, scores, rejected_count = saved.read_bytes(), qv.load(saved).decision_function(X), 0
    offsets = np.random.default_rng(0).integers(len(content), size=40)
    flipped = [content[:i] + bytes([content[i] ^ 0x55]) + content[i + 1 :] for i in offsets]
    for damaged in [b"", content[: len(content) // 2], *flipped]:
        saved.write_bytes(damaged)
        try:
            model = qv.load(saved)
        except ValueError as error:
            rejected_count += "is damaged" in str(error)
        else:  # The byte was one that zip files do not use, such as a date.
            np.testing.assert_array_equal(model.decision_function(X), scores)
    assert rejected_count > 20


class DirectoryCreator:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_pickle_is_rejected_without_being_loaded(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(DirectoryCreator(str(tmp_path / "ran"))))
    with pytest.raises(ValueError, match=r"not a file that qverdict\.save wrote"):
        qv.load(tmp_path / "model.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("model", "type_name"),
    [
        (make_pipeline(FunctionTransformer(np.linalg.norm)), "numpy.linalg.norm"),
        (RandomForestClassifier(2).fit(X, Y), "sklearn.tree._tree.Tree"),
    ],
)
def test_unknown_type_loads_only_if_trusted(tmp_path, model, type_name):
    qv.save(model, tmp_path / "model.skops")
    with pytest.raises(ValueError, match=rf"pass trusted=\['{type_name}'\]"):
        qv.load(tmp_path / "model.skops")
    assert type(qv.load(tmp_path / "model.skops", trusted=[type_name])) is type(model)


def test_later_format_and_oversized_file_are_rejected(saved, monkeypatch):
    with zipfile.ZipFile(saved) as archive:
        assert json.loads(archive.read("qverdict.json"))["format_version"] == 3
    monkeypatch.setattr(serialization, "FORMAT_VERSION", 0)
    with pytest.raises(ValueError, match="format version 3, and this qverdict reads version 0"):
        qv.load(saved)
    monkeypatch.setattr(serialization, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="above the limit of 100"):
        qv.load(saved)


def test_a_failed_save_keeps_the_earlier_file(saved, monkeypatch):
    content = saved.read_bytes()
    with pytest.raises(ValueError, match="cannot be saved"):
        qv.save(make_pipeline(FunctionTransformer(lambda rows: rows)), saved)
    with pytest.raises(ValueError, match="got str"):
        qv.save(str(saved), qv.QuantumSVC())
    backend = qv.kernels.PennyLaneBackend(
        device=qml.device("default.qubit"), store=saved.with_name("jobs"), budget=0
    )
    with pytest.raises(ValueError, match="back end cannot be saved"):
        qv.save(qv.QuantumSVC(qv.FidelityKernel(qv.ZZMap(), shots=1, backend=backend)), saved)

    def raise_disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        qv.save(qv.QuantumSVC(), saved)
    assert list(Path(saved).parent.iterdir()) == [saved]
    assert saved.read_bytes() == content
