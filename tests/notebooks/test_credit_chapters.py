import numpy as np
import pytest
from notebook_cells import run_all_cells, run_shown_cells
from qiskit import qpy
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import qverdict as qv
from qverdict.evaluation.curves import bandwidth_curve, compute_grid_curve
from qverdict.evaluation.splitting.groups import SampleMetadata

OUTCOMES = ["bad rejected", "bad approved", "good rejected", "good approved"]


@pytest.fixture(scope="module")
def credit():
    variables, _ = run_all_cells("credit_qsvm", details=False)
    return variables


@pytest.mark.parametrize(
    ("side", "counts", "f1", "auc", "cost"),
    [
        ("classical", [20, 40, 20, 120], 0.8000, 0.7188, 330_000),
        ("quantum", [3, 57, 2, 138], 0.8239, 0.5220, 457_000),
        ("everyone", [0, 60, 0, 140], 0.8235, 0.5, 480_000),
    ],
)
def test_metrics_match_published_figures(credit, side, counts, f1, auc, cost):
    metrics = credit["test_metrics"][side]
    assert [metrics[name] for name in OUTCOMES] == counts
    assert (metrics["f1"], metrics["auc"], metrics["cost"]) == pytest.approx((f1, auc, cost), abs=2e-4)


def test_published_saving_needs_swapped_costs(credit):
    assert [claim["reproduced"] for claim in credit["claims"].values()] == ["yes", "partly"]
    assert credit["swapped_saving"] == 135_500


def test_written_out_circuit_equals_qiskit_zz_map(credit):
    row = credit["X_check"][0]
    expected = zz_feature_map(4, reps=2, entanglement="linear").assign_parameters(row)
    assert Statevector(credit["check_circuit"].assign_parameters(row)).equiv(Statevector(expected))
    np.testing.assert_allclose(credit["qverdict_scores"], credit["qiskit_scores"], atol=0.01)


@pytest.mark.parametrize(
    ("entanglement", "n_qubits"), [("linear", 20), ("circular", 2), ("circular", 5), ("full", 5), ("none", 3)]
)
def test_written_out_circuit_follows_entanglement(credit, monkeypatch, entanglement, n_qubits):
    monkeypatch.setitem(credit, "entanglement", entanglement)
    X = np.random.default_rng(0).normal(scale=0.03, size=(4, n_qubits))
    expected = qv.FidelityKernel(qv.ZZMap(2, entanglement))(X)
    np.testing.assert_allclose(
        qv.FidelityKernel(credit["make_feature_map"](n_qubits))(X), expected, atol=1e-12
    )


def test_editing_written_out_circuit_changes_model():
    no_pair_phase = ("2 * (np.pi - x[i]) * (np.pi - x[j])", "0")
    variables = run_shown_cells("credit_qsvm", until="test_scores", edit=no_pair_phase, reps=1, subset=200)
    np.testing.assert_allclose(variables["test_scores"]["quantum"], predict_with_z_map(variables), atol=0.01)


def test_modified_run_draws_its_own_circuit_and_tests_no_claim():
    variables, texts = run_all_cells("credit_qsvm", until="claims", n_components=5, subset=200)
    assert any("for 5 inputs. It has 5 qubits" in text for text in texts)
    assert {claim["reproduced"] for claim in variables["claims"].values()} == {"not tested"}


def test_subset_is_stratified():
    variables = run_shown_cells("credit_qsvm", until="y_test", subset=200)
    labels = [variables["y_train"], variables["y_test"]]
    assert [(len(y), y.mean()) for y in labels] == [(160, 0.7), (40, 0.7)]


def test_unknown_good_label_is_rejected():
    with pytest.raises(ValueError, match="must be one of 'bad', 'good'"):
        run_shown_cells("credit_qsvm", good=1)


def test_circuit_file_sets_input_count(tmp_path):
    with (tmp_path / "map.qpy").open("wb") as file:
        qpy.dump(z_feature_map(3, reps=1), file)
    variables = run_shown_cells("credit_qsvm", circuit=tmp_path / "map.qpy", subset=200, details=False)
    assert variables["train_inputs"].shape == (160, 3)
    np.testing.assert_allclose(variables["test_scores"]["quantum"], predict_with_z_map(variables), atol=0.01)


def test_grid_curve_equals_cross_val_score(credit):
    X, y = credit["train_inputs"][:200], credit["y_train"][:200]
    splits = SampleMetadata((0, 1), y, np.arange(200)).make_splits(5, 1, seed=0)
    expected = cross_val_score(SVC(C=3), X, y, cv=splits, scoring="roc_auc").mean()
    assert compute_grid_curve(SVC(), {"C": [3]}, X, y)["score"].item() == pytest.approx(expected)


def test_small_bandwidth_repairs_kernel(credit):
    curve = bandwidth_curve(credit["quantum"], credit["train_inputs"], credit["y_train"], [0.01, 1])
    scaled_auc, published_auc = curve["score"]
    assert scaled_auc > 0.7 > 0.6 > published_auc


def predict_with_z_map(variables):
    """Return the test scores of an SVM on the closed form of the one-repetition Z map's kernel."""
    model = SVC(kernel=lambda X, Y: np.prod(np.cos(X[:, None] - Y) ** 2, axis=2))
    return model.fit(variables["train_inputs"], variables["y_train"]).decision_function(
        variables["test_inputs"]
    )
