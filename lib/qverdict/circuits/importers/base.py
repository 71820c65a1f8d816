"""The base class of imported feature maps, their translation into gates, and their stored form."""

import copy
import io
import pickle
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from qverdict.arrays import Array, Floats
from qverdict.circuits.affine import ABSENT, AffineForm, find_affine_form, find_bilinear_form
from qverdict.circuits.gates import Circuit, FeatureMap, Gate
from qverdict.circuits.importers.expression import Expression, Recorder, Step, Symbol, replay
from qverdict.circuits.importers.observables import is_observable, read_observable
from qverdict.circuits.measurement import Interface, Measurement
from qverdict.circuits.weights import WeightLayout

CONSTANT_CIRCUIT_MESSAGE = "no gate of the circuit depends on the row, so it cannot be a feature map"


class UnsupportedCircuitError(ValueError):
    """The circuit cannot be a feature map, so no other method of translation is tried."""


class Translation(NamedTuple):
    """A user's circuit as a :class:`Circuit`, for rows of one width."""

    circuit: Circuit
    angles: Callable[[Array, Array | None], Array]
    expression: Expression | None = None
    """The recorded form of ``angles``, if there is one."""
    fallback_reason: str | None = None
    """Why the angles could not be recorded, and how to change the circuit so that they can."""
    inner_map: FeatureMap | None = None
    """The map that a function of the width returned."""
    read_interface: Callable[[], Interface] = Interface
    """Cached. Reading a measurement calls the user's function again, which no kernel needs."""


def check_width(expected: int, given: int) -> None:
    """Raise if the number of columns differs from the circuit's number of features."""
    if given > expected:
        raise UnsupportedCircuitError(
            f"the circuit takes {expected} features, but X has {given}: {format_reduction_advice(expected)}"
        )
    if given < expected:
        raise UnsupportedCircuitError(
            f"the circuit takes {expected} features, but X has {given}: build it for {given}, or pass a "
            "function that builds it for any number"
        )


def format_reduction_advice(width: int) -> str:
    """Return the advice for a table that is wider than a circuit."""
    return f"reduce the columns first, as in make_pipeline(StandardScaler(), PCA({width}), model)"


def filter_gates[Item](items: Iterable[tuple[str, Sequence[Any], Item]]) -> Iterator[Item]:
    """Drop the closing measurements, and the resets of unused qubits. Raise for any other.

    Each item comes with its kind, ``"gate"``, ``"measure"`` or ``"reset"``, and its qubits.
    """
    used: set[Any] = set()
    measured: set[Any] = set()
    for kind, qubits, item in items:
        if kind == "measure":
            measured.update(qubits)
        elif kind == "reset":
            if used.intersection(qubits):
                raise UnsupportedCircuitError(
                    "the circuit holds a 'reset' of a qubit in use: use a new qubit instead"
                )
        elif measured.intersection(qubits):
            raise UnsupportedCircuitError(
                "the circuit holds a mid-circuit measurement: remove the 'measure' that gates follow, "
                "since the kernel adds its own"
            )
        else:
            used.update(qubits)
            yield item


def assemble_circuit(n_qubits: int, operations: Iterable[tuple[Any, Any, Any]]) -> tuple[Circuit, list[Any]]:
    """Turn (name, qubits, angle) triples into gates, and return them with the angle of each column.

    An angle that is a float becomes a constant, and an angle that is used twice takes one column.
    """
    gates = []
    columns: dict[int, tuple[int, Any]] = {}
    for name, qubits, angle in operations:
        if angle is None:
            gates.append(Gate(name, tuple(qubits)))
        elif not isinstance(angle, float):
            key = angle.position if isinstance(angle, Symbol) else id(angle)
            gates.append(Gate(name, tuple(qubits), columns.setdefault(key, (len(columns), angle))[0]))
        elif angle:
            gates.append(Gate(name, tuple(qubits), constant=angle))
    if not columns:
        raise UnsupportedCircuitError(CONSTANT_CIRCUIT_MESSAGE)
    return Circuit(n_qubits, tuple(gates)), [angle for _, angle in columns.values()]


def translate_symbols(
    n_qubits: int, operations: Iterable[tuple[Any, Any, Any]], recorder: Recorder
) -> Translation:
    """Assemble operations whose angles are floats or symbols of ``recorder``."""
    circuit, symbols = assemble_circuit(n_qubits, operations)
    expression = tuple(recorder.positions), tuple(symbol.position for symbol in symbols)
    return Translation(circuit, partial(replay, *expression), expression)


