"""A sweep: one notebook, run at every point of a grid of parameters."""

import itertools
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from qverdict.pipeline.notebooks import Notebook, read_bundled_notebook, read_notebook
from qverdict.pipeline.runner import ERROR_FILE, RunRequest, delete_checkpoints, find_stale_runs, run_requests
from qverdict.report import records, rules
from qverdict.report.locations import NOTEBOOKS, RECORD_VARIABLE, get_build_directory
from qverdict.report.outputs import lock_build_directory
from qverdict.report.text import get_file_names

MAX_POINTS = 10_000
FILE_KEYS = ("notebook", "description", "grid", "parameters", "metrics")
DEFAULT_DIRECTIONS = {
    "higher": r"auc|accuracy|f1|precision|recall|alignment",
    "lower": r"cost|loss|error|seconds",
}
"""Which direction is better, by default, for a metric whose name ends in one of these words."""
METRIC_RULES = {
    "label": rules.text(),
    "better": rules.optional(rules.choice(*DEFAULT_DIRECTIONS)),
    "baseline": rules.optional(rules.either(rules.number(), rules.text())),
    "tolerance": rules.optional(rules.number(0)),
}


class Metric(NamedTuple):
    """How a sweep presents a metric."""

    label: str
    better: str | None = None
    """Either "higher" or "lower", or None if neither is better."""
    baseline: float | str | None = None
    """The dummy baseline's score, or the name of the metric that holds it."""
    tolerance: float | None = None
    """The largest difference that is a tie."""


@dataclass(frozen=True)
class Sweep:
    """A validated sweep file. ``metrics`` holds the metrics that it names, if any."""

    path: Path
    notebook: Notebook
    description: str
    grid: dict[str, list[Any]]
    fixed: dict[str, Any]
    metrics: dict[str, Metric]

    @property
    def seeds(self) -> list[str]:
        """The grid's seed parameters that vary. Results are averaged over them."""
        return [name for name, values in self.grid.items() if _is_seed(name) and len(values) > 1]

    @property
    def varied(self) -> list[str]:
        """The grid's other parameters that vary."""
        return [name for name, values in self.grid.items() if not _is_seed(name) and len(values) > 1]

    def format_values(self, name: str, values: list[Any]) -> list[Any]:
        """Return the values of the parameter ``name`` as table cells. A path becomes its file name."""
        cells = [_to_cell(value) for value in values]
        return get_file_names(cells) if name in self.notebook.metadata.files else cells

    def get_points(self) -> list[dict[str, Any]]:
        """Return every combination of the grid's values, with the last parameter changing fastest."""
        return _expand_grid(self.grid)

    def get_formatted_points(self) -> list[dict[str, Any]]:
        """Return the points with their values as table cells."""
        return _expand_grid({name: self.format_values(name, values) for name, values in self.grid.items()})

    def get_requests(self, out: Path) -> list[RunRequest]:
        """Return the run of each point, with its record below the directory ``out``."""
        overrides = (self.notebook.get_overrides(self.fixed | point) for point in self.get_points())
        return [RunRequest(self.notebook, each, out / "points") for each in overrides]


def read_sweep(source: str | Path, quick: bool = False) -> Sweep:
    """Read a sweep, by path or by the name of a bundled one, and validate every name and value in it.

    With ``quick``, each parameter keeps its first two values, and the notebook runs at its quick size.
    """
    bundled = {path.stem: path for path in sorted((NOTEBOOKS / "sweeps").glob("*.yml"))}
    path = bundled.get(str(source), Path(source).expanduser())
    if not path.is_file():
        raise FileNotFoundError(f"there is no sweep file {path}; the bundled sweeps are {', '.join(bundled)}")
    try:
        return _parse_sweep(path, yaml.safe_load(path.read_bytes()), quick)
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"{path.name}: {' '.join(str(error).split())}") from None


