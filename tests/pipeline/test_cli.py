"""The command line, and the Makefile in front of it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from qverdict.pipeline import cli, commands, platforms
from qverdict.pipeline.book.build import get_page_names
from qverdict.pipeline.executor import ExecutionResult
from qverdict.pipeline.notebooks import read_bundled_notebook, read_notebook
from qverdict.pipeline.runner import RunRequest, find_stale_runs
from qverdict.report.locations import NOTEBOOKS, SOURCES
from qverdict.report.records import read_record

SPECIAL_TEXT = """-a b'c"d $(shell echo x) ${HOME} `echo y` $a_b$ {{x}} =1+1 <script> \\ # % ; , é表"""


def run_make(tmp_path, *arguments):
    """Return the arguments that make hands to Python."""
    python = tmp_path / "a python"
    python.write_text(
        f"#!/bin/sh\nexec '{sys.executable}' -S -c 'import sys, json; print(json.dumps(sys.argv[1:]))' \"$@\""
    )
    python.chmod(0o755)
    environment = {"PATH": os.environ["PATH"], "TIME": "%e", "TARGET": "x86"}  # Not meant for us.
    command = ["make", "-s", f"PYTHON={python}", *arguments]
    return json.loads(subprocess.check_output(command, cwd=SOURCES, env=environment))[2:]


def test_make_forwards_every_parameter_of_the_notebook_without_interpreting_it(tmp_path):
    names = [*read_bundled_notebook("your_data").rules.keys() - {"data", "quick"}, "out"]
    arguments = run_make(tmp_path, "report", *(f"{name.upper()}={SPECIAL_TEXT}" for name in ["data", *names]))
    options = cli.parse_arguments(arguments)
    assert options.files == [SPECIAL_TEXT]
    assert {name: str(getattr(options, name)) for name in names} == dict.fromkeys(names, SPECIAL_TEXT)


def test_a_misspelt_make_variable_is_rejected(tmp_path, capsys):
    with pytest.raises(SystemExit):
        cli.parse_arguments(run_make(tmp_path, "report", "DATA=a.csv", "TARGT=y"))
    assert "unrecognized arguments: --targt=y" in capsys.readouterr().err


@pytest.mark.parametrize(("option", "value"), [("costs", "-=5,+=1"), ("positive", "-"), ("target", "-x")])
def test_a_value_may_start_with_a_dash(option, value):
    options = cli.parse_arguments(["report", "a.csv", f"--{option}", value, "--photonic", "--quick"])
    assert (getattr(options, option), options.photonic, options.quick) == (value, "true", True)


def test_the_makefile_uses_only_syntax_of_make_3_81():
    """Release 3.81 has none of these, and takes one modifier to a variable."""
    lines = [line for line in (SOURCES / "Makefile").read_text().splitlines() if not line.startswith("#")]
    later = r"override export|export override|\bundefine\b|\bprivate\b|\.ONESHELL|::=| != |\$\(file "
    assert not re.search(later, "\n".join(lines))


def test_make_serves_the_book_that_it_built(tmp_path):
    def served(*arguments):
        return run_make(tmp_path, "-o", "all", "serve", *arguments)[-1]

    assert [served(), served("QUICK=1"), served("OUT=a $b")] == [
        "build/html",
        "build/quick/html",
        "a $b/html",
    ]


@pytest.mark.parametrize(
    ("system", "machine", "version", "reason"),
    [
        ("Linux", "aarch64", (3, 14, 2), ""),
        ("Darwin", "arm64", (3, 14, 0), ""),
        ("Linux", "x86_64", (3, 15, 0), "This Python is 3.15"),
        ("Linux", "x86_64", (3, 13, 9), "This Python is 3.13"),
        ("Darwin", "x86_64", (3, 14, 0), "built for Intel"),
        ("Windows", "AMD64", (3, 14, 0), "This system is Windows"),
    ],
)
def test_an_unsupported_platform_is_rejected(system, machine, version, reason, monkeypatch, capsys):
    monkeypatch.setattr(
        platforms, "platform", SimpleNamespace(system=lambda: system, machine=lambda: machine)
    )
    monkeypatch.setattr(platforms, "sys", SimpleNamespace(version_info=version))
    monkeypatch.setattr(cli, "_run_sweep", lambda options: None)
    assert cli.main(["sweep", "small"]) == bool(reason)
    message = capsys.readouterr().err
    assert reason in message and ("needs Python 3.14" in message) == bool(reason)


