"""Finite shots: sampling, the variance of an estimate, and the number of shots that a kernel needs."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.checks import check_choice, check_positive
from qverdict.circuits.overlap import OVERLAP_TESTS


def make_seeded_generator(*arrays: ArrayLike) -> np.random.Generator:
    """Return a random number generator that is seeded by a hash of the contents of ``arrays``."""
    digest = hashlib.blake2b(b"".join(np.asarray(array).tobytes() for array in arrays), digest_size=16)
    return np.random.default_rng(int.from_bytes(digest.digest()))


def sample_frequencies(probabilities: Floats, shots: int, rng: np.random.Generator) -> Floats:
    """Return the frequency of an outcome in ``shots`` runs, for each circuit's probability of it."""
    # A probability of exactly 0 consumes no random number, so rounding would shift every later sample.
    return rng.binomial(shots, probabilities.clip(1e-300, 1)) / shots


def sample_symmetric_frequencies(matrix: Floats, shots: int, rng: np.random.Generator) -> None:
    """Replace a symmetric matrix of probabilities by frequencies, with one sample for each pair of rows."""
    for row in range(len(matrix)):
        matrix[row, row:] = matrix[row:, row] = sample_frequencies(matrix[row, row:], shots, rng)


def compute_shot_variance(fidelity: ArrayLike, test: str = "inversion") -> Floats:
    """Return the variance of one shot's estimate: F (1 - F) for the inversion test, 1 - F^2 for swap.

    >>> compute_shot_variance([0, 0.5, 1]), compute_shot_variance([0, 0.5, 1], "swap")
    (array([0.  , 0.25, 0.  ]), array([1.  , 0.75, 0.  ]))
    """
    check_choice("test", test, OVERLAP_TESTS)
    F = np.asarray(fidelity, dtype=np.float64).clip(0, 1)
    return (1 - F) * (F if test == "inversion" else 1 + F)


def shots_needed(K: ArrayLike, test: str = "inversion", precision: float = 0.1) -> float:
    """Return the shots at which the median entry's standard error is ``precision`` times the entries' IQR.

    The interquartile range (IQR) is that of the off-diagonal entries of the exact Gram matrix ``K``. Their
    variance would be dominated by the few close pairs of a concentrated kernel.

    >>> shots_needed([[1, 0.25, 0.5], [0.25, 1, 0.75], [0.5, 0.75, 1]], precision=0.125)
    192.0
    """
    check_positive("precision", precision)
    gram = np.asarray(K, dtype=np.float64)
    if gram.ndim != 2 or not 3 <= len(gram) == gram.shape[1]:
        raise ValueError(f"K must be a square matrix of at least 3 rows, got shape {gram.shape}")
    entries = gram[np.triu_indices(len(gram), 1)]
    lower_quartile, upper_quartile = np.quantile(entries, [0.25, 0.75])
    target_error = precision * (upper_quartile - lower_quartile)
    if target_error == 0:
        return np.inf
    return max(1.0, float(np.ceil(np.median(compute_shot_variance(entries, test)) / target_error**2)))
