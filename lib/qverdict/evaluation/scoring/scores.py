"""Bring any classifier's output to one form: a column for each class, on a scale like that of log odds."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from qverdict.arrays import Floats, Integers
from qverdict.models.base import compute_margins
from qverdict.models.calibration import compute_moments
from qverdict.models.svc import QuantumSVC

SMOOTHING = 0.002
"""Added to a probability before its logarithm is taken, since a forest may give exactly 0."""


class FittedModel(NamedTuple):
    """A fitted classifier, with all that is needed to score rows."""

    preprocessing: Any
    model: Any
    margin_moments: Floats | None
    class_ranks: Integers | None = None
    """The code under which the model knows each class, if it is not the comparison's."""

    def score_rows(self, inputs: Any) -> Floats:
        """Return the class scores of rows that have passed through ``preprocessing``."""
        scores = compute_class_scores(self.model, inputs, self.margin_moments)
        return scores if self.class_ranks is None else scores[:, self.class_ranks]


def compute_class_scores(model: Any, X: Any, margin_moments: Floats | None = None) -> Floats:
    """Return a fitted classifier's scores, with a column for each class.

    Two classes use the margin, which does not saturate. More use probabilities where there are any,
    since logits have an arbitrary offset in each row, and so do not rank the rows.
    """
    is_binary = len(getattr(model, "classes_", ())) == 2
    if hasattr(model, "predict_proba") and not (is_binary and hasattr(model, "decision_function")):
        return convert_probabilities(model.predict_proba(X))
    return convert_margins(model.decision_function(X), margin_moments)


def compute_margin_moments(model: Any, X: Any) -> Floats | None:
    """Return the mean and standard deviation of a model's training margins, if it has no probabilities.

    A margin has no unit: with more rows an SVM's may be twice as wide, and shifted. Once it is standardised,
    a threshold or a calibration from the inner folds holds for the refitted model.
    """
    if hasattr(model, "predict_proba"):
        return None
    if isinstance(model, QuantumSVC):
        return model.margin_moments_
    return compute_moments(model.decision_function(X))


def convert_logits(logits: Floats) -> Floats:
    """Return the class scores for a column of logits for each class."""
    if logits.shape[1] == 2:
        return convert_margins(compute_margins(logits))
    return convert_probabilities(softmax(logits, axis=1))


def convert_probabilities(probabilities: Floats) -> Floats:
    """Return the class scores for the output of ``predict_proba``."""
    log_probabilities = np.log(_check_finite(probabilities) + SMOOTHING)
    if log_probabilities.shape[1] == 2:
        return convert_margins(compute_margins(log_probabilities))
    return log_probabilities


def convert_margins(scores: Any, moments: Floats | None = None) -> Floats:
    """Return the class scores for the output of ``decision_function``, standardised by ``moments``."""
    columns = _check_finite(scores).reshape(len(scores), -1)
    if moments is not None and columns.shape[1] == 1:
        columns = (columns - moments[0]) / moments[1]
    elif moments is not None:  # One scale serves all classes, so that their order is kept.
        columns = columns / moments[1].mean()
    return np.hstack([-columns, columns]) if columns.shape[1] == 1 else columns


def _check_finite(scores: Any) -> Floats:
    scores = np.asarray(scores, dtype=np.float64)
    if not np.isfinite(scores).all():
        raise ValueError("its scores hold NaN or infinity")
    return scores
