"""Which background activity surrounds the needle?"""

from tsh.answers.answer import ACTIVITY, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import States, samples_in
from tsh.haystack.timeline import activity_at
from tsh.tasks.task import Ambiguous, Placement, Query, Scene, Task, unless_absent

WORDINGS = (
    "What was the overall activity when {activity} occurred?",
    "Which activity surrounds the {activity} bout?",
    "What was the wearer doing on both sides of the {activity}?",
    "Which longer activity did {activity} interrupt?",
    "In the middle of what activity did {activity} happen?",
    "Name the background activity around {activity}.",
    "What was going on just before and just after {activity}?",
    "During which ongoing activity was there a moment of {activity}?",
    "The {activity} bout lies within which activity?",
    "What activity was paused for {activity} and then resumed?",
    "Which state was the person in when {activity} took place?",
    "What is the surrounding activity at the time of {activity}?",
    "Which activity encloses the episode of {activity}?",
    "Find the {activity}. What activity is around it?",
    "What broader activity was under way when {activity} appeared?",
    "Identify the activity that {activity} breaks into.",
    "Against which background activity does {activity} occur?",
    "What was the prevailing activity around the {activity} event?",
    "Which activity continues on either side of {activity}?",
    "A short bout of {activity} is embedded in what activity?",
)


def place(draw: Draw, _: None) -> Placement:
    assert draw.difficulty.states and draw.difficulty.state_share is not None
    states = States(*draw.difficulty.states, max(1, samples_in(draw.difficulty.state_share, draw.n)))
    # The answer is drawn first, so that a common activity is no better a guess than a rare one.
    activity, host = draw.asked(2)
    background = draw.pool.mixed(draw.rng, host, draw.n, states, without=(activity, *draw.aside))
    long_states = [s for s in background.timeline if s.stop - s.start >= states.samples]
    others = draw.distractors({activity, *background.activities})
    home = draw.rng.choice([state for state in long_states if state.activity == host])
    # Distractors go to the other states first, so that finding a needle is not enough; a third has no room for that.
    away = [state for state in long_states if state != home and draw.difficulty.position == "random"]
    homes = [home, *draw.rng.sample(away, min(len(away), len(others)))]
    needles = []
    for index, state in enumerate(homes):
        first, *rest = [activity, *others][index :: len(homes)]
        needles += draw.needles(draw.mingle([first], rest), within=(state.start, state.stop))
    return background, sorted(needles, key=lambda needle: needle.start), {"activity": activity}


@unless_absent
def solve(scene: Scene, query: Query) -> Answer:
    start, stop = scene.only_bout(query["activity"])
    before, after = activity_at(scene.timeline, start - 1), activity_at(scene.timeline, stop)
    if before is None or before != after:
        raise Ambiguous("no one activity surrounds the bout")
    return Answer(activity=before)


def explain(scene: Scene, query: Query, answer: Answer) -> str:
    return f"{scene.look_up(query['activity'])} On both sides is {answer.activity}."


TABLE_10 = Difficulty(duration=(0.01, 0.05), states=(2, 5), state_share=0.2)
# With two or three states, the background alone is often enough.
HARDENED = {"states": (4, 5), "state_share": 0.15, "distractors": (2, 3)}
TASK = Task(
    "state_query",
    ACTIVITY,
    WORDINGS,
    place,
    solve,
    explain,
    TABLE_10,
    hardened=HARDENED,
    category="Temporal reasoning",
    background="mixed",
)
