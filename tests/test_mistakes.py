"""Why an answer is wrong, and its picture."""

import pytest

import tsh
from tsh.analysis.mistakes import CAUSES, cause_of
from tsh.answers.scoring import range_in
from tsh.excerpts import excerpt


@pytest.fixture(scope="module")
def samples(cohort):
    return tsh.generate(cohort, [100], sizes={"test": 12}, preset="hardened", difficulty={"absent": 0.25})


def first(bench, task, lacking=False):
    return next(s for s in bench if s.task == task and (s.answer in ("None.", "0.", "No.")) == lacking)


def test_a_range_is_judged_by_what_lies_under_it(samples):
    sample = first(samples, "localization")
    span, asked = sample.scene.clock.span, sample.query["activity"]
    own, other = (next(s for s in sample.timeline if s.inserted and (s.activity == asked) == a) for a in (True, False))
    outputs = {
        "missed": "It does not occur.",
        "misnamed": span(other.start, other.stop),
        "imagined": span(0, 20),
        "misplaced": span(own.start, own.start + 20),
        "unreadable": "Yes.",
    }
    assert [cause_of(sample, output) for output in outputs.values()] == [*outputs] == [*CAUSES]


def test_counts_verdicts_and_names(samples):
    state = first(samples, "state_query")
    present = {segment.activity for segment in state.timeline}
    elsewhere = min(present - {state.answer[:-1].lower(), None})
    cases = [
        (first(samples, "counting"), "0", "missed"),
        (first(samples, "counting"), "9", "imagined"),
        (first(samples, "counting", True), "1", "imagined"),
        (first(samples, "existence"), "No", "missed"),
        (first(samples, "existence", True), "Yes", "imagined"),
        (first(samples, "antecedent", True), "walking", "imagined"),
        (state, elsewhere, "misplaced"),
        (state, min({*state.cohort.activities} - present), "misnamed"),
    ]
    assert [cause_of(sample, output) for sample, output, _ in cases] == [cause for *_, cause in cases]


def test_every_wrong_guess_has_a_cause(samples):
    wrong = tsh.evaluate(tsh.chance(samples), samples).query("not correct")
    assert {cause_of(samples[r.id], r.output) for r in wrong.itertuples()} == CAUSES.keys() - {"unreadable"}


def test_a_needle_in_a_day_gets_a_close_up_and_so_does_a_wrong_answer(slow_cohort):
    seconds = {"duration_seconds": (3, 10)}
    (sample,) = tsh.generate(slow_cohort, [86_400], ["localization"], {"test": 1}, difficulty=seconds)
    clock, n = sample.scene.clock, sample.scene.n
    assert range_in(clock.span(n - 100, n), clock, n, ()) == (n - 100, n)
    shown = excerpt(sample, f"Answer: {clock.span(400, 500)}")
    assert shown["said_span"] == [20, 25] and len(shown["close_ups"]) == 2
    for start, stop in shown["span"], shown["said_span"]:
        assert any(part["start"] < start < stop < part["stop"] < start + 60 for part in shown["close_ups"])
    figure = sample.plot(output="Answer: $x$ None")
    title = figure.axes[0].child_axes[0].get_title("left")
    assert len(figure.axes) == 2 and f"Gold: {sample.answer}" in title and "Model: $x$ None" in title


def test_a_table_of_outputs_is_no_output(samples):
    with pytest.raises(tsh.InputError, match="one text"):
        samples[0].plot(output=samples.table.answer)
