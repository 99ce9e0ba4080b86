"""What the training samples show of each task: how many needles come, in which order, and of which regime."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tsh.benchmark.sample import Sample
from tsh.tasks import PRESUMING
from tsh.tasks.task import Query, Task

ANSWER, UNNAMED = "answer", "unnamed"  # a needle's roles, beside the query's slots
STORED_PRIORS, STORED_REGIME_COUNTS = "habits", "kin"  # their keys in version 1 of a checkpoint


def learn_priors(samples: Iterable[Sample], tile_seconds: float | None = None) -> dict[str, Any]:
    """For each task: its difficulty, its orders of roles, and how often a role is outside and inside the regime."""
    orders: dict[str, dict[str, Counter]] = defaultdict(lambda: defaultdict(Counter))
    regime_counts: dict[str, dict[str, list[int]]] = defaultdict(lambda: {ANSWER: [0, 0], UNNAMED: [0, 0]})
    difficulties: dict[str, dict] = {}
    for sample in samples:
        scene, task, query = sample.scene, sample.definition, sample.query
        if task.name in PRESUMING and scene.lacks(query):
            continue  # its needles were laid out for another question, and show nothing new
        roles = {task.solve(scene, query).activity: ANSWER}
        roles |= {activity: role for role, activity in task.named(query).items()}
        needles = [segment.activity for segment in scene.timeline if segment.inserted]
        orders[task.name][variant(task, query)][" ".join(roles.get(name, UNNAMED) for name in needles)] += 1
        regime = regime_asked(query, scene.timeline[0].activity, scene.regimes)
        for name in needles:
            if (role := roles.get(name, UNNAMED)) in (ANSWER, UNNAMED):
                regime_counts[task.name][role][name in regime] += 1
        # Needles in seconds are another share of each length, or one share of a scanner's tile.
        least, most = task.difficulty.at(tile_seconds or sample.context_seconds).duration
        seen = difficulties.get(task.name, {}).get("duration", (least, most))
        difficulties[task.name] = {axis: getattr(task.difficulty, axis) for axis in task.difficulty.axes}
        difficulties[task.name]["duration"] = min(least, seen[0]), max(most, seen[1])
    return {
        name: {"difficulty": difficulties[name], "scripts": orders[name], STORED_REGIME_COUNTS: regime_counts[name]}
        for name in orders
    }


def variant(task: Task, query: Query) -> str:
    return " ".join(str(query.get(slot)) for slot in task.choices)


def regime_asked(query: Query, background: str | None, regimes: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """The regime of the activity asked about; or, if none is, of the background."""
    return next((members for members in regimes.values() if query.get("activity", background) in members), ())
