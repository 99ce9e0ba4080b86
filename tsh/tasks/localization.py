"""When is the activity's only bout?"""

from tsh.answers.answer import RANGE, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.tasks.task import Placement, Query, Scene, Task, unless_absent

WORDINGS = (
    "When did the {activity} bout occur?",
    "From when to when did {activity} last?",
    "Give the start and end of the {activity} bout.",
    "At what times did {activity} begin and end?",
    "Locate the {activity} in this recording.",
    "Which time range holds the {activity}?",
    "During what interval was there {activity}?",
    "Find the bout of {activity} and report its time range.",
    "Between which two times did {activity} take place?",
    "What is the time span of the {activity} episode?",
    "Where in time does the {activity} lie?",
    "State when {activity} started and when it stopped.",
    "Over which period did the wearer do {activity}?",
    "Mark the beginning and the end of {activity}.",
    "Which stretch of the signal is {activity}? Give its times.",
    "Tell me the interval that {activity} covers.",
    "What are the onset and offset times of {activity}?",
    "There is one bout of {activity}. When is it?",
    "Pinpoint the time range of {activity}.",
    "In which window of time was {activity} recorded?",
)


def place(draw: Draw, _: None) -> Placement:
    regime = draw.regime()
    (activity,) = draw.asked(1, regime)
    background = draw.background(activity)
    activities = draw.mingle([activity], draw.distractors({activity, *background.activities}, regime))
    return background, draw.needles(activities), {"activity": activity}


@unless_absent
def solve(scene: Scene, query: Query) -> Answer:
    return Answer(span=scene.only_bout(query["activity"]))


TABLE_10 = Difficulty(duration=(0.02, 0.10), distractors=(1, 3))
TASK = Task("localization", RANGE, WORDINGS, place, solve, difficulty=TABLE_10, category="Direct retrieval")
