import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import expm
from scipy.sparse import csr_array, kron
from scipy.sparse.linalg import expm_multiply
from scipy.stats import poisson

from qverdict.photonic import (
    LAYER,
    BeamSplitter,
    Displacement,
    Kerr,
    Rotation,
    Squeezer,
    output_state,
    wigner,
)
from qverdict.photonic.arithmetic import COMPILER_OPTIONS, compute_phases
from qverdict.photonic.circuit import MAX_CUTOFF, compute_amplitudes, encode_rows, evolve_states
from qverdict.photonic.fusion import fuse_gates
from qverdict.photonic.gates import compute_displacement, compute_squeezed_vacuum, compute_squeezer
from qverdict.photonic.network import compute_x_quadratures

REFERENCE = json.loads(Path(__file__).with_name("fock_reference.json").read_text())
# The indices of a gate's parameters in an 18-weight layer, for mode 0 and for mode 1.
PARAMETER_INDICES = {
    "BSgate": ([0, 1], [8, 9]),
    "Rgate": ([2], [11]),
    "Sgate": ([4, 5], [6, 7]),
    "Dgate": ([12, 13], [14, 15]),
    "Kgate": ([16], [17]),
}


def as_complex(pairs):
    return np.array(pairs) @ [1, 1j]


def make_lowering_operator(size):
    return np.diag(np.sqrt(np.arange(1.0, size)), 1)


def compute_reference_state(encoding, layers, cutoff, size=70):
    """Exponentiate each generator in a much larger space, and truncate the state after each gate."""
    a, n = make_lowering_operator(size), np.arange(cutoff)
    coupling = kron(
        csr_array(make_lowering_operator(2 * cutoff)), make_lowering_operator(2 * cutoff).T, format="csr"
    )

    def S(r, phi):
        return expm(r * (np.exp(-1j * phi) * a @ a - np.exp(1j * phi) * a.T @ a.T) / 2)[:cutoff, :cutoff]

    def D(r, phi):
        return expm(r * (np.exp(1j * phi) * a.T - np.exp(-1j * phi) * a))[:cutoff, :cutoff]

    def BS(ket, theta, phi):
        generator = theta * (np.exp(1j * phi) * coupling - np.exp(-1j * phi) * coupling.T)
        wide = expm_multiply(generator, np.pad(ket, (0, cutoff)).ravel().astype(complex))
        return wide.reshape(2 * cutoff, -1)[:cutoff, :cutoff]

    def apply_stage(ket, v, gate, kerr):
        ket = BS(ket, *v[:2]) * np.outer(np.exp(1j * v[2] * n), np.exp(1j * v[3] * n))
        return gate(*v[4:6]) @ ket @ gate(*v[6:8]).T * np.outer(*np.exp(1j * np.outer(kerr, n**2)))

    ket = apply_stage(
        np.outer(S(*encoding[:2])[:, 0], S(*encoding[2:4])[:, 0]), encoding[4:], D, encoding[12:]
    )
    for v in layers:
        ket = apply_stage(apply_stage(ket, v, S, [0, 0]), v[8:], D, v[16:])
    return ket


def apply_gates_separately(ket, gates, weights, size=70):
    """Apply each gate alone, as the exponential of its generator, and truncate the state after it."""
    cutoff, weights, a = len(ket), iter(weights), make_lowering_operator(size)
    for gate in gates:
        value = next(weights)
        if isinstance(gate, BeamSplitter):
            ladder = make_lowering_operator(2 * cutoff)
            coupling = kron(csr_array(ladder), ladder.T, format="csr") * value * np.exp(1j * next(weights))
            wide = np.pad(ket.transpose(gate.modes), (0, cutoff)).astype(complex)
            wide = expm_multiply(coupling - coupling.conj().T, wide.ravel()).reshape(wide.shape)
            ket = wide[:cutoff, :cutoff].transpose(gate.modes)
            continue
        if isinstance(gate, Squeezer):
            half = value * np.exp(-1j * next(weights)) * a @ a / 2
        elif isinstance(gate, Displacement):
            half = value * np.exp(1j * next(weights)) * a.T
        else:
            half = 0.5j * value * np.diag(np.arange(size) ** (2 if isinstance(gate, Kerr) else 1))
        matrix = expm(half - half.conj().T)[:cutoff, :cutoff]
        ket = ket @ matrix.T if gate.mode else matrix @ ket
    return ket


