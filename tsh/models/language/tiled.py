"""The anchored Flamingo at a fixed resolution: a window is cut into tiles, and each gets the same number of latents."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsh._errors import InputError
from tsh._files import progress
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.haystack.timeline import Segment
from tsh.models.language.anchored import AnchoredFlamingo, with_neighbours
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import training_rows
from tsh.models.language.teaching import Pupil, latents_of, place_labels, teach, tilted
from tsh.models.language.text import STEPS

_TILES_A_SAMPLE = 4  # with needles, at most, that the encoder is taught from
_ALIGNING_TILES = 3000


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

    def __init__(self, encoder: Any, activities: int) -> None:
        super().__init__(encoder, activities)
        self.activities, self.patch_norm = activities, nn.LayerNorm(encoder.shape.width)
        self.stretch_sizes = [activities + 1, activities + 1, 2, STEPS, STEPS]
        self.stretch_head = nn.Linear(encoder.shape.width, sum(self.stretch_sizes))

    def forward(self, frames: Tensor, labels: Tensor) -> dict[str, Tensor]:
        patches, truth = self.encoder.embed(frames), stretches(labels, self.encoder.places, self.activities)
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


class TiledFlamingo(AnchoredFlamingo):
    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        super().__init__(text_width, channels, **settings)
        self.tile_places = nn.Parameter(0.5 * torch.randn(STEPS, text_width))

    @property
    def tile(self) -> int:
        """In rows of signal."""
        return max(1, round(float(self.encoder.rate * self.encoder.anchoring.tile_seconds)))  # type: ignore[operator]

    @torch.no_grad()
    def learn_places(self) -> None:
        super().learn_places()
        self.places.mul_(min(1, 2 * len(self.places) / STEPS))  # the middle of a long stretch says little
        self.tile_places.copy_(self.embedded(f"<f{index}>" for index in range(STEPS)))

    def tiles(self, signal: np.ndarray) -> np.ndarray:
        """(tiles, rows, channels). The last is filled out with the last row."""
        if len(signal) > STEPS * self.tile:
            raise InputError(f"A window has at most {STEPS} tiles. Set a longer tile_seconds, and train again.")
        if missing := -len(signal) % self.tile:
            signal = np.pad(signal, ((0, missing), (0, 0)), "edge")
        return signal.reshape(-1, self.tile, signal.shape[1])

    def labels(self, sample: Sample) -> Tensor:
        """(tiles, 4, hundredths)."""
        count, n = -(-sample.scene.n // self.tile), sample.scene.n
        timeline = [*sample._marked, Segment(None, n, count * self.tile)]
        return place_labels(timeline, sample.cohort.activities, count * STEPS).view(4, count, STEPS).transpose(0, 1)

    def measure(self, tiles: np.ndarray) -> Tensor:
        return torch.stack([self.encoder.measure(tile) for tile in tiles])

    def latents(self, signal: np.ndarray) -> Tensor:
        return latents_of(self.encoder, self.measure(self.tiles(signal))).flatten(0, 1)

    def prepare(
        self, config: ModelConfig, bench: Benchmark, folder: Path, seed: int, callbacks: Sequence[Any]
    ) -> Callable[[list[str]], Any]:
        samples, rng = [bench[sample_id] for sample_id in training_rows(bench, config).id], np.random.default_rng(seed)
        self.encoder.rate.fill_(samples[0].rate)

        def varied(sample: Sample, signal: np.ndarray) -> np.ndarray:
            return tilted(signal, sample, self.encoder.anchoring.tilt, rng)

        measured, marked, splits = [], [], []
        for sample in progress(samples, desc="Measuring"):
            labels = self.labels(sample)
            chosen = _tiles_to_teach(labels, rng)
            measured.append(
                self.measure(np.stack([varied(sample, tile) for tile in self.tiles(sample.signal)[chosen]]))
            )
            marked.append(labels[chosen])
            splits += [sample.split] * len(chosen)
        frames, labels, training = torch.cat(measured), torch.cat(marked), np.array(splits) == "train"
        pupil = TilePupil(self.encoder.requires_grad_(True), len(bench.cohort.activities))
        teach(pupil, frames, labels, training, folder, seed, callbacks)
        if self.aligns:
            rows = rng.permutation(np.flatnonzero(training))[:_ALIGNING_TILES]
            self._align_with_times(latents_of(self.encoder, frames[rows]), labels[rows], bench.cohort.activities)
        kept = {s.id: self.latents(varied(s, s.signal)) for s in progress(samples, desc="Encoding")}
        return lambda ids: torch.stack([kept[sample_id] for sample_id in ids])

    def _align_with_times(self, latents: Tensor, labels: Tensor, activities: Sequence[str]) -> None:
        truth, words = stretches(labels, len(self.places), len(activities)), self.embedded(activities)
        empty = 1 - truth.needles.sum(dim=-1, keepdim=True)
        wanted = 1.5 * (truth.needles + empty * truth.background[..., 1:] / 2) @ words
        wanted += (truth.starts + truth.stops) @ self.embedded(f"<p{index}>" for index in range(STEPS))
        self.align(
            latents.flatten(0, 1)[:, None], wanted.flatten(0, 1)
        )  # each alone: its neighbours may be in other tiles

    def read(self, signals: Sequence[Tensor] | Tensor) -> Tensor:
        if not isinstance(signals, Tensor):
            signals = torch.stack([self.latents(signal.cpu().numpy()) for signal in signals]).to(self.places.device)
        places = self.tile_places[: signals.shape[1] // len(self.places), None] + self.places
        return self.from_latents(with_neighbours(signals.float())) + places.flatten(0, 1)


def _tiles_to_teach(labels: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Those where a needle starts or stops, and one other. Most tiles of a long window hold nothing to learn."""
    order, has_end = rng.permutation(len(labels)), labels[:, 2:].flatten(1).any(dim=1).numpy()
    return np.r_[order[has_end[order]][:_TILES_A_SAMPLE], order[~has_end[order]][:1]]
