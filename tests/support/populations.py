"""Populations whose true rule is known, on which a method can be tried before it meets a real table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from qverdict.arrays import Floats, Integers


class Sample(NamedTuple):
    """Rows, their labels, and the true probability of each class, from which the labels were drawn."""

    X: pd.DataFrame
    y: Integers
    probabilities: Floats


Rule = Callable[[np.random.Generator, int], tuple[Any, Floats]]
"""Draws some rows, and returns them with the log odds of two classes, or the logits of more."""


def draw(task: str, n_rows: int, rng: np.random.Generator) -> Sample:
    """Draw rows from one of the ``TASKS``.

    >>> sample = draw("five classes", 100, np.random.default_rng(0))
    >>> sample.X.shape, sample.probabilities.shape
    ((100, 4), (100, 5))
    """
    X, logits = TASKS[task](rng, n_rows)
    probabilities = (
        softmax(logits, axis=1) if logits.ndim == 2 else np.column_stack([expit(-logits), expit(logits)])
    )
    y = (rng.random((n_rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Sample(pd.DataFrame(X), y, probabilities)


def _normal(width: int, rule: Callable[[Floats], Floats]) -> Rule:
    return lambda rng, n: ((X := rng.normal(size=(n, width))), rule(X.T))


def _uniform(width: int, rule: Callable[[Floats], Floats]) -> Rule:
    return lambda rng, n: ((X := rng.uniform(-1, 1, (n, width))), rule(X.T))


def _clusters(n_classes: int, width: int, spread: float) -> Rule:
    centres = spread * np.random.default_rng(n_classes).normal(size=(n_classes, width))

    def rule(rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
        X = centres[rng.integers(n_classes, size=n)] + rng.normal(size=(n, width))
        return X, X @ centres.T - (centres**2).sum(axis=1) / 2

    return rule


def _coarse(rng: np.random.Generator, n: int) -> tuple[Any, Floats]:
    a, b, c = rng.integers([2, 3, 4], size=(n, 3)).T
    return {"a": a, "b": np.array(list("xyz"))[b], "c": c}, 2.0 * (a == (b == 1)) + 0.6 * c - 2


def _many_levels(rng: np.random.Generator, n: int) -> tuple[Any, Floats]:
    level, x = rng.integers(60, size=n), rng.normal(size=n)
    return {"code": level.astype(str), "x": x}, 2 * np.random.default_rng(0).normal(size=60)[level] + 0.5 * x


def _telling_gaps(rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
    X, is_gap = rng.normal(size=(n, 3)), rng.random(n) < 0.35
    X[is_gap, 0] = np.nan
    return X, 3.0 * is_gap + 0.7 * X[:, 1] - 1


def _amounts(rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
    Z = rng.normal(size=(n, 4))
    return np.exp(2.5 * Z), 2 * (Z[:, 0] - Z[:, 1])


def _wild_values(rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
    Z = rng.normal(size=(n, 4))
    return np.where(rng.random(Z.shape) < 0.01, 999_999_999, Z), 2.5 * Z[:, 0] * Z[:, 1] + Z[:, 2]


TASKS: dict[str, Rule] = {
    "linear": _normal(6, lambda x: x[0] + 0.8 * x[1] - 0.6 * x[2]),
    "smooth": _normal(4, lambda x: 1.5 * np.sin(1.5 * x[0]) + x[1] * x[2] + 0.5 * x[3]),
    "shell": _normal(5, lambda x: 2 * ((x**2).sum(axis=0) - 4.4)),
    "slanted wave": _uniform(4, lambda x: 8 * np.sin(2 * np.pi * (x[0] + x[1]))),
    "fine wave": _uniform(2, lambda x: 8 * np.sin(4 * np.pi * (x[0] + x[1]))),
    "rings": _uniform(2, lambda x: 8 * np.sin(4 * np.pi * np.hypot(x[0], x[1]))),
    "spiral": _uniform(2, lambda x: 8 * np.sin(3 * np.pi * np.hypot(x[0], x[1]) + np.arctan2(x[1], x[0]))),
    "bands": _uniform(4, lambda x: 4 * np.sign(np.sin(4 * np.pi * x[0]))),
    "chessboard": _uniform(
        3, lambda x: 4 * np.sign(np.sin(1.5 * np.pi * (x[0] + 1)) * np.sin(1.5 * np.pi * (x[1] + 1)))
    ),
    "boxes": _uniform(6, lambda x: 6.0 * ((x[0] > 0.2) & (x[1] < 0.5) | (x[2] < -0.6)) - 3),
    "sparse linear": _normal(40, lambda x: 1.5 * (x[0] - x[1])),
    "sparse product": _normal(15, lambda x: 4 * x[0] * x[1]),
    "coarse": _coarse,
    "many levels": _many_levels,
    "telling gaps": _telling_gaps,
    "log-normal amounts": _amounts,
    "wild values": _wild_values,
    "three clear classes": _clusters(3, 4, 1.15),
    "five classes": _clusters(5, 4, 1.0),
    "ten classes": _clusters(10, 6, 1.2),
    "six sectors": _normal(
        4, lambda x: 4 * np.cos(2 * np.arctan2(x[1], x[0])[:, None] - np.arange(6) * np.pi / 3)
    ),
}
