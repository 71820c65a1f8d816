"""``qverdict predict``: new rows get the scores that the kept model gives the table as it was read."""

import csv
import shutil
import signal
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import qverdict as qv
from qverdict.data.preprocessing import make_encoder
from qverdict.pipeline import cli
from qverdict.pipeline.predict import Scorer, score_file
from qverdict.report.kept_models import check_model_directory, refit_and_save_models
from qverdict.report.locations import BUILD_VARIABLE
from qverdict.report.manifest import MANIFEST

RNG, N = np.random.default_rng(0), 150
ROWS = pd.DataFrame(
    {
        "id": [f"{k:05}" for k in range(N)],
        "vip": RNG.choice(["TRUE", "FALSE"], N),
        "branch": RNG.choice(["01", "02", "03"], N),
        "home": RNG.choice(["Own", "Rénte"], N),
        "rate": [f"{rate:.1f}%" for rate in RNG.uniform(1, 30, N)],
        "day": pd.date_range("2024-01-13", periods=N).strftime("%d/%m/%Y")[RNG.permutation(N)],
    }
)
RISK = 1.0 * (ROWS["vip"] == "TRUE") + (ROWS["branch"] == "02") + (ROWS["home"] == "Own") + RNG.random(N)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """The table, its comparison, and the directory of its champions."""
    directory = tmp_path_factory.mktemp("kept")
    ROWS.assign(label=np.where(RISK > 2.3, "+", "-")).to_csv(directory / "loans.csv", index=False)
    table = qv.load_table(directory / "loans.csv", categorical=["branch"])
    result = qv.compare(table.X, table.y, effort="quick", n_jobs=1)
    refit_and_save_models(table, result, directory)
    return table, result, directory


@pytest.fixture
def predict(kept, tmp_path, monkeypatch):
    """Return a function that scores a file or some rows, and gives the output as text, or None on failure."""
    monkeypatch.chdir(tmp_path)

    def run(rows, *options, model=None, out="scored.csv"):
        if isinstance(rows, pd.DataFrame):
            rows.to_csv("new.csv", index=False)
            rows = "new.csv"
        status = cli.main(
            ["predict", str(model or kept[2] / "classical.skops"), rows, "--out", out, *options]
        )
        return None if status else pd.read_csv(out, dtype=str, keep_default_na=False)

    return run


def assert_scores_match_model(scored, kept, rows=slice(None), side="classical"):
    table, _, directory = kept
    model = qv.load(directory / f"{side}.skops")
    assert list(scored) == ["id", "decision", "probability"]
    assert scored["id"].tolist() == ROWS["id"][rows].tolist()
    assert scored["decision"].tolist() == model.predict(table.X)[rows].tolist()
    probabilities = model.predict_proba(table.X)[rows, model.classes_.tolist().index("+")]
    np.testing.assert_allclose(scored["probability"].astype(float), probabilities, atol=1e-9)


@pytest.mark.parametrize("side", ["quantum", "classical"])
def test_either_champion_scores_unlabelled_rows(predict, kept, side, capsys):
    scored = predict(ROWS, model=kept[2] / f"{side}.skops")
    assert_scores_match_model(scored, kept, side=side)
    assert (scored["decision"] == kept[0].y).mean() > 0.8
    printed = capsys.readouterr()
    assert "The probability is that of '+'" in printed.out and not printed.err


def test_model_directory_selects_the_recommended_model(predict, kept, capsys):
    scored = predict(ROWS, model=kept[2])
    assert_scores_match_model(scored, kept, side="recommended")
    threshold = qv.load(kept[2] / "recommended.skops").threshold_
    assert f"above a threshold of {threshold:.3g}" in capsys.readouterr().out
    assert (scored["decision"] == "+").equals(scored["probability"].astype(float) > threshold)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_scores_are_invariant_to_format_column_order_and_case(predict, kept, suffix):
    rows = ROWS.iloc[:, ::-1].assign(home=ROWS["home"].str.lower() + " ", remark="none")
    write = {"xlsx": rows.to_excel, "parquet": rows.to_parquet}.get(suffix, rows.to_csv)
    write(f"new.{suffix}", index=False)
    assert_scores_match_model(predict(f"new.{suffix}"), kept)


def test_single_row_gets_the_same_score(predict, kept):
    for row in np.flatnonzero(ROWS["day"].str[:2] <= "12")[:3]:  # Alone, its date could be read two ways.
        assert_scores_match_model(predict(ROWS[row : row + 1]), kept, slice(row, row + 1))


def test_other_encoding_requires_the_encoding_option(predict, kept, capsys):
    ROWS.to_csv("windows.csv", index=False, sep=";", encoding="cp1252")
    assert predict("windows.csv") is None
    assert "give its encoding" in capsys.readouterr().err
    assert_scores_match_model(predict("windows.csv", "--encoding", "cp1252"), kept)


