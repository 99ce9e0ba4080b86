"""Reads the parts of an answer from free text, as a person would."""

import re
from functools import lru_cache
from typing import Any

from tsh._text import fold
from tsh.answers.answer import Kind
from tsh.answers.clock import TIME, read_time

_MARKER = re.compile(r"answer[*_`\s]{0,8}:", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(maybe|perhaps|possibly|probably|(?<!which is )(un)?likely|might|may be|could be|unsure|uncertain|unclear"
    r"|unknown|not (sure|certain|clear)|no (idea|way)|(hard|impossible|unable) to"
    r"|(can ?not|can't|don't|do not) (be )?(tell|say|know|determined?))\b|\?"
)
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}
# A verdict opens the answer or ends a clause: the "no" of "but no walking" is neither.
_VERDICT = re.compile(r"^\W*(yes|no|true|false)\b|\b(yes|no|true|false)\b(?= ?([.,;:!/)]|$|or\b|and\b))")
_DENIAL = re.compile(r"^(there (is|was|are|were)|it (is|was|does|did))( no\b| not\b|n't)|^none\b|\bno anomal")
_CLAIM = re.compile(r"^there (is|was|are|were)\b|^it (does|did)\W*$")
_NEGATION = re.compile(r"\b(no|not|nothing|none|never|neither|absent|absence|without|zero|lack)\b|n't")
_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_UNIT = r"(?:m?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?)"
_NUMBERS = {word: value for value, word in enumerate(_ONES.split())} | {"single": 1, "once": 1, "twice": 2, "thrice": 3}
_NUMBER = re.compile(rf"(?<![\w.])(\d{{1,9}}(?:\.\d+)?|{'|'.join(_NUMBERS)})\b(?! ?(?:%|{_UNIT}\b))")
_BOUND = re.compile(r"\b(at (least|most)|(more|fewer|less) than|or (more|fewer|less)|up to|not|hundred)\b|\d\+")
_IDIOM = re.compile(r"\bone (after|by|at a|in|near) |\b(each|every|first|last) one\b")
_NAME = "\0"  # stands for an activity, so that its name is not read as a number, a verdict or a hedge


class Unreadable(Exception):
    """The answer is empty, hedged or more than one."""


def read_answer(output: str, kind: Kind, activities: tuple[str, ...], lenient: bool = False) -> dict[str, Any]:
    """The parts of `kind` that the text gives. The first is always there.

    `lenient` leaves an anomaly's activity unread.
    """
    text = _MARKER.split(output)[-1].replace(_NAME, "")
    spans = _read_spans(text) if "span" in kind else []
    negative = re.match(r"\W*-\d", text) and kind == ("count",)
    # A doubt counts in the answer's own paragraph, and not in a pleasantry below it.
    opening = re.split(r"(?<=\w)\W*?\n\s*\n", text)[0]
    if negative or _HEDGE.search(_take_activities(fold(opening), activities, kind)[0]):
        raise Unreadable
    text, names = _take_activities(fold(TIME.sub(" ", text)), activities, kind)
    found: dict[str, Any] = {"activity": [] if lenient and "verdict" in kind else names, "span": spans}
    if "count" in kind:
        found["count"] = _read_counts(text)
    if "verdict" in kind:
        # To name an activity and its times is to say that there is one.
        found["verdict"] = _read_verdicts(text, implied=bool(names and spans))
        if found["verdict"] == [False]:
            return {"verdict": False}
    if not found[kind[0]] or any(len(set(found[part])) > 1 for part in kind):
        raise Unreadable
    return {part: found[part][0] for part in kind if found[part]}


@lru_cache
def _name_pattern(activities: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    names = {fold(activity): activity for activity in activities}
    longest_first = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if name)
    # The words around a name say whether it is the answer, only places the answer, or is the background.
    aside = r"not|before|preceding|preceded|prior to|rather than|when|around|surrounding|surrounds"
    before = rf"(?:\b(?:(?P<aside>{aside})|(?P<setting>during|otherwise|background of|within|amid)) (?:the )?)?"
    after = r"(?: (?P<background>background)\b|(?P<subject> (?:bout )?(?:was|is) (?:preceded|surrounded) by))?"
    return re.compile(rf"{before}(?<!\w)(?P<name>{longest_first or '(?!)'})(?!\w){after}"), names


def _take_activities(text: str, activities: tuple[str, ...], kind: Kind) -> tuple[str, list[str]]:
    """The text with its activities masked, and those of them that answer."""
    pattern, names = _name_pattern(activities)
    answers: list[str] = []
    backgrounds: list[str] = []

    def take(match: re.Match[str]) -> str:
        # An activity may be called 7, or no.
        if "activity" not in kind and (match["name"].isdigit() or match["name"] in _VERDICTS):
            return match[0]
        if "verdict" in kind and match["name"] in _VERDICTS and not re.search(r"\w", text[: match.start()]):
            return match[0]
        if not (match["aside"] or match["subject"]):
            (backgrounds if match["setting"] or match["background"] else answers).append(names[match["name"]])
        return match[0][: match.start("name") - match.start()] + _NAME

    text = pattern.sub(take, text)
    return text, answers or ([] if _VERDICT.match(text) else backgrounds)


def _read_verdicts(text: str, implied: bool) -> list[bool]:
    if stated := {_VERDICTS[match[1] or match[2]] for match in _VERDICT.finditer(text)}:
        return list(stated)
    if _DENIAL.search(text):
        return [False]
    return [True] if (implied or _CLAIM.match(text)) and not _NEGATION.search(text) else []


def _read_counts(text: str) -> list[float]:
    if _BOUND.search(text):
        raise Unreadable
    counts: list[float] = [
        _NUMBERS[word] if word in _NUMBERS else float(word) for word in _NUMBER.findall(_IDIOM.sub("", text))
    ]
    return counts or ([0] if re.search(rf"\b(none|never|no ({_NAME} )?bouts?)\b", text) else [])


def _read_spans(text: str) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Pairs of times, each with its possible readings."""
    times = [read_time(match) for match in TIME.finditer(re.sub(r"[*_`]", "", text))]
    if len(times) == 1:
        return []
    if len(times) % 2 or not all(times):
        raise Unreadable
    return list(zip(times[::2], times[1::2], strict=True))
