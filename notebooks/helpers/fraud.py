"""The splits, weights and checks of the fraud chapters. A fraud is labelled 1."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve

from qverdict.arrays import Floats, Integers
from qverdict.data.fraud import sample_rows
from qverdict.models.photonic import PhotonicClassifier
from qverdict.photonic import LAYER

GENUINE_PER_FRAUD = 3


def sample_one_to_three(y: Integers, seed: int) -> Integers:
    """Return the indices of every fraud and of three genuine rows per fraud, or of as many as there are.

    >>> sample_one_to_three(np.repeat([0, 1], [20, 2]), seed=0).size
    8
    """
    genuine_count = min(GENUINE_PER_FRAUD * int(y.sum()), int((y == 0).sum()))
    return sample_rows(y, genuine_count, seed)


def split_like_paper(y: Integers, seed: int) -> tuple[Integers, Integers]:
    """Return the training and test indices of the paper's protocol.

    The training set holds half of the frauds and three genuine rows for each. The test set holds the rest.
    """
    indices = np.arange(len(y))
    test_frauds = np.random.default_rng(seed).permutation(np.flatnonzero(y))[y.sum() // 2 :]
    available = np.setdiff1d(indices, test_frauds)
    genuine_count = GENUINE_PER_FRAUD * int(y[available].sum())
    train = available[sample_rows(y[available], genuine_count, seed)]
    return train, np.setdiff1d(indices, train)


def compute_prevalence_weights(y: Integers, prevalence: float) -> Floats:
    """Return row weights with mean 1, of which the frauds hold the share ``prevalence``.

    >>> compute_prevalence_weights(np.array([0, 1]), prevalence=0.25).tolist()
    [1.5, 0.5]
    """
    return np.where(y, prevalence / y.mean(), (1 - prevalence) / (1 - y.mean()))


def find_corner_threshold(y: Integers, scores: Floats) -> float:
    """Return the paper's threshold: that of the point of the ROC curve nearest to the corner (0, 1).

    >>> find_corner_threshold(np.array([0, 0, 1, 1]), np.array([0.0, 1.0, 3.0, 4.0]))
    3.0
    """
    false_positive_rates, true_positive_rates, thresholds = roc_curve(y, scores, drop_intermediate=False)
    distances = np.hypot(false_positive_rates, 1 - true_positive_rates)
    return float(thresholds[distances.argmin()])


def evaluate_cutoffs(
    model: PhotonicClassifier, X: Floats, y: Integers, cutoffs: Iterable[int]
) -> pd.DataFrame:
    """Simulate a trained model at each cutoff, and return its norms and the change in its predictions."""
    original = model.predict_proba(X)[:, 1]
    rows = {}
    for cutoff in sorted(set(cutoffs)):
        resimulated = model.at_cutoff(cutoff)
        probabilities = original if cutoff == model.cutoff else resimulated.predict_proba(X)[:, 1]
        squared_norms = resimulated.squared_norms(X)
        rows[cutoff] = {
            "AUC": roc_auc_score(y, probabilities),
            "Predictions changed": np.mean((probabilities > 0.5) != (original > 0.5)),
            "Largest change in probability": abs(probabilities - original).max(),
            "Mean squared norm": squared_norms.mean(),
            "Minimum squared norm": squared_norms.min(),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Cutoff")


def describe_modifications(model: PhotonicClassifier, published: PhotonicClassifier) -> str:
    """List the parameters, except the seed, in which ``model`` differs from ``published``.

    >>> describe_modifications(PhotonicClassifier(cutoff=3, random_state=1), PhotonicClassifier())
    'cutoff = 3'
    """
    published_params = published.get_params()
    modifications = [
        f"{name} = {value}"
        for name, value in model.get_params().items()
        if name not in ("layer", "random_state") and value != published_params[name]
    ]
    if tuple(model.layer or LAYER) != tuple(published.layer or LAYER):
        modifications.append("an edited layer")
    return ", ".join(modifications)
