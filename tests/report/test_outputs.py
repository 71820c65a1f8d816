"""Only an unchanged file of the manifest is replaced or deleted, whenever a writer stops."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from qverdict.files import write_atomically
from qverdict.report.manifest import MANIFEST, Owner, fingerprint_tables
from qverdict.report.outputs import (
    BUILD,
    STAGING,
    check_outputs,
    lock_build_directory,
    read_files,
    write_outputs,
)

SCORES = Owner("scores")
OLD = {"a": b"old", "deep/b": b"old", "obsolete": b"old", "last": b"old"}
NEW = {"a": b"new", "added": b"new", "deep/b": b"new", "last": b"new"}

# For n = 0, 1, ..., a child process writes NEW over OLD in the directory n, and is killed just before its
# n-th file operation. The script ends with the first child that finishes.
KILL_SCRIPT = f"""
import itertools, os, signal, sys
from pathlib import Path
from qverdict.report.outputs import BUILD, write_outputs

EVENTS = ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir")

def kill_at_operation(event, arguments):
    if event in EVENTS and next(operations) == kill_index:
        os.kill(os.getpid(), signal.SIGKILL)

for kill_index in itertools.count():
    directory = Path(sys.argv[1], str(kill_index))
    if sys.argv[2] == "replace":
        write_outputs(directory, {OLD}, BUILD)
    directory.mkdir(exist_ok=True)
    (directory / "mine").write_text("mine")
    if (child := os.fork()) == 0:
        operations = itertools.count()
        sys.addaudithook(kill_at_operation)
        write_outputs(directory, {NEW}, BUILD)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


def test_a_build_deletes_its_old_files_and_no_others(tmp_path):
    write_outputs(tmp_path, OLD | {"edited": b"old"}, BUILD)
    write_outputs(tmp_path, {"scored.csv": b"scores"}, SCORES)
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "deep" / "mine").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    write_outputs(tmp_path, NEW, BUILD)
    assert read_files(tmp_path) == NEW | {"scored.csv": b"scores", "edited": b"mine", "deep/mine": b"mine"}
    assert (tmp_path / "link").is_symlink()


def test_other_outputs_accumulate_and_the_manifest_forgets_deleted_ones(tmp_path):
    for name in "abc":
        write_outputs(tmp_path, {name: b"scores"}, SCORES)
    (tmp_path / "a").unlink()
    write_outputs(tmp_path, {"b": lambda path: path.write_text("again")}, SCORES)
    assert read_files(tmp_path) == {"b": b"again", "c": b"scores"}
    assert set(json.loads((tmp_path / MANIFEST).read_bytes())["files"]) == {"b", "c"}


def replace_with_link(path):
    path.rename(path.with_name("target"))
    path.symlink_to("target")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.write_bytes(b"odl"), "was changed after qverdict wrote it"),
        (replace_with_link, "was changed after qverdict wrote it"),
        (lambda path: path.with_name(MANIFEST).unlink(), "was not written by qverdict"),
        (lambda path: path.with_name(MANIFEST).write_text("[]"), "was not written by qverdict"),
        (lambda path: path.with_name(MANIFEST).write_text('{"format_version": 3}'), "a later qverdict"),
    ],
)
@pytest.mark.parametrize("owner", [BUILD, SCORES])
def test_a_file_that_the_manifest_does_not_cover_is_refused(tmp_path, change, message, owner):
    write_outputs(tmp_path, OLD, owner)
    change(tmp_path / "a")
    expected = read_files(tmp_path)
    with pytest.raises(FileExistsError, match=message):
        check_outputs(tmp_path, NEW, owner)
    with pytest.raises(FileExistsError, match=message):
        write_outputs(tmp_path, NEW, owner)
    assert read_files(tmp_path) == expected


def test_an_empty_or_identical_file_is_replaced_without_a_manifest(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "last").write_bytes(NEW["last"])
    write_outputs(tmp_path, NEW, BUILD)
    assert read_files(tmp_path) == NEW


