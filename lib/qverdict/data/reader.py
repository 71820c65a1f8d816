"""The rules by which a table was read, as the first step of a pipeline."""

import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from qverdict.data.column_names import locate_by_position, locate_columns
from qverdict.data.schema.apply import apply_rule
from qverdict.data.schema.rules import Rule
from qverdict.messages import format_count

MAX_LISTED_COLUMNS = 30


@dataclass
class Counts:
    """How many cells of each column held a new level, or could not be read. Those of chunks add up.

    >>> print(Counts(Counter(home=2)) + Counts(Counter(home=1), Counter(age=1)))
    Found 3 cells with a new level (3 in 'home'). Read 1 unreadable or ambiguous cell as missing (1 in 'age').
    """

    new_levels: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)
    example: str = field(default="", compare=False, repr=False)  # An unreadable cell and its column.

    def __add__(self, other: Counts) -> Counts:
        example = self.example or other.example
        return Counts(self.new_levels + other.new_levels, self.unreadable + other.unreadable, example)

    def __bool__(self) -> bool:
        return bool(self.new_levels or self.unreadable)

    def __str__(self) -> str:
        sentences = []
        if self.new_levels:
            cells = format_count(self.new_levels.total(), "cell")
            sentences.append(f"Found {cells} with a new level ({_format_by_column(self.new_levels)}).")
        if self.unreadable:
            cells = format_count(self.unreadable.total(), "unreadable or ambiguous cell")
            sentences.append(f"Read {cells} as missing ({_format_by_column(self.unreadable)}).")
        if self.example:
            sentences.append(f"One is {self.example}: write such cells as the model's table does.")
        return " ".join(sentences)


def _format_by_column(counts: Counter[str]) -> str:
    return ", ".join(f"{n:,} in '{name}'" for name, n in counts.most_common(MAX_LISTED_COLUMNS))


class TableReader(TransformerMixin, BaseEstimator):
    """Read raw rows as :func:`qverdict.load_table` read its table. Take one from ``table.reader``.

    Nothing is guessed from the new rows, so a row's result never depends on the others. The rules are the
    parameters: the reader needs no fitting, and keeps them when it is cloned or fitted in a pipeline.

    Parameters
    ----------
    rules
        For each feature, in the order of ``table.X``, how it was read.
    headings
        For every column of the table, by its name, the heading that it had in the file.
    target
        The column of labels.
    identifiers
        The columns that were left out because they name rows or groups of rows.
    header
        Whether the file named its columns.

    Examples
    --------
    >>> from qverdict import load_table
    >>> table = load_table("penguins")
    >>> rows = table.X[:2].assign(island=[" DREAM", "Anvers"], year=["2008", "soon"])
    >>> X, counts = table.reader.read(rows)
    >>> X["island"].tolist(), X["year"].tolist()
    (['Dream', 'Anvers'], [2008.0, nan])
    >>> counts
    Counts(new_levels=Counter({'island': 1}), unreadable=Counter({'year': 1}))
    """

    def __init__(
        self,
        rules: dict[str, Rule],
        headings: dict[str, str],
        target: str,
        identifiers: list[str],
        header: bool = True,
    ) -> None:
        self.rules = rules
        self.headings = headings
        self.target = target
        self.identifiers = identifiers
        self.header = header

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Do nothing: the rules were settled when the table was read."""
        return self

    def read(self, X: pd.DataFrame) -> tuple[pd.DataFrame, Counts]:
        """Return the features with the types of ``table.X`` and the index of ``X``, and what did not fit.

        New levels follow the known ones as further categories. An unreadable cell is missing, and a column of
        whole numbers is float64 where its new rows have missing values or fractions.
        """
        if not isinstance(X, pd.DataFrame):
            raise ValueError(f"X must be a DataFrame with the table's column names, got {type(X).__name__}")
        positions = self._locate_features(list(X.columns))
        given_columns = [cells for _, cells in X.items()]
        features = {}
        counts = Counts()
        for name, rule in self.rules.items():
            cells = given_columns[positions[name]]
            try:
                parsed = apply_rule(cells, rule)
            except ValueError as error:
                raise ValueError(f"column '{name}' cannot be read: {error}") from None
            features[name] = parsed.values
            if parsed.new_level_count:
                counts.new_levels[name] = parsed.new_level_count
            if parsed.is_unreadable.any():
                counts.unreadable[name] = int(parsed.is_unreadable.sum())
                counts.example = (
                    counts.example or f"'{cells.iloc[parsed.is_unreadable.argmax()]}' in '{name}'"
                )
        return pd.DataFrame(features, index=X.index), counts

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the features as :meth:`read` does, with one warning if any cell did not fit."""
        features, counts = self.read(X)
        if counts:
            warnings.warn(str(counts), UserWarning, stacklevel=3)
        return features

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the columns of ``table.X``."""
        return np.array(list(self.rules), dtype=object)

    def _locate_features(self, given: list[Any]) -> dict[str, int]:
        if given == list(self.rules):
            return {name: position for position, name in enumerate(given)}
        if not self.header and given == list(range(len(given))):  # As read_csv(header=None) numbers them.
            return locate_by_position(self.headings, self.target, len(given), len(given))
        return locate_columns(given, self.headings, self.rules)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
