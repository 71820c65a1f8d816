"""The projected quantum kernel of Huang et al. (arXiv:2011.01938)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from qverdict.arrays import Floats
from qverdict.checks import check_positive
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.wrapping import MapLike, as_feature_map
from qverdict.compiled import compiled
from qverdict.kernels.base import QuantumKernel
from qverdict.kernels.exact import check_pair
from qverdict.simulation.program import Program, compile_circuit
from qverdict.simulation.statevector import StatevectorSimulator
from qverdict.simulation.tiling import fill_gram

CHUNK_AMPLITUDES = 2**16


class ProjectedKernel(QuantumKernel):
    r"""Compares two states one qubit at a time.

    .. math:: k(x, y) = \exp\Big(-\gamma \sum_q \|\rho_q(x) - \rho_q(y)\|_F^2\Big)

    where :math:`\rho_q` is the reduced state of qubit :math:`q`. It depends only on the qubits that
    can influence :math:`q`, so shallow circuits are exact at any width.

    Parameters
    ----------
    feature_map : ZZMap, ReuploadingMap, QiskitMap or PennyLaneMap
        Or a bare ``QuantumCircuit``, a QNode, or a function from the number of columns to a circuit.
    gamma : float
        The inverse squared length scale of the Gaussian.

    Examples
    --------
    >>> from qverdict import ZZMap
    >>> ProjectedKernel(ZZMap(reps=1))([[0.0]], [[np.pi / 4]]).round(3)
    array([[0.368]])
    """

    def __init__(self, feature_map: MapLike, gamma: float = 1.0) -> None:
        self.feature_map = feature_map
        self.gamma = gamma

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Return the kernel between the rows of ``X`` and of ``Y``, or among the rows of ``X``."""
        check_positive("gamma", self.gamma)
        left, right = check_pair(X, Y)
        engine = ProjectedEngine(as_feature_map(self.feature_map), left.shape[1], self.gamma)
        return fill_gram(engine, left, right)


class LightCone(NamedTuple):
    """A simulator of some qubits, and those of them whose reduced states it gives exactly."""

    simulator: StatevectorSimulator
    measured_qubits: tuple[int, ...]


class ProjectedEngine:
    """Computes the projected kernel as a Gaussian kernel on the qubits' Bloch vectors."""

    tile = 256
    has_states = False

    def __init__(self, feature_map: FeatureMap, n_features: int, gamma: float) -> None:
        self.feature_map = feature_map
        self.gamma = gamma
        self.weights = feature_map.get_weights(n_features)
        self.program = compile_circuit(feature_map.circuit(n_features))
        self.cones = _plan_light_cones(self.program)
        self.bytes_per_row = 24 * self.program.n_qubits
        self.pair_cost = 4 + self.program.n_qubits / 10
        self.row_cost = float(sum(cone.simulator.row_cost for cone in self.cones))

    def prepare(self, X: Floats) -> tuple[Floats, Floats]:
        """Return Bloch vectors, scaled so that the kernel is exp(-|x - y|^2 / 2), and each |x|^2 / 2."""
        chunk_size = max(1, CHUNK_AMPLITUDES // max(cone.simulator.size for cone in self.cones))
        chunks = [self._compute_bloch_vectors(X[rows]) for rows in gen_batches(len(X), chunk_size)]
        vectors = np.concat(chunks) * self.gamma**0.5
        return vectors, (vectors * vectors).sum(axis=1) / 2

    def overlap(self, x: tuple[Floats, Floats], y: tuple[Floats, Floats]) -> Floats:
        """Return the kernel between two prepared sets of rows."""
        x_vectors, x_half_norms = x
        y_vectors, y_half_norms = y
        exponent = x_vectors @ y_vectors.T
        exponent -= x_half_norms[:, None]
        exponent -= y_half_norms
        return np.exp(exponent, out=exponent)

    def _compute_bloch_vectors(self, X: Floats) -> Floats:
        rows = self.program.prepare(self.feature_map.angles(X, self.weights))
        vectors = np.empty((self.program.n_qubits, len(X), 3))
        for simulator, measured_qubits in self.cones:
            real, imag = simulator.states(rows)
            for qubit in measured_qubits:
                bit_value = simulator.size >> (1 + simulator.qubits.index(qubit))
                _fill_bloch_vectors(real, imag, bit_value, vectors[qubit])
        return vectors.swapaxes(0, 1).reshape(len(X), -1)


@compiled
def _fill_bloch_vectors(real: Floats, imag: Floats, bit_value: int, vectors: Floats) -> None:
    """Write each row's Bloch vector, for the qubit whose bit in a state's index has ``bit_value``."""
    for row in range(len(real)):
        coherence = 0j
        zero_probability = 0.0
        for pair in range(real.shape[1] // 2):
            zero_index = np.uintp(pair + (pair & -bit_value))  # This inserts a 0 at the qubit's bit.
            one_index = zero_index + np.uintp(bit_value)
            zero = complex(real[row, zero_index], imag[row, zero_index])
            one = complex(real[row, one_index], imag[row, one_index])
            coherence += zero.conjugate() * one
            zero_probability += zero.real**2 + zero.imag**2
        vectors[row, 0] = 2 * coherence.real
        vectors[row, 1] = 2 * coherence.imag
        vectors[row, 2] = 2 * zero_probability - 1


@lru_cache(maxsize=32)
def _plan_light_cones(program: Program) -> list[LightCone]:
    """Simulate each block of qubits whole, or each of its qubits' light cones if that is cheaper."""
    cones = []
    for block in program.blocks:
        cone_qubits = {qubit: _find_light_cone(program, qubit) for qubit in block}
        if 2 ** len(block) <= sum(2 ** len(qubits) for qubits in cone_qubits.values()):
            cones.append(LightCone(StatevectorSimulator(program, block), block))
        else:
            cones += [
                LightCone(StatevectorSimulator(program, qubits), (qubit,))
                for qubit, qubits in cone_qubits.items()
            ]
    return cones


def _find_light_cone(program: Program, qubit: int) -> tuple[int, ...]:
    """Return the qubits that can influence ``qubit``."""
    cone = {qubit}
    for layer in reversed(program.layers):
        for cnot in reversed(layer.cnot_gates):
            if cone.intersection(cnot.qubits):
                cone.update(cnot.qubits)
        # Phase gates commute with each other, so a layer of them widens the cone by one step only.
        cone.update(*[gate.qubits for gate in layer.phases if cone.intersection(gate.qubits)])
    return tuple(sorted(cone))