class ImportedMap(FeatureMap):
    """A map that is translated at first use. Its clones share the translation."""

    weights: Any
    random_state: Any

    @abstractmethod
    def _get_source(self) -> tuple[Any, ...]:
        """Return all that the translation depends on, to be compared with ``==``."""

    @abstractmethod
    def _translate(self, n_features: int) -> Translation:
        """Validate the parameters against ``n_features``, and translate the circuit."""

    def _get_weight_shape(self) -> tuple[int, ...] | None:
        """Return the shape of the trainable weights, or None if there are none."""
        return None

    def _get_weight_layout(self) -> WeightLayout | None:
        """Return the arrays that the flat weights stand for, if there are several."""
        return None

    def get_translation(self, n_features: int) -> Translation:
        """Return the translation for this width, recomputed only if the source has changed."""
        translations = self.__dict__.setdefault("_translations", {})
        source = self._get_source()
        known_source, translation = translations.get(n_features, (None, None))
        if not _is_equal(known_source, source):
            translation = self._translate(n_features)
            translations[n_features] = source, translation
        self._width = n_features
        return translation

    def circuit(self, n_features: int) -> Circuit:
        return self.get_translation(n_features).circuit

    def angles(self, X: Array, weights: Array | None) -> Array:
        return _compute_finite_angles(self.get_translation(X.shape[1]).angles, X, weights)

    def get_affine_angles(self, n_features: int) -> AffineForm | None:
        translation = self.get_translation(n_features)
        if translation.inner_map is not None:
            return translation.inner_map.get_affine_angles(n_features)
        return None if translation.expression is None else find_affine_form(*translation.expression)

    def get_weights(self, n_features: int) -> Array | None:
        shape = self._get_weight_shape()
        if shape is None and self.weights is not None:
            raise ValueError("weights must be None, as every parameter of the circuit is a feature")
        return None if shape is None else self._get_or_draw_weights(shape, self._get_weight_layout())

    def get_interface(self, n_features: int) -> Interface:
        return self.get_translation(n_features).read_interface()

    def draw_initial_weights(self, n_features: int, rng: np.random.Generator) -> Floats:
        """Weights that follow the measurement are not angles: a scale starts at 1, and a bias at 0."""
        weights = super().draw_initial_weights(n_features, rng)
        measurement = self.get_interface(n_features).measurement
        expression = measurement and measurement.output_expression
        if expression and (form := find_bilinear_form(*expression)):
            terms = form.terms[form.terms["weight"] != ABSENT]
            weights.flat[terms["weight"]] = terms["feature"] != ABSENT
        return weights

    def __sklearn_clone__(self) -> Self:
        cloned = super().__sklearn_clone__()
        cloned._translations = self.__dict__.setdefault("_translations", {})
        return cloned

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_translations": {}, "_width": self._get_last_width()}

    def _get_last_width(self) -> int | None:
        """Return the width of this map's latest translation, or else that of a clone's."""
        return vars(self).get("_width") or next(reversed(vars(self).get("_translations", {})), None)


def _is_equal(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except Exception:  # Qiskit compares gates by their definitions, and some have none until they are bound.
        return repr(first) == repr(second)


class FrozenMap(FeatureMap):
    """An imported map as plain data, which is how a saved model holds it. See :func:`freeze`."""

    interface: dict[str, Any] | None = None  # Formats 1 and 2 did not store it.

    def __init__(
        self,
        n_qubits: int,
        n_features: int,
        gates: tuple[tuple[Any, ...], ...],
        steps: tuple[Step, ...],
        outputs: tuple[int, ...],
        weights: Array | None = None,
        interface: dict[str, Any] | None = None,
    ) -> None:
        self.n_qubits = n_qubits
        self.n_features = n_features
        self.gates = gates
        self.steps = steps
        self.outputs = outputs
        self.weights = weights
        self.interface = interface

    def circuit(self, n_features: int) -> Circuit:
        check_width(self.n_features, n_features)
        return Circuit(self.n_qubits, tuple(Gate(*gate) for gate in self.gates))

    def angles(self, X: Array, weights: Array | None) -> Array:
        return _compute_finite_angles(partial(replay, self.steps, self.outputs), X, weights)

    def get_affine_angles(self, n_features: int) -> AffineForm | None:
        return find_affine_form(self.steps, self.outputs)

    def get_weights(self, n_features: int) -> Array | None:
        return self.weights

    def get_interface(self, n_features: int) -> Interface:
        interface = Interface(**self.interface or {})
        return interface._replace(measurement=interface.measurement and Measurement(*interface.measurement))


def freeze_imported_maps[Model](model: Model) -> Model:
    """Return a copy of ``model`` in which every imported map, at any depth, is a :class:`FrozenMap`.

    Observables become plain data too.
    """

    class Freezer(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if is_observable(part):
                return dict, (list(read_observable(part).items()),)
            return _reduce_to_plain_data(part) if isinstance(part, ImportedMap) else NotImplemented

    buffer = io.BytesIO()
    Freezer(buffer).dump(model)
    return pickle.loads(buffer.getbuffer())


def _reduce_to_plain_data(feature_map: ImportedMap) -> tuple[Any, ...]:
    """Return what to call, and with which arguments, to rebuild the map from plain data."""
    width = feature_map._get_last_width() or getattr(feature_map, "n_features", None)
    if width is None:
        raise ValueError(f"a {type(feature_map).__name__} can be saved only after its model has been fitted")
    circuit, _, expression, fallback_reason, inner_map, read_interface = feature_map.get_translation(width)
    weights = feature_map.get_weights(width)
    if inner_map is not None and not isinstance(inner_map, ImportedMap):  # A built-in map is plain data.
        return copy.copy, (inner_map if weights is None else clone(inner_map).set_params(weights=weights),)
    if expression is None:
        raise ValueError(f"its circuit cannot be stored as plain data, because {fallback_reason}")
    gates = tuple(tuple(gate) for gate in circuit.gates)
    interface = read_interface()
    plain_interface = interface._asdict() | {
        "measurement": interface.measurement and tuple(interface.measurement)
    }
    return FrozenMap, (circuit.n_qubits, width, gates, *expression, weights, plain_interface)


def _compute_finite_angles(
    function: Callable[[Array, Array | None], Array], X: Array, weights: Array | None
) -> Array:
    with np.errstate(all="ignore"):
        angles = function(X, weights)
    if isinstance(angles, np.ndarray) and not np.isfinite(angles).all():
        raise ValueError(
            "the circuit gives an angle that is NaN or infinite: "
            "scale the columns into the range that its arcsin, logarithm, root or division needs. "
            "A row of zeros has no amplitude encoding"
        )
    return angles
