"""From judged events to tokens, and from a reply that points at events to one that gives their times."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from accelerate.utils import send_to_device
from scipy.special import softmax
from torch import Tensor, nn

from tsh.answers.clock import Clock
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.models.checkpoint import Checkpoint
from tsh.models.devices import device, occupy, scoring_precision
from tsh.models.language.bridge import Bridge
from tsh.models.language.config import EventShape
from tsh.models.language.events.candidates import Candidates, Judge, any_name, nearness, propose
from tsh.models.language.model import LanguageModel, load_language_model
from tsh.models.language.text import Prompt, Tokens
from tsh.models.segmenter.model import framing_of, network_of
from tsh.models.segmenter.scanner import Scanner

_DOUBTFUL = 0.04  # the least chance that earns tokens
_LIKELY = 0.4  # the least chance of a name at which an event counts for the ranks of others
# The scanner's log odds at which a candidate is sure, in one tile and for each e-fold more. On validation, fewer than
# one window in twenty has 16 false candidates that sure.
_SURE, _SURER = 5, 1.5
_TOKENS = 2  # an event
SIZES = ("long", "short", "wide", "narrow")  # among the events of its name: of its length, and of the gap before it


class Events(NamedTuple):
    """A row for each, in time order. The first is called #1."""

    spans: np.ndarray  # (k, 2), in rows
    chances: np.ndarray  # (k,), that it is a needle at all
    names: np.ndarray  # (k, activities), probabilities
    backgrounds: np.ndarray  # (k, 2, activities + 1), probabilities: beside it, and in the whole window
    n: int  # rows of the window
    left_out: int = 0  # sure ones, for which there was no room

    def table(self, activities: Sequence[str], clock: Clock) -> pd.DataFrame:
        """For people, and for chat models."""
        names = np.array([*activities, "unlabelled"])
        columns = {
            "event": [f"#{index + 1}" for index in range(len(self.spans))],
            "time": [clock.span(*span) for span in self.spans],
            "seconds": np.diff(self.spans)[:, 0] / clock.rate,
            "activity": names[self.names.argmax(axis=1)],
            "chance": self.chances * self.names.max(axis=1),
            "background": names[self.backgrounds[:, 0].argmax(axis=1)],
        }
        return pd.DataFrame(columns).astype({"chance": float}).round({"seconds": 1, "chance": 2})

    @property
    def warning(self) -> str:
        warning = f"There is no room for at least {self.left_out} more sure event(s), so this may be wrong. "
        return warning * bool(self.left_out)

    def described(self) -> Tensor:
        """With its place and what it follows at once; and its length and gaps, ranked among those of its name."""
        (starts, stops), names = self.spans.T / self.n, self.names.argmax(axis=1)
        alike = (names[:, None] == names) & (self.chances * self.names.max(axis=1) > _LIKELY)
        since = starts - np.where(np.tril(alike, -1), stops, 0).max(axis=1, initial=0)
        until = np.where(np.triu(alike, 1), starts, 1).min(axis=1, initial=1) - stops
        lengths, gaps = stops - starts, (since, until)
        ranks = [_rank(lengths, [lengths], alike), *(_rank(gap, gaps, alike) for gap in gaps)]
        measures = self.chances, 2 * starts - 1, nearness(self.spans)[:-1], *ranks
        rows = np.column_stack([self.names, *self.backgrounds.transpose(1, 0, 2), *measures])
        return torch.tensor(rows, dtype=torch.float32)


def _rank(own: np.ndarray, kinds: Sequence[np.ndarray], alike: np.ndarray) -> np.ndarray:
    """From -2, if some of the others are greater and none is less, to 2."""
    signs = np.sign(own[:, None] - np.array(kinds)[:, None]) * alike
    return 2 * signs.sum(axis=(0, 2)) / np.abs(signs).sum(axis=(0, 2)).clip(1)


