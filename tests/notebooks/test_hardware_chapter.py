import numpy as np
import pytest
from notebook_cells import run_all_cells

from qverdict.evaluation.curves import compute_grid_curve

SMALL = {"n_rows": 150, "sample_rows": 60, "n_folds": 3, "iris_repeats": 1, "noise": [0.5]}


@pytest.fixture(scope="module")
def hardware():
    """The chapter's variables, and under "searches" the labels and the kernel of each grid search."""
    searches = []

    def record_search(model, grid, X, y, **options):
        searches.append((y, model.kernel))
        return compute_grid_curve(model, grid, X, y, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("qverdict.evaluation.curves.compute_grid_curve", record_search)
        variables, _ = run_all_cells(
            "hardware", until="judge_preservation", shots=[1, 10**6], fixed_noise=0.9, **SMALL
        )
    variables["searches"] = searches
    return variables


def test_noise_destroys_score_and_many_shots_preserve_it(hardware):
    means = hardware["means"]["iris"]
    assert min(means["exact"], means["RBF SVM"], means[hardware["Device"](10**6)]) > 0.9
    assert means[hardware["Device"](1, noise=0.9)] < 0.75


def test_tuning_uses_training_rows_and_measured_weights(hardware):
    last_split = hardware["searches"][-3:]
    assert [y.index.tolist() for y, _ in last_split] == [hardware["train_rows"].tolist()] * 3
    _, tuned = last_split[0]
    measured = hardware["models"][hardware["Device"](10**6, test="swap")].kernels_[0]
    np.testing.assert_array_equal(tuned.feature_map.get_weights(4), measured.feature_map.get_weights(4))


@pytest.fixture
def known_losses(hardware, monkeypatch):
    """Scores for devices that are named by their shots, of which only 100 has a wide interval."""
    exact = np.full(3, 0.8)
    losses = {1000: 0.01, 100: np.array([0.05, -0.05, 0.0]), 10: 0.0, 1: 0.1}
    scores = {"exact": exact} | {shots: exact - loss for shots, loss in losses.items()}
    monkeypatch.setitem(hardware, "scores", {"credit": scores})
    return hardware


@pytest.mark.parametrize(("devices", "expected"), [([1000, 100, 10], 1000), ([100, 10], None)])
def test_limit_stops_at_first_device_not_shown_to_preserve_score(known_losses, devices, expected):
    assert known_losses["find_limit"]("credit", devices) == expected


@pytest.mark.parametrize(("device", "expected"), [(1000, "yes"), (100, "cannot tell"), (1, "no")])
def test_table_distinguishes_loss_from_wide_interval(known_losses, device, expected):
    assert known_losses["judge_preservation"]("credit", device) == expected
