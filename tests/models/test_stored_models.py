"""The array forms of fitted models, against the scikit-learn estimators that they were copied from."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import qverdict as qv
from qverdict.evaluation.search.paths import STORED_FORMS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FOREST = RandomForestClassifier(10, class_weight="balanced", random_state=0)
BOOSTING = HistGradientBoostingClassifier(max_iter=15, min_samples_leaf=5)


def fit_both(estimator, n_classes=2):
    X, y = make_classification(400, 6, n_informative=4, n_classes=n_classes, flip_y=0.1, random_state=0)
    X[:, 0] = X[:, 0].round(1)
    X[1::2, 0] += 0.05  # The test rows lie on the thresholds, where rounding to float32 decides.
    fitted = clone(estimator).fit(X[::2], y[::2])
    return fitted, STORED_FORMS[type(fitted)].from_estimator(fitted), X


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        FOREST,
        RandomForestClassifier(3, min_samples_split=1000),
        ExtraTreesClassifier(10, random_state=0),
        BOOSTING,
        LogisticRegression(),
        MLPClassifier((5,), "tanh", solver="lbfgs", max_iter=20, random_state=0),
        MLPClassifier((5, 4), "relu", solver="lbfgs", max_iter=20, random_state=0),
    ],
)
def test_stored_form_predicts_as_the_estimator_and_loads_without_trust(estimator, n_classes, tmp_path):
    fitted, stored, X = fit_both(estimator, n_classes)
    qv.save(stored, tmp_path / "model.skops")
    loaded = qv.load(tmp_path / "model.skops")
    np.testing.assert_allclose(loaded.predict_proba(X), fitted.predict_proba(X), atol=1e-12)
    with pytest.raises(ValueError, match="can only predict"):
        loaded.fit(X, fitted.predict(X))


@pytest.mark.parametrize("estimator", [FOREST, BOOSTING])
@pytest.mark.parametrize(("array", "value"), [("left", 10**6), ("left", 1), ("column", 6), ("column", -1)])
def test_damaged_trees_are_refused_before_compiled_code_reads_them(estimator, array, value):
    _, stored, X = fit_both(estimator)
    stored.nodes_[array][7] = value
    with pytest.raises(ValueError, match=rf"nodes_\['{array}'\]\[7\] is {value}, which is out of range"):
        stored.predict(X)
