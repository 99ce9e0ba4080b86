"""Does one activity come before another?"""

from tsh.answers.answer import BOOLEAN, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.tasks.task import Placement, Query, Scene, Task, both_verdicts

WORDINGS = (
    "Did {activity} occur before {other}?",
    "Does {activity} come earlier than {other}?",
    "Was {activity} recorded ahead of {other}?",
    "Did {activity} precede {other}?",
    "Is the {activity} bout earlier than the {other} bout?",
    "Did the wearer do {activity} before doing {other}?",
    "Did {activity} happen first, and {other} later?",
    "Is it true that {activity} came before {other}?",
    "Had {activity} already happened when {other} began?",
    "Does {activity} appear prior to {other}?",
    "Yes or no: was {activity} earlier than {other}?",
    "Did {activity} end before {other} started?",
    "In time order, does {activity} come ahead of {other}?",
    "Is the order {activity} and then {other}?",
    "Was there {activity} at some point before {other}?",
    "Did {other} occur after {activity}?",
    "Does {other} come later than {activity}?",
    "Was {other} recorded at some time after {activity}?",
    "Did {other} start once {activity} was over?",
    "Is the {other} bout later than the {activity} bout?",
)


def place(draw: Draw, verdict: bool) -> Placement:
    first, second = draw.activities(2)
    background = draw.background(first, second)
    activities = draw.mingle([first, second], draw.distractors({first, second, *background.activities}))
    query = {"activity": first, "other": second} if verdict else {"activity": second, "other": first}
    return background, draw.needles(activities), query


def solve(scene: Scene, query: Query) -> Answer:
    return Answer(verdict=scene.only_bout(query["activity"]) < scene.only_bout(query["other"]))


def explain(scene: Scene, query: Query, answer: Answer) -> str:
    activity, other = query["activity"], query["other"]
    relation = "earlier" if answer.verdict else "later"
    return f"{scene.look_up(activity)} {scene.look_up(other)} So {activity} is {relation}."


TABLE_10 = Difficulty(duration=(0.02, 0.10))
HARDENED = {"distractors": (1, 3)}  # or naming either needle is enough
TASK = Task(
    "ordering",
    BOOLEAN,
    WORDINGS,
    place,
    solve,
    explain,
    TABLE_10,
    both_verdicts,
    HARDENED,
    category="Temporal reasoning",
)
