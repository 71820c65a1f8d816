"""Numbers as people write them: ``1.234,5``, ``12 %``, ``($1,200)``, ``36 months``, ``14:30``."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.arrays import Floats, Mask
from qverdict.data.schema.categories import factorize_cells, is_typed_number
from qverdict.data.schema.rules import MAX_CODE_LEVELS, ParsedColumn, Rule
from qverdict.data.text_normalization import NUMERIC_MISSING_MARKERS, fold_text
from qverdict.messages import format_count

MAX_UNITS = 4  # A column with more suffixes holds codes or addresses.
MIN_SENTINEL_RATIO = 5  # The size of a sentinel, over that of the largest other value.
MAX_SIZE_RATIO = 2  # The size of a number that lacks its column's unit, over that of the column's largest.
LOCALE_SAMPLE_SIZE = 70  # The number of rows, and of columns, that show a table's decimal mark.
UNREADABLE = np.inf
_WHOLE_NINES = [10.0**digits - 1 for digits in range(2, 13)]
_SENTINELS = [-nines for nines in (*_WHOLE_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99)]
_COMMON_MISSING_MARKERS = pa.array(["", "?", "NA", "N/A", "NaN", "nan", "NULL", None], pa.large_string())
_NULL = pa.scalar(None, pa.large_string())  # Arrow takes longer to convert None than to cast a short column.
_SIGN = "[-+\N{MINUS SIGN}\N{EN DASH}]"
_CURRENCY = "[a-z]{0,2}[$£¥€₩₪₫₱₴₹₺₽฿]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|rs\\.?|kr\\.?|zł|[元円원]"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>{_SIGN})? ?(?P<before>{_CURRENCY})? ?(?P<inner>{_SIGN}|\()?"
    r"(?P<digits>[.,]?\d(?:[\d.,' \u2019]*\d)?\.?)(?P<exponent>e[-+]?\d+)?(?P<minus>-)?"
    rf"(?: ?(?P<after>%|{_CURRENCY})| ?(?P<word>[°/]?[^\W\d]{{1,12}}(?:/[^\W\d]{{1,6}})?(?:(?<=m)[23])?|°))?"
    r"(?P<close>\))?"
)
# A time of day or a duration, also as Python and pandas write one: "1 day, 6:00:00", "-1 days +23:00:00".
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
)
_DIGITS_BY_MARK = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<separator>[{other}' \u2019])(?:\d{{2,3}}(?P=separator))*\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d*))?"
    )
    for mark, other in (".,", ",.")
}
_CHOICES = re.compile(r"1?,?2?,?3?,?4?,?5?,?6?,?7?,?8?,?9?")


class Numeral(NamedTuple):
    """A cell's value under each decimal mark that can read it, and its unit. A word has no readings."""

    readings: dict[str, float]
    unit: str = ""  # A currency, "%", ":" for a clock, or a word without a final "s".
    suffix: str = ""  # What else sets the scale: "million" after "$2", "ms" and not "m", "h:mm:ss".

    @property
    def is_ambiguous(self) -> bool:
        """Whether the value depends on the decimal mark, as that of 1,234 does."""
        return len(set(self.readings.values())) > 1

    def get_value(self, mark: str) -> float:
        """Return the reading under ``mark``, or else the only reading, or NaN."""
        return self.readings[mark] if mark in self.readings else next(iter(self.readings.values()), math.nan)


class Locale(NamedTuple):
    """What a table shows about the decimal mark of a value such as 1,234."""

    mark: str | None = "."  # None if nothing shows it, or if the evidence conflicts.
    likely_mark: str = "."  # Enough only for a column in which every value has this mark.


def parse_numeral(cell: Any) -> Numeral:
    """Return the readings of a cell.

    >>> parse_numeral("1,234").readings, parse_numeral("(€1.234,5)").readings, parse_numeral("12.5%").readings
    ({'.': 1234.0, ',': 1.234}, {',': -1234.5}, {'.': 0.125})
    """
    if is_typed_number(cell):
        return Numeral(dict.fromkeys(".,", float(cell)))
    text = fold_text(cell)
    if text.lstrip("+-") in ("inf", "infinity"):
        return Numeral(dict.fromkeys(".,", math.inf))
    if clock := _CLOCK.fullmatch(text):
        hours = 24 * int(clock["days"] or 0) + int(clock["hours"])
        seconds = 3600 * hours + 60 * int(clock["minutes"]) + float(clock["seconds"] or 0)
        value = (-seconds if clock["minus"] else seconds) / 3600
        return Numeral(dict.fromkeys(".,", value), ":", "h:mm:ss" if clock["seconds"] else "h:mm")
    match = _NUMBER.fullmatch(text)
    if not match or (match["open"] == "(" or match["inner"] == "(") != bool(match["close"]):
        return Numeral({})
    word = match["word"] or ""
    unit = match["before"] or match["after"] or word.removesuffix("s") or word
    suffix = word.removesuffix("s") if len(word) > 2 else word
    if len(word) <= 2 and word.startswith("m") and "M" in str(cell):  # Mega and milli differ only in case.
        suffix = word.capitalize()
    if match["before"] and match["after"]:
        suffix = match["after"]
    is_negative = any(match[part] not in (None, "+") for part in ("open", "sign", "inner", "minus"))
    readings = {}
    for mark, grammar in _DIGITS_BY_MARK.items():
        if digits := grammar.fullmatch(match["digits"]):
            whole = digits["whole"].replace(digits["separator"] or " ", "")
            value = float(f"{whole or 0}.{digits['fraction'] or 0}{match['exponent'] or ''}")
            readings[mark] = (-value if is_negative else value) / (100 if unit == "%" else 1)
    return Numeral(readings, unit, suffix)


