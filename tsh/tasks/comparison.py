"""Which period with, or without, the activity is the longest or shortest?"""

from itertools import product
from math import floor, log10

from tsh.answers.answer import RANGE, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Redraw, samples_in
from tsh.haystack.timeline import Span
from tsh.tasks.task import Ambiguous, Placement, Query, Scene, Task, unless_absent

WORDINGS = (
    "What was the {extremum} period {polarity} {activity}?",
    "When was the {extremum} stretch {polarity} {activity}?",
    "Give the time range of the {extremum} period {polarity} {activity}.",
    "Find the {extremum} unbroken interval {polarity} {activity}.",
    "Which span of time {polarity} {activity} is the {extremum}?",
    "Of all periods {polarity} {activity}, when is the {extremum}?",
    "From when to when did the {extremum} spell {polarity} {activity} last?",
    "Locate the {extremum} continuous period {polarity} {activity}.",
    "Report the start and end of the {extremum} interval {polarity} {activity}.",
    "Compare the periods {polarity} {activity}. When is the {extremum} one?",
    "What are the times of the {extremum} run {polarity} {activity}?",
    "Identify the {extremum} stretch of the recording {polarity} {activity}.",
    "During which interval did the wearer have the {extremum} spell {polarity} {activity}?",
    "Among the stretches {polarity} {activity}, which is the {extremum}? Give its times.",
    "State when the {extremum} period {polarity} {activity} began and ended.",
    "Where in time is the {extremum} segment {polarity} {activity}?",
    "Mark the {extremum} uninterrupted time {polarity} {activity}.",
    "Between which times lies the {extremum} period {polarity} {activity}?",
    "Rank the intervals {polarity} {activity} by length. When is the {extremum}?",
    "Tell me the time span of the {extremum} stretch {polarity} {activity}.",
)
_LAYOUTS = 30  # tried on one background: about one in five has a clear winner


def variants(difficulty: Difficulty) -> list[tuple[str, str, int]]:
    assert difficulty.bouts
    counts = range(difficulty.bouts[0], difficulty.bouts[1] + 1)
    return list(product(("longest", "shortest"), ("with", "without"), counts))


def place(draw: Draw, variant: tuple[str, str, int]) -> Placement:
    assert draw.difficulty.lead is not None
    extremum, polarity, count = variant
    (activity,) = draw.asked(1)
    query = {"activity": activity, "extremum": extremum, "polarity": polarity}
    background = draw.background(activity)
    activities = draw.mingle([activity] * count, draw.distractors({activity, *background.activities}, beside=count))
    lead, lengths = max(1, samples_in(draw.difficulty.lead, draw.n)), draw.length_range()
    # Durations all differ, unless the context is so short that they cannot.
    pick = draw.rng.sample if len(lengths) >= len(activities) + lead else draw.rng.choices
    for _ in range(_LAYOUTS):
        needles = draw.needles(activities, pick(lengths, k=len(activities)))
        periods = periods_of([(s.start, s.stop) for s in needles if s.activity == activity], polarity, draw.n)
        if winner(periods, extremum)[1] >= lead:
            return background, needles, query
    raise Redraw(f"no period leads by {lead} samples")


@unless_absent
def solve(scene: Scene, query: Query) -> Answer:
    periods = periods_of(scene.bouts(query["activity"]), query["polarity"], scene.n)
    span, lead = winner(periods, query["extremum"])
    if not lead:
        raise Ambiguous("two periods tie")
    return Answer(span=span)


def explain(scene: Scene, query: Query, answer: Answer) -> str:
    assert answer.span
    periods = periods_of(scene.bouts(query["activity"]), query["polarity"], scene.n)
    sizes = [f"{100 * stop // scene.n - 100 * start // scene.n}%" for start, stop in periods]
    if scene.difficulty.duration_seconds:  # which may all be 0% of the window
        digits = max(0, -floor(log10(scene.difficulty.duration_seconds[1] / 10)))
        sizes = [f"{(stop - start) / scene.clock.rate:.{digits}f} s" for start, stop in periods]
    listed = "".join(f" #{i + 1} {scene.clock.span(*period)}, {sizes[i]}." for i, period in enumerate(periods))
    best = periods.index(answer.span)
    return (
        f"Periods {query['polarity']} {query['activity']}: {len(periods)} found.{listed} "
        f"The {query['extremum']} takes {sizes[best]}: #{best + 1}."
    )


def periods_of(bouts: list[Span], polarity: str, n: int) -> list[Span]:
    if polarity == "with":
        return bouts
    edges = [0, *(edge for bout in bouts for edge in bout), n]
    return [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]


def winner(periods: list[Span], extremum: str) -> tuple[Span, int]:
    """The extreme period, and by how many samples it beats the next."""
    if not periods:
        raise Ambiguous("there is no such period")
    ranked = sorted(periods, key=lambda period: period[1] - period[0], reverse=extremum == "longest")
    best, second = [*(stop - start for start, stop in ranked), 0][:2]
    return ranked[0], abs(best - second)


TABLE_10 = Difficulty(duration=(0.02, 0.08), bouts=(2, 4), lead=0.02)
HARDENED = {"needles": (6, 6)}  # or no activity need be recognised
CHOICES: dict = {"extremum": ("longest", "shortest"), "polarity": ("with", "without")}
TASK = Task(
    "comparison", RANGE, WORDINGS, place, solve, explain, TABLE_10, variants, HARDENED, CHOICES, "Multi-step reasoning"
)
