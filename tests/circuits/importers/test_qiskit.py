import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterVector, library
from qiskit.quantum_info import SparsePauliOp, Statevector, random_clifford, random_hermitian, random_unitary
from qiskit_aer.noise import depolarizing_error
from qiskit_machine_learning.circuit.library import raw_feature_vector
from states import assert_states_and_gram_match

from qverdict import QiskitMap, ZZMap
from qverdict.circuits.importers.base import freeze_imported_maps
from qverdict.kernels.exact import FidelityEngine, compute_fidelity_gram, compute_statevectors
from qverdict.simulation.two_layer_chain import TwoLayerChain

x, w = ParameterVector("x", 3), ParameterVector("w", 2)
STANDARD = {
    name: gate for name, gate in library.get_standard_gate_name_mapping().items() if isinstance(gate, Gate)
}


def draw_rows(width, n=4):
    return np.random.default_rng(0).uniform(0.2, 0.9, (n, width))


def assert_same_states(feature_map, X, bind=lambda row: row, circuit=None):
    circuit = circuit or feature_map.get_params()["circuit"]
    bound = [circuit.assign_parameters(bind(row), strict=False) for row in X]
    expected_states = np.array([Statevector(each).reverse_qargs().data for each in bound])
    assert_states_and_gram_match(feature_map, X, expected_states)


def build_embedding(n_qubits=3):
    circuit = QuantumCircuit(n_qubits, 1)
    for qubit in range(n_qubits):
        circuit.ry(x[qubit % 3], qubit)
        circuit.rz(0.3 + qubit, qubit)
    return circuit


@pytest.mark.parametrize(
    "circuit",
    [
        library.z_feature_map(1),
        library.z_feature_map(3, reps=3),
        library.zz_feature_map(4, entanglement="sca", insert_barriers=True),
        library.zz_feature_map(12, reps=1, entanglement="linear"),
        library.pauli_feature_map(4, paulis=["Y", "XZ", "ZYX"], alpha=1.3),
        library.pauli_feature_map(3, data_map_func=lambda v: (v[0] * v[-1]).sin()),
        library.efficient_su2(3, reps=2),
        library.real_amplitudes(3, entanglement="full"),
        library.excitation_preserving(3, mode="fsim", reps=1),
    ],
    ids=lambda circuit: f"{circuit.name}-{circuit.num_qubits}",
)
def test_library_circuits_match_qiskit(circuit):
    assert_same_states(QiskitMap(circuit), draw_rows(circuit.num_parameters))


def test_every_standard_gate_matches_qiskit():
    circuit, rng = build_embedding(4), np.random.default_rng(0)
    for gate in STANDARD.values():
        angles = [x[k % 3] * rng.normal() for k in range(len(gate.params))]
        circuit.append(gate.base_class(*angles), rng.permutation(4)[: gate.num_qubits].tolist())
    assert_same_states(QiskitMap(circuit), draw_rows(3))


def test_nested_controlled_and_matrix_gates_match_qiskit():
    inner = QuantumCircuit(2, name="h", global_phase=x[0])  # A standard gate's name, on another gate.
    inner.rxx(x[1], 1, 0)
    circuit = build_embedding(4)
    circuit.append(inner.to_gate(), [3, 1])
    circuit.append(library.RYGate(x[2]).control(1, ctrl_state=0), [2, 0])
    circuit.mcp(x[0], [0, 1, 3], 2)
    circuit.append(library.QFTGate(3), [2, 0, 1])
    circuit.unitary(random_unitary(4, seed=0), [0, 3])
    circuit.append(library.PauliEvolutionGate(SparsePauliOp(["XX", "ZZ"], [1, 0.3]), x[1]), [1, 2])
    circuit.delay(10, 0)
    expected = circuit.decompose("PauliEvolution")
    X = draw_rows(3)
    expected_states = np.array(
        [Statevector(expected.assign_parameters(row)).reverse_qargs().data for row in X]
    )
    np.testing.assert_allclose(
        abs(np.vecdot(compute_statevectors(QiskitMap(circuit), X), expected_states)), 1, atol=1e-10
    )


def combine_expressions(parts):
    numbers = st.sampled_from([-2, -0.7, 0.5, 3])
    arithmetic = st.sampled_from([operator.add, operator.sub, operator.mul])
    unary = [
        *map(operator.methodcaller, ["sin", "cos", "arctan", "abs", "conjugate"]),
        operator.neg,
        lambda a: (a.sin() / 2).arcsin(),
        lambda a: (a.cos() / 2).arccos().log(),
        lambda a: a.sin().tan().exp(),
        lambda a: 2 ** a.cos(),
        lambda a: 3 / -(a**2 + 1),
    ]
    return st.one_of(
        st.builds(operator.call, st.sampled_from(unary), parts),
        st.builds(operator.call, arithmetic, parts, parts | numbers),
        st.builds(operator.call, arithmetic, numbers, parts),
        st.builds(lambda a, b: a / (2 + b.sin()), parts, parts),
        st.builds(lambda a, b: (2 + a.sin()) ** b.cos(), parts, parts),
    )


