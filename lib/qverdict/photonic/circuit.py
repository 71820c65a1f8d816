"""The two-mode circuit: an encoding from the vacuum, then trained layers.

Both run as the stages of `fusion`: the encoding is two squeezed vacua and one displacing stage.

States are indexed ``[row, n0, n1]``. With all phases factored out into diagonals, every matrix is real,
which makes its products several times faster. The same code runs on NumPy, which needs no compilation,
and on JAX.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from qverdict.arrays import Array, Floats, Integers
from qverdict.checks import check_integer
from qverdict.photonic.arithmetic import (
    compute_phases,
    make_complex,
    multiply_by_real,
    multiply_small_matrices,
)
from qverdict.photonic.fusion import MAGNITUDE_INDICES, PARAMETER_COUNT, fuse_gates
from qverdict.photonic.gates import (
    compute_beam_splitter_eigenvectors,
    compute_displacement,
    compute_squeezed_vacuum,
    compute_squeezer,
)
from qverdict.photonic.layer import LAYER, Gate, Layer, check_layer, list_weight_kinds

MAX_CUTOFF = 64
TILE_AMPLITUDES = 2**15


class Stage(NamedTuple):
    """A stage's factors, in order. The diagonals before, between and after are indexed ``[..., n0, n1]``."""

    before: Array
    eigenphases: Array
    between: Array
    first_gate: Array
    second_gate: Array
    after: Array


def output_state(
    encoding: ArrayLike, layers: ArrayLike, cutoff: int, layer: Sequence[Gate] | None = None
) -> NDArray[np.complex128]:
    """Return the state ``ket[n0, n1]`` after the encoding and the layers. It is not renormalised.

    Parameters
    ----------
    encoding : array of shape (14,), or (rows, 14) for one state each
        S0(0, 1), S1(2, 3), BS(4, 5), R0(6), R1(7), D0(8, 9), D1(10, 11), K0(12), K1(13).
    layers : array of shape (layers, 14) or (layers, 18)
        The weights of each layer's gates in turn. With 18 weights, each S and D has its phase
        after its magnitude; with 14, those phases are zero. A custom ``layer`` has its own widths.
    cutoff : int
        Each mode keeps 0 to ``cutoff - 1`` photons.
    layer : list of gates, optional
        By default BS, R0, R1, S0, S1, BS, R0, R1, D0, D1, K0, K1.

    Returns
    -------
    complex array of shape (cutoff, cutoff), or (rows, cutoff, cutoff)
        Under JAX's ``jit``, ``vmap`` and ``grad``, its precision is the caller's JAX setting.

    Examples
    --------
    A displacement of 1 gives a coherent state, whose photon count is Poisson with mean 1:

    >>> ket = output_state(np.eye(14)[8], np.zeros((1, 14)), cutoff=4)
    >>> (abs(ket[:, 0]) ** 2).round(3).tolist()
    [0.368, 0.368, 0.184, 0.061]
    """
    check_integer("cutoff", cutoff, 2, MAX_CUTOFF)
    parameters = _check_parameters("encoding", encoding)
    weights = _check_parameters("layers", layers)
    if parameters.ndim not in (1, 2) or parameters.shape[-1] != PARAMETER_COUNT or not parameters.size:
        raise ValueError(f"encoding must have shape (14,) or (rows, 14), got {parameters.shape}")
    gates = check_layer(layer)
    widths = sorted({len(list_weight_kinds(gates, with_phases)) for with_phases in (False, True)})
    if weights.ndim != 2 or weights.shape[1] not in widths:
        shapes = " or ".join(f"(layers, {width})" for width in widths)
        raise ValueError(f"layers must have shape {shapes}, got {weights.shape}")
    is_traced = isinstance(parameters, jax.core.Tracer) or isinstance(weights, jax.core.Tracer)
    xp = jax.numpy if is_traced else np
    rows = xp.asarray(parameters).reshape(-1, PARAMETER_COUNT)
    tiles = [rows] if is_traced else split_into_tiles(rows, get_tile_size(cutoff))
    states = [evolve_states(encode_rows(tile, cutoff), xp.asarray(weights), gates) for tile in tiles]
    return xp.concatenate(states).reshape(*parameters.shape[:-1], cutoff, cutoff)


