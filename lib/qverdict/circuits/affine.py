"""Decide from a recorded expression whether it is affine in the weights, and tabulate it if so.

The chain rule of an affine expression is a table, so training then needs no automatic differentiation.
"""

from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qverdict.arrays import Floats, Mask
from qverdict.circuits.importers.expression import LEAVES, Expression, Recorder, Step, prune_steps, replay

ABSENT = -1
TERM = np.dtype([("output", np.intp), ("weight", np.intp), ("feature", np.intp), ("coefficient", np.float64)])
"""Adds ``coefficient * weights[weight] * features[feature]`` to an output. An ``ABSENT`` factor is 1."""


class AffineForm(NamedTuple):
    """Outputs as sums of terms. A *feature* is any function of the row alone."""

    terms: NDArray[Any]
    output_count: int
    feature_expression: Expression | None = None
    """The steps and output positions of the features, or None if they are the row's columns."""

    def compute_features(self, X: Floats) -> Floats:
        """Return the features of each row."""
        if self.feature_expression is None:
            return X
        with np.errstate(all="ignore"):
            return replay(*self.feature_expression, X, None)

    def find_outputs_with(self, factor: str) -> Mask:
        """Mark the outputs that depend on any ``"weight"``, or on any ``"feature"``."""
        outputs = self.terms["output"][self.terms[factor] != ABSENT]
        return np.bincount(outputs, minlength=self.output_count) > 0


def check_indices(terms: NDArray[Any], weight_count: int, feature_count: int) -> None:
    """Raise for an index out of range. Compiled code checks none, and a stored expression may be damaged."""
    for factor, count in (("weight", weight_count), ("feature", feature_count)):
        invalid = terms[factor][(terms[factor] < ABSENT) | (terms[factor] >= count)]
        if len(invalid):
            raise ValueError(f"an expression reads {factor} {invalid[0]}, but the {factor} count is {count}")


def make_identity_form(size: int) -> AffineForm:
    """Return the form whose outputs are its features."""
    return AffineForm(np.array([(index, ABSENT, index, 1.0) for index in range(size)], TERM), size)


class _NotAffineError(Exception):
    """A weight passes through a nonlinear function."""


class _Expander:
    """Expands outputs into terms, appending a step for each product of two features."""

    def __init__(self, steps: tuple[Step, ...]) -> None:
        self.steps = list(steps)
        self.appended_positions: dict[Step, int] = {}
        self.has_weight: list[bool] = []
        for name, arguments in steps:
            inputs = () if name in LEAVES else arguments
            self.has_weight.append(name == "weight" or any(self.has_weight[index] for index in inputs))

    def expand(self, output_position: int) -> dict[tuple[int, int], float]:
        """Return the coefficient of each (weight, feature position) in one output."""
        terms: dict[tuple[int, int], float] = defaultdict(float)
        # Later steps come first, so all paths to a shared step merge before it is expanded.
        pending = {(output_position, ABSENT): 1.0}
        while pending:
            position, feature = max(pending)
            coefficient = pending.pop((position, feature))
            name, arguments = self.steps[position]
            operands = []
            if name == "weight":
                terms[arguments[0], feature] += coefficient
            elif not self.has_weight[position]:
                feature, factor = self._combine("multiply", feature, position)
                terms[ABSENT, feature] += coefficient * factor
            else:
                operands = self._get_operands(name, arguments, feature)
            for operand, operand_feature, factor in operands:
                key = operand, operand_feature
                pending[key] = pending.get(key, 0.0) + coefficient * factor
        return terms

    def _get_operands(
        self, name: str, arguments: tuple[int, ...], feature: int
    ) -> list[tuple[int, int, float]]:
        """Return the (position, feature, factor) of each operand in which a step is linear."""
        signs = {"add": (1, 1), "subtract": (1, -1), "negative": (-1,), "positive": (1,)}
        if name in signs:
            return [(index, feature, sign) for index, sign in zip(arguments, signs[name], strict=True)]
        if name == "multiply" and not self.has_weight[arguments[0]]:
            arguments = arguments[::-1]
        if name in ("multiply", "divide") and not self.has_weight[arguments[1]]:
            return [(arguments[0], *self._combine(name, feature, arguments[1]))]
        raise _NotAffineError

    def _combine(self, name: str, feature: int, position: int) -> tuple[int, float]:
        """Return ``feature`` multiplied or divided by a step without weights, as a feature and a factor."""
        kind, arguments = self.steps[position]
        if kind == "constant" and (name == "multiply" or arguments[0]):
            return feature, arguments[0] if name == "multiply" else 1 / arguments[0]
        if feature == ABSENT and name == "multiply":
            return position, 1.0
        step = ("reciprocal", (position,)) if feature == ABSENT else (name, (feature, position))
        if step not in self.appended_positions:
            self.appended_positions[step] = len(self.steps)
            self.steps.append(step)
        return self.appended_positions[step], 1.0


