"""How often does the default comparison say "yes" where it must not, and where it must?"""

import numpy as np
import pandas as pd
from draws import measure
from generated_tables import generate_ad_hoc_table, generate_classical_table
from joblib import Parallel, delayed
from scipy.stats import binomtest

import qverdict as qv

N_RUNS, N_ROWS = 80, 150
COLUMNS = ["duration", "credit_amount", "age", "installment_commitment"]
VERDICTS = ("quantum better", "classical better", "equivalent", "inconclusive")
HOLDOUT_ROWS = 3_000
# The rule was developed on other seeds of the classical tables: below 200, and from 1,000 upwards.


def compare_generated_table(generate, seed, **options):
    arguments, description = generate(seed, **options)
    result = qv.compare(**arguments, n_repeats=1, n_jobs=1)
    summary = {key: result.summary()[key] for key in ("answer", "quantum", "classical", "difference")}
    coverage = measure(result) if "holdout" in arguments else None
    return {"seed": seed} | description | summary, coverage


def test_at_most_2_of_100_classical_tables_give_yes(publish):
    run = delayed(compare_generated_table)
    calls = (run(generate_classical_table, seed, holdout_rows=HOLDOUT_ROWS) for seed in range(200, 300))
    rows, coverages = zip(*Parallel(n_jobs=-1)(calls), strict=True)
    publish("classical_tables", pd.DataFrame(rows))
    coverage = pd.concat(coverages).groupby("metric", sort=False)["covered"].mean()
    publish("classical_tables_coverage", coverage.reset_index())
    assert sum(row["answer"] == "yes" for row in rows) <= 2
    assert coverage.min() >= 0.93


def test_at_least_9_of_10_ad_hoc_tables_give_yes(publish):
    calls = (delayed(compare_generated_table)(generate_ad_hoc_table, seed) for seed in range(100, 110))
    table = pd.DataFrame(row for row, _ in Parallel(n_jobs=-1)(calls))
    publish("ad_hoc_tables", table)
    assert (table["answer"] == "yes").sum() >= 9


def test_shuffled_labels_seldom_give_quantum_better(publish):
    """Judge samples of German Credit under the usual folds and rule, with the quick effort's grids."""
    table = qv.load_table("credit-g")
    options = {"controls": {}, "effort": "quick", "n_folds": 5, "n_repeats": 2, "n_jobs": 1}

    def run(seed):
        rng = np.random.default_rng(seed)
        rows, labels = (rng.choice(len(table.y), N_ROWS, replace=False) for _ in range(2))
        X, y = table.X[COLUMNS].iloc[rows], table.y.iloc[labels]
        return delayed(qv.compare)(X, y, random_state=seed, **options)

    found = [result.verdict for result in Parallel(n_jobs=-1)(map(run, range(N_RUNS)))]
    rates = pd.DataFrame(
        [(v, found.count(v), N_RUNS, *binomtest(found.count(v), N_RUNS).proportion_ci()) for v in VERDICTS],
        columns=["verdict", "count", "runs", "rate_low", "rate_high"],
    )
    publish("false_wins", rates)
    assert rates["rate_low"].iloc[0] <= 0.05
