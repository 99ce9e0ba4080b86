"""When is the k-th bout of the activity, counted outward from an anchor?"""

from tsh.answers.answer import RANGE, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.tasks.task import Ambiguous, Placement, Query, Scene, Task, unless_absent

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
# Each says which way to count: "the second before" alone can be read in two ways.
WORDINGS = (
    "Counting outward from {anchor}, when did the {k} {activity} bout {direction} it occur?",
    "When was the {k} {activity} bout {direction} {anchor}, counting from the nearest?",
    "Find {anchor}. Moving away from it, when is the {k} bout of {activity} {direction} it?",
    "Give the time range of the {k} {activity} episode {direction} {anchor}, nearest first.",
    "Starting at {anchor} and counting away, when is the {k} {activity} {direction} it?",
    "From when to when is the {k} bout of {activity} {direction} {anchor}, counting outward?",
    "Locate the {k} {activity} bout {direction} the {anchor}, counting from the closest.",
    "Take {anchor} as the origin. When is the {k} {activity} bout {direction} it?",
    "Of the {activity} bouts {direction} {anchor}, when is the {k}, counting from the nearest?",
    "Report the start and end of the {k} {activity} {direction} {anchor}, closest first.",
    "Count the {activity} bouts {direction} {anchor}, nearest first. When is the {k}?",
    "What interval holds the {k} {activity} episode {direction} {anchor}, counting outward?",
    "Working outward from the {anchor} bout, give the times of the {k} {activity} {direction} it.",
    "Which time span is the {k} stretch of {activity} {direction} {anchor}, going from the closest?",
    "With {anchor} as the anchor, count outward to the {k} {activity} {direction} it. When is that?",
    "State when the {k} {activity} bout {direction} {anchor} began and ended, counting outward.",
    "Order the {activity} bouts {direction} {anchor} by distance from it. When is the {k}?",
    "Between which times lies the {k} {activity} {direction} {anchor}, counting from the nearest?",
    "Step away from {anchor} to the {k} {activity} bout {direction} it, and give its times.",
    "Tell me the time range of the {k} spell of {activity} {direction} {anchor}, nearest first.",
)


def hops(difficulty: Difficulty) -> tuple[int, ...]:
    assert difficulty.hops
    return difficulty.hops


def place(draw: Draw, k: int) -> Placement:
    assert draw.difficulty.opposite
    activity, anchor = draw.asked(2)
    direction = draw.rng.choice(("before", "after"))
    background = draw.background(activity, anchor)
    outward = [activity] * draw.rng.randint(*draw.difficulty.opposite) + [anchor] + [activity] * k
    if draw.difficulty.beyond:
        outward += [activity] * draw.rng.randint(*draw.difficulty.beyond)
    ordered = outward if direction == "after" else outward[::-1]
    activities = draw.mingle(ordered, draw.distractors({activity, anchor, *background.activities}))
    query = {"activity": activity, "anchor": anchor, "k": k, "direction": direction}
    return background, draw.needles(activities), query


@unless_absent
def solve(scene: Scene, query: Query) -> Answer:
    anchor, bouts = scene.only_bout(query["anchor"]), scene.bouts(query["activity"])
    if query["direction"] == "after":
        outward = [bout for bout in bouts if bout > anchor]
    else:
        outward = [bout for bout in reversed(bouts) if bout < anchor]
    if len(outward) < query["k"]:
        raise Ambiguous("there are too few bouts on that side")
    return Answer(span=outward[query["k"] - 1])


def explain(scene: Scene, query: Query, answer: Answer) -> str:
    assert answer.span
    number = scene.bouts(query["activity"]).index(answer.span) + 1
    return (
        f"{scene.look_up(query['anchor'])} {scene.look_up(query['activity'])} "
        f"The {ORDINALS[query['k'] - 1]} {query['direction']} is #{number}."
    )


TABLE_10 = Difficulty(duration=(0.02, 0.06), hops=(1, 1, 2, 2, 3), opposite=(0, 0))
HARDENED = {"opposite": (1, 4), "beyond": (1, 4)}  # or the answer is always the outermost needle
CHOICES: dict = {"k": dict(enumerate(ORDINALS, 1)), "direction": ("before", "after")}
TASK = Task(
    "multi_hop", RANGE, WORDINGS, place, solve, explain, TABLE_10, hops, HARDENED, CHOICES, "Multi-step reasoning"
)
