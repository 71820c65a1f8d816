"""Call a PennyLane function on one row without running its QNode, and record its gates and measurement."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock, get_ident
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from qverdict.arrays import Array, Floats
from qverdict.circuits.affine import find_bilinear_form
from qverdict.circuits.importers.base import UnsupportedCircuitError
from qverdict.circuits.importers.expression import Recorder, Step, Symbol, Symbols, prune_steps
from qverdict.circuits.importers.observables import find_qubits, index_wires, read_observable
from qverdict.circuits.measurement import Measurement, Observable, expand_projector
from qverdict.circuits.weights import WeightLayout, structure_weights

ROW_NAMES = ("x", "inputs", "input", "features", "feature_vector", "data", "row", "sample")
WEIGHT_NAMES = ("weights", "weight", "w", "params", "parameters", "theta", "thetas", "var")

_queue_lock = RLock()
"""PennyLane queues operations on one stack for all threads, and a kernel fills its tiles in several."""
_STATE_MEASUREMENTS = (qml.measurements.StateMP, qml.measurements.DensityMatrixMP)


@contextmanager
def suspend_queuing() -> Iterator[None]:
    """Keep the operations that the block creates out of any enclosing circuit, and out of other threads'."""
    with _queue_lock, qml.QueuingManager.stop_recording():
        yield


class Recording(NamedTuple):
    """The circuit of one call."""

    tape: Any
    returns_one_measurement: bool
    """Whether the quantum function returns one measurement, and not a sequence."""
    qnode: Any = None


class QuantumFunction(NamedTuple):
    """A quantum function, a QNode, or a function that calls one QNode, with the layout of its weights."""

    function: Callable[..., Any]
    weight_layout: WeightLayout | None

    def record(self, x: Array, weights: Array | None) -> Recording:
        """Return the circuit for the row ``x``. A QNode that is called appears to measure equal values."""
        recordings: list[Recording] = []

        def record_qnode(qnode: Any, *arguments: Any, **keywords: Any) -> Any:
            recordings.append(_record_qnode(qnode, arguments, keywords))
            values = [_make_placeholder(each, recordings[-1]) for each in recordings[-1].tape.measurements]
            return values[0] if recordings[-1].returns_one_measurement else values

        try:
            outer = _record_tape(lambda: self.call(x, weights, record_qnode))
        except UnsupportedCircuitError:
            raise
        except Exception:
            if len(recordings) != 1:
                raise
            return recordings[0]  # Only the code after the QNode failed, and that changes no gate.
        if len(recordings) + bool(outer.tape.operations) > 1:
            raise UnsupportedCircuitError(
                f"the function must run one circuit, but it calls {len(recordings)} QNodes and applies "
                f"{len(outer.tape.operations)} gates outside them"
            )
        return recordings[0] if recordings else outer

    def call(self, x: Array, weights: Array | None, run_qnode: Callable[..., Any]) -> Any:
        """Return the function's result, with ``run_qnode(qnode, ...)`` in place of each call of a QNode."""
        structured = None if weights is None else structure_weights(self.weight_layout, weights)
        arguments = _bind_arguments(self.function, x, structured)
        with _queue_lock, _intercept_qnodes(run_qnode):
            return self.function(*arguments.args, **arguments.kwargs)


