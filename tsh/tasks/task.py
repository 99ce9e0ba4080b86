"""What a task is, and the steps that solvers and rationales share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from string import Formatter
from typing import Any, NamedTuple

from tsh._errors import InputError, check_name
from tsh.answers.answer import KINDS, NOTHING, Answer, Kind
from tsh.answers.clock import Clock
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Background, Redraw
from tsh.haystack.timeline import Segment, Span, bouts_of

Query = dict[str, Any]
Placement = tuple[Background, list[Segment], Query]  # the segments are the needles, in time order
PRESETS = {"paper": "paper", "hardened": "seamless"}  # and the insertion of each
NATURAL = "natural"  # the preset that inserts nothing
_OF_MOVEMENT = re.compile("activities|level of activity")  # wordings that take no other noun


class Ambiguous(Redraw):
    """A solver raises this when the timeline gives the query no answer, or more than one."""


class Scene(NamedTuple):
    """All that a solver may know. It never reads a segment's `inserted`."""

    timeline: Sequence[Segment]
    clock: Clock
    regimes: Mapping[str, Sequence[str]]
    difficulty: Difficulty

    @property
    def n(self) -> int:
        return self.timeline[-1].stop

    def bouts(self, activity: str) -> list[Span]:
        return bouts_of(self.timeline, activity)

    def lacks(self, query: Query) -> bool:
        """Whether the query asks about what is not there, where that is allowed."""
        return bool(self.difficulty.absent and "activity" in query and not self.bouts(query["activity"]))

    def only_bout(self, activity: str) -> Span:
        bouts = self.bouts(activity)
        if len(bouts) != 1:
            raise Ambiguous(f"{activity} has {len(bouts)} bouts")
        return bouts[0]

    def look_up(self, activity: str) -> str:
        """The step that most rationales open with."""
        bouts = self.bouts(activity)
        listed = (f" #{number} {self.clock.span(*bout)}." for number, bout in enumerate(bouts, 1))
        return f"Look for {activity}: {len(bouts)} found.{''.join(listed)}"


def explain_by_look_up(scene: Scene, query: Query, answer: Answer) -> str:
    present = {segment.activity for segment in scene.timeline}
    return " ".join(scene.look_up(name) for slot, name in query.items() if slot == "activity" or name in present)


def unless_absent(solve: Callable[[Scene, Query], Answer]) -> Callable[[Scene, Query], Answer]:
    @wraps(solve)  # so that a task can still be pickled
    def solve_if_present(scene: Scene, query: Query) -> Answer:
        return NOTHING if scene.lacks(query) else solve(scene, query)

    return solve_if_present


def nothing_to_balance(difficulty: Difficulty) -> list[None]:
    return [None]


@dataclass(frozen=True)
class Task:
    """A kind of question: how its needles are placed, how it is worded, and how a timeline answers it."""

    name: str
    kind: Kind  # the parts of its answer
    wordings: Sequence[str]  # with a {slot} for each key of the query
    place: Callable[[Draw, Any], Placement]  # given one of the balanced values
    solve: Callable[[Scene, Query], Answer]
    explain: Callable[[Scene, Query, Answer], str] = explain_by_look_up
    difficulty: Difficulty = Difficulty(duration=(0.02, 0.10))
    balanced: Callable[[Difficulty], Sequence[Any]] = nothing_to_balance
    hardened: Mapping[str, Any] = field(default_factory=dict)  # the changes of difficulty that close its shortcuts
    choices: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # slots that hold no activity: their words
    category: str = "Your own"
    background: str = "any"  # what `place` draws: any, mixed or pure

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][\w-]{0,49}", str(self.name)):
            raise InputError(f"{self.name!r} cannot name a task. Use letters, digits, dashes and underscores.")
        kind = (self.kind,) if isinstance(self.kind, str) else tuple(self.kind)
        check_name("kind of answer", "+".join(kind), ["+".join(known) for known in KINDS])
        wordings = [self.wordings] if isinstance(self.wordings, str) else self.wordings
        if not wordings:
            raise InputError(f"The task {self.name} needs at least one wording.")
        # Users may write these three in their shortest form.
        choices = {slot: w if isinstance(w, Mapping) else {v: str(v) for v in w} for slot, w in self.choices.items()}
        vars(self).update(kind=kind, wordings=wordings, choices=choices)
        if isinstance(self.difficulty, Mapping):
            vars(self)["difficulty"] = Difficulty.stored({"duration": Task.difficulty.duration, **self.difficulty})

    @property
    def slots(self) -> list[str]:
        """Those of its wordings that hold activities."""
        slots = {slot for wording in self.wordings for _, slot, _, _ in Formatter().parse(wording) if slot is not None}
        return sorted(slots - {*self.choices})

    def about(self, noun: str) -> "Task":
        """With wordings that have another word for an activity, such as "event"."""
        if noun == "activity":
            return self
        article = "an" if noun[0] in "aeiou" else "a"
        kept = [w.replace("an activity", f"{article} activity") for w in self.wordings if not _OF_MOVEMENT.search(w)]
        return replace(self, wordings=[re.sub(r"(?<!\{)\bactivity\b", noun, w) for w in kept] or self.wordings)

    def under(self, preset: str) -> "Task":
        return replace(self, difficulty=replace(self.difficulty, **self.hardened)) if preset == "hardened" else self

    def ask(self, wording: int, query: Query) -> str:
        words = {slot: words[query[slot]] for slot, words in self.choices.items()}
        return self.wordings[wording].format_map(query | words)

    def rationale(self, scene: Scene, query: Query) -> str:
        answer = self.solve(scene, query)
        return scene.look_up(query["activity"]) if answer == NOTHING else self.explain(scene, query, answer)

    def named(self, query: Query) -> dict[str, str]:
        """The slots of a query that hold activities."""
        return {slot: value for slot, value in query.items() if slot not in self.choices}


def both_verdicts(difficulty: Difficulty) -> list[bool]:
    return [True, False]
