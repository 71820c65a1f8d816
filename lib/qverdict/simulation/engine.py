"""The training engine: a feature map on a table of rows, which a compiled loss steps through in batches."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Array, Floats, Integers
from qverdict.circuits.affine import check_indices, make_identity_form
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.importers.expression import use_jax_on_cpu
from qverdict.compiled import subroutine
from qverdict.simulation.adjoint import run_backward, run_forward
from qverdict.simulation.affine_layer import AffineLayer, accumulate_weight_gradients, evaluate_layer
from qverdict.simulation.optimizer import AdamState, update_weights
from qverdict.simulation.simd import allocate_vectors
from qverdict.simulation.stages import Plan, Qubits, Workspace, allocate_workspace, plan_circuit

MAX_QUBITS = 20


class Simulator(NamedTuple):
    """What compiled code needs in order to simulate and differentiate one batch."""

    plan: Plan
    workspace: Workspace
    angles: AffineLayer


class Batches(NamedTuple):
    """One batch for each step. The arrays are indexed [step, row of the batch]."""

    rows: Integers
    labels: Integers
    row_weights: Floats


type StepFunction = Callable[[Simulator, Any, AdamState, Floats, Batches, Floats], Floats]
"""Compiled: ``f(simulator, loss, optimizer, features, batches, learning_rates)`` returns the losses.

Without learning rates it only leaves the last batch's gradient in ``optimizer``.
"""


@subroutine
def simulate_batch(simulator: Simulator, features: Floats, rows: Integers, weights: Floats) -> None:
    """Compute the states of ``rows``."""
    batch_features = simulator.angles.features
    for lane in range(len(rows)):
        row_features = features[rows[lane]]
        for feature in range(len(row_features)):
            batch_features[feature, lane] = row_features[feature]
    evaluate_layer(simulator.angles, weights)
    run_forward(simulator.plan, simulator.workspace)


@subroutine
def backpropagate_batch(simulator: Simulator, gradient: Floats) -> None:
    """Add the gradient with respect to the circuit's weights to ``gradient``, starting from the adjoints."""
    run_backward(simulator.plan, simulator.workspace)
    accumulate_weight_gradients(simulator.angles, gradient)


class Engine:
    """Plans a feature map for rows of one width, and runs step functions on it.

    ``supports`` and ``needs_phases`` are those of :func:`plan_circuit`. If the angles are affine in the
    weights, whole runs of steps stay in compiled code. Otherwise the angles themselves are the features, and
    JAX differentiates them at each step.
    """

    def __init__(
        self,
        feature_map: FeatureMap,
        X: Floats,
        supports: tuple[Qubits, ...] | None = None,
        needs_phases: bool = True,
    ) -> None:
        n_features = X.shape[1]
        weights = np.asarray(feature_map.get_weights(n_features))
        self.feature_map = feature_map
        self.weight_shape = weights.shape
        self.weight_count = weights.size
        form = feature_map.get_affine_angles(n_features)
        self.is_affine = form is not None
        self.form = form or make_identity_form(feature_map.angles(X[:1], weights).shape[1])
        self.column_varies = self.form.find_outputs_with("feature")
        is_trainable = self.form.find_outputs_with("weight") | (not self.is_affine)
        circuit = feature_map.circuit(n_features)
        self.plan, self.components, self.component_indices = plan_circuit(
            circuit, tuple(self.column_varies.tolist()), tuple(is_trainable.tolist()), supports, needs_phases
        )
        self.X = X
        self._features: Floats | None = None
        self.feature_count = self.form.compute_features(X[:1]).shape[1] if form else self.form.output_count
        check_indices(self.form.terms, self.weight_count, self.feature_count)

    def allocate_simulator(self, batch_size: int) -> Simulator:
        """Return new buffers for batches of ``batch_size`` rows."""
        workspace = allocate_workspace(self.plan, batch_size)
        angles = AffineLayer(
            terms=self.form.terms,
            output_varies=self.column_varies.astype(np.intp),
            block_count=workspace.block_count,
            features=allocate_vectors(self.feature_count, workspace.block_count),
            outputs=workspace.angles,
            output_gradients=workspace.angle_gradients,
        )
        return Simulator(self.plan, workspace, angles)

    def compute_features(self, X: Floats, weights: Floats) -> Floats:
        """Return what compiled code reads of each row. If ``is_affine``, the weights do not change it."""
        features = self.form.compute_features(X)
        if not self.is_affine or not np.isfinite(features).all():  # In that case, ``angles`` names the cause.
            angles = self.feature_map.angles(X, weights[: self.weight_count].reshape(self.weight_shape))
            features = features if self.is_affine else angles
        return np.require(features, np.float64, ["C", "W"])

    def run_steps(
        self,
        step_function: StepFunction,
        simulator: Simulator,
        loss: Any,
        optimizer: AdamState,
        batches: Batches,
        learning_rates: Floats,
    ) -> Floats:
        """Return the loss of each batch before its step. ``optimizer`` holds the map's weights first."""
        if self.is_affine:
            if self._features is None:
                self._features = self.compute_features(self.X, optimizer.weights)
            return step_function(simulator, loss, optimizer, self._features, batches, learning_rates)
        losses = np.empty(len(batches.rows))
        lanes = np.arange(batches.rows.shape[1])
        weights = optimizer.weights[: self.weight_count].reshape(self.weight_shape)
        compute_angles, compute_gradient = self._traced_functions
        with use_jax_on_cpu():
            for step, rows in enumerate(batches.rows):
                angles = np.array(compute_angles(self.X[rows], weights), np.float64, order="C")
                batch = Batches(lanes[None], batches.labels[step, None], batches.row_weights[step, None])
                (losses[step],) = step_function(simulator, loss, optimizer, angles, batch, learning_rates[:0])
                angle_gradients = simulator.angles.output_gradients[: self.feature_count, lanes].T
                gradient = compute_gradient(self.X[rows], weights, angle_gradients)
                optimizer.gradient[: self.weight_count] += np.ravel(gradient)
                if len(learning_rates):
                    update_weights(optimizer, learning_rates[step])
        return losses

    @cached_property
    def _traced_functions(self) -> tuple[Callable[..., Array], Callable[..., Array]]:
        """The angles and their vector-Jacobian product, compiled by JAX."""
        import jax

        def compute_gradient(X: Array, weights: Array, angle_gradients: Array) -> Array:
            _, pull_back = jax.vjp(partial(self.feature_map.angles, X), weights)
            return pull_back(angle_gradients)[0]

        return jax.jit(self.feature_map.angles), jax.jit(compute_gradient)
