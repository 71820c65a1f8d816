"""One contender's part in a training benchmark, run as a script in a new process.

The peers compile their whole loop with JAX, in float64. They share no code with qverdict, so equal losses are
also an independent check. Every import is local, since JAQSI has an environment of its own, and since a first
fit is timed with its imports.
"""

import json
import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace


def apply_entangling_layers(gates, x, weights):
    """``AngleEmbedding``, then ``StronglyEntanglingLayers``. The weights have shape (layers, qubits, 3)."""
    layer_count, qubit_count, _ = weights.shape
    for qubit in range(qubit_count):
        gates.rx(x[qubit], qubit)
    for layer in range(layer_count):
        for qubit in range(qubit_count):
            gates.rot(*weights[layer, qubit], qubit)
        for qubit in range(qubit_count):
            gates.cx([qubit, (qubit + layer % (qubit_count - 1) + 1) % qubit_count])


def apply_reuploading_layers(gates, x, weights):
    """The circuit of ``ReuploadingMap``, for rows whose width is a multiple of 3."""
    layer_count, qubit_count, _, width = weights.shape
    angles = weights[:, :, 0] * x + weights[:, :, 1]
    for qubit in range(qubit_count):
        gates.h(qubit)
    for layer in range(layer_count):
        for qubit in range(qubit_count):
            for start in range(0, width, 3):
                gates.rot(*angles[layer, qubit, start : start + 3], qubit)
        for qubit in range(layer % 2, qubit_count - qubit_count % 2, 2):
            gates.cz([qubit, (qubit + 1) % qubit_count])


def apply_dressed_layers(gates, x, weights):
    """The circuit of ``DressedMap``."""
    width, qubit_count = len(x), weights.shape[1]
    for qubit, angle in enumerate(x @ weights[:width] + weights[width]):
        gates.ry(angle, qubit)
    for y_angles, x_angles in weights[width + 1 :].reshape(-1, 2, qubit_count):
        for qubit in range(qubit_count):
            gates.cz([qubit, (qubit + 1) % qubit_count])
        for qubit in range(qubit_count):
            gates.ry(y_angles[qubit], qubit)
            gates.rx(x_angles[qubit], qubit)


def apply_pooling_layers(gates, x, weights):
    """A convolutional network that pools into qubit 0. The weights have shape (layers, 8)."""
    qubits = list(range(len(x)))
    for qubit in qubits:
        gates.ry(x[qubit], qubit)
    for layer in weights:
        for index in [*range(0, len(qubits) - 1, 2), *range(1, len(qubits) - 1, 2)]:
            gates.rot(*layer[:3], qubits[index])
            gates.rot(*layer[3:6], qubits[index + 1])
            gates.cx(qubits[index : index + 2])
        for kept, pooled in zip(qubits[::2], qubits[1::2], strict=False):
            gates.crz(layer[6], [pooled, kept])
            gates.crx(layer[7], [pooled, kept])
        qubits = qubits[::2]


CIRCUITS = {
    "entangling": apply_entangling_layers,
    "re-uploading": apply_reuploading_layers,
    "dressed": apply_dressed_layers,
    "pooling": apply_pooling_layers,
}


def get_named_gates(module, cnot_gate):
    names = {
        name.lower(): getattr(module, name) for name in ("H", "RX", "RY", "RZ", "Rot", "CZ", "CRX", "CRZ")
    }
    return SimpleNamespace(**names, cx=cnot_gate)


def make_pennylane_model(apply_gates, qubit_count, measured_qubits):
    """Like the other peers: a function from a batch and the weights to the mean <Z>, or to the states."""
    import jax
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", wires=qubit_count), diff_method="backprop")
    def circuit(x, weights):
        apply_gates(get_named_gates(qml, qml.CNOT), x, weights)
        return qml.probs(measured_qubits) if measured_qubits else qml.state()

    def model(x, weights):
        output = circuit(x, weights)
        return (
            output @ get_mean_z_diagonal(len(measured_qubits), range(len(measured_qubits)))
            if measured_qubits
            else output
        )

    return jax.vmap(model, (0, None))


def get_mean_z_diagonal(qubit_count, measured_qubits):
    import numpy as np

    indices = np.arange(2**qubit_count)
    return np.mean(
        [1.0 - 2 * (indices >> (qubit_count - 1 - qubit) & 1) for qubit in measured_qubits], axis=0
    )


def make_tensorcircuit_model(apply_gates, qubit_count, measured_qubits, contractor="greedy"):
    """The contractor chooses the order in which gates are multiplied."""
    import jax
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    tc.set_contractor(contractor)

    def model(x, weights):
        circuit = tc.Circuit(qubit_count)
        gates = SimpleNamespace(
            h=circuit.h,
            rx=lambda angle, qubit: circuit.rx(qubit, theta=angle),
            ry=lambda angle, qubit: circuit.ry(qubit, theta=angle),
            rot=lambda phi, theta, omega, qubit: circuit.u(qubit, theta=theta, phi=omega, lbd=phi),
            cx=lambda qubits: circuit.cnot(*qubits),
            cz=lambda qubits: circuit.cz(*qubits),
            crx=lambda angle, qubits: circuit.crx(*qubits, theta=angle),
            crz=lambda angle, qubits: circuit.crz(*qubits, theta=angle),
        )
        apply_gates(gates, x, weights)
        state = circuit.state()
        if not measured_qubits:
            return state
        return (state.real**2 + state.imag**2) @ get_mean_z_diagonal(qubit_count, measured_qubits)

    return jax.vmap(model, (0, None))


