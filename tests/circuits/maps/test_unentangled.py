import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map

import qverdict as qv
from qverdict.circuits.maps.unentangled import Unentangled
from qverdict.evaluation.candidates import Candidate

X = np.random.default_rng(0).normal(size=(6, 3))


def compute_ablation_gram(feature_map):
    return qv.FidelityKernel(Unentangled(feature_map))(X)


@pytest.mark.parametrize("feature_map", [qv.ZZMap(), qv.QiskitMap(zz_feature_map(3, entanglement="linear"))])
def test_built_in_and_imported_zz_maps_have_the_same_ablation(feature_map):
    assert compute_ablation_gram(feature_map) == pytest.approx(
        qv.FidelityKernel(qv.ZZMap(entanglement="none"))(X)
    )


def test_candidate_builds_ablation_of_default_and_reuploading_maps():
    assert Candidate(qv.QuantumSVC(), entangled=False).build_model({}, 0).kernel(X) == pytest.approx(
        compute_ablation_gram(qv.ZZMap())
    )
    feature_map = qv.ReuploadingMap(2, 3, random_state=3)
    weights = feature_map.get_weights(3)
    single_qubit_grams = [qv.FidelityKernel(qv.ReuploadingMap(1, 3, weights[:, [q]]))(X) for q in range(2)]
    actual = (
        Candidate(qv.QuantumSVC(qv.FidelityKernel(feature_map)), entangled=False).build_model({}, 0).kernel(X)
    )
    assert actual == pytest.approx(single_qubit_grams[0] * single_qubit_grams[1])


DECOMPOSITIONS = {
    "XX": [
        lambda c, t: c.rxx(t, 0, 1),
        lambda c, t: (c.cx(0, 1), c.rx(t, 0), c.cx(0, 1)),
        lambda c, t: (c.cx(1, 0), c.rx(t, 1), c.cx(1, 0)),
    ],
    "YY": [lambda c, t: c.ryy(t, 0, 1), lambda c, t: (c.cy(0, 1), c.ry(t, 0), c.cy(0, 1))],
    "ZZ": [lambda c, t: c.rzz(t, 0, 1), lambda c, t: (c.h(1), c.cz(0, 1), c.rx(t, 1), c.cz(0, 1), c.h(1))],
    "CZ": [
        lambda c, t: c.cz(0, 1),
        lambda c, t: c.cp(np.pi, 0, 1),
        lambda c, t: (c.h(0), c.cx(1, 0), c.h(0)),
    ],
}


@pytest.mark.parametrize("gate", DECOMPOSITIONS)
def test_entangler_is_removed_in_every_decomposition(gate):
    def build_map(middle):
        circuit, x = QuantumCircuit(2), ParameterVector("x", 3)
        circuit.ry(x[0], 0), circuit.rx(x[1], 1), middle(circuit, x[2])
        circuit.rx(x[2], 0), circuit.ry(x[2], 1)
        return qv.QiskitMap(circuit)

    maps = [build_map(middle) for middle in DECOMPOSITIONS[gate]]
    for feature_map in maps:
        assert qv.FidelityKernel(feature_map)(X) == pytest.approx(qv.FidelityKernel(maps[0])(X))
        assert compute_ablation_gram(feature_map) == pytest.approx(
            qv.FidelityKernel(build_map(lambda c, t: None))(X)
        )


def test_removing_a_cx_ring_keeps_all_rotations():
    weights = np.random.default_rng(1).normal(size=(2, 3, 3))

    def layers(x, entangle=True):
        for layer_weights in weights:
            qml.AngleEmbedding(x, range(3))
            [qml.Rot(*layer_weights[q], q) for q in range(3)]
            [qml.CNOT([q, (q + 1) % 3]) for q in range(3 * entangle)]
            qml.AngleEmbedding(x, range(3), "Z")

    expected = qv.FidelityKernel(qv.PennyLaneMap(lambda x: layers(x, False), 3))(X)
    assert compute_ablation_gram(qv.PennyLaneMap(lambda x: layers(x), 3)) == pytest.approx(expected)
