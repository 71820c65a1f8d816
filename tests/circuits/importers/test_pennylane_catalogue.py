"""Every template that PennyLane ships, against default.qubit."""

import inspect

import numpy as np
import pennylane as qml
import pytest

from qverdict import PennyLaneMap
from qverdict.kernels.exact import compute_statevectors

X = np.array([[0.3, -0.8, 0.5, 0.1], [0.0, 0.0, -0.6, 0.2], [0.7, 0.2, 0.4, 0.9]])
TWO, THREE, FOUR = [0, 1], [0, 1, 2], [0, 1, 2, 3]
H = 0.6 * qml.X(0) @ qml.Z(1) + 0.3 * qml.Z(0) - 0.4 * qml.Y(1)
BITS = np.array([[0, 1], [1, 1]])
HALF_FILLED = np.array([1, 1, 0, 0])


def make_parameters(x, *shape):
    """Fill an array of any shape from the row."""
    count = np.arange(np.prod(shape))
    return (x[count % 4] * (1 + count / 7)).reshape(shape)


def normalize(x):
    return x / np.linalg.norm(x)


def apply_block(weights, wires):
    qml.RY(weights[0], wires[0])
    qml.CRX(weights[1], wires)


def apply_two_rotations(time, wires):
    qml.RX(time, wires[0])
    qml.IsingZZ(time, wires)


