"""The encoders of the anchored models: each latent is tied to a place in the window."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsh.models.frames import Framing, feature_count
from tsh.models.language.bridge import Bridge
from tsh.models.language.config import FlamingoShape, ITFormerShape
from tsh.models.language.flamingo import ResamplerLayer, stretch
from tsh.models.language.itformer import SelfAttention
from tsh.models.language.layers import feed_forward, sinusoids

# Where each head looks: its centre and its width, in units of one latent's stretch of the window.
HEADS = ((-0.25, 0.35), (0.25, 0.35), (0.0, 2.0), (0.0, 20.0))
_LIMIT = 10  # of a frame's numbers, which keeps a signal in large units from swamping the first layer


def anchor_bias(latents: int, patches: int, heads: int, anchors: bool = True) -> Tensor:
    """(heads, latents, patches), to add to attention scores: a Gaussian of the distance from each latent's place."""
    if not anchors:
        return torch.zeros(heads, latents, patches)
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


class Encoder(Bridge):
    """From a signal of any length to (batch, prefix, width). It never sees the question."""

    rate: Tensor

    def __init__(self, shape: FlamingoShape | ITFormerShape, channels: int) -> None:
        super().__init__()
        assert shape.anchoring
        self.shape, self.anchoring, width = shape, shape.anchoring, shape.width
        self.prefix = self.patches = self.anchoring.frames // 2
        self.register_buffer("rate", torch.tensor(100.0))  # that of the training samples
        numbers = feature_count(channels) if self.anchoring.statistics else channels * shape.patch
        self.from_frame = nn.Sequential(nn.Linear(numbers, width), nn.GELU())
        self.from_pair = nn.Linear(2 * width, width)
        reaches = (2 ** (index % 4) for index in range(self.anchoring.convolutions))
        self.convolutions = nn.Sequential(*(Convolution(width, reach) for reach in reaches))
        self.norm = nn.LayerNorm(width)

    @property
    def framing(self) -> Framing:
        return Framing(self.anchoring.frames, float(self.rate), self.anchoring.tile_seconds, points=25)

    def measure_once(self, signal: Tensor) -> Tensor:
        """(frames, numbers): the statistics of equal parts of a tile, or a raw patch from the middle of each."""
        framing, tile = self.framing, signal.cpu().numpy()
        numbers = framing.features(tile).T if self.anchoring.statistics else framing.patches(tile, self.shape.patch)
        return torch.from_numpy(numbers.reshape(framing.frames, -1).clip(-_LIMIT, _LIMIT)).half().contiguous()

    def embed(self, signals: Sequence[Tensor]) -> Tensor:
        """A patch is two frames, in the light of those around it."""
        frames = torch.stack([signal.float() for signal in signals])  # bf16's autocast cannot stack halves
        pairs = self.from_frame(frames).reshape(len(signals), self.patches, -1)
        return self.convolutions(self.from_pair(pairs))

    def bias(self) -> Tensor:
        bias = anchor_bias(self.prefix, self.patches, self.shape.heads, self.anchoring.anchors)
        return bias[None].to(self.rate.device)


class Resampler(Encoder):
    def __init__(self, shape: FlamingoShape, channels: int) -> None:
        super().__init__(shape, channels)
        self.prefix = shape.latents
        self.positions = nn.Parameter(0.2 * sinusoids(shape.positions, shape.width + 1)[:, : shape.width])
        self.latents = nn.Parameter(0.1 * torch.randn(shape.latents, shape.width))
        narrow = shape.model_copy(update={"head_width": max(1, shape.width // shape.heads)})
        self.layers = nn.ModuleList(ResamplerLayer(narrow) for _ in range(shape.depth))

    def encode_stretches(self, signals: Sequence[Tensor]) -> Tensor:
        return self.resample(self.embed(signals))

    def resample(self, patches: Tensor) -> Tensor:
        tokens = patches + stretch(self.positions, self.patches)
        latents, bias = self.latents.expand(len(patches), -1, -1), self.bias()
        for layer in self.layers:
            latents = layer(latents, tokens, bias)
        return self.norm(latents)


class PatchTransformer(Encoder):
    """ITFormer's encoder. A frame holds every channel, so no attention across channels is needed."""

    def __init__(self, shape: ITFormerShape, channels: int) -> None:
        super().__init__(shape, channels)
        self.attentions = nn.ModuleList(SelfAttention(shape.width, shape.heads, 0) for _ in range(shape.depth))
        self.feed_forwards = nn.ModuleList(feed_forward(shape.width, 2) for _ in range(shape.depth))

    def encode_stretches(self, signals: Sequence[Tensor]) -> Tensor:
        tokens, bias = self.embed(signals), self.bias()
        for attention, mix in zip(self.attentions, self.feed_forwards, strict=True):
            tokens = tokens + attention(tokens, bias)
            tokens = tokens + mix(tokens)
        return self.norm(tokens)
