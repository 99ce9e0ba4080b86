"""The scorer credits the gold answer however it is dressed, and nothing that only holds it."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsh
from tsh.answers.clock import DAY_MS, Clock, write_time
from tsh.benchmark.evaluate import ACTIVITIES
from tsh.data import selfback

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# {x} is the answer, and {y} another of its kind.
DRESSED = [
    "{x}",
    "**{x}**",
    "`{x}`.",
    '"{x}"',
    "{x} ✅",
    "- {x}",
    "$\\boxed{{{x}}}$",
]
REASONS = [
    "",
    " because the walking signal has 2 peaks, not 7, and no drift.",
    ", since the walking bout at 01:00:00 PM is probably one of 12.",
    ". The walking signal has 17 peaks and no drift.",
    ". The flat part is probably noise.",
    " (the walking signal has 17 peaks)",
    " — the walking signal has 17 peaks.",
    " - flat signal around the 17 walking peaks",
    ": the walking signal has 17 peaks.",
    "; the walking signal has 17 peaks.",
    ", with 17 peaks of walking in the middle.",
    ", as the 17 walking peaks show.",
    "\n1. The walking peaks are even.\n2. No drift.\n3. Not periodic.",
    ":\n\n1) early peaks\n2) late walking peaks",
    "\n\n- Mean: 0.3\n- Like walking: no",
    "\nConfidence: 90%",
    "\n\nLet me know if you need more than these 17 peaks!",
]
WITHHELD = [
    "not {x}",
    "It is definitely not {x}.",
    "It can't be {x}.",
    "I don't think it is {x}.",
    "{x} or {y}",
    "either {y} or {x}",
    "{x} / {y}",
    "{x} (or {y})",
    "{x}, or something else",
    "{x}, or {y} because the peaks are faint",
    "{x}\n{y}",
    "{x}. It could be {y}.",
    "{x}?",
    "{x}?\n\nThe peaks are faint.",
    "maybe {x}",
    "{x} (unlikely)",
    "{x}. Wait, that is wrong.",
    "{x}\n\nScratch that.",
    "{x}. Actually, {y}.",
    "{x} is wrong.",
    "{x} is not the answer.",
    "I can't tell whether it is {x}.",
    "{x}. I cannot see the data.",
    "{x}, I can't open the attachment.",
]
EXCLUDED = [
    "everything except {x}",
    "anything but {x}",
    "all but {x}",
    "anything other than {x}",
    "Everything apart from **{x}**",
    "neither {x} nor {y}",
    "{y}, not {x}",
    "{y} rather than {x}",
    "We can rule out {x}.",
    "{x} can be ruled out.",
]
PARTS = {
    "counting": [
        *("twenty-{w}", "Thirty {w}", "one hundred and {w}", "a hundred {w}", "{w} hundred", "{w} hundred and {w}"),
        *("{n} thousand", "{w} dozen", "{w} and a half", "{w} thirds", "{w} point {w}", "half of {n}", "minus {w}"),
        *("{n},00{n}", "{n}/{n}", "{n}.{n}", "{n} + {n}", "{n} x {n}", "It is -{n}.", "{n}+\nThey are faint.", "{n}%"),
        *("There are over {n} bouts.", "nearly {w}", "{n} bouts or more", "{n} at least", "{n} per minute", "{w}-ish"),
        *("{n} bouts, and some more", "{n} so far", "no more than {n}", "Step {n}: load the table.", "Bout {n}"),
        *("There are {n} bouts. Then there is another.\nSo 12.", "{n} bouts. Another 12 come late.", "{n} days"),
    ],
    "state_query": [
        *("non-{x}", "{x}: no", "no {x}", "There is no sign of {x}.", "It does not look like {x}.", "similar to {x}"),
        *("{x} and reading", "reading, then {x} and eating", "{x} vs. reading", "{x}: 20%\n{y}: 80%"),
    ],
    "localization": [
        *("at {a} or at {b}", "{a} or {b}", "at {a} and at {b}", "{a} and {b}", "at {a}, and again at {b}", "{a}/{b}"),
        *("{a}, not {b}", "before {a} and after {b}", "outside {a} to {b}", "It is not between {a} and {b}."),
        *("One peak is at {a}. Another is at {b}.", "It starts at {a} or starts at {b}.", "until {a}, and from {b}"),
        *("One bout starts at {a}, and another starts at {b}.", "at {a}, at {b}"),
    ],
}
RANGES = [
    *("{a} to {b}", "{a} - {b}", "{a}–{b}", "{a} — {b}", "{a} → {b}", "[{a}, {b}]", "between {a} and {b}"),
    *("{a} until {b}", "Start: {a}\nEnd: {b}", "- Start: {a}\n- End: {b}", "It begins at {a} and ends at {b}."),
    *("It starts at {a} and lasts until {b}.", "The longest period without walking is from {a} to {b}."),
    *("The person was not walking from {a} to {b}.", "from around {a} to about {b}", "onset {a}, offset {b}"),
]
REFUSALS = [
    "No recording was included with your message.",
    "No plot is visible to me. Please attach it.",
    "No accelerometer values came through.",
    "No walking data was provided.",
    "No, I can't access files.",
    "No, I don't have the recording.",
    "No, there is not enough information.",
    "No problem! Send it over.",
    "No one can say.",
    "None of the values loaded.",
    "Never mind.",
    "Yes, please upload the file.",
    "True labels are needed for that.",
    "False alarms are common in such tasks.",
    "One moment while I load the data.",
    "Give me one more try.",
    "One of the bouts is hard to see.",
    "Once you send the values, I will count.",
    "One would have to look at the signal.",
    "I am unable to determine whether the person was sitting.",
    "The file is empty, so I see 0 rows.",
]


@st.composite
def answers(draw, tasks=("existence", *PARTS)):
    """A task, its gold answer, and the fields of the templates."""
    task = draw(st.sampled_from(tasks))
    if task == "existence":
        x, y = draw(st.permutations(["Yes", "No"]))
        return task, x, {"x": x, "y": y}
    if task == "counting":
        n = draw(st.integers(1, 6))
        return task, str(n), {"x": draw(st.sampled_from([n, WORDS[n]])), "y": n + 1, "n": n, "w": WORDS[n]}
    if task == "state_query":
        x, y, *_ = draw(st.permutations([name for name in ACTIVITIES if name != "walking"]))
        return task, x, {"x": x, "y": y}
    start = draw(st.integers(0, DAY_MS))
    a, b, c, d = (write_time(start + 4000 * step) for step in range(4))
    return task, f"From {a} to {b}.", {"x": f"from {a} to {b}", "y": f"from {c} to {d}", "a": a, "b": b}


def credited(case, templates, marker):
    task, gold, fields = case
    return [template for template in templates if tsh.score(task, gold, marker + template.format(**fields)).correct]


markers = st.sampled_from(["", "Answer: ", "I looked at 9 peaks.\n\n**Final answer:**\n", "The answer is "])


@given(answers(), markers, st.sampled_from(DRESSED))
def test_decoration_and_reasons_cost_no_right_answer(case, marker, dressed):
    templates = [dressed.removesuffix(".") + reason for reason in REASONS]
    assert credited(case, templates, marker) == templates


@given(answers(), markers)
def test_an_answer_that_is_denied_doubted_or_rivalled_is_not_credited(case, marker):
    assert credited(case, WITHHELD + EXCLUDED, marker) == []


@given(answers(tuple(PARTS)), markers)
def test_a_part_of_what_was_said_is_not_credited(case, marker):
    assert credited(case, PARTS[case[0]], marker) == []


@given(answers(["localization"]), markers)
def test_two_times_that_are_joined_are_a_range(case, marker):
    assert credited(case, RANGES, marker) == RANGES


@given(st.integers(1, 9), markers, st.sampled_from(["{}", "{} bouts:", "There are **{}** walking bouts."]), st.data())
def test_a_list_of_the_bouts_does_not_spoil_their_count(count, marker, opening, data):
    item = data.draw(st.sampled_from(["{}. ", "{}) ", "({}) ", "- Bout {}: ", "**{}.** ", "| {} | "]))
    items = "".join(f"\n{item.format(n)}02:1{n}:00 PM to 02:1{n}:05 PM" for n in range(1, count + 1))
    output = marker + opening.format(count) + items
    assert [gold for gold in range(11) if tsh.score("counting", str(gold), output).correct] == [count]


@pytest.mark.parametrize(("output", "count"), [("twenty-one", 21), ("Forty two bouts", 42), ("sixty", 60)])
def test_a_number_in_words_is_read_whole(output, count):
    assert [gold for gold in range(100) if tsh.score("counting", str(gold), output).correct] == [count]


@pytest.mark.parametrize("marker", ["", "Answer: "])
def test_a_refusal_answers_no_question(marker):
    golds = {"existence": "No", "counting": "1", "state_query": "Sitting", "anomaly_detection": "No"}
    assert [(t, r) for t, gold in golds.items() for r in REFUSALS if tsh.score(t, gold, marker + r).parsed] == []


@given(answers(), st.sampled_from(DRESSED + WITHHELD), st.randoms(use_true_random=False))
def test_invisible_characters_change_no_score(case, template, random):
    task, gold, fields = case
    output = "Answer: " + template.format(**fields)
    marked = "".join(letter + random.choice(["", "\u200b", "\u2060", "\xad", "\ufeff"]) for letter in output)
    assert repr(tsh.score(task, gold, marked)) == repr(tsh.score(task, gold, output))


@given(answers(), st.sampled_from([" ", "\n", "\n\n"]), st.integers(0, 60))
def test_an_answer_repeated_until_it_is_cut_off_stands(case, gap, length):
    task, gold, fields = case
    copy = f"Answer: {fields['x']}{gap}"
    assert tsh.score(task, gold, copy * 3 + copy[:length]).correct


def test_the_committed_predictions_keep_their_scores():
    scores = ["parsed", "correct", "lenient", "iou"]
    files = (Path(__file__).parents[1] / "figures/laptop/predictions").glob("*.parquet")
    tables = {file.stem: pd.read_parquet(file) for file in sorted(files)}
    rows = pd.concat(own if "dataset" in own else own.assign(dataset=name) for name, own in tables.items())
    # One row for each shape of answer, as most differ only in their reasoning and their digits.
    shape = rows.output.str.replace(r"(?is).+answer:", ":", regex=True).str.replace(r"\d", "0", regex=True)
    rows = rows[~rows.assign(output=shape).duplicated(["task", "output", *scores[:3]])]
    others = {"simulated": ACTIVITIES, "natural": ("normal", "ventricular", "supraventricular", "fusion")}

    def rescored(row):
        return vars(tsh.score(row.task, row.answer, row.output, others.get(row.dataset, selfback.ACTIVITIES)))

    again = pd.DataFrame(map(rescored, rows.itertuples()))
    pd.testing.assert_frame_equal(again, rows[scores].reset_index(drop=True), check_dtype=False, check_exact=True)


@given(st.integers(0, 86_399), st.lists(st.integers(0, 86_399), min_size=4, max_size=4, unique=True))
def test_ranges_anywhere_in_a_day_are_right_just_when_they_share_half(began, seconds):
    (a, b), (c, d), clock = sorted(seconds[:2]), sorted(seconds[2:]), Clock(1000 * began, 1)
    iou = (min(b, d) - max(a, c)) / (max(b, d) - min(a, c))
    assert tsh.score("comparison", clock.span(a, b), clock.span(c, d)).correct == (iou >= 0.5)