@lru_cache(maxsize=32)
def find_affine_form(steps: tuple[Step, ...], outputs: tuple[int, ...]) -> AffineForm | None:
    """Return the terms of a recorded expression, or None if it is not affine in the weights.

    >>> recorder = Recorder()
    >>> x, weight = recorder.symbol("x", 0), recorder.symbol("weight", 5)
    >>> scaled, folded = (2 * weight + 1) * x, abs(weight)
    >>> find_affine_form(tuple(recorder.positions), (scaled.position,)).terms.tolist()
    [(0, -1, 0, 1.0), (0, 5, 0, 2.0)]
    >>> find_affine_form(tuple(recorder.positions), (folded.position,)) is None
    True
    """
    expander = _Expander(steps)
    try:
        expansions = [sorted(expander.expand(position).items()) for position in outputs]
    except _NotAffineError:
        return None
    positions = sorted({feature for terms in expansions for (_, feature), _ in terms} - {ABSENT})
    if all(expander.steps[position][0] == "x" for position in positions):
        indices = {position: expander.steps[position][1][0] for position in positions}
        feature_expression = None
    else:
        indices = {position: index for index, position in enumerate(positions)}
        feature_expression = prune_steps(expander.steps, positions)
    records = [
        (output, weight, indices.get(feature, ABSENT), coefficient)
        for output, terms in enumerate(expansions)
        for (weight, feature), coefficient in terms
        if coefficient
    ]
    return AffineForm(np.array(records, TERM), len(outputs), feature_expression)


def find_bilinear_form(steps: tuple[Step, ...], outputs: tuple[int, ...]) -> AffineForm | None:
    """Return terms whose features are the inputs themselves, or None unless it is affine in those too."""
    form = find_affine_form(steps, outputs)
    if form is None or form.feature_expression is None:
        return form
    feature_steps, positions = form.feature_expression
    renamed = tuple(("weight" if name == "x" else name, arguments) for name, arguments in feature_steps)
    feature_form = find_affine_form(renamed, positions)
    if feature_form is None:
        return None
    expansions = defaultdict(list, {ABSENT: [(ABSENT, 1.0)]})
    for feature, column, _, factor in feature_form.terms.tolist():
        expansions[feature].append((column, factor))
    records = [
        (output, weight, column, coefficient * factor)
        for output, weight, feature, coefficient in form.terms.tolist()
        for column, factor in expansions[feature]
    ]
    return AffineForm(np.array(records, TERM), len(outputs))


def trace_angles(feature_map: Any, n_features: int) -> AffineForm | None:
    """Run a map's ``angles`` on symbols. Maps whose hyperparameters are equal scalars share the result."""
    weight_shape = np.shape(feature_map.get_weights(n_features))
    parameters = feature_map.get_params(deep=False)
    if "weights" in parameters:
        parameters["weights"] = None
    if all(isinstance(value, int | float | str | None) for value in parameters.values()):
        map_type: type = type(feature_map)
        return _trace_new_map(map_type, n_features, weight_shape, **parameters)
    return _trace_map(feature_map, n_features, weight_shape)


@lru_cache(maxsize=32)
def _trace_new_map(
    map_type: type, n_features: int, weight_shape: tuple[int, ...], /, **parameters: Any
) -> AffineForm | None:
    return _trace_map(map_type(**parameters), n_features, weight_shape)


def _trace_map(feature_map: Any, n_features: int, weight_shape: tuple[int, ...]) -> AffineForm | None:
    recorder = Recorder()
    X = recorder.symbols("x", (1, n_features))
    try:
        (angles,) = feature_map.angles(X, recorder.symbols("weight", weight_shape))
        outputs = tuple(recorder.get_position(angle) for angle in angles)
    except Exception:  # A user's map can fail in any way on symbols. JAX then differentiates it.
        return None
    return find_affine_form(tuple(recorder.positions), outputs)
