"""A user's PennyLane function as a feature map, translated by the first of these methods that succeeds.

1. On symbols, which gives an expression that can be saved and trained.
2. On JAX's tracers, which gives angles that can be trained.
3. On each row in turn, if its gates stay the same.
4. By PennyLane's simulation of each row.
"""

import math
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Self

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from qverdict.arrays import Array, Floats
from qverdict.checks import check_integer
from qverdict.circuits.gates import Circuit
from qverdict.circuits.importers.base import (
    CONSTANT_CIRCUIT_MESSAGE,
    ImportedMap,
    Translation,
    UnsupportedCircuitError,
    assemble_circuit,
    check_width,
    format_reduction_advice,
    translate_symbols,
)
from qverdict.circuits.importers.expression import LEAVES, Recorder, Symbol, use_jax_on_cpu
from qverdict.circuits.importers.pennylane_gates import (
    decompose_operations,
    get_gates,
    has_fixed_decomposition,
)
from qverdict.circuits.importers.pennylane_recording import QuantumFunction, read_measurement, suspend_queuing
from qverdict.circuits.importers.synthesis import (
    MAX_STATE_QUBITS,
    Operation,
    translate_by_angles,
    translate_by_states,
)
from qverdict.circuits.measurement import Interface
from qverdict.circuits.weights import WeightLayout, count_weights, parse_weight_shape, structure_weights

MIN_TRACED_ROWS = 256
_ADVICE = (
    "use gates or templates that take angles, compute those with arithmetic and NumPy's elementwise "
    "functions, and write np.where in place of if"
)


class PennyLaneMap(ImportedMap):
    """A quantum function, translated to run on qverdict's simulators. It is read at the map's first use.

    Parameters
    ----------
    function : callable
        A QNode, a quantum function, or a function that calls one QNode and scales or shifts its result. It
        takes one row and the weights, if there are any: in this order, unless their names imply another. Fix
        any further argument with ``functools.partial``. A variational classifier trains its measurement.
    n_qubits : int or None
        The number of wires. By default those of a QNode's device, or else those that the function uses.
    weights : array, dict or tuple of arrays, or None
        The trainable weights. Alignment training changes them.
    weight_shape : tuple of int, dict or list of them, or None
        The shape of weights to draw from [0, 2 pi), if none are given. A dict names the function's
        parameters, as for ``TorchLayer``, and a list gives them in order.
    random_state : int or None
        Seeds that draw.
    n_features : int or None
        The number of columns that the function takes, if it takes only one number.

    Examples
    --------
    >>> def embed(x, weights):
    ...     qml.StronglyEntanglingLayers(weights, wires=range(3))
    ...     qml.AngleEmbedding(x, wires=range(3))
    >>> PennyLaneMap(embed, 3, weight_shape=(2, 3, 3), random_state=0).circuit(3).gates[-1]
    Gate(name='rx', qubits=(2,), column=20, constant=0.0)
    """

    def __init__(
        self,
        function: Callable[..., Any],
        n_qubits: int | None = None,
        weights: Any = None,
        weight_shape: Any = None,
        random_state: int | None = None,
        n_features: int | None = None,
    ) -> None:
        self.function = function
        self.n_qubits = n_qubits
        self.weights = weights
        self.weight_shape = weight_shape
        self.random_state = random_state
        self.n_features = n_features

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Flat ``weights``, which training gives, take the structure of the earlier ones."""
        layout = self._get_weight_layout()
        weights = params.get("weights")
        is_flat = isinstance(weights, np.ndarray) and layout and weights.shape == (count_weights(layout),)
        if is_flat and "weight_shape" not in params:
            params["weights"] = structure_weights(layout, weights)
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        """Share the function, as for any function: a QNode's device may not be copyable."""
        cloned = ImportedMap.__sklearn_clone__(type(self)(**self.get_params(deep=False) | {"function": None}))
        cloned.function = self.function
        cloned._translations = self.__dict__.setdefault("_translations", {})
        return cloned

    def _get_source(self) -> tuple[Any, ...]:
        weight_shape = parse_weight_shape(self.weight_shape, self.weights)
        return self.function, self.n_qubits, self.n_features, repr(weight_shape)

    def _get_weight_layout(self) -> WeightLayout | None:
        parsed = parse_weight_shape(self.weight_shape, self.weights)
        return parsed if isinstance(parsed, dict | list) else None

    def _get_weight_shape(self) -> tuple[int, ...] | None:
        parsed = parse_weight_shape(self.weight_shape, self.weights)
        return (count_weights(parsed),) if isinstance(parsed, dict | list) else parsed

    @property
    def wires(self) -> list[Any] | None:
        """The labels of the qubits, if ``n_qubits`` or a QNode's device declares them."""
        qnode = self.function.func if isinstance(self.function, partial) else self.function
        device = qnode.device.wires if isinstance(qnode, qml.QNode) else None
        if self.n_qubits is None:
            return None if device is None else device.tolist()
        check_integer("n_qubits", self.n_qubits, 1, 1000)
        return list(range(self.n_qubits))

    def _translate(self, n_features: int) -> Translation:
        if not callable(self.function):
            raise ValueError(f"function must be a quantum function, got {type(self.function).__name__}")
        if self.n_features is not None:
            check_integer("n_features", self.n_features, 1)
            check_width(self.n_features, n_features)
        function = QuantumFunction(self.function, self._get_weight_layout())
        translator = _Translator(function, self.wires, n_features, self._get_weight_shape())
        return translator.translate(has_explicit_width=self.n_features is not None)


