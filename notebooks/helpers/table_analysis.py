"""What the report on a user's table computes after the comparison."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.inspection import permutation_importance

from qverdict.arrays import Floats, Integers
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.resources import Resources, count_resources
from qverdict.data.table import Table
from qverdict.evaluation.candidates import RBFKernel
from qverdict.evaluation.champion import Champion
from qverdict.evaluation.curves import compute_grid_curve
from qverdict.evaluation.result import Comparison
from qverdict.evaluation.scoring.metrics import RANKING_METRICS, compute_confusion, reweight_rows
from qverdict.evaluation.scoring.objective import ScoredRows
from qverdict.evaluation.search.refit import find_most_common_params
from qverdict.evaluation.selection import QUANTUM
from qverdict.evaluation.splitting.sampling import sample_indices
from qverdict.evaluation.views import View
from qverdict.kernels.diagnostics import diagnose
from qverdict.kernels.projected import ProjectedKernel
from qverdict.models.svc import QuantumSVC
from qverdict.report.table_inputs import sample_table

IMPORTANCE_ROWS = range(500, 2_000)
"""Folds are refitted until this many rows are held out. A larger fold is sampled."""
IMPORTANCE_SHUFFLES = 5
MAX_IMPORTANCE_COLUMNS = 500
BLOCH_BASES = 3

DIAGNOSTIC_ROWS = 300
DIAGNOSTIC_KERNELS = 2
DIAGNOSTIC_FOLDS = 5
BANDWIDTH_FACTORS = (0.025, 0.064, 0.16, 0.4, 1, 2.5, 6.25, 16)


class Device(NamedTuple):
    """The assumed rates of a quantum computer. The fields are the notebook's parameters."""

    shots: int
    gate_ns: float
    readout_us: float
    reset_us: float
    gate_error: float
    readout_error: float


class Pilot(NamedTuple):
    """What one quantum model needs to repeat one outer fold on a device."""

    model: str
    feature_map: FeatureMap
    n_features: int
    resources: Resources
    circuit_count: int
    seconds: float


class Diagnostics(NamedTuple):
    """The diagnostics of some kernels, and the bandwidth curves of the first and of the RBF kernel."""

    n_rows: int
    kernels: dict[str, dict[str, float]]
    curves: dict[str, pd.DataFrame]


def get_threshold_metric(result: Comparison) -> str:
    """Return the metric for which the recommended model's threshold is tuned."""
    return result.objective.threshold_metric if result.objective.costs is None else "cost"


def compute_outcome_rates(result: Comparison) -> Floats:
    """Return the recommended model's proportion of test rows by true class (rows) and predicted class."""
    objective = result.objective
    confusions = []
    for fold in result.judged(result.recommendation.model):
        codes = fold.test.codes
        weights = reweight_rows(codes, objective.class_proportions)
        predictions = fold.predictions[get_threshold_metric(result)]
        confusions.append(compute_confusion(codes, predictions, weights, len(objective.classes)) / len(codes))
    return np.mean(confusions, axis=0)


def compute_importances(table: Table, result: Comparison, seed: int) -> pd.DataFrame:
    """Return the score that the recommended model loses when each column (row) is shuffled, in each trial.

    The model is refitted on an outer fold's training rows, and only that fold's test rows are shuffled.
    An ensemble, which is slow to refit, gets one fold. The most important column comes first.
    """
    objective = result.objective
    name = result.recommendation.model
    fold_count = 1 if name in result.teams else len(result.folds) // result.design.n_repeats
    fold_count = min(fold_count, math.ceil(IMPORTANCE_ROWS.start / len(result.splits[-1].test)))

    def score_model(model: Champion, X: pd.DataFrame, codes: Integers) -> float:
        labels, probabilities = model.judge(X)
        weights = reweight_rows(codes, objective.class_proportions)
        if objective.metric in RANKING_METRICS:
            return float(objective.score_ranking(objective.metric, ScoredRows(codes, probabilities), weights))
        predictions = pd.Index(model.classes_).get_indexer(labels)
        return objective.sign * float(
            objective.score_predictions(codes, predictions, weights)[objective.metric]
        )

    trials = []
    for train, test in result.splits[-fold_count:]:
        groups, times = (None if each is None else each.iloc[train] for each in (table.groups, table.times))
        model = result.refit(name, table.X.iloc[train], table.y.iloc[train], groups=groups, times=times)
        rows = test[sample_indices(result.metadata.codes[test], IMPORTANCE_ROWS.stop, seed)]
        importance = permutation_importance(
            model,
            table.X.iloc[rows],
            result.metadata.codes[rows],
            scoring=score_model,
            n_repeats=math.ceil(IMPORTANCE_SHUFFLES / fold_count),
            random_state=seed,
        )
        trials.append(importance.importances)
    importances = pd.DataFrame(np.hstack(trials), index=table.X.columns)
    return importances.iloc[np.argsort(-importances.mean(axis="columns").to_numpy(), kind="stable")]


