import gc
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from populations import draw
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_classification
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import qverdict as qv
from qverdict.kernels import products
from qverdict.models.one_vs_rest import OneVsRestSVM
from qverdict.models.svc import GramTransformer

IRIS = load_iris(return_X_y=True)
BINARY = make_classification(120, 4, n_informative=3, n_redundant=0, weights=[0.7], random_state=0)


def make_aligned_model(n_steps=0, **params):
    kernel = qv.FidelityKernel(qv.ReuploadingMap(1, 1))
    return qv.QuantumSVC(kernel, alignment=qv.kernels.AlignmentTraining(n_steps), random_state=0, **params)


@parametrize_with_checks([qv.QuantumSVC(), qv.QuantumSVC(n_landmarks=25, random_state=0)])
def test_conforms_to_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize(("kernel", "tolerance"), [(None, 0.06), (qv.ProjectedKernel(qv.ZZMap()), 0.08)])
def test_defaults_suit_raw_data(load, kernel, tolerance):
    X, y = load(return_X_y=True)
    rbf = cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y, cv=3).mean()
    assert cross_val_score(qv.QuantumSVC(kernel), X, y, cv=3).mean() > rbf - tolerance


def test_scores_are_invariant_to_column_scale():
    X, y = BINARY
    other = X * [1, 1000, 1, 1e-6] + [0, 0, 1e3, 0]
    expected = qv.QuantumSVC().fit(X, y).decision_function(X)
    np.testing.assert_allclose(qv.QuantumSVC().fit(other, y).decision_function(other), expected, atol=2e-3)


@pytest.mark.parametrize("data", [BINARY, IRIS])
def test_equals_scikit_learn_on_the_same_gram(data):
    X, y = data
    kernel = qv.FidelityKernel(qv.ZZMap())
    oracle = OneVsRestClassifier(SVC(kernel="precomputed", C=3)).fit(kernel(0.2 * X[::2]), y[::2])
    model = qv.QuantumSVC(C=3, bandwidth=0.2, standardize=False)
    expected = oracle.decision_function(kernel(0.2 * X[1::2], 0.2 * X[::2]))
    for ours in (model, model.make_stages(len(X[::2]))):
        np.testing.assert_allclose(ours.fit(X[::2], y[::2]).decision_function(X[1::2]), expected, atol=1e-8)


def test_per_class_kernels_are_calibrated_by_platt_scaling():
    X, y = IRIS
    model = make_aligned_model().fit(X, y)
    assert len({kernel.feature_map.weights.tobytes() for kernel in model.kernels_}) == 3
    for label, kernel in enumerate(model.kernels_):
        K, is_positive = kernel(model.scaler_.transform(X)), y == label
        folds = PredefinedSplit(np.argsort(np.argsort(is_positive, kind="stable")) % 5)
        oracle = CalibratedClassifierCV(SVC(kernel="precomputed"), cv=folds, ensemble=False).fit(
            K, is_positive
        )
        ours = 1 / (1 + np.exp(-model.decision_function(X)[:, label]))
        np.testing.assert_allclose(ours, oracle.predict_proba(K)[:, 1], atol=3e-3)


@pytest.mark.parametrize("names", [("bad", "good"), (False, True), (-1, 1), (1, 2)])
def test_scores_are_invariant_to_label_encoding(names):
    X, y = BINARY
    model = qv.QuantumSVC().fit(X, np.array(names)[y])
    scores = model.decision_function(X)
    np.testing.assert_array_equal(scores, qv.QuantumSVC().fit(X, y).decision_function(X))
    assert np.array_equal(model.predict(X) == names[1], scores > 0)
    assert scores[y == 1].mean() > scores[y == 0].mean() + 0.3


@pytest.mark.parametrize(
    ("name", "value", "fresh"),
    [
        ("kernel__feature_map__reps", 1, qv.FidelityKernel(qv.ZZMap(reps=1))),
        ("kernel__feature_map__entanglement", "full", qv.FidelityKernel(qv.ZZMap(entanglement="full"))),
        ("kernel__feature_map", qv.ReuploadingMap(2, 2), qv.FidelityKernel(qv.ReuploadingMap(2, 2))),
        ("kernel", qv.ProjectedKernel(qv.ZZMap()), qv.ProjectedKernel(qv.ZZMap())),
    ],
)
def test_set_params_equals_a_fresh_object(name, value, fresh):
    X, y = BINARY
    used = qv.QuantumSVC(qv.FidelityKernel(qv.ZZMap()), random_state=0).fit(X, y)
    before = used.decision_function(X)
    expected = qv.QuantumSVC(fresh, random_state=0).fit(X, y).decision_function(X)
    assert not np.allclose(before, expected)
    np.testing.assert_array_equal(
        clone(used).set_params(**{name: value}).fit(X, y).decision_function(X), expected
    )
    np.testing.assert_array_equal(used.set_params(**{name: value}).decision_function(X), before)
    np.testing.assert_array_equal(used.fit(X, y).decision_function(X), expected)


