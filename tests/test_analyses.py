import pandas as pd
import pytest

import tsh
from tsh.analysis.claims import FAILS, HOLDS, UNTOLD, claims_table
from tsh.analysis.cost import fit_cost, measure_cost
from tsh.analysis.needles import needle_bins
from tsh.analysis.published import errata, published_table, published_table2


def test_published_averages_and_totals_add_up():
    table2 = published_table2().set_index(["model", "context_seconds"])
    means = table2[table2.task != "average"].groupby(level=[0, 1]).accuracy.mean()
    assert len(means) == 15 and (means - table2[table2.task == "average"].accuracy).abs().max() < 0.001
    table3, table4 = (published_table(number).set_index("context_seconds") for number in (3, 4))
    assert len(table3) == 5 and list(table3.pop("total")) == list(table3.sum(axis=1))
    assert table3.clip(upper=[80_000, 15_000, 15_000], axis=1).equals(table4)
    for number, split in (5, "train"), (6, "val"), (7, "test"):
        counts = published_table(number).set_index("activity")
        assert list(counts.drop("total").sum()) == list(counts.loc["total"]) == list(table4[split])
    f1, table9 = published_table(8).set_index("activity"), published_table(9).query("model == 'flamingo'")
    assert list(f1.iloc[:10].mean()) == pytest.approx(list(f1.loc["macro_f1"]), abs=0.06)
    assert f1.iloc[10:].T.values.tolist() == table9[["macro_f1", "balanced_accuracy"]].values.tolist()


def test_errata_are_recomputed():
    text = " ".join(errata().iloc[:, 1])
    for figures in "24.7% and 78%", "22.0% and 68%", "25.6, 24.4, 24.4, 23.3, 25.0, 24.0", "69.2, 15.1, 15.8":
        assert figures in text


def verdicts(n=10**6, f1=None, reverse=False, long_samples=1000):
    """Of a run that reproduces the published retrieval numbers, or their mirror image in length."""
    results = published_table2().query("task != 'average'").rename(columns={"accuracy": "lenient"})
    results["n_train"] = [long_samples if seconds > 100 else 1000 for seconds in results.context_seconds]
    if reverse:
        results["context_seconds"] = results.context_seconds.replace({2.56: 900, 900: 2.56})
    table = claims_table(results.assign(n=n, status="ok", stitched=0.0, preset="paper"), f1 or {}, {900: 176})
    return table.set_index("claim")


def test_a_verdict_follows_from_the_interval():
    claim = "Flamingo retrieves worse with length"
    assert [v.verdict[claim] for v in (verdicts(), verdicts(reverse=True), verdicts(n=5))] == [HOLDS, FAILS, UNTOLD]
    assert verdicts(long_samples=10).verdict[claim] == UNTOLD
    assert verdicts().ours[claim] == pytest.approx(verdicts().published[claim]) == pytest.approx(-6.4, abs=0.05)
    assert verdicts().verdict["The oracle does well"] == UNTOLD  # it was not run


def test_the_thesis_needs_both_halves():
    f1 = {("flamingo", 2.56): pd.Series([0.3, 0.2, 0.4]), ("flamingo", 900): pd.Series([0.35, 0.24, 0.46])}
    tables = verdicts(f1=f1), verdicts(), verdicts(f1=f1, reverse=True)
    assert [table.verdict["Classification and retrieval diverge"] for table in tables] == [HOLDS, UNTOLD, FAILS]


def test_needles_are_binned_by_place_and_duration(cohort):
    tasks = ["localization", "anomaly_detection", "counting"]
    bins = needle_bins(
        tsh.generate(cohort, [10], tasks, {"test": 100}, difficulty={"position": "end", "distractors": 0})
    )
    assert len(bins) == 150 and set(bins.position) == {4, 5} and set(bins.duration) == {1, 2, 3, 4, 5}


def test_fits_recover_known_growth():
    lengths = pd.Series([10.0, 100, 1000])
    cost = pd.DataFrame({"context_seconds": lengths, "seconds": lengths, "peak_gb": lengths**2 / 1e6, "status": "ok"})
    fit = fit_cost(cost.assign(encoder="a", attention="plain", **{"pass": "training"}), batch=8, free_gb=32).iloc[0]
    assert [fit.time_exponent, fit.memory_exponent, fit.outgrows_at_seconds] == pytest.approx([1, 2, 2000])


def test_every_length_asked_for_is_measured(model_config):
    cost = measure_cost({name: model_config(name).encoder for name in ("flamingo", "itformer")}, [3, 30], 3)
    assert len(cost) == 12 and set(cost.status) == {"ok"} and (cost.peak_gb > 0).all()
