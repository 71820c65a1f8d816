"""Bring a transpiled circuit's RZZ angles into the range 0 to pi/2, for which IBM calibrates them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.transpiler import Target

from qverdict.arrays import Floats
from qverdict.circuits.importers.expression import Recorder, replay
from qverdict.circuits.importers.qiskit import record_expression


def fold_rzz_angles(
    circuit: QuantumCircuit, inputs: Sequence[Parameter], target: Target | None
) -> tuple[QuantumCircuit, Callable[[Floats], Floats]]:
    """Return a circuit that suits ``target``, and the function from values of ``inputs`` to its parameters'.

    Qiskit's own folding skips an angle that is a parameter. Here the choice of gates becomes
    parameters too, so that one circuit still serves every row.
    """
    recorder = Recorder()
    symbols = {parameter.name: recorder.symbol("x", column) for column, parameter in enumerate(inputs)}
    if target is not None and "rzz" in target and target.gate_has_angle_bounds("rzz"):
        circuit = _replace_rzz_gates(circuit, symbols, recorder)
    # Values go in the order of the circuit's parameters, and transpiling can remove some.
    outputs = tuple(symbols[parameter.name].position for parameter in circuit.parameters)
    return circuit, partial(replay, tuple(recorder.positions), outputs, weights=None)


def _replace_rzz_gates(
    circuit: QuantumCircuit, symbols: dict[str, Any], recorder: Recorder
) -> QuantumCircuit:
    """Use that RZZ(pi) is a Z on each qubit, and that an X on either side changes the angle's sign."""

    def make_parameter(value: Any) -> Any:
        if isinstance(value, float):
            return value
        name = f"folded{len(symbols)}"
        symbols[name] = value
        return Parameter(name)

    folded = circuit.copy_empty_like()
    folded.global_phase = 0
    for instruction in circuit.data:
        if instruction.name != "rzz":
            folded.append(instruction)
            continue
        angle = record_expression(instruction.params[0], symbols, recorder)
        pi_multiples = np.rint(angle / np.pi)
        remainder = angle - np.pi * pi_multiples
        z_angle = make_parameter(np.pi * (pi_multiples % 2))
        x_angle = make_parameter(np.pi * (remainder < 0))
        first, second = instruction.qubits
        folded.rz(z_angle, [first, second])
        folded.rx(x_angle, first)
        folded.rzz(make_parameter(np.minimum(abs(remainder), np.pi / 2)), first, second)
        folded.rx(x_angle, first)
    return folded