@contextmanager
def _intercept_qnodes(run_qnode: Callable[..., Any]) -> Iterator[None]:
    """Redirect this thread's QNode calls. A real call would store symbols in the user's QNode."""
    original_call, thread = qml.QNode.__call__, get_ident()

    def call(qnode: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return (run_qnode if get_ident() == thread else original_call)(qnode, *arguments, **keywords)

    qml.QNode.__call__ = call
    try:
        yield
    finally:
        qml.QNode.__call__ = original_call


def _record_tape(apply_gates: Callable[[], Any]) -> Recording:
    with suspend_queuing(), qml.queuing.AnnotatedQueue() as queue:
        returned = apply_gates()
    is_measurement = isinstance(returned, qml.measurements.MeasurementProcess)
    return Recording(qml.tape.QuantumScript.from_queue(queue), is_measurement)


def _record_qnode(qnode: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Recording:
    _check_device(qnode.device)
    recording = _record_tape(lambda: qnode.func(*arguments, **keywords))
    tapes = [recording.tape]
    if qnode.compile_pipeline:
        with suspend_queuing():
            tapes, _ = qnode.compile_pipeline(tapes)
    if len(tapes) != 1 or len(tapes[0].measurements) != len(recording.tape.measurements):
        raise UnsupportedCircuitError(
            "the QNode's transforms split its circuit or its measurement: pass it without them"
        )
    return recording._replace(tape=tapes[0], qnode=qnode)


def _check_device(device: Any) -> None:
    """Raise for a device that changes the circuit, since the gates alone would give noiseless results."""
    for attribute in ("transform", "readout_err", "noise_model"):
        if value := getattr(device, attribute, None):
            raise UnsupportedCircuitError(
                f"the QNode's device adds noise or other operations, through its {attribute} {value!r}: use "
                "default.qubit with the model's own noise parameter, or give a kernel a noisy back end"
            )


def _make_placeholder(measurement: Any, recording: Recording) -> Any:
    if not isinstance(measurement, qml.measurements.ProbabilityMP):
        return np.float64(0.5)
    size = 2 ** len(measurement.wires or recording.qnode.device.wires or recording.tape.wires)
    return np.full(size, 1 / size)


def _bind_arguments(function: Callable[..., Any], x: Array, weights: Any) -> inspect.BoundArguments:
    """Match the row and the weights to the parameters by name, and failing that in this order."""
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    weight_values = [] if weights is None else [weights]
    if not named and signature.parameters:
        return signature.bind(x, *weight_values)
    required = [parameter.name for parameter in named if parameter.default is parameter.empty]
    candidates = [*required, *(parameter.name for parameter in named if parameter.name not in required)]
    takes_keywords = any(each.kind is each.VAR_KEYWORD for each in parameters)
    values: dict[str, Any] = {}
    if isinstance(weights, dict) and (takes_keywords or weights.keys() <= set(candidates)):
        values, weight_values = dict(weights), []
        candidates = [name for name in candidates if name not in values]
    row_name = _find_name(candidates, ROW_NAMES)
    if row_name is None and not weight_values and len(set(required) - set(values)) == 1:
        row_name = candidates[0]
    if row_name is None:
        row_name = next((name for name in candidates if name != _find_name(candidates, WEIGHT_NAMES)), None)
    candidates = [name for name in candidates if name != row_name]
    if isinstance(weights, tuple) and len(set(candidates) & set(required)) == len(weights):
        weight_values = list(weights)
    elif weight_name := _find_name(candidates, WEIGHT_NAMES):
        candidates = [weight_name]
    values |= dict(zip(candidates, weight_values, strict=False))
    missing = [name for name in required if name not in (row_name, *values)]
    if missing and row_name is not None:
        raise UnsupportedCircuitError(
            f"the function also takes {', '.join(map(repr, missing))}. Give the shapes of all weights, "
            f"as in PennyLaneMap(function, weight_shape={{{missing[0]!r}: (2, 3)}}), and fix any other "
            f"argument, as in functools.partial(function, {missing[-1]}=...)"
        )
    if row_name is None or len(candidates) < len(weight_values):
        expected = "x" if weights is None else "x, weights"
        raise UnsupportedCircuitError(f"the function must take ({expected}), but takes {signature}")
    values[row_name] = x
    extra_keywords = {name: values.pop(name) for name in list(values) if name not in signature.parameters}
    bound = signature.bind_partial(**extra_keywords)
    bound.arguments.update(values)
    return bound


def _find_name(names: list[str], known_names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name.lower() in known_names), None)


def read_measurement(
    function: QuantumFunction,
    recordings: Sequence[Recording],
    x: Floats,
    weights: Floats | None,
    wires: list[Any],
) -> Measurement | None:
    """Return the measurement, or None if there is none or it is the state. Raise if it cannot be trained.

    ``recordings`` are for different rows and weights, of which ``x`` and ``weights`` are the first.
    """
    recording = recordings[0]
    processes = recording.tape.measurements
    if all(isinstance(process, _STATE_MEASUREMENTS) for process in processes):
        return None
    if recording.qnode is not None and recording.qnode.shots.has_partitioned_shots:
        raise ValueError("the QNode has a shot vector, and one number of shots is needed")
    parts = [_read_process(process, wires) for process in processes]
    for other in recordings[1:]:
        if [_read_process(process, wires) for process in other.tape.measurements] != parts:
            raise ValueError("its observable depends on the row or on the weights")
    collapsed = [each.wires[0] for each in recording.tape.operations if isinstance(each, qml.ops.MidMeasure)]
    products = [paulis for part in parts for observable in part.observables for _, paulis in observable]
    if any(wires[qubit] in collapsed and letter != "Z" for paulis in products for qubit, letter in paulis):
        raise ValueError("its observable has X or Y on a wire that qml.measure has collapsed")
    # Each measured value is a part with the index of an outcome.
    values = [(part, outcome) for part in parts for outcome in range(2 ** len(part.qubits))]
    steps: tuple[Step, ...] = tuple(("x", (index,)) for index in range(len(values)))
    outputs = tuple(range(len(values)))
    is_scalar = recording.returns_one_measurement and not parts[0].qubits
    if recording.qnode is not None:
        steps, outputs, is_scalar = _trace_outputs(function, recording, parts, x, weights)

    if all(steps[position][0] == "x" for position in outputs):
        selected = [values[steps[position][1][0]] for position in outputs]
        if len(parts) == 1 and parts[0].qubits and selected == values:
            return parts[0]
        return Measurement(tuple(_get_observable(*value) for value in selected), is_scalar=is_scalar)
    used = [arguments[0] for name, arguments in steps if name == "x"]
    steps = tuple(("x", (used.index(step[1][0]),)) if step[0] == "x" else step for step in steps)
    if not used or find_bilinear_form(steps, outputs) is None:
        raise ValueError("its result is not affine in the measured values and in the weights")
    observables = tuple(_get_observable(*values[index]) for index in used)
    return Measurement(observables, output_expression=(steps, outputs), is_scalar=is_scalar)


def _read_process(process: Any, wires: list[Any]) -> Measurement:
    if isinstance(process, qml.measurements.ExpectationMP) and process.obs is not None:
        return Measurement((index_wires(read_observable(process.obs), wires),))
    if isinstance(process, qml.measurements.ProbabilityMP) and process.obs is None and process.mv is None:
        return Measurement(qubits=find_qubits(process.wires or wires, wires))
    raise ValueError(f"it returns {process}, which is neither qml.expval(observable) nor qml.probs(wires)")


def _get_observable(part: Measurement, outcome: int) -> Observable:
    if part.observables:
        return part.observables[0]
    return expand_projector(part.qubits, tuple(map(int, np.binary_repr(outcome, len(part.qubits)))))


def _trace_outputs(
    function: QuantumFunction,
    recording: Recording,
    parts: list[Measurement],
    x: Floats,
    weights: Floats | None,
) -> tuple[tuple[Step, ...], tuple[int, ...], bool]:
    """Return the steps and outputs from the measured values on, and whether the result is a scalar."""
    recorder = Recorder()
    sizes = [2 ** len(part.qubits) for part in parts]
    symbols = recorder.symbols("x", (sum(sizes) + len(x),))
    *groups, row = np.split(np.asarray(symbols), np.cumsum(sizes))
    results = [
        group.view(Symbols) if part.qubits else group[0] for group, part in zip(groups, parts, strict=True)
    ]
    weight_symbols = None if weights is None else recorder.symbols("weight", weights.shape)
    measured = results[0] if recording.returns_one_measurement else results
    try:
        returned = function.call(row.view(Symbols), weight_symbols, lambda *_, **__: measured)
        items = returned if isinstance(returned, list | tuple) else [returned]
        outputs = [recorder.get_position(value) for item in items for value in np.asarray(item, object).flat]
    except Exception as error:  # The user's function can fail in any way on symbols.
        raise ValueError(f"the code around its QNode is not plain NumPy arithmetic ({error})") from error
    steps, positions = prune_steps(tuple(recorder.positions), outputs)
    if any(name == "x" and arguments[0] >= sum(sizes) for name, arguments in steps):
        raise ValueError("its result reads the row outside the circuit")
    return steps, positions, isinstance(returned, Symbol)
