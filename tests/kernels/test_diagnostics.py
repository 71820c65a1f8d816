import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from qverdict import FidelityKernel, ZZMap
from qverdict.kernels import diagnostics
from qverdict.kernels.diagnostics import compute_engineered_targets, geometric_difference, model_complexity

X = np.random.default_rng(0).normal(size=(30, 4))
KQ, KC = FidelityKernel(ZZMap())(X), rbf_kernel(X, gamma=0.25)


def test_geometric_difference_from_itself_is_at_most_1():
    top = np.linalg.eigvalsh(KC)[-1]
    assert geometric_difference(KC, KC) == pytest.approx(top / (top + diagnostics.RIDGE))


def test_geometric_difference_takes_the_spectral_norm_after_scaling_to_trace_n():
    inverse = np.linalg.inv(KC + 0.1 * np.eye(30))
    matrix = sqrtm(KQ) @ sqrtm(KC) @ inverse @ inverse @ sqrtm(KC) @ sqrtm(KQ)
    assert geometric_difference(7 * KC, KQ / 3, 0.1) == pytest.approx(np.sqrt(np.linalg.norm(matrix, 2)))


def test_model_complexity_is_the_squared_norm_of_ridge_regressions_weights():
    features, y = X / np.sqrt((X**2).sum(axis=1).mean()), np.sign(X[:, 0])
    weights = Ridge(alpha=0.5, fit_intercept=False).fit(features, y).coef_
    assert model_complexity(X @ X.T, y, 0.5) == pytest.approx(weights @ weights)


def test_engineered_targets_reach_the_bound():
    targets = compute_engineered_targets(KC, KQ, ridge=1e-10)
    ratio = model_complexity(KC, targets, 1e-10) / model_complexity(KQ, targets, 1e-10)
    assert ratio == pytest.approx(geometric_difference(KC, KQ, 1e-10) ** 2, rel=1e-6)
    assert diagnostics.engineered_labels(KC, KQ).sum() == 15


@pytest.mark.parametrize("gamma", [0.003, 0.4])
def test_the_nearest_rbf_to_an_rbf_is_itself(gamma):
    actual = diagnostics.nearest_rbf(rbf_kernel(X, gamma=gamma), X)
    assert (actual.gamma, actual.alignment) == (pytest.approx(gamma, rel=0.03), pytest.approx(1, abs=1e-4))


@pytest.mark.parametrize("n_qubits", [1, 4])
def test_concentration_of_a_product_of_cosines(n_qubits):
    rows = np.random.default_rng(1).uniform(0, np.pi, size=(400, n_qubits))
    actual = diagnostics.concentration(FidelityKernel(ZZMap(1, "none"))(rows))
    assert actual == pytest.approx((0.5**n_qubits, (3 / 8) ** n_qubits - 0.25**n_qubits), rel=0.03)


def test_diagnostics_ignore_the_label_coding():
    y = X[:, 0] > 0
    actual = diagnostics.diagnose(KQ, X, y)
    assert actual == pytest.approx(diagnostics.diagnose(KQ, X, np.where(y, "a", "b")))
    assert actual["complexity"] == pytest.approx(model_complexity(KQ, 2.0 * y - 1))


def test_invalid_shapes_are_rejected():
    with pytest.raises(ValueError, match="square Gram"):
        diagnostics.concentration(KQ[:5])
    with pytest.raises(ValueError, match=r"Kc must have shape \(30, 30\)"):
        geometric_difference(KC[:5, :5], KQ)
