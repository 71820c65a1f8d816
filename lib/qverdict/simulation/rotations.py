"""One-qubit gates in the training engine: multiply out each run, apply it, and differentiate it.

The passes that apply and undo the RY factors, two qubits at a time, take most of a training step.
"""

from qverdict.compiled import subroutine
from qverdict.simulation.program import compute_half_angle
from qverdict.simulation.simd import (
    Pointer,
    Vector,
    advance_pointer,
    broadcast,
    get_complex_vectors,
    get_real_vectors,
    make_complex,
    select_less,
    sqrt,
)
from qverdict.simulation.stages import X_AXIS, Y_AXIS, Plan, Record, Workspace

MIN_SCALE = 1e-14
"""Bounds the tangent of a rotation by pi. Its 20th power, for 20 qubits in a stage, is a normal float."""
FORWARD_TILE_BITS = 8
"""2^8 amplitudes take 16 KiB. The forward pass is bound by memory, so its tiles fit the level 1 cache."""
BACKWARD_TILE_BITS = 10
"""The backward pass is bound by arithmetic if a tile and its adjoint fit the level 2 cache."""


@subroutine
def conjugate(value: Vector) -> Vector:
    """Return the complex conjugate."""
    return make_complex(value.real, 0.0 - value.imag)


@subroutine
def _split_polar(value: Vector) -> tuple[Vector, Vector]:
    """Return the magnitude and the unit phase factor, which is 1 for a value of zero."""
    magnitude = sqrt(value.real * value.real + value.imag * value.imag)
    inverse = 1.0 / magnitude
    real = select_less(magnitude, 1e-100, 1.0, value.real * inverse)
    imag = select_less(magnitude, 1e-100, 0.0, value.imag * inverse)
    return magnitude, make_complex(real, imag)


@subroutine
def prepare_runs(plan: Plan, workspace: Workspace) -> None:
    """Fill the workspace's ``factors``, ``tangents`` and ``scales`` from its ``angles``."""
    for slot in range(len(plan.slot_varies)):
        angles = get_real_vectors(workspace.angles, slot)
        cosines = get_real_vectors(workspace.cosines, slot)
        sines = get_real_vectors(workspace.sines, slot)
        for block in range(workspace.block_count if plan.slot_varies[slot] else 1):
            cosines[block], sines[block] = compute_half_angle(angles[block])

    for index, run in enumerate(plan.runs):
        factors = get_complex_vectors(workspace.factors, index)
        block_count = workspace.block_count if run.varies else 1
        # A run's matrix is [[a, -conj(b)], [b, conj(a)]].
        for block in range(block_count):
            factors[2 * block] = make_complex(1.0, 0.0)
            factors[2 * block + 1] = make_complex(0.0, 0.0)
        for gate in plan.rotations[run.start : run.stop]:
            axis, varies = gate.axis, plan.slot_varies[gate.slot]
            cosines = get_real_vectors(workspace.cosines, gate.slot)
            sines = get_real_vectors(workspace.sines, gate.slot)
            for block in range(block_count):
                a, b = factors[2 * block], factors[2 * block + 1]
                cos, sin = cosines[block * varies], sines[block * varies]
                if axis == X_AXIS:
                    a, b = cos * a - make_complex(0.0, sin) * b, cos * b - make_complex(0.0, sin) * a
                elif axis == Y_AXIS:
                    a, b = cos * a - sin * b, cos * b + sin * a
                else:
                    a, b = conjugate(make_complex(cos, sin)) * a, make_complex(cos, sin) * b
                factors[2 * block], factors[2 * block + 1] = a, b
        if run.is_first:
            continue
        for block in range(block_count):
            cos, a_phase = _split_polar(factors[2 * block])
            sin, b_phase = _split_polar(factors[2 * block + 1])
            scale = select_less(cos, MIN_SCALE, MIN_SCALE, cos)
            get_real_vectors(workspace.scales, index)[block] = scale
            get_real_vectors(workspace.tangents, index)[block] = sin / scale
            # Up to a global phase, the matrix is diag(1, after) RY diag(1, before).
            factors[2 * block] = conjugate(a_phase * b_phase)
            factors[2 * block + 1] = conjugate(a_phase) * b_phase


