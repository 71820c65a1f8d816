"""Distribute a comparison's work among joblib's workers, and keep what is finished for a later run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib

from qverdict.evaluation.candidates import Candidate
from qverdict.evaluation.search.checkpoints import make_checkpoint_paths
from qverdict.evaluation.search.fitting import FitResult, FoldEvaluator
from qverdict.evaluation.storage.archive import read_archive, write_archive
from qverdict.progress import make_progress_bar
from qverdict.threads import limit_to_one_thread


class Task(NamedTuple):
    """Some candidates that share an evaluator, and the index of its fold."""

    evaluator: FoldEvaluator
    candidates: Mapping[str, Candidate]
    fold_index: int


def run_tasks(
    tasks: Sequence[Task], n_jobs: int | None, checkpoint: str | Path | None
) -> dict[tuple[str, int], FitResult]:
    """Return each model's result on each fold. Tasks that ``checkpoint`` holds are not run again."""
    finished: dict[int, dict[str, FitResult]] = {}
    paths = []
    if checkpoint is not None:
        paths = make_checkpoint_paths([(task.evaluator, task.candidates) for task in tasks], checkpoint)
    for index, path in enumerate(paths):
        with suppress(OSError, ValueError):  # The file is missing or damaged.
            finished[index] = read_archive(path)
    pending = [index for index in range(len(tasks)) if index not in finished]
    # Dask would send array arguments to one worker, and cancel the task if that worker died.
    calls = (joblib.delayed(partial(_run_task, index, tasks[index]))() for index in pending)
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    with limit_to_one_thread():
        for index, results in make_progress_bar(parallel(calls), len(pending), "Comparing"):
            finished[index] = results
            if paths:
                write_archive(paths[index], results)
    return {
        (name, task.fold_index): finished[index][name]
        for index, task in enumerate(tasks)
        for name in task.candidates
    }


def _run_task(index: int, task: Task) -> tuple[int, dict[str, FitResult]]:
    # A copy of the evaluator holds the cached matrices, so that they are freed with it.
    return index, replace(task.evaluator).evaluate_candidates(task.candidates)
