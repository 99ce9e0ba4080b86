"""The segmenter at a fixed resolution, slid along a recording of any length."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from torch import Tensor
from torch.nn import functional as F

from tsh.answers.answer import write_answer
from tsh.answers.clock import Clock
from tsh.answers.scoring import agreement
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.haystack.timeline import Segment
from tsh.models.frames import frame_features
from tsh.models.segmenter.model import Evidence, SegmenterModel, load_segmenter
from tsh.models.segmenter.network import needle_log_odds
from tsh.tasks.questions import read_question
from tsh.tasks.task import Ambiguous, Scene

TILE_POINTS = 13  # at which a frame is measured; most of a scan's time goes there
_AT_ONCE = 16  # tiles
_CANDIDATES = 40  # places that are weighed against each other; the rest of the window is taken as background
_LEANS = np.linspace(-3, 3, 13)  # log odds that are added to every event
_WALL = -400.0  # the score of a frame that no needle may cross


class Scanner(SegmenterModel):
    """Each tile is read alone, so a background that repeats itself is of no help."""

    def evidence(self, problem: Problem) -> Evidence:
        n, tile = len(problem.signal), self.tile
        edges, needle, background, best = self.scan(problem)
        kept = _promising(best.numpy(), self.longest)
        edges[1, kept[:-1][np.diff(kept) > 1]] = _WALL
        states = F.adaptive_avg_pool1d(background.log_softmax(dim=0), self.frames).numpy()
        samples = np.rint(np.r_[kept, kept[-1] + 1] * tile / self.frames).astype(int).clip(0, n)
        weighed = self.weigh(edges[:, kept], needle[:, kept])
        return Evidence(n, *weighed, states, samples, tile, np.log(len(best) / len(kept)))

    @property
    def tile(self) -> int:
        return max(1, round(self.stored["config"]["tile_seconds"] * self.stored["rate"]))

    def scan(self, problem: Problem) -> list[Tensor]:
        """Each frame's scores, and the log odds of the likeliest needle that ends there."""
        return [torch.cat(parts, dim=-1) for parts in zip(*self._stretches(problem), strict=True)]

    def _stretches(self, problem: Problem) -> Iterator[list[Tensor]]:
        signal, tile = self.signal_of(problem), self.tile
        frames = max(1, round(len(signal) * self.frames / tile))
        # Tiles overlap, so that every frame is seen with what lies around it.
        margin = self.frames // 16
        firsts = np.r_[np.arange(0, frames - self.frames, self.frames - 2 * margin), max(0, frames - self.frames)]
        cuts = np.r_[0, (firsts[:-1] + self.frames + firsts[1:]) // 2, frames]
        for group in np.array_split(np.arange(len(firsts)), -(-len(firsts) // _AT_ONCE)):
            starts = np.rint(firsts[group] * tile / self.frames).astype(int)
            parts = (_filled(signal[start : start + tile], tile) for start in starts)
            scores = self.label([frame_features(part, problem.rate, self.frames, None, TILE_POINTS) for part in parts])
            scores.append(needle_log_odds(scores[0], self.longest).amax(dim=-1)[:, 1:])
            for row, index in enumerate(group):
                own = slice(cuts[index] - firsts[index], cuts[index + 1] - firsts[index])
                yield [score[row, ..., own] for score in scores]


class EventScanner(Scanner):
    """Trained on natural windows, where nothing is inserted: it labels each frame, and the solver reads that."""

    def evidence(self, problem: Problem) -> Any:
        """The timelines that it would believe, from the most wary of events to the least. The middle one is its own."""
        names, n = [*self.stored["activities"], None], len(problem.signal)
        shortest = self.stored["shortest_seconds"] * problem.rate * self.frames / self.tile
        chances = uniform_filter1d(self.scan(problem)[2].softmax(dim=0).numpy(), max(1, round(shortest / 2)), axis=1)
        is_event = np.array([name not in (None, self.stored["prevailing"]) for name in names])
        timelines = []
        for lean in _LEANS:
            codes = (chances * np.where(is_event, np.exp(lean), 1)[:, None]).argmax(axis=0)
            firsts = np.flatnonzero(np.diff(codes, prepend=-1))
            # A flicker is given to the run before it.
            firsts = firsts[(np.diff(firsts, append=len(codes)) >= shortest / 2) | (firsts == 0)]
            edges = [*np.rint(firsts * self.tile / self.frames).astype(int).clip(0, n).tolist(), n]
            runs = zip(codes[firsts], edges, edges[1:], strict=False)
            timelines.append([Segment(names[code], start, stop) for code, start, stop in runs if start < stop])
        return timelines

    def timeline(self, evidence: Any) -> list[Segment]:
        return evidence[len(evidence) // 2]

    def answer(self, problem: Problem, evidence: Any) -> str:
        """Each timeline in which the question has one answer gets a vote."""
        task, query = read_question(problem.question, problem.activities, self.tasks)
        clock, answers = Clock.starting(problem.start, problem.rate), []
        for timeline in evidence:
            with suppress(Ambiguous):
                answers.append(task.solve(Scene(timeline, clock, self.stored["regimes"], task.difficulty), query))
        answers = [answer for answer in answers if answer.count != 0] or answers  # what is counted is always there
        if not answers:
            return ""
        return f"Answer: {write_answer(answers[agreement(answers, answers).sum(axis=1).argmax()], clock)}"


def _filled(signal: np.ndarray, n: int) -> np.ndarray:
    return signal if len(signal) == n else np.pad(signal, ((0, n - len(signal)), (0, 0)), "symmetric")


def _promising(best: np.ndarray, longest: int) -> np.ndarray:
    """The frames around the likeliest needles, with room for a neighbour on each side."""
    peaks = np.flatnonzero(best == maximum_filter1d(best, longest // 2 | 1))
    peaks = peaks[np.argsort(-best[peaks], kind="stable")[:_CANDIDATES]]
    return np.unique((peaks[:, None] + np.arange(-2 * longest, longest + 4)).clip(0, len(best) - 1))


def load_scanner(folder: Path, bench: Benchmark | None = None) -> Scanner:
    parts = vars(load_segmenter(folder, bench))
    return EventScanner(**parts) if "prevailing" in parts["stored"] else Scanner(**parts)
