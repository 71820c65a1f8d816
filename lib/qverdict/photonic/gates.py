"""Exact Fock-space blocks of the squeezer and the displacement, and the beam splitter's eigenvectors.

Each gate is the top-left block of its infinite matrix. At phase zero the one-mode gates are real, and
every entry is a polynomial of known degree, so a gate is one product of a short basis with a constant
table. The bases are bounded (harmonics, or interpolation at Hermite nodes) because plain powers suffer
catastrophic cancellation at high cutoffs. `circuit` applies the gates' phases, as rotations around them.

The functions take NumPy or JAX arrays of parameters, and add the gate's axes after theirs.
"""

from functools import lru_cache

import jax
import numpy as np
from scipy import special

from qverdict.arrays import Array, Floats

# Beyond this amplitude exp(-r^2 / 2) is zero in float64, while its polynomial factor is still finite.
_VANISHING_DISPLACEMENT = 40.0
# Likewise for sqrt(sech r), to working precision, while cosh r is still finite.
_VANISHING_SQUEEZING = 100.0


def compute_squeezer(r: Array, cutoff: int) -> Array:
    """Return ``<m|exp(r (a^2 - a†^2) / 2)|n>``, indexed ``[..., m, n]``."""
    xp = r.__array_namespace__()
    r = xp.clip(r, -_VANISHING_SQUEEZING, _VANISHING_SQUEEZING)
    basis = _evaluate_harmonics(xp.arctan(xp.sinh(r)), cutoff - 1) / xp.sqrt(xp.cosh(r))[..., None]
    return _combine_basis(basis, _build_squeezer_table(cutoff))


def compute_squeezed_vacuum(r: Array, cutoff: int) -> Array:
    """Return the squeezer's first column, indexed ``[..., m]``."""
    xp = r.__array_namespace__()
    r = xp.clip(r, -_VANISHING_SQUEEZING, _VANISHING_SQUEEZING)[..., None]
    pairs, is_odd = np.divmod(np.arange(cutoff), 2)
    coefficients = (1 - is_odd) * np.sqrt(special.comb(2 * pairs, pairs)) * (-0.5) ** pairs
    return coefficients * xp.tanh(r) ** pairs / xp.sqrt(xp.cosh(r))


def compute_displacement(r: Array, cutoff: int) -> Array:
    """Return ``<m|exp(r (a† - a))|n>``, indexed ``[..., m, n]``."""
    if isinstance(r, np.ndarray):
        return _interpolate_displacement(r, cutoff)
    return _differentiable_displacement(r, cutoff)


@lru_cache(maxsize=8)
def compute_beam_splitter_eigenvectors(cutoff: int) -> Floats:
    """Return the eigenvectors of ``a0† a1 + a0 a1†``, indexed ``[total, k, n0]``.

    The eigenvalue is ``2 k - total``. Each total photon number's subspace is diagonalised before truncation.
    """
    vectors = np.zeros((2 * cutoff - 1, 2 * cutoff - 1, cutoff))
    for total in range(2 * cutoff - 1):
        n0 = np.arange(1, total + 1)
        coupling = np.diag(np.sqrt(n0 * (total + 1 - n0)), 1)
        kept = slice(max(0, total - cutoff + 1), min(total + 1, cutoff))
        vectors[total, : total + 1, kept] = np.linalg.eigh(coupling + coupling.T)[1][kept].T
    return vectors


def _interpolate_displacement(r: Array, cutoff: int) -> Array:
    nodes, values, _ = _build_displacement_tables(cutoff)
    return _combine_basis(_evaluate_cardinal_functions(r, nodes), values)


_differentiable_displacement = jax.custom_jvp(_interpolate_displacement, nondiff_argnums=(1,))


@_differentiable_displacement.defjvp
def _differentiate_displacement(
    cutoff: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    nodes, values, derivatives = _build_displacement_tables(cutoff)
    basis = _evaluate_cardinal_functions(primals[0], nodes)
    return _combine_basis(basis, values), _combine_basis(basis, derivatives) * tangents[0][..., None, None]


def _combine_basis(basis: Array, table: Floats) -> Array:
    entries = basis.reshape(-1, len(table)) @ table.reshape(len(table), -1)
    return entries.reshape(*basis.shape[:-1], *table.shape[1:])


def _evaluate_harmonics(angle: Array, degree: int) -> Array:
    xp = angle.__array_namespace__()
    harmonics = xp.exp(1j * angle[..., None] * np.arange(degree + 1))
    return xp.concatenate([harmonics.real, harmonics.imag[..., 1:]], axis=-1)


def _evaluate_cardinal_functions(r: Array, nodes: Floats) -> Array:
    """Return, for each node, the Gaussian times a polynomial that is 1 there and 0 at the others."""
    xp = r.__array_namespace__()
    r = xp.clip(r, -_VANISHING_DISPLACEMENT, _VANISHING_DISPLACEMENT)[..., None]
    weights = np.exp(nodes**2 / 2) / np.prod(nodes[:, None] - nodes + np.eye(len(nodes)), axis=1)
    differences = xp.where(r == nodes, 1e-30, r - nodes)
    return xp.prod(differences, axis=-1, keepdims=True) * xp.exp(-(r**2) / 2) / differences * weights


@lru_cache(maxsize=8)
def _build_squeezer_table(cutoff: int) -> Floats:
    """Entries are sqrt(sech r) times a Legendre function of u, where sin u = tanh r."""
    m, n = np.indices((cutoff, cutoff))
    degree = (m + n) // 2
    order = abs(m - n) // 2
    u = np.linspace(-np.pi, np.pi, 2 * cutoff - 1, endpoint=False)[:, None, None]
    legendre = special.sph_legendre_p(degree, order, abs(u))[0] * np.sqrt(4 * np.pi / (2 * degree + 1))
    entries = ((m + n) % 2 == 0) * np.sign(u * (m - n)) ** order * legendre
    return _combine_basis(np.linalg.inv(_evaluate_harmonics(u.ravel(), cutoff - 1)), entries)


@lru_cache(maxsize=8)
def _build_displacement_tables(cutoff: int) -> tuple[Floats, Floats, Floats]:
    """Return enough nodes for exact interpolation, and the entries and their derivatives at the nodes."""
    nodes = special.roots_hermite(2 * cutoff)[0]
    r = nodes[:, None, None]
    m, n = np.indices((cutoff + 1, cutoff))
    degree = np.minimum(m, n)
    order = abs(m - n)
    prefactor = np.exp((special.gammaln(degree + 1) - special.gammaln(degree + order + 1) - r**2) / 2)
    values = prefactor * (np.sign(m - n) * r) ** order * special.eval_genlaguerre(degree, order, r**2)
    lowering = np.diag(np.sqrt(np.arange(1, cutoff + 1)), 1)
    return nodes, values[:, :-1].copy(), (lowering.T - lowering)[:-1] @ values