def test_identifiers_stay_text_even_if_the_table_lacked_them(predict):
    identifiers = ["007", "1e5", "12345678901234567890", "-1", "NA", '=HYPERLINK("x")']
    scored = predict(ROWS[:6].drop(columns="id").assign(application_id=identifiers))
    assert scored["application_id"].tolist() == [*identifiers[:5], "'" + identifiers[5]]


def test_new_levels_and_unreadable_cells_are_reported(predict, capsys):
    ROWS[:4].assign(home=["Boat", "Tent", "Own", "Own"], rate=["5%", "5%", "5%", "soon"]).to_csv(
        "a.csv", index=False
    )
    with Path("a.csv").open("a") as file:
        file.write(",,,,,\n")
    assert len(predict("a.csv")) == 4
    message = capsys.readouterr().err
    assert all(part in message for part in ("new level (2 in 'home')", "(1 in 'rate')", "Skipped 1 row"))


def test_a_column_without_any_value_is_reported(predict, capsys):
    assert len(predict(ROWS.assign(rate=""))) == N
    assert "No row has a value for 'rate'" in capsys.readouterr().err


def test_a_missing_column_is_named_and_earlier_scores_stay(predict, capsys):
    predict(ROWS)
    before = Path("scored.csv").read_bytes()
    assert predict(ROWS.drop(columns="rate")) is None
    assert "lack the column 'rate'" in capsys.readouterr().err
    assert Path("scored.csv").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == [MANIFEST, "new.csv", "scored.csv"]


@pytest.mark.parametrize(
    "content", ["my,own\n1,2\n", "id,income,decision\n1,2,accept\n", "id,decision,probability\n", "\xff\x00"]
)
def test_predict_never_overwrites_a_file_of_the_users(predict, content, capsys):
    Path("scored.csv").write_text(content, encoding="latin-1")
    assert predict(ROWS) is None
    assert "scored.csv was not written by qverdict" in capsys.readouterr().err
    assert Path("scored.csv").read_text(encoding="latin-1") == content


def test_predict_replaces_its_scores_until_they_are_edited(predict, capsys):
    assert len(predict(ROWS[:3])) == 3
    scored = predict(ROWS[:2])
    assert len(scored) == 2
    scored.assign(decision="overruled").to_csv("scored.csv", index=False)
    assert predict(ROWS) is None
    assert "scored.csv was changed after qverdict wrote it" in capsys.readouterr().err
    assert pd.read_csv("scored.csv")["decision"].tolist() == ["overruled"] * 2


def test_predict_follows_a_symbolic_link_only_to_its_own_scores(predict):
    predict(ROWS[:3], out="archive/scored.csv")
    Path("latest.csv").symlink_to("archive/scored.csv")
    Path("table.csv").write_text("mine")
    Path("other.csv").symlink_to("table.csv")
    assert len(predict(ROWS[:2], out="latest.csv")) == len(pd.read_csv("archive/scored.csv")) == 2
    assert predict(ROWS, out="other.csv") is None
    assert Path("table.csv").read_text() == "mine"


def test_predict_rejects_input_or_model_as_output(predict, kept, capsys):
    assert predict(ROWS.assign(decision="?", probability=0), out="new.csv") is None
    assert "is the file to be scored" in capsys.readouterr().err
    assert predict(ROWS, out=str(kept[2] / "quantum.skops")) is None
    assert "is a model file, not a scores file" in capsys.readouterr().err


def test_predict_chooses_an_unused_default_name(predict, kept, monkeypatch, tmp_path):
    ROWS.to_csv("new.csv", index=False)
    monkeypatch.setenv(BUILD_VARIABLE, str(tmp_path))
    for _ in range(2):
        assert cli.main(["predict", str(kept[2] / "classical.skops"), "new.csv"]) == 0
    assert {path.name for path in Path("scored").iterdir()} == {MANIFEST, "new.csv", "new-2.csv"}


def test_a_kill_while_scoring_leaves_no_file(predict, kept):
    ROWS.to_csv("new.csv", index=False)
    script = """if True:
        import os, signal, sys
        from qverdict.pipeline import cli, predict

        def read_rows_then_die(*arguments, read_rows=predict.read_rows):
            for _ in range(10):  # More than a file buffer holds.
                yield from read_rows(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)

        predict.read_rows = read_rows_then_die
        cli.main(["predict", sys.argv[1], "new.csv", "--out", "output/scored.csv"])
    """
    process = subprocess.run([sys.executable, "-c", script, kept[2] / "classical.skops"])
    assert process.returncode == -signal.SIGKILL
    assert list(Path("output").iterdir()) == []


