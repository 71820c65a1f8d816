"""How a variational circuit's measurement becomes scores, a loss and class probabilities."""

from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Floats, Mask
from qverdict.circuits.affine import ABSENT, TERM, find_bilinear_form, make_identity_form
from qverdict.circuits.importers.observables import read_readout
from qverdict.circuits.measurement import Interface, Measurement, Observable, get_bounds
from qverdict.models.circuit_loss import LOG_LOSS, PROBABILITY_FLOOR, SOFTMAX_CROSS_ENTROPY, SQUARED_ERROR
from qverdict.simulation.observables import Operator, convert_observables
from qverdict.simulation.stages import Records

READOUTS = ("auto", "linear", "parity", "modulo", "z")


class Readout(NamedTuple):
    """A readout for one circuit and task. Its own weights, the *head*, are one flat vector.

    The *values* are the measured expectations, or for the kinds "parity" and "modulo" the probabilities of
    the classes. The *scores* are affine in the values. The kind "direct" takes a measurement's outputs as the
    scores, and has no head.
    """

    kind: str
    n_qubits: int
    n_classes: int
    measurement: Measurement | None = None
    """What is measured in place of the kind's default, which is Z on each qubit."""

    @property
    def score_count(self) -> int:
        """One score separates two classes, unless the measurement gives one for each."""
        if self.kind == "direct":
            return _count_outputs(self.get_measurement())
        return 1 if self.n_classes == 2 and self.kind == "z" else self.n_classes

    @property
    def value_count(self) -> int:
        """The number of values for each row."""
        return len(self.get_measurement().observables) or self.n_classes

    @property
    def loss_kind(self) -> int:
        """The loss of the scores."""
        losses = {"linear": SOFTMAX_CROSS_ENTROPY, "parity": LOG_LOSS, "modulo": LOG_LOSS}
        return losses.get(self.kind, SQUARED_ERROR)

    def validate(self) -> None:
        """Raise a ``ValueError`` if the readout cannot separate ``n_classes`` classes."""
        width = len(self.get_measurement().qubits) or self.n_qubits
        limit = {"parity": width + 1, "modulo": 2**width, "z": max(width, 2)}.get(self.kind, self.n_classes)
        if self.n_classes > limit:
            raise ValueError(
                f"the {self.kind!r} readout of {width} qubits separates at most {limit} classes, "
                f'and y has {self.n_classes}: use more qubits, or readout="linear"'
            )

    def get_measurement(self) -> Measurement:
        """Return what the circuit measures."""
        if self.measurement is not None:
            return Measurement(*self.measurement)
        if self.kind in ("parity", "modulo"):
            return Measurement(qubits=tuple(reversed(range(self.n_qubits))))
        count = self.score_count if self.kind == "z" else self.n_qubits
        return Measurement(tuple(make_z_observable(qubit) for qubit in range(count)))

    def get_operators(self) -> list[Operator]:
        """Return the operators whose expectations are the values."""
        measurement = self.get_measurement()
        if measurement.observables:
            return list(convert_observables(measurement.observables))
        indicators = self.get_outcome_classes().T
        return [Operator(code, measurement.qubits, indicators[code]) for code in range(self.n_classes)]

    def get_outcome_classes(self) -> Floats:
        """Return the indicator of each measured outcome's class, indexed [outcome, class]."""
        outcomes = np.arange(2 ** len(self.get_measurement().qubits))
        numbers = np.bitwise_count(outcomes).astype(np.intp) if self.kind == "parity" else outcomes
        return np.eye(self.n_classes)[numbers % self.n_classes]

    def get_head_shape(self) -> tuple[int, int]:
        """Return the number of trained scores, and the number of inputs of each, not counting its bias."""
        score_count = 1 if self.n_classes == 2 else self.n_classes
        if self.kind == "linear":
            return score_count, _count_outputs(self.get_measurement())
        return (score_count if self.kind == "z" else 0), 0

    def draw_head(self, rng: np.random.Generator) -> Floats:
        """Return the initial head: a random matrix, flat, and then biases of 0."""
        score_count, input_count = self.get_head_shape()
        return np.append(rng.normal(size=score_count * input_count), np.zeros(score_count))

    def get_terms(self, weight_count: int) -> Records:
        """Return the scores as affine terms in the values. The head follows ``weight_count`` weights."""
        score_count, input_count = self.get_head_shape()
        first_score = self.score_count - score_count  # With one trained logit, that of class 0 stays 0.
        first_bias = weight_count + score_count * input_count
        terms = [(first_score + score, first_bias + score, ABSENT, 1.0) for score in range(score_count)]
        if self.kind == "linear":
            for index, (score, value) in enumerate(np.ndindex(score_count, input_count)):
                terms.append((first_score + score, weight_count + index, value, 1.0))
            return np.array(terms, TERM)
        expression = self.get_measurement().output_expression
        form = make_identity_form(self.value_count) if expression is None else find_bilinear_form(*expression)
        if form is None:
            raise ValueError(f"the outputs must be affine in the measured values, got the steps {expression}")
        return np.append(form.terms, np.array(terms, TERM))

    def get_score_matrix(self, weights: Floats, head: Floats) -> Floats:
        """Return the matrix from the values to the scores. Its last column holds the biases."""
        terms = self.get_terms(weights.size)
        factors = np.concatenate([weights.ravel(), head, [1.0]])[terms["weight"]]
        return self._sum_terms(terms, factors)

    def _sum_terms(self, terms: Records, factors: Floats | Mask) -> Floats:
        matrix = np.zeros((self.score_count, self.value_count + 1))
        np.add.at(matrix, (terms["output"], terms["feature"]), terms["coefficient"] * factors)
        return matrix

    def get_targets(self) -> Floats:
        """Return the targets of the squared error, indexed [class, score].

        They are -1 and +1 if the outputs take both signs, and else the ends of the outputs' range.
        """
        low, high = -1.0, 1.0
        if self.kind == "direct":
            terms = self.get_terms(0)
            is_trained_bias = (terms["weight"] != ABSENT) & (terms["feature"] == ABSENT)
            lows, highs = self._get_score_bounds(self._sum_terms(terms, ~is_trained_bias))
            if not lows.min() < 0 < highs.max():
                low, high = lows.min(), highs.max()
        return np.where(np.eye(self.n_classes)[:, -self.score_count :], high, low)

    def compute_logits(self, matrix: Floats, values: Floats) -> Floats:
        """Return logits, indexed [row, class], from :meth:`get_score_matrix` and the rows' values."""
        scores = values @ matrix[:, :-1].T + matrix[:, -1]
        if self.loss_kind == SOFTMAX_CROSS_ENTROPY:
            return scores
        if self.loss_kind == SQUARED_ERROR:
            targets = self.get_targets()
            threshold = (targets.min() + targets.max()) / 2
            radii = abs(np.array(self._get_score_bounds(matrix)) - threshold).max(axis=0)
            # One radius for all outputs keeps the class that the user's own argmax gives.
            radius = max(radii.max(), PROBABILITY_FLOOR) if self.kind == "direct" else radii
            scores = (1 + (scores - threshold) / radius) / 2
            if self.score_count == 1:
                scores = np.hstack([1 - scores, scores])
        return np.log(np.maximum(scores, 0) + PROBABILITY_FLOOR)

    def _get_score_bounds(self, matrix: Floats) -> tuple[Floats, Floats]:
        lows, highs = np.transpose([*map(get_bounds, self.get_measurement().observables), (1.0, 1.0)])
        ends = np.array([matrix * lows, matrix * highs])
        return ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1)


