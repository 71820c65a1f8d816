"""Tune each candidate on an outer fold's training rows, refit it, and score the test rows."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.neural_network import MLPClassifier

from qverdict.arrays import Integers
from qverdict.evaluation.candidates import Candidate, DefaultCandidate, find_unset_seeds, iterate_parts
from qverdict.evaluation.presentation.descriptions import describe_circuits
from qverdict.evaluation.scoring.objective import Objective, ScoredRows
from qverdict.evaluation.scoring.scores import FittedModel, compute_margin_moments
from qverdict.evaluation.search.grid import Edge, GridSearch, Params, find_best_trial
from qverdict.evaluation.search.paths import Block, fit_model, make_split_block
from qverdict.evaluation.splitting.folds import Fold, TuningSample
from qverdict.evaluation.views import View
from qverdict.models.variational import VariationalClassifier
from qverdict.threads import limit_to_one_thread

NON_CONVEX_MODELS = (VariationalClassifier, MLPClassifier)
MAX_REFIT_ATTEMPTS = 3
MAX_AUC_DEFICIT = 0.01
"""A refit has failed if its training AUC is this far below the inner fits' held-out AUC."""


class TuningResult(NamedTuple):
    """What the inner folds found for one candidate."""

    params: Params
    trials: list[tuple[Params, float]]
    """Each point tried, with its inner score, signed so that higher is better."""
    edges: list[Edge]
    inner: list[ScoredRows]
    """Scores of training rows at ``params``: held out if the candidate is nested."""
    is_underfit: bool = False
    """Whether every refit ended in a poor local minimum, which excludes the model from ensembles."""


class FitResult(NamedTuple):
    """The result of one candidate on one outer fold."""

    tuning: TuningResult
    test: ScoredRows
    holdout: ScoredRows | None
    seconds: dict[str, float]
    n_landmarks: int | None
    circuit_description: str


class Holdout(NamedTuple):
    """Rows that are in no fold."""

    table: pd.DataFrame
    codes: Integers