class EventBridge(Bridge):
    """Its tokens are near the words for what an event is, so that a question's word can find it by likeness."""

    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        super().__init__()
        self.text_width, self.channels, self.shape = text_width, channels, EventShape(**settings)

    def meet(self, stored: dict[str, Any], embed: Callable[[Sequence[str]], Tensor]) -> None:
        """Its layers need to know the activities, and the language model's embeddings of words."""
        shape, names, self.stored, self.embed = self.shape, stored["activities"], stored, embed
        self.encoder = network_of(dict(shape.scanner), len(names), self.channels).requires_grad_(False)
        self.judge = Judge(names, shape.width, shape.depth).requires_grad_(False)
        self._frozen = {"encoder": self.encoder.eval(), "judge": self.judge.eval()}
        layers = nn.Linear(3 * len(names) + 8, 128), nn.GELU(), nn.Linear(128, _TOKENS * self.text_width)
        self.describe = nn.Sequential(*layers)
        self.words = [*names, "unlabelled", *SIZES, *(f"#{index + 1}" for index in range(shape.events))]

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.encoder, framing_of(dict(self.shape.scanner), self.stored["rate"]), self.stored, ())

    def candidates(self, problem: Problem) -> Candidates:
        return propose(self.scanner, problem, self.shape.candidates)

    @torch.no_grad()
    def events(self, candidates: Sequence[Candidates], questions: Sequence[str]) -> list[Events]:
        batch = send_to_device(self.judge.batch(candidates, questions), self.judge.head.weight.device)
        real, names, beside = self.judge.judge(**batch)
        judged = (scores.cpu().numpy() for scores in (real.sigmoid(), names.softmax(dim=-1), beside.softmax(dim=-1)))
        return [self._likeliest(*parts) for parts in zip(candidates, *judged, strict=True)]

    def _likeliest(self, own: Candidates, chances: np.ndarray, names: np.ndarray, beside: np.ndarray) -> Events:
        chances, room = chances[: len(own.spans)], self.shape.events
        kept = np.sort(np.argsort(-chances, kind="stable")[: min(room, (chances > _DOUBTFUL).sum())])
        backgrounds = np.stack([beside[kept], softmax(own.backgrounds[kept, -1], axis=1)], axis=1)
        tiles = own.n / self.scanner.framing.tile(own.n)
        sure = ((own.odds > _SURE + _SURER * np.log(max(1, tiles))) | (chances > 0.5)).sum()
        return Events(own.spans[kept], chances[kept], names[kept], backgrounds, own.n, max(0, sure - room))

    def forward(self, signals: list[Tensor], question: Tensor, question_mask: Tensor) -> Tensor:
        """The tokens of all the samples' events, end to end: what each is, and which."""
        rows, count = torch.cat(signals), len(self.stored["activities"])
        names, sizes, pointers = (words := self.embed(self.words)).split([count + 1, len(SIZES), self.shape.events])
        numbers = torch.cat([torch.arange(len(own), device=rows.device) for own in signals])
        # Near 1 for the word of SIZES that fits it, and near 0 for the others.
        extremes = torch.stack([rows[:, -3:-1], -rows[:, -3:-1]], dim=2).flatten(1).clamp(min=0) ** 4 / 16
        what = 1.5 * (rows[:, :count] * rows[:, 3 * count + 2, None]) @ names[:count]
        which = 1.5 * pointers[numbers] + 0.7 * (rows[:, count : 2 * count + 1] @ names + extremes @ sizes)
        learnt = self.describe(rows).view(len(rows), _TOKENS, self.text_width) * words.std().detach()
        return (torch.stack([what, which], dim=1) + learnt).flatten(0, 1)


def with_room(tokens: Tokens, events: Events) -> Tokens:
    return tokens._replace(before=tokens.before + [-1] * _TOKENS * len(events.spans))


def with_times(text: str, events: Events, clock: Clock, activities: Sequence[str]) -> str:
    """`#2` is that event, and `between #2 and #5` the time from one to the other; #0 and `end` are the window's."""
    spans = {f"#{index}": span for index, span in enumerate([(0, 0), *events.spans])} | {"end": (events.n, events.n)}

    def times(match: re.Match[str]) -> str:
        if not any(match.groups()):  # an activity's name, which may hold a #
            return match[0]
        if not {pointer.lower() for pointer in match.groups() if pointer} <= spans.keys():
            return "an event that was not found"
        return clock.span(*spans[match[3]]) if match[3] else clock.span(spans[match[1]][1], spans[match[2].lower()][0])

    return events.warning + re.sub(rf"(?i){any_name(activities)}|between (#\d+) and (#\d+|end)|(#\d+)", times, text)


@dataclass(frozen=True)
class EventReader(LanguageModel):
    def __call__(self, problems: list[Problem]) -> list[str]:
        prompts, bridge = [*map(self._prompt, problems)], self.bridge
        return self.read(prompts, bridge.events([*map(bridge.candidates, problems)], [p.question for p in prompts]))

    @property
    def bridge(self) -> Any:
        return occupy(self.network).eval().bridge

    def read(self, prompts: Sequence[Prompt], events: Sequence[Events], pointers: bool = False) -> list[str]:
        """With `pointers`, a reply stays as the language model wrote it."""
        network, config = occupy(self.network).eval(), self.network.settings
        batch = network.batch([*map(with_room, map(network.text.encode, prompts), events)], [])
        batch["signals"] = [own.described() for own in events]
        with scoring_precision(config.precision):
            replies = network.generate(**send_to_device(batch, device()), max_new_tokens=config.scoring.new_tokens)
        texts = [*map(network.text.decode, replies, prompts)]
        timed = partial(with_times, activities=self.bridge.stored["activities"])
        return texts if pointers else [*map(timed, texts, events, (prompt.clock for prompt in prompts))]


def load_reader(checkpoint: Checkpoint, bench: Benchmark | None) -> EventReader:
    return EventReader(**vars(load_language_model(checkpoint, bench, None)))
