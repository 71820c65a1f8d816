"""Splits that keep the classes in proportion, grouped rows together, and the future out of training."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qverdict.arrays import Integers
from qverdict.data.io.limits import MAX_CLASSES
from qverdict.evaluation.splitting.duplicates import DuplicateCounts, find_duplicates, label_components
from qverdict.evaluation.views import check_table
from qverdict.messages import format_count


class Split(NamedTuple):
    """The row indices to train on and to test on."""

    train: Integers
    test: Integers


@dataclass(frozen=True, eq=False)
class SampleMetadata:
    """What splitting needs of each row: its class code, its group, and its rank in time."""

    classes: tuple[Any, ...]
    codes: Integers
    group_ids: Integers
    times: Integers | None = None
    duplicates: DuplicateCounts = field(default_factory=DuplicateCounts)

    def select_rows(self, rows: Integers) -> SampleMetadata:
        """Return the metadata of some rows."""
        times = None if self.times is None else self.times[rows]
        return SampleMetadata(self.classes, self.codes[rows], self.group_ids[rows], times)

    def make_splits(self, n_folds: int, n_repeats: int, seed: int) -> list[Split]:
        """Return repeated stratified folds, or forward splits, which cannot be repeated, if there are times.

        Times too coarse for ``n_folds + 1`` periods, such as a few years, give fewer splits.

        >>> metadata = SampleMetadata(("a", "b"), codes=np.arange(20) % 2, group_ids=np.arange(20))
        >>> [len(split.test) for split in metadata.make_splits(n_folds=2, n_repeats=2, seed=0)]
        [10, 10, 10, 10]
        """
        masks = []
        if self.times is None:
            rng = np.random.default_rng(seed)
            for _ in range(n_repeats):
                folds = self._assign_folds(n_folds, rng)
                masks += [(folds != fold, folds == fold) for fold in range(n_folds)]
        else:
            periods = _assign_periods(self.times, n_folds + 1)
            n_folds = int(periods.max())
            if n_folds < 2:
                raise ValueError(
                    f"forward splits need three periods or more, and the times make only {n_folds + 1}: "
                    "give a finer time, or none"
                )
            for period in range(1, n_folds + 1):
                is_test = periods == period
                is_in_test_group = np.isin(self.group_ids, self.group_ids[is_test])
                masks.append(((periods < period) & ~is_in_test_group, is_test))
        splits = [Split(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]
        for split in splits:
            for rows in split:
                self._check_classes(rows, n_folds)
        return splits

    def _assign_folds(self, n_folds: int, rng: np.random.Generator) -> Integers:
        """Shuffle the groups, sort them by the rarest class in each, and assign them to folds round-robin.

        StratifiedGroupKFold assigns groups greedily in order of size, so its repeats can be identical.
        """
        groups = np.unique(self.group_ids, return_inverse=True)[1]
        rarest_ranks = np.zeros(groups.max() + 1, dtype=np.intp)
        np.maximum.at(rarest_ranks, groups, rank_classes(self.codes)[self.codes])
        order = np.lexsort((rng.random(len(rarest_ranks)), -rarest_ranks))
        return (np.argsort(order) % n_folds)[groups]

    def _check_classes(self, rows: Integers, n_folds: int) -> None:
        counts = np.bincount(self.codes[rows], minlength=len(self.classes))
        if counts.all():
            return
        code = int(counts.argmin())
        group_ids = self.group_ids[self.codes == code]
        size = f"{len(group_ids)} of the {len(self.codes):,} rows being split"
        group_count = len(np.unique(group_ids))
        if group_count < len(group_ids):
            size += (
                f", in {format_count(group_count, 'set')} of duplicates or grouped rows, which stay together "
                "(if identical rows are separate cases, set copies to false)"
            )
        if self.times is not None:
            raise ValueError(
                f"class {self.classes[code]!r} ({size}) is missing from one side of a forward split: "
                f"{n_folds} splits need every class in each of {n_folds + 1} periods, "
                "in rows whose group does not recur later"
            )
        raise ValueError(
            f"class {self.classes[code]!r} is too small for {n_folds} folds: it has {size}. "
            "Merge it with another class, leave its rows out, or use fewer folds"
        )


def make_metadata(
    X: Any, y: Any, groups: Any = None, times: Any = None, copies: bool | None = None
) -> SampleMetadata:
    """Validate the labels, groups and times, each of which has one value a row, and encode them."""
    labels = check_column("y", y, X)
    codes, classes = pd.factorize(labels.astype(object), sort=True)
    if (codes < 0).any():
        raise ValueError(f"y has no label in {(codes < 0).sum():,} rows: drop them first")
    if len(classes) < 2:
        raise ValueError(f"y must have two or more classes, but every row is {classes[0]!r}")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct values, and the limit is {MAX_CLASSES} classes: "
            "merge the rare classes, or cut a continuous target into classes"
        )
    time_ranks = None
    if times is not None:
        time_values = check_column("times", times, X).infer_objects()
        if time_values.dtype.kind not in "iufmM" or time_values.isna().any():
            raise ValueError("times must be dates or numbers, with no missing values")
        time_ranks = pd.factorize(time_values, sort=True)[0]
    group_labels = None if groups is None else check_column("groups", groups, X)
    record_ids, duplicates = find_duplicates(check_table(X), codes, copies)
    group_ids = merge_groups(record_ids, group_labels)
    return SampleMetadata(tuple(classes.tolist()), codes, group_ids, time_ranks, duplicates)


def rank_classes(codes: Integers) -> Integers:
    """Return each class's rank: the most frequent first, and of equals the one that occurs first.

    Unlike the codes, the ranks do not depend on the class names.

    >>> rank_classes(np.array([2, 0, 1, 1])).tolist()
    [2, 0, 1]
    """
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first_rows, -counts)))


def merge_groups(record_ids: Integers, groups: Any = None) -> Integers:
    """Return an id for each set of rows that share a record or a group, directly or through other rows.

    >>> merge_groups(np.array([0, 1, 1, 2]), groups=["a", "a", "b", "c"]).tolist()
    [0, 0, 0, 1]
    """
    if groups is None:
        return record_ids
    group_codes = pd.factorize(pd.Series(groups))[0]
    has_group = group_codes >= 0
    row_count = len(record_ids)
    labels = label_components(record_ids[has_group], row_count + group_codes[has_group], 2 * row_count)
    return labels[record_ids]


def check_column(name: str, values: Any, X: Any) -> pd.Series:
    """Return ``values`` as a Series with one value for each row of ``X``, refusing an ambiguous index."""
    if np.shape(values) != (len(X),):
        raise ValueError(
            f"{name} must have one value for each of the {len(X):,} rows, got shape {np.shape(values)}"
        )
    has_indexes = isinstance(values, pd.Series) and isinstance(X, pd.DataFrame)
    if has_indexes and not values.index.equals(X.index) and values.index.isin(X.index).any():
        is_reordered = values.index.isin(X.index).all()
        relation = "the index of X in another order" if is_reordered else "an index that overlaps that of X"
        raise ValueError(
            f"{name} has {relation}, so its rows could be paired in two ways: pass "
            f"{name}.loc[X.index] to pair them by label, or {name}.to_numpy() to pair them by position"
        )
    return pd.Series(values)


def _assign_periods(times: Integers, period_count: int) -> Integers:
    """Number up to ``period_count`` periods of about equal size. Rows with one time share a period.

    >>> _assign_periods(np.repeat([0, 1, 2], [2, 4, 3]), 3).tolist()
    [0, 0, 1, 1, 1, 1, 2, 2, 2]
    """
    starts = np.sort(times).searchsorted(times, "left")
    ends = np.sort(times).searchsorted(times, "right")
    # A time with many rows, such as a year, may start just before a boundary: its midpoint is then better.
    assignments = [
        np.unique(positions * period_count // len(times), return_inverse=True)[1]
        for positions in (starts, (starts + ends) // 2)
    ]
    return max(assignments, key=np.max)
