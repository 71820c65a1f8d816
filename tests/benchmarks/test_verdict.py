"""The time to a verdict beside release 0.2's, and the features around a verdict at ten times the rows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from populations import draw

import qverdict as qv
from helpers.timing import time_once

RELEASE = "8db4a4b"
TABLES = [("linear", 300), ("sparse product", 1_000), ("smooth", 5_000)]
VERDICT = """
import sys
import pandas as pd
import qverdict as qv

X = pd.read_parquet(sys.argv[1])
result = qv.compare(X.drop(columns="label"), X["label"])
print(qv.__file__, result.estimate("classical champion", "auc").mean)
"""


def time_process(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return time_once(lambda: subprocess.check_output(command, env=os.environ | environment, text=True))


def test_whole_processes_beside_the_release(publish, tmp_path):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "lib"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("this needs the repository's history")
    subprocess.run(["tar", "-x"], cwd=tmp_path, input=archive.stdout, check=True)
    rows, path = [], tmp_path / "table.parquet"
    for task, row_count in TABLES:
        X, y, _ = draw(task, row_count, np.random.default_rng(1))
        X.add_prefix("x").assign(label=y).to_parquet(path)
        timings = {
            "release": time_process("-c", VERDICT, path, PYTHONPATH=str(tmp_path / "lib")),
            "current": time_process("-c", VERDICT, path),
        }
        sources, aucs = zip(*(timing.result.rsplit(maxsplit=1) for timing in timings.values()), strict=True)
        assert sources[0].startswith(str(tmp_path)) and sources[1] == qv.__file__
        assert float(aucs[1]) > float(aucs[0]) - 0.01
        seconds = {label: timing.first for label, timing in timings.items()}
        rows.append({"task": task, "rows": row_count} | seconds)
    publish("verdict", pd.DataFrame(rows))


def draw_table(n_rows, seed=0):
    return draw("sparse product", n_rows, np.random.default_rng(seed))[:2]


def time_library(n_rows, directory):
    X, y = draw_table(n_rows)
    tables = {str(seed): draw_table(n_rows, seed) for seed in range(1, 4)}
    comparison = time_once(lambda: qv.compare(X, y, effort="quick"))
    calls = {
        "save": lambda: qv.save(comparison.result, directory / "comparison.zip"),
        "load": lambda: qv.load(directory / "comparison.zip").sentence,
        "learning_curve, 3 sizes": lambda: (
            qv.learning_curve(X, y, n_rows // np.array([8, 4, 2]), effort="quick").sentence
        ),
        "compare_tables, 3 tables": lambda: qv.compare_tables(tables, effort="quick").sentence,
    }
    return {"compare": comparison.first} | {name: time_once(call).first for name, call in calls.items()}


def time_commands(n_rows, directory):
    X, y = draw_table(n_rows)
    X.add_prefix("x").assign(label=y).to_csv(directory / "table.csv", index=False)
    draw_table(100 * n_rows, seed=1)[0].add_prefix("x").to_csv(directory / "new.csv", index=False)
    report = [
        "-m",
        "qverdict",
        "report",
        directory / "table.csv",
        "--effort",
        "quick",
        "--out",
        directory / "report",
    ]
    seconds = {"report": time_process(*report).first}
    (record,) = directory.glob("report/runs/*/results.json")
    seconds["report, outside the comparison"] = (
        seconds["report"] - json.loads(record.read_bytes())["times"]["comparison"]
    )
    seconds["report, keeping models"] = time_process(*report, "--keep-models", directory / "models").first
    for side in ("classical", "quantum"):
        model, scored = directory / "models" / f"{side}.skops", directory / f"{side}.csv"
        timing = time_process("-m", "qverdict", "predict", model, directory / "new.csv", "--out", scored)
        seconds[f"predict, {side}, 100 times the rows"] = timing.first
        assert len(pd.read_csv(scored)) == 100 * n_rows
    return seconds


def test_each_feature_at_ten_times_the_rows(publish, tmp_path_factory):
    first = time_once(lambda: qv.compare(*draw_table(300, seed=9), effort="quick")).first
    seconds = {}
    for n_rows in (300, 3000):
        directory = tmp_path_factory.mktemp("rows")
        seconds[n_rows] = time_library(n_rows, directory) | time_commands(n_rows, directory)
    table = pd.DataFrame(seconds)
    table.loc["compare, first call", 300] = first
    publish("features", table.rename_axis("work").reset_index())