def make_jaqsi_model(apply_gates, qubit_count, measured_qubits):
    import jaqsi
    from jaqsi import gateset

    script = jaqsi.Script(partial(apply_gates, get_named_gates(gateset, gateset.CX)), n_qubits=qubit_count)
    observables = [jaqsi.PauliZ(wires=qubit, record=False) for qubit in measured_qubits]

    def model(X, weights):
        if not measured_qubits:
            return script.execute("state", args=(X, weights), in_axes=(0, None))
        return script.execute("expval", observables, args=(X, weights), in_axes=(0, None)).mean(axis=1)

    return model


PEERS = {
    "PennyLane": make_pennylane_model,
    "TensorCircuit": make_tensorcircuit_model,
    "TensorCircuit, in order": partial(make_tensorcircuit_model, contractor="plain-experimental"),
    "JAQSI": make_jaqsi_model,
}


def make_peer_fit(peer, task):
    """Return the function that runs one job: Adam on the batches that qverdict draws for it."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    model = PEERS[peer](CIRCUITS[task.circuit], task.qubit_count, task.measured_qubits)
    adam = optax.scale_by_adam()

    def compute_squared_error(weights, X, labels):
        return ((model(X, weights) - (2 * labels - 1)) ** 2).mean()

    def compute_misalignment(weights, X, labels):
        states = model(X, weights)
        overlaps = states.conj() @ states.T
        gram = overlaps.real**2 + overlaps.imag**2
        target = (2 * labels - 1) / jax.numpy.where(labels, labels.sum(), (1 - labels).sum())
        return -(target @ gram @ target) / jax.numpy.linalg.norm(gram) / (target @ target)

    differentiate = jax.value_and_grad(compute_squared_error)
    if task.work == "alignment":  # The weights and the batches have an axis for the class.
        differentiate = jax.vmap(jax.value_and_grad(compute_misalignment))

    def take_step(state, batch):
        (weights, moments), (X, labels, rate) = state, batch
        loss, gradient = differentiate(weights, X, labels)
        direction, moments = adam.update(gradient, moments)
        weights = weights - rate * direction
        return (weights, moments), weights if task.work == "alignment" else loss

    @jax.jit
    def train(weights, *batches):
        return jax.lax.scan(take_step, (weights, adam.init(weights)), batches)[1]

    def fit(job):
        return jax.device_get(train(task.start, *job.batches))[task.checked_steps]

    return fit


def make_qverdict_fit(task):
    """Return the function that runs one job through the public estimators."""
    import qverdict as qv
    from qverdict import VariationalClassifier  # The package is lazy, and the peers also import here.

    if task.work == "alignment":
        training = qv.kernels.AlignmentTraining(task.step_count, batch_size=task.batch_size)
        feature_map = qv.ReuploadingMap(task.qubit_count, task.layer_count)
        return lambda job: training.train(feature_map, job.X, job.y, random_state=0)[1:2]
    if task.circuit in ("dressed", "re-uploading"):
        map_type = qv.DressedMap if task.circuit == "dressed" else qv.ReuploadingMap
        feature_map = map_type(task.qubit_count, task.layer_count, task.start)
    else:
        import pennylane as qml

        gates = get_named_gates(qml, qml.CNOT)
        feature_map = qv.PennyLaneMap(partial(CIRCUITS[task.circuit], gates), task.qubit_count, task.start)
    mean_z = tuple((1 / len(task.measured_qubits), ((qubit, "Z"),)) for qubit in task.measured_qubits)
    options = {
        "standardize": False,
        "random_state": 0,
        "readout": {"terms": mean_z, "width": None},
        "C": 1e30,
    }

    def fit(job):
        model = VariationalClassifier(
            feature_map, task.step_count, task.batch_size, job.learning_rate, job.bandwidth, **options
        )
        return model.fit(job.X, job.y).loss_curve_[task.checked_steps]

    return fit


def read_clocks():
    return {"wall": time.perf_counter(), "cpu": time.process_time()}


def get_elapsed(started):
    return {name: value - started[name] for name, value in read_clocks().items()}


def run_contender(contender, task_path):
    """Return the results to check, and the seconds of the first run, imports included, and of a later one."""
    started = read_clocks()
    task = pickle.loads(Path(task_path).read_bytes())
    fit = make_qverdict_fit(task) if contender == "qverdict" else make_peer_fit(contender, task)
    after_imports = read_clocks()
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        results = [fit(task.jobs[0]), *pool.map(fit, task.jobs[1:])]
    timings = {"first": get_elapsed(started), "after_imports": get_elapsed(after_imports)}
    repeats = []
    while task.work != "grid" and (len(repeats) < 2 or sum(repeat["cpu"] for repeat in repeats) < 0.5):
        started = read_clocks()
        fit(task.jobs[0])
        repeats.append(get_elapsed(started))
    timings["later"] = {name: min((repeat[name] for repeat in repeats), default=None) for name in started}
    return {"results": [result.tolist() for result in results], **timings}


if __name__ == "__main__":
    print(json.dumps(run_contender(*sys.argv[1:])))
