"""Unbroken nights with a few labelled events, as a full input."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import tsh
from tsh.run import open_run

NIGHTS, HOURS, RATE = [f"n{number:02}" for number in range(14)], 8, 2
EVENTS = {"turn": 9, "cough": 3, "wake": 2, "kick": 2, "talk": 2}  # in a night
SECONDS = {"duration_seconds": (3, 10)}
COLUMNS = ["recording", "start", "stop", "activity"]


def nights(**options):
    rng = np.random.default_rng(0)
    names = [name for name, count in EVENTS.items() for _ in range(count)]
    rows = [
        (night, 60 * minute, 60 * minute + 40, name)
        for night in NIGHTS
        for minute, name in zip(rng.choice(60 * HOURS, len(names), replace=False), names, strict=True)
    ]
    signals = {night: rng.normal(size=3600 * HOURS * RATE) for night in NIGHTS}
    return tsh.make_cohort(signals, pd.DataFrame(rows, columns=COLUMNS), RATE, **options)


@pytest.fixture(scope="module")
def cohort(cache):
    starts = {night: f"2024-05-{day + 1:02} 22:30+02:00" for day, night in enumerate(NIGHTS)}
    regimes = {"still": ["sleep", "talk", "cough"], "moving": ["turn", "wake", "kick"]}
    return nights(test_people=NIGHTS[:5], starts=starts, background="sleep", noun="event", regimes=regimes)


def test_named_people_are_tested_and_folds_test_the_others(cohort):
    folds = [tsh.generate(cohort, [100], ["counting"], {"test": 1}, fold=fold).cohort.splits for fold in range(6)]
    assert folds[0]["test"] == tuple(NIGHTS[:5])
    assert sorted(person for splits in folds for person in splits["test"]) == NIGHTS
    assert all(sorted(sum(splits.values(), ())) == NIGHTS and all(splits.values()) for splits in folds)


def test_each_clock_starts_when_its_night_did(cohort):
    assert cohort.bouts.groupby("participant").start.min()["n02"] == datetime(2024, 5, 3, 22, 30)


def test_long_windows_are_unstitched_and_the_background_is_no_needle(cohort):
    tasks = ["existence", "localization", "counting", "ordering", "antecedent", "comparison", "multi_hop"]
    bench = tsh.generate(cohort, [7200], tasks, {"test": 20}, difficulty=SECONDS)
    assert len(bench) == 140 and bench.table.stitched.mean() < 0.05
    assert "sleep" not in {segment.activity for sample in bench for segment in sample.timeline if segment.inserted}
    assert not bench.table.question.str.contains("sleep").any()


def test_questions_use_its_noun_and_our_models_read_them(cohort, tmp_path):
    bench = tsh.generate(cohort, [100], sizes={"train": 30, "val": 1, "test": 2}, difficulty=SECONDS)
    assert {*bench.table.task} == {*tsh.TASKS} and bench.table.question.str.contains(r"\bevent\b").any()
    assert not bench.table.question.str.contains("activit|a event").any()
    assert tsh.evaluate(tsh.solver(bench), bench, "train").correct.all()
    tsh.train(tsh.model_config("segmenter", "smoke"), bench, tmp_path)
    assert tsh.evaluate(tsh.load_model(tmp_path), bench).parsed.all()


def test_filling_a_natural_cell_keeps_its_first_samples(cohort):
    asked = cohort, [7200], ["existence", "localization", "counting"], {"test": 150}
    short, filled = (tsh.generate(*asked, preset="natural", fill=fill) for fill in (False, True))
    assert len(short) < 300 and filled.table.groupby("task").size().tolist() == [150] * 3
    assert all(filled[sample.id].recipe == sample.recipe for sample in short)
    assert len({(sample.question, sample.start) for sample in filled}) == len(filled)
    assert tsh.evaluate(tsh.solver(filled), filled).correct.all()


def test_fragments_are_no_bouts():
    rows = [(10, 30, "a"), (31, 50, "a"), (50, 52, "b"), (52, 70, "a"), (100, 102, "a"), (200, 220, "b")]
    labels = pd.DataFrame([("r", *row) for row in rows], columns=COLUMNS)
    bouts = tsh.make_cohort({"r": np.zeros(300)}, labels, 1, shortest=5).bouts
    assert bouts[["activity", "row", "seconds"]].to_numpy().tolist() == [["a", 10, 60], ["b", 200, 20]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"test_people": ["nobody"]}, "person in test_people 'nobody'"),
        ({"test_people": "n01"}, "test_people must be like"),
        ({"starts": {"n00": "2024-05-01 22:00"}}, "lacks the recording n01"),
        ({"starts": dict.fromkeys(NIGHTS, 1716237000)}, "must be like"),
        ({"starts": dict.fromkeys(NIGHTS, pd.NaT)}, "must be like"),
        ({"background": "Turn"}, "spelt as in labels"),
        ({"noun": "{activity}"}, "noun must be"),
        ({"shortest": 30_000}, "No bout lasts 30000 s"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(tsh.InputError, match=cause):
        nights(**options)


def test_it_can_be_saved_and_given_to_a_run(cohort, tmp_path, empty_cache):
    cohort.save(tmp_path / "nights")
    cohort.save(tmp_path / "nights")
    with pytest.raises(tsh.InputError, match="holds another cohort"):
        nights().save(tmp_path / "nights")
    for given in {"dataset": "saved", "data": tmp_path / "nights"}, {"data": cohort}:
        again = open_run("smoke", **given).cohort
        assert (again.hash, again.splits, again.background, again.noun) == (
            cohort.hash,
            cohort.splits,
            "sleep",
            "event",
        )
    tsh.generate(again, [100], ["counting"], {"test": 1}).save(tmp_path / "bench")
    assert tsh.load_benchmark(tmp_path / "bench").cohort.hash == cohort.hash


def test_an_export_has_ids_and_prompts_and_describes_itself(cohort, tmp_path):
    bench = tsh.generate(cohort, [100], ["state_query"], {"test": 3})
    bench.export(tmp_path)
    rows = pd.read_parquet(tmp_path / "100s/state_query/test/data.parquet")
    assert dict(zip(rows.id, rows.prompt, strict=True)) == {sample.id: sample.problem.prompt for sample in bench}
    assert all(word in (tmp_path / "README.txt").read_text() for word in (cohort.hash, "cough", "channel1_axis"))
