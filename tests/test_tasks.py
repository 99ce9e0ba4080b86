"""The design's rules, on samples from cohorts of long bouts at 100 Hz and 20 Hz, and of short ones."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsh
from tests import naive
from tsh.haystack.timeline import run_at
from tsh.tasks import BY_NAME
from tsh.tasks.questions import read_question

NEEDLE_PERCENT = dict(
    zip(tsh.TASKS, zip([2, 2, 2, 2, 1, 2, 2, 2, 3, 3], [10, 10, 8, 10, 5, 8, 8, 6, 15, 15], strict=True), strict=True)
)
NEEDLE_COUNT = dict(
    zip(tsh.TASKS, zip([2, 2, 1, 2, 1, 2, 2, 2, 1, 1], [4, 4, 5, 2, 1, 2, 4, 4, 4, 4], strict=True), strict=True)
)


@pytest.fixture(scope="module", params=["cohort", "slow_cohort", "short_bouts"])
def any_cohort(request):
    return request.getfixturevalue(request.param)


def needles_of(sample):
    return [segment for segment in sample.timeline if segment.inserted]


def check_gold(sample, cohort):
    assert sample.answer.lower() == naive.solve(sample, cohort.regimes).lower() + "."
    assert tsh.score(sample.task, sample.answer, sample.rationale, cohort.activities).correct
    assert read_question(sample.question, cohort.activities) == (BY_NAME[sample.task], sample.query)


def check_layout(sample, cohort):
    n, needles = round(sample.context_seconds * cohort.rate), needles_of(sample)
    edges = [0, *(edge for segment in sample.timeline for edge in (segment.start, segment.stop)), n]
    assert edges[::2] == edges[1::2] and all(s.start < s.stop for s in sample.timeline)
    assert sample.signal.shape == (n, 3) and sample.signal.dtype == "float32"
    least, most = NEEDLE_PERCENT[sample.task]
    assert all(least * n <= 100 * (s.stop - s.start) <= most * n for s in needles)
    assert NEEDLE_COUNT[sample.task][0] <= len(needles) <= NEEDLE_COUNT[sample.task][1]
    spacing = max(1, min(2 * n // 100, 100))
    assert needles[0].start >= spacing and needles[-1].stop <= n - spacing
    gaps = [after.start - before.stop for before, after in pairwise(needles)]
    assert gaps == [10] if sample.task == "antecedent" else all(gap >= spacing for gap in gaps)
    if sample.task == "comparison":
        wanted = sample.query["polarity"] == "with"
        periods = naive.runs([(label == sample.query["activity"]) == wanted for label in naive.labels_of(sample)])
        lengths = sorted((stop - start for start, stop in periods), reverse=sample.query["extremum"] == "longest")
        assert 100 * abs(lengths[0] - lengths[1]) >= 2 * n


def check_background(sample, cohort):
    assert set(sample.participants) <= set(cohort.splits[sample.split])
    labels = []
    for start, stop in sample.recipe.background:
        runs = [run for run in cohort._runs if run.start < stop and start < run.stop]
        assert len({run.recording for run in runs}) == 1
        labels += [run.activity for run in runs for _ in range(max(start, run.start), min(stop, run.stop))]
    for _, pieces in sample.recipe.needles:
        assert all(stop <= run_at(cohort, start).stop for start, stop in pieces)
        assert len({run_at(cohort, start).activity for start, _ in pieces}) == 1
    assert labels.count(None) <= 0.4 * len(labels)
    assert not set(labels) & {*sample.query.values(), *(needle.activity for needle in needles_of(sample))}
    if sample.task.startswith("anomaly"):
        assert any(set(labels) <= set(members) for members in cohort.regimes.values())
    if sample.task == "state_query":
        assert 2 <= len(set(labels) - {None}) <= 5
        at = needles_of(sample)[0].start
        (state,) = [run for run in naive.runs([label == labels[at] for label in labels]) if run[0] <= at < run[1]]
        assert 5 * (state[1] - state[0]) >= len(labels)


@settings(max_examples=12)
@given(seed=st.integers(0, 1000), context=st.sampled_from([2.56, 10, 100]) | st.floats(3, 200))
def test_every_sample_keeps_the_rules(any_cohort, seed, context):
    bench = tsh.generate(any_cohort, [context], sizes={"train": 2, "val": 1, "test": 2}, seed=seed)
    assert bench.infeasible.empty and len(bench) == 50
    for sample in bench:
        check_gold(sample, any_cohort)
        check_layout(sample, any_cohort)
        check_background(sample, any_cohort)


@pytest.mark.parametrize("position", ["beginning", "middle", "end"])
def test_difficulty_axes_apply_and_answers_stay_right(cohort, position):
    difficulty = {
        "position": position,
        "duration": [0.005, 0.02],
        "distractors": 2,
        "gap": 0.01,
        "gap_cap": 1000,
        "comparison": {"lead": 0.004},
        "counting": {"bouts": 6},
        "multi_hop": {"hops": [4], "opposite": 1},
        "antecedent": {"adjacency": 0},
    }
    bench = tsh.generate(cohort, [150], sizes={"train": 8}, difficulty=difficulty)
    assert bench.infeasible.empty
    third = ["beginning", "middle", "end"].index(position)
    for sample in bench:
        check_gold(sample, cohort)
        needles = needles_of(sample)
        assert all(75 <= s.stop - s.start <= 300 for s in needles)
        assert third * 5000 <= needles[0].start and needles[-1].stop <= (third + 1) * 5000
        gaps = sorted(after.start - before.stop for before, after in pairwise(needles))
        assert gaps[0] == 0 if sample.task == "antecedent" else gaps[0] >= 150
        assert len(needles) == {"counting": 8, "multi_hop": 8, "ordering": 4}.get(sample.task, len(needles))


@pytest.fixture(scope="module")
def many(cohort):
    samples = list(tsh.generate(cohort, [10], sizes={"train": 600}))
    return lambda task: [sample for sample in samples if sample.task == task]


@pytest.mark.parametrize("task", ["existence", "ordering", "anomaly_detection", "anomaly_localization"])
def test_verdicts_are_balanced_but_not_by_index(many, task):
    verdicts = [sample.answer == "No." for sample in many(task)]
    assert sum(verdicts) == 300 and sum(verdicts[:150]) == 75
    assert 120 < sum(verdicts[::2]) < 180


def test_counts_hops_and_variants_have_table_10s_shares(many):
    assert Counter(sample.answer for sample in many("counting")) == {f"{count}.": 120 for count in range(1, 6)}
    assert Counter(sample.query["k"] for sample in many("multi_hop")) == {1: 240, 2: 240, 3: 120}
    assert set(Counter((s.query["extremum"], s.query["polarity"]) for s in many("comparison")).values()) == {150}


def test_existences_needles_do_not_tell_its_verdict(cohort):
    from random import Random

    from tsh.haystack.draw import Draw
    from tsh.haystack.pool import Pool

    task, pool = BY_NAME["existence"], Pool(cohort, "train")
    for seed in range(20):
        yes, no = (task.place(Draw(Random(seed), pool, 1000, task.difficulty), verdict) for verdict in (True, False))
        assert yes[:2] == no[:2] and yes[2] != no[2]


@pytest.mark.parametrize("task", ["ordering", "antecedent"])
def test_first_needles_are_not_kept_to_the_start(many, task):
    assert max(needles_of(sample)[0].start for sample in many(task)) > 750


@pytest.mark.parametrize("task", tsh.TASKS)
def test_each_task_uses_twenty_wordings(many, task):
    assert len(set(BY_NAME[task].wordings)) == 20
    used = {next(i for i in range(20) if BY_NAME[task].ask(i, s.query) == s.question) for s in many(task)}
    assert len(used) == 20


def test_solvers_need_no_inserted_flag(bench):
    for sample in bench:
        task, scene = BY_NAME[sample.task], sample.scene
        bare = scene._replace(timeline=[segment._replace(inserted=False) for segment in scene.timeline])
        assert task.solve(bare, sample.query) == task.solve(scene, sample.query)


def test_without_regimes_only_the_anomaly_tasks_are_infeasible(cohort):
    bench = tsh.generate(replace(cohort, regimes={}), [10], sizes={"test": 5})
    assert list(bench.infeasible.task) == ["anomaly_detection", "anomaly_localization"]
