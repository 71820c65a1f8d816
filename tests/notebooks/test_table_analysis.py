"""The computations behind the report on a user's table."""

import numpy as np
import pandas as pd
import pytest
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import qverdict as qv
from helpers.table_analysis import Device, compute_importances, compute_outcome_rates, plan_pilots
from qverdict.kernels import QiskitBackend

QUICK = {"effort": "quick", "n_jobs": 1}
DEVICE = Device(shots=100, gate_ns=0, readout_us=4, reset_us=6, gate_error=0, readout_error=0)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(450, 2)), columns=["noise", "strong"])
    X["weak"] = rng.choice(["a", "b"], 450)
    risk = 2 * X["strong"] + 1.5 * (X["weak"] == "a") + rng.normal(size=450)
    path = tmp_path_factory.mktemp("table") / "table.csv"
    X.assign(label=np.where(risk > 1.5, "bad", "good")).to_csv(path, index=False)
    return qv.load_table(path)


def compare(table, model, **options):
    return qv.compare(table.X, table.y, quantum=model, classical=model, **QUICK, **options)


@pytest.mark.parametrize("options", [{}, {"metric": "cost", "costs": {"bad": 3, "good": 1}}])
def test_importances_follow_the_generating_rule(table, options):
    importances = compute_importances(table, compare(table, LogisticRegression(), **options), seed=0)
    assert list(importances.index) == ["strong", "weak", "noise"]
    assert importances.loc["strong"].min() > 0.2 and abs(importances.loc["noise"].mean()) < 0.02


def test_importances_use_held_out_rows(table):
    """On its training rows, one nearest neighbour would lose about 0.15 AUC without the noise column."""
    importances = compute_importances(table, compare(table, KNeighborsClassifier(1)), seed=0)
    assert abs(importances.loc["noise"].mean()) < 0.05


def test_outcome_rates_use_the_cost_threshold_and_the_true_prevalence(table):
    result = compare(
        table, LogisticRegression(), metric="accuracy", costs={"bad": 9, "good": 1}, prevalence=0.1
    )
    rates = compute_outcome_rates(result)
    assert rates.sum(axis=1) == pytest.approx([0.1, 0.9])
    assert 9 * rates[0, 1] + rates[1, 0] == pytest.approx(result.estimate("classical champion", "cost").mean)


def test_pilot_counts_the_shots_that_a_backend_spends(tmp_path):
    X = np.random.default_rng(0).normal(size=(12, 2))
    quantum = {"fidelity": qv.QuantumSVC(), "projected": qv.QuantumSVC(qv.ProjectedKernel(qv.ZZMap()))}
    result = qv.compare(X, np.arange(12) % 2, quantum=quantum, classical=LogisticRegression(), **QUICK)
    pilots = {pilot.model: pilot for pilot in plan_pilots(result, DEVICE)}

    train, test = result.splits[-1]
    device = GenericBackendV2(2, seed=0)
    backend = QiskitBackend(StatevectorSampler(), device, budget=10**6, store=tmp_path / "store.sqlite")
    kernel = qv.FidelityKernel(qv.ZZMap(), shots=DEVICE.shots, backend=backend)
    kernel(X[train])
    kernel(X[test], X[train])
    assert pilots["fidelity"].circuit_count * DEVICE.shots == backend.spent()
    assert pilots["fidelity"].seconds == pytest.approx(backend.spent() * 10e-6)
    assert (pilots["projected"].circuit_count, pilots["projected"].resources.qubits) == (3 * 12, 2)
