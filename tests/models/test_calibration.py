import numpy as np
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVC

from qverdict.models.calibration import fit_platt_scaling


def test_calibration_equals_scikit_learns_sigmoid():
    X, y = make_classification(400, flip_y=0.1, random_state=0)
    svm = SVC().fit(X[:200], y[:200])
    scale, offset = fit_platt_scaling(svm.decision_function(X[200:]), y[200:] == 1)
    expected = CalibratedClassifierCV(FrozenEstimator(svm)).fit(X[200:], y[200:]).predict_proba(X)[:, 1]
    np.testing.assert_allclose(expit(scale * svm.decision_function(X) + offset), expected, atol=1e-4)
