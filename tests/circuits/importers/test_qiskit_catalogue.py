"""Qiskit's feature maps and ansatzes, and its gates beyond the standard ones, against Statevector."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, Gate, InverseModifier, ParameterVector, PowerModifier
from qiskit.circuit import library as lib
from qiskit.quantum_info import Pauli, SparsePauliOp, Statevector, random_clifford, random_unitary
from qiskit_machine_learning.circuit.library import qnn_circuit, raw_feature_vector

from qverdict import QiskitMap
from qverdict.kernels.exact import compute_statevectors

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning",  # Users still have the older classes.
    "ignore::PendingDeprecationWarning",
    "ignore::scipy.sparse.SparseEfficiencyWarning",
)

x = ParameterVector("x", 3)
H = SparsePauliOp(["XZ", "IX", "YY"], [0.6, 0.3, -0.4])
ISING = SparsePauliOp(["ZZI", "IZZ"], [1, 0.5])
CIRCUITS = {
    "z_feature_map": lambda: lib.z_feature_map(3),
    "zz_feature_map": lambda: lib.zz_feature_map(3),
    "pauli_feature_map": lambda: lib.pauli_feature_map(3, paulis=["X", "YZ", "ZXY"]),
    "raw_feature_vector": lambda: raw_feature_vector(8),
    "qnn_circuit": lambda: qnn_circuit(2)[0],
    "efficient_su2": lambda: lib.efficient_su2(3, reps=1),
    "real_amplitudes": lambda: lib.real_amplitudes(3, reps=1),
    "excitation_preserving": lambda: lib.excitation_preserving(3, reps=1),
    "n_local": lambda: lib.n_local(3, ["h", "u"], "crx", reps=1),
    "pauli_two_design": lambda: lib.pauli_two_design(3, reps=1, seed=0),
    "qaoa_ansatz": lambda: lib.qaoa_ansatz(ISING, reps=2),
    "evolved_operator_ansatz": lambda: lib.evolved_operator_ansatz([H, SparsePauliOp("ZI")]),
    "hamiltonian_variational_ansatz": lambda: lib.hamiltonian_variational_ansatz(H),
    "unitary_overlap": lambda: lib.unitary_overlap(lib.zz_feature_map(2), lib.real_amplitudes(2, reps=1)),
    "ZFeatureMap": lambda: lib.ZFeatureMap(3),
    "ZZFeatureMap": lambda: lib.ZZFeatureMap(3),
    "PauliFeatureMap": lambda: lib.PauliFeatureMap(3, paulis=["Y", "XZ"]),
    "EfficientSU2": lambda: lib.EfficientSU2(3, reps=1),
    "RealAmplitudes": lambda: lib.RealAmplitudes(3, reps=1),
    "ExcitationPreserving": lambda: lib.ExcitationPreserving(3, reps=1),
    "TwoLocal": lambda: lib.TwoLocal(3, "ry", "cz", reps=1),
    "NLocal": lambda: lib.NLocal(3, lib.RYGate(x[0]), lib.CCXGate(), reps=1),
    "PauliTwoDesign": lambda: lib.PauliTwoDesign(3, reps=1, seed=0),
    "QAOAAnsatz": lambda: lib.QAOAAnsatz(ISING),
    "EvolvedOperatorAnsatz": lambda: lib.EvolvedOperatorAnsatz([H]),
}


class MatrixOnly(Gate):
    def __init__(self, angle):
        super().__init__("matrix_only", 1, [angle])

    def __array__(self, dtype=None, copy=None):
        return lib.RXGate(float(self.params[0]) ** 2).to_matrix()


GATES = {
    "and": lambda: lib.AndGate(2, [1, -1]),
    "or": lambda: lib.OrGate(2),
    "xor": lambda: lib.BitwiseXorGate(3, 5),
    "inner product": lambda: lib.InnerProductGate(2),
    "bit flip oracle": lambda: lib.BitFlipOracleGate("a & ~b"),
    "phase oracle": lambda: lib.PhaseOracleGate("a | b"),
    "diagonal": lambda: lib.DiagonalGate(np.exp(1j * np.arange(4) ** 2)),
    "reciprocal": lambda: lib.ExactReciprocalGate(2, 0.25),
    "full adder": lambda: lib.FullAdderGate(1),
    "half adder": lambda: lib.HalfAdderGate(1),
    "modular adder": lambda: lib.ModularAdderGate(2),
    "multiplier": lambda: lib.MultiplierGate(1),
    "comparator": lambda: lib.IntegerComparatorGate(2, 2),
    "quadratic form": lambda: lib.QuadraticFormGate(2, [[1, 1], [0, 1]]),
    "linear amplitude": lambda: lib.LinearAmplitudeFunctionGate(2, 1.0, 0.0, (0, 3), (0, 3)),
    "linear rotations": lambda: lib.LinearPauliRotationsGate(2, 0.3, 0.1),
    "polynomial rotations": lambda: lib.PolynomialPauliRotationsGate(2, [0.1, 0.2, 0.3]),
    "piecewise linear": lambda: lib.PiecewiseLinearPauliRotationsGate(2, [0, 2], [0.3, 0.1], [0.0, 0.5]),
    "piecewise polynomial": lambda: lib.PiecewisePolynomialPauliRotationsGate(2, [0, 2], [[0.1], [0.2, 0.3]]),
    "piecewise Chebyshev": lambda: lib.PiecewiseChebyshevGate(np.sin, 2, 1, [0, 2]),
    "graph state": lambda: lib.GraphStateGate([[0, 1], [1, 0]]),
    "Hamiltonian": lambda: lib.HamiltonianGate(H.to_matrix(), x[0] * x[1]),
    "fixed Hamiltonian": lambda: lib.HamiltonianGate(H.to_matrix(), 0.7),
    "evolution": lambda: lib.PauliEvolutionGate(H, x[2]),
    "wide evolution": lambda: lib.PauliEvolutionGate(SparsePauliOp(["XXIIZY", "ZIIIII"]), x[2]),
    "Pauli": lambda: lib.PauliGate("XYZ"),
    "Pauli rotation": lambda: lib.PauliProductRotationGate(Pauli("XY"), x[0]),
    "isometry": lambda: lib.Isometry(random_unitary(4, seed=0).data[:, :2], 0, 0),
    "state preparation": lambda: lib.StatePreparation([0.6, 0, 0.8j, 0]),
    "superposition": lambda: lib.UniformSuperpositionGate(3, 2),
    "linear function": lambda: lib.LinearFunction([[1, 1], [0, 1]]),
    "mcmt": lambda: lib.MCMTGate(lib.RYGate(x[0]), 2, 2),
    "mcphase": lambda: lib.MCPhaseGate(x[1], 3),
    "mcx": lambda: lib.MCXGate(4, ctrl_state=5),
    "ms": lambda: lib.MSGate(3, x[0]),
    "rv": lambda: lib.RVGate(0.1, 0.2, 0.3),
    "permutation": lambda: lib.PermutationGate([1, 2, 0]),
    "qft": lambda: lib.QFTGate(3),
    "multiplexer": lambda: lib.UCGate([random_unitary(2, seed=k).data for k in range(2)]),
    "ucrx": lambda: lib.UCRXGate([0.1, 0.7]),
    "ucry": lambda: lib.UCRYGate([0.1, 0.7]),
    "ucrz": lambda: lib.UCRZGate([0.1, 0.7]),
    "unitary": lambda: lib.UnitaryGate(random_unitary(8, seed=0)),
    "Clifford": lambda: random_clifford(3, seed=0),
    "annotated control": lambda: lib.RXGate(x[0]).control(2, ctrl_state=1, annotated=True),
    "annotated inverse": lambda: AnnotatedOperation(lib.U2Gate(x[0], x[1]), InverseModifier()),
    "annotated root": lambda: AnnotatedOperation(lib.RYGate(x[0]), PowerModifier(0.5)),
    "matrix only": lambda: MatrixOnly(x[1]),
    "global rotation": lambda: lib.GR(3, 0.4, 0.9),
    "iqp": lambda: lib.iqp([[6, 5], [5, 4]]),
    "Fourier checking": lambda: lib.fourier_checking([1, -1, -1, -1], [1, 1, -1, -1]),
    "Grover": lambda: lib.grover_operator(lib.z_feature_map(3, reps=1).assign_parameters([1, 2, 3])),
    "hidden linear function": lambda: lib.hidden_linear_function([[1, 1], [1, 0]]),
    "phase estimation": lambda: lib.phase_estimation(2, lib.iqp([[3]])),
    "quantum volume": lambda: lib.quantum_volume(3, seed=0),
}
NEWER = {"Pauli rotation": "PauliProductRotationGate", "superposition": "UniformSuperpositionGate"}


def assert_same_states(circuit):
    X = np.random.default_rng(0).uniform(-1, 1, (3, circuit.num_parameters))
    X[0, :2] = 0
    actual = compute_statevectors(QiskitMap(circuit, features=circuit.parameters), X)
    expected_states = np.array(
        [Statevector(circuit.assign_parameters(row)).reverse_qargs().data for row in X]
    )
    np.testing.assert_allclose(
        actual * np.vecdot(actual, expected_states)[:, None], expected_states, rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("name", CIRCUITS)
def test_a_library_circuit_matches_qiskit(name):
    assert_same_states(CIRCUITS[name]())


@pytest.mark.parametrize("name", GATES)
def test_a_library_gate_matches_qiskit(name):
    if name in NEWER and not hasattr(lib, NEWER[name]):
        pytest.skip("this Qiskit does not have it")
    gate = GATES[name]()
    circuit = QuantumCircuit(gate.num_qubits + 1)
    for qubit in range(circuit.num_qubits):
        circuit.u(1 + x[qubit % 3], x[0] + x[1] + x[2], qubit, qubit)
    circuit.append(gate, np.roll(range(circuit.num_qubits), 1)[:-1].tolist())
    assert_same_states(circuit)