def plan_pilots(result: Comparison, device: Device) -> list[Pilot]:
    """Return a pilot for the best model of each quantum family, the best first."""
    best_by_family: dict[str, str] = {}
    for name in sorted(
        result.teams[QUANTUM], key=lambda name: -result.objective.sign * result.values(name).mean()
    ):
        best_by_family.setdefault(result.candidate_info[name].family, name)
    return [_plan_pilot(result, name, device) for name in best_by_family.values()]


def diagnose_table(table: Table, result: Comparison, seed: int) -> Diagnostics:
    """Diagnose the untrained kernels that weigh most in the quantum champion, at their usual hyperparameters.

    Variational circuits and photonic networks have no kernel, and are skipped.
    """
    sample = sample_table(table, DIAGNOSTIC_ROWS, seed)
    codes = pd.factorize(sample.y, sort=True)[0]
    weights = result.blend(QUANTUM)
    names = [
        name for name in result.teams[QUANTUM] if _is_untrained_kernel(result.candidates[name].estimator)
    ]
    kernels = {}
    curves: dict[str, pd.DataFrame] = {}
    for name in sorted(names, key=lambda name: -weights.get(name, 0))[:DIAGNOSTIC_KERNELS]:
        candidate = result.candidates[name]
        model = candidate.build_model(find_most_common_params(result, name), seed)
        model.set_params(n_landmarks=None)
        inputs = View(candidate.components).make_pipeline().fit_transform(sample.X, codes)
        scale, gram, _ = model.make_stages(len(inputs)).named_steps.values()
        angles = scale.fit_transform(inputs)
        kernels[name] = diagnose(gram.fit_transform(angles, codes)[0], angles, codes)
        if not curves:
            rbf = clone(model).set_params(kernel=RBFKernel(), bandwidth=1.0)
            grid = {"bandwidth_factor": BANDWIDTH_FACTORS, "C": [model.C]}
            n_folds = min(DIAGNOSTIC_FOLDS, len(result.folds) // result.design.n_repeats)
            try:
                for label, estimator in {name: model, "RBF kernel on the same inputs": rbf}.items():
                    curves[label] = compute_grid_curve(
                        estimator, grid, inputs, codes, result.objective, n_folds, seed
                    )
            except ValueError:  # The sample has too few distinct rows of a class. The verdict stands.
                curves = {}
    return Diagnostics(len(codes), kernels, curves)


def _plan_pilot(result: Comparison, name: str, device: Device) -> Pilot:
    """Count the circuits of the last outer fold. Any weights of a circuit are trained on the simulator."""
    candidate = result.candidates[name]
    model = candidate.estimator
    train_count, test_count = map(len, result.splits[-1])
    test = None
    if not isinstance(model, QuantumSVC):
        circuit_count = test_count
    elif isinstance(model.kernel, ProjectedKernel):
        circuit_count = BLOCH_BASES * (train_count + test_count)
    else:
        test = "inversion"
        basis_count = result.fit_results[name, len(result.folds) - 1].n_landmarks or train_count
        other_count = train_count + test_count - basis_count
        circuit_count = basis_count * (basis_count + 1) // 2 + basis_count * other_count
        if model.alignment is not None and result.objective.positive is None:
            circuit_count *= len(result.objective.classes)  # Each class has its own trained kernel.
    feature_map = candidate.find_circuits()[0]
    n_features = candidate.components or result.design.n_columns
    resources = count_resources(feature_map, n_features, test)
    shot_seconds = resources.depth * device.gate_ns * 1e-9 + (device.readout_us + device.reset_us) * 1e-6
    seconds = circuit_count * device.shots * shot_seconds
    return Pilot(name, feature_map, n_features, resources, circuit_count, seconds)


def _is_untrained_kernel(model: object) -> bool:
    return isinstance(model, QuantumSVC) and model.alignment is None
