"""Argument checks whose errors name the argument, the requirement and the value."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from qverdict.arrays import Floats


def check_integer(name: str, value: Any, minimum: int, maximum: int | None = None) -> None:
    """Refuse anything but a whole number from ``minimum`` to ``maximum``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be a whole number, got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    if maximum is not None and int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum}, got {value}")


def check_positive(name: str, value: Any) -> None:
    """Refuse anything but a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, got {value!r}")


def check_probability(name: str, value: Any) -> None:
    """Refuse anything but a number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a probability from 0 to 1, got {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among ``choices``."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_rows(name: str, rows: Any) -> Floats:
    """Return ``rows`` as a finite float64 matrix with at least one row and one column."""
    if np.iscomplexobj(rows):
        raise ValueError(f"{name} must hold real numbers, got complex ones")
    matrix = np.asarray(rows, dtype=np.float64)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"{name} must have shape (rows, columns), neither of them 0, got {matrix.shape}")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(f"{name} holds NaN or infinity, first in row {row}, column {column}")
    return matrix


def check_same_columns(expected: Any, given: Any) -> None:
    """Refuse a table whose column names, in order, are not ``expected``. Rows without names pass."""
    names = getattr(given, "columns", None)
    if expected is not None and names is not None and list(names) != list(expected):
        raise ValueError(f"the columns must be {list(expected)}, in that order, got {list(names)}")
