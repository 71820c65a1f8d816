"""Gram matrices, beside PennyLane and Qiskit Aer."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.peers import benchmark_aer, benchmark_pennylane
from helpers.timing import measure_flops, time_repeatedly

SQUARE = [(4, 200), (4, 1000), (4, 5000), (6, 2600), (8, 200), (8, 1000), (8, 5000), (10, 2000)]
SIZES = [*SQUARE, (12, 200), (12, 1000), (14, 500), (5, 4000, 1500), (9, 300, 3000), (12, 800, 200)]

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
FIRST_CALL = """
import sys
import numpy as np
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qverdict import FidelityKernel
from qiskit.circuit.library import zz_feature_map
from helpers.peers import make_gram_task, make_pennylane_gram
from helpers.timing import time_once

library, name, n_qubits, path = sys.argv[1:]
n_qubits = int(n_qubits)
feature_map, gates, X = make_gram_task(name, n_qubits, 800, seed=0)
weights = feature_map.get_weights(X.shape[1])
call = {
    "qverdict": lambda: FidelityKernel(feature_map)(X),
    "PennyLane, NumPy": lambda: make_pennylane_gram(gates, n_qubits, jit=False)(X, None, weights),
    "PennyLane, JAX": lambda: make_pennylane_gram(gates, n_qubits)(X, None, weights),
    "Qiskit": lambda: FidelityStatevectorKernel(
        feature_map=zz_feature_map(n_qubits, entanglement="linear")
    ).evaluate(X),
}[library]
timing = time_once(call)
np.save(path, timing.result)
print(timing.first)
"""


def compute_time_limit(n_qubits, shape, is_symmetric, flops):
    """Return the least seconds for a Gram matrix from state vectors: three real products, and the writing."""
    operation_count = 6 * 2**n_qubits * shape[0] * shape[1] / (1 + is_symmetric)
    return operation_count / flops + time_repeatedly(lambda: np.full(shape, 0.5), 0.05).later


@pytest.mark.parametrize("name", ["ZZ", "re-uploading", "deep ZZ"])
def test_later_calls(name, publish):
    rate, table = measure_flops(), []
    for size in [(7, 1500), (9, 650)] if name == "deep ZZ" else SIZES:
        row = benchmark_pennylane(name, *size)
        limit = compute_time_limit(size[0], (row["rows"], row["columns"]), len(size) == 2, rate)
        table.append(row | {"limit (s)": limit, "ours over limit": row["qverdict (s)"] / limit})
    table = pd.DataFrame(table)
    publish(f"gram_{name}", table.assign(gflops=rate / 1e9))
    assert table["largest difference"].max() < 1e-10


def test_first_calls_in_a_new_process(publish, tmp_path):
    table, path = [], tmp_path / "gram.npy"
    for name, n_qubits in [("ZZ", 4), ("ZZ", 8), ("ZZ", 12), ("re-uploading", 4), ("re-uploading", 12)]:
        seconds, grams = {}, []
        for library in ["qverdict", "PennyLane, NumPy", "PennyLane, JAX", *["Qiskit"] * (name == "ZZ")]:
            command = [sys.executable, "-c", FIRST_CALL, library, name, str(n_qubits), path]
            seconds[library] = float(subprocess.check_output(command, cwd=NOTEBOOKS))
            grams.append(np.load(path))
            np.testing.assert_allclose(grams[-1], grams[0], atol=1e-10)
        ours, *peers = seconds.values()
        table.append({"map": name, "qubits": n_qubits, **seconds, "ratio": min(peers) / ours})
    publish("first_calls", pd.DataFrame(table))


def test_48_qubits(publish):
    row = benchmark_aer(48, 1000, n_pairs=200)
    publish("wide", pd.DataFrame([row]))
    assert row["largest difference"] < 1e-9
