"""A feature map as a PennyLane quantum function, alone or in a test that measures a fidelity."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from qverdict.arrays import Array
from qverdict.checks import check_choice
from qverdict.circuits.gates import Circuit
from qverdict.circuits.overlap import OVERLAP_TESTS
from qverdict.circuits.wrapping import MapLike, as_feature_map

_FIXED = {"h": qml.Hadamard, "cx": qml.CNOT, "cz": qml.CZ}
_ROTATIONS = {"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ}


def pennylane_circuit(feature_map: MapLike, x: Array, weights: Array | None = None) -> None:
    """Queue the gates that prepare the state of the row ``x``, on wires 0, 1, ...

    ``x`` may be a matrix of rows, which PennyLane broadcasts, or a JAX tracer. ``weights``
    replaces the map's own, so that they can be differentiated.

    >>> from qverdict import ZZMap
    >>> @qml.qnode(qml.device("default.qubit", wires=2))
    ... def state(x):
    ...     pennylane_circuit(ZZMap(), x)
    ...     return qml.state()
    >>> state([[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]]).shape
    (3, 4)
    """
    circuit, angles = _get_circuit_and_angles(feature_map, x, weights)
    queue_state(circuit, angles, range(circuit.n_qubits))


def pennylane_overlap(
    feature_map: MapLike, x: Array, y: Array, test: str = "inversion", weights: Array | None = None
) -> qml.measurements.ExpectationMP:
    """Queue a fidelity test, and return the measurement whose value is the fidelity of ``x`` and ``y``.

    The ``"inversion"`` test (compute-uncompute) needs n wires and the ``"swap"`` test 2n + 1.

    >>> from qverdict import ZZMap
    >>> kernel = qml.QNode(pennylane_overlap, qml.device("default.qubit"))
    >>> round(float(kernel(ZZMap(), [0.1, 0.2], [0.1, 0.2], test="swap")), 10)
    1.0
    """
    if np.shape(x)[-1] != np.shape(y)[-1]:
        raise ValueError(f"x has {np.shape(x)[-1]} columns but y has {np.shape(y)[-1]}")
    circuit, left = _get_circuit_and_angles(feature_map, x, weights)
    right = _get_circuit_and_angles(feature_map, y, weights)[1]
    measured = queue_overlap(circuit, left, right, test, range(2 * circuit.n_qubits + 1))
    return qml.expval(qml.Z(measured) if test == "swap" else qml.Projector([0] * len(measured), measured))


def queue_state(circuit: Circuit, angles: Array, wires: Sequence[Any]) -> None:
    """Queue ``circuit`` on ``wires``. The last axis of ``angles`` holds the columns."""
    for name, qubits, column, constant in circuit.validate().gates:
        targets = [wires[qubit] for qubit in qubits]
        if name in _FIXED:
            _FIXED[name](targets)
        else:
            rotation = _ROTATIONS[name] if len(qubits) == 1 else qml.MultiRZ
            rotation(constant if column is None else angles[..., column], targets)


def queue_overlap(circuit: Circuit, left: Array, right: Array, test: str, wires: Iterable[Any]) -> list[Any]:
    """Queue a fidelity test between two rows' angles on the first ``wires``, and return those to measure."""
    check_choice("test", test, OVERLAP_TESTS)
    labels = list(wires)
    n_qubits = circuit.n_qubits
    queue_state(circuit, left, labels)
    if test == "inversion":
        qml.adjoint(queue_state, lazy=False)(circuit, right, labels)
        return labels[:n_qubits]
    queue_state(circuit, right, labels[n_qubits:])
    control = labels[2 * n_qubits]
    qml.Hadamard(control)
    for qubit in range(n_qubits):
        qml.CSWAP([control, labels[qubit], labels[n_qubits + qubit]])
    qml.Hadamard(control)
    return [control]


def _get_circuit_and_angles(feature_map: MapLike, x: Array, weights: Array | None) -> tuple[Circuit, Array]:
    if qml.math.get_interface(x) != "jax":
        x = np.asarray(x, dtype=np.float64)
    width = x.shape[-1]
    feature_map = as_feature_map(feature_map)
    circuit = feature_map.circuit(width)
    rows = x.reshape(-1, width)
    if weights is None:
        weights = feature_map.get_weights(width)
    elif qml.math.get_interface(weights) == "jax":
        rows = qml.math.asarray(rows, like="jax")
    angles = feature_map.angles(rows, weights)
    return circuit, angles[0] if x.ndim == 1 else angles