def test_files_may_be_given_between_options():
    assert cli.parse_arguments(["report", "a.csv", "--quick", "b.csv", "--seed", "1", "c"]).files == [
        "a.csv",
        "b.csv",
        "c",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["report", "DATA=a.csv", "MARGIN="], ["report", "--", "a.csv"]),
        (
            ["iris", "QUICK=1", "SET=a.b=1 a.c=2"],
            ["report", "--quick", "--set=a.b=1 a.c=2", "--only", "iris"],
        ),
        (["-j2", "all", "book", "QUICK=0"], ["report"]),
        (
            ["predict", "MODEL=m ($US).skops", "DATA=-a.csv", "OUT=b.csv", "ENCODING=cp1252"],
            ["predict", "--encoding=cp1252", "--out=b.csv", "--", "m ($US).skops", "-a.csv"],
        ),
        (["audit", "CLAIM=my claim.py", "QUICK=1"], ["audit", "--quick", "--", "my claim.py"]),
        (["all", "OMP_NUM_THREADS=1"], ["report"]),
        (["sweep", "SWEEP=my sweep.yml"], ["sweep", "--", "my sweep.yml"]),
    ],
)
def test_make_passes_only_what_its_command_line_gives(tmp_path, arguments, expected):
    assert run_make(tmp_path, *arguments) == expected


