"""Save a model, a comparison or a survey, and open it again without running code from the file."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from qverdict.evaluation.result import Comparison
from qverdict.evaluation.scoring.objective import METRIC_NAMES
from qverdict.evaluation.selection import CHAMPIONS, CONSTANT, QUANTUM
from qverdict.evaluation.storage.archive import (
    FORMAT_VERSION,
    MANIFEST,
    is_comparison,
    read_archive,
    write_archive,
)
from qverdict.evaluation.storage.migrations import read_format_1
from qverdict.evaluation.tables import Survey
from qverdict.models.serialization import check_archive, load_model, report_damage, save_model

STORED_RESULTS = {
    Comparison: ("teams", "methods", "recommendation", "_ensembles", "_estimates", "_conclusion"),
    Survey: ("methods", "_conclusion", "_pooled_difference"),
}
"""The cached properties that a saved result keeps, so that a later release does not recompute them."""


def save(model: BaseEstimator | Comparison | Survey, path: str | Path) -> None:
    """Write a model, a pipeline, a comparison or a survey to ``path``. A failure leaves the old file.

    A support vector model holds some of its training rows, scaled: share it as you would share those.
    A comparison or a survey holds each row's class and scores, and no value of a feature.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from qverdict import QuantumSVC, load_table
    >>> iris = load_table("iris")
    >>> with TemporaryDirectory() as directory:
    ...     save(QuantumSVC().fit(iris.X, iris.y), Path(directory, "iris.skops"))
    ...     load(Path(directory, "iris.skops")).predict(iris.X[:1]).tolist()
    ['setosa']
    """
    if isinstance(model, Comparison):
        write_archive(path, _encode_comparison(model))
    elif isinstance(model, Survey):
        write_archive(path, _encode_survey(model))
    else:
        save_model(model, path)


def load(path: str | Path, trusted: Sequence[str] = ()) -> Any:
    """Open what :func:`save` wrote.

    Only arrays, plain values and known classes are rebuilt. A model that holds anything else is refused,
    with the names; pass them as ``trusted`` if you know where it came from.

    Returns
    -------
    estimator, Comparison or Survey
    """
    path = Path(path).expanduser()
    if not is_comparison(path):
        return load_model(path, trusted)
    if check_archive(path, MANIFEST, FORMAT_VERSION) == 1:
        return read_format_1(path)
    content = read_archive(path)
    with report_damage(path):
        if "tables" not in content:
            return _decode_result(Comparison, content)
        results = {name: _decode_result(Comparison, table) for name, table in content["tables"].items()}
        return _decode_result(Survey, content, results=results)


def _decode_result[T: (Comparison, Survey)](result_type: type[T], content: Any, **other_fields: Any) -> T:
    result = result_type(**content["fields"], **other_fields)
    stored = content["results"]
    vars(result).update({name: stored[name] for name in STORED_RESULTS[result_type] if name in stored})
    return result


def _encode_result(result: Comparison | Survey, omitted_field: str) -> dict[str, Any]:
    field_names = [field.name for field in fields(result) if field.name != omitted_field]
    return {
        "fields": {name: getattr(result, name) for name in field_names},
        "results": {name: getattr(result, name) for name in STORED_RESULTS[type(result)]},
    }


def _encode_survey(survey: Survey) -> dict[str, Any]:
    tables = {name: _encode_comparison(result) for name, result in survey.results.items()}
    return _encode_result(survey, omitted_field="results") | {"tables": tables}


def _encode_comparison(result: Comparison) -> dict[str, Any]:
    """Return the scores, and every ensemble and estimate that the result's text and tables show."""
    _ = result.models
    for metric in METRIC_NAMES.keys() & result.judged(CONSTANT)[0].metrics.keys():
        for name in [*CHAMPIONS, CONSTANT]:
            result.estimate(name, metric)
        result.difference(metric=metric)
    for name in result.teams:
        result.estimate(name)
        result.difference(QUANTUM, name)
        result.difference(name, CONSTANT)
    return _encode_result(result, omitted_field="candidates")
