"""Reads the parts of an answer from free text, as a person would."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from tsh._text import fold
from tsh.answers.answer import ACTIVITY, COUNT, RANGE, Kind
from tsh.answers.clock import TIME, read_time
from tsh.answers.wrappers import BOXED, MARKER, REMARK, plain, unwrap

# Each activity and time becomes a private-use character, so that it is not read as a number, a verdict or a hedge.
_FIRST_NAME, _FIRST_TIME, _MOST_TIMES = 0xF0000, 0x100000, 0xFFFF
_NAME, _WHEN = "[\U000f0000-\U000fffff]", "[\U00100000-\U0010ffff]"
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}
_ONES = "zero|one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_COMPOUNDS = [f"{ten} {one}".removesuffix(" zero") for ten in _TENS.split("|") for one in _ONES.split("|")]
_NUMBERS = {word: value for value, word in enumerate(f"{_ONES}|{_TEENS}".split("|") + _COMPOUNDS)}
_NUMBERS |= {"single": 1, "once": 1, "twice": 2, "thrice": 3}
_NUMBER = rf"(?:\d+(?:[.,:/^]\d+){{0,3}}|(?:{_TENS})(?: (?:{_ONES}))?|{_ONES}|{_TEENS}|single|once|twice|thrice)\b"
_SCALE = r"(?:hundred|thousand|million|dozen|half|quarter|first|third|(?:four|fif|six|seven|eigh|nin|ten)th|point)s?\b"
_UNIT = r"(?:m?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|days?|moment|[ap]m|hz|g|ax[ei]s|dimensions?|channels?)\b"
_NUMERAL = rf"(?<![\w.])((?:{_NUMBER}|hundred|thousand|dozen)(?:(?: and)?(?: a)? {_SCALE})*)(\.\d| ?%| ?{_UNIT})?"

_CONCLUSION = re.compile(rf"answer (?:is|would be)\b(?! (?:based|derived|supported))|{BOXED}")
# A list's bullet or number, or a dash between clauses. Each becomes \x01, which outlives folding.
_DASH = re.compile(r"(?<=\n)[ *#(]{0,8}(\d\d?[.)]\**|[-*•]) (?=\S)|^\W{0,4}1[.)] (?=((?!\n1)[\s\S])*\s2[.)] )| [-–] |—")
_PARAGRAPH = re.compile(rf"\n\n|\n\(?(?={REMARK})")
# Where an answer may end; group 1 if a reason or a list follows. A word or two only qualify it: "sitting (unlikely)".
_BREAK = re.compile(
    r"( (?=because\b|since\b|due to\b)|:\n+(?=[\x01|])|[:.]? \(?1[.)] (?=.{0,200}\b2[.)] ))|[.!][\")]?\s+|\n+"
    r"|(?:[:;\x01] | \()(?!\d+ bout)(?=(?:\S{1,20} ){2}\S)|, (?=(?:with|(?:of )?which|as|each|given|based|the)\b)"
)
_ANSWER_WORD = re.compile(rf"\b({_NUMBER}|yes|no|true|false|none|(bout|time)s?(?!:)|from|to|between|and)\b|[\W\d]")
_FRAME = re.compile(
    r"\b((there|it|the (person|wearer|activity)) (is|are|was|were)|i (count|see|found)|is|anomalous|activity"
    r"|in (the|this) (recording|\S+ background)|in total|(a total )?of|separate|distinct|exactly)\b"
)
_WITHDRAWAL = re.compile(
    r"\b(?:wait\b|correction|(?:scratch|make) that|i meant|second thought|kidding|let me (?:re|ch|go)"
    r"|that(?:'s| is| was) (?:wrong|incorrect|not right|not correct))"
)
_STATED = re.compile(rf"(?!.*(\b(first|early|half|part)\b|{_WHEN})).*({_NAME}|\b({_NUMBER}|bouts?|times))\W{{0,4}}")
_SEQUEL = re.compile(r"\W*(or|and|also|alternatively|but|however|plus|then|later|at the very|another|\w+ more)\b")
_TALLY = re.compile(r"\b(another|additional|total|overall|altogether|so|therefore)\b")
_DANGLING = re.compile(r"(,|\b(the|a|an|of|to|and|or|but|so|that|which|because|with|in|at|for|from|by|let|me|i))$")
_INPUT = r"(information|data|context|recording|plot|file|image|input|attachment)s?"
_REFUSAL = re.compile(
    r"^\W*(i'm |i am )?sorry(?! for)|\b(an error|i (would )?need(?! to)|please (provide|share|send|upload|attach|paste)"
    r"|unsure|uncertain|unclear|unknown|not (sure|certain|clear)|no (idea|way)|yes,? (if|i (can|will) (help|do|check))"
    r"|i refuse|none of the (values|data)|(\w*n[o']t|(hard|impossible|unable|not able|not possible) to) (be )?(tell|say"
    r"|know|determined?|answer(ed)?|do that|locate the|help|access|open|read|process|analy[sz]e|think the answer)"
    rf"|(no|not enough|insufficient|\w*n[o']t (see|find|have|receive)( the| any| an?| your)?) (\S+ )?{_INPUT}"
    r"(?! (like|that|(show|suggest|indicat|match|resembl)ing|to (suggest|show|indicate))\b)"
    rf"|{_INPUT} (is|was|are|were)( ?n[o']t (provided|included|attached|available)| missing| empty))\b"
)
_HEDGE = re.compile(r"\b(maybe|perhaps|possibly|probably|(?<!which is )(un)?likely|might|may be|could be)\b|\?")

# A negation reaches over a few words of its clause, to the next value. The other words label or place the answer.
_ASIDE_BEFORE = re.compile(
    r"(\b(not|never|neither|nor|non|cannot|except|excluding|besides|outside|unlike|rul\w+ out|(apart|aside) from"
    r"|(other|rather) than|(instead|exception|opposite) of|(all( \w+)?|\w+(?<!no)(thing|where)) but)"
    rf"|n't( think it is)?):?( (?!(but|is|was|so|and|just|only|because)\b)[\w']+| {_NAME} (or|and)){{0,4}}[ \"'(\[]+.$"
    rf"|\b(before|preced(ing|ed)|prior to|when|around|surround\w+|similar to|no|without)( the| any| \w+ of)? {_NAME}$"
    r"|\b(bout|episode|step|error) \d$"
)
_ASIDE_AFTER = re.compile(
    r" (bout )?(was|is) (preceded|surrounded) by|\W{0,2}((is|was|can be) )?(ruled out|excluded|absent|wrong|like$)\b"
    r"|(:| is| was| can| does| did) ?(no|n[o']t|false)( be)?( present| occur|( it| right| correct| the \w+)?(\.|$))"
)
_SETTING = re.compile(rf"\b(during|otherwise|background of|within|amid) (the )?{_NAME}$")
# An alternative is a second answer, even if it is none that we can read.
_OR_BEFORE = re.compile(rf"(\bor |/ ?).$|ing (and|then) {_NAME}$")
_OR_AFTER = re.compile(r"( bouts?| times?)?[,\"']? ?\(?(/|(or|vs|versus)\b|((and|then) |(?<=, ))\w+ing\W*$)")
_BOUND = re.compile(
    r"([<>≤≥≠−]=?|\b(at (least|most)|than|up to|over|under|above|below|nearly|almost|minus|negative|[gl]eq?"
    rf"|(half|\w+imum) of)) ?{_NUMBER}(?! ?{_UNIT})|\b{_NUMBER}( bouts?| times?)?,? ?\(?(\+|[x×] ?\d"
    r"|(plus|per|ish|more|so far|as many|is too)\b|at (least|most)\W*$|and (\w+ )?(more|another)\b)"
)
_SUBJECT = rf"{_NAME}|anomal|unusual|\b(?:bouts?|activity|such|signs?|evidence|one|none)\b"
# A verdict opens the answer or ends a clause. Before a noun, it is one only if that is what was asked about.
_VERDICT = re.compile(
    r"^\W*(yes|(?:no|true|false)(?! (?!(?:no|not|there|it|the|they|s?he|i|this|that|because|since|as|but|or)\b)\w)"
    rf"|no(?! one)(?=(?: \w+)? (?:{_SUBJECT})))\b|(not |n't )?\b(yes|no|true|false)\b(?= ?([.,;:!/)\"]|$|or\b|and\b))"
)
_DENIAL = re.compile(r"^(there (is|was|are|were)|it (is|was|does|did))( no\b(?! doubt)| ?n[o']t\b)|^none\b|\bno anomal")
_CLAIM = re.compile(r"^there (is|was|are|were)\b|^it (does|did)\W*$")
_NEGATION = re.compile(r"\b(no|not|nothing|none|never|neither|absent|absence|without|zero|lack)\b|n't")
_IDIOM = re.compile(r"\bone (after|by|at a|in|near) |\b(each|every|first|last|no) one\b")
# What follows tells these numbers from other words: "one moment", "once you send it".
_COUNTED = rf"{_NAME}|bout|time|episode|segment|period|instance|occurrence|occasion|event|interval|stretch|run|burst"
_UNCOUNTED = re.compile(rf"(one|single|once) (?!(in|at|from|only|total)\b|(?!of )(\w+ ){{0,2}}({_COUNTED}))\w")
_LINK = re.compile(r"\b(to|until|till|through|by|offset|(end|stop|finish)\w*)\b|^[^\w;]*(\w*\d\W*)?$")
# That what was asked about is not there. It must end its clause: "no jogging at first" says less.
_NOWHERE = "\U000fffff"  # stands for such a phrase, and is read as one more activity
_ABSENCE = re.compile(
    rf"(\bnone|(((it|(the|that|this) activity|{_NAME})( bouts?)? |^)((does|did) ?n[o']t|never) "
    r"(occur(s|red)?|happen(s|ed)?|appear(s|ed)?|t(ake|akes|ook) place)|^never|"
    rf"((it|(the|that|this) activity|{_NAME})( bouts?)? (is|was) |^)"
    r"(absent|not (present|there|found|recorded|detected)))"
    rf"|(there (is|was|are|were) |\b)no (such \w+|(bouts? of )?{_NAME}( bouts?| activity)?)"
    r"( occurs| occurred| (is |was )?(present|found|recorded|detected))?)"
    r"( at all| anywhere| here)?( (in|during) (the|this) (recording|window|signal|data))?( at all)?"
    r"(?=[*_]*([.,;!)\"\n]| \x01| because| \(|$))"
)
_OPENS = re.compile(rf"(^|[.:;!\n{BOXED}]|\b(so|but|answer is|or))\W*$")
_RIVALS = {ACTIVITY: _NAME, RANGE: _WHEN, COUNT: rf"{_NAME}|\b{_NUMBER}"}
ABSENT = {"absent": True}


class Unreadable(Exception):
    """The answer is empty, hedged, refused, cut off or more than one."""


def read_answer(output: str, kind: Kind, activities: tuple[str, ...], lenient: bool = False) -> dict[str, Any]:
    """The parts of `kind` that the text gives. The first is always there, unless they are ABSENT.

    `lenient` leaves an anomaly's activity unread.
    """
    *earlier, text = MARKER.split(unwrap(output))
    text, meanings = _mask(plain(text), kind, activities)
    if kind in _RIVALS and _NOWHERE in (marked := _mark_absences(text, _RIVALS[kind])):
        with suppress(Unreadable):
            if (found := _first_reading(marked, bool(earlier), kind, kind, meanings)) in (ABSENT, {"count": 0}):
                return found
    asked = tuple(part for part in kind if not (lenient and part == "activity" and "verdict" in kind))
    return _first_reading(text, bool(earlier), kind, asked, meanings)


def _mark_absences(text: str, rival: str) -> str:
    """A phrase that names an activity may be about another than was asked, so it yields to any `rival` answer."""
    rivalled = re.search(rival, _ABSENCE.sub("", text))

    def mark(match: re.Match[str]) -> str:
        aside = not _OPENS.search(_before(match)[:-1]) or (rivalled and re.search(_NAME, match[0]))
        return match[0] if aside else _NOWHERE

    return _ABSENCE.sub(mark, text)


def _first_reading(text: str, marked: bool, kind: Kind, asked: Kind, meanings: dict[str, Any]) -> dict[str, Any]:
    for passage in _passages(text, marked, asked):
        with suppress(Unreadable):
            found = _read(passage, asked, meanings)
            if len(found) == len(kind) or found == {"verdict": False}:
                return found
    if not marked and _cut_off(text):
        raise Unreadable
    return _read(text, asked, meanings)


@lru_cache
def _name_pattern(activities: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, int]]:
    names = {fold(plain(activity)) or fold(activity): index for index, activity in enumerate(activities)}
    longest_first = "|".join(
        re.escape(name).replace(" ", "\x01? ") for name in sorted(names, key=len, reverse=True) if name
    )
    return re.compile(rf"(?<!\w)(?:{longest_first or '(?!)'})(?!\w)"), names


def _mask(text: str, kind: Kind, activities: tuple[str, ...]) -> tuple[str, dict[str, Any]]:
    """Folded line by line, with a character for each activity and time; and what those stand for."""
    pattern, names = _name_pattern(activities)
    meanings: dict[str, Any] = {chr(_FIRST_NAME + index): name for index, name in enumerate(activities)}
    times: dict[tuple[int, ...], str] = {}

    def time(match: re.Match[str]) -> str:
        readings = read_time(match)
        return times.setdefault(readings, chr(_FIRST_TIME + min(len(times), _MOST_TIMES))) if readings else " "

    def name(match: re.Match[str]) -> str:
        # An activity may be called 7, no or background.
        literal = "activity" not in kind and (match[0].isdigit() or match[0] in _VERDICTS)
        literal |= "verdict" in kind and match[0] == "background" and bool(re.search(r"in the .+ .$", _before(match)))
        opens = "verdict" in kind and match[0] in _VERDICTS and not re.search(r"\w", _before(match)[:-1])
        return match[0] if literal or opens else chr(_FIRST_NAME + names[match[0].replace("\x01", "")])

    text = TIME.sub(time, re.sub(rf"{_NAME}|{_WHEN}|(?<=[\d:])[*_`]+", "", text))
    text = re.sub(r"(?<!\w)[-–](?=\d)", "−", text) if "count" in kind else text  # or folding takes the sign
    text = "\n".join(map(fold, _DASH.sub("\x01 ", text.lstrip("*_ \r\n")).splitlines())).strip()
    return pattern.sub(name, text), meanings | {mark: readings for readings, mark in times.items()}


def _passages(text: str, marked: bool, kind: Kind) -> Iterator[str]:
    """What may be read alone: a conclusion that does not only suppose, the opening, or a bare last paragraph."""
    if conclusions := list(_CONCLUSION.finditer(text)):
        start = max(text.rfind(mark, 0, conclusions[-1].start()) for mark in (". ", "\n")) + 1
        end = next(match.end() for match in conclusions if match.start() >= start)  # the first: two may be boxed
        lead, stated = text[start:end], text[end:].lstrip(": \n")
        if not (_HEDGE.search(lead) or _REFUSAL.search(lead) or re.search(r"\b(if|whether|unless|or)\b", lead)):
            yield from _openings(stated, True, kind)
            if not _cut_off(text):
                yield stated
    yield from _openings(text, marked, kind)
    *earlier, last = text.split("\n\n")
    if earlier and not marked and _bare(last) and not any(map(_bare, earlier)):
        yield last


def _openings(text: str, marked: bool, kind: Kind) -> Iterator[str]:
    """The first clauses, where they are an answer that the rest neither doubts, withdraws nor rivals."""
    paragraph = _PARAGRAPH.split(text, maxsplit=1)[0]
    if _REFUSAL.search(paragraph):
        return
    for stop in islice(_BREAK.finditer(text), 6):  # an answer has few clauses, and each try reads the whole text
        first, rest = text[: stop.start()], text[stop.end() :]
        whole = (
            stop[1]
            or _bare(_FRAME.sub("", first))
            or (marked and (stop.end() > len(paragraph) or _STATED.fullmatch(first)))
        )
        if whole and not (_SEQUEL.match(rest) or _WITHDRAWAL.search(rest) or "actually" in rest):
            following, *later = _BREAK.split(rest)[::2]
            timeline = "span" not in kind and re.search(rf"{_WHEN}|\x01 \d+ \d", following)
            rivals = (
                [following] if (_bare(following) and not timeline) or (_HEDGE.search(following) and not stop[1]) else []
            )
            rivals += [clause for clause in (following, *later) if not marked and _TALLY.search(clause)]
            given = _values(first, kind)
            if all(not new or set(given[part]) <= set(new) for r in rivals for part, new in _values(r, kind).items()):
                yield first


def _bare(text: str) -> bool:
    """Whether it is an answer and nothing else."""
    return bool(re.search(rf"\w|{_NAME}|{_WHEN}", text)) and not _ANSWER_WORD.sub("", text)


def _cut_off(text: str) -> bool:
    """Whether reasoning stops in the middle of a sentence, and did not open with its verdict."""
    if not re.search(r"[\w,]$", text) or re.match(r"\W*(yes|no)[,.:;!]", text):
        return False
    return bool(_DANGLING.search(text) or (len(text.split()) > 21 and _ANSWER_WORD.sub("", text.split()[-1])))


def _read(text: str, kind: Kind, meanings: dict[str, Any]) -> dict[str, Any]:
    # A doubt counts in the answer's own paragraph, and not in a pleasantry below it.
    opening = _PARAGRAPH.split(text, maxsplit=1)[0]
    *withdrawn, kept = _WITHDRAWAL.split(text)
    if _HEDGE.search(opening) or _REFUSAL.search(opening) or (withdrawn and not _values(kept, kind)[kind[0]]):
        raise Unreadable
    values = _values(text, kind)
    if set(values.get("verdict", ())) == {False}:
        return {"verdict": False}
    if not values[kind[0]] or any(None in each or len(set(each)) > 1 for each in values.values()):
        raise Unreadable
    if values[kind[0]][0] == _NOWHERE:
        return ABSENT
    found = {part: meanings.get(each[0], each[0]) for part, each in values.items() if each}
    if "span" in found:
        found["span"] = tuple(meanings[mark] for mark in found["span"])
    return found


def _values(text: str, kind: Kind) -> dict[str, list[Any]]:
    """All that the text asserts of each part. None stands for what is no single value."""
    text = " ".join(text.replace("\n\x01", " ;").split())
    names = list(re.finditer(_NAME, text))
    answers = [m for m in names if not (_SETTING.search(_before(m)) or text.startswith(" background", m.end()))]
    found = {"activity": _asserted((match, match[0]) for match in answers), "span": _spans(text)}
    if not (found["activity"] or _VERDICT.match(text)):
        found["activity"] = _asserted((match, match[0]) for match in names)
    found["span"] += _asserted((match, match[0]) for match in names if match[0] == _NOWHERE)
    # To name an activity and its times is to say that there is one.
    found["verdict"] = _verdicts(text, implied="span" in kind and bool(names and found["span"]))
    return {part: _counts(text) if part == "count" else found[part] for part in kind}


def _before(match: re.Match[str]) -> str:
    """A few words, so that reading stays linear, and the first character of the match."""
    return match.string[max(match.start() - 60, 0) : match.start() + 1]


def _asserted(candidates: Iterator[tuple[re.Match[str], Any]]) -> list[Any]:
    values = []
    for match, value in candidates:
        before, after = _before(match), match.string[match.end() : match.end() + 60]
        if not (_ASIDE_BEFORE.search(before) or _ASIDE_AFTER.match(after)):
            values.append(None if _OR_BEFORE.search(before) or _OR_AFTER.match(after) else value)
    return values


def _verdicts(text: str, implied: bool) -> list[bool | None]:
    if stated := _asserted((m, _VERDICTS[m[1] or m[3]] != bool(m[2])) for m in _VERDICT.finditer(text)):
        return stated
    if not re.search(_SUBJECT, text) and text.count(" ") > 2:  # "there is" gives a verdict only on what was asked
        return []
    if _DENIAL.search(text):
        return [False]
    return [True] if (implied or _CLAIM.match(text)) and not _NEGATION.search(text) else []


def _counts(text: str) -> list[float | None]:
    numerals = [match for match in re.finditer(_NUMERAL, _IDIOM.sub("", text)) if not match[2]]
    counts = _asserted((m, float(m[1]) if re.fullmatch(r"\d+(\.\d+)?", m[1]) else _NUMBERS.get(m[1])) for m in numerals)
    if _BOUND.search(text) or (counts and all(_UNCOUNTED.match(m.string, m.start()) for m in numerals)):
        return [None]
    nothing = re.finditer(rf"\b(none(?! of)|never(?! mind)|no ({_NAME} )?bouts?)\b|{_NOWHERE}", text)
    return counts or _asserted((match, 0) for match in nothing)


def _spans(text: str) -> list[str | None]:
    """Pairs of times that are joined as a range."""

    def joined(match: re.Match[str]) -> str | None:
        (start, gap, stop), before = match.groups(), _before(match)
        if re.search(r"\b(n?or|not|again|another)\b|[/&]", gap):
            return None
        if re.search(r"\b(end|stop).{0,21}$", before) and re.match(r".{0,20}\b(start|beg)", gap):
            return stop + start
        return start + stop if _LINK.search(gap) or (gap.strip(". ") == "and" and "between" in before) else None

    if (times := len(re.findall(_WHEN, text))) % 2:
        return [None] if times > 1 else []
    return _asserted((match, joined(match)) for match in re.finditer(f"({_WHEN})(.*?)({_WHEN})", text))
