"""Batches of rows for stochastic training, and the learning rates of its steps."""

import math
from collections.abc import Iterator

import numpy as np

from qverdict.arrays import Floats, Integers

STEPS_PER_CALL = 100
"""Compiled code takes this many batches at a time."""


def generate_batches(
    codes: Integers, max_ratio: float, batch_size: int, rng: np.random.RandomState | np.random.Generator
) -> Iterator[Integers]:
    """Yield row indices for `STEPS_PER_CALL` batches at a time, from consecutive shuffled epochs.

    An epoch holds :func:`count_epoch_rows` rows of each class, and repeats a row only when it has no others.
    """
    counts = count_epoch_rows(codes, max_ratio)
    class_rows = [np.flatnonzero(codes == code) for code in range(len(counts))]
    indices = [np.arange(n) % len(rows) for rows, n in zip(class_rows, counts, strict=True)]
    pending = np.empty(0, dtype=np.intp)
    row_count = STEPS_PER_CALL * batch_size
    while True:
        epochs = [pending]
        for _ in range(math.ceil((row_count - len(pending)) / counts.sum())):
            sampled = [rng.permutation(rows)[index] for rows, index in zip(class_rows, indices, strict=True)]
            epochs.append(rng.permutation(np.concatenate(sampled)))
        ready, pending = np.split(np.concatenate(epochs) if len(epochs) > 1 else pending, [row_count])
        yield ready.reshape(STEPS_PER_CALL, batch_size)


def count_epoch_rows(codes: Integers, max_ratio: float) -> Integers:
    """Return each class's rows in an epoch, oversampled to within ``max_ratio`` of the majority class.

    >>> count_epoch_rows(np.repeat([0, 1], [800, 3]), max_ratio=8).tolist()
    [800, 100]
    """
    counts = np.bincount(codes)
    return np.maximum(counts, int(counts.max() / max_ratio))


def make_cosine_schedule(learning_rate: float, n_steps: int) -> Floats:
    """Return the learning rate of each step, with cosine decay to zero."""
    return learning_rate * ((1 + np.cos(np.pi * np.arange(n_steps) / n_steps)) / 2)
