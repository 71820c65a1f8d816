"""Lay a gate program out as the tables that the training engine runs, and allocate its buffers.

A *component* is a group of qubits with a state of its own: one that no gate and no measured Pauli product
connects to other qubits, or the light cone of one such product. A circuit without entanglement has one
component for each qubit, and costs time linear in their number.

A *run* is the product of consecutive one-qubit gates on a qubit. The first *stage* of a component prepares
the product state of its first runs. Each later run is factored as RZ RY RZ, so that a later stage is one
diagonal gate (all RZ factors and Z...Z rotations), one permutation (all CX gates) and real RY rotations.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import batched
from math import pi
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qverdict.arrays import Floats, Integers
from qverdict.circuits.gates import Circuit, Gate, check_column_count
from qverdict.circuits.rewriting import convert_to_z_rotations, fold_ladders, keep_light_cone
from qverdict.simulation.program import Layer, Program, compile_circuit, find_source
from qverdict.simulation.simd import allocate_vectors, count_blocks

type Records = NDArray[Any]
type Record = Any
type Qubits = tuple[int, ...]
X_AXIS, Y_AXIS, Z_AXIS = range(3)
_AXES = {"rx": X_AXIS, "ry": Y_AXIS, "rz": Z_AXIS}


def define_record(*fields: str) -> np.dtype[Any]:
    """Return a structured data type of integer fields."""
    return np.dtype([(field, np.intp) for field in fields], align=True)


ROTATION = define_record("axis", "slot")
"""A one-qubit gate. A slot is a row of the angles: the map's columns come first, then the constants."""
RUN = define_record("start", "stop", "varies", "is_trainable", "is_first")
"""A range of rotations. ``varies`` is 1 if an angle differs between rows. If it is 0, only the first
block of rows is computed, so ``block * varies`` is the index of a block's values."""
PHASE = define_record("mask", "slot", "is_trainable")
"""A Z...Z rotation on the bits of ``mask``."""
PAIR = define_record("low_bit", "high_bit")
"""Two qubits that one pass over the state rotates."""
STAGE = define_record(
    *("component", "qubit_count", "is_first", "first_run", "phase_start", "phase_stop"),
    *("pair_start", "pair_stop", "diagonal_varies", "input_varies", "input_is_trainable", "is_trainable"),
)
"""The run of bit k is ``first_run + k``. The input of a stage is the previous stage's runs, with the
Z...Z rotations after them; ``input_is_trainable`` also counts all earlier gates, and
``is_trainable`` the stage's own runs as well."""


class Plan(NamedTuple):
    """A circuit as tables."""

    stages: Records
    runs: Records
    rotations: Records
    phases: Records
    pairs: Records
    source_bits: Integers
    """For each run's bit, the index that its stage's CX gates send to that bit. The map is linear in XOR."""
    slot_varies: Integers
    constants: Floats
    sizes: Integers
    """The number of amplitudes of each component."""
    parity_signs: Floats
    """For each index, -1 to the power of its number of set bits."""


class Workspace(NamedTuple):
    """The buffers for one batch, whose amplitude storage does not depend on the circuit's depth."""

    block_count: int
    angles: Floats
    """Indexed [slot, row], like ``angle_gradients``, and the cosines and sines of the half angles."""
    angle_gradients: Floats
    cosines: Floats
    sines: Floats
    factors: Floats
    """For each run and block, two complex vectors: the amplitudes of a first run, else the RZ factors."""
    tangents: Floats
    scales: Floats
    """A run's RY factor is ``scale * [[1, -tangent], [tangent, 1]]``."""
    generator_gradients: Floats
    """For each run and block, the gradients with respect to rotations about X, Y and Z."""
    states: Floats
    adjoints: Floats
    offsets: Integers
    """Where each [component, block] starts in ``states`` and ``adjoints``. The last block is a spare."""
    diagonals: Floats
    phase_gradients: Floats
    sources: Integers


class _Component(NamedTuple):
    """Some qubits of a program, with the supports that are measured on them."""

    program: Program
    qubits: Qubits
    supports: list[Qubits]


