"""Bring run records up to date: find the stale runs, execute them in parallel, and store the results."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from qverdict.pipeline.notebooks import Notebook
from qverdict.pipeline.run_cache import STAMP, compute_code_checksums, has_same_code, is_up_to_date
from qverdict.report import records
from qverdict.report.cells import get_code_cells, get_record_name
from qverdict.report.locations import BUILD_VARIABLE, CHAPTERS_VARIABLE, CHECKPOINT_VARIABLE
from qverdict.report.outputs import BUILD, check_outputs, write_outputs

if TYPE_CHECKING:
    from qverdict.pipeline.executor import ExecutionRequest, ExecutionResult, Kernel

ERROR_FILE = "error.txt"
CHECKPOINT_DIRECTORY = ".qverdict-unfinished"
SINGLE_CORE_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",  # Qiskit
    "LOKY_MAX_CPU_COUNT": "1",  # joblib
    "PJRT_NPROC": "1",  # JAX
}


@dataclass(frozen=True, eq=False)
class RunRequest:
    """A notebook, the parameters that differ from its defaults, and the directory for all results.

    ``chapters`` gives the directories of the records that the notebook may read. With a ``scheduler``, the
    notebook runs locally and sends its parallel work to Dask.
    """

    notebook: Notebook
    overrides: Mapping[str, Any]
    build_directory: Path
    chapters: Mapping[str, str] = field(default_factory=dict)
    scheduler: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of every parameter."""
        return {**self.notebook.defaults, **self.overrides}

    @cached_property
    def record_directory(self) -> Path:
        """The directory of the last successful run's record."""
        name = get_record_name(self.notebook.name, self.parameters, get_code_cells(self.notebook.source))
        return self.build_directory / "runs" / name

    @property
    def failure_directory(self) -> Path:
        """The directory of a failed run's error message and notebook."""
        return self.build_directory / "failed" / self.record_directory.name

    @cached_property
    def files(self) -> dict[str, Path]:
        """The existing files that the parameters name, by the parameter's text."""
        paths = {}
        for value in filter(None, map(self.parameters.get, self.notebook.metadata.files)):
            for item in value if isinstance(value, list) else [value]:
                paths[str(item)] = Path(str(item)).expanduser()
        return {text: path for text, path in paths.items() if path.is_file()}


def find_stale_runs(requests: Sequence[RunRequest]) -> dict[RunRequest, str]:
    """Return the requests that have no up-to-date record, each with its cache key."""
    code_checksums = compute_code_checksums()
    get_file_checksum = cache(records.compute_checksum)  # A sweep's points share large files.
    stale_runs = {}
    for request in requests:
        file_checksums = [get_file_checksum(path) for path in request.files.values()]
        inputs = [
            request.notebook.source,
            sorted(request.overrides.items()),
            file_checksums,
            request.chapters,
        ]
        key = records.compute_checksum(records.to_json(inputs))
        if not is_up_to_date(request.record_directory, key, code_checksums):
            stale_runs[request] = key
    return stale_runs


def run_requests(
    keys: Mapping[RunRequest, str],
    worker_count: int = 1,
    *,
    reuse_kernels: bool = False,
    scheduler: str | None = None,
) -> Iterator[tuple[RunRequest, ExecutionResult]]:
    """Execute the result of :func:`find_stale_runs`, and yield each run's result once it is on disk.

    A single worker uses every core. Several workers use one core each, so that no thread pools compete.
    With the address of a Dask ``scheduler``, its workers execute the requests.
    """
    if not keys:
        return
    requests = list(keys)
    for request in requests:
        check_outputs(request.record_directory, [records.RESULTS], BUILD)
    from joblib import Parallel, delayed

    read_file = cache(Path.read_bytes)
    idle_kernels: SimpleQueue[Kernel] | None = SimpleQueue() if reuse_kernels and not scheduler else None
    tasks = []
    for index, request in enumerate(requests):
        execution = _make_execution_request(request, keys[request], worker_count)
        if scheduler:
            files = {text: read_file(path) for text, path in request.files.items()}
            execution = replace(execution, environment=SINGLE_CORE_ENVIRONMENT, files=files)
        tasks.append(delayed(_execute_task)(index, execution, idle_kernels))
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(use_dask(scheduler))
        stack.callback(_close_kernels, idle_kernels)
        parallel = Parallel(
            n_jobs=-1 if scheduler else worker_count,
            backend=None if scheduler else "threading",
            batch_size=1,
            return_as="generator_unordered",
        )
        for index, result in parallel(tasks):
            if scheduler:
                result = _check_worker_code(result)
            _store_result(requests[index], result)
            yield requests[index], result


def delete_checkpoints(build_directory: Path) -> None:
    """Delete the checkpoints of comparisons and JAX's compilation cache, which only a resumed run needs."""
    shutil.rmtree(build_directory / CHECKPOINT_DIRECTORY, ignore_errors=True)


@contextmanager
def use_dask(scheduler: str) -> Iterator[None]:
    """Within the block, run joblib's tasks on the workers of the Dask scheduler at this address."""
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: install qverdict with its 'dask' extra") from None
    with Client(scheduler), parallel_config(backend="dask"):
        yield


def _make_execution_request(request: RunRequest, key: str, worker_count: int) -> ExecutionRequest:
    from qverdict.pipeline.executor import ExecutionRequest

    notebook = request.notebook
    checkpoint_directory = request.build_directory.resolve() / CHECKPOINT_DIRECTORY
    environment = {
        BUILD_VARIABLE: str(request.build_directory.resolve()),
        CHAPTERS_VARIABLE: json.dumps(request.chapters),
        CHECKPOINT_VARIABLE: str(checkpoint_directory),
    }
    # A command's kernels share what JAX compiles, unless the notebook measures compilation times.
    if not notebook.metadata.alone and "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        environment["JAX_COMPILATION_CACHE_DIR"] = str(checkpoint_directory / "compiled")
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    if worker_count > 1:
        environment |= SINGLE_CORE_ENVIRONMENT
    return ExecutionRequest(
        notebook.name,
        key,
        notebook.source,
        request.overrides,
        environment,
        shows_progress_bars=worker_count == 1 and sys.stderr.isatty(),
        scheduler=request.scheduler,
    )


def _execute_task(
    index: int, execution: ExecutionRequest, idle_kernels: SimpleQueue[Kernel] | None
) -> tuple[int, ExecutionResult]:
    from qverdict.pipeline.executor import execute_notebook

    return index, execute_notebook(execution, idle_kernels)


def _close_kernels(kernels: SimpleQueue[Kernel] | None) -> None:
    while kernels is not None and not kernels.empty():
        kernels.get().close()


def _check_worker_code(result: ExecutionResult) -> ExecutionResult:
    if result.error or has_same_code(json.loads(result.files[STAMP]), compute_code_checksums()):
        return result
    return replace(result, files={}, error="the worker has other versions of qverdict or its packages")


def _store_result(request: RunRequest, result: ExecutionResult) -> None:
    """Write a run's files. A failure goes to a separate directory, so that the last record is kept."""
    if result.error:
        error_file = {ERROR_FILE: result.error.encode()}
        write_outputs(request.failure_directory, error_file, BUILD)
        with suppress(FileExistsError):  # The user has edited the notebook of an earlier failure.
            write_outputs(request.failure_directory, result.files | error_file, BUILD)
    else:
        write_outputs(request.record_directory, result.files, BUILD)
        if request.failure_directory.exists():
            write_outputs(request.failure_directory, {}, BUILD)
