"""A survey on a page: the pooled answer, and each table's."""

import pandas as pd

from qverdict.evaluation.presentation.formatting import (
    capitalize_first,
    count_decimals,
    format_interval,
    format_signed,
    get_difference_interval,
)
from qverdict.evaluation.presentation.text import format_answer, get_deciding_level
from qverdict.evaluation.scoring.objective import METRIC_NAMES
from qverdict.evaluation.tables import Survey
from qverdict.report.run import Run
from qverdict.report.text import escape


def format_pooled_answer(survey: Survey) -> str:
    """Return the pooled answer, its reason, its one interval and the margin as Markdown. It leads a page."""
    answer = format_answer(survey.answer, survey.is_quick)
    return f"**{answer}.** {capitalize_first(survey.reason)}.\n\n{escape(survey.evidence)}"


def show_answers(run: Run, survey: Survey) -> None:
    """Show each table's answer beside the interval that decided it, and then the forest plot."""
    rows = {}
    for name, result in survey.results.items():
        level = get_deciding_level(result.answer, result.verdict)
        decimals = count_decimals(result)
        interval = format_interval(get_difference_interval(result, level), decimals)
        rows[name] = {
            "Answer": result.answer,
            "Quantum minus classical": format_signed(result.difference().mean, decimals),
            "Deciding confidence interval": f"{interval} ({level:.0%})",
            "Margin": result.objective.margin,
            "Metric": METRIC_NAMES[result.objective.metric],
            "Rows": len(result.metadata.codes),
        }
    run.table(
        "answers",
        pd.DataFrame.from_dict(rows, orient="index").rename_axis("Table"),
        "Each table's answer, in its own metric, beside the confidence interval that decided it: the 90% "
        "interval where a “no” rests on ruling out the margin, and otherwise the 95% interval.",
        {"Margin": "g"},
    )
    run.table("tables", survey.table, show=False)
    metric = METRIC_NAMES[survey.metric]
    caption = (
        f"The quantum champion's {metric} minus the classical champion's, for each table and for all. The "
        "thick bar is the 90% confidence interval and the thin one the 95% interval. The shaded band is the "
        "margin of the pooled answer."
    )
    if any(result.objective.metric != survey.metric for result in survey.results.values()):
        caption += f" Every table is pooled in {metric}, also where another metric decided its own answer."
    run.figure("forest", survey.plot(), caption)
