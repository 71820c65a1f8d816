import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from qverdict.evaluation.scoring.ensemble import EnsembleBuilder
from qverdict.evaluation.scoring.objective import ScoredRows, make_objective
from qverdict.evaluation.search.fitting import TuningResult

RNG = np.random.default_rng(0)
FIRST, SECOND, NOISE = RNG.normal(size=(3, 6000))
CODES = (RNG.random(6000) < expit(1.5 * FIRST + 1.5 * SECOND - 1)).astype(int)


def build_ensemble(columns, underfit=(), **choices):
    counts = np.bincount(CODES)
    objective = make_objective([0, 1], counts, positive=1, **choices)
    inner = {name: ScoredRows(CODES, np.column_stack([-column, column])) for name, column in columns.items()}
    results = {name: TuningResult({}, [], [], [rows], name in underfit) for name, rows in inner.items()}
    builder = EnsembleBuilder(results, objective, counts / len(CODES))
    ensemble = builder.build_ensemble(builder.select_weights(tuple(inner)), is_held_out=True)
    return ensemble, {name: rows.scores for name, rows in inner.items()}


def test_one_good_model_among_poor_ones_takes_all_the_weight():
    ensemble, _ = build_ensemble({"noise": NOISE, "good": FIRST + SECOND, "half": FIRST, "backwards": -FIRST})
    assert ensemble.weights == {"good": 1.0}


def test_models_that_see_different_things_share_the_weight_and_beat_either():
    ensemble, scores = build_ensemble({"first": FIRST, "second": 100 * SECOND + 7})
    assert ensemble.weights == pytest.approx({"first": 0.5, "second": 0.5}, abs=0.1)
    assert (
        roc_auc_score(CODES, ensemble.compute_ranking_scores(scores)[:, 1])
        > roc_auc_score(CODES, FIRST) + 0.08
    )


def test_probabilities_are_the_true_ones_whatever_the_scale_of_the_scores():
    ensemble, scores = build_ensemble({"good": 0.01 * (FIRST + SECOND) + 3})
    probabilities = np.exp(ensemble.compute_log_probabilities(scores))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities[:, 1], expit(1.5 * FIRST + 1.5 * SECOND - 1), atol=0.03)


@pytest.mark.parametrize("cost", [0.2, 1, 9])
def test_the_threshold_for_costs_is_that_of_bayes(cost):
    ensemble, _ = build_ensemble(
        {"log odds": 1.5 * FIRST + 1.5 * SECOND - 1}, metric="cost", costs={0: 1, 1: cost}
    )
    assert expit(ensemble.thresholds["cost"]) == pytest.approx(1 / (1 + cost), abs=0.03)


def test_a_model_whose_refit_failed_gets_no_weight():
    ensemble, _ = build_ensemble({"failed": FIRST + SECOND, "half": FIRST}, underfit={"failed"})
    assert ensemble.weights == {"half": 1.0}


def test_the_leader_on_the_deciding_metric_keeps_half_the_weight():
    """A high power keeps the ranking but spoils the calibration, so log loss prefers the other model."""
    signal = FIRST + SECOND
    columns = {"noisier": signal + 0.6 * NOISE, "best ranking": signal**9}
    ensemble, _ = build_ensemble(columns)
    assert 0.5 <= ensemble.weights["best ranking"] < 0.7
