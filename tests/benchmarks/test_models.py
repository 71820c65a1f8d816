"""Whole fits and searches on the credit study's rows, beside qiskit-machine-learning."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import zz_feature_map
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityQuantumKernel, FidelityStatevectorKernel
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import qverdict as qv
from helpers.timing import compare_times, time_once, time_repeatedly
from qverdict.data.preprocessing import make_encoder


@pytest.fixture(scope="module")
def rows():
    table = qv.load_table("credit-g")
    y = (table.y == "good").to_numpy(dtype=int)
    train, test, y_train, _ = train_test_split(table.X, y, test_size=0.2, stratify=y, random_state=42)
    inputs = make_pipeline(make_encoder(), StandardScaler(), PCA(4)).fit(train)
    return SimpleNamespace(train=inputs.transform(train), test=inputs.transform(test), y_train=y_train)


def make_published_model():
    return qv.QuantumSVC(qv.FidelityKernel(qv.ZZMap()), bandwidth=1.0, standardize=False)


def test_the_published_study(rows, publish):
    model, sample = make_published_model(), rows.train[:30]
    ours = time_repeatedly(lambda: clone(model).fit(rows.train, rows.y_train).predict(rows.test))
    peer = time_repeatedly(
        lambda: FidelityQuantumKernel(feature_map=zz_feature_map(4, entanglement="linear")).evaluate(sample)
    )
    n, m = len(rows.train), len(rows.test)
    scaled = peer.later * (n * (n - 1) / 2 + n * m) / (30 * 29 / 2)
    error = np.abs(model.kernel(sample) - peer.result).max()
    publish("credit_study", pd.DataFrame([compare_times(ours.later, scaled, error)]))
    assert error < 1e-9


def test_grid_search(rows, publish):
    bandwidths, penalties = [0.01, 0.03, 0.1], [0.3, 3, 30]

    def search(model, grid):
        results = GridSearchCV(model, grid, scoring="roc_auc", cv=3, n_jobs=-1).fit(rows.train, rows.y_train)
        return np.sort(results.cv_results_["mean_test_score"])

    ours = time_repeatedly(
        lambda: search(make_published_model(), {"bandwidth": bandwidths, "C": penalties}), 2
    )
    kernel = FidelityStatevectorKernel(
        feature_map=zz_feature_map(4, entanglement="linear"), auto_clear_cache=False, enforce_psd=False
    )
    scale = FunctionTransformer(lambda X, by: X * by)
    pipeline = Pipeline([("scale", scale), ("svm", QSVC(quantum_kernel=kernel))])
    grid = {"scale__kw_args": [{"by": by} for by in bandwidths], "svm__C": penalties}
    peer = time_once(lambda: search(pipeline, grid))  # The workers have been started by now.
    error = np.abs(ours.result - peer.result).max()
    publish("grid_search", pd.DataFrame([compare_times(ours.later, peer.later, error)]))
    assert error < 1e-4


def test_landmarks_against_the_exact_model(publish):
    table, results = qv.load_table("fraud"), []
    X, X_test, y, y_test = train_test_split(table.X, table.y, test_size=0.5, stratify=table.y, random_state=0)
    for n_landmarks, seed in [(None, 0), ("auto", 0), ("auto", 1), ("auto", 2)]:
        model = qv.QuantumSVC(n_landmarks=n_landmarks, random_state=seed)
        timing = time_once(lambda model=model: model.fit(X, y).decision_function(X_test))
        results.append(
            (model.n_landmarks_, seed, timing.first, average_precision_score(y_test, timing.result))
        )
    results = pd.DataFrame(results, columns=["landmarks", "seed", "seconds", "average precision"])
    publish("landmarks", results)
    assert results["average precision"].min() > results["average precision"][0] - 0.05