def run_points(sweep: Sweep, out: Path, scheduler: str | None = None) -> list[RunRequest]:
    """Run the points that are missing or stale, in parallel, and return those that failed.

    Only a run can show that a metric outside the notebook's headline exists, so a few points may run first.
    """
    requests = sweep.get_requests(out)
    labels = dict(zip(requests, map(format_point, sweep.get_formatted_points()), strict=True))
    failed = []
    with lock_build_directory(out / "points"):
        keys = find_stale_runs(requests)
        if keys:
            print(f"running {len(keys)} of the {len(requests)} points of {sweep.path.name}", flush=True)
        if keys and set(sweep.metrics) - set(sweep.notebook.metadata.headline):
            probes = _select_probe_points(sweep, requests)
            failed = _run_batch({each: keys.pop(each) for each in probes if each in keys}, labels, scheduler)
            if not failed:
                _check_metric_names(sweep, probes)
        failed += _run_batch(keys, labels, scheduler)
        delete_checkpoints(out / "points")
    return failed


def collect_results(sweep: Sweep) -> list[dict[str, Any]]:
    """Return a row for each point: its parameters, its ``error``, its ``seconds`` and its scalar metrics.

    Stale points are run first, unless the runner started this notebook and so has just tried them.
    """
    if RECORD_VARIABLE not in os.environ:
        with redirect_stdout(sys.stderr):
            run_points(sweep, get_build_directory())
    requests = sweep.get_requests(get_build_directory())
    failed = find_stale_runs(requests)  # An older result of a failed point is never shown.
    rows = sweep.get_formatted_points()
    for row, request in zip(rows, requests, strict=True):
        if request not in failed:
            record = records.read_record(request.record_directory)
            row |= {"error": "", "seconds": record["times"]["notebook"]}
            row |= {name: value for name, value in flatten_metrics(record["metrics"]) if name not in row}
        elif (request.failure_directory / ERROR_FILE).exists():
            row["error"] = (request.failure_directory / ERROR_FILE).read_text(encoding="utf-8")
            for text, path in request.files.items():
                row["error"] = row["error"].replace(text, path.name)
        else:
            raise ValueError("the notebook, the library or the data changed during the sweep: run it again")
    return rows


def format_point(point: Mapping[str, Any]) -> str:
    """Return a point's parameters as text.

    >>> format_point({"qubits": 2, "entanglement": "full"})
    'qubits = 2, entanglement = full'
    """
    return ", ".join(f"{name} = {value}" for name, value in point.items())


def make_metric(notebook: Notebook, name: str, options: object = None) -> Metric:
    """Return a metric from a sweep file's ``options`` or label, the notebook's headline, and the defaults."""
    options = options if isinstance(options, dict) else {"label": options}
    rules.check_names(options, METRIC_RULES, "metric key")
    directions = (key for key, words in DEFAULT_DIRECTIONS.items() if re.search(rf"(^|[._])({words})$", name))
    values = Metric(name, next(directions, None))._asdict() | dict(notebook.metadata.headline.get(name, {}))
    values |= {key: value for key, value in options.items() if value is not None}
    return Metric(**rules.check(METRIC_RULES, values))