@subroutine
def backpropagate_runs(plan: Plan, workspace: Workspace) -> None:
    """Add each run's ``generator_gradients`` to the ``angle_gradients`` of its gates, and reset them to 0.

    The three gradients transform as a Bloch vector, so undoing a gate rotates them about its axis.
    """
    for index, run in enumerate(plan.runs):
        gradients = get_real_vectors(workspace.generator_gradients, index)
        block_count = workspace.block_count if run.varies else 1
        if not run.is_first:  # X and Y were read before the last RZ factor.
            for block in range(block_count):
                after = get_complex_vectors(workspace.factors, index)[2 * block + 1]
                rotated = after * make_complex(gradients[3 * block], gradients[3 * block + 1])
                gradients[3 * block], gradients[3 * block + 1] = rotated.real, rotated.imag
        for position in range(run.stop - 1, run.start - 1 if run.is_trainable else run.stop, -1):
            axis, slot = plan.rotations[position].axis, plan.rotations[position].slot
            varies = plan.slot_varies[slot]
            first, second = (axis + 1) % 3, (axis + 2) % 3
            cosines = get_real_vectors(workspace.cosines, slot)
            sines = get_real_vectors(workspace.sines, slot)
            angle_gradients = get_real_vectors(workspace.angle_gradients, slot)
            for block in range(block_count):
                angle_gradients[block * varies] += gradients[3 * block + axis]
                half = make_complex(cosines[block * varies], 0.0 - sines[block * varies])
                rotated = (
                    half * half * make_complex(gradients[3 * block + first], gradients[3 * block + second])
                )
                gradients[3 * block + first], gradients[3 * block + second] = rotated.real, rotated.imag
        for position in range(3 * block_count):
            gradients[position] = broadcast(0.0)


@subroutine
def apply_rotations(plan: Plan, workspace: Workspace, stage: Record, block: int, state: Pointer) -> None:
    """Apply the stage's RY factors without their scales, which its diagonal holds."""
    start = stage.pair_start
    while start < stage.pair_stop:
        stop, tile_size = _get_tile(plan, stage, start, FORWARD_TILE_BITS)
        for offset in range(0, 1 << stage.qubit_count, tile_size):
            tile = advance_pointer(state, offset)
            for pair in plan.pairs[start:stop]:
                low_tangent, _ = _get_rotation(plan, workspace, stage.first_run + pair.low_bit, block)
                high_tangent, _ = _get_rotation(plan, workspace, stage.first_run + pair.high_bit, block)
                low, high = 1 << pair.low_bit, 1 << pair.high_bit
                index = 0
                while index < tile_size and low == high:
                    tile[index], tile[index + low] = _apply_shear(tile[index], tile[index + low], low_tangent)
                    index = _get_next_index(index, low)
                while index < tile_size:
                    group = advance_pointer(tile, index)
                    s0, s1 = _apply_shear(group[0], group[low], low_tangent)
                    s2, s3 = _apply_shear(group[high], group[low + high], low_tangent)
                    group[0], group[high] = _apply_shear(s0, s2, high_tangent)
                    group[low], group[low + high] = _apply_shear(s1, s3, high_tangent)
                    index = _get_next_index(index, low + high)
        start = stop


@subroutine
def undo_rotations(
    plan: Plan, workspace: Workspace, stage: Record, block: int, state: Pointer, adjoint: Pointer
) -> None:
    """Undo the RY factors, adding Im <adjoint| P |state> for P = X and Y to ``generator_gradients``."""
    start = stage.pair_start
    while start < stage.pair_stop:
        stop, tile_size = _get_tile(plan, stage, start, BACKWARD_TILE_BITS)
        for offset in range(0, 1 << stage.qubit_count, tile_size):
            tiles = advance_pointer(state, offset), advance_pointer(adjoint, offset)
            for pair in plan.pairs[start:stop]:
                if pair.low_bit == pair.high_bit:
                    _undo_one_rotation(plan, workspace, stage, block, pair, tiles, tile_size)
                else:
                    _undo_two_rotations(plan, workspace, stage, block, pair, tiles, tile_size)
        start = stop


@subroutine
def _get_tile(plan: Plan, stage: Record, start: int, tile_bits: int) -> tuple[int, int]:
    """Return the end of the pairs from ``start`` on that can be applied tile by tile, and the tile's size."""
    bit_count = min(max(tile_bits, plan.pairs[start].high_bit + 1), stage.qubit_count)
    stop = start
    while stop < stage.pair_stop and plan.pairs[stop].high_bit < bit_count:
        stop += 1
    return stop, 1 << bit_count


