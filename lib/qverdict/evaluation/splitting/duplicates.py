"""Distinguish duplicate records, which must stay on one side of a split, from coincidentally equal rows."""

from functools import reduce
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.preprocessing import robust_scale

from qverdict.arrays import Floats, Integers
from qverdict.data.preprocessing import make_encoder
from qverdict.models.scaling import Standardizer

EXCESS_RATIO = 2.0
"""Identical rows are duplicates if they are this many times as frequent as coincidence would make them."""
MAX_MIXED_ROWS = 20
"""This many identical rows whose labels disagree are not one record."""
MAX_DISCRETE_VALUES = 20
CHAIN_ORDER = 3
NEIGHBOUR_COUNT = 30
NEAR_FRACTION = 0.05
"""A near duplicate lies within this fraction of the distance to a row's thirtieth neighbour."""
THINNING_FACTOR = 3
MIN_PURITY = 0.9
MIN_RECORDS_PER_CLASS = 3
PROBE_ROWS = 2_000
MAX_DIMENSIONS = 10


class DuplicateCounts(NamedTuple):
    """The numbers of rows of each kind."""

    exact: int = 0
    near: int = 0
    coincidental: int = 0
    """Rows that equal another in every column, and are treated as independent."""
    is_user_choice: bool = False


def find_duplicates(
    X: pd.DataFrame, labels: Integers, copies: bool | None = None
) -> tuple[Integers, DuplicateCounts]:
    """Return a record id for each row, and the counts. ``copies`` overrides the decision on identical rows.

    >>> coins = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 3)))
    >>> find_duplicates(coins, np.arange(50) % 2)[1]
    DuplicateCounts(exact=0, near=0, coincidental=50, is_user_choice=False)
    """
    # Adding zero turns -0.0 into 0.0, which every model treats as equal.
    columns = [
        pd.factorize(column + 0.0 if column.dtype.kind == "f" else column, use_na_sentinel=False)[0]
        for _, column in X.items()
    ]
    keys = np.random.default_rng(0).integers(2**63, size=len(columns)) * 2 + 1
    hashes = [
        pd.util.hash_array(column).view(np.int64) * key for column, key in zip(columns, keys, strict=True)
    ]
    patterns = pd.factorize(reduce(np.add, hashes))[0]
    sizes = np.bincount(patterns)[patterns]
    is_exact = sizes > 1
    if copies is None:
        label_sizes = pd.Series(labels).groupby([patterns, labels]).transform("size")
        majority_sizes = label_sizes.groupby(patterns).transform("max").to_numpy()
        is_exact &= (sizes < MAX_MIXED_ROWS) | (sizes - majority_sizes < 2)
        is_exact &= is_exact.any() and is_exact.sum() > EXCESS_RATIO * _estimate_coincidences(columns, hashes)
        first_column = X.iloc[:, 0]
        if (
            X.shape[1] == 1
            and first_column.dtype.kind == "f"
            and first_column.nunique() > MAX_DISCRETE_VALUES
        ):
            # With no other column, only the precision of the values shows whether ties are coincidental.
            is_exact = (sizes > 1) & (first_column.round(3) != first_column).to_numpy().any()
    elif not copies:
        return np.arange(len(X)), DuplicateCounts(coincidental=int(is_exact.sum()), is_user_choice=True)

    distinct = np.unique(patterns, return_index=True)[1]
    distinct_hashes = [column_hashes[distinct] for column_hashes in hashes]
    clusters = _cluster_near_duplicates(X.iloc[distinct], np.asarray(labels)[distinct], distinct_hashes)
    is_near = (np.bincount(clusters)[clusters] > 1)[patterns]
    record_ids = np.where(is_exact | is_near, clusters[patterns], len(X) + np.arange(len(X)))
    counts = DuplicateCounts(
        exact=int((is_exact & ~is_near).sum()),
        near=int(is_near.sum()),
        coincidental=int(((sizes > 1) & ~is_exact & ~is_near).sum()),
        is_user_choice=copies is not None,
    )
    return pd.factorize(record_ids)[0], counts


def label_components(sources: Integers, targets: Integers, node_count: int) -> Integers:
    """Return the connected component of each node of a graph, given the two ends of each edge."""
    edges = coo_array((np.ones(len(sources)), (sources, targets)), shape=(node_count, node_count))
    return connected_components(edges, directed=False)[1].astype(np.intp)