def _is_scaling_unit(unit: str, suffix: str) -> bool:
    """Tell whether a number could mean something else without its unit. Only a bare currency is optional."""
    return bool(suffix or (unit and not re.fullmatch(_CURRENCY, unit)))


def is_multiple_choice(cells: Iterable[Any]) -> bool:
    """Tell whether cells may list selected options, as ``1,3``, ``2`` and ``1,2,4`` do.

    >>> is_multiple_choice(["1,3", "2"]), is_multiple_choice(["1,3", "5,1"])
    (True, False)
    """
    texts = list(map(str, cells))
    is_list = (_CHOICES.fullmatch(text) and not re.search(r"\d\d", text) for text in texts)
    return any("," in text for text in texts) and all(is_list)


def infer_locale(frame: pd.DataFrame, delimiter: str | None) -> Locale:
    """Find the decimal mark from the numbers that only one mark can read, and from the ``delimiter``."""
    row_step, column_step = (math.ceil(size / LOCALE_SAMPLE_SIZE) for size in frame.shape)
    marks: set[str] = set()
    for _, column in frame.iloc[::row_step, ::column_step].select_dtypes(["str", "object"]).items():
        cells = [cell for cell in column.dropna().tolist() if isinstance(cell, str) and cell]
        readings = {cell: numeral.readings for cell in cells if (numeral := parse_numeral(cell)).readings}
        if 2 * sum(cell in readings for cell in cells) > len(cells) and not is_multiple_choice(readings):
            marks.update(*(reading for reading in readings.values() if len(reading) == 1))
    if len(marks) != 1:
        return Locale("." if delimiter == "," and not marks else None, "," if delimiter == ";" else ".")
    mark = marks.pop()
    return Locale(None if mark == delimiter else mark, mark)


def cast_plain_column(cells: pd.Series, locale: Locale) -> pd.Series | None:
    """Return a column of text as floats, if each cell is missing or a machine-written, unambiguous number."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    values, is_pending = _cast_plain_numbers(cells, locale.mark or ".")
    if is_pending.any() or (not locale.mark and cells.str.contains(".", regex=False).any()):
        return None
    return pd.Series(values, cells.index, name=cells.name, copy=False)


def _cast_plain_numbers(cells: pd.Series, mark: str) -> tuple[Floats, Mask]:
    """Parse the machine-written numbers with Arrow, and mark the cells that are left to parse."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(dtype=np.float64, na_value=np.nan), np.zeros(len(cells), dtype=bool)
    if not isinstance(cells.dtype, pd.StringDtype):
        return np.full(len(cells), np.nan), np.ones(len(cells), dtype=bool)
    text = pc.ascii_trim_whitespace(pa.array(cells, pa.large_string()))
    if mark == ",":  # A cell with a point is then left to parse.
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    is_missing = pc.is_in(text, _COMMON_MISSING_MARKERS)
    try:
        floats = pc.if_else(is_missing, _NULL, text).cast(pa.float64())
    except pa.ArrowInvalid:
        is_plain = pc.match_substring_regex(text, r"^-?\d*\.?\d+([eE][-+]?\d+)?$")
        floats = pc.if_else(is_plain, text, _NULL).cast(pa.float64())
    values = floats.to_numpy(zero_copy_only=False).copy()
    return values, ~np.isfinite(values) & ~np.array(is_missing)


