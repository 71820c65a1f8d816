"""The standard error of a cross-validated score, or of a difference of scores, from the test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qverdict.arrays import Floats, Integers
from qverdict.evaluation.scoring.objective import Objective
from qverdict.evaluation.splitting.groups import SampleMetadata, Split
from qverdict.evaluation.statistics import Estimate, compute_corrected_t

MIN_GROUPS_PER_CLASS = 4
"""In each test fold. With fewer, the coverage of the jackknife interval has not been verified."""
SINGLE_REPEAT_INFLATION = 1.2
"""Without repeats, the variance due to the random split is not averaged out."""
MAX_REPLICATES = 100
MIN_REPLICATES = 20
MAX_WEIGHTS = 4_000_000


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Estimates the mean value that the models fitted in the ``splits`` would have on new rows."""

    metadata: SampleMetadata
    splits: Sequence[Split]
    n_repeats: int
    class_ranks: Integers

    @cached_property
    def has_enough_groups(self) -> bool:
        """Whether every test fold holds enough independent rows or groups of every class."""
        return all(self._count_groups(split.test).min() >= MIN_GROUPS_PER_CLASS for split in self.splits)

    @cached_property
    def test_to_train(self) -> float:
        """The mean ratio of test rows to training rows."""
        return float(np.mean([len(split.test) / len(split.train) for split in self.splits]))

    def make_weights(self, fold_index: int) -> Floats:
        """Return weights for a fold's test rows, indexed [row, replicate]. Replicate 0 holds every row."""
        rows = self.splits[fold_index].test
        if not self.has_enough_groups:
            return np.ones((len(rows), 1))
        deletions = make_deletion_weights(
            self.metadata.group_ids[rows], self.class_ranks[self.metadata.codes[rows]]
        )
        return np.column_stack([np.ones(len(rows)), deletions])

    def estimate_mean(self, replicates: Sequence[Floats], min_error: float = 0.0) -> Estimate:
        """Return the mean over the folds, given each fold's value under each of its :meth:`make_weights`.

        The variance is the jackknife's, or that of the folds' values if it is larger. Repeats test the same
        rows again, so they do not count as more rows. Without enough groups this is the corrected t.
        """
        values = np.round([fold_replicates[0] for fold_replicates in replicates], 12)
        if not self.has_enough_groups:
            estimate = compute_corrected_t(values, self.test_to_train)
            return estimate._replace(error=max(estimate.error, min_error))
        row_variance = np.mean([compute_jackknife_variance(each[1:]) for each in replicates])
        variance = max(row_variance, np.var(values, ddof=1)) / (len(self.splits) / self.n_repeats)
        if self.metadata.times is None:
            variance *= SINGLE_REPEAT_INFLATION if self.n_repeats == 1 else 1
            independent_count = int(self._tested_group_counts.min())
        else:  # Rows that are close in time may be correlated, so only whole periods count as independent.
            independent_count = len(self.splits)
        return Estimate(float(values.mean()), max(float(np.sqrt(variance)), min_error), independent_count - 1)

    def compute_min_error(self, objective: Objective, metric: str) -> float:
        """Return the change in a metric that one test row or group can cause, a floor for any error."""
        proportions = objective.class_proportions
        if proportions is None:
            proportions = np.bincount(self.metadata.codes[self._tested_rows]) / len(self._tested_rows)
        if metric == "cost" and objective.costs is not None:
            class_weights = objective.costs * proportions
        elif metric == "accuracy":
            class_weights = proportions
        else:
            class_weights = np.full(len(proportions), 1 / len(proportions))
        return float(np.max(class_weights / self._tested_group_counts))

    @cached_property
    def _tested_rows(self) -> Integers:
        return np.unique(np.concatenate([split.test for split in self.splits]))

    @cached_property
    def _tested_group_counts(self) -> Integers:
        return self._count_groups(self._tested_rows)

    def _count_groups(self, rows: Integers) -> Integers:
        """Return the number of distinct groups of each class among ``rows``."""
        codes = self.metadata.codes[rows]
        group_ids = self.metadata.group_ids[rows]
        return np.array(
            [len(np.unique(group_ids[codes == code])) for code in range(len(self.metadata.classes))]
        )


def make_deletion_weights(group_ids: Integers, codes: Integers) -> Floats:
    """Return jackknife weights, indexed [row, replicate]. Each replicate leaves out whole groups.

    Where there are more groups than replicates, they are assigned to replicates round-robin, class by class.

    >>> sorted(make_deletion_weights(np.array([7, 7, 3]), np.zeros(3, int)).T.tolist())
    [[0.0, 0.0, 1.0], [1.0, 1.0, 0.0]]
    """
    _, first_rows, groups = np.unique(group_ids, return_index=True, return_inverse=True)
    max_replicates = int(np.clip(MAX_WEIGHTS // len(group_ids), MIN_REPLICATES, MAX_REPLICATES))
    replicate_count = min(len(first_rows), max_replicates)
    order = np.lexsort([np.random.default_rng(0).permutation(len(first_rows)), codes[first_rows]])
    deleted_in = np.argsort(order)[groups] % replicate_count
    return (deleted_in[:, None] != np.arange(replicate_count)).astype(np.float64)


def compute_jackknife_variance(replicates: Floats) -> float:
    """Return the variance of a statistic, from its values with each group left out.

    >>> round(compute_jackknife_variance(np.array([2.5, 2.0, 1.5])), 3)  # The mean of 1, 2 and 3.
    0.333
    """
    return float((len(replicates) - 1) * replicates.var())
