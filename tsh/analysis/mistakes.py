"""Why an answer is wrong, as far as the sample's timeline can tell."""

from tsh.answers.answer import NOTHING
from tsh.answers.reading import ABSENT, Unreadable, read_answer
from tsh.answers.scoring import range_in
from tsh.benchmark.sample import Sample

CAUSES = {
    "missed": "It says that something is not there, or counts too few.",
    "misnamed": "It takes a needle for another activity, or names one that is not in the window.",
    "imagined": "It reports something where there is nothing, or counts too many.",
    "misplaced": "It has the wrong bout, edges or order, or names what is elsewhere in the window.",
    "unreadable": "It gives no single answer.",
}


def cause_of(sample: Sample, output: str) -> str:
    """One of CAUSES, for an output that was scored as wrong."""
    scene, task, activities = sample.scene, sample.definition, sample.cohort.activities
    gold = task.solve(scene, sample.query)
    try:
        said = read_answer(output, task.kind, activities)
    except Unreadable:
        return "unreadable"
    if sample.task == "ordering":
        return "misplaced"
    if said in (ABSENT, {"verdict": False}) or said.get("count", 0) < (gold.count or 0):
        return "missed"
    if span := "span" in said and range_in(output, scene.clock, scene.n, activities):
        if said.get("activity", gold.activity) != gold.activity and _overlaps(span, gold.span):
            return "misnamed"
        sought = said.get("activity") or sample.query.get("activity")
        touched = {s.activity for s in sample._marked if s.inserted and _overlaps(span, s[1:3])}
        if sought in touched or (gold != NOTHING and sample.query.get("polarity") == "without"):
            return "misplaced"
        return "misnamed" if touched else "imagined"
    if gold == NOTHING or gold.verdict is False or "count" in said:
        return "imagined"
    if "activity" not in said or "span" in task.kind:  # a Yes that lacks a part
        return "unreadable"
    elsewhere = gold.verdict is None and any(segment.activity == said["activity"] for segment in scene.timeline)
    return "misplaced" if elsewhere else "misnamed"


def _overlaps(one: tuple[float, float], other: tuple[int, int] | None) -> bool:
    return bool(other and one[0] < other[1] and other[0] < one[1])
