"""``qverdict report --circuit`` trains a QNode as it is written, and keeps a model that loads."""

import runpy

import numpy as np
import pandas as pd
import pennylane as qml

import qverdict as qv
from qverdict.pipeline import cli

SHOTS = 500
# The rotations of the unmeasured wires add noise to both kernels, so the variational model is the best.
SCRIPT = f"""
import pennylane as qml
import qverdict as qv


@qml.set_shots({SHOTS})
@qml.qnode(qml.device("default.qubit", wires=3))
def circuit(inputs, layers, angle):
    qml.AngleEmbedding([1000 * inputs[0], inputs[1], 1000 * inputs[2]], range(3), rotation="Y")
    qml.StronglyEntanglingLayers(layers, [1])
    qml.RY(angle, 1)
    return qml.expval(qml.X(1))


feature_map = qv.PennyLaneMap(circuit, weight_shape={{"layers": (1, 1, 3), "angle": 1}})
"""


def test_report_keeps_a_qnodes_measurement_weight_structure_and_shots(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (60, 3)), columns=list("abc"))
    labels = np.where(table["b"] > 0, "high", "low")
    table.assign(label=labels).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "circuit.py").write_text(SCRIPT)
    arguments = ["report", tmp_path / "table.csv", "--quick", "--circuit", tmp_path / "circuit.py"]
    arguments += ["--keep-models", tmp_path / "models", "--out", tmp_path / "report"]
    assert cli.main(list(map(str, arguments))) == 0

    champion = qv.load(tmp_path / "models" / "quantum.skops")
    assert champion.score(table, labels) > 0.9
    models = [model for _, model, *_ in champion.members.values()]
    model = next(model for model in models if isinstance(model, qv.VariationalClassifier))
    assert {name: array.shape for name, array in model.weights_.items()} == {"layers": (1, 1, 3), "angle": ()}

    outputs = model.evaluate_circuit(table.to_numpy())
    counts = SHOTS * (1 + outputs) / 2
    np.testing.assert_allclose(counts, counts.round(), rtol=0, atol=1e-9)
    qnode = qml.set_shots(runpy.run_path(str(tmp_path / "circuit.py"))["circuit"], None)
    expected = [qnode(row, **model.weights_) for row in model.scaler_.transform(table.to_numpy())]
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=5 / np.sqrt(SHOTS))
