"""The tables that :func:`qverdict.load_table` knows by name. In each, the last column is the target."""

from pathlib import Path

import pandas as pd

DATA_DIRECTORY = Path(__file__).parent / "files"
_FROM_SCIKIT_LEARN = {
    "breast-cancer": ("load_breast_cancer", "diagnosis"),
    "iris": ("load_iris", "species"),
    "wine": ("load_wine", "cultivar"),
}
BUNDLED = tuple(sorted([*_FROM_SCIKIT_LEARN, *(path.stem for path in DATA_DIRECTORY.glob("*.parquet"))]))
SUITE = tuple(name for name in BUNDLED if name != "fraud")
"""The 22 small real tables over which an answer is pooled."""


def read_bundled(name: str) -> tuple[pd.DataFrame, Path | None]:
    """Return a bundled table, and its file unless scikit-learn holds it."""
    if name not in _FROM_SCIKIT_LEARN:
        path = DATA_DIRECTORY / f"{name}.parquet"
        return pd.read_parquet(path), path
    from sklearn import datasets

    loader, target = _FROM_SCIKIT_LEARN[name]
    bunch = getattr(datasets, loader)(as_frame=True)
    return bunch.data.assign(**{target: bunch.target_names[bunch.target]}), None
