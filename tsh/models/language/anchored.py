"""Both architectures with `anchoring`: an encoder, ours or a user's, is taught from timelines, frozen, and read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional as F

from tsh._errors import InputError
from tsh._files import progress
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.data.sensor import WRIST
from tsh.haystack.timeline import Segment
from tsh.models.devices import device
from tsh.models.language.bridge import Bridge, measured
from tsh.models.language.config import FlamingoShape, ITFormerShape
from tsh.models.language.encoders import Encoder, PatchTransformer, Resampler, anchor_bias, with_neighbours
from tsh.models.language.examples import training_rows
from tsh.models.language.flamingo import GatedCrossAttention, put_before
from tsh.models.language.itformer import FusionLayer, SelfAttention, TimeInstructAttention
from tsh.models.language.layers import sinusoids
from tsh.models.language.teaching import BATCH, Lessons, Pupil, TilePupil, place_labels, stretches, teach, try_out
from tsh.models.language.text import STEPS

_TILTED = 0.7  # the share of training samples
_TILES_A_SAMPLE = 4  # with needles, at most, that the encoder is taught from
_ALIGNING_WINDOWS, _ALIGNING_TILES = 2000, 3000


class Anchored(Bridge):
    """Without `tile_seconds`, a window is one tile. With it, each tile gets the same number of latents."""

    def __init__(self, encoder: Any, shape: Any, width: int) -> None:
        super().__init__()
        self.encoder, self.shape, self.anchoring = encoder, shape, shape.anchoring
        self.tiled = bool(self.anchoring.tile_seconds)
        self.taught = self.anchoring.teaching_steps > 0  # and then frozen; else it learns with the language model
        self.from_latents = nn.Linear(3 * shape.width, width)
        self.places = nn.Parameter(0.5 * torch.randn(encoder.prefix, width))
        self.tile_places: nn.Parameter
        self.words: Mapping[str, Tensor] = {}

    def learn_words(self, embeddings: Mapping[str, Tensor]) -> None:
        if len(embeddings["<p0>"]) == self.places.shape[1]:
            self.words = embeddings  # views of the table, which follow a checkpoint that is loaded into it
            self.learn_places()

    @torch.no_grad()
    def learn_places(self) -> None:
        count = len(self.places)
        self.places.copy_(self.embedded(f"<p{(2 * index + 1) * STEPS // (2 * count)}>" for index in range(count)))
        if self.tiled:
            self.places.mul_(min(1, 2 * count / STEPS))  # the middle of a long stretch says little
            self.tile_places.copy_(self.embedded(f"<f{index}>" for index in range(STEPS)))

    def embedded(self, words: Iterable[str]) -> Tensor:
        return torch.stack([self.words[word.lower()] for word in words])

    def tiles(self, signal: np.ndarray) -> np.ndarray:
        tiles = self.encoder.framing.tiles(signal) if self.tiled else signal[None]
        if len(tiles) > STEPS:
            raise InputError(f"A window has at most {STEPS} tiles. Set a longer tile_seconds, and train again.")
        return tiles

    @torch.no_grad()
    def latents(self, tiles: Sequence[Tensor]) -> Tensor:
        """(tiles, latents, width), from what the encoder has measured."""
        where = next(self.encoder.parameters()).device
        parts = ([tile.to(where) for tile in tiles[first : first + BATCH]] for first in range(0, len(tiles), BATCH))
        return torch.cat([self.encoder.encode_stretches(part).half().cpu() for part in parts])

    def measure_once(self, signal: Tensor) -> Tensor:
        tiles = [measured(self.encoder, tile) for tile in self.tiles(signal.cpu().numpy())]
        return self.latents(tiles).flatten(0, 1) if self.tiled else tiles[0]

    def read(self, signals: list[Tensor] | Tensor) -> Tensor:
        """(batch, latents, width). One tensor in place of the signals is the latents that `prepare` has computed."""
        if not isinstance(signals, Tensor):
            signals = torch.stack(signals) if self.tiled else self.encoder.encode_stretches(signals)
        places: Tensor = self.places
        if self.tiled:
            places = (self.tile_places[: signals.shape[1] // len(places), None] + places).flatten(0, 1)
        return self.from_latents(with_neighbours(signals.float())) + places

    def prepare(self, config: Any, bench: Benchmark, folder: Path, seed: int, callbacks: Sequence[Any]) -> Callable:
        """Teach the encoder, and compute each sample's latents once."""
        ids, rng = list(training_rows(bench, config).id), np.random.default_rng(seed)
        first, activities = bench[ids[0]], bench.cohort.activities
        if isinstance(self.encoder.eval().to(device()), Encoder):
            self.encoder.rate.fill_(first.rate)
        try_out(self.encoder, measured(self.encoder, self.tiles(first.signal)[0]), self.shape.width)
        lessons = self._lessons(map(bench.__getitem__, progress(ids, desc="Measuring")), rng)
        if not self.taught:
            kept = dict(zip(ids, lessons.signals, strict=True))
            return lambda ids: [kept[sample_id].clone() for sample_id in ids]
        pupil = (TilePupil if self.tiled else Pupil)(self.encoder, self.shape.width, len(activities))
        teach(pupil, lessons, config.anchoring, folder, seed, callbacks)
        aligns, rows = self.words and self.anchoring.aligned, np.flatnonzero(lessons.training)
        if self.tiled:
            if aligns:
                rows = rng.permutation(rows)[:_ALIGNING_TILES]
                self._align_tiles(self.latents([lessons.signals[r] for r in rows]), lessons.labels[rows], activities)
            samples = map(bench.__getitem__, progress(ids, desc="Encoding"))
            kept = {s.id: self.measure_once(torch.from_numpy(self._tilted(s.signal, s, rng))) for s in samples}
        else:
            latents, rows = self.latents(lessons.signals), rows[:: 1 + len(rows) // _ALIGNING_WINDOWS]
            if aligns and not config.training.init:
                self._align_windows(latents[rows], lessons.labels[rows], activities)
            kept = dict(zip(ids, latents, strict=True))
        return lambda ids: torch.stack([kept[sample_id] for sample_id in ids])

    def _lessons(self, samples: Iterable[Sample], rng: np.random.Generator) -> Lessons:
        signals, labels, training = [], [], []
        for sample in samples:
            tiles, places = self.tiles(sample.signal), STEPS if self.tiled else self.encoder.prefix
            timeline = [*sample._marked, Segment(None, sample._marked[-1].stop, tiles.shape[0] * tiles.shape[1])]
            marks = place_labels(timeline, sample.cohort.activities, len(tiles) * places)
            marks = marks.view(4, len(tiles), places).transpose(0, 1)
            for index in _tiles_to_teach(marks, rng) if self.tiled else [0]:
                signals.append(measured(self.encoder, self._tilted(tiles[index], sample, rng)))
                labels.append(marks[index])
                training.append(sample.split == "train")
        return Lessons(signals, torch.stack(labels), np.array(training))

    def _tilted(self, signal: np.ndarray, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        """Straps sit differently, so a wrist's training samples are turned a little."""
        radians = self.anchoring.tilt
        if radians and sample.split == "train" and sample.cohort._sensor == WRIST and rng.random() < _TILTED:
            return signal @ Rotation.from_rotvec(rng.normal(0, radians, 3)).as_matrix().astype(np.float32)
        return signal

    def _align_windows(self, latents: Tensor, labels: Tensor, activities: Sequence[str]) -> None:
        words = F.pad(self.embedded(activities), (0, 0, 1, 0))
        background, needle = labels[:, 0].flatten().long(), labels[:, 1].flatten().long()
        self._align(latents, 1.5 * torch.where(needle[:, None] > 0, words[needle], words[background] / 2))

    def _align_tiles(self, latents: Tensor, labels: Tensor, activities: Sequence[str]) -> None:
        """Also with the words for times. Each latent stands alone, as its neighbours may be in other tiles."""
        truth, words = stretches(labels, len(self.places), len(activities)), self.embedded(activities)
        empty = 1 - truth.needles.sum(dim=-1, keepdim=True)
        wanted = 1.5 * (truth.needles + empty * truth.background[..., 1:] / 2) @ words
        wanted += (truth.starts + truth.stops) @ self.embedded(f"<p{index}>" for index in range(STEPS))
        self._align(latents.flatten(0, 1)[:, None], wanted.flatten(0, 1))

    @torch.no_grad()
    def _align(self, latents: Tensor, wanted: Tensor) -> None:
        """Start a latent near the word for what is there, so that a question's word can find it by likeness.

        It is a ridge regression for the first weights of one layer, which then trains like any other.
        """
        given = F.pad(with_neighbours(latents.float()).flatten(0, 1), (0, 1), value=1)
        ridge = 0.01 * len(given) * torch.eye(given.shape[1])
        fitted = torch.linalg.solve(given.T @ given + ridge, given.T @ wanted).T
        self.from_latents.weight.mul_(0.3).add_(fitted[:, :-1])  # the random part keeps what the words do not say
        self.from_latents.bias.copy_(fitted[:, -1])


class AnchoredFlamingo(Anchored):
    def __init__(self, text_width: int, channels: int, own: Bridge | None = None, **settings: Any) -> None:
        shape = FlamingoShape.checked({"architecture": "flamingo", **settings}, "Flamingo")
        super().__init__(own or Resampler(shape, channels), shape, text_width)
        self.norm = nn.LayerNorm(text_width)
        self.nothing = nn.Parameter(0.5 * torch.randn(1, 1, text_width))  # where attention rests if no latent fits
        if self.tiled:
            self.tile_places = nn.Parameter(0.5 * torch.randn(STEPS, text_width))
        self.blocks: Any = nn.ModuleList()

    def attach(self, decoder_layers: Sequence[nn.Module]) -> None:
        width = self.places.shape[1]
        for layer in decoder_layers:
            block = GatedCrossAttention(self.shape.model_copy(update={"width": width}), width)
            self.blocks.append(put_before(layer, block))
            if self.shape.head_start:
                block.gates.data.fill_(0.5)
                _start_copying(block.to_query.weight, block.to_memory.weight, block.to_output.weight)

    def forward(self, signals: list[Tensor] | Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        latents = self.norm(torch.cat([self.read(signals), self.nothing.expand(len(question), -1, -1)], dim=1))
        for block in self.blocks:
            block.remember(latents)
        return question[:, :0]


class AnchoredITFormer(Anchored):
    def __init__(self, text_width: int, channels: int, own: Bridge | None = None, **settings: Any) -> None:
        shape = ITFormerShape.checked({"architecture": "itformer", **settings}, "ITFormer")
        super().__init__(own or PatchTransformer(shape, channels), shape, shape.fusion_width)
        self.prefix, width = shape.instruct_tokens, shape.fusion_width
        self.from_text = nn.Linear(text_width, width)
        nn.init.eye_(self.from_text.weight)
        self.asked = nn.Parameter(torch.randn(width))
        self.instruct = nn.Parameter(0.1 * torch.randn(self.prefix, width))
        self.fusion: Any = nn.ModuleList(
            FusionLayer(shape, index, SelfAttention, TimeInstructAttention) for index in range(shape.fusion_depth)
        )
        self.to_text = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, text_width))
        # So that a patch's place reaches the language model as the word for that place.
        self.to_text[1].weight.data.copy_(0.5 * torch.eye(text_width, width))  # type: ignore[operator]

    def forward(self, signals: list[Tensor] | Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        series, words = self.read(signals), self.from_text(question)
        # A patch is marked as far as it resembles some word of the question. The language model cannot do this itself:
        # looking for a word among its tokens, it always finds the question's own.
        likeness = F.normalize(series, dim=-1) @ F.normalize(words, dim=-1).mT * question_mask[:, None]
        series = (series + likeness.amax(dim=-1, keepdim=True) ** 2 * self.asked)[:, None]
        words = words + 0.2 * sinusoids(words.shape[1], words.shape[2], words.device)
        instruct = self.instruct.expand(len(words), -1, -1)
        if self.anchoring.anchors:  # each starts as the mean of its own stretch, which attention would blur
            instruct = instruct + F.adaptive_avg_pool1d(series[:, 0].mT, self.prefix).mT
        tokens = torch.cat([instruct, words], dim=1)
        mask = torch.cat([question_mask.new_ones(len(words), self.prefix), question_mask], dim=1)
        bias = anchor_bias(self.prefix, len(self.places), self.shape.fusion_heads, self.anchoring.anchors)
        for layer in self.fusion:
            tokens = self.run(layer, tokens, mask, series, bias[None].to(tokens.device))
        return self.to_text(tokens[:, : self.prefix])


def _tiles_to_teach(labels: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Those where a needle starts or stops, and one other. Most tiles of a long window hold nothing to learn."""
    order, has_end = rng.permutation(len(labels)), labels[:, 2:].flatten(1).any(dim=1).numpy()
    return np.r_[order[has_end[order]][:_TILES_A_SAMPLE], order[~has_end[order]][:1]]


@torch.no_grad()
def _start_copying(query: Tensor, memory: Tensor, output: Tensor, gain: float = 1.4) -> None:
    """Attention that starts by finding what resembles its query, and by handing that on unchanged."""
    key, value = memory.chunk(2)
    key.copy_(nn.init.orthogonal_(query, gain))
    output.copy_(nn.init.orthogonal_(value).T)
