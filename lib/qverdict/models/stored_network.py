"""scikit-learn's fitted MLPs and logistic regressions as plain arrays, which can only predict."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from qverdict.arrays import Floats
from qverdict.models.base import LogitClassifier, expand_logits

ACTIVATIONS = {
    "identity": np.asarray,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
}


class StoredNetwork(LogitClassifier):
    """The predictions of an ``MLPClassifier``, or of a ``LogisticRegression``, which has no hidden layer.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=1000).fit(X, y)
    >>> np.allclose(StoredNetwork.from_estimator(model).predict_proba(X), model.predict_proba(X))
    True
    """

    layers_: list[Floats]
    """A weight matrix for each layer, whose last row holds the biases."""
    activation = "tanh"
    n_features_in_: int

    @classmethod
    def from_estimator(cls, model: Any) -> Self:
        """Copy the weights of a fitted model."""
        stored = cls()
        if hasattr(model, "coefs_"):
            stored.layers_ = [np.vstack(layer) for layer in zip(model.coefs_, model.intercepts_, strict=True)]
            stored.activation = model.activation
        else:
            stored.layers_ = [np.vstack([model.coef_.T, model.intercept_])]
        stored.classes_ = model.classes_
        stored.n_features_in_ = model.n_features_in_
        return stored

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Raise an error, since the arrays hold no training procedure."""
        raise ValueError("a StoredNetwork can only predict: fit an MLPClassifier instead")

    def compute_logits(self, rows: Floats) -> Floats:
        *hidden_layers, output_layer = self.layers_
        for layer in hidden_layers:
            rows = ACTIVATIONS[self.activation](rows @ layer[:-1] + layer[-1])
        return expand_logits(rows @ output_layer[:-1] + output_layer[-1])
