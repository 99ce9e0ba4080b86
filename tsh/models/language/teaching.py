"""Teaches an encoder from the timelines of training samples to say what is in each stretch of the window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsh._errors import InputError
from tsh.haystack.timeline import Segment
from tsh.models.checkpoint import read_checkpoint
from tsh.models.devices import device
from tsh.models.language.config import Anchoring
from tsh.models.language.frozen import Checkpointed
from tsh.models.language.text import STEPS
from tsh.models.trainer import fit, make_trainer, one_pass

BATCH = 32
_VALIDATION_BATCHES = 12


class Lessons(NamedTuple):
    """A row for each tile that is taught from."""

    signals: list[Tensor]  # as `measure_once` gives them
    labels: Tensor
    training: np.ndarray  # which rows are of training samples; the others validate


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


class Pupil(Checkpointed):
    """An encoder under a linear layer that names what is at each place. The layer is dropped after teaching."""

    def __init__(self, encoder: Any, width: int, activities: int) -> None:
        super().__init__()
        self.encoder, self.sizes = encoder, [activities + 1, activities + 1, 2, 2]
        self.head = nn.Linear(width, sum(self.sizes))

    def forward(self, signals: list[Tensor], labels: Tensor) -> dict[str, Tensor]:
        return {"loss": self.naming_loss(self.encoder.encode_stretches(signals), labels)}

    def naming_loss(self, latents: Tensor, labels: Tensor) -> Tensor:
        scores = self.head(latents).mT.contiguous().split(self.sizes, dim=1)
        background, needle, starts, stops = (
            F.cross_entropy(score, truth, reduction="none")
            for score, truth in zip(scores, labels.long().unbind(dim=1), strict=True)
        )
        # Needles are rare, and their ends rarer.
        return (background / 2 + needle * (1 + 2 * (labels[:, 1] > 0)) + 4 * (starts + stops)).mean()


class Stretches(NamedTuple):
    """What each latent's stretch holds. Each is (tiles, latents, classes), and sums to 1 or, without any, to 0."""

    background: Tensor
    needles: Tensor  # every activity that is inserted there, however briefly
    starts: Tensor  # over the hundredths of the tile
    stops: Tensor


def stretches(labels: Tensor, latents: int, activities: int) -> Stretches:
    """From `place_labels` of each hundredth of some tiles."""
    owner = (2 * torch.arange(STEPS, device=labels.device) + 1) * latents // (2 * STEPS)
    own = F.one_hot(owner, latents).T.float()
    background, needles = (own @ F.one_hot(row, activities + 1).float() for row in labels[:, :2].long().unbind(dim=1))
    parts = background, needles[..., 1:].clamp(max=1), own * labels[:, 2, None], own * labels[:, 3, None]
    return Stretches(*(F.normalize(part, p=1, dim=-1) for part in parts))


class TilePupil(Pupil):
    """A latent learns what is in its stretch, and where. Patches learn to name theirs, however few the latents."""

    def __init__(self, encoder: Any, width: int, activities: int) -> None:
        super().__init__(encoder, width, activities)
        self.activities, self.patch_norm = activities, nn.LayerNorm(width)
        self.stretch_sizes = [activities + 1, activities + 1, 2, STEPS, STEPS]
        self.stretch_head = nn.Linear(width, sum(self.stretch_sizes))

    def forward(self, signals: list[Tensor], labels: Tensor) -> dict[str, Tensor]:
        patches, truth = self.encoder.embed(signals), stretches(labels, self.encoder.prefix, self.activities)
        scores = self.stretch_head(self.encoder.resample(patches)).split(self.stretch_sizes, dim=-1)
        background, needles, ends, starts, stops = scores
        held = truth.needles.sum(dim=-1, keepdim=True)
        has_ends = torch.stack([truth.starts.sum(dim=-1), truth.stops.sum(dim=-1)], dim=-1)
        loss = _surprise(background, truth.background).mean() / 2
        loss = loss + _surprise(needles, torch.cat([1 - held, 3 * truth.needles], dim=-1)).mean()
        loss = loss + 8 * F.binary_cross_entropy_with_logits(ends, has_ends)
        places = _surprise(starts, _blurred(truth.starts)) + _surprise(stops, _blurred(truth.stops))
        loss = loss + places.sum() / has_ends.sum().clamp(min=1) / 2
        hundredths = F.adaptive_avg_pool1d(self.patch_norm(patches).mT, STEPS).mT
        return {"loss": loss + self.naming_loss(hundredths, labels)}


def _surprise(scores: Tensor, truth: Tensor) -> Tensor:
    return -(scores.log_softmax(dim=-1) * truth).sum(dim=-1)


def _blurred(places: Tensor) -> Tensor:
    """A place that is off by one is nearly right."""
    return 0.7 * places + 0.15 * (F.pad(places[..., 1:], (0, 1)) + F.pad(places[..., :-1], (1, 0)))


def try_out(encoder: Any, signal: Tensor, width: int) -> None:
    """Check its vectors, and freeze the parameters that they do not use: several GPUs would wait for a gradient."""
    latents, wanted = encoder.encode_stretches([signal.to(device())]), (1, encoder.prefix, width)
    if getattr(latents, "shape", None) != wanted or not latents.requires_grad:
        raise InputError(
            f"For one signal, {type(encoder).__name__}.encode_stretches must return a tensor of shape "
            f"(batch, prefix, text_width) = {wanted}, which some trainable parameter has a part in."
        )
    latents.sum().backward()
    for parameter in encoder.parameters():
        parameter.requires_grad_(parameter.grad is not None)
    encoder.zero_grad()


def teach(pupil: Pupil, lessons: Lessons, settings: Anchoring, folder: Path, seed: int, callbacks: Sequence) -> None:
    """Leaves the pupil's encoder taught and frozen."""
    rng = np.random.default_rng(seed)

    def batches(rows: np.ndarray, count: int) -> list[list[int]]:
        passes = [rng.permutation(rows) for _ in range(1 + count * BATCH // len(rows))]
        return np.concatenate(passes)[: count * BATCH].reshape(count, BATCH).tolist()

    if not (folder / "settings.json").exists():
        setup = one_pass(
            pupil,
            batches(np.flatnonzero(lessons.training), settings.teaching_steps),
            batches(np.flatnonzero(~lessons.training), min(settings.teaching_steps, _VALIDATION_BATCHES)),
            lambda rows: {"signals": [lessons.signals[row].clone() for row in rows], "labels": lessons.labels[rows]},
            learning_rate=settings.teaching_rate,
            weight_decay=0.03,
            warmup=0.02,
            checks=4,
        )
        trainer = make_trainer(setup, folder, seed)
        fit(trainer, setup, {}, callbacks)
        trainer.accelerator.wait_for_everyone()
    pupil.load_state_dict(read_checkpoint(folder).weights)
    pupil.encoder.requires_grad_(False).eval()