def encode_rows(parameters: Array, cutoff: int) -> Array:
    """Return the state that each row of 14 encoding parameters prepares from the vacuum."""
    xp = parameters.__array_namespace__()
    squeezings = parameters[:, 0:4:2].T
    first, second = xp.unstack(compute_squeezed_vacuum(squeezings, cutoff))
    stage = _build_stage(parameters, compute_displacement(_get_magnitudes(parameters), cutoff))
    return _apply_stage(first[:, :, None] * second[:, None, :], stage, is_even=True)


def evolve_states(states: Array, layers: Array, gates: Layer = LAYER) -> Array:
    """Apply one layer of ``gates`` to the states for each row of weights in ``layers``."""
    cutoff = states.shape[-1]
    if len(states) <= 2 * cutoff**2:
        return _apply_layers(states, layers, gates, transposed=False)
    # With this many rows it is cheaper to apply the layers once to each basis state.
    return compute_amplitudes(states, layers, np.arange(cutoff**2), gates).reshape(states.shape)


def compute_amplitudes(states: Array, layers: Array, outcomes: Integers, gates: Layer = LAYER) -> Array:
    """Return the output states' entries at the flat indices ``outcomes``, indexed ``[row, outcome]``.

    The layers are the same for every row, so they are applied to the outcomes' bras, and no output state
    is formed.
    """
    xp = states.__array_namespace__()
    cutoff = states.shape[-1]
    bras = xp.asarray(outcomes[:, None] == np.arange(cutoff**2), dtype=complex)
    bras = _apply_layers(bras.reshape(-1, cutoff, cutoff), layers, gates, transposed=True)
    return states.reshape(-1, cutoff**2) @ bras.reshape(-1, cutoff**2).T


