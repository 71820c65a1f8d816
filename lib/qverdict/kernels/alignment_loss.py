"""The compiled loop of alignment training: a batch's Gram matrix, and the gradient of its objective."""

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.compiled import compiled, subroutine
from qverdict.kernels.alignment import OBJECTIVES, RIDGE
from qverdict.simulation.adjoint import get_adjoint, get_state
from qverdict.simulation.engine import Batches, Simulator, backpropagate_batch, simulate_batch
from qverdict.simulation.optimizer import AdamState, update_weights
from qverdict.simulation.rotations import conjugate
from qverdict.simulation.simd import (
    LANE_COUNT,
    Vector,
    allocate_vectors,
    broadcast,
    count_blocks,
    get_complex_vectors,
    get_real_vectors,
    make_complex,
)
from qverdict.simulation.stages import Workspace

_CENTERED = OBJECTIVES.index("centered")
_MARGIN = OBJECTIVES.index("margin")


class AlignmentLoss(NamedTuple):
    """Minus a kernel's objective on one batch, whose labels are 1 inside the class and 0 outside."""

    objective: int
    gram: Floats
    gram_gradient: Floats
    overlaps: Floats
    """For each component and row, the overlaps with all rows. The fidelity is a product over components."""
    partial_products: Floats
    """For each component and row, the product of the earlier components' fidelities."""


def allocate_alignment_loss(objective: str, component_count: int, batch_size: int) -> AlignmentLoss:
    """Return new buffers for batches of ``batch_size`` rows."""
    block_count = count_blocks(batch_size)
    return AlignmentLoss(
        objective=OBJECTIVES.index(objective),
        gram=allocate_vectors(batch_size, block_count),
        gram_gradient=allocate_vectors(batch_size, block_count),
        overlaps=allocate_vectors(component_count * batch_size, block_count, is_complex=True),
        partial_products=allocate_vectors(component_count * batch_size, block_count),
    )


@compiled
def run_alignment_steps(
    simulator: Simulator,
    loss: AlignmentLoss,
    optimizer: AdamState,
    features: Floats,
    batches: Batches,
    learning_rates: Floats,
) -> Floats:
    """The engine's step function for an :class:`AlignmentLoss`."""
    losses = np.empty(len(batches.rows))
    for step in range(len(losses)):
        simulate_batch(simulator, features, batches.rows[step], optimizer.weights)
        _fill_gram(simulator, loss)
        if loss.objective == _MARGIN:
            losses[step] = _differentiate_margin(loss, batches.labels[step])
        else:
            losses[step] = _differentiate_alignment(loss, batches.labels[step])
        _initialize_adjoints(simulator, loss)
        optimizer.gradient.fill(0.0)
        backpropagate_batch(simulator, optimizer.gradient)
        if len(learning_rates):
            update_weights(optimizer, learning_rates[step])
    return losses


@subroutine
def _get_amplitude(workspace: Workspace, component: int, row: int, index: int) -> Vector:
    """Return one amplitude of one row, in every lane."""
    position = 2 * LANE_COUNT * (workspace.offsets[component, row // LANE_COUNT] + index) + row % LANE_COUNT
    return make_complex(workspace.states[0, position], workspace.states[0, position + LANE_COUNT])


@subroutine
def _fill_gram(simulator: Simulator, loss: AlignmentLoss) -> None:
    workspace, row_count = simulator.workspace, len(loss.gram)
    for block in range(workspace.block_count):
        for row in range(row_count):
            product = broadcast(1.0)
            for component, size in enumerate(simulator.plan.sizes):
                state = get_state(workspace, component, block)
                overlap = make_complex(0.0, 0.0)
                for index in range(size):
                    overlap += conjugate(_get_amplitude(workspace, component, row, index)) * state[index]
                get_complex_vectors(loss.overlaps, component * row_count + row)[block] = overlap
                get_real_vectors(loss.partial_products, component * row_count + row)[block] = product
                product *= (conjugate(overlap) * overlap).real
            get_real_vectors(loss.gram, row)[block] = product


@subroutine
def _initialize_adjoints(simulator: Simulator, loss: AlignmentLoss) -> None:
    workspace, sizes, row_count = simulator.workspace, simulator.plan.sizes, len(loss.gram)
    for block in range(workspace.block_count):
        for row in range(row_count):
            # Each state occurs in a row and in a column of the symmetric Gram matrix.
            gradient = 2.0 * get_real_vectors(loss.gram_gradient, row)[block]
            for component in range(len(sizes) - 1, -1, -1):
                adjoint = get_adjoint(workspace, component, block)
                overlap = get_complex_vectors(loss.overlaps, component * row_count + row)[block]
                product = get_real_vectors(loss.partial_products, component * row_count + row)[block]
                factor = gradient * product * overlap
                for index in range(sizes[component]):
                    term = factor * _get_amplitude(workspace, component, row, index)
                    adjoint[index] = adjoint[index] + term if row else term
                gradient *= (conjugate(overlap) * overlap).real


@compiled
def _differentiate_alignment(loss: AlignmentLoss, labels: Integers) -> float:
    """Return minus the cosine between the Gram matrix and the ideal one, and fill ``gram_gradient``."""
    gram, row_count, inside_count = loss.gram, len(labels), labels.sum()
    rows = range(row_count)
    target, means = np.empty(row_count), np.zeros(row_count)
    for row in rows:
        target[row] = 1 / inside_count if labels[row] else -1 / (row_count - inside_count)
    if loss.objective == _CENTERED:
        target_mean = target.sum() / row_count
        for row in rows:
            target[row] -= target_mean
            means[row] = gram[row, :row_count].sum() / row_count
    total_mean = means.sum() / row_count
    inner_product = gram_square = target_square = 0.0
    for row in rows:
        target_square += target[row] ** 2
        for column in rows:
            gram[row, column] += total_mean - means[row] - means[column]
            inner_product += gram[row, column] * target[row] * target[column]
            gram_square += gram[row, column] ** 2
    # Centring leaves only rounding errors of a batch with one class or one repeated row.
    is_degenerate = min(gram_square, target_square) < 1e-24
    scale = 0.0 if is_degenerate else 1 / (np.sqrt(gram_square) * target_square)
    projection = 0.0 if is_degenerate else inner_product / gram_square
    for row in rows:
        for column in rows:
            loss.gram_gradient[row, column] = scale * (
                projection * gram[row, column] - target[row] * target[column]
            )
    return -scale * inner_product


@compiled
def _differentiate_margin(loss: AlignmentLoss, labels: Integers) -> float:
    """Return the loss of the best least-squares SVM minus 1, and fill ``gram_gradient``."""
    row_count = len(labels)
    rows = range(row_count)
    system, signs = np.empty((row_count, row_count)), np.empty(row_count)
    for row in rows:
        signs[row] = 2 * labels[row] - 1
        for column in rows:
            system[row, column] = loss.gram[row, column] + 1 + RIDGE * row_count * (row == column)
    dual_coefficients = np.linalg.solve(system, signs)
    total = -1.0
    for row in rows:
        total += RIDGE * signs[row] * dual_coefficients[row]
        for column in rows:
            loss.gram_gradient[row, column] = -RIDGE * dual_coefficients[row] * dual_coefficients[column]
    return total
