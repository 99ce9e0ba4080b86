"""Rationales by the paper's method: a language model explains the gold answer from a plot and metadata."""

import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from json import JSONDecodeError
from pathlib import Path
from threading import Event, Lock
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from tsh._errors import InputError, check_version
from tsh._files import cache_folder, digest, progress, read_json, write_json
from tsh.answers.wrappers import MARKER, without_reasoning
from tsh.benchmark.evaluate import score
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.models.chat.views import plot
from tsh.models.config import Strict

RATIONALE_VERSION = 1
_PAUSES = (15, 30, 60, 120, 240)  # seconds; the client's own retries end before a limit per minute lifts
_DRAWING = Lock()  # matplotlib is not safe across threads
_REMEDIES = {
    400: "A reasoning model needs endpoint.temperature and endpoint.max_tokens to be null, and a model that reads "
    "only text needs endpoint.image to be false",
    401: "Check OPENAI_API_KEY",
    403: "Check that OPENAI_API_KEY may use endpoint.model",
    404: "Check endpoint.model and endpoint.base_url",
    429: "Lower endpoint.threads, or check the account's quota",
}
_BRIEF = (
    "You write worked examples for a model that reads raw {} data. In one paragraph of 100 to "
    "150 words, reason step by step from the patterns in the signal to the correct answer. The model will see "
    "only the signal, so mention no plot, timeline, insertion or given answer. Finish with 'Answer:' and the "
    "correct answer."
)


class Endpoint(Strict):
    model: str
    base_url: str | None  # None leaves it to OPENAI_BASE_URL
    image: bool
    temperature: Annotated[float, Field(ge=0, le=2)] | None  # None is not sent: reasoning models refuse these two
    max_tokens: PositiveInt | None
    attempts: PositiveInt  # at an answer that agrees with the gold one
    retries: Annotated[int, Field(ge=0)]  # of a request that failed
    threads: PositiveInt


def endpoint_rationales(bench: Benchmark, ids: Sequence[str], endpoint: Endpoint) -> dict[str, str | None]:
    """A rationale for each sample, or None where every attempt contradicted the gold answer."""
    if waiting := unanswered(bench, ids, endpoint):
        from openai import OpenAI

        check_key()
        print(
            f"Sending {len(waiting):,} requests to {endpoint.model}, and at most "
            f"{len(waiting) * endpoint.attempts:,} if rationales are rejected; {len(ids) - len(waiting):,} are cached.",
            file=sys.stderr,
            flush=True,
        )
        client = OpenAI(base_url=endpoint.base_url, max_retries=endpoint.retries, timeout=300)
        stopped = Event()
        with client, ThreadPoolExecutor(endpoint.threads) as threads:
            # An error leaves the map, which cancels what has not been sent.
            done = threads.map(lambda sample_id: _request(client, bench[sample_id], endpoint, stopped), waiting)
            try:
                list(progress(done, total=len(waiting), desc="Writing rationales"))
            finally:
                stopped.set()
    return {sample_id: _stored(bench[sample_id], endpoint)["rationale"] for sample_id in ids}


def unanswered(bench: Benchmark, ids: Sequence[str], endpoint: Endpoint) -> list[str]:
    return [sample_id for sample_id in ids if not _settled(_stored(bench[sample_id], endpoint), endpoint)]


def check_key() -> None:
    if not os.environ.get("OPENAI_API_KEY"):
        raise InputError(
            "Rationales from an endpoint need OPENAI_API_KEY in the environment (any text, for a local server). "
            "Or set `rationales: template`."
        )


def describe(sample: Sample) -> str:
    """The text of a request."""
    signal, clock = sample.signal, sample.scene.clock
    runs = f"The recording runs {clock.span(0, len(signal))} at {sample.rate:g} Hz."
    lines = [f"{runs} Its segments, with {sample.cohort._sensor.described}:"]
    for activity, start, stop, _ in sample.timeline:
        mean, spread = (", ".join(f"{v:.3f}" for v in f(0)) for f in (signal[start:stop].mean, signal[start:stop].std))
        lines.append(f"- {activity or 'unlabelled'} {clock.span(start, stop)}: mean {mean}; SD {spread}")
    return "\n".join([*lines, f"Question: {sample.question}", f"Correct answer: {sample.answer}"])


