"""How many bouts has the activity?"""

from tsh.answers.answer import COUNT, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.tasks.task import Placement, Query, Scene, Task

WORDINGS = (
    "How many {activity} bouts occurred?",
    "Count the bouts of {activity}.",
    "How many times did {activity} take place?",
    "What is the number of {activity} episodes?",
    "How many separate stretches of {activity} are there?",
    "On how many occasions did the wearer do {activity}?",
    "Give the number of distinct {activity} bouts.",
    "How many episodes of {activity} does the signal show?",
    "Tally the {activity} bouts in this recording.",
    "How many times does {activity} start?",
    "What is the total count of {activity} bouts?",
    "How many distinct periods of {activity} can you find?",
    "Report how many bouts of {activity} were recorded.",
    "In how many separate intervals does {activity} appear?",
    "How many segments are {activity}?",
    "State the number of times that {activity} happened.",
    "How many runs of {activity} has the sensor captured?",
    "Find every bout of {activity}. How many are there?",
    "This window holds how many bouts of {activity}?",
    "How many spells of {activity} did the person have?",
)


def counts(difficulty: Difficulty) -> range:
    assert difficulty.bouts
    return range(difficulty.bouts[0], difficulty.bouts[1] + 1)


def place(draw: Draw, count: int) -> Placement:
    (activity,) = draw.asked(1)
    background = draw.background(activity)
    activities = draw.mingle([activity] * count, draw.distractors({activity, *background.activities}, beside=count))
    return background, draw.needles(activities), {"activity": activity}


def solve(scene: Scene, query: Query) -> Answer:
    return Answer(count=len(scene.bouts(query["activity"])))


TABLE_10 = Difficulty(duration=(0.02, 0.08), bouts=(1, 5))
HARDENED = {"needles": (6, 6)}  # or the number of needles is the answer
TASK = Task(
    "counting",
    COUNT,
    WORDINGS,
    place,
    solve,
    difficulty=TABLE_10,
    balanced=counts,
    hardened=HARDENED,
    category="Direct retrieval",
)
