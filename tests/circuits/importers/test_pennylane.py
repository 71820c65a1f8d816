import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pennylane import numpy as pnp
from scipy.linalg import expm
from scipy.special import erf
from scipy.stats import unitary_group
from states import assert_states_and_gram_match

from qverdict import PennyLaneMap
from qverdict.circuits.importers.base import freeze_imported_maps
from qverdict.kernels.exact import compute_fidelity_gram

WIRES = range(3)
X = np.random.default_rng(0).uniform(0.2, 0.9, (3, 3))


def assert_same_states(feature_map, X=X, wires=None, oracle=None):
    weights = feature_map.get_weights(X.shape[1])

    @qml.qnode(qml.device("default.qubit", wires=wires or feature_map.n_qubits))
    def state(x):
        (oracle or feature_map.function)(*([x] if weights is None else [x, weights]))
        return qml.state()

    assert_states_and_gram_match(feature_map, X, np.array([state(x) for x in X]))


def apply_layers(x, weights):
    for layer in weights:
        qml.AngleEmbedding(x, WIRES, rotation="Y")
        qml.StronglyEntanglingLayers(layer, WIRES)


def apply_controlled_gates(x):
    qml.AngleEmbedding(qml.math.arcsin(x), WIRES)
    qml.ctrl(qml.RY, control=[0, 2], control_values=[0, 1])(x[0] * x[1], 1)
    qml.ctrl(qml.GlobalPhase(x[0]), control=1)
    qml.ctrl(qml.Rot, control=[1, 0])(*x, 2)
    qml.ctrl(qml.IQPEmbedding, control=1, control_values=0)(x[:2], [2, 0])


def apply_transformed_gates(x):
    qml.BasisState(np.array([1, 0, 1]), WIRES)
    qml.adjoint(qml.AngleEmbedding)(np.arcsin(x) * 2, WIRES)
    qml.ctrl(qml.RY, control=0)(x @ [1, 2, 3], 1)
    qml.Barrier(WIRES)
    qml.pow(qml.RX(x.sum(), 2), 3)
    qml.QFT(WIRES)
    qml.QubitUnitary(unitary_group.rvs(4, random_state=0), [2, 0])
    qml.PauliRot(qml.math.cos(x[1]), "XYZ", WIRES)


@pytest.mark.parametrize(
    "function, weight_shape",
    [
        (lambda x: qml.AngleEmbedding(x, WIRES), None),
        (lambda x: qml.IQPEmbedding(x, WIRES, n_repeats=2), None),
        (lambda x, w: qml.QAOAEmbedding(x, w, WIRES), (2, 6)),
        (lambda x, w: qml.BasicEntanglerLayers(w * x, WIRES), (2, 3)),
        (lambda x: qml.StronglyEntanglingLayers(np.outer(x, x)[None], WIRES), None),
        (apply_layers, (2, 2, 3, 3)),
        (apply_transformed_gates, None),
        (apply_controlled_gates, None),
    ],
)
def test_templates_match_pennylane(function, weight_shape):
    assert_same_states(PennyLaneMap(function, 3, weight_shape=weight_shape, random_state=0))


def test_angles_written_in_jax_match_pennylane():
    def embed(x, weights, xp=jnp):
        qml.IQPEmbedding(xp.where(x > 0.5, xp.tanh(weights @ x), x), WIRES)

    feature_map = PennyLaneMap(embed, 3, weight_shape=(3, 3), random_state=0)
    assert_same_states(feature_map, oracle=lambda x, weights: embed(x, weights, np))


@pytest.mark.parametrize("width, padding", [(8, None), (5, 0.0)])
def test_amplitude_embedding_gives_the_squared_cosine_and_can_be_saved(width, padding):
    rows = np.vstack([np.random.default_rng(0).normal(size=(4, width)), -np.eye(width)])
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    feature_map = PennyLaneMap(partial(qml.AmplitudeEmbedding, wires=WIRES, normalize=True, pad_with=padding))
    np.testing.assert_allclose(compute_fidelity_gram(feature_map, rows), (unit @ unit.T) ** 2, atol=1e-10)
    np.testing.assert_allclose(
        compute_fidelity_gram(freeze_imported_maps(feature_map), rows), (unit @ unit.T) ** 2, atol=1e-10
    )