@dataclass(frozen=True, eq=False)
class FoldEvaluator:
    """One outer fold of a table in one view. Every step is fitted on the training rows alone."""

    table: pd.DataFrame
    fold: Fold
    view: View
    objective: Objective
    n_extensions: int
    class_ranks: Integers
    holdout: Holdout | None = None

    def evaluate_candidates(self, candidates: Mapping[str, Candidate]) -> dict[str, FitResult]:
        """Tune and fit each candidate, and score the test rows and any holdout rows."""
        preprocessing = self._training_inputs[0]
        test_inputs = preprocessing.transform(self.table.iloc[self.fold.split.test])
        holdout_inputs = self.holdout and preprocessing.transform(self.holdout.table)
        results = {}
        for name, candidate in candidates.items():
            fitted, tuning, fit_seconds = self.fit_candidate(name, candidate)
            with self._run_model(name):
                start = time.perf_counter()
                test = ScoredRows(self.fold.codes[self.fold.split.test], fitted.score_rows(test_inputs))
                seconds = {"fit_seconds": fit_seconds, "predict_seconds": time.perf_counter() - start}
                holdout = self.holdout and ScoredRows(self.holdout.codes, fitted.score_rows(holdout_inputs))
            n_landmarks = getattr(fitted.model, "n_landmarks_", None)
            circuits = describe_circuits(fitted.model)
            results[name] = FitResult(tuning, test, holdout, seconds, n_landmarks, circuits)
        return results

    def fit_candidate(self, name: str, candidate: Candidate) -> tuple[FittedModel, TuningResult, float]:
        """Tune a candidate and fit it on all the training rows. Also return the seconds of that one fit."""
        with self._run_model(name):
            tuning = self._tune_candidate(candidate)
            fitted, seconds = self._fit_params(candidate, tuning.params, self.fold.seed)
            if not candidate.nested:
                return fitted, tuning._replace(inner=[self._score_training_rows(fitted)]), seconds
            if any(isinstance(part, NON_CONVEX_MODELS) for part in iterate_parts(candidate.estimator)):
                fitted, tuning = self._retry_failed_fit(candidate, fitted, tuning)
            return fitted, tuning, seconds

    @contextmanager
    def _run_model(self, name: str) -> Iterator[None]:
        """Use one thread, so that no result depends on the workers, and name the model in any error."""
        try:
            with limit_to_one_thread(), config_context(assume_finite=self.view.encoded):
                yield
        except (ValueError, LookupError, AttributeError) as error:
            message = f"the model {name!r} failed: {error}"
            if self.view.encoded and not isinstance(error, ValueError):
                message += ". It gets a NumPy matrix; for the DataFrame, pass Candidate(model, encoded=False)"
            raise ValueError(message) from error

    @cached_property
    def _training_inputs(self) -> tuple[Any, Any]:
        """The fitted preprocessing, and the training rows after it."""
        preprocessing = self.view.make_pipeline()
        rows = self.fold.split.train
        with limit_to_one_thread():
            inputs = preprocessing.fit_transform(
                self.table.iloc[rows], self.class_ranks[self.fold.codes[rows]]
            )
        return preprocessing, inputs

    @cached_property
    def _inner_blocks(self) -> dict[int | None, list[Block]]:
        """The inner splits of all the training rows, under None, and those of each tuning sample."""
        all_rows = TuningSample(np.arange(len(self.fold.split.train)), self.fold.inner)
        samples = {limit: self._make_blocks(sample) for limit, sample in self.fold.samples.items()}
        return {None: self._make_blocks(all_rows)} | samples

    def _make_blocks(self, sample: TuningSample) -> list[Block]:
        preprocessing, inputs = self._training_inputs
        rows = self.fold.split.train[sample.rows]
        codes = self.fold.codes[rows]
        if not self.view.encoded:
            return [Block(self.table.iloc[rows], codes, sample.splits)]
        if not preprocessing[0].target_encodings_:
            return [Block(inputs[sample.rows], codes, sample.splits)]
        table = self.table.iloc[rows]
        return [  # Target encoding reads labels, so each split fits its own.
            make_split_block(self.view.make_pipeline(), table, codes, split, self.class_ranks)
            for split in sample.splits
        ]

    def _tune_candidate(self, candidate: Candidate) -> TuningResult:
        tuning = TuningResult(candidate.settings[0], [], [], [])
        if not candidate.nested:
            return tuning
        is_sampled = candidate.tuning_rows in self.fold.samples
        if not is_sampled or len(candidate.settings) > 1:
            search = self._make_search(candidate, candidate.tuning_rows if is_sampled else None)
            trials, edges = search.run_search(self.n_extensions)
            best = find_best_trial(trials)
            tuning = TuningResult(
                best.params, [(each.params, each.score[0]) for each in trials], edges, best.folds
            )
        if is_sampled:  # The ensemble weights and the threshold must come from fits of full size.
            grid = {name: [value] for name, value in tuning.params.items()}
            tuning = tuning._replace(inner=self._make_search(candidate, None).evaluate_grid(grid)[0].folds)
        return tuning

    def _make_search(self, candidate: Candidate, tuning_rows: int | None) -> GridSearch:
        blocks = [Block(block.X, block.codes, block.splits) for block in self._inner_blocks[tuning_rows]]
        score_folds = partial(
            self.objective.score_inner_folds, training_proportions=self.fold.class_proportions
        )
        ranks = self._get_ranks(candidate)
        return GridSearch(candidate, blocks, score_folds, self.objective.margin, self.fold.seed, ranks)

    def _get_ranks(self, candidate: Candidate) -> Integers | None:
        return self.class_ranks if isinstance(candidate, DefaultCandidate) else None

    def _fit_params(self, candidate: Candidate, params: Params, seed: int) -> tuple[FittedModel, float]:
        preprocessing, inputs = self._training_inputs
        codes = self.fold.codes[self.fold.split.train]
        ranks = self._get_ranks(candidate)
        model = candidate.build_model(params, seed)
        start = time.perf_counter()
        model = fit_model(candidate, model, inputs, codes if ranks is None else ranks[codes])
        seconds = time.perf_counter() - start
        return FittedModel(preprocessing, model, compute_margin_moments(model, inputs), ranks), seconds

    def _score_training_rows(self, fitted: FittedModel) -> ScoredRows:
        return ScoredRows(self.fold.codes[self.fold.split.train], fitted.score_rows(self._training_inputs[1]))

    def _retry_failed_fit(
        self, candidate: Candidate, fitted: FittedModel, tuning: TuningResult
    ) -> tuple[FittedModel, TuningResult]:
        """Refit from other seeds while the model ranks its training rows worse than the inner fits did."""

        def compute_auc(folds: list[ScoredRows]) -> float:
            return self.objective.score_inner_folds(folds, self.fold.class_proportions)[1]

        required_auc = compute_auc(tuning.inner) - MAX_AUC_DEFICIT
        best_auc = compute_auc([self._score_training_rows(fitted)])
        for attempt in range(1, MAX_REFIT_ATTEMPTS if find_unset_seeds(candidate.estimator) else 1):
            if best_auc >= required_auc:
                break
            retried, _ = self._fit_params(candidate, tuning.params, self.fold.seed ^ attempt)
            auc = compute_auc([self._score_training_rows(retried)])
            if auc > best_auc:
                fitted = retried
                best_auc = auc
        return fitted, tuning._replace(is_underfit=best_auc < required_auc)


def group_by_view(candidates: Mapping[str, Candidate]) -> dict[View, dict[str, Candidate]]:
    """Group the candidates that share their preprocessing."""
    groups: dict[View, dict[str, Candidate]] = {}
    for name, candidate in candidates.items():
        view = View(candidate.components, bool(candidate.scaled), bool(candidate.all_levels))
        if candidate.encoded is False:
            view = View(encoded=False)
        groups.setdefault(view, {})[name] = candidate
    return groups