def infer_number_format(name: str, numerals: dict[Any, Numeral], locale: Locale) -> Rule | None:
    """Return how the cells write their numbers, or None for levels such as ``1 day``, ``2 weeks``."""
    examples = {(numeral.unit, numeral.suffix): cell for cell, numeral in numerals.items() if numeral.unit}
    is_code = any(suffix and re.search(r"\d[^\W\d]", str(cell)) for (_, suffix), cell in examples.items())
    if len(examples) > MAX_UNITS or (len(numerals) <= MAX_CODE_LEVELS and (len(examples) > 1 or is_code)):
        return None
    unit, suffix = next(iter(examples), ("", ""))
    conflicts = list(examples.values())
    if _is_scaling_unit(unit, suffix):  # Beside 12%, 15 may be 15% or 1500%. Only a zero needs no unit.
        conflicts += [
            cell
            for cell, numeral in numerals.items()
            if not numeral.unit and 0 < abs(numeral.get_value(".")) < np.inf
        ]
    if len(conflicts) > 1:
        raise ValueError(
            f"column '{name}' holds '{conflicts[0]}' beside '{conflicts[1]}', which may be on different "
            "scales: write every value with the same unit and format, name the column as categorical, or "
            "drop it"
        )
    written = {cell: numeral for cell, numeral in numerals.items() if not is_typed_number(cell)}
    mark = _infer_decimal_mark(name, written, locale)
    separator = "." if mark == "," else ","
    is_grouped = any(separator in str(cell) and mark in numeral.readings for cell, numeral in written.items())
    return Rule(mark=mark, grouped=is_grouped and unit != ":", unit=unit, suffix=suffix)


def _infer_decimal_mark(name: str, numerals: dict[Any, Numeral], locale: Locale) -> str:
    """Return the mark that the column shows, else the table's. Refuse if a value still has two readings."""
    marks = {mark for numeral in numerals.values() if len(numeral.readings) == 1 for mark in numeral.readings}
    ambiguous = [cell for cell, numeral in numerals.items() if numeral.is_ambiguous]
    if len(marks) == 1:
        return marks.pop()
    if not ambiguous:
        return locale.mark or locale.likely_mark
    if not marks and all(numerals[cell].unit in ("$", "£") and "," in cell for cell in ambiguous):
        return "."
    if not marks and locale.mark:
        return locale.mark
    if all(locale.likely_mark in str(cell) for cell, numeral in numerals.items() if numeral.get_value(".")):
        return locale.likely_mark
    raise ValueError(
        f"column '{name}' holds '{ambiguous[0]}', where the mark may separate decimals or thousands: "
        "save the column without thousands separators, or with two or four decimals"
    )


def infer_number_rule(cells: pd.Series, number_format: Rule, notes: list[str]) -> Rule:
    """Complete ``number_format`` with the range of the values, against which new rows are checked."""
    rule = Rule(
        kind="numbers", declared=False, mark=".", grouped=False, unit="", suffix="", missing_sentinels=[]
    )
    rule |= Rule(dtype="float64", whole=False, low=-np.inf, high=np.inf, smallest=0.0)
    rule |= number_format
    values = np.asarray(parse_numbers(cells, rule).values)
    present = values[~np.isnan(values)]
    if not rule["declared"] and not rule["unit"] and present.size:
        rule["missing_sentinels"] = _infer_sentinels(str(cells.name), present, notes)
        present = present[~np.isin(present, rule["missing_sentinels"])]
    rule["whole"] = _are_whole(present)
    rule["dtype"] = "int64" if rule["whole"] and len(present) == len(values) else "float64"
    rule["low"] = float(present.min()) if present.size else 0.0
    rule["high"] = float(present.max()) if present.size else 0.0
    rule["smallest"] = float(np.abs(present[present != 0]).min()) if present.any() else 0.0

    phrases = ["with a decimal comma"] if rule["mark"] == "," and not rule["whole"] else []
    phrases += ["with thousands separators"] if rule["grouped"] else []
    if rule["unit"]:
        phrases.append({"%": "in percent", ":": "in hours"}.get(rule["unit"], "without their unit"))
    if phrases:
        notes.append(f"Read '{cells.name}' as numbers, {', '.join(phrases)}.")
    return rule


def _infer_sentinels(name: str, values: Floats, notes: list[str]) -> list[float]:
    """Return the values that stand for a missing one. 999 may be a price or a count, so it never does."""
    high = values.max()
    if high in _WHOLE_NINES[1:] and high > MIN_SENTINEL_RATIO * values[values < high].max(initial=1):
        notes.append(
            f"Kept a run of nines, such as 999, in '{name}' as a number, though it lies far above the "
            "other values: if it marks missing values, empty those cells."
        )
    if values.min() not in _SENTINELS or len(set(others := values[~np.isin(values, _SENTINELS)])) < 2:
        return []
    sentinels = [code for code in _find_sentinels(others.min(), others.max()) if code in values]
    if sentinels:
        notes.append(
            f"Read {format_count(int(np.isin(values, sentinels).sum()), 'value')} in '{name}' as missing: "
            "a negative run of nines, such as -9999, that lies apart from the other values is a sentinel."
        )
    return sentinels


