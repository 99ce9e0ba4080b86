"""Rationales by the paper's method: a language model explains the gold answer from a plot and metadata."""

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from tsh._errors import InputError, check_version
from tsh._files import cache_folder, digest, progress, read_json, write_json
from tsh.answers.wrappers import MARKER, without_reasoning
from tsh.benchmark.evaluate import score
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.models.chat.connection import STOPS, GivenUp, check_installed, connect, finish, first_cause, reply_of
from tsh.models.chat.views import plot
from tsh.models.config import Strict

RATIONALE_VERSION = 1
_WAITS = 7  # for a rate limit to lift, of 3 s and then twice as long each time
_REMEDIES = {
    "cut off": "Raise endpoint.max_tokens",
    "too long": "Lower endpoint.max_tokens, or give the server a longer context",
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
        check_key()
        print(
            f"Sending {len(waiting):,} requests to {endpoint.model}, and at most "
            f"{len(waiting) * endpoint.attempts:,} if rationales are rejected; {len(ids) - len(waiting):,} are cached.",
            file=sys.stderr,
            flush=True,
        )
        finish(_write_all(bench, waiting, endpoint))
    return {sample_id: _stored(bench[sample_id], endpoint)["rationale"] for sample_id in ids}


def unanswered(bench: Benchmark, ids: Sequence[str], endpoint: Endpoint) -> list[str]:
    return [sample_id for sample_id in ids if not _settled(_stored(bench[sample_id], endpoint), endpoint)]


def check_key() -> None:
    check_installed()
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


def _server(endpoint: Endpoint) -> str:
    return (endpoint.base_url or os.environ.get("OPENAI_BASE_URL", "")).rstrip("/")


def _path(sample: Sample, endpoint: Endpoint, released: bool = False) -> Path:
    """The first release's key left out OPENAI_BASE_URL. Ours leaves out max_tokens, which changes no whole reply."""
    writer = endpoint.model_dump(include={"model", "base_url", "image", "temperature", "max_tokens"})
    if not released:
        writer |= {"base_url": _server(endpoint), "max_tokens": None}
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


async def _write_all(bench: Benchmark, ids: list[str], endpoint: Endpoint) -> None:
    # The provider's client retries a failed request. Inspect's longer waits are kept for a rate limit.
    options = endpoint.model_dump(include={"temperature", "max_tokens"}) | {"max_connections": endpoint.threads}
    options |= {"base_url": _server(endpoint) or "https://api.openai.com/v1", "max_retries": _WAITS}
    model = connect(f"openai-api/openai/{endpoint.model}", options, max_retries=endpoint.retries, client_timeout=300)
    model.api.should_retry = lambda error: _status(error) == 429 and error.code != "insufficient_quota"
    waiting = (bench[sample_id] for sample_id in progress(ids, desc="Writing rationales"))

    async def write_some() -> None:
        try:
            for sample in waiting:
                stored = _stored(sample, endpoint)
                while not _settled(stored, endpoint):
                    _judge(sample, await _whole_reply(model, sample, endpoint), stored)
                    write_json(_path(sample, endpoint), stored)
        finally:
            waiting.close()  # after a failure the others send no more, and keep what is paid for

    writers = [write_some() for _ in range(endpoint.threads)]
    for error in filter(None, await asyncio.gather(*writers, return_exceptions=True)):
        raise error


async def _whole_reply(model: Any, sample: Sample, endpoint: Endpoint) -> str:
    """Anything less is the server's failure, and must not be stored as the model's mistake."""
    from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText
    from openai import APIError

    content: Any = describe(sample)
    if endpoint.image:
        image = plot(sample.problem, [(part.start, part.stop) for part in sample.timeline if part.inserted])
        content = [ContentText(text=content), ContentImage(image=image)]
    messages = [ChatMessageSystem(content=_BRIEF.format(sample.cohort.sensor)), ChatMessageUser(content=content)]
    for _ in range(endpoint.retries + 1):
        try:
            reply = await reply_of(model, 0, messages)
        except Exception as error:  # its message is left out, because it may quote the key
            status, kind = _status(first_cause(error)), type(first_cause(error)).__name__
            if status or isinstance(error, APIError):  # the client has retried these
                raise _failure(f"{kind} {status or ''}".strip(), status) from None
            stop = "aborted" if isinstance(error, GivenUp) else "malformed"
            continue
        if not (stop := STOPS.get(reply.stop_reason, "" if without_reasoning(reply.completion) else "empty")):
            return reply.completion
    raise _failure(f"the exchange was {stop}", stop)


def _status(error: BaseException) -> int:
    return getattr(error, "status_code", 0)


def _failure(cause: str, kind: str | int) -> InputError:
    remedy = _REMEDIES.get(kind, "Check the server, and endpoint.base_url")
    return InputError(f"The endpoint failed ({cause}). {remedy}. Then run again: finished rationales are kept.")