def test_padded_amplitudes_have_finite_gradients():
    feature_map = PennyLaneMap(
        lambda x, w: qml.AmplitudeEmbedding(x * w, WIRES, pad_with=0), weight_shape=(3,)
    )

    def sum_squared_angles(w, rows=X):
        return (feature_map.angles(rows, w) ** 2).sum()

    w = np.array([0.5, 2.0, 1.0])
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(sum_squared_angles))(w, X)
    differences = [
        (sum_squared_angles(w + step) - sum_squared_angles(w - step)) / 2e-6 for step in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(gradient, differences, atol=1e-6)


def modify_in_place(x):
    x /= np.max(abs(x))
    x[0] = 2 * x[1]
    return x + x[2]


SCALES = pnp.array([0.5, 1.5, 2.5])
FORMULAS = {
    "arctan2": lambda x: np.arctan2(1, x) + np.arctan2(x, x[0]),
    "clip": lambda x: np.arccos(np.clip(x, -1, 1)) + x.clip(0, None),
    "clip of a number": lambda x: [np.clip(value, 0, 1) for value in x],
    "max": lambda x: (x - x.min()) / np.max(np.abs(x)),
    "moments": lambda x: (x - np.mean(x)) / (1 + x.std()),
    "norms": lambda x: x / np.linalg.norm(x) + x / np.linalg.norm(x, 1),
    "logarithms": lambda x: np.log2(9 + x) * np.log10(9 - x) + np.deg2rad(90 * x),
    "where": lambda x: np.where((x > 0) & (x < 1), 1, x) + x * (x < 0),
    "rounding": lambda x: np.round(x, 1) + np.floor(x) + x % 2 + x // 0.3,
    "nan_to_num": lambda x: np.nan_to_num(np.log(x), nan=0.5, neginf=-2),
    "arrays": lambda x: np.cumsum(np.outer(x, x).sum(axis=0)) @ np.tri(3) + np.roll(x, 1),
    "in place": modify_in_place,
    "pennylane.numpy": lambda x: [SCALES[k] * pnp.sin(x[k]) for k in WIRES],
}
OTHER_ANGLES = {
    "math": lambda x: [math.atan(value) for value in x],
    "if": lambda x: [value if value > 0 else 2 * value for value in x],
    "sorting": lambda x: x[np.argsort(x)] * np.median(x),
    "interpolation": lambda x: np.interp(x, [-1, 0, 1], [0, 2, 3]),
    "complex numbers": lambda x: abs(np.fft.fft(x)),
    "SciPy": erf,
    "a count of booleans": lambda x: x * np.sum(x > 0),
    "an or of booleans": lambda x: x + ((x > 0) * (x > 1) + (x > 0)),
    "integers": lambda x: x + np.sum(x, dtype=int),
}
SIGNED = np.vstack([np.random.default_rng(1).normal(size=(4, 3)) * 1.5, [[0, 0, 1], [1, 1, 1]]])


def compute_product_kernel(compute_angles, rows):
    with np.errstate(all="ignore"):
        angles = np.array([compute_angles(row.copy()) for row in rows], dtype=float)
    return (np.cos((angles[:, None] - angles) / 2) ** 2).prod(axis=2)


@pytest.mark.parametrize("name", [*FORMULAS, *OTHER_ANGLES])
def test_any_numpy_on_the_row_gives_the_closed_form(name):
    compute_angles = (FORMULAS | OTHER_ANGLES)[name]
    feature_map = PennyLaneMap(lambda x: qml.AngleEmbedding(compute_angles(x), WIRES), 3)
    expected = compute_product_kernel(compute_angles, SIGNED)
    np.testing.assert_allclose(compute_fidelity_gram(feature_map, SIGNED), expected, atol=1e-10)
    if name in FORMULAS:
        np.testing.assert_allclose(
            compute_fidelity_gram(freeze_imported_maps(feature_map), SIGNED), expected, atol=1e-10
        )


def test_row_by_row_angles_support_any_width_and_several_threads():
    rows = np.random.default_rng(0).normal(size=(6, 30)) * 0.1
    feature_map = PennyLaneMap(lambda x: qml.AngleEmbedding(erf(x), range(30)))
    with ThreadPoolExecutor(3) as pool:
        for gram in pool.map(partial(compute_fidelity_gram, feature_map), [rows] * 6):
            np.testing.assert_allclose(gram, compute_product_kernel(erf, rows), atol=1e-10)


def test_numpy_angles_can_be_traced_and_differentiated_in_the_weights():
    def embed(x, w):
        qml.AngleEmbedding(np.arctan2(np.clip(x, -1, 1), w) * np.max(w), WIRES)

    feature_map, w = PennyLaneMap(embed, weight_shape=(3,)), np.array([0.5, 2.0, 1.0])
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda X, w: feature_map.angles(X, w).sum(), 1))(SIGNED, w)
    clipped = SIGNED.clip(-1, 1)
    expected = (-2 * clipped / (clipped**2 + w**2)).sum(axis=0) + np.arctan2(clipped, w).sum() * (w == 2)
    np.testing.assert_allclose(gradient, expected, atol=1e-10)


