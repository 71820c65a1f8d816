"""Decompose PennyLane's operations into the gates of :class:`Gate`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import jax
import numpy as np
import pennylane as qml
from autoray import register_backend

from qverdict.circuits.importers.base import UnsupportedCircuitError, filter_gates
from qverdict.circuits.importers.expression import NumpySymbol, Recorder, Symbol, Symbols
from qverdict.circuits.importers.synthesis import Operation, synthesize_state

# So that qml.math, which templates compute with, accepts symbols.
for _kind in (Symbol, NumpySymbol, Symbols):
    register_backend(_kind, "numpy")

_FIXED = {qml.Hadamard: "h", qml.CNOT: "cx", qml.CZ: "cz"}
_ROTATIONS = {qml.RX: "rx", qml.RY: "ry"} | dict.fromkeys(
    (qml.RZ, qml.PhaseShift, qml.MultiRZ, qml.IsingZZ), "rz"
)
_MADE_OF_ROTATIONS = (qml.PhaseShift, qml.Rot, qml.U1, qml.U2, qml.U3)
_WITHOUT_EFFECT = (qml.Identity, qml.GlobalPhase, qml.Barrier, qml.Snapshot, qml.WireCut)


def get_gates(tape: Any) -> list[Any]:
    """Return the tape's unitary operations, or raise for any other. Its measurements are ignored."""
    return list(filter_gates(_classify_operations(tape.operations)))


def _classify_operations(operations: Iterable[Any]) -> Iterator[tuple[str, Any, Any]]:
    for operation in operations:
        if isinstance(operation, qml.ops.MidMeasure):
            if operation.postselect is not None:
                raise UnsupportedCircuitError(
                    "the function postselects a mid-circuit measurement, but must only apply gates"
                )
            yield "reset" if operation.reset else "measure", operation.wires, None
        elif isinstance(operation, qml.ops.Conditional):
            for controlled in _defer_condition(operation):
                yield "gate", operation.wires, controlled
        elif isinstance(operation, qml.operation.Channel):
            raise UnsupportedCircuitError(
                f"the function holds the noise channel {operation.name!r}: remove it, and use the "
                "model's noise parameter or a noisy back end"
            )
        elif type(operation) not in _WITHOUT_EFFECT:
            yield "gate", operation.wires, operation


def _defer_condition(operation: Any) -> Iterator[Any]:
    """Control a conditional gate by the measured qubits themselves, which no later gate may change."""
    wires = [measurement.wires[0] for measurement in operation.meas_val.measurements]
    for bits, is_applied in operation.meas_val.items():
        for kind, _, gate in _classify_operations([operation.base] if is_applied else []):
            if kind != "gate" or set(wires) & set(gate.wires):
                raise UnsupportedCircuitError("qml.cond must apply gates to wires that are not measured")
            yield qml.ctrl(gate, wires, bits)


def decompose_operations(operations: Iterable[Any]) -> list[Operation]:
    """Return the operations as basic gates, with angles that are floats, symbols or tracers."""
    decomposed: list[Operation] = []
    used_wires: set[Any] = set()
    for operation in operations:
        is_initial_state = isinstance(operation, qml.StatePrep) and used_wires.isdisjoint(operation.wires)
        if is_initial_state and _is_symbolic(operation):
            # PennyLane's decomposition omits gates whose angles are 0, so it needs their values.
            decomposed += synthesize_state(_get_vector(operation), operation.wires.tolist())
        else:
            try:
                decomposed += _decompose([operation])
            except (TypeError, AttributeError) as error:
                raise TypeError(f"{operation.name!r} has no decomposition for unknown values") from error
        used_wires.update(operation.wires)
    return decomposed


def has_fixed_decomposition(operation: Any) -> bool:
    """Return whether the operation decomposes into the same gates, whatever numbers it is given."""
    symbols = [Recorder().symbols("x", np.shape(each))[()] for each in operation.data]
    try:
        list(_decompose([qml.ops.functions.bind_new_parameters(operation, symbols)]))
    except Exception:  # Its decomposition depends on the values.
        return False
    return True


def _decompose(operations: Iterable[Any]) -> Iterator[Operation]:
    for operation in operations:
        kind = type(operation)
        if kind in _FIXED:
            yield _FIXED[kind], operation.wires, None
        elif kind in _ROTATIONS:
            yield _ROTATIONS[kind], operation.wires, _get_angle(operation)
        elif kind is qml.ops.ControlledOp and type(operation.base) in (qml.RX, qml.RY, qml.RZ):
            yield from _decompose(_expand_controlled_rotation(operation))
        elif kind is qml.ops.ControlledOp and type(operation.base) in _MADE_OF_ROTATIONS:
            wires, values = operation.control_wires, operation.control_values
            yield from _decompose(qml.ctrl(part, wires, values) for part in operation.base.decomposition())
        elif kind not in _WITHOUT_EFFECT:
            yield from _decompose(_get_decomposition(operation))


def _get_decomposition(operation: Any) -> Sequence[Any]:
    if isinstance(operation, qml.operation.CV) or "qutrit" in type(operation).__module__:
        raise UnsupportedCircuitError(f"the function holds {operation.name!r}, but must use gates on qubits")
    if isinstance(operation, qml.Projector):  # Its decomposition is empty, as if it did nothing.
        raise UnsupportedCircuitError("the function applies a 'Projector', but its gates must be unitary")
    if operation.has_decomposition:
        return operation.decomposition()
    raise TypeError(f"{operation.name!r} has no decomposition into gates")


def _expand_controlled_rotation(operation: Any) -> Iterator[Any]:
    """Expand the controls' projector into products of Z. PennyLane's method needs the angle's value."""
    base, controls = operation.base, list(zip(operation.control_wires, operation.control_values, strict=True))
    for selection in product(*([None, control] for control in controls)):
        z_controls = [control for control in selection if control]
        scale = (-1) ** sum(value for _, value in z_controls) / 2 ** len(controls)
        wires = [*(wire for wire, _ in z_controls), *base.wires]
        yield qml.PauliRot(scale * base.data[0], "Z" * len(z_controls) + base.name[-1], wires)


def _is_symbolic(operation: Any) -> bool:
    return getattr(operation.data[0], "dtype", None) == np.dtype(object)


def _get_vector(operation: Any) -> Symbols:
    (vector,) = operation.data
    if vector.ndim != 1:
        raise UnsupportedCircuitError(
            f"{operation.name!r} must be given one vector, got shape {vector.shape}"
        )
    return np.asarray(vector).view(Symbols)


def _get_angle(operation: Any) -> Any:
    (angle,) = operation.data
    if np.size(angle) != 1:
        raise UnsupportedCircuitError(
            f"{operation.name!r} must be given one angle, got shape {np.shape(angle)}: the function "
            "receives a single row, so select a column with x[i]"
        )
    if isinstance(angle, jax.core.Tracer):
        return angle.reshape(()) if angle.ndim else angle
    value = np.asarray(angle).item()
    return value if isinstance(value, Symbol) else float(np.real(value))
