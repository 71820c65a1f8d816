"""The report on a user's table: its options, the kept models, and the finished page."""

import html
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from qiskit import qpy
from qiskit.circuit.library import real_amplitudes, z_feature_map
from sklearn.linear_model import LogisticRegression

import qverdict as qv
from helpers.table_analysis import Device, diagnose_table, plan_pilots
from qverdict.circuits.importers.loader import load_map
from qverdict.evaluation.candidates import Candidate
from qverdict.evaluation.storage.archive import read_archive
from qverdict.pipeline import cli, commands
from qverdict.report import kept_models
from qverdict.report.locations import BUILD_VARIABLE
from qverdict.report.records import read_record
from qverdict.report.table_inputs import parse_class_options, sample_table

NAMES = ["<script>alert(1)</script>", "{{x}} $a_b$", "=1+1", "年龄"]
CLASSES = ["<b>$x_y$</b>", "=违约"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Build one report, with special characters everywhere, and return its directory."""
    directory = tmp_path_factory.mktemp("report") / "private 'directory'"
    directory.mkdir()
    rng, y = np.random.default_rng(0), np.arange(90) % 3 == 0
    columns = [
        y * 9 + rng.random(90),
        rng.random(90) + 7654321,
        rng.choice(["Quenby", "Zarathos"], 90),
        rng.random(90),
    ]
    frame = pd.DataFrame(dict(zip(NAMES, columns, strict=True)))
    frame.assign(**{"*label*": np.take(CLASSES, y.astype(int))}).to_csv(
        directory / "my <i>loans.csv", index=False
    )
    out = directory.with_name("out")
    assert run_report(directory / "my <i>loans.csv", out) == 0
    return out


def run_report(table, out):
    options = ["--quick", "--costs", "5,1", "--keep-models", str(out.with_name("models")), "--out", str(out)]
    return cli.main(["report", str(table), "--max-rows", "60", *options])


def read_page_text(path):
    page = path.read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


both_pages = pytest.mark.parametrize("page", ["html/index.html", "report.html"])


@both_pages
def test_sections_run_from_the_answer_to_the_specialists_details(report, page):
    text = read_page_text(report / page)
    verdict = read_record(next(report.glob("runs/y*")))["metrics"]["verdict"]
    parts = [
        f"{verdict['answer'].capitalize()} (a quick trial). {verdict['headline']}",
        "Predict the column '*label*'",
        f"Check for a leak: '{NAMES[0]}' alone",
        f"Recommendation: Use {verdict['recommended_model']}. Its errors cost",
        f"costs 1 if it is really '{CLASSES[0]}', and 5 if",
        "above a decision threshold of about",
        f"The model relies most on '{NAMES[0]}'",
        "of device time",
        "so the last column, '*label*', is the target",
        "no quantum speed-up",
        "Confidence interval. The range",
        "Holm's p",
        "Geometric difference",
        "data = 'my <i>loans.csv'",
    ]
    indices = [text.index(part) for part in parts]
    assert indices == sorted(indices)


@both_pages
def test_names_stay_text(report, page):
    source = (report / page).read_text(encoding="utf-8")
    assert not any(markup in source for markup in ("<script>alert", "<b>$x", "<i>loans"))
    assert all(
        name in read_page_text(report / page) for name in [*NAMES, *CLASSES, f"class 2 is '{CLASSES[1]}'"]
    )
    features, classes = (
        pd.read_csv(next(report.glob(f"runs/*/{name}.csv"))) for name in ("features", "classes")
    )
    assert features["Feature"].tolist() == [*NAMES[:2], "'=1+1", NAMES[3]]
    assert classes["Class"].tolist() == [CLASSES[0], "'" + CLASSES[1]]


def test_standalone_page_fits_a_phone_and_a_printed_page(report, phone, tmp_path):
    path = shutil.copy(report / "report.html", tmp_path / "attachment.html")
    assert path.stat().st_size < 2e6
    page = phone.open(path)
    assert page.title() == page.inner_text("h1") == "A verdict on my <i>loans.csv"
    assert phone.faults() == []
    assert page.locator("script, link, a, pre").count() == 0 < page.locator("img").count()
    assert page.get_by_text("Recommendation:").bounding_box()["y"] < 844
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4, within its margins.
    assert page.evaluate("document.documentElement.scrollWidth") == 680


def test_record_has_latex_methods_and_pdf_figures(report):
    (directory,) = report.glob("runs/y*")
    record, result = read_record(directory), qv.load(directory / "fair_comparison.zip")
    assert result.summary() == record["metrics"]["verdict"]
    assert (directory / "fair_table.tex").read_text() == result.to_latex()
    assert (directory / "fair_methods.txt").read_text(encoding="utf-8").strip() == result.methods
    figures = [path.with_suffix(".pdf").read_bytes() for path in directory.glob("*.png")]
    assert figures and all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures)


def test_emptied_pages_are_rebuilt_without_a_new_run(report, capsys):
    sizes = {path: path.stat().st_size for path in (report / "html" / "index.html", report / "report.html")}
    for path in sizes:
        path.write_text("")
    assert run_report(next(report.parent.glob("private*/*.csv")), report) == 0
    assert "running" not in capsys.readouterr().out
    assert {path: path.stat().st_size for path in sizes} == sizes


def test_another_table_of_the_same_name_reindices_no_report(report, tmp_path, capsys, monkeypatch):
    first, second = next(report.parent.glob("private*/*.csv")), tmp_path / "my <i>loans.csv"
    second.write_bytes(b"".join(first.read_bytes().splitlines(keepends=True)[:-1]))
    assert run_report(second, report) == 1
    assert "holds the report on another table" in capsys.readouterr().err

    def stop(requests):
        raise LookupError(requests[0].build_directory.name)

    monkeypatch.setenv(BUILD_VARIABLE, str(tmp_path))
    monkeypatch.setattr(commands, "_run_chapters", stop)
    shutil.copytree(report, tmp_path / "reports" / first.name)
    moved = shutil.copy(first, tmp_path / "reports" / first.name / first.name)
    for table, directory in {first: first.name, moved: first.name, second: f"{first.name}-2"}.items():
        with pytest.raises(LookupError, match=f"^{directory}$"):
            cli.main(["report", str(table)])


def test_interrupted_report_resumes_from_checkpoints(tmp_path):
    arguments = ["report", "heart", "--quick", "--out", str(tmp_path)]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore Ctrl-C.
    with subprocess.Popen([sys.executable, "-m", "qverdict", *arguments]) as first:
        while not list(tmp_path.glob(".qverdict-unfinished/*.zip")) and first.poll() is None:
            time.sleep(0.01)
        first.send_signal(signal.SIGINT)
    assert first.returncode == 130
    parts = [read_archive(path) for path in tmp_path.glob(".qverdict-unfinished/*.zip")]
    assert cli.main(arguments) == 0
    # No two fits take the same time, so these figures show which were kept.
    kept = {outcome.seconds["fit_seconds"] for part in parts for outcome in part.values()}
    outcomes = qv.load(next(tmp_path.glob("runs/*/fair_comparison.zip"))).fit_results.values()
    assert set() < kept < {outcome.seconds["fit_seconds"] for outcome in outcomes}
    assert not (tmp_path / ".qverdict-unfinished").exists()


def test_report_contains_no_cell_value_or_directory_name(report):
    for path in filter(lambda path: path.is_file(), report.rglob("*")):
        content = path.read_bytes()
        assert not any(secret in content for secret in (b"Quenby", b"7654321.", b"private 'directory'")), path


@pytest.mark.parametrize("role", ["recommended", "quantum", "classical"])
def test_kept_models_read_raw_rows(report, role):
    rows = pd.read_csv(next(report.parent.glob("private*/*.csv")))
    model = qv.load(report.with_name("models") / f"{role}.skops")
    assert (model.predict(rows) == rows["*label*"]).mean() > 0.9


def test_kept_models_are_fitted_on_every_row_and_not_on_the_sample(report):
    table = qv.load_table(next(report.parent.glob("private*/*.csv")))
    sample = sample_table(table, 60, 0)
    options = parse_class_options(sample, costs=["5", "1"])
    result = qv.compare(sample.X, sample.y, **options, effort="quick", n_jobs=1)
    assert len(result.metadata.codes) < 70
    expected = result.refit("classical champion", table.X, table.y).predict_proba(table.X)
    kept = qv.load(report.with_name("models") / "classical.skops")
    np.testing.assert_allclose(kept.predict_proba(table.X), expected, atol=1e-9)


def test_unwritable_model_directory_is_rejected_before_the_comparison(tmp_path, capsys):
    (tmp_path / "a file").touch()
    arguments = ["report", "iris", "--keep-models", str(tmp_path / "a file" / "m"), "--out", str(tmp_path)]
    assert cli.main(arguments) == 1
    assert "cannot write to" in capsys.readouterr().err
    assert not (tmp_path / ".qverdict-unfinished").exists()


def test_class_too_small_for_the_folds_gets_one_sentence(tmp_path, capfd):
    pd.DataFrame({"x": np.arange(40) / 3, "y": ["a"] * 38 + ["b"] * 2}).to_csv(
        tmp_path / "t.csv", index=False
    )
    assert cli.main(["report", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out")]) == 1
    assert re.fullmatch(r"qverdict: class 'b' is too small for 5 folds[^\n]*\n", capfd.readouterr().err)


def test_user_circuit_is_trained_diagnosed_kept_and_matched_by_classical_models(tmp_path):
    iris = qv.load_table("iris")
    circuits = {2: real_amplitudes(2, reps=1).compose(z_feature_map(2), front=True), 5: z_feature_map(5)}
    for width, circuit in circuits.items():
        with (tmp_path / f"{width}.qpy").open("wb") as file:
            qpy.dump(circuit, file)
    result = qv.compare(iris.X, iris.y, quantum=load_map(tmp_path / "2.qpy"), effort="quick", n_jobs=1)
    read = {(info.side, info.components) for info in result.candidate_info.values()}
    assert read - {("control", None)} == {
        ("quantum", 2),
        ("classical", 2),
        ("classical", None),
    }
    assert "own variational circuit, 2 components" in result.candidate_info
    kernels = diagnose_table(iris, result, seed=0).kernels
    assert sorted(kernels) == [f"own {kind} kernel, 2 components" for kind in ("fidelity", "projected")]
    pilots = plan_pilots(result, Device(1000, 70, 2, 250, 0, 0))
    assert {pilot.resources.qubits for pilot in pilots} == {2}
    kept_models.refit_and_save_models(iris, result, tmp_path)
    kept = qv.load(tmp_path / "quantum.skops")
    assert kept.score(iris.X, iris.y) > 0.8
    with pytest.raises(ValueError, match="takes 5 features, but the encoded table has only 4"):
        qv.compare(iris.X, iris.y, quantum=load_map(tmp_path / "5.qpy"))
    with pytest.raises(ValueError, match="positive class 'rose' is not among the target's classes, 'setosa'"):
        parse_class_options(iris, positive="rose")


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_refitted_model_flags_the_same_share_as_the_folds(positive):
    credit = qv.load_table("credit-g")
    sides = {
        "quantum": Candidate(qv.QuantumSVC(), components=4),
        "classical": Candidate(LogisticRegression(), components=9),
    }
    options = {
        "positive": positive,
        "costs": {"bad": 5, "good": 1},
        "effort": "quick",
        "controls": {},
        "n_jobs": 1,
    }
    result = qv.compare(credit.X[:600], credit.y[:600], **sides, **options)
    for name in ("quantum champion", "classical champion"):
        predicted = result.refit(name, credit.X[:600], credit.y[:600]).predict(credit.X[600:])
        rejected = result.confusion(name)["bad"].sum() / 600
        assert rejected > 0.4  # Far more than the 30% that are bad, since approving one is costly.
        assert np.mean(predicted == "bad") == pytest.approx(rejected, abs=0.2)
        assert np.mean(predicted[credit.y[600:] == "bad"] == "bad") > np.mean(predicted == "bad")
