import pytest
from notebook_cells import run_all_cells

from qverdict.report.run import Run
from qverdict.report.text import to_plain_text

VERDICT = {
    "answer": "no",
    "verdict": "equivalent",
    "metric": "auc",
    "margin": 0.02,
    "quantum": 0.8,
    "classical": 0.801,
    "difference": -0.001,
    "interval_90": [-0.011, 0.009],
    "interval_95": [-0.013, 0.011],
}


def make_record(_, chapter):
    claim = {"claim": f"Claim of {chapter}.", "reproduced": "partly", "stands": "not shown", "found": chapter}
    metrics = {"claims": {"f1": claim}, "verdict": VERDICT, "ours": "", "finding": "Pooled."}
    metrics["pooled"] = VERDICT | {"tables": ["a", "b"]}
    return {"metrics": metrics, "answer": "Headline.\n\nInputs read.\n\nDetails."}


@pytest.fixture(scope="module")
def texts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "chapter", make_record)
        return run_all_cells("findings")[1]


def test_each_finding_follows_its_claim_and_links_its_chapters(texts):
    iris = to_plain_text(texts[1].partition("**Iris")[2].partition("**Card fraud")[0])
    assert "Claim of iris_ova_trained." in iris
    assert iris.endswith("Reproduced? Partly. iris_ova_trained - Stands? Not shown. iris_fair")
    assert "(iris_ova_trained.ipynb)" in texts[1]
    assert "(iris_fair.ipynb)" in texts[1]


def test_verdict_quotes_deciding_interval(texts):
    (verdicts,) = (text for text in texts if "on the quantum side" in text)
    assert verdicts.count("90% confidence interval -0.011 to +0.009") == 3
    assert "95%" not in verdicts


def test_variational_summary_keeps_its_qualification(texts):
    (summary,) = (text for text in texts if "(variational.ipynb)" in text)
    assert summary.endswith("Headline.\n\nInputs read.")
