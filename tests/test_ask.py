"""One question about one signal, and what our models refuse."""

import numpy as np
import pytest

import tsh
from tsh.benchmark.authorship import author_of
from tsh.data.selfback import ACTIVITIES
from tsh.models.shipped import SHIPPED
from tsh.tasks import BY_NAME
from tsh.tasks.questions import read_question

START, COUNT = "2024-05-20 09:00", "How many jogging bouts are there?"
SAME = {
    COUNT: ("counting", {"activity": "jogging"}),
    "how many episodes of Walk Slow were there in the data": ("counting", {"activity": "walk_slow"}),
    "Did I do any jogging?": ("existence", {"activity": "jogging"}),
    "When did the upstairs episode happen?": ("localization", {"activity": "upstairs"}),
    "Did sitting happen after lying?": ("ordering", {"activity": "lying", "other": "sitting"}),
    "What was the SHORTEST stretch without jogging": (
        "comparison",
        {"activity": "jogging", "extremum": "shortest", "polarity": "without"},
    ),
}
UNKNOWN = [
    "What is the capital of France?",
    "Is there swimming in this recording?",
    "Is there {activity} in this recording?",
    "Is there no jogging in this recording?",
    "Isn't there jogging in this recording?",
    "Is there jogging or sitting in this recording?",
    "Is there jogging in this recording? How many jogging bouts occurred?",
    "Did jogging occur before jogging?",
    "How many jogging bouts occurred before noon?",
    "How long was the jogging bout?",
    "jogging",
    "Is there jogging in this recording?" + " " * 600 + "Really?",
]


@pytest.fixture(scope="module", params=SHIPPED)
def model(request):
    return tsh.load_model(request.param)


@pytest.fixture(scope="module")
def signal():
    return np.random.default_rng(0).normal([0, 0, 1], 0.01, (10_000, 3))


@pytest.mark.parametrize("question", SAME)
def test_a_small_change_of_wording_is_understood(question):
    task, query = read_question(question, ACTIVITIES)
    assert (task.name, query) == SAME[question]


def test_every_wording_keeps_its_meaning_in_lower_case_and_without_its_last_mark():
    for task in BY_NAME.values():
        choices = {slot: list(words)[1] for slot, words in task.choices.items()}
        slots = {"activity": "walk_slow", "other": "lying", "anchor": "sitting"}
        for index in range(len(task.wordings)):
            question = task.ask(index, slots | choices)
            assert read_question(question.lower()[:-1], ACTIVITIES) == read_question(question, ACTIVITIES)


@pytest.mark.parametrize("question", UNKNOWN)
def test_a_question_that_it_does_not_know_is_refused_with_wordings_that_work(model, signal, question):
    with pytest.raises(tsh.InputError, match="does not know the question") as refusal:
        tsh.ask(model, signal, question, rate=100)
    nearest = str(refusal.value).partition("it knows: ")[2].partition(" | ")[0]
    read_question(nearest.format(activity="jogging", other="lying", anchor="sitting"), ACTIVITIES)


def test_a_paraphrase_gets_the_answer_of_its_wording(model, signal):
    one, other = (tsh.ask(model, signal, q, rate=100, start=START) for q in (COUNT, "How many jogging bouts occurred?"))
    assert one.output == other.output and one.answer.rstrip(".").isdecimal()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda signal: {"signal": signal.T}, "Transpose"),
        (lambda signal: {"signal": signal[:0]}, "some rows"),
        (lambda signal: {"signal": np.where(np.arange(10_000)[:, None] == 7, np.nan, signal)}, "Row 7 .* not finite"),
        (lambda signal: {"signal": signal[:, :2]}, "This cohort has sensor 1, 2"),
        (lambda signal: {"signal": 9.81 * signal}, "needs g"),
        (lambda signal: {"signal": signal - [0, 0, 1]}, "with gravity"),
        (lambda signal: {"signal": [["a", "b", "c"]]}, "numbers alone"),
        (lambda signal: {"rate": 50}, "100 Hz"),
        (lambda signal: {"rate": None}, "rate=100"),
        (lambda signal: {"start": "breakfast"}, "a start like"),
        (lambda signal: {"question": " "}, "empty"),
    ],
)
def test_a_signal_that_it_cannot_read_is_refused(model, signal, change, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.ask(model, **{"signal": signal, "question": COUNT, "rate": 100} | change(signal))


@pytest.mark.parametrize("start", [START, "2024-05-20 21:00:00+02:00"])
def test_the_plot_shows_the_range_that_the_answer_names(signal, start):
    reply = tsh.ask(lambda _: ["I see. Answer: from 09:00:10 to 09:00:15"], signal, "When?", rate=100, start=start)
    (patch,) = reply.plot().axes[0].patches
    assert reply.answer == "from 09:00:10 to 09:00:15" and (patch.get_x(), patch.get_width()) == (10, 5)


def test_a_sample_brings_its_clock_and_activities(bench):
    sample = bench[bench.table.query("task == 'localization'").id.iloc[0]]
    reply = tsh.ask(tsh.solver(bench), sample, f"when did the {sample.query['activity']} episode happen")
    assert reply.answer == sample.answer


@pytest.mark.parametrize("name", ["flamingo", "segmenter"])
def test_a_trained_model_refuses_its_own_people_another_rate_and_another_task(cohort, slow_cohort, tmp_path, name):
    sizes = {"train": 4, "val": 1, "test": 2}
    bench, brief = tsh.generate(cohort, [5], ["counting"], sizes), {"steps": 2} if name == "segmenter" else {}
    models = [tsh.train(tsh.model_config(name, "smoke", **brief), bench, tmp_path, seed) for seed in (0, 1)]
    assert author_of(models[0]) != author_of(models[1]) == author_of(tsh.load_model(tmp_path))
    leaky = tsh.generate(cohort, [5], ["counting"], sizes, fold=2)
    for model in models[0], tsh.shuffled(models[0], leaky):
        with pytest.raises(tsh.InputError, match=f"learnt from {leaky.cohort.splits['test'][0]}"):
            tsh.evaluate(model, leaky)
    leaky.export(tmp_path / "export")
    with pytest.raises(tsh.InputError, match="learnt from"):
        tsh.evaluate(models[0], tsh.load_benchmark(tmp_path / "export"))
    if name == "flamingo":
        config = tsh.model_config(name, "smoke", training={"init": str(tmp_path)})
        with pytest.raises(tsh.InputError, match="learnt from"):
            tsh.evaluate(tsh.train(config, leaky, tmp_path / "further"), leaky)
    with pytest.raises(tsh.InputError, match="another rate"):
        tsh.evaluate(models[0], tsh.generate(slow_cohort, [5], ["counting"], sizes))
    with pytest.raises(tsh.InputError, match="does not know|not trained on"):
        tsh.ask(models[0], bench[0], "Is there walking in this recording?")
    assert len(tsh.evaluate(models[0], tsh.generate(cohort, [5], ["counting"], sizes, preset="hardened"))) == 2
