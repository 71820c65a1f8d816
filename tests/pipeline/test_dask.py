"""A real Dask scheduler and two worker processes, on loopback, each in a directory of its own."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import qverdict as qv
from qverdict.pipeline import cli
from qverdict.pipeline.runner import use_dask
from qverdict.pipeline.sweeps import read_sweep, run_points
from qverdict.report.records import read_record

BODY = """\
run.metrics["value"] = n * int(pathlib.Path(data).read_text())
run.times["directory"] = os.getcwd()
"""


@pytest.fixture
def kill_a_worker_during(tmp_path):
    """Return a function that calls ``work(address)`` and kills a worker in the middle of a task."""
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=0, protocol="tcp", **loopback) as cluster, Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = {}
        for name in ("killed", "survivor"):
            (tmp_path / name).mkdir()
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            workers[name] = subprocess.Popen([*command, "--name", name], cwd=tmp_path / name, env=environment)

        def run(work):
            client.wait_for_workers(2, timeout=120)
            killed = next(worker for worker in cluster.scheduler.workers.values() if worker.name == "killed")
            with ThreadPoolExecutor(1) as pool:
                result = pool.submit(work, cluster.scheduler_address)
                while not (killed.processing or result.done()):
                    time.sleep(0.01)
                time.sleep(0.3)  # Less than the task's imports take.
                interrupted = len(killed.processing)
                workers["killed"].kill()
                value = result.result(timeout=300)
            assert interrupted
            return value

        yield run
        for worker in workers.values():
            worker.kill()
            worker.wait()


def test_a_sweep_survives_a_worker_and_shares_no_disk(
    kill_a_worker_during, write_notebook, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_notebook(tmp_path / "toy.ipynb", BODY)
    (tmp_path / "rows.txt").write_text("7")  # From the workers' directories, this path does not exist.
    (tmp_path / "toy.yml").write_text("notebook: toy.ipynb\ngrid: {n: [1, 2]}\nparameters: {data: rows.txt}")
    sweep = read_sweep("toy.yml")

    assert kill_a_worker_during(lambda address: run_points(sweep, tmp_path / "out", address)) == []
    assert run_points(sweep, tmp_path / "out") == []  # Finds every point up to date.
    records = [read_record(request.record_directory) for request in sweep.get_requests(tmp_path / "out")]
    assert [record["metrics"] for record in records] == [{"value": 7}, {"value": 14}]
    assert {record["times"]["directory"] for record in records} == {str(tmp_path / "survivor")}


def test_compare_survives_a_worker_and_equals_the_local_result(kill_a_worker_during):
    X, y = make_classification(120, n_features=4, random_state=0)

    def scores(n_jobs):
        sides = {"quantum": {"svc": qv.QuantumSVC()}, "classical": {"logistic": LogisticRegression()}}
        table = qv.compare(X, y, **sides, effort="quick", n_jobs=n_jobs).scores
        return table.drop(columns=[name for name in table if "seconds" in name or "time" in name])

    def remote(address):
        with use_dask(address):
            return scores(n_jobs=-1)

    pd.testing.assert_frame_equal(kill_a_worker_during(remote), scores(n_jobs=1))


def test_a_report_on_several_tables_runs_on_the_workers_and_continues_after_failures(
    kill_a_worker_during, tmp_path, capsys
):
    paths = [tmp_path / year / "t.csv" for year in ("private 2023", "private 2024")]
    for seed, path in enumerate(paths):
        X, y = make_classification(80, n_features=4, random_state=seed)
        path.parent.mkdir()
        pd.DataFrame(X, columns=[*"abcd"]).assign(y=y).to_csv(path, index=False)
    (tmp_path / "units.csv").write_text("rate,y\n" + "12%,a\n7654321,b\n13%,a\n17,b\n" * 9)
    (tmp_path / "rare.csv").write_text("x,y\n" + "".join(f"{k * k / 7},{k == 3}\n" for k in range(40)))
    files = [*paths, paths[0], *(tmp_path / f"{name}.csv" for name in ("units", "rare", "absent"))]
    arguments = ["report", *map(str, files), "--quick", "--out", str(tmp_path / "out"), "--scheduler"]

    assert kill_a_worker_during(lambda address: cli.main([*arguments, address])) == 1
    assert "4 of the tables failed" in capsys.readouterr().err
    metrics = read_record(next(tmp_path.glob("out/runs/y*")))["metrics"]
    assert set(metrics["failures"]) == {"t.csv (3)", "units.csv", "rare.csv", "absent.csv"}
    local = qv.compare_tables(paths, effort="quick", n_jobs=1)
    assert metrics["verdict"]["difference"] == pytest.approx(local.difference().mean)
    answers = pd.read_csv(next(tmp_path.glob("out/runs/*/answers.csv")), index_col="Table")["Answer"]
    assert answers.to_dict() == dict(zip(["t.csv", "t.csv (2)"], local.table["answer"], strict=True))
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert local.evidence in page and "<img" in page and "the same unit" in page
    assert not any(secret in page for secret in ("7654321", "private 20", str(tmp_path), "127.0.0.1"))
    assert list(tmp_path.glob("out/.qverdict-unfinished/*.zip"))  # Only the corrected table would run again.
