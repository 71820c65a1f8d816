"""Arrange a list of gates into the layers that the simulators run."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import factorial, pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from qverdict.arrays import Floats, Integers
from qverdict.circuits.gates import Circuit, Gate, check_column_count
from qverdict.circuits.rewriting import convert_to_z_rotations, drop_closing_constants, fold_ladders
from qverdict.compiled import compiled, subroutine
from qverdict.simulation.simd import Vector, rint

AXES = {"rx": (1, 0, 0), "ry": (0, 1, 0), "rz": (0, 0, 1), "h": (sqrt(0.5), 0, sqrt(0.5))}
TAYLOR_COEFFICIENTS = tuple((1 / factorial(n), 1 / factorial(n + 1)) for n in range(20, -1, -2))
ROTATIONS, PHASES, CNOT_GATES = range(3)
"""The parts of a layer, in their order."""


class Layer(NamedTuple):
    """A run of one-qubit gates on each qubit, then Z...Z rotations, then CX gates."""

    rotations: list[list[Gate]]
    phases: list[Gate]
    cnot_gates: list[Gate]

    def restrict(self, qubits: Sequence[int]) -> Layer:
        """Return the gates that act only on ``qubits``, with the runs in that order."""
        return Layer(
            [self.rotations[qubit] for qubit in qubits],
            [gate for gate in self.phases if set(gate.qubits).issubset(qubits)],
            [gate for gate in self.cnot_gates if set(gate.qubits).issubset(qubits)],
        )


class GateValues(NamedTuple):
    """The gates of some rows. ``cos`` and ``sin`` are of half of each angle, indexed [row, slot].

    ``matrices`` holds each run of one-qubit gates, indexed [row, layer, qubit], as the real and the imaginary
    parts of a and of b in its matrix [[a, -conj(b)], [b, conj(a)]].
    """

    cos: Floats
    sin: Floats
    matrices: Floats


def compute_offsets(runs: Iterable[Sized]) -> Integers:
    """Return the index at which each run starts in their concatenation, and then their total length."""
    return np.cumsum([0, *map(len, runs)])


def find_source[Index: (int, Integers)](
    index: Index, cnot_gates: Sequence[Gate], bits: Mapping[int, int]
) -> Index:
    """Return the basis state that the CX gates send to ``index``. ``bits`` holds each qubit's mask."""
    for control, target in (gate.qubits for gate in reversed(cnot_gates)):
        is_flipped = (index & bits[control]) != 0
        index = index ^ (bits[target] * is_flipped)
    return index


def _get_constant_angle(gate: Gate) -> float:
    """Return the angle of a gate that reads no column. H is a rotation by pi."""
    return pi if gate.name == "h" else gate.constant


