import base64
import json
import socket
import subprocess
import sys
import time
import traceback
from pathlib import Path
from threading import Barrier

import pytest
import requests

import tsh
from tests.servers import serving
from tsh.models.chat.rationales import Endpoint, _stored, endpoint_rationales, unanswered

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def key(monkeypatch, empty_cache):
    pytest.importorskip("inspect_ai")
    monkeypatch.setenv("XDG_DATA_HOME", str(empty_cache))  # for Inspect's traces
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def endpoint(url, **changes):
    released = {"model": "gpt-4.1-mini-2025-04-14", "image": True, "temperature": 0.3, "max_tokens": 600, "attempts": 3}
    return Endpoint(**released | {"base_url": url, "threads": 1, "retries": 1} | changes)


def stand_in(seen, reply):
    """Answers with `reply(gold answer)`, which is a text, an HTTP status, or a whole body: JSON or a page."""

    def respond(request):
        seen.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        result = reply(seen[-1]["messages"][1]["content"][0]["text"].split("Correct answer: ")[1])
        headers = {"Content-Type": "application/json", "retry-after-ms": 1}
        if isinstance(result, int):
            return result, headers, json.dumps({"error": {"message": request.headers["Authorization"]}}).encode()
        if isinstance(result, bytes):
            return 200, {"Content-Type": "text/html"} if result.startswith(b"<") else headers, result
        return 200, headers, json.dumps(result if isinstance(result, dict) else body(result)).encode()

    return serving(respond)


def body(content, finish_reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return {"model": "m", "choices": [choice]}


@pytest.fixture
def one(bench):
    return list(bench.table.query("task == 'counting'").id[:1])


def test_a_request_holds_a_plot_and_statistics_and_is_sent_once(bench, capsys, empty_cache):
    seen, ids = [], list(bench.table.groupby("task").head(1).id[:3])
    with stand_in(seen, lambda gold: f"It moves. **Answer:** {gold}") as url:
        for _ in range(2):
            assert endpoint_rationales(bench, ids, endpoint(url)) == {
                i: f"It moves. Answer: {bench[i].answer}" for i in ids
            }
    text, image = seen[0]["messages"][1]["content"]
    assert len(seen) == 3 and seen[0]["model"].startswith("gpt-4.1-mini")
    assert bench[ids[0]].question in text["text"] and "SD" in text["text"]
    assert base64.b64decode(image["image_url"]["url"].split(",")[1]).startswith(b"\x89PNG")
    assert "Sending 3 requests" in capsys.readouterr().err
    assert not any(KEY in path.read_text() for path in empty_cache.rglob("*") if path.is_file())


def test_contradictions_are_rejected_a_bounded_number_of_times(bench):
    seen, ids = [], list(bench.table.query("task == 'counting'").id[:1])
    with stand_in(seen, lambda gold: "Many. Answer: 17") as url:
        for _ in range(2):
            assert endpoint_rationales(bench, ids, endpoint(url)) == {ids[0]: None}
    assert len(seen) == 3


def test_a_failing_endpoint_stops_the_run_keeps_the_work_and_hides_the_key(bench):
    seen, ids, broken = [], list(bench.table.id[:12]), True
    with stand_in(seen, lambda gold: 500 if broken and len(seen) > 2 else f"So. Answer: {gold}") as url:
        with pytest.raises(tsh.InputError, match="500") as failure:
            endpoint_rationales(bench, ids, endpoint(url))
        assert KEY not in "".join(traceback.format_exception(failure.value)) and len(seen) <= 6
        seen[:], broken = [], False
        assert all(endpoint_rationales(bench, ids, endpoint(url)).values()) and len(seen) == 10


@pytest.mark.parametrize(
    ("failure", "named"),
    [
        (body("It moves, and then", "length"), "max_tokens"),
        (body(None), "empty"),
        (body("<think>It moves"), "empty"),
        (body("It", "content_filter"), "filtered"),
        ({"error": {"message": KEY}}, "malformed"),
        (body("It moves. Answer: 17", "error"), "aborted"),
        (body("It moves. Answer: 17", "abort"), "aborted"),
        (b"<html>Welcome</html>", "base_url"),
        (b'{"choi', "base_url"),
        (401, "OPENAI_API_KEY"),
        (404, "endpoint.model"),
    ],
)
def test_a_failed_request_names_its_cause_and_is_asked_again(bench, one, failure, named, empty_cache):
    with stand_in(seen := [], lambda gold: failure or f"So. Answer: {gold}") as url:
        with pytest.raises(tsh.InputError, match=named) as error:
            endpoint_rationales(bench, one, endpoint(url))
        assert KEY not in str(error.value) and ("API_KEY" in str(error.value)) == (failure == 401)
        assert len(seen) == (1 if isinstance(failure, int) else 2) and not list(empty_cache.rglob("*.json"))
        failure = None
        assert all(endpoint_rationales(bench, one, endpoint(url)).values())


def test_a_rate_limit_is_waited_out(bench, one, monkeypatch):
    monkeypatch.setattr("tsh.models.chat.rationales._WAITS", 2)
    monkeypatch.setattr("inspect_ai.model.ModelAPI.retry_wait", lambda api: lambda state: 0.01)
    seen = []
    with stand_in(seen, lambda gold: 429 if len(seen) <= 10 else f"So. Answer: {gold}") as url:
        with pytest.raises(tsh.InputError, match="endpoint.threads"):
            endpoint_rationales(bench, one, endpoint(url))
        assert len(seen) == 6 and all(endpoint_rationales(bench, one, endpoint(url)).values())


def test_no_more_than_threads_requests_are_under_way(bench):
    together, waiting, most = Barrier(3, timeout=20), [], []

    def reply(gold):
        waiting.append(gold)
        together.wait()
        most.append(len(waiting))
        together.wait()
        waiting.pop()
        return f"So. Answer: {gold}"

    with stand_in([], reply) as url:
        assert all(endpoint_rationales(bench, list(bench.table.id[:6]), endpoint(url, threads=3)).values())
    assert set(most) == {3}


def test_a_reasoning_model_works_with_the_settings_that_the_error_names(bench, one):
    seen, unset = [], {"temperature": None, "max_tokens": None}
    with stand_in(seen, lambda gold: 400 if unset.keys() & seen[-1] else f"So. Answer: {gold}") as url:
        with pytest.raises(tsh.InputError, match="temperature and endpoint.max_tokens to be null"):
            endpoint_rationales(bench, one, endpoint(url))
        assert all(endpoint_rationales(bench, one, endpoint(url, **unset)).values())


@pytest.mark.parametrize(
    "form",
    [
        "It moves. **Answer**: {}",
        "It moves.\n\nFinal answer: {}",
        "It moves.\n\n**Final Answer:** {}",
        "It moves.\n### Final Answer\n{}",
        "<think>The plot gives it away. Answer: 9</think>It moves. Answer: {}",
    ],
)
def test_only_the_visible_reasoning_becomes_training_text(bench, one, form):
    with stand_in([], form.format) as url:
        assert endpoint_rationales(bench, one, endpoint(url)) == {one[0]: f"It moves. Answer: {bench[one[0]].answer}"}


def test_another_server_is_asked_afresh_but_a_higher_limit_keeps_the_work(bench, one, monkeypatch):
    with stand_in([], "A. Answer: {}".format) as first, stand_in([], "B. Answer: {}".format) as second:
        for url, start in (first, "A."), (second, "B."), (first, "A."):
            monkeypatch.setenv("OPENAI_BASE_URL", url)
            assert endpoint_rationales(bench, one, endpoint(None))[one[0]].startswith(start)
    assert not unanswered(bench, one, endpoint(None, max_tokens=5000))


@pytest.mark.parametrize(
    ("rationale", "rejected", "expected", "asked_again"),
    [
        ("It moves. Answer: GOLD", [], "It moves. Answer: GOLD", False),
        ("<think>Hm.</think>It moves. Answer: GOLD", [], "It moves. Answer: GOLD", False),
        (None, ["It moves. Final answer: GOLD"] * 3, "It moves. Answer: GOLD", False),
        (None, ["Many. Answer: 17"] * 3, None, False),
        (None, ["", "", "It moves 2 times."], None, True),
    ],
)
def test_the_first_releases_cache_is_read_without_its_failures(
    bench, one, empty_cache, rationale, rejected, expected, asked_again
):
    sample, path = bench[one[0]], empty_cache / "rationales/e3/e3acc28eaf1fd223.json"  # where that release put it
    path.parent.mkdir(parents=True)
    stored = json.dumps({"version": 1, "rationale": rationale, "rejected": rejected})
    path.write_text(stored.replace("GOLD", sample.answer))
    assert _stored(sample, endpoint(None))["rationale"] == (expected and expected.replace("GOLD", sample.answer))
    assert bool(unanswered(bench, one, endpoint(None))) == asked_again


def test_the_second_releases_cache_is_used(bench, one, empty_cache):
    path = empty_cache / "rationales/29/29ca9c17b16b7490.json"  # where that release put it
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"version": 1, "rationale": "Kept.", "rejected": []}))
    assert _stored(bench[one[0]], endpoint("http://server.invalid/v1/"))["rationale"] == "Kept."


