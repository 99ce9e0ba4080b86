"""A stretch of a problem's signal, as text, as an image or as events."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tsh._errors import InputError, check_name, check_whole
from tsh.answers.clock import TIME, Clock, offset, read_time
from tsh.benchmark.sample import Problem
from tsh.haystack.timeline import Span
from tsh.load import load_model
from tsh.models.shipped import Shipped

_COLUMNS = 1000  # of pixels in a plot


@dataclass(frozen=True)
class View:
    kind: str = "text"
    tokens: int = 4000  # for a table of values
    calls: int = 12  # of tools, for each problem
    segmenter: str | Path | None = None  # a checkpoint's folder
    reader: str | Path | None = None  # likewise, in place of the shipped event reader
    instructions: str | None = None  # in place of the paper's, which ask for reasoning step by step

    def __post_init__(self) -> None:
        check_name("view", self.kind, ("text", "plot", "tools", "events"))
        check_whole("tokens", self.tokens, 200, 10**7)
        check_whole("calls", self.calls, 1, 1000)
        if self.segmenter and self.kind != "tools":
            raise InputError("A segmenter's labels are a tool. Use the view tools, or leave segmenter out.")
        if self.reader and self.kind != "events":
            raise InputError("An event reader gives events. Use the view events, or leave reader out.")

    @cached_property
    def loaded_reader(self) -> Any:
        model = load_model(self.reader or "event-reader")
        if not hasattr(getattr(model, "model", model), "bridge"):
            raise InputError(
                f"{self.reader} is no event reader. Give a folder like build/quick/models/event-reader-42."
            )
        return model

    @cached_property
    def loaded_segmenter(self) -> Any:
        from tsh.models.checkpoint import read_checkpoint  # these bring in torch
        from tsh.models.segmenter.priors import STORED_PRIORS
        from tsh.models.segmenter.scanner import load_segmenter

        checkpoint = read_checkpoint(Path(str(self.segmenter)).expanduser())
        if STORED_PRIORS not in checkpoint.settings:
            raise InputError(f"{self.segmenter} is not a segmenter. Give a folder like build/quick/models/segmenter.")
        return load_segmenter(checkpoint, None)


def stretch(problem: Problem, start: str, stop: str) -> Problem:
    """The part between two clock times. An empty time stands for that end of the recording."""
    clock, n = _clock(problem), len(problem.signal)
    half = round(n / problem.rate * 500)  # milliseconds

    def row(time: str) -> int:
        if not (match := TIME.search(time)) or not (readings := read_time(match)):
            raise InputError(f"{time!r} is not a clock time like {clock.at(0)}.")
        from_middle = min((offset(reading, clock.start_ms + half) for reading in readings), key=abs)
        return min(max(round((half + from_middle) * problem.rate / 1000), 0), n)

    first, last = row(start) if start else 0, row(stop) if stop else n
    if last == 0 and clock.at(0) == clock.at(n):  # a whole day ends at the time at which it began
        last = n
    if first >= last:
        raise InputError(f"No sample lies between those times. The recording runs {clock.span(0, n)}.")
    began = problem.start + timedelta(seconds=first / problem.rate)
    return replace(problem, signal=problem.signal[first:last], start=began)


def values(problem: Problem, tokens: int) -> str:
    """As many rows as fit. A character counts as a token, since some tokenizers give each digit its own."""
    clock, n = _clock(problem), len(problem.signal)
    rows, places = min(n, tokens // 20), _decimal_places(problem)
    while True:
        edges = np.linspace(0, n, rows + 1).astype(int)
        lines = [f"Each row gives the means over {n / rows / problem.rate:.3g} s, and the standard deviation in them."]
        lines.append(" ".join(["time", *problem.channels, "sd"]))
        for first, part in zip(edges, np.split(problem.signal, edges[1:-1]), strict=False):
            means = " ".join(f"{mean:.{places}f}" for mean in part.mean(axis=0, dtype=float))
            spread = np.linalg.norm(part.std(axis=0, dtype=float))
            lines.append(f"{clock.at(first)} {means} {spread:.{places + 1}f}")
        text = "\n".join(lines)
        if len(text) <= tokens or rows == 1:
            return text
        rows = max(1, rows * tokens // len(text))


def summary(problem: Problem) -> str:
    lines = [f"The signal {_clock(problem).span(0, len(problem.signal))}, at {problem.rate:g} Hz:"]
    places = _decimal_places(problem)
    for name, channel in zip(problem.channels, problem.signal.T.astype(float), strict=True):
        peak = np.abs(np.fft.rfft(channel - channel.mean())).argmax() * problem.rate / len(channel)
        spread = f"sd {channel.std():.{places + 1}f}, range {channel.min():.{places}f} to {channel.max():.{places}f}"
        lines.append(f"{name}: mean {channel.mean():.{places}f}, {spread}, strongest frequency {peak:.2f} Hz")
    return "\n".join(lines)


def plot(problem: Problem, shaded: Sequence[Span] = ()) -> str:
    """A PNG, as a data URL. Each column of pixels spans its extremes, so that no short burst is lost."""
    from matplotlib import style
    from matplotlib.figure import Figure

    signal, image = problem.signal, io.BytesIO()
    edges = np.linspace(0, len(signal), min(len(signal), _COLUMNS), endpoint=False).astype(int)
    extremes = np.stack([np.minimum.reduceat(signal, edges), np.maximum.reduceat(signal, edges)], axis=1)
    ticks = np.linspace(0, len(signal), 7)
    with style.context("default"):  # a notebook's style must not change what a model is sent
        figure = Figure(figsize=(10, 5), layout="constrained")
        panels = figure.subplots(signal.shape[1], sharex=True, squeeze=False)[:, 0]
        for panel, name, channel in zip(panels, problem.channels, extremes.T, strict=True):
            panel.plot(edges.repeat(2), channel.T.ravel(), linewidth=0.7)
            panel.set(ylabel=name, xlim=(0, len(signal)))
            panel.grid(axis="x")
            for span in shaded:
                panel.axvspan(*span, color="orange", alpha=0.3)
        panels[-1].set_xticks(ticks, [_clock(problem).at(tick) for tick in ticks])
        figure.savefig(image, format="png", dpi=100, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def labels(problem: Problem, segmenter: Any) -> str:
    timeline, clock = segmenter.timeline(segmenter.evidence(problem)), _clock(problem)
    return "\n".join(f"{part.activity or 'unlabelled'} {clock.span(part.start, part.stop)}" for part in timeline)


def events(problem: Problem, reader: Any) -> str:
    """Those that the event reader's own language model gets."""
    if isinstance(reader, Shipped):
        reader.check_signal(problem)
    bridge = getattr(reader, "model", reader).bridge
    (found,) = bridge.events([bridge.candidates(problem)], [problem.question * (problem.question == problem._wording)])
    table = found.table(problem.activities, _clock(problem)).to_csv(index=False, lineterminator="\n")
    return (
        "A trained model found these short events. Each has the chance that it is real and rightly named, and the "
        f"background activity around it. {found.warning}\n{table.strip() if len(found.spans) else 'There are none.'}"
    )


def _decimal_places(problem: Problem) -> int:
    """Two, or more for a signal whose numbers are all small, such as an EEG in volts."""
    largest = float(np.abs(problem.signal).max()) or 1
    return max(2, 1 - int(np.floor(np.log10(largest))))


def _clock(problem: Problem) -> Clock:
    return Clock.starting(problem.start, problem.rate)
