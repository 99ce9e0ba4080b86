"""Recognises our own wordings, so that a model can recover the task and query from a question."""

import re
from functools import lru_cache

from tsh._errors import InputError
from tsh.tasks import BY_NAME
from tsh.tasks.task import ORDINALS, Query, Task

CHOICES = {
    "k": ORDINALS,
    "direction": ("before", "after"),
    "extremum": ("longest", "shortest"),
    "polarity": ("with", "without"),
}


def read_question(question: str, activities: tuple[str, ...]) -> tuple[Task, Query]:
    for task, pattern in _patterns(activities):
        if match := pattern.fullmatch(question):
            query: Query = dict(sorted(match.groupdict().items()))
            return task, query | ({"k": ORDINALS.index(query["k"]) + 1} if "k" in query else {})
    raise InputError(f"{question!r} is not one of this benchmark's wordings.")


@lru_cache
def _patterns(activities: tuple[str, ...]) -> list[tuple[Task, re.Pattern[str]]]:
    def slot(match: re.Match[str]) -> str:
        return f"(?P<{match[1]}>{'|'.join(map(re.escape, CHOICES.get(match[1], activities)))})"

    return [
        (task, re.compile(re.sub(r"\\\{(\w+)\\\}", slot, re.escape(wording))))
        for task in BY_NAME.values()
        for wording in task.wordings
    ]
