"""The segmenter at a fixed resolution, slid along a recording of any length."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from torch import Tensor
from torch.nn import functional as F

from tsh.answers.answer import Answer
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.timeline import Segment
from tsh.models.checkpoint import Checkpoint
from tsh.models.devices import device
from tsh.models.learnt import Learnt
from tsh.models.segmenter.layouts import best_layout
from tsh.models.segmenter.model import Evidence, SegmenterModel, framing_of, network_of
from tsh.models.segmenter.network import needle_log_odds
from tsh.tasks.task import Query, Task

_AT_ONCE = 16  # tiles
_CANDIDATES = 40  # places that are weighed against each other; the rest of the window is taken as background
_SIGHTINGS: dict[tuple, "Sighting"] = {}
_SIGHTINGS_KEPT = 512  # of up to 200 kB each
_LEANS = np.linspace(-3, 3, 13)  # log odds that are added to every event
_WALL = -400.0  # the score of a frame that no needle may cross


class Sighting(NamedTuple):
    """The promising frames of a window, laid end to end."""

    edges: Tensor  # as in Labels
    needle: Tensor
    background: np.ndarray  # this and the next two, as in Evidence
    rows: np.ndarray
    skipped: float
    spans: np.ndarray  # (k, 2), in these frames: the likeliest layout of any number of needles
    odds: np.ndarray  # (k,), the log odds of each


class Scanner(SegmenterModel):
    """Each tile is read alone, so a background that repeats itself is of no help."""

    def evidence(self, problem: Problem) -> Evidence:
        seen = self.sight(problem)
        return Evidence(
            len(problem.signal), *self.weigh(seen.edges, seen.needle), seen.background, seen.rows, seen.skipped
        )

    def sight(self, problem: Problem) -> Sighting:
        """A day takes seconds to scan. Controls and the event reader ask about it again, so the last are kept."""
        signal = self.signal_of(problem)
        key = self._weights, self.framing, self.lengths, sha256(np.ascontiguousarray(signal).data).digest()
        if key not in _SIGHTINGS:
            _SIGHTINGS[key] = self._promising_part(signal)
        if len(_SIGHTINGS) > _SIGHTINGS_KEPT:
            del _SIGHTINGS[next(iter(_SIGHTINGS))]
        return _SIGHTINGS[key]

    @cached_property
    def _weights(self) -> bytes:
        return sha256(
            b"".join(weight.cpu().numpy().tobytes() for weight in self.network.state_dict().values())
        ).digest()

    @torch.no_grad()
    def _promising_part(self, signal: np.ndarray) -> Sighting:
        (edges, needle, background, best), (shortest, longest) = self.scan(signal), self.lengths
        kept = _promising(best.numpy(), longest)
        edges[1, kept[:-1][np.diff(kept) > 1]] = _WALL
        edges, needle, rows = (
            edges[:, kept],
            needle[:, kept],
            self.framing.to_rows(np.r_[kept, kept[-1] + 1], len(signal)),
        )
        spans, odds = best_layout(
            needle_log_odds(edges.double(), longest)[:, : longest - shortest + 1].numpy(), longest
        )
        if (namer := self.network.namer) and len(spans):
            raw = [torch.tensor(signal[start:stop], device=namer.head.weight.device) for start, stop in rows[spans]]
            for (start, stop), scores in zip(spans, namer(raw).cpu(), strict=True):
                needle[:, start:stop] = (needle[:, start:stop] + scores[:, None]) / 2
        states = F.adaptive_avg_pool1d(background.log_softmax(dim=0), self.framing.frames).numpy()
        return Sighting(edges, needle, states, rows, np.log(len(best) / len(kept)), spans, odds)

    def scan(self, signal: np.ndarray) -> list[Tensor]:
        """Each frame's scores, and the log odds of the likeliest needle that ends there."""
        return [torch.cat(parts, dim=-1) for parts in zip(*self._stretches(signal), strict=True)]

    def _stretches(self, signal: np.ndarray) -> Iterator[list[Tensor]]:
        framing, n = self.framing, len(signal)
        tile, frames, total = framing.tile(n), framing.frames, max(1, framing.to_frames(n, n))
        # Tiles overlap, so that every frame is seen with what lies around it.
        margin = frames // 16
        firsts = np.r_[np.arange(0, total - frames, frames - 2 * margin), max(0, total - frames)]
        cuts = np.r_[0, (firsts[:-1] + frames + firsts[1:]) // 2, total]
        for group in np.array_split(np.arange(len(firsts)), -(-len(firsts) // _AT_ONCE)):
            parts = (signal[start : start + tile] for start in framing.to_rows(firsts[group], n))
            scores = self.label([framing.features(_filled(part, tile)) for part in parts])
            scores.append(needle_log_odds(scores[0], self.lengths[1]).amax(dim=-1)[:, 1:])
            for row, index in enumerate(group):
                own = slice(cuts[index] - firsts[index], cuts[index + 1] - firsts[index])
                yield [score[row, ..., own] for score in scores]


class EventScanner(Scanner):
    """Trained on natural windows, where nothing is inserted: it labels each frame, and the solver reads that."""

    def evidence(self, problem: Problem) -> Any:
        """The timelines that it would believe, from the most wary of events to the least. The middle one is its own."""
        names, n = [*self.stored["activities"], None], len(problem.signal)
        shortest = self.stored["shortest_seconds"] * problem.rate * self.framing.frames / self.framing.tile(n)
        chances = self.scan(self.signal_of(problem))[2].softmax(dim=0).numpy()
        chances = uniform_filter1d(chances, max(1, round(shortest / 2)), axis=1)
        is_event = np.array([name not in (None, self.stored["prevailing"]) for name in names])
        timelines = []
        for lean in _LEANS:
            codes = (chances * np.where(is_event, np.exp(lean), 1)[:, None]).argmax(axis=0)
            firsts = np.flatnonzero(np.diff(codes, prepend=-1))
            # A flicker is given to the run before it.
            firsts = firsts[(np.diff(firsts, append=len(codes)) >= shortest / 2) | (firsts == 0)]
            edges = [*self.framing.to_rows(firsts, n).tolist(), n]
            runs = zip(codes[firsts], edges, edges[1:], strict=False)
            timelines.append([Segment(names[code], start, stop) for code, start, stop in runs if start < stop])
        return timelines

    def timeline(self, evidence: Any) -> list[Segment]:
        return evidence[len(evidence) // 2]

    def voters(self, problem: Problem, evidence: Any, task: Task, query: Query) -> tuple[Iterable, Difficulty]:
        return evidence, task.difficulty

    def guess(self, evidence: Any, task: Task) -> list[Answer]:
        return []


def _filled(signal: np.ndarray, n: int) -> np.ndarray:
    return signal if len(signal) == n else np.pad(signal, ((0, n - len(signal)), (0, 0)), "symmetric")


def _promising(best: np.ndarray, longest: int) -> np.ndarray:
    """The frames around the likeliest needles, with room for a neighbour on each side."""
    peaks = np.flatnonzero(best == maximum_filter1d(best, longest // 2 | 1))
    peaks = peaks[np.argsort(-best[peaks], kind="stable")[:_CANDIDATES]]
    return np.unique((peaks[:, None] + np.arange(-2 * longest, longest + 4)).clip(0, len(best) - 1))


def load_segmenter(checkpoint: Checkpoint, bench: Benchmark | None) -> SegmenterModel:
    """Or the scanner, if it reads in tiles."""
    stored = checkpoint.settings
    network = network_of(stored["config"], len(stored["activities"]), stored.get("channels", 3))
    network.load_state_dict(checkpoint.weights)
    framing = framing_of(stored["config"], stored["rate"])
    kind = EventScanner if "prevailing" in stored else Scanner if framing.tile_seconds else SegmenterModel
    return kind(network.eval().to(device()), framing, stored, Learnt(stored).known_tasks(bench))
