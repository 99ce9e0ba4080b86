"""Timelines: which activity holds which samples of a window."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tsh.data.cohort import Cohort, Run

Span = tuple[int, int]  # [start, stop)


class Segment(NamedTuple):
    activity: str | None
    start: int
    stop: int
    inserted: bool = False


def run_at(cohort: Cohort, row: int) -> Run:
    return cohort._runs[bisect_right(cohort._run_starts, row) - 1]


def labels_of(cohort: Cohort, pieces: Iterable[Span]) -> list[Segment]:
    """The timeline of the cohort's row spans laid end to end."""
    runs, starts = cohort._runs, cohort._run_starts
    segments: list[Segment] = []
    position = 0
    for row, stop in pieces:
        index = bisect_right(starts, row) - 1
        while row < stop:
            run = runs[index]
            length = min(run.stop, stop) - row
            start = segments.pop().start if segments and segments[-1].activity == run.activity else position
            row, position, index = row + length, position + length, index + 1
            segments.append(Segment(run.activity, start, position))
    return segments


def cut(pieces: Sequence[Span], positions: np.ndarray) -> np.ndarray:
    """The cohort's rows at these positions of the pieces laid end to end. One past an end gives that end."""
    if len(pieces) == 1:
        return np.minimum(np.maximum(positions, 0) + pieces[0][0], pieces[0][1] - 1)
    starts, stops = np.array(pieces).T
    ends = (stops - starts).cumsum()
    positions = positions.clip(0, ends[-1] - 1)
    return positions + (stops - ends)[ends.searchsorted(positions, side="right")]


def overlay(background: Sequence[Segment], needles: Iterable[Segment]) -> list[Segment]:
    """The background with needles, which do not overlap each other, written over it."""
    timeline: list[Segment] = []
    position = 0
    for needle in sorted(needles, key=lambda needle: needle.start):
        timeline += [*_clip(background, position, needle.start), needle]
        position = needle.stop
    return timeline + _clip(background, position, background[-1].stop)


def _clip(segments: Sequence[Segment], start: int, stop: int) -> list[Segment]:
    return [
        Segment(activity, max(first, start), min(last, stop))
        for activity, first, last, _ in segments
        if first < stop and start < last and start < stop
    ]


def bouts_of(timeline: Iterable[Segment], activity: str) -> list[Span]:
    """Maximal runs of one activity, inserted or not."""
    bouts: list[Span] = []
    for segment in timeline:
        if segment.activity == activity:
            start = bouts.pop()[0] if bouts and bouts[-1][1] == segment.start else segment.start
            bouts.append((start, segment.stop))
    return bouts


def activity_at(timeline: Iterable[Segment], position: int) -> str | None:
    return next((s.activity for s in timeline if s.start <= position < s.stop), None)
