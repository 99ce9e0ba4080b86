"""Three trainings in turn, each from timelines: the scanning encoder, the judge, and the language model."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import set_seed

from tsh._errors import InputError
from tsh._files import progress
from tsh.benchmark.generate import generate, under_preset, wordings_for
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.models.checkpoint import describe_data, read_checkpoint
from tsh.models.devices import device
from tsh.models.language.config import BUILTIN, ModelConfig
from tsh.models.language.events.lessons import Lesson, labels_for, reply_for, true_events, with_noise, with_paraphrases
from tsh.models.language.events.model import SIZES, with_room
from tsh.models.language.examples import prompt_of, training_rows
from tsh.models.language.model import describe_network
from tsh.models.language.network import build_network
from tsh.models.language.text import CompactText
from tsh.models.segmenter import training as scanning
from tsh.models.segmenter.scanner import load_segmenter
from tsh.models.trainer import Setup, fit, make_trainer, one_pass
from tsh.tasks import BY_NAME
from tsh.tasks.task import NATURAL, Ambiguous, Task

_AGAIN = 2  # further uses of a long window in each pass: they are dear to scan, and so are few
_JUDGED = 64  # samples a batch
_UNASKED = 0.1  # the share of samples in which the judge hears no question, as when it serves a chat model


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
    benches = [bench, *(under_preset(bench, preset) for preset in shape.scanner.presets)]
    rows = [training_rows(own, config) for own in benches]
    samples = [own[sample_id] for own, chosen in zip(benches, rows, strict=True) for sample_id in chosen.id]
    if (most := max(len(sample.recipe.needles) for sample in samples)) > shape.events:
        raise InputError(f"Some samples have {most} needles, and encoder.events is {shape.events}. Raise it.")
    stored = describe_data(bench._for_models(), pd.concat(rows))
    scanner = _scanner(config, bench, stored, folder / "progress" / "encoder", seed, callbacks)
    size = min(config.training.samples, bench.settings["sizes"]["train"])
    samples += _crowded(bench, shape.scanner.tile_seconds, shape.events, 1 + size // 4)
    set_seed(seed)
    stored["needle_frames"], began = scanner.lengths, time.monotonic()
    known = BY_NAME | {task.name: task for task in bench.own_tasks}
    tasks = {name: wordings_for(known[name], bench.settings["preset"], "train", bench.cohort) for name in bench.tasks}
    tasks = {name: with_paraphrases(task) for name, task in tasks.items()}
    language = _language(bench, tasks) if config.backbone == BUILTIN else None
    network = build_network(config, language, stored["channels"], stored).to(device())
    bridge: Any = network.bridge
    bridge.encoder.load_state_dict(scanner.network.state_dict())
    lessons, words = [], _stray_words(tasks)
    for sample in progress(samples, desc="Scanning"):
        candidates = bridge.candidates(sample.problem)
        lessons.append(Lesson(sample, tasks[sample.task], words, candidates, labels_for(sample, candidates.spans)))
    lessons = with_noise(lessons)
    stored |= {"samples": len(samples), "noise": lessons[0].noise, "scanning_seconds": round(time.monotonic() - began)}
    lessons += [own for own in lessons if own.sample.context_seconds > 9 * shape.scanner.tile_seconds] * _AGAIN
    teach_judge(bridge, lessons, folder / "progress" / "judge", seed, callbacks)
    setup = reading_setup(network, lessons, seed)
    fit(make_trainer(setup, folder, seed), setup, describe_network(network) | stored, callbacks)


def _crowded(bench: Benchmark, tile: float, most: int, size: int) -> list[Sample]:
    """With as many needles as it has room for. From a benchmark's few, it would learn to doubt the rest."""
    many: dict[str, dict] = {"counting": {"bouts": (1, most)}, "comparison": {"bouts": (2, most), "lead": 0.005}}
    tasks = {name: task.difficulty for name, task in bench.tasks.items() if name in many}
    for name, usual in tasks.items():
        many[name] |= {"needles": (most // 2, most), "duration_seconds": usual.duration_seconds, "absent": 0.1}
    options = {"preset": "hardened", "difficulty": many, "stitch": bench.settings["stitch"], "fold": bench.cohort.fold}
    with suppress(InputError):  # a cohort may have no room for them
        return [*generate(bench.cohort, [9 * tile], tasks, {"train": size}, bench.settings["seed"], **options)]
    return []


def _scanner(config: Any, bench: Benchmark, stored: dict, folder: Path, seed: int, callbacks: Sequence[Any]) -> Any:
    """The one that `init` names, or else a new one."""
    wanted, source = config.encoder.scanner, Path(config.training.init or folder)
    if not config.training.init and not (folder / "settings.json").exists():
        scanning.train(wanted, bench, folder, seed, None, callbacks)
    checkpoint = read_checkpoint(source)
    same = all(checkpoint.settings.get(fact) == stored[fact] for fact in ("cohort", "participants"))
    if not same or checkpoint.settings["config"] != wanted.model_dump():
        raise InputError(f"init must be a scanner of the same people, with the settings in encoder.scanner: {source}.")
    return load_segmenter(checkpoint, bench)


def teach_judge(bridge: Any, lessons: list[Lesson], folder: Path, seed: int, callbacks: Sequence[Any]) -> None:
    def collate(batch: tuple[int, list[Lesson]]) -> dict[str, Any]:
        rng = Random(batch[0])
        chosen = [lesson.as_of_strangers(rng) for lesson in batch[1]]
        questions = [lesson.question(rng) * (rng.random() > _UNASKED) for lesson in chosen]
        labels = pad_sequence([torch.from_numpy(lesson.labels) for lesson in chosen], True, -100)
        return bridge.judge.batch([lesson.candidates for lesson in chosen], questions) | {"labels": labels}

    if not (folder / "settings.json").exists():
        batches = _batches(lessons, lambda lesson: len(lesson.labels), _JUDGED, bridge.shape.judge_steps, seed)
        rates = {"learning_rate": 4e-3, "weight_decay": 0.03, "warmup": 0.02, "checks": 4}
        setup = one_pass(bridge.judge.requires_grad_(), batches[0], batches[1], collate, **rates)
        fit(make_trainer(setup, folder, seed), setup, {}, callbacks)
    bridge.judge.requires_grad_(False).eval().load_state_dict(read_checkpoint(folder).weights)


def reading_setup(network: Any, lessons: list[Lesson], seed: int) -> Setup:
    def collate(batch: tuple[int, list[Lesson]]) -> dict[str, Any]:
        rng, chosen, tokens, signals = Random(batch[0]), batch[1], [], []
        questions = [lesson.question(rng) for lesson in chosen]
        judged = network.bridge.events([lesson.as_of_strangers(rng).candidates for lesson in chosen], questions)
        for (sample, *_), question, events in zip(chosen, questions, judged, strict=True):
            try:
                reply = reply_for(sample, events)
            except Ambiguous:
                reply = reply_for(sample, events := true_events(sample))
            prompt = prompt_of(sample, config)._replace(question=question)
            tokens.append(with_room(network.text.encode(prompt, reply), events))
            signals.append(events.described())
        return network.batch(tokens, []) | {"signals": signals}

    config = network.settings
    steps = -(-config.training.epochs * len(lessons) // config.training.batch)
    batches = _batches(
        lessons, lambda lesson: 3 + len(lesson.sample.recipe.needles), config.training.batch, steps, seed
    )
    settings = config.training.model_copy(update={"epochs": 1})  # they are all in the batches, each worded anew
    if settings.checkpointing:
        network.activation_checkpointing_enable()
    return Setup(network, batches[0], batches[1], collate, settings, config.precision, shuffle=False, keep_best=False)


def _batches(lessons: list[Lesson], length: Callable, size: int, steps: int, seed: int) -> list[list[tuple]]:
    """Of training and of validation, each with a seed. One holds lessons of like length, so little is padding."""
    rng, both = Random(seed), []
    for split, count in ("train", steps), ("val", min(steps, 40)):
        own, batches = [lesson for lesson in lessons if lesson.sample.split == split], list[tuple]()
        while len(batches) < count:
            own.sort(key=lambda lesson: length(lesson) * rng.uniform(1, 1.6))
            passed = [(rng.getrandbits(32), own[first : first + size]) for first in range(0, len(own), size)]
            batches += rng.sample(passed, len(passed))
        both.append(batches[:count])
    return both


def _stray_words(tasks: Mapping[str, Task]) -> list[str]:
    """Of all the wordings, in order; but no slot, and no word that could fill one."""
    chosen = {word for task in tasks.values() for words in task.choices.values() for word in words.values()}
    words = " ".join(wording for task in tasks.values() for wording in task.wordings).split()
    return [word for word in words if "{" not in word and word.strip(".,?") not in chosen]


def _language(bench: Benchmark, tasks: Mapping[str, Task]) -> CompactText:
    """Only words that it will meet in training, so that any other is known to be unknown."""
    texts = [text for task in tasks.values() for text in task.wordings]
    texts += [word for task in tasks.values() for words in task.choices.values() for word in words.values()]
    return CompactText.learned_from(
        [*texts, *SIZES, "found periods other so between and end from to Answer: Yes No None"], bench.cohort.activities
    )
