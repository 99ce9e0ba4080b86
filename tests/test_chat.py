"""The plumbing of chat models, against a scripted server. No score here says anything of a model."""

import asyncio
import base64
import io
import json
import re
import subprocess
import sys
import traceback
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from threading import Event
from zlib import crc32

import numpy as np
import pytest

import tsh
from tests.project import ROOT, run_in, slow
from tests.servers import chat_server
from tests.test_events import runs_in_stillness
from tsh.benchmark.sample import Problem, Sample
from tsh.models.chat import views

KEY, NAME = "sk-not-a-real-key", "openai-api/local/scripted"
EVERY_TOOL = [(tool, "", "") for tool in ("summary", "values", "plot")]


@pytest.fixture(scope="module")
def small(cohort):
    return tsh.generate(cohort, [10], ["existence", "counting"], {"test": 3})


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a server, makes it that of NAME, and gives the list of its requests."""
    pytest.importorskip("inspect_ai")
    for name in "INSPECT_CACHE_DIR", "INSPECT_LOG_DIR", "XDG_DATA_HOME":
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("LOCAL_API_KEY", KEY)

    def start(script):
        seen = []
        monkeypatch.setenv("LOCAL_BASE_URL", servers.enter_context(chat_server(script, seen)))
        return seen

    with ExitStack() as servers:
        yield start


def run_inspect(task, **options):
    import inspect_ai

    model = inspect_ai.model.get_model(NAME, memoize=False)  # a remembered one has an earlier test's server
    return inspect_ai.eval(task, model, display="none", log_format="json", ctl_server=False, **options)[0]


def look_then_guess(request):
    """An answer that depends on all that it was sent."""
    if request.get("tools") and len(request["messages"]) == 1:
        return EVERY_TOOL
    sent = json.dumps(request["messages"])
    choices = ("Yes", "No") if crc32(sent.encode()) % 3 else ("1", "2", "3")
    return f"<think>Hm.</think>Answer: {choices[crc32(sent.encode()) % len(choices)]}"


def burst(seconds, at, rate=10, start=datetime(2020, 1, 1, 23, 59, 50)):
    """Still, but for one second."""
    signal = np.zeros((round(seconds * rate), 3), np.float32)
    signal[at * rate : (at + 1) * rate : 2, 1] = 2
    return Problem("p", signal, rate, start, "When?", ("walking",))


@pytest.mark.parametrize("tokens", [200, 1000, 4000])
@pytest.mark.parametrize("seconds", [2.56, 100, 86_400])
def test_values_fill_their_budget_and_keep_a_burst(seconds, tokens):
    text = views.values(burst(seconds, 1), tokens)
    rows = [line.split() for line in text.splitlines()[2:]]
    assert len(text) <= tokens and (len(text) > 0.75 * tokens or len(rows) == round(seconds * 10))
    assert rows[0][:2] == ["11:59:50:000", "PM"] and any(float(row[3]) or float(row[5]) for row in rows)


def test_a_plot_of_a_day_shows_a_burst_of_a_second():
    from matplotlib.image import imread

    def ink(problem):
        pixels = imread(io.BytesIO(base64.b64decode(views.plot(problem).split(",")[1])))
        return (pixels[..., 2] - pixels[..., 0] > 0.2).sum(axis=0)  # blue pixels in each column

    assert 720 < ink(burst(86_400, 64_800)).argmax() < 760  # three quarters of the way along


@pytest.mark.parametrize(
    ("seconds", "start", "stop", "rows"),
    [
        (100, "11:59:55:000 PM", "12:00:05:500 AM", (50, 155)),
        (100, "23:59:55", "00:00:05.5", (50, 155)),
        (100, "11:59:55", "", (50, 1000)),
        (100, "11:00 PM", "1:00 AM", (0, 1000)),
        (86_400, "11:59:50 AM", "11:59:50 PM", (432_000, 864_000)),
    ],
)
def test_a_stretch_is_found_by_its_clock_times(seconds, start, stop, rows):
    whole = burst(seconds, 0)
    whole.signal[:, 0] = np.arange(len(whole.signal))
    part = views.stretch(whole, start, stop)
    assert (part.signal[0, 0], part.signal[-1, 0] + 1) == rows
    assert (part.start - whole.start).total_seconds() == rows[0] / 10


def test_a_summary_finds_the_cadence():
    assert re.search(r"y: mean 1.00, sd 1.000, .* 5.00 Hz", views.summary(burst(1, 0)))


@pytest.mark.parametrize("view", [slow("text"), slow("plot"), "tools"])
def test_inspect_and_evaluate_send_the_same_and_score_the_same(small, serve, view):
    seen = serve(look_then_guess)
    model = tsh.chat_model(NAME, view)
    predictions = tsh.evaluate(model, small).merge(model.records.drop(columns="output"))
    requests = 2 if view == "tools" else 1
    assert len(seen) == 6 * requests and ("image/png" in json.dumps(seen)) == (view != "text")
    assert set(predictions.input_tokens) == {100 * requests} and set(predictions.tool_calls) == {3 * (requests - 1)}
    log = run_inspect(tsh.inspect_task(small, view))
    assert {s.id: s.output.completion for s in log.samples} == dict(
        zip(predictions.id, predictions.output, strict=True)
    )
    assert log.results.scores[0].metrics["accuracy"].value == predictions.correct.mean()
    assert len({json.dumps(request["messages"]) for request in seen}) == 6 * requests


def test_the_inspect_task_scores_with_our_scorer(small, serve):
    gold = {sample.question: sample.answer for sample in small if sample.task == "counting"}
    serve(lambda request: next((f"\\boxed{{{a}}}" for q, a in gold.items() if q in str(request)), "Maybe."))
    metrics = run_inspect(tsh.inspect_task(small)).results.scores[0].metrics
    assert [metrics[name].value for name in ("accuracy", "counting", "existence")] == [0.5, 1, 0]


@pytest.mark.parametrize("view", ["text", "plot", "tools"])
def test_no_view_reaches_the_timeline_or_the_gold(small, serve, view, monkeypatch):
    def sent(bench):
        seen = serve(look_then_guess)
        assert run_inspect(tsh.inspect_task(bench, view), limit=1).status == "success"
        return seen

    before = sent(small)
    for secret in "timeline", "scene", "rationale":
        monkeypatch.setattr(Sample, secret, property(lambda sample: pytest.fail("A view looked at the answer.")))
    column = small._rows.schema.get_field_index("answer")
    other_gold = replace(small, _rows=small._rows.set_column(column, "answer", [["Yes, 77."] * len(small)]))
    assert sent(other_gold) == before


def test_the_prompt_is_the_papers_with_the_activities_unless_it_is_changed(small, serve):
    seen, problem = serve(lambda request: "No"), small[0].problem
    for instructions in None, "Be brief.":
        tsh.chat_model(NAME, instructions=instructions)([problem])
    usual, brief = (request["messages"][0]["content"][0]["text"] for request in seen)
    assert all(line in usual for line in problem.prompt.splitlines() if not line.startswith("["))
    assert ", ".join(problem.activities) in usual and brief == usual.partition("Instructions:")[0] + "Be brief."


def test_calls_are_limited_and_mistakes_are_explained(small, serve):
    calls = [("values", "soon", ""), ("timeline", "", ""), ("summary", "", "")]
    seen = serve(lambda request: calls if request.get("tool_choice") == "auto" else "Answer: No")
    model = tsh.chat_model(NAME, "tools", calls=4)
    assert model([small[0].problem]) == ["Answer: No"] and len(seen) == 3
    (record,) = model.records.itertuples()
    results = [turn["text"] for turn in json.loads(record.transcript) if turn["role"] == "tool"]
    assert record.tool_calls == 4 and results[4:] == ["Not run."] * 2
    assert "not a clock time" in results[0] and "not found" in results[1] and "Hz" in results[2]


@pytest.mark.parametrize(
    ("reply", "stop"),
    [
        ({"message": {"content": "So far, Answer: No"}, "finish_reason": "length"}, "cut off"),
        ({"message": {"content": "So far, Answer: No"}, "finish_reason": None}, "cut off"),
        ({"message": {"content": "So far, Answer: No"}, "finish_reason": "content_filter"}, "filtered"),
        ({"message": {"content": None}, "finish_reason": "stop"}, "empty"),
        ([("summary", "", "")], "out of calls"),
    ],
)
def test_an_unfinished_reply_is_kept_named_and_wrong(small, serve, reply, stop):
    serve(lambda request: reply)
    model = tsh.chat_model(NAME, "tools", calls=1, max_tokens=7)
    with pytest.warns(UserWarning, match=stop):
        assert model([small[0].problem]) == [""]
    assert list(model.records.stop) == [stop]
    assert ("So far" in model.records.transcript[0]) == (stop in ("cut off", "filtered"))


def test_a_stopped_run_asks_nothing_twice_but_a_control_or_another_server_is_asked(small, serve):
    seen = serve(lambda request: 404 if len(seen) == 3 else "Answer: No")
    with pytest.raises(tsh.InputError, match="404"):
        tsh.evaluate(tsh.chat_model(NAME), small)
    assert tsh.evaluate(tsh.chat_model(NAME), small).output.eq("Answer: No").all() and len(seen) == 7
    tsh.evaluate(tsh.shuffled(tsh.chat_model(NAME), small), small)
    assert len(seen) == 13
    serve(lambda request: "Answer: Yes")
    assert tsh.chat_model(NAME)([small[0].problem]) == ["Answer: Yes"]


def test_the_cache_knows_the_server_that_the_environment_names(small, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for answer in "Yes", "No":
        with chat_server(lambda request, answer=answer: answer, []) as url:
            monkeypatch.setenv("OPENAI_BASE_URL", url)
            assert tsh.chat_model("openai/gpt-4o", responses_api=False)([small[0].problem]) == [answer]


@pytest.mark.parametrize("status", [slow(400), 401, slow(403), slow(404)])
def test_a_refusal_stops_the_run_at_once_and_no_key_is_shown(small, serve, status, tmp_path, capfd):
    seen = serve(lambda request: status)
    with pytest.raises(tsh.InputError, match=str(status)) as failure:
        tsh.evaluate(tsh.chat_model(NAME), small)
    assert len(seen) == 1
    assert run_inspect(tsh.inspect_task(small)).status == "error"
    written = "".join(path.read_text(errors="ignore") for path in tmp_path.rglob("*") if path.is_file())
    assert "Bearer <key>" in written
    assert KEY not in "".join([written, *capfd.readouterr(), *traceback.format_exception(failure.value)])


@pytest.mark.slow
def test_other_weights_in_the_same_folder_are_asked_afresh(small, serve, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, set_seed

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    tokenizer.save_pretrained(folder := tmp_path / "model")
    replies = []
    for seed in 0, 1, 0:
        set_seed(seed)
        AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
        set_seed(len(replies))  # it samples, so only the cache repeats a reply
        model = tsh.chat_model("hf/local", model_path=str(folder), tokens=200, max_tokens=4)
        with pytest.warns(UserWarning, match="cut off"):
            model([small[0].problem])
        replies.append(model.records.transcript[0])
    assert replies[0] == replies[2] != replies[1]


def test_a_busy_server_is_asked_again(small, serve):
    seen = serve(lambda request: 429 if len(seen) < 3 else "Answer: No")
    assert tsh.chat_model(NAME)([small[0].problem]) == ["Answer: No"]


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_a_reply_that_the_server_gave_up_on_is_asked_again_and_never_cached(small, serve, reason):
    failure = {"message": {"content": "Answer: Yes"}, "finish_reason": reason}
    seen, model = serve(lambda request: failure if len(seen) <= 3 else "No"), tsh.chat_model(NAME, max_retries=1)
    with pytest.raises(tsh.InputError, match=reason):
        model([small[0].problem])
    assert len(seen) == 2
    assert model([small[0].problem]) == model([small[0].problem]) == ["No"] and len(seen) == 4


def test_a_failure_that_an_earlier_release_cached_is_asked_again(small, serve, monkeypatch):
    seen = serve(lambda request: "No" if len(seen) > 1 else {"message": {"content": "Ye"}, "finish_reason": "abort"})

    async def unguarded(model, retries, *request, **options):
        await model.generate(*request, **options)
        raise TimeoutError

    with monkeypatch.context() as patch, pytest.raises(tsh.InputError):
        patch.setattr("tsh.models.chat.conversation.reply_of", unguarded)
        tsh.chat_model(NAME)([small[0].problem])
    for _ in range(2):
        assert tsh.chat_model(NAME)([small[0].problem]) == ["No"] and len(seen) == 2


def test_a_prompt_past_the_servers_context_is_too_long_until_the_context_grows(small, serve):
    vllm = (400, "This model's maximum context length is 2048 tokens. However, you requested 6000 tokens.")
    seen, model = serve(lambda request: vllm if len(seen) == 1 else "No"), tsh.chat_model(NAME)
    with pytest.warns(UserWarning, match="too long"):
        assert model([small[0].problem]) == [""] and list(model.records.stop) == ["too long"]
    assert model([small[0].problem]) == ["No"]


def test_a_silent_server_is_given_up_on(small, serve):
    ended = Event()
    serve(lambda request: ended.wait(20) and "No")
    assert tsh.chat_model(NAME).loaded.config.attempt_timeout
    with pytest.raises(tsh.InputError, match="Timeout"):
        tsh.chat_model(NAME, attempt_timeout=1, max_retries=0)([small[0].problem])
    ended.set()


def test_every_reply_of_a_tool_names_its_function(small, serve):
    serve(lambda request: EVERY_TOOL if len(request["messages"]) == 1 else "No")
    (sample,) = run_inspect(tsh.inspect_task(small, "tools", calls=1), limit=1).samples
    assert [turn.function for turn in sample.messages if turn.role == "tool"] == ["summary", "values", "plot"]


def test_it_answers_inside_a_running_event_loop(small, serve):
    serve(lambda request: "Answer: No")
    model = tsh.chat_model(NAME)

    async def cell(row):
        return model([small[row].problem])

    assert asyncio.run(cell(0)) == asyncio.run(cell(1)) == ["Answer: No"]


def test_a_segmenters_labels_are_a_tool(small, serve, real_data):
    checkpoints = real_data.parent / "released/61f2d64/checkpoints"
    problem = small[0].problem
    start, stop = (views._clock(problem).at(row) for row in (200, 700))
    serve(lambda request: [("labels", start, stop)] if len(request["messages"]) == 1 else "Answer: No")
    model = tsh.chat_model(NAME, "tools", segmenter=checkpoints / "segmenter")
    model([problem])
    lines = json.loads(model.records.transcript[0])[1]["text"].splitlines()
    assert f"from {start}" in lines[0] and lines[-1].endswith(stop)
    assert {line.split()[0] for line in lines} <= {*problem.activities, "unlabelled"}
    with pytest.raises(tsh.InputError, match="not a segmenter"):
        tsh.chat_model(NAME, "tools", segmenter=checkpoints / "flamingo")([problem])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"name": "gpt-4"}, "provider"),
        ({"name": "nobody/model"}, "nobody"),
        ({"name": "openai-api/unset/model"}, "UNSET_API_KEY"),
        ({"view": "image"}, "text, plot, tools"),
        ({"tokens": 10}, "tokens"),
        ({"max_tokenz": 10}, "max_tokenz"),
        ({"segmenter": "folder"}, "tools"),
        ({"api_key": KEY}, "environment"),
    ],
)
def test_bad_settings_are_named_before_any_request(small, serve, options, named):
    seen = serve(lambda request: "No")
    with pytest.raises(tsh.InputError, match=named) as failure:
        tsh.chat_model(**{"name": NAME} | options)([small[0].problem])
    assert not seen and KEY not in str(failure.value) and "[bold]" not in str(failure.value)


@pytest.mark.slow
def test_a_chat_model_in_the_settings_is_planned_scored_with_its_control_and_cached(serve, tmp_path, capsys):
    from tsh.make.plan import print_plan

    seen = serve(look_then_guess)
    models = {"scripted": {"chat": NAME, "view": "tools", "calls": 3}}
    run = run_in(tmp_path, models=models, train=[], contexts=[10], sizes={"test": 2})
    print_plan(run)
    problems, windows, requests = re.search(
        r"(\d+) problems .* (\d+) of .* (\d+) req", capsys.readouterr().out
    ).groups()
    assert not seen and (int(problems), int(requests)) == (8, 4 * (8 + int(windows)))
    for _ in range(2):
        rows, predictions = run.score("scripted", run.own_models["scripted"])
    assert len(seen) == 4 + 8  # a first turn holds no signal, so the control shares it
    assert set(rows.model) == {"scripted", "scripted-shuffled"}
    assert predictions.transcript.nunique() == 8 and set(predictions.tool_calls) == {3}
    seen = serve(lambda request: 401)
    with pytest.raises(tsh.InputError, match="401"):
        run.score("scripted", run.own_models["scripted"])
    assert len(seen) == 1


def test_the_docs_python_runs(serve, tmp_path, monkeypatch):
    serve(look_then_guess)
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/bring-your-own.md").read_text(), {}
    page = page.partition("## A chat model")[2].partition("\n## ")[0]
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(re.sub(r'"hf/[^)]*', f'"{NAME}"', block), names)  # the scripted server stands in for the download
    assert list(names["predictions"].stop) == ["finished"] * 2
    assert run_inspect(names["haystack"](), limit=1).status == "success"


def test_the_core_needs_no_inspect():
    program = "import sys; sys.modules['inspect_ai'] = None; import tsh; tsh.chat_model('a/b')([])"
    assert "'.[chat]'" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr


def test_a_signal_of_small_numbers_is_not_shown_as_zeros(bench):
    in_volts = replace(bench[0].problem, signal=np.full((200, 3), 4.2e-5, np.float32))
    assert " 0.000042 " in views.values(in_volts, 500) and "mean 0.000042," in views.summary(in_volts)


def test_the_view_events_sends_what_the_event_reader_reads(serve):
    def first_run(request):
        sent = request["messages"][0]["content"][0]["text"]
        return "Answer: " + next(line for line in sent.splitlines() if ",jogging," in line).split(",")[1]

    seen, reader = serve(first_run), tsh.load_model("event-reader")
    problem = runs_in_stillness(reader, 1, "When did the jogging bout occur?")
    (said,), (own,) = tsh.chat_model(NAME, view="events")([problem]), reader([problem])
    assert said.removeprefix("Answer: ") == own.rpartition("answer: ")[2] and len(json.dumps(seen)) < 3000
    with pytest.raises(tsh.InputError, match="rate of 100 Hz"):
        tsh.chat_model(NAME, view="events")([replace(problem, rate=50)])
    with pytest.raises(tsh.InputError, match="no event reader"):
        tsh.chat_model(NAME, view="events", reader="scanner")([problem])
    with pytest.raises(tsh.InputError, match="view events"):
        tsh.chat_model(NAME, reader="event-reader")
    assert len(seen) == 1