def draw_layer(seed):
    kinds = [BeamSplitter(0, 1), BeamSplitter(1, 0)]
    kinds += [gate(mode) for gate in (Rotation, Squeezer, Displacement, Kerr) for mode in (0, 1)]
    return [kinds[k] for k in np.random.default_rng(seed).integers(len(kinds), size=1 + 2 * seed)]


@pytest.mark.parametrize("layer", [LAYER, LAYER[::-1], *map(draw_layer, range(10))])
def test_any_list_of_gates_equals_its_gates_applied_one_by_one(layer):
    rng = np.random.default_rng(0)
    encoding = rng.uniform(-0.5, 0.5, 14)
    weights = rng.uniform(-0.5, 0.5, (2, sum(len(gate.weights) for gate in layer)))
    expected = apply_gates_separately(
        compute_reference_state(encoding, [], 5), [*layer, *layer], weights.ravel()
    )
    np.testing.assert_allclose(output_state(encoding, weights, 5, layer), expected, rtol=0, atol=1e-12)
    pulled_back = compute_amplitudes(encode_rows(encoding[None], 5), weights, np.arange(25), tuple(layer))
    np.testing.assert_allclose(pulled_back[0], expected.ravel(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("cutoff", [4, 13])
def test_custom_layer_gradient_equals_finite_differences(cutoff):
    layer, rng = [Kerr(1), Squeezer(0), Displacement(1), BeamSplitter(1, 0)], np.random.default_rng(0)
    encoding, weights = rng.uniform(-0.5, 0.5, 14), rng.uniform(-0.5, 0.5, 7)
    start, probe = compute_reference_state(encoding, [], cutoff), rng.normal(size=(cutoff, cutoff))

    def compute_fused_loss(weights):
        return (probe * output_state(encoding, weights[None], cutoff, layer)).real.sum()

    def compute_reference_loss(weights):
        return (probe * apply_gates_separately(start, layer, weights)).real.sum()

    with jax.enable_x64(True):
        actual = np.asarray(jax.jit(jax.grad(compute_fused_loss), compiler_options=COMPILER_OPTIONS)(weights))
    differences = [
        (compute_reference_loss(weights + h) - compute_reference_loss(weights - h)) / 2e-6
        for h in 1e-6 * np.eye(7)
    ]
    np.testing.assert_allclose(actual, differences, rtol=0, atol=1e-7)


def test_default_layer_fuses_into_two_stages():
    assert fuse_gates(LAYER).is_squeezer.tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize(
    ("gate", "modes", "message"),
    [(Kerr, [2], "at most 1, got 2"), (Rotation, [0.3], "whole number"), (BeamSplitter, [1, 1], "1 twice")],
)
def test_invalid_modes_are_rejected(gate, modes, message):
    with pytest.raises(ValueError, match=message):
        gate(*modes)


def test_compiled_phases_are_as_exact_as_their_angles():
    angles = np.append(np.linspace(-7, 7, 991), np.pi * np.arange(-4, 5)).reshape(-1, 10)
    with jax.enable_x64(True):
        for scale in (1, 1000):
            actual = np.asarray(jax.jit(compute_phases)(scale * angles))
            np.testing.assert_allclose(actual, np.exp(1j * scale * angles), rtol=0, atol=3e-15 * scale)


@pytest.mark.parametrize("case", REFERENCE["gates"], ids=lambda case: f"{case['gate']}-{case['cutoff']}")
def test_gates_match_strawberry_fields(case):
    cutoff, matrix = case["cutoff"], as_complex(case["matrix"])
    basis = np.eye(cutoff**2, dtype=complex).reshape(-1, cutoff, cutoff)
    for mode, indices in enumerate(PARAMETER_INDICES[case["gate"]]):
        layer = np.zeros((1, 18))
        layer[0, indices] = case["params"]
        factors = (matrix, np.eye(cutoff))[:: -1 if mode else 1]
        expected = matrix.reshape(cutoff**2, -1) if matrix.ndim == 4 else np.kron(*factors)
        np.testing.assert_allclose(
            evolve_states(basis, layer).reshape(cutoff**2, -1).T, expected, rtol=0, atol=1e-10
        )


@pytest.mark.parametrize("case", REFERENCE["circuits"], ids=lambda case: case["id"])
def test_circuits_match_strawberry_fields(case):
    cutoff, layers = case["cutoff"], np.array(case["layers"])
    ket = output_state(case["encoding"], layers, cutoff)
    photons = compute_amplitudes(
        encode_rows(np.array([case["encoding"]]), cutoff), layers, np.array([cutoff, 1])
    )
    for actual, expected in [
        (ket, as_complex(case["ket"])),
        ((abs(ket) ** 2).sum(), case["norm_squared"]),
        (abs(photons[0]) ** 2, [case["p10"], case["p01"]]),
        (compute_x_quadratures(ket[None])[0], case["x_sf"]),
        (compute_x_quadratures(ket[None])[0], case["x_pennylane_sf"]),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)


def test_gradient_matches_strawberry_fields_and_holds_at_zero():
    case = REFERENCE["gradient"]
    encoding, layers, cutoff = np.array(case["encoding"]), np.array(case["layers"]), case["cutoff"]

    def project_state(flat, probe):
        return (probe * output_state(flat[:14], flat[14:].reshape(4, 14), cutoff)).real.sum()

    flat, probe = np.append(encoding, layers), np.zeros((cutoff, cutoff), dtype=complex)
    probe[1, 0] = 2 * output_state(encoding, layers, cutoff)[1, 0].conj()  # d|z|^2 = Re(2 conj(z) dz)
    random_probe = np.random.default_rng(0).normal(size=(cutoff, cutoff, 2)) @ [1, 1j]
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(project_state), compiler_options=COMPILER_OPTIONS)
        actual, at_zero = np.asarray(gradient(flat, probe)), np.asarray(gradient(0 * flat, random_probe))
    np.testing.assert_allclose(actual, np.append(case["d_encoding"], case["d_layers"]), rtol=0, atol=1e-7)
    differences = [
        (project_state(h, random_probe) - project_state(-h, random_probe)) / 2e-6
        for h in 1e-6 * np.eye(len(flat))
    ]
    assert abs(at_zero).max() > 0.1
    np.testing.assert_allclose(at_zero, differences, rtol=0, atol=1e-7)


@pytest.mark.parametrize("cutoff", [2, 3, 7, 12])
def test_layers_with_phases_match_exponentiated_generators(cutoff):
    rng = np.random.default_rng(cutoff)
    encoding, layers = rng.uniform(-0.5, 0.5, 14), rng.uniform(-0.5, 0.5, (2, 18))
    expected = compute_reference_state(encoding, layers, cutoff)
    np.testing.assert_allclose(output_state(encoding, layers, cutoff), expected, rtol=0, atol=1e-10)


def test_layer_of_14_weights_equals_layer_of_18_with_zero_phases():
    rng = np.random.default_rng(0)
    encoding, short, long = rng.normal(size=14), rng.normal(size=(3, 14)), np.zeros((3, 18))
    long[:, np.setdiff1d(range(18), [5, 7, 13, 15])] = short
    np.testing.assert_allclose(output_state(encoding, short, 5), output_state(encoding, long, 5), atol=1e-14)


@pytest.mark.parametrize("cutoff", [20, 41, MAX_CUTOFF])
def test_gates_stay_exact_at_high_cutoffs(cutoff):
    a = make_lowering_operator(420)
    for r, gate, generator in [
        (-0.6, compute_squeezer, (a @ a - a.T @ a.T) / 2),
        (0.2, compute_displacement, a.T - a),
        (-5.0, compute_displacement, a.T - a),
    ]:
        expected = expm(r * generator)[:cutoff, :cutoff]
        np.testing.assert_allclose(gate(np.array(r), cutoff), expected, rtol=0, atol=1e-11)
    r = np.array([-2.0, 0.0, 0.7])
    np.testing.assert_allclose(
        compute_squeezed_vacuum(r, cutoff), compute_squeezer(r, cutoff)[..., 0], rtol=0, atol=1e-12
    )


def test_a_beam_splitter_divides_a_bright_beam_into_two_poisson_beams():
    ket = output_state(3 * np.eye(14)[8], 0.6 * np.eye(14)[:1], MAX_CUTOFF)
    counts = [poisson.pmf(np.arange(MAX_CUTOFF), 9 * factor**2) for factor in (np.cos(0.6), np.sin(0.6))]
    np.testing.assert_allclose(abs(ket) ** 2, np.outer(*counts), rtol=0, atol=1e-12)


@pytest.mark.parametrize("cutoff", [2, MAX_CUTOFF])
def test_huge_parameters_give_a_zero_state_without_overflow(cutoff):
    assert abs(output_state(np.full(14, 1e6), np.full((1, 18), -1e6), cutoff)).max() < 1e-20


def test_many_rows_equal_single_rows():
    rng = np.random.default_rng(0)
    rows, layers = rng.normal(size=(30, 14)) / 2, rng.normal(size=(2, 18)) / 2
    singly = [output_state(row, layers, 3) for row in rows]
    np.testing.assert_allclose(output_state(rows, layers, 3), singly, rtol=0, atol=1e-14)


def test_output_state_supports_jit_and_vmap():
    rng = np.random.default_rng(0)
    rows, layers = rng.normal(size=(3, 14)) / 2, rng.normal(size=(1, 18)) / 2
    with jax.enable_x64(True):
        mapped = jax.jit(
            jax.vmap(lambda row: output_state(row, layers, 5)), compiler_options=COMPILER_OPTIONS
        )
        actual = np.asarray(mapped(rows))
    np.testing.assert_allclose(actual, output_state(rows, layers, 5), rtol=0, atol=1e-14)


def test_float32_input_and_jax_settings_do_not_lower_the_precision():
    encoding, layers = np.full(14, 0.25), np.full((1, 14), 0.125)
    with jax.enable_x64(False):
        ket = output_state(jnp.asarray(encoding), layers.astype(np.float32), 4)
    np.testing.assert_array_equal(ket, output_state(encoding, layers, 4))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cutoff": 1}, "cutoff must be at least 2, got 1"),
        ({"cutoff": 500}, "cutoff must be at most 64, got 500"),
        ({"cutoff": 2.5}, "whole number"),
        ({"encoding": np.zeros(13)}, r"\(14,\).*got \(13,\)"),
        ({"layers": np.zeros((4, 15))}, r"\(layers, 18\), got \(4, 15\)"),
        ({"layer": [Kerr(0)]}, r"shape \(layers, 1\), got \(1, 14\)"),
        ({"layers": np.full((1, 14), np.nan)}, "layers must hold finite real numbers"),
        ({"encoding": np.full(14, 1j)}, "encoding must hold finite real numbers"),
    ],
)
def test_invalid_arguments_are_rejected(changes, message):
    with pytest.raises(ValueError, match=message):
        output_state(**{"encoding": np.zeros(14), "layers": np.zeros((1, 14)), "cutoff": 3} | changes)


