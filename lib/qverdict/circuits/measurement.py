"""A circuit's measurement and calling convention as plain data, whichever library it was written in."""

from functools import lru_cache, reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Array
from qverdict.circuits.importers.expression import Expression
from qverdict.circuits.weights import WeightLayout

MAX_MATRIX_QUBITS = 8
"""An observable on more qubits is never written as a matrix, nor a projector as its 2^n Pauli products."""
PAULI_MATRICES = {"X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}

type PauliProduct = tuple[tuple[int, str], ...]
"""Pairs of a qubit and ``"X"``, ``"Y"`` or ``"Z"``. The empty product is the identity."""
type Observable = tuple[tuple[float, PauliProduct], ...]
"""A sum of Pauli products, each after its coefficient."""


class Measurement(NamedTuple):
    """Expectation values of ``observables``, or else the probabilities of the bits of ``qubits``."""

    observables: tuple[Observable, ...] = ()
    qubits: tuple[int, ...] = ()
    """The first is the most significant bit of an outcome's index."""
    output_expression: Expression | None = None
    """What the user's function computes from the expectation values, which are its ``"x"`` steps."""
    is_scalar: bool = False
    """Whether the function returns one number, and not a sequence."""


class Interface(NamedTuple):
    """What a user's circuit specifies besides its gates."""

    weight_layout: WeightLayout | None = None
    wires: tuple[Any, ...] = ()
    """The label of each qubit, where that is not its index."""
    registers: dict[int, tuple[int, ...]] | None = None
    """For a transpiled circuit, each qubit's index in an operator of the logical or the physical width."""
    shots: int | None = None
    measurement: Measurement | None = None
    measurement_error: str | None = None
    """Why the circuit's measurement cannot be trained."""


def expand_projector(qubits: tuple[int, ...], bits: tuple[int, ...]) -> Observable:
    """Return the projector on a basis state of ``qubits`` as a sum of Pauli products.

    >>> expand_projector((3,), (1,))
    ((0.5, ()), (-0.5, ((3, 'Z'),)))
    """
    if len(qubits) > MAX_MATRIX_QUBITS:
        raise ValueError(f"a projector may have at most {MAX_MATRIX_QUBITS} qubits, got {len(qubits)}")
    factors = [[(0.5, ()), (0.5 - bit, ((qubit, "Z"),))] for qubit, bit in zip(qubits, bits, strict=True)]
    return tuple(
        (prod(coefficient for coefficient, _ in choice), tuple(pair for _, pairs in choice for pair in pairs))
        for choice in product(*factors)
    )


@lru_cache(maxsize=256)
def get_bounds(observable: Observable) -> tuple[float, float]:
    """Return an observable's extreme eigenvalues, or bounds on them if it has many qubits.

    >>> get_bounds(expand_projector((0, 1), (1, 0)))
    (0.0, 1.0)
    """
    qubits = sorted({qubit for _, paulis in observable for qubit, _ in paulis})
    if len(observable) <= 1 or len(qubits) > MAX_MATRIX_QUBITS:
        offset = sum(coefficient for coefficient, paulis in observable if not paulis)
        radius = sum(abs(coefficient) for coefficient, paulis in observable if paulis)
        return offset - radius, offset + radius
    matrix = np.zeros((2 ** len(qubits), 2 ** len(qubits)), complex)
    for coefficient, paulis in observable:
        factors: dict[int, Array] = dict.fromkeys(qubits, np.eye(2))
        factors |= {qubit: PAULI_MATRICES[letter] for qubit, letter in paulis}
        matrix += coefficient * reduce(np.kron, [1.0, *factors.values()])
    eigenvalues = np.linalg.eigvalsh(matrix).round(12)
    return float(eigenvalues[0]), float(eigenvalues[-1])
