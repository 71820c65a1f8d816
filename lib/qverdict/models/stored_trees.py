"""scikit-learn's fitted forests and boosting models as plain arrays, which can only predict.

skops does not trust scikit-learn's ``Tree``, and its layout changes between releases. These arrays load
without ``trusted=``, under any release.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from qverdict.arrays import Floats, Integers
from qverdict.compiled import compiled
from qverdict.models.base import LogitClassifier, check_new_rows, expand_logits


class Nodes(NamedTuple):
    """Concatenated trees. A row goes to ``left``, or to ``left + 1`` if its value exceeds the threshold."""

    left: Integers
    """0 for a leaf."""
    column: Integers
    threshold: Floats
    size: Integers
    """The number of training rows in the node."""
    value: Floats


class StoredForest(ClassifierMixin, BaseEstimator):
    """The predictions of a ``RandomForestClassifier`` or an ``ExtraTreesClassifier``.

    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> forest = RandomForestClassifier(10).fit(X[::2], y[::2])
    >>> np.allclose(StoredForest.from_estimator(forest).predict_proba(X), forest.predict_proba(X))
    True
    """

    nodes_: dict[str, Any]
    roots_: Integers
    classes_: NDArray[Any]
    n_features_in_: int

    @classmethod
    def from_estimator(cls, forest: Any) -> Self:
        """Copy the trees of a fitted scikit-learn forest."""
        trees = []
        for estimator in forest.estimators_:
            tree = estimator.tree_
            thresholds = _widen_thresholds(tree.threshold)
            nodes = Nodes(tree.children_left, tree.feature, thresholds, tree.n_node_samples, tree.value[:, 0])
            trees.append(_make_siblings_adjacent(nodes, tree.children_right))
        stored = cls()
        stored.nodes_, stored.roots_ = _concatenate_trees(trees)
        stored.classes_ = forest.classes_
        stored.n_features_in_ = forest.n_features_in_
        return stored

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Raise an error, since the arrays hold no training procedure."""
        raise ValueError("a StoredForest can only predict: fit a RandomForestClassifier instead")

    def predict_proba(self, X: ArrayLike, min_samples_split: int = 0) -> Floats:
        """Return the class proportions of each row's leaves, averaged over the trees.

        A node with fewer than ``min_samples_split`` training rows counts as a leaf, which gives the forest
        that this value would have grown.
        """
        rows = check_new_rows(self, X)
        nodes = check_nodes(self.nodes_, self.roots_, rows.shape[1])
        totals = np.zeros((len(rows), nodes.value.shape[1]))
        _add_leaf_values(nodes, self.roots_, rows, int(min_samples_split), totals)
        return totals / len(self.roots_)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]


