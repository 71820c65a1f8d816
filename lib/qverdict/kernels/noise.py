"""Depolarising noise, its mitigation, and the projection of a measured Gram matrix onto the PSD cone."""

import numpy as np

from qverdict.arrays import Floats


def depolarize(probability: Floats, noise: float, n_bits: int) -> Floats:
    """Return an outcome's probability if a fraction ``noise`` of the shots give ``n_bits`` random bits.

    >>> depolarize(np.array([0.0, 1.0]), noise=0.2, n_bits=2)
    array([0.05, 0.85])
    """
    return (1 - noise) * probability + noise * 0.5**n_bits


def mitigate_depolarization(frequencies: Floats, diagonal: Floats, n_bits: int) -> Floats:
    """Invert :func:`depolarize`, at the noise rate that the mean of the measured ``diagonal`` implies.

    Without noise, a row's test against itself always gives the all-zero outcome. This is the "average"
    method of Hubregtsen et al. (arXiv:2105.02276), which suits circuits that differ only in their angles.

    >>> mitigate_depolarization(np.array([0.05, 0.45]), diagonal=np.array([0.85]), n_bits=2).round(3)
    array([0. , 0.5])
    """
    uniform_probability = 0.5**n_bits
    diagonal_mean = diagonal.mean()
    if diagonal_mean <= uniform_probability:
        raise ValueError(
            f"the noise cannot be mitigated: the diagonal's all-zero frequency is {diagonal_mean:.3g}, "
            f"and random bits would give {uniform_probability:.3g}; use a shallower circuit or more shots"
        )
    gain = (1 - uniform_probability) / (diagonal_mean - uniform_probability)
    return uniform_probability + (frequencies - uniform_probability) * gain


def project_to_psd(K: Floats) -> Floats:
    """Return the positive semi-definite matrix nearest to the symmetric ``K``, in the Frobenius norm.

    The exact kernel lies in that convex set, so the projection never increases the distance from it.

    >>> project_to_psd(np.array([[1.0, 2.0], [2.0, 1.0]])).round(3)
    array([[1.5, 1.5],
           [1.5, 1.5]])
    """
    eigenvalues, eigenvectors = np.linalg.eigh(K)
    is_positive = eigenvalues > 0
    factor = eigenvectors[:, is_positive] * np.sqrt(eigenvalues[is_positive])
    return factor @ factor.T
