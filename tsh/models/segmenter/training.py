"""Trains the segmenter that a folder describes: python -m tsh.models.segmenter.training <folder>"""

import shutil
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from scipy.spatial.transform import Rotation
from transformers import PrinterCallback, Trainer, TrainingArguments, set_seed

from tsh._files import read_json
from tsh.benchmark.load import load_benchmark
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.haystack.timeline import labels_of
from tsh.models.builtin import Muon
from tsh.models.config import LONG_SECONDS, SegmenterConfig
from tsh.models.segmenter.features import frame_features
from tsh.models.segmenter.habits import learn_habits
from tsh.models.segmenter.layouts import frame_range
from tsh.models.segmenter.network import Segmenter
from tsh.models.segmenter.reader import frame_spans
from tsh.models.training import Report, last_checkpoint
from tsh.models.weights import write_checkpoint

_HABIT_SAMPLES = 1000  # a cell
_CHECKS, _VALIDATION_BATCHES = 10, 12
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
            signal, tilt = sample.signal, rng.normal(0, _TILT, 3) * (self.split == "train" and rng.random() < 0.7)
            turn = Rotation.from_rotvec(tilt).as_matrix().astype(np.float32)
            features.append(frame_features(signal, cohort.rate, frames, turn))
            states = labels_of(cohort, sample._recipe.background)
            under = np.searchsorted([s.stop for s in states], (np.arange(frames) + 0.5) * len(signal) / frames)
            backgrounds.append(np.array([codes[s.activity] for s in states])[under])
            lengths.append(frame_range(sample._scene.difficulty.duration, frames))
            inserted = [s for s in sample.timeline if s.inserted]
            spans = frame_spans([s[1:3] for s in inserted], len(signal), frames)
            needles += [(row, *span, codes[s.activity]) for span, s in zip(spans, inserted, strict=True)]
        batch = {"features": features, "background": backgrounds, "lengths": lengths, "labels": needles}
        return {name: torch.from_numpy(np.array(values)) for name, values in batch.items()}


def train(config: SegmenterConfig, bench: Benchmark, folder: Path, seed: int, callbacks: Any = ()) -> None:
    """On the training participants alone, going on from the last whole checkpoint in `folder`."""
    set_seed(seed)
    cohort, network = bench.cohort, Segmenter(len(bench.cohort.activities), config.width)
    batches = {split: lru_cache(_ROUND)(_Batches(bench, config, split, seed)) for split in ("train", "val")}
    arguments = TrainingArguments(
        output_dir=str(folder / "progress"),
        seed=seed,
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        warmup_steps=0.01,
        lr_scheduler_type="warmup_stable_decay",
        lr_scheduler_kwargs={"num_decay_steps": int(0.7 * config.steps), "decay_type": "linear"},
        eval_strategy="steps",
        eval_steps=1 / _CHECKS,
        save_steps=1 / _CHECKS,
        logging_steps=1 / _CHECKS / 2,
        save_total_limit=2,
        prediction_loss_only=True,
        label_names=["labels"],
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        disable_tqdm=True,
    )
    network.to(arguments.device)
    trainer = Trainer(
        network,
        arguments,
        lambda items: batches[items[0][0]](items[0][1]),
        [("train", step // (_ROUND * _REPEATS) * _ROUND + step % _ROUND) for step in range(config.steps)],
        [("val", index) for index in range(min(config.steps, _VALIDATION_BATCHES))],
        callbacks=[Report(), *callbacks],
        optimizers=(Muon(network, config.learning_rate, config.weight_decay), None),
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train(resume_from_checkpoint=last_checkpoint(folder / "progress"))
    known = bench.table[bench.table.split == "train"]
    described = {
        "config": config.model_dump(),
        "parameters": sum(p.numel() for p in network.parameters()),
        "cohort": cohort.hash,
        "contexts": sorted(set(known.context_seconds)),
        "samples": int(known.groupby(CELL).size().max()),  # a cell
        "history": trainer.state.log_history,
        "activities": cohort.activities,
        "regimes": cohort.regimes,
        "rate": cohort.rate,
        "habits": learn_habits(bench[i] for i in known.groupby(CELL).head(_HABIT_SAMPLES).id),
    }
    write_checkpoint(folder, network.state_dict(), described)
    shutil.rmtree(folder / "progress")


def main(folder: Path) -> None:
    job = read_json(folder / "job.json")
    with FileLock(folder / "lock-0"):
        if not (folder / "settings.json").exists():
            config = SegmenterConfig.checked(job["config"], folder / "job.json")
            train(config, load_benchmark(folder / job["benchmark"]), folder, job["seed"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
