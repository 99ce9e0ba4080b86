"""Needles in seconds, folds, and the models that read a long window at a fixed resolution."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch

import tsh
from tsh.analysis.claims import FAILS, HOLDS, UNTOLD, Claim, judge
from tsh.benchmark import evaluate as evaluation
from tsh.haystack.timeline import Segment
from tsh.models.language.examples import compact_text, prompt_of
from tsh.models.language.teaching import place_labels, stretches
from tsh.models.language.training import starting_network
from tsh.models.segmenter.scanner import Scanner

SECONDS = {"duration_seconds": (3, 10)}


@pytest.fixture(scope="module")
def long(slow_cohort):
    return tsh.generate(slow_cohort, [100, 7200, 86_400], sizes={"train": 6}, difficulty=SECONDS)


def test_needles_gaps_and_leads_are_the_same_seconds_at_every_length(long):
    assert long.infeasible.empty
    for sample in long:
        needles, scene = [s for s in sample.timeline if s.inserted], sample.scene
        assert all(60 <= s.stop - s.start <= 200 for s in needles)
        assert scene.difficulty.gap * scene.n == pytest.approx(40)
        assert all(b.start - a.stop >= (10 if sample.task == "antecedent" else 40) for a, b in pairwise(needles))
        assert sample.task != "comparison" or scene.difficulty.lead * scene.n == pytest.approx(40)
        assert tsh.score(sample.task, sample.answer, sample.rationale, long.cohort.activities).correct


def test_a_window_that_is_too_short_is_infeasible_with_the_reason(slow_cohort):
    bench = tsh.generate(slow_cohort, [5, 30], ["ordering", "counting"], {"test": 10}, difficulty=SECONDS)
    assert set(zip(bench.table.task, bench.table.context_seconds, strict=True)) == {("ordering", 30)}
    assert len(bench.infeasible) == 3 and bench.infeasible.reason.str.contains("too short .* 3 to 10 s").all()


@pytest.mark.parametrize("bad", [(0, 3), (10, 3), "long", (1, 2, 3), True])
def test_bad_seconds_are_refused(slow_cohort, bad):
    with pytest.raises(tsh.InputError, match="duration_seconds"):
        tsh.generate(slow_cohort, [100], difficulty={"duration_seconds": bad})


@pytest.mark.parametrize("name", ["oracle", "flamingo-anchored"])
def test_time_tokens_resolve_a_needle_in_a_day(long, name):
    config = tsh.model_config(name, "smoke")
    text = compact_text(long, {}, config)
    for sample in (s for s in long if s.task in ("localization", "multi_hop")):
        prompt = prompt_of(sample, config)
        written = text.decode(text.encode(prompt, sample.rationale).target, prompt)
        assert tsh.score(sample.task, sample.answer, written).iou > 0.66


@pytest.mark.parametrize("people", [3, 8, 14, 34])
def test_the_folds_test_everyone_and_leak_no_one(people):
    cohort = tsh.load_cohort(participants=people, hours=0.02, rate=5)
    folds = [cohort._in_fold(fold).splits for fold in range(6)]
    assert folds[0] == cohort.splits and {p for fold in folds for p in fold["test"]} == set(cohort.participants)
    assert all(sorted(sum(fold.values(), ())) == list(cohort.participants) and all(fold.values()) for fold in folds)


def test_a_fold_is_saved_with_its_benchmark(cohort, tmp_path):
    first, third = (tsh.generate(cohort, [10], ["counting"], {"test": 10}, fold=fold) for fold in (0, 2))
    third.save(tmp_path)
    tested = tsh.load_benchmark(tmp_path).cohort.splits["test"]
    assert {p for sample in third for p in sample.participants} <= {*tested} - {*cohort.splits["test"]}
    assert not {*first.table.id} & {*third.table.id} and "fold" not in first.settings


def test_a_batch_of_long_windows_is_made_smaller(long, monkeypatch):
    monkeypatch.setattr(evaluation, "_BATCH_VALUES", 2 * 7200 * 20 * 3)
    sizes = {}

    def model(problems):
        sizes[len(problems[0].signal) // 20] = len(problems)
        return [""] * len(problems)

    tsh.evaluate(model, tsh.generate(long.cohort, [100, 7200, 86_400], ["counting"], {"test": 4}))
    assert sizes == {100: 4, 7200: 2, 86_400: 1}


def test_a_latent_is_taught_every_needle_in_its_stretch_and_where():
    timeline = [Segment("a", 0, 10), Segment("b", 10, 13, True), Segment("a", 13, 30), Segment("c", 30, 55, True)]
    taught = stretches(place_labels([*timeline, Segment("a", 55, 100)], "abc", 100)[None], 2, 3)
    assert taught.needles[0].tolist() == [[0, 0.5, 0.5], [0, 0, 1]]
    assert taught.starts[0].nonzero().tolist() == [[0, 10], [0, 30]]
    assert taught.stops[0].nonzero().tolist() == [[0, 13], [1, 55]]


@pytest.mark.slow
def test_tiles_give_latents_that_grow_and_stand_for_the_signal(slow_cohort, tmp_path):
    bench = tsh.generate(slow_cohort, [100, 250], ["counting"], {"train": 2, "val": 1}, difficulty=SECONDS)
    encoder = {"latents": 4, "anchoring": {"tile_seconds": 100}}
    config = tsh.model_config("flamingo-anchored", "smoke", encoder=encoder)
    network = starting_network(config, bench, {}).eval()
    kept = network.bridge.prepare(config, bench, tmp_path / "encoder", 0, ())
    for sample_id, latents in zip(bench.rows_of("val").id, (4, 12), strict=True):
        read = network.bridge.read([network.bridge.measure_once(torch.from_numpy(bench[sample_id].signal))])
        assert read.shape[1] == latents and torch.equal(read, network.bridge.read(kept([sample_id])))
    problems = [bench[i].problem for i in bench.rows_of("val").id]
    trained = tsh.train(config, bench, tmp_path / "model")
    assert tsh.load_model(tmp_path / "model")(problems) == [trained([problem])[0] for problem in problems]


@pytest.mark.slow
def test_a_scanner_finds_needles_in_a_longer_window_than_it_learnt_from(slow_cohort, tmp_path):
    options = {"tasks": ["localization"], "difficulty": SECONDS}
    known = tsh.generate(slow_cohort, [100, 300], sizes={"train": 300, "val": 4}, **options)
    tsh.train(tsh.model_config("scanner", frames=128, width=16, steps=180, batch=16), known, tmp_path)
    model, bench = tsh.load_model(tmp_path), tsh.generate(slow_cohort, [60, 3030], sizes={"test": 15}, **options)
    assert isinstance(model, Scanner)
    assert tsh.summarize(tsh.evaluate(model, bench)).accuracy.min() > 0.3
    assert tsh.evaluate(tsh.shuffled(model, bench), bench).correct.mean() < 0.15
    assert np.all(np.diff(model.evidence(bench[len(bench) - 1].problem).edges) > 0)


def test_a_scanner_refuses_needles_that_are_a_share(bench, tmp_path):
    with pytest.raises(tsh.InputError, match="duration_seconds"):
        tsh.train(tsh.model_config("scanner", "smoke"), bench, tmp_path)


def test_a_claim_in_doubt_can_fail_and_cannot_hold():
    def verdict(value, **doubt):
        return judge([Claim("", "", 0, pd.Series([value] * 9), least=0, **doubt)]).verdict[0]

    assert [verdict(1), verdict(1, doubt="at chance"), verdict(-1, doubt="at chance")] == [HOLDS, UNTOLD, FAILS]