def make_rotation_matrix(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


PREPARATIONS = {
    "AmplitudeEmbedding": lambda x: qml.AmplitudeEmbedding(x, THREE, pad_with=0.3),
    "ArbitraryStatePreparation": lambda x: qml.ArbitraryStatePreparation(make_parameters(x, 6), TWO),
    "BasisEmbedding": lambda x: qml.BasisEmbedding(np.where(x > 0.25, 1, 0), FOUR),
    "CosineWindow": lambda x: (qml.CosineWindow(TWO), qml.AngleEmbedding(x, FOUR)),
    "MPSPrep": lambda x: qml.MPSPrep(
        [x[:2, None] * np.eye(2) + 0.1, make_rotation_matrix(x[2] + x[3])], TWO, [2], right_canonicalize=True
    ),
    "MottonenStatePreparation": lambda x: qml.MottonenStatePreparation(normalize(x), TWO),
    "MultiplexerStatePreparation": lambda x: qml.MultiplexerStatePreparation(normalize(x), TWO),
    "QROMStatePreparation": lambda x: qml.QROMStatePreparation(normalize(x), TWO, [2, 3], [4]),
    "Superposition": lambda x: qml.Superposition(normalize(x[:2] + x[2:]), BITS, TWO, 2),
    "AllSinglesDoubles": lambda x: qml.AllSinglesDoubles(
        x[:2] + x[2:], FOUR, HALF_FILLED, singles=[[0, 2]], doubles=[FOUR]
    ),
    "GateFabric": lambda x: qml.GateFabric(make_parameters(x, 2, 1, 2), FOUR, HALF_FILLED),
    "ParticleConservingU1": lambda x: qml.ParticleConservingU1(
        make_parameters(x, 2, 1, 2), TWO, np.array([1, 0])
    ),
    "ParticleConservingU2": lambda x: qml.ParticleConservingU2(
        make_parameters(x, 2, 3), TWO, np.array([1, 0])
    ),
    "UCCSD": lambda x: qml.UCCSD(x[:2] + x[2:], FOUR, [THREE], [[TWO, [2, 3]]], HALF_FILLED),
    "kUpCCGSD": lambda x: qml.kUpCCGSD(make_parameters(x, 1, 6), FOUR, init_state=HALF_FILLED),
}
# These follow an embedding on wires 0 to 3, so that any later wire is a clean work wire.
TEMPLATES = {
    "AQFT": lambda x: qml.AQFT(1, THREE),
    "Adder": lambda x: qml.Adder(3, THREE),
    "AmplitudeAmplification": lambda x: qml.AmplitudeAmplification(qml.RY(x[0], 0), qml.Z(0), iters=2),
    "AngleEmbedding": lambda x: qml.AngleEmbedding(x, FOUR, rotation="Z"),
    "ApproxTimeEvolution": lambda x: qml.ApproxTimeEvolution(H, x[0], 2),
    "ArbitraryUnitary": lambda x: qml.ArbitraryUnitary(make_parameters(x, 15), TWO),
    "BBQRAM": lambda x: qml.BBQRAM(BITS, [0], [1, 2], [4, 5, 6, 7]),
    "BasicEntanglerLayers": lambda x: qml.BasicEntanglerLayers(make_parameters(x, 2, 3), THREE),
    "BasisRotation": lambda x: qml.BasisRotation(TWO, make_rotation_matrix(x[0])),
    "CommutingEvolution": lambda x: qml.CommutingEvolution(qml.X(0) @ qml.Y(1) - qml.Y(0) @ qml.X(1), x[0]),
    "ControlledSequence": lambda x: qml.ControlledSequence(qml.RX(x[0], 2), TWO),
    "FABLE": lambda x: qml.FABLE(make_parameters(x, 2, 2) / 2, THREE),
    "FermionicDoubleExcitation": lambda x: qml.FermionicDoubleExcitation(x[0], TWO, [2, 3]),
    "FermionicSingleExcitation": lambda x: qml.FermionicSingleExcitation(x[0], THREE),
    "FlipSign": lambda x: qml.FlipSign([1, 0, 1], THREE),
    "GQSP": lambda x: qml.GQSP(qml.RX(x[0], 1), make_parameters(x, 3, 2), 0),
    "GroverOperator": lambda x: qml.GroverOperator(FOUR),
    "HilbertSchmidt": lambda x: qml.HilbertSchmidt(qml.RY(x[0], 1), qml.H(0)),
    "HybridQRAM": lambda x: qml.HybridQRAM(np.array([[0], [1], [1], [1]]), TWO, [2], [4, 5, 6, 7, 8], 1),
    "IQP": lambda x: qml.IQP(x[:3], 2, [[[0]], [[1]], [TWO]]),
    "IQPEmbedding": lambda x: qml.IQPEmbedding(x, FOUR, n_repeats=2),
    "LocalHilbertSchmidt": lambda x: qml.LocalHilbertSchmidt(qml.CRY(x[0], [2, 3]), qml.CZ(TWO)),
    "MERA": lambda x: qml.MERA(FOUR, 2, apply_block, 2, make_parameters(x, 5, 2)),
    "MPS": lambda x: qml.MPS(FOUR, 2, apply_block, 2, make_parameters(x, 3, 2)),
    "ModExp": lambda x: qml.ModExp([0], [1, 2], 3, 4, [4, 5]),
    "Multiplier": lambda x: qml.Multiplier(3, TWO, 4, [4, 5]),
    "OutAdder": lambda x: qml.OutAdder([0], [1], [2, 3]),
    "OutMultiplier": lambda x: qml.OutMultiplier([0], [1], [2, 3]),
    "OutPoly": lambda x: qml.OutPoly(lambda a, b: a + 2 * a * b, [[0], [1]], [2, 3]),
    "Permute": lambda x: qml.Permute([2, 0, 1], THREE),
    "PhaseAdder": lambda x: qml.PhaseAdder(3, THREE),
    "PrepSelPrep": lambda x: qml.PrepSelPrep(qml.dot(x[:2] + 1, [qml.X(1), qml.Z(2)]), [0]),
    "QAOAEmbedding": lambda x: qml.QAOAEmbedding(x, make_parameters(x, 2, 8), FOUR),
    "QDrift": lambda x: qml.QDrift(H, x[0], n=3, seed=0),
    "QFT": lambda x: qml.QFT(THREE),
    "QROM": lambda x: qml.QROM(BITS, [0], [1, 2], None),
    "QSVT": lambda x: qml.QSVT(qml.H(0), [qml.RZ(x[0], 0), qml.RZ(x[1], 0)]),
    "QuantumMonteCarlo": lambda x: qml.QuantumMonteCarlo(np.array([0.3, 0.7]), lambda k: k / 2, TWO, [2]),
    "QuantumPhaseEstimation": lambda x: qml.QuantumPhaseEstimation(qml.RX(x[0], 0), estimation_wires=[1, 2]),
    "Qubitization": lambda x: qml.Qubitization(H, [2, 3]),
    "RandomLayers": lambda x: qml.RandomLayers(make_parameters(x, 2, 3), THREE, seed=0),
    "Reflection": lambda x: qml.Reflection(qml.RY(x[0], 0) @ qml.H(1), x[1]),
    "Select": lambda x: qml.Select([qml.RX(x[0], 2), qml.H(3), qml.RZ(x[1], 2)], TWO),
    "SelectOnlyQRAM": lambda x: qml.SelectOnlyQRAM(BITS, [0], [1, 2]),
    "SelectPauliRot": lambda x: qml.SelectPauliRot(x, TWO, 2, "Y"),
    "SemiAdder": lambda x: qml.SemiAdder(TWO, [2, 3], [4]),
    "SimplifiedTwoDesign": lambda x: qml.SimplifiedTwoDesign(x[:3], make_parameters(x, 1, 2, 2), THREE),
    "StronglyEntanglingLayers": lambda x: qml.StronglyEntanglingLayers(make_parameters(x, 2, 3, 3), THREE),
    "TTN": lambda x: qml.TTN(FOUR, 2, apply_block, 2, make_parameters(x, 3, 2)),
    "TemporaryAND": lambda x: (qml.TemporaryAND([0, 1, 4]), qml.adjoint(qml.TemporaryAND([0, 1, 4]))),
    "TrotterProduct": lambda x: qml.TrotterProduct(H, x[0], n=2, order=2),
    "TrotterizedQfunc": lambda x: qml.trotterize(apply_two_rotations, n=2)(x[0], wires=TWO),
    "TwoLocalSwapNetwork": lambda x: qml.templates.TwoLocalSwapNetwork(
        THREE, lambda index, wires, param: qml.CRY(param, index), x[:3]
    ),
}
NOT_ON_QUBITS = {
    "CVNeuralNetLayers": lambda x: qml.CVNeuralNetLayers(
        *(make_parameters(x, *shape) for shape in qml.CVNeuralNetLayers.shape(1, 2)), wires=TWO
    ),
    "DisplacementEmbedding": lambda x: qml.DisplacementEmbedding(x, FOUR),
    "Interferometer": lambda x: qml.Interferometer(x[:1], x[1:2], x[2:], TWO),
    "QutritBasisStatePreparation": lambda x: qml.QutritBasisStatePreparation([1, 2], TWO),
    "SqueezingEmbedding": lambda x: qml.SqueezingEmbedding(x, FOUR),
}


def prepend_embedding(template):
    def function(x):
        qml.AngleEmbedding(1 + x, FOUR, rotation="Y")
        template(x)

    return function


def test_catalogue_lists_every_template():
    classes = [each for _, each in inspect.getmembers(qml.templates, inspect.isclass)]
    shipped = {each.__name__ for each in classes if issubclass(each, qml.operation.Operator)}
    assert shipped - {"SubroutineOp", "SumOfSlatersPrep"} == {*PREPARATIONS, *TEMPLATES, *NOT_ON_QUBITS}


@pytest.mark.parametrize("name", [*PREPARATIONS, *TEMPLATES])
def test_a_template_matches_pennylane(name):
    function = PREPARATIONS.get(name) or prepend_embedding(TEMPLATES[name])
    actual = compute_statevectors(PennyLaneMap(function, n_features=4), X)

    @qml.qnode(qml.device("default.qubit", wires=int(np.log2(actual.shape[1]))))
    def state(x):
        function(x)
        return qml.state()

    expected_states = np.array([state(x) for x in X])
    np.testing.assert_allclose(
        actual * np.vecdot(actual, expected_states)[:, None], expected_states, rtol=0, atol=1e-7
    )


def test_template_that_default_qubit_cannot_run_is_rejected():
    feature_map = PennyLaneMap(lambda x: qml.SumOfSlatersPrep(normalize(x + 1), THREE, (0, 1, 2, 3)))
    with pytest.raises(ValueError, match="cannot simulate the function, so build it from standard gates"):
        feature_map.circuit(4)


@pytest.mark.parametrize("name", NOT_ON_QUBITS)
def test_template_for_modes_or_qutrits_is_rejected(name):
    with pytest.raises(ValueError, match="must use gates on qubits"):
        PennyLaneMap(prepend_embedding(NOT_ON_QUBITS[name])).circuit(4)
