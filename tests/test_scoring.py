import json
from math import isnan
from time import process_time
from timeit import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsh
from tsh.answers.clock import DAY_MS, write_time

RANGE = "From 02:09:52:000 PM to 02:10:02:000 PM."
MIDNIGHT = "From 11:59:58:000 PM to 12:00:02:000 AM."
ANOMALY = "Yes, there is anomalous sitting activity in the active background."
ANOMALY_RANGE = "Yes, there is anomalous sitting activity from 02:09:52:000 PM to 02:10:02:000 PM."
# (task, gold): outputs that are right, that are wrong, and that are not parsed
CASES = {
    ("existence", "Yes."): (
        [
            "yes",
            "**Answer:** YES",
            "No sign at first. Answer: no. Final **answer**: Yes",
            "Yes, but no sports.",
            "True",
        ],
        ["No", "There is no walking.", "No, there is not."],
        ["", "Answer:", "yes or no", "Yes/No", "Maybe yes", "No idea", "Yesterday", "Nothing I know of", "Yes?"],
    ),
    ("counting", "3."): (
        ["3", "Answer: three bouts", "`3.0`", "3 bouts of 5 seconds", "Three (3)", "3, the last at 02:10:00 PM"],
        ["13", "none", "twice", "3.5", "twenty-three"],
        ["3 or 4", "2-3", "at least 3", "-3", "many", "three hundred", "not 3"],
    ),
    ("state_query", "Household-chores."): (
        [
            "household chores",
            "_Household_Chores_",
            "It was household-chores, not sitting.",
            "The household chores background",
        ],
        ["Sitting."],
        ["sitting or household-chores", "chores", "not household-chores", "probably household chores", "sleepy"],
    ),
    ("antecedent", "Sports."): (["The bout before bicycling was sports."], ["walking"], ["sports, walking, sleep"]),
    ("localization", RANGE): (
        [
            "2:09:52.000 p.m. - 2:10:02.000 p.m.",
            "14:09:52-14:10:02",
            "02:09:52:000 to 02:10:02:000",
            "between **2:09:52** and **2:10:02 pm**",
            "2:09:57 to 2:10:02",
            "2:09:56.9 PM to 2:10:02 PM (5.1 s)",
        ],
        ["2:09:57.001 to 2:10:02", "2:09:52 AM to 2:10:02 AM", "2:10:02 to 2:09:52", "1:00 to 3:00"],
        ["2:09:52 PM", "2:09:52 to 2:10:02 or 2:11:00 to 2:11:05", "2:09:52 to 2:70:02", "soon"],
    ),
    ("multi_hop", MIDNIGHT): (
        ["23:59:58 to 00:00:02", "11:59:59 to 12:00:02", "12:00:00 AM to 12:00:02 AM"],
        ["11:59:58 AM to 12:00:02 PM"],
        [],
    ),
    ("anomaly_detection", ANOMALY): (
        ["Yes: sitting", "There is anomalous sitting.", "Yes, sitting in the walking background"],
        ["No.", "Yes", "Yes, sleep."],
        ["Yes, sitting or sleep", "sitting"],
    ),
    ("anomaly_localization", "No."): (
        ["no", "No anomaly: all is sitting and sleep.", "There is no anomaly"],
        [ANOMALY_RANGE],
        [],
    ),
    ("anomaly_localization", ANOMALY_RANGE): (["yes, sitting, 14:09:53 to 14:10:02"], ["Yes, sitting", "No"], []),
}


@pytest.mark.parametrize(("task", "gold"), CASES)
def test_answers_are_read_as_a_person_would(task, gold):
    right, wrong, unparsed = CASES[task, gold]
    expected = dict.fromkeys([gold, *right], (True, True)) | dict.fromkeys(wrong, (True, False))
    expected |= dict.fromkeys(unparsed, (False, False))
    scores = {output: tsh.score(task, gold, output) for output in expected}
    assert {output: (score.parsed, score.correct) for output, score in scores.items()} == expected


@pytest.mark.parametrize(
    ("task", "gold", "output", "correct"),
    [
        ("existence", "Yes.", "There is absolutely no walking.", False),
        ("existence", "Yes.", "There is nothing resembling walking.", False),
        ("existence", "Yes.", "It does appear that walking is absent.", False),
        ("existence", "Yes.", "Answer:\n\n**Yes**\n\nAny other questions?", True),
        ("existence", "Yes.", "Answer:\n\nMaybe yes", False),
        ("counting", "3.", "3 sections", True),
        ("counting", "3.", "3 bouts of 0.5 s", True),
        ("counting", "3.", "They last 3.5 seconds.", False),
        ("counting", "3.", "3 bouts, one after another", True),
        ("counting", "1.", "A single bout", True),
        ("state_query", "Sitting.", "The person was sitting when walking occurred.", True),
        ("state_query", "Sitting.", "The activity around the walking bout was sitting.", True),
        ("state_query", "Sitting.", "Walking happened during sleep.", False),
        ("antecedent", "Sitting.", "Walking was preceded by sitting.", True),
        ("antecedent", "Walking.", "Walking was preceded by sitting.", False),
        ("localization", RANGE, "start:14:09:52 end:14:10:02", True),
        ("anomaly_detection", ANOMALY, "Yes, sitting in an otherwise walking recording.", True),
        ("anomaly_detection", ANOMALY, "Yes, sitting, which is unlikely in an active regime.", True),
        ("anomaly_detection", "No.", "The recording contains no anomalies.", True),
        ("anomaly_localization", ANOMALY_RANGE, "Sitting, from 2:09:52 to 2:10:02", True),
    ],
)
def test_answers_in_whole_sentences(task, gold, output, correct):
    assert tsh.score(task, gold, output).correct == correct


