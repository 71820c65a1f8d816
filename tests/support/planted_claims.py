"""Generated claims, each with one planted cause of its lead. Each returns the arguments of audit_claim."""

import numpy as np
from generated_tables import generate_ad_hoc_table
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import qverdict as qv


def make_claim(X, y, quantum, classical, seed):
    split = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
    return {"X": X, "y": y, "quantum": quantum, "classical": classical, "split": split}


def make_raw_svc(feature_map, C=1.0):
    return qv.QuantumSVC(qv.FidelityKernel(feature_map), C, bandwidth=1.0, standardize=False)


def plant_lucky_split(seed):
    """Two similar models on a noisy linear rule, and the best of 60 splits for the quantum one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3))
    y = (X.sum(axis=1) + 1.5 * rng.normal(size=150) > 0).astype(int)
    claims = [make_claim(X, y, qv.QuantumSVC(), LogisticRegression(), 1000 + index) for index in range(60)]

    def compute_lead(claim):
        train, test = claim["split"]
        models = (claim["quantum"], claim["classical"])
        quantum, classical = (model.fit(X[train], y[train]).score(X[test], y[test]) for model in models)
        return quantum - classical

    return max(claims, key=compute_lead)


def plant_duplicates(seed):
    """Random labels, and each row three times. The narrow quantum kernel memorises its training rows."""
    rng = np.random.default_rng(seed)
    X = np.tile(rng.uniform(0, np.pi, size=(70, 4)), (3, 1))
    y = np.tile(np.arange(70) % 2, 3)
    return make_claim(X, y, make_raw_svc(qv.ZZMap(), C=10), LogisticRegression(), seed)


def plant_unscaled_baseline(seed):
    """A linear rule beside a column of large noise, which only the quantum pipeline standardises."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3)) * [1, 1, 1000]
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    return make_claim(X, y, qv.QuantumSVC(), SVC(), seed)


def plant_product_rule(seed, has_entanglers=False):
    """A periodic rule in the feature space of a product state. Closing entanglers do not change a kernel."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-3 * np.pi, 3 * np.pi, size=(150, 2))
    y = (np.cos(X[:, 0] + X[:, 1]) > 0).astype(int)
    circuit = QuantumCircuit(2)
    for qubit, angle in enumerate(ParameterVector("x", 2)):
        circuit.ry(angle, qubit)
    if has_entanglers:
        circuit.cx(0, 1)
    # An untuned baseline would be a second cause.
    classical = make_pipeline(StandardScaler(), SVC(C=30, gamma=3))
    return make_claim(X, y, make_raw_svc(circuit, C=10), classical, seed)


def plant_idle_entanglers(seed):
    return plant_product_rule(seed, has_entanglers=True)


def plant_too_few_shots(seed):
    """A rule in products of columns, which turn the state by so little that 1,024 shots cannot resolve it."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(150, 8))
    y = (np.sum(X[:, :4] * X[:, 4:], axis=1) > 0).astype(int)
    x = ParameterVector("x", 8)
    circuit = QuantumCircuit(5)
    for qubit in range(4):
        circuit.rxx(0.01 * x[qubit] * x[qubit + 4], qubit, qubit + 1)
    return make_claim(X, y, make_raw_svc(circuit, C=1e6), make_pipeline(StandardScaler(), SVC()), seed)


def plant_true_win(seed):
    """The labels of Havlicek et al., which the ZZ map defines."""
    table = generate_ad_hoc_table(seed)[0]
    quantum = make_raw_svc(qv.ZZMap(entanglement="full"))
    return make_claim(table["X"], table["y"], quantum, make_pipeline(StandardScaler(), SVC()), seed)
