"""The likeliest needles of a window, and a small network that judges them side by side."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from scipy.special import logsumexp, softmax
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from tsh.benchmark.sample import Problem
from tsh.models.language.frozen import Checkpointed
from tsh.models.segmenter.network import needle_log_odds
from tsh.models.segmenter.scanner import Scanner

_HOPELESS = -9  # log odds, over the whole window, below which nothing is proposed
_WORDS = 1024  # the judge knows a word by its hash, so it needs no vocabulary
_MEASURES = 7


class Candidates(NamedTuple):
    """A row for each, in time order. Classes are the activities, and for a background also `unlabelled`."""

    spans: np.ndarray  # (k, 2), in rows
    measures: np.ndarray  # (k, _MEASURES); the first is a tenth of its log odds
    names: np.ndarray  # (k, activities), probabilities
    backgrounds: np.ndarray  # (k, 3, activities + 1): beside it, in its eighth of the window, and in the whole


def propose(scanner: Scanner, problem: Problem, most: int) -> Candidates:
    edges, needle, background, _ = scanner.scan(problem)
    n, frames, (shortest, longest) = len(problem.signal), edges.shape[1], scanner.stored["needle_frames"]
    # The more places there are for a needle, the better its odds must be.
    odds = needle_log_odds(edges.double(), longest)[:, : longest - shortest + 1].numpy()
    odds -= np.log(max(1, frames / scanner.framing.frames))
    starts, stops, best, near = np.array(sorted(_best_spans(odds, longest, most))).T
    starts, stops = starts.astype(int), stops.astype(int)

    def means(scores: Tensor, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        sums, first, last = (
            np.pad(scores.double().cumsum(1).numpy(), ((0, 0), (1, 0))),
            first.clip(0),
            last.clip(0, frames),
        )
        return ((sums[:, last] - sums[:, first]) / (last - first)).T

    states = background.softmax(dim=0)
    around = [means(states, starts - reach, stops + reach) for reach in (longest // 3, frames // 16, frames)]
    gaps = np.exp(-np.r_[np.inf, starts[1:] - stops[:-1], np.inf] / 2)  # near 1 where two touch
    sizes = np.log((stops - starts) / shortest), starts / frames, np.full(len(starts), np.log(frames / longest) / 5)
    measures = np.column_stack([best / 10, near / 10, gaps[:-1], gaps[1:], *sizes])
    parts = measures, softmax(means(needle, starts, stops), axis=1), np.stack(around, axis=1)
    return Candidates(
        scanner.framing.to_rows(np.column_stack([starts, stops]), n), *(p.astype(np.float32) for p in parts)
    )


def _best_spans(odds: np.ndarray, longest: int, most: int) -> list[tuple]:
    """Greedily, without overlap: the first frame, the stop, its log odds, and those of all that end near it."""
    found: list[tuple] = []
    lengths, best = longest - np.arange(odds.shape[1]), odds.max(axis=1)
    while not found or (len(found) < most and best.max() > _HOPELESS):
        stop = int(best.argmax())
        start = max(0, stop - lengths[odds[stop].argmax()])
        found.append((start, stop, best[stop], logsumexp(odds[max(0, stop - 2) : stop + 3])))
        overlapping = odds[start + 1 : stop + longest]
        overlapping[np.arange(start + 1, start + 1 + len(overlapping))[:, None] - lengths < stop] = -1e4
        best[start + 1 : stop + longest] = overlapping.max(axis=1)
    return found


class Judge(Checkpointed):
    """Says of each candidate whether it is a needle, of what, and in which background. It hears the question too."""

    def __init__(self, activities: Sequence[str], width: int, depth: int) -> None:
        super().__init__()
        self.activities, count = activities, len(activities)
        self.names = re.compile("|".join(rf"(?<!\w){re.escape(a)}(?!\w)" for a in sorted(activities, key=len)[::-1]))
        self.words = nn.EmbeddingBag(_WORDS, width, padding_idx=0)
        self.embed = nn.Sequential(
            nn.Linear(_MEASURES + 7 * count + 7, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, 0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, depth, nn.LayerNorm(width), enable_nested_tensor=False)
        self.head = nn.Linear(width, 2 * count + 2)

    def batch(self, candidates: Sequence[Candidates], questions: Sequence[str]) -> dict[str, Tensor]:
        words, rows = [], []
        for own, question in zip(candidates, questions, strict=True):
            said = re.findall(r"\w+", self.names.sub("", question).lower())
            words.append(torch.tensor([0, *(1 + crc32(word.encode()) % (_WORDS - 1) for word in said)]))
            named = [*dict.fromkeys(self.names.findall(question)), "", ""][:2]
            asked = np.equal.outer(named, self.activities).astype(np.float32)
            logs, flat = np.log(own.names + 1e-3) / 3, own.backgrounds.reshape(len(own.spans), -1)
            heard = own.names @ asked.T, logs @ asked.T, np.tile(asked.ravel(), (len(flat), 1))
            rows.append(torch.from_numpy(np.hstack([own.names, flat, own.measures, logs, *heard])))
        return {"words": pad_sequence(words, True), "rows": pad_sequence(rows, True)}

    def judge(self, words: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log odds that it is real, and scores of its name and background. It corrects what the scanner thinks."""
        count = len(self.activities)
        states = self.layers(self.embed(rows) + self.words(words)[:, None], src_key_padding_mask=~rows.any(dim=-1))
        real, corrections = self.head(states).split([1, 2 * count + 1], dim=-1)
        return real[..., 0], *(corrections + (rows[..., : 2 * count + 1] + 1e-3).log() / 2).split(
            [count, count + 1], -1
        )

    def forward(self, words: Tensor, rows: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """`labels` has each candidate's activity and background, or -100 twice if it is no needle."""
        (real, *scores), there = self.judge(words, rows), rows.any(dim=-1)
        loss = F.binary_cross_entropy_with_logits(real[there], (labels[there][:, 0] >= 0).float(), reduction="sum")
        for score, truth, weight in zip(scores, labels.unbind(dim=-1), (1, 0.5), strict=True):
            loss = loss + weight * F.cross_entropy(score.flatten(0, 1), truth.flatten(), reduction="sum")
        return {"loss": loss / len(rows) / 5}
