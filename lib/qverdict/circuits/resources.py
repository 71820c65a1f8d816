"""The resources of a fidelity test on a device: qubits, gates, depth, and the probability of an error."""

from typing import NamedTuple

from qiskit import transpile
from qiskit.transpiler import CouplingMap

from qverdict.circuits.to_qiskit import build_overlap, build_state, make_row_parameters
from qverdict.circuits.wrapping import MapLike, as_feature_map

BASIS = ["rz", "sx", "x", "cz"]


class Resources(NamedTuple):
    """One circuit's size. The depth excludes RZ gates, which devices apply in software."""

    qubits: int
    measured: int
    two_qubit_gates: int
    depth: int

    def error_rate(self, gate_error: float, readout_error: float) -> float:
        """Return the probability that a shot has an error in a two-qubit gate or a readout."""
        return 1 - (1 - gate_error) ** self.two_qubit_gates * (1 - readout_error) ** self.measured


def count_resources(feature_map: MapLike, n_features: int, test: str | None = "inversion") -> Resources:
    """Compile a test for qubits in a line, with the gates RZ, SX, X and CZ, and measure its size.

    If ``test`` is None, the circuit prepares one state and measures every qubit.

    >>> from qverdict import ZZMap
    >>> count_resources(ZZMap(), n_features=4).two_qubit_gates
    24
    """
    circuit = as_feature_map(feature_map).circuit(n_features)
    left, right = make_row_parameters(circuit)
    if test is None:
        built = build_state(circuit, left)
        built.measure_all()
    else:
        built = build_overlap(circuit, left, right, test)
    line = CouplingMap.from_line(built.num_qubits)
    compiled = transpile(built, basis_gates=BASIS, coupling_map=line, seed_transpiler=0)
    depth = compiled.depth(lambda step: step.name not in ("rz", "barrier", "measure"))
    return Resources(built.num_qubits, built.num_clbits, compiled.count_ops().get("cz", 0), depth)
