"""The ZZ feature map of Havlicek et al. (arXiv:1804.11326)."""

from functools import lru_cache

import numpy as np

from qverdict.arrays import Array, Integers
from qverdict.checks import check_choice, check_integer
from qverdict.circuits.gates import Circuit, FeatureMap, Gate

ENTANGLEMENTS = ("linear", "circular", "full", "none")
MAX_FULLY_ENTANGLED = 200


class ZZMap(FeatureMap):
    r"""One qubit per column, equal to Qiskit's ``zz_feature_map``.

    Each repetition applies H to every qubit, a phase :math:`2 x_i` to qubit :math:`i`, and a ZZ
    phase :math:`2 (\pi - x_i)(\pi - x_j)` to each entangled pair.

    Parameters
    ----------
    reps : int
        Number of repetitions.
    entanglement : {"linear", "circular", "full", "none"}
        The pairs: neighbours, neighbours on a ring, all of them, or none.

    Examples
    --------
    >>> [gate.name for gate in ZZMap(reps=1).circuit(n_features=2).gates]
    ['h', 'h', 'rz', 'rz', 'rz']
    """

    def __init__(self, reps: int = 2, entanglement: str = "linear") -> None:
        self.reps = reps
        self.entanglement = entanglement

    def circuit(self, n_features: int) -> Circuit:
        """Return the gates for a table of ``n_features`` columns."""
        check_integer("reps", self.reps, 1, 100)
        check_choice("entanglement", self.entanglement, ENTANGLEMENTS)
        return _build_circuit(n_features, self.reps, self.entanglement)

    def angles(self, X: Array, weights: Array | None) -> Array:
        """Return the angle of each qubit, then of each pair."""
        first, second = _get_pairs(X.shape[1], self.entanglement).T
        pair_angles = (np.pi - X[:, first]) * (np.pi - X[:, second])
        return 2 * X.__array_namespace__().concat([X, pair_angles], axis=1)


@lru_cache(maxsize=64)
def _get_pairs(n_qubits: int, entanglement: str) -> Integers:
    if entanglement == "full":
        if n_qubits > MAX_FULLY_ENTANGLED:
            raise ValueError(
                f"full entanglement allows at most {MAX_FULLY_ENTANGLED} columns, got {n_qubits}; "
                'use entanglement="linear" or fewer columns'
            )
        return np.column_stack(np.triu_indices(n_qubits, 1))
    pairs = [] if entanglement == "none" else [(q, q + 1) for q in range(n_qubits - 1)]
    if entanglement == "circular" and n_qubits > 2:
        pairs.insert(0, (n_qubits - 1, 0))
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


@lru_cache(maxsize=64)
def _build_circuit(n_qubits: int, reps: int, entanglement: str) -> Circuit:
    gates = [Gate("h", (q,)) for q in range(n_qubits)] + [Gate("rz", (q,), q) for q in range(n_qubits)]
    pairs = _get_pairs(n_qubits, entanglement).tolist()
    gates += [Gate("rz", tuple(pair), n_qubits + k) for k, pair in enumerate(pairs)]
    return Circuit(n_qubits, tuple(gates) * reps)
