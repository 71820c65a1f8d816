"""A user's parameterised Qiskit circuit as a feature map: its parameters, instructions and measurement."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    BoxOp,
    CircuitInstruction,
    ControlFlowOp,
    ForLoopOp,
    Gate,
    Instruction,
    Parameter,
    ParameterExpression,
)
from qiskit.circuit.library import HamiltonianGate, PauliEvolutionGate, UnitaryGate
from qiskit.circuit.parameterexpression import op_code_to_method
from qiskit.quantum_info import SparsePauliOp, Statevector

from qverdict.arrays import Array, Floats
from qverdict.circuits.importers.base import (
    ImportedMap,
    Translation,
    UnsupportedCircuitError,
    check_width,
    filter_gates,
    translate_symbols,
)
from qverdict.circuits.importers.expression import Recorder, Symbol, Symbols
from qverdict.circuits.importers.synthesis import (
    Operation,
    synthesize_diagonal,
    synthesize_state,
    translate_by_states,
)
from qverdict.circuits.measurement import Interface, Measurement

# OpenQASM 3 spells x[0] as _x_0_.
_NUMBERED = re.compile(r"(.+)\[\d+\]|_(.+)_\d+_|(.*?[^\d_])_?\d+")
MAX_DIAGONALIZED_QUBITS = 5
"""A change of basis on n qubits takes about 4^n gates."""
_FIXED = ("h", "cx", "cz")
_ROTATIONS = {"rx": "rx", "ry": "ry", "rz": "rz", "p": "rz", "rzz": "rz"}
_WITHOUT_EFFECT = ("barrier", "delay")
_AMPLITUDES = "ParameterizedInitialize"
"""The one instruction of qiskit-machine-learning's ``raw_feature_vector``."""