@dataclass
class _Translator:
    """A quantum function, to be read for rows of one width."""

    function: QuantumFunction
    wires: list[Any] | None
    n_features: int
    weight_shape: tuple[int, ...] | None
    wire_order: list[Any] = field(default_factory=list)
    """The label of each qubit, once the function has been read."""

    def translate(self, has_explicit_width: bool) -> Translation:
        """Return the translation, having checked that the function reads the row to its end."""
        with use_jax_on_cpu():
            translation, unused_columns = self._choose_translation()
        used_count = self.n_features - len(unused_columns)
        if unused_columns and min(unused_columns) == used_count and not has_explicit_width:
            raise ValueError(
                f"the function reads {used_count} features, but X has {self.n_features}: "
                f"{_format_reduction_advice(used_count)}. To ignore the other columns, give it "
                f"n_features={self.n_features}"
            )
        if unused_columns and not has_explicit_width:
            warnings.warn(
                f"X has {self.n_features} columns, but the function ignores {unused_columns}", stacklevel=2
            )
        return translation._replace(read_interface=cache(self._read_interface))

    def _read_interface(self) -> Interface:
        interface = Interface(self.function.weight_layout, tuple(self.wire_order))
        with use_jax_on_cpu(), np.errstate(all="ignore"):
            samples, failure = self._record_samples()
            if not samples:
                return interface._replace(measurement_error=self._describe_failure(failure))
            x, weights = samples[0][0], self._draw_weights()
            recordings = [self.function.record(row.copy(), weights) for row, _ in samples[:2]]
            if weights is not None:
                with suppress(Exception):  # These weights may lie outside the function's domain.
                    recordings.append(self.function.record(x.copy(), 0.9 * weights))
            if recordings[0].qnode is not None:
                interface = interface._replace(shots=recordings[0].qnode.shots.total_shots)
            try:
                measurement = read_measurement(self.function, recordings, x, weights, self.wire_order)
            except ValueError as error:
                return interface._replace(measurement_error=str(error))
        return interface._replace(measurement=measurement)

    def _record_gates(self, x: Array, weights: Array | None) -> list[Any]:
        """Return the unitary operations that the function applies for the row ``x``."""
        with suspend_queuing():
            return get_gates(self.function.record(x, weights).tape)

    def _choose_translation(self) -> tuple[Translation, list[int]]:
        """Return the translation, and the columns that it ignores."""
        errors = []
        # Only plain symbols can be multiplied into an array of pennylane.numpy.
        for recorder in (Recorder(), Recorder(plain=True)):
            try:
                return self._translate_on_symbols(recorder)
            except UnsupportedCircuitError:
                raise
            except Exception as error:  # A symbol cannot pass through jax.numpy, an if, or linear algebra.
                errors.append(error)
        location = _quote_failing_line(errors[0], self.function.function)
        return self._translate_on_numbers(
            f"its angles cannot be recorded as a formula ({location}): {_choose_advice(errors[0])}"
        )

    def _translate_on_symbols(self, recorder: Recorder) -> tuple[Translation, list[int]]:
        x = recorder.symbols("x", (self.n_features,))
        weights = None if self.weight_shape is None else recorder.symbols("weight", self.weight_shape)
        with jax.ensure_compile_time_eval():  # The caller may be inside a JAX trace.
            n_qubits, operations = self._get_operations(x, weights)
        used = {angle.position for *_, angle in operations if isinstance(angle, Symbol)}
        used.update(*(inputs for name, inputs in recorder.positions if name not in LEAVES))
        return translate_symbols(n_qubits, operations, recorder), sorted(set(range(self.n_features)) - used)

    def _translate_on_numbers(self, fallback_reason: str) -> tuple[Translation, list[int]]:
        with jax.ensure_compile_time_eval():
            samples, failure = self._record_samples()
            unused_columns = self._find_unused_columns(samples[0][0]) if samples else []
        # A tracer would clamp an index past the row's end, without an error.
        if samples or not isinstance(failure, IndexError):
            try:
                return self._translate_on_tracers(
                    [row for row, _ in samples], fallback_reason
                ), unused_columns
            except UnsupportedCircuitError:
                raise
            except Exception as error:  # A tracer cannot pass through plain NumPy or an if.
                failure = failure or error
        if not samples:
            raise ValueError(self._describe_failure(failure)) from failure
        with jax.ensure_compile_time_eval():
            return self._translate_by_rows(samples, fallback_reason), unused_columns

    def _describe_failure(self, failure: Exception | None) -> str:
        cause = str(failure).rstrip(".")
        message = f"the function cannot be read for rows of {self.n_features} features: {cause}"
        if "too many indices" in cause:
            return f"{message}. It receives a single row, so write x[..., i] in place of x[:, i]"
        for width in range(self.n_features - 1, 0, -1):
            with suppress(Exception), np.errstate(all="ignore"):
                self._record_gates(np.full(width, width**-0.5), self._draw_weights())
                return f"{message}. It takes {width}: {_format_reduction_advice(width)}"
        return message

    def _translate_on_tracers(self, rows: list[Floats], fallback_reason: str) -> Translation:
        circuits = []

        def compute_row_angles(x: Array, weights: Array) -> Array:
            n_qubits, operations = self._get_operations(x, None if self.weight_shape is None else weights)
            circuit, angles = assemble_circuit(n_qubits, operations)
            circuits.append(circuit)
            return jnp.stack(angles).real.astype(float)

        jaxpr = jax.make_jaxpr(compute_row_angles)(
            np.zeros(self.n_features), np.zeros(self.weight_shape or ())
        )
        compiled = jax.jit(jax.vmap(jax.extend.core.jaxpr_as_fun(jaxpr), (0, None)))

        def compute_angles(X: Array, weights: Array | None) -> Array:
            weights = np.zeros(()) if weights is None else weights
            if not isinstance(X, np.ndarray):
                return compiled(X, weights)[0]
            # Each new shape is compiled, so round the row count up to a power of two.
            row_count = max(MIN_TRACED_ROWS, 2 ** math.ceil(math.log2(len(X) or 1)))
            padded = np.resize(X, (row_count, X.shape[1]))
            with use_jax_on_cpu():
                return np.array(compiled(padded, weights)[0])[: len(X)]

        if rows:
            with jax.ensure_compile_time_eval():
                if not np.isfinite(compute_angles(np.array(rows), self._draw_weights())).all():
                    raise TypeError("a traced decomposition fails on a row that PennyLane takes")
        return Translation(circuits[0], compute_angles, fallback_reason=fallback_reason)

    def _translate_by_rows(
        self, samples: list[tuple[Floats, list[Any]]], fallback_reason: str
    ) -> Translation:
        row, gates = samples[0]
        serialized = _serialize_gates(gates)
        if serialized != _serialize_gates(self._record_gates(row.copy(), self._draw_weights())):
            raise UnsupportedCircuitError(
                "the function gives other gates each time: draw its random numbers outside it"
            )
        if {_serialize_gates(other) for _, other in samples[1:]} == {serialized}:
            raise UnsupportedCircuitError(CONSTANT_CIRCUIT_MESSAGE)
        wires = self._order_wires(wire for _, gates in samples for gate in gates for wire in gate.wires)

        def assemble_gates(gates: list[Any]) -> tuple[Circuit, list[Floats]]:
            """Each angle becomes an array, which takes a column, since it may differ between rows."""
            with suspend_queuing():
                operations = _number_wires(decompose_operations(gates), wires)
            with_arrays = [
                (name, qubits, None if angle is None else np.array(angle))
                for name, qubits, angle in operations
            ]
            return assemble_circuit(len(wires), with_arrays)

        @use_jax_on_cpu()
        def compute_angles(x: Floats, weights: Floats | None) -> list[Floats]:
            row_circuit, angles = assemble_gates(self._record_gates(x, weights))
            if row_circuit != circuit:
                raise ValueError("it applies other gates than to other rows; write np.where in place of if")
            return angles

        @use_jax_on_cpu()
        def compute_state(x: Floats, weights: Floats | None) -> Array:
            return _simulate(self._record_gates(x, weights), wires)

        with suspend_queuing():
            has_fixed_gates = all(map(has_fixed_decomposition, gates))
        if has_fixed_gates or len(wires) > MAX_STATE_QUBITS:
            with suppress(Exception):  # Either a gate has no decomposition, or the rows' gates differ.
                (circuit,) = {assemble_gates(gates)[0] for _, gates in samples}
                return translate_by_angles(circuit, compute_angles, fallback_reason)
        translation = translate_by_states(len(wires), compute_state, fallback_reason)
        try:
            _simulate(gates, wires)
        except Exception as error:
            raise ValueError(
                f"default.qubit cannot simulate the function, so build it from standard gates: {error}"
            ) from error
        return translation

    def _record_samples(self) -> tuple[list[tuple[Floats, list[Any]]], Exception | None]:
        """Try rows of several kinds. Return those that work with their gates, and the first error."""
        rng = np.random.default_rng(0)
        small = rng.uniform(0.1, 0.9, self.n_features)
        signed = rng.normal(size=self.n_features)
        first = np.eye(1, self.n_features)[0]
        rows = [scale * row for scale in (1, -1, 0.01, 100) for row in (small, signed)]
        samples, failures = [], []
        for row in (*rows, signed / np.linalg.norm(signed), first, 1 - first):
            try:
                with np.errstate(all="ignore"):
                    gates = self._record_gates(row.copy(), self._draw_weights())
                if not all(np.isfinite(each).all() for gate in gates for each in gate.data):
                    raise ValueError("it gives an angle that is NaN or infinite")
                samples.append((row, gates))
            except UnsupportedCircuitError:
                raise
            except Exception as error:  # The row may lie outside the function's domain.
                failures.append(error)
        return samples, failures[0] if failures else None

    def _draw_weights(self) -> Floats | None:
        shape = self.weight_shape
        return None if shape is None else np.random.default_rng(0).uniform(0.1, 0.9, shape)

    def _find_unused_columns(self, row: Floats) -> list[int]:
        """Return the last columns, of those beyond the number of qubits, whose values change no gate."""

        def serialize_with(column: int, value: float) -> Any:
            changed = row.copy()
            changed[column] = value
            with np.errstate(all="ignore"):
                return _serialize_gates(self._record_gates(changed, self._draw_weights()))

        unused_columns: list[int] = []
        with suppress(Exception):  # A function that raises for a value has read it.
            for column in reversed(range(len(self.wires or [0]), self.n_features)):
                if (
                    len({serialize_with(column, value) for value in (row[column], 0, 1, -1e3, 1e3, np.nan)})
                    > 1
                ):
                    break
                unused_columns.insert(0, column)
        return unused_columns

    def _get_operations(self, x: Array, weights: Array | None) -> tuple[int, list[Any]]:
        """Return the number of qubits, and the basic gates on them."""
        with suspend_queuing():
            operations = decompose_operations(self._record_gates(x, weights))
        wires = self._order_wires(wire for _, labels, _ in operations for wire in labels)
        return len(wires), _number_wires(operations, wires)

    def _order_wires(self, used: Iterable[Any]) -> list[Any]:
        """Return the label of each qubit: as declared, by number, or else in order of appearance."""
        labels = list(dict.fromkeys(used))
        declared = list(range(len(labels))) if self.wires is None else self.wires
        if len(labels) > len(declared):
            raise UnsupportedCircuitError(
                f"n_qubits is {len(declared)}, but the function uses {len(labels)} wires"
            )
        self.wire_order = declared
        if not set(labels) <= set(declared):
            self.wire_order = [*labels, *(wire for wire in declared if wire not in labels)][: len(declared)]
        return self.wire_order


