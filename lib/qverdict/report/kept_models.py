"""Refit the recommended model and both champions of a comparison on the whole table, and save them."""

from copy import copy
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed

from qverdict.data.table import Table
from qverdict.evaluation.champion import Champion
from qverdict.evaluation.result import Comparison
from qverdict.evaluation.selection import CHAMPIONS
from qverdict.evaluation.storage.serialization import save
from qverdict.report.manifest import Owner, fingerprint_tables
from qverdict.report.outputs import check_outputs, create_directory, write_outputs
from qverdict.report.table_inputs import choose_n_jobs

FILE_NAMES = {role: f"{role}.skops" for role in ("recommended", *CHAMPIONS.values())}


def check_model_directory(table: Table, directory: str | Path) -> None:
    """Raise OSError if saving the models of ``table`` in ``directory`` would fail or lose a file."""
    directory = Path(directory).expanduser()
    create_directory(directory)
    check_outputs(directory, FILE_NAMES.values(), _get_owner(table))


def refit_and_save_models(table: Table, result: Comparison, directory: str | Path) -> dict[str, Champion]:
    """Refit each model on the whole table, and save it with its reader. Return them by file name."""
    directory = Path(directory).expanduser()
    check_model_directory(table, directory)
    names = list(dict.fromkeys([*CHAMPIONS, result.recommendation.model]))
    options = {"groups": table.groups, "times": table.times, "reader": table.reader}
    refits = (delayed(result.refit)(name, table.X, table.y, **options) for name in names)
    fitted = dict(
        zip(names, Parallel(choose_n_jobs(len(table.y), result.design.effort))(refits), strict=True)
    )
    recommended = copy(fitted[result.recommendation.model])
    if result.objective.costs is not None:  # It was chosen by cost, so it must use the threshold for cost.
        recommended.set_params(metric="cost")
    models = {FILE_NAMES["recommended"]: recommended}
    models |= {FILE_NAMES[side]: fitted[champion] for champion, side in CHAMPIONS.items()}
    write_outputs(
        directory, {name: partial(save, model) for name, model in models.items()}, _get_owner(table)
    )
    return models


def _get_owner(table: Table) -> Owner:
    return Owner("model", fingerprint_tables([table.path or table.name]), table.reader.target)
