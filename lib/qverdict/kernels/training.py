"""Train a feature map's weights by kernel-target alignment (Hubregtsen et al., arXiv:2105.02276)."""

import math

import numpy as np
from sklearn.base import BaseEstimator

from qverdict.arrays import Floats, Integers, Mask
from qverdict.checks import check_choice, check_integer, check_positive
from qverdict.circuits.gates import FeatureMap
from qverdict.kernels.alignment import OBJECTIVES, class_score
from qverdict.kernels.alignment_loss import allocate_alignment_loss, run_alignment_steps
from qverdict.kernels.exact import FidelityEngine, find_entangled_blocks
from qverdict.progress import make_progress_bar
from qverdict.simulation.engine import MAX_QUBITS, Batches, Engine
from qverdict.simulation.optimizer import initialize_adam
from qverdict.simulation.tiling import fill_gram

CHECKPOINT_STEPS = 50
MAX_SCORED_ROWS = 250
MAX_BATCH_BYTES = 2**28


class AlignmentTraining(BaseEstimator):
    """Maximises the exact fidelity kernel's alignment with one class against the rest, by Adam.

    Pass it to ``QuantumSVC(alignment=...)``. The defaults are those of the iris study.

    Parameters
    ----------
    n_steps : int
        The number of Adam steps. With 0, each class keeps its random initial weights.
    learning_rate : float
        Adam's learning rate, which is constant.
    batch_size : int
        The number of rows in a step, drawn with replacement.
    objective : {"alignment", "centered", "margin"}
        Kernel-target alignment; the same after centring, so that the kernel's mean has no effect;
        or one minus the loss of a least-squares SVM on the batch. The last two need batches of 16 or more.
    n_restarts : int
        The number of random starts for each class. The one with the best final objective is kept.

    Examples
    --------
    >>> from qverdict import ReuploadingMap
    >>> X = np.linspace(0, 1, 8)[:, None]
    >>> masks = np.arange(8)[None] < 4
    >>> path = AlignmentTraining(n_steps=100).train(ReuploadingMap(1, 1), X, masks, random_state=0)
    >>> path.shape  # At steps 0, 50 and 100, for one class.
    (3, 1, 1, 1, 2, 3)
    """

    def __init__(
        self,
        n_steps: int = 500,
        learning_rate: float = 0.1,
        batch_size: int = 4,
        objective: str = "alignment",
        n_restarts: int = 1,
    ) -> None:
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.objective = objective
        self.n_restarts = n_restarts

    @property
    def checkpoints(self) -> list[int]:
        """The steps at which ``train`` reports the weights."""
        return [*range(0, self.n_steps, CHECKPOINT_STEPS), self.n_steps]

    def train(
        self, feature_map: FeatureMap, X: Floats, class_masks: Mask, random_state: int | None
    ) -> Floats:
        """Return the weights at each checkpoint, for each class. ``class_masks`` marks each class's rows."""
        check_integer("n_steps", self.n_steps, 0, 10**6)
        check_positive("learning_rate", self.learning_rate)
        check_integer("batch_size", self.batch_size, 2, 1024)
        check_choice("objective", self.objective, OBJECTIVES)
        check_integer("n_restarts", self.n_restarts, 1, 100)
        rng = np.random.default_rng(random_state)
        run_masks = np.repeat(class_masks, self.n_restarts, axis=0)
        initial_weights = self._draw_initial_weights(feature_map, X.shape[1], len(run_masks), rng)
        path = self._run_adam(feature_map, initial_weights, X, run_masks, rng)
        if self.n_restarts == 1:
            return path
        objectives = self.compute_objectives(feature_map, path[-1], X, run_masks)
        best_restarts = objectives.reshape(len(class_masks), self.n_restarts).argmax(axis=1)
        return path[:, best_restarts + self.n_restarts * np.arange(len(class_masks))]

    def compute_objectives(
        self, feature_map: FeatureMap, weights: Floats, X: Floats, class_masks: Mask
    ) -> Floats:
        """Return the objective of each class's weights, on up to 250 rows of the class and 250 others."""
        objectives = []
        for class_weights, is_positive in zip(weights, class_masks, strict=True):
            rows = np.concatenate([_subsample_rows(is_positive), _subsample_rows(~is_positive)])
            gram = fill_gram(FidelityEngine(feature_map, X.shape[1], class_weights), X[rows], None)
            objectives.append(class_score(gram, is_positive[rows], self.objective))
        return np.array(objectives)

    def _draw_initial_weights(
        self, feature_map: FeatureMap, n_features: int, run_count: int, rng: np.random.Generator
    ) -> Floats:
        """Draw weights for each run. If the map was given weights, each class's first run starts there."""
        map_weights = feature_map.get_weights(n_features)
        if map_weights is None:
            raise ValueError(
                f"alignment training needs a feature map with weights, and this {type(feature_map).__name__} "
                "has none; use ReuploadingMap, or a circuit of your own with trainable weights"
            )
        weights = rng.uniform(0, 2 * np.pi, (run_count, *map_weights.shape))
        if feature_map.weights is not None:
            weights[:: self.n_restarts] = map_weights
        return weights

    def _run_adam(
        self, feature_map: FeatureMap, weights: Floats, X: Floats, run_masks: Mask, rng: np.random.Generator
    ) -> Floats:
        path = [weights]
        if not self.n_steps:
            return np.stack(path)
        self._check_trainable(feature_map, X)
        engine = Engine(feature_map, X)
        simulator = engine.allocate_simulator(self.batch_size)
        loss = allocate_alignment_loss(self.objective, len(engine.components), self.batch_size)
        optimizers = [initialize_adam(run_weights) for run_weights in weights]
        row_weights = np.ones((CHECKPOINT_STEPS, self.batch_size))
        for n_steps in make_progress_bar(np.diff(self.checkpoints), description="aligning kernels"):
            batch_rows = rng.integers(len(X), size=(CHECKPOINT_STEPS, len(run_masks), self.batch_size))
            learning_rates = np.full(n_steps, self.learning_rate, np.float64)
            for run, optimizer in enumerate(optimizers):
                rows = batch_rows[:n_steps, run].copy()
                batches = Batches(rows, run_masks[run][rows].astype(np.intp), row_weights)
                engine.run_steps(run_alignment_steps, simulator, loss, optimizer, batches, learning_rates)
            path.append(np.reshape([optimizer.weights for optimizer in optimizers], weights.shape))
        return np.stack(path)

    def _check_trainable(self, feature_map: FeatureMap, X: Floats) -> None:
        blocks = find_entangled_blocks(feature_map, X.shape[1])
        qubit_count = max(map(len, blocks))
        batch_bytes = self.batch_size * len(blocks) * 16 * (2**qubit_count + self.batch_size)
        if batch_bytes > MAX_BATCH_BYTES or qubit_count > MAX_QUBITS:
            raise ValueError(
                f"training needs state vectors, and a batch of them on {qubit_count} entangled qubits "
                f"exceeds the limit of {MAX_BATCH_BYTES // 2**20} MiB or of {MAX_QUBITS} qubits; "
                "use fewer qubits or a smaller batch_size"
            )
        if np.ptp(X, axis=0).any() and not has_effective_weights(feature_map, X):
            raise ValueError(
                "this circuit's weights cancel out of the kernel, as those after the last gate that reads "
                "the row always do, so there is nothing to align: train it as a VariationalClassifier"
            )