def test_row_by_row_angles_can_be_traced_but_not_differentiated():
    feature_map = PennyLaneMap(lambda x, w: qml.AngleEmbedding(w * erf(x), WIRES), weight_shape=(3,))
    w = np.array([0.5, 2.0, 1.0])
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(feature_map.angles)(SIGNED, w), w * erf(SIGNED), atol=1e-12)
        with pytest.raises(ValueError, match=r"cannot be trained.*erf\(x\).*NumPy's elementwise functions"):
            jax.grad(lambda w: feature_map.angles(jnp.asarray(SIGNED), w).sum())(w)


def apply_conditional_gate(x):
    qml.RX(x[0], 0) if x[1] > 0 else qml.CRY(x[2], [1, 2])


@pytest.mark.parametrize(
    "extra",
    [
        apply_conditional_gate,
        lambda x: qml.evolve(qml.X(0) + qml.Z(0) @ qml.Z(1), x[0]),
        lambda x: qml.QubitUnitary(
            expm(1j * x[0] * np.diag([1, 2, 3], 1) + 1j * x[0] * np.diag([1, 2, 3], -1)), [2, 0]
        ),
        lambda x: qml.SpecialUnitary(x, 1),
        lambda x: qml.FermionicSWAP(x[0], [0, 2]),
        lambda x: qml.ctrl(qml.U3, [0, 1], [0, 1])(*x, 2),
    ],
)
def test_gates_that_change_with_the_row_or_have_only_a_matrix_match_pennylane(extra):
    def function(x):
        qml.AngleEmbedding(1 + x, WIRES)
        extra(x)

    assert_same_states(PennyLaneMap(function, 3), SIGNED)


@pytest.mark.parametrize(
    "measure",
    [
        lambda: qml.expval(qml.PauliZ(0)),
        lambda: [qml.expval(qml.PauliX(wire)) for wire in WIRES],
        lambda: qml.probs(wires=WIRES),
        lambda: qml.expval(qml.Hamiltonian([1, 2], [qml.X(0) @ qml.Y(1), qml.Hadamard(2)])),
        lambda: qml.sample(qml.measure(0)),
    ],
)
def test_closing_measurements_are_ignored(measure):
    def classifier(x):
        qml.AngleEmbedding(x, WIRES)
        return measure()

    for function in (classifier, qml.QNode(classifier, qml.device("default.qubit", wires=3))):
        gram = compute_fidelity_gram(PennyLaneMap(function), X)
        np.testing.assert_allclose(gram, compute_product_kernel(np.array, X), atol=1e-10)


