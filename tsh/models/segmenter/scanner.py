"""The segmenter at a fixed resolution, slid along a recording of any length."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor
from torch.nn import functional as F

from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.models.segmenter.features import frame_features
from tsh.models.segmenter.model import Evidence, SegmenterModel, load_segmenter
from tsh.models.segmenter.network import needle_log_odds

TILE_POINTS = 13  # at which a frame is measured; most of a scan's time goes there
_AT_ONCE = 16  # tiles
_CANDIDATES = 40  # places that are weighed against each other; the rest of the window is taken as background
_WALL = -400.0  # the score of a frame that no needle may cross


class Scanner(SegmenterModel):
    """Each tile is read alone, so a background that repeats itself is of no help."""

    def evidence(self, problem: Problem) -> Evidence:
        self.check(problem)
        n, tile = len(problem.signal), round(self.stored["config"]["tile_seconds"] * problem.rate)
        frames = max(1, round(n * self.frames / tile))
        edges, needle, background, best = (
            torch.cat(parts, dim=-1) for parts in zip(*self._scan(problem, tile, frames), strict=True)
        )
        kept = _promising(best.numpy(), self.longest)
        edges[1, kept[:-1][np.diff(kept) > 1]] = _WALL
        background = F.adaptive_avg_pool1d(background.log_softmax(dim=0), self.frames).numpy()
        samples = np.rint(np.r_[kept, kept[-1] + 1] * tile / self.frames).astype(int).clip(0, n)
        weighed = self.weigh(edges[:, kept], needle[:, kept])
        return Evidence(n, *weighed, background, samples, tile, np.log(frames / len(kept)))

    def _scan(self, problem: Problem, tile: int, frames: int) -> Iterator[list[Tensor]]:
        """Each frame's scores, and the log odds of the likeliest needle that ends there, a stretch at a time."""
        # Tiles overlap, so that every frame is seen with what lies around it.
        margin, signal = self.frames // 16, problem.signal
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


def _filled(signal: np.ndarray, n: int) -> np.ndarray:
    return signal if len(signal) == n else np.pad(signal, ((0, n - len(signal)), (0, 0)), "symmetric")


def _promising(best: np.ndarray, longest: int) -> np.ndarray:
    """The frames around the likeliest needles, with room for a neighbour on each side."""
    peaks = np.flatnonzero(best == maximum_filter1d(best, longest // 2 | 1))
    peaks = peaks[np.argsort(-best[peaks], kind="stable")[:_CANDIDATES]]
    return np.unique((peaks[:, None] + np.arange(-2 * longest, longest + 4)).clip(0, len(best) - 1))


def load_scanner(folder: Path, bench: Benchmark | None = None) -> Scanner:
    return Scanner(**vars(load_segmenter(folder, bench)))
