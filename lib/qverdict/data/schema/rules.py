"""The rule by which one column is read. It holds plain values only, so that a saved model can keep it."""

from typing import Literal, NamedTuple, TypedDict

from pandas.api.extensions import ExtensionArray

from qverdict.arrays import Floats, Integers, Mask

MAX_CODE_LEVELS = 12  # A column with no more distinct values may hold codes, and is never an identifier.


class Rule(TypedDict, total=False):
    """Saved models hold these keys: renaming one needs a row in ``models.migrations.DICT_KEYS``."""

    kind: Literal["numbers", "dates", "levels"]
    checkbox_value: str  # The column's only value, if it is a checkbox.

    # Numbers.
    declared: bool  # The source stated the type, so no value is a sentinel.
    dtype: str
    mark: str  # The decimal mark.
    grouped: bool  # The other mark separated thousands.
    unit: str  # "%" divides by 100, and ":" counts hours. Any other is only removed.
    suffix: str  # See Numeral.suffix. A rule without this key accepts any.
    whole: bool  # No value had decimals.
    low: float
    high: float
    smallest: float  # The smallest absolute value but 0.
    missing_sentinels: list[float]  # Sentinels for a missing value, such as -9999.

    # Dates.
    order: str  # "day" or "month", whichever comes first. Empty if the column did not show it.
    last_year: int  # Two-digit years fall in the century that ends here. 0 if there is no such century.
    short_years: bool  # The column had two-digit years.
    date_format: str  # The declared format, for strptime.

    # Levels.
    levels: list[str]


class ParsedColumn(NamedTuple):
    """A column's values under a rule. Unreadable cells are missing in ``values``."""

    values: Floats | Integers | ExtensionArray
    is_unreadable: Mask
    new_level_count: int = 0