def embed_squared_weights(row, weights):
    qml.AngleEmbedding(row * weights**2, WIRES)


@pytest.mark.parametrize(
    "function",
    [
        lambda weights, x: embed_squared_weights(x, weights),
        lambda inputs, weights: embed_squared_weights(inputs, weights),
        lambda params, values: embed_squared_weights(values, params),
        lambda phi, X: embed_squared_weights(X, phi),
        lambda weights, x=None: embed_squared_weights(x, weights),
        lambda x, scale=1, *, weights: embed_squared_weights(scale * x, weights),
        lambda a, b: embed_squared_weights(a, b),
        lambda *both: embed_squared_weights(*both),
    ],
)
def test_the_row_and_the_weights_are_matched_by_name(function):
    weights = np.array([0.5, 1.0, 2.0])
    gram = compute_fidelity_gram(PennyLaneMap(function, weights=weights), X)
    np.testing.assert_allclose(gram, compute_product_kernel(lambda x: x * weights**2, X), atol=1e-10)


@pytest.mark.parametrize(
    "feature_map, message",
    [
        (PennyLaneMap(lambda weights, x: None), r"also takes 'weights'.*weight_shape="),
        (
            PennyLaneMap(lambda x, first, second: None, weight_shape=(1,)),
            r"also takes 'second'.*functools.partial",
        ),
        (PennyLaneMap(lambda x: None, weight_shape=(1,)), r"must take \(x, weights\), but takes \(x\)"),
        (PennyLaneMap(lambda x: qml.RX(x[:, 0], 0)), r"write x\[..., i\]"),
        (
            PennyLaneMap(embed_squared_weights, weight_shape={"weights": 2.5}),
            "weight_shape must be a whole number",
        ),
        (PennyLaneMap(lambda x: qml.H(0)), "no gate of the circuit depends on the row"),
        (PennyLaneMap(lambda x: qml.AngleEmbedding(x, range(2))), r"length 2 or less.*PCA\(2\)"),
        (PennyLaneMap(lambda x: qml.RX(x[0] * x[1], 0)), r"reads 2 features, but X has 3.*PCA\(2\)"),
        (PennyLaneMap(lambda x: qml.RX(math.sin(x[0]), 0)), r"reads 1 features, but X has 3.*PCA\(1\)"),
    ],
)
def test_invalid_signature_or_width_raises_with_advice(feature_map, message):
    with pytest.raises(ValueError, match=message):
        compute_fidelity_gram(feature_map, X)


def test_qnode_with_noise_transform_is_rejected():
    qnode = qml.QNode(lambda x: qml.AngleEmbedding(x, WIRES), qml.device("default.mixed", wires=3))
    with pytest.raises(ValueError, match="noise channel 'BitFlip'"):
        compute_fidelity_gram(PennyLaneMap(qml.noise.insert(qnode, qml.BitFlip, 0.1)), X)


GATES = """Hadamard PauliX PauliY PauliZ S T SX CNOT CZ CY CH SWAP ISWAP SISWAP ECR CSWAP Toffoli CCZ RX RY RZ
PhaseShift Rot U1 U2 U3 CRX CRY CRZ CRot ControlledPhaseShift CPhaseShift01 IsingXX IsingYY IsingZZ IsingXY
PSWAP SingleExcitation SingleExcitationPlus DoubleExcitation MultiRZ"""
ANGLES = [
    lambda x, w: 0.7,
    lambda x, w: x[0],
    lambda x, w: -w[1],
    lambda x, w: (np.pi - x[1]) * (np.pi - x[2]),
    lambda x, w: w[0] * x[2] + w[1],
    lambda x, w: np.arctan2(w[0], np.clip(x[1], 0.3, 0.7)) * np.max(x),
    lambda x, w: 2 ** np.sin(x[0]) / (1 + x[1] ** 2),
]