@st.composite
def draw_circuit(draw):
    angles = st.recursive(st.sampled_from([*x, *w]), combine_expressions, max_leaves=4) | st.floats(-7, 7)
    circuit = build_embedding(draw(st.integers(3, 5)))
    circuit.rx(w[0] - w[1], 0)
    names = sorted(name for name, gate in STANDARD.items() if gate.num_qubits <= circuit.num_qubits)
    for name in draw(st.lists(st.sampled_from(names), min_size=1, max_size=10)):
        gate, qubits = STANDARD[name], draw(st.permutations(range(circuit.num_qubits)))
        circuit.append(gate.base_class(*(draw(angles) for _ in gate.params)), qubits[: gate.num_qubits])
    seed = draw(st.integers(0, 99))
    others = [
        library.PermutationGate(draw(st.permutations(range(3)))),
        random_clifford(2, seed=seed),
        library.UnitaryGate(random_unitary(4, seed=seed)),
        library.RYGate(x[0] * w[1]).control(2, ctrl_state=seed % 4, annotated=True),
        library.HamiltonianGate(random_hermitian(4, seed=seed), x[1] - w[0]),
    ]
    for gate in draw(st.lists(st.sampled_from(others), max_size=2)):
        circuit.append(gate, draw(st.permutations(range(circuit.num_qubits)))[: gate.num_qubits])
    return circuit


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(draw_circuit())
def test_random_circuits_match_qiskit(circuit):
    weights = [0.4, -1.1]
    assert_same_states(QiskitMap(circuit, weights=weights), draw_rows(3, 3), lambda row: {x: row, w: weights})


def test_the_order_of_operands_is_kept():
    circuit, negated = build_embedding(), -x[0]
    for angle in (x[1] - x[1] * x[2], x[0] / (2 + x[1]), x[2] ** (1 + x[0]), -negated, x[0] - x[0]):
        circuit.rx(angle, 0)
    assert_same_states(freeze_imported_maps(QiskitMap(circuit)), draw_rows(3), circuit=circuit)


def test_closing_measurements_and_opening_resets_are_ignored():
    plain = QuantumCircuit(3)
    plain.prepare_state([0.6, 0.8j], 1)
    plain.compose(library.zz_feature_map(3), inplace=True)
    with_measurements = QuantumCircuit(3)
    with_measurements.reset(0)
    with_measurements.initialize([0.6, 0.8j], 1)
    with_measurements.compose(library.zz_feature_map(3), inplace=True)
    with_measurements.measure_all()
    states = np.array([Statevector(plain.assign_parameters(row)).data for row in draw_rows(3)])
    expected = abs(states.conj() @ states.T) ** 2
    np.testing.assert_allclose(
        compute_fidelity_gram(QiskitMap(with_measurements), draw_rows(3)), expected, atol=1e-10
    )


def test_loops_and_boxes_are_unrolled():
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(4)) as count:
        circuit.ry(count * x[0], 0)
    with circuit.box():
        circuit.ry(x[0], 0)
    X = draw_rows(1)
    np.testing.assert_allclose(
        compute_fidelity_gram(QiskitMap(circuit), X), np.cos(3.5 * (X - X.T)) ** 2, atol=1e-10
    )


def test_raw_feature_vector_gives_the_squared_cosine_and_can_be_saved():
    X = np.vstack([np.random.default_rng(0).normal(size=(4, 16)), -np.eye(16)[:3]])
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    feature_map = QiskitMap(raw_feature_vector(16))
    np.testing.assert_allclose(compute_fidelity_gram(feature_map, X), (unit @ unit.T) ** 2, atol=1e-10)
    np.testing.assert_allclose(
        compute_fidelity_gram(freeze_imported_maps(feature_map), X), (unit @ unit.T) ** 2, atol=1e-10
    )


def test_a_hamiltonian_gate_gives_the_closed_form_and_can_be_saved():
    circuit = QuantumCircuit(1)
    circuit.append(library.HamiltonianGate(np.array([[0.6, 0.8], [0.8, -0.6]]), x[0]), [0])
    X = draw_rows(1)
    expected = np.cos(X - X.T) ** 2 + (0.6 * np.sin(X - X.T)) ** 2
    np.testing.assert_allclose(
        compute_fidelity_gram(freeze_imported_maps(QiskitMap(circuit)), X), expected, atol=1e-10
    )


def build_with_parameters(names):
    circuit = QuantumCircuit(1)
    for name in names.split():
        circuit.ry(Parameter(name), 0)
    return circuit


