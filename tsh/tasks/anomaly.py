"""Is there an activity outside the background's regime, which one, and (for localization) when?"""

from collections import Counter
from dataclasses import replace

from tsh.answers.answer import ANOMALY, ANOMALY_RANGE, Answer
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Redraw
from tsh.tasks.task import Ambiguous, Placement, Query, Scene, Task, both_verdicts

_OPENINGS = (
    "Is there an anomaly in this recording?",
    "Does any activity fall outside the background regime?",
    "Is anything out of place for this level of activity?",
    "Does the recording contain an anomalous bout?",
    "Is there a bout that does not fit the overall regime?",
    "Did the wearer do something at odds with the background regime?",
    "Can you find an activity from another regime?",
    "Is any episode anomalous in this context?",
    "Does the signal break from its regime at some point?",
    "Was an anomalous activity recorded?",
    "Is there a stretch that belongs to a different regime?",
    "Do the data show a contextual anomaly?",
    "Does some bout clash with the prevailing regime?",
    "Check this window for an anomaly. Is there one?",
    "Is any activity inconsistent with the background regime?",
    "Did an out-of-regime event take place?",
    "Would you flag any bout as anomalous?",
    "Does one activity stand apart from the regime of the rest?",
    "Has the sensor captured an anomaly?",
    "Is there a departure from the dominant regime?",
)
_WHICH = ("If so, which activity is it?", "If so, name the activity.")
_WHEN = ("If so, which activity is it, and when?", "If so, name the activity and give its time range.")


def place(draw: Draw, verdict: bool) -> Placement:
    regimes = draw.pool.cohort.regimes
    if len(regimes) < 2:
        raise Redraw("the cohort has no regimes")
    if (host := draw.pool.cohort.background or "") in draw.pool.activities:
        members = next(members for members in regimes.values() if host in members)
        regime = [name for name in draw.pool.activities if name in members]
    else:
        regime = draw.regime()
        (host,) = draw.activities(1, regime)
    others = [name for name in draw.pool.activities if name not in regime]
    anomaly = draw.activities(1, others)  # drawn for a No as well: both verdicts must be possible here
    activities = draw.mingle(anomaly if verdict else [], draw.distractors([host], regime, beside=verdict))
    return draw.pool.pure(draw.rng, host, draw.n), draw.needles(activities), {}


def detect(scene: Scene, query: Query) -> Answer:
    regime = _background_regime(scene)
    outside = {s.activity for s in scene.timeline} - {None, *scene.regimes[regime]}
    if len(outside) > 1:
        raise Ambiguous("several activities lie outside the regime")
    return Answer(verdict=bool(outside), activity=outside.pop() if outside else None, regime=regime)


def localize(scene: Scene, query: Query) -> Answer:
    answer = detect(scene, query)
    return replace(answer, span=scene.only_bout(answer.activity)) if answer.activity else answer


def explain(scene: Scene, query: Query, answer: Answer) -> str:
    steps = f"The background is {answer.regime}. Outside that regime: {answer.activity or 'nothing'}."
    return f"{steps} {scene.look_up(answer.activity)}" if answer.activity and answer.span else steps


def _background_regime(scene: Scene) -> str:
    """The regime that holds the most time."""
    held: Counter[str] = Counter()
    for name, members in scene.regimes.items():
        held[name] = sum(s.stop - s.start for s in scene.timeline if s.activity in members)
    (regime, most), (_, second) = held.most_common(2)
    if most == second:
        raise Ambiguous("no regime prevails")
    return regime


def _wordings(requests: tuple[str, str]) -> list[str]:
    return [f"{opening} {requests[index % 2]}" for index, opening in enumerate(_OPENINGS)]


TABLE_10 = Difficulty(duration=(0.03, 0.15), distractors=(1, 3))
HARDENED = {"needles": (2, 4)}  # or an anomalous sample has one needle more
DETECTION = Task(
    "anomaly_detection",
    ANOMALY,
    _wordings(_WHICH),
    place,
    detect,
    explain,
    TABLE_10,
    both_verdicts,
    HARDENED,
    category="Contextual anomaly",
    background="pure",
)
LOCALIZATION = replace(
    DETECTION, name="anomaly_localization", kind=ANOMALY_RANGE, wordings=_wordings(_WHEN), solve=localize
)