def get_tile_size(cutoff: int) -> int:
    """Return the number of rows whose states fit the processor's cache."""
    return max(64, TILE_AMPLITUDES // cutoff**2)


def split_into_tiles(rows: Array, tile_size: int) -> Iterator[Array]:
    """Yield consecutive slices of ``tile_size`` rows."""
    return (rows[start : start + tile_size] for start in range(0, len(rows), tile_size))


def _check_parameters(name: str, parameters: ArrayLike) -> Array:
    if isinstance(parameters, jax.core.Tracer):
        return parameters
    if np.iscomplexobj(parameters) or not np.isfinite(np.asarray(parameters, dtype=np.float64)).all():
        raise ValueError(f"{name} must hold finite real numbers")
    return np.asarray(parameters, dtype=np.float64)


def _apply_layers(states: Array, layers: Array, gates: Layer, transposed: bool) -> Array:
    if not len(layers):
        return states
    xp = states.__array_namespace__()
    cutoff = states.shape[-1]
    layer_count, layer_width = layers.shape
    fused = fuse_gates(gates, with_phases=layer_width == len(list_weight_kinds(gates)))
    parameters = (layers @ fused.parameter_map.reshape(layer_width, -1)).reshape(-1, PARAMETER_COUNT)
    is_squeezer = np.tile(fused.is_squeezer.T, layer_count)[..., None, None]
    magnitudes = _get_magnitudes(parameters)
    squeezers = compute_squeezer(magnitudes, cutoff)
    displacements = compute_displacement(magnitudes, cutoff)
    stacked_stages = _build_stage(parameters, xp.where(is_squeezer, squeezers, displacements))
    if xp is not np:

        def scan_stage(states: Array, stage: Stage) -> tuple[Array, None]:
            return _apply_stage(states, stage, transposed), None

        return jax.lax.scan(scan_stage, states, stacked_stages, reverse=transposed)[0]
    stages = [Stage(*factors) for factors in zip(*stacked_stages, strict=True)]
    for stage in reversed(stages) if transposed else stages:
        states = _apply_stage(states, stage, transposed)
    return states


def _get_magnitudes(parameters: Array) -> Array:
    """Return each stage's squeezing or displacement, indexed ``[mode, stage]``."""
    return parameters.__array_namespace__().stack([parameters[:, index] for index in MAGNITUDE_INDICES])


def _build_stage(parameters: Array, gate_matrices: Array) -> Stage:
    xp = parameters.__array_namespace__()
    cutoff = gate_matrices.shape[-1]
    coefficients, offsets = _build_angle_map(cutoff)
    phases = compute_phases(parameters @ coefficients + offsets)
    # The first six blocks of columns are those of mode 0 and mode 1 in each of the three diagonals.
    *blocks, eigenphases = xp.split(phases, np.arange(1, 7) * cutoff, axis=1)
    before, between, after = (blocks[k][:, :, None] * blocks[k + 1][:, None, :] for k in (0, 2, 4))
    first_gate, second_gate = xp.unstack(gate_matrices)
    return Stage(before, eigenphases, between, first_gate, second_gate, after)


def _apply_stage(states: Array, stage: Stage, transposed: bool = False, is_even: bool = False) -> Array:
    if transposed:
        states = _apply_mode_gates(states * stage.after, stage.first_gate.mT, stage.second_gate.mT)
        return _apply_beam_splitter(states * stage.between, stage.eigenphases) * stage.before
    states = _apply_beam_splitter(states * stage.before, stage.eigenphases, is_even) * stage.between
    return _apply_mode_gates(states, stage.first_gate, stage.second_gate) * stage.after


def _apply_mode_gates(states: Array, first_gate: Array, second_gate: Array) -> Array:
    """Apply a real matrix to each mode."""
    parts = states.__array_namespace__().stack([states.real, states.imag], axis=1)
    parts = multiply_small_matrices(first_gate[..., None, :, :], parts)
    parts = multiply_small_matrices(parts, second_gate.mT[..., None, :, :])
    return make_complex(parts[:, 0], parts[:, 1])


def _apply_beam_splitter(states: Array, eigenphases: Array, is_even: bool = False) -> Array:
    """Multiply the beam splitter's k-th eigenvector, at each total photon number, by ``eigenphases[..., k]``.

    With ``is_even``, each mode must hold an even number of photons, and the odd entries are skipped.
    """
    xp = states.__array_namespace__()
    row_count, cutoff, _ = states.shape
    occupied = slice(None, None, 2 if is_even else 1)
    eigenvectors = compute_beam_splitter_eigenvectors(cutoff)[occupied]
    # Padding each matrix row to 2 * cutoff, and reshaping it one shorter, turns [n0, n1] into [n0, total].
    padded = xp.pad(states, ((0, 0), (0, 0), (0, cutoff))).reshape(row_count, -1)
    sheared = padded[:, :-cutoff].reshape(row_count, cutoff, -1)
    by_total = sheared[:, occupied, occupied].transpose(2, 0, 1)
    in_eigenbasis = multiply_by_real(by_total, eigenvectors.mT[:, occupied])
    by_total = multiply_by_real(in_eigenbasis * eigenphases, eigenvectors)
    if is_even:  # Insert zeros for the odd totals.
        interleaved = xp.pad(by_total[:, None], ((0, 0), (0, 1), (0, 0), (0, 0)))
        by_total = interleaved.reshape(-1, row_count, cutoff)[:-1]
    padded = xp.pad(by_total.transpose(1, 2, 0).reshape(row_count, -1), ((0, 0), (0, cutoff)))
    return padded.reshape(row_count, cutoff, -1)[..., :cutoff]


@lru_cache(maxsize=8)
def _build_angle_map(cutoff: int) -> tuple[Floats, Floats]:
    """Return the coefficients and offsets of the affine map from a stage's parameters to all its angles.

    It follows from S(r, f) = R(f/2) S(r) R(-f/2), D(r, f) = R(f) D(r) R(-f) and
    BS(t, f) = R1(f - pi/2) exp(i t (a0† a1 + a0 a1†)) R1(pi/2 - f).
    """
    # Each name is the unit vector of one parameter: s0 is the phase of the gate S0, and so on.
    _, s0, _, s1, theta, phi, r0, r1, _, d0, _, d1, k0, k1, constant = np.eye(PARAMETER_COUNT + 1)[..., None]
    n = np.arange(cutoff)
    shifted_phi = phi - constant * np.pi / 2
    before = [(s0 / 2 - theta) * n, (s1 / 2 - theta - shifted_phi) * n]
    between = [(r0 - d0) * n, (r1 - d1 + shifted_phi) * n]
    after = [d0 * n + k0 * n**2, d1 * n + k1 * n**2]
    table = np.hstack([*before, *between, *after, 2 * theta * np.arange(2 * cutoff - 1)])
    return table[:-1], table[-1]
