"""The two circuits that measure a fidelity, and how each one's outcome relates to it.

Both are read the same way: count the shots in which every measured bit is 0.
"""

from qverdict.arrays import Array

OVERLAP_TESTS = ("inversion", "swap")
"""The compute-uncompute test measures all of its n qubits, and the swap test one of its 2n + 1."""


def compute_zero_probability(fidelity: Array, test: str) -> Array:
    """Return the probability that every measured bit reads 0."""
    return fidelity if test == "inversion" else (1 + fidelity) / 2


def estimate_fidelity(zero_frequency: Array, test: str) -> Array:
    """Invert :func:`compute_zero_probability`. The unbiased estimate of a swap test can be negative."""
    return zero_frequency if test == "inversion" else 2 * zero_frequency - 1
