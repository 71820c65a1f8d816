import pytest
from sklearn.naive_bayes import GaussianNB

import qverdict as qv

SPECIAL_NAMES = ["50% & $x_1^2$ {#~}", r"\input{secret}", "[first] é → 量 Лес"]


@pytest.fixture(scope="package")
def special_names(loans, cheap):
    """A comparison whose names hold characters that LaTeX and matplotlib would interpret."""
    X, y, _ = loans(90)
    classical = {name: GaussianNB() for name in SPECIAL_NAMES}
    return qv.compare(
        X, y.map({"bad": "$5 & $6", "good": "_x"}), effort="quick", **cheap | {"classical": classical}
    )
