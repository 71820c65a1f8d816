"""Convert between the flat weights that training uses and the several arrays that a circuit may take."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qverdict.arrays import Array
from qverdict.checks import check_integer

type Shape = tuple[int, ...]
type WeightLayout = dict[str, Shape] | list[Shape]
"""The shapes of named or of positional arrays. They are concatenated in the flat weights."""


def parse_weight_shape(weight_shape: Any, weights: Any) -> WeightLayout | Shape | None:
    """Return the layout of several arrays, the shape of one, or None if there are no weights.

    >>> parse_weight_shape({"layers": (2, 3), "scales": 4, "bias": 1}, None)
    {'layers': (2, 3), 'scales': (4,), 'bias': ()}
    >>> parse_weight_shape(None, (np.zeros((2, 3)), 0.0))
    [(2, 3), ()]
    """
    if isinstance(weight_shape, Mapping):  # As in TorchLayer, the size 1 means a scalar.
        return {
            name: () if np.array_equal(shape, 1) else _parse_shape(shape)
            for name, shape in weight_shape.items()
        }
    if isinstance(weight_shape, list | tuple) and any(isinstance(shape, Sequence) for shape in weight_shape):
        return [_parse_shape(shape) for shape in weight_shape]
    if weight_shape is not None:
        return _parse_shape(weight_shape)
    if isinstance(weights, Mapping):
        return {name: np.shape(array) for name, array in weights.items()}
    if isinstance(weights, list | tuple) and len({np.shape(array) for array in weights}) > 1:
        return [np.shape(array) for array in weights]
    return None if weights is None else np.shape(weights)


def _parse_shape(shape: Any) -> Shape:
    sizes = np.atleast_1d(shape).tolist()
    for size in sizes:
        check_integer("each size in weight_shape", size, 1)
    return tuple(sizes)


def get_shapes(layout: WeightLayout) -> dict[Any, Shape]:
    """Return each array's shape by its name or its index."""
    return layout if isinstance(layout, dict) else dict(enumerate(layout))


def count_weights(layout: WeightLayout) -> int:
    """Return the length of the flat weights."""
    return sum(math.prod(shape) for shape in get_shapes(layout).values())


def flatten_weights(layout: WeightLayout | None, weights: Any) -> Any:
    """Return structured weights as one vector. An array is returned as it is."""
    if layout is None or not isinstance(weights, Mapping | list | tuple):
        return weights
    arrays = weights if isinstance(weights, Mapping) else dict(enumerate(weights))
    shapes = {key: np.shape(array) for key, array in arrays.items()}
    if shapes != get_shapes(layout):
        raise ValueError(f"weights must have the shapes {get_shapes(layout)}, got {shapes}")
    return np.concatenate([np.ravel(arrays[key]) for key in get_shapes(layout)])


def structure_weights(layout: WeightLayout | None, flat: Array) -> Any:
    """Invert :func:`flatten_weights`, for numbers, symbols or JAX tracers."""
    if layout is None:
        return flat
    arrays = {}
    start = 0
    for key, shape in get_shapes(layout).items():
        stop = start + math.prod(shape)
        arrays[key] = flat[start:stop].reshape(shape) if shape else flat[start]
        start = stop
    return arrays if isinstance(layout, dict) else tuple(arrays.values())
