"""Standardise raw columns, robustly against heavy tails, and scale them into a circuit's inputs."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri
from sklearn.base import BaseEstimator, TransformerMixin

from qverdict.arrays import Floats
from qverdict.checks import check_rows
from qverdict.kernels.bandwidth import Bounds, estimate_bandwidth, find_input_bounds, map_into_bounds
from qverdict.kernels.base import Kernel
from qverdict.models.base import find_distinct_rows

HEAVY_TAIL_RATIO = 1.5
"""A column is heavy-tailed if its standard deviation is this many times what its quartiles imply."""
NORMAL_IQR = 1.349
KNOT_QUANTILES = ndtr(np.linspace(-4, 4, 65))
CLIP_DEVIATIONS = 3.0
"""A new value is clipped to the training range, widened by this many standard deviations."""


class Standardizer(TransformerMixin, BaseEstimator):
    """Scales each column to mean 0 and variance 1, after a monotonic transform if its tails are heavy.

    One huge value, or a log-normal amount, would otherwise compress all other rows into one point. Such a
    column becomes the sum of its rank-based inverse normal transform, which spreads the bulk, and the
    arcsinh of its distance from the median, which keeps a distant cluster apart.

    >>> incomes = np.array([[1.0], [2], [3], [4], [5], [6], [7], [999_999_999]])
    >>> Standardizer().fit_transform(incomes)[[0, 6, 7], 0].round(1).tolist()
    [-1.3, 0.6, 2.2]
    """

    # The defaults of an AngleScaler that does not standardise, or was saved in format 1.
    tails_: Sequence[tuple[int, Floats, Floats]] = ()
    range_ = np.array([-np.inf, np.inf])

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn ``mean_``, ``scale_``, ``range_``, and in ``tails_`` each heavy-tailed column's knots."""
        X = check_rows("X", X)
        lower_quartiles, medians, upper_quartiles = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
        has_three_values = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
        is_heavy = X.std(axis=0) > HEAVY_TAIL_RATIO * (upper_quartiles - lower_quartiles) / NORMAL_IQR
        columns = np.flatnonzero(has_three_values & is_heavy).tolist()
        self.tails_ = [(column, *_compute_knots(X[:, column], medians[column])) for column in columns]
        X = self._transform_tails(X)
        deviations = X.std(axis=0)
        self.mean_ = X.mean(axis=0)
        self.scale_ = np.where(deviations > 1e-12 * np.abs(self.mean_), deviations, 1.0)
        margins = CLIP_DEVIATIONS * deviations
        self.range_ = np.array([X.min(axis=0) - margins, X.max(axis=0) + margins])
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the standardised columns."""
        X = self._transform_tails(np.asarray(X, dtype=np.float64))
        X = np.clip(X, *self.range_, out=X)
        X -= self.mean_
        X /= self.scale_
        return X

    def _transform_tails(self, X: Floats) -> Floats:
        X = X.copy()
        for column, knots, values in self.tails_:
            X[:, column] = np.interp(X[:, column], knots, values)
        return X


def _compute_knots(column: Floats, median: float) -> tuple[Floats, Floats]:
    ordered = np.sort(column)
    knots = np.unique(ordered[np.round(KNOT_QUANTILES * (len(column) - 1)).astype(np.intp)])
    ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / 2
    distances = np.abs(column - median)
    scale = 1.5 * np.median(distances[distances > 0])
    return knots, ndtri(ranks / len(column)) + np.arcsinh(np.clip((knots - median) / scale, -20, 20))


class AngleScaler(Standardizer):
    """Scales raw columns into a circuit's inputs. ``QuantumSVC`` explains the parameters."""

    bounds_: Bounds = None

    def __init__(self, kernel: Kernel, bandwidth: float | str, standardize: bool, factor: float) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.standardize = standardize
        self.factor = factor

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, is_measured: bool = False) -> Self:
        """Learn the standardisation, the inputs' ``bounds_`` if the circuit needs any, and ``bandwidth_``."""
        X = find_distinct_rows(check_rows("X", X))[0]  # A duplicate row then equals a weight of 2.
        self.mean_ = np.zeros(X.shape[1])
        self.scale_ = np.ones(X.shape[1])
        if self.standardize:
            super().fit(X)
            self.bounds_ = find_input_bounds(self.kernel, X.shape[1], is_measured)
        bandwidth = self.bandwidth
        if bandwidth == "auto":
            bandwidth = estimate_bandwidth(self.kernel, super().transform(X), self.bounds_)
        self.bandwidth_ = float(bandwidth) * self.factor
        return self

    def transform(self, X: ArrayLike, factor: float = 1.0) -> Floats:
        """Return the circuit's inputs, at ``factor`` times the bandwidth."""
        return map_into_bounds(super().transform(X) * (factor * self.bandwidth_), self.bounds_)
