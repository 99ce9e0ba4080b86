"""Recognises a task's wordings, so that a model can recover the task and query from a question."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tsh._errors import InputError
from tsh.tasks import BY_NAME
from tsh.tasks.task import Query, Task


def read_question(question: str, activities: tuple[str, ...], tasks: Iterable[Task] = ()) -> tuple[Task, Query]:
    for task in tasks or BY_NAME.values():
        choices = tuple((slot, tuple(words.values())) for slot, words in task.choices.items())
        for pattern in _patterns(tuple(task.wordings), choices, activities):
            if match := pattern.fullmatch(question):
                query: Query = dict(sorted(match.groupdict().items()))
                for slot in query.keys() & task.choices:
                    query[slot] = next(value for value, word in task.choices[slot].items() if word == query[slot])
                return task, query
    raise InputError(f"{question!r} is not one of this benchmark's wordings.")


@lru_cache
def _patterns(wordings: tuple[str, ...], choices: tuple, activities: tuple[str, ...]) -> list[re.Pattern[str]]:
    def slot(match: re.Match[str]) -> str:
        if match[0] in match.string[: match.start()]:
            return f"(?P={match[1]})"
        words: Sequence[str] = dict(choices).get(match[1], activities)
        return f"(?P<{match[1]}>{'|'.join(map(re.escape, words))})"

    return [re.compile(re.sub(r"\\\{(\w+)\\\}", slot, re.escape(wording))) for wording in wordings]
