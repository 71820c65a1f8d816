"""Scores and intervals on the published split."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

from qverdict.evaluation.audit.experiment import Experiment, check_split
from qverdict.evaluation.scoring.objective import make_objective
from qverdict.evaluation.splitting.groups import Split, make_metadata

X = np.random.default_rng(0).normal(size=(161, 2))
Y = (X[:, 0] + np.random.default_rng(1).normal(size=161) > -0.5).astype(int)
SPLIT = Split(np.arange(100), np.arange(100, 161))


def make_experiment(metric="accuracy"):
    objective = make_objective((0, 1), np.bincount(Y), metric=metric, positive=1)
    return Experiment(X, Y, make_metadata(X, Y), objective, SPLIT, seed=0, n_jobs=1)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "auc", "average_precision"])
def test_score_equals_scikit_learns(metric):
    model = LogisticRegression().fit(X[SPLIT.train], Y[SPLIT.train])
    expected = get_scorer("roc_auc" if metric == "auc" else metric)(model, X[SPLIT.test], Y[SPLIT.test])
    assert make_experiment(metric).score_model("classical", model, [SPLIT]) == pytest.approx([expected])


@pytest.mark.parametrize(("win_count", "loss_count"), [(0, 0), (2, 0), (4, 0), (7, 0), (9, 4), (14, 3)])
def test_published_interval_agrees_with_mcnemars_exact_test(win_count, loss_count):
    quantum, classical = Y[SPLIT.test].copy(), Y[SPLIT.test].copy()
    classical[:win_count] ^= 1
    quantum[win_count : win_count + loss_count] ^= 1
    lead = make_experiment().estimate_published_lead(quantum, classical)
    p_value = binomtest(win_count, win_count + loss_count).pvalue if win_count else 1
    assert lead.mean == pytest.approx((win_count - loss_count) / 61)
    assert lead.error > 0
    assert (lead.interval()[0] > 0) == (p_value < 0.05)


def test_other_splits_have_the_published_sizes():
    splits = make_experiment().draw_splits(np.arange(161), 5)
    assert {(len(train), len(test)) for train, test in splits} == {(100, 61)}
    assert len({tuple(test) for _, test in splits}) == 5


def test_pandas_index_holds_labels():
    split = check_split((pd.Index([40, 10]), pd.Index([30, 20])), pd.Index([10, 20, 30, 40]))
    assert [rows.tolist() for rows in split] == [[3, 0], [2, 1]]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (0.2, "must be a pair"),
        (([0, 1], [1, 2]), "1 entries repeat"),
        (([0, 1], [2, 4]), "test_index holds 4"),
        ((pd.Index([0, 9]), [2, 3]), "train_index holds 9"),
        (([True, True, False, False], [2, 3]), "of bool"),
    ],
)
def test_invalid_split_is_rejected(split, message):
    with pytest.raises(ValueError, match=message):
        check_split(split, pd.RangeIndex(4))
