"""Training beside PennyLane, TensorCircuit-NG, JAQSI and Qiskit's VQC. Each run has a new process."""

import json
import math
import os
import pickle
import subprocess
import sys
from functools import cache
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import variational_peers
from sklearn.model_selection import StratifiedKFold

from helpers.timing import time_once, time_repeatedly
from qverdict import QiskitMap, ReuploadingMap, VariationalClassifier
from qverdict.kernels.exact import compute_fidelity_gram
from qverdict.kernels.training import CHECKPOINT_STEPS
from qverdict.models.base import check_training
from qverdict.models.batches import STEPS_PER_CALL, generate_batches, make_cosine_schedule
from qverdict.models.circuit_training import MAX_CLASS_RATIO

SIZE_LABELS = ["circuit", "qubits", "layers", "batch", "steps"]
FIT_SIZES = [
    ("entangling", 4, 5, 32, 2000),
    ("entangling", 6, 4, 16, 1000),
    ("entangling", 8, 5, 32, 200),
    ("entangling", 10, 3, 32, 100),
    ("entangling", 12, 5, 32, 20),
    ("entangling", 14, 4, 16, 10),
    ("re-uploading", 5, 4, 50, 1000),
    ("dressed", 4, 3, 32, 2000),
    ("dressed", 9, 2, 100, 100),
    ("pooling", 8, 3, 25, 300),
]
GRID_SIZES = [("entangling", 4, 5, 32, 300), ("entangling", 8, 3, 32, 100)]
ALIGNMENT_SIZES = [("re-uploading", 4, 2, 4, 500), ("re-uploading", 6, 3, 16, 200)]
LEARNING_RATES = (0.01, 0.03, 0.1)
BANDWIDTHS = (0.25, 0.5, 1.0)
ROW_COUNT = 500
TIMEOUT_SECONDS = 300
"""TensorCircuit-NG does not finish compiling some circuits. A peer that times out is reported as NaN."""
JAQSI_PYTHON = Path(os.environ.get("JAQSI_PYTHON", ".venv/jaqsi/bin/python"))
"""JAQSI needs a later JAX than PennyLane allows, so ``make bench`` gives it an environment of its own."""


def make_classifier_job(X, y, learning_rate, bandwidth, batch_size, step_count):
    """Return a fit's arguments, with the batches that ``VariationalClassifier`` draws from the seed 0."""
    data = check_training(VariationalClassifier(), X, y).merge_duplicates()
    rng = np.random.default_rng(np.random.RandomState(0).randint(2**31))
    groups = generate_batches(data.codes, MAX_CLASS_RATIO, batch_size, rng)
    rows = np.concatenate([next(groups) for _ in range(math.ceil(step_count / STEPS_PER_CALL))])[:step_count]
    batches = bandwidth * data.X[rows], data.codes[rows], make_cosine_schedule(learning_rate, step_count)
    return SimpleNamespace(X=X, y=y, learning_rate=learning_rate, bandwidth=bandwidth, batches=batches)


def make_task(work, circuit, qubit_count, layer_count, batch_size, step_count):
    """Return what every contender is given. A grid is 5 folds of 9 settings; alignment trains 3 classes."""
    width = {"re-uploading": 6, "dressed": 20}.get(circuit, qubit_count)
    weight_shape = {
        "entangling": (layer_count, qubit_count, 3),
        "re-uploading": (layer_count, qubit_count, 2, width),
        "dressed": (width + 1 + 2 * layer_count, qubit_count),
        "pooling": (layer_count, 8),
    }[circuit]
    rng = np.random.default_rng(qubit_count)
    X, start = rng.normal(size=(ROW_COUNT, width)), rng.normal(size=weight_shape)
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    measured_qubits = [0] if circuit in ("entangling", "pooling") else list(range(qubit_count))
    checked_steps = slice(10)
    if work == "alignment":
        masks = np.arange(3)[:, None] == np.digitize(X[:, 0], [-0.4, 0.4])
        rng = np.random.default_rng(0)  # The draws of AlignmentTraining.train, in its order.
        start = rng.uniform(0, 2 * np.pi, (3, *weight_shape))
        rows = rng.integers(ROW_COUNT, size=(step_count, 3, batch_size))
        batches = 0.1 * X[rows], masks[np.arange(3)[:, None], rows].astype(int), np.full(step_count, 0.1)
        jobs = [SimpleNamespace(X=0.1 * X, y=masks, batches=batches)]
        measured_qubits, checked_steps = [], slice(CHECKPOINT_STEPS - 1, CHECKPOINT_STEPS)
    elif work == "grid":
        settings = product(StratifiedKFold(5).split(X, y), LEARNING_RATES, BANDWIDTHS)
        jobs = [
            make_classifier_job(X[rows], y[rows], *rest, batch_size, step_count)
            for (rows, _), *rest in settings
        ]
    else:
        jobs = [make_classifier_job(X, y, 0.05, 1.0, batch_size, step_count)]
    return SimpleNamespace(
        work=work,
        circuit=circuit,
        qubit_count=qubit_count,
        layer_count=layer_count,
        batch_size=batch_size,
        step_count=step_count,
        measured_qubits=measured_qubits,
        checked_steps=checked_steps,
        start=start,
        jobs=jobs,
    )


