"""Both architectures with `anchoring`: each latent is tied to a place in the window, and learns what is there."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsh.benchmark.store import Benchmark
from tsh.models.frames import feature_count, frame_features
from tsh.models.language.config import FlamingoShape, ITFormerShape, ModelConfig
from tsh.models.language.flamingo import GatedCrossAttention, ResamplerLayer, stretch
from tsh.models.language.itformer import FusionLayer, SelfAttention
from tsh.models.language.layers import Bridge, feed_forward, sinusoids
from tsh.models.language.teaching import prepare_signals
from tsh.models.language.text import STEPS

# Where each head looks: its centre and its width, in units of one latent's stretch of the window.
HEADS = ((-0.25, 0.35), (0.25, 0.35), (0.0, 2.0), (0.0, 20.0))
_POINTS = 25  # at which a frame is measured, at most
_LIMIT = 10  # of a frame's numbers, which keeps a signal in large units from swamping the first layer


def anchor_bias(latents: int, patches: int, heads: int) -> Tensor:
    """(heads, latents, patches), to add to attention scores: a Gaussian of the distance from each latent's place."""
    distance = (torch.arange(patches) + 0.5) * latents / patches - (torch.arange(latents)[:, None] + 0.5)
    centre, width = torch.tensor([HEADS[head % len(HEADS)] for head in range(heads)]).T[..., None, None]
    bias = -(((distance - centre) / width) ** 2) / 2
    # Weights far below e^-30 are denormal numbers, on which a CPU is slow.
    return (bias - bias.amax(dim=2, keepdim=True)).clamp(min=-30)


def with_neighbours(tokens: Tensor, reach: int = 1) -> Tensor:
    """Each token beside the one `reach` before and after it. A linear layer on this is a convolution."""
    padded = F.pad(tokens, (0, 0, reach, reach))
    return torch.cat([padded[:, : -2 * reach], tokens, padded[:, 2 * reach :]], dim=-1)


