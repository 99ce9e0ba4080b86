"""Pieces that both architectures use."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    """Fused multi-head attention on (batch, tokens, width).

    `mask` marks the keys that are real; or, if it is (1, heads, queries, keys), it is added to the scores.
    """
    if mask is not None and mask.ndim == 2:
        mask = mask[:, None, None]
    query, key, value = (split_heads(part, heads) for part in (query, key, value))
    mixed = F.scaled_dot_product_attention(query, key, value, mask)
    return mixed.transpose(1, 2).flatten(2)


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    return tokens.unflatten(-1, (heads, -1)).transpose(-3, -2)


def feed_forward(width: int, expansion: int, bias: bool = False, dropout: float = 0) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width),
        nn.Linear(width, expansion * width, bias),
        nn.GELU(),
        nn.Linear(expansion * width, width, bias),
        nn.Dropout(dropout),
    )


def patches(signals: Sequence[Tensor], size: int) -> Tensor:
    """Signals of (n, channels) to (batch, channels, patches, size). The last patch is filled out, not dropped."""
    n, channels = signals[0].shape
    axes = signals[0].new_empty(len(signals), channels, n + -n % size)
    axes[..., n:] = 0
    for row, signal in zip(axes, signals, strict=True):
        row[:, :n] = signal.T
    return axes.unflatten(2, (-1, size))


def by_length(encode: Callable[[list[Tensor], list[int]], Tensor], signals: Sequence[Tensor]) -> Tensor:
    """Encode the signals of each length together. None is padded to another's length, so none needs a mask."""
    groups: dict[int, list[int]] = defaultdict(list)
    for index, signal in enumerate(signals):
        groups[len(signal)].append(index)
    encoded = torch.cat([encode([signals[i] for i in rows], rows) for rows in groups.values()])
    return encoded[torch.tensor([row for rows in groups.values() for row in rows]).argsort()]


def sinusoids(count: int, width: int, device: torch.device | None = None) -> Tensor:
    rates = 10_000 ** -(torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(count, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
