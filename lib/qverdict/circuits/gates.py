"""The one description of a feature map, from which every simulator and drawing is made."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Real
from typing import Literal, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from qverdict.arrays import Array, Floats, Mask
from qverdict.checks import check_integer
from qverdict.circuits.affine import AffineForm, trace_angles
from qverdict.circuits.measurement import Interface
from qverdict.circuits.weights import WeightLayout, flatten_weights

QUBIT_COUNTS = {"h": 1, "rx": 1, "ry": 1, "rz": None, "cz": 2, "cx": 2}


class Gate(NamedTuple):
    """One gate. Global phases are ignored, since no measurement depends on them.

    ``rx`` and ``ry`` are exp(-i t P / 2) on one qubit, and ``rz`` is exp(-i t Z...Z / 2) on any
    number of qubits. The angle t is ``angles[:, column]``, or ``constant`` if ``column`` is None.
    ``h``, ``cz`` and ``cx`` (control first) take no angle.
    """

    name: Literal["h", "rx", "ry", "rz", "cz", "cx"]
    qubits: tuple[int, ...]
    column: int | None = None
    constant: float = 0.0


class Circuit(NamedTuple):
    """Gates applied in order to ``|0...0>``. Qubit 0 is the most significant bit of a state's index."""

    n_qubits: int
    gates: tuple[Gate, ...]

    def validate(self) -> Self:
        """Return the circuit, or raise a ``ValueError`` for an invalid gate: compiled code would not."""
        check_integer("n_qubits", self.n_qubits, 1)
        for index, gate in enumerate(self.gates):
            if requirement := _find_violation(gate, self.n_qubits):
                raise ValueError(f"gates[{index}] must have {requirement}, got {gate}")
        return self


def _find_violation(gate: Gate, n_qubits: int) -> str | None:
    """Return the first requirement that the gate does not meet."""
    if gate.name not in QUBIT_COUNTS:
        return f"a name among {', '.join(QUBIT_COUNTS)}"
    qubit_count = QUBIT_COUNTS[gate.name] or max(1, len(gate.qubits))
    if not len(gate.qubits) == len(set(gate.qubits)) == qubit_count:
        return "1 qubit" if qubit_count == 1 else f"{qubit_count} distinct qubits"
    if not all(isinstance(qubit, int | np.integer) and 0 <= qubit < n_qubits for qubit in gate.qubits):
        return f"qubits from 0 to {n_qubits - 1}"
    if not gate.name.startswith("r") and (gate.column is not None or gate.constant):
        return "no angle"
    if gate.column is not None and not (isinstance(gate.column, int | np.integer) and gate.column >= 0):
        return "a column that is None or a non-negative integer"
    if not (isinstance(gate.constant, Real) and math.isfinite(gate.constant)):
        return "a finite constant"
    return None


def check_column_count(gates: Iterable[Gate], column_count: int) -> None:
    """Raise a ``ValueError`` if a gate reads past the last column of the angles."""
    last_column = max((gate.column for gate in gates if gate.column is not None), default=-1)
    if last_column >= column_count:
        raise ValueError(f"a gate reads column {last_column} of the angles, which have {column_count}")


class FeatureMap(BaseEstimator, ABC):
    """A fixed list of gates, and a rule that turns each row into their angles."""

    @abstractmethod
    def circuit(self, n_features: int) -> Circuit:
        """Validate the hyperparameters against ``n_features``, and return the gates."""

    @abstractmethod
    def angles(self, X: Array, weights: Array | None) -> Array:
        """Return the angles, of shape (rows, columns), in the array namespace of ``X``."""

    def get_weights(self, n_features: int) -> Array | None:
        """Return the trainable weights, the same at every call, or None if the map has none.

        A map that has weights takes them as its ``weights`` parameter, and draws them from its
        ``random_state`` parameter when that is None.
        """
        return None

    def get_affine_angles(self, n_features: int) -> AffineForm | None:
        """Return the angles as an affine function of the weights, or None if their expression is not one."""
        return trace_angles(self, n_features)

    def get_interface(self, n_features: int) -> Interface:
        """Return the measurement, shots, wire labels and weight layout that the circuit was written with."""
        return Interface()

    def draw_initial_weights(self, n_features: int, rng: np.random.Generator) -> Floats:
        """Draw the weights from which a variational classifier starts, unless the map was given some."""
        return rng.uniform(0, 2 * np.pi, np.shape(self.get_weights(n_features)))  # type: ignore[arg-type]

    def get_input_scale_mask(self, n_features: int) -> Mask:
        """Mark the weights that multiply a column, which training regularises."""
        return np.zeros(np.shape(self.get_weights(n_features)), dtype=bool)  # type: ignore[arg-type]

    def _get_or_draw_weights(self, shape: tuple[int, ...], layout: WeightLayout | None = None) -> Array:
        """Return the ``weights`` parameter, checked, or else a uniform draw from [0, 2 pi)."""
        if self.weights is None:
            seed = self.random_state
            if not isinstance(seed, int | np.integer):
                # The draw must be repeatable, or training and test rows would get different circuits.
                source, seed = self.__dict__.get("_seed", (None, None))
                if seed is None or source is not self.random_state:
                    seed = int(check_random_state(self.random_state).randint(2**31))
                self._seed = self.random_state, seed
            return np.random.default_rng(seed).uniform(0, 2 * np.pi, shape)
        weights = np.asarray(flatten_weights(layout, self.weights), dtype=np.float64)
        if weights.shape != shape:
            raise ValueError(f"weights must have shape {shape}, got {weights.shape}")
        if not np.isfinite(weights).all():
            raise ValueError("weights must be finite, got NaN or infinity")
        return weights
