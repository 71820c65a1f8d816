"""Our own times and peak memory, at a usual size and at ten times the rows."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

import qverdict as qv
from helpers.timing import time_once


def draw_rows(n_rows, width):
    return np.random.default_rng(0).normal(scale=0.05, size=(n_rows, width))


def make_gram_call(kernel, width, n_rows):
    return partial(kernel, draw_rows(n_rows, width))


def make_fit_call(width, n_rows):
    X = draw_rows(n_rows, width)
    return partial(qv.QuantumSVC(random_state=0).fit, X, X[:, 0] * X[:, 1] > 0)


def make_predict_call(width, n_rows):
    return partial(make_fit_call(width, 1000)().predict, draw_rows(n_rows, width))


JOBS = {
    "Gram, linear, 200 qubits": (partial(make_gram_call, qv.FidelityKernel(qv.ZZMap()), 200), 100),
    "Gram, linear, 48 qubits, 3 repetitions": (
        partial(make_gram_call, qv.FidelityKernel(qv.ZZMap(3)), 48),
        100,
    ),
    "Gram, circular, 48 qubits": (
        partial(make_gram_call, qv.FidelityKernel(qv.ZZMap(2, "circular")), 48),
        50,
    ),
    "Gram, full, 12 qubits": (partial(make_gram_call, qv.FidelityKernel(qv.ZZMap(2, "full")), 12), 200),
    "Gram, no entanglers, 48 qubits": (
        partial(make_gram_call, qv.FidelityKernel(qv.ZZMap(2, "none")), 48),
        500,
    ),
    "Gram, projected, 48 qubits": (partial(make_gram_call, qv.ProjectedKernel(qv.ZZMap()), 48), 500),
    "Gram, 1,000 shots, 4 qubits": (partial(make_gram_call, qv.FidelityKernel(qv.ZZMap(), 1000, 0), 4), 200),
    "Fit with landmarks, 8 qubits": (partial(make_fit_call, 8), 10_000),
    "Predict, 4 qubits, few rows": (partial(make_predict_call, 4), 1),
    "Predict, 4 qubits, many rows": (partial(make_predict_call, 4), 100_000),
}


def test_ten_times_the_rows(publish):
    table = []
    for name, (job, usual) in JOBS.items():
        for n_rows in (usual, 10 * usual):
            call = job(n_rows)
            tracemalloc.start()
            call()
            peak = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            table.append({"work": name, "rows": n_rows, "seconds": time_once(call).first, "peak MiB": peak})
    publish("scaling", pd.DataFrame(table))
    assert max(row["peak MiB"] for row in table) < 1024
