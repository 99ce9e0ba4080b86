"""A sample, which knows its answer, and a problem, which does not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from math import ceil
from typing import Any, ClassVar

import numpy as np

from tsh._errors import InputError
from tsh.answers.clock import Clock
from tsh.data.cohort import Cohort
from tsh.data.resample import resample
from tsh.data.sensor import WRIST, Measured, Sensor
from tsh.haystack.recipe import Recipe, build_signal, build_timeline
from tsh.haystack.timeline import Segment, run_at
from tsh.tasks import PRESUMING
from tsh.tasks.task import NATURAL, Query, Scene, Task

CLASSIFICATION, CLASSIFICATION_RATE = "classification", 50.0
SERIES_MARK = "[accelerometer data x/y/z axes]"
# The paper's Table 11.
_PROMPT = (
    "You are given {data}. The recording spans {span}.\n\nQuestion: {question}\n\n{mark}\n\n"
    "Instructions: Analyze the {kind} data carefully. Think step-by-step about what the signal "
    "patterns indicate. Write your reasoning as a natural paragraph. "
    'End your response with "Answer: <your answer>"'
)
_IF_ABSENT = " (If what is asked about does not occur at all, answer {}.)"
_WRIST_DATA = "accelerometer data in all three dimensions from a wrist-worn sensor"


def series_mark(sensor: Sensor) -> str:
    """Where a prompt stands for the signal."""
    return SERIES_MARK if sensor == WRIST else f"[{sensor.name} data]"


def write_prompt(question: str, clock: Clock, n: int, sensor: Sensor = WRIST) -> str:
    data, kind = f"{sensor.name} data ({sensor.described})", sensor.name
    if sensor == WRIST:
        data, kind = _WRIST_DATA, "accelerometer"
    return _PROMPT.format(data=data, span=clock.span(0, n), question=question, mark=series_mark(sensor), kind=kind)


@dataclass(frozen=True, eq=False)
class Problem(Measured):
    id: str
    signal: np.ndarray = field(repr=False)
    rate: float
    start: datetime
    question: str
    activities: tuple[str, ...]
    _sensor: Sensor = field(default=WRIST, repr=False)
    _wording: str = field(default="", repr=False)  # the question, if a benchmark asked it
    _tested: tuple[str, tuple[str, ...]] = field(default=("", ()), repr=False)  # a data set, and all its test people
    _hint: str = field(default="", repr=False)  # which follows the question in a prompt
    plot: ClassVar[Callable[..., Any]]  # joined on in tsh/__init__.py

    @property
    def prompt(self) -> str:
        clock = Clock.starting(self.start, self.rate)
        return write_prompt(self.question + self._hint, clock, len(self.signal), self._sensor)

    def _check(self) -> None:
        shape, wanted = np.shape(self.signal), len(self.channels)
        if not self.question.strip():
            raise InputError("The question is empty.")
        if shape[1:] != (wanted,) or not shape[0]:
            remedy = " Transpose it." if len(shape) == 2 and 0 < shape[0] < shape[1] else ""
            raise InputError(f"The signal must have some rows of {wanted} channel(s), not the shape {shape}.{remedy}")
        if not np.isfinite(self.signal).all():
            row = np.isfinite(self.signal).all(axis=1).argmin()
            raise InputError(f"Row {row:,} of the signal is not finite. Fill the gap, or ask about an unbroken part.")


@dataclass(frozen=True, eq=False)
class Sample:
    id: str
    task: str
    split: str
    context_seconds: float
    question: str
    answer: str
    query: Query
    cohort: Cohort = field(repr=False)
    recipe: Recipe = field(repr=False)
    definition: Task = field(repr=False)  # of its task, at the benchmark's difficulty
    plot: ClassVar[Callable[..., Any]]  # joined on in tsh/__init__.py

    @property
    def rate(self) -> float:
        return self.cohort.rate

    @cached_property
    def start(self) -> datetime:
        row = self.recipe.background[0][0]
        return self.cohort._clock(run_at(self.cohort, row), row)

    @property
    def participants(self) -> tuple[str, ...]:
        return tuple(sorted({run_at(self.cohort, row).participant for row, _ in self.recipe.pieces}))

    @property
    def signal(self) -> np.ndarray:
        """Built anew on each use, so that holding samples costs no memory."""
        return build_signal(self.cohort, self.recipe)

    @cached_property
    def timeline(self) -> list[Segment]:
        return build_timeline(self.cohort, self.recipe)

    @property
    def rationale(self) -> str:
        """Step-by-step reasoning written from the timeline, ending in the gold answer."""
        return f"{self.definition.rationale(self.scene, self.query)} Answer: {self.answer}"

    @property
    def problem(self) -> Problem:
        cohort, question = self.cohort, self.question
        shown = self.id, self.signal, self.rate, self.start, question, cohort.activities, cohort._sensor
        tested = cohort.name, (cohort.splits["test"] or self.participants) if self.split == "test" else ()
        return Problem(*shown, question, tested, self._hint)

    @property
    def _hint(self) -> str:
        """The same for a whole cell. Without it, the longest period without jogging might be the whole window."""
        allowed = self.task in PRESUMING and self.definition.difficulty.absent
        return _IF_ABSENT.format(0 if self.task == "counting" else None) if allowed else ""

    @property
    def _marked(self) -> list[Segment]:
        """The timeline, for teaching a model what to find: in a natural window, events are marked as needles."""
        if self.recipe.method != NATURAL:
            return self.timeline
        return [s._replace(inserted=s.activity not in (None, self.cohort._prevailing)) for s in self.timeline]

    @property
    def scene(self) -> Scene:
        clock = Clock.starting(self.start, self.rate)
        difficulty = self.definition.difficulty.at(self.timeline[-1].stop / self.rate)
        return Scene(self.timeline, clock, self.cohort.regimes, difficulty)


class Window(Sample):
    """A sample of the classification benchmark: no needles, resampled, and answered without a rationale."""

    @property
    def rate(self) -> float:
        return CLASSIFICATION_RATE

    @property
    def signal(self) -> np.ndarray:
        return resample(super().signal, self.cohort.rate, self.rate)

    @cached_property
    def timeline(self) -> list[Segment]:
        segments = build_timeline(self.cohort, self.recipe)
        edges = [ceil(edge * self.rate / self.cohort.rate) for edge in (0, *(s.stop for s in segments))]
        return [Segment(s.activity, a, b) for s, a, b in zip(segments, edges, edges[1:], strict=False) if a < b]

    @property
    def rationale(self) -> str:
        return f"Answer: {self.answer}."
