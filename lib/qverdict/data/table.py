"""A labelled table, from a bundled name, a file or OpenML."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from qverdict.data.column_names import make_unique_names, resolve_names
from qverdict.data.io.grid import Row, drop_footer, find_footer
from qverdict.data.io.sources import read_source
from qverdict.data.schema.infer import read_categories, read_column, read_features
from qverdict.data.schema.labels import read_labels
from qverdict.data.schema.numbers import Locale, infer_locale
from qverdict.data.schema.screening import (
    find_leaks,
    find_subjects,
    is_identifier_name,
    separate_missing_groups,
)
from qverdict.data.text_normalization import fold_text, normalize_text
from qverdict.messages import format_count, format_list

if TYPE_CHECKING:
    from qverdict.data.reader import TableReader


@dataclass(frozen=True, eq=False)
class Table:
    """A table as :func:`load_table` understood it.

    Attributes
    ----------
    X : DataFrame
        The features: int64, float64, datetime64 or category. Missing values are not imputed.
    y : Series
        The labels: int64 if all are plain integers, bool if the file stores booleans, else the text as typed.
    notes : list of str
        One plain sentence for each thing dropped or assumed. None quotes a cell.
    checksum : str
        SHA-256 of the content, whatever format it came in.
    name : str
        The bundled name, ``openml:ID``, or the file's name without its directory.
    groups, times : Series or None
        The columns named by ``group`` (as whole-number codes) and ``time``. They are not in ``X``.
        If neither is named, ``groups`` holds the subjects that an identifier shows, if it shows any.
    """

    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    checksum: str
    name: str
    path: Path | None = None
    groups: pd.Series | None = None
    times: pd.Series | None = None
    _reader_arguments: tuple[Any, ...] = field(kw_only=True, repr=False)

    @cached_property
    def reader(self) -> TableReader:
        """The rules by which ``X`` was read, as a transformer that reads new rows in the same way."""
        # scikit-learn takes longer to import than most files take to read.
        from qverdict.data.reader import TableReader

        return TableReader(*self._reader_arguments)

    @cached_property
    def leaks(self) -> dict[str, float]:
        """The features that alone nearly predict the label, each with its held-out balanced accuracy."""
        return find_leaks(self.X, self.y)


def load_table(
    source: str | Path,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a labelled table. Bad input raises ValueError or FileNotFoundError, with one sentence.

    Parameters
    ----------
    source
        The name of a bundled table, such as ``"credit-g"``; ``"openml:ID"``; or the path of delimited text,
        an Excel workbook, a Parquet file or an ARFF file, which may be compressed or alone in an archive.
    target
        The column of labels. By default the one that the source names, or else the last.
    drop
        Columns to leave out, besides row numbers, identifiers and constants.
    categorical
        Columns to read as categories, such as integer codes. They keep their exact spelling, and are never
        dropped. The target may be one of them.
    group, time
        Columns that say which rows belong together, and in what order the rows came.
    header
        Whether delimited text or a workbook has a row of column names. By default its cells show that.
    encoding
        The encoding of delimited text or an ARFF file, such as ``"cp1252"``. By default UTF-8.

    Examples
    --------
    >>> table = load_table("credit-g", drop=["age"])
    >>> table.X.shape, table.y.value_counts().to_dict()
    ((1000, 19), {'good': 700, 'bad': 300})
    >>> table.notes
    ["Dropped 'age', as asked."]
    """
    if header is not None and not isinstance(header, bool):
        raise ValueError(f"header must be True, False or None, got {header!r}")
    notes: list[str] = []
    raw = read_source(source, target, header, encoding, notes)
    headings = make_unique_names(raw.frame.columns, notes)
    names = list(headings)
    frame = raw.frame.set_axis(names, axis="columns")
    if frame.empty:
        raise ValueError(f"the table '{raw.name}' has no rows of data")
    if len(names) == 1:
        raise ValueError(
            f"'{raw.name}' has one column only: a table needs features and a label, "
            "separated by commas, semicolons, tabs, bars or spaces"
        )
    drop = resolve_names(names, drop, "column to drop")
    categorical = resolve_names(names, categorical, "categorical column")
    group = next(iter(resolve_names(names, group, "group")), None)
    time = next(iter(resolve_names(names, time, "time column")), None)
    target = _choose_target(names, raw.target if target is None else target, {*drop, group, time}, notes)
    if drop:
        notes.append(f"Dropped {format_list(drop, len(drop))}, as asked.")
    if not raw.is_declared:
        footer = takewhile(lambda row: not _has_earlier_label(row, frame[target]), find_footer(frame))
        frame = drop_footer(frame, list(footer), notes)

    locale = infer_locale(frame, raw.delimiter)
    y = read_labels(frame[target], notes, raw.is_declared, is_exact=target in categorical)
    times = None if time is None else _read_times(frame.loc[y.index, time], locale, notes)
    y = y if times is None else y.loc[times.index]
    frame = frame.loc[y.index] if len(y) < len(frame) else frame
    if y.nunique() < 2:
        raise ValueError(
            f"the target '{target}' has one class only, '{y.iloc[0]}': a classifier needs two or more"
        )
    groups = None if group is None else _read_groups(frame[group], raw.is_declared, notes)
    X, rules, identifiers = read_features(
        frame.drop(columns=[name for name in {target, *drop, group, time} if name]),
        notes,
        categorical=set(categorical),
        index_columns=set(map(normalize_text, raw.index_columns)),
        locale=locale,
        is_declared=raw.is_declared,
        group=None if group is None else frame[group],
    )
    for name in raw.date_formats.keys() & rules.keys():
        rules[name]["date_format"] = raw.date_formats[name]
    identifier_set = {*identifiers, group, *filter(is_identifier_name, drop)}
    identifiers = [name for name in names if name in identifier_set]
    if group is None and time is None:
        groups = find_subjects(frame[identifiers], X, y, notes)

    X, y = X.reset_index(drop=True), y.reset_index(drop=True)
    groups, times = (None if part is None else part.reset_index(drop=True) for part in (groups, times))
    content = pd.util.hash_pandas_object(pd.concat([X, y, groups, times], axis="columns"), index=False)
    checksum = hashlib.sha256(repr([*X.columns, target]).encode() + content.to_numpy().tobytes()).hexdigest()
    reader_arguments = (rules, headings, target, identifiers, raw.has_header)
    return Table(X, y, notes, checksum, raw.name, raw.path, groups, times, _reader_arguments=reader_arguments)


