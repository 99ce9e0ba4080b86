"""Three lessons in turn, each from timelines: the scanning encoder, the judge, and the language model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import set_seed

from tsh._errors import InputError
from tsh._files import progress
from tsh.answers.answer import write_answer
from tsh.answers.scoring import MIN_IOU
from tsh.benchmark.generate import under_preset, wordings_for
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.haystack.timeline import Segment, activity_at, labels_of, overlay
from tsh.models.checkpoint import describe_data, read_checkpoint
from tsh.models.events.candidates import Candidates, propose
from tsh.models.events.model import Events, with_room
from tsh.models.language.config import BUILTIN, ModelConfig
from tsh.models.language.examples import prompt_of, training_rows
from tsh.models.language.model import describe_network
from tsh.models.language.network import build_network
from tsh.models.language.text import CompactText
from tsh.models.segmenter import training as scanning
from tsh.models.segmenter.layouts import frame_range
from tsh.models.trainer import Setup, fit, make_trainer, one_pass
from tsh.tasks import BY_NAME
from tsh.tasks.task import NATURAL, Ambiguous, Task

_JUDGED = 64  # samples a batch
_FORGOTTEN = 0.1  # the share of a question's words that are hidden in training, so that unknown ones do no harm
_UNASKED = 0.1  # the share of samples in which the judge hears no question


class Lesson(NamedTuple):
    sample: Sample
    task: Task  # with the wordings that may be trained on
    candidates: Candidates


def train(
    config: ModelConfig,
    bench: Benchmark,
    folder: Path,
    seed: int,
    rationales: Mapping[str, str] | None = None,  # unused: they must point at events
    callbacks: Sequence[Any] = (),
) -> None:
    shape: Any = config.encoder
    if bench.settings["preset"] == NATURAL:
        raise InputError("The event reader needs inserted needles. On natural windows, train a scanner.")
    stages = {name: folder / "progress" / name for name in ("encoder", "judge")}
    if not (stages["encoder"] / "settings.json").exists():
        scanning.train(shape.scanner, bench, stages["encoder"], seed, None, callbacks)
    set_seed(seed)
    seconds = np.array([task.difficulty.duration_seconds for task in bench.tasks.values()]) / shape.scanner.tile_seconds
    stored = describe_data(bench._for_models(), training_rows(bench, config))
    stored["needle_frames"] = frame_range((seconds.min(), seconds.max()), shape.scanner.frames)
    known = BY_NAME | {task.name: task for task in bench.own_tasks}
    tasks = {name: wordings_for(known[name], bench.settings["preset"], "train", bench.cohort) for name in bench.tasks}
    network = build_network(
        config, _language(bench, tasks) if config.backbone == BUILTIN else None, stored["channels"], stored
    )
    bridge: Any = network.bridge
    bridge.encoder.load_state_dict(read_checkpoint(stages["encoder"]).weights)
    benches = [bench, *(under_preset(bench, preset) for preset in shape.scanner.presets)]
    samples = [own[sample_id] for own in benches for sample_id in training_rows(own, config).id]
    lessons = [
        Lesson(s, tasks[s.task], propose(bridge.scanner, s.problem, shape.candidates)) for s in progress(samples)
    ]
    teach_judge(bridge, lessons, stages["judge"], seed, callbacks)
    setup = reading_setup(network, lessons, seed)
    fit(
        make_trainer(setup, folder, seed),
        setup,
        describe_network(network) | stored | {"samples": len(samples)},
        callbacks,
    )


def teach_judge(bridge: Any, lessons: list[Lesson], folder: Path, seed: int, callbacks: Sequence[Any]) -> None:
    judge, steps, labels = bridge.judge, bridge.shape.judge_steps, [_labels(lesson) for lesson in lessons]

    def collate(rows: list[int]) -> dict[str, Any]:
        rng = Random(sum(rows))
        questions = [_question(lessons[row], rng) * (rng.random() > _UNASKED) for row in rows]
        batch = judge.batch([lessons[row].candidates for row in rows], questions)
        return batch | {"labels": pad_sequence([labels[row] for row in rows], True, -100)}

    if not (folder / "settings.json").exists():
        training, validation = _batches(lessons, lambda row: len(labels[row]), _JUDGED, steps, seed)
        rates = {"learning_rate": 4e-3, "weight_decay": 0.03, "warmup": 0.02, "checks": 8}
        setup = one_pass(judge.requires_grad_(), training, validation, collate, **rates)
        fit(make_trainer(setup, folder, seed), setup, {}, callbacks)
    judge.load_state_dict(read_checkpoint(folder).weights)
    judge.requires_grad_(False)


def reading_setup(network: Any, lessons: list[Lesson], seed: int) -> Setup:
    config, examples = network.settings, []
    for first in range(0, len(lessons), _JUDGED):
        part = lessons[first : first + _JUDGED]
        questions = [_question(lesson, Random(lesson.sample.id)) for lesson in part]
        judged = network.bridge.events(
            [own.candidates for own in part], questions, [own.sample.scene.n for own in part]
        )
        for lesson, events in zip(part, judged, strict=True):
            with suppress(Ambiguous, KeyError):  # without a needle that it has missed, there may be no answer
                examples.append((lesson, events, reply_for(lesson.sample, events)))

    def collate(rows: list[int]) -> dict[str, Any]:
        rng, tokens = Random(sum(rows)), []
        for lesson, events, reply in map(examples.__getitem__, rows):
            prompt = prompt_of(lesson.sample, config)._replace(question=_question(lesson, rng))
            tokens.append(with_room(network.text.encode(prompt, reply), events))
        return network.batch(tokens, []) | {"signals": [examples[row][1].described() for row in rows]}

    size, kept = config.training.batch, [lesson for lesson, _, _ in examples]
    steps = -(-config.training.epochs * len(examples) // size)
    batches = _batches(kept, lambda row: 2 * len(examples[row][1].spans) + len(examples[row][2]) / 4, size, steps, seed)
    settings = config.training.model_copy(update={"epochs": 1})  # they are all in the batches, each worded anew
    return Setup(network, *batches, collate, settings, config.precision, shuffle=False, keep_best=False)


def reply_for(sample: Sample, events: Events) -> str:
    """It lists the events of each activity in the question. It is right for the needles that are among the events."""
    needles = _needles_at(sample, events.spans)
    numbers = {needle[1:3]: f"#{index + 1}" for index, needle in enumerate(needles) if needle}
    timeline = overlay(labels_of(sample.cohort, sample.recipe.background), {*filter(None, needles)})
    scene = sample.scene._replace(timeline=timeline)
    answer, steps = sample.definition.solve(scene, sample.query), []
    for name in sample.definition.named(sample.query).values():
        found = [numbers[bout] for bout in scene.bouts(name)]
        steps.append(" ".join([f"{name}:", *found, f"found {len(found)}."]))
    if answer.verdict and answer.activity:  # with its event, whether or not the question asks when
        return f"Answer: Yes, {answer.activity} {numbers[scene.bouts(answer.activity)[0]]}."
    if not answer.span or answer.span in numbers:
        return " ".join([*steps, "Answer:", numbers.get(answer.span or (0, 0)) or write_answer(answer, scene.clock)])
    after = {0: "#0"} | {stop: number for (_, stop), number in numbers.items()}
    before = {scene.n: "end"} | {start: number for (start, _), number in numbers.items()}
    return " ".join([*steps, f"Answer: between {after[answer.span[0]]} and {before[answer.span[1]]}."])


def _needles_at(sample: Sample, spans: np.ndarray) -> list[Segment | None]:
    """For each span, the needle that it would be a right answer for."""
    needles = [segment for segment in sample.timeline if segment.inserted]

    def fits(needle: Segment, start: int, stop: int) -> bool:
        overlap = min(stop, needle.stop) - max(start, needle.start)
        return overlap > MIN_IOU * (max(stop, needle.stop) - min(start, needle.start))

    return [next((needle for needle in needles if fits(needle, *span)), None) for span in spans]


def _labels(lesson: Lesson) -> torch.Tensor:
    sample = lesson.sample
    code, states = [*sample.cohort.activities, None].index, labels_of(sample.cohort, sample.recipe.background)
    needles = _needles_at(sample, lesson.candidates.spans)
    return torch.tensor(
        [[code(s.activity), code(activity_at(states, s.start))] if s else [-100, -100] for s in needles]
    )


def _question(lesson: Lesson, rng: Random) -> str:
    """In any of the wordings, with a few of its own words made unknown."""
    words = rng.choice(lesson.task.wordings).split()
    hidden = [word if "{" in word or rng.random() > _FORGOTTEN else f"x{rng.randrange(999)}" for word in words]
    return replace(lesson.task, wordings=[" ".join(hidden)]).ask(0, lesson.sample.query)


def _batches(lessons: list[Lesson], length: Callable, size: int, steps: int, seed: int) -> list[list[list[int]]]:
    """Of training and of validation. Each holds rows of like length, so that little of it is padding."""
    rng, both = Random(seed), []
    for split, count in ("train", steps), ("val", min(steps, 40)):
        rows, batches = [row for row, lesson in enumerate(lessons) if lesson.sample.split == split], list[list[int]]()
        while len(batches) < count:
            rows.sort(key=lambda row: length(row) * rng.uniform(1, 1.6))
            passed = [rows[first : first + size] for first in range(0, len(rows), size)]
            batches += rng.sample(passed, len(passed))
        both.append(batches[:count])
    return both


def _language(bench: Benchmark, tasks: Mapping[str, Task]) -> CompactText:
    """Only words that it will meet in training, so that any other is known to be unknown."""
    texts = [text for task in tasks.values() for text in task.wordings]
    texts += [word for task in tasks.values() for words in task.choices.values() for word in words.values()]
    return CompactText.learned_from([*texts, "found between and end Answer: Yes No None"], bench.cohort.activities)
