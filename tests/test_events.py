"""The event reader: its candidates, its pointers, what it may know when it answers, and the view of chat models."""

import json
import re
import shutil
import sys
from dataclasses import replace
from datetime import datetime
from itertools import combinations
from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsh
from tests.check_gpu import random_backbone, tokenizer_for
from tests.project import slow
from tsh.answers.clock import Clock
from tsh.benchmark.generate import wordings_for
from tsh.benchmark.sample import Problem
from tsh.models.language.events.candidates import Candidates
from tsh.models.language.events.lessons import Lesson, reply_for, true_events, with_paraphrases
from tsh.models.language.events.model import with_times
from tsh.models.language.events.paraphrases import PARAPHRASES, expanded
from tsh.models.segmenter import scanner
from tsh.models.segmenter.layouts import best_layout
from tsh.models.shipped import WEIGHTS
from tsh.tasks import BY_NAME, questions
from tsh.tasks.task import Ambiguous, Task

DAY = {"preset": "hardened", "difficulty": {"duration_seconds": (3, 10), "absent": 0.25}}
BRIEF = {"encoder": {"scanner": {"tile_seconds": 100, "steps": 2}}, "training": {"checks": 1}}
CHOSEN = [(task, {slot: next(iter(words)) for slot, words in task.choices.items()}) for task in BY_NAME.values()]


@pytest.fixture(scope="module")
def day(slow_cohort):
    return tsh.generate(slow_cohort, [100, 400], sizes={"train": 2, "val": 1, "test": 6}, **DAY)


@pytest.fixture(scope="module")
def shipped():
    return tsh.load_model("event-reader")


def runs_in_stillness(model, count, question, seconds=400):
    """Bursts of 2.7 steps a second, evenly spread."""
    signal = np.random.default_rng(0).normal([0.3, -0.9, 0.2], 0.005, (100 * seconds, 3)).astype(np.float32)
    for first in np.linspace(0, len(signal), count + 2).astype(int)[1:-1]:
        signal[first : first + 600] += np.sin(np.arange(600) * 0.17)[:, None] * [0.6, 1.2, 0.4]
    activities = tuple(model.settings["activities"])
    return Problem("p", signal, 100, datetime(2020, 1, 1, 9), question, activities, _wording=question)


@given(st.integers(0, 2**32))
def test_the_best_layout_is_the_best_of_all(seed):
    odds = np.random.default_rng(seed).normal(-0.5, 1, (9, 2))  # of the lengths 3 and 2
    spans = {(stop - 3 + k, stop): odds[stop, k] for stop in range(9) for k in range(2) if stop - 3 + k >= 0}
    odds[[0, 0, 1, 1, 2], [0, 1, 0, 1, 0]] = -60
    apart = (c for n in range(5) for c in combinations(sorted(spans), n) if (np.diff(np.ravel(c)) >= 0).all())
    found, own = best_layout(odds, 3)
    assert own.sum() == pytest.approx(max(sum(map(spans.get, layout)) for layout in apart))
    assert [spans[tuple(span)] for span in found] == own.tolist()


def test_every_reply_that_it_learns_is_right_once_its_pointers_are_times(day):
    for sample in day:
        events = true_events(sample)
        reply = reply_for(sample, events)
        output = with_times(reply, events, sample.scene.clock, sample.cohort.activities)
        assert " AM" not in reply and " PM" not in reply and "#" not in output
        assert tsh.score(sample.task, sample.answer, output, sample.cohort.activities).correct, (sample.answer, reply)


@pytest.mark.parametrize("reply", ["Answer: #20", "Answer: between #1 and #20"])
def test_a_pointer_at_no_event_gives_no_time(day, reply):
    sample = next(sample for sample in day if sample.task == "localization" and sample.answer != "None.")
    output = with_times(reply, true_events(sample), sample.scene.clock, sample.cohort.activities)
    assert not tsh.score(sample.task, sample.answer, output, sample.cohort.activities).parsed


def test_a_name_that_looks_like_a_pointer_stays_a_name(day):
    events, clock = true_events(day[0]), day[0].scene.clock
    assert with_times("answer: drill #1", events, clock, ["Drill #1"]) == "answer: drill #1"


def test_it_never_learns_a_wording_that_is_held_out(day):
    def words(wordings):
        return {tuple(re.findall(r"\w+", wording.lower())) for wording in wordings}

    for task in BY_NAME.values():
        trained, held_out = (wordings_for(task, "hardened", split, day.cohort) for split in ("train", "test"))
        further = [wording for template in PARAPHRASES[task.name] for wording in expanded(template)]
        assert words(with_paraphrases(trained).wordings).isdisjoint(words(held_out.wordings))
        assert {tuple(sorted(re.findall(r"{(\w+)}", w))) for w in further} == {
            tuple(sorted([*task.slots, *task.choices]))
        }


