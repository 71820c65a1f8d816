import numpy as np
from sklearn.preprocessing import StandardScaler

from qverdict.models.scaling import Standardizer


def test_only_heavy_tails_are_transformed_and_order_is_kept():
    normal = np.random.default_rng(0).normal(size=500)
    X = np.column_stack([normal, normal > 2, np.ones(500), np.exp(3 * normal), np.append(normal[1:], 1e9)])
    scaled = Standardizer().fit_transform(X)
    np.testing.assert_allclose(scaled[:, :3], StandardScaler().fit_transform(X[:, :3]), atol=1e-12)
    assert np.array_equal(scaled.argsort(axis=0, kind="stable"), X.argsort(axis=0, kind="stable"))
    assert np.corrcoef(scaled[:, 3], normal)[0, 1] > 0.95 < np.corrcoef(scaled[:-1, 4], normal[1:])[0, 1]
