"""From a question, and an oracle's timeline, to tokens and back."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tsh.answers.clock import TIME, Clock, read_time
from tsh.benchmark.sample import SERIES_MARK, write_prompt
from tsh.haystack.timeline import Segment

STEPS = 100  # a built-in time is two tokens: a hundredth of the window, and a hundredth of that


class Prompt(NamedTuple):
    question: str
    clock: Clock
    n: int
    timeline: Sequence[Segment] = ()  # only for an oracle
    tagged: bool = False

    def text(self) -> str:
        """The paper's Table 11, with milliseconds."""
        lines = [
            f"{self.clock.at(s.start)} - {self.clock.at(s.stop)}: {s.activity or 'unlabelled'}"
            + " [inserted]" * (self.tagged and s.inserted)
            for s in self.timeline
        ]
        heading = ["Activity Timeline (Ground Truth):", f"Recording: {self.clock.at(0)} - {self.clock.at(self.n)}"]
        return "\n".join([*(heading + lines if lines else []), write_prompt(self.question, self.clock, self.n)])


class Tokens(NamedTuple):
    before: list[int]  # the series
    after: list[int]
    question: list[int]
    target: list[int]


class PretrainedText:
    """Plain text through the backbone's own tokenizer, without a chat template."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self.end = tokenizer, tokenizer.eos_token_id

    def encode(self, prompt: Prompt, target: str = "") -> Tokens:
        before, _, after = prompt.text().rpartition(SERIES_MARK)
        return Tokens(
            self._ids(before + SERIES_MARK, opening=True),
            self._ids(after + "\n"),
            self._ids(prompt.question),
            [*self._ids(target), self.end] if target else [],
        )

    def decode(self, ids: list[int], prompt: Prompt) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True).strip()

    def _ids(self, text: str, opening: bool = False) -> list[int]:
        return self.tokenizer(text, add_special_tokens=opening, split_special_tokens=True)["input_ids"]


class CompactText:
    """The built-in model's language: a token a word, no punctuation, and times as places in the window.

    The model therefore does no clock arithmetic, and its text looks alike at every context length.
    `terse` text gives a time one token and a range two, and counts bouts after it has listed them.
    """

    end, _UNKNOWN = 0, 1
    _SPECIAL = ("<end>", "<unknown>", "<start>", "<question>", "<reply>", "unlabelled", "inserted", "natural")
    _FAMILIES = ("<p{}>", "<f{}>", "{}%", "#{}", "{}")

    def __init__(self, vocabulary: Sequence[str], activities: Iterable[str], terse: bool = False) -> None:
        self.vocabulary, self.terse = list(vocabulary), terse
        self._ids = {word: index for index, word in enumerate(vocabulary)}
        names = "|".join(re.escape(name.lower()) for name in sorted(activities, key=len, reverse=True))
        self._word = re.compile(rf"<[pf]\d+>|answer:|(?<!\w)(?:{names})(?!\w)|#?\w+%?")

    @classmethod
    def learned_from(cls, texts: Iterable[str], activities: Sequence[str], terse: bool = False) -> "CompactText":
        word = cls([], activities)._word
        words = {found for text in [*texts, *activities] for found in word.findall(TIME.sub("", text).lower())}
        numbers = [family.format(value) for family in cls._FAMILIES for value in cls._values(family)]
        return cls(list(dict.fromkeys([*cls._SPECIAL, *numbers, *sorted(words)])), activities, terse)

    def number_families(self) -> list[list[int]]:
        """The ids of each kind of number, in order of value."""
        return [[self._ids[family.format(value)] for value in self._values(family)] for family in self._FAMILIES]

    def encode(self, prompt: Prompt, target: str = "") -> Tokens:
        words = ["<start>"]
        # A line ends where the next starts. All are equally long, so that a head can look a line back.
        for segment in prompt.timeline:
            words += [(segment.activity or "unlabelled").lower(), *_place(segment.start, prompt.n)]
            words += ["inserted" if segment.inserted else "natural"] * prompt.tagged
        question = self._words(prompt.question, prompt)
        words += ["<question>", *(_place(prompt.n, prompt.n) if prompt.timeline else []), *question]
        reply = [*self._words(target, prompt), "<end>"] if target else []
        parts = words, ["<reply>"], question, reply
        return Tokens(*([self._ids.get(word, self._UNKNOWN) for word in part] for part in parts))

    def decode(self, ids: list[int], prompt: Prompt) -> str:
        def time(match: re.Match[str]) -> str:
            return prompt.clock.at((int(match[1]) * STEPS + int(match[2])) / STEPS**2 * prompt.n)

        text = " ".join(self.vocabulary[i] for i in ids if i != self.end)
        if self.terse:  # a time is the middle of its hundredth
            text = re.sub(r"(<p\d+>) (<p\d+>)", r"from \1 to \2", text)
            text = re.sub(r"<p(\d+)>", lambda p: f"{p[0]} <f{STEPS // 2 if int(p[1]) < STEPS else 0}>", text)
        return re.sub(r"<p(\d+)> <f(\d+)>", time, text)

    def _words(self, text: str, prompt: Prompt) -> list[str]:
        def place(match: re.Match[str]) -> str:
            position = min(map(prompt.clock.position, read_time(match)), default=0)
            return "".join(_place(min(round(position), prompt.n), prompt.n))

        text = TIME.sub(place, text).lower()
        if self.terse:
            text = re.sub(r"from (<p\d+>) to (<p\d+>)", r"\1\2", re.sub(r"<f\d+>", "", text))
            # A count that comes first must be guessed at a glance, and its likeliest value is then 0.
            text = re.sub(r"(\d+) found\.((?: #\d+ [^.]*\.)*)", r"\2 found \1", text)
        return self._word.findall(text)

    @staticmethod
    def _values(family: str) -> range:
        return range(22 if family in ("#{}", "{}") else STEPS + 1)


def _place(position: int, n: int) -> list[str]:
    coarse, fine = divmod(position * STEPS**2 // n, STEPS)
    return [f"<p{coarse}>", f"<f{fine}>"]


Text = PretrainedText | CompactText