def has_effective_weights(feature_map: FeatureMap, X: Floats) -> bool:
    """Return whether the map has weights that change its fidelity kernel on the rows ``X``.

    >>> from qverdict import ReuploadingMap, ZZMap
    >>> has_effective_weights(ReuploadingMap(1, 1), np.eye(3)), has_effective_weights(ZZMap(), np.eye(3))
    (True, False)
    """
    map_weights = feature_map.get_weights(X.shape[1])
    if map_weights is None:
        return False
    # Without close pairs of rows and small weights, all fidelities of a wide circuit would be 0.
    sample = X[:: max(1, len(X) // 6)]
    rows = np.vstack([sample, 0.95 * sample[0] + 0.05 * sample])
    trial_weights = np.random.default_rng(0).uniform(0.1, 1, (2, *map_weights.shape))
    engines = (FidelityEngine(feature_map, X.shape[1], weights) for weights in trial_weights)
    first, second = (fill_gram(engine, rows, None) for engine in engines)
    return bool(np.abs(first - second).max() > 1e-10)


def _subsample_rows(mask: Mask) -> Integers:
    """Return the indices of at most ``MAX_SCORED_ROWS`` of the marked rows, evenly spaced."""
    rows = np.flatnonzero(mask)
    return rows[:: max(1, math.ceil(len(rows) / MAX_SCORED_ROWS))]
