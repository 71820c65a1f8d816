"""A champion is a weighted ensemble of its models' calibrated probabilities, chosen on the inner folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.evaluation.scoring.objective import Objective, ScoredRows, concatenate_rows
from qverdict.evaluation.search.fitting import TuningResult
from qverdict.models.calibration import apply_calibration, fit_calibration

SELECTION_ROUNDS = 20
MAX_LEADERS = 5
"""The leaders are the best models by inner score that are within the margin of the very best."""
FALLBACK_SCALE = 1e-3
LABEL_SMOOTHING = 0.75
"""A threshold is tuned on labels that are moved this far towards the calibrated probability."""


class Ensemble(NamedTuple):
    """Weighted models, and how their probabilities become predicted classes."""

    weights: dict[str, float]
    """The largest first."""
    calibrations: dict[str, Floats]
    thresholds: dict[str, Floats]
    """For each metric: the threshold of two classes, or the offset for the score of each of more."""

    def compute_log_probabilities(self, scores: Mapping[str, Floats]) -> Floats:
        """Return each class's log probability, from each model's scores."""
        terms = [
            apply_calibration(scores[name], self.calibrations[name]) + np.log(weight)
            for name, weight in self.weights.items()
        ]
        return np.logaddexp.reduce(terms)

    def compute_ranking_scores(self, scores: Mapping[str, Floats]) -> Floats:
        """Return the scores that rank the rows for each class. A single model keeps its own."""
        if len(self.weights) == 1:
            return scores[next(iter(self.weights))]
        log_probabilities = self.compute_log_probabilities(scores)
        if log_probabilities.shape[1] == 2:
            return log_probabilities - log_probabilities[:, ::-1]
        return log_probabilities

    def predict_codes(self, scores: Mapping[str, Floats], positive: int | None, metric: str) -> Integers:
        """Return the class codes that are best for ``metric``."""
        if positive is None:
            return (self.compute_log_probabilities(scores) + self.thresholds[metric]).argmax(axis=1)
        is_positive = self.compute_ranking_scores(scores)[:, positive] > self.thresholds[metric]
        return np.where(is_positive, positive, 1 - positive)


@dataclass(frozen=True, eq=False)
class EnsembleBuilder:
    """Builds ensembles of the models of one outer fold, from their scores of its training rows."""

    tuning_results: Mapping[str, TuningResult]
    objective: Objective
    class_proportions: Floats
    calibrations: dict[str, Floats] = field(default_factory=dict)
    """A cache, which depends on the objective only through its class proportions."""

    def build_ensemble(self, weights: Mapping[str, float], is_held_out: bool) -> Ensemble:
        """Calibrate the models that have ``weights``, and tune their ensemble's thresholds."""
        objective = self.objective
        kept = {name: float(weight) for name, weight in weights.items() if weight}
        kept = dict(sorted(kept.items(), key=lambda item: -item[1]))
        ensemble = Ensemble(kept, {name: self._calibrate_model(name, is_held_out) for name in kept}, {})
        scores = {name: self._inner_rows[name].scores for name in kept}
        codes = self._inner_rows[next(iter(kept))].codes
        metrics = [objective.threshold_metric] + (["cost"] if objective.costs is not None else [])
        for metric in metrics:
            if objective.positive is None:
                utilities = objective.compute_utilities(self.class_proportions, metric)
                ensemble.thresholds[metric] = np.log(utilities if is_held_out else np.ones(len(utilities)))
                continue
            # The best threshold for the raw labels overfits their noise, most of all under unequal costs.
            probabilities = np.exp(ensemble.compute_log_probabilities(scores)[:, objective.positive])
            labels = (1 - LABEL_SMOOTHING) * (codes == objective.positive) + LABEL_SMOOTHING * probabilities
            ranking = ensemble.compute_ranking_scores(scores)[:, objective.positive]
            row_weights = objective.compute_weights(codes, self.class_proportions)
            threshold, _ = objective.find_threshold(labels, ranking, row_weights, metric)
            ensemble.thresholds[metric] = np.array(threshold)
        return ensemble

    def select_weights(self, names: tuple[str, ...]) -> dict[str, float]:
        """Return the weight of each of the nested models ``names`` in their ensemble.

        Greedy selection alone overfits where a class has few rows, and its log loss is not the deciding
        metric. So it gets half the weight, and the leaders on that metric share the other half equally.
        """
        names = tuple(name for name in names if not self.tuning_results[name].is_underfit) or names
        if len(names) == 1:
            return {names[0]: 1.0}
        scores = {
            name: self.objective.score_inner_folds(self.tuning_results[name].inner, self.class_proportions)
            for name in names
        }
        ranked = sorted(names, key=scores.__getitem__, reverse=True)
        min_score = scores[ranked[0]][0] - self.objective.margin
        leaders = [name for name in ranked[:MAX_LEADERS] if scores[name][0] >= min_score]
        greedy_weights = self.select_greedily(names)
        return {name: (greedy_weights[name] + (name in leaders) / len(leaders)) / 2 for name in ranked}

    def select_greedily(self, names: tuple[str, ...]) -> dict[str, float]:
        """Repeatedly add the model that most lowers the held-out log loss (Caruana et al., ICML 2004)."""
        if len(names) == 1:
            return {names[0]: 1.0}
        codes = self._inner_rows[names[0]].codes
        row_weights = self.objective.compute_weights(codes, self.class_proportions)
        likelihoods = np.empty((len(names), len(codes)))
        for index, name in enumerate(names):
            log_probabilities = apply_calibration(
                self._inner_rows[name].scores, self._calibrate_model(name, True)
            )
            likelihoods[index] = np.exp(log_probabilities[np.arange(len(codes)), codes]) + 1e-9
        counts = np.zeros(len(names))
        for _ in range(SELECTION_ROUNDS):
            counts[np.argmax(np.log(counts @ likelihoods + likelihoods) @ row_weights)] += 1
        return dict(zip(names, (counts / counts.sum()).tolist(), strict=True))

    @cached_property
    def _inner_rows(self) -> dict[str, ScoredRows]:
        return {name: concatenate_rows(tuning.inner) for name, tuning in self.tuning_results.items()}

    def _calibrate_model(self, name: str, is_held_out: bool) -> Floats:
        """Return a model's calibration. A reversed ranking gets nearly constant probabilities."""
        if name not in self.calibrations:
            codes, scores = self._inner_rows[name]
            row_weights = self.objective.compute_weights(codes, self.class_proportions)
            parameters = np.append(1.0, np.zeros(scores.shape[1]))
            if is_held_out or scores.shape[1] == 2:
                parameters = fit_calibration(scores, codes, row_weights)
            if parameters[0] <= 0:
                log_priors = np.log(np.bincount(codes, row_weights))
                parameters = np.append(FALLBACK_SCALE / (scores.std() or 1.0), log_priors)
            self.calibrations[name] = parameters
        return self.calibrations[name]
