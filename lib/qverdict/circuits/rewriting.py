"""Rewrite a list of gates into a cheaper one that gives the same state, overlaps or measurement."""

from collections.abc import Container, Iterable, Mapping, Sequence
from math import pi

from qverdict.circuits.gates import Gate


def fold_ladders(gates: Sequence[Gate], carry_cnots: bool = False) -> list[Gate]:
    """Commute CX gates past the Z rotations after them: all of them, or only those that then cancel.

    >>> fold_ladders([Gate("cx", (0, 1)), Gate("rz", (1,), column=0), Gate("cx", (0, 1))])
    [Gate(name='rz', qubits=(0, 1), column=0, constant=0.0)]
    """
    folded, cancelled = _commute_cnots(gates, range(len(gates)))
    return folded if carry_cnots else _commute_cnots(gates, cancelled)[0]


def _commute_cnots(gates: Sequence[Gate], movable: Container[int]) -> tuple[list[Gate], set[int]]:
    """Return the new gates, and the indices of the CX gates that cancelled."""
    folded: list[Gate] = []
    pending: list[int] = []
    cancelled: set[int] = set()
    for index, gate in enumerate(gates):
        qubits = set(gate.qubits)
        if gate.name == "rz":
            for control, target in (gates[each].qubits for each in reversed(pending)):
                if target in qubits:
                    qubits ^= {control}
            folded.append(gate._replace(qubits=tuple(sorted(qubits))))
            continue
        predecessors = _find_predecessors(gates, pending, qubits)
        if gate.name != "cx" or index not in movable:
            folded += [*(gates[each] for each in predecessors), gate]
            pending = [each for each in pending if each not in predecessors]
        elif predecessors and gates[predecessors[-1]] == gate:
            pending.remove(predecessors[-1])
            cancelled |= {predecessors[-1], index}
        else:
            pending.append(index)
    return folded + [gates[each] for each in pending], cancelled


def _find_predecessors(gates: Sequence[Gate], indices: Sequence[int], qubits: set[int]) -> list[int]:
    """Return those of ``indices`` whose gates must run before any later gate on ``qubits``."""
    predecessors = []
    for index in reversed(indices):
        if qubits.intersection(gates[index].qubits):
            qubits = qubits.union(gates[index].qubits)
            predecessors.append(index)
    return predecessors[::-1]


def convert_to_z_rotations(gates: Iterable[Gate]) -> list[Gate]:
    """Write CZ, and the CX, RY, CX of a controlled rotation, with one ZZ rotation each."""
    converted: list[Gate] = []
    for gate in gates:
        target = gate.qubits[1:]
        if gate.name == "cz":
            converted += [Gate("rz", (qubit,), constant=pi / 2) for qubit in gate.qubits]
            converted.append(Gate("rz", gate.qubits, constant=-pi / 2))
        elif gate.name == "cx" and [each[:2] for each in converted[-2:]] == [gate[:2], ("ry", target)]:
            converted[-2:] = [
                Gate("rx", target, constant=pi / 2),
                converted[-1]._replace(name="rz", qubits=gate.qubits),
                Gate("rx", target, constant=-pi / 2),
            ]
        else:
            converted.append(gate)
    return converted


def drop_closing_constants(gates: Sequence[Gate]) -> list[Gate]:
    """Remove the last gates that are the same for every row, since they cancel in any overlap."""
    kept = []
    blocked_qubits: set[int] = set()
    for gate in reversed(gates):
        if gate.column is not None or blocked_qubits.intersection(gate.qubits):
            kept.append(gate)
            blocked_qubits.update(gate.qubits)
    return kept[::-1]


def keep_light_cone(gates: Sequence[Gate], measured_axes: Mapping[int, str]) -> list[Gate]:
    """Remove the gates that commute with an observable and with the kept gates after them.

    ``measured_axes`` holds "z" for each qubit on which the observable is diagonal, or else "any".

    >>> ring = [Gate("cz", (0, 1)), Gate("cz", (1, 2)), Gate("cz", (2, 0))]
    >>> [gate.qubits for gate in keep_light_cone([*ring, Gate("h", (0,)), *ring], {0: "z"})]
    [(0, 1), (2, 0), (0,)]
    """
    qubit_axes = dict(measured_axes)
    kept = []
    for gate in reversed(gates):
        axes = {"cx": ["z", "x"], "h": ["any"]}.get(gate.name, [gate.name[-1]] * len(gate.qubits))
        merged_axes = {
            qubit: axis if qubit_axes.get(qubit, axis) == axis else "any"
            for qubit, axis in zip(gate.qubits, axes, strict=True)
        }
        if any(axis == "any" and qubit in qubit_axes for qubit, axis in merged_axes.items()):
            kept.append(gate)
            qubit_axes |= merged_axes
    return kept[::-1]
