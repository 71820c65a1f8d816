"""The names of the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Array = Any
"""A NumPy or a JAX array, traced or not."""
