"""What a task is, and the steps that solvers and rationales share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tsh.answers.answer import Answer, Kind
from tsh.answers.clock import Clock
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Background, Redraw
from tsh.haystack.timeline import Segment, Span, bouts_of

Query = dict[str, Any]
PRESETS = {"paper": "paper", "hardened": "seamless"}  # and the insertion of each
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


class Ambiguous(Redraw):
    """The timeline gives the query no answer, or more than one."""


class Placement(NamedTuple):
    background: Background
    needles: list[Segment]
    query: Query


class Scene(NamedTuple):
    """All that a solver may know. It never reads a segment's `inserted`."""

    timeline: Sequence[Segment]
    clock: Clock
    regimes: Mapping[str, Sequence[str]]
    difficulty: Difficulty

    @property
    def n(self) -> int:
        return self.timeline[-1].stop


@dataclass(frozen=True)
class Task:
    name: str
    category: str
    kind: Kind
    background: str  # any, mixed or pure
    difficulty: Difficulty
    wordings: Sequence[str]
    place: Callable[[Draw, Any], Placement]  # given one of the balanced values
    solve: Callable[[Scene, Query], Answer]
    explain: Callable[[Scene, Query, Answer], str]
    balanced: Callable[[Difficulty], Sequence[Any]] = lambda difficulty: [None]
    hardened: Mapping[str, Any] = field(default_factory=dict)  # the changes of difficulty that close its shortcuts

    def under(self, preset: str) -> "Task":
        return replace(self, difficulty=replace(self.difficulty, **self.hardened)) if preset == "hardened" else self

    def ask(self, wording: int, query: Query) -> str:
        ordinal = {"k": ORDINALS[query["k"] - 1]} if "k" in query else {}
        return self.wordings[wording].format_map(query | ordinal)


def both_verdicts(difficulty: Difficulty) -> list[bool]:
    return [True, False]


def only_bout(scene: Scene, activity: str) -> Span:
    bouts = bouts_of(scene.timeline, activity)
    if len(bouts) != 1:
        raise Ambiguous(f"{activity} has {len(bouts)} bouts")
    return bouts[0]


def look_up(scene: Scene, activity: str) -> str:
    """The step that most rationales open with."""
    bouts = bouts_of(scene.timeline, activity)
    listed = (f" #{number} {scene.clock.span(*bout)}." for number, bout in enumerate(bouts, 1))
    return f"Look for {activity}: {len(bouts)} found.{''.join(listed)}"


def explain_by_look_up(scene: Scene, query: Query, answer: Answer) -> str:
    return look_up(scene, query["activity"])
