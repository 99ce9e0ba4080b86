"""One question about one signal, outside any benchmark."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tsh._errors import InputError, check_kind
from tsh.answers.wrappers import final_answer
from tsh.benchmark.evaluate import Model, answers_of
from tsh.benchmark.sample import Problem, Sample
from tsh.data.sensor import MOST_CHANNELS, WRIST, Sensor

_DOUBT = re.compile(r"^There is no room for [^.]*\. ")  # the event reader's, whose count is then too low


@dataclass(frozen=True)
class Reply:
    output: str
    problem: Problem = field(repr=False)

    @property
    def answer(self) -> str:
        doubt = "".join(_DOUBT.findall(self.output))
        return doubt + final_answer(self.output.removeprefix(doubt))

    def plot(self) -> Any:
        """The signal, with any range that the answer names."""
        return self.problem.plot(self.output)


def ask(
    model: Model,
    signal: Any,
    question: str,
    *,
    rate: float | None = None,
    start: str | datetime | None = None,
    activities: Iterable[str] | None = None,
) -> Reply:
    """`signal` is a sample, or an array of (rows, channels) at `rate` rows a second that begins at `start`.

    For an array, the `activities` that an answer may name are by default those that the model learnt.
    """
    check_kind("question", question, str, '"Is there jogging in this recording?"')
    if isinstance(signal, Sample | Problem):
        if (rate, start, activities) != (None, None, None):
            raise InputError("A sample brings its own rate, start and activities. Leave them out.")
        problem = signal.problem if isinstance(signal, Sample) else signal
        hint = problem._hint * (question == problem.question)
        problem = replace(problem, question=question, _hint=hint, _tested=("", ()))  # one answer is no score
    else:
        names = _activities_of(model) if activities is None else tuple(activities)
        problem = _problem_of(signal, question, rate, start, names)
    problem._check()
    ((output, _),) = answers_of(model, [problem], record=False)
    return Reply(output, problem)


def _activities_of(model: Any) -> tuple[str, ...]:
    if hasattr(model, "learnt"):
        return tuple(model.learnt.record["activities"])
    return _activities_of(model.model) if hasattr(model, "model") else ()


def _problem_of(signal: Any, question: str, rate: Any, start: Any, activities: tuple[str, ...]) -> Problem:
    if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < float(rate) < np.inf:
        raise InputError(f"Give the signal's rate in rows a second, such as rate=100, and not {rate!r}.")
    check_kind("start", start, str | datetime | np.datetime64 | None, '"2024-05-20 09:00"')
    try:
        rows = np.asarray(signal, np.float32)
        began = pd.Timestamp("1970-01-01" if start is None else start).tz_localize(None).to_pydatetime(warn=False)
    except (TypeError, ValueError) as error:
        raise InputError(f'Give a signal of numbers alone, and a start like "2024-05-20 09:00": {error}') from error
    rows = rows[:, None] if rows.ndim == 1 else rows
    # A transposed signal keeps the wrist's channels, so that the check names the cause.
    count = rows.shape[1] if rows.ndim == 2 and 0 < rows.shape[1] <= min(len(rows), MOST_CHANNELS) else 3
    sensor = WRIST if count == 3 else Sensor.checked("sensor", range(1, count + 1), "")
    return Problem("asked", rows, float(rate), began, question, activities, sensor)
