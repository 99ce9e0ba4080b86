"""Which needle comes just before the named one?"""

from tsh.answers.answer import ACTIVITY, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.timeline import activity_at
from tsh.tasks.task import Ambiguous, Placement, Query, Scene, Task, unless_absent

WORDINGS = (
    "What activity occurred immediately before {activity}?",
    "Which bout came just before {activity}?",
    "Name the bout that directly precedes {activity}.",
    "What short activity led into {activity}?",
    "Which activity had its bout right before the {activity} bout?",
    "What was the last bout ahead of {activity}?",
    "Find the {activity}. Which bout comes just before it?",
    "Which brief activity was followed by {activity}?",
    "What did the wearer briefly do just before {activity}?",
    "Identify the bout immediately prior to {activity}.",
    "The {activity} bout closely follows a bout of what?",
    "Which episode ended just as {activity} was about to start?",
    "What is the antecedent of {activity}?",
    "Looking back from {activity}, what is the nearest bout?",
    "Which activity is the direct predecessor of {activity}?",
    "A bout of what comes right ahead of {activity}?",
    "Tell me which short bout precedes the {activity}.",
    "What brief episode was recorded just ahead of {activity}?",
    "Going by the order of bouts, what came right before {activity}?",
    "After which short activity did {activity} begin?",
)


def place(draw: Draw, _: None) -> Placement:
    assert draw.difficulty.adjacency is not None
    before, activity = draw.asked(2)
    background = draw.background(before, activity)
    activities = draw.mingle([activity], draw.distractors({before, activity, *background.activities}))
    # The pair is placed as one long needle, and then cut in two.
    index = activities.index(activity)
    first, *lengths = draw.lengths(len(activities) + 1)
    lengths[index] += first + draw.difficulty.adjacency
    needles = draw.needles(activities, lengths)
    pair = needles[index]
    needles[index : index + 1] = [
        pair._replace(activity=before, stop=pair.start + first),
        pair._replace(start=pair.start + first + draw.difficulty.adjacency),
    ]
    return background, needles, {"activity": activity}


@unless_absent
def solve(scene: Scene, query: Query) -> Answer:
    assert scene.difficulty.adjacency is not None
    start, _ = scene.only_bout(query["activity"])
    before = activity_at(scene.timeline, start - scene.difficulty.adjacency - 1)
    if before is None:
        raise Ambiguous("no activity comes before the bout")
    return Answer(activity=before)


def explain(scene: Scene, query: Query, answer: Answer) -> str:
    return f"{scene.look_up(query['activity'])} Just before is {answer.activity}."


TABLE_10 = Difficulty(duration=(0.02, 0.08), adjacency=10)
HARDENED = {"distractors": (1, 3)}  # or the answer is always the first needle
TASK = Task(
    "antecedent", ACTIVITY, WORDINGS, place, solve, explain, TABLE_10, hardened=HARDENED, category="Temporal reasoning"
)
