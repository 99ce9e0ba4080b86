"""Compares an output with a gold answer."""

from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np

from tsh._errors import InputError
from tsh.answers.answer import RANGE, Answer, Kind
from tsh.answers.clock import DAY_MS, Clock, offset
from tsh.answers.reading import Unreadable, read_answer

MIN_IOU = 0.5


@dataclass(frozen=True)
class Score:
    parsed: bool
    correct: bool
    lenient: bool  # correct, but for the anomaly's activity
    iou: float  # NaN where the gold answer has no range


def score_answer(kind: Kind, gold: str, output: str, activities: tuple[str, ...]) -> Score:
    def read(text: str, lenient: bool = False) -> dict[str, Any]:
        try:
            return read_answer(text, kind, activities, lenient)
        except Unreadable:
            return {}

    truth, strict = read(gold), read(output)
    if len(truth) < len(kind) and truth != {"verdict": False}:
        raise InputError(
            f"The gold answer {gold!r} must give one {' and one '.join(kind)}. "
            f"If it names an activity other than {', '.join(activities)}, pass activities=cohort.activities."
        )
    given = strict or read(output, lenient=True)
    right = {part: given.get(part) == value for part, value in truth.items()}
    iou = nan
    if "span" in truth:
        iou = _iou(truth["span"], given["span"]) if "span" in given else 0.0
        right["span"] = iou >= MIN_IOU
    lenient = all(right[part] for part in right if part != "activity" or "verdict" not in kind)
    return Score(bool(strict), all(right.values()), lenient, iou)


def range_in(output: str, clock: Clock, n: int, activities: tuple[str, ...]) -> tuple[float, float] | None:
    """The rows of the time range that an output gives, if any. They may lie outside the window of `n`."""
    try:
        ends = read_answer(output, RANGE, activities).get("span")
    except Unreadable:
        return None
    if not ends:
        return None
    half = round(500 * n / clock.rate)
    start, stop = (half + min((offset(time, clock.start_ms + half) for time in end), key=abs) for end in ends)
    stop = DAY_MS if (stop, 2 * half) == (0, DAY_MS) else stop  # a whole day ends at the time at which it began
    return start * clock.rate / 1000, stop * clock.rate / 1000


def agreement(given: list[Answer], gold: list[Answer]) -> np.ndarray:
    """Whether each given answer would be right for each gold one."""
    codes: dict[Answer, int] = {}
    rest = np.array(
        [codes.setdefault(replace(a, span=a.span and (0, 0), regime=None), len(codes)) for a in given + gold]
    )
    start, stop = np.array([answer.span or (0, 1) for answer in given + gold]).T
    rows, columns = np.s_[: len(given), None], np.s_[None, len(given) :]
    overlap = np.minimum(stop[rows], stop[columns]) - np.maximum(start[rows], start[columns])
    union = np.maximum(stop[rows], stop[columns]) - np.minimum(start[rows], start[columns])
    return (rest[rows] == rest[columns]) & (overlap >= MIN_IOU * union)


def _iou(gold: tuple[tuple[int, ...], ...], given: tuple[tuple[int, ...], ...]) -> float:
    """Each time takes its reading nearest the gold. All are then measured from the gold start."""
    origin = gold[0][0]
    length = min((reading - origin) % DAY_MS for reading in gold[1])
    start = min((offset(reading, origin) for reading in given[0]), key=abs)
    stop = length + min((offset(reading, origin + length) for reading in given[1]), key=abs)
    # A range that is far from a long gold one has then gained a day, at one end or the other.
    ranges = [(start, stop)] if stop - start <= DAY_MS else [(start + DAY_MS, stop), (start, stop - DAY_MS)]
    return max(max(0, min(b, length) - max(a, 0)) / (max(b, length) - min(a, 0) or 1) for a, b in ranges)
