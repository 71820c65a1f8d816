"""Read PennyLane's and Qiskit's observables as sums of Pauli products."""

import sys
from collections.abc import Sequence
from typing import Any, TypedDict

from qverdict.circuits.measurement import MAX_MATRIX_QUBITS, Interface, Measurement, Observable


class LabelledObservable(TypedDict):
    """An observable on wire labels, as plain data. A saved model holds its ``readout`` in this form."""

    terms: tuple[tuple[float, tuple[tuple[Any, str], ...]], ...]
    width: int | None
    """The number of qubits of a Qiskit operator, which must match the circuit."""


def is_library_instance(value: Any, module: str, class_name: str) -> bool:
    """Test for a class without importing its library, since an instance exists only once that is loaded."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def is_observable(value: Any) -> bool:
    """Return whether ``value`` is a PennyLane operator, a ``SparsePauliOp`` or a ``Pauli``."""
    is_qiskit = any(
        is_library_instance(value, "qiskit.quantum_info", name) for name in ("SparsePauliOp", "Pauli")
    )
    return is_qiskit or is_library_instance(value, "pennylane.operation", "Operator")


def read_observable(observable: Any) -> LabelledObservable:
    """Return the Pauli products of a value that :func:`is_observable` accepts."""
    if is_library_instance(observable, "pennylane.operation", "Operator"):
        terms, width = _read_pennylane_terms(observable), None
    else:
        from qiskit.quantum_info import SparsePauliOp

        sparse_terms = SparsePauliOp(observable).to_sparse_list()
        terms = [(value, tuple(zip(qubits, letters, strict=True))) for letters, qubits, value in sparse_terms]
        width = observable.num_qubits
    try:
        coefficients = [complex(coefficient) for coefficient, _ in terms]
    except TypeError as error:
        raise ValueError(f"an observable's coefficients must be numbers, got {observable}") from error
    if not all(abs(value.imag) < 1e-12 and abs(value.real) < float("inf") for value in coefficients):
        raise ValueError(f"an observable must be Hermitian and finite, got {observable}")
    products = [paulis for _, paulis in terms]
    return {
        "terms": tuple(zip([value.real for value in coefficients], products, strict=True)),
        "width": width,
    }


def _read_pennylane_terms(observable: Any) -> list[tuple[Any, tuple[tuple[Any, str], ...]]]:
    import pennylane as qml

    sentence = observable.pauli_rep
    if sentence is None:
        wires = observable.wires
        if len(wires) > MAX_MATRIX_QUBITS:
            raise ValueError(
                f"an observable without a Pauli representation may have at most {MAX_MATRIX_QUBITS} wires, "
                f"got {observable.name} on {len(wires)}"
            )
        sentence = qml.pauli_decompose(qml.matrix(observable, wire_order=wires), wire_order=wires, pauli=True)
    return [(coefficient, tuple(word.items())) for word, coefficient in sentence.items()]


def find_qubits(labels: Sequence[Any], wires: Sequence[Any]) -> tuple[int, ...]:
    """Return the index of each label among ``wires``."""
    for label in labels:
        if label not in wires:
            raise ValueError(f"the measured wire {label!r} is not among the circuit's wires {list(wires)}")
    return tuple(wires.index(label) for label in labels)


def index_wires(observable: LabelledObservable, wires: Sequence[Any]) -> Observable:
    """Replace the wire labels by their indices among ``wires``."""
    terms = []
    for coefficient, paulis in observable["terms"]:
        qubits = find_qubits([label for label, _ in paulis], wires)
        terms.append((coefficient, tuple(zip(qubits, [letter for _, letter in paulis], strict=True))))
    return tuple(terms)


def read_readout(readout: Any, interface: Interface, n_qubits: int) -> Measurement:
    """Return the measurement of one observable, or of a list of them, on a circuit."""
    is_scalar = not isinstance(readout, list | tuple)
    observables = []
    for item in [readout] if is_scalar or not readout else readout:
        if is_observable(item):
            item = read_observable(item)
        elif not (isinstance(item, dict) and item.keys() == {"terms", "width"}):
            raise ValueError(
                "readout must be a name, a PennyLane observable, a SparsePauliOp or a list of them, "
                f"got {item!r}"
            )
        registers = interface.registers or {n_qubits: tuple(range(n_qubits))}
        if item["width"] is None:
            wires = interface.wires or tuple(range(n_qubits))
        elif item["width"] in registers:
            wires = registers[item["width"]]
        else:
            raise ValueError(f"readout acts on {item['width']} qubits, but the circuit has {min(registers)}")
        observables.append(index_wires(item, wires))
    return Measurement(tuple(observables), is_scalar=is_scalar)
