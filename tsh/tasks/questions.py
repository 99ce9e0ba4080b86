"""Recognises a task's wordings, so that a model can recover the task and query from a question."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import permutations, product

from tsh._errors import InputError
from tsh._text import fold
from tsh.tasks import BY_NAME
from tsh.tasks.task import Query, Task

_LONGEST = 500  # characters of a question that is not one of the wordings
_MOST_NAMES = 4  # of activities, that are tried in a wording's slots
# Changes that keep a question's meaning, in order. Every other word must be that of a wording.
_SAME = {
    r"[^\w\s]": " ",
    r"\b(please|the|this|an?|any|ever|at all|here|separate|distinct)\b": "",
    r" +": " ",
    r"\b(is|was|are|were|do|does|did)\b": "is",
    r"\b(bout|episode|stretch(es)?|spell|segment|period|interval)s?\b": "bout",
    r"\b(occur|happen|appear)(s|r?ed)?\b|\b(takes?|took) place\b": "occur",
    r"\b(i|they|he|she|person|subject|user|participant)\b": "wearer",
    r"\b(window|signal|data|sample|clip)\b": "recording",
    r" (in|during|within) recording\b": "",
    r"\bearlier than\b|\bprior to\b": "before",
    r"\blater than\b": "after",
    r" (is there|is recorded|is occur) ?$": " occur",
}


def read_question(question: str, activities: tuple[str, ...], tasks: Iterable[Task] = ()) -> tuple[Task, Query]:
    known = [*(tasks or BY_NAME.values())]
    return _as_worded(question, activities, known) or _reworded(question, activities, known)[1]


def known_wording(question: str, activities: tuple[str, ...], tasks: Sequence[Task]) -> str:
    """The same question, in one of the tasks' own wordings."""
    return question if _as_worded(question, activities, tasks) else _reworded(question, activities, tasks)[0]


def _as_worded(question: str, activities: tuple[str, ...], tasks: Sequence[Task]) -> tuple[Task, Query] | None:
    for task in tasks:
        choices = tuple((slot, tuple(words.values())) for slot, words in task.choices.items())
        for pattern in _patterns(tuple(task.wordings), choices, activities):
            if match := pattern.fullmatch(question):
                query: Query = dict(sorted(match.groupdict().items()))
                for slot in query.keys() & task.choices:
                    query[slot] = next(value for value, word in task.choices[slot].items() if word == query[slot])
                if len({*task.named(query).values()}) == len(task.named(query)) or task.name not in BY_NAME:
                    return task, query
    return None


def _reworded(question: str, activities: tuple[str, ...], tasks: Sequence[Task]) -> tuple[str, tuple[Task, Query]]:
    said = fold(question[:_LONGEST])
    names = [name for name in activities if _mentions(said, name)][:_MOST_NAMES]
    candidates = dict(pair for task in tasks for pair in _filled(task, said, names))
    gist = _gist(question, names) if len(question) <= _LONGEST else None
    same = [(text, asked) for text, asked in candidates.items() if _gist(text, names) == gist]
    if same and all(asked == same[0][1] for _, asked in same) and _as_worded(same[0][0], activities, tasks):
        return same[0]
    nearest = get_close_matches(question[:_LONGEST], candidates, 3, cutoff=0)
    raise InputError(
        f"This model does not know the question {question!r:.200}. The nearest that it knows: "
        f"{' | '.join(nearest)} Its activities are {', '.join(activities)}."
    )


def _filled(task: Task, said: str, names: list[str]) -> Iterator[tuple[str, tuple[Task, Query]]]:
    """Its wordings, with the activities and choices that were said. A slot that nothing fills shows its name."""
    slots = task.slots
    choices = [
        [value for value, word in words.items() if _mentions(said, word)] or [next(iter(words))]
        for words in task.choices.values()
    ]
    blanks = [f"{{{slot}}}" for slot in slots[len(names) :]]
    for named, chosen in product(permutations([*names, *blanks], len(slots)), product(*choices)):
        query = dict(zip([*slots, *task.choices], [*named, *chosen], strict=True))
        yield from ((task.ask(index, query), (task, query)) for index in range(len(task.wordings)))


def _mentions(said: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(fold(name))}(?!\w)", said))


def _gist(question: str, names: list[str]) -> str:
    text = fold(question)  # which leaves no underscore
    for index, name in sorted(enumerate(names), key=lambda pair: -len(pair[1])):
        text = re.sub(rf"(?<!\w){re.escape(fold(name))}(?!\w)", f"_{index}_", text)
    for pattern, replacement in _SAME.items():
        text = re.sub(pattern, replacement, text)
    return re.sub(r"bout of (_\d_)", r"\1 bout", text).strip()


@lru_cache
def _patterns(wordings: tuple[str, ...], choices: tuple, activities: tuple[str, ...]) -> list[re.Pattern[str]]:
    def slot(match: re.Match[str]) -> str:
        if match[0] in match.string[: match.start()]:
            return f"(?P={match[1]})"
        words: Sequence[str] = dict(choices).get(match[1], activities)
        return f"(?P<{match[1]}>{'|'.join(map(re.escape, words))})"

    return [re.compile(re.sub(r"\\\{(\w+)\\\}", slot, re.escape(wording))) for wording in wordings]
