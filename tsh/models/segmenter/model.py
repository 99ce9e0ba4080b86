"""From a segmenter's labels to a timeline, and to the likeliest answer. It is given problems and nothing else."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from scipy.special import log_softmax, softmax

from tsh._errors import InputError
from tsh._files import digest
from tsh.answers.answer import Answer, write_answer
from tsh.answers.clock import Clock
from tsh.answers.scoring import agreement
from tsh.benchmark.sample import Problem
from tsh.data.sensor import scaled
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.timeline import Segment, Span, overlay
from tsh.models.frames import Framing
from tsh.models.learnt import Learnt
from tsh.models.segmenter.layouts import Layouts, Script, best_layout, by_start_to_stop, frame_range, pick
from tsh.models.segmenter.network import Segmenter, needle_log_odds
from tsh.models.segmenter.priors import ANSWER, STORED_PRIORS, STORED_REGIME_COUNTS, UNNAMED, regime_asked, variant
from tsh.tasks import PRESUMING
from tsh.tasks.questions import read_question
from tsh.tasks.task import Ambiguous, Query, Scene, Task

_DRAWS = 64  # timelines that vote on an answer
_DOUBT = 1.25  # softens the scores: strangers move unlike the people whom it was trained on


class Evidence(NamedTuple):
    """What the network makes of one signal of `n` samples."""

    n: int
    odds: np.ndarray  # (frames + 1, longest), as Layouts takes them
    shares: np.ndarray  # (activities, frames + 1, longest): the probability of each activity for that needle
    background: np.ndarray  # (activities + 1, equal parts of the window), log probabilities
    edges: np.ndarray  # (frames + 1,), the sample at each
    skipped: float = 0  # the log of the window's frames over those kept here, if only promising ones are


@dataclass(frozen=True)
class SegmenterModel:
    """A model for `evaluate`. It recognises this benchmark's wordings, and refuses other questions."""

    network: Segmenter
    framing: Framing
    stored: dict[str, Any] = field(repr=False)
    tasks: Sequence[Task] = field(repr=False)

    @cached_property
    def learnt(self) -> Learnt:
        return Learnt(self.stored)

    def __call__(self, problems: list[Problem]) -> list[str]:
        return [self.answer(problem, self.evidence(problem)) for problem in problems]

    def evidence(self, problem: Problem) -> Evidence:
        n, features = len(problem.signal), self.framing.features(self.signal_of(problem))
        edges, needle, background = (scores[0] for scores in self.label([features]))
        rows = self.framing.to_rows(np.arange(self.framing.frames + 1), n)
        return Evidence(n, *self.weigh(edges, needle), log_softmax(background.numpy(), axis=0), rows)

    @cached_property
    def lengths(self) -> tuple[int, int]:
        """The least and the most frames of a needle."""
        if STORED_PRIORS not in self.stored:  # an event reader keeps none
            return tuple(self.stored["needle_frames"])
        shares = np.array([task["difficulty"]["duration"] for task in self.stored[STORED_PRIORS].values()])
        return frame_range((shares.min(), shares.max()), self.framing.frames)

    def signal_of(self, problem: Problem) -> np.ndarray:
        self.learnt.check(problem)
        if list(problem.activities) != self.stored["activities"]:
            raise InputError("This segmenter learnt other activities. Train one on this cohort.")
        return scaled(problem.signal, self.stored.get("scaling"))

    @torch.no_grad()
    def label(self, features: list[np.ndarray]) -> list[torch.Tensor]:
        device = next(self.network.parameters()).device
        return [scores.cpu() for scores in self.network.label(torch.from_numpy(np.stack(features)).to(device))]

    def weigh(self, edges: torch.Tensor, needle: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        """From scores of frames to the `odds` and `shares` of every possible needle."""
        longest, sums = self.lengths[1], np.pad(needle.numpy().cumsum(axis=1), ((0, 0), (1, 0)))
        means = (sums[..., None] - by_start_to_stop(sums, longest)) / np.arange(longest, 0, -1)
        odds = np.exp(needle_log_odds(edges, longest).double().numpy() / _DOUBT)
        return odds, softmax((means / _DOUBT).astype(np.float32), axis=0)

    def timeline(self, evidence: Evidence) -> list[Segment]:
        """The likeliest timeline, whatever the question."""
        learnt, allowed = self.stored[STORED_PRIORS].values(), _allowed(evidence, self.lengths)
        counts: Counter = Counter()
        for script, count in (item for h in learnt for scripts in h["scripts"].values() for item in scripts.items()):
            counts[(UNNAMED,) * len(script.split())] += count
        layouts, flat = Layouts({UNNAMED: evidence.odds * allowed}), Layouts({UNNAMED: allowed})
        script = max(counts, key=lambda s: np.log(counts[s]) + layouts.log_total(s) - _log_layouts(evidence, flat, s))
        spans = layouts.draw(script, 1, None)[0]
        needles = self._needles(evidence, spans, _shares_of(evidence, spans).argmax(axis=-1))
        return overlay(self._background(evidence), needles)

    def name(self, evidence: Evidence, needles: Sequence[Span]) -> list[str]:
        """For the audit's ceiling: the likeliest activity of needles whose boundaries are given."""
        spans = np.array(frame_spans(needles, evidence.n, self.framing))
        spans[:, 0] = spans[:, 0].clip(spans[:, 1] - evidence.odds.shape[1])  # no longer than it has learnt
        return [self.stored["activities"][code] for code in _shares_of(evidence, spans).argmax(axis=-1)]

    def answer(self, problem: Problem, evidence: Any) -> str:
        """Solve each timeline that it believes, and give the answer that suits most."""
        task, query = read_question(problem.question, problem.activities, self.tasks)
        timelines, difficulty = self.voters(problem, evidence, task, query)
        clock, answers = Clock.starting(problem.start, problem.rate), []
        for timeline in timelines:
            with suppress(Ambiguous):
                answers.append(task.solve(Scene(timeline, clock, self.stored["regimes"], difficulty), query))
        if not (answers := answers or self.guess(evidence, task)):
            return ""
        return f"Answer: {write_answer(answers[agreement(answers, answers).sum(axis=1).argmax()], clock)}"

    def voters(self, problem: Problem, evidence: Evidence, task: Task, query: Query) -> tuple[Iterable, Difficulty]:
        """Timelines that could have led to this question, and the difficulty at which to solve them."""
        if task.name not in self.stored[STORED_PRIORS]:
            raise InputError(f"This segmenter was not trained on {task.name}. Train one with that task.")
        difficulty = Difficulty.stored(self.stored[STORED_PRIORS][task.name]["difficulty"])
        if difficulty.adjacency is not None:  # edges are known only to a frame
            widest = self._near(evidence, difficulty.adjacency)[-1] * self.framing.tile(evidence.n)
            difficulty = replace(difficulty, adjacency=round(widest / self.framing.frames) + 1)
        rng = np.random.default_rng(int(digest(problem.id), 16))
        # Outside a benchmark nobody has laid needles out for the question, and there may be none, or many.
        bare = bool(difficulty.absent) and problem.question != problem._wording
        return self._likely_timelines(evidence, task, query, rng, bare), difficulty

    def guess(self, evidence: Evidence, task: Task) -> list[Answer]:
        """From the likeliest timeline, if no drawn one answers the question."""
        timeline = self.timeline(evidence)
        needle = next((segment for segment in timeline if segment.inserted), timeline[0])
        parts: dict = {"count": 0, "activity": needle.activity or self.stored["activities"][0], "span": needle[1:3]}
        return [Answer(verdict=False) if "verdict" in task.kind else Answer(**{p: parts[p] for p in task.kind})]

    def _likely_timelines(
        self, evidence: Evidence, task: Task, query: Query, rng: np.random.Generator, bare: bool
    ) -> Iterator[list[Segment]]:
        learnt, frames = self.stored[STORED_PRIORS][task.name], self.framing.frames
        named = list(task.named(query).values())
        background = self._background(evidence, named, task.background == "pure")
        allowed = _allowed(evidence, frame_range(learnt["difficulty"]["duration"], frames))
        pairing: tuple = ()
        if (adjacency := learnt["difficulty"].get("adjacency")) is not None:
            pairing = (ANSWER,), self._near(evidence, adjacency)
        counts = {tuple(script.split()): n for script, n in learnt["scripts"].get(variant(task, query), {}).items()}
        counts |= dict.fromkeys([(), self._script_seen(evidence, task, query)] * bare, sum(counts.values()) or 1)
        # With no evidence, only a script's length and its pairs set how many layouts it has.
        flat = Layouts(dict.fromkeys((ANSWER, UNNAMED), allowed), *pairing)
        shapes = {s: tuple(role if pairing and role == ANSWER else UNNAMED for role in s) for s in counts}
        usual = {script: np.log(counts[script]) - _log_layouts(evidence, flat, shapes[script]) for script in counts}
        options, weights = [], []
        for meant, chance in self._meanings(task, query, learnt["difficulty"].get("absent")):
            priors = self._role_priors(task, meant, named, background[0].activity, learnt[STORED_REGIME_COUNTS])
            odds = {role: evidence.odds * allowed * np.tensordot(p, evidence.shares, 1) for role, p in priors.items()}
            layouts = Layouts(odds, *pairing)
            options += [(layouts, priors, script) for script in counts]
            weights += [np.log(chance) + usual[script] + layouts.log_total(script) for script in counts]
        if not np.isfinite(weights).any():
            return
        for (layouts, priors, script), count in zip(options, rng.multinomial(_DRAWS, softmax(weights)), strict=True):
            if count and not script:
                yield from [background] * count
            elif count:
                spans = layouts.draw(script, count, rng)
                codes = pick(_shares_of(evidence, spans) * [priors[role] for role in script], rng)
                yield from (
                    overlay(background, self._needles(evidence, *drawn)) for drawn in zip(spans, codes, strict=True)
                )

    def _script_seen(self, evidence: Evidence, task: Task, query: Query) -> Script:
        """That of the needles which beat the number of places, however unusual it is for the task."""
        odds, roles = evidence.odds * _allowed(evidence, self.lengths), {a: r for r, a in task.named(query).items()}
        spans, _ = best_layout(np.log(odds / np.count_nonzero(odds) + 1e-99) - evidence.skipped, odds.shape[1])
        names = (self.stored["activities"][code] for code in _shares_of(evidence, spans).argmax(axis=-1))
        return tuple(roles.get(name, UNNAMED) for name in names)

    def _meanings(self, task: Task, query: Query, absent: float | None) -> list[tuple[Query, float]]:
        """The queries that the needles may have been laid out for, with their chances: this one, or one on another."""
        others = [name for name in self.stored["activities"] if name not in task.named(query).values()]
        if not (absent and others and task.name in PRESUMING):
            return [(query, 1)]
        return [(query, 1 - absent), *((query | {"activity": name}, absent / len(others)) for name in others)]

    def _role_priors(
        self, task: Task, query: Query, named: list[str], background: str | None, regime_counts: dict
    ) -> dict[str, Any]:
        """For each role, how much likelier each activity is than at random. Only the query's roles can be `named`."""
        activities = np.array(self.stored["activities"])
        priors = {role: (activities == name).astype(np.float32) for role, name in task.named(query).items()}
        free = ~np.isin(activities, [*named, *task.named(query).values()])
        in_regime = np.isin(activities, regime_asked(query, background, self.stored["regimes"])).astype(int)
        for role, counts in regime_counts.items():
            weights = free * ((np.array(counts) + 1e-3) / np.bincount(in_regime[free], minlength=2).clip(1))[in_regime]
            priors[role] = (weights / (weights.sum() or 1)).astype(np.float32)
        return {role: prior * len(activities) for role, prior in priors.items()}

    def _background(self, evidence: Evidence, without: Sequence[str] = (), pure: bool = False) -> list[Segment]:
        names, frames = [*self.stored["activities"], None], evidence.background.shape[1]
        scores = uniform_filter1d(evidence.background, frames // 16, axis=1)
        if pure:
            scores[:] = np.exp(scores).mean(axis=1, keepdims=True)
        scores[[name in without or (pure and name is None) for name in names]] = -np.inf
        codes = scores.argmax(axis=0)
        runs = [list(run) for _, run in groupby(range(frames), codes.__getitem__)]
        edges = [round(index * evidence.n / frames) for index in range(frames + 1)]
        segments = [Segment(names[codes[r[0]]], edges[r[0]], edges[r[-1] + 1]) for r in runs]
        return [segment for segment in segments if segment.start < segment.stop]

    def _needles(self, evidence: Evidence, spans: np.ndarray, codes: np.ndarray) -> list[Segment]:
        edges = evidence.edges[spans]
        edges[:-1, 1] -= edges[:-1, 1] == edges[1:, 0]  # two needles that touched would be one bout
        names = self.stored["activities"]
        return [Segment(names[c], a, b, True) for c, (a, b) in zip(codes, edges.tolist(), strict=True) if a < b]

    def _near(self, evidence: Evidence, samples: int) -> range:
        """The numbers of frames that a gap of so many samples can be rounded to."""
        frames = self.framing.to_frames(samples, evidence.n)
        return range(max(0, frames - 1), frames + 2)


def framing_of(config: dict[str, Any], rate: float) -> Framing:
    """Most of a scan's time goes on measuring, so a scanner measures a frame at fewer points."""
    return Framing(config["frames"], rate, config.get("tile_seconds"), points=13 if "tile_seconds" in config else 40)


def network_of(config: dict[str, Any], activities: int, channels: int) -> Segmenter:
    return Segmenter(activities, config["width"], channels, config.get("namer", False))


def frame_spans(spans: Sequence[Span], n: int, framing: Framing) -> list[Span]:
    starts = [min(framing.frames - 1, framing.to_frames(start, n)) for start, _ in spans]
    return [(first, max(first + 1, framing.to_frames(span[1], n))) for first, span in zip(starts, spans, strict=True)]


def _log_layouts(evidence: Evidence, flat: Layouts, script: Script) -> float:
    """Of the whole window. The more places there are for a needle, the better its odds must be to be believed."""
    return max(0, flat.log_total(script)) + evidence.skipped * (len(script) - flat.pairs(script))


def _allowed(evidence: Evidence, lengths: tuple[int, int]) -> np.ndarray:
    sizes = np.arange(evidence.odds.shape[1], 0, -1)
    return np.broadcast_to(((lengths[0] <= sizes) & (sizes <= lengths[1])).astype(float), evidence.odds.shape)


def _shares_of(evidence: Evidence, spans: np.ndarray) -> np.ndarray:
    """(..., activities) for spans (..., 2)."""
    start, stop = spans[..., 0], spans[..., 1]
    return np.moveaxis(evidence.shares[:, stop, evidence.odds.shape[1] - (stop - start)], 0, -1)
