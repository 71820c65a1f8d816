"""A variational circuit on the simulators: exact or sampled measurement, and training with restarts."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qverdict.arrays import Floats, Integers
from qverdict.circuits.affine import check_indices
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.measurement import Measurement, Observable
from qverdict.kernels.exact import compute_statevectors
from qverdict.kernels.noise import depolarize
from qverdict.kernels.shots import make_seeded_generator
from qverdict.models.base import TrainingData
from qverdict.models.batches import STEPS_PER_CALL, count_epoch_rows, generate_batches
from qverdict.models.circuit_loss import CircuitLoss, measure_rows, run_classifier_steps
from qverdict.models.readouts import Readout
from qverdict.progress import make_progress_bar
from qverdict.simulation.affine_layer import AffineLayer
from qverdict.simulation.engine import Batches, Engine
from qverdict.simulation.observables import Operator, OperatorTable, convert_observables, tabulate_operators
from qverdict.simulation.optimizer import AdamState, initialize_adam
from qverdict.simulation.simd import allocate_vectors, count_blocks

MAX_CLASS_RATIO = 8
"""A rare class is oversampled, with less weight, until the majority class is at most this much larger."""
MEASURED_AMPLITUDES = 2**13
"""Rows are measured in batches of about this many amplitudes, and of at most ``MEASURED_ROWS`` rows."""
MEASURED_ROWS = 32
LAST_ROUND_FRACTION = 0.4
"""Restarts are selected by successive halving. The last two are compared after this fraction of the steps."""
TILE_AMPLITUDES = 2**16
BASIS_CHANGES = {
    "X": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "Y": np.array([[1, -1j], [1, 1j]]) / np.sqrt(2),
}


def plan_measurement(
    feature_map: FeatureMap, X: Floats, operators: Sequence[Operator], output_count: int, noise: float
) -> tuple[Engine, OperatorTable]:
    """Return an engine that simulates only what ``operators`` depend on, and their table."""
    supports = tuple(operator.qubits for operator in operators)
    engine = Engine(feature_map, X, supports, any(operator.flipped_qubits for operator in operators))
    return engine, tabulate_operators(operators, output_count, engine, noise)


def compute_values(
    feature_map: FeatureMap, X: Floats, observables: Sequence[Observable], noise: float
) -> Floats:
    """Return exact expectation values at the map's weights, indexed [row, output]."""
    operators = list(convert_observables(observables))
    engine, table = plan_measurement(feature_map, X, operators, len(observables), noise)
    weights = np.array(feature_map.get_weights(X.shape[1]), np.float64).ravel()
    batch_size = min(MEASURED_ROWS, len(X), math.ceil(MEASURED_AMPLITUDES / len(engine.plan.parity_signs)))
    buffer = allocate_vectors(len(observables), count_blocks(batch_size))
    features = engine.compute_features(X, weights)
    return measure_rows(engine.allocate_simulator(batch_size), table, features, weights, buffer)


