"""From a question, and an oracle's timeline, to tokens and back."""

import re
from collections.abc import Iterable, Sequence
from math import log
from typing import Any, NamedTuple

from tsh._errors import InputError
from tsh.answers.clock import TIME, Clock, read_time
from tsh.benchmark.sample import series_mark, write_prompt
from tsh.data.sensor import WRIST, Sensor
from tsh.haystack.timeline import Segment

STEPS = 100  # a built-in time is two tokens: a hundredth of the window, and a hundredth of that


class Prompt(NamedTuple):
    question: str
    clock: Clock
    n: int
    timeline: Sequence[Segment] = ()  # only for an oracle
    tagged: bool = False
    sensor: Sensor = WRIST
    hint: str = ""

    def text(self) -> str:
        """The paper's Table 11, with milliseconds."""
        lines = [
            f"{self.clock.at(s.start)} - {self.clock.at(s.stop)}: {s.activity or 'unlabelled'}"
            + " [inserted]" * (self.tagged and s.inserted)
            for s in self.timeline
        ]
        heading = ["Activity Timeline (Ground Truth):", f"Recording: {self.clock.at(0)} - {self.clock.at(self.n)}"]
        asked = write_prompt(self.question + self.hint, self.clock, self.n, self.sensor)
        return "\n".join([*(heading + lines if lines else []), asked])


class Tokens(NamedTuple):
    before: list[int]  # the series
    after: list[int]
    question: list[int]
    target: list[int]