def flatten_metrics(metrics: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the scalar metrics, with dotted names.

    >>> dict(flatten_metrics({"quantum": {"auc": 0.7, "curve": [1, 2]}, "rows": 5}))
    {'quantum.auc': 0.7, 'rows': 5}
    """
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            yield from flatten_metrics(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield f"{prefix}{name}", value


def _run_batch(
    keys: Mapping[RunRequest, str], labels: Mapping[RunRequest, str], scheduler: str | None
) -> list[RunRequest]:
    if not keys:
        return []
    from joblib import cpu_count

    from qverdict.progress import make_progress_bar

    failed = []
    results = run_requests(keys, min(cpu_count(), len(keys)), reuse_kernels=True, scheduler=scheduler)
    bar = make_progress_bar(results, total=len(keys), description="points")
    for request, result in bar:
        if result.error:
            failed.append(request)
            bar.write(f"  {labels[request]} failed: {result.error}", file=sys.stderr)
    return failed


def _select_probe_points(sweep: Sweep, requests: Sequence[RunRequest]) -> list[RunRequest]:
    """Return the first point, and one for each further string or boolean, which may enable a metric."""
    probes: list[RunRequest] = []
    covered: set[tuple[str, str]] = set()
    for point, request in zip(sweep.get_points(), requests, strict=True):
        switches = {
            (name, repr(value))
            for name, value in point.items()
            if name not in sweep.notebook.metadata.files and isinstance(_to_cell(value), str | bool)
        }
        if not probes or switches - covered:
            probes.append(request)
            covered |= switches
    return probes


def _check_metric_names(sweep: Sweep, finished: Sequence[RunRequest]) -> None:
    valid_names = list(sweep.notebook.metadata.headline)
    for request in finished:
        metrics = flatten_metrics(records.read_record(request.record_directory)["metrics"])
        valid_names += [name for name, value in metrics if not isinstance(value, str | bool)]
    rules.check_names(sweep.metrics, dict.fromkeys(valid_names), "metric")


def _expand_grid(grid: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _is_seed(name: str) -> bool:
    return name.rpartition("_")[2] == "seed" or name == "random_state"


def _to_cell(value: Any) -> Any:
    """Return a parameter's value as one table cell. A list of one item becomes that item."""
    if isinstance(value, list):
        return value[0] if len(value) == 1 else str(value)
    return "None" if value is None else value


def _parse_sweep(path: Path, content: object, quick: bool) -> Sweep:
    if not isinstance(content, dict) or "notebook" not in content or not content.get("grid"):
        raise ValueError("a sweep needs 'notebook' and 'grid'")
    rules.check_names(content, FILE_KEYS, "key")
    grid, fixed, metrics = (content.get(key) or {} for key in ("grid", "parameters", "metrics"))
    if isinstance(metrics, list):
        metrics = dict.fromkeys(map(str, metrics))
    if not all(isinstance(section, dict) for section in (grid, fixed, metrics)):
        raise ValueError("'grid', 'parameters' and 'metrics' each hold lines of the form 'name: value'")
    for name, values in grid.items():
        if not isinstance(values, list) or not values:
            raise ValueError(f"the grid's {name} must be a list of one or more values, got {values!r}")
        if name in fixed:
            raise ValueError(f"{name} is in both 'grid' and 'parameters'")
    size = math.prod(map(len, grid.values()))
    if size > MAX_POINTS:
        raise ValueError(f"the grid has {size:,} points, and the limit is {MAX_POINTS:,}: give fewer values")

    source = str(content["notebook"])
    is_path = source.endswith(".ipynb")
    notebook = read_notebook(path.parent / source) if is_path else read_bundled_notebook(source)
    fixed = {name: _convert_values(notebook, name, [value])[0] for name, value in fixed.items()}
    grid = {name: _convert_values(notebook, name, values) for name, values in grid.items()}
    if quick:
        fixed["quick"] = True
        grid = {name: values[:2] for name, values in grid.items()}
    metrics = {str(name): make_metric(notebook, str(name), options) for name, options in metrics.items()}
    return Sweep(path, notebook, str(content.get("description") or ""), grid, fixed, metrics)


def _convert_values(notebook: Notebook, name: str, values: list[Any]) -> list[Any]:
    """Return the distinct values of the parameter ``name``, each converted by the notebook's rule."""
    converted = [notebook.convert_values({name: value})[name] for value in values]
    for value in converted if name in notebook.metadata.files else ():
        if isinstance(value, str) and Path(value).suffix and not Path(value).expanduser().is_file():
            raise ValueError(f"{name} names a file that does not exist: {value}")
    return list({repr(value): value for value in converted}.values())
