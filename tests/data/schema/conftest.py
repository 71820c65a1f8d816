import pandas as pd
import pytest

from qverdict.data.schema.infer import read_column
from qverdict.data.schema.numbers import Locale


@pytest.fixture
def infer_column():
    """Read cells as one column below a header, and return the values and the notes."""

    def infer_column(cells, name="c"):
        notes = []
        column = pd.Series(cells, name=name, index=range(2, len(cells) + 2))
        return read_column(column, Locale(None), notes)[0], notes

    return infer_column
