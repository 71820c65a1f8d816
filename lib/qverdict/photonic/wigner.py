"""The Wigner function of one mode of a two-mode state."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qverdict.arrays import Floats
from qverdict.checks import check_choice
from qverdict.photonic.circuit import MAX_CUTOFF
from qverdict.photonic.gates import compute_displacement


def wigner(ket: ArrayLike, mode: int, x: ArrayLike, p: ArrayLike) -> Floats:
    """Return ``W[i, j]`` at momentum ``p[i]`` and position ``x[j]``, with the other mode traced out.

    With hbar = 2, ``W = tr(rho D(x + i p) (-1)^n) / (2 pi)``. It integrates to the ket's squared norm.

    A single photon is negative at the origin:

    >>> one_photon = [[0, 0], [1, 0]]
    >>> (2 * np.pi * wigner(one_photon, mode=0, x=[0.0], p=[0.0])).round(6).tolist()
    [[-1.0]]
    """
    check_choice("mode", mode, (0, 1))
    state = np.asarray(ket, dtype=np.complex128)
    if state.ndim != 2 or not 2 <= state.shape[0] == state.shape[1] <= MAX_CUTOFF:
        raise ValueError(f"ket must have shape (cutoff, cutoff), from 2 to {MAX_CUTOFF}, got {state.shape}")
    if mode == 1:
        state = state.T
    photon_numbers = np.arange(len(state))
    parity_weighted_density = state.conj() @ state.T * (-1.0) ** photon_numbers / (2 * np.pi)

    def evaluate_points(points: NDArray[np.complex128]) -> Floats:
        phases = np.exp(1j * np.angle(points)[:, None] * photon_numbers)
        terms = compute_displacement(abs(points), len(state)) * parity_weighted_density
        return np.einsum("jm,jmn,jn->j", phases, terms, phases.conj()).real

    return np.array([evaluate_points(np.ravel(x) + 1j * momentum) for momentum in np.ravel(p)])
