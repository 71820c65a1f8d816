"""The support vector classifier on a quantum kernel."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from qverdict.arrays import Floats, Integers, Mask
from qverdict.checks import check_choice, check_integer, check_positive
from qverdict.circuits.maps.zz import ZZMap
from qverdict.kernels.base import Kernel, Seed
from qverdict.kernels.fidelity import FidelityKernel
from qverdict.kernels.products import multiply_kernel
from qverdict.kernels.training import AlignmentTraining
from qverdict.models.base import ClassWeight, check_new_rows, check_training, make_class_masks
from qverdict.models.calibration import compute_moments
from qverdict.models.one_vs_rest import OneVsRestSVM, select_classes
from qverdict.models.scaling import AngleScaler
from qverdict.simulation.tiling import MAX_ENTRIES

MAX_EXACT_ROWS = 5000
AUTO_LANDMARKS = 256


class QuantumSVC(ClassifierMixin, BaseEstimator):
    """A support vector classifier on a quantum kernel; one-vs-rest for more than two classes.

    Parameters
    ----------
    kernel : FidelityKernel or ProjectedKernel, optional
        By default ``FidelityKernel(ZZMap())``, with one qubit for each column.
    C : float
        The penalty on margin violations.
    bandwidth : float or "auto"
        Multiplies the inputs. ``"auto"`` picks it from the training rows, without their labels.
    standardize : bool
        Whether each column is scaled to mean 0 and variance 1, after a rank-based transform if its tails
        are heavy, and then mapped into the circuit's input range, if it has one.
    bandwidth_factor : float
        Multiplies the bandwidth. With ``"auto"``, one grid over this factor suits any table.
    class_weight : dict or "balanced", optional
        Multiplies ``C`` for the rows of each class.
    alignment : AlignmentTraining, optional
        Trains the feature map's weights, separately for each class. With more than two classes, the scores
        are then the logits of Platt's probabilities.
    n_landmarks : int, "auto" or None
        With fewer landmarks than rows, a linear SVM with the squared hinge loss is fitted on Nystroem
        features, in memory linear in the rows. ``"auto"`` takes 256 above 5,000 rows; None never does.
    random_state : int, optional
        Seeds the landmarks, the training, and any part of the kernel that has no seed of its own.

    Attributes
    ----------
    bandwidth_ : float
        The multiplier in use.
    n_landmarks_ : int or None
        None if the model is exact.
    kernels_ : list
        The kernel, or with ``alignment`` the trained kernel of each class.
    margin_moments_ : array of shape (2, ...)
        The mean and the standard deviation of the training rows' scores.
    support_vectors_ : array of shape (vectors, columns)
        The scaled training rows that have a nonzero dual coefficient.
    alignment_path_ : array of shape (checkpoints, kernels, ...)
        With ``alignment``, the weights at each of its checkpoints.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> QuantumSVC().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        C: float = 1.0,
        bandwidth: float | str = "auto",
        standardize: bool = True,
        bandwidth_factor: float = 1.0,
        class_weight: ClassWeight = None,
        alignment: AlignmentTraining | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: Seed = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.bandwidth = bandwidth
        self.standardize = standardize
        self.bandwidth_factor = bandwidth_factor
        self.class_weight = class_weight
        self.alignment = alignment
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def make_stages(self, n_rows: int) -> Pipeline:
        """Return the unfitted steps of ``fit``. Only the last, ``"svm"``, uses ``C`` and ``class_weight``."""
        self._check_parameters()
        kernel = FidelityKernel(ZZMap()) if self.kernel is None else clone(self.kernel)
        feature_map = getattr(kernel, "feature_map", None)
        seed = self.random_state
        if seed is None:  # A seeded map then makes the whole fit reproducible.
            seed = getattr(feature_map, "random_state", None)
        rng = check_random_state(seed)
        parts: tuple[Any, ...] = (kernel, feature_map)
        for part in parts:
            if not isinstance(getattr(part, "random_state", 0), int | np.integer):
                part.random_state = int(rng.randint(2**31))
        n_landmarks = self._count_landmarks(n_rows)
        return Pipeline(
            [
                ("scale", AngleScaler(kernel, self.bandwidth, self.standardize, self.bandwidth_factor)),
                ("gram", GramTransformer(kernel, self.alignment, n_landmarks, int(rng.randint(2**31)))),
                ("svm", OneVsRestSVM(self.C, self.class_weight, on_landmarks=n_landmarks is not None)),
            ]
        )

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including the nested ones of the default kernel."""
        if params.get("kernel", self.kernel) is None and any(name.startswith("kernel__") for name in params):
            params["kernel"] = FidelityKernel(ZZMap())
        return super().set_params(**params)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the scaling, the kernels and the SVMs. ``sample_weight`` multiplies each row's ``C``."""
        data = check_training(self, X, y, sample_weight)
        merged = data.merge_duplicates()
        # Alignment training samples rows without weights, so it needs the duplicates.
        if self.alignment is None and (sample_weight is not None or len(merged.X) < len(data.X)):
            data = merged
        scaler, gram, svm = self.make_stages(len(data.X)).named_steps.values()
        labels = data.classes[data.codes]
        matrices = gram.fit_transform(scaler.fit_transform(data.X), labels)
        svm.fit(matrices, labels, data.weights)
        coefficients = (gram.bases_ @ svm.coef_[..., None])[..., 0] if gram.n_landmarks else svm.coef_
        support = _find_support(coefficients)
        self.classes_ = svm.classes_
        self.scaler_ = scaler
        self.bandwidth_ = scaler.bandwidth_
        self.kernels_ = gram.kernels_
        self.n_landmarks_ = gram.n_landmarks
        self.support_vectors_ = gram.rows_[support]
        self.dual_coef_ = coefficients[:, support]
        self.intercept_ = svm.intercept_
        self.margin_moments_ = compute_moments(svm.decision_function(matrices), data.weights)
        if self.alignment is not None:
            self.alignment_path_ = gram.path_
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return a score for each class, or for two classes one that is positive for ``classes_[1]``."""
        rows = check_new_rows(self, X)
        inputs = self.scaler_.transform(rows)
        products = []
        for kernel, coef in zip(self.kernels_, np.split(self.dual_coef_, len(self.kernels_)), strict=True):
            support = _find_support(coef)
            products.append(
                multiply_kernel(kernel, inputs, self.support_vectors_[support], coef[:, support].T)
            )
        scores = np.hstack(products) + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class with the highest score."""
        scores = self.decision_function(X)
        return select_classes(self.classes_, scores)

    def _count_landmarks(self, row_count: int) -> int | None:
        if isinstance(self.n_landmarks, str):
            return AUTO_LANDMARKS if row_count > MAX_EXACT_ROWS else None
        return self.n_landmarks if self.n_landmarks is not None and self.n_landmarks < row_count else None

    def _check_parameters(self) -> None:
        if self.kernel is not None and not (callable(self.kernel) and isinstance(self.kernel, BaseEstimator)):
            raise ValueError(f"kernel must be a FidelityKernel or a ProjectedKernel, got {self.kernel!r}")
        if self.alignment is not None and not isinstance(self.alignment, AlignmentTraining):
            raise ValueError(f"alignment must be an AlignmentTraining or None, got {self.alignment!r}")
        check_positive("C", self.C)
        check_positive("bandwidth_factor", self.bandwidth_factor)
        check_choice("standardize", self.standardize, (True, False))
        if self.bandwidth != "auto":
            check_positive('bandwidth, unless it is "auto",', self.bandwidth)
        if self.n_landmarks not in ("auto", None):
            check_integer('n_landmarks, unless it is "auto" or None,', self.n_landmarks, 1, 20_000)