def test_parallel_search_equals_serial():
    grid = {"C": [0.1, 10], "bandwidth_factor": [0.5, 2]}
    scores = [GridSearchCV(qv.QuantumSVC(), grid, cv=2, n_jobs=n).fit(*BINARY).cv_results_ for n in (1, 2)]
    np.testing.assert_array_equal(*(score["mean_test_score"] for score in scores))


def test_unseeded_random_weights_are_kept_with_the_model():
    model = qv.QuantumSVC(qv.FidelityKernel(qv.ReuploadingMap(2, 1))).fit(*IRIS)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.decision_function(IRIS[0]), model.decision_function(IRIS[0]))
    assert model.score(*IRIS) > 0.6


def test_reordered_columns_are_rejected():
    frame = pd.DataFrame(BINARY[0], columns=["age", "debt", "income", "term"])
    model = qv.QuantumSVC().fit(frame, BINARY[1])
    with pytest.raises(ValueError, match=r"age.*debt.*income.*term"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("width", [1, 2, 3, 11])
def test_any_column_count_and_a_single_row_are_supported(width):
    X = np.random.default_rng(width).normal(size=(40, width)).astype(np.float32)
    model = qv.QuantumSVC().fit(np.vstack([X, X]), np.tile(X[:, 0] > 0, 2))
    assert model.score(X, X[:, 0] > 0) > 0.75
    np.testing.assert_allclose(model.decision_function(X[:1]), model.decision_function(X)[:1], atol=1e-10)
    with pytest.raises(ValueError, match=f"{width + 1} features.*{width} features"):
        model.predict(np.ones((1, width + 1)))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.full((1, width), np.nan))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be a FidelityKernel"),
        ({"kernel": qv.ZZMap()}, "kernel must be a FidelityKernel"),
        ({"bandwidth": "scale"}, "bandwidth, unless"),
        ({"C": 0}, "C must be a positive number, got 0"),
        ({"n_landmarks": 0}, "at least 1, got 0"),
        ({"alignment": True}, "alignment must be an AlignmentTraining"),
        ({"alignment": qv.kernels.AlignmentTraining()}, "ZZMap has none"),
    ],
)
def test_invalid_parameters_are_rejected(params, message):
    with pytest.raises(ValueError, match=message):
        qv.QuantumSVC(**params).fit(*BINARY)


def test_too_many_exact_rows_are_rejected():
    with pytest.raises(ValueError, match=r"40,000 training rows take 12 GiB"):
        qv.QuantumSVC(n_landmarks=None).fit(np.arange(40_000.0)[:, None], np.arange(40_000) % 2)


def test_a_class_of_one_row_still_fits():
    X, y = IRIS[0][:101], IRIS[1][:101]
    assert np.isfinite(make_aligned_model(n_steps=20).fit(X, y).decision_function(X)).all()


def test_landmark_svm_equals_liblinear():
    X, y = BINARY
    ours = OneVsRestSVM(C=2.0, class_weight="balanced", on_landmarks=True).fit(X[None], y)
    oracle = LinearSVC(C=2.0, class_weight="balanced", tol=1e-12, intercept_scaling=1e3).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X[None]), oracle.decision_function(X), atol=1e-2)


def test_landmarks_are_exact_at_few_qubits_and_cover_a_rare_class():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.arange(400) < 3
    kernel = qv.FidelityKernel(qv.ZZMap())
    step = GramTransformer(kernel, None, 40, 0)
    features = step.fit_transform(X, y)[0]
    np.testing.assert_allclose(features @ features.T, kernel(X), atol=1e-7)
    np.testing.assert_array_equal(step.rows_[:3], X[:3])


