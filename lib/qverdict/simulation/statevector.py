"""Dense simulation: all 2^n amplitudes of each row's state, and overlaps by matrix products."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.compiled import compiled
from qverdict.simulation.program import GateValues, Program, compute_offsets, find_source

MAX_QUBITS = 24
LOW_SIZE = 2**10
"""A table over all basis states is stored as two: over the indices below this, and over its multiples."""


class Entanglers(NamedTuple):
    """The gates on several qubits, as tables over the low and over the high bits of a state's index."""

    starts: Integers
    """The index of each layer's first Z...Z rotation."""
    slots: Integers
    low_signs: Floats
    high_signs: Floats
    cnot_counts: Integers
    low_sources: Integers
    """A layer's CX gates fill an amplitude from the one whose index is the XOR of these two."""
    high_sources: Integers


def pair_cost(n_qubits: int) -> float:
    """Return the approximate time of one overlap, in nanoseconds."""
    return 1 + 2**n_qubits / 16


class StatevectorSimulator:
    """Simulates some of a program's qubits, with the gates that stay among them."""

    def __init__(self, program: Program, qubits: tuple[int, ...]) -> None:
        if len(qubits) > MAX_QUBITS:
            raise ValueError(
                f"this circuit entangles {len(qubits)} qubits in a way that needs all 2^{len(qubits)} "
                f"amplitudes of each row's state, and the limit is {MAX_QUBITS} qubits (256 MiB a row); "
                "use fewer columns, or linear entanglement with few repetitions"
            )
        self.program = program
        self.qubits = qubits
        self.size = 2 ** len(qubits)
        self.bytes_per_row = 16 * self.size
        self.tile = 160 if self.size <= 64 else 256 if self.size <= 512 else 512
        self.pair_cost = pair_cost(len(qubits))
        self.row_cost = 100 + self.size * len(qubits) * len(program.layers) / 2

    def states(self, rows: GateValues) -> Floats:
        """Return the amplitudes, indexed [real or imaginary part, row, basis state]."""
        states = np.empty((2, len(rows.cos), self.size))
        _evolve_states(*rows, np.array(self.qubits), *self._entanglers, states)
        return states

    def prepare(self, rows: GateValues) -> Floats:
        """Return the rows' states, or for up to two qubits their density matrices."""
        states = self.states(rows)
        if self.size > 4:
            return states
        # Tr(rho sigma) is a real dot product of 4^n terms, which needs no squaring.
        return _compute_densities(states)

    def overlap(self, x: Floats, y: Floats) -> Floats:
        """Return the squared overlaps, from three real products in place of one complex one."""
        if self.size <= 4:
            return x @ y.T
        # A product of an array with itself would take BLAS's symmetric routine, which is slower when thin.
        y = y.copy() if x is y and self.size < 64 else y
        mixed = (x[0] + x[1]) @ (y[0] - y[1]).T
        _square_overlaps(x[0] @ y[0].T, x[1] @ y[1].T, mixed)
        return mixed

    @cached_property
    def _entanglers(self) -> Entanglers:
        bits = {qubit: 1 << position for position, qubit in enumerate(reversed(self.qubits))}
        low = np.arange(min(self.size, LOW_SIZE))
        high = np.arange(0, self.size, LOW_SIZE)
        layers = [layer.restrict(self.qubits) for layer in self.program.layers]
        phases = [gate for layer in layers for gate in layer.phases]
        masks = np.array([sum(bits[qubit] for qubit in gate.qubits) for gate in phases], dtype=np.intp)
        return Entanglers(
            starts=compute_offsets(layer.phases for layer in layers),
            slots=self.program.get_slots(phases),
            low_signs=(-1.0) ** np.bitwise_count(masks[:, None] & low),
            high_signs=(-1.0) ** np.bitwise_count(masks[:, None] & high),
            cnot_counts=np.array([len(layer.cnot_gates) for layer in layers]),
            low_sources=np.array([find_source(low, layer.cnot_gates, bits) for layer in layers]),
            high_sources=np.array([find_source(high, layer.cnot_gates, bits) for layer in layers]),
        )


