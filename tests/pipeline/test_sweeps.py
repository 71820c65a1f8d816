import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

from qverdict.pipeline import cli
from qverdict.pipeline.runner import find_stale_runs
from qverdict.pipeline.sweeps import collect_results, read_sweep, run_points
from qverdict.report.locations import BUILD_VARIABLE, RECORD_VARIABLE, SOURCES

BODY = """\
if "leftover" in globals():
    raise RuntimeError("an earlier point's variables are still here")
leftover = directory = pathlib.Path(data).parent
with (directory / "log").open("a") as log:
    print(n, file=log)
if n == 2 and (directory / "broken").exists():
    raise ValueError("two is broken")
run.metrics["score"] = {"square": n * n * len(pathlib.Path(data).read_text())}
"""


@pytest.fixture
def write_sweep(tmp_path, write_notebook):
    write_notebook(tmp_path / "toy.ipynb", BODY)

    def write(text):
        (tmp_path / "toy.yml").write_text(f"notebook: toy.ipynb\n{text}")
        return tmp_path / "toy.yml"

    return write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs 'notebook' and 'grid'"),
        ("grid: {n: [1", "while parsing"),
        ("grid: [1]", "lines of the form"),
        ("grid: {n: 1}", "n must be a list"),
        ("grid: {nn: [1]}", "did you mean 'n'"),
        ("grid: {n: [1, 0]}", "n must be a whole number of at least 1, got 0"),
        ("grid: {n: [1]}\nparameter: {}", "did you mean 'parameters'"),
        ("grid: {n: [1]}\nparameters: {n: 2}", "in both"),
        ("grid: {n: [1]}\nparameters: {data: absent.csv}", "does not exist: absent.csv"),
        ("grid: {n: [1]}\nmetrics: {a: {better: more}}", "better must be one of 'higher', 'lower'"),
        (f"grid: {{n: {[*range(1, 1001)]}, data: {[*range(1000)]}}}", "1,000,000 points"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_sweep_is_refused_in_one_line(write_sweep, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read_sweep(write_sweep(text))
    assert "\n" not in str(error.value)


def test_equal_values_are_one_point(write_sweep):
    assert read_sweep(write_sweep("grid: {n: [4, '4', 1e1, 10]}")).get_points() == [{"n": 4}, {"n": 10}]


@pytest.mark.parametrize(
    ("name", "notebook", "axes"),
    [
        ("small", "credit_qsvm", {"n_components", "bandwidth"}),
        ("credit", "credit_qsvm", {"n_components", "bandwidth"}),
        ("iris", "iris_ova_trained", {"qubits", "layers"}),
        ("fraud", "fraud_cvqnn", {"cutoff", "n_layers"}),
    ],
)
def test_the_bundled_sweeps_fit_their_notebooks(name, notebook, axes):
    sweep = read_sweep(name)
    assert sweep.path == SOURCES / "notebooks" / "sweeps" / f"{name}.yml"
    assert (sweep.notebook.name, set(sweep.grid)) == (notebook, axes)


def test_a_failed_point_stops_no_other_and_only_it_is_rerun(write_sweep, tmp_path, monkeypatch):
    monkeypatch.setenv(BUILD_VARIABLE, str(tmp_path))
    monkeypatch.setenv(RECORD_VARIABLE, str(tmp_path / "chapter"))
    (tmp_path / "rows.txt").write_text("x")
    (tmp_path / "broken").touch()
    sweep = read_sweep(
        write_sweep(f"grid: {{n: [1, 2, 3, 4]}}\nparameters: {{data: {tmp_path / 'rows.txt'}}}")
    )

    assert [request.overrides["n"] for request in run_points(sweep, tmp_path)] == [2]
    table = pd.DataFrame(collect_results(sweep))
    assert table["error"].tolist() == ["", "two is broken", "", ""]
    np.testing.assert_array_equal(table["score.square"], [1, np.nan, 9, 16])

    (tmp_path / "broken").unlink()
    with ThreadPoolExecutor(2) as pool:  # Two sweeps at once.
        assert list(pool.map(run_points, [sweep] * 2, [tmp_path] * 2)) == [[], []]
    assert sorted((tmp_path / "log").read_text().split()) == ["1", "2", "2", "3", "4"]
    table = pd.DataFrame(collect_results(sweep))
    assert table["score.square"].tolist() == [1, 4, 9, 16]

    (tmp_path / "rows.txt").write_text("changed")
    with pytest.raises(ValueError, match="changed during the sweep"):
        collect_results(sweep)


def test_a_wrong_metric_is_refused_after_one_point(write_sweep, tmp_path):
    (tmp_path / "rows.txt").write_text("x")
    text = f"grid: {{n: [1, 3, 4]}}\nparameters: {{data: {tmp_path / 'rows.txt'}}}\nmetrics: [score.sqare]"
    with pytest.raises(ValueError, match=r"did you mean 'score\.square'"):
        run_points(read_sweep(write_sweep(text)), tmp_path)
    assert (tmp_path / "log").read_text().split() == ["1"]


def test_a_sweep_over_files_names_them_without_their_directories(write_sweep, write_notebook, tmp_path):
    headline = {"score.square": {"label": "The square", "better": "lower"}}
    write_notebook(tmp_path / "toy.ipynb", BODY, headline=headline)
    files = [tmp_path / directory / "rows.txt" for directory in ("private one", "private two")]
    for size, path in enumerate(files, start=1):
        path.parent.mkdir()
        path.write_text("x" * size)
    sweep = write_sweep(f"grid: {{data: {[*map(str, files)]}, n: [3, 1]}}")
    assert cli.main(["sweep", str(sweep), "--out", str(tmp_path / "out")]) == 0
    page = (tmp_path / "out" / "html" / "index.html").read_text(encoding="utf-8")
    assert "private" not in page and "is optimistic" in page
    points = pd.read_csv(next(tmp_path.glob("out/runs/*/points.csv")))
    assert points["The square"].tolist() == [1, 2, 9, 18]
    assert points.loc[1, ["data", "n"]].tolist() == ["rows.txt (2)", 1]


def test_a_killed_sweep_leaves_no_process_and_no_result(write_notebook, tmp_path):
    body = f"""\
import subprocess
child = subprocess.Popen(["sleep", "120"])
pathlib.Path({str(tmp_path / "pids")!r}).write_text(f"{{os.getpid()}} {{child.pid}}")
child.wait()"""
    write_notebook(tmp_path / "toy.ipynb", body)
    (tmp_path / "toy.yml").write_text("notebook: toy.ipynb\ngrid: {n: [1]}")
    command = [sys.executable, "-m", "qverdict", "sweep", tmp_path / "toy.yml", "--out", tmp_path]
    with subprocess.Popen(command) as runner:
        pids = []
        while not pids and runner.poll() is None:
            time.sleep(0.05)
            pids = [pid for path in tmp_path.glob("pids") for pid in path.read_text().split()]
        kernel, child = (psutil.Process(int(pid)) for pid in pids)
        runner.kill()
    deadline = time.monotonic() + 30
    while (
        alive := [process for process in (kernel, child) if is_running(process)]
    ) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert alive == []
    assert len(find_stale_runs(read_sweep(tmp_path / "toy.yml").get_requests(tmp_path))) == 1


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