SPAN = "02:09:52.000 PM to 02:10:02.000 PM"
# (task, gold): outputs that are right, and outputs that hold the gold answer but must not count
CHAT = {
    ("existence", "Yes."): (
        [
            "<think>No peak yet. Answer: no?</think>Yes",
            "[THINK]Flat, so no.[/THINK] Yes.",
            "Yes.<think>Or no.</think>",
            "<|channel|>analysis<|message|>No.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
            "Answer: <Yes>",
            "<b>Yes</b>",
            '{"confidence": 0.2, "answer": true, "reasoning": "Maybe no."}',
            "{'answer': 'yes'}",
            "Did the person walk? Yes. Shall I go on?",
            "Yes\n\nUser: And sleep?\nAssistant: No.",
            "Question: Did the person walk? Answer: Yes",
            "Yes, because the vertical axis swings with a",
            "There is a walking bout near the end.",
            "Answer: Yes\nNote: the last bout might be sports.",
            'End your response with "Answer: <your answer>"\nYes',
        ],
        [
            "<think>Answer: yes. But first",
            "<think>Answer: yes</think>",
            "There is a problem with the request.",
            "Yes, I can help with that. Upload the file.",
            '{"reasoning": "It is periodic, so yes.',
            "There is an error in the walking data.",
            "That isn't true.",
            "I cannot tell whether the answer is yes.",
            "Answer: Yes. I am not sure.",
            "Answer: Yes\nor no.",
            "Answer: Yes\n\nNo.",
            "Answer: Yes.\n\nWait, there is nothing, so no.",
            "Answer: No\n\nQuestion: Any sleep?\nAnswer: Yes",
        ],
    ),
    ("existence", "No."): (
        ["That is not true.", "There is not.", "There are no signs of it.", "No, there is not enough data like it."],
        [
            "No data was provided.",
            "No doubt they walk.",
            "There is no doubt about the walking.",
            "There is not a lot to go on here.",
        ],
    ),
    ("counting", "3."): (
        [
            "Two come early and one late.\n\n3",
            "3\n\nTwo come early and one late.",
            "Answer: 3. Two come early.",
            "Answer: There are 3 bouts.\r\n\r\nThey are 2 apart.",
            "**Final Answer**\n\n\\[ \\boxed{3} \\]",
            "First 2, then 1, so the answer is: three",
            "<reasoning>2 and 1</reasoning>\n<answer>\n3\n</answer> Checked 2 times.",
            "Answer:\n> 3",
            "Answer: <3>",
            "Answer: 3 (two early, one late)",
            '{"answer": 3, "bouts": [[1, 2], [4, 5], [7, 9]]}',
            "3 bouts, on all 3 axes, at 100 Hz",
            "3<|im_end|>\n<|im_start|>user\n4",
            "The person walked 3 times in the recording",
        ],
        [
            "So far I count 3 bouts, and the",
            "The answer is 3, but let me go over the",
            "I count 3 bouts in the first half of the data, where it is periodic, and I now turn to see what follows",
            "If the last burst counts, the answer is 3, else 2.",
            "\\boxed{2} or \\boxed{3}",
            "Answer: 3\n4",
            "Answer: over 3",
            "Answer: 3 (or 4)",
            "Answer: ≥ 3",
            "Answer: $\\geq 3$",
            "Answer: <3",
            "Sorry, I see 3 empty fields.",
            "Question: Are there 3 bouts",
        ],
    ),
    ("counting", "1."): (["Answer: 1."], ["Answer: 1. early walking\n2. late walking"]),
    ("state_query", "Sitting."): (
        ["Walking lies inside. The answer is **sitting**.", '{"activity": "sitting"}', "Sitting instead of sleep"],
        [
            "It wasn't sitting.",
            "Answer: lying/sitting",
            "Answer: sitting, or something like it",
            "Answer:\n- sitting\n- sleep",
            "The answer is not sitting.",
            "I don't think the answer is sitting.",
            "What came before the sitting?",
        ],
    ),
    ("localization", RANGE): (
        [
            "It ends at 2:10:02 PM, having started at 2:09:52 PM.",
            '{"answer": {"end": "14:10:02", "start": "14:09:52"}}',
            "Not 1:00 to 1:05. So \\boxed{14:09:52} to \\boxed{14:10:02}",
            "Answer: \\(14{:}09{:}52\\,\\text{ to }\\,14{:}10{:}02\\)",
            f"Answer: {SPAN}\n\nThe recording starts at 02:09:00 PM.",
        ],
        [f"Answer: {SPAN}\n2:11:00 to 2:11:05", f"Answer: {SPAN}\n\nAlso 2:11:00 to 2:11:05"],
    ),
    ("anomaly_localization", ANOMALY_RANGE): (
        [
            f"Answer: Yes.\nActivity: sitting\nTime: {SPAN}",
            f"Answer: Yes, sitting from {SPAN}.\n\nThe rest is walking.",
            f"Yes, sitting from \\boxed{{{SPAN}}}",
            '{"anomaly": true, "activity": "sitting", "start": "14:09:52", "end": "14:10:02"}',
        ],
        [f"<think>Yes, sitting from {SPAN}."],
    ),
}


