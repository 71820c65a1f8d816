"""The variational classifier: a circuit whose weights are trained on the labels."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qverdict.arrays import Floats
from qverdict.checks import check_choice, check_integer, check_positive, check_probability
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.maps.dressed import DressedMap
from qverdict.circuits.measurement import Measurement
from qverdict.circuits.weights import structure_weights
from qverdict.circuits.wrapping import as_feature_map, wrap_feature_map
from qverdict.kernels.fidelity import MAX_SHOTS, FidelityKernel
from qverdict.models.base import LogitClassifier, TrainingData, check_new_rows, check_training
from qverdict.models.batches import make_cosine_schedule
from qverdict.models.circuit_training import CircuitTrainer, Sampler
from qverdict.models.readouts import READOUTS, Readout, choose_readout, make_z_observable
from qverdict.models.scaling import AngleScaler
from qverdict.simulation.engine import MAX_QUBITS

MAX_AMPLITUDES = 2**24
"""In one batch's states. With their adjoints they take 512 MiB."""
MAX_STEPS = 10**6
TILE_ROWS = 4096
AUTO_EPOCHS = 30
AUTO_STEP_RANGE = (400, 2000)
AUTO_RATE_SCALE = 40
AUTO_RATE_RANGE = (0.03, 0.1)
HEAD_RIDGE = 0.1