def test_a_garbled_question_keeps_all_that_it_asks_about(day):
    sample = day[day.rows_of("test").query("task == 'multi_hop'").id.iloc[0]]
    lesson = Lesson(sample, with_paraphrases(sample.definition), ["stray"], None, None)
    asked = [lesson.question(Random(seed)) for seed in range(200)]
    assert all(sample.query[slot] in question for question in asked for slot in ("activity", "anchor", "direction"))
    assert 60 < sum("stray" in question for question in asked) < 160


def test_it_answers_the_same_without_solvers_wordings_task_names_or_priors(shipped, tmp_path):
    asked = [task.ask(3, dict(zip(task.slots, ["jogging", "lying"], strict=False)) | choice) for task, choice in CHOSEN]
    problems = [runs_in_stillness(shipped, 1 + index % 3, question, 100) for index, question in enumerate(asked)]
    before = shipped(problems)
    shutil.copytree(WEIGHTS / "event-reader", tmp_path / "bare")
    stored = json.loads((tmp_path / "bare/settings.json").read_text())
    for key in "cells", "preset", *(key for key in stored if "checksum" in key):
        del stored[key]
    assert not {"habits", "regimes"} & {*stored} and not any(
        f'"{name}"' in json.dumps(stored["config"]) for name in BY_NAME
    )
    (tmp_path / "bare/settings.json").write_text(json.dumps(stored | {"version": 1}))
    model = replace(tsh.load_model(tmp_path / "bare"), tasks=None)
    scanner._SIGHTINGS.clear()
    ran, folder = set(), questions.__file__.removesuffix("questions.py")
    with patch.dict(BY_NAME, clear=True):
        sys.setprofile(lambda frame, *_: ran.add(frame.f_code.co_filename))
        try:
            after = model(problems)
        finally:
            sys.setprofile(None)
    assert after == before and len({*before}) > 4
    assert scanner.__file__ in ran and not [file for file in ran if file.startswith(folder) or "priors" in file]


def test_it_says_when_there_is_no_room_for_the_sure_events(shipped):
    problems = [runs_in_stillness(shipped, count, "Count the bouts of jogging.", 3600) for count in (3, 36)]
    few, many = (tsh.ask(shipped, problem, problem.question) for problem in problems)
    assert few.answer == "3" and "no room" not in few.output
    for text in (many.output, many.answer):
        assert 0 < int(re.match(r"There is no room for at least (\d+) more sure", text)[1]) <= 36 - 16
    assert re.search(r"may be wrong\. \d+$", many.answer)


def test_it_sees_up_to_16_bouts_and_miscounts_no_more_than_its_card_says(shipped):
    question, counts = "Count the bouts of jogging.", np.arange(1, 17)
    problems = [runs_in_stillness(shipped, count, question, 900) for count in counts]
    bridge = shipped.model.bridge
    seen = bridge.events([*map(bridge.candidates, problems)], [question] * len(counts))
    assert [(events.chances > 0.5).sum() for events in seen] == [*counts]
    errors = np.abs([int(output.split()[-1]) for output in shipped(problems)] - counts)
    assert np.count_nonzero(errors) <= 3 and errors.max() <= 2


def test_the_scanner_counts_more_bouts_than_a_benchmark_holds():
    model, counts = tsh.load_model("scanner"), [1, 7, 12]
    signals = (runs_in_stillness(model, count, "", 900).signal for count in counts)
    replies = [tsh.ask(model, signal, "Count the bouts of jogging.", rate=100) for signal in signals]
    assert [int(reply.answer.strip(".")) for reply in replies] == counts


def test_faint_events_without_room_are_sure_in_a_short_window_and_not_in_a_day(shipped):
    spans, bridge = np.arange(40).reshape(20, 2) * 500, shipped.model.bridge
    faint = Candidates(spans, np.full(20, 11.0), np.zeros((20, 9)), np.zeros((20, 3, 10)), 40_000)
    doubted = np.zeros(20), np.zeros((20, 9)), np.zeros((20, 10))
    assert [bridge._likeliest(own, *doubted).left_out for own in (faint, faint._replace(n=8_640_000))] == [4, 0]


def test_no_wrong_answer_is_taught_when_a_needle_was_missed(day):
    sample = next(sample for sample in day if sample.task == "localization" and sample.answer != "None.")
    events = true_events(sample)
    with pytest.raises(Ambiguous):
        reply_for(sample, events._replace(spans=events.spans[:0]))


