"""Seeded generators of tables whose right answer is known: classical ones, and Havlicek's ad hoc ones."""

import numpy as np
import pandas as pd
from qiskit_machine_learning.datasets import ad_hoc_data
from qiskit_machine_learning.utils import algorithm_globals
from scipy.special import expit

LEVEL_COUNTS = (25, 60, 120)


def make_linear_rule(Z, rng):
    return Z @ rng.normal(size=Z.shape[1])


def make_periodic_rule(Z, rng):
    direction = rng.choice([-1, 1], Z.shape[1]) if rng.random() < 0.5 else rng.normal(size=Z.shape[1])
    projection = Z @ direction
    return np.sin(rng.uniform(1.5, 4) * projection / projection.std() + rng.uniform(0, 2 * np.pi))


def make_product_rule(Z, rng):
    columns = rng.choice(Z.shape[1], min(rng.integers(2, 4), Z.shape[1]), replace=False)
    return Z[:, columns].prod(axis=1)


def make_interaction_rule(Z, rng):
    """Return a random quadratic form, with main effects."""
    width = Z.shape[1]
    coefficients = rng.normal(size=(width, width)) * (rng.random((width, width)) < 0.5)
    return ((Z @ coefficients) * Z).sum(axis=1) + make_linear_rule(Z, rng)


def make_tree_rule(Z, rng):
    """Return the leaf values of a random decision tree of depth 2 to 4."""
    depth = rng.integers(2, 5)
    nodes = np.zeros(len(Z), dtype=int)
    for level in range(depth):
        columns = rng.integers(Z.shape[1], size=2**level)
        thresholds = rng.normal(0, 0.6, size=2**level)
        nodes = 2 * nodes + (Z[np.arange(len(Z)), columns[nodes]] > thresholds[nodes])
    return rng.normal(size=2**depth)[nodes]


RULES = {
    "linear": make_linear_rule,
    "periodic": make_periodic_rule,
    "product": make_product_rule,
    "interaction": make_interaction_rule,
    "tree": make_tree_rule,
}
NUISANCES = ("many levels", "irrelevant", "correlated", "heavy tails", "missing", "imbalance")


def generate_classical_table(seed, holdout_rows=0):
    """Return the arguments of ``compare`` for a table of 300 to 500 rows, and a description of the table.

    The label follows one rule or the sum of two, on 2 to 6 columns. Each nuisance is added with probability
    one third.
    """
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(300, 501))
    size = row_count + holdout_rows
    width = int(rng.integers(2, 7))
    rules = rng.choice(list(RULES), rng.integers(1, 3), replace=False).tolist()
    nuisances = [name for name in NUISANCES if rng.random() < 1 / 3]
    Z = rng.normal(size=(size, width)) if rng.random() < 0.6 else rng.uniform(-1.73, 1.73, (size, width))
    if "correlated" in nuisances:
        Z = 0.7 * Z + 0.7 * rng.normal(size=(size, 1)) * rng.choice([-1, 1], width)

    terms = [RULES[name](Z, rng) for name in rules]
    signal = sum(term / term.std() for term in terms)
    log_odds = rng.uniform(1.5, 4) * signal / signal.std() + rng.logistic(size=size)
    positive_share = rng.uniform(0.08, 0.25) if "imbalance" in nuisances else 0.5
    y = (log_odds > np.quantile(log_odds, 1 - positive_share)).astype(int)

    if "irrelevant" in nuisances:
        Z = np.column_stack([Z, rng.normal(size=(size, rng.integers(2, 13)))])
    if "correlated" in nuisances:
        Z = np.column_stack([Z, Z[:, :2] + 0.3 * rng.normal(size=(size, 2))])
    Z = Z[:, rng.permutation(Z.shape[1])]
    if "heavy tails" in nuisances:
        Z = np.where(rng.random(Z.shape[1]) < 0.5, np.exp(1.5 * Z), Z)
    if "missing" in nuisances:
        missing_rates = 0.15 * expit(Z[:, :1]) * (rng.random(Z.shape[1]) < 0.5)
        Z = np.where(rng.random(Z.shape) < missing_rates, np.nan, Z)
    X = pd.DataFrame(Z).add_prefix("x")
    if "many levels" in nuisances:
        for index in range(rng.integers(1, 4)):
            X[f"code{index}"] = rng.integers(rng.choice(LEVEL_COUNTS), size=size).astype(str)

    arguments = {"X": X[:row_count], "y": y[:row_count]}
    if holdout_rows:
        arguments["holdout"] = X[row_count:], y[row_count:]
    return arguments, {"rules": " + ".join(rules), "nuisances": ", ".join(nuisances), "rows": row_count}


def generate_ad_hoc_table(seed, qubit_count=3, rows_per_class=100):
    """Return the arguments of ``compare`` for qiskit-machine-learning's ad hoc data, and a description."""
    algorithm_globals.random_seed = seed
    X, y, _, _ = ad_hoc_data(rows_per_class, 0, qubit_count, gap=0.3, one_hot=False)
    return {"X": X, "y": y}, {"rules": "ad hoc", "nuisances": "", "rows": len(y)}
