"""A circuit's ablation: the same circuit without its entanglers, however those are decomposed."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from math import pi, remainder, sqrt
from typing import Any

import numpy as np

from qverdict.arrays import Array, Floats, Mask
from qverdict.circuits.affine import AffineForm
from qverdict.circuits.gates import Circuit, FeatureMap, Gate
from qverdict.circuits.measurement import PAULI_MATRICES, Interface
from qverdict.circuits.rewriting import fold_ladders

_ENTANGLERS = {"cx": np.eye(4)[[0, 1, 3, 2]], "cz": np.diag([1, 1, 1, -1])}


class Unentangled(FeatureMap):
    """A map without its fixed two-qubit gates, and without its rotations about more than one qubit.

    A rotation between two entanglers that undo each other, as in CX, RZ, CX, is one of the latter.

    >>> from qverdict import ZZMap
    >>> Unentangled(ZZMap()).circuit(3).gates[:6] == ZZMap(entanglement="none").circuit(3).gates[:6]
    True
    """

    def __init__(self, original: FeatureMap, weights: Array | None = None, random_state: Any = None) -> None:
        self.original = original
        self.weights = weights
        self.random_state = random_state

    def circuit(self, n_features: int) -> Circuit:
        return _remove_entanglers(self.original.circuit(n_features))

    def angles(self, X: Array, weights: Array | None) -> Array:
        return self.original.angles(X, weights)

    def get_affine_angles(self, n_features: int) -> AffineForm | None:
        return self.original.get_affine_angles(n_features)

    def get_weights(self, n_features: int) -> Array | None:
        weights = self.original.get_weights(n_features)
        if weights is None:
            return None
        return self._get_or_draw_weights(weights.shape, self.get_interface(n_features).weight_layout)

    def get_interface(self, n_features: int) -> Interface:
        """Drop the shots, and the measurement, which may depend on most qubits only through entanglers."""
        interface = self.original.get_interface(n_features)
        return interface._replace(shots=None, measurement=None, measurement_error=None)

    def draw_initial_weights(self, n_features: int, rng: np.random.Generator) -> Floats:
        return self.original.draw_initial_weights(n_features, rng)

    def get_input_scale_mask(self, n_features: int) -> Mask:
        return self.original.get_input_scale_mask(n_features)


@lru_cache(maxsize=64)
def _remove_entanglers(circuit: Circuit) -> Circuit:
    gates = fold_ladders(circuit.gates)
    conjugated = set(_find_conjugated_rotations(gates))
    kept = [gate for index, gate in enumerate(gates) if index not in conjugated]
    return Circuit(circuit.n_qubits, tuple(part for gate in kept for part in _get_local_part(gate)))


def _get_local_part(gate: Gate) -> list[Gate]:
    """A ZZ rotation by pi / 2 is a CZ and a Z rotation by pi / 2 on each qubit, as in a controlled phase."""
    if len(gate.qubits) == 1:
        return [gate]
    is_fixed_pair = gate.name == "rz" and gate.column is None and len(gate.qubits) == 2
    if is_fixed_pair and abs(remainder(gate.constant - pi / 2, pi)) < 1e-12:
        return [Gate("rz", (qubit,), constant=gate.constant) for qubit in gate.qubits]
    return []


def _find_conjugated_rotations(gates: Sequence[Gate]) -> Iterator[int]:
    """Yield the index of each one-qubit rotation that a pair of entanglers turns into a two-qubit one."""
    closing_indices: set[int] = set()
    for start, entangler in enumerate(gates):
        if entangler.name not in _ENTANGLERS or start in closing_indices:
            continue
        pair = entangler.qubits
        enclosed = []
        for end in (index for index in range(start + 1, len(gates)) if set(pair) & set(gates[index].qubits)):
            if len(gates[end].qubits) > 1:
                break
            enclosed.append(end)
        else:
            continue
        parameterized = [index for index in enclosed if gates[index].column is not None]
        if len(parameterized) == 1 and gates[end].name in _ENTANGLERS and set(gates[end].qubits) == set(pair):
            without_entanglers = [gates[index] for index in enclosed]
            with_entanglers = [entangler, *without_entanglers, gates[end]]
            if _are_equivalent(with_entanglers, without_entanglers, pair, angle=0.0):
                closing_indices.add(end)
                if not _are_equivalent(with_entanglers, without_entanglers, pair, angle=1.0):
                    yield parameterized[0]


def _are_equivalent(
    first: Sequence[Gate], second: Sequence[Gate], pair: tuple[int, ...], angle: float
) -> bool:
    """Return whether two runs of gates on ``pair`` are equal up to a phase, with ``angle`` in any column."""
    first_matrix = reduce(np.matmul, [_build_matrix(gate, pair, angle) for gate in reversed(first)])
    second_matrix = reduce(np.matmul, [_build_matrix(gate, pair, angle) for gate in reversed(second)])
    return bool(abs(np.vdot(first_matrix, second_matrix)) > 4 - 1e-9)


def _build_matrix(gate: Gate, pair: tuple[int, ...], angle: float) -> Array:
    if gate.name in _ENTANGLERS:
        order = [0, 1, 2, 3] if gate.qubits == pair else [0, 2, 1, 3]
        return _ENTANGLERS[gate.name][np.ix_(order, order)]
    if gate.name == "h":
        matrix = (PAULI_MATRICES["X"] + PAULI_MATRICES["Z"]) / sqrt(2)
    else:
        half_angle = (gate.constant if gate.column is None else angle) / 2
        matrix = (
            np.cos(half_angle) * np.eye(2) - 1j * np.sin(half_angle) * PAULI_MATRICES[gate.name[-1].upper()]
        )
    return np.kron(matrix, np.eye(2)) if gate.qubits[0] == pair[0] else np.kron(np.eye(2), matrix)