def _estimate_coincidences(columns: list[Integers], hashes: list[Integers]) -> float:
    """Estimate how many rows would equal another if no record were duplicated.

    Rows that equal a row in all columns but one give the density around it, and the frequency of its value
    in that column gives how many of them should match there too. Where columns determine each other, as
    indicators do, no such rows exist; so Markov chains over the columns, of order 0 and ``CHAIN_ORDER``,
    are tried as well. The largest estimate is returned.
    """
    row_hashes = reduce(np.add, hashes)
    row_count = len(row_hashes)
    identical_counts = _count_matches(row_hashes)
    varying = [column_hashes for column, column_hashes in zip(columns, hashes, strict=True) if column.any()]
    estimates = []
    for column_hashes in varying:
        value_counts = _count_matches(column_hashes)
        neighbour_counts = _count_matches(row_hashes - column_hashes) - identical_counts
        estimates.append(neighbour_counts * value_counts / (row_count - value_counts))
    for order in (0, CHAIN_ORDER):
        expected = (row_count - identical_counts).astype(np.float64)
        for index, column_hashes in enumerate(varying):
            context = reduce(np.add, varying[max(0, index - order) : index], np.zeros_like(column_hashes))
            context_counts = np.maximum(_count_matches(context) - identical_counts, 1)
            expected *= (_count_matches(context + column_hashes) - identical_counts) / context_counts
        estimates.append(expected)
    return max(-np.expm1(-expected).sum() for expected in estimates)


def _count_matches(values: Integers) -> Integers:
    """Count, for each row, the rows that hold its value."""
    codes = pd.factorize(values)[0]
    return np.bincount(codes)[codes]


def _cluster_near_duplicates(X: pd.DataFrame, labels: Integers, hashes: list[Integers]) -> Integers:
    """Return a cluster id for each distinct row. A cluster is far denser than the rows around it.

    Distance is measured in the continuous columns, and the other columns must be equal. A cluster of more
    than ``NEIGHBOUR_COUNT`` rows is found by searching for neighbours in smaller and smaller random subsets.
    """
    is_continuous = np.array(
        [column.dtype.kind in "iufmM" and column.nunique() > MAX_DISCRETE_VALUES for _, column in X.items()]
    )
    if len(X) <= NEIGHBOUR_COUNT or not is_continuous.any():
        return np.arange(len(X))
    rng = np.random.default_rng(0)
    discrete_hashes = reduce(np.add, compress(hashes, ~is_continuous), np.zeros(len(X), np.int64))
    values = make_encoder().fit_transform(X.loc[:, is_continuous])[:, : is_continuous.sum()]
    projection = np.eye(values.shape[1])
    if values.shape[1] > MAX_DIMENSIONS:  # A k-d tree is slow in more; a random projection keeps distances.
        projection = rng.normal(size=(values.shape[1], MAX_DIMENSIONS))
    order = rng.permutation(len(X))
    probe_rows = order[:PROBE_ROWS]
    points = Standardizer().fit_transform(values) @ projection
    clusters = label_components(*_find_near_pairs(points, discrete_hashes, order, probe_rows), len(X))

    # Standardizer maps a heavy-tailed column through its ranks, which would spread a large cluster out.
    points = np.arcsinh(robust_scale(values)) @ projection
    subset_size = len(X) // THINNING_FACTOR
    while subset_size > NEIGHBOUR_COUNT:
        sources, targets = _find_near_pairs(points, discrete_hashes, order[:subset_size], probe_rows)
        merged = label_components(clusters[sources], clusters[targets], len(X))[clusters]
        if len(sources) and _are_records(merged, labels):
            clusters = merged
        subset_size //= THINNING_FACTOR
    return clusters


def _find_near_pairs(
    points: Floats, discrete_hashes: Integers, reference_rows: Integers, probe_rows: Integers
) -> tuple[Integers, Integers]:
    """Pair each row with the reference rows near it, unless coincidence explains the pairs of ``probe_rows``.

    By coincidence, at least as many pairs lie between once and twice the near distance apart as within it.
    """
    tree = KDTree(points[reference_rows])

    def query_neighbours(rows: Integers) -> tuple[Floats, Integers]:
        distances, indices = tree.query(points[rows], NEIGHBOUR_COUNT + 1)
        neighbours = reference_rows[indices]
        ratios = distances / np.maximum(NEAR_FRACTION * distances[:, -1:], 1e-300)
        is_eligible = (discrete_hashes[neighbours] == discrete_hashes[rows, None]) & (
            neighbours != rows[:, None]
        )
        return np.where(is_eligible, ratios, np.inf), neighbours

    ratios, _ = query_neighbours(probe_rows)
    near_count = (ratios < 1).sum()
    coincidental_count = ((ratios >= 1) & (ratios < 2)).sum()
    if near_count <= EXCESS_RATIO * coincidental_count + 0.01 * len(probe_rows):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    ratios, neighbours = query_neighbours(np.arange(len(points)))
    return np.nonzero(ratios < 1)[0], neighbours[ratios < 1]


def _are_records(clusters: Integers, labels: Integers) -> bool:
    """Return whether large clusters are records, and neither whole classes nor regions with mixed labels."""
    pair_sizes = pd.Series(labels).groupby([clusters, labels]).size()
    by_cluster = pair_sizes.groupby(level=0)
    is_shared = by_cluster.sum() > 1
    is_pure = by_cluster.max()[is_shared].sum() >= MIN_PURITY * by_cluster.sum()[is_shared].sum()
    return bool(is_pure and pair_sizes.groupby(level=1).size().min() >= MIN_RECORDS_PER_CLASS)
