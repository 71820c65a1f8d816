"""Simulate a batch of rows, and differentiate it by the adjoint method (Jones and Gacon, arXiv:2009.02823).

For a loss L and a state s, the adjoint is a = dL/d conj(s). A rotation exp(-i t P / 2) then has the gradient
dL/dt = Im <a| P |s>. The backward pass undoes each stage on both, so that no intermediate state is stored.
"""

from qverdict.compiled import subroutine
from qverdict.simulation.rotations import (
    apply_rotations,
    backpropagate_runs,
    conjugate,
    prepare_runs,
    undo_rotations,
)
from qverdict.simulation.simd import (
    Pointer,
    Vector,
    advance_pointer,
    broadcast,
    get_complex_vectors,
    get_real_vectors,
    make_complex,
)
from qverdict.simulation.stages import Z_AXIS, Plan, Record, Workspace


@subroutine
def get_state(workspace: Workspace, component: int, block: int) -> Pointer:
    """Return the amplitudes of one component for one block of rows."""
    return advance_pointer(get_complex_vectors(workspace.states, 0), workspace.offsets[component, block])


@subroutine
def get_adjoint(workspace: Workspace, component: int, block: int) -> Pointer:
    """Return the adjoint of that state."""
    return advance_pointer(get_complex_vectors(workspace.adjoints, 0), workspace.offsets[component, block])


@subroutine
def run_forward(plan: Plan, workspace: Workspace) -> None:
    """Compute the states from the workspace's angles, each up to a global phase."""
    prepare_runs(plan, workspace)
    for stage in plan.stages:
        if stage.is_first:
            _prepare_product_states(plan, workspace, stage)
        else:
            _apply_stage(plan, workspace, stage)


@subroutine
def run_backward(plan: Plan, workspace: Workspace) -> None:
    """Compute ``angle_gradients`` from the states and their adjoints, which are both overwritten.

    The gradient of an angle that all rows share is the sum of the lanes of its first block.
    """
    for slot in range(len(plan.slot_varies)):
        for block in range(workspace.block_count if plan.slot_varies[slot] else 1):
            get_real_vectors(workspace.angle_gradients, slot)[block] = broadcast(0.0)
    for index in range(len(plan.stages) - 1, -1, -1):
        stage = plan.stages[index]
        if stage.is_first and stage.is_trainable:
            _undo_product_states(plan, workspace, stage)
        elif stage.is_trainable:
            _undo_stage(plan, workspace, stage)
    backpropagate_runs(plan, workspace)


@subroutine
def _get_factors(plan: Plan, workspace: Workspace, run: int, block: int) -> Pointer:
    return advance_pointer(get_complex_vectors(workspace.factors, run), 2 * block * plan.runs[run].varies)


@subroutine
def _prepare_product_states(plan: Plan, workspace: Workspace, stage: Record) -> None:
    for block in range(workspace.block_count):
        state = get_state(workspace, stage.component, block)
        factors = _get_factors(plan, workspace, stage.first_run, block)
        state[0], state[1] = factors[0], factors[1]
        for bit in range(1, stage.qubit_count):
            factors = _get_factors(plan, workspace, stage.first_run + bit, block)
            a, b, size = factors[0], factors[1], 1 << bit
            for index in range(size):
                amplitude = state[index]
                state[index], state[size + index] = a * amplitude, b * amplitude


@subroutine
def _undo_product_states(plan: Plan, workspace: Workspace, stage: Record) -> None:
    """Contract one qubit at a time with its own state, which halves the amplitudes that remain."""
    for block in range(workspace.block_count):
        state = get_state(workspace, stage.component, block)
        adjoint = get_adjoint(workspace, stage.component, block)
        for bit in range(stage.qubit_count - 1, -1, -1):
            run, size = stage.first_run + bit, 1 << bit
            factors = _get_factors(plan, workspace, run, block)
            a, b = factors[0], factors[1]
            overlap_0 = overlap_1 = make_complex(0.0, 0.0)
            for index in range(size):
                remainder = conjugate(a) * state[index] + conjugate(b) * state[size + index]
                adjoint_0, adjoint_1 = adjoint[index], adjoint[size + index]
                overlap_0 += conjugate(adjoint_0) * remainder
                overlap_1 += conjugate(adjoint_1) * remainder
                state[index] = remainder
                adjoint[index] = conjugate(a) * adjoint_0 + conjugate(b) * adjoint_1
            gradients = get_real_vectors(workspace.generator_gradients, run)
            start = 3 * block * plan.runs[run].varies
            gradients[start] += (overlap_0 * b + overlap_1 * a).imag
            gradients[start + 1] += (overlap_1 * a - overlap_0 * b).real
            gradients[start + 2] += (overlap_0 * a - overlap_1 * b).imag


@subroutine
def _apply_stage(plan: Plan, workspace: Workspace, stage: Record) -> None:
    sources, diagonal = workspace.sources, get_complex_vectors(workspace.diagonals, 0)
    _fill_sources(plan, workspace, stage)
    for block in range(workspace.block_count):
        if block == 0 or stage.diagonal_varies:
            scale = broadcast(1.0)
            for run in range(stage.first_run, stage.first_run + stage.qubit_count):
                scale *= get_real_vectors(workspace.scales, run)[block * plan.runs[run].varies]
            _fill_diagonal(plan, workspace, stage, block, scale)
        state = get_state(workspace, stage.component, block)
        _swap_with_spare(workspace, stage.component, block)
        result = get_state(workspace, stage.component, block)
        for index in range(1 << stage.qubit_count):
            result[index] = diagonal[index] * state[sources[index]]
        apply_rotations(plan, workspace, stage, block, result)