def test_wigner_function_of_squeezed_displaced_light_is_the_known_gaussian():
    encoding = np.zeros(14)
    encoding[[2, 10, 11]] = 0.3, 0.8, 1.0
    x, p = np.linspace(-3, 3, 13), np.linspace(-2, 4, 9)
    dx, dp = x - 1.6 * np.cos(1), p[:, None] - 1.6 * np.sin(1)
    ket = output_state(encoding, np.zeros((0, 14)), 40)
    squeezed = np.exp(-(dx**2 * np.exp(0.6) + dp**2 * np.exp(-0.6)) / 2)
    np.testing.assert_allclose(2 * np.pi * wigner(ket, 1, x, p), squeezed, atol=1e-8)
    np.testing.assert_allclose(
        2 * np.pi * wigner(ket, 0, x, p), np.exp(-(x**2 + p[:, None] ** 2) / 2), atol=1e-8
    )


def test_wigner_function_integrates_to_the_norm_and_the_x_quadratures():
    case = next(case for case in REFERENCE["circuits"] if case["id"] == "c6-moderate-0")
    grid = np.arange(-10, 10.1, 0.25)
    for mode in (0, 1):
        mass = wigner(as_complex(case["ket"]), mode, grid, grid) * 0.25**2
        assert mass.sum() == pytest.approx(case["norm_squared"])
        assert (mass * grid).sum() == pytest.approx(case["x_sf"][mode])