def _find_sentinels(low: float, high: float) -> list[float]:
    """Return the codes for a missing value that cannot be values of a column with this range."""
    far_below = -MIN_SENTINEL_RATIO * max(-low, high)
    return [code for code in _SENTINELS if code < far_below or (low >= 0 and code.is_integer())]


def _are_whole(values: Floats) -> bool:
    """Tell whether int64 holds every value."""
    return bool(((values == np.round(values)) & (np.abs(values) < 2**63)).all())


def parse_numbers(cells: pd.Series, rule: Rule) -> ParsedColumn:
    """Read each cell by itself. One that has two readings under ``rule`` is unreadable."""
    if cells.dtype.kind == "m" and rule["unit"] == ":":
        values = (cells / pd.Timedelta(hours=1)).to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values, is_pending = _cast_plain_numbers(cells, rule["mark"])
        if cells.dtype.kind in "iuf":
            values = _check_typed_numbers(values, rule)
        elif _has_scale(rule):
            is_pending[:] = True
        elif _may_have_thousands(rule):
            is_pending |= np.abs(np.modf(values)[0]) > 0
        if is_pending.any():
            codes, distinct_cells, _ = factorize_cells(cells[is_pending])
            distinct_values = [_parse_cell(cell, rule) for cell in distinct_cells]
            values[is_pending] = np.append(distinct_values, np.nan)[codes]  # A null has the code -1.
    if rule["missing_sentinels"]:
        values = np.where(np.isin(values, rule["missing_sentinels"]), np.nan, values)
    is_unreadable = np.isinf(values)
    if not rule["declared"] and not rule["unit"] and (values < rule["low"]).any():
        is_unreadable |= np.isin(values, _find_sentinels(rule["low"], rule["high"]))
    values = np.where(is_unreadable, np.nan, values)
    is_integer = rule["dtype"] == "int64" and _are_whole(values)
    return ParsedColumn(values.astype(np.int64) if is_integer else values, is_unreadable)


def _get_largest(rule: Rule) -> float:
    return max(-rule["low"], rule["high"])


def _has_scale(rule: Rule) -> bool:
    return _is_scaling_unit(rule["unit"], rule.get("suffix", ""))


def _may_have_thousands(rule: Rule) -> bool:
    """In a column of large whole numbers, 1.234 is as likely to be 1234."""
    return rule["whole"] and _get_largest(rule) >= 1000


def _check_typed_numbers(values: Floats, rule: Rule) -> Floats:
    """Numbers that are not text are on the column's final scale, unless they show that they are not."""
    if _has_scale(rule):
        values = np.where(np.abs(values) > MAX_SIZE_RATIO * _get_largest(rule), UNREADABLE, values)
    if rule["mark"] == "," and rule["grouped"] and rule["whole"]:  # pandas took 1.234 for a fraction.
        values = np.where(np.abs(np.modf(values)[0]) > 0, UNREADABLE, values)
    return values


def _parse_cell(cell: Any, rule: Rule) -> float:
    if is_typed_number(cell):
        return float(_check_typed_numbers(np.array(float(cell)), rule))
    numeral = parse_numeral(cell)
    if not numeral.readings:
        return np.nan if fold_text(cell) in NUMERIC_MISSING_MARKERS else UNREADABLE
    value = numeral.get_value(rule["mark"])
    is_valid = _fits_mark(numeral, abs(value), rule) and _fits_unit(numeral, abs(value), rule)
    return value if is_valid else UNREADABLE


def _fits_mark(numeral: Numeral, size: float, rule: Rule) -> bool:
    if not numeral.is_ambiguous:
        return True
    is_read_as_thousands = size == max(map(abs, numeral.readings.values()))
    return rule["grouped"] if is_read_as_thousands else size.is_integer() or not _may_have_thousands(rule)


def _fits_unit(numeral: Numeral, size: float, rule: Rule) -> bool:
    unit, largest = rule["unit"], _get_largest(rule)
    if size == 0 or (numeral.unit == unit and numeral.suffix == rule.get("suffix", numeral.suffix)):
        return True
    if numeral.unit == unit == ":":  # 14:30:00 fits times such as 9:30, but 1:02:10 does not fit 59:30.
        return rule["low"] / MAX_SIZE_RATIO <= size <= MAX_SIZE_RATIO * largest
    if not unit and numeral.unit == "%":  # A workbook holds 0.12 where its CSV says 12%.
        return 100 * size > largest and largest <= 1
    if not _has_scale(rule):
        return not (unit and numeral.unit) and not _is_scaling_unit(numeral.unit, numeral.suffix)
    may_be_percent = unit == "%" and size / 100 >= rule["smallest"]
    return not numeral.unit and size <= MAX_SIZE_RATIO * largest and not may_be_percent
