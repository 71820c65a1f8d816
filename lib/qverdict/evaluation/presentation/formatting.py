"""A comparison's numbers as text."""

from collections.abc import Sequence

import numpy as np

from qverdict.evaluation.cross_validation import CrossValidationResults, Name
from qverdict.evaluation.scoring.objective import METRIC_NAMES
from qverdict.evaluation.selection import CHAMPIONS, CLASSICAL, QUANTUM


def format_signed(value: float, decimals: int = 3) -> str:
    """Write a difference, with more decimals where rounding would hide its sign.

    >>> format_signed(0.0123), format_signed(-0.0003), format_signed(0.0)
    ('+0.012', '-0.0003', '+0.000')
    """
    if abs(value) < 1e-9:
        return f"{0:+.{decimals}f}"
    while not round(value, decimals):
        decimals += 1
    return f"{value:+,.{decimals}f}"


def format_interval(ends: Sequence[float], decimals: int = 3, max_score: float = 1.0) -> str:
    """Write the interval of a difference between two scores that lie between 0 and ``max_score``.

    >>> format_interval((-0.0001, 2.5))
    '-0.0001 to +1.000'
    """
    return " to ".join(format_signed(end, decimals) for end in clip_interval(ends, max_score))


def clip_interval(ends: Sequence[float], max_score: float = 1.0) -> tuple[float, float]:
    """Clip a difference's interval to what two scores between 0 and ``max_score`` can differ by."""
    return max(ends[0], -max_score), min(ends[1], max_score)


def capitalize_first(text: str) -> str:
    """Capitalise the first letter, and leave the rest, which may be an abbreviation."""
    return text[:1].upper() + text[1:]


def count_decimals(result: CrossValidationResults) -> int:
    """Return the decimals that show the deciding metric to a tenth of the margin or finer."""
    return int(np.clip(np.ceil(-np.log10(result.objective.margin / 10)), 0, 8))


def format_score(result: CrossValidationResults, value: float) -> str:
    """Write a value of the deciding metric."""
    return f"{value:z,.{count_decimals(result)}f}"


def get_difference_interval(
    result: CrossValidationResults,
    level: float = 0.95,
    first: Name = QUANTUM,
    second: Name = CLASSICAL,
    metric: str | None = None,
) -> tuple[float, float]:
    """Return the clipped confidence interval of the first model's score minus the second's."""
    is_cost = (metric or result.objective.metric) == "cost"
    max_score = float(np.asarray(result.objective.costs).max()) if is_cost else 1.0
    return clip_interval(result.difference(first, second, metric).interval(level), max_score)


def format_difference(
    result: CrossValidationResults, first: Name = QUANTUM, second: Name = CLASSICAL, level: float = 0.95
) -> str:
    """Write a difference in the deciding metric with its confidence interval."""
    decimals = count_decimals(result)
    mean = format_signed(result.difference(first, second).mean, decimals)
    ends = format_interval(get_difference_interval(result, level, first, second), decimals, np.inf)
    return f"{mean} ({level:.0%} confidence interval {ends})"


def get_metric_name(result: CrossValidationResults) -> str:
    """Return the name of the deciding metric, with the prevalence that it is weighted to."""
    name = METRIC_NAMES[result.objective.metric]
    if result.objective.class_proportions is None or result.objective.positive is None:
        return name
    return f"{name} at a prevalence of {format_prevalence(result)}"


def get_side(result: CrossValidationResults, name: str) -> str:
    """Return the side of a model or of a named ensemble: "quantum", "classical" or "control"."""
    return CHAMPIONS.get(name) or result.sides[result.teams.get(name, (name,))[0]]


def format_prevalence(result: CrossValidationResults) -> str:
    """Write the true share of positives."""
    return f"{100 * np.asarray(result.objective.class_proportions)[result.objective.positive]:.3g}%"


def join_names(names: Sequence[str]) -> str:
    """List names, which may hold commas.

    >>> join_names(["a", "b", "c"]), join_names(["a, 4 components", "b"])
    ('a, b and c', 'a, 4 components; and b')
    """
    if len(names) < 2:
        return "".join(names)
    if any("," in name for name in names):
        return f"{'; '.join(names[:-1])}; and {names[-1]}"
    return f"{', '.join(names[:-1])} and {names[-1]}"
