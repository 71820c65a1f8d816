"""Rewritten gate lists against Qiskit's simulation of the original ones."""

import numpy as np
import pytest
from qiskit.quantum_info import Operator, Statevector, partial_trace

from qverdict.circuits.gates import Circuit, Gate
from qverdict.circuits.rewriting import convert_to_z_rotations, keep_light_cone
from qverdict.circuits.to_qiskit import build_state

QUBIT_COUNT = 5


def draw_gates(rng, count):
    gates = []
    for name in rng.choice(["h", "rx", "ry", "rz", "rzz", "cx", "cz"], count).tolist():
        qubits = rng.permutation(QUBIT_COUNT)[: 2 if name in ("rzz", "cx", "cz") else 1].tolist()
        gates.append(Gate(name[:2], tuple(qubits), constant=rng.normal() if name[0] == "r" else 0.0))
    return gates


def build_circuit(gates):
    return build_state(Circuit(QUBIT_COUNT, tuple(gates)), [])


@pytest.mark.parametrize("axis", ["z", "any"])
def test_light_cone_keeps_the_measured_qubits_state(axis):
    rng = np.random.default_rng(0)
    preparation = [Gate(name, (qubit,), constant=1 + qubit) for qubit in range(5) for name in ("ry", "rz")]
    removed_count = 0
    for _ in range(40):
        gates = draw_gates(rng, 15)
        cone = keep_light_cone(gates, {0: axis, 1: axis})
        removed_count += len(gates) - len(cone)
        expected, actual = (
            partial_trace(Statevector(build_circuit(preparation + each)), [2, 3, 4]).data
            for each in (gates, cone)
        )
        compared = np.eye(4, dtype=bool) | (axis == "any")
        np.testing.assert_allclose(actual[compared], expected[compared], rtol=0, atol=1e-12)
    assert removed_count > 100


@pytest.mark.parametrize(("rotated_qubit", "expected_cnot_count"), [(1, 0), (3, 2)])
def test_controlled_rotation_becomes_a_zz_rotation(rotated_qubit, expected_cnot_count):
    cnot = Gate("cx", (3, 1))
    gates = [Gate("cz", (1, 3)), cnot, Gate("ry", (rotated_qubit,), constant=0.7), cnot]
    converted = convert_to_z_rotations(gates)
    assert converted.count(cnot) == expected_cnot_count
    assert Operator(build_circuit(converted)).equiv(Operator(build_circuit(gates)))