class VariationalClassifier(LogitClassifier):
    """A circuit with weights, trained by Adam on exact gradients, with a cosine learning-rate schedule.

    Parameters
    ----------
    feature_map : DressedMap, ReuploadingMap, QiskitMap or PennyLaneMap, optional
        Any map with weights; by default ``DressedMap()``. Training starts from its ``weights``, if given.
    n_steps : int or "auto"
        ``"auto"`` takes 30 epochs, but 400 steps at least and 2,000 at most.
    batch_size : int
        The number of rows in a step.
    learning_rate : float or "auto"
        Adam's initial rate. ``"auto"`` is 0.1 up to 400 rows or steps, and falls to 0.03 when there are
        more of both: on a long table, the gradient noise at 0.1 hides all but the strongest effects.
    bandwidth : float or "auto"
        Multiplies the inputs. ``"auto"`` is as for ``QuantumSVC``; for a map that trains its own input
        scales it is 2 / sqrt(columns), and 1 at most.
    standardize : bool
        As for ``QuantumSVC``.
    class_weight : dict or "balanced", optional
        Multiplies the loss of each class's rows.
    random_state : int, optional
        Seeds the initial weights, the batches and the shots.
    readout : {"auto", "linear", "parity", "modulo", "z"}, observable or list of observables
        "auto" is the circuit's own measurement if it has one, and else "linear". An observable is PennyLane's
        or a ``SparsePauliOp``. One for two classes, or one for each class, is fitted by least squares; any
        other number is followed by a softmax layer. Probabilities are read as for "modulo".
        "linear" trains a softmax layer on each qubit's <Z>. "parity" takes the number of 1s measured,
        modulo the number of classes. "modulo" does so with the bits read as a number, qubit 0 lowest, as
        Qiskit's ``VQC`` does. "z" fits <Z> of qubit 0, plus a bias, to -1 and +1 by least squares; with
        more classes, qubit k serves class k. The last three read the circuit's own wires if it names them.
    bandwidth_factor : float
        Multiplies the bandwidth.
    C : float
        The inverse strength of the L2 penalty on the trained input scales and the linear readout.
    n_restarts : int
        Random initialisations, selected by successive halving on their training loss. Eight take 2.2 times
        the steps of one. A map that is given ``weights`` has only that initialisation.
    warm_start : bool
        Whether ``fit`` continues from the fitted weights, readout and input scaling.
    shots : int, optional
        Runs of the circuit for each row and measurement basis, in every output of the fitted model. By
        default those of a QNode, if it has any. Training uses exact gradients.
    noise : float
        Depolarising noise, in training too: the probability that a run gives random bits.

    Attributes
    ----------
    weights_ : array, tuple or dict
        The trained weights, in the structure that the circuit takes.
    feature_map_ : feature map
        The trained map, with its ``weights``.
    head_ : array
        The readout's weights: the matrix of "linear", indexed [score, qubit] and flat, then any biases.
    loss_curve_ : array of shape (steps,)
        The loss of each batch, before its step.
    bandwidth_ : float
        The multiplier in use.
    scaler_ : transformer
        ``scaler_.transform(X)`` gives the inputs that the circuit receives.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = VariationalClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9, model.expectations(X).shape
    (True, (178, 4))
    """

    # Format 2 models were saved without these.
    n_restarts: int = 1
    warm_start: bool = False
    shots: int | None = None
    noise: float = 0.0
    circuit_shots_: int | None = None
    shot_seed_: int = 0
    n_features_in_: int
    readout_: dict[str, Any]

    def __init__(
        self,
        feature_map: Any = None,
        n_steps: int | str = "auto",
        batch_size: int = 32,
        learning_rate: float | str = "auto",
        bandwidth: float | str = "auto",
        standardize: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
        readout: Any = "auto",
        bandwidth_factor: float = 1.0,
        C: float = 1.0,
        n_restarts: int = 8,
        warm_start: bool = False,
        shots: int | None = None,
        noise: float = 0.0,
    ) -> None:
        self.feature_map = feature_map
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.bandwidth = bandwidth
        self.standardize = standardize
        self.class_weight = class_weight
        self.random_state = random_state
        self.readout = readout
        self.bandwidth_factor = bandwidth_factor
        self.C = C
        self.n_restarts = n_restarts
        self.warm_start = warm_start
        self.shots = shots
        self.noise = noise

    def __setattr__(self, name: str, value: Any) -> None:
        # A circuit is wrapped on assignment, so that nested parameters, clones and saving see a map.
        super().__setattr__(name, wrap_feature_map(value) if name == "feature_map" else value)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the default map too."""
        is_default = params.get("feature_map", self.feature_map) is None
        if is_default and any(name.startswith("feature_map__") for name in params):
            params["feature_map"] = DressedMap()
        return super().set_params(**params)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train from the initial weights. If training fails, an earlier fit is left unchanged."""
        trial = copy.copy(self)
        trial._check_parameters()
        is_continued = self.warm_start and hasattr(self, "classes_")
        if is_continued:
            check_new_rows(self, X)
        data = check_training(trial, X, y, sample_weight).merge_duplicates()
        if is_continued:
            trial._continue_fit(data)
        else:
            trial._start_fit(data)
        self.__dict__ = trial.__dict__
        return self

    @property
    def weights_(self) -> Any:
        """The trained weights, in the structure that the circuit takes."""
        check_is_fitted(self, "classes_")
        layout = self.feature_map_.get_interface(self.n_features_in_).weight_layout
        return structure_weights(layout, self._get_weights())

    def _get_weights(self) -> Floats:
        return np.array(self.feature_map_.get_weights(self.n_features_in_))

    def evaluate_circuit(self, X: ArrayLike) -> Floats:
        """Return what the circuit's measurement gives for ``scaler_.transform(X)``, with one row for each.

        That is the output of a QNode or an ``EstimatorQNN``, or the probabilities of the measured outcomes.
        For the readouts "linear" and "z" it is the values of <Z> that they read.
        """
        rows = check_new_rows(self, X)
        readout = Readout(**self.readout_)
        measurement = readout.get_measurement()
        outputs = self._measure(measurement, rows)
        if measurement.output_expression is not None:
            matrix = readout.get_score_matrix(self._get_weights(), self.head_)
            outputs = outputs @ matrix[:, :-1].T + matrix[:, -1]
        return outputs[:, 0] if measurement.is_scalar else outputs

    def expectations(self, X: ArrayLike) -> Floats:
        """Return <Z> of each qubit, with shape (rows, qubits)."""
        rows = check_new_rows(self, X)
        observables = tuple(make_z_observable(qubit) for qubit in range(self.readout_["n_qubits"]))
        return self._measure(Measurement(observables), rows)

    def compute_logits(self, rows: Floats) -> Floats:
        readout = Readout(**self.readout_)
        measurement = readout.get_measurement()
        outcome_classes = readout.get_outcome_classes() if measurement.qubits else None
        matrix = readout.get_score_matrix(self._get_weights(), self.head_)
        return readout.compute_logits(matrix, self._measure(measurement, rows, outcome_classes))

    def _measure(
        self, measurement: Measurement, rows: Floats, outcome_classes: Floats | None = None
    ) -> Floats:
        """Return the measured values. ``outcome_classes`` sums the outcomes' probabilities by class."""
        self._check_sampling_parameters()
        sampler = Sampler(self.feature_map_, self.shots or self.circuit_shots_, self.noise, self.shot_seed_)
        tile_rows = min(TILE_ROWS, MAX_AMPLITUDES // 2 ** len(measurement.qubits))
        tiles = []
        for start in range(0, len(rows), tile_rows):
            inputs = self.scaler_.transform(rows[start : start + tile_rows])
            values = sampler.measure(measurement, inputs)
            tiles.append(values if outcome_classes is None else values @ outcome_classes)
        return np.concatenate(tiles)

    def _start_fit(self, data: TrainingData) -> None:
        width = data.X.shape[1]
        feature_map, readout = self._prepare_circuit(data)
        rng = self._make_generator(feature_map)
        weight_starts = [feature_map.get_weights(width)]
        if feature_map.weights is None:
            weight_starts = [feature_map.draw_initial_weights(width, rng) for _ in range(self.n_restarts)]
            feature_map.set_params(weights=weight_starts[0])
        bandwidth = self.bandwidth
        if bandwidth == "auto" and feature_map.get_input_scale_mask(width).any():
            bandwidth = min(1.0, 2 / np.sqrt(width))
        scaler = AngleScaler(FidelityKernel(feature_map), bandwidth, self.standardize, self.bandwidth_factor)
        self.scaler_ = scaler.fit(data.X, is_measured=True)
        self.bandwidth_ = scaler.bandwidth_
        self.classes_ = data.classes
        plain_measurement = readout.measurement and tuple(readout.measurement)
        self.readout_ = readout._asdict() | {"measurement": plain_measurement}
        self.circuit_shots_ = feature_map.get_interface(width).shots
        self.loss_curve_ = np.empty(0)
        starts = [np.append(np.asarray(weights), readout.draw_head(rng)) for weights in weight_starts]
        self._train(feature_map, readout, data, starts, rng)
        self.shot_seed_ = int(rng.integers(2**31))

    def _continue_fit(self, data: TrainingData) -> None:
        if not np.array_equal(data.classes, self.classes_):
            raise ValueError(
                f"warm_start needs the fitted classes {self.classes_.tolist()}, got {data.classes.tolist()}"
            )
        width = data.X.shape[1]
        feature_map, readout = self._prepare_circuit(data)
        has_same_circuit = feature_map.circuit(width) == self.feature_map_.circuit(width)
        if not has_same_circuit or readout != Readout(**self.readout_):
            raise ValueError(
                "warm_start needs the fitted circuit and readout, but feature_map or readout has changed"
            )
        start = np.append(self._get_weights(), self.head_)
        rng = self._make_generator(feature_map, len(self.loss_curve_))
        self._train(feature_map, readout, data, [start], rng)

    def _make_generator(self, feature_map: FeatureMap, step_count: int = 0) -> np.random.Generator:
        """Return the random generator of a fit that follows ``step_count`` earlier steps."""
        seed = getattr(feature_map, "random_state", None) if self.random_state is None else self.random_state
        return np.random.default_rng(check_random_state(seed).randint(2**31) + step_count)

    def _prepare_circuit(self, data: TrainingData) -> tuple[FeatureMap, Readout]:
        """Return a copy of the feature map, and the readout for these classes."""
        width = data.X.shape[1]
        feature_map = clone(as_feature_map(DressedMap() if self.feature_map is None else self.feature_map))
        n_qubits = self._check_circuit(feature_map, width)
        readout = choose_readout(self.readout, feature_map.get_interface(width), n_qubits, len(data.classes))
        readout.validate()
        return feature_map, readout

    def _train(
        self,
        feature_map: FeatureMap,
        readout: Readout,
        data: TrainingData,
        starts: list[Floats],
        rng: np.random.Generator,
    ) -> None:
        input_scales = feature_map.get_input_scale_mask(data.X.shape[1])
        score_count, input_count = readout.get_head_shape()
        head_ridge = np.repeat([HEAD_RIDGE, 0.0], [score_count * input_count, score_count])
        row_weights = data.apply_class_weight(self.class_weight)
        ridge = np.append(input_scales * self.bandwidth_**2, head_ridge) / (self.C * row_weights.sum())
        scaled = data._replace(X=self.scaler_.transform(data.X), weights=row_weights / row_weights.sum())
        trainer = CircuitTrainer(feature_map, readout, scaled, ridge, self.batch_size, self.noise)
        trained, losses = trainer.train(starts, self._get_learning_rates(len(data.X)), rng)
        weights, self.head_ = np.split(trained, [input_scales.size])
        self.feature_map_ = feature_map.set_params(weights=weights.reshape(input_scales.shape))
        self.loss_curve_ = np.append(self.loss_curve_, losses)

    def _get_learning_rates(self, row_count: int) -> Floats:
        n_steps: Any = self.n_steps
        if n_steps == "auto":
            n_steps = np.clip(AUTO_EPOCHS * row_count // self.batch_size, *AUTO_STEP_RANGE)
        learning_rate: Any = self.learning_rate
        if learning_rate == "auto":
            learning_rate = np.clip(AUTO_RATE_SCALE / min(row_count, n_steps), *AUTO_RATE_RANGE)
        return make_cosine_schedule(learning_rate, n_steps)

    def _check_sampling_parameters(self) -> None:
        if self.shots is not None:
            check_integer("shots", self.shots, 1, MAX_SHOTS)
        check_probability("noise", self.noise)

    def _check_parameters(self) -> None:
        if self.n_steps != "auto":
            check_integer('n_steps, unless it is "auto",', self.n_steps, 1, MAX_STEPS)
        check_integer("batch_size", self.batch_size, 1, 2**16)
        if isinstance(self.readout, str):
            check_choice("readout", self.readout, READOUTS)
        check_integer("n_restarts", self.n_restarts, 1, 100)
        check_choice("standardize", self.standardize, (True, False))
        check_choice("warm_start", self.warm_start, (True, False))
        self._check_sampling_parameters()
        for name in ("bandwidth_factor", "C"):
            check_positive(name, getattr(self, name))
        for name in ("learning_rate", "bandwidth"):
            if getattr(self, name) != "auto":
                check_positive(f'{name}, unless it is "auto",', getattr(self, name))

    def _check_circuit(self, feature_map: FeatureMap, width: int) -> int:
        """Raise for a circuit that cannot be trained, and return its number of qubits."""
        n_qubits = feature_map.circuit(width).n_qubits
        if feature_map.get_weights(width) is None:
            raise ValueError(
                f"a variational classifier needs a feature map with weights, and this "
                f"{type(feature_map).__name__} has none: add trainable gates, or use it in a QuantumSVC"
            )
        if n_qubits > MAX_QUBITS or self.batch_size * 2**n_qubits > MAX_AMPLITUDES:
            raise ValueError(
                f"batch_size={self.batch_size} on {n_qubits} qubits exceeds the training limit of "
                f"{MAX_QUBITS} qubits and {MAX_AMPLITUDES:,} amplitudes: lower batch_size, put a PCA before "
                "the circuit, or use DressedMap, which reads any number of columns with few qubits"
            )
        return n_qubits
