"""Reads the parts of an answer from free text, as a person would."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from tsh.answers.answer import Kind
from tsh.answers.clock import TIME, read_time

_MARKER = re.compile(r"answer[*_`\s]{0,8}:", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(maybe|perhaps|possibly|probably|likely|unlikely|might|may be|could be|unsure|uncertain|unclear"
    r"|unknown|not (sure|certain|clear)|no (idea|way)|(hard|impossible|unable) to"
    r"|(can ?not|can't|don't|do not) (be )?(tell|say|know|determined?))\b|\?"
)
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}
# A verdict opens the answer or ends a clause: the "no" of "but no walking" is neither.
_VERDICT = re.compile(r"^\W*(yes|no|true|false)\b|\b(yes|no|true|false)\b(?= ?([.,;:!/)]|$|or\b|and\b))")
_DENIAL = re.compile(r"^(there (is|was|are|were)|it (is|was|does|did))( no\b| not\b|n't)|^none\b")
_CLAIM = re.compile(r"^(there (is|was|are|were)|it (does|did))\b")
_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_NUMBERS = {word: value for value, word in enumerate(_ONES.split())} | {"once": 1, "twice": 2, "thrice": 3}
_NUMBER = re.compile(rf"(?<![\w.])(\d{{1,9}}(?:\.\d+)?|{'|'.join(_NUMBERS)})\b(?! ?(%|m?s\b|sec|min|hour))")
_BOUND = re.compile(r"\b(at (least|most)|(more|fewer|less) than|or (more|fewer|less)|up to|not|hundred)\b|\d\+")
_NAME = "\0"  # stands for an activity, so that its name is not read as a number, a verdict or a hedge


class Unreadable(Exception):
    """The answer is empty, hedged or more than one."""


def read_answer(output: str, kind: Kind, activities: tuple[str, ...]) -> dict[str, Any]:
    """The parts of `kind` that the text gives. The first is always there."""
    text = _MARKER.split(output)[-1].replace(_NAME, "")
    spans = _read_spans(text) if "span" in kind else []
    negative = re.match(r"\W*-\d", text) and kind == ("count",)
    text, names = _take_activities(_plain(TIME.sub(" ", text)), activities, "activity" in kind)
    if negative or _HEDGE.search(text):
        raise Unreadable
    found: dict[str, Any] = {"activity": names, "span": spans}
    if "count" in kind:
        found["count"] = _read_counts(text)
    if "verdict" in kind:
        found["verdict"] = _read_verdicts(text)
        if found["verdict"] == [False]:
            return {"verdict": False}
    if not found[kind[0]] or any(len(set(found[part])) > 1 for part in kind):
        raise Unreadable
    return {part: found[part][0] for part in kind if found[part]}


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return " ".join(re.sub(r"[-‐‑–—_*`#~\\]", " ", text).split())


@lru_cache
def _name_pattern(activities: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    names = {_plain(activity): activity for activity in activities}
    longest_first = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if name)
    # An activity that is denied, or that only places the answer, is not the answer.
    aside = r"\b(?:not|before|preceding|preceded|prior to|rather than) (?:the )?"
    return re.compile(rf"({aside})?(?<!\w)({longest_first or '(?!)'})(?!\w)( background\b)?"), names


def _take_activities(text: str, activities: tuple[str, ...], wanted: bool) -> tuple[str, list[str]]:
    pattern, names = _name_pattern(activities)
    answers: list[str] = []
    backgrounds: list[str] = []

    def take(match: re.Match[str]) -> str:
        if not wanted and (match[2].isdigit() or match[2] in _VERDICTS):
            return match[0]
        if not match[1]:
            (backgrounds if match[3] else answers).append(names[match[2]])
        return _NAME

    text = pattern.sub(take, text)
    return text, answers or ([] if _VERDICT.match(text) else backgrounds)


def _read_verdicts(text: str) -> list[bool]:
    stated = {_VERDICTS[match[1] or match[2]] for match in _VERDICT.finditer(text)}
    if not stated and (_DENIAL.match(text) or _CLAIM.match(text)):
        return [not _DENIAL.match(text)]
    return list(stated)


def _read_counts(text: str) -> list[float]:
    if _BOUND.search(text):
        raise Unreadable
    counts: list[float] = [_NUMBERS[word] if word in _NUMBERS else float(word) for word, _ in _NUMBER.findall(text)]
    return counts or ([0] if re.search(rf"\b(none|never|no ({_NAME} )?bouts?)\b", text) else [])


def _read_spans(text: str) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Pairs of times, each with its possible readings."""
    times = [read_time(match) for match in TIME.finditer(re.sub(r"[*_`]", "", text))]
    if len(times) == 1:
        return []
    if len(times) % 2 or not all(times):
        raise Unreadable
    return list(zip(times[::2], times[1::2], strict=True))
