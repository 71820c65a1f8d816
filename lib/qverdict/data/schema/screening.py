"""Find what would inflate a score: identifiers, columns that leak the label, and repeated subjects."""

import re
from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Integers
from qverdict.data.schema.rules import MAX_CODE_LEVELS
from qverdict.data.text_normalization import fold_text
from qverdict.messages import format_count

EMPTY = "it is empty"
CONSTANT = "it holds one value only"
INDEX = "it is the index of the rows"
MIN_LEAK_SCORE = 0.95
MAX_LEAK_ROWS = 1_000  # Of each class.
MAX_LEAK_CANDIDATES = 200
LEAK_BIN_COUNT = 20
MAX_TOKENS = 8  # A longer text is prose, and no identifier.
TOKEN_SAMPLE_SIZE = 1_000
MAX_CORRELATED_FEATURES = 50
MIN_MEAN_GROUP_SIZE = 1.5
MAX_GROUP_FRACTION = 0.2
MIN_CORRELATION = 0.1
MIN_GROUPS_PER_CLASS = 5  # One for each fold.
_TOKEN = re.compile(r"[^\W\d_]+\d*|\d+")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_]|customer|client|user|order|passenger|member|loan|row)(id|uuid|guid)$|^id[\W_])|[a-z]I[dD]$"
)
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(index|key|no|nr|number|code|row)\.?$|^(unnamed|__index_level|#|№)|(编号|序号|番号)$"
)
_INDEX_NAME = re.compile(r"unnamed column 1|Unnamed: 0(\.\d+)?|__index_level_\d+__")


def find_drop_reasons(columns: Mapping[str, pd.Series], known_reasons: Mapping[str, str]) -> dict[str, str]:
    """Return each of the ``columns`` that is no feature, with the reason.

    >>> columns = {"n": pd.Series(range(100)), "age": pd.Series([20, 31] * 50)}
    >>> find_drop_reasons(columns, {})
    {'n': 'it numbers the rows'}
    """
    reasons = {}
    for name, column in columns.items():
        if reason := known_reasons.get(name) or _get_drop_reason(name, column):
            reasons[name] = reason
    identifiers = [name for name, reason in reasons.items() if reason not in (EMPTY, CONSTANT)]
    for name, identifier in product(columns, identifiers):
        if name not in reasons and _is_copy(columns[name], columns[identifier]):
            reasons[name] = f"it is a copy of the identifier '{identifier}'"
    return reasons


def _get_drop_reason(name: str, column: pd.Series) -> str | None:
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    values = (column.array.codes if is_text else column.to_numpy())[~pd.isna(column.array)]
    if not values.size:
        return EMPTY
    if values.min() == values.max():
        return CONSTANT
    if values.dtype.kind == "M" or (values != values.round()).any():
        return None
    distinct_count = len(pd.unique(values))
    if distinct_count > MAX_CODE_LEVELS:
        is_nearly_unique = distinct_count > 0.95 * len(values)
        if not is_text and distinct_count == len(column) and np.ptp(values) < 1.05 * distinct_count:
            return "it numbers the rows"
        if is_nearly_unique and (
            _ID_NAME.search(name) or (_COUNTER_NAME.search(name) and distinct_count == len(values))
        ):
            return "it identifies the rows"
        if is_nearly_unique and is_text:
            return "nearly every row has a text of its own"
        if _ID_NAME.search(name):
            return "it is an identifier; if rows that share it belong together, name it as the group"
    return INDEX if _INDEX_NAME.fullmatch(name) else None


def is_identifier_name(name: str) -> bool:
    """Tell whether a column is named as identifiers and counters are."""
    return bool(_ID_NAME.search(name) or _COUNTER_NAME.search(name))


def _is_copy(column: pd.Series, identifier: pd.Series) -> bool:
    """Tell whether ``column`` repeats ``identifier``, as it is or with a constant offset."""
    if column.dtype.kind in "if" and identifier.dtype.kind in "if":
        offsets = column.to_numpy() - identifier.to_numpy()
        return np.fmin.reduce(offsets) == np.fmax.reduce(offsets) and column.isna().equals(identifier.isna())
    return column.dtype.kind == identifier.dtype.kind and column.equals(identifier)