class Convolution(nn.Module):
    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach, self.norm = reach, nn.LayerNorm(width)
        self.mix = nn.Sequential(nn.Linear(3 * width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.mix(with_neighbours(self.norm(tokens), self.reach))


class Encoder(nn.Module):
    """From a signal of any length to (batch, places, width). It never sees the question."""

    rate: Tensor

    def __init__(self, shape: FlamingoShape | ITFormerShape, channels: int) -> None:
        super().__init__()
        assert shape.anchoring
        self.shape, self.anchoring, width = shape, shape.anchoring, shape.width
        self.places = self.patches = self.anchoring.frames // 2
        self.register_buffer("rate", torch.tensor(100.0))  # that of the training samples
        numbers = feature_count(channels) if self.anchoring.statistics else channels * shape.patch
        self.from_frame = nn.Sequential(nn.Linear(numbers, width), nn.GELU())
        self.from_pair = nn.Linear(2 * width, width)
        reaches = (2 ** (index % 4) for index in range(self.anchoring.convolutions))
        self.convolutions = nn.Sequential(*(Convolution(width, reach) for reach in reaches))
        self.norm = nn.LayerNorm(width)

    def measure(self, signal: np.ndarray) -> Tensor:
        """(frames, numbers): the statistics of equal parts of the window, or a raw patch from the middle of each."""
        frames, patch = self.anchoring.frames, self.shape.patch
        if self.anchoring.statistics:
            numbers = frame_features(signal, float(self.rate), frames, points=_POINTS).T
        else:
            middles = (2 * np.arange(frames) + 1) * len(signal) // (2 * frames)
            numbers = signal.take(middles[:, None] + np.arange(patch) - patch // 2, axis=0, mode="clip")
        return torch.from_numpy(numbers.reshape(frames, -1).clip(-_LIMIT, _LIMIT)).half().contiguous()

    def embed(self, frames: Tensor) -> Tensor:
        """A patch is two frames, in the light of those around it."""
        pairs = self.from_frame(frames.float()).reshape(len(frames), self.patches, -1)
        return self.convolutions(self.from_pair(pairs))

    def bias(self, queries: int, keys: int, heads: int) -> Tensor:
        bias = anchor_bias(queries, keys, heads) if self.anchoring.anchors else torch.zeros(heads, queries, keys)
        return bias[None].to(self.rate.device)


class Resampler(Encoder):
    def __init__(self, shape: FlamingoShape, channels: int) -> None:
        super().__init__(shape, channels)
        self.places = shape.latents
        self.positions = nn.Parameter(0.2 * sinusoids(shape.positions, shape.width + 1)[:, : shape.width])
        self.latents = nn.Parameter(0.1 * torch.randn(shape.latents, shape.width))
        narrow = shape.model_copy(update={"head_width": max(1, shape.width // shape.heads)})
        self.layers = nn.ModuleList(ResamplerLayer(narrow) for _ in range(shape.depth))

    def forward(self, frames: Tensor) -> Tensor:
        return self.resample(self.embed(frames))

    def resample(self, patches: Tensor) -> Tensor:
        tokens = patches + stretch(self.positions, self.patches)
        latents, bias = (
            self.latents.expand(len(patches), -1, -1),
            self.bias(self.places, self.patches, self.shape.heads),
        )
        for layer in self.layers:
            latents = layer(latents, tokens, bias)
        return self.norm(latents)


class PatchTransformer(Encoder):
    """ITFormer's encoder. A frame holds every channel, so no attention across channels is needed."""

    def __init__(self, shape: ITFormerShape, channels: int) -> None:
        super().__init__(shape, channels)
        self.attentions = nn.ModuleList(SelfAttention(shape.width, shape.heads, 0) for _ in range(shape.depth))
        self.feed_forwards = nn.ModuleList(feed_forward(shape.width, 2) for _ in range(shape.depth))

    def forward(self, frames: Tensor) -> Tensor:
        tokens, bias = self.embed(frames), self.bias(self.places, self.patches, self.shape.heads)
        for attention, mix in zip(self.attentions, self.feed_forwards, strict=True):
            tokens = tokens + attention(tokens, bias)
            tokens = tokens + mix(tokens)
        return self.norm(tokens)


class Anchored(Bridge):
    def __init__(self, encoder: Encoder, width: int) -> None:
        super().__init__()
        self.taught = encoder.anchoring.teaching_steps > 0  # and then frozen; else it learns with the language model
        self.encoder = encoder.requires_grad_(not self.taught)
        self.from_latents = nn.Linear(3 * encoder.shape.width, width)
        self.places = nn.Parameter(0.5 * torch.randn(encoder.places, width))
        self.words: Mapping[str, Tensor] = {}

    @torch.no_grad()
    def learn_words(self, embeddings: Mapping[str, Tensor]) -> None:
        if len(embeddings["<p0>"]) == self.places.shape[1]:
            self.words = embeddings  # views of the table, which follow a checkpoint that is loaded into it
            self.learn_places()

    @torch.no_grad()
    def learn_places(self) -> None:
        count = len(self.places)
        self.places.copy_(self.embedded(f"<p{(2 * index + 1) * STEPS // (2 * count)}>" for index in range(count)))

    def prepare(
        self, config: ModelConfig, bench: Benchmark, folder: Path, seed: int, callbacks: Sequence[Any]
    ) -> Callable[[list[str]], Any]:
        kept = prepare_signals(self.encoder, config, bench, folder, seed, callbacks)
        if self.aligns and not config.training.init:
            latents, labels = kept.some_for_training()
            words = F.pad(self.embedded(bench.cohort.activities), (0, 0, 1, 0))
            background, needle = labels[:, 0].flatten().long(), labels[:, 1].flatten().long()
            self.align(latents, 1.5 * torch.where(needle[:, None] > 0, words[needle], words[background] / 2))
        return kept

    @property
    def aligns(self) -> bool:
        return bool(self.words) and self.taught and self.encoder.anchoring.aligned

    def embedded(self, words: Iterable[str]) -> Tensor:
        return torch.stack([self.words[word.lower()] for word in words])

    @torch.no_grad()
    def align(self, latents: Tensor, wanted: Tensor) -> None:
        """Start a latent near the word for what is there, so that a question's word can find it by likeness.

        It is a ridge regression for the first weights of one layer, which then trains like any other.
        """
        given = F.pad(with_neighbours(latents.float()).flatten(0, 1), (0, 1), value=1)
        ridge = 0.01 * len(given) * torch.eye(given.shape[1])
        fitted = torch.linalg.solve(given.T @ given + ridge, given.T @ wanted).T
        self.from_latents.weight.mul_(0.3).add_(fitted[:, :-1])  # the random part keeps what the words do not say
        self.from_latents.bias.copy_(fitted[:, -1])

    def read(self, signals: Sequence[Tensor] | Tensor) -> Tensor:
        """(batch, places, width). One tensor in place of the signals is what `prepare` has computed from them."""
        if isinstance(signals, Tensor):
            latents = signals.float() if self.taught else self.encoder(signals)
        else:
            frames = torch.stack([self.encoder.measure(signal.cpu().numpy()) for signal in signals])
            latents = self.encoder(frames.to(self.places.device))
        return self.from_latents(with_neighbours(latents)) + self.places


class AnchoredFlamingo(Anchored):
    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        shape = FlamingoShape.checked({"architecture": "flamingo", **settings}, "Flamingo")
        super().__init__(Resampler(shape, channels), text_width)
        self.shape, self.norm = shape, nn.LayerNorm(text_width)
        self.nothing = nn.Parameter(0.5 * torch.randn(1, 1, text_width))  # where attention rests if no latent fits
        self.blocks: Any = nn.ModuleList()

    def attach(self, decoder_layers: Sequence[nn.Module]) -> None:
        width = self.places.shape[1]
        for layer in decoder_layers:
            block = GatedCrossAttention(self.shape.model_copy(update={"width": width}), width)
            self.blocks.append(block)
            layer.register_forward_pre_hook(block.before_layer)
            if self.shape.head_start:
                block.gates.data.fill_(0.5)
                _start_copying(block.to_query.weight, block.to_memory.weight, block.to_output.weight)

    def forward(self, signals: Sequence[Tensor] | Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        latents = self.norm(torch.cat([self.read(signals), self.nothing.expand(len(question), -1, -1)], dim=1))
        for block in self.blocks:
            block.remember(latents)
        return question[:, :0]


class AnchoredITFormer(Anchored):
    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        shape = ITFormerShape.checked({"architecture": "itformer", **settings}, "ITFormer")
        super().__init__(PatchTransformer(shape, channels), shape.fusion_width)
        self.shape, self.prefix, width = shape, shape.instruct_tokens, shape.fusion_width
        self.from_text = nn.Linear(text_width, width)
        nn.init.eye_(self.from_text.weight)
        self.asked = nn.Parameter(torch.randn(width))
        self.instruct = nn.Parameter(0.1 * torch.randn(self.prefix, width))
        self.fusion: Any = nn.ModuleList(
            FusionLayer(shape, last=index == shape.fusion_depth - 1) for index in range(shape.fusion_depth)
        )
        self.to_text = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, text_width))
        # So that a patch's place reaches the language model as the word for that place.
        self.to_text[1].weight.data.copy_(0.5 * torch.eye(text_width, width))  # type: ignore[operator]

    def forward(self, signals: Sequence[Tensor] | Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        series, words = self.read(signals), self.from_text(question)
        # A patch is marked as far as it resembles some word of the question. The language model cannot do this itself:
        # looking for a word among its tokens, it always finds the question's own.
        likeness = F.normalize(series, dim=-1) @ F.normalize(words, dim=-1).mT * question_mask[:, None]
        series = (series + likeness.amax(dim=-1, keepdim=True) ** 2 * self.asked)[:, None]
        words = words + 0.2 * sinusoids(words.shape[1], words.shape[2], words.device)
        instruct = self.instruct.expand(len(words), -1, -1)
        if self.encoder.anchoring.anchors:  # each starts as the mean of its own stretch, which attention would blur
            instruct = instruct + F.adaptive_avg_pool1d(series[:, 0].mT, self.prefix).mT
        tokens = torch.cat([instruct, words], dim=1)
        mask = torch.cat([question_mask.new_ones(len(words), self.prefix), question_mask], dim=1)
        bias = self.encoder.bias(self.prefix, self.encoder.places, self.shape.fusion_heads)
        for layer in self.fusion:
            tokens = self.run(layer, tokens, mask, series, bias)
        return self.to_text(tokens[:, : self.prefix])


@torch.no_grad()
def _start_copying(query: Tensor, memory: Tensor, output: Tensor, gain: float = 1.4) -> None:
    """Attention that starts by finding what resembles its query, and by handing that on unchanged."""
    key, value = memory.chunk(2)
    key.copy_(nn.init.orthogonal_(query, gain))
    output.copy_(nn.init.orthogonal_(value).T)