@subroutine
def _undo_stage(plan: Plan, workspace: Workspace, stage: Record) -> None:
    sources, diagonal = workspace.sources, get_complex_vectors(workspace.diagonals, 0)
    phase_gradients = get_real_vectors(workspace.phase_gradients, 0)
    size = 1 << stage.qubit_count
    _fill_sources(plan, workspace, stage)
    for block in range(workspace.block_count):
        state = get_state(workspace, stage.component, block)
        adjoint = get_adjoint(workspace, stage.component, block)
        undo_rotations(plan, workspace, stage, block, state, adjoint)
        if not stage.input_is_trainable:
            continue
        if block == 0 or stage.diagonal_varies:
            _fill_diagonal(plan, workspace, stage, block, broadcast(1.0))
        if block == 0 or stage.input_varies:
            for index in range(size):
                phase_gradients[index] = broadcast(0.0)
        _swap_with_spare(workspace, stage.component, block)
        input_state = get_state(workspace, stage.component, block)
        input_adjoint = get_adjoint(workspace, stage.component, block)
        for index in range(size):
            source, inverse = sources[index], conjugate(diagonal[index])
            amplitude, adjoint_amplitude = inverse * state[index], inverse * adjoint[index]
            input_state[source], input_adjoint[source] = amplitude, adjoint_amplitude
            phase_gradients[source] += (conjugate(adjoint_amplitude) * amplitude).imag
        if block == workspace.block_count - 1 or stage.input_varies:
            _accumulate_z_gradients(plan, workspace, stage, block)


@subroutine
def _swap_with_spare(workspace: Workspace, component: int, block: int) -> None:
    offsets, spare = workspace.offsets, workspace.block_count
    offsets[component, block], offsets[component, spare] = (
        offsets[component, spare],
        offsets[component, block],
    )


@subroutine
def _fill_sources(plan: Plan, workspace: Workspace, stage: Record) -> None:
    """Tabulate the permutation of the CX gates: amplitude ``index`` comes from ``sources[index]``."""
    for bit in range(stage.qubit_count):
        source_bit, size = plan.source_bits[stage.first_run + bit], 1 << bit
        lower, upper = workspace.sources[:size], workspace.sources[size : 2 * size]
        for index in range(size):
            upper[index] = lower[index] ^ source_bit


@subroutine
def _extend_diagonal(diagonal: Pointer, bit: int, factor: Vector) -> None:
    """Extend a diagonal over the lower bits by diag(1, factor) on ``bit``."""
    size = 1 << bit
    for index in range(size):
        diagonal[size + index] = factor * diagonal[index]


@subroutine
def _fill_diagonal(plan: Plan, workspace: Workspace, stage: Record, block: int, scale: Vector) -> None:
    """Tabulate ``scale`` times the stage's diagonal gates, in the order after its CX gates."""
    diagonal = get_complex_vectors(workspace.diagonals, 0)
    input_diagonal = get_complex_vectors(workspace.diagonals, 1)
    diagonal[0] = make_complex(scale, 0.0)
    input_diagonal[0] = make_complex(1.0, 0.0)
    position = stage.phase_start
    for bit in range(stage.qubit_count):
        run = stage.first_run + bit
        _extend_diagonal(diagonal, bit, _get_factors(plan, workspace, run, block)[0])
        input_run = run - stage.qubit_count
        after = _get_factors(plan, workspace, input_run, block)[1]
        _extend_diagonal(
            input_diagonal, bit, make_complex(1.0, 0.0) if plan.runs[input_run].is_first else after
        )
        # A Z...Z rotation is applied as soon as the table covers its highest bit.
        while position < stage.phase_stop and plan.phases[position].mask < 2 << bit:
            mask, slot = plan.phases[position].mask, plan.phases[position].slot
            cos = get_real_vectors(workspace.cosines, slot)[block * plan.slot_varies[slot]]
            sin = get_real_vectors(workspace.sines, slot)[block * plan.slot_varies[slot]]
            for index in range(2 << bit):
                input_diagonal[index] *= conjugate(make_complex(cos, plan.parity_signs[index & mask] * sin))
            position += 1
    for index in range(1 << stage.qubit_count):
        diagonal[index] *= input_diagonal[workspace.sources[index]]


@subroutine
def _accumulate_z_gradients(plan: Plan, workspace: Workspace, stage: Record, block: int) -> None:
    """Reduce the gradients of the basis states' phases to those of the stage's input gates, bit by bit."""
    phase_gradients = get_real_vectors(workspace.phase_gradients, 0)
    position = stage.phase_stop - 1
    for bit in range(stage.qubit_count - 1, -1, -1):
        size = 1 << bit
        while position >= stage.phase_start and plan.phases[position].mask >= size:
            mask, slot = plan.phases[position].mask, plan.phases[position].slot
            total = broadcast(0.0)
            for index in range(2 * size if plan.phases[position].is_trainable else 0):
                total += plan.parity_signs[index & mask] * phase_gradients[index]
            get_real_vectors(workspace.angle_gradients, slot)[block * plan.slot_varies[slot]] += total
            position -= 1
        total = broadcast(0.0)
        for index in range(size):
            gradient_0, gradient_1 = phase_gradients[index], phase_gradients[size + index]
            total += gradient_0 - gradient_1
            phase_gradients[index] = gradient_0 + gradient_1
        run = stage.first_run - stage.qubit_count + bit
        if not plan.runs[run].is_first:
            gradients = get_real_vectors(workspace.generator_gradients, run)
            gradients[3 * block * plan.runs[run].varies + Z_AXIS] += total