def run_contender(contender, task_path):
    """Return the results and the timings, or None if a peer times out."""
    command = [JAQSI_PYTHON if contender == "JAQSI" else sys.executable, variational_peers.__file__]
    timeout = None if contender == "qverdict" else TIMEOUT_SECONDS
    try:
        output = subprocess.check_output([*command, contender, task_path], timeout=timeout)
    except subprocess.TimeoutExpired:
        return None
    return json.loads(output.splitlines()[-1])


def assert_equal_results(task, expected, actual, contender):
    """Alignment is compared by its kernels, since weights that have no effect drift freely."""
    if task.work != "alignment":
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-7, err_msg=contender)
        return
    for pair in zip(expected[0][0], actual[0][0], strict=True):
        feature_maps = [ReuploadingMap(task.qubit_count, task.layer_count, weights) for weights in pair]
        grams = [compute_fidelity_gram(feature_map, task.jobs[0].X[:20]) for feature_map in feature_maps]
        np.testing.assert_allclose(*grams, rtol=0, atol=1e-4, err_msg=contender)


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    """Return the function that times every contender on one task, and checks that their results agree."""

    @cache
    def run(work, size):
        task = make_task(work, *size)
        task_path = tmp_path_factory.mktemp("task") / "task.pickle"
        task_path.write_bytes(pickle.dumps(task))
        run_contender("qverdict", task_path)  # Numba compiles the engine once for each installation.
        # From 12 qubits, TensorCircuit's default order of contraction takes seconds for a step.
        peers = [peer for peer in variational_peers.PEERS if peer != "TensorCircuit" or task.qubit_count < 12]
        outcomes = {contender: run_contender(contender, task_path) for contender in ["qverdict", *peers]}
        for peer in filter(outcomes.get, peers):
            assert_equal_results(task, outcomes["qverdict"]["results"], outcomes[peer]["results"], peer)
        return outcomes

    return run


@pytest.fixture
def publish_timings(measure, publish):
    """Return the function that publishes each contender's time, and the ratio to the fastest peer."""

    def publish_table(name, work, sizes, timing, per_step=False):
        """Times are in seconds, or with ``per_step`` in milliseconds. Each finished row is saved at once."""
        rows = []
        for size in sizes:
            scale = 1000 / size[-1] if per_step else 1
            times = {
                contender: scale * outcome[timing]["wall"] if outcome else np.nan
                for contender, outcome in measure(work, size).items()
            }
            qverdict_time, *peer_times = times.values()
            ratio = pd.Series(peer_times).min() / qverdict_time
            rows.append(dict(zip(SIZE_LABELS, size, strict=True)) | times | {"ratio": ratio})
            publish(name, pd.DataFrame(rows))

    return publish_table


def test_step_and_first_fit(publish_timings):
    publish_timings("variational_step_ms", "fit", FIT_SIZES, "later", per_step=True)
    publish_timings("variational_first_fit", "fit", FIT_SIZES, "first")


def test_tuning_grid(publish_timings):
    publish_timings("variational_grid", "grid", GRID_SIZES, "after_imports")


def test_alignment_training(publish_timings):
    publish_timings("alignment_later_fit", "alignment", ALIGNMENT_SIZES, "later")
    publish_timings("alignment_first_fit", "alignment", ALIGNMENT_SIZES, "first")


def test_step_against_qiskit_vqc(publish):
    """Its gradient is by parameter shifts on an exact sampler. One step is timed, on the same rows."""
    from qiskit.circuit.library import real_amplitudes, zz_feature_map
    from qiskit_machine_learning.algorithms import VQC

    rng = np.random.default_rng(0)
    X, y, start = 0.2 * rng.normal(size=(32, 4)), np.arange(32) % 2, rng.normal(size=16)
    network = VQC(feature_map=zz_feature_map(4), ansatz=real_amplitudes(4)).neural_network
    peer = time_once(lambda: (network.forward(X, start), network.backward(X, start)))
    feature_map = QiskitMap(zz_feature_map(4).compose(real_amplitudes(4)), weights=start)
    model = VariationalClassifier(feature_map, 1000, bandwidth=1.0, standardize=False, readout="modulo")
    ours = time_repeatedly(lambda: model.fit(X, y))
    assert model.loss_curve_[0] == pytest.approx(-np.log(peer.result[0][np.arange(32), y]).mean(), abs=1e-8)
    seconds = {"qverdict (s)": ours.later / 1000, "peer (s)": peer.first}
    publish("variational_vqc", pd.DataFrame([seconds | {"ratio": 1000 * peer.first / ours.later}]))