class GramTransformer(TransformerMixin, BaseEstimator):
    """Maps rows to their kernel values against the training rows, or to Nystroem features of landmarks.

    The output has shape (kernels, rows, columns). There is one kernel, or with ``alignment`` one for each
    one-vs-rest problem.
    """

    def __init__(
        self, kernel: Kernel, alignment: AlignmentTraining | None, n_landmarks: int | None, random_state: int
    ) -> None:
        self.kernel = kernel
        self.alignment = alignment
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        """Learn ``kernels_``, the reference ``rows_``, and with landmarks the Nystroem ``bases_``."""
        _, class_masks = make_class_masks(y)
        kernel_count = 1 if self.alignment is None else len(class_masks)
        entry_count = kernel_count * len(X) * (self.n_landmarks or len(X))
        if entry_count > MAX_ENTRIES:
            raise ValueError(
                f"the kernel values for {len(X):,} training rows take {entry_count / 2**27:,.0f} GiB and the "
                f"limit is {MAX_ENTRIES // 2**27} GiB; use fewer rows, or a lower n_landmarks"
            )
        feature_map: Any = getattr(self.kernel, "feature_map", None)
        self.kernels_ = [self.kernel]
        if self.alignment is not None:
            self.path_ = self.alignment.train(feature_map, X, class_masks, self.random_state)
            self.kernels_ = [self._bind_weights(weights) for weights in self.path_[-1]]
        elif feature_map is not None and (weights := feature_map.get_weights(X.shape[1])) is not None:
            self.kernels_ = [self._bind_weights(weights)]
        self.rows_ = X
        if self.n_landmarks:
            self.rows_ = X[_draw_landmarks(y, self.n_landmarks, np.random.default_rng(self.random_state))]
            self.bases_ = np.stack([_compute_inverse_root(kernel(self.rows_)) for kernel in self.kernels_])
        return self

    def fit_transform(self, X: Floats, y: ArrayLike, **_: object) -> Floats:
        """Fit, and return the training matrices. This exploits their symmetry."""
        if self.fit(X, y).n_landmarks:
            return self.transform(X)
        return _stack_matrices([kernel(X) for kernel in self.kernels_])

    def transform(self, X: Floats) -> Floats:
        """Return the matrices for new rows."""
        if self.n_landmarks:
            pairs = zip(self.kernels_, self.bases_, strict=True)
            return _stack_matrices([multiply_kernel(kernel, X, self.rows_, basis) for kernel, basis in pairs])
        return _stack_matrices([kernel(X, self.rows_) for kernel in self.kernels_])

    def _bind_weights(self, weights: Floats) -> Kernel:
        return clone(self.kernel).set_params(feature_map__weights=weights)


