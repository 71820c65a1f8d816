"""The photonic network as a scikit-learn classifier, and its classical ablation."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import pairwise
from threading import Event
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from qverdict.arrays import Floats, Integers
from qverdict.checks import check_choice, check_integer, check_positive
from qverdict.kernels.base import Seed
from qverdict.models.base import LogitClassifier, check_new_rows, check_training, compute_margins
from qverdict.models.batches import STEPS_PER_CALL, count_epoch_rows, generate_batches, make_cosine_schedule
from qverdict.photonic.circuit import MAX_CUTOFF, evolve_states, get_tile_size, split_into_tiles
from qverdict.photonic.fusion import fuse_gates
from qverdict.photonic.layer import Gate, check_layer, list_weight_kinds
from qverdict.photonic.network import DENSE_WIDTHS, Network, compute_network_logits, prepare_circuit
from qverdict.photonic.procedures import PROCEDURES, TrainingProcedure, draw_initial_weights
from qverdict.photonic.training import AdamOptimizer, LossTerms
from qverdict.progress import make_progress_bar
from qverdict.threads import get_thread_limit

CHECKPOINT_COUNT = 40
PADDED_COLUMN_MULTIPLE = 32
"""Training pads the table with leading columns of zeros, so that similar widths share a compilation."""
MAX_TRAINING_AMPLITUDES = 2**22
"""A gradient keeps every stage's states. This many amplitudes in all take about 2 GB."""


class NetworkClassifier(LogitClassifier):
    """Dense layers and a head, trained by Adam. A subclass defines the head."""

    n_steps: int
    batch_size: int
    learning_rate: float
    recipe: str
    random_state: Seed
    norm_penalty = 0.0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train from new initial weights. If training fails, an earlier fit is kept."""
        return fit_together([self], [(X, y)])[0]

    def staged_decision_function(self, X: ArrayLike) -> Iterator[Floats]:
        """Yield the scores after each of ``checkpoint_steps_``."""
        rows = check_new_rows(self, X)
        return (compute_margins(self._compute_logits_at(weights, rows)) for weights in self.checkpoints_)

    def compute_logits(self, rows: Floats) -> Floats:
        return self._compute_logits_at(self.weights_, rows)

    def _build_network(self, n_features: int, procedure: TrainingProcedure) -> tuple[Network, Floats]:
        """Validate the head's parameters, and return the architecture and its clipping limits."""
        raise NotImplementedError

    def _start_training(self, X: ArrayLike, y: ArrayLike) -> Iterator[int]:
        """Validate the parameters and the data, and return a generator that trains as it is iterated."""
        check_integer("n_steps", self.n_steps, 1, 10**7)
        check_integer("batch_size", self.batch_size, 1, 4096)
        check_positive("learning_rate", self.learning_rate)
        check_choice("recipe", self.recipe, PROCEDURES)
        procedure = PROCEDURES[self.recipe]
        rows, codes, self.classes_, _ = check_training(self, X, y)
        network, self.limits_ = self._build_network(rows.shape[1], procedure)
        self.network_ = network._asdict()
        self.scaler_ = None
        if procedure.scales_inputs:
            self.scaler_ = StandardScaler().set_output(transform="default").fit(rows)
        # The intercept corrects the log odds for the oversampling of rare classes.
        self.intercept_ = np.log(np.bincount(codes) / count_epoch_rows(codes, procedure.max_class_ratio))
        return self._run_training(network, self._scale_rows(rows), codes, procedure)

    def _run_training(
        self, network: Network, inputs: Floats, codes: Integers, procedure: TrainingProcedure
    ) -> Iterator[int]:
        """Yield the number of steps that each call of the compiled loop has taken."""
        rng = check_random_state(self.random_state)
        initial_weights = draw_initial_weights(network, procedure.initializer, rng)
        terms = LossTerms(
            squared_error=float(procedure.uses_squared_error),
            log_loss=float(not procedure.uses_squared_error),
            truncation=float(self.norm_penalty),
            ridge=procedure.ridge * network.n_features / len(inputs),
        )
        padding = -network.n_features % PADDED_COLUMN_MULTIPLE
        padded_inputs = np.pad(inputs, ((0, 0), (padding, 0)))
        padded_weights = np.pad(initial_weights, (padding * DENSE_WIDTHS[0], 0))
        padded_network = network._replace(n_features=padding + network.n_features)
        optimizer = AdamOptimizer(padded_network, self.limits_, terms, padded_weights)

        learning_rates = np.full(self.n_steps, float(self.learning_rate))
        if procedure.uses_cosine_schedule:
            learning_rates = make_cosine_schedule(self.learning_rate, self.n_steps)
        evenly_spaced = np.linspace(0, self.n_steps, CHECKPOINT_COUNT + 1)[1:]
        self.checkpoint_steps_ = np.unique(np.ceil(evenly_spaced).astype(int))
        batch_rows = generate_batches(codes, procedure.max_class_ratio, self.batch_size, rng)
        self.loss_curve_ = np.empty(self.n_steps)
        checkpoints = []
        boundaries = np.union1d(self.checkpoint_steps_, np.arange(0, self.n_steps, STEPS_PER_CALL))
        for start, stop in pairwise(boundaries.tolist()):
            if start % STEPS_PER_CALL == 0:
                rows = next(batch_rows)
                batches = padded_inputs[rows], np.eye(network.n_classes)[codes[rows]]
            losses = optimizer.run_steps(batches, learning_rates[start:stop], start % STEPS_PER_CALL)
            if not (np.isfinite(losses).all() and np.isfinite(optimizer.weights).all()):
                raise ValueError(
                    f"training diverged by step {stop}: lower the learning_rate, or scale the columns"
                )
            self.loss_curve_[start:stop] = losses
            if stop in self.checkpoint_steps_:
                checkpoints.append(optimizer.weights[-len(initial_weights) :])
            yield stop - start
        self.checkpoints_ = np.array(checkpoints)
        self.weights_ = self.checkpoints_[-1].copy()

    def _scale_rows(self, rows: Floats) -> Floats:
        if self.scaler_ is None:
            return rows
        scaled = rows - self.scaler_.mean_
        scaled /= self.scaler_.scale_
        return np.arcsinh(scaled, out=scaled)

    def _compute_logits_at(self, weights: Floats, rows: Floats) -> Floats:
        network = Network(**self.network_)
        return (
            compute_network_logits(network, weights, self.limits_, self._scale_rows(rows)) + self.intercept_
        )


