"""The likeliest needles of a window, and a small network that judges them side by side."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from scipy.special import log_expit, softmax
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from tsh.benchmark.sample import Problem
from tsh.models.segmenter.scanner import Scanner

_WORDS = 1024  # the judge knows a word by its hash, so it needs no vocabulary


class Candidates(NamedTuple):
    """A row for each, in time order."""

    spans: np.ndarray  # (k, 2), in rows
    odds: np.ndarray  # (k,), the log odds that it is a needle
    names: np.ndarray  # (k, activities), scores
    backgrounds: np.ndarray  # (k, 3, activities + 1), scores: beside it, further around, and in the whole window
    n: int  # rows of the window


def propose(scanner: Scanner, problem: Problem, most: int) -> Candidates:
    seen, n = scanner.sight(problem), len(problem.signal)
    kept = np.sort(np.argsort(-seen.odds, kind="stable")[:most])
    spans, states = seen.rows[seen.spans[kept]], softmax(seen.background, axis=0)
    parts = states.shape[1]
    around = [_means(states, spans * parts // n + [-reach, reach]) for reach in (1 + parts // 64, parts // 16, parts)]
    names = _means(seen.needle.numpy(), seen.spans[kept])
    return Candidates(spans, seen.odds[kept], names, np.log(np.stack(around, axis=1) + 1e-4), n)


def _means(scores: np.ndarray, spans: np.ndarray) -> np.ndarray:
    sums = np.pad(scores.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    starts, stops = spans.clip(0, scores.shape[1]).T
    return ((sums[:, stops] - sums[:, starts]) / (stops - starts)).T


def nearness(spans: np.ndarray) -> np.ndarray:
    """(k + 1,): for the gap before each span, and after the last, 1 if it is none and 0 if it is long."""
    gaps = np.r_[np.inf, spans[1:, 0] - spans[:-1, 1], np.inf][: len(spans) + 1]
    return np.exp(-8 * gaps / np.diff(spans).sum().clip(1) * max(1, len(spans)))


def any_name(activities: Sequence[str]) -> str:
    """A pattern."""
    return "|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in sorted(activities, key=len, reverse=True))


class Judge(nn.Module):
    """Says of each candidate whether it is a needle, of what, and in which background. It hears the question too."""

    def __init__(self, activities: Sequence[str], width: int, depth: int) -> None:
        super().__init__()
        self.activities, count = activities, len(activities)
        self.names = re.compile(any_name(activities))
        self.words = nn.EmbeddingBag(_WORDS, width, padding_idx=0)
        self.embed = nn.Sequential(nn.Linear(7 * count + 24, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, 0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, depth, nn.LayerNorm(width), enable_nested_tensor=False)
        self.head = nn.Linear(width, 2 * count + 4)

    def batch(self, candidates: Sequence[Candidates], questions: Sequence[str]) -> dict[str, Tensor]:
        words, rows = [], []
        for own, question in zip(candidates, questions, strict=True):
            said = re.findall(r"\w+", self.names.sub("", question).lower())
            words.append(torch.tensor([0, *(1 + crc32(word.encode()) % (_WORDS - 1) for word in said)]))
            named = [*dict.fromkeys(self.names.findall(question)), "", ""][:2]
            rows.append(_described(own, np.equal.outer(named, self.activities)))
        return {"words": pad_sequence(words, True), "rows": pad_sequence(rows, True)}

    def judge(self, words: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log odds that each is real, and scores of its name and background. It corrects what the scanner thinks."""
        count, padding = len(self.activities), F.pad(~rows.any(dim=-1), (1, 0))
        tokens = F.pad(self.embed(rows), (0, 0, 1, 0)) + self.words(words)[:, None]  # the first is the question alone
        scores = self.head(self.layers(tokens, src_key_padding_mask=padding))[:, 1:]
        real, leans, names, beside = scores.split([1, 2, count, count + 1], dim=-1)
        asked, named, surrounded = rows[..., : 4 * count + 1].split([2 * count, count, count + 1], dim=-1)
        # It leans to or from an activity of the question, whichever that is.
        names = names + 3 * (leans[..., None] * asked.unflatten(-1, (2, count))).sum(dim=-2)
        return real[..., 0], names + (named + 1e-3).log() * 0.7, beside + (surrounded + 1e-3).log() / 2

    def forward(self, words: Tensor, rows: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """`labels` has each candidate's activity and background, or -100 twice if it is no needle."""
        (real, *scores), there = self.judge(words, rows), rows.any(dim=-1)
        loss = F.binary_cross_entropy_with_logits(real[there], (labels[there][:, 0] >= 0).float(), reduction="sum")
        for score, truth, weight in zip(scores, labels.unbind(dim=-1), (1, 0.5), strict=True):
            loss = loss + weight * F.cross_entropy(score.flatten(0, 1), truth.flatten(), reduction="sum")
        return {"loss": loss / len(rows) / 5}


def _described(own: Candidates, asked: np.ndarray) -> Tensor:
    """`asked` marks the question's first two activities. No column says how long the window is."""
    names, backgrounds = softmax(own.names, axis=1), softmax(own.backgrounds, axis=2)
    count, near, ranks = len(names), nearness(own.spans), (-own.odds).argsort().argsort()
    logs, lengths = np.log(names + 1e-3) / 3, np.log(np.diff(own.spans)[:, 0].clip(1))
    what = [names, *backgrounds.transpose(1, 0, 2), logs, (names * backgrounds[:, 0, :-1]).sum(axis=1)]
    crowd = np.sort(np.r_[own.odds, np.zeros(16)])[-16]  # how sure it is of what is mostly false
    sure = [own.odds / 10, (own.odds - crowd) / 10, np.log(1 + ranks) / 2, np.full(count, np.log(1 + count) / 2)]
    where = [np.arange(count) / max(1, count), own.spans[:, 0] / own.n, lengths - lengths.sum() / max(1, count)]
    touching = [near[:-1], near[1:], near[:-1] * np.roll(own.odds, 1) / 10, near[1:] * np.roll(own.odds, -1) / 10]
    # How well it fits the first activity, the second, and the second rather than the first, beside the best that does.
    fits = log_expit((own.odds - crowd) / 2 - 2)[:, None] + 3 * logs @ np.vstack([asked, asked[1:] * 1.0 - asked[0]]).T
    heard = [names @ asked.T, logs @ asked.T, np.exp((fits - fits.max(axis=0, initial=-99)) / 2)]
    heard.append(np.roll(heard[0], -1, axis=0) * near[1:, None])
    columns = [np.tile(asked.ravel(), (count, 1)), *what, *sure, *where, *touching, *heard]
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)
