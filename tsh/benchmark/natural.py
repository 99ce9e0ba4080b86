"""Finds windows, as they were recorded, in which a question has one answer."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import NamedTuple

from tsh.answers.answer import Answer
from tsh.answers.clock import Clock
from tsh.data.cohort import Cohort, Run
from tsh.haystack.pool import Redraw
from tsh.haystack.timeline import labels_of, run_at
from tsh.tasks.comparison import periods_of, winner
from tsh.tasks.task import Ambiguous, Query, Scene, Task

_PATIENCE = 1500  # proposals in a row that add nothing, after which a kind of window has run out
_PARTNER_TRIES = 20
_MOST_BOUTS = 5  # of an activity that is asked about, in a task that sets no range
_OVERLAPS = (0.5, 0.75, 0.9, 0.97)  # of two windows with one question; only filling a cell goes past the first


class Found(NamedTuple):
    row: int
    query: Query
    answer: Answer
    clock: Clock


class Finder:
    """The windows of one cell. Its first ones are the same however many are taken."""

    def __init__(self, cohort: Cohort, split: str, task: Task, n: int, rng: Random) -> None:
        self.cohort, self.task, self.n, self.rng = cohort, task, n, rng
        self.slots, self.overlap, self.filling = task.slots, _OVERLAPS[0], False
        self.stops = {run.recording: run.stop for run in cohort._runs}
        self.taken: dict[str, list[int]] = defaultdict(list)  # for each query, the first rows of its windows
        self.failures: Counter[str] = Counter()
        bouts: dict[str, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
        for run in cohort._runs:
            asked = run.activity not in (None, cohort._prevailing) and run.participant in cohort.splits[split]
            if asked and 2 * (run.stop - run.start) <= n <= self.stops[run.recording] - run.recording:
                bouts[str(run.activity)][run.recording].append(run)
        self.events = {activity: list(recordings.values()) for activity, recordings in sorted(bouts.items())}

    def windows(self, fill: bool) -> Iterator[Found]:
        """To `fill` a cell, it goes on with any number of bouts, and with windows that overlap more and more."""
        if not self.events:
            raise Redraw("the split has no recording that long with an event of at most half of it")
        if len(self.events) < len(self.slots):
            raise Redraw(f"it needs {len(self.slots)} kinds of event, and the split has {len(self.events)}")
        if not self.slots and len(self.cohort.regimes) < 2:
            raise Redraw("the cohort has no regimes")
        least, most = self.task.difficulty.bouts or (1, _MOST_BOUTS)
        yield from self._rounds([*range(least, most + 1)] if "count" in self.task.kind else [None])
        for overlap in _OVERLAPS if fill else ():
            self.overlap, self.filling = overlap, True
            yield from self._rounds([None])

    def _rounds(self, left: list[int | None]) -> Iterator[Found]:
        """Each holds each verdict, or each of these counts, once; for as long as two of those are left."""
        needed = min(2, len(left))
        while True:
            found = {count: self._next(count) for count in left}
            left = [count for count in left if found[count]]
            if len(left) < needed:
                return
            block = [window for windows in found.values() for window in windows]
            yield from self.rng.sample(block, len(block))

    def why_none(self) -> str:
        return f"no window was found, most often because {(self.failures.most_common(1) or [('', 0)])[0][0]}"

    @property
    def _apart(self) -> float:
        return (1 - self.overlap) * self.n

    def _next(self, count: int | None) -> list[Found]:
        for _ in range(_PATIENCE):
            try:
                found = self._around_an_event(count)
            except Redraw as failure:
                self.failures[str(failure)] += 1
                continue
            for window in found:
                insort(self.taken[repr(window.query)], window.row)
            return found
        return []

    def _around_an_event(self, count: int | None) -> list[Found]:
        # Each activity, and then each recording, is as likely as any other, so that no one patient fills a cell.
        rng, activity = self.rng, self.rng.choice(list(self.events))
        bout = rng.choice(rng.choice(self.events[activity]))
        first, last = bout.recording, self.stops[bout.recording] - self.n
        found = self._window(rng.randint(max(first, bout.stop - self.n), min(bout.start, last)), self._query(activity))
        if count not in (None, found.answer.count):
            raise Redraw("its count was not the one needed for balance")
        if found.answer.verdict is None:
            return [found]
        # The other verdict comes from the same recording, or knowing the patient would answer the question.
        for _ in range(_PARTNER_TRIES):
            with suppress(Redraw):
                other = self._window(rng.randint(first, last), found.query)
                if other.answer.verdict != found.answer.verdict and abs(other.row - found.row) >= self._apart:
                    return [found, other]
        raise Redraw("its recording has no window with the other verdict")

    def _query(self, activity: str) -> Query:
        others = self.rng.sample([name for name in self.events if name != activity], max(0, len(self.slots) - 1))
        query: Query = dict(zip(self.slots, [activity, *others], strict=False))
        return query | {slot: self.rng.choice(list(words)) for slot, words in self.task.choices.items()}

    def _window(self, row: int, query: Query) -> Found:
        cohort, task, n = self.cohort, self.task, self.n
        taken = self.taken[repr(query)]
        if bisect_left(taken, row + self._apart) > bisect_left(taken, row - self._apart + 0.25):
            raise Redraw(f"it would overlap another with the same question by more than {self.overlap:.0%}")
        clock = Clock.starting(cohort._clock(run_at(cohort, row), row), cohort.rate)
        scene = Scene(labels_of(cohort, [(row, row + n)]), clock, cohort.regimes, task.difficulty)
        try:
            answer = task.solve(scene, query)
        except Ambiguous:
            raise Redraw("its question has no unique answer") from None
        if answer.activity and answer.activity == cohort._prevailing:
            raise Redraw(f"its answer is {answer.activity}, which fills most of the time")
        asked = {*task.named(query).values(), answer.activity} - {None}
        head, tail = run_at(cohort, row), run_at(cohort, row + n - 1)
        if (head.activity in asked and head.start < row) or (tail.activity in asked and tail.stop > row + n):
            raise Redraw("an edge cuts a bout that its question is about")
        least, most = task.difficulty.bouts or (0, _MOST_BOUTS)
        most = self.n if self.filling else most
        for bouts in (scene.bouts(str(activity)) for activity in asked):
            if not least <= len(bouts) <= most or 2 * sum(stop - start for start, stop in bouts) > n:
                raise Redraw(f"it needs {least} to {most} bouts, which fill at most half of it")
            if task.name == "comparison":
                lead = winner(periods_of(bouts, query["polarity"], n), query["extremum"])[1]
                if lead < (task.difficulty.lead or 0) * n:
                    raise Redraw("no period leads clearly")
        return Found(row, query, answer, clock)