def _has_earlier_label(row: Row, labels: pd.Series) -> bool:
    """Tell whether a row's label is that of an earlier row. It is then data, whatever else it holds."""
    *earlier_labels, label = labels.loc[: row.number].to_numpy(dtype=object, na_value="")
    return fold_text(label) in set(map(fold_text, set(earlier_labels))) - {""}


def _choose_target(names: list[str], target: str | None, reserved: set[str | None], notes: list[str]) -> str:
    if target is not None:
        (target,) = resolve_names(names, target, "target")
        if target in reserved:
            raise ValueError(f"the target '{target}' cannot also be dropped, or be the group or time column")
        return target
    if not (candidates := [name for name in names if name not in reserved]):
        raise ValueError("no column is left to be the target")
    last = "last column" if candidates[-1] == names[-1] else "last column left"
    notes.append(f"No target was named, so the {last}, '{candidates[-1]}', is the target.")
    return candidates[-1]


def _read_times(cells: pd.Series, locale: Locale, notes: list[str]) -> pd.Series:
    """Return the times of the rows that have one."""
    times, _ = read_column(cells.astype(object) if cells.dtype == "category" else cells, locale, notes)
    times = times.dropna()
    if times.empty or times.dtype == "category":
        raise ValueError(f"the time column '{cells.name}' must hold dates or numbers")
    if missing_count := len(cells) - len(times):
        notes.append(f"Dropped {format_count(missing_count, 'row')} without a time.")
    notes.append(f"'{cells.name}' puts the rows in order of time, and is not a feature.")
    return times


def _read_groups(cells: pd.Series, is_declared: bool, notes: list[str]) -> pd.Series:
    codes = read_categories(cells, notes, is_declared)[0].cat.codes.to_numpy(dtype="int64")
    groups = pd.Series(separate_missing_groups(codes), cells.index)
    if missing_count := int((codes < 0).sum()):
        notes.append(f"Made a group of its own of each of {format_count(missing_count, 'row')} without one.")
    notes.append(
        f"'{cells.name}' puts the rows in {format_count(groups.nunique(), 'group')}, and is not a feature."
    )
    return groups
