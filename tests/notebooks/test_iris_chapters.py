import pandas as pd
import pytest
from notebook_cells import run_all_cells, run_shown_cells
from sklearn.metrics import f1_score

import qverdict as qv
from helpers.iris import select_published_scores, summarize_fits
from qverdict.kernels.alignment import target_alignment


@pytest.mark.parametrize("size", [(1, 2), (2, 2), (3, 3), (4, 3)])
def test_written_out_circuit_equals_reuploading_map(size):
    variables = run_shown_cells("iris_ova_random", until="run_swap_test")
    feature_map = qv.ReuploadingMap(*size, random_state=0)
    weights = feature_map.get_weights(4)
    a, b = variables["X_train"][:2]
    expected = qv.FidelityKernel(feature_map)([a], [b]).item()
    assert variables["run_inversion_test"](a, b, weights)[0] == pytest.approx(expected, abs=1e-12)
    assert variables["run_swap_test"](a, b, weights) == pytest.approx(expected, abs=1e-12)


def test_circuit_file_may_have_no_weights(tmp_path):
    (tmp_path / "map.py").write_text("import qverdict\nfeature_map = qverdict.ZZMap(reps=1)")
    variables = run_shown_cells("iris_ova_random", circuit=tmp_path / "map.py", n_seeds=1)
    assert variables["fits"][["qubits", "layers"]].to_numpy().tolist() == [[4, 1]]
    assert isinstance(variables["model"].kernels_[0].feature_map, qv.ZZMap)


def test_training_reports_micro_f1_and_final_alignment():
    variables = run_shown_cells("iris_ova_trained", qubits=[1], layers=[1], n_seeds=2, n_steps=120)
    model = variables["models"][(1, 1), 1]
    assert variables["fits"]["seed"].tolist() == [0, 1]
    expected_f1 = f1_score(variables["y_test"], model.predict(variables["X_test"]), average="micro")
    assert variables["fits"]["test_f1"][1] == pytest.approx(expected_f1)
    expected_alignments = [
        target_alignment(kernel(variables["X_train"]), variables["y_train"] == label)
        for label, kernel in zip(model.classes_, model.kernels_, strict=True)
    ]
    assert variables["alignments"][1, 1][1, -1] == pytest.approx(expected_alignments)


def test_kernels_factorize_over_blocks():
    variables = run_shown_cells("iris_fair", until="product_count", qubits=[4], layers=[1, 2, 3])
    block_sizes = [list(map(len, blocks)) for blocks in variables["blocks"].values()]
    assert block_sizes == [[1, 1, 1, 1], [2, 2], [4]]
    assert max(variables["block_errors"].values()) < 1e-12
    one_layer_error, *deeper_errors = variables["qubit_errors"].values()
    assert one_layer_error < 1e-12
    assert min(deeper_errors) > 0.01


def test_fair_chapter_takes_copies_and_states_its_claim():
    small = {"qubits": [1, 2], "layers": [1], "n_changes": 1, "n_folds": 3, "n_repeats": 1, "n_jobs": 1}
    variables, texts = run_all_cells("iris_fair", until="stands", copies=True, **small)
    result = variables["untuned_result"]
    assert result.metadata.duplicates.is_user_choice
    controls = {name for name, side in result.sides.items() if side == "control"}
    assert controls == {"constant", *variables["variants"]}  # No circuit is entered twice.
    claim = variables["run"].metrics["claims"]["f1"]
    assert claim["stands"] != "not tested"
    assert claim["found"] in texts[-1]


def test_summary_names_smallest_circuit_within_one_test_row():
    test_f1 = {(1, 1): 0.90, (1, 2): 0.94, (2, 2): 0.96, (3, 1): 0.96}
    fits = pd.DataFrame(
        [(*size, 1.0, f1 + offset) for size, f1 in test_f1.items() for offset in (-0.02, 0.02)],
        columns=["qubits", "layers", "train_f1", "test_f1"],
    )
    metrics, _ = summarize_fits(fits, test_row_count=50)
    assert metrics["best"] == pytest.approx({"qubits": 3, "layers": 1, "test_f1": 0.96})
    assert metrics["smallest"] == pytest.approx({"qubits": 1, "layers": 2, "test_f1": 0.94})


def test_published_scores_apply_only_to_study_circuit():
    feature_maps = {(2, 1): qv.ReuploadingMap(2, 1), (3, 1): qv.ZZMap()}
    assert select_published_scores({1: (0.1, 0.2, 0.3)}, feature_maps) == {(2, 1): 0.2}
