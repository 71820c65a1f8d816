import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import qverdict as qv


@pytest.fixture(scope="session")
def loans():
    """A table with a category and gaps, whose true probabilities are known."""

    def draw(n_rows, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"debt": rng.normal(size=n_rows), "age": rng.normal(40, 9, n_rows)})
        X["home"] = rng.choice(["own", "rent", "free"], n_rows)
        probabilities = 1 / (1 + np.exp(1 - 2 * X["debt"] - (X["home"] == "rent")))
        X.loc[rng.random(n_rows) < 0.05, "age"] = np.nan
        return (
            X,
            pd.Series(np.where(rng.random(n_rows) < probabilities, "bad", "good")),
            probabilities.to_numpy(),
        )

    return draw


@pytest.fixture(scope="session")
def cheap():
    """Arguments for a comparison that takes a moment."""
    classical = {"LDA": LinearDiscriminantAnalysis(), "Bayes": GaussianNB()}
    return {"quantum": {"kernel": (qv.QuantumSVC(), {"C": [1, 10]})}, "classical": classical, "n_jobs": 1}


@pytest.fixture(scope="session")
def judged(loans, cheap):
    X, y, _ = loans(400)
    return qv.compare(X, y, **cheap)