def make_z_observable(qubit: int) -> Observable:
    """Return Z on one qubit."""
    return ((1.0, ((qubit, "Z"),)),)


def _count_outputs(measurement: Measurement) -> int:
    expression = measurement.output_expression
    return len(measurement.observables if expression is None else expression[1])


def choose_readout(readout: Any, interface: Interface, n_qubits: int, n_classes: int) -> Readout:
    """Resolve a classifier's ``readout`` parameter for one circuit."""
    if not isinstance(readout, str):
        return _adapt_measurement(read_readout(readout, interface, n_qubits), n_qubits, n_classes)
    measurement = interface.measurement
    if readout == "auto" and interface.measurement_error:
        raise ValueError(
            f"the circuit's own measurement cannot be trained, because {interface.measurement_error}. "
            'Change it, or pass readout="linear" or an observable'
        )
    if readout == "auto" and measurement is not None:
        return _adapt_measurement(measurement, n_qubits, n_classes)
    named = Readout("linear" if readout == "auto" else readout, n_qubits, n_classes)
    if readout == "z" and measurement is not None and len(measurement.observables) == named.score_count:
        return named._replace(measurement=Measurement(measurement.observables, is_scalar=n_classes == 2))
    if readout in ("parity", "modulo") and measurement is not None and measurement.qubits:
        return named._replace(measurement=measurement)
    return named


def _adapt_measurement(measurement: Measurement, n_qubits: int, n_classes: int) -> Readout:
    """Return the readout that trains ``measurement`` as it is written.

    Outputs that are neither one for each class nor one for two classes are followed by a linear layer.
    """
    if measurement.qubits:
        return Readout("modulo", n_qubits, n_classes, measurement)
    output_count = _count_outputs(measurement)
    if output_count == n_classes or (output_count, n_classes) == (1, 2):
        return Readout("direct", n_qubits, n_classes, measurement)
    if measurement.output_expression is not None:
        raise ValueError(
            f"the function computes {output_count} outputs, and y has {n_classes} classes: "
            'return one output for each class, or pass readout="linear"'
        )
    return Readout("linear", n_qubits, n_classes, measurement)
