"""Adam (Kingma and Ba, arXiv:1412.6980), as a step that compiled training loops can take."""

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.compiled import compiled

DECAY = 0.9
SQUARE_DECAY = 0.999
EPSILON = 1e-8


class AdamState(NamedTuple):
    """Flat weights with their latest gradient and its moments. All are updated in place."""

    weights: Floats
    gradient: Floats
    mean: Floats
    mean_square: Floats
    step_count: Integers


def initialize_adam(weights: Floats) -> AdamState:
    """Return the state before the first step, with a copy of ``weights``."""
    flat = np.array(weights, np.float64).ravel()
    return AdamState(
        flat, np.zeros_like(flat), np.zeros_like(flat), np.zeros_like(flat), np.zeros(1, np.intp)
    )


@compiled
def update_weights(state: AdamState, learning_rate: float) -> None:
    """Take one step against ``state.gradient``."""
    weights, gradient, mean, mean_square, step_count = state
    step_count[0] += 1
    # The corrections for the moments' start from zero are folded into the rate and the epsilon.
    root = np.sqrt(1 - SQUARE_DECAY ** step_count[0])
    rate = learning_rate * root / (1 - DECAY ** step_count[0])
    for index in range(len(weights)):
        mean[index] = DECAY * mean[index] + (1 - DECAY) * gradient[index]
        mean_square[index] = SQUARE_DECAY * mean_square[index] + (1 - SQUARE_DECAY) * gradient[index] ** 2
        weights[index] -= rate * mean[index] / (np.sqrt(mean_square[index]) + EPSILON * root)
