"""The segmenter's batches, and its training."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from transformers import set_seed

from tsh._errors import InputError
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.data.sensor import WRIST
from tsh.haystack.timeline import labels_of
from tsh.models.checkpoint import describe_data
from tsh.models.config import LONG_SECONDS, Optimization
from tsh.models.frames import POINTS, frame_features
from tsh.models.segmenter.config import ScannerConfig, SegmenterConfig
from tsh.models.segmenter.layouts import frame_range
from tsh.models.segmenter.model import frame_spans
from tsh.models.segmenter.network import Segmenter
from tsh.models.segmenter.priors import STORED_PRIORS, learn_priors
from tsh.models.segmenter.scanner import TILE_POINTS
from tsh.models.trainer import Setup, fit, make_trainer
from tsh.tasks.task import NATURAL

_PRIOR_SAMPLES = 1000  # a cell
_VALIDATION_BATCHES = 12
_OPTIMIZATION: dict[str, Any] = {"optimizer": "muon", "schedule": "plateau", "warmup": 0.01, "clip": 1.0}
_OPTIMIZATION |= {"epochs": 1, "checks": 10, "patience": 10, "accumulation": 1, "checkpointing": False}
# Measuring a batch costs twice as much as learning from it, so each round of batches is used several times.
_ROUND, _REPEATS = 60, 3
_TRIES = 64  # at a tile that cuts no needle
_TILT = 0.2  # radians about each axis: straps sit differently


class _Batches:
    """A batch is the same whenever it is asked for, so that a resumed run equals an unbroken one."""

    points = POINTS

    def __init__(self, bench: Benchmark, config: SegmenterConfig, split: str, seed: int) -> None:
        self.bench, self.config, self.split, self.seed = bench, config, split, seed
        rows = bench.table[bench.table.split == split]
        # Long samples are dearer, and look much alike whatever their length.
        weights = np.where(rows.context_seconds > LONG_SECONDS, 0.5, 1)
        self.ids, self.odds = rows.id.to_numpy(), weights.cumsum() / weights.sum()

    def __call__(self, index: int) -> dict[str, torch.Tensor]:
        rng, cohort, frames = np.random.default_rng([self.seed, index]), self.bench.cohort, self.config.frames
        codes = {name: code for code, name in enumerate((*cohort.activities, None))}
        features, backgrounds, lengths, needles = [], [], [], []
        for row, sample_id in enumerate(self.ids[self.odds.searchsorted(rng.random(self.config.batch))]):
            sample, tilt = self.bench[sample_id], rng.normal(0, _TILT, 3)
            if self.split != "train" or rng.random() >= 0.7:
                tilt[:] = 0
            turn = Rotation.from_rotvec(tilt).as_matrix().astype(np.float32) if cohort._sensor == WRIST else None
            first, n = self.stretch(sample, rng)
            features.append(frame_features(sample.signal[first : first + n], cohort.rate, frames, turn, self.points))
            states = labels_of(cohort, sample.recipe.background)
            under = np.searchsorted([s.stop for s in states], first + (np.arange(frames) + 0.5) * n / frames)
            backgrounds.append(np.array([codes[s.activity] for s in states])[under])
            lengths.append(frame_range(sample.definition.difficulty.at(n / cohort.rate).duration, frames))
            inserted = [s for s in sample.timeline if s.inserted and first <= s.start < first + n]
            spans = frame_spans([(s.start - first, s.stop - first) for s in inserted], n, frames)
            needles += [(row, *span, codes[s.activity]) for span, s in zip(spans, inserted, strict=True)]
        batch: dict[str, Any] = {"features": features, "background": backgrounds, "lengths": lengths}
        batch["labels"] = np.array(needles, dtype=int).reshape(-1, 4)
        return {name: torch.from_numpy(np.array(values)) for name, values in batch.items()}

    def stretch(self, sample: Sample, rng: np.random.Generator) -> tuple[int, int]:
        """The first row and the length of what the network sees."""
        return 0, sample.scene.n


class _Tiles(_Batches):
    """For a scanner. Some tiles hold no needle, or it would expect one in each."""

    points = TILE_POINTS

    def stretch(self, sample: Sample, rng: np.random.Generator) -> tuple[int, int]:
        assert isinstance(self.config, ScannerConfig)
        n = min(sample.scene.n, round(self.config.tile_seconds * sample.rate))
        starts, stops = np.array([s[1:3] for s in sample._marked if s.inserted], dtype=int).reshape(-1, 2).T
        firsts = rng.integers(sample.scene.n - n + 1, size=(_TRIES, 1))
        cuts = sum(((starts < end) & (end < stops)).sum(axis=1) for end in (firsts, firsts + n))
        holds = ((firsts <= starts) & (stops <= firsts + n)).any(axis=1) * (rng.random() < 0.5)
        return int(firsts[np.argmax(holds - 2 * cuts), 0]), n


def train(config: SegmenterConfig, bench: Benchmark, folder: Path, seed: int, callbacks: Sequence[Any] = ()) -> None:
    set_seed(seed)
    bench, tile = bench._for_models(), config.tile_seconds if isinstance(config, ScannerConfig) else None
    if (natural := bench.settings["preset"] == NATURAL) and not tile:
        raise InputError("The segmenter needs inserted needles. On natural windows, train a scanner.")
    if (
        tile
        and not natural
        and not all(0 < (t.difficulty.duration_seconds or [0])[-1] <= tile / 4 for t in bench.tasks.values())
    ):
        raise InputError(f"This scanner needs needles of at most {tile / 4:g} s. Set difficulty's duration_seconds.")
    if tile and min(bench.settings["contexts"]) < tile:
        raise InputError(
            f"A scanner learns from windows of at least its tile_seconds, {tile:g}. Leave shorter ones out."
        )
    batches = {
        split: lru_cache(_ROUND)((_Tiles if tile else _Batches)(bench, config, split, seed))
        for split in ("train", "val")
    }
    setup = Setup(
        Segmenter(len(bench.cohort.activities), config.width, len(bench.cohort.channels)),
        [("train", step // (_ROUND * _REPEATS) * _ROUND + step % _ROUND) for step in range(config.steps)],
        [("val", index) for index in range(min(config.steps, _VALIDATION_BATCHES))],
        lambda item: batches[item[0]](item[1]),
        Optimization(**_OPTIMIZATION, learning_rate=config.learning_rate, weight_decay=config.weight_decay),
        shuffle=False,
        keep_best=False,
    )
    known = bench.table[bench.table.split == "train"]
    described = describe_data(bench, known) | {
        "config": config.model_dump(),
        "samples": int(known.groupby(CELL).size().max()),  # a cell
        "regimes": bench.cohort.regimes,
        STORED_PRIORS: learn_priors((bench[i] for i in known.groupby(CELL).head(_PRIOR_SAMPLES).id), tile),
    }
    if natural:
        events = bench.cohort.bouts.query("activity != @bench.cohort._prevailing")
        seconds = events[events.participant.isin(bench.cohort.splits["train"])].seconds
        described |= {"prevailing": bench.cohort._prevailing, "shortest_seconds": seconds.quantile(0.1)}
    fit(make_trainer(setup, folder, seed), setup, described, callbacks)