def test_help_loads_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "qverdict", "report", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    description = read_bundled_notebook("your_data").descriptions["target"]
    assert f"--target TARGET {description}" in " ".join(result.stdout.split())
    assert not {"numpy", "papermill", "yaml", "IPython"} & set(result.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--target", "y"], "name the table's file too"),
        (["report", "--only", "credt"], "did you mean 'credit'"),
        (["report", "--only", "sweep", "--set", "swep.quick=1"], "did you mean 'sweep'"),
        (["report", "--only", "sweep", "--set", "sweep.quick=2"], "quick must be true or false"),
        (["report", "iris", "--margin", "wide"], "margin must be"),
        (["report", "iris", "--target", "specis"], "species"),
        (["report", "absent.csv"], "absent.csv"),
        (["report", "iris", "wine", "--costs", "5,1"], "costs is an option for one table"),
        (["report", "--scheduler", "tcp://127.0.0.1:1"], "name the table's file too"),
        (["sweep", "absent.yml"], "there is no sweep file absent.yml"),
    ],
)
def test_bad_input_gets_one_line_and_no_page(arguments, message, tmp_path, capsys):
    assert cli.main([*arguments, "--out", str(tmp_path)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.rglob("*.html"))


@pytest.mark.parametrize("name", ["html/index.html", "report.html"])
def test_a_users_file_at_an_output_path_is_rejected_before_the_run(name, tmp_path, capsys):
    page = tmp_path / name
    page.parent.mkdir(exist_ok=True)
    page.write_text("mine")
    assert cli.main(["report", "iris", "--out", str(tmp_path)]) == 1
    assert "was not written by qverdict" in capsys.readouterr().err
    assert {*tmp_path.rglob("*"), tmp_path} == {tmp_path, page.parent, page}
    assert page.read_text() == "mine"


def test_timing_chapters_run_alone_and_the_front_page_last(tmp_path, monkeypatch):
    runs = []

    def run_requests(requests, workers=1, reuse_kernels=False):
        for request in requests:
            runs.append((request.notebook.name, workers))
            yield request, ExecutionResult({}, 0.0)

    monkeypatch.setattr(commands, "run_requests", run_requests)
    monkeypatch.setattr(commands, "run_points", lambda *arguments: [])
    monkeypatch.setattr(commands, "build_book", lambda *arguments: None)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    commands.make_book(tmp_path)
    runner_metadata = {
        path.stem: json.loads(path.read_bytes())["metadata"].get("qverdict", {})
        for path in NOTEBOOKS.glob("*.ipynb")
    }
    assert sorted(name for name, _ in runs) == sorted({"findings", *get_page_names()} & set(runner_metadata))
    assert runs.pop() == ("findings", 1)
    assert {name for name, workers in runs if workers == 1} == {"credit_qsvm", "iris_ova_jax", "speed"}
    lengths = [runner_metadata[name].get("seconds", 0) for name, workers in runs if workers == 2]
    assert lengths == sorted(lengths, reverse=True)


CLAIM_NOTEBOOK_BODY = """\
import runpy, sys
sys.path.insert(0, str(pathlib.Path(claim).parent))
with run.track_opened_files():
    lead = runpy.run_path(claim)["lead"]
run.keep("audit.tex", f"lead {lead}".encode())
run.answer(f"The *lead* is {lead}, by {{term}}`accuracy`.")"""


@pytest.fixture
def claim_script(tmp_path, write_notebook, monkeypatch):
    """A script that reads a data file and imports a module, with a toy notebook behind ``qverdict audit``."""
    metadata = {"command": "audit", "files": ["claim"], "exports": ["audit.tex"]}
    notebook = write_notebook(tmp_path / "toy.ipynb", CLAIM_NOTEBOOK_BODY, **metadata)
    notebook.write_text(
        notebook.read_text().replace("data = ", "claim = ").replace('\\"data\\"', '\\"claim\\"')
    )
    monkeypatch.setattr("qverdict.pipeline.notebooks.NOTEBOOKS", tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("rows.txt").write_text("2")
    Path("factor.py").write_text("FACTOR = 3")
    Path("claim.py").write_text("import factor\nlead = factor.FACTOR * int(open('rows.txt').read())")
    return Path("claim.py")


def test_audit_writes_its_files_and_is_stale_when_any_input_of_the_script_changes(claim_script, capsys):
    arguments = ["audit", str(claim_script), "--n", "4", "--out", "out"]
    assert cli.main(arguments) == 0
    assert "The lead is 6, by accuracy." in capsys.readouterr().out
    assert "The <em>lead</em> is 6, by accuracy." in Path("out/report.html").read_text()
    assert Path("out/audit.tex").read_text() == "lead 6"
    [record_directory] = Path("out/runs").iterdir()
    assert read_record(record_directory)["parameters"] == {"n": 4, "claim": "claim.py", "quick": False}
    assert cli.main(arguments) == 0
    assert "running" not in capsys.readouterr().out

    Path("out/audit.tex").write_text("edited")
    assert cli.main(arguments) == 1
    assert "audit.tex was changed after qverdict wrote it" in capsys.readouterr().err
    request = RunRequest(
        read_notebook(Path("toy.ipynb")), {"claim": str(claim_script.absolute()), "n": 4}, Path("out")
    )
    for path in (claim_script, Path("rows.txt"), Path("factor.py")):
        assert not find_stale_runs([request])
        original = path.read_text()
        path.write_text(original + "0")
        assert find_stale_runs([request]), path
        path.write_text(original)


def test_audit_rejects_a_missing_script(claim_script, capsys):
    assert cli.main(["audit", "absent.py"]) == 1
    assert capsys.readouterr().err == "qverdict: there is no claim script absent.py\n"


def test_the_pipeline_contains_no_chapter_name():
    code = "".join(path.read_text() for path in Path(cli.__file__).parent.rglob("*.py"))
    names = {path.stem for path in NOTEBOOKS.glob("*.ipynb")} - {"audit", "sweep"}  # These are commands too.
    assert not [name for name in names if f'"{name}"' in code]
