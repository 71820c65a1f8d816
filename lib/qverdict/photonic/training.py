"""The network's loss, and Adam in one compiled loop that serves any row count, step count and rate."""

from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.photonic.arithmetic import COMPILER_OPTIONS
from qverdict.photonic.network import MIN_PROBABILITY, Network, run_network

BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = 1e-8
MIN_DEVICE_AMPLITUDES = 2**17
"""A batch with fewer amplitudes trains on the CPU, since a GPU's launch overhead would dominate the step."""

type Batch = tuple[Array, Array]
"""Rows, and their one-hot labels."""
type State = tuple[Array, Array, Array, Array]
"""The weights, Adam's first and second moments, and the loss of each step."""


class LossTerms(NamedTuple):
    """The coefficient of each term of the loss."""

    squared_error: float = 0.0
    """The published loss: (1 - p)^2 of the class's photon pattern, or the mean squared error of <x>."""
    log_loss: float = 0.0
    """-log p of the class's photon pattern, or for the other readouts the softmax cross-entropy."""
    truncation: float = 0.0
    """The squared norm that the encoding loses to the cutoff."""
    ridge: float = 0.0
    """The sum of the squares of the dense layers' matrices."""


def compute_loss(weights: Array, network: Network, limits: Array, terms: LossTerms, batch: Batch) -> Array:
    """Return the mean loss of a batch. Only ``network`` determines the compiled graph."""
    X, targets = batch
    outputs, squared_norms = run_network(network, weights, limits, X)
    if network.readout == "photon":
        target_probabilities = (targets * outputs).sum(axis=1)
        squared_errors = (1 - target_probabilities) ** 2
        log_losses = -jnp.log(target_probabilities + MIN_PROBABILITY)
    else:
        squared_errors = ((outputs - targets) ** 2).mean(axis=1)
        log_losses = -(targets * jax.nn.log_softmax(outputs)).sum(axis=1)
    losses = terms.squared_error * squared_errors + terms.log_loss * log_losses
    losses += terms.truncation * (1 - squared_norms)
    penalty = sum((matrix**2).sum() for matrix, _ in network.unpack_weights(weights).dense)
    return losses.mean() + terms.ridge * penalty


class AdamOptimizer:
    """Adam's state for one network, in float64 whatever the caller's JAX configuration."""

    def __init__(self, network: Network, limits: Floats, terms: LossTerms, weights: Floats) -> None:
        self.network = network
        self.limits = limits
        self.terms = terms
        self.weights = weights
        self.first_moment = np.zeros_like(weights)
        self.second_moment = np.zeros_like(weights)
        self.step_count = 0

    def run_steps(self, batches: Batch, learning_rates: Floats, start: int = 0) -> Floats:
        """Take a step for each learning rate, from the batch at index ``start``, and return the losses."""
        batch_count, batch_size, _ = batches[0].shape
        steps = self.step_count + 1 + np.arange(batch_count)
        # Adam's bias corrections are folded into each step's learning rate and epsilon.
        correction = np.sqrt(1 - BETA_2**steps)
        rates = np.resize(learning_rates, batch_count) * correction / (1 - BETA_1**steps)
        schedule = rates, EPSILON * correction
        state = self.weights, self.first_moment, self.second_moment, np.zeros(batch_count)
        step_count = len(learning_rates)
        is_small = batch_size * self.network.cutoff**2 < MIN_DEVICE_AMPLITUDES
        with jax.enable_x64(True), jax.default_device("cpu") if is_small else nullcontext():
            state = _run_loop(
                self.network, self.limits, self.terms, state, batches, schedule, start, step_count
            )
            self.weights, self.first_moment, self.second_moment, losses = map(np.asarray, state)
        self.step_count += step_count
        return losses[:step_count]


@partial(jax.jit, static_argnums=0, compiler_options=COMPILER_OPTIONS)
def _run_loop(
    network: Network,
    limits: Array,
    terms: LossTerms,
    state: State,
    batches: Batch,
    schedule: tuple[Array, Array],
    start: int,
    step_count: int,
) -> State:
    inputs, targets = batches
    rates, epsilons = schedule

    def take_step(step: Array, state: State) -> State:
        weights, first_moment, second_moment, losses = state
        batch = inputs[start + step], targets[start + step]
        loss, gradient = jax.value_and_grad(compute_loss)(weights, network, limits, terms, batch)
        first_moment = BETA_1 * first_moment + (1 - BETA_1) * gradient
        second_moment = BETA_2 * second_moment + (1 - BETA_2) * gradient**2
        weights = weights - rates[step] * first_moment / (jnp.sqrt(second_moment) + epsilons[step])
        return weights, first_moment, second_moment, losses.at[step].set(loss)

    return jax.lax.fori_loop(0, step_count, take_step, state)