def find_leaks(X: pd.DataFrame, y: pd.Series) -> dict[str, float]:
    """Return the columns that alone reach a balanced accuracy of 0.95 on held-out rows, with that score.

    A small tree is fitted to each column on one half of the rows and scored on the other, both ways round.
    It sees missing values too: whether a field was filled in can leak the label. In a wide table, only the
    200 columns whose quantile bins best separate the classes get a tree.
    """
    from sklearn.tree import DecisionTreeClassifier

    labels, classes = pd.factorize(y)
    rng = np.random.default_rng(0)
    samples = [rng.permutation(np.flatnonzero(labels == label)) for label in range(len(classes))]
    if len(samples := [rows[:MAX_LEAK_ROWS] for rows in samples if len(rows) >= 4]) < 2:
        return {}
    rows = np.concatenate(samples)
    labels = labels[rows]
    is_odd = np.arange(len(rows)) % 2 == 1
    weights = 1 / np.bincount(labels)[labels]
    categorical = X.select_dtypes("category").columns
    ranks = X.iloc[rows].assign(**{name: X[name].cat.codes.to_numpy()[rows] for name in categorical})
    ranks = ranks.rank(method="dense").fillna(0)
    candidates = [name for name in ranks if name not in categorical]
    candidates.sort(key=lambda name: -_score_bins(ranks[name].to_numpy(), labels, weights))
    scores = {}
    for name in [*categorical, *candidates[:MAX_LEAK_CANDIDATES]]:
        column = ranks[name].to_numpy()[:, None]
        max_leaf_nodes = None if name in categorical else 2 * len(samples)
        tree = DecisionTreeClassifier(max_leaf_nodes=max_leaf_nodes, random_state=0)
        is_correct = np.empty(len(rows))
        for train in (is_odd, ~is_odd):
            tree.fit(column[train], labels[train], weights[train])
            is_correct[~train] = tree.predict(column[~train]) == labels[~train]
        scores[str(name)] = float(np.average(is_correct, weights=weights))
    leaks = [name for name in map(str, X.columns) if scores.get(name, 0) >= MIN_LEAK_SCORE]
    return {name: scores[name] for name in sorted(leaks, key=lambda name: -scores[name])}


def _score_bins(ranks: Floats, labels: Integers, weights: Floats) -> float:
    """Return the weight of the rows whose class is the heaviest in their bin. Missing values have bin 0."""
    bins = np.ceil(LEAK_BIN_COUNT * ranks / max(ranks.max(), 1)).astype(int)
    class_weights = np.zeros((LEAK_BIN_COUNT + 1, labels.max() + 1))
    np.add.at(class_weights, (bins, labels), weights)
    return float(class_weights.max(axis=1).sum())


def find_subjects(
    identifiers: pd.DataFrame, X: pd.DataFrame, y: pd.Series, notes: list[str]
) -> pd.Series | None:
    """Return each row's subject, if an identifier or a part of it is shared by rows that are alike.

    Of ``visit_P07_3``, both ``P07`` and ``3`` repeat. The subject is the part with the highest intraclass
    correlation, either of the label or on average of the numeric features.
    """
    groupings = [
        (name, groups) for name, column in identifiers.items() for groups in _iterate_groupings(column)
    ]
    if not groupings:
        return None
    features = X.select_dtypes("number").iloc[:, :MAX_CORRELATED_FEATURES].rank()
    variables = [pd.get_dummies(y, dtype=float), features.fillna(features.mean())]
    correlations = [
        max(_compute_intraclass_correlation(part, groups) for part in variables) for _, groups in groupings
    ]
    name, groups = groupings[np.argmax(correlations)]
    if max(correlations) < MIN_CORRELATION:
        return None
    subjects = pd.Series(groups, y.index, name=name)
    finding = f"A code in '{name}' puts similar rows in {format_count(subjects.nunique(), 'group')}"
    if subjects.groupby(y).nunique().min() < MIN_GROUPS_PER_CLASS:
        notes.append(f"{finding}, too few of one class to split by, so the scores may be too high.")
        return None
    notes.append(f"{finding}, such as the subjects of repeated measurements. No split divides a group.")
    return subjects


def _split_tokens(cell: object) -> list[str]:
    return _TOKEN.findall(fold_text(cell))


def _iterate_groupings(column: pd.Series) -> Iterator[Integers]:
    """Yield the group indices of each token and each prefix of tokens that forms many small groups."""
    codes, cells = pd.factorize(column)
    token_count = max((len(_split_tokens(cell)) for cell in cells[:TOKEN_SAMPLE_SIZE]), default=0)
    if token_count > MAX_TOKENS or (token_count == 1 and len(cells) == len(codes)):
        return
    tokens = list(map(_split_tokens, cells))
    prefixes = [slice(stop) for stop in range(2, token_count + 1)]
    for part in [*(slice(index, index + 1) for index in range(token_count)), *prefixes]:
        keys = pd.Series([" ".join(cell_tokens[part]) or None for cell_tokens in tokens])
        groups = separate_missing_groups(np.append(pd.factorize(keys)[0], -1)[codes])
        sizes = np.bincount(groups)
        if sizes.mean() >= MIN_MEAN_GROUP_SIZE and sizes.max() <= MAX_GROUP_FRACTION * len(groups):
            yield groups


def separate_missing_groups(groups: Integers) -> Integers:
    """Give each row whose group index is -1 a group of its own.

    >>> separate_missing_groups(np.array([0, -1, 1, -1, 0])).tolist()
    [0, 2, 1, 3, 0]
    """
    return np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups).astype(np.int64)


def _compute_intraclass_correlation(variables: pd.DataFrame, groups: Integers) -> float:
    """Return the mean fraction of the variance that lies between groups, or 0 if chance explains it."""
    if variables.columns.empty:
        return 0.0
    row_count = len(groups)
    group_count = int(groups.max()) + 1
    residuals = variables - variables.groupby(groups).transform("mean")
    within_variance = (residuals**2).sum() / (row_count - group_count)
    correlation = float((1 - within_variance / variables.var()).mean())
    null_deviation = np.sqrt(2 * (group_count - 1) / ((row_count - group_count) * (row_count - 1)))
    return correlation if correlation > 4 * null_deviation else 0.0