def test_rows_without_an_identifier_get_their_number_in_the_file(predict, kept):
    header, *lines = ROWS[:3].drop(columns="id").to_csv(index=False).splitlines()
    Path("a.csv").write_text("\n".join([header, lines[0], ",,,,", lines[1], "", lines[2]]))
    scored = predict("a.csv")
    assert scored.pop("row").tolist() == ["2", "4", "6"]
    scored.insert(0, "id", ROWS["id"][:3])
    assert_scores_match_model(scored, kept, slice(3))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_separator_splits_a_formula_out_of_an_identifier(predict, separator):
    identifiers = ["a;=1+1;", "a\t@SUM(1)", 'a;"=1+1"', "a\n=1+1", "a; -2+3", "a,=1+1"]
    assert len(predict(ROWS[:6].assign(application_id="first", id=identifiers))) == 6
    with Path("scored.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert sum("1" in cell for cell in cells) >= 5
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "@", "-2"))]


def test_kept_models_are_replaced_only_for_the_same_table_and_target(kept, tmp_path):
    table, _, source = kept
    directory = shutil.copytree(source, tmp_path / "models")
    check_model_directory(table, directory)
    check_model_directory(replace(table, path=directory / "loans.csv"), directory)  # The table was moved.
    with pytest.raises(FileExistsError, match="is the model of another table"):
        check_model_directory(qv.load_table("iris"), directory)
    with pytest.raises(FileExistsError, match="is the model for the target 'label', not for 'home'"):
        refit_and_save_models(qv.load_table(table.path, "home"), None, directory)
    (directory / "classical.skops").write_text("mine")
    with pytest.raises(FileExistsError, match=r"classical\.skops was changed after qverdict wrote it"):
        refit_and_save_models(table, None, directory)
    assert (directory / "classical.skops").read_text() == "mine"


def test_a_pipeline_headed_by_a_reader_gives_each_class_its_column(predict):
    table = qv.load_table("penguins")
    model = make_pipeline(table.reader, make_encoder(), LogisticRegression(solver="newton-cholesky"))
    qv.save(model.fit(table.X, table.y), "model.skops")
    scored = predict(table.X, model="model.skops")
    assert list(scored) == ["row", "decision", *(f"probability_{label}" for label in model.classes_)]
    np.testing.assert_allclose(scored.iloc[:, 2:].astype(float), model.predict_proba(table.X), atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_unusable_model_file_is_rejected_with_advice(predict, kept, capsys):
    qv.save(kept[1], "comparison.zip")
    released = Path(__file__).parents[1] / "fixtures" / "models-1" / "fidelity.skops"
    cases = {
        released: "--keep-models",
        "comparison.zip": "holds no model",
        "new.csv": "damaged",
        "x": "not exist",
    }
    for model, message in cases.items():
        assert predict(ROWS, model=model) is None
        assert message in capsys.readouterr().err


def test_memory_is_flat_in_the_rows(kept, tmp_path, monkeypatch):
    monkeypatch.setattr("qverdict.data.rows.BATCH_CELLS", 6 * 1_000)
    scorer, peaks = Scorer(kept[2] / "classical.skops"), []
    for copies in (20, 20, 200):  # The first round loads the code.
        pd.concat([ROWS] * copies).to_parquet(tmp_path / "new.parquet", index=False)
        tracemalloc.start()
        summary = score_file(scorer, tmp_path / "new.parquet", tmp_path / "scored.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert summary.decisions.total() == len(pd.read_csv(tmp_path / "scored.csv")) == 200 * N
    assert peaks[2] < 1.5 * peaks[1]


def test_memory_is_flat_in_the_rows_with_many_levels(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.char.add("L", rng.integers(200, size=(16_000, 8)).astype(str))).add_prefix("c")
    frame[:4_000].assign(label=rng.integers(2, size=4_000)).to_csv(tmp_path / "train.csv", index=False)
    frame.to_csv(tmp_path / "new.csv", index=False)
    table = qv.load_table(tmp_path / "train.csv")
    model = make_pipeline(
        table.reader, OneHotEncoder(sparse_output=False, handle_unknown="ignore"), GaussianNB()
    )
    qv.save(model.fit(table.X, table.y), tmp_path / "model.skops")
    scorer = Scorer(tmp_path / "model.skops")
    tracemalloc.start()
    score_file(scorer, tmp_path / "new.csv", tmp_path / "scored.csv")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 16_000 * 1_600 * 8 / 2  # Half of one encoded copy of the file.
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert scored["row"].tolist() == list(range(2, 16_002))
    assert scored["decision"][::40].tolist() == model.predict(frame[::40]).tolist()
