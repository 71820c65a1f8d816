"""Evaluate and differentiate affine terms on a batch: a circuit's angles, or a readout's scores."""

from typing import NamedTuple

from qverdict.arrays import Floats, Integers
from qverdict.circuits.affine import ABSENT
from qverdict.compiled import subroutine
from qverdict.simulation.simd import broadcast, get_real_vectors, sum_lanes
from qverdict.simulation.stages import Records


class AffineLayer(NamedTuple):
    """Terms, with buffers indexed [feature or output, row]."""

    terms: Records
    output_varies: Integers
    """If this is 0, an output is the same for all rows, and only its first block of rows is used."""
    block_count: int
    features: Floats
    outputs: Floats
    output_gradients: Floats


@subroutine
def evaluate_layer(layer: AffineLayer, weights: Floats) -> None:
    """Compute the outputs from the features."""
    for output, varies in enumerate(layer.output_varies):
        for block in range(layer.block_count if varies else 1):
            get_real_vectors(layer.outputs, output)[block] = broadcast(0.0)
    for term in layer.terms:
        outputs = get_real_vectors(layer.outputs, term.output)
        factor = term.coefficient if term.weight == ABSENT else term.coefficient * weights[term.weight]
        if term.feature == ABSENT:
            for block in range(layer.block_count if layer.output_varies[term.output] else 1):
                outputs[block] += factor
        else:
            features = get_real_vectors(layer.features, term.feature)
            for block in range(layer.block_count):
                outputs[block] += factor * features[block]


@subroutine
def accumulate_weight_gradients(layer: AffineLayer, gradient: Floats) -> None:
    """Add the gradient with respect to the weights, summed over the rows, to ``gradient``."""
    for term in layer.terms:
        if term.weight == ABSENT:
            continue
        output_gradients = get_real_vectors(layer.output_gradients, term.output)
        total = broadcast(0.0)
        if term.feature == ABSENT:
            for block in range(layer.block_count if layer.output_varies[term.output] else 1):
                total += output_gradients[block]
        else:
            features = get_real_vectors(layer.features, term.feature)
            for block in range(layer.block_count):
                total += output_gradients[block] * features[block]
        gradient[term.weight] += term.coefficient * sum_lanes(total)


@subroutine
def compute_feature_gradients(layer: AffineLayer, weights: Floats, feature_gradients: Floats) -> None:
    """Fill ``feature_gradients``, which has the shape of the features."""
    for feature in range(len(feature_gradients)):
        for block in range(layer.block_count):
            get_real_vectors(feature_gradients, feature)[block] = broadcast(0.0)
    for term in layer.terms:
        if term.feature != ABSENT:
            factor = term.coefficient if term.weight == ABSENT else term.coefficient * weights[term.weight]
            output_gradients = get_real_vectors(layer.output_gradients, term.output)
            for block in range(layer.block_count):
                get_real_vectors(feature_gradients, term.feature)[block] += factor * output_gradients[block]
