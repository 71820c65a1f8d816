import json
import os
import shutil

import pytest

from qverdict.pipeline import run_cache, runner
from qverdict.pipeline.executor import ExecutionResult
from qverdict.pipeline.notebooks import read_notebook
from qverdict.pipeline.runner import RunRequest, find_stale_runs, run_requests
from qverdict.report import records
from qverdict.report.manifest import MANIFEST
from qverdict.report.outputs import read_files

BODY = """\
import subprocess, sys
import helpers
subprocess.run([sys.executable, "-c", "import qverdict.progress"], check=True)  # As a worker might.
text = pathlib.Path(data).read_text()
if text == "refuse":
    raise ValueError("the table\\nis bad")
if text == "die":
    os._exit(1)
run.metrics["text"] = text
run.metrics["threads"] = os.environ.get("LOKY_MAX_CPU_COUNT")
run.depends_on(pathlib.Path(data).with_name("other.txt"))
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_notebook):
    directory = tmp_path_factory.mktemp("it's {a} directory")
    (directory / "rows.txt").write_text("first")
    notebook = read_notebook(write_notebook(directory / "toy.ipynb", BODY))
    toy = RunRequest(notebook, {"data": str(directory / "rows.txt")}, directory / "build")
    [(_, result)] = run_requests(find_stale_runs([toy]), worker_count=2)
    assert result.error == ""
    return toy


@pytest.fixture
def toy(finished, tmp_path):
    """The finished toy, put back as it was after each test."""
    directory = finished.build_directory.parent
    shutil.copytree(directory, tmp_path / "saved")
    yield finished
    shutil.rmtree(directory)
    shutil.copytree(tmp_path / "saved", directory)


def test_the_record_holds_the_run_and_no_path(toy):
    record = records.read_record(toy.record_directory)
    assert record["parameters"] == {"n": 1, "data": "rows.txt", "quick": False}
    assert record["metrics"] == {"text": "first", "threads": "1"}
    assert not any(b"directory/" in content for content in read_files(toy.record_directory).values())


def test_a_touched_file_is_not_a_change(toy):
    os.utime(toy.overrides["data"], (0, 0))
    assert not find_stale_runs([toy])


@pytest.mark.parametrize("name", ["rows.txt", "other.txt"])
def test_changed_data_is_stale(toy, name):
    (toy.build_directory.parent / name).write_text("frost")
    assert find_stale_runs([toy])


def test_a_changed_notebook_is_stale(toy, tmp_path, write_notebook):
    edited = read_notebook(write_notebook(tmp_path / "toy.ipynb", BODY + "pass"))
    assert find_stale_runs([RunRequest(edited, toy.overrides, toy.build_directory)])


def test_a_rerun_replaces_the_record_and_keeps_the_users_file_beside_it(toy, tmp_path, monkeypatch):
    temporary_directory = tmp_path / ("x" * 90)  # Too long for a Unix socket, so the kernel must use TCP.
    temporary_directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    (toy.record_directory / "mine.txt").write_text("mine")
    (toy.build_directory.parent / "rows.txt").write_text("second")
    list(run_requests(find_stale_runs([toy])))
    assert records.read_record(toy.record_directory)["metrics"]["text"] == "second"
    assert (toy.record_directory / "mine.txt").read_text() == "mine"
    assert list(json.loads((toy.record_directory / MANIFEST).read_bytes())["files"])[-1] == records.RESULTS
    assert list(temporary_directory.iterdir()) == []


def test_an_edited_record_is_refused_before_the_run(toy, monkeypatch):
    monkeypatch.setattr("qverdict.pipeline.runner._execute_task", lambda *_: pytest.fail("the notebook ran"))
    (toy.record_directory / records.NOTEBOOK).write_text("my edits")
    with pytest.raises(FileExistsError, match=r"notebook\.ipynb was changed after qverdict wrote it"):
        list(run_requests(find_stale_runs([toy])))


def test_the_error_is_written_even_if_the_failed_notebook_was_edited(toy, monkeypatch):
    def fail_with(message):
        result = ExecutionResult({records.NOTEBOOK: message.encode()}, 0.0, message)
        monkeypatch.setattr("qverdict.pipeline.runner._execute_task", lambda index, *_: (index, result))
        list(run_requests({toy: "key"}))

    fail_with("first")
    (toy.failure_directory / records.NOTEBOOK).write_text("my edits")
    fail_with("second")
    assert read_files(toy.failure_directory) == {"error.txt": b"second", records.NOTEBOOK: b"my edits"}


def test_other_parameters_get_another_record_and_defaults_do_not(toy):
    def with_n(n):
        return RunRequest(
            toy.notebook, toy.notebook.get_overrides({**toy.overrides, "n": n}), toy.build_directory
        )

    assert with_n("2").record_directory != toy.record_directory
    assert find_stale_runs([with_n("2")])
    assert not find_stale_runs([with_n("1")])


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("report/run.py", True),
        ("progress.py", True),
        ("helpers/__init__.py", True),
        ("helpers/sweep_view.py", False),
        ("simulation/chain.py", False),
        ("data/files/fraud.parquet", False),
    ],
)
def test_only_the_library_files_that_a_run_used_count(toy, monkeypatch, name, used):
    library = run_cache.compute_code_checksums()
    assert name in library
    monkeypatch.setattr(runner, "compute_code_checksums", lambda: library | {name: "edited"})
    assert bool(find_stale_runs([toy])) == used


def test_an_upgraded_package_is_stale(toy, monkeypatch):
    versions = records.get_package_versions() | {"numpy": "99"}
    monkeypatch.setattr(records, "get_package_versions", lambda: versions)
    assert find_stale_runs([toy])


@pytest.mark.parametrize("name", [records.RESULTS, records.NOTEBOOK, run_cache.STAMP])
@pytest.mark.parametrize("content", [b'{"format_v', b"[]"])
def test_a_damaged_record_is_stale(toy, name, content):
    (toy.record_directory / name).write_bytes(content)
    assert find_stale_runs([toy])


@pytest.mark.parametrize("change", [lambda record: {}, lambda record: record | {"format_version": 99}])
def test_a_damaged_or_later_record_is_not_read(toy, change):
    (toy.record_directory / records.RESULTS).write_text(
        json.dumps(change(records.read_record(toy.record_directory)))
    )
    with pytest.raises(ValueError, match="run that notebook again"):
        records.read_record(toy.record_directory)


@pytest.mark.parametrize(
    ("text", "message"), [("refuse", "the table is bad"), ("die", "the notebook's process died")]
)
def test_a_failed_or_killed_run_neither_counts_nor_replaces_the_good_one(toy, text, message):
    good = read_files(toy.record_directory)
    (toy.build_directory.parent / "rows.txt").write_text(text)
    [(_, result)] = run_requests(find_stale_runs([toy]))
    assert result.error.startswith(message)
    assert result.is_input_error == (text == "refuse")
    assert read_files(toy.record_directory) == good
    assert find_stale_runs([toy])
