"""Turn a report's options, as they were typed, into the arguments of a comparison."""

import re
import shlex
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qverdict.data.table import Table, load_table
from qverdict.data.text_normalization import fold_text, normalize_text
from qverdict.evaluation.scoring.objective import make_objective
from qverdict.evaluation.splitting.sampling import OversampledTable, get_prevalence, sample_indices
from qverdict.messages import format_list
from qverdict.report.text import get_file_names

MIN_ROWS_PER_CLASS = 20
"""The smallest sample size for each class. A rare class gets a quarter of this, enough for five folds."""
MAX_SERIAL_ROWS = 1_000
"""A quick comparison of so few rows is over before workers would have started."""
COST_ITEM = re.compile(r"(?:(?P<label>.+?)\s*[=:])?\s*(?P<cost>\d*\.?\d+(?:[eE][-+]?\d+)?)")


def sample_table(table: Table, n_rows: int | None, seed: int) -> Table:
    """Return about ``n_rows`` rows of the table, with a note that says so. None keeps them all."""
    codes, classes = pd.factorize(table.y)
    n_rows = max(n_rows or len(codes), MIN_ROWS_PER_CLASS * len(classes))
    if len(codes) <= n_rows:
        return table
    rows = sample_indices(codes, n_rows, seed)
    fields = {name: getattr(table, name) for name in Table.__dataclass_fields__}
    for name in ("X", "y", "groups", "times"):
        if fields[name] is not None:
            fields[name] = fields[name].iloc[rows]
    note = f"Compared the models on a sample of {len(rows):,} of the {len(codes):,} rows."
    proportions = np.bincount(codes) / len(codes)
    prevalence = get_prevalence(table)
    if prevalence is None and (np.bincount(codes[rows]) > proportions * n_rows + 1e-9).any():
        prevalence = dict(zip(classes.tolist(), proportions.tolist(), strict=True))
    if prevalence:
        note += (
            " It oversamples the rare classes, so the metrics are weighted back to their true proportions."
        )
    fields["notes"] = [*table.notes, note]
    return OversampledTable(**fields, class_proportions=prevalence) if prevalence else Table(**fields)


def parse_class_options(
    table: Table, positive: str | None = None, costs: Sequence[str] = (), prevalence: float | None = None
) -> dict[str, Any]:
    """Return ``compare``'s ``positive``, ``costs`` and ``prevalence``, with typed classes matched to labels.

    Without a ``prevalence``, an oversampled table supplies its own.
    """
    classes, counts = np.unique(table.y.to_numpy(), return_counts=True)
    labels = classes.tolist()
    label = None if positive is None else _find_class("the positive class", positive, labels)
    true_proportions = get_prevalence(table)
    positive_code = make_objective(labels, counts, positive=label, prevalence=true_proportions).positive
    return {
        "positive": None if positive_code is None else labels[positive_code],
        "costs": parse_costs(costs, labels, positive_code),
        "prevalence": true_proportions if prevalence is None else prevalence,
    }


def read_tables(
    sources: Sequence[str], target: str | None, **options: Any
) -> tuple[dict[str, Table], dict[str, str]]:
    """Load each table with the same options. Return those that were read, and why the others were not.

    A reason may end up in a report, so it names no directory and quotes no cell.
    """
    tables: dict[str, Table] = {}
    failures: dict[str, str] = {}
    for name, source in zip(get_file_names(sources), sources, strict=True):
        try:
            table = load_table(source, target, **options)
        except FileNotFoundError:
            failures[name] = "there is no such file"
            continue
        except (ValueError, OSError) as error:
            failures[name] = _redact_cells(str(error).replace(source, name), [name, target])
            continue
        if duplicates := [other for other, earlier in tables.items() if earlier.checksum == table.checksum]:
            failures[name] = f"it is the same table as '{duplicates[0]}', and would count twice"
        else:
            tables[name] = table
    if not tables:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in failures.items())
        raise ValueError(f"no table could be read: {reasons}")
    return tables, failures


def parse_costs(
    items: Sequence[str], classes: Sequence[Hashable], positive: int | None
) -> dict[Hashable, float] | None:
    """Parse ``class=cost`` items, or two bare costs: of a missed positive, then of a false alarm.

    >>> parse_costs(["Bad=5", "good=1"], ["bad", "good"], 0) == parse_costs(["5", "1"], ["bad", "good"], 0)
    True
    """
    if not items:
        return None
    matches = [match for item in items if (match := COST_ITEM.fullmatch(item.strip()))]
    labels = [match["label"] for match in matches]
    costs = [float(match["cost"]) for match in matches]
    if len(matches) == len(items) == len(classes):
        if all(labels):
            found = [_find_class("a class in costs", label, classes) for label in labels]
            return dict(zip(found, costs, strict=True))
        if not any(labels) and positive is not None:
            return {classes[positive]: costs[0], classes[1 - positive]: costs[1]}
    example = pd.DataFrame([[f"{label}=1" for label in classes]]).to_csv(header=False, index=False).strip()
    raise ValueError(
        "costs must give each class the cost of misclassifying one of its rows, as in "
        f"--costs={shlex.quote(example)} (got {','.join(items)})"
    )


def choose_n_jobs(n_rows: int, effort: str) -> int:
    """Return joblib's ``n_jobs`` for fitting the models of a comparison on ``n_rows`` rows."""
    return 1 if effort == "quick" and n_rows <= MAX_SERIAL_ROWS else -1


def _redact_cells(message: str, public_names: Sequence[str | None]) -> str:
    """Redact what a message quotes, except for column names and the ``public_names``."""

    def redact_match(quoted: re.Match[str]) -> str:
        return quoted[0] if quoted[1] or quoted[2] in public_names else "'…'"

    redacted = re.sub(r"(column |target |attribute )?(?<!\w)'(.*?)'(?!\w)", redact_match, message)
    return redacted.replace("'…', ", "")  # One ellipsis stands for a list.


def _find_class(role: str, typed: str, classes: Sequence[Hashable]) -> Hashable:
    known = {fold_text(label): label for label in classes} | {str(label): label for label in classes}
    spelling = re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", fold_text(typed))
    for text in (normalize_text(typed), fold_text(typed), spelling):
        if text in known:
            return known[text]
    raise ValueError(f"{role} '{typed}' is not among the target's classes, {format_list(classes)}")
