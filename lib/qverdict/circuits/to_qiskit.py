"""A feature map as a Qiskit circuit, alone or in one of the two tests that measure a fidelity."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qverdict.checks import check_choice, check_rows
from qverdict.circuits.gates import Circuit
from qverdict.circuits.overlap import OVERLAP_TESTS
from qverdict.circuits.wrapping import MapLike, as_feature_map


def qiskit_circuit(feature_map: MapLike, x: ArrayLike) -> QuantumCircuit:
    """Return the circuit that prepares the state of the row ``x``.

    Qubits keep their numbers. Qiskit counts qubit 0 as the least significant bit, so its state
    vector equals qverdict's after ``reverse_qargs()``.

    >>> from qverdict import ZZMap
    >>> qiskit_circuit(ZZMap(reps=1), [0.1, 0.2]).count_ops()["rzz"]
    1
    """
    return build_state(*_get_circuit_and_angles(feature_map, x))


def qiskit_overlap(
    feature_map: MapLike, x: ArrayLike, y: ArrayLike, test: str = "inversion"
) -> QuantumCircuit:
    """Return the circuit, with its measurements, that estimates the fidelity of rows ``x`` and ``y``.

    If p is the probability that every measured bit reads 0, the fidelity is p for the
    ``"inversion"`` test (compute-uncompute, n qubits) and 2p - 1 for the ``"swap"`` test (2n + 1 qubits).

    >>> from qverdict import ZZMap
    >>> qiskit_overlap(ZZMap(), [0.1, 0.2], [0.3, 0.4], test="swap").num_qubits
    5
    """
    if np.size(x) != np.size(y):
        raise ValueError(f"x has {np.size(x)} columns but y has {np.size(y)}")
    return build_overlap(
        *_get_circuit_and_angles(feature_map, x), _get_circuit_and_angles(feature_map, y)[1], test
    )


def build_state(circuit: Circuit, angles: Sequence[Any]) -> QuantumCircuit:
    """Build ``circuit`` with one row's angles, which are numbers or Qiskit parameters."""
    built = QuantumCircuit(circuit.n_qubits)
    for name, qubits, column, constant in circuit.validate().gates:
        angle = constant if column is None else angles[column]
        if name in ("h", "cx", "cz"):
            getattr(built, name)(*qubits)
        elif len(qubits) == 1:
            getattr(built, name)(angle, *qubits)
        else:
            ladder = list(pairwise(qubits[:-1]))
            for pair in ladder:
                built.cx(*pair)
            built.rzz(angle, *qubits[-2:])
            for pair in reversed(ladder):
                built.cx(*pair)
    return built


def build_overlap(circuit: Circuit, left: Sequence[Any], right: Sequence[Any], test: str) -> QuantumCircuit:
    """Build a fidelity test between two rows' angles."""
    check_choice("test", test, OVERLAP_TESTS)
    first, second = build_state(circuit, left), build_state(circuit, right)
    n_qubits = circuit.n_qubits
    if test == "inversion":
        built = QuantumCircuit(n_qubits, n_qubits).compose(first)
        # Without it a compiler cancels U against its inverse, and the diagonal shows no noise.
        built.barrier()
        built.compose(second.inverse(), inplace=True)
        built.measure(range(n_qubits), range(n_qubits))
        return built
    built = QuantumCircuit(2 * n_qubits + 1, 1).compose(first, range(n_qubits))
    built.compose(second, range(n_qubits, 2 * n_qubits), inplace=True)
    built.barrier()
    built.h(2 * n_qubits)
    for qubit in range(n_qubits):
        built.cswap(2 * n_qubits, qubit, n_qubits + qubit)
    built.h(2 * n_qubits)
    built.measure(2 * n_qubits, 0)
    return built


def make_row_parameters(circuit: Circuit) -> tuple[ParameterVector, ParameterVector]:
    """Return parameters a[i] and b[i] to stand for the angles of two rows."""
    n_angles = 1 + max(gate.column or 0 for gate in circuit.gates)
    return ParameterVector("a", n_angles), ParameterVector("b", n_angles)


def _get_circuit_and_angles(feature_map: MapLike, row: Any) -> tuple[Circuit, list[float]]:
    if np.ndim(row) != 1:
        raise ValueError(f"a circuit holds one row, of shape (columns,), got shape {np.shape(row)}")
    X = check_rows("x", [row])
    feature_map = as_feature_map(feature_map)
    circuit = feature_map.circuit(X.shape[1])
    return circuit, feature_map.angles(X, feature_map.get_weights(X.shape[1]))[0].tolist()
