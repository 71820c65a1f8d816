"""Invalid gates are refused before compiled code reads them."""

import sys

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import qverdict as qv
from qverdict.circuits.gates import Gate
from qverdict.circuits.importers.base import FrozenMap
from qverdict.circuits.to_qiskit import qiskit_circuit

X = np.array([[0.0, 1.0], [1.0, 2.0]])
USES = [
    lambda feature_map: qv.FidelityKernel(feature_map)(X),
    lambda feature_map: qv.ProjectedKernel(feature_map)(X),
    lambda feature_map: qv.VariationalClassifier(feature_map, 1, bandwidth=1.0, standardize=False).fit(
        X, [0, 1]
    ),
    lambda feature_map: qiskit_circuit(feature_map, X[0]),
]


def make_stored_map(gate, weight_index=0):
    steps = ("x", (0,)), ("weight", (weight_index,))
    return FrozenMap(2, 2, (("ry", (0,), 0), tuple(gate)), steps, (0, 1), np.zeros(1))


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("gate", "requirement"),
    [
        (Gate("ry", (0,), -(2**40)), "a column that is None or a non-negative integer"),
        (Gate("rx", (0, 1), 1), "1 qubit"),
        (Gate("rz", (), 1), "1 qubit"),
        (Gate("cx", (1, 1)), "2 distinct qubits"),
        (Gate("ry", (-1,), 1), "qubits from 0 to 1"),
        (Gate("cz", (0, 2)), "qubits from 0 to 1"),
        (Gate("h", (0,), 1), "no angle"),
        (Gate("rz", (0,), constant=np.inf), "a finite constant"),
        (Gate("swap", (0, 1)), "a name among"),
    ],
)
def test_invalid_gate_is_rejected(gate, requirement, use):
    with pytest.raises(ValueError, match=rf"gates\[1\] must have {requirement}"):
        use(make_stored_map(gate))


def test_training_rejects_weight_index_out_of_range():
    with pytest.raises(ValueError, match="reads weight -7, but the weight count is 1"):
        USES[2](make_stored_map(Gate("ry", (1,), 1), weight_index=-7))


def test_load_reports_missing_module_and_not_corruption(tmp_path, monkeypatch):
    source = "from sklearn.preprocessing import StandardScaler\nclass UserScaler(StandardScaler): pass\n"
    (tmp_path / "user_steps.py").write_text(source)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        from user_steps import UserScaler

        qv.save(make_pipeline(UserScaler()).fit(X), tmp_path / "model.skops")
    del sys.modules["user_steps"]
    with pytest.raises(ValueError, match="cannot be imported: No module named 'user_steps'"):
        qv.load(tmp_path / "model.skops", ["user_steps.UserScaler"])
