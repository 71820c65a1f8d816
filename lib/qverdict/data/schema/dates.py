"""Dates as people write them, with the order of the fields and the century inferred for the column."""

import re
from datetime import date

import numpy as np
import pandas as pd

from qverdict.data.schema.categories import factorize_cells
from qverdict.data.schema.rules import ParsedColumn, Rule
from qverdict.data.text_normalization import NUMERIC_MISSING_MARKERS, fold_text, normalize_text

MAX_YEARS_AHEAD = 5  # A two-digit year further in the future may as well be a century earlier.
MIN_UNUSED_YEARS = 5  # A run of two-digit years has a clear end only before this number of unused ones.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?P<clock>(?:t|,? )\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(?P<a>\d\d?)(?P<mark>[-./])(?P<b>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d){_CLOCK}")
_UNAMBIGUOUS = re.compile(
    rf"(?:\d{{4}}[-./]\d\d?[-./]\d\d?|(?:19|20)\d\d-[01]\d|\d\d?[- ]?{_MONTH}[- ,]*(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ](?:\d\d?,? )?\d{{4}}){_CLOCK}"
)
_SHORT_YEAR = re.compile(rf"^(\d\d?[-./]\d\d?[-./]|\d\d?[- ]?{_MONTH}[- ,]*)(\d\d)(?!\d)")
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?Z?)?"
_BIRTH_NAME = re.compile(r"(?i)birth|(?<![a-z])(born|dob)(?![a-z])")
# The abbreviations of time zones, as Java reads them, by their offset from UTC in hours.
_ZONES = {
    -8: "PST",
    -7: "PDT|MST",
    -6: "MDT|CST",
    -5: "CDT|EST",
    -4: "EDT",
    0: "UTC|GMT|WET",
    1: "CET|WEST|BST",
    2: "CEST|EET|SAST",
    3: "EEST|MSK",
    8: "HKT|SGT|AWST",
    9: "JST|KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}


def is_date(text: str) -> bool:
    """Tell whether a folded cell has the shape of a date."""
    return bool(_UNAMBIGUOUS.fullmatch(text) or _YEAR_LAST.fullmatch(text))


def infer_date_rule(cells: pd.Series, texts: list[str], notes: list[str]) -> Rule:
    """Return how a column writes its dates, from ``texts``, its distinct folded dates. Refuse if ambiguous.

    >>> dates = pd.Series(["01/02/2024", "31/01/2024"], name="opened")
    >>> infer_date_rule(dates, dates.tolist(), [])
    {'kind': 'dates', 'order': 'day', 'last_year': 2073, 'short_years': False}
    """
    name = str(cells.name)
    order = _infer_order(name, [match for text in texts if (match := _YEAR_LAST.fullmatch(text))])
    short_years = {int(match[2]): text for text in texts if (match := _SHORT_YEAR.match(text))}
    rule = Rule(kind="dates", order=order, last_year=0, short_years=bool(short_years))
    years = set(pd.DatetimeIndex(parse_dates(cells, rule).values).year.dropna().unique().astype(int).tolist())
    if short_years:
        last_year = _infer_last_year(name, short_years, years)
        years |= {_expand_year(year, last_year) for year in short_years}
    if years and (spare_years := 99 - (max(years) - min(years))) >= 0:
        rule["last_year"] = max(years) + spare_years // 2  # The century that has these years in its middle.
    if texts:
        phrase = f", {order} first" if order else ""
        if short_years:
            phrase += f", with two-digit years in the century that ends in {rule['last_year']}"
        notes.append(f"Read '{name}' as dates{phrase}.")
    return rule


def _expand_year(short_year: int, last_year: int) -> int:
    return last_year - (last_year - short_year) % 100


def _infer_last_year(name: str, short_years: dict[int, str], full_years: set[int]) -> int:
    """Return the column's last year. Its years form one run: a fixed pivot would put 65 after 99."""
    years = sorted({*short_years, *(year % 100 for year in full_years)})
    successors = [*years[1:], years[0] + 100]
    unused_count, end = max((after - year - 1, year) for year, after in zip(years, successors, strict=True))
    this_year = date.today().year
    if _BIRTH_NAME.search(name):
        last_year = max(_expand_year(year, this_year) for year in years)
        is_clear = all(last_year - _expand_year(year, last_year) < 100 - MIN_UNUSED_YEARS for year in years)
    elif full_years:
        last_year = _expand_year(end, max(full_years) + 99)
        is_clear = unused_count >= MIN_UNUSED_YEARS
    else:
        last_year = _expand_year(end, 2068)  # The pivot of POSIX.
        is_clear = unused_count >= MIN_UNUSED_YEARS and last_year <= this_year + MAX_YEARS_AHEAD
    if not is_clear or any(_expand_year(year, last_year) != year for year in full_years):
        raise ValueError(
            f"column '{name}' holds '{short_years[end if end in short_years else max(short_years)]}', "
            "whose century is ambiguous: write the years with four digits, or drop the column"
        )
    return last_year


def _infer_order(name: str, matches: list[re.Match[str]]) -> str:
    fix = "write the dates as 2024-01-31, or drop the column"
    day_first, month_first = (
        next((match[0] for match in matches if int(match[part]) > 12), None) for part in "ab"
    )
    if day_first and month_first:
        raise ValueError(
            f"column '{name}' mixes the day-first '{day_first}' and the month-first '{month_first}': {fix}"
        )
    # In 24-01-31 either end can be the year. Days take more values than years do.
    firsts, lasts = ({int(match[part]) for match in matches} for part in ("a", "year"))
    if day_first and len(firsts) < len(lasts) and lasts <= set(range(1, 32)):
        raise ValueError(f"column '{name}' holds '{day_first}', whose year may come first or last: {fix}")
    if day_first or month_first:
        return "day" if day_first else "month"
    for match in matches:
        if match["mark"] != "." and int(match["a"]) != int(match["b"]):  # With dots, the day comes first.
            raise ValueError(
                f"column '{name}' holds '{match[0]}', and no date there shows whether the day or the month "
                f"comes first: {fix}"
            )
    return "day" if any(match["mark"] == "." for match in matches) else ""


def parse_dates(cells: pd.Series, rule: Rule) -> ParsedColumn:
    """Read each cell by itself, in UTC where it has a zone. An ambiguous cell is unreadable."""
    if cells.dtype.kind == "M":
        return ParsedColumn(_convert_to_utc(cells).array, np.zeros(len(cells), dtype=bool))
    codes, distinct_cells, _ = factorize_cells(cells)
    texts = pd.Series([*map(normalize_text, distinct_cells), ""], dtype="str")  # A null has the code -1.
    dates = parse_formatted_dates(texts.where(texts.str.fullmatch(_ISO)), "ISO8601")
    if date_format := rule.get("date_format"):
        is_typed = np.array([isinstance(cell, date) for cell in distinct_cells] + [False])
        dates = parse_formatted_dates(texts.mask(is_typed), date_format).fillna(dates)
    pending = texts[dates.isna()].map(fold_text)
    spelled_out = pending.map(lambda text: _spell_out_date(text, rule).upper())
    dates = dates.fillna(parse_formatted_dates(spelled_out, "mixed"))
    is_unreadable = dates.isna() & ~pending.reindex(dates.index).isin(NUMERIC_MISSING_MARKERS)
    return ParsedColumn(dates.array[codes], is_unreadable.to_numpy()[codes])


def _spell_out_date(text: str, rule: Rule) -> str:
    """Write a date so that it has one reading only, or return empty text."""
    if short := _SHORT_YEAR.match(text):
        if not rule["last_year"]:
            return ""
        text = f"{short[1]}{_expand_year(int(short[2]), rule['last_year'])}{text[short.end() :]}"
    match = _YEAR_LAST.fullmatch(text)
    if not match:
        return text if _UNAMBIGUOUS.fullmatch(text) else ""
    first, second = int(match["a"]), int(match["b"])
    if short and not rule["short_years"] and (match["mark"] == "-" or not rule["order"]):
        return ""  # The year may come first.
    is_day_first = match["mark"] == "." or first > 12 or first == second
    if not (rule["order"] or is_day_first or second > 12):
        return ""
    order = rule["order"] or ("day" if is_day_first else "month")
    day, month = (first, second) if order == "day" else (second, first)
    return f"{match['year']}-{month:02}-{day:02}{match['clock'] or ''}" if month <= 12 else ""


def parse_formatted_dates(texts: pd.Series, date_format: str) -> pd.Series:
    """Read dates in one ``strptime`` format, in UTC where a zone is given. Any other cell is NaT.

    >>> parse_formatted_dates(pd.Series(["2024-07-01 12:00 CEST"]), "%Y-%m-%d %H:%M %Z").tolist()
    [Timestamp('2024-07-01 10:00:00')]
    """
    texts = texts.mask(texts.isin(["now", "today"]))  # pandas would read the clock.
    if "%z" in date_format.lower():
        texts = texts.str.replace(r"(GMT|UTC)([-+])", r"\2", regex=True)
        for hours, names in _ZONES.items():
            texts = texts.str.replace(rf"\b({names})\b", f"{hours:+03}00", regex=True)
    return _convert_to_utc(
        pd.to_datetime(texts, format=date_format.replace("%Z", "%z"), errors="coerce", utc=True)
    )


def _convert_to_utc(dates: pd.Series) -> pd.Series:
    """Return dates in microseconds and without a zone, moved to UTC if they had one."""
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).dt.as_unit("us")
