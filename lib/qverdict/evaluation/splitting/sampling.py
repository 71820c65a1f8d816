"""Stratified samples of a table's rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qverdict.arrays import Integers
from qverdict.data.table import Table
from qverdict.evaluation.splitting.groups import rank_classes


@dataclass(frozen=True, eq=False)
class OversampledTable(Table):
    """A sample that holds more than their proportion of the rare classes."""

    class_proportions: dict[Any, float] = field(kw_only=True)
    """Those of the full table, to which a comparison is weighted."""


def sample_indices(codes: Integers, n_rows: int, seed: int) -> Integers:
    """Draw about ``n_rows`` row indices in the class proportions, oversampling the rare classes.

    >>> codes = np.repeat([0, 1], [9_990, 10])
    >>> np.bincount(codes[sample_indices(codes, 1_000, seed=0)]).tolist()
    [999, 10]
    """
    rng = np.random.default_rng(seed)
    ranks = rank_classes(codes)[codes]
    counts = np.bincount(ranks)
    min_quota = max(n_rows // (4 * len(counts)), 1)
    quotas = np.maximum(counts * n_rows // len(codes), min_quota)
    rows = [rng.permutation(np.flatnonzero(ranks == rank))[:quota] for rank, quota in enumerate(quotas)]
    return np.sort(np.concatenate(rows))


def get_prevalence(table: Table) -> dict[Any, float] | None:
    """Return the ``prevalence`` argument that undoes a table's oversampling, or None if it has none."""
    return table.class_proportions if isinstance(table, OversampledTable) else None
