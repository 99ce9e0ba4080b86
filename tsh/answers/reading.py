"""Reads the parts of an answer from free text, as a person would."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from typing import Any

from tsh._text import fold
from tsh.answers.answer import Kind
from tsh.answers.clock import TIME, read_time
from tsh.answers.wrappers import MARKER, REMARK, plain, unwrap

_CONCLUSION = re.compile(r"answer (?:is|would be)\b(?! (?:based|derived|supported))|\\boxed\{", re.IGNORECASE)
_PARAGRAPH = re.compile(rf"(?<=\w)\W*?\n(?:\s*\n|(?=[#*( ]{{0,8}}{REMARK}))", re.IGNORECASE)
_SENTENCE = re.compile(r"(?<=\w)(?:[^\w\n]*\n|(?<!\b1)[*_\"]*[.!] |(?<=\d) \()")  # "1. " opens a list
_RETRACTION = re.compile(
    r"^\W*(or|and|also|alternatively|but|however)\b|\b(wait|actually|correction|let me (re|ch|go))"
)
_DANGLING = re.compile(r"(,|\b(the|a|an|of|to|and|or|but|so|that|which|because|with|in|at|for|from|by|let|me|i))$")
_REFUSAL = re.compile(
    r"\b(sorry(?! for)|an error|i (would )?need(?! to)|please (provide|share)"
    r"|(no|not enough|insufficient) (\w+ )?(information|data|context))\b"
)
_HEDGE = re.compile(
    r"\b(maybe|perhaps|possibly|probably|(?<!which is )(un)?likely|might|may be|could be|unsure|uncertain|unclear"
    r"|unknown|not (sure|certain|clear)|no (idea|way)|(hard|impossible|unable) to|yes,? i can help"
    r"|(can ?not|can't|don't|do not) (be )?(tell|say|know|determined?|think the answer))\b|\?"
)
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}
# A verdict opens the answer or ends a clause: the "no" of "but no walking" is neither.
_VERDICT = re.compile(
    r"^\W*(yes|no(?! doubt)|true|false)\b|(not |n't )?\b(yes|no|true|false)\b(?= ?([.,;:!/)\"]|$|or\b|and\b))"
)
_DENIAL = re.compile(r"^(there (is|was|are|were)|it (is|was|does|did))( no\b(?! doubt)| not\b|n't)|^none\b|\bno anomal")
_CLAIM = re.compile(r"^there (is|was|are|were)\b|^it (does|did)\W*$")
_NEGATION = re.compile(r"\b(no|not|nothing|none|never|neither|absent|absence|without|zero|lack)\b|n't")
_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_UNIT = r"(?:m?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|hz|g|ax[ei]s|dimensions?|channels?)"
_NUMBERS = {word: value for value, word in enumerate(_ONES.split())} | {"single": 1, "once": 1, "twice": 2, "thrice": 3}
_NUMBER = re.compile(rf"(?<![\w.])(\d{{1,9}}(?:\.\d+)?|{'|'.join(_NUMBERS)})\b(?!\.\d| ?(?:%|{_UNIT}\b))")
_BOUND = re.compile(
    r"\b(at (least|most)|(more|fewer|less) than|or (more|fewer|less|so)|up to|not|hundred|[gl]eq?)\b"
    r"|\d\+|(^\W*(over|under|above|below|[<>]=?)|[≤≥]|n't) ?\d"
)
_IDIOM = re.compile(r"\bone (after|by|at a|in|near) |\b(each|every|first|last) one\b")
_NAME = "\0"  # stands for an activity, so that its name is not read as a number, a verdict or a hedge
_TOPIC = re.compile(rf"{_NAME}|anomal|unusual|\b(bouts?|activity|such|signs?|evidence|one|none)\b|^\S+ \S+( \S+)?$")
_ANSWER_WORD = re.compile(
    rf"\b({'|'.join([*_VERDICTS, *_NUMBERS])}|none|(bout|time)s?(?!:)|from|to|between|and)\b|[\W\d]"
)
_Words = Callable[[str], str]


class Unreadable(Exception):
    """The answer is empty, hedged, refused, cut off or more than one."""


def read_answer(output: str, kind: Kind, activities: tuple[str, ...], lenient: bool = False) -> dict[str, Any]:
    """The parts of `kind` that the text gives. The first is always there.

    `lenient` leaves an anomaly's activity unread.
    """
    words = partial(_words, activities=activities, kind=kind)
    *earlier, text = MARKER.split(unwrap(output.replace(_NAME, "")))
    marked = bool(earlier)
    for passage in chain(_conclusion(text, words), _opening(plain(text), marked, words), _closing(text, marked, words)):
        with suppress(Unreadable):
            found = _read_parts(passage, kind, activities, lenient)
            if len(found) == len(kind) or found == {"verdict": False}:
                return found
    if not marked and _cut_off(words(text)):
        raise Unreadable
    return _read_parts(plain(text), kind, activities, lenient)


def _conclusion(text: str, words: _Words) -> Iterator[str]:
    """What follows "the answer is", or is boxed, in the last sentence that concludes and does not only suppose."""
    if not (conclusions := list(_CONCLUSION.finditer(text))):
        return
    start = max(text.rfind(mark, 0, conclusions[-1].start()) for mark in (". ", "\n")) + 1
    end = next(match.end() for match in conclusions if match.start() >= start)  # the first: two may be boxed
    lead, stated = words(text[start:end]), plain(text[end:])
    if not (_HEDGE.search(lead) or re.search(r"\b(if|whether|unless|or)\b", lead)):
        yield from _opening(stated, True, words)
        if not _cut_off(words(text)):
            yield stated


def _opening(text: str, marked: bool, words: _Words) -> Iterator[str]:
    """A bare first sentence or, after a marker, the first paragraph; unless it is doubted, retracted or rivalled."""
    for boundary in _SENTENCE, _PARAGRAPH:
        first, rest = [*boundary.split(text, maxsplit=1), ""][:2]
        if rest and (_bare(words(first)) or (marked and boundary is _PARAGRAPH)):
            doubted = _HEDGE.search(words(_PARAGRAPH.split(text, maxsplit=1)[0]))
            rivalled = _bare(words(_SENTENCE.split(rest, maxsplit=1)[0]))
            if not (doubted or rivalled or _RETRACTION.search(words(rest))):
                yield first


def _closing(text: str, marked: bool, words: _Words) -> Iterator[str]:
    """The last paragraph, if no other is a bare answer."""
    *earlier, last = plain(text).strip().split("\n\n")
    if earlier and not marked and _bare(words(last)) and not any(_bare(words(other)) for other in earlier):
        yield last


def _bare(words: str) -> bool:
    """Whether it is an answer and nothing else."""
    return bool(re.search(rf"[\w{_NAME}]", words)) and not _ANSWER_WORD.sub("", words)


def _words(text: str, activities: tuple[str, ...], kind: Kind) -> str:
    """Plain and folded, with activities and times masked."""
    return _take_activities(fold(TIME.sub("0", plain(text))), activities, kind)[0]


def _cut_off(words: str) -> bool:
    """Whether reasoning stops in the middle of a sentence, and did not open with its verdict."""
    if not re.search(r"[\w,]$", words) or re.match(r"\W*(yes|no)[,.:;!]", words):
        return False
    return bool(_DANGLING.search(words) or (words.count(" ") > 20 and _ANSWER_WORD.sub("", words.split()[-1])))


def _read_parts(text: str, kind: Kind, activities: tuple[str, ...], lenient: bool) -> dict[str, Any]:
    spans = _read_spans(text) if "span" in kind else []
    negative = re.match(r"\W*-\d", text) and kind == ("count",)
    # A doubt counts in the answer's own paragraph, and not in a pleasantry below it.
    opening = _words(_PARAGRAPH.split(text, maxsplit=1)[0], activities, kind)
    refusal, verdict = _REFUSAL.search(opening), _VERDICT.match(opening)
    answered_first = refusal and verdict and verdict.end() <= refusal.start()
    if negative or _HEDGE.search(opening) or (refusal and not answered_first):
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
    names = {fold(plain(activity)) or fold(activity): activity for activity in activities}
    longest_first = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if name)
    # The words around a name say whether it is the answer, only places the answer, or is the background.
    aside = r"not|\w+n't|never|instead of|other than"
    aside += r"|before|preceding|preceded|prior to|rather than|when|around|surrounding|surrounds"
    before = rf"(?:\b(?:(?P<aside>{aside})|(?P<setting>during|otherwise|background of|within|amid)) (?:the )?)?"
    after = r"(?: (?P<background>background)\b|(?P<subject> (?:bout )?(?:was|is) (?:preceded|surrounded) by))?"
    return re.compile(rf"{before}(?<!\w)(?P<name>{longest_first or '(?!)'})(?!\w){after}"), names


def _take_activities(text: str, activities: tuple[str, ...], kind: Kind) -> tuple[str, list[str]]:
    """The text with its activities masked, and those of them that answer."""
    pattern, names = _name_pattern(activities)
    answers: list[str] = []
    backgrounds: list[str] = []
    first_word = re.search(r"\w|$", text)

    def take(match: re.Match[str]) -> str:
        # An activity may be called 7, or no.
        if "activity" not in kind and (match["name"].isdigit() or match["name"] in _VERDICTS):
            return match[0]
        if "verdict" in kind and match["name"] in _VERDICTS and first_word and match.start() <= first_word.start():
            return match[0]
        if not (match["aside"] or match["subject"]):
            (backgrounds if match["setting"] or match["background"] else answers).append(names[match["name"]])
            # An alternative is a second answer, even if it is no activity of ours.
            if text.startswith((" or ", ", or ", "/"), match.end()) or text.endswith((" or ", "/"), 0, match.start()):
                answers.append(_NAME)
        return match[0][: match.start("name") - match.start()] + _NAME

    text = pattern.sub(take, text)
    return text, answers or ([] if _VERDICT.match(text) else backgrounds)


def _read_verdicts(text: str, implied: bool) -> list[bool]:
    if stated := {_VERDICTS[match[1] or match[3]] != bool(match[2]) for match in _VERDICT.finditer(text)}:
        return list(stated)
    if not _TOPIC.search(text):  # "there is" gives a verdict only on what was asked about
        return []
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
    # The end may be named before the start.
    if len(times) == 2 and re.search(r"\b(end|stop)\D{0,20}0 \D{0,20}\b(start|beg)", fold(TIME.sub("0 ", text))):
        times.reverse()
    return list(zip(times[::2], times[1::2], strict=True))
