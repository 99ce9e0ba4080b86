"""Training examples: which samples, as which tokens, in which batches."""

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsh._files import progress
from tsh.answers.clock import Clock
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.models.config import LONG_SECONDS, Trainable
from tsh.models.language.config import ModelConfig, batch_size
from tsh.models.language.text import STEPS, CompactText, Prompt, Text, Ticks, Tokens
from tsh.tasks import BY_NAME

_VOCABULARY_SAMPLES = 100  # a cell: enough to meet every word of the template rationales
_LIST = "List the timeline."
_LISTINGS = 0.35  # the share of drills that ask for it; the others look up activities, half of them absent


class Example(NamedTuple):
    id: str
    context_seconds: float
    tokens: Tokens


def chosen_rows(bench: Benchmark, config: ModelConfig, split: str) -> pd.DataFrame:
    """The first samples of each cell, as many as the settings allow."""
    training, most = config.training, len(bench)
    short, long = {
        "train": (training.samples, training.long_samples),
        "val": (training.val_samples, min(training.val_samples, training.long_samples)),
        "test": (most, config.scoring.long_samples),
    }[split]
    rows = bench.table[(bench.table.split == split) & (bench.table.context_seconds <= config.longest)]
    return rows[rows.groupby(CELL).cumcount() < np.where(rows.context_seconds > LONG_SECONDS, long, short)]


def training_rows(bench: Benchmark, config: Trainable) -> pd.DataFrame:
    """The train and val samples that a model learns from."""
    if isinstance(config, ModelConfig):
        return pd.concat([chosen_rows(bench, config, split) for split in ("train", "val")])
    return bench.table[bench.table.split != "test"]


def prompt_of(sample: Sample, config: ModelConfig) -> Prompt:
    clock, timeline = Clock.starting(sample.start, sample.rate), sample.timeline
    shown = timeline if config.timeline != "none" else ()
    tagged, sensor = config.timeline == "tagged", sample.cohort._sensor
    return Prompt(sample.question, clock, timeline[-1].stop, shown, tagged, sensor, sample._hint)


def compact_text(bench: Benchmark, rationales: Mapping[str, str], config: ModelConfig | None = None) -> CompactText:
    known = bench.table[bench.table.split == "train"].groupby(CELL).head(_VOCABULARY_SAMPLES)
    texts = [*known.question, *(bench[sample_id].rationale for sample_id in known.id)]
    for task in *BY_NAME.values(), *bench.own_tasks:
        texts += [*task.wordings, *(word for words in task.choices.values() for word in words.values())]
    if config and config.training.drills:
        texts += [_LIST, "Look for: found from to"]
    texts += [bench.cohort.noun, *bench.cohort.regimes, *rationales.values()]
    return CompactText.learned_from(
        texts, bench.cohort.activities, bool(config and config.terse), ticks_for(bench, config)
    )


def ticks_for(bench: Benchmark, config: ModelConfig | None) -> Ticks | None:
    """A hundredth of an encoder's tile; else a third of the shortest needle, if needles are in seconds."""
    ranges = [task.difficulty.duration_seconds for task in bench.tasks.values()]
    tick = min((seconds[0] / 3 for seconds in ranges if seconds), default=None)
    if config and config.anchoring and config.anchoring.tile_seconds:
        tick = config.anchoring.tile_seconds / STEPS
    return Ticks.reaching(tick, max(bench.settings["contexts"])) if tick else None


def drill(sample: Sample, rng: Random) -> tuple[str, str]:
    """A further question on a training sample, and its reply. Most of a reply needs the signal, unlike a task's."""
    scene, n = sample.scene, sample.timeline[-1].stop
    if rng.random() < _LISTINGS:
        lines = []
        for activity, start, stop, _ in sample.timeline:
            percent = 100 * stop // n - 100 * start // n
            lines.append(f"{scene.clock.span(start, stop)}, {percent}%: {activity or 'unlabelled'}.")
        return _LIST, " ".join(lines)
    names = rng.sample(sample.cohort.activities, len(sample.cohort.activities))
    present = {segment.activity for segment in sample.timeline}
    asked = [name for name in names if name in present][:3] + [name for name in names if name not in present][:3]
    rng.shuffle(asked)
    return f"Look for {', '.join(asked)}.", " ".join(map(scene.look_up, asked))


def batches(
    bench: Benchmark, config: ModelConfig, split: str, text: Text, rationales: Mapping[str, str]
) -> list[list[Example]]:
    """Each batch holds one context length and texts of like length, so that little of it is padding."""
    grouped = []
    for seconds, rows in chosen_rows(bench, config, split).groupby("context_seconds"):
        examples = []
        for sample in progress((bench[i] for i in rows.id), total=len(rows), desc=f"Tokenizing {seconds:g} s"):
            tokens = text.encode(prompt_of(sample, config), rationales.get(sample.id) or sample.rationale)
            examples.append(Example(sample.id, seconds, tokens))
            if split == "train" and (rng := Random(f"drill/{sample.id}")).random() < config.training.drills:
                question, reply = drill(sample, rng)
                tokens = text.encode(prompt_of(sample, config)._replace(question=question), reply)
                examples.append(Example(sample.id, seconds, tokens))
        # The noise mixes tasks whose lengths are near.
        examples.sort(key=lambda e: (len(e.tokens.before) + len(e.tokens.target)) * Random(e.id).uniform(1, 1.3))
        size = batch_size(config.training, seconds)
        grouped += [examples[start : start + size] for start in range(0, len(examples), size)]
    return grouped
