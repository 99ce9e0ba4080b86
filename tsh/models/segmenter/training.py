"""The segmenter's batches, and its training."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.spatial.transform import Rotation
from transformers import set_seed

from tsh._errors import InputError
from tsh.benchmark.generate import under_preset
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.data.sensor import WRIST
from tsh.haystack.timeline import labels_of
from tsh.models.checkpoint import describe_data
from tsh.models.config import LONG_SECONDS
from tsh.models.segmenter.config import SegmenterConfig
from tsh.models.segmenter.layouts import frame_range
from tsh.models.segmenter.model import frame_spans, framing_of, network_of
from tsh.models.segmenter.priors import STORED_PRIORS, learn_priors
from tsh.models.trainer import fit, make_trainer, one_pass
from tsh.tasks.task import NATURAL

_PRIOR_SAMPLES = 1000  # a cell
_VALIDATION_BATCHES = 12
# Measuring a batch costs twice as much as learning from it, so each round of batches is used several times.
_ROUND, _REPEATS = 60, 3
_TRIES = 64  # at a tile that cuts no needle
_TILT = 0.2  # radians about each axis: straps sit differently
_PACE_AND_STRENGTH = 0.05, 0.15  # the spread of their logs


class _Batches:
    """A batch is the same whenever it is asked for, so that a resumed run equals an unbroken one."""

    def __init__(self, benches: list[Benchmark], config: SegmenterConfig, split: str, seed: int) -> None:
        self.benches, self.size, self.split, self.seed = benches, config.batch, split, seed
        self.framing, self.namer = framing_of(dict(config), benches[0].cohort.rate), getattr(config, "namer", False)
        rows = pd.concat([bench.rows_of(split).assign(bench=index) for index, bench in enumerate(benches)])
        # Long samples are dearer, and look much alike whatever their length.
        weights = np.where(rows.context_seconds > LONG_SECONDS, 0.5, 1)
        self.ids, self.odds = rows[["bench", "id"]].to_numpy(), weights.cumsum() / weights.sum()

    def __call__(self, index: int) -> dict[str, torch.Tensor]:
        rng, cohort, frames = np.random.default_rng([self.seed, index]), self.benches[0].cohort, self.framing.frames
        codes = {name: code for code, name in enumerate((*cohort.activities, None))}
        features, backgrounds, lengths, needles, raw = [], [], [], [], []
        for row, (bench, sample_id) in enumerate(self.ids[self.odds.searchsorted(rng.random(self.size))]):
            sample, tilt = self.benches[bench][sample_id], rng.normal(0, _TILT, 3)
            if self.split != "train" or rng.random() >= 0.7:
                tilt[:] = 0
            turn = Rotation.from_rotvec(tilt).as_matrix().astype(np.float32) if cohort._sensor == WRIST else None
            n = min(sample.scene.n, self.framing.tile(sample.scene.n))
            first = _tile_start(sample, n, rng) if self.framing.tile_seconds else 0
            features.append(self.framing.features((signal := sample.signal)[first : first + n], turn))
            states = labels_of(cohort, sample.recipe.background)
            under = np.searchsorted([s.stop for s in states], first + (np.arange(frames) + 0.5) * n / frames)
            backgrounds.append(np.array([codes[s.activity] for s in states])[under])
            lengths.append(frame_range(sample.definition.difficulty.at(n / cohort.rate).duration, frames))
            inserted = [s for s in sample.timeline if s.inserted and first <= s.start < first + n]
            spans = frame_spans([(s.start - first, s.stop - first) for s in inserted], n, self.framing)
            needles += [(row, *span, codes[s.activity]) for span, s in zip(spans, inserted, strict=True)]
            raw += [signal[s.start : s.stop].copy() for s in inserted if self.namer]
        batch: dict[str, Any] = {"features": features, "background": backgrounds, "lengths": lengths}
        batch["labels"] = np.array(needles, dtype=int).reshape(-1, 4)
        if raw:
            batch["crops"] = _crops(raw, rng, self.split == "train", cohort._sensor == WRIST)
        return {name: torch.from_numpy(np.array(values)) for name, values in batch.items()}


def _crops(needles: list[np.ndarray], rng: np.random.Generator, varied: bool, wrist: bool) -> np.ndarray:
    """Equally many rows of each. Most are varied as another person might do it: in pace, strength and tilt."""
    crops, size = [], min(map(len, needles))
    for needle, change in zip(needles, varied * (rng.random(len(needles)) < 0.8), strict=True):
        pace, strength = np.exp(rng.normal(0, _PACE_AND_STRENGTH) * change)
        rows = np.rint(np.arange(size) * min(pace, len(needle) / size)).astype(int)
        crops.append(needle.take(rows + rng.integers(max(1, len(needle) - rows[-1])), axis=0, mode="clip") * strength)
    tilts = rng.normal(0, 2 * _TILT, (len(crops), 3)) * varied * (rng.random((len(crops), 1)) < 0.8)
    return (np.array(crops) @ Rotation.from_rotvec(tilts).as_matrix() if wrist else np.array(crops)).astype(np.float32)


def _tile_start(sample: Sample, n: int, rng: np.random.Generator) -> int:
    """Some tiles hold no needle, or a scanner would expect one in each."""
    starts, stops = np.array([s[1:3] for s in sample._marked if s.inserted], dtype=int).reshape(-1, 2).T
    firsts = rng.integers(sample.scene.n - n + 1, size=(_TRIES, 1))
    cuts = sum(((starts < end) & (end < stops)).sum(axis=1) for end in (firsts, firsts + n))
    holds = ((firsts <= starts) & (stops <= firsts + n)).any(axis=1) * (rng.random() < 0.5)
    return int(firsts[np.argmax(holds - 2 * cuts), 0])


def _first_of_each_cell(bench: Benchmark) -> pd.Series:
    return bench.rows_of("train").groupby(CELL).head(_PRIOR_SAMPLES).id


def _check_samples(bench: Benchmark, tile: float | None, natural: bool) -> None:
    if natural and not tile:
        raise InputError("The segmenter needs inserted needles. On natural windows, train a scanner.")
    ranges = [task.difficulty.duration_seconds for task in bench.tasks.values()]
    if tile and not natural and not all(seconds and seconds[-1] <= tile / 4 for seconds in ranges):
        raise InputError(f"This scanner needs needles of at most {tile / 4:g} s. Set difficulty's duration_seconds.")
    if tile and min(bench.settings["contexts"]) < tile:
        raise InputError(f"A scanner needs windows of at least its tile_seconds, {tile:g}. Leave shorter ones out.")


def train(
    config: SegmenterConfig,
    bench: Benchmark,
    folder: Path,
    seed: int,
    rationales: Mapping[str, str] | None = None,  # unused: it learns from timelines
    callbacks: Sequence[Any] = (),
) -> None:
    set_seed(seed)
    bench, tile = bench._for_models(), getattr(config, "tile_seconds", None)
    natural = bench.settings["preset"] == NATURAL
    _check_samples(bench, tile, natural)
    benches = [bench, *(under_preset(bench, preset) for preset in getattr(config, "presets", ()))]
    batches = {split: lru_cache(_ROUND)(_Batches(benches, config, split, seed)) for split in ("train", "val")}
    setup = one_pass(
        network_of(dict(config), len(bench.cohort.activities), len(bench.cohort.channels)),
        [("train", step // (_ROUND * _REPEATS) * _ROUND + step % _ROUND) for step in range(config.steps)],
        [("val", index) for index in range(min(config.steps, _VALIDATION_BATCHES))],
        lambda item: batches[item[0]](item[1]),
        **config.model_dump(include={"learning_rate", "weight_decay"}),
        warmup=0.01,
        checks=10,
    )
    known = pd.concat(own.rows_of("train") for own in benches)
    described = describe_data(bench, known) | {
        "config": config.model_dump(),
        "samples": int(known.groupby(CELL).size().max()),  # a cell
        "regimes": bench.cohort.regimes,
        STORED_PRIORS: learn_priors((b[i] for b in benches for i in _first_of_each_cell(b)), tile),
    }
    if natural:
        events = bench.cohort.bouts.query("activity != @bench.cohort._prevailing")
        seconds = events[events.participant.isin(bench.cohort.splits["train"])].seconds
        described |= {"prevailing": bench.cohort._prevailing, "shortest_seconds": seconds.quantile(0.1)}
    fit(make_trainer(setup, folder, seed), setup, described, callbacks)