class CircuitTrainer:
    """Minimises a readout's loss. ``data.weights`` sum to 1; ``ridge`` covers the weights and the head."""

    def __init__(
        self,
        feature_map: FeatureMap,
        readout: Readout,
        data: TrainingData,
        ridge: Floats,
        batch_size: int,
        noise: float,
    ) -> None:
        self.data = data
        self.batch_size = batch_size
        self.engine, table = plan_measurement(
            feature_map, data.X, readout.get_operators(), readout.value_count, noise
        )
        self.simulator = self.engine.allocate_simulator(batch_size)
        block_count = count_blocks(batch_size)
        head = AffineLayer(
            terms=readout.get_terms(self.engine.weight_count),
            output_varies=np.ones(readout.score_count, np.intp),
            block_count=block_count,
            features=allocate_vectors(readout.value_count, block_count),
            outputs=allocate_vectors(readout.score_count, block_count),
            output_gradients=allocate_vectors(readout.score_count, block_count),
        )
        check_indices(head.terms, len(ridge), readout.value_count)
        value_gradients = allocate_vectors(readout.value_count, block_count)
        self.loss = CircuitLoss(readout.loss_kind, table, head, value_gradients, readout.get_targets(), ridge)
        # The row weights compensate for the oversampling of rare classes.
        counts = count_epoch_rows(data.codes, MAX_CLASS_RATIO)
        corrections = np.bincount(data.codes) / counts * counts.sum() / batch_size
        self.row_weights = data.weights * corrections[data.codes]

    def train(
        self, starts: Sequence[Floats], rates: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the trained weights and head of the best start, and the loss of each of its batches."""
        optimizers = [initialize_adam(start) for start in starts]
        losses = np.empty((len(starts), len(rates)))
        survivors = np.arange(len(starts))
        round_ends = get_round_ends(len(starts), len(rates))
        with make_progress_bar(total=len(rates), description="Training") as bar:
            for start, rows in self._draw_batches(len(rates), round_ends, rng):
                stop = start + len(rows)
                batches = Batches(rows, self.data.codes[rows], self.row_weights[rows])
                for index in survivors:
                    losses[index, start:stop] = self.run_steps(optimizers[index], batches, rates[start:stop])
                for _ in range(round_ends.count(stop)):
                    # All starts have seen the same batches, so their losses are paired.
                    recent_losses = losses[survivors, stop // 2 : stop].mean(axis=1)
                    ranking = recent_losses.argsort(kind="stable")
                    survivors = survivors[ranking[: math.ceil(len(survivors) / 2)]]
                if not any(np.isfinite(optimizers[index].weights).all() for index in survivors):
                    raise ValueError(
                        f"training diverged by step {stop}: lower learning_rate, "
                        "and check that the circuit's angles are defined for any weights"
                    )
                bar.update(len(rows))
        (best,) = survivors
        return optimizers[best].weights, losses[best]

    def run_steps(self, optimizer: AdamState, batches: Batches, rates: Floats) -> Floats:
        """Take a step for each batch, and return the losses."""
        return self.engine.run_steps(
            run_classifier_steps, self.simulator, self.loss, optimizer, batches, rates
        )

    def _draw_batches(
        self, step_count: int, boundaries: list[int], rng: np.random.Generator
    ) -> Iterator[tuple[int, Integers]]:
        """Yield a first step and the batches from there on, in groups that cross none of ``boundaries``."""
        groups = generate_batches(self.data.codes, MAX_CLASS_RATIO, self.batch_size, rng)
        for start, stop in pairwise(sorted({*range(0, step_count, STEPS_PER_CALL), *boundaries, step_count})):
            offset = start % STEPS_PER_CALL
            if offset == 0:
                rows = next(groups)
            yield start, rows[offset : offset + stop - start]


def get_round_ends(start_count: int, step_count: int) -> list[int]:
    """Return the steps after which the worse half of the remaining starts is dropped.

    >>> get_round_ends(start_count=8, step_count=1000)
    [100, 200, 400]
    """
    halvings = reversed(range(math.ceil(math.log2(start_count))))
    return [math.ceil(LAST_ROUND_FRACTION * step_count / 2**halving) for halving in halvings]


class Sampler(NamedTuple):
    """Measures exactly, or with ``shots`` for each row and basis. Draws depend on the row and ``seed``."""

    feature_map: FeatureMap
    shots: int | None
    noise: float
    seed: int

    def measure(self, measurement: Measurement, X: Floats) -> Floats:
        """Return the observables' means or the outcomes' frequencies, indexed [row, output]."""
        if not self.shots and not measurement.qubits:
            return compute_values(self.feature_map, X, measurement.observables, self.noise)
        tile_rows = max(1, TILE_AMPLITUDES // 2 ** self.feature_map.circuit(X.shape[1]).n_qubits)
        tiles = (X[start : start + tile_rows] for start in range(0, len(X), tile_rows))
        return np.concatenate([self._measure_tile(measurement, tile) for tile in tiles])

    def _measure_tile(self, measurement: Measurement, X: Floats) -> Floats:
        states = compute_statevectors(self.feature_map, X)
        generators = [make_seeded_generator(self.seed, row) for row in X] if self.shots else []
        if measurement.qubits:
            return self._sample_outcomes(states, dict.fromkeys(measurement.qubits, "Z"), generators)
        bases = find_bases(measurement.observables)
        frequencies = [self._sample_outcomes(states, basis, generators) for basis in bases]
        values = np.zeros((len(X), len(measurement.observables)))
        for output, observable in enumerate(measurement.observables):
            for coefficient, paulis in observable:
                index = next(index for index, basis in enumerate(bases) if basis.items() >= set(paulis))
                qubits = list(reversed(bases[index]))
                mask = sum(1 << qubits.index(qubit) for qubit, _ in paulis)
                signs = (-1.0) ** np.bitwise_count(np.arange(2 ** len(qubits)) & mask)
                values[:, output] += coefficient * frequencies[index] @ signs
        return values

    def _sample_outcomes(
        self, states: NDArray[np.complex128], basis: dict[int, str], generators: list[np.random.Generator]
    ) -> Floats:
        """Return the outcomes' frequencies. The first qubit of ``basis`` is the most significant bit."""
        qubit_count = states.shape[1].bit_length() - 1
        for qubit, letter in basis.items():
            if letter in BASIS_CHANGES:
                rotated = BASIS_CHANGES[letter] @ states.reshape(len(states), 2**qubit, 2, -1)
                states = rotated.reshape(states.shape)
        joint: Floats = (states.real**2 + states.imag**2).reshape(len(states), *[2] * qubit_count)
        joint = np.moveaxis(joint, [qubit + 1 for qubit in basis], range(1, len(basis) + 1))
        marginals = joint.reshape(len(states), 2 ** len(basis), -1).sum(axis=2)
        probabilities = depolarize(marginals, self.noise, len(basis))
        if self.shots is None:
            return probabilities
        counts = [
            rng.multinomial(self.shots, row / row.sum())
            for rng, row in zip(generators, probabilities, strict=True)
        ]
        return np.array(counts) / self.shots


def find_bases(observables: tuple[Observable, ...]) -> list[dict[int, str]]:
    """Group the Pauli products that commute qubit by qubit, since the same shots measure them all.

    >>> find_bases((((1.0, ((0, "Z"),)), (1.0, ((0, "X"), (1, "Y")))), ((1.0, ((1, "Z"),)),)))
    [{0: 'Z', 1: 'Z'}, {0: 'X', 1: 'Y'}]
    """
    bases: list[dict[int, str]] = []
    for paulis in (paulis for observable in observables for _, paulis in observable):
        for basis in bases:
            if all(basis.get(qubit, letter) == letter for qubit, letter in paulis):
                basis.update(paulis)
                break
        else:
            bases.append(dict(paulis))
    return bases
