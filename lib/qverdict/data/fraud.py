"""The card-fraud table: its true prevalence, the bundled sample, and the study's sample."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qverdict.arrays import Integers, Mask

TRUE_PREVALENCE = 492 / 284_807
"""The proportion of frauds in the full table."""

STUDY_FEATURES = [f"V{i}" for i in range(1, 11)]
"""The columns that the study's network reads."""

MIN_FRAUDS = 50


def sample_rows(is_fraud: ArrayLike, n_genuine: int, random_state: int = 0) -> Integers:
    """Return the sorted indices of every fraud and of ``n_genuine`` random genuine rows.

    >>> sample_rows([0, 1, 0, 0, 1, 0], n_genuine=2).size
    4
    """
    is_fraud = np.asarray(is_fraud)
    if not np.isin(is_fraud, (0, 1)).all():
        raise ValueError("a fraud table must label its frauds 1 and its genuine rows 0")
    genuine = np.flatnonzero(is_fraud == 0)
    if n_genuine > len(genuine):
        raise ValueError(f"the sample needs {n_genuine:,} genuine rows, but the table has {len(genuine):,}")
    drawn = np.random.default_rng(random_state).choice(genuine, n_genuine, replace=False)
    return np.sort(np.concatenate([np.flatnonzero(is_fraud == 1), drawn]))


def select_study_features(X: pd.DataFrame) -> pd.DataFrame:
    """Return the columns V1 to V10."""
    if missing := [name for name in STUDY_FEATURES if name not in X.columns]:
        raise ValueError(
            f"the fraud study needs the columns V1 to V10, but the table lacks {', '.join(missing)}"
        )
    return X[STUDY_FEATURES]


def get_fraud_labels(y: pd.Series) -> Integers:
    """Return the labels as an array, if they are those of a fraud table with enough frauds to split."""
    if not y.isin((0, 1)).all() or y.sum() < MIN_FRAUDS:
        raise ValueError(
            f"the fraud study needs at least {MIN_FRAUDS} frauds labelled 1, and genuine rows labelled 0, "
            f"but the most frequent labels are {y.value_counts().head(3).to_dict()}"
        )
    return y.to_numpy(np.intp)


def get_development_mask(X: pd.DataFrame) -> Mask:
    """Mark the quarter of the rows on which `PhotonicClassifier`'s defaults were developed.

    They are those whose V1 ends in two zero bits in float32. That is pseudorandom, keeps duplicate rows
    together, and picks the same rows from the bundled sample as from the full table.
    """
    return X["V1"].to_numpy(np.float32).view(np.uint32) % 4 == 0


def write_bundled_sample(X: pd.DataFrame, y: pd.Series, path: str | Path) -> None:
    """Write the bundled sample of the full table: every fraud and 20,000 genuine rows, in float32."""
    sample = X.astype(np.float32).assign(Class=y.astype(np.int8)).iloc[sample_rows(y, 20_000)]
    sample.to_parquet(path, index=False, compression="zstd", use_dictionary=False)
