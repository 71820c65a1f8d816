"""Gram matrices in PennyLane and Qiskit Aer, timed beside qverdict's. The benchmarks in tests/ use this too.

The peers use none of qverdict's engines or gate lists, so equal results are also an independent check.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import jax
import numpy as np
import pennylane as qml

from helpers.timing import check_agreement, compare_times, time_repeatedly
from qverdict import FidelityKernel, ReuploadingMap, ZZMap
from qverdict.arrays import Array, Floats
from qverdict.circuits.gates import FeatureMap

type GateFunction = Callable[[Array, Array], None]
type GramFunction = Callable[[Array, Array | None, Array], Array]

ZZ_REPS = {"ZZ": 2, "deep ZZ": 3}
REUPLOADING_COLUMNS = 6
REUPLOADING_LAYERS = 3
"""The fewest layers that entangle all the qubits."""


def apply_zz_gates(x: Array, weights: None = None, reps: int = 2) -> None:
    """Queue the linear ZZ feature map in PennyLane."""
    wires = range(x.shape[-1])
    for _ in range(reps):
        for wire in wires:
            qml.Hadamard(wire)
            qml.RZ(2 * x[..., wire], wire)
        for left, right in pairwise(wires):
            qml.IsingZZ(2 * (np.pi - x[..., left]) * (np.pi - x[..., right]), [left, right])


def apply_reuploading_gates(x: Array, weights: Array) -> None:
    """Queue the iris study's circuit in PennyLane, for rows that are padded to a multiple of 3 columns."""
    n_layers, n_qubits = weights.shape[:2]
    for wire in range(n_qubits):
        qml.Hadamard(wire)
    for layer in range(n_layers):
        for wire in range(n_qubits):
            angles = weights[layer, wire, 0] * x + weights[layer, wire, 1]
            for start in range(0, angles.shape[-1], 3):
                qml.Rot(angles[..., start], angles[..., start + 1], angles[..., start + 2], wire)
        for wire in range(layer % 2, n_qubits - 1, 2):
            qml.CZ([wire, wire + 1])
        if layer % 2 and n_qubits % 2 == 0:
            qml.CZ([n_qubits - 1, 0])


def make_pennylane_gram(apply_gates: GateFunction, n_qubits: int, jit: bool = True) -> GramFunction:
    """Return ``gram(X, Y, weights)``, which prepares one state per row and takes one matrix product.

    With ``jit`` it runs under JAX's ``jit`` and ``vmap`` in float64, and otherwise by NumPy broadcasting.
    """

    @qml.qnode(qml.device("default.qubit", wires=n_qubits))
    def prepare_state(x: Array, weights: Array) -> qml.measurements.StateMP:
        apply_gates(x, weights)
        return qml.state()

    prepare_states = jax.vmap(prepare_state, (0, None)) if jit else prepare_state

    def compute_gram(X: Array, Y: Array | None, weights: Array) -> Array:
        left = prepare_states(X, weights)
        right = left if Y is None else prepare_states(Y, weights)
        overlaps = left.conj() @ right.T
        return overlaps.real**2 + overlaps.imag**2

    compiled_gram = jax.jit(compute_gram)

    def call_compiled(X: Array, Y: Array | None, weights: Array) -> Array:
        with jax.enable_x64(True):
            return np.asarray(compiled_gram(X, Y, weights))

    return call_compiled if jit else compute_gram


def make_gram_task(
    name: str, n_qubits: int, n_rows: int, seed: int
) -> tuple[FeatureMap, GateFunction, Floats]:
    """Return the "ZZ", "deep ZZ" or "re-uploading" map, the same gates for PennyLane, and random rows."""
    rng = np.random.default_rng(seed)
    if name in ZZ_REPS:
        rows = rng.normal(scale=0.1, size=(n_rows, n_qubits))
        return ZZMap(ZZ_REPS[name]), partial(apply_zz_gates, reps=ZZ_REPS[name]), rows
    rows = rng.normal(scale=0.1, size=(n_rows, REUPLOADING_COLUMNS))
    return ReuploadingMap(n_qubits, REUPLOADING_LAYERS, random_state=seed), apply_reuploading_gates, rows


def benchmark_pennylane(
    name: str, n_qubits: int, n_rows: int, n_other: int | None = None, seed: int = 0
) -> dict[str, str | float]:
    """Time later calls for a square Gram matrix, or for one against ``n_other`` further rows."""
    feature_map, apply_gates, rows = make_gram_task(name, n_qubits, n_rows + (n_other or 0), seed)
    X = rows[:n_rows]
    Y = rows[n_rows:] if n_other else None
    weights = feature_map.get_weights(rows.shape[1])
    kernel = FidelityKernel(feature_map)
    peer_gram = make_pennylane_gram(apply_gates, n_qubits)
    timing = time_repeatedly(lambda: kernel(X, Y))
    peer_timing = time_repeatedly(lambda: peer_gram(X, Y, weights))
    error = check_agreement(timing.result, peer_timing.result)
    times = compare_times(timing.later, peer_timing.later, error)
    return {"map": name, "qubits": n_qubits, "rows": n_rows, "columns": n_other or n_rows, **times}


def benchmark_aer(n_qubits: int, n_rows: int, n_pairs: int, seed: int = 0) -> dict[str, float]:
    """Time the linear ZZ kernel beside Aer's matrix product states, extrapolated from ``n_pairs`` pairs."""
    X = np.random.default_rng(seed).normal(scale=0.01, size=(n_rows, n_qubits))
    indices = np.arange(n_pairs)
    kernel = FidelityKernel(ZZMap())
    compute_fidelities = _make_aer_fidelities(n_qubits)
    timing = time_repeatedly(lambda: kernel(X), seconds=1.0)
    peer_timing = time_repeatedly(lambda: compute_fidelities(X[indices], X[indices + 1]))
    error = check_agreement(timing.result[indices, indices + 1], peer_timing.result, tolerance=1e-8)
    pair_count = n_rows * (n_rows - 1) / 2
    return compare_times(timing.later, peer_timing.later * pair_count / n_pairs, error)


def _make_aer_fidelities(n_qubits: int) -> Callable[[Floats, Floats], Floats]:
    """Return a function that gives the fidelity of each row of X with the same row of Y, in one Aer job."""
    from qiskit.circuit.library import zz_feature_map
    from qiskit_aer import AerSimulator

    make_circuit = partial(zz_feature_map, n_qubits, reps=2, entanglement="linear")
    circuit = make_circuit(parameter_prefix="x").compose(make_circuit(parameter_prefix="y").inverse())
    circuit.save_amplitudes_squared([0])
    simulator = AerSimulator(method="matrix_product_state", max_parallel_experiments=0)

    def compute_fidelities(X: Floats, Y: Floats) -> Floats:
        values = dict(zip(circuit.parameters, np.hstack([X, Y]).T.tolist(), strict=True))
        result = simulator.run(circuit, parameter_binds=[values], shots=1).result()
        return np.array([result.data(index)["amplitudes_squared"][0] for index in range(len(X))])

    return compute_fidelities
