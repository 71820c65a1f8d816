"""A side's champion as one fitted classifier, which reads raw rows."""

from __future__ import annotations  # Or inspect.signature trips over what only type checkers import.

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from qverdict.arrays import Floats
from qverdict.evaluation.scoring.ensemble import Ensemble
from qverdict.evaluation.scoring.scores import FittedModel
from qverdict.models.base import compute_margins

if TYPE_CHECKING:
    from qverdict.data.reader import TableReader

type Rows = pd.DataFrame | ArrayLike


class Champion(ClassifierMixin, BaseEstimator):
    """A weighted ensemble of fitted models, calibrated and with a threshold. ``Comparison.refit`` makes one.

    It works with ``sklearn.inspection``, and with scikit-learn's scorers.

    Parameters
    ----------
    members : dict
        For each model's name: its fitted preprocessing, the fitted model, the moments of its margins,
        and the order of its classes.
    blend : dict
        Their weights and calibrations, and the threshold.
    classes : list
    positive : int or None
        The index of the positive class, of two.
    metric : str
        The metric for which its predictions are tuned.
    reader : TableReader, optional
        The rules by which the table was read, which turn raw rows into the rows that it was fitted on.
    """

    def __init__(
        self,
        members: dict[str, Any],
        blend: dict[str, Any],
        classes: list[Any],
        positive: int | None,
        metric: str,
        reader: TableReader | None = None,
    ) -> None:
        self.members = members
        self.blend = blend
        self.classes = classes
        self.positive = positive
        self.metric = metric
        self.reader = reader

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the probabilities."""
        return np.array(self.classes)

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class above which it is predicted. None for over two classes."""
        if self.positive is None:
            return None
        return compute_threshold_probability(Ensemble(**self.blend), self.positive, self.metric)

    def fit(self, X: Rows, y: ArrayLike) -> NoReturn:
        """Raise TypeError. If it did nothing, cross-validation would silently score the training rows."""
        raise TypeError("a Champion is already fitted: to fit one on other rows, call Comparison.refit")

    def judge(self, table: Rows) -> tuple[NDArray[Any], Floats]:
        """Return the predicted classes and the probabilities for rows that ``reader`` has already read."""
        ensemble = Ensemble(**self.blend)
        scores = self._compute_scores(table)
        codes = ensemble.predict_codes(scores, self.positive, self.metric)
        return self.classes_[codes], np.exp(ensemble.compute_log_probabilities(scores))

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the class that is best for the metric, which need not be the most probable one."""
        return self.judge(self._read_rows(X))[0]

    def predict_proba(self, X: Rows) -> Floats:
        """Return the calibrated probability of each of ``classes_``."""
        return self.judge(self._read_rows(X))[1]

    def decision_function(self, X: Rows) -> Floats:
        """Return each class's log probability, or for two classes the log odds of ``classes_[1]``."""
        scores = self._compute_scores(self._read_rows(X))
        return compute_margins(Ensemble(**self.blend).compute_log_probabilities(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _read_rows(self, X: Rows) -> Rows:
        return X if self.reader is None else self.reader.transform(X)

    def _compute_scores(self, table: Rows) -> dict[str, Floats]:
        inputs: dict[int, Any] = {}  # Models with the same view share their preprocessing.
        scores = {}
        for name, member in self.members.items():
            fitted = FittedModel(*member)
            if id(fitted.preprocessing) not in inputs:
                inputs[id(fitted.preprocessing)] = fitted.preprocessing.transform(table)
            scores[name] = fitted.score_rows(inputs[id(fitted.preprocessing)])
        return scores


def compute_threshold_probability(ensemble: Ensemble, positive: int, metric: str) -> float:
    """Return a two-class ensemble's threshold for ``metric`` as a probability of the positive class."""
    threshold = float(ensemble.thresholds[metric])
    if len(ensemble.weights) > 1 or np.isinf(threshold):  # An ensemble ranks the rows by their log odds.
        return float(expit(threshold))
    scores = np.where(np.arange(2) == positive, threshold, -threshold)[None]
    log_probabilities = ensemble.compute_log_probabilities(dict.fromkeys(ensemble.weights, scores))
    return float(np.exp(log_probabilities[0, positive]))