def _path(sample: Sample, endpoint: Endpoint, released: bool = False) -> Path:
    """The first release's key left out OPENAI_BASE_URL. Ours leaves out max_tokens, which changes no whole reply."""
    writer = endpoint.model_dump(include={"model", "base_url", "image", "temperature", "max_tokens"})
    if not released:
        server = endpoint.base_url or os.environ.get("OPENAI_BASE_URL", "")
        writer |= {"base_url": server.rstrip("/"), "max_tokens": None}
    key = digest(sample.id, sample.recipe, sample.question, sample.answer, writer, _BRIEF.format(sample.cohort.sensor))
    return cache_folder() / "rationales" / key[:2] / f"{key}.json"


def _stored(sample: Sample, endpoint: Endpoint) -> dict[str, Any]:
    stored: dict[str, Any] = {"version": RATIONALE_VERSION, "rationale": None, "rejected": []}
    if (path := _path(sample, endpoint)).exists():
        stored = read_json(path)
    elif (path := _path(sample, endpoint, released=True)).exists():
        # That release also stored failed requests, so keep only the replies that give an answer.
        earlier = read_json(path)
        for reply in filter(None, [*earlier["rejected"], earlier["rationale"]]):
            if MARKER.search(reply) and score(sample.definition, sample.answer, reply, sample.cohort.activities).parsed:
                _judge(sample, reply, stored)
    check_version(path, stored["version"], RATIONALE_VERSION)
    return stored


def _settled(stored: dict[str, Any], endpoint: Endpoint) -> bool:
    return bool(stored["rationale"]) or len(stored["rejected"]) >= endpoint.attempts


def _judge(sample: Sample, reply: str, stored: dict[str, Any]) -> None:
    """Store the reply's visible reasoning before the gold answer, or reject it."""
    text = without_reasoning(reply)
    ends = [match.start() for match in MARKER.finditer(text)]
    reasoning = re.sub(r"(?i)\b(my |the )?(final|correct) $", "", text[: max(ends, default=0)]).rstrip("*#_ \r\n")
    if reasoning and score(sample.definition, sample.answer, text, sample.cohort.activities).correct:
        stored["rationale"] = f"{reasoning} Answer: {sample.answer}"
    else:
        stored["rejected"].append(reply)


def _request(client: Any, sample: Sample, endpoint: Endpoint, stopped: Event) -> None:
    content: Any = describe(sample)
    if endpoint.image:
        with _DRAWING:
            image = plot(sample.problem, [(part.start, part.stop) for part in sample.timeline if part.inserted])
        content = [{"type": "text", "text": content}, {"type": "image_url", "image_url": {"url": image}}]
    request = endpoint.model_dump(include={"model", "temperature", "max_tokens"}, exclude_none=True)
    request["messages"] = [
        {"role": "system", "content": _BRIEF.format(sample.cohort.sensor)},
        {"role": "user", "content": content},
    ]
    stored = _stored(sample, endpoint)
    while not _settled(stored, endpoint):
        _judge(sample, _whole_reply(client, request, endpoint.retries, stopped), stored)
        write_json(_path(sample, endpoint), stored)


def _whole_reply(client: Any, request: dict[str, Any], retries: int, stopped: Event) -> str:
    """Anything less is the server's failure, and must not be stored as the model's mistake."""
    for _ in range(retries + 1):
        choices = getattr(_send(client, request, stopped), "choices", None)
        text = getattr(choices[0].message, "content", None) if choices else None
        if not choices:
            cause, remedy = "a page or an error in place of a reply", "Check the server, and endpoint.base_url"
        elif choices[0].finish_reason == "length":
            cause, remedy = "a reply was cut off", "Raise endpoint.max_tokens"
        elif choices[0].finish_reason == "content_filter" or not isinstance(text, str) or not without_reasoning(text):
            cause, remedy = "a reply was empty or filtered", "Check the server"
        else:
            return text
    raise _failure(cause, remedy)


def _send(client: Any, request: dict[str, Any], stopped: Event) -> Any:
    from openai import OpenAIError

    for pause in (*_PAUSES, None):
        try:
            return client.chat.completions.create(**request)
        except JSONDecodeError:
            break
        except OpenAIError as error:
            status = getattr(error, "status_code", 0)
            passing = status == 429 and getattr(error, "code", None) != "insufficient_quota"
            if not passing or pause is None or stopped.wait(pause):
                # The server's own message is left out, because it may quote the key.
                cause = f"{type(error).__name__} {status or ''}".strip()
                raise _failure(cause, _REMEDIES.get(status, "Check the server, and endpoint.base_url")) from None
    return None


def _failure(cause: str, remedy: str) -> InputError:
    return InputError(f"The endpoint failed ({cause}). {remedy}. Then run again: finished rationales are kept.")
