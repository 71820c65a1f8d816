import numpy as np
import pennylane as qml
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge

import qverdict as qv
from qverdict.kernels.alignment import RIDGE, centered_alignment, class_score, target_alignment
from qverdict.kernels.exact import compute_fidelity_gram

X, Y = (part[::3] for part in load_iris(return_X_y=True))
X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
CLASSES = np.arange(3)[:, None] == Y


@pytest.mark.parametrize("names", [(0, 1), (-1, 1), (2, 1), ("b", "a"), (False, True)])
def test_target_alignment_equals_pennylane_in_any_coding(names):
    K, is_positive = np.exp(-((X[:, None] - X) ** 2).sum(axis=2)), CLASSES[1]
    expected = qml.kernels.target_alignment(range(len(X)), 2 * is_positive - 1, lambda i, j: K[i, j])
    assert target_alignment(K, np.array(names)[is_positive.astype(int)]) == pytest.approx(expected, abs=1e-12)


def test_centered_alignment_of_two_linear_kernels_is_the_squared_correlation():
    a, b = X[:, 0], X[:, 2]
    assert centered_alignment(np.outer(a, a), np.outer(b, b)) == pytest.approx(np.corrcoef(a, b)[0, 1] ** 2)


def test_margin_objective_is_one_minus_the_ridge_loss():
    signs, features = 2.0 * CLASSES[1] - 1, np.column_stack([X, np.ones(len(X))])
    weights = Ridge(alpha=RIDGE * len(X), fit_intercept=False).fit(features, signs).coef_
    loss = np.mean((features @ weights - signs) ** 2) + RIDGE * weights @ weights
    assert class_score(X @ X.T, CLASSES[1], "margin") == pytest.approx(1 - loss)


def test_the_first_steps_are_adam_on_finite_differences():
    start = qv.ReuploadingMap(2, 2, random_state=0).get_weights(4)
    path = qv.kernels.AlignmentTraining(n_steps=2, batch_size=6).train(
        qv.ReuploadingMap(2, 2, start), X, CLASSES[:1], 5
    )
    rng = np.random.default_rng(5)
    rng.uniform(size=start.shape)
    weights, first, second = start, 0, 0
    for step, rows in enumerate(rng.integers(len(X), size=(2, 6)), start=1):

        def compute_alignment(w, rows=rows):
            return target_alignment(
                compute_fidelity_gram(qv.ReuploadingMap(2, 2, w), X[rows]), CLASSES[0, rows]
            )

        perturbations = 1e-5 * np.eye(start.size).reshape(-1, *start.shape)
        gradient = (
            np.reshape(
                [compute_alignment(weights + d) - compute_alignment(weights - d) for d in perturbations],
                start.shape,
            )
            / 2e-5
        )
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        weights = weights + 0.1 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    assert np.abs(weights - start).max() > 0.15
    np.testing.assert_allclose(path[-1, 0], weights, atol=2e-3)


@pytest.mark.parametrize("objective", ["alignment", "centered", "margin"])
def test_training_raises_the_objective_though_many_batches_hold_one_class(objective):
    training, feature_map = (
        qv.kernels.AlignmentTraining(n_steps=220, objective=objective),
        qv.ReuploadingMap(1, 1),
    )
    path = training.train(feature_map, X, CLASSES, 0)
    assert training.checkpoints == [0, 50, 100, 150, 200, 220]
    before, after = (training.compute_objectives(feature_map, path[k], X, CLASSES) for k in (0, -1))
    assert np.isfinite(path).all()
    assert after.mean() > before.mean() + 0.15


def test_restarts_keep_the_best_aligned_start():
    feature_map = qv.ReuploadingMap(1, 1)
    training = qv.kernels.AlignmentTraining(n_steps=0, n_restarts=5)
    kept = training.compute_objectives(
        feature_map, training.train(feature_map, X, CLASSES, 0)[-1], X, CLASSES
    )
    starts = np.random.default_rng(0).uniform(0, 2 * np.pi, (3, 5, 1, 1, 2, 6))
    for label, class_starts in enumerate(starts):
        grams = [compute_fidelity_gram(qv.ReuploadingMap(1, 1, weights), X) for weights in class_starts]
        assert kept[label] == pytest.approx(max(target_alignment(K, CLASSES[label]) for K in grams))


def test_too_many_entangled_qubits_are_rejected():
    with pytest.raises(ValueError, match="40 entangled qubits exceeds the limit"):
        qv.kernels.AlignmentTraining().train(qv.ReuploadingMap(40, 3), X, CLASSES, 0)


def test_weights_that_cancel_out_of_the_kernel_are_rejected():
    feature_map = qv.QiskitMap(zz_feature_map(4).compose(real_amplitudes(4)))
    with pytest.raises(ValueError, match=r"cancel out of the kernel.*VariationalClassifier"):
        qv.QuantumSVC(qv.FidelityKernel(feature_map), alignment=qv.kernels.AlignmentTraining()).fit(X, Y)


def test_a_pennylane_map_with_weights_and_no_shape_trains():
    def scaled(x, weights):
        qml.AngleEmbedding(x * weights, range(4))

    maps = [qv.PennyLaneMap(scaled, 4, np.ones(4), shape) for shape in (None, (4,))]
    first, second = (qv.kernels.AlignmentTraining(10).train(each, X, CLASSES[:1], 0)[-1] for each in maps)
    np.testing.assert_array_equal(first, second)
    assert np.abs(first - 1).max() > 0.3