@subroutine
def _get_rotation(plan: Plan, workspace: Workspace, run: int, block: int) -> tuple[Vector, Vector]:
    """Return the tangent and the scale of a run's RY factor."""
    index = block * plan.runs[run].varies
    return get_real_vectors(workspace.tangents, run)[index], get_real_vectors(workspace.scales, run)[index]


@subroutine
def _get_next_index(index: int, mask: int) -> int:
    """Return the next index in which the bits of ``mask`` are 0."""
    return (index + mask + 1) & ~mask


@subroutine
def _apply_shear(first: Vector, second: Vector, tangent: Vector) -> tuple[Vector, Vector]:
    """Apply RY without its scale, in one fused multiply-add for each real number."""
    return first - tangent * second, second + tangent * first


@subroutine
def _compute_gradient(state: Pointer, adjoint: Pointer, zero: int, one: int) -> Vector:
    """Return the Y gradient plus i times the X gradient, for one pair of amplitudes."""
    return conjugate(adjoint[one]) * state[zero] - adjoint[zero] * conjugate(state[one])


@subroutine
def _undo_one_rotation(
    plan: Plan, workspace: Workspace, stage: Record, block: int, pair: Record, tiles: Pointer, size: int
) -> None:
    state, adjoint = tiles
    run, stride = stage.first_run + pair.low_bit, 1 << pair.low_bit
    tangent, scale = _get_rotation(plan, workspace, run, block)
    gradient = make_complex(0.0, 0.0)
    index = 0
    while index < size:
        s0, s1, a0, a1 = state[index], state[index + stride], adjoint[index], adjoint[index + stride]
        gradient += _compute_gradient(state, adjoint, index, index + stride)
        state[index + stride], state[index] = _apply_shear(scale * s1, scale * s0, tangent)
        adjoint[index + stride], adjoint[index] = _apply_shear(scale * a1, scale * a0, tangent)
        index = _get_next_index(index, stride)
    _add_gradients(plan, workspace, run, block, gradient)


@subroutine
def _undo_two_rotations(
    plan: Plan, workspace: Workspace, stage: Record, block: int, pair: Record, tiles: Pointer, size: int
) -> None:
    low_run, high_run = stage.first_run + pair.low_bit, stage.first_run + pair.high_bit
    low_tangent, low_scale = _get_rotation(plan, workspace, low_run, block)
    high_tangent, high_scale = _get_rotation(plan, workspace, high_run, block)
    scale = low_scale * high_scale
    low, high = 1 << pair.low_bit, 1 << pair.high_bit
    low_gradient = high_gradient = make_complex(0.0, 0.0)
    index = 0
    while index < size:
        state, adjoint = advance_pointer(tiles[0], index), advance_pointer(tiles[1], index)
        low_gradient += _compute_gradient(state, adjoint, 0, low)
        high_gradient += _compute_gradient(state, adjoint, 0, high)
        low_gradient += _compute_gradient(state, adjoint, high, low + high)
        high_gradient += _compute_gradient(state, adjoint, low, low + high)
        _undo_group(state, low, high, low_tangent, high_tangent, scale)
        _undo_group(adjoint, low, high, low_tangent, high_tangent, scale)
        index = _get_next_index(index, low + high)
    _add_gradients(plan, workspace, low_run, block, low_gradient)
    _add_gradients(plan, workspace, high_run, block, high_gradient)


@subroutine
def _undo_group(
    group: Pointer, low: int, high: int, low_tangent: Vector, high_tangent: Vector, scale: Vector
) -> None:
    """Exchanging the two amplitudes of a shear transposes it."""
    s1, s0 = _apply_shear(group[low], group[0], low_tangent)
    s3, s2 = _apply_shear(group[low + high], group[high], low_tangent)
    group[high], group[0] = _apply_shear(scale * s2, scale * s0, high_tangent)
    group[low + high], group[low] = _apply_shear(scale * s3, scale * s1, high_tangent)


@subroutine
def _add_gradients(plan: Plan, workspace: Workspace, run: int, block: int, gradient: Vector) -> None:
    gradients = get_real_vectors(workspace.generator_gradients, run)
    start = 3 * block * plan.runs[run].varies
    gradients[start] += gradient.imag
    gradients[start + 1] += gradient.real
