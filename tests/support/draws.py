"""Draw tables from a population, compare on each, and set the interval beside the truth."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from populations import draw

from qverdict.arrays import Floats
from qverdict.data.fraud import select_study_features
from qverdict.data.table import load_table
from qverdict.evaluation import default_models, statistics
from qverdict.evaluation.comparison import compare
from qverdict.evaluation.efforts import EFFORTS
from qverdict.evaluation.result import Comparison
from qverdict.evaluation.scoring.objective import DECIDING_METRICS
from qverdict.evaluation.selection import CLASSICAL, QUANTUM
from qverdict.evaluation.statistics import compute_corrected_t

HOLDOUT_ROWS = 4_000
QUICK, STANDARD = EFFORTS["quick"], EFFORTS["standard"]
Design = Callable[[np.random.Generator], dict[str, Any]]
"""Draws a table and rows to hold out, as arguments of ``compare``."""


def generated(task: str, n_rows: int, **options: Any) -> Design:
    """Return the design that draws rows from one of the generated tasks."""

    def design(rng: np.random.Generator) -> dict[str, Any]:
        X, y, _ = draw(task, n_rows, rng)
        return {"X": X, "y": y, "holdout": draw(task, HOLDOUT_ROWS, rng)[:2]} | options

    return design


def sampled(X: pd.DataFrame, y: pd.Series, n_rows: int, rng: np.random.Generator) -> dict[str, Any]:
    """Draw rows of a real table, and hold out up to so many of each class of the rest, at the true rate."""
    order = rng.permutation(len(y))
    rows, rest = order[:n_rows], y.iloc[order[n_rows:]].groupby(y).head(HOLDOUT_ROWS).index
    rate = y.value_counts(normalize=True).min()
    return {"X": X.iloc[rows], "y": y.iloc[rows], "holdout": (X.loc[rest], y[rest]), "prevalence": rate}


def _fraud(rng: np.random.Generator) -> dict[str, Any]:
    table = load_table("fraud")
    return sampled(select_study_features(table.X).iloc[:, :4], table.y, 1_500, rng)


def _clustered(n_clusters: int, size: int, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    """Rows of a cluster lie near each other, and share a shift of their log odds."""
    cluster = np.repeat(np.arange(n_clusters), size)
    X = 0.8 * rng.normal(size=(n_clusters, 4))[cluster] + 0.6 * rng.normal(size=(len(cluster), 4))
    logits = 1.5 * np.sin(1.5 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=n_clusters)[cluster]
    return X, (rng.logistic(size=len(X)) < logits).astype(int), cluster


def _groups(rng: np.random.Generator) -> dict[str, Any]:
    X, y, cluster = _clustered(60, 6, rng)
    return {"X": X, "y": y, "groups": cluster, "holdout": _clustered(HOLDOUT_ROWS, 1, rng)[:2]}


def _times(rng: np.random.Generator) -> dict[str, Any]:
    X, y, _ = _clustered(60, 8, rng)
    return {"X": X, "y": y, "times": np.arange(len(y)), "holdout": _clustered(HOLDOUT_ROWS, 1, rng)[:2]}


def twins(task: str, n_rows: int) -> Design:
    """Return a design with two all but identical champions: the fidelity kernel, and the RBF kernel."""
    quantum = {"fidelity kernel": default_models.make_quantum_candidates(effort=QUICK)["fidelity kernel"]}
    classical = {"RBF SVM": default_models.make_matched_baselines(QUICK)["RBF SVM"]}
    return generated(task, n_rows, quantum=quantum, classical=classical)


DESIGNS: dict[str, Design] = {
    "smooth rule, 300 rows": generated("smooth", 300),
    "linear rule, 300 rows": generated("linear", 300),
    "fraud, 1,500 rows": _fraud,
    "near-perfect, 150 rows": generated("three clear classes", 150),
    "five classes, 300 rows": generated("five classes", 300),
    "60 groups of 6": _groups,
    "480 rows in time": _times,
    "near-identical champions": twins("linear", 300),
}


def run_draw(design: Design, seed: int, n_repeats: int = STANDARD.n_repeats) -> Comparison:
    """Compare the two kernels with logistic regression, an RBF SVM, a forest and boosting, on one draw.

    The outer folds are the standard ones. The searches are the quick ones, at a third of the time.
    """
    arguments = design(np.random.default_rng(seed))
    kernels = {
        name: each
        for name, each in default_models.make_quantum_candidates(effort=QUICK).items()
        if "kernel" in name
    }
    baselines = default_models.make_full_table_baselines(len(arguments["y"]), QUICK)
    classical = default_models.make_matched_baselines(QUICK)
    classical |= {name: baselines[name] for name in ("random forest", "gradient boosting")}
    folds = {"n_folds": STANDARD.n_folds, "n_repeats": 1 if "times" in arguments else n_repeats}
    arguments = {"quantum": kernels, "classical": classical} | folds | arguments
    return compare(**arguments, controls={}, effort="quick", n_jobs=1, random_state=seed)


def measure(result: Comparison) -> pd.DataFrame:
    """Set each metric's interval beside the truth: the fitted champions' difference on the holdout rows.

    That is done with all the folds, and with their first drawing alone. ``plain_half_width`` is half the
    corrected t interval between each side's one best model on the inner folds.
    """
    objective, rows = result.objective, []
    prevalence = (
        None if objective.class_proportions is None else objective.class_proportions[objective.positive]
    )
    rarest = np.bincount(result.metadata.codes).argmin()
    costs = {label: 4.0 if code == rarest else 1.0 for code, label in enumerate(objective.classes)}
    versions = {1: _first_repeat(result), result.design.n_repeats: result}
    for metric in DECIDING_METRICS:
        question = {"metric": metric, "prevalence": prevalence, "costs": costs if metric == "cost" else None}
        judged = {n_repeats: each.rejudge(**question) for n_repeats, each in versions.items()}
        whole = judged[result.design.n_repeats]
        differences = _best(whole, QUANTUM) - _best(whole, CLASSICAL)
        for n_repeats, each in judged.items():
            plain = compute_corrected_t(differences[: len(each.folds)], each.test_to_train)
            labels = {"repeats": n_repeats, "metric": metric}
            rows.append(
                labels | _against_the_truth(each) | {"plain_half_width": plain.interval()[1] - plain.mean}
            )
    return pd.DataFrame(rows)


def _against_the_truth(result: Comparison) -> dict[str, Any]:
    low, high = result.difference().interval()
    truth = result.holdout_score(QUANTUM) - result.holdout_score(CLASSICAL)
    is_win = result.verdict == "quantum better"
    return {
        "truth": truth,
        "difference": result.difference().mean,
        "half_width": (high - low) / 2,
        "covered": low <= truth <= high,
        "win": is_win,
        "false_win": is_win and result.objective.sign * truth <= 0,
        "decided": statistics.decide_answer(result.gain, result.objective.margin) != "cannot tell",
    }


def _first_repeat(result: Comparison) -> Comparison:
    n_folds = len(result.folds) // result.design.n_repeats
    return replace(result, folds=result.folds[:n_folds], design=result.design._replace(n_repeats=1))


def _best(result: Comparison, champion: str) -> Floats:
    """Return each fold's test score of the side's model that did best on its inner folds."""
    scores = []
    for k, fold in enumerate(result.folds):
        inner = {name: result.fit_results[name, k].tuning.inner for name in result.teams[champion]}
        inner_scores = {
            name: result.objective.score_inner_folds(parts, fold.class_proportions)
            for name, parts in inner.items()
        }
        scores.append(result.values(max(inner_scores, key=inner_scores.__getitem__))[k])
    return np.array(scores)