def _choose_advice(error: Exception) -> str:
    """Return what to write so that the function can be read on symbols, given how that failed."""
    if any("state_preparations" in frame.filename for frame in traceback.extract_tb(error.__traceback__)):
        return "prepare the state with qml.AmplitudeEmbedding(x, wires, normalize=True)"
    return _ADVICE


def _format_reduction_advice(width: int) -> str:
    return (
        f"{format_reduction_advice(width)}; a report does so if you give the PennyLaneMap n_features={width}"
    )


def _quote_failing_line(error: Exception, function: Any) -> str:
    """Quote the line of the user's function at which symbols failed, or else the error."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if code is not None and frame.filename == code.co_filename]
    return f"at `{lines[-1]}`" if lines and lines[-1] else str(error).partition("\n")[0]


def _number_wires(operations: list[Operation], wires: list[Any]) -> list[Any]:
    return [(name, [wires.index(wire) for wire in labels], angle) for name, labels, angle in operations]


def _serialize_gates(gates: list[Any]) -> str:
    """Serialise operations, so that those of two calls can be compared."""
    parameters = ([np.asarray(each).tolist() for each in gate.data] for gate in gates)
    return repr([(gate.name, gate.wires, values) for gate, values in zip(gates, parameters, strict=True)])


def _simulate(gates: list[Any], wires: list[Any]) -> Array:
    with suspend_queuing():
        tape = qml.tape.QuantumScript(gates, [qml.state()])
        (state,) = qml.execute([tape], qml.device("default.qubit", wires=wires), diff_method=None)
    return np.reshape(state, 2 ** len(wires))
