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
from tsh.models.language.events.candidates import Candidates
from tsh.models.language.events.model import SIZES, Events
from tsh.models.language.events.paraphrases import PARAPHRASES, expanded
from tsh.tasks import BY_NAME
from tsh.tasks.comparison import periods_of, winner
from tsh.tasks.multi_hop import ORDINALS
from tsh.tasks.task import Ambiguous, Task

_GARBLED = 0.4  # the greatest share of a question's words that are changed, and the share that get a stray phrase
_EACH = 25  # paraphrases from a template
_NOISES = np.linspace(0, 4, 17)  # nats, in the scores of names
# Log odds. In a longer window, false candidates start from a higher floor, and lie closer together.
_FLOORS, _CEILING = (-2, 12), 24


class Lesson(NamedTuple):
    sample: Sample
    task: Task  # with the wordings that may be trained on
    words: Sequence[str]  # those of all tasks' wordings
    candidates: Candidates
    labels: np.ndarray  # as Judge takes them
    noise: float = 0

    def question(self, rng: Random) -> str:
        """In any of the wordings. Some words are unknown, stray or missing, so that it leans on no single one."""
        share, said = _GARBLED * rng.random(), list[str]()
        for word in rng.choice(self.task.wordings).split():
            unknown = f"x{rng.randrange(999)}"
            kept = "{" in word or rng.random() > (share if said else share / 3)  # a question's opening says most
            said.append(word if kept else rng.choice([unknown, unknown, rng.choice(self.words), ""]))
        if rng.random() < _GARBLED:
            place, first = rng.randint(1, len(said)), rng.randrange(len(self.words))
            said[place:place] = self.words[first : first + rng.randint(1, 4)]
        return replace(self.task, wordings=[" ".join(said)]).ask(0, self.sample.query)

    def as_of_strangers(self, rng: Random) -> "Lesson":
        """The scanner is too good on the people whom it learnt from, and a longer window has surer false alarms."""
        if self.sample.split != "train":
            return self
        own, false, normal = self.candidates, self.labels[:, 0] < 0, np.random.default_rng(rng.getrandbits(32)).normal
        floor, shrunk = rng.uniform(*_FLOORS) * min(1, false.sum() / 32) ** 2, 1 + self.noise**2 / 20
        odds = np.abs(own.odds + normal(0, self.noise, false.shape))
        odds = np.where(false, floor + odds * (1 - floor / _CEILING), odds)
        names = (own.names + normal(0, self.noise, own.names.shape)) / shrunk
        backgrounds = (own.backgrounds + normal(0, self.noise, own.backgrounds.shape[2])) / shrunk
        kept = odds >= max(0, floor)  # a fainter needle would be no candidate
        candidates = Candidates(own.spans[kept], odds[kept], names[kept], backgrounds[kept], own.n)
        return self._replace(candidates=candidates, labels=self.labels[kept])


def with_paraphrases(task: Task) -> Task:
    """Its own wordings are repeated, to stay about as likely as the rest."""
    rng, templates = Random(0), PARAPHRASES.get(task.name, ())
    further = [wording for template in templates for wording in rng.choices(expanded(template), k=_EACH)]
    further = [wording for wording in further if wording not in BY_NAME[task.name].wordings]  # it may be held out
    return replace(task, wordings=[*task.wordings] * max(1, len(further) // len(task.wordings)) + further)


def with_noise(lessons: list[Lesson]) -> list[Lesson]:
    """As much as makes training needles as hard to name as those of validation, whose people are strangers."""

    def shares_named(split: str) -> np.ndarray:
        own = [lesson for lesson in lessons if lesson.sample.split == split]
        scores, truth = np.vstack([o.candidates.names for o in own]), np.concatenate([o.labels[:, 0] for o in own])
        noise = np.random.default_rng(0).normal(size=scores.shape)
        right = np.array([(scores + size * noise).argmax(axis=1) == truth for size in _NOISES])
        return right.sum(axis=1) / max(1, (truth >= 0).sum())

    noise = _NOISES[np.abs(shares_named("train") - shares_named("val")[0]).argmin()]
    return [lesson._replace(noise=noise) for lesson in lessons]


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
    """It lists the events of each activity in the question, and gives the right answer, if the events allow it."""
    needles = _needles_at(sample, events.spans)
    numbers = {needle[1:3]: f"#{index + 1}" for index, needle in enumerate(needles) if needle}
    timeline = overlay(labels_of(sample.cohort, sample.recipe.background), {*filter(None, needles)})
    scene = sample.scene._replace(timeline=timeline)
    query, steps = sample.query, []
    answer = sample.definition.solve(scene, query)
    if answer != sample.definition.solve(sample.scene, query):  # it would learn to say None when in doubt
        raise Ambiguous("a needle that the answer needs was missed")

    def found(name: str) -> list[str]:
        return [numbers[bout] for bout in scene.bouts(name) if bout in numbers]

    for name in sample.definition.named(query).values():
        # Counting along needs only the next number, which holds for more bouts than a glance does.
        listed = [f"{pointer} {index}," for index, pointer in enumerate(found(name), 1)]
        steps += [f"{name}:", *(listed if sample.task == "counting" else found(name)), f"found {len(listed)}."]
    after = {0: "#0"} | {stop: number for (_, stop), number in numbers.items()}
    before = {scene.n: "end"} | {start: number for (start, _), number in numbers.items()}
    if sample.task == "comparison" and answer.span:  # a period without is known by the event that ends it
        periods = periods_of(scene.bouts(query["activity"]), query["polarity"], scene.n)
        words = dict(zip(("longest", "shortest"), SIZES[2 * (query["polarity"] == "without") :], strict=False))
        extremes = {winner(periods, extremum)[0]: word for extremum, word in words.items()}
        steps += [f"Periods {query['polarity']}:"]
        steps += [f"{numbers.get(span) or before[span[1]]} {extremes.get(span, 'other')}," for span in periods]
        steps += [f"so {words[query['extremum']]}."]
    if sample.task == "state_query" and answer.activity:
        steps += [*found(query["activity"]), f"{answer.activity}."]
    if sample.task == "multi_hop" and answer.span:
        hops = [sample.definition.solve(scene, query | {"k": k + 1}).span for k in range(query["k"])]
        steps += [query["direction"], *(f"{numbers[span]} {ORDINALS[k]}," for k, span in enumerate(hops) if span)]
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