@dataclass(frozen=True, eq=False)
class Program:
    """A circuit as layers. Programs are cached, so they compare by identity."""

    n_qubits: int
    layers: list[Layer]

    @cached_property
    def gates(self) -> list[Gate]:
        """Every gate, in a valid order of execution."""
        parts = (part for layer in self.layers for part in (*layer.rotations, layer.phases, layer.cnot_gates))
        return [gate for part in parts for gate in part]

    @cached_property
    def blocks(self) -> list[tuple[int, ...]]:
        """The groups of qubits that no gate connects: the state is a product over them."""
        return self.find_components([(qubit,) for qubit in range(self.n_qubits)])

    def find_components(self, supports: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """Return the groups of qubits that gates or ``supports`` connect, if they meet any support."""
        groups = DisjointSet(range(self.n_qubits))
        for qubits in [*(gate.qubits for gate in self.gates), *supports]:
            for qubit in qubits[1:]:
                groups.merge(qubits[0], qubit)
        measured_qubits = set().union(*supports)
        return sorted(tuple(sorted(group)) for group in groups.subsets() if group & measured_qubits)

    def get_slots(self, gates: Iterable[Gate]) -> Integers:
        """Return the index of each gate's angle in :meth:`prepare`: constants come first, then columns."""
        constants = self._constant_slots
        slots = [
            constants[_get_constant_angle(gate)] if gate.column is None else len(constants) + gate.column
            for gate in gates
        ]
        return np.array(slots, dtype=np.intp)

    def prepare(self, angles: Floats) -> GateValues:
        """Compute the values that all blocks of qubits share, for angles of shape (rows, columns)."""
        check_column_count(self.gates, angles.shape[1])
        row_count, column_count = angles.shape
        constant_count = len(self._constant_slots)
        cos, sin = np.empty((2, row_count, constant_count + column_count))
        sin[:, :constant_count] = list(self._constant_slots)
        sin[:, constant_count:] = angles
        _fill_half_angles(cos.reshape(-1), sin.reshape(-1))
        matrices = np.empty((row_count, len(self.layers) * self.n_qubits, 4))
        _multiply_runs(cos, sin, *self._run_tables, matrices)
        return GateValues(cos, sin, matrices.reshape(row_count, -1, self.n_qubits, 4))

    @cached_property
    def _constant_slots(self) -> dict[float, int]:
        angles = [0.0, *(_get_constant_angle(gate) for gate in self.gates if gate.column is None)]
        return {angle: slot for slot, angle in enumerate(dict.fromkeys(angles))}

    @cached_property
    def _run_tables(self) -> tuple[Integers, Integers, Floats]:
        runs = [run for layer in self.layers for run in layer.rotations]
        gates = [gate for run in runs for gate in run]
        axes = np.array([AXES[gate.name] for gate in gates], np.float64).reshape(-1, 3)
        return compute_offsets(runs), self.get_slots(gates), axes


@subroutine
def compute_half_angle(angle: Vector) -> tuple[Vector, Vector]:
    """Return the cosine and the sine of half of an angle, which is a scalar or a vector.

    Taylor series give those of a quarter of the angle. Unlike the C library's functions, they vectorise.
    """
    cycles = angle * (1 / (4 * pi))
    quarter = pi * (cycles - rint(cycles))
    square = quarter * quarter
    cos = sin = 0.0 * square
    for even, odd in TAYLOR_COEFFICIENTS:
        cos = even - square * cos
        sin = odd - square * sin
    sin *= quarter
    return cos * cos - sin * sin, 2.0 * sin * cos


@compiled
def _fill_half_angles(cos: Floats, sin: Floats) -> None:
    """Replace the angles, given in ``sin``, by the cosines and sines of their halves."""
    for index in range(len(sin)):
        cos[index], sin[index] = compute_half_angle(sin[index])


@compiled
def _multiply_runs(
    cos: Floats, sin: Floats, starts: Integers, slots: Integers, axes: Floats, matrices: Floats
) -> None:
    """Fill ``matrices`` with the product of each run of gates."""
    for row in range(len(cos)):
        for run in range(len(starts) - 1):
            a, b = 1.0 + 0j, 0j
            for gate in range(np.uintp(starts[run]), np.uintp(starts[run + 1])):
                slot = np.uintp(slots[gate])
                gate_a = complex(cos[row, slot], -sin[row, slot] * axes[gate, 2])
                gate_b = complex(sin[row, slot] * axes[gate, 1], -sin[row, slot] * axes[gate, 0])
                a, b = gate_a * a - gate_b.conjugate() * b, gate_b * a + gate_a.conjugate() * b
            matrices[row, run, 0], matrices[row, run, 1] = a.real, a.imag
            matrices[row, run, 2], matrices[row, run, 3] = b.real, b.imag


@lru_cache(maxsize=128)
def compile_circuit(circuit: Circuit, overlap_only: bool = False, carry_cnots: bool = True) -> Program:
    """Arrange the gates in as few layers as their order allows.

    With ``overlap_only``, the closing gates that are the same for every row are omitted, and the qubits then
    often fall into separate blocks. ``carry_cnots`` is that of :func:`fold_ladders`.
    """
    gates = fold_ladders(convert_to_z_rotations(circuit.validate().gates), carry_cnots)
    if overlap_only:
        gates = drop_closing_constants(gates)
    layers = [Layer([[] for _ in range(circuit.n_qubits)], [], [])]
    positions = [(0, ROTATIONS)] * circuit.n_qubits  # The layer and the part of each qubit's latest gate.
    for gate in gates:
        part = CNOT_GATES if gate.name == "cx" else PHASES if len(gate.qubits) > 1 else ROTATIONS
        index, latest_part = max(positions[qubit] for qubit in gate.qubits)
        commutes_with_phases = gate.name == "rz" and (part, latest_part) == (ROTATIONS, PHASES)
        if not commutes_with_phases:
            index += part < latest_part
            for qubit in gate.qubits:
                positions[qubit] = index, part
        if index == len(layers):
            layers.append(Layer([[] for _ in range(circuit.n_qubits)], [], []))
        layer = layers[index]
        parts = layer.rotations[gate.qubits[0]], layer.phases, layer.cnot_gates
        parts[part].append(gate)
    return Program(circuit.n_qubits, layers)
