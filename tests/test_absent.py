"""Questions about what is not there, and the control that asks them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tsh
from tests import naive
from tsh.analysis.audit import audit, audit_results
from tsh.tasks import PRESUMING

ABSENT = {"absent": 0.25}
NOTHING = ["None.", "0."]


@pytest.fixture(scope="module", params=["paper", "hardened"])
def lacking(request, cohort):
    return tsh.generate(
        cohort, [10], sizes={"train": 40, "val": 4, "test": 40}, preset=request.param, difficulty=ABSENT
    )


def needles_of(sample):
    return [segment for segment in sample.timeline if segment.inserted]


def test_a_second_solver_gives_every_gold_answer(lacking, cohort):
    for sample in lacking:
        assert sample.answer.lower() == naive.solve(sample, cohort.regimes).lower() + "."
        assert tsh.score(sample.task, sample.answer, sample.rationale, cohort.activities).correct
    assert tsh.evaluate(tsh.solver(lacking), lacking).correct.all()


def test_the_share_is_exact_and_only_in_its_tasks(lacking):
    tests = lacking.rows_of("test")
    shares = tests.answer.isin(NOTHING).groupby(tests.task).mean()
    assert shares.to_dict() == {task: 0.25 * (task in PRESUMING) for task in tsh.TASKS}
    assert {*tests[tests.task == "counting"].answer} == {f"{count}." for count in range(6)}
    empty = [sample for sample in map(lacking.__getitem__, tests.id) if not needles_of(sample)]
    assert [(sample.task, sample.answer) for sample in empty] == [("existence", "No.")] * 5


def test_nought_gives_the_released_samples_and_ids(cohort):
    usual, given = (tsh.generate(cohort, [10], sizes={"test": 3}, difficulty=d) for d in (None, {"absent": 0}))
    assert usual._rows.equals(given._rows) and usual.settings == given.settings


@pytest.mark.parametrize("task", PRESUMING)
def test_neither_the_needles_nor_the_prompt_tell_it(cohort, task):
    few, many = (tsh.generate(cohort, [10], [task], {"test": 20}, difficulty={"absent": a}) for a in (0.1, 0.9))
    assert [sample.recipe for sample in few] == [sample.recipe for sample in many]
    assert sum(a.answer != b.answer for a, b in zip(few, many, strict=True)) >= 16
    assert all("does not occur at all, answer" in sample.problem.prompt for sample in few)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"difficulty": {"absent": 1}}, "share of the samples"),
        ({"difficulty": {"ordering": ABSENT}}, "Unknown difficulty setting 'absent'"),
        ({"difficulty": ABSENT, "preset": "natural"}, "natural windows"),
    ],
)
def test_a_setting_without_effect_is_refused(cohort, options, cause):
    with pytest.raises(tsh.InputError, match=cause):
        tsh.generate(cohort, [10], sizes={"test": 1}, **options)


def test_an_activity_called_none_is_refused():
    labels = pd.DataFrame([(p, 20 * i, 20 * i + 20, a) for p in "abc" for i, a in enumerate(["none", "x", "y", "z"])])
    labels.columns = ["recording", "start", "stop", "activity"]
    cohort = tsh.make_cohort({person: np.zeros(800) for person in "abc"}, labels, rate=10)
    assert tsh.evaluate(
        tsh.solver(bench := tsh.generate(cohort, [10], ["antecedent"], {"test": 20})), bench
    ).correct.all()
    with pytest.raises(tsh.InputError, match="'none' cannot be told apart"):
        tsh.generate(cohort, [10], ["antecedent"], {"test": 1}, difficulty=ABSENT)


SAY_NOTHING = [
    "None",
    "Answer: **None.**",
    "It does not occur.",
    "There is no such bout.",
    "Answer: it doesn't occur in this recording",
    "Walking never happens here.",
    "Answer: There is no walking in this window.",
    "I looked at every stretch.\n\nAnswer: None. The wearer is sitting throughout.",
    "Answer: none, because walking is absent",
    '{"answer": "None"}',
]
SAY_MORE_OR_LESS = [
    "",
    "Answer: None or sitting",
    "Answer: probably none",
    "None of the data came through.",
    "I cannot tell. None?",
    "There is no walking in the first half.",
    "Answer: sitting",
    "Answer: from 1:00:00 PM to 1:00:05 PM",
    "It does not occur at first, but later",
    "Answer: not none",
    "There is no bicycling. Walking occurs from 1:00:00 PM to 1:00:05 PM.",
    "Answer: It starts at 1:00:05 PM, with no bicycling.",
    "Answer: There are several bouts of walking, and no bicycling.",
]


@pytest.mark.parametrize("task", ["localization", "state_query", "counting"])
def test_the_scorer_reads_nothing_as_a_person_would(task):
    gold = "0." if task == "counting" else "None."
    assert [output for output in SAY_NOTHING if not tsh.score(task, gold, output).correct] == []
    assert [output for output in SAY_MORE_OR_LESS if tsh.score(task, gold, output).correct] == []


def test_nothing_is_never_right_where_there_is_something():
    golds = {"localization": "From 01:00:00:000 PM to 01:00:05:000 PM.", "state_query": "Sitting.", "counting": "1."}
    for task, gold in golds.items():
        assert not any(tsh.score(task, gold, output).correct for output in SAY_NOTHING)
        assert tsh.score(task, gold, f"Answer: {gold} There is no such bout elsewhere.").correct
        assert tsh.score(task, gold, f"There is no bicycling. It is {gold}").correct


def test_the_baselines_can_answer_nothing(lacking):
    for model in tsh.chance(lacking), tsh.blind(lacking):
        said = tsh.evaluate(model, lacking)
        assert said[said.answer == "None."].correct.any() and said.parsed.all()


def test_swapped_changes_the_activity_alone(lacking):
    asked = {}

    def listen(problems):
        asked.update({problem.id: problem for problem in problems})
        return [""] * len(problems)

    assert {*tsh.evaluate(tsh.swapped(listen, lacking), lacking).task} == {*PRESUMING}
    for sample in map(lacking.__getitem__, asked):
        problem = asked[sample.id]
        task, query = lacking.asked(problem)
        assert query["activity"] not in {segment.activity for segment in sample.timeline}
        assert problem.question == sample.question.replace(sample.query["activity"], query["activity"])
        assert task.name == sample.task and (problem.signal == sample.signal).all()


def test_swapped_lowers_a_model_that_listens_and_no_other(lacking):
    solver = tsh.solver(lacking)
    assert tsh.evaluate(tsh.swapped(solver, lacking), lacking).correct.mean() == 0.25

    def deaf(problems):
        return solver([replace(problem, question=lacking[problem.id].question) for problem in problems])

    assert tsh.evaluate(tsh.swapped(deaf, lacking), lacking).correct.all()


def test_they_survive_saving_and_export(lacking, tmp_path):
    lacking.save(tmp_path / "saved")
    lacking.export(tmp_path / "export", rationales=True)
    for name in "saved", "export":
        again = tsh.load_benchmark(tmp_path / name)
        assert again.misfits.empty and tsh.evaluate(tsh.solver(again), again).correct.all()
        assert all(again[sample.id].problem.prompt == sample.problem.prompt for sample in lacking)


@pytest.mark.slow
def test_on_day_1_no_view_without_signal_or_positions_gains_three_points(real_data):
    cohort = tsh.load_cohort("selfback", real_data / "selfback.zip")
    bench = tsh.suite("day-1", cohort, {"train": 500}, contexts=[100, 900])
    gains = audit_results(audit(bench)).query("task == 'mean'").groupby("view").gain.max()
    assert gains[["question", "background", "count"]].max() <= 0.03 < gains["positions"]
