"""The label encoding of the credit chapters."""

import numpy as np
import pandas as pd

from qverdict.arrays import Integers
from qverdict.checks import check_choice


def encode_good_credit(y: pd.Series, good: object) -> Integers:
    """Return 1 where the label equals ``good``, compared as text, and 0 where it is the other class.

    >>> encode_good_credit(pd.Series([1, 2, 1]), "1").tolist()
    [1, 0, 1]
    """
    labels = y.astype(str)
    if labels.nunique() != 2:
        raise ValueError(f"the credit study needs two classes, but the target has {labels.nunique():,}")
    check_choice("good, the label of a good credit,", str(good), sorted(labels.unique()))
    return (labels == str(good)).to_numpy(dtype=np.intp)