def test_landmarks_rank_frauds_as_well_as_the_exact_model():
    table = qv.load_table("fraud")
    X, y = table.X[[f"V{k}" for k in range(9, 17)]], table.y
    X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=5100, stratify=y, random_state=0)
    models = [qv.QuantumSVC(n_landmarks=n, random_state=0).fit(X_train, y_train) for n in ("auto", None)]
    assert [model.n_landmarks_ for model in models] == [256, None]
    landmark, exact = (average_precision_score(y_test, model.decision_function(X_test)) for model in models)
    assert landmark > exact - 0.05


@pytest.mark.parametrize("kernel", [None, qv.ProjectedKernel(qv.ZZMap())])
def test_prediction_holds_only_a_chunk_of_kernel_values(kernel, monkeypatch):
    model = qv.QuantumSVC(kernel).fit(*BINARY)
    X = np.tile(BINARY[0], (200, 1))
    expected = model.decision_function(X)
    monkeypatch.setattr(products, "CHUNK_ENTRIES", 2**14)
    monkeypatch.setattr(products, "CHUNK_AMPLITUDES", 2**12)
    tracemalloc.start()
    scores = model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(scores, expected, atol=1e-10)
    assert peak < 8 * len(X) * len(model.support_vectors_) / 3


def test_memory_stays_flat_over_repeated_fits():
    def measure_memory_after(seeds):
        for seed in seeds:
            qv.QuantumSVC().fit(np.random.default_rng(seed).normal(size=(120, 6)), BINARY[1])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    baseline = measure_memory_after(range(3))
    growth = measure_memory_after(range(3, 13)) - baseline
    tracemalloc.stop()
    assert growth < 8 * 120**2  # Less than one Gram matrix in ten fits.


@pytest.mark.parametrize("kernel", [None, qv.ProjectedKernel(qv.ZZMap())])
def test_accuracy_on_one_column_matches_rbf(kernel):
    y = np.arange(600) % 2
    X = (np.random.default_rng(3).normal(size=600) + 2.5 * y)[:, None]
    ours, rbf = (
        model.fit(X[:300], y[:300]).score(X[300:], y[300:]) for model in (qv.QuantumSVC(kernel), SVC())
    )
    assert ours > rbf - 0.03


@pytest.mark.parametrize("task", ["wild values", "log-normal amounts"])
def test_accuracy_is_robust_to_heavy_tails(task):
    X, y, probabilities = draw(task, 800, np.random.default_rng(2))
    best = np.mean(probabilities.argmax(axis=1)[400:] == y[400:])
    assert qv.QuantumSVC(C=4).fit(X[:400], y[:400]).score(X[400:], y[400:]) > best - 0.08


def test_outlier_in_a_new_row_is_clipped():
    model = qv.QuantumSVC().fit(*BINARY)
    assert np.array_equal(*(model.decision_function([[outlier, 0, 0, 0]]) for outlier in (1e3, 1e9)))


@pytest.mark.parametrize(
    ("gates", "bounds"),
    [
        (lambda x: qml.AngleEmbedding(x, range(4)), None),
        (lambda x: qml.AngleEmbedding(np.arcsin(x), range(4)), (-1, 1)),
        (lambda x: qml.AngleEmbedding(np.log(x), range(4)), (0, 1)),
        (lambda x: qml.AmplitudeEmbedding(x, range(2), normalize=True), (0, 1)),
    ],
)
def test_the_range_of_the_inputs_suits_the_circuit(gates, bounds):
    X, y = IRIS
    model = qv.QuantumSVC(qv.FidelityKernel(qv.PennyLaneMap(gates)), C=30).fit(X[::2], y[::2])
    assert model.scaler_.bounds_ == bounds
    assert model.score(X[1::2], y[1::2]) > 0.75
    assert np.isfinite(model.decision_function(100 * X - 300)).all()


def test_sample_weights_equal_scikit_learns():
    (X, y), kernel = BINARY, qv.FidelityKernel(qv.ZZMap())
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    ours = qv.QuantumSVC(bandwidth=0.2, standardize=False).fit(X, y, sample_weight=weights)
    oracle = SVC(kernel="precomputed").fit(kernel(0.2 * X), y, sample_weight=weights)
    np.testing.assert_allclose(
        ours.decision_function(X), oracle.decision_function(kernel(0.2 * X)), atol=5e-3
    )


def test_the_default_kernel_takes_nested_parameters():
    model = qv.QuantumSVC().set_params(kernel__feature_map__reps=1)
    assert repr(model) == repr(qv.QuantumSVC(qv.FidelityKernel(qv.ZZMap(reps=1))))
    assert qv.QuantumSVC().kernel is None
