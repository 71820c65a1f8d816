"""Measure how well a kernel agrees with the labels, or with another kernel."""

import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats, Mask

OBJECTIVES = ("alignment", "centered", "margin")
RIDGE = 0.003


def target_alignment(K: ArrayLike, y: ArrayLike) -> float:
    r"""Return the cosine between ``K`` and :math:`t t^T`, for two classes with any labels.

    The target :math:`t` is +1 or -1, divided by the size of the row's class.

    Examples
    --------
    >>> round(target_alignment(np.eye(4), ["a", "a", "b", "b"]), 3)
    0.5
    """
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    if len(classes) > 2:
        raise ValueError(
            f"y must hold at most 2 classes, got {len(classes)}; align one class against the rest"
        )
    return class_score(_check_square("K", K, len(codes)), codes == 0, "alignment")


def centered_alignment(K1: ArrayLike, K2: ArrayLike) -> float:
    """Return the cosine between two Gram matrices after centring each (Cortes et al., arXiv:1203.0550).

    Examples
    --------
    >>> round(centered_alignment(np.eye(3), 2 * np.eye(3) + 5), 3)
    1.0
    """
    first = _check_square("K1", K1, len(np.asarray(K1)))
    second = _check_square("K2", K2, len(first))
    return _compute_cosine(_center_gram(first), _center_gram(second))


def class_score(K: Floats, is_positive: Mask, objective: str) -> float:
    """Return the value of ``objective``, at most 1, for the class whose rows ``is_positive`` marks."""
    if objective == "margin":
        # One minus the regularised loss of the best least-squares SVM. Adding 1 to K gives it an intercept.
        signs = np.where(is_positive, 1.0, -1.0)
        regularized = K + 1 + RIDGE * len(K) * np.eye(len(K))
        return float(1 - RIDGE * signs @ np.linalg.solve(regularized, signs))
    positive_count = max(int(is_positive.sum()), 1)
    negative_count = max(int((~is_positive).sum()), 1)
    targets = np.where(is_positive, 1 / positive_count, -1 / negative_count)
    target_gram = np.outer(targets, targets)
    if objective == "centered":
        return _compute_cosine(_center_gram(K), _center_gram(target_gram))
    return _compute_cosine(K, target_gram)


def _center_gram(K: Floats) -> Floats:
    K = K - K.mean(axis=0)
    return K - K.mean(axis=1, keepdims=True)


def _compute_cosine(first: Floats, second: Floats) -> float:
    # The centred matrix of one class, or of one repeated row, is zero. Its cosine is defined as 0.
    squared_norms = (first * first).sum() * (second * second).sum()
    return float((first * second).sum() / np.sqrt(squared_norms)) if squared_norms > 1e-40 else 0.0


def _check_square(name: str, K: ArrayLike, row_count: int) -> Floats:
    matrix = np.asarray(K, dtype=np.float64)
    if matrix.shape != (row_count, row_count):
        raise ValueError(f"{name} must have shape {(row_count, row_count)}, got {matrix.shape}")
    return matrix
