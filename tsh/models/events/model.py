"""From judged events to tokens, and from a reply that points at events to one that gives their times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from tsh.answers.clock import Clock
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.models.checkpoint import Checkpoint
from tsh.models.devices import device, occupy, scoring_precision
from tsh.models.events.candidates import Candidates, Judge, propose
from tsh.models.language.bridge import Bridge
from tsh.models.language.config import EventShape
from tsh.models.language.model import LanguageModel, load_language_model
from tsh.models.language.text import Prompt, Tokens
from tsh.models.segmenter.model import framing_of
from tsh.models.segmenter.network import Segmenter
from tsh.models.segmenter.scanner import Scanner, remembered

_DOUBTFUL, _SURE = 0.04, 0.4  # the least chance that earns tokens; a tenth of the log odds that must not be dropped
_TOKENS = 2  # an event


class Events(NamedTuple):
    """A row for each, in time order. The first is called #1."""

    spans: np.ndarray  # (k, 2), in rows
    chances: np.ndarray  # (k,), that it is a needle at all
    names: np.ndarray  # (k, activities)
    backgrounds: np.ndarray  # (k, 2, activities + 1): beside it, and in the whole window
    n: int
    left_out: int = 0  # sure ones, for which there was no room

    def described(self) -> Tensor:
        """With its length, its place, whether it follows another at once, and the gaps to others of its name."""
        (starts, stops), names = self.spans.T / self.n, self.names.argmax(axis=1)
        alike = (names[:, None] == names) & (self.chances > 0.5)
        since = starts - np.where(np.tril(alike, -1), stops, 0).max(axis=1, initial=0)
        until = np.where(np.triu(alike, 1), starts, 1).min(axis=1, initial=1) - stops
        lengths = np.log(stops - starts + 1e-9)
        lengths -= lengths.mean() if len(lengths) else 0
        touching = np.exp(-(starts - np.r_[-1, stops][:-1]) / (stops - starts + 1e-9) * 10)
        measures = [
            self.chances,
            3 * lengths,
            2 * starts - 1,
            touching,
            *(np.log(gap + 1e-3) / 2 + 1 for gap in (since, until)),
        ]
        rows = np.column_stack([self.names, *self.backgrounds.transpose(1, 0, 2), *measures])
        return torch.from_numpy(rows.astype(np.float32))


class EventBridge(Bridge):
    """Its tokens are near the words for what an event is, so that a question's word can find it by likeness."""

    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        super().__init__()
        self.text_width, self.channels, self.shape = text_width, channels, EventShape(**settings)

    def meet(self, stored: dict[str, Any], embed: Any) -> None:
        shape, names, self.stored = self.shape, stored["activities"], stored
        self.encoder = Segmenter(len(names), shape.scanner.width, self.channels).requires_grad_(False)
        self.judge = Judge(names, shape.width, shape.depth).requires_grad_(False)
        self.describe = nn.Sequential(
            nn.Linear(3 * len(names) + 8, 128), nn.GELU(), nn.Linear(128, _TOKENS * self.text_width)
        )
        self.embed, self.words = embed, [*names, "unlabelled", *(f"#{index + 1}" for index in range(shape.events))]

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.encoder.eval(), framing_of(dict(self.shape.scanner), self.stored["rate"]), self.stored, ())

    def candidates(self, problem: Problem) -> Candidates:
        return remembered(self.scanner, problem, lambda: propose(self.scanner, problem, self.shape.candidates))

    @torch.no_grad()
    def events(self, candidates: Sequence[Candidates], questions: Sequence[str], sizes: Sequence[int]) -> list[Events]:
        batch = send_to_device(self.judge.batch(candidates, questions), self.judge.head.weight.device)
        real, names, beside = (scores.float().cpu() for scores in self.judge.eval().judge(**batch))
        found = []
        for row, (own, n) in enumerate(zip(candidates, sizes, strict=True)):
            chances = real[row, : len(own.spans)].sigmoid().numpy()
            kept = np.sort(np.argsort(-chances, kind="stable")[: min(self.shape.events, (chances > _DOUBTFUL).sum())])
            backgrounds = np.stack([beside[row, kept].softmax(-1), own.backgrounds[kept, 2]], axis=1)
            left_out = max(0, (own.measures[:, 0] > _SURE).sum() - self.shape.events)
            found.append(
                Events(own.spans[kept], chances[kept], names[row, kept].softmax(-1).numpy(), backgrounds, n, left_out)
            )
        return found

    def forward(self, signals: list[Tensor], question: Tensor, question_mask: Tensor) -> Tensor:
        """The tokens of all the samples' events, end to end."""
        rows, count, words = torch.cat(signals), len(self.stored["activities"]), self.embed(self.words)
        numbers = torch.cat([torch.arange(len(own), device=rows.device) for own in signals])
        what = 1.5 * (rows[:, :count] * rows[:, 3 * count + 2, None]) @ words[:count]
        which = words[count + 1 + numbers] + rows[:, count : 2 * count + 1] @ words[: count + 1] / 2
        learnt = self.describe(rows).view(len(rows), _TOKENS, self.text_width) * words.std().detach()
        return (torch.stack([what, which], dim=1) + learnt).flatten(0, 1)


def with_room(tokens: Tokens, events: Events) -> Tokens:
    return tokens._replace(before=tokens.before + [-1] * _TOKENS * len(events.spans))


def with_times(text: str, events: Events, clock: Clock) -> str:
    """`#2` is that event, and `between #2 and #5` the time from one to the other; #0 and `end` are the window's."""
    spans = {f"#{index}": span for index, span in enumerate([(0, 0), *events.spans])} | {"end": (events.n, events.n)}

    def times(match: re.Match[str]) -> str:
        if not {*filter(None, match.groups())} <= spans.keys():
            return "an event that there is not"
        return clock.span(*spans[match[3]]) if match[3] else clock.span(spans[match[1]][1], spans[match[2]][0])

    warning = f"There is no room for {events.left_out} sure event(s), so this may be wrong. " * bool(events.left_out)
    return warning + re.sub(r"between (#\d+) and (#\d+|end)|(#\d+)", times, text)


@dataclass(frozen=True)
class EventReader(LanguageModel):
    def __call__(self, problems: list[Problem]) -> list[str]:
        prompts = [self._prompt(problem) for problem in problems]
        return self.read(prompts, self.events(problems, [prompt.question for prompt in prompts]))

    def events(self, problems: Sequence[Problem], questions: Sequence[str]) -> list[Events]:
        bridge: Any = occupy(self.network).bridge
        return bridge.events([*map(bridge.candidates, problems)], questions, [len(p.signal) for p in problems])

    def read(self, prompts: Sequence[Prompt], events: Sequence[Events]) -> list[str]:
        network, config, pairs = (
            occupy(self.network).eval(),
            self.network.settings,
            [*zip(prompts, events, strict=True)],
        )
        batch = network.batch([with_room(network.text.encode(prompt), own) for prompt, own in pairs], [])
        batch["signals"] = [own.described() for own in events]
        with scoring_precision(config.precision):
            replies = network.generate(**send_to_device(batch, device()), max_new_tokens=config.scoring.new_tokens)
        return [
            with_times(network.text.decode(ids, p), own, p.clock) for ids, (p, own) in zip(replies, pairs, strict=True)
        ]


def load_reader(checkpoint: Checkpoint, bench: Benchmark | None) -> EventReader:
    return EventReader(**vars(load_language_model(checkpoint, bench, None)))
