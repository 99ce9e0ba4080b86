"""What the training samples show of each task: how many needles come, in which order, and of which regime."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tsh.benchmark.sample import Sample
from tsh.tasks.questions import CHOICES
from tsh.tasks.task import Query

ANSWER, UNNAMED = "answer", "unnamed"  # roles, beside the query's keys


def learn_habits(samples: Iterable[Sample]) -> dict[str, Any]:
    """For each task: its difficulty; counts of scripts for each variant; counts of [alien, akin] for each role."""
    scripts: dict[str, dict[str, Counter]] = defaultdict(lambda: defaultdict(Counter))
    kinship: dict[str, dict[str, list[int]]] = defaultdict(lambda: {ANSWER: [0, 0], UNNAMED: [0, 0]})
    difficulties = {}
    for sample in samples:
        scene = sample._scene
        roles = {sample._task.solve(scene, sample.query).activity: ANSWER}
        roles |= {activity: role for role, activity in named(sample.query).items()}
        needles = [segment.activity for segment in scene.timeline if segment.inserted]
        scripts[sample.task][variant(sample.query)][" ".join(roles.get(name, UNNAMED) for name in needles)] += 1
        akin = kin(sample.query, scene.timeline[0].activity, scene.regimes)
        for name in needles:
            if (role := roles.get(name, UNNAMED)) in (ANSWER, UNNAMED):
                kinship[sample.task][role][name in akin] += 1
        difficulties[sample.task] = {axis: getattr(scene.difficulty, axis) for axis in scene.difficulty.axes}
    return {
        task: {"difficulty": difficulties[task], "scripts": scripts[task], "kin": kinship[task]} for task in scripts
    }


def named(query: Query) -> dict[str, str]:
    return {key: value for key, value in query.items() if key not in CHOICES}


def variant(query: Query) -> str:
    return " ".join(str(query[key]) for key in CHOICES if key in query)


def kin(query: Query, background: str | None, regimes: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """The regime of the activity asked about; or, if none is, of the background."""
    return next((members for members in regimes.values() if query.get("activity", background) in members), ())