@pytest.mark.parametrize(("task", "gold"), CHAT)
def test_answers_as_chat_models_write_them(task, gold):
    right, wrong = CHAT[task, gold]
    assert [output for output in right + wrong if tsh.score(task, gold, output).correct] == right


@given(case=st.sampled_from(list(CASES)), thought=st.text("0123456789:. \nyesno?Answer"))
def test_reasoning_changes_no_score_and_alone_is_no_answer(case, thought):
    for output in (output for outputs in CASES[case] for output in outputs):
        assert tsh.score(*case, f"<think>{thought}</think>{output}").correct == tsh.score(*case, output).correct
        assert not tsh.score(*case, f"<think>{thought}{output}").parsed


def test_the_collected_replies_of_chat_models(real_data):
    cases = [json.loads(line) for line in (real_data.parent / "cases/answers.jsonl").read_text().splitlines()]
    assert [c for c in cases if tsh.score(c["task"], c["gold"], c["output"]).correct != c["correct"]] == []


@pytest.mark.parametrize(
    "piece",
    [
        " ",
        "\n",
        "*",
        "<think>",
        '{"a":',
        "\\boxed{",
        "answer is ",
        "is ",
        "no ",
        "a.\n\n",
        "1. ",
        "1,",
        "not sleep ",
        "2:10 ",
    ],
)
@pytest.mark.parametrize(("task", "gold"), [("anomaly_localization", "No."), ("counting", "3.")])
def test_a_model_that_loops_does_not_hang_the_scorer(task, gold, piece):
    def seconds(length):
        output = f"So {piece * (length // len(piece))}x"
        return min(repeat(lambda: tsh.score(task, gold, output), timer=process_time, number=1, repeat=2))

    assert seconds(20_000) < 30 * seconds(2_000) + 0.02  # linear is 10 times, and quadratic 100


def test_lenient_forgives_only_the_anomalys_activity():
    assert tsh.score("anomaly_detection", ANOMALY, "Yes, walking or sleep").lenient
    assert tsh.score("anomaly_detection", ANOMALY, "Yes").lenient
    assert tsh.score("anomaly_localization", ANOMALY_RANGE, "Yes, sleep, 2:09:52 to 2:10:02").lenient
    assert not tsh.score("anomaly_localization", ANOMALY_RANGE, "Yes, sitting, 2:00:00 to 2:00:10").lenient
    assert not tsh.score("state_query", "Sleep.", "Sitting").lenient


def test_activity_names_are_text_whatever_they_hold():
    names = ["walk", "walk_fast", "unknown", "Café (2)", "no motion", "active", "walk - slow", "background"]
    for name in names:
        for task, gold in ("state_query", f"{name}."), ("anomaly_detection", ANOMALY.replace("sitting", name)):
            assert [n for n in names if tsh.score(task, gold, gold.replace(name, n.upper(), 1), names).correct] == [
                name
            ]
    with pytest.raises(tsh.InputError, match="activities="):
        tsh.score("state_query", "Jogging.", "Jogging.")


@given(origin=st.integers(0, DAY_MS), edges=st.tuples(*[st.integers(0, 7_200_000)] * 4))
def test_iou_is_the_same_at_any_time_of_day(origin, edges):
    (a, b), (c, d) = sorted(edges[:2]), sorted(edges[2:])
    gold, output = (
        f"From {write_time(origin + start)} to {write_time(origin + stop + 1)}" for start, stop in ((a, b), (c, d))
    )
    overlap = max(0, min(b, d) + 1 - max(a, c))
    for written in output, output.replace(" AM", "").replace(" PM", ""):
        assert tsh.score("comparison", gold, written).iou == pytest.approx(overlap / (b - a + d - c + 2 - overlap))


@given(output=st.text() | st.text("0123456789:. apmyesno"), case=st.sampled_from(list(CASES)))
def test_no_output_breaks_the_scorer(output, case):
    score = tsh.score(*case, output)
    assert score.correct <= min(score.lenient, score.parsed) and (isnan(score.iou) or 0 <= score.iou <= 1)