class Ticks(NamedTuple):
    """Times for needles in seconds, which must be as fine in a day as in a minute."""

    seconds: float  # of one tick
    digits: int  # tokens of a time

    @classmethod
    def reaching(cls, seconds: float, longest: float) -> "Ticks":
        return cls(seconds, max(2, 1 + int(log(longest / seconds + 1, STEPS))))

    def write(self, seconds: float) -> list[str]:
        count = int(seconds / self.seconds)
        if count >= STEPS**self.digits:
            most = self.seconds * STEPS**self.digits
            raise InputError(
                f"This built-in model has no words for times past {most:g} s. Train one on longer windows."
            )
        *blocks, last = (count // STEPS**power % STEPS for power in reversed(range(self.digits)))
        return [*(f"<f{block}>" for block in blocks), f"<p{last}>"]

    def read(self, text: str, clock: Clock, terse: bool) -> str:
        def time(match: re.Match[str]) -> str:
            digits = reversed(re.findall(r"\d+", match[0]))
            count = sum(int(digit) * STEPS**power for power, digit in enumerate(digits))
            return clock.at((count + 0.5) * self.seconds * clock.rate)

        one = r"<f\d+> " * (self.digits - 1) + r"<p\d+>"
        return re.sub(one, time, re.sub(f"({one}) ({one})", r"from \1 to \2", text) if terse else text)


class PretrainedText:
    """Plain text through the backbone's own tokenizer, without a chat template."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self.end = tokenizer, tokenizer.eos_token_id

    def encode(self, prompt: Prompt, target: str = "") -> Tokens:
        before, mark, after = prompt.text().rpartition(series_mark(prompt.sensor))
        return Tokens(
            self._ids(before + mark, opening=True),
            self._ids(after + "\n"),
            self._ids(prompt.question),
            [*self._ids(target), self.end] if target else [],
        )

    def decode(self, ids: list[int], prompt: Prompt) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True).strip()

    def ids_of(self, word: str) -> list[int]:
        return self._ids(f" {word}")

    def _ids(self, text: str, opening: bool = False) -> list[int]:
        return self.tokenizer(text, add_special_tokens=opening, split_special_tokens=True)["input_ids"]


class CompactText:
    """The built-in model's language: a token a word, no punctuation, and times as places in the window.

    The model therefore does no clock arithmetic, and its text looks alike at every context length.
    `terse` text gives a time one token and a range two, and counts bouts after it has listed them.
    With `ticks`, a time is instead a number of those since the window's start, in base 100.
    """

    end, _UNKNOWN = 0, 1
    _SPECIAL = ("<end>", "<unknown>", "<start>", "<question>", "<reply>", "unlabelled", "inserted", "natural")
    _FAMILIES = ("<p{}>", "<f{}>", "{}%", "#{}", "{}")

    def __init__(
        self, vocabulary: Sequence[str], activities: Iterable[str], terse: bool = False, ticks: Ticks | None = None
    ) -> None:
        self.vocabulary, self.terse, self.ticks = list(vocabulary), terse, ticks
        self._ids = {word: index for index, word in enumerate(vocabulary)}
        names = "|".join(re.escape(name.lower()) for name in sorted(activities, key=len, reverse=True))
        self._word = re.compile(rf"<[pf]\d+>|answer:|(?<!\w)(?:{names})(?!\w)|#?\w+%?")

    @classmethod
    def learned_from(
        cls, texts: Iterable[str], activities: Sequence[str], terse: bool = False, ticks: Ticks | None = None
    ) -> "CompactText":
        word = cls([], activities)._word
        words = {found for text in [*texts, *activities] for found in word.findall(TIME.sub("", text).lower())}
        numbers = [family.format(value) for family in cls._FAMILIES for value in cls._values(family)]
        return cls(list(dict.fromkeys([*cls._SPECIAL, *numbers, *sorted(words)])), activities, terse, ticks)

    def ids_of(self, word: str) -> list[int]:
        return [self._ids[word.lower()]]

    def number_families(self) -> list[list[int]]:
        """The ids of each kind of number, in order of value."""
        return [[self._ids[family.format(value)] for value in self._values(family)] for family in self._FAMILIES]

    def encode(self, prompt: Prompt, target: str = "") -> Tokens:
        words = ["<start>"]
        # A line ends where the next starts. All are equally long, so that a head can look a line back.
        for segment in prompt.timeline:
            words += [(segment.activity or "unlabelled").lower(), *self._time(segment.start, prompt)]
            words += ["inserted" if segment.inserted else "natural"] * prompt.tagged
        question = self._words(prompt.question, prompt)
        words += ["<question>", *(self._time(prompt.n, prompt) if prompt.timeline else []), *question]
        reply = [*self._words(target, prompt), "<end>"] if target else []
        parts = words, ["<reply>"], question, reply
        return Tokens(*([self._ids.get(word, self._UNKNOWN) for word in part] for part in parts))

    def decode(self, ids: list[int], prompt: Prompt) -> str:
        def time(match: re.Match[str]) -> str:
            return prompt.clock.at((int(match[1]) * STEPS + int(match[2])) / STEPS**2 * prompt.n)

        text = " ".join(self.vocabulary[i] for i in ids if i != self.end)
        if self.ticks:
            return self.ticks.read(text, prompt.clock, self.terse)
        if self.terse:  # a time is the middle of its hundredth
            text = re.sub(r"(<p\d+>) (<p\d+>)", r"from \1 to \2", text)
            text = re.sub(r"<p(\d+)>", lambda p: f"{p[0]} <f{STEPS // 2 if int(p[1]) < STEPS else 0}>", text)
        return re.sub(r"<p(\d+)> <f(\d+)>", time, text)

    def _words(self, text: str, prompt: Prompt) -> list[str]:
        def place(match: re.Match[str]) -> str:
            position = min(map(prompt.clock.position, read_time(match)), default=0)
            return "".join(self._time(min(round(position), prompt.n), prompt))

        text = TIME.sub(place, text).lower()
        if self.terse:
            text = text if self.ticks else re.sub(r"<f\d+>", "", text)
            text = re.sub(r"from ((?:<[pf]\d+>)+) to ((?:<[pf]\d+>)+)", r"\1\2", text)
            # A count that comes first must be guessed at a glance, and its likeliest value is then 0.
            text = re.sub(r"(\d+) found\.((?: #\d+ [^.]*\.)*)", r"\2 found \1", text)
        return self._word.findall(text)

    def _time(self, position: int, prompt: Prompt) -> list[str]:
        return self.ticks.write(position / prompt.clock.rate) if self.ticks else _place(position, prompt.n)

    @staticmethod
    def _values(family: str) -> range:
        return range(22 if family in ("#{}", "{}") else STEPS + 1)


def _place(position: int, n: int) -> list[str]:
    coarse, fine = divmod(position * STEPS**2 // n, STEPS)
    return [f"<p{coarse}>", f"<f{fine}>"]


Text = PretrainedText | CompactText
