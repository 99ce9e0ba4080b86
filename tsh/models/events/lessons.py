"""What the judge and the language model learn from: a sample's candidates, and the truth about them."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from tsh.answers.answer import write_answer
from tsh.answers.scoring import MIN_IOU
from tsh.benchmark.sample import Sample
from tsh.haystack.timeline import Segment, activity_at, labels_of, overlay
from tsh.models.events.candidates import Candidates
from tsh.models.events.model import Events
from tsh.tasks.task import Task

_GARBLED = 0.5  # the greatest share of a question's words that are changed
_DOUBT = 1.5  # the most noise in the scores of names, in nats
_CROWDING = 8  # the most by which the log odds of false candidates are raised


class Lesson(NamedTuple):
    sample: Sample
    task: Task  # with the wordings that may be trained on
    words: Sequence[str]  # those of all tasks' wordings
    candidates: Candidates
    labels: np.ndarray  # as Judge takes them

    def question(self, rng: Random) -> str:
        """In any of the wordings. Some words are unknown, wrong or missing, so that it leans on no single one."""
        share, said = _GARBLED * rng.random(), []
        for word in rng.choice(self.task.wordings).split():
            unknown = f"x{rng.randrange(999)}"
            kept = "{" in word or rng.random() > share
            said.append(word if kept else rng.choice([unknown, unknown, rng.choice(self.words), ""]))
        return replace(self.task, wordings=[" ".join(said)]).ask(0, self.sample.query)

    def as_of_strangers(self, rng: Random) -> Candidates:
        """The scanner is too good on the people whom it learnt from, and a longer window has surer false alarms."""
        own, noise = self.candidates, np.random.default_rng(rng.getrandbits(32))
        if self.sample.split != "train":
            return own
        crowding = _CROWDING * rng.random() ** 2 * min(1, (self.labels[:, 0] < 0).sum() / 16)
        return own._replace(
            odds=np.abs(own.odds + noise.normal(0, 1, own.odds.shape) + crowding * (self.labels[:, 0] < 0)),
            names=(own.names + noise.normal(0, _DOUBT, own.names.shape) * noise.random((len(own.odds), 1))),
            backgrounds=own.backgrounds + noise.normal(0, _DOUBT * rng.random(), own.backgrounds.shape[2]),
        )


def labels_for(sample: Sample, spans: np.ndarray) -> np.ndarray:
    code, states = [*sample.cohort.activities, None].index, labels_of(sample.cohort, sample.recipe.background)
    needles = _needles_at(sample, spans)
    labels = [[code(s.activity), code(activity_at(states, s.start))] if s else [-100, -100] for s in needles]
    return np.array(labels, dtype=int).reshape(-1, 2)


def true_events(sample: Sample) -> Events:
    """What a faultless encoder and judge would give."""
    names, n = [*sample.cohort.activities, None], sample.timeline[-1].stop
    spans = np.array([s[1:3] for s in sample.timeline if s.inserted], dtype=int).reshape(-1, 2)
    needles, beside = np.eye(len(names))[labels_for(sample, spans).T]
    whole = [sum(s.stop - s.start for s in sample.timeline if s.activity == name and not s.inserted) for name in names]
    backgrounds = np.stack([beside, np.broadcast_to(np.divide(whole, sum(whole)), beside.shape)], axis=1)
    return Events(spans, np.ones(len(spans)), needles[:, :-1], backgrounds, n)


def reply_for(sample: Sample, events: Events) -> str:
    """It lists the events of each activity in the question. It is right for the needles that are among the events."""
    needles = _needles_at(sample, events.spans)
    numbers = {needle[1:3]: f"#{index + 1}" for index, needle in enumerate(needles) if needle}
    timeline = overlay(labels_of(sample.cohort, sample.recipe.background), {*filter(None, needles)})
    scene = sample.scene._replace(timeline=timeline)
    answer, steps = sample.definition.solve(scene, sample.query), []

    def found(name: str) -> list[str]:
        return [numbers[bout] for bout in scene.bouts(name) if bout in numbers]

    for name in sample.definition.named(sample.query).values():
        steps += [f"{name}:", *found(name), f"found {len(found(name))}."]
    after = {0: "#0"} | {stop: number for (_, stop), number in numbers.items()}
    before = {scene.n: "end"} | {start: number for (start, _), number in numbers.items()}
    if answer.verdict and answer.activity:  # with its event, whether or not the question asks when
        said = " ".join([f"Yes, {answer.activity}", *found(answer.activity)[:1]])
    elif answer.span in numbers:
        said = numbers[answer.span]
    elif answer.span and answer.span[0] in after and answer.span[1] in before:
        said = f"between {after[answer.span[0]]} and {before[answer.span[1]]}"
    else:
        said = write_answer(answer, scene.clock)
    return " ".join([*steps, "Answer:", said])


def _needles_at(sample: Sample, spans: np.ndarray) -> list[Segment | None]:
    """For each span, the needle that it would be a right answer for."""
    needles = [segment for segment in sample.timeline if segment.inserted]

    def fits(needle: Segment, start: int, stop: int) -> bool:
        overlap = min(stop, needle.stop) - max(start, needle.start)
        return overlap > MIN_IOU * (max(stop, needle.stop) - min(start, needle.start))

    return [next((needle for needle in needles if fits(needle, *span)), None) for span in spans.tolist()]
