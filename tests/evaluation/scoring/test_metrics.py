import numpy as np
import pytest
from sklearn import metrics as reference

from qverdict.evaluation.scoring.metrics import (
    RANKING_METRICS,
    compute_confusion,
    compute_curve,
    reweight_rows,
    score_confusion,
)


def ranking_metrics(curve):
    return {name: metric(curve) for name, metric in RANKING_METRICS.items()}


@pytest.mark.parametrize("seed", range(5))
def test_ranking_metrics_equal_scikit_learns_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    y, weights = rng.random(80) < 0.3, rng.uniform(0.1, 5, 80)
    scores = (rng.normal(size=80) + y).round(seed % 3)
    found = ranking_metrics(compute_curve(y, scores, weights))
    assert found["auc"] == pytest.approx(reference.roc_auc_score(y, scores, sample_weight=weights))
    expected = reference.average_precision_score(y, scores, sample_weight=weights)
    assert found["average_precision"] == pytest.approx(expected)


def test_each_threshold_gives_the_confusion_matrix_listed_for_it():
    rng = np.random.default_rng(0)
    y, scores = rng.random(40) < 0.5, rng.integers(6, size=40) / 5
    curve = compute_curve(y, scores, np.ones(40))
    for threshold, matrix in zip(curve.thresholds, curve.compute_confusions(), strict=True):
        assert np.array_equal(matrix, reference.confusion_matrix(y, scores > threshold))


@pytest.mark.parametrize(("n_classes", "average"), [(2, "binary"), (4, "macro")])
def test_decision_metrics_equal_scikit_learns(n_classes, average):
    rng = np.random.default_rng(1)
    y, predictions = rng.integers(n_classes, size=(2, 90))
    costs = np.arange(1.0, n_classes + 1)
    found = score_confusion(reference.confusion_matrix(y, predictions) * 1.0, costs)
    precision, recall, f1, _ = reference.precision_recall_fscore_support(y, predictions, average=average)
    expected = {
        "accuracy": reference.accuracy_score(y, predictions),
        "balanced_accuracy": reference.balanced_accuracy_score(y, predictions),
        "cost": np.mean(costs[y] * (y != predictions)),
    }
    assert found == pytest.approx(expected | {"precision": precision, "recall": recall, "f1": f1})


def test_weighting_to_a_prevalence_equals_repeating_the_negatives():
    rng = np.random.default_rng(2)
    codes = np.repeat([0, 1], [30, 10])
    scores = rng.normal(size=40) + codes
    weighted = ranking_metrics(
        compute_curve(codes == 1, scores, reweight_rows(codes, np.array([30, 1]) / 31))
    )
    copies = np.where(codes, 1, 10)
    expected = reference.average_precision_score(codes.repeat(copies), scores.repeat(copies))
    assert weighted["average_precision"] == pytest.approx(expected)


def test_many_weightings_at_once_equal_each_alone():
    rng = np.random.default_rng(3)
    (y, predictions), scores = rng.integers(2, size=(2, 50)), rng.normal(size=50).round(1)
    weights = reweight_rows(y, np.array([0.9, 0.1]), rng.integers(3, size=(50, 4)) * 1.0)
    found = ranking_metrics(compute_curve(y == 1, scores, weights))
    for k, own in enumerate(weights.T):
        assert own[y == 1].sum() / own.sum() == pytest.approx(0.1)
        assert found["auc"][k] == pytest.approx(reference.roc_auc_score(y, scores, sample_weight=own))
        expected = reference.average_precision_score(y, scores, sample_weight=own)
        assert found["average_precision"][k] == pytest.approx(expected)
        assert compute_confusion(y, predictions, weights, 2)[k] == pytest.approx(
            reference.confusion_matrix(y, predictions, sample_weight=own)
        )
