"""Input validation, class weights and the base class that the classifiers share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qverdict.arrays import Floats, Integers, Mask
from qverdict.checks import check_same_columns

type ClassWeight = Mapping[Any, float] | str | None


class TrainingData(NamedTuple):
    """Validated training rows. ``codes`` holds the index of each row's class in ``classes``."""

    X: Floats
    codes: Integers
    classes: NDArray[Any]
    weights: Floats
    """The sample weights, none of which is zero."""

    def apply_class_weight(self, class_weight: ClassWeight) -> Floats:
        """Return each row's sample weight times the weight of its class."""
        return compute_row_weights(class_weight, self.classes, self.codes, self.weights)

    def merge_duplicates(self) -> TrainingData:
        """Return each distinct row of a class once, with its total weight, in a fixed order."""
        rows, inverse = find_distinct_rows(np.column_stack([self.X, self.codes]))
        X = np.ascontiguousarray(rows[:, :-1])
        codes = rows[:, -1].astype(np.intp)
        return TrainingData(X, codes, self.classes, np.bincount(inverse, self.weights).astype(np.float64))


def compute_row_weights(
    class_weight: ClassWeight, classes: NDArray[Any], codes: Integers, weights: Floats
) -> Floats:
    """Multiply the rows' weights by those of their classes. "balanced" gives each class the same total."""
    if class_weight is None:
        return weights
    if class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return weights * (weights.sum() / (len(totals) * totals))[codes]
    return weights * compute_class_weight(class_weight, classes=classes, y=classes[codes])[codes]


def find_distinct_rows(X: Floats) -> tuple[Floats, Integers]:
    """Return the distinct rows in an order that depends on them alone, and each row's index among them."""
    normalized = np.ascontiguousarray(X + 0.0)  # Adding zero turns -0.0 into 0.0.
    row_bytes = normalized.view(f"V{X.itemsize * X.shape[1]}")[:, 0]
    _, first_indices, inverse = np.unique(row_bytes, return_index=True, return_inverse=True)
    return X[first_indices], inverse


def make_class_masks(y: ArrayLike) -> tuple[NDArray[Any], Mask]:
    """Return the classes, and the positive rows of each one-vs-rest problem. Two classes are one problem."""
    classes, codes = _encode_classes(y)
    positive_codes = np.array([1]) if len(classes) == 2 else np.arange(len(classes))
    return classes, codes == positive_codes[:, None]


def _encode_classes(y: ArrayLike) -> tuple[NDArray[Any], Integers]:
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y must hold at least 2 classes, got one class: {classes.tolist()[0]!r}")
    return classes, codes


def check_training(
    model: BaseEstimator, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> TrainingData:
    """Validate the arguments of ``fit``, record the columns on ``model``, and drop rows of zero weight."""
    rows, labels = validate_data(model, X, y, dtype=np.float64, order="C")
    check_classification_targets(labels)
    weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != labels.shape:
        raise ValueError(f"sample_weight must have shape {labels.shape}, got {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must hold finite weights, none negative and not all zero")
    if not weights.all():
        rows, labels, weights = (array[weights > 0] for array in (rows, labels, weights))
    classes, codes = _encode_classes(labels)
    return TrainingData(rows, codes, classes, weights)


def check_new_rows(model: BaseEstimator, X: ArrayLike) -> Floats:
    """Validate the rows that a fitted model is to score."""
    check_is_fitted(model, "classes_")
    check_same_columns(getattr(model, "feature_names_in_", None), X)
    return validate_data(model, X, dtype=np.float64, order="C", reset=False)


class LogitClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose probabilities are the softmax of its logits."""

    classes_: NDArray[Any]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return a score for each class, or for two classes the log odds of ``classes_[1]``."""
        return compute_margins(self.compute_logits(check_new_rows(self, X)))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each of ``classes_``."""
        return softmax(self.compute_logits(check_new_rows(self, X)), axis=1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class."""
        logits = self.compute_logits(check_new_rows(self, X))
        return self.classes_[logits.argmax(axis=1)]

    def compute_logits(self, rows: Floats) -> Floats:
        """Return the logits of rows that are already validated, with a column for each class."""
        raise NotImplementedError


def compute_margins(logits: Floats) -> Floats:
    """Return logits as scikit-learn's ``decision_function`` gives them: for two classes, one number a row."""
    return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits


def expand_logits(scores: Floats) -> Floats:
    """Return a column for each class, where one column holds the log odds of the second of two."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
