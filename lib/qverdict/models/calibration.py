"""Calibrate a model's scores into probabilities, on held-out rows."""

import numpy as np
from scipy.optimize import minimize

from qverdict.arrays import Floats, Integers, Mask

TOLERANCES = {"ftol": 1e-15, "gtol": 1e-9}


def compute_moments(scores: Floats, weights: Floats | None = None) -> Floats:
    """Return the mean and the standard deviation of each column of scores. A deviation of 0 becomes 1."""
    mean = np.average(scores, axis=0, weights=weights)
    deviation = np.sqrt(np.average((scores - mean) ** 2, axis=0, weights=weights))
    return np.array([mean, np.where(deviation > 1e-12, deviation, 1.0)])


def fit_calibration(scores: Floats, codes: Integers, weights: Floats | None = None) -> Floats:
    """Return the scale, and then each class's offset, under which the softmax of the scores fits best.

    This is Platt scaling, for any number of classes. Its smoothed labels keep the scale finite when the
    classes are separable.

    >>> scores = np.array([[0.0, -1.0], [0.0, 1.0]])
    >>> np.exp(apply_calibration(scores, fit_calibration(scores, np.array([0, 1])))).round(3).tolist()
    [[0.667, 0.333], [0.333, 0.667]]
    """
    row_count, class_count = scores.shape
    weights = np.full(row_count, 1 / row_count) if weights is None else weights / weights.sum()
    smoothing = 1 / (np.bincount(codes, minlength=class_count)[codes, None] + 2)
    targets = np.where(codes[:, None] == np.arange(class_count), 1 - smoothing, smoothing / (class_count - 1))
    weighted_targets = np.asfortranarray(weights[:, None] * targets)
    centered = np.asfortranarray(scores - scores.mean(axis=1, keepdims=True))
    score_scale = np.abs(centered).mean() or 1.0
    centered /= score_scale

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        log_probabilities = apply_calibration(centered, parameters)
        residuals = weights[:, None] * np.exp(log_probabilities) - weighted_targets
        gradient = np.append((residuals * centered).sum(), residuals.sum(axis=0))
        return -(weighted_targets * log_probabilities).sum(), gradient

    start = np.zeros(1 + class_count)
    parameters = minimize(compute_loss_and_gradient, start, method="L-BFGS-B", jac=True, options=TOLERANCES).x
    parameters[0] /= score_scale
    return parameters


def apply_calibration(scores: Floats, parameters: Floats) -> Floats:
    """Return each class's log probability, under the ``parameters`` from :func:`fit_calibration`."""
    # Sums over a few classes are many times faster in column-major order.
    logits = parameters[0] * np.asfortranarray(scores) + parameters[1:]
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def fit_platt_scaling(margins: Floats, is_positive: Mask) -> tuple[float, float]:
    """Return the scale and the offset that turn one class's margins into its log odds."""
    scores = np.column_stack([np.zeros_like(margins), margins])
    scale, negative_offset, positive_offset = fit_calibration(scores, is_positive.astype(np.intp))
    return scale, positive_offset - negative_offset
