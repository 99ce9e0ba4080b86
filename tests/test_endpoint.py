import base64
import json
import socket
import subprocess
import sys
import time
import traceback
from pathlib import Path

import pytest
import requests

import tsh
from tests.servers import serving
from tsh.models.endpoint import _stored, endpoint_rationales
from tsh.run.settings import load_settings

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def key(monkeypatch, empty_cache):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def endpoint(url, **changes):
    return load_settings("full").endpoint.model_copy(update={"base_url": url, "threads": 1, "retries": 1} | changes)


def stand_in(seen, reply):
    """Answers with `reply(gold answer)`, which is a text or an HTTP status."""

    def respond(request):
        seen.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        result = reply(seen[-1]["messages"][1]["content"][0]["text"].split("Correct answer: ")[1])
        headers = {"Content-Type": "application/json", "retry-after-ms": 1}
        if isinstance(result, int):
            return result, headers, json.dumps({"error": {"message": request.headers["Authorization"]}}).encode()
        return 200, headers, json.dumps({"choices": [{"message": {"role": "assistant", "content": result}}]}).encode()

    return serving(respond)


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
    assert not any(KEY in path.read_text() for path in empty_cache.rglob("*.json"))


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


@pytest.mark.slow
def test_against_a_real_local_server(bench, tmp_path):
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
            local = endpoint(f"http://127.0.0.1:{port}/v1", model=model, image=False, max_tokens=40, attempts=2)
            written = endpoint_rationales(bench, list(bench.table.id[:2]), local)
        finally:
            server.kill()
    # So small a model may never follow the brief; either way it has answered, and was judged.
    for sample_id, rationale in written.items():
        rejected = _stored(bench[sample_id], local)["rejected"]
        assert rationale.endswith(bench[sample_id].answer) if rationale else len(rejected) == 2 and all(rejected)