class QiskitMap(ImportedMap):
    """A parameterised ``QuantumCircuit``, translated to run on qverdict's simulators.

    Parameters
    ----------
    circuit : QuantumCircuit
        Any unitary gates, with parameter expressions as angles. A variational classifier trains its
        closing measurements. A transpiled circuit is read as its logical one.
    features : str, sequence of Parameter or None
        The parameters that take a row's columns: the name of a vector, or a list in column order.
        By default they are the ones named ``x[0]``, ``x[1]``, ... or ``x0``, ``x1``, ..., or all of
        them if they are one vector or hold none. Numbers in names count as numbers: ``x2`` comes
        before ``x10``.
    weights : array or None
        Values of the other parameters, in the order of their names. Alignment training changes them.
    random_state : int or None
        Seeds the weights, drawn from [0, 2 pi), if none are given.

    Examples
    --------
    >>> from qiskit.circuit.library import efficient_su2, zz_feature_map
    >>> feature_map = QiskitMap(efficient_su2(3, reps=1).compose(zz_feature_map(3)), random_state=0)
    >>> feature_map.n_features, feature_map.get_weights(3).shape
    (3, (12,))
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        features: str | Sequence[Parameter] | None = None,
        weights: Any = None,
        random_state: int | None = None,
    ) -> None:
        # ``circuit`` is also a method of every map, so the parameter is kept under another name.
        self.quantum_circuit = circuit
        self.features = features
        self.weights = weights
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), "circuit": self.quantum_circuit}

    def set_params(self, **params: Any) -> Self:
        self.quantum_circuit = params.pop("circuit", self.quantum_circuit)
        return super().set_params(**params)

    @property
    def n_features(self) -> int:
        """The number of columns that the circuit takes."""
        return len(self._get_parameter_names()[0])

    def _get_parameter_names(self) -> tuple[list[str], list[str]]:
        """Return the names of the features and those of the weights."""
        if not isinstance(self.quantum_circuit, QuantumCircuit):
            raise ValueError(
                f"circuit must be a QuantumCircuit, got {type(self.quantum_circuit).__name__}. A function "
                "that builds one is passed to the kernel directly"
            )
        names = sorted(
            (parameter.name for parameter in self.quantum_circuit.parameters), key=_get_natural_sort_key
        )
        if self.features is None:
            features = _infer_features(names)
        elif isinstance(self.features, str):
            features = _group_vectors(names).get(self.features, [self.features])
        else:
            features = [str(parameter) for parameter in self.features]
        if self.features is not None and not 0 < len(set(features) & set(names)) == len(features):
            raise ValueError(f"features must name distinct parameters of the circuit, got {self.features!r}")
        return features, [name for name in names if name not in features]

    def _get_source(self) -> tuple[Any, ...]:
        return (
            self._get_parameter_names(),
            self.quantum_circuit.qubits[:],
            self.quantum_circuit.data[:],
            self.quantum_circuit.layout,
        )

    def _get_weight_shape(self) -> tuple[int, ...] | None:
        count = len(self._get_parameter_names()[1])
        return (count,) if count else None

    def _translate(self, n_features: int) -> Translation:
        features, weights = self._get_parameter_names()
        try:
            gates = _get_gates(self.quantum_circuit)
        except UnsupportedCircuitError:
            raise
        except Exception as error:  # An instruction's definition is the user's code.
            raise ValueError(f"the circuit cannot be read ({error}): build it from standard gates") from error
        if not features:
            raise ValueError("the circuit takes 0 features: give its gates a ParameterVector as angles")
        check_width(len(features), n_features)
        wires, registers = _find_logical_wires(self.quantum_circuit, gates)
        n_qubits = len(wires)
        gates = [(gate, [wires.index(qubit) for qubit in qubits]) for gate, qubits in gates]
        interface = Interface(registers=registers, measurement=_read_measurement(self.quantum_circuit, wires))
        recorder = Recorder()
        symbols = {name: recorder.symbol("x", column) for column, name in enumerate(features)}
        symbols |= {name: recorder.symbol("weight", index) for index, name in enumerate(weights)}
        operations: list[Any] = []
        for gate, qubits in gates:
            try:
                operations += _decompose_gate(gate, qubits, symbols, recorder)
            except UnsupportedCircuitError:
                raise
            except Exception as error:  # Qiskit fails in many ways on a gate that needs its angles' values.
                fallback_reason = (
                    f"its {gate.name!r} has no decomposition ({error}): build it from standard gates"
                )
                return _translate_by_simulation(n_qubits, gates, [*features, *weights], fallback_reason)
        return translate_symbols(n_qubits, operations, recorder)._replace(read_interface=lambda: interface)


def _find_logical_wires(
    circuit: QuantumCircuit, gates: list[Any]
) -> tuple[list[int], dict[int, tuple[int, ...]] | None]:
    """Return the circuit's qubits in the order of the logical ones, and the ``registers`` of its interface.

    A transpiled circuit loses its idle ancillas. Those that routing passes through come last.
    """
    if circuit.layout is None:
        return list(range(circuit.num_qubits)), None
    logical = circuit.layout.final_index_layout()
    wires = [*logical, *sorted({qubit for _, qubits in gates for qubit in qubits} - set(logical))]
    return wires, {len(logical): tuple(range(len(logical))), circuit.num_qubits: tuple(wires)}


def _read_measurement(circuit: QuantumCircuit, wires: list[int]) -> Measurement | None:
    """Return the measured qubits. As in Qiskit's counts, classical bit 0 is the least significant."""
    measured = {}
    for instruction in circuit.data:
        qubit = circuit.find_bit(instruction.qubits[0]).index if instruction.name == "measure" else None
        if qubit in wires:
            measured[circuit.find_bit(instruction.clbits[0]).index] = wires.index(qubit)
    qubits = tuple(dict.fromkeys(measured[bit] for bit in sorted(measured, reverse=True)))
    return Measurement(qubits=qubits) if qubits else None


def _translate_by_simulation(
    n_qubits: int, gates: list[Any], names: list[str], fallback_reason: str
) -> Translation:
    circuit = QuantumCircuit(n_qubits)
    for gate, qubits in gates:
        circuit.append(gate, qubits)

    def compute_state(x: Floats, weights: Floats | None) -> Array:
        values = dict(zip(names, x if weights is None else np.append(x, weights), strict=True))
        bound = circuit.assign_parameters([values[parameter.name] for parameter in circuit.parameters])
        return Statevector(bound).reverse_qargs().data

    translation = translate_by_states(n_qubits, compute_state, fallback_reason)
    try:
        compute_state(np.random.default_rng(0).uniform(0.1, 0.9, len(names)), None)
    except Exception as error:
        raise ValueError(f"Qiskit cannot simulate the circuit, and {fallback_reason}") from error
    return translation


