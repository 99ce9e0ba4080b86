"""Rationales by the paper's method: a language model explains the gold answer from a plot and metadata."""

import base64
import io
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import Any

from tsh._errors import InputError, check_version
from tsh._files import cache_folder, digest, progress, read_json, write_json
from tsh.benchmark.evaluate import score
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.models.config import Endpoint

RATIONALE_VERSION = 1
_PLOT_POINTS = 5000
_DRAWING = Lock()  # matplotlib is not safe across threads
_BRIEF = (
    "You write worked examples for a model that reads raw wrist accelerometer data. In one paragraph of 100 to "
    "150 words, reason step by step from the patterns in the signal to the correct answer. The model will see "
    "only the signal, so mention no plot, timeline, insertion or given answer. Finish with 'Answer:' and the "
    "correct answer."
)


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
        with client, ThreadPoolExecutor(endpoint.threads) as threads:
            # An error leaves the map, which cancels what has not been sent.
            done = threads.map(lambda sample_id: _request(client, bench[sample_id], endpoint), waiting)
            list(progress(done, total=len(waiting), desc="Writing rationales"))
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
    lines = [f"The recording runs {clock.span(0, len(signal))} at {sample.rate:g} Hz. Its segments, with x, y, z in g:"]
    for activity, start, stop, _ in sample.timeline:
        mean, spread = (", ".join(f"{v:.3f}" for v in f(0)) for f in (signal[start:stop].mean, signal[start:stop].std))
        lines.append(f"- {activity or 'unlabelled'} {clock.span(start, stop)}: mean {mean}; SD {spread}")
    return "\n".join([*lines, f"Question: {sample.question}", f"Correct answer: {sample.answer}"])


def _path(sample: Sample, endpoint: Endpoint) -> Path:
    writer = endpoint.model_dump(include={"model", "base_url", "image", "temperature", "max_tokens"})
    key = digest(sample.id, sample.recipe, sample.question, sample.answer, writer, _BRIEF)
    return cache_folder() / "rationales" / key[:2] / f"{key}.json"


def _stored(sample: Sample, endpoint: Endpoint) -> dict[str, Any]:
    path = _path(sample, endpoint)
    stored = read_json(path) if path.exists() else {"version": RATIONALE_VERSION, "rationale": None, "rejected": []}
    check_version(path, stored["version"], RATIONALE_VERSION)
    return stored


def _settled(stored: dict[str, Any], endpoint: Endpoint) -> bool:
    return bool(stored["rationale"]) or len(stored["rejected"]) >= endpoint.attempts


def _request(client: Any, sample: Sample, endpoint: Endpoint) -> None:
    content: Any = describe(sample)
    if endpoint.image:
        content = [{"type": "text", "text": content}, {"type": "image_url", "image_url": {"url": _plot(sample)}}]
    stored = _stored(sample, endpoint)
    while not _settled(stored, endpoint):
        reply = _complete(client, content, endpoint)
        reasoning, marker, _ = reply.rpartition("Answer:")
        if reasoning.strip("* \n") and score(sample.definition, sample.answer, reply, sample.cohort.activities).correct:
            stored["rationale"] = f"{reasoning.rstrip('* ').strip()} {marker} {sample.answer}"
        else:
            stored["rejected"].append(reply)
        write_json(_path(sample, endpoint), stored)


def _complete(client: Any, content: Any, endpoint: Endpoint) -> str:
    from openai import OpenAIError

    try:
        response = client.chat.completions.create(
            model=endpoint.model,
            messages=[{"role": "system", "content": _BRIEF}, {"role": "user", "content": content}],
            temperature=endpoint.temperature,
            max_tokens=endpoint.max_tokens,
        )
    except OpenAIError as error:
        # The server's own message is left out, because it may quote the key.
        cause = f"{type(error).__name__} {getattr(error, 'status_code', '')}".strip()
        raise InputError(
            f"The endpoint failed ({cause}). Check OPENAI_API_KEY, endpoint.base_url and endpoint.model, "
            "and run again: finished rationales are kept."
        ) from None
    return (response.choices[0].message.content or "") if response.choices else ""


def _plot(sample: Sample) -> str:
    """The three axes with the needles shaded, as a data URL."""
    from matplotlib.figure import Figure

    signal, image = sample.signal, io.BytesIO()
    shown = range(0, len(signal), -(-len(signal) // _PLOT_POINTS))
    with _DRAWING:
        figure = Figure(figsize=(10, 5), layout="tight")
        for axis, panel in enumerate(figure.subplots(3, sharex=True)):
            panel.plot([row / sample.rate for row in shown], signal[:: shown.step, axis], linewidth=0.6)
            panel.set_ylabel(f"{'xyz'[axis]} (g)")
            for needle in (segment for segment in sample.timeline if segment.inserted):
                panel.axvspan(needle.start / sample.rate, needle.stop / sample.rate, color="orange", alpha=0.3)
        panel.set_xlabel(f"seconds after {sample.scene.clock.at(0)}")
        figure.savefig(image, format="png", dpi=100)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