@pytest.mark.parametrize(
    "names, n_features",
    [
        ("data[0] data[1]", 2),
        ("t_0 t_1 t_2", 3),
        ("x y z", 3),
        ("x[0] x[1] θ[0] bias", 2),
        ("_x_0_ _x_1_ _w_0_", 2),
        ("x θ[0] θ[1]", 1),
    ],
)
def test_unambiguous_features_are_inferred(names, n_features):
    assert QiskitMap(build_with_parameters(names)).n_features == n_features


@pytest.mark.parametrize(
    "names", ["x_par[0] x_par[1] θ_par[0]", "data[0] data[1] bias", "a0 a1 b0", "x y θ[0]"]
)
def test_ambiguous_features_must_be_named(names):
    circuit = build_with_parameters(names)
    with pytest.raises(ValueError, match=r"no name says which take the row.*features="):
        QiskitMap(circuit).circuit(3)
    assert QiskitMap(circuit, features=circuit.parameters).n_features == 3


def test_x10_comes_after_x2():
    names = [Parameter(f"x{k}") for k in range(12)]
    circuit = library.zz_feature_map(12, entanglement="linear").assign_parameters(names)
    assert circuit.parameters[2].name == "x10"  # Qiskit's own order is alphabetical.
    X = draw_rows(12) * 0.05
    np.testing.assert_allclose(
        compute_fidelity_gram(QiskitMap(circuit), X), compute_fidelity_gram(ZZMap(), X), atol=1e-10
    )


@pytest.mark.parametrize("features, columns", [("w", [*w]), ([x[2], w[0]], [x[2], w[0]])])
def test_the_features_can_be_named(features, columns):
    circuit = build_embedding()
    circuit.crx(w[0] * w[1], 0, 1)
    feature_map = QiskitMap(circuit, features, random_state=0)
    weights = dict(zip([p for p in [*w, *x] if p not in columns], feature_map.get_weights(2), strict=True))
    assert_same_states(feature_map, draw_rows(2), lambda row: weights | dict(zip(columns, row, strict=True)))


def test_a_wide_imported_circuit_runs_as_a_chain():
    feature_map, X = QiskitMap(library.zz_feature_map(48, entanglement="linear")), draw_rows(48) * 0.02
    assert [type(method) for method in FidelityEngine(feature_map, 48, None).methods] == [TwoLayerChain]
    np.testing.assert_allclose(
        compute_fidelity_gram(feature_map, X), compute_fidelity_gram(ZZMap(), X), atol=1e-10
    )


def add_conditional(circuit):
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(0)


@pytest.mark.parametrize(
    "add_instruction, name",
    [
        (lambda c: (c.measure(0, 0), c.cx(1, 0)), "mid-circuit measurement"),
        (lambda c: c.append(depolarizing_error(0.1, 1), [0]), "'kraus'|'quantum_channel'"),
        (lambda c: c.reset(1), "'reset'"),
        (lambda c: c.initialize([0, 1], 0), "'reset'"),
        (lambda c: c.append(Gate("mystery", 1, []), [0]), "'mystery'"),
        (add_conditional, "'if_else'"),
    ],
)
def test_unsupported_instruction_is_rejected_by_name(add_instruction, name):
    circuit = build_embedding()
    add_instruction(circuit)
    with pytest.raises(ValueError, match=name):
        compute_fidelity_gram(QiskitMap(circuit), draw_rows(3))


@pytest.mark.parametrize(
    "feature_map, message",
    [
        (QiskitMap(library.zz_feature_map(4)), "takes 4 features, but X has 3"),
        (QiskitMap(QuantumCircuit(3)), "takes 0 features"),
        (QiskitMap("zz"), "must be a QuantumCircuit, got str"),
        (QiskitMap(build_embedding(), features="y"), "features must name"),
        (QiskitMap(build_embedding(), features=["x[0]", "x[1]", "x[7]"]), r"features must name.*x\[7\]"),
        (QiskitMap(build_embedding(), weights=[1.0]), "weights must be None"),
        (
            QiskitMap(build_embedding().compose(library.real_amplitudes(3)), weights=[1.0]),
            r"shape \(12,\), got \(1,\)",
        ),
    ],
)
def test_invalid_parameters_are_rejected(feature_map, message):
    with pytest.raises(ValueError, match=message):
        compute_fidelity_gram(feature_map, draw_rows(3))


def test_row_outside_the_angle_domain_is_rejected():
    circuit = QuantumCircuit(1)
    circuit.ry(x[0].arcsin(), 0)
    with pytest.raises(ValueError, match="NaN or infinite"):
        compute_fidelity_gram(QiskitMap(circuit), [[0.5], [2.0]])


def test_a_circuit_changed_in_place_is_read_again():
    circuit = build_embedding()
    feature_map = QiskitMap(circuit)
    compute_fidelity_gram(feature_map, draw_rows(3))
    circuit.rxx(x[0], 1, 2)
    assert_same_states(feature_map, draw_rows(3))
