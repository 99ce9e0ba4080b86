"""Flamingo for time series: patches, a Perceiver resampler, and gated cross-attention in every layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsh.models.language.bridge import Bridge
from tsh.models.language.config import FlamingoShape
from tsh.models.language.layers import attend, by_length, feed_forward, patches

_PATCHES_AT_ONCE = 200_000  # bounds the resampler's keys and values: one axis of 2 h


def stretch(table: Tensor, rows: int) -> Tensor:
    return F.interpolate(table.T[None], rows, mode="linear", align_corners=True)[0].T.contiguous()


class ResamplerLayer(nn.Module):
    def __init__(self, shape: FlamingoShape) -> None:
        super().__init__()
        self.heads, inner = shape.heads, shape.heads * shape.head_width
        self.patch_norm, self.latent_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.to_query = nn.Linear(shape.width, inner, bias=False)
        self.to_memory = nn.Linear(shape.width, 2 * inner, bias=False)
        self.to_output = nn.Linear(inner, shape.width, bias=False)
        self.feed_forward = feed_forward(shape.width, shape.expansion)

    def forward(self, latents: Tensor, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """Latents read the patches and each other; under a `bias` on their scores, the patches alone."""
        normed, memory = self.latent_norm(latents), self.patch_norm(tokens)
        if bias is None:
            memory = torch.cat([memory, normed], dim=1)
        key, value = self.to_memory(memory).chunk(2, dim=-1)
        read = attend(self.to_query(normed), key, value, self.heads, bias)
        latents = latents + self.to_output(read)
        return latents + self.feed_forward(latents)


class GatedCrossAttention(nn.Module):
    """Every text token attends to all latents. Both gates start shut, so the backbone starts unchanged."""

    memory: Tensor  # keys and values of the current batch, computed once for all decoding steps

    def __init__(self, shape: FlamingoShape, text_width: int) -> None:
        super().__init__()
        self.heads, inner = shape.heads, shape.heads * shape.head_width
        self.norm = nn.LayerNorm(text_width)
        self.to_query = nn.Linear(text_width, inner, bias=False)
        self.to_memory = nn.Linear(shape.width, 2 * inner, bias=False)
        self.to_output = nn.Linear(inner, text_width, bias=False)
        self.feed_forward = feed_forward(text_width, shape.expansion)
        self.gates = nn.Parameter(torch.zeros(2))

    def forward(self, text: Tensor) -> Tensor:
        key, value = self.memory.chunk(2, dim=-1)
        gates = self.gates.tanh()
        read = attend(self.to_query(self.norm(text)), key, value, self.heads)
        text = text + gates[0] * self.to_output(read)
        return text + gates[1] * self.feed_forward(text)

    def remember(self, latents: Tensor) -> None:
        self.memory = self.to_memory(latents)


def put_before(layer: nn.Module, block: nn.Module) -> nn.Module:
    """The text then passes through the block on its way into a layer of the language model."""
    layer.register_forward_pre_hook(lambda _, inputs: (block(inputs[0]), *inputs[1:]))
    return block


class Flamingo(Bridge):
    resampler_class, gate_class = ResamplerLayer, GatedCrossAttention  # a subclass may name others

    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        super().__init__()
        self.shape = shape = FlamingoShape.checked({"architecture": "flamingo", **settings}, "Flamingo")
        self.text_width = text_width
        self.embed = nn.Linear(shape.patch, shape.width, bias=False)  # a convolution with stride = kernel
        self.positions = nn.Parameter(torch.randn(shape.positions, shape.width))
        self.patch_norm = nn.LayerNorm(shape.width)
        self.latents = nn.Parameter(torch.randn(shape.latents, shape.width))
        self.axes = nn.Parameter(torch.randn(channels, 1, shape.width))
        self.resampler = nn.ModuleList(self.resampler_class(shape) for _ in range(shape.depth))
        self.latent_norm = nn.LayerNorm(shape.width)
        self.blocks: Any = nn.ModuleList()

    def attach(self, decoder_layers: Sequence[nn.Module]) -> None:
        self.blocks.extend(put_before(layer, self.gate_class(self.shape, self.text_width)) for layer in decoder_layers)
        if self.shape.head_start:
            self._give_head_start()

    @torch.no_grad()
    def _give_head_start(self) -> None:
        """Let movement outweigh posture and position in a patch; and with no pretraining to protect, open the gates."""
        self.positions.mul_(0.2)
        nn.init.orthogonal_(self.embed.weight, gain=3)
        self.embed.weight -= 0.8 * self.embed.weight.mean(dim=1, keepdim=True)
        for block in self.blocks:
            block.gates.fill_(0.5)

    def forward(self, signals: Sequence[Tensor], question: Tensor, question_mask: Tensor) -> Tensor:
        """Hands the latents to the gated blocks. They never see the question: that is the bottleneck."""
        latents = by_length(lambda group, _: self.resample(group), signals)
        for block in self.blocks:
            block.remember(latents)
        return question[:, :0]

    def resample(self, signals: Sequence[Tensor]) -> Tensor:
        """Signals of one length to (batch, channels * latents, width): each axis has its own latents."""
        axes = patches(signals, self.shape.patch).flatten(0, 1)
        count = axes.shape[1]
        positions = self.positions[:count] if count <= len(self.positions) else stretch(self.positions, count)
        starts = (self.latents + self.axes).repeat(len(signals), 1, 1)
        rows = max(1, _PATCHES_AT_ONCE // count)
        resampled = []
        for chunk, latents in zip(axes.split(rows), starts.split(rows), strict=True):
            tokens = self.patch_norm(self.embed(chunk) + positions)
            for layer in self.resampler:
                latents = self.run(layer, latents, tokens)
            resampled.append(latents)
        return self.latent_norm(torch.cat(resampled)).reshape(len(signals), -1, self.shape.width)
