"""Synthesise diagonal gates and states as gate lists that do not depend on the values.

This also serves circuits that have no recorded expression, whose own library is called for each row. Values
may be symbols, or arrays indexed [basis state, row]. The first of the ``qubits`` is the most significant bit.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.circuits.gates import Circuit
from qverdict.circuits.importers.base import Translation, assemble_circuit

type Operation = tuple[str, Sequence[Any], Any]
"""A gate's name, its qubits, and its angle or None."""
MAX_STATE_QUBITS = 12
"""Preparing any state of n qubits takes 2^(n + 1) gates."""

RowFunction = Callable[[Floats, Floats | None], Array]
"""A function of one row and the weights, as NumPy arrays."""


def synthesize_diagonal(phases: Array, qubits: Sequence[Any]) -> Iterator[Operation]:
    """Multiply basis state k by exp(i phases[k]), up to a global phase.

    >>> [(name, qubits, float(angle)) for name, qubits, angle in synthesize_diagonal(np.array([0, 0.5]), [7])]
    [('rz', [7], 0.5)]
    """
    for z_qubits, weight in _expand_in_parities(phases, qubits):
        if z_qubits:
            yield "rz", z_qubits, -2 * weight


def synthesize_state(amplitudes: Array, qubits: Sequence[Any]) -> Iterator[Operation]:
    """Turn ``|0...0>`` into the normalised ``amplitudes`` (Mottonen et al., arXiv:quant-ph/0407010)."""
    magnitudes = abs(amplitudes) if np.iscomplexobj(amplitudes) else amplitudes
    qubit_angles: list[Array] = []
    for _ in qubits:
        zero, one = magnitudes[::2], magnitudes[1::2]
        is_zero = np.logical_and(zero == 0, one == 0)
        zero = np.where(is_zero, 1.0, zero)  # At the origin the gradients would be NaN.
        # The last qubit's rotation, which is found first, also gives real amplitudes their signs.
        qubit_angles.insert(0, 2 * np.arctan2(one, zero))
        magnitudes = np.where(is_zero, 0.0, np.hypot(one, zero))
    for index, (qubit, angles) in enumerate(zip(qubits, qubit_angles, strict=True)):
        # Between these two RX gates, a rotation about Z is one about Y.
        yield "rx", [qubit], np.pi / 2
        for controls, angle in _expand_in_parities(angles, qubits[:index]):
            yield "rz", [*controls, qubit], angle
        yield "rx", [qubit], -np.pi / 2
    if np.iscomplexobj(amplitudes):
        yield from synthesize_diagonal(np.angle(amplitudes), qubits)


def _expand_in_parities(values: Array, qubits: Sequence[Any]) -> Iterator[tuple[list[Any], Any]]:
    """Write a function of the qubits' bits as a sum of products of Z, by the Walsh-Hadamard transform."""
    if not len(qubits):
        yield [], values[0]
        return
    zero, one = values[: len(values) // 2], values[len(values) // 2 :]
    yield from _expand_in_parities((zero + one) / 2, qubits[1:])
    for z_qubits, weight in _expand_in_parities((zero - one) / 2, qubits[1:]):
        yield [qubits[0], *z_qubits], weight


def translate_by_angles(circuit: Circuit, angles: RowFunction, fallback_reason: str) -> Translation:
    """Translate a circuit whose gates are fixed, and whose angles are computed one row at a time."""
    n_columns = sum(gate.column is not None for gate in circuit.gates)
    function = partial(_apply_to_rows, angles, n_columns, fallback_reason)
    return Translation(circuit, function, fallback_reason=fallback_reason)


def translate_by_states(n_qubits: int, state: RowFunction, fallback_reason: str) -> Translation:
    """Translate a circuit into gates that prepare whichever state its library finds for a row."""
    if n_qubits > MAX_STATE_QUBITS:
        raise ValueError(
            f"this circuit must be simulated one row at a time, which is limited to {MAX_STATE_QUBITS} "
            f"qubits, and it has {n_qubits}, because {fallback_reason}"
        )
    circuit, columns = assemble_circuit(
        n_qubits, synthesize_state(np.ones((2**n_qubits, 1), complex), range(n_qubits))
    )

    def compute_angles(states: Array) -> Floats:
        if (abs(np.linalg.norm(states, axis=1) - 1) > 1e-6).any():
            raise ValueError("the circuit gives a state whose norm is not 1, but its gates must be unitary")
        operations = synthesize_state(states.T.astype(complex), range(n_qubits))
        return np.column_stack([angle for _, _, angle in operations if not isinstance(angle, float)])

    function = partial(_apply_to_rows, state, len(columns), fallback_reason, convert_results=compute_angles)
    return Translation(circuit, function, fallback_reason=fallback_reason)


def _apply_to_rows(
    function: RowFunction,
    n_columns: int,
    fallback_reason: str,
    X: Array,
    weights: Array | None,
    convert_results: Callable[[Array], Floats] = np.asarray,
) -> Array:
    def apply_numpy(X: Array, weights: Array | None) -> Floats:
        results = []
        for row in np.array(X, dtype=np.float64):
            try:
                results.append(
                    function(row.copy(), None if weights is None else np.array(weights, np.float64))
                )
            except Exception as error:  # The user's function and its library can raise anything.
                row_text = np.array2string(row, precision=3, threshold=8)
                raise ValueError(f"the circuit fails on the row {row_text}: {error}") from error
        return convert_results(np.array(results))

    if isinstance(X, np.ndarray):
        return apply_numpy(X, weights)
    import jax

    @jax.custom_jvp
    def apply_jax(X: Array, weights: Array | None) -> Array:
        result = jax.ShapeDtypeStruct((len(X), n_columns), X.dtype)
        return jax.pure_callback(
            lambda *both: apply_numpy(*both).astype(result.dtype),
            result,
            X,
            weights,
            vmap_method="sequential",
        )

    @apply_jax.defjvp
    def reject_gradient(*_: Array) -> Array:
        raise ValueError(f"this circuit cannot be trained, because {fallback_reason}")

    return apply_jax(X, weights)
