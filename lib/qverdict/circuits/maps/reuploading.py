"""The trainable data re-uploading circuit of the iris study."""

from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from qverdict.arrays import Array, Floats, Mask
from qverdict.checks import check_integer
from qverdict.circuits.gates import Circuit, FeatureMap, Gate


class ReuploadingMap(FeatureMap):
    """Every qubit reads every column in every layer, through weights that can be trained.

    The columns are padded with zeros to a multiple of 3. After an H on each qubit, a layer applies
    RZ, RY, RZ with the angles ``w * x + b`` for each triple of columns, and ends with CZ gates: on
    (0, 1), (2, 3), ... in even layers, and on (1, 2), (3, 4), ... in odd ones, which also join the
    last qubit to the first when the number of qubits is even.

    Parameters
    ----------
    n_qubits, n_layers : int
        Width and depth.
    weights : array of shape (n_layers, n_qubits, 2, padded columns), optional
        ``w`` at index 0 and ``b`` at index 1 of the third axis. Drawn from [0, 2 pi) if None.
    random_state : int, optional
        Seed of that draw.

    Examples
    --------
    >>> ReuploadingMap(n_qubits=2, n_layers=3, random_state=0).get_weights(n_features=4).shape
    (3, 2, 2, 6)
    """

    def __init__(
        self, n_qubits: int = 4, n_layers: int = 2, weights: Array | None = None, random_state: Any = None
    ) -> None:
        self.n_qubits = n_qubits
        self.n_layers = n_layers
        self.weights = weights
        self.random_state = random_state

    def circuit(self, n_features: int) -> Circuit:
        """Return the gates for a table of ``n_features`` columns."""
        n_layers, n_qubits, _, width = self._get_weight_shape(n_features)
        return _build_circuit(n_qubits, n_layers, width)

    def get_weights(self, n_features: int) -> Array:
        """Return the given weights, or the random ones."""
        return self._get_or_draw_weights(self._get_weight_shape(n_features))

    def draw_initial_weights(self, n_features: int, rng: np.random.Generator) -> Floats:
        """Draw scales so small that a row rotates a qubit by a fraction of a radian."""
        scales = rng.normal(0, 0.15 / np.sqrt(self.n_layers), self._get_weight_shape(n_features))
        return np.where(
            self.get_input_scale_mask(n_features), scales, super().draw_initial_weights(n_features, rng)
        )

    def get_input_scale_mask(self, n_features: int) -> Mask:
        """Mark ``w``."""
        return np.indices(self._get_weight_shape(n_features))[2] == 0

    def angles(self, X: Array, weights: Array) -> Array:
        """Return ``w * x + b`` for each layer, qubit and column."""
        xp = X.__array_namespace__()
        padded = xp.concat([X, xp.zeros((len(X), -X.shape[1] % 3))], axis=1)
        return (weights[:, :, 0] * padded[:, None, None] + weights[:, :, 1]).reshape(len(X), -1)

    def _get_weight_shape(self, n_features: int) -> tuple[int, int, int, int]:
        check_integer("n_qubits", self.n_qubits, 1, 1000)
        check_integer("n_layers", self.n_layers, 1, 100)
        return self.n_layers, self.n_qubits, 2, 3 * int(np.ceil(n_features / 3))


@lru_cache(maxsize=64)
def _build_circuit(n_qubits: int, n_layers: int, width: int) -> Circuit:
    gates = [Gate("h", (q,)) for q in range(n_qubits)]
    column = count()
    for layer in range(n_layers):
        for q in range(n_qubits):
            gates += [Gate("ry" if k % 3 == 1 else "rz", (q,), next(column)) for k in range(width)]
        gates += [Gate("cz", (q, q + 1)) for q in range(layer % 2, n_qubits - 1, 2)]
        if layer % 2 and n_qubits % 2 == 0:
            gates.append(Gate("cz", (n_qubits - 1, 0)))
    return Circuit(n_qubits, tuple(gates))
