"""Does the 95% interval hold the truth, how wide is it, and do the rows that the advice asks for decide?"""

import pandas as pd
from draws import DESIGNS, measure, run_draw, twins
from joblib import Parallel, delayed
from scipy.stats import binomtest

N_DRAWS = 200
NEAR_ZERO = 0.005


def one_draw(name, seed):
    return measure(run_draw(DESIGNS[name], seed)).assign(design=name)


def test_the_interval_covers_and_wins_are_true(publish):
    calls = (delayed(one_draw)(name, seed) for name in DESIGNS for seed in range(N_DRAWS))
    draws = pd.concat(Parallel(n_jobs=-1)(calls))
    columns = ["covered", "half_width", "plain_half_width", "false_win", "decided"]
    table = draws.groupby(["repeats", "design", "metric"], sort=False)[columns].mean()
    publish(
        "coverage", table.assign(width_ratio=table["half_width"] / table["plain_half_width"]).reset_index()
    )

    level = draws[(draws["truth"].abs() < NEAR_ZERO) & (draws["metric"] != "cost")]
    wins = level.groupby(["repeats", "design"])["win"].agg(["mean", "size"])
    publish("wins_near_zero", wins.reset_index())
    assert table["covered"].min() >= 0.93
    assert table["false_win"].max() <= 0.05
    assert wins["mean"].max() <= 0.05


def again_with_the_rows_advised(task, seed):
    first = run_draw(twins(task, 200), seed)
    if first.rows_needed is None:
        return None
    second = run_draw(twins(task, first.rows_needed), seed + N_DRAWS)
    return {"task": task, "rows_needed": first.rows_needed, "decided": second.rows_needed is None}


def test_the_rows_advised_decide_four_times_in_five(publish):
    calls = (delayed(again_with_the_rows_advised)(t, s) for t in ("linear", "smooth") for s in range(50))
    draws = pd.DataFrame(filter(None, Parallel(n_jobs=-1)(calls)))
    summary = {
        "draws": ("decided", "size"),
        "rows": ("rows_needed", "median"),
        "decided": ("decided", "mean"),
    }
    publish("rows_needed", draws.groupby("task").agg(**summary).reset_index())
    assert binomtest(int(draws["decided"].sum()), len(draws)).proportion_ci().high >= 0.8