class PhotonicClassifier(NetworkClassifier):
    """A small dense network that drives a two-mode photonic circuit (Killoran et al., arXiv:1806.06871).

    Dense layers of 10, 10 and 14 ELU units set the gates that encode a row. Trained layers of beam
    splitters, rotations, squeezers, displacements and Kerr gates follow, and a readout gives the class.

    Parameters
    ----------
    cutoff : int
        Each mode keeps 0 to ``cutoff - 1`` photons. From 2 to 64.
    n_layers : int
        The number of trained photonic layers after the encoding.
    readout : {"photon", "quadrature"}
        "photon" assigns a photon pattern to each class, and normalises the patterns' probabilities. For
        two classes they are one photon in mode 0, and one in mode 1. "quadrature" takes the softmax of
        the two modes' x-quadrature expectations, and supports two classes only.
    n_steps, batch_size, learning_rate : int, int, float
        The hyperparameters of Adam.
    norm_penalty : float
        The loss coefficient of the squared norm that the encoding loses to the cutoff.
    kerr : bool
        If False, every Kerr gate is left out, so that all the gates are Gaussian.
    recipe : {"tuned", "notebook", "paper"}
        The training procedure: scaling, initial weights, loss, clipping and trained phases.
        :meth:`published` also sets a published model's other hyperparameters.
    random_state : int, optional
        Seeds the initial weights and the batches.
    layer : list of gates, optional
        The gates of each trained layer, in order: any of ``BeamSplitter``, ``Rotation``, ``Squeezer``,
        ``Displacement`` and ``Kerr`` from ``qverdict.photonic``. The default is ``LAYER``.

    Attributes
    ----------
    weights_ : array
        The dense layers' matrices and biases in turn, then the photonic layers' weights, flat.
    loss_curve_ : array of shape (n_steps,)
        The loss of each batch.
    checkpoint_steps_, checkpoints_ : arrays
        Up to 40 evenly spaced steps, and the weights after each.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = PhotonicClassifier(cutoff=4, n_steps=200, random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True

    >>> from qverdict.photonic import BeamSplitter, Displacement, Kerr
    >>> layer = [BeamSplitter(0, 1), Displacement(0), Kerr(0)]
    >>> model.set_params(layer=layer).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    layer: Sequence[Gate] | None = None  # The default for models saved before this parameter existed.

    def __init__(
        self,
        cutoff: int = 10,
        n_layers: int = 4,
        readout: str = "photon",
        n_steps: int = 1500,
        batch_size: int = 24,
        learning_rate: float = 0.01,
        norm_penalty: float = 1.0,
        kerr: bool = True,
        recipe: str = "tuned",
        random_state: Seed = None,
        layer: Sequence[Gate] | None = None,
    ) -> None:
        self.cutoff = cutoff
        self.n_layers = n_layers
        self.readout = readout
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.norm_penalty = norm_penalty
        self.kerr = kerr
        self.recipe = recipe
        self.random_state = random_state
        self.layer = layer

    @classmethod
    def published(cls, recipe: str, **changes: Any) -> Self:
        """Return the fraud study's model as its notebook or its paper trains it, with ``changes``.

        The notebook's 360 steps are 40 epochs of nine batches.

        >>> PhotonicClassifier.published("paper", n_steps=3000)
        PhotonicClassifier(learning_rate=0.001, n_steps=3000, norm_penalty=0.0,
                           recipe='paper')
        """
        published_params: dict[str, dict[str, Any]] = {
            "notebook": {"cutoff": 2, "readout": "quadrature", "n_steps": 360, "batch_size": 190},
            "paper": {"n_steps": 30_000, "learning_rate": 0.001},
        }
        check_choice("recipe", recipe, published_params)
        return cls(recipe=recipe, norm_penalty=0.0, **published_params[recipe]).set_params(**changes)

    def at_cutoff(self, cutoff: int) -> Self:
        """Return a copy that simulates the same trained gates at another cutoff."""
        check_is_fitted(self, "weights_")
        _check_cutoff(cutoff, len(self.classes_))
        other = copy.deepcopy(self).set_params(cutoff=cutoff)
        other.network_["cutoff"] = int(cutoff)
        return other

    def states(self, X: ArrayLike) -> NDArray[np.complex128]:
        """Return the output states, indexed ``[row, n0, n1]``. They are not renormalised."""
        return np.concatenate(list(self._generate_states(X)))

    def squared_norms(self, X: ArrayLike) -> Floats:
        """Return each output state's squared norm: 1 minus the probability lost to the cutoff."""
        return np.concatenate([(abs(states) ** 2).sum(axis=(1, 2)) for states in self._generate_states(X)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.readout == "photon"
        return tags

    def _generate_states(self, X: ArrayLike) -> Iterator[NDArray[np.complex128]]:
        inputs = self._scale_rows(check_new_rows(self, X))
        network = Network(**self.network_)
        for tile in split_into_tiles(inputs, get_tile_size(network.cutoff)):
            states, layers = prepare_circuit(network, self.weights_, self.limits_, tile)
            yield evolve_states(states, layers, network.layer)

    def _build_network(self, n_features: int, procedure: TrainingProcedure) -> tuple[Network, Floats]:
        n_classes = len(self.classes_)
        check_choice("readout", self.readout, ("photon", "quadrature"))
        if self.readout == "quadrature" and n_classes > 2:
            raise ValueError(
                "Only binary classification is supported by the quadrature readout, "
                f'and y has {n_classes} classes: use readout="photon"'
            )
        _check_cutoff(self.cutoff, n_classes)
        check_integer("n_layers", self.n_layers, 0, 100)
        check_choice("kerr", self.kerr, (True, False))
        if self.norm_penalty != 0:
            check_positive("norm_penalty, unless it is 0,", self.norm_penalty)
        layer = check_layer(self.layer)
        layer_width = len(list_weight_kinds(layer, procedure.trains_phases))
        network = Network(
            n_features, n_classes, self.readout, int(self.cutoff), int(self.n_layers), layer_width, layer
        )
        stage_count = network.n_layers * len(fuse_gates(layer).is_squeezer)
        states_per_stage = n_classes if self.readout == "photon" else self.batch_size
        amplitude_count = (self.batch_size + stage_count * states_per_stage) * network.cutoff**2
        if amplitude_count > MAX_TRAINING_AMPLITUDES:
            raise ValueError(
                f"a training step would hold {amplitude_count:,} amplitudes and the limit is "
                f"{MAX_TRAINING_AMPLITUDES:,}: lower the cutoff, the batch_size or n_layers"
            )
        limits = procedure.limits if self.kerr else {**procedure.limits, "kerr": 0}
        return network, network.expand_limits(limits)


class DenseTwin(NetworkClassifier):
    """The classical ablation of `PhotonicClassifier`, with a linear layer in place of the circuit.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> DenseTwin(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_steps: int = 1500,
        batch_size: int = 24,
        learning_rate: float = 0.01,
        recipe: str = "tuned",
        random_state: Seed = None,
    ) -> None:
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.recipe = recipe
        self.random_state = random_state

    def _build_network(self, n_features: int, procedure: TrainingProcedure) -> tuple[Network, Floats]:
        return Network(n_features, len(self.classes_), "linear"), np.empty(0)


def fit_together[Model: NetworkClassifier](
    models: Iterable[Model], tables: Iterable[tuple[ArrayLike, ArrayLike]]
) -> list[Model]:
    """Fit networks in parallel, one on each core, each with the same result as its own ``fit``.

    The number of threads follows BLAS's limit, such as ``OMP_NUM_THREADS``. If a fit fails, no model changes.

    Parameters
    ----------
    models : PhotonicClassifier or DenseTwin instances
        They may differ in any parameter. Models of one architecture share a compilation.
    tables : (X, y) pairs
        One for each model.

    Returns
    -------
    list
        The same models, fitted.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> seeds = [PhotonicClassifier(cutoff=4, n_steps=200, random_state=seed) for seed in range(3)]
    >>> [model.score(X, y) > 0.9 for model in fit_together(seeds, [(X, y)] * 3)]
    [True, True, True]
    """
    models = list(models)
    tables = list(tables)
    for model in models:
        if not isinstance(model, NetworkClassifier):
            raise ValueError(f"models must be PhotonicClassifier or DenseTwin, got {type(model).__name__}")
    if len(set(map(id, models))) < len(models):
        raise ValueError("models holds one object twice, which can keep only one fit: clone it")
    are_pairs = all(isinstance(table, tuple | list) and len(table) == 2 for table in tables)
    if len(tables) != len(models) or not are_pairs:
        raise ValueError(f"tables must hold an (X, y) pair for each model, such as [(X, y)] * {len(models)}")
    copies = [copy.copy(model) for model in models]
    trainings = [model._start_training(X, y) for model, (X, y) in zip(copies, tables, strict=True)]
    _run_in_threads(trainings, total_steps=sum(model.n_steps for model in models))
    for model, fitted in zip(models, copies, strict=True):
        model.__dict__ = fitted.__dict__
    return models


def _run_in_threads(trainings: list[Iterator[int]], total_steps: int) -> None:
    thread_count = min(len(trainings), get_thread_limit())
    stop_event = Event()

    def run_training(training: Iterator[int]) -> None:
        while not stop_event.is_set() and (step_count := next(training, 0)):
            bar.update(step_count)

    with make_progress_bar(total=total_steps, description="Training") as bar:
        if thread_count <= 1:
            for training in trainings:
                run_training(training)
            return
        with ThreadPoolExecutor(thread_count) as pool:
            try:
                for future in as_completed([pool.submit(run_training, training) for training in trainings]):
                    future.result()
            finally:  # A failure, or Ctrl-C, stops the other trainings too.
                stop_event.set()


def _check_cutoff(cutoff: int, n_classes: int) -> None:
    check_integer("cutoff", cutoff, 2, MAX_CUTOFF)
    if n_classes >= cutoff**2:
        raise ValueError(f"cutoff {cutoff} has photon patterns for {cutoff**2 - 1} classes, got {n_classes}")
