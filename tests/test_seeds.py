"""Several trainings of one model: in summaries, comparisons and runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import tsh
from tests.project import run_in
from tsh import tables
from tsh.analysis.retrieval import signal_gain, task_means


def simulated(bench, rng, between_samples, between_seeds, level=0.5, seeds=3):
    """A model is right where its skill beats a sample's hardness: in the long run, Phi(level) of the time."""
    rows, spread = bench.rows_of("test")[["id", "task", "context_seconds"]], np.hypot(1, between_samples)
    ease = level * spread * np.hypot(1, between_seeds) + rng.normal(0, between_samples, len(rows))
    rights = [ease + rng.normal(0, between_seeds * spread) + rng.normal(size=len(rows)) > 0 for _ in range(seeds)]
    return [rows.assign(correct=right, lenient=right, parsed=True, iou=np.nan) for right in rights]


@pytest.fixture(scope="module")
def tests(cohort):
    return tsh.generate(cohort, [2.56], sizes={"test": 30})


@pytest.mark.slow
@pytest.mark.parametrize(("between_samples", "between_seeds"), [(0, 0), (0, 0.15), (2, 0.05), (2, 0.3)])
def test_a_leaderboards_interval_covers_the_truth(tests, between_samples, between_seeds):
    rng = np.random.default_rng(0)
    board = tsh.leaderboard({str(i): simulated(tests, rng, between_samples, between_seeds) for i in range(600)}, tests)
    assert 0.92 <= ((board.ci_low <= norm.cdf(0.5)) & (norm.cdf(0.5) <= board.ci_high)).mean() <= 0.98


@pytest.mark.slow
def test_a_comparison_of_equal_methods_rarely_finds_a_difference(tests):
    rng = np.random.default_rng(0)
    pairs = ([simulated(tests, rng, 0, 0.2), simulated(tests, rng, 0, 0.2)] for _ in range(400))
    found = pd.concat(tsh.compare(a, b, by="context_seconds") for a, b in pairs)
    assert 0.01 <= (found.p_value < 0.05).mean() <= 0.08
    assert ((found.p_value < 0.05) == ((found.ci_low > 0) | (found.ci_high < 0))).all()


def test_seeds_come_as_a_list_or_a_column_and_never_count_as_samples(tests):
    seeds = simulated(tests, np.random.default_rng(1), 1, 0.5)
    column = pd.concat(own.assign(seed=seed).sample(frac=1) for seed, own in enumerate(seeds))
    (listed,), (stacked,) = (tsh.summarize(given, by="context_seconds").itertuples() for given in (seeds, column))
    assert listed == pytest.approx(stacked) and (listed.n, listed.seeds) == (300, 3)
    assert listed.accuracy == pytest.approx(np.mean([own.correct.mean() for own in seeds]))
    (one,) = tsh.summarize(seeds[0], by="context_seconds").itertuples()
    assert listed.ci_high - listed.ci_low > one.ci_high - one.ci_low
    assert tsh.compare(seeds, seeds[0]).difference.iloc[-1] == pytest.approx(listed.accuracy - one.accuracy)


def test_copies_of_one_seed_are_no_further_evidence(tests):
    (own,) = simulated(tests, np.random.default_rng(2), 1, 0, seeds=1)
    one, three = (tsh.summarize(given, by="context_seconds").iloc[0] for given in (own, [own] * 3))
    assert three.ci_high - three.ci_low == pytest.approx(one.ci_high - one.ci_low, rel=0.05)


def test_seeds_on_other_samples_are_refused(tests):
    a, b = simulated(tests, np.random.default_rng(3), 0, 0, seeds=2)
    with pytest.raises(tsh.InputError, match="same ids"):
        tsh.summarize([a, b[1:]])
    with pytest.raises(tsh.InputError, match="as a list of tables, or in a column"):
        tsh.compare(pd.concat([a, b]), a)


def test_a_run_trains_once_for_each_seed_on_the_same_samples(tmp_path):
    run, single = (run_in(tmp_path, contexts=[2.56], seeds=seeds) for seeds in ([5, 6], []))
    assert run.bench._rows.equals(single.bench._rows)
    fitted = run.fit("segmenter", run.settings.segmenter)
    rows, said = run.score("segmenter", fitted)
    assert len({(model.folder / "model.safetensors").read_bytes() for model in run.each_seed(fitted).values()}) == 2
    assert said.groupby(["model", "seed"]).size().tolist() == [8] * 4
    assert (rows.n == 4).all() and (rows.seeds == 2).all() and len(signal_gain(said, "segmenter")) == 1

    rows = pd.concat([rows, run.baselines().rows], ignore_index=True)
    means = task_means(rows).set_index("model")
    direct = tsh.summarize(said.query("model == 'segmenter'"), by="context_seconds").iloc[0]
    assert [*means.loc["segmenter", ["ci_low", "ci_high"]]] == pytest.approx([direct.ci_low, direct.ci_high])
    assert means.ci_low.notna().all() and "seeds" in {*tables.table2(rows).Task}
