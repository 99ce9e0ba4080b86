"""The material of one split: natural windows and bouts where there are enough, stitched ones otherwise."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from heapq import nlargest
from itertools import accumulate
from math import ceil
from random import Random
from typing import NamedTuple

import numpy as np

from tsh.data.cohort import Cohort, Run
from tsh.haystack.timeline import Segment, Span, labels_of

ENOUGH = 5  # an activity with fewer disjoint stretches of the needed kind is stitched
_SURVEY = 200  # seeded proposals within which a split must show that many windows
_MIN_LABELLED = 0.6
_MAX_STITCHED_STATES = 3  # in an `any` background


class Redraw(Exception):
    """This attempt at a sample failed. The message says why, for when every attempt does."""


class Background(NamedTuple):
    pieces: list[Span]
    timeline: list[Segment]
    activities: frozenset[str]


class States(NamedTuple):
    """What makes a background `mixed`: how many activities, and how many samples make a state long."""

    least: int
    most: int
    samples: int


class Pool:
    def __init__(self, cohort: Cohort, split: str, stitch: bool = True, only: str | None = None) -> None:
        self.cohort, self.stitch = cohort, stitch
        people = {person for person in cohort.splits[split] if only in (None, person)}
        self._recording_stops = {run.recording: run.stop for run in cohort._runs}
        self._bouts: dict[str, list[Run]] = defaultdict(list)
        for run in cohort._runs:
            if run.activity is not None and run.participant in people:
                self._bouts[run.activity].append(run)
        self.activities = [activity for activity in cohort.activities if activity in self._bouts]
        self._rows = {activity: sum(map(_size, bouts)) for activity, bouts in self._bouts.items()}
        for bouts in self._bouts.values():
            bouts.sort(key=_size, reverse=True)
        # The greatest length of which an activity has ENOUGH disjoint crops.
        self._plentiful = {
            activity: nlargest(ENOUGH, (_size(b) // (k + 1) for b in bouts[:ENOUGH] for k in range(ENOUGH)))[-1]
            for activity, bouts in self._bouts.items()
        }
        self._anchors: dict[tuple[str, int, States | None], tuple[list[Run], list[int]] | None] = {}

    def crop(self, rng: Random, activity: str, length: int) -> list[Span]:
        """`length` rows of one activity: a random crop of a random bout, or several joined."""
        bouts = self._bouts[activity]
        if self.stitch and length > self._plentiful[activity]:
            return self._stitch(rng, bouts, length)
        long_enough = bisect_right(bouts, -length, key=lambda bout: bout.start - bout.stop)
        if not long_enough:
            raise Redraw(f"no bout of {activity} has {length} samples, and stitching is off")
        return [_crop(rng, bouts[rng.randrange(long_enough)], length)]

    def crop_starts(
        self, rng: Random, activity: str, length: int, room: int, count: int, stranger_to: str | None
    ) -> np.ndarray:
        """The first rows of random crops with `room` rows of their bout on each side; none if such are scarce."""
        bouts, needed = self._bouts[activity], length + 2 * room
        if needed > self._plentiful[activity]:
            return np.array([], dtype=int)
        drawn = rng.choices(bouts[: bisect_right(bouts, -needed, key=lambda bout: bout.start - bout.stop)], k=count)
        firsts = [b.start + int(rng.random() * (_size(b) - needed + 1)) for b in drawn if b.participant != stranger_to]
        return np.array(firsts, dtype=int) + room

    def pure(self, rng: Random, activity: str, n: int) -> Background:
        return Background(self.crop(rng, activity, n), [Segment(activity, 0, n)], frozenset([activity]))

    def any(self, rng: Random, n: int, without: tuple[str, ...]) -> Background:
        """A window around a random labelled moment, with none of the activities `without`."""
        allowed = [activity for activity in self.activities if activity not in without]
        if not allowed:
            raise Redraw("the split has too few activities")
        weights = [self._rows[activity] for activity in allowed]
        usual = self.cohort.background if self.cohort.background in allowed else None
        for _ in range(_SURVEY):
            activity = usual or rng.choices(allowed, weights)[0]
            if self._anchors_for(activity, n, None):
                window = self._propose(rng, activity, n, None)
                if window and window.activities.isdisjoint(without):
                    return window
            elif self.stitch and not usual:
                count = rng.randint(1, min(_MAX_STITCHED_STATES, len(allowed), n))
                return self._stitch_states(rng, activity, allowed, count, n, max(1, n // 5))
        if usual and self.stitch:
            return self.pure(rng, usual, n)
        raise Redraw(f"no window of {n} samples is {_MIN_LABELLED:.0%} labelled and free of the needles")

    def mixed(self, rng: Random, host: str, n: int, states: States, without: Collection[str]) -> Background:
        """A window of several activities, in which `host` and at least one other have a long state."""
        if self._anchors_for(host, n, states):
            for _ in range(_SURVEY):
                window = self._propose(rng, host, n, states)
                if window and window.activities.isdisjoint(without):
                    return window
        allowed = [activity for activity in self.activities if activity not in without]
        most = min(states.most, len(allowed), n // states.samples)
        if not self.stitch or most < states.least:
            raise Redraw(f"no window of {n} samples holds {states.least} long states")
        return self._stitch_states(rng, host, allowed, rng.randint(states.least, most), n, states.samples)

    def _anchors_for(self, activity: str, n: int, states: States | None) -> tuple[list[Run], list[int]] | None:
        """The bouts to draw natural windows around, with cumulative weights; None if they give too few."""
        key = activity, n, states
        if key not in self._anchors:
            bouts = [
                bout
                for bout in self._bouts[activity]
                if self._recording_stops[bout.recording] - bout.recording >= n
                and (states is None or _size(bout) >= states.samples)
            ]
            weights = list(accumulate(1 if states else _size(bout) for bout in bouts))
            self._anchors[key] = (bouts, weights) if bouts else None
            if bouts and self.stitch and not self._has_enough(activity, n, states):
                self._anchors[key] = None
        return self._anchors[key]

    def _has_enough(self, activity: str, n: int, states: States | None) -> bool:
        rng = Random(0)
        windows = (self._propose(rng, activity, n, states) for _ in range(_SURVEY))
        disjoint = reach = 0
        for start, stop in sorted(window.pieces[0] for window in windows if window):
            if start >= reach:
                disjoint, reach = disjoint + 1, stop
        return disjoint >= ENOUGH

    def _propose(self, rng: Random, activity: str, n: int, states: States | None) -> Background | None:
        anchors = self._anchors[activity, n, states]
        assert anchors
        (bout,) = rng.choices(anchors[0], cum_weights=anchors[1])
        # A mixed window must hold an end of the bout.
        row = rng.choice((bout.start, bout.stop - 1)) if states else rng.randrange(bout.start, bout.stop)
        start = rng.randint(max(bout.recording, row - n + 1), min(row, self._recording_stops[bout.recording] - n))
        timeline = labels_of(self.cohort, [(start, start + n)])
        labelled = [(s.activity, s.stop - s.start) for s in timeline if s.activity is not None]
        activities = frozenset(name for name, _ in labelled)
        if sum(length for _, length in labelled) < _MIN_LABELLED * n:
            return None
        if states:
            long_states = {name for name, length in labelled if length >= states.samples}
            if not (activity in long_states and len(long_states) > 1):
                return None
            if not states.least <= len(activities) <= states.most:
                return None
        return Background([(start, start + n)], timeline, activities)

    def _stitch_states(
        self, rng: Random, host: str, allowed: list[str], count: int, n: int, shortest: int
    ) -> Background:
        activities = [host, *rng.sample([name for name in allowed if name != host], count - 1)]
        rng.shuffle(activities)
        pieces: list[Span] = []
        timeline: list[Segment] = []
        for activity, extra in zip(activities, share_out(rng, n - count * shortest, count), strict=True):
            start = timeline[-1].stop if timeline else 0
            pieces += self.crop(rng, activity, shortest + extra)
            timeline.append(Segment(activity, start, start + shortest + extra))
        return Background(pieces, timeline, frozenset(activities))

    @staticmethod
    def _stitch(rng: Random, bouts: list[Run], length: int) -> list[Span]:
        """Whole bouts in random order, each used once before any is used again."""
        pieces: list[Span] = []
        unused: list[Run] = []
        while length:
            unused = unused or list(bouts)
            bout = unused.pop(int(rng.random() * len(unused)))
            pieces.append((bout.start, bout.stop) if _size(bout) <= length else _crop(rng, bout, length))
            length -= min(length, _size(bout))
        return pieces


def share_out(rng: Random, total: int, parts: int) -> list[int]:
    """`total` cut at random into `parts` whole numbers."""
    cuts = sorted([rng.randint(0, total) for _ in range(parts - 1)])
    return [after - before for before, after in zip([0, *cuts], [*cuts, total], strict=True)]


def samples_in(share: float, n: int) -> int:
    """The fewest whole samples that make `share` of `n`, safe from 0.07 * 100 > 7."""
    return ceil(share * n - 1e-9)


def _size(bout: Run) -> int:
    return bout.stop - bout.start


def _crop(rng: Random, bout: Run, length: int) -> Span:
    start = rng.randint(bout.start, bout.stop - length)
    return start, start + length
