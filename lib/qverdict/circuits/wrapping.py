"""Convert a circuit, a QNode or a function to a feature map, importing no library that it does not use."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

from qverdict.arrays import Array
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.importers.base import ImportedMap, Translation
from qverdict.circuits.importers.observables import is_library_instance

type MapLike = Any
"""Whatever :func:`as_feature_map` takes. Naming the types would load their libraries."""


class AnyWidthMap(ImportedMap):
    """A function that builds a circuit for a given number of columns, as a map of any width.

    Parameters
    ----------
    function : callable
        ``function(n_features)`` returns a ``QuantumCircuit``, a QNode or a feature map.
    weights : array or None
        Replaces the weights of what it returns. Alignment training changes them.
    random_state : int or None
        Seeds those weights, unless it returns a map with weights or a seed of its inner_weights.

    Examples
    --------
    >>> from qiskit.circuit.library import zz_feature_map
    >>> AnyWidthMap(zz_feature_map).circuit(n_features=5).n_qubits
    5
    """

    def __init__(
        self, function: Callable[[int], Any], weights: Any = None, random_state: int | None = None
    ) -> None:
        self.function = function
        self.weights = weights
        self.random_state = random_state

    def get_weights(self, n_features: int) -> Array | None:
        inner_map: Any = self.get_translation(n_features).inner_map
        inner_weights = inner_map.get_weights(n_features)
        if inner_weights is None:
            return super().get_weights(n_features)
        if self.weights is None and not (inner_map.weights is None and inner_map.random_state is None):
            return inner_weights
        return self._get_or_draw_weights(inner_weights.shape, self.get_interface(n_features).weight_layout)

    def _get_source(self) -> tuple[Any, ...]:
        return (self.function,)

    def _translate(self, n_features: int) -> Translation:
        call = f"{getattr(self.function, '__name__', 'the function')}({n_features})"
        advice = (
            "A function is called with the number of columns, and must return a circuit. If this one applies "
            "PennyLane's gates to a row, write PennyLaneMap(function)"
        )
        try:
            returned = self.function(n_features)
        except Exception as error:  # The user's function can raise anything.
            raise ValueError(f"{call} failed with {error!r}. {advice}") from error
        inner_map = _wrap_circuit(returned, random_state=None)
        if not isinstance(inner_map, FeatureMap):
            raise ValueError(f"{call} returned {type(returned).__name__}. {advice}")
        if (width := getattr(inner_map, "n_features", None)) not in (None, n_features):
            raise ValueError(
                f"{call} takes {width} features, but X has {n_features}: return a circuit with one parameter "
                "x[i] for each column, whose other parameters are then weights"
            )
        if isinstance(inner_map, ImportedMap):
            translation = inner_map.get_translation(n_features)
            return translation._replace(inner_map=translation.inner_map or inner_map)
        return Translation(inner_map.circuit(n_features), inner_map.angles, inner_map=inner_map)


def as_feature_map(obj: MapLike, n_features: int | None = None) -> FeatureMap:
    """Return ``obj`` as a feature map, validated for ``n_features`` columns if that is not None.

    It may be one already, or a ``QuantumCircuit``, a QNode, or a function of the number of columns
    that returns any of these. The weights of a bare circuit are drawn with the seed 0.

    >>> from qiskit.circuit.library import z_feature_map
    >>> type(as_feature_map(z_feature_map(3))).__name__, type(as_feature_map(z_feature_map)).__name__
    ('QiskitMap', 'AnyWidthMap')
    """
    feature_map = wrap_feature_map(obj)
    if not isinstance(feature_map, FeatureMap):
        found = f"the class {obj.__name__}: call it" if isinstance(obj, type) else type(obj).__name__
        raise ValueError(
            "feature_map must be a map such as ZZMap(), a QuantumCircuit, a QNode, or a function from the "
            f"number of columns to one of these, got {found}"
        )
    if n_features is not None:
        feature_map.circuit(n_features)
    return feature_map


def wrap_feature_map(obj: Any) -> Any:
    """Return ``obj`` in the map for its type, or unchanged if there is none. Nothing is validated."""
    wrapped = _wrap_circuit(obj, random_state=0)
    is_estimator = issubclass(wrapped if isinstance(wrapped, type) else type(wrapped), BaseEstimator)
    return AnyWidthMap(obj, random_state=0) if callable(wrapped) and not is_estimator else wrapped


def get_input_width(feature_map: MapLike) -> int | None:
    """Return the number of columns to give a map, or None if it takes any number.

    A ``PennyLaneMap`` that does not state ``n_features`` gets one column for each qubit that it states.
    """
    feature_map = as_feature_map(feature_map)
    if (n_features := getattr(feature_map, "n_features", None)) is not None:
        return n_features
    wires = getattr(feature_map, "wires", None) if isinstance(feature_map, ImportedMap) else None
    return None if wires is None else len(wires)


def _wrap_circuit(obj: Any, random_state: int | None) -> Any:
    if is_library_instance(obj, "qiskit", "QuantumCircuit"):
        from qverdict.circuits.importers.qiskit import QiskitMap

        return QiskitMap(obj, random_state=random_state)
    if is_library_instance(obj, "pennylane", "QNode"):
        from qverdict.circuits.importers.pennylane import PennyLaneMap

        return PennyLaneMap(obj, random_state=random_state)
    return obj