@pytest.mark.slow
def test_against_a_real_local_server(bench, tmp_path, monkeypatch):
    """So small a model cannot follow the brief, but it can repeat a right rationale and a wrong one."""
    monkeypatch.setattr("tsh.models.chat.rationales._BRIEF", "You repeat what you are told to.")
    ids, written = list(bench.table.query("task == 'counting'").id[:2]), {}
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with (tmp_path / "server.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            for _ in range(300):
                assert server.poll() is None, (tmp_path / "server.log").read_text()
                try:
                    requests.get(f"http://127.0.0.1:{port}/health", timeout=5)
                    break
                except requests.ConnectionError:
                    time.sleep(1)
            local = endpoint(f"http://127.0.0.1:{port}/v1", model=model, image=False, temperature=0, attempts=1)
            with pytest.raises(tsh.InputError, match="cut off"):
                endpoint_rationales(bench, ids[:1], local.model_copy(update={"max_tokens": 3}))
            for sample_id, answer in zip(ids, (bench[ids[0]].answer, "17"), strict=True):
                request = f"Repeat this exactly, and say nothing else: It moves. Answer: {answer}"
                monkeypatch.setattr("tsh.models.chat.rationales.describe", lambda sample, request=request: request)
                written |= endpoint_rationales(bench, [sample_id], local)
        finally:
            server.kill()
    assert written == {ids[0]: f"It moves. Answer: {bench[ids[0]].answer}", ids[1]: None}
    assert _stored(bench[ids[1]], local)["rejected"] == ["It moves. Answer: 17"]
