"""Text that several chapters write: rounded numbers, and the verdict on a published claim."""

import numpy as np

SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
REPRODUCTION_GRADES = {
    "yes": "reproduced",
    "partly": "partly reproduced",
    "no": "not reproduced",
    "not tested": "not tested",
}
"""The values of a claim's ``"reproduced"`` in a run record, and each as it reads in a sentence."""
STANDING_GRADES = {
    "yes": "stands",
    "no": "does not stand",
    "not shown": "is neither confirmed nor refuted (“not shown”)",
    "not tested": "is not tested",
}
"""Likewise for a claim's ``"stands"``."""


def format_two_digits(value: float) -> str:
    """Round to two significant digits, in scientific notation from a million upwards.

    >>> format_two_digits(0.00001234), format_two_digits(3.4), format_two_digits(1234)
    ('0.000012', '3.4', '1,200')
    >>> format_two_digits(2.96e17).split()[::2]
    ['3.0', '10¹⁷']
    """
    if np.isinf(value):
        return "unboundedly many"
    rounded = f"{value:.1e}"
    mantissa, exponent_text = rounded.split("e")
    exponent = int(exponent_text)
    if exponent >= 6:
        return f"{mantissa}\xa0\N{MULTIPLICATION SIGN}\xa010{str(exponent).translate(SUPERSCRIPTS)}"
    decimals = max(0, 1 - exponent)
    return f"{float(rounded):,.{decimals}f}"
