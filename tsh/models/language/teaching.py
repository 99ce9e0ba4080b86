"""Teaches an anchored encoder from the timelines of training samples, and computes each sample's latents once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional as F

from tsh._files import progress
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.data.sensor import WRIST
from tsh.haystack.timeline import Segment
from tsh.models.checkpoint import read_checkpoint
from tsh.models.config import Optimization
from tsh.models.devices import device
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import training_rows
from tsh.models.trainer import Setup, fit, make_trainer

_BATCH, _VALIDATION_BATCHES = 32, 12
_TILTED = 0.7  # the share of training samples
_OPTIMIZATION: dict[str, Any] = {"optimizer": "muon", "schedule": "plateau", "warmup": 0.02, "clip": 1.0}
_OPTIMIZATION |= {"epochs": 1, "checks": 4, "patience": 4, "accumulation": 1, "checkpointing": False}
_OPTIMIZATION |= {"weight_decay": 0.03}


def place_labels(timeline: Sequence[Segment], activities: Sequence[str], places: int) -> Tensor:
    """(4, places): the background's activity, the needle's, whether one starts, and whether one stops. 0 is none."""
    labels, n = np.zeros((4, places), np.int16), timeline[-1].stop
    for activity, start, stop, inserted in timeline:
        code = 0 if activity is None else 1 + activities.index(activity)
        first, last = start * places // n, min(stop * places // n, places - 1)
        if inserted:
            labels[1, first : last + 1] = code
            labels[2, first] = labels[3, last] = 1
        else:
            labels[0, first:] = code  # it runs on under the next needle
    return torch.from_numpy(labels)


class Pupil(nn.Module):
    """An encoder under a linear layer that names what is at each place. The layer is dropped after teaching."""

    def __init__(self, encoder: Any, activities: int) -> None:
        super().__init__()
        self.encoder, self.sizes = encoder, [activities + 1, activities + 1, 2, 2]
        self.head = nn.Linear(encoder.shape.width, sum(self.sizes))

    def forward(self, frames: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": self.naming_loss(self.encoder(frames), labels)}

    def naming_loss(self, latents: Tensor, labels: Tensor) -> Tensor:
        scores = self.head(latents).mT.contiguous().split(self.sizes, dim=1)
        background, needle, starts, stops = (
            F.cross_entropy(score, truth, reduction="none")
            for score, truth in zip(scores, labels.long().unbind(dim=1), strict=True)
        )
        # Needles are rare, and their ends rarer.
        return (background / 2 + needle * (1 + 2 * (labels[:, 1] > 0)) + 4 * (starts + stops)).mean()


@dataclass(frozen=True)
class Prepared:
    """All that the language model's training cannot change: latents, or an untaught encoder's frames."""

    values: Tensor
    labels: Tensor
    training: np.ndarray  # which rows are training samples
    row_of: Mapping[str, int]

    def __call__(self, ids: list[str]) -> Tensor:
        return self.values[[self.row_of[sample_id] for sample_id in ids]]

    def some_for_training(self, most: int = 2000) -> tuple[Tensor, Tensor]:
        rows = np.flatnonzero(self.training)
        rows = rows[:: 1 + len(rows) // most]
        return self.values[rows], self.labels[rows]


def prepare_signals(
    encoder: Any, config: ModelConfig, bench: Benchmark, folder: Path, seed: int, callbacks: Sequence[Any] = ()
) -> Prepared:
    rows = training_rows(bench, config)
    encoder.rate.fill_(bench[rows.id.iloc[0]].rate)
    training, row_of = (rows.split == "train").to_numpy(), {sample_id: row for row, sample_id in enumerate(rows.id)}
    kept, labels = _measure(encoder, bench, list(rows.id), seed)
    if encoder.anchoring.teaching_steps:
        pupil = Pupil(encoder.requires_grad_(True), len(bench.cohort.activities))
        teach(pupil, kept, labels, training, folder, seed, callbacks)
        kept = latents_of(encoder, kept)
    return Prepared(kept, labels, training, row_of)


def teach(
    pupil: Pupil,
    frames: Tensor,
    labels: Tensor,
    training: np.ndarray,
    folder: Path,
    seed: int,
    callbacks: Sequence[Any],
) -> None:
    """Leaves the pupil's encoder taught and frozen."""
    if not (folder / "settings.json").exists():
        setup = _lessons(pupil, frames, labels, training, seed)
        trainer = make_trainer(setup, folder, seed)
        fit(trainer, setup, {}, callbacks)
        trainer.accelerator.wait_for_everyone()
    pupil.load_state_dict(read_checkpoint(folder)[1])
    pupil.encoder.requires_grad_(False).eval().to(device())


def latents_of(encoder: Any, frames: Tensor) -> Tensor:
    return torch.cat([encoder(part.to(encoder.rate.device)).half().cpu() for part in frames.split(_BATCH)])


def tilted(signal: np.ndarray, sample: Sample, radians: float, rng: np.random.Generator) -> np.ndarray:
    """Straps sit differently, so a wrist's training samples are turned a little."""
    if radians and sample.split == "train" and sample.cohort._sensor == WRIST and rng.random() < _TILTED:
        return signal @ Rotation.from_rotvec(rng.normal(0, radians, 3)).as_matrix().astype(np.float32)
    return signal


def _measure(encoder: Any, bench: Benchmark, ids: list[str], seed: int) -> tuple[Tensor, Tensor]:
    rng, labels = np.random.default_rng(seed), []
    frames = torch.empty(len(ids), *encoder.measure(bench[ids[0]].signal).shape, dtype=torch.half)
    for row, sample in enumerate(progress((bench[i] for i in ids), total=len(ids), desc="Measuring")):
        frames[row] = encoder.measure(tilted(sample.signal, sample, encoder.anchoring.tilt, rng))
        labels.append(place_labels(sample._marked, bench.cohort.activities, encoder.places))
    return frames, torch.stack(labels)


def _lessons(pupil: Pupil, frames: Tensor, labels: Tensor, training: np.ndarray, seed: int) -> Setup:
    rng, settings = np.random.default_rng(seed), pupil.encoder.anchoring

    def batches(rows: np.ndarray, count: int) -> list[list[int]]:
        passes = [rng.permutation(rows) for _ in range(1 + count * _BATCH // len(rows))]
        return np.concatenate(passes)[: count * _BATCH].reshape(count, _BATCH).tolist()

    return Setup(
        pupil,
        batches(np.flatnonzero(training), settings.teaching_steps),
        batches(np.flatnonzero(~training), min(settings.teaching_steps, _VALIDATION_BATCHES)),
        lambda rows: {"frames": frames[rows], "labels": labels[rows]},
        Optimization(**_OPTIMIZATION, learning_rate=settings.teaching_rate),
        shuffle=False,
        keep_best=False,
    )