@given(st.integers(0, 2**32))
def test_being_fainter_than_every_false_alarm_does_not_give_a_needle_away(day, seed):
    sample, odds = day[day.rows_of("train").id.iloc[0]], np.r_[0.1, np.linspace(0, 8, 40)]
    own = Candidates(np.arange(82).reshape(41, 2), odds, np.zeros((41, 9)), np.zeros((41, 3, 10)), 100)
    labels = np.array([[1, 1]] + [[-100, -100]] * 40)
    lesson = Lesson(sample, sample.definition, [], own, labels).as_of_strangers(Random(seed))
    real, odds = lesson.labels[:, 0] >= 0, lesson.candidates.odds
    assert (odds[real] > odds[~real].min() - 0.5).all()


def test_an_answer_does_not_depend_on_its_batch_and_a_still_window_has_no_event(shipped):
    problems = [runs_in_stillness(shipped, count, "Count the bouts of jogging.", 100) for count in (0, 4, 1)]
    problems[0] = replace(problems[0], signal=np.tile(problems[0].signal[:1], (10_000, 1)))
    together = shipped(problems)
    assert together == [shipped([problem])[0] for problem in problems]
    assert [output[-1] for output in together] == ["0", "4", "1"]


@pytest.mark.slow
def test_a_pointer_is_written_out_in_a_day(shipped):
    problem = runs_in_stillness(shipped, 1, "When did the jogging bout occur?", 86_400)
    gold = Clock.starting(problem.start, 100).span(4_320_000, 4_320_600)
    assert tsh.score("localization", gold, shipped([problem])[0]).iou > 0.7


@pytest.mark.parametrize("pretrained", [False, slow(True)])
def test_it_trains_on_another_cohort_and_loads(day, tmp_path, pretrained):
    config = tsh.model_config("event-reader", "smoke", **BRIEF).changed(training={"samples": 1000})
    if pretrained:
        shape = {"model_type": "llama", "vocab_size": 2000, "hidden_size": 32, "intermediate_size": 32}
        random_backbone(shape | {"num_hidden_layers": 1, "num_attention_heads": 2}).save_pretrained(tmp_path / "lm")
        tokenizer_for(day).save_pretrained(tmp_path / "lm")
        config = config.changed(backbone=str(tmp_path / "lm"), tuning="frozen", training={"optimizer": "adamw"})
    trained = tsh.train(config, day, tmp_path / "model")
    problems = [day[sample_id].problem for sample_id in day.rows_of("test").id[::20]]
    assert tsh.load_model(tmp_path / "model")(problems) == trained(problems)
    # Of these words, the first is in a paraphrase, the second in a training wording, and the last in one held out.
    assert pretrained or {"interrupt", "encloses", "breaks"} & {*trained.record["vocabulary"]} == {
        "interrupt",
        "encloses",
    }
    assert {count for _, _, count in trained.record["cells"]} == {4}  # with those of the paper's preset
    assert trained.record["samples"] == 2 * 10 * 2 * 3 + 2  # and a crowded one of two tasks
    assert len(tsh.evaluate(trained, day, "val", out=tmp_path / "said.jsonl")) == 20


@pytest.mark.slow
def test_it_learns_a_task_whose_answer_is_no_event(slow_cohort, tmp_path):
    def first_half(scene, query):
        return tsh.Answer(span=(0, scene.n // 2))

    usual = BY_NAME["localization"]
    task = Task("half", "span", ["When is the first half, with {activity}?"], usual.place, first_half)
    bench = tsh.generate(slow_cohort, [100], [task], {"train": 2, "val": 1}, difficulty={"duration_seconds": (3, 10)})
    assert bench[0].answer in reply_for(bench[0], true_events(bench[0]))
    assert tsh.train(tsh.model_config("event-reader", "smoke", **BRIEF), bench, tmp_path).status == "ok"


def test_what_it_cannot_learn_from_is_refused(day, bench, tmp_path):
    config = tsh.model_config("event-reader", "smoke", **BRIEF)
    refused = {
        "duration_seconds": (config, bench),
        "encoder.events is 2": (config.changed(encoder={"events": 2}), day),
        "init must be a scanner of the same people": (config.changed(training={"init": str(WEIGHTS / "scanner")}), day),
    }
    for index, (cause, arguments) in enumerate(refused.items()):
        with pytest.raises(tsh.InputError, match=cause):
            tsh.train(*arguments, tmp_path / str(index))
