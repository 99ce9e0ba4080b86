"""Is the activity there at all?"""

from tsh.answers.answer import BOOLEAN, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.tasks.task import Placement, Query, Scene, Task, both_verdicts

WORDINGS = (
    "Is there {activity} in this recording?",
    "Does this recording contain any {activity}?",
    "Did the wearer do any {activity}?",
    "Can {activity} be found anywhere in the signal?",
    "Was there a bout of {activity}?",
    "Does {activity} appear at some point?",
    "Is any part of the recording {activity}?",
    "Did {activity} take place during this window?",
    "Do the data show {activity} at any time?",
    "Has the sensor captured {activity}?",
    "Is {activity} among the recorded activities?",
    "Would you say that {activity} is present here?",
    "Was any time spent on {activity}?",
    "Does the signal include a stretch of {activity}?",
    "Yes or no: did {activity} happen?",
    "Is there at least one episode of {activity}?",
    "Check the recording for {activity}. Is it there?",
    "Did the person engage in {activity}, however briefly?",
    "Is {activity} present in this window?",
    "Does any segment correspond to {activity}?",
)


def place(draw: Draw, verdict: bool) -> Placement:
    regime = draw.regime()
    background = draw.background()
    absent = [activity for activity in regime if activity not in background.activities]
    # The needles are drawn without a look at the verdict, so they cannot tell it.
    aside, present = draw.activities(2, absent)
    activities = draw.mingle([present], draw.distractors([aside], absent))
    return background, draw.needles(activities), {"activity": present if verdict else aside}


def solve(scene: Scene, query: Query) -> Answer:
    return Answer(verdict=bool(scene.bouts(query["activity"])))


TABLE_10 = Difficulty(duration=(0.02, 0.10), distractors=(1, 3))
TASK = Task(
    "existence",
    BOOLEAN,
    WORDINGS,
    place,
    solve,
    difficulty=TABLE_10,
    balanced=both_verdicts,
    category="Direct retrieval",
)
