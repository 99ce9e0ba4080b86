import re

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.project import ROOT
from tsh.analysis.claims import FAILS, HOLDS, UNTOLD, Claim, all_of, cell_draws, judge
from tsh.analysis.cost import fit_cost, measure_cost
from tsh.analysis.needles import needle_bins
from tsh.analysis.published import published_facts, published_table, published_table2
from tsh.analysis.stats import accuracy_of, estimate, person_of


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


def test_each_number_in_the_errata_follows_from_the_published_tables():
    facts, table2 = published_facts(), published_table(2).set_index(["model", "task"])
    tasks, windows = table2.loc["flamingo"].drop("average"), published_table(3).set_index("context_seconds")
    state, fall = tasks.loc["state_query"], tasks.rsub(tasks["2.56"], axis=0)
    part = (100 * fall.loc["state_query"] / fall.sum()).round()
    anomaly = table2.xs("anomaly_localization", level="task")
    in_text, in_code = (np.array(facts[key]) for key in ("participants", "participants_in_authors_code"))
    shares = [100 * counts / counts.sum() for counts in (in_text, windows[["train", "val", "test"]].sum(), in_code)]
    expected = [
        [24.7, 15, 78, 100, state["100"], part["100"], 15, state["900"], part["900"]],
        [*tasks.drop("state_query").mean()],
        [anomaly.loc["chance"].max(), 50, np.nanmax(anomaly)],
        [*in_text, *shares[0], *shares[1], *in_code, *shares[2]],
        [6500, 15, windows.total[900], windows.train[900]],
        [table2.loc["chance", "anomaly_detection"].max()],
    ]
    errata = pd.read_csv(ROOT / "paper/published/errata.csv").agg(" ".join, axis=1)
    for text, numbers in zip(errata, expected, strict=True):
        found = re.findall(r"\d+(?:\.\d+)?", re.sub(r"(Table|section|appendix) [A\d.]+|,", "", text))
        assert [*map(float, found)] == pytest.approx(numbers, abs=0.0501)


def test_an_accuracy_weighs_tasks_alike_and_its_interval_is_as_wide_as_people_differ():
    def scores(correct):
        rows = pd.DataFrame({"participant": np.repeat([*"pqrs"], 300), "task": [*"abb"] * 400, "correct": correct})
        return accuracy_of(rows.assign(id=range(1200), seed=0)).tolist()

    assert scores([True, False, False] * 400) == pytest.approx([1200, 0.5, 0.472, 0.528], abs=1e-3)  # Wilson's
    assert scores([True] * 600 + [False] * 600) == [1200, 0.5, 0, 1]


def two_methods(rng, between_seeds, between_people):
    """Of which the first is right 10 points more often, in the long run."""
    rows = pd.MultiIndex.from_product([[*"ab"], range(3), range(300)], names=["arm", "seed", "id"]).to_frame(False)
    rows = rows.assign(participant=rows.id % 6, task="t")
    lead = 0.1 + rng.normal(0, between_seeds, 3)[rows.seed] + rng.normal(0, between_people, 6)[rows.participant]
    hardness = np.where(rng.random(len(rows)) < 0.5, rng.random(300)[rows.id], rng.random(len(rows)))
    return rows.assign(correct=hardness < 0.45 + lead * (rows.arm == "a"))


@pytest.mark.parametrize(("between_seeds", "between_people"), [(0, 0), (0.1, 0), (0, 0.15)])
def test_a_difference_of_methods_covers_seeds_and_people(between_seeds, between_people):
    rng = np.random.default_rng(0)
    found = [estimate(two_methods(rng, between_seeds, between_people), lambda m: m.a - m.b) for _ in range(60)]
    value, low, high = np.transpose(found)
    assert ((low < 0.1) & (high > 0.1)).mean() >= 0.9
    assert (high - value).mean() < 5 * value.std()


def test_a_difference_is_paired_and_a_control_needs_only_one_seed():
    said = two_methods(np.random.default_rng(0), 0, 0.3).query("arm == 'a'")
    worse = said.assign(arm="b", correct=said.correct & (said.id >= 12))
    value, low, high = estimate(pd.concat([said, worse]), lambda m: m.a - m.b)
    assert low < value < high < 0.06 < accuracy_of(said).ci_high - said.correct.mean()
    blind = said.query("seed == 0").assign(arm="b")
    copies = pd.concat(blind.assign(seed=seed) for seed in range(3))
    once, thrice = (estimate(pd.concat([said, own]), lambda m: m.a - m.b) for own in (blind, copies))
    assert once == pytest.approx(thrice)


def test_a_sample_counts_as_the_person_whose_needle_it_asks_about(cohort):
    samples = [*tsh.generate(cohort, [100], ["localization"], {"train": 20})]
    for sample in samples:
        inserted = [segment.activity for segment in sample.timeline if segment.inserted]
        _, pieces = sample.recipe.needles[inserted.index(sample.query["activity"])]
        bouts = cohort.bouts[cohort.bouts.row <= pieces[0][0]]
        assert person_of(sample) == bouts.participant[bouts.row.idxmax()]
    assert len({*map(person_of, samples)}) > 1


def fall(first, last, n, **options):
    cells = pd.DataFrame({"model": "a", "task": "b", "context_seconds": [1, 2], "lenient": [first, last], "n": n})
    draws = cell_draws(cells)
    return judge([Claim("It falls", "", 0, draws["a", "b", 2] - draws["a", "b", 1], most=0, **options)]).iloc[0]


def test_a_verdict_follows_from_the_interval():
    claims = fall(0.3, 0.2, 1000), fall(0.2, 0.3, 1000), fall(0.3, 0.2, 10), fall(0.3, 0.2, 1000, confounded=True)
    assert [claim.verdict for claim in claims] == [HOLDS, FAILS, UNTOLD, UNTOLD]
    assert [claims[0].ours, claims[0].ci_low, claims[0].ci_high] == pytest.approx([-10, -13.8, -6.2], abs=0.2)
    assert judge([Claim("Not run", "", 0, None)]).verdict[0] == UNTOLD
    assert [all_of(HOLDS, other) for other in (HOLDS, UNTOLD, FAILS)] == [HOLDS, UNTOLD, FAILS]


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
