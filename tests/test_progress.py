from qverdict import progress


def test_a_redirected_bar_prints_a_plain_line_every_15_seconds(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    for _ in progress.make_progress_bar(range(40), description="Folds"):
        clock[0] += 1
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition(" [")[0] for line in lines] == ["Folds: 15/40", "Folds: 30/40"]
