"""The segmenter's batches, and its training."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from transformers import set_seed

from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.haystack.timeline import labels_of
from tsh.models.config import LONG_SECONDS, Optimization, SegmenterConfig
from tsh.models.examples import describe_data
from tsh.models.segmenter.features import frame_features
from tsh.models.segmenter.layouts import frame_range
from tsh.models.segmenter.model import frame_spans
from tsh.models.segmenter.network import Segmenter
from tsh.models.segmenter.priors import STORED_PRIORS, learn_priors
from tsh.models.trainer import Setup, fit, make_trainer

_PRIOR_SAMPLES = 1000  # a cell
_VALIDATION_BATCHES = 12
_OPTIMIZATION: dict[str, Any] = {"optimizer": "muon", "schedule": "plateau", "warmup": 0.01, "clip": 1.0}
_OPTIMIZATION |= {"epochs": 1, "checks": 10, "patience": 10, "accumulation": 1, "checkpointing": False}
# Measuring a batch costs twice as much as learning from it, so each round of batches is used several times.
_ROUND, _REPEATS = 60, 3
_TILT = 0.2  # radians about each axis: straps sit differently


class _Batches:
    """A batch is the same whenever it is asked for, so that a resumed run equals an unbroken one."""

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
            sample = self.bench[sample_id]
            signal, tilt = sample.signal, rng.normal(0, _TILT, 3)
            if self.split != "train" or rng.random() >= 0.7:
                tilt[:] = 0
            turn = Rotation.from_rotvec(tilt).as_matrix().astype(np.float32)
            features.append(frame_features(signal, cohort.rate, frames, turn))
            states = labels_of(cohort, sample.recipe.background)
            under = np.searchsorted([s.stop for s in states], (np.arange(frames) + 0.5) * len(signal) / frames)
            backgrounds.append(np.array([codes[s.activity] for s in states])[under])
            lengths.append(frame_range(sample.scene.difficulty.duration, frames))
            inserted = [s for s in sample.timeline if s.inserted]
            spans = frame_spans([s[1:3] for s in inserted], len(signal), frames)
            needles += [(row, *span, codes[s.activity]) for span, s in zip(spans, inserted, strict=True)]
        batch = {"features": features, "background": backgrounds, "lengths": lengths, "labels": needles}
        return {name: torch.from_numpy(np.array(values)) for name, values in batch.items()}


def train(config: SegmenterConfig, bench: Benchmark, folder: Path, seed: int, callbacks: Sequence[Any] = ()) -> None:
    set_seed(seed)
    batches = {split: lru_cache(_ROUND)(_Batches(bench, config, split, seed)) for split in ("train", "val")}
    setup = Setup(
        Segmenter(len(bench.cohort.activities), config.width),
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
        STORED_PRIORS: learn_priors(bench[i] for i in known.groupby(CELL).head(_PRIOR_SAMPLES).id),
    }
    fit(make_trainer(setup, folder, seed), setup, described, callbacks)
