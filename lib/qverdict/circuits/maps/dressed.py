"""A small circuit behind a linear layer, so that a wide table needs few qubits."""

from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from qverdict.arrays import Array, Floats, Mask
from qverdict.checks import check_integer
from qverdict.circuits.gates import Circuit, FeatureMap, Gate


class DressedMap(FeatureMap):
    """Each qubit reads one trained linear combination of the columns, and trained layers follow.

    Qubit q starts with RY(w_q . x + b_q). A layer is a ring of CZ gates, then RY and RX on each qubit.

    Parameters
    ----------
    n_qubits, n_layers : int
        Width and depth.
    weights : array of shape (columns + 1 + 2 n_layers, n_qubits), optional
        The matrix w, then b, then each layer's RY and RX angles. Drawn from [0, 2 pi) if None.
    random_state : int, optional
        Seed of that draw.

    Examples
    --------
    >>> DressedMap(n_qubits=3, n_layers=2, random_state=0).get_weights(n_features=40).shape
    (45, 3)
    """

    def __init__(
        self, n_qubits: int = 4, n_layers: int = 3, weights: Array | None = None, random_state: Any = None
    ) -> None:
        self.n_qubits = n_qubits
        self.n_layers = n_layers
        self.weights = weights
        self.random_state = random_state

    def circuit(self, n_features: int) -> Circuit:
        """Return the gates, which are the same for any number of columns."""
        self._get_weight_shape(n_features)
        return _build_circuit(self.n_qubits, self.n_layers)

    def get_weights(self, n_features: int) -> Array:
        """Return the given weights, or the random ones."""
        return self._get_or_draw_weights(self._get_weight_shape(n_features))

    def draw_initial_weights(self, n_features: int, rng: np.random.Generator) -> Floats:
        """Start near the equator, where each qubit's Z follows its input, with small angles in the layers."""
        weights = rng.normal(0, 0.3, self._get_weight_shape(n_features))
        weights[:n_features] /= 2
        weights[n_features] += np.pi / 2
        return weights

    def get_input_scale_mask(self, n_features: int) -> Mask:
        """Mark the matrix w."""
        return np.indices(self._get_weight_shape(n_features))[0] < n_features

    def angles(self, X: Array, weights: Array) -> Array:
        """Return the linear layer's output, then the layers' angles."""
        xp = X.__array_namespace__()
        width = X.shape[1]
        layer_weights = weights[width + 1 :].reshape(-1)
        layer_angles = xp.broadcast_to(layer_weights, (len(X), len(layer_weights)))
        return xp.concat([X @ weights[:width] + weights[width], layer_angles], axis=1)

    def _get_weight_shape(self, n_features: int) -> tuple[int, int]:
        check_integer("n_qubits", self.n_qubits, 1, 1000)
        check_integer("n_layers", self.n_layers, 0, 100)
        return n_features + 1 + 2 * self.n_layers, self.n_qubits


@lru_cache(maxsize=64)
def _build_circuit(n_qubits: int, n_layers: int) -> Circuit:
    column = count()
    qubits = range(n_qubits)
    ring = [Gate("cz", (q, (q + 1) % n_qubits)) for q in range(n_qubits if n_qubits > 2 else n_qubits - 1)]
    gates = [Gate("ry", (q,), next(column)) for q in qubits]
    for _ in range(n_layers):
        gates += ring
        gates += [Gate("ry", (q,), next(column)) for q in qubits]
        gates += [Gate("rx", (q,), next(column)) for q in qubits]
    return Circuit(n_qubits, tuple(gates))
