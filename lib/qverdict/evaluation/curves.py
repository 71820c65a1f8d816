"""The score against a hyperparameter, such as the bandwidth. These curves explain; they give no verdict."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.checks import check_rows
from qverdict.evaluation.candidates import Candidate
from qverdict.evaluation.scoring.jackknife import Jackknife
from qverdict.evaluation.scoring.metrics import RANKING_METRICS, reweight_rows
from qverdict.evaluation.scoring.objective import Objective, ScoredRows, concatenate_rows, make_objective
from qverdict.evaluation.search.grid import GridSearch
from qverdict.evaluation.search.paths import Block
from qverdict.evaluation.splitting.groups import make_metadata, rank_classes
from qverdict.models.svc import QuantumSVC


def compute_grid_curve(
    estimator: Any,
    grid: Mapping[str, Any],
    X: ArrayLike,
    y: ArrayLike,
    objective: Objective | None = None,
    n_folds: int = 5,
    random_state: int = 0,
) -> pd.DataFrame:
    """Return each grid point's cross-validated ``score`` on a numeric matrix, with its 95% interval.

    The metric is the objective's, by default as in ``compare``. The best point of a curve is optimistic,
    since it is chosen on the rows that score it.
    """
    rows = check_rows("X", X)
    metadata = make_metadata(X, y)
    counts = np.bincount(metadata.codes)
    objective = objective or make_objective(metadata.classes, counts)
    proportions = counts / len(rows) if objective.class_proportions is None else objective.class_proportions
    splits = metadata.make_splits(n_folds, 1, random_state)
    jackknife = Jackknife(metadata, splits, 1, rank_classes(metadata.codes))
    score_folds = partial(objective.score_inner_folds, training_proportions=proportions)
    blocks = [Block(rows, metadata.codes, splits)]
    search = GridSearch(Candidate(estimator, grid), blocks, score_folds, objective.margin, random_state)
    points = []
    for trial in search.evaluate_grid(grid):
        replicates = [
            _score_fold(objective, trial.folds, index, proportions, jackknife.make_weights(index))
            for index in range(len(splits))
        ]
        estimate = jackknife.estimate_mean(
            replicates, jackknife.compute_min_error(objective, objective.metric)
        )
        low, high = estimate.interval()
        points.append(trial.params | {"score": estimate.mean, "low": low, "high": high})
    return pd.DataFrame(points)


def bandwidth_curve(
    model: QuantumSVC, X: ArrayLike, y: ArrayLike, bandwidths: ArrayLike, **options: Any
) -> pd.DataFrame:
    """Return the model's :func:`compute_grid_curve` over ``bandwidths``, from one Gram matrix for each.

    >>> from sklearn.datasets import load_iris
    >>> curve = bandwidth_curve(QuantumSVC(), *load_iris(return_X_y=True), bandwidths=[0.1, 10])
    >>> (curve["score"] > 0.8).tolist()
    [True, False]
    """
    grid = {"bandwidth": np.ravel(bandwidths).tolist(), "C": [model.C]}
    return compute_grid_curve(model, grid, X, y, **options)


def _score_fold(
    objective: Objective, folds: Sequence[ScoredRows], index: int, proportions: Floats, weights: Floats
) -> Floats:
    """Score one fold under each weighting. A threshold is the best one for all the folds together."""
    fold = folds[index]
    weights = reweight_rows(fold.codes, proportions, weights)
    if objective.metric in RANKING_METRICS:
        return objective.score_ranking(objective.metric, fold, weights)
    predictions = fold.scores.argmax(axis=1)
    if (positive := objective.positive) is not None:
        codes, scores = concatenate_rows(folds)
        all_weights = reweight_rows(codes, proportions)
        threshold, _ = objective.find_threshold(
            codes == positive, scores[:, positive], all_weights, objective.metric
        )
        predictions = np.where(fold.scores[:, positive] > threshold, positive, 1 - positive)
    return objective.score_predictions(fold.codes, predictions, weights)[objective.metric]