def test_a_manifest_cannot_name_a_file_outside_its_directory(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / ".qverdict").write_text(f"../mine\n{tmp_path / 'mine'}\n.qverdict")
    write_outputs(tmp_path / "run", NEW, BUILD)
    assert (tmp_path / "mine").read_text() == "mine"


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_files_and_no_draft(tmp_path, error):
    def fail(path):
        path.write_text("partial")
        raise error

    write_outputs(tmp_path, OLD, BUILD)
    with pytest.raises(type(error), match=r"cannot write to .* \(No space" if error.args else None):
        write_outputs(tmp_path, NEW | {"last": fail}, BUILD)
    assert read_files(tmp_path) == OLD


@pytest.mark.parametrize("mode", ["create", "replace"])
def test_a_kill_at_any_file_operation_mixes_nothing_and_blocks_no_rerun(tmp_path, mode):
    subprocess.run([sys.executable, "-c", KILL_SCRIPT, tmp_path, mode], check=True, timeout=300)
    directories = list(tmp_path.iterdir())
    assert len(directories) > 30
    for directory in directories:
        files = {name: content for name, content in read_files(directory).items() if STAGING not in name}
        assert files.pop("mine") == b"mine"
        assert len(set(files.values())) <= 1
        assert "last" not in files or files in (OLD, NEW)
        rerun = {"a": b"rerun", "last": b"rerun"}
        check_outputs(directory, rerun, BUILD)
        write_outputs(directory, rerun, BUILD)
        assert read_files(directory) == rerun | {"mine": b"mine"}


def test_concurrent_writers_never_mix_their_files(tmp_path):
    versions = [dict.fromkeys("abcdef", bytes([index])) for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda files: write_outputs(tmp_path, files, BUILD), versions))
    assert read_files(tmp_path) in versions


def test_a_read_only_directory_is_refused_in_a_sentence(tmp_path, monkeypatch):
    def deny(**arguments):  # File modes do not stop root, who may be running the tests.
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", deny)
    with pytest.raises(OSError, match=r"cannot write to .* \(Permission"), lock_build_directory(tmp_path):
        pass


def test_the_output_directories_of_format_1_keep_their_owners(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "outputs-1", tmp_path / "outputs")
    iris, wine = (fingerprint_tables([name]) for name in ("iris", "wine"))
    with pytest.raises(FileExistsError, match="is the report of another table"):
        check_outputs(root, ["report.html"], Owner("report", wine))
    with pytest.raises(FileExistsError, match="is the model of another table"):
        check_outputs(root / "models", ["quantum.skops"], Owner("model", wine, "class"))
    write_outputs(root, {"report.html": b"new"}, Owner("report", iris))
    write_outputs(root / "models", {"quantum.skops": b"new"}, Owner("model", iris, "species"))
    write_outputs(root / "html", {"index.html": b"new"}, BUILD)
    assert read_files(root) == {
        "report.html": b"new",
        "models/quantum.skops": b"new",
        "html/index.html": b"new",
        "html/notes.txt": b"The user's own file.\n",
    }


def test_an_atomic_write_deletes_the_draft_of_a_killed_process(tmp_path):
    script = """if True:
        import os, signal, sys
        from qverdict.files import write_atomically

        with write_atomically(sys.argv[1]) as file:
            file.write(b"rows")
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"]).returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == 1
    with write_atomically(tmp_path / "model") as file:
        file.write(b"new")
    assert read_files(tmp_path) == {"model": b"new"}


def test_overlapping_atomic_writes_succeed_and_leave_other_paths_alone(tmp_path):
    with write_atomically(tmp_path / "a") as superseded, write_atomically(tmp_path / "b") as other:
        superseded.write(b"superseded")
        other.write(b"other")
        with write_atomically(tmp_path / "a") as file:
            file.write(b"finished first")
    assert read_files(tmp_path) == {"a": b"finished first", "b": b"other"}
