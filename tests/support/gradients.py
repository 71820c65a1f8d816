"""The training engine's loss and gradient for one batch."""

import numpy as np

from qverdict.models.base import TrainingData
from qverdict.models.circuit_training import CircuitTrainer
from qverdict.simulation.engine import Batches
from qverdict.simulation.optimizer import initialize_adam


def compute_loss_and_gradient(feature_map, readout, X, labels, head=(), noise=0.0):
    """Return the mean loss of all rows, and its gradient with respect to the map's weights and the head."""
    optimizer = initialize_adam(np.append(feature_map.get_weights(X.shape[1]), head))
    row_weights = np.full(len(X), 1 / len(X))
    data = TrainingData(X, labels, np.unique(labels), row_weights)
    trainer = CircuitTrainer(feature_map, readout, data, np.zeros_like(optimizer.weights), len(X), noise)
    batches = Batches(np.arange(len(X))[None], labels[None].astype(np.intp), row_weights[None])
    (loss,) = trainer.run_steps(optimizer, batches, np.empty(0))
    return loss, optimizer.gradient