class _PlanBuilder:
    """Collects the records of a plan, one component at a time."""

    def __init__(self, column_varies: Sequence[bool], column_is_trainable: Sequence[bool]) -> None:
        self.column_varies = column_varies
        self.column_is_trainable = column_is_trainable
        self.constants: dict[float, int] = {}
        self.stages: list[tuple[int, ...]] = []
        self.runs: list[tuple[int, ...]] = []
        self.rotations: list[tuple[int, ...]] = []
        self.phases: list[tuple[int, ...]] = []
        self.pairs: list[tuple[int, ...]] = []
        self.source_bits: list[int] = []
        self.sizes: list[int] = []

    def add_component(self, qubits: Qubits, layers: list[Layer], needs_phases: bool) -> None:
        """Append the stages of ``qubits``, of which the first is the most significant bit."""
        bits = {qubit: 1 << index for index, qubit in enumerate(reversed(qubits))}
        layers = [layer.restrict(list(bits)) for layer in layers]
        while len(layers) > 1 and not any([*layers[-1].rotations, layers[-1].phases, layers[-1].cnot_gates]):
            layers.pop()
        empty_layer = Layer([[] for _ in qubits], [], [])
        if layers[-1].cnot_gates or (needs_phases and (layers[-1].phases or len(layers) > 1)):
            layers.append(empty_layer)
        input_is_trainable = False
        for index, (previous, layer) in enumerate(zip([empty_layer, *layers], layers, strict=False)):
            is_first = index == 0
            run_gates = [gate for run in layer.rotations for gate in run]
            input_gates = [gate for run in [*previous.rotations, previous.phases] for gate in run]
            input_is_trainable |= self._is_trainable(input_gates)
            # The first stage applies its runs whole, and leaves no RZ factor to the next diagonal.
            input_varies = self._varies(previous.phases if index == 1 else input_gates)
            diagonal_varies = input_varies or self._varies(run_gates)
            is_trainable = input_is_trainable or self._is_trainable(run_gates)
            location = len(self.sizes), len(qubits), is_first, len(self.runs)
            ranges = *self._add_phases(previous.phases, bits), *self._add_pairs(layer.rotations)
            flags = diagonal_varies, input_varies, input_is_trainable, is_trainable
            self.stages.append(location + ranges + flags)
            for run, bit in zip(layer.rotations, bits.values(), strict=True):
                self._add_run(run, is_first)
                self.source_bits.append(find_source(bit, previous.cnot_gates, bits))
        self.sizes.append(2 ** len(qubits))

    def build(self) -> Plan:
        """Return the tables."""
        indices = np.arange(max(self.sizes, default=1))
        return Plan(
            stages=np.array(self.stages, STAGE),
            runs=np.array(self.runs, RUN),
            rotations=np.array(self.rotations, ROTATION),
            phases=np.array(self.phases, PHASE),
            pairs=np.array(self.pairs, PAIR),
            source_bits=np.array(self.source_bits, np.intp),
            slot_varies=np.array([*self.column_varies, *[False] * len(self.constants)], np.intp),
            constants=np.array(list(self.constants), np.float64),
            sizes=np.array(self.sizes, np.intp),
            parity_signs=(-1.0) ** np.bitwise_count(indices),
        )

    def _add_run(self, gates: list[Gate], is_first: bool) -> None:
        start = len(self.rotations)
        self.rotations += [(_AXES[gate.name], self._get_slot(gate)) for gate in _simplify_run(gates)]
        stop = len(self.rotations)
        self.runs.append((start, stop, self._varies(gates), self._is_trainable(gates), is_first))

    def _add_phases(self, gates: list[Gate], bits: dict[int, int]) -> tuple[int, int]:
        start = len(self.phases)
        masks = [sum(bits[qubit] for qubit in gate.qubits) for gate in gates]
        self.phases += sorted(
            (mask, self._get_slot(gate), self._is_trainable([gate]))
            for mask, gate in zip(masks, gates, strict=True)
        )
        return start, len(self.phases)

    def _add_pairs(self, runs: list[list[Gate]]) -> tuple[int, int]:
        """Pair the bits whose runs are not diagonal. An odd one has ``low_bit == high_bit``."""
        start = len(self.pairs)
        active_bits = [bit for bit, run in enumerate(runs) if any(gate.name != "rz" for gate in run)]
        self.pairs += [(pair[0], pair[-1]) for pair in batched(active_bits, 2, strict=False)]
        return start, len(self.pairs)

    def _get_slot(self, gate: Gate) -> int:
        if gate.column is not None:
            return gate.column
        return self.constants.setdefault(gate.constant, len(self.column_varies) + len(self.constants))

    def _varies(self, gates: list[Gate]) -> bool:
        return any(gate.column is not None and self.column_varies[gate.column] for gate in gates)

    def _is_trainable(self, gates: list[Gate]) -> bool:
        return any(gate.column is not None and self.column_is_trainable[gate.column] for gate in gates)