@compiled
def _evolve_states(
    cos: Floats,
    sin: Floats,
    matrices: Floats,
    qubits: Integers,
    starts: Integers,
    slots: Integers,
    low_signs: Floats,
    high_signs: Floats,
    cnot_counts: Integers,
    low_sources: Integers,
    high_sources: Integers,
    states: Floats,
) -> None:
    """Run each row through the layers. A step reads one of two buffers, and may write the other."""
    size, n_low = states.shape[2], low_sources.shape[1]
    half, one, two = np.uintp(size // 2), np.uintp(1), np.uintp(2)
    real, imag, new_real, new_imag = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for row in range(len(cos)):
        real[0], imag[0] = 1.0, 0.0
        count = one
        for position in range(len(qubits)):  # The first layer turns |0...0> into a product state.
            q = qubits[len(qubits) - 1 - position]
            ar, ai = matrices[row, 0, q, 0], matrices[row, 0, q, 1]
            br, bi = matrices[row, 0, q, 2], matrices[row, 0, q, 3]
            for k in range(count):
                r, i = real[k], imag[k]
                real[k], imag[k] = ar * r - ai * i, ar * i + ai * r
                real[count + k], imag[count + k] = br * r - bi * i, br * i + bi * r
            count *= two
        for layer in range(matrices.shape[1]):
            # Each pass moves its qubit to the lowest bit.
            for position in range(len(qubits) if layer else 0):
                q = qubits[position]
                ar, ai = matrices[row, layer, q, 0], matrices[row, layer, q, 1]
                br, bi = matrices[row, layer, q, 2], matrices[row, layer, q, 3]
                for k in range(half):
                    r0, i0, r1, i1 = real[k], imag[k], real[half + k], imag[half + k]
                    new_real[two * k] = ar * r0 - ai * i0 - br * r1 - bi * i1
                    new_real[two * k + one] = br * r0 - bi * i0 + ar * r1 + ai * i1
                    new_imag[two * k] = ar * i0 + ai * r0 - br * i1 + bi * r1
                    new_imag[two * k + one] = br * i0 + bi * r0 + ar * i1 - ai * r1
                real, imag, new_real, new_imag = new_real, new_imag, real, imag
            for block in range(size // n_low):
                first = np.uintp(block * n_low)
                for gate in range(starts[layer], starts[layer + 1]):
                    c, s = cos[row, slots[gate]], sin[row, slots[gate]] * high_signs[gate, block]
                    for k in range(np.uintp(n_low)):
                        r, i, signed = real[first + k], imag[first + k], s * low_signs[gate, k]
                        real[first + k], imag[first + k] = c * r + signed * i, c * i - signed * r
            if cnot_counts[layer]:
                for block in range(size // n_low):
                    for low in range(n_low):
                        source = np.uintp(high_sources[layer, block] ^ low_sources[layer, low])
                        new_real[block * n_low + low] = real[source]
                        new_imag[block * n_low + low] = imag[source]
                real, imag, new_real, new_imag = new_real, new_imag, real, imag
        for index in range(size):
            states[0, row, index], states[1, row, index] = real[index], imag[index]


@compiled
def _compute_densities(states: Floats) -> Floats:
    """Return the real plus the imaginary part of each row's density matrix, flat."""
    _, n_rows, size = states.shape
    flat = np.empty((n_rows, size * size))
    for row in range(n_rows):
        real, imag = states[0, row], states[1, row]
        for j in range(size):
            for k in range(size):
                flat[row, j * size + k] = real[j] * (real[k] - imag[k]) + imag[j] * (real[k] + imag[k])
    return flat


@compiled
def _square_overlaps(reals: Floats, imags: Floats, mixed: Floats) -> None:
    """Overwrite ``mixed``, the third real product, with the squared magnitude of the complex product."""
    for i in range(len(mixed)):
        for j in range(mixed.shape[1]):
            mixed[i, j] = (reals[i, j] + imags[i, j]) ** 2 + (mixed[i, j] - reals[i, j] + imags[i, j]) ** 2