@st.composite
def draw_function(draw):
    steps = []
    for name in draw(st.lists(st.sampled_from(GATES.split()), min_size=1, max_size=10)):
        gate = getattr(qml, name)
        wires = draw(st.permutations(range(4)))[: gate.num_wires or 3]
        angles = [draw(st.sampled_from(ANGLES)) for _ in range(gate.num_params)]
        modify = draw(st.sampled_from([lambda gate: gate, qml.adjoint, partial(qml.ctrl, control=4)]))
        steps.append((modify(gate), angles, wires))

    def function(x, w):
        qml.AngleEmbedding([*x, *w], range(5), rotation="Y")
        for gate, angles, wires in steps:
            gate(*(angle(x, w) for angle in angles), wires=wires)

    return function


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(draw_function())
def test_random_circuits_match_pennylane(function):
    assert_same_states(PennyLaneMap(function, 5, weights=np.array([0.4, -1.1])))


def test_named_wires_and_twelve_columns():
    wires = list("abcdefghijkl")
    rows = np.random.default_rng(0).normal(size=(2, 12))
    assert_same_states(PennyLaneMap(lambda x: qml.IQPEmbedding(x, wires), 12), rows, wires)


@pytest.mark.parametrize(
    "extra, message",
    [
        (lambda x: (qml.measure(0), qml.H(0)), "mid-circuit measurement"),
        (lambda x: qml.cond(qml.measure(0), qml.X)(0), "wires that are not measured"),
        (lambda x: qml.measure(0, postselect=1), "postselects"),
        (lambda x: qml.measure(0, reset=True), "'reset'"),
        (lambda x: qml.Projector([0], 0), "must be unitary"),
        (lambda x: qml.X(0) + qml.Z(0), "must be unitary"),
        (lambda x: qml.RX(math.sin(x[0]) + np.random.default_rng().random(), 0), "random numbers"),
        (lambda x: qml.DepolarizingChannel(0.1, 0), "'DepolarizingChannel'"),
        (lambda x: qml.Kerr(x[0], 0), "'Kerr'"),
        (lambda x: qml.RX(x, 0), "'RX' must be given one angle"),
        (lambda x: qml.RX(x[3], 0), "rows of 3 features"),
        (lambda x: qml.RX(jnp.tanh(x[0]) * x[3], 0), "index 3 is out of bounds"),
        (lambda x: qml.RX(x[0], 7), "n_qubits is 3, but the function uses 4 wires"),
    ],
)
def test_unsupported_operation_is_rejected_by_name(extra, message):
    def function(x):
        qml.AngleEmbedding(x, WIRES)
        extra(x)

    with pytest.raises(ValueError, match=message):
        compute_fidelity_gram(PennyLaneMap(function, 3), X)


def test_branch_taken_only_by_a_later_row_is_rejected():
    def function(x):
        qml.AngleEmbedding(x, WIRES)
        if x[0] == 7:
            qml.H(0)

    with pytest.raises(ValueError, match=r"row \[7.*np.where in place of if"):
        compute_fidelity_gram(PennyLaneMap(function), [[1, 2, 3], [7, 2, 3]])


def test_row_by_row_simulation_has_a_qubit_limit():
    def function(x):
        qml.AngleEmbedding(x, range(13))
        apply_conditional_gate(x)

    with pytest.raises(ValueError, match=r"limited to 12 qubits.*np.where in place of if"):
        PennyLaneMap(function).circuit(13)


def test_n_features_is_enforced_and_ignored_columns_warn():
    def function(x):
        qml.RY(x[0] * x[2], 0)

    with pytest.raises(ValueError, match="takes 4 features, but X has 3"):
        compute_fidelity_gram(PennyLaneMap(function, 1, n_features=4), X)
    with pytest.warns(UserWarning, match=r"ignores \[1\]"):
        compute_fidelity_gram(PennyLaneMap(function, 1), X)
