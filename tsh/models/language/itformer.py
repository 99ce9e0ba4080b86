"""ITFormer: full attention over patches, then instruct tokens that read them in the light of the question."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tsh.models.language.bridge import Bridge
from tsh.models.language.config import ITFormerShape
from tsh.models.language.layers import attend, by_length, feed_forward, patches, sinusoids, split_heads


def head_weights(query: Tensor, key: Tensor, heads: int) -> Tensor:
    query, key = split_heads(query, heads), split_heads(key, heads)
    return (query @ key.mT / query.shape[-1] ** 0.5).softmax(dim=-1)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.to_parts = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.to_output = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        query, key, value = self.to_parts(tokens).chunk(3, dim=-1)
        return self.to_output(attend(query, key, value, self.heads, mask))


class AxisAttention(SelfAttention):
    """Attention across the axes: one 3 x 3 map a head, from queries and keys averaged over time."""

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        query, key, value = self.to_parts(tokens).chunk(3, dim=-1)
        weights = head_weights(query.mean(dim=2), key.mean(dim=2), self.heads)
        mixed = torch.einsum("bhuv,bvnhd->bunhd", weights, value.unflatten(-1, (self.heads, -1)))
        return self.to_output(mixed.flatten(-2))


class EncoderLayer(nn.Module):
    def __init__(self, shape: ITFormerShape, attention: type) -> None:
        super().__init__()
        self.across_axes = AxisAttention(shape.width, shape.heads, shape.dropout)
        self.across_time = attention(shape.width, shape.heads, shape.dropout)
        self.feed_forward = feed_forward(shape.width, 4, True, shape.dropout)

    def forward(self, series: Tensor) -> Tensor:
        series = series + self.across_axes(series)
        series = series + self.across_time(series.flatten(0, 1)).reshape(series.shape)
        return series + self.feed_forward(series)


class TimeInstructAttention(nn.Module):
    """The instruct tokens first pool the axes of every patch, and then attend over the patches."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.to_queries = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.to_axis_key = nn.Linear(width, width)
        self.to_memory = nn.Linear(width, 2 * width)
        self.to_output = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, instruct: Tensor, series: Tensor, bias: Tensor | None = None) -> Tensor:
        axis_query, time_query = self.to_queries(instruct).chunk(2, dim=-1)
        key, value = self.to_memory(self.pool_axes(axis_query, series)).chunk(2, dim=-1)
        return self.to_output(attend(time_query, key, value, self.heads, bias))

    def pool_axes(self, query: Tensor, series: Tensor) -> Tensor:
        """(batch, 3, patches, width) to (batch, patches, width)."""
        weights = head_weights(query, self.to_axis_key(series.mean(dim=2)), self.heads).mean(dim=2)
        by_head = series.unflatten(-1, (self.heads, -1))
        return torch.einsum("bhv,bvnhd->bnhd", weights, by_head).flatten(-2)


class FusionLayer(nn.Module):
    def __init__(self, shape: ITFormerShape, index: int, attention: type, instruct: type) -> None:
        super().__init__()
        self.prefix, width = shape.instruct_tokens, shape.fusion_width
        self.attention = attention(width, shape.fusion_heads, shape.dropout)
        self.read_series = instruct(width, shape.fusion_heads, shape.dropout)
        self.instruct_forward = feed_forward(width, 4, True, shape.dropout)
        # Nothing reads the question after the last layer.
        self.question_forward = None if index == shape.fusion_depth - 1 else feed_forward(width, 4, True, shape.dropout)

    def forward(self, tokens: Tensor, mask: Tensor, series: Tensor, bias: Tensor | None = None) -> Tensor:
        tokens = tokens + self.attention(tokens, mask)
        instruct, question = tokens[:, : self.prefix], tokens[:, self.prefix :]
        instruct = instruct + self.read_series(instruct, series, bias)
        if self.question_forward is not None:
            question = question + self.question_forward(question)
        return torch.cat([instruct + self.instruct_forward(instruct), question], dim=1)


class ITFormer(Bridge):
    attention_class, instruct_class = SelfAttention, TimeInstructAttention  # a subclass may name others

    def __init__(self, text_width: int, channels: int, **settings: Any) -> None:
        super().__init__()
        shape = ITFormerShape.checked({"architecture": "itformer", **settings}, "ITFormer")
        self.shape, self.prefix = shape, shape.instruct_tokens
        self.embed = nn.Sequential(nn.Linear(shape.patch, shape.width, bias=False), nn.Dropout(shape.dropout))
        self.encoder = nn.ModuleList(EncoderLayer(shape, self.attention_class) for _ in range(shape.depth))
        self.from_series = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, shape.fusion_width))
        self.from_text = nn.Linear(text_width, shape.fusion_width)
        self.axes = nn.Parameter(sinusoids(channels, shape.fusion_width)[:, None].clone())
        self.instruct = nn.Parameter(torch.randn(shape.instruct_tokens, shape.fusion_width))
        self.fusion = nn.ModuleList(
            FusionLayer(shape, index, self.attention_class, self.instruct_class) for index in range(shape.fusion_depth)
        )
        self.to_text = nn.Sequential(nn.LayerNorm(shape.fusion_width), nn.Linear(shape.fusion_width, text_width))

    def forward(self, signals: Sequence[Tensor], question: Tensor, question_mask: Tensor) -> Tensor:
        tokens = torch.cat([self.instruct.expand(len(question), -1, -1), self.from_text(question)], dim=1)
        tokens = tokens + sinusoids(tokens.shape[1], self.shape.fusion_width, tokens.device)
        mask = torch.cat([question_mask.new_ones(len(question), self.prefix), question_mask], dim=1)
        fused = by_length(lambda group, rows: self.fuse(self.encode(group), tokens[rows], mask[rows]), signals)
        return self.to_text(fused)

    def encode(self, signals: Sequence[Tensor]) -> Tensor:
        """Signals of one length to (batch, 3, patches, fusion width), marked with time and axis."""
        series = self.embed(patches(signals, self.shape.patch))
        for layer in self.encoder:
            series = self.run(layer, series)
        times = sinusoids(series.shape[2], self.shape.fusion_width, series.device)
        return self.from_series(series) + times + self.axes

    def fuse(self, series: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        for layer in self.fusion:
            tokens = self.run(layer, tokens, mask, series)
        return tokens[:, : self.prefix]