def _find_support(coefficients: Floats) -> Mask | slice:
    """Select the rows with a nonzero coefficient, or the first row if there is none: a kernel needs one."""
    return coefficients.any(axis=0) if coefficients.any() else slice(1)


def _stack_matrices(matrices: list[Floats]) -> Floats:
    return matrices[0][None] if len(matrices) == 1 else np.stack(matrices)  # A single matrix is not copied.


def _draw_landmarks(y: ArrayLike, landmark_count: int, rng: np.random.Generator) -> Integers:
    """Draw rows from the classes round-robin, so that a rare class gets as many as a common one."""
    _, codes = np.unique(np.asarray(y), return_inverse=True)
    permutation = rng.permutation(len(codes))
    ranks_in_class = np.empty(len(codes), dtype=np.intp)
    for code, count in enumerate(np.bincount(codes)):
        ranks_in_class[codes[permutation] == code] = np.arange(count)
    return np.sort(permutation[np.argsort(ranks_in_class, kind="stable")[:landmark_count]])


def _compute_inverse_root(gram: Floats) -> Floats:
    """Return B such that B B^T is the pseudo-inverse, without eigenvalues at the level of the noise."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    threshold = max(1e-10 * eigenvalues[-1], -eigenvalues[0])  # Shot noise gives negative eigenvalues.
    return eigenvectors * np.where(eigenvalues > threshold, np.maximum(eigenvalues, threshold) ** -0.5, 0.0)