def _simplify_run(gates: list[Gate]) -> list[Gate]:
    """Write H as two rotations, and merge consecutive constant rotations about one axis."""
    merged: list[Gate] = []
    for gate in gates:
        parts = [gate]
        if gate.name == "h":
            parts = [Gate("rz", gate.qubits, constant=pi), Gate("ry", gate.qubits, constant=pi / 2)]
        for part in parts:
            if merged and part.name == merged[-1].name and part.column is merged[-1].column is None:
                part = part._replace(constant=part.constant + merged.pop().constant)
            merged.append(part)
    return merged


class PlannedCircuit(NamedTuple):
    """A plan, with the qubits that its components stand for."""

    plan: Plan
    components: list[Qubits]
    component_indices: dict[Qubits, int]
    """For each support, the component on which it is measured."""


@lru_cache(maxsize=64)
def plan_circuit(
    circuit: Circuit,
    column_varies: tuple[bool, ...],
    column_is_trainable: tuple[bool, ...],
    supports: tuple[Qubits, ...] | None,
    needs_phases: bool,
) -> PlannedCircuit:
    """Return the tables for a circuit.

    ``supports`` holds the qubits of each measured Pauli product. With None, the states are planned for
    overlaps between rows. Without ``needs_phases``, the measured operators must be diagonal.
    """
    check_column_count(circuit.validate().gates, len(column_varies))
    if supports is None:
        program = compile_circuit(circuit, overlap_only=True, carry_cnots=False)
        parts = [_Component(program, qubits, []) for qubits in program.blocks]
    else:
        parts = _choose_light_cones(circuit, list(dict.fromkeys(filter(None, supports))), needs_phases)
    builder = _PlanBuilder(column_varies, column_is_trainable)
    component_indices: dict[Qubits, int] = {}
    for index, (program, qubits, own_supports) in enumerate(parts):
        builder.add_component(qubits, program.layers, needs_phases)
        component_indices |= dict.fromkeys(own_supports, index)
    return PlannedCircuit(builder.build(), [part.qubits for part in parts], component_indices)


def _choose_light_cones(circuit: Circuit, supports: list[Qubits], needs_phases: bool) -> list[_Component]:
    """Give each support a state of its own, if that takes no more amplitudes than states for all of them.

    That is so for a wide, shallow circuit, in which each measured qubit depends only on its neighbours.
    """
    gates = fold_ladders(convert_to_z_rotations(circuit.gates))

    def find_components(measured: list[Qubits]) -> Iterator[_Component]:
        axes = dict.fromkeys(set().union(*measured), "any" if needs_phases else "z")
        cone = Circuit(circuit.n_qubits, tuple(keep_light_cone(gates, axes)))
        program = compile_circuit(cone, carry_cnots=False)
        for qubits in program.find_components(measured):
            yield _Component(program, qubits, [support for support in measured if support[0] in qubits])

    shared = list(find_components(supports))
    separate: list[_Component] = []
    for support in supports:
        separate += find_components([support])
        if _count_amplitudes(separate) > _count_amplitudes(shared):
            return shared
    return separate


def _count_amplitudes(components: list[_Component]) -> int:
    return sum(2 ** len(component.qubits) for component in components)


def allocate_workspace(plan: Plan, row_count: int) -> Workspace:
    """Return the buffers for batches of ``row_count`` rows."""
    block_count = count_blocks(row_count)
    slot_count = len(plan.slot_varies)
    run_count = len(plan.runs)
    max_size = len(plan.parity_signs)
    angles = allocate_vectors(slot_count, block_count)
    angles[slot_count - len(plan.constants) :] = plan.constants[:, None]
    sizes = np.repeat(plan.sizes, block_count + 1)
    # An odd number of padding vectors keeps a state and its adjoint in different cache sets.
    padded_count = 64 * (int(sizes.sum()) // 64 + 1) + 21
    states, adjoints = allocate_vectors(2, padded_count, is_complex=True)
    return Workspace(
        block_count=block_count,
        angles=angles,
        angle_gradients=allocate_vectors(slot_count, block_count),
        cosines=allocate_vectors(slot_count, block_count),
        sines=allocate_vectors(slot_count, block_count),
        factors=allocate_vectors(run_count, 2 * block_count, is_complex=True),
        tangents=allocate_vectors(run_count, block_count),
        scales=allocate_vectors(run_count, block_count),
        generator_gradients=allocate_vectors(run_count, 3 * block_count),
        states=states[None],
        adjoints=adjoints[None],
        offsets=(sizes.cumsum() - sizes).reshape(len(plan.sizes), block_count + 1),
        diagonals=allocate_vectors(2, max_size, is_complex=True),
        phase_gradients=allocate_vectors(1, max_size),
        sources=np.zeros(max_size, np.intp),
    )
