"""Expectation values of a batch's states, and the adjoints from which their gradient starts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits.measurement import Observable
from qverdict.compiled import subroutine
from qverdict.simulation.adjoint import get_adjoint, get_state
from qverdict.simulation.engine import Engine
from qverdict.simulation.rotations import conjugate
from qverdict.simulation.simd import broadcast, get_real_vectors, make_complex
from qverdict.simulation.stages import Plan, Records, Workspace, define_record

OPERATOR = define_record("output", "component", "flip_mask", "is_imaginary")


class Operator(NamedTuple):
    """A summand of one measured output: a real diagonal on ``qubits``, then X on ``flipped_qubits``.

    It is multiplied by i if ``is_imaginary``. The first qubit is the diagonal's most significant bit.
    """

    output: int
    qubits: tuple[int, ...]
    diagonal: Floats
    flipped_qubits: tuple[int, ...] = ()
    is_imaginary: bool = False


class OperatorTable(NamedTuple):
    """Operators over whole components. Those that differ only in their diagonals are summed."""

    operators: Records
    diagonals: Floats
    offsets: Floats
    """The constant part of each output."""


def convert_observables(observables: Sequence[Observable]) -> Iterator[Operator]:
    """Yield an operator for each Pauli product, using Y = iXZ."""
    for output, observable in enumerate(observables):
        for coefficient, paulis in observable:
            diagonal = np.array([coefficient])
            for _, letter in paulis:
                diagonal = np.outer(diagonal, [1, 1 if letter == "X" else -1]).ravel()
            sign_exponent, is_imaginary = divmod(sum(letter == "Y" for _, letter in paulis), 2)
            qubits = tuple(qubit for qubit, _ in paulis)
            flipped_qubits = tuple(qubit for qubit, letter in paulis if letter != "Z")
            yield Operator(
                output, qubits, (-1) ** sign_exponent * diagonal, flipped_qubits, bool(is_imaginary)
            )


def tabulate_operators(
    operators: Sequence[Operator], output_count: int, engine: Engine, noise: float
) -> OperatorTable:
    """Return the table for states that are replaced by the maximally mixed one with probability ``noise``."""
    indices = np.arange(max(engine.plan.sizes, default=1))
    offsets = np.zeros(output_count)
    diagonals: dict[tuple[int, ...], Floats] = {}
    for output, qubits, diagonal, flipped_qubits, is_imaginary in operators:
        if not flipped_qubits:
            offsets[output] += (noise if qubits else 1) * diagonal.mean()
        if not qubits:
            continue
        component = engine.component_indices[qubits]
        bits = {qubit: bit for bit, qubit in enumerate(reversed(engine.components[component]))}
        local_indices = np.zeros_like(indices)
        for qubit in qubits:
            local_indices = 2 * local_indices + (indices >> bits[qubit]) % 2
        key = output, component, sum(1 << bits[qubit] for qubit in flipped_qubits), is_imaginary
        diagonals[key] = diagonals.get(key, 0.0) + (1 - noise) * diagonal[local_indices]
    table = np.reshape(list(diagonals.values()), (len(diagonals), len(indices)))
    return OperatorTable(np.array(list(diagonals), OPERATOR), table, offsets)


@subroutine
def compute_expectations(table: OperatorTable, plan: Plan, workspace: Workspace, values: Floats) -> None:
    """Fill ``values``, indexed [output, row]."""
    for output, offset in enumerate(table.offsets):
        for block in range(workspace.block_count):
            get_real_vectors(values, output)[block] = broadcast(offset)
    for block in range(workspace.block_count):
        for position, operator in enumerate(table.operators):
            state = get_state(workspace, operator.component, block)
            diagonal, flip_mask = table.diagonals[position], operator.flip_mask
            total = broadcast(0.0)
            for index in range(plan.sizes[operator.component]):
                overlap = conjugate(state[index]) * state[index ^ flip_mask]
                total += diagonal[index] * (overlap.imag if operator.is_imaginary else overlap.real)
            get_real_vectors(values, operator.output)[block] += total


@subroutine
def initialize_adjoints(table: OperatorTable, plan: Plan, workspace: Workspace, gradients: Floats) -> None:
    """Apply the operators to the states, weighted by the loss's ``gradients``, indexed [output, row]."""
    for block in range(workspace.block_count):
        for component, size in enumerate(plan.sizes):
            adjoint = get_adjoint(workspace, component, block)
            for index in range(size):
                adjoint[index] = make_complex(0.0, 0.0)
        for position, operator in enumerate(table.operators):
            state = get_state(workspace, operator.component, block)
            adjoint = get_adjoint(workspace, operator.component, block)
            diagonal, flip_mask = table.diagonals[position], operator.flip_mask
            gradient = get_real_vectors(gradients, operator.output)[block]
            for index in range(plan.sizes[operator.component]):
                term = diagonal[index] * gradient * state[index]
                if operator.is_imaginary:
                    term = make_complex(0.0 - term.imag, term.real)
                adjoint[index ^ flip_mask] += term
