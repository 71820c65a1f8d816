"""Exact overlaps in time linear in the qubits, for circuits that couple only neighbours.

Between L layers of gates, each qubit's history is a string of L bits. The overlap of two states is
a sum over both histories, which share their last bit: 2L - 1 bits a qubit. Only neighbouring qubits
interact, so the sum is carried along the chain as 2^(2L - 1) amplitudes for each pair of rows.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.circuits.gates import Gate
from qverdict.compiled import compiled
from qverdict.simulation.program import GateValues, Program, compute_offsets

MAX_AMPLITUDES = 2**11
CACHE_FLOAT_COUNT = 2**11
"""The sweep carries about this many real numbers, so that they stay in the level 1 cache."""
ROW_MULTIPLE = 16
"""Rows are padded to a multiple of this, since the remainder of a vectorised loop is scalar code."""


class Sites(NamedTuple):
    """The sweep's input for some rows. The arrays are indexed [qubit, k, part, row]."""

    n_rows: int
    weights: Floats
    """The amplitude of the history k."""
    links: Floats
    """The phase between a qubit and the next, if both bits are 1 after the layer k."""


class ChainSimulator:
    """Sweeps along a block of qubits that form a line or a ring. Build it with ``find``."""

    def __init__(self, program: Program, qubits: tuple[int, ...], runs: list[list[Gate]]) -> None:
        self.qubits = np.array(qubits)
        self.n_layers = len(program.layers)
        self.starts = compute_offsets(runs)
        self.slots = program.get_slots(gate for run in runs for gate in run)
        self.is_ring = any(runs[-self.n_layers :])
        n_bits = 2 * self.n_layers - 1
        self.amplitudes = 4**n_bits if self.is_ring else 2**n_bits
        self.bytes_per_row = 16 * len(qubits) * (2**self.n_layers + self.n_layers)
        self.tile = int(np.clip(CACHE_FLOAT_COUNT // 2 ** (n_bits + 1), 32, 128))
        self.pair_cost = self.amplitudes * len(qubits) * (n_bits + 1) / 10
        self.row_cost = 10.0 * len(qubits) * 2**self.n_layers

    @classmethod
    def find(cls, program: Program, qubits: tuple[int, ...]) -> ChainSimulator | None:
        """Return the chain for this block, or None if its gates form none within ``MAX_AMPLITUDES``."""
        n_qubits, n_layers = len(qubits), len(program.layers)
        if n_qubits < 3 or 2 ** (2 * n_layers - 1) > MAX_AMPLITUDES:
            return None
        neighbours = pairwise([*qubits, qubits[0]])
        bond_indices = {tuple(sorted(pair)): index for index, pair in enumerate(neighbours)}
        runs: list[list[Gate]] = [[] for _ in range(n_qubits * n_layers)]
        for index, layer in enumerate(program.layers):
            for gate in layer.phases + layer.cnot_gates:
                if gate.name == "rz" and gate.qubits in bond_indices:
                    runs[bond_indices[gate.qubits] * n_layers + index].append(gate)
                elif gate.qubits[0] in qubits:
                    return None
        chain = cls(program, qubits, runs)
        return chain if chain.amplitudes <= MAX_AMPLITUDES else None

    def prepare(self, rows: GateValues) -> Sites:
        """Return the input of ``overlap`` for these rows."""
        n_rows = len(rows.cos)
        width = ROW_MULTIPLE * math.ceil(n_rows / ROW_MULTIPLE)
        weights = np.zeros((len(self.qubits), 2**self.n_layers, 2, width))
        links = np.zeros((len(self.qubits), self.n_layers, 2, width))
        _fill_sites(*rows, self.qubits, self.starts, self.slots, weights, links)
        return Sites(n_rows, weights, links)

    def overlap(self, x: Sites, y: Sites) -> Floats:
        """Return the squared overlap of every row of ``x`` with every row of ``y``."""
        if x.n_rows > 2 * y.n_rows:  # The sweep is vectorised over its second argument.
            return self.overlap(y, x).T.copy()
        squares = np.empty((x.n_rows, y.n_rows))
        _sweep(x.weights, x.links, y.weights, y.links, self.is_ring, squares)
        return squares


@compiled
def _fill_sites(
    cos: Floats,
    sin: Floats,
    matrices: Floats,
    qubits: Integers,
    starts: Integers,
    slots: Integers,
    weights: Floats,
    links: Floats,
) -> None:
    """With z = 1 - 2b, exp(-i t z z' / 2) is exp(i t b) exp(i t b') exp(-2 i t b b') up to a phase."""
    n_qubits, n_layers = links.shape[:2]
    bond_phases = np.empty((n_qubits, n_layers), np.complex128)
    amplitudes = np.empty(weights.shape[1], np.complex128)
    for row in range(len(cos)):
        for run in range(n_qubits * n_layers):
            half = 1.0 + 0j
            for gate in range(starts[run], starts[run + 1]):
                half *= complex(cos[row, slots[gate]], sin[row, slots[gate]])
            bond_phases[run // n_layers, run % n_layers] = half * half
        for site in range(n_qubits):
            q = qubits[site]
            amplitudes[0] = 1.0
            for layer in range(n_layers):
                link = (bond_phases[site, layer] * bond_phases[site, layer]).conjugate()
                links[site, layer, 0, row], links[site, layer, 1, row] = link.real, link.imag
                a = complex(matrices[row, layer, q, 0], matrices[row, layer, q, 1])
                b = complex(matrices[row, layer, q, 2], matrices[row, layer, q, 3])
                phase = bond_phases[site, layer] * bond_phases[site - 1, layer]
                for history in range(2**layer - 1, -1, -1):  # The latest bit is a history's lowest.
                    to_zero, to_one = (-b.conjugate(), a.conjugate()) if history & 1 else (a, b)
                    amplitudes[2 * history + 1] = amplitudes[history] * to_one * phase
                    amplitudes[2 * history] = amplitudes[history] * to_zero
            for history in range(len(amplitudes)):
                weights[site, history, 0, row] = amplitudes[history].real
                weights[site, history, 1, row] = amplitudes[history].imag


@compiled
def _sweep(
    x_weights: Floats, x_links: Floats, y_weights: Floats, y_links: Floats, is_ring: bool, squares: Floats
) -> None:
    """Carry the sums along the qubits, for one row of x and all rows of y at a time.

    A sum's index holds the earlier bits of x, then the whole history of y, whose last bit x shares. A ring
    is swept once for each index of its first qubit, and closed at that same index. A line ends at index 0,
    where the last matrices add up all the sums.
    """
    n_qubits, n_layers, _, width = y_links.shape
    n_bits, n_histories = 2 * n_layers - 1, y_weights.shape[1]
    real, imag = np.empty((2**n_bits, width)), np.empty((2**n_bits, width))
    total = np.empty((2, width))
    for row in range(len(squares)):
        total[:] = 0.0
        for start in range(len(real) if is_ring else 1):
            for k in range(len(real)):
                real[k], imag[k] = 1.0 * (k == start or not is_ring), 0.0
            for site in range(n_qubits):
                for k in range(len(real)):
                    x_history = 2 * (k >> n_layers) + (k & 1)
                    y_history = k & (n_histories - 1)
                    xr, xi = x_weights[site, x_history, 0, row], -x_weights[site, x_history, 1, row]
                    for t in range(width):
                        yr, yi = y_weights[site, y_history, 0, t], y_weights[site, y_history, 1, t]
                        wr, wi = xr * yr - xi * yi, xr * yi + xi * yr
                        r, i = real[k, t], imag[k, t]
                        real[k, t], imag[k, t] = wr * r - wi * i, wr * i + wi * r
                # Between two qubits, each bit passes through the matrix [[1, 1], [1, phase]].
                for position in range(n_bits):
                    xr, xi = 1.0, 0.0
                    layer = n_bits - 1 - position if position else n_layers - 1
                    if position == 0 or position >= n_layers:
                        xr, xi = x_links[site, layer, 0, row], -x_links[site, layer, 1, row]
                    layer = max(0, n_layers - 1 - position)
                    for pair in range(len(real) // 2):
                        low = np.uintp(pair + (pair & -(1 << position)))  # Insert a 0 at that bit.
                        high = low + np.uintp(1 << position)
                        for t in range(width):
                            r0, i0, r1, i1 = real[low, t], imag[low, t], real[high, t], imag[high, t]
                            pr, pi = xr, xi
                            if position < n_layers:
                                pr, pi = y_links[site, layer, 0, t], y_links[site, layer, 1, t]
                            if position == 0:
                                pr, pi = xr * pr - xi * pi, xr * pi + xi * pr
                            real[low, t], imag[low, t] = r0 + r1, i0 + i1
                            real[high, t], imag[high, t] = r0 + pr * r1 - pi * i1, i0 + pr * i1 + pi * r1
            for t in range(width):
                total[0, t] += real[start, t]
                total[1, t] += imag[start, t]
        for t in range(squares.shape[1]):
            squares[row, t] = total[0, t] ** 2 + total[1, t] ** 2
