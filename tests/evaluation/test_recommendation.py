"""The recommended model, on tables whose simplest adequate model is known by construction."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import qverdict as qv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
NOISE = RNG.normal(size=600)
LINEAR = np.where(X[:, 0] + NOISE > 0, "bad", "good")
XOR = np.where(X[:, 0] * X[:, 1] > 0, "bad", "good")
CLASSICAL = {
    "Bayes": GaussianNB(),
    "random forest": RandomForestClassifier(10),
    "logistic regression": LogisticRegression(),
}


def compare(y, classical=CLASSICAL, quantum=None, **options):
    quantum = quantum or {"weak": GaussianNB()}
    return qv.compare(X, y, quantum=quantum, classical=classical, effort="quick", n_jobs=1, **options)


@pytest.mark.parametrize(("y", "expected"), [(LINEAR, "logistic regression"), (XOR, "random forest")])
def test_simplest_model_within_margin_is_recommended(y, expected):
    result = compare(y)
    assert result.recommendation == (expected, "classical champion", "auc", 0.02)
    assert result.advice.startswith(f"Use {expected}. Its AUC is {result.estimate(expected).mean:.3f}.")


def test_wider_margin_trades_score_for_simplicity():
    y = np.where(X[:, 0] + X[:, 1] ** 2 > 1, "bad", "good")
    result = compare(y)
    assert result.recommendation.model == "random forest"
    assert result.rejudge(margin=0.3).recommendation.model == "logistic regression"


def test_ensemble_is_recommended_if_no_single_model_is_close():
    def read_column(index):
        return make_pipeline(FunctionTransformer(lambda rows: rows[:, [index]]), LogisticRegression())

    result = compare(X.sum(axis=1) > 0, {"first": read_column(0), "second": read_column(1)}, read_column(0))
    assert result.recommendation.model == "classical champion"
    assert "No single model does about as well" in result.advice


def test_no_model_is_recommended_for_random_labels():
    result = compare(NOISE > 0)
    assert result.recommendation.model == "constant"
    assert result.advice.startswith("Use no model yet")


def test_quantum_model_is_recommended_only_if_its_side_is_shown_to_be_better():
    classical = {"logistic regression": LogisticRegression()}
    won = compare(XOR, classical, {"neighbours": KNeighborsClassifier()})
    assert won.recommendation[:2] == ("neighbours", "quantum champion")
    tied = compare(LINEAR, {"Bayes": GaussianNB()}, {"linear": LogisticRegression()})
    assert tied.recommendation[:2] == ("Bayes", "classical champion")


@pytest.mark.parametrize(("cost", "opening"), [(500, "Use no model: at these costs"), (1, "Use logistic")])
def test_costs_give_one_recommendation_whatever_the_auc(cost, opening):
    result = compare(LINEAR, costs={"bad": cost, "good": 1})
    assert result.objective.metric == "auc" and result.estimate("classical champion").mean > 0.75
    assert result.advice.startswith(opening) and result.advice.count("Use ") == 1
    constant_cost = min(cost * np.mean(LINEAR == "bad"), np.mean(LINEAR == "good"))
    assert f" {1000 * constant_cost:.0f} " in result.advice
    assert result.recommendation.margin == pytest.approx(0.05 * constant_cost)
