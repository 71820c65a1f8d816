"""The compiled loops of a variational classifier: its loss with the gradient, and its measured values."""

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.compiled import compiled, subroutine
from qverdict.simulation.affine_layer import (
    AffineLayer,
    accumulate_weight_gradients,
    compute_feature_gradients,
    evaluate_layer,
)
from qverdict.simulation.engine import Batches, Simulator, backpropagate_batch, simulate_batch
from qverdict.simulation.observables import OperatorTable, compute_expectations, initialize_adjoints
from qverdict.simulation.optimizer import AdamState, update_weights

SOFTMAX_CROSS_ENTROPY, LOG_LOSS, SQUARED_ERROR = range(3)
"""The scores are logits, class probabilities, or estimates of ``targets``."""
PROBABILITY_FLOOR = 1e-12
"""Keeps the logarithm of a probability finite."""


class CircuitLoss(NamedTuple):
    """The weighted sum of the rows' losses, plus ``ridge @ weights**2 / 2``."""

    kind: int
    operators: OperatorTable
    head: AffineLayer
    """From the measured values to the scores."""
    value_gradients: Floats
    targets: Floats
    """Indexed [class, score]."""
    ridge: Floats


@compiled
def run_classifier_steps(
    simulator: Simulator,
    loss: CircuitLoss,
    optimizer: AdamState,
    features: Floats,
    batches: Batches,
    learning_rates: Floats,
) -> Floats:
    """The engine's step function for a :class:`CircuitLoss`."""
    weights, gradient = optimizer.weights, optimizer.gradient
    losses = np.empty(len(batches.rows))
    for step in range(len(losses)):
        simulate_batch(simulator, features, batches.rows[step], weights)
        compute_expectations(loss.operators, simulator.plan, simulator.workspace, loss.head.features)
        evaluate_layer(loss.head, weights)
        losses[step] = _differentiate_scores(loss, batches.labels[step], batches.row_weights[step])
        losses[step] += _differentiate_ridge(loss.ridge, weights, gradient)
        accumulate_weight_gradients(loss.head, gradient)
        compute_feature_gradients(loss.head, weights, loss.value_gradients)
        initialize_adjoints(loss.operators, simulator.plan, simulator.workspace, loss.value_gradients)
        backpropagate_batch(simulator, gradient)
        if len(learning_rates):
            update_weights(optimizer, learning_rates[step])
    return losses


@subroutine
def _differentiate_ridge(ridge: Floats, weights: Floats, gradient: Floats) -> float:
    """Return the penalty, and overwrite ``gradient`` with its gradient."""
    total = 0.0
    for index in range(len(weights)):
        gradient[index] = ridge[index] * weights[index]
        total += gradient[index] * weights[index] / 2
    return total


@subroutine
def _differentiate_scores(loss: CircuitLoss, labels: Integers, row_weights: Floats) -> float:
    """Return the batch's loss, and fill the head's ``output_gradients``."""
    scores, gradients = loss.head.outputs, loss.head.output_gradients
    score_indices = range(len(scores))
    total = 0.0
    for row in range(len(labels)):
        label, weight = labels[row], row_weights[row]
        if loss.kind == SQUARED_ERROR:
            for score in score_indices:
                residual = scores[score, row] - loss.targets[label, score]
                total += weight * residual**2
                gradients[score, row] = 2 * weight * residual
        elif loss.kind == LOG_LOSS:
            probability = max(scores[label, row], 0.0) + PROBABILITY_FLOOR
            total -= weight * np.log(probability)
            for score in score_indices:
                gradients[score, row] = -weight / probability if score == label else 0.0
        else:
            maximum = scores[0, row]
            for score in score_indices:
                maximum = max(maximum, scores[score, row])
            normalizer = 0.0
            for score in score_indices:
                gradients[score, row] = np.exp(scores[score, row] - maximum)
                normalizer += gradients[score, row]
            for score in score_indices:
                gradients[score, row] = weight * (gradients[score, row] / normalizer - (score == label))
            total += weight * (np.log(normalizer) + maximum - scores[label, row])
    return total


@compiled
def measure_rows(
    simulator: Simulator, operators: OperatorTable, features: Floats, weights: Floats, buffer: Floats
) -> Floats:
    """Return the values, indexed [row, output]. ``buffer`` holds those of one batch."""
    values = np.empty((len(features), len(buffer)))
    batch_size = buffer.shape[1]
    for start in range(0, len(features), batch_size):
        rows = np.arange(start, min(start + batch_size, len(features)))
        simulate_batch(simulator, features, rows, weights)
        compute_expectations(operators, simulator.plan, simulator.workspace, buffer)
        for lane in range(len(rows)):
            for output in range(len(buffer)):
                values[start + lane, output] = buffer[output, lane]
    return values