class StoredBoosting(LogitClassifier):
    """The predictions of a ``HistGradientBoostingClassifier`` on numeric columns without missing values."""

    nodes_: dict[str, Any]
    roots_: Integers
    """Indexed [score, iteration]. Two classes have one score."""
    start_: Floats
    """Each score before the first iteration."""
    n_features_in_: int

    @classmethod
    def from_estimator(cls, boosting: Any) -> Self:
        """Copy the trees of a fitted model. scikit-learn exposes them only in private attributes."""
        trees = []
        for predictors in boosting._predictors:
            for predictor in predictors:
                records = predictor.nodes
                nodes = Nodes(
                    left=np.where(records["is_leaf"], 0, records["left"]),
                    column=records["feature_idx"],
                    threshold=records["num_threshold"],
                    size=records["count"],
                    value=records["value"][:, None],
                )
                trees.append(_make_siblings_adjacent(nodes, records["right"]))
        stored = cls()
        stored.nodes_, roots = _concatenate_trees(trees)
        stored.roots_ = roots.reshape(boosting.n_iter_, -1).T.copy()
        stored.start_ = boosting._baseline_prediction.ravel()
        stored.classes_ = boosting.classes_
        stored.n_features_in_ = boosting.n_features_in_
        return stored

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Raise an error, since the arrays hold no training procedure."""
        raise ValueError("a StoredBoosting can only predict: fit a HistGradientBoostingClassifier instead")

    def compute_logits(self, rows: Floats, iteration_count: int | None = None) -> Floats:
        """Return the logits of validated rows after ``iteration_count`` iterations, by default all."""
        nodes = check_nodes(self.nodes_, self.roots_, rows.shape[1])
        scores = np.repeat(self.start_[:, None], len(rows), axis=1)
        for roots, class_scores in zip(self.roots_, scores, strict=True):
            _add_leaf_values(nodes, roots[:iteration_count], rows, 0, class_scores.reshape(-1, 1))
        return expand_logits(scores.T)


def check_nodes(arrays: dict[str, Any], roots: Any, column_count: int) -> Nodes:
    """Validate arrays that may come from a file, since compiled code checks no index."""
    nodes = Nodes(**arrays)
    node_count = len(nodes.left)
    for name, array in nodes._asdict().items():
        shape = array.shape[:-1] if name == "value" else array.shape
        if shape != (node_count,) or not array.size:
            raise ValueError(
                f"nodes_[{name!r}] has shape {array.shape}, but the model has {node_count} nodes"
            )
    is_valid_child = (nodes.left > np.arange(node_count)) & (nodes.left < node_count - 1)
    indices = {
        "nodes_['left']": (nodes.left, is_valid_child | (nodes.left == 0)),
        "nodes_['column']": (nodes.column, (nodes.column >= 0) & (nodes.column < column_count)),
        "roots_": (roots, (roots >= 0) & (roots < node_count)),
    }
    for name, (array, is_valid) in indices.items():
        if array.dtype != np.intp:
            raise ValueError(f"{name} must have dtype {np.dtype(np.intp)}, got {array.dtype}")
        if not is_valid.all():
            index = int(is_valid.argmin())
            raise ValueError(
                f"{name}[{index}] is {array.flat[index]}, which is out of range for a model with "
                f"{node_count} nodes and {column_count} columns"
            )
    return nodes


def _widen_thresholds(thresholds: Floats) -> Floats:
    """Return the thresholds that split float64 values as scikit-learn's split their float32 roundings."""
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    above = np.nextafter(below, np.float32(np.inf))
    return (below.astype(np.float64) + above) / 2


def _make_siblings_adjacent(tree: Nodes, right: Integers) -> Nodes:
    """Renumber a tree whose children follow their parents, so that each right child follows the left."""
    is_split = tree.left > 0
    children = np.column_stack([tree.left[is_split], right[is_split]])
    order = np.append(0, children).astype(np.intp)
    left = np.where(is_split, 2 * is_split.cumsum() - 1, 0)
    column = np.where(is_split, tree.column, 0)
    return Nodes(left[order], column[order], tree.threshold[order], tree.size[order], tree.value[order])


def _concatenate_trees(trees: Sequence[Nodes]) -> tuple[dict[str, Any], Integers]:
    """Return the arrays of all the trees by name, and the index of each tree's root."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    nodes = Nodes(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))
    left = np.where(nodes.left > 0, nodes.left + np.repeat(roots, sizes), 0)
    nodes = nodes._replace(left=left, column=nodes.column.astype(np.intp), size=nodes.size.astype(np.intp))
    return nodes._asdict(), roots


@compiled
def _add_leaf_values(nodes: Nodes, roots: Integers, X: Floats, min_split: int, scores: Floats) -> None:
    """Add the value of each row's leaf in each tree to ``scores``. A node under ``min_split`` is a leaf."""
    left, column, threshold, size, value = nodes
    for root in roots:
        for row in range(len(X)):
            node = np.uintp(root)
            while left[node] and size[node] >= min_split:
                node = np.uintp(left[node] + (X[row, np.uintp(column[node])] > threshold[node]))
            for k in range(scores.shape[1]):
                scores[row, k] += value[node, k]