def _get_natural_sort_key(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def _group_vectors(names: list[str]) -> dict[str, list[str]]:
    """Group the numbered names by their stem."""
    vectors: dict[str, list[str]] = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            vectors.setdefault(match[1] or match[2] or match[3], []).append(name)
    return vectors


def _infer_features(names: list[str]) -> list[str]:
    """Return the parameters that take the row, if their names are unambiguous."""
    vectors = _group_vectors(names)
    unnumbered = [name for name in names if not _NUMBERED.fullmatch(name)]
    if "x" in vectors:
        return vectors["x"]
    if not vectors or (len(vectors) == 1 and not unnumbered):
        return names
    if unnumbered == ["x"]:
        return unnumbered
    stems = [*vectors, *unnumbered]
    raise ValueError(
        f"the circuit has the parameters {', '.join(map(repr, stems))}, and no name says which take the row "
        f"and which are weights: name the former 'x', or write QiskitMap(circuit, features={stems[0]!r}) "
        "with the right name, or features=circuit.parameters for all"
    )


def _get_gates(circuit: QuantumCircuit) -> list[tuple[Any, list[int]]]:
    """Return the circuit's unitary operations with their qubits, or raise for any other instruction."""
    return list(filter_gates(_flatten(circuit, range(circuit.num_qubits))))


def _flatten(circuit: QuantumCircuit, wires: Sequence[int]) -> Iterator[tuple[str, list[int], Any]]:
    for operation, qubits in _iterate_instructions(circuit, wires):
        if isinstance(operation, Gate) or not isinstance(operation, Instruction):
            yield "gate", qubits, (operation, qubits)
        elif operation.name == _AMPLITUDES:
            yield from (("reset", qubits, None), ("gate", qubits, (operation, qubits)))
        elif isinstance(operation, ControlFlowOp):
            for body in _get_bodies(operation):
                yield from _flatten(body, qubits)
        elif operation.definition is not None:
            yield from _flatten(operation.definition, qubits)
        elif operation.name in ("measure", "reset"):
            yield operation.name, qubits, None
        elif operation.name not in _WITHOUT_EFFECT and not operation.name.startswith("save_"):
            raise UnsupportedCircuitError(
                f"the circuit holds {operation.name!r}, which is not a gate: remove it. For noise, use the "
                "kernel's noise or a noisy back end"
            )


def _get_bodies(operation: ControlFlowOp) -> Sequence[QuantumCircuit]:
    """Return the circuits that a box or a counted loop runs, in turn."""
    if isinstance(operation, BoxOp):
        return operation.blocks
    if not isinstance(operation, ForLoopOp):
        raise UnsupportedCircuitError(
            f"the circuit holds {operation.name!r}, a classical condition: write it as a controlled gate"
        )
    values, counter, body = operation.params
    uses_counter = counter is not None and counter in body.parameters
    return [body.assign_parameters({counter: value}) if uses_counter else body for value in values]


def _iterate_instructions(circuit: QuantumCircuit, wires: Sequence[int]) -> Iterator[tuple[Any, list[int]]]:
    for instruction in circuit.data:
        yield instruction.operation, [wires[circuit.find_bit(qubit).index] for qubit in instruction.qubits]


def _decompose_gate(
    gate: Any, qubits: list[int], symbols: Mapping[str, Symbol], recorder: Recorder
) -> list[Operation]:
    """Return one unitary operation in the gates of :class:`Gate`, with angles that are floats or symbols."""

    def record_angle(expression: Any) -> Any:
        return record_expression(expression, symbols, recorder)

    def expand(circuit: QuantumCircuit) -> list[Operation]:
        return [
            each
            for inner in _iterate_instructions(circuit, qubits)
            for each in _decompose_gate(*inner, symbols, recorder)
        ]

    # A user's own gate may have a standard gate's name.
    standard_name = gate.name if CircuitInstruction(gate).is_standard_gate() else None
    if standard_name in _FIXED:
        return [(standard_name, qubits, None)]
    if standard_name in _ROTATIONS:
        return [(_ROTATIONS[standard_name], qubits, record_angle(gate.params[0]))]
    if standard_name == "u":
        theta, phi, lam = map(record_angle, gate.params)
        return [("rz", qubits, lam), ("ry", qubits, theta), ("rz", qubits, phi)]
    if standard_name == "id" or (gate.name in _WITHOUT_EFFECT and not isinstance(gate, Gate)):
        return []
    # Qiskit's first qubit is the least significant bit, and qverdict's the most.
    if gate.name == _AMPLITUDES:
        amplitudes = np.array([record_angle(each) for each in gate.params], dtype=object).view(Symbols)
        return list(synthesize_state(amplitudes / np.linalg.norm(amplitudes), qubits[::-1]))
    if (evolution := _diagonalize_evolution(gate)) is not None:
        energies, basis, time = evolution
        rotations = synthesize_diagonal(-energies, qubits[::-1])
        return [
            *expand(UnitaryGate(basis.conj().T).definition),
            *((name, support, record_angle(time) * rate) for name, support, rate in rotations),
            *expand(UnitaryGate(basis).definition),
        ]
    return expand(_get_definition(gate))


def _get_definition(gate: Any) -> QuantumCircuit:
    if (definition := getattr(gate, "definition", None)) is not None:
        return definition
    # Permutations, Cliffords and annotated gates are known only to the transpiler.
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    return transpile(circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False)


def _diagonalize_evolution(gate: Any) -> tuple[Any, Any, Any] | None:
    """Return the energies, the eigenvectors and the time of an evolution that has no exact definition."""
    if isinstance(gate, HamiltonianGate):
        hamiltonian, time = gate.params
    elif isinstance(gate, PauliEvolutionGate):
        hamiltonian = reduce(add, gate.operator) if isinstance(gate.operator, list) else gate.operator
        if not isinstance(hamiltonian, SparsePauliOp):
            hamiltonian = SparsePauliOp.from_sparse_observable(hamiltonian)
        if len(hamiltonian.group_commuting()) == 1:
            return None
        time = gate.time
    else:
        return None
    if gate.num_qubits > MAX_DIAGONALIZED_QUBITS:
        raise TypeError(f"an exact evolution takes too many gates on {gate.num_qubits} qubits")
    return *np.linalg.eigh(np.asarray(hamiltonian)), time


def record_expression(angle: Any, symbols: Mapping[str, Symbol], recorder: Recorder) -> Any:
    """Redo an expression's arithmetic on symbols, from the list of steps that QPY files store.

    That list is private, so pyproject.toml caps Qiskit's version. The public views are insufficient: the
    printed form drops brackets (it shows a / -(b / c) as a/-b/c), and ``sympify`` needs SymPy.
    """
    if isinstance(angle, Parameter):
        return symbols[angle.name]
    if not isinstance(angle, ParameterExpression) or not angle.parameters:
        if complex(angle).imag:
            raise UnsupportedCircuitError(f"the circuit's angles must be real, but one holds {angle}")
        return complex(angle).real
    stack: list[Symbol] = []
    for step in angle._qpy_replay:
        for operand in (step.lhs, step.rhs):
            if operand is not None:
                value = record_expression(operand, symbols, recorder)
                stack.append(value if isinstance(value, Symbol) else recorder.symbol("constant", value))
        method = op_code_to_method(step.op)
        operands = [stack.pop(-2), stack.pop()] if method.startswith("__") else [stack.pop()]
        if step.rhs is None and step.lhs is not None and not method.startswith("__r"):
            operands.reverse()  # Older releases write a - (b + c) with the bracket first on the stack.
        stack.append(getattr(operands[0], method)(*operands[1:]))
    if stack:
        return stack.pop()
    # In older releases, an expression that cancels down to one parameter or to a number has no steps.
    return symbols[str(angle)] if str(angle) in symbols else float(angle.numeric(strict=False))
