"""A small U-Net over frames. It is trained on whole layouts of needles, so that its scores are odds."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from tsh.models.frames import feature_count

LEVELS = 4  # halvings of the frames
_SUREST = 60  # nats for one needle; keeps its odds within float64


class Labels(NamedTuple):
    """Scores for each frame, last in every shape."""

    edges: Tensor  # (3, frames): a needle starts here, goes on here, ends here
    needle: Tensor  # (activities, frames), were it a needle
    background: Tensor  # (activities + 1, frames), under any needle; the last is unlabelled


class Segmenter(nn.Module):
    def __init__(self, activities: int, width: int, channels: int = 3, namer: bool = False) -> None:
        super().__init__()
        widths = [width * (2 + min(level, 2)) // 2 for level in range(LEVELS + 1)]
        pairs = list(zip(widths, widths[1:], strict=False))
        self.outputs = [3, activities, activities + 1]
        self.stem = nn.Sequential(
            nn.Conv1d(feature_count(channels), 2 * width, 1), nn.GELU(), nn.Conv1d(2 * width, width, 1)
        )
        self.before = nn.ModuleList(_Block(fine) for fine, _ in pairs)
        self.down = nn.ModuleList(nn.Conv1d(fine, coarse, 2, stride=2) for fine, coarse in pairs)
        self.middle = _Block(widths[-1])
        self.whole = nn.TransformerEncoderLayer(widths[-1], 4, widths[-1], 0, "gelu", batch_first=True, norm_first=True)
        self.up = nn.ModuleList(nn.Conv1d(coarse, fine, 1) for fine, coarse in pairs)
        self.after = nn.ModuleList(_Block(fine) for fine, _ in pairs)
        self.head = nn.Sequential(nn.GELU(), nn.Conv1d(width, sum(self.outputs), 3, padding=1))
        self.namer = Namer(activities, 3 * width // 2, channels) if namer else None

    def label(self, features: Tensor) -> Labels:
        x, skips = self.stem(features), []
        for block, down in zip(self.before, self.down, strict=True):
            skips.append(block(x))
            x = down(skips[-1])
        x = self.whole(self.middle(x).mT).mT
        for up, block in zip(reversed(self.up), reversed(self.after), strict=True):
            x = block(skips.pop() + F.interpolate(up(x), scale_factor=2))
        return Labels(*self.head(x).split(self.outputs, dim=1))

    def forward(
        self, features: Tensor, background: Tensor, lengths: Tensor, labels: Tensor, crops: Tensor | None = None
    ) -> dict[str, Tensor]:
        """`labels` has a row for each needle: sample, first frame, frame past the last, activity.

        `lengths` has the least and the most frames of a needle in each sample's task. `crops` has raw rows of each.
        """
        scores, (sample, start, stop, activity) = self.label(features), labels.T
        if not len(labels):  # in natural windows, every event is among the background's labels
            return {"loss": F.cross_entropy(scores.background, background)}
        longest = int(lengths.max())
        log_odds = needle_log_odds(scores.edges, longest)
        sizes = torch.arange(longest, 0, -1, device=features.device)
        allowed = ((lengths[:, :1] <= sizes) & (sizes <= lengths[:, 1:]))[:, None].double()
        counts = sample.bincount(minlength=len(features))
        with torch.no_grad():  # a count gets no credit for having more layouts
            layouts = _log_totals(allowed.expand_as(log_odds), int(counts.max()) + 1).clamp(min=0)
        evidence = _log_totals(log_odds.double().exp() * allowed, int(counts.max()) + 1) - layouts
        truth = log_odds[sample, stop, longest - (stop - start)].sum() - layouts.gather(1, counts[:, None]).sum()
        finding = (evidence.logsumexp(dim=1).sum() - truth) / len(features)
        sums = F.pad(scores.needle.cumsum(dim=2), (1, 0))
        named = (sums[sample, :, stop] - sums[sample, :, start]) / (stop - start)[:, None]
        naming = F.cross_entropy(named, activity, label_smoothing=0.02)
        if self.namer and crops is not None and len(crops) > 1:  # the norms need two
            naming = naming + F.cross_entropy(self.namer([*crops]), activity, label_smoothing=0.02)
        return {"loss": 0.15 * finding.float() + naming + 0.5 * F.cross_entropy(scores.background, background)}


class Namer(nn.Module):
    """Names a needle from its raw rows. It errs elsewhere than the U-Net does, so the two together do best."""

    def __init__(self, activities: int, width: int, channels: int) -> None:
        super().__init__()
        self.layers, widths = nn.Sequential(), [2 * channels, width // 2, *[width] * 4]
        for inputs, outputs, size, stride in zip(widths, widths[1:], (9, 5, 5, 5, 3), (4, 2, 2, 2, 1), strict=False):
            self.layers.extend(
                [nn.Conv1d(inputs, outputs, size, stride, size // 2), nn.BatchNorm1d(outputs), nn.GELU()]
            )
        self.head = nn.Linear(width, activities)

    def forward(self, needles: list[Tensor]) -> Tensor:
        """Each is (rows, channels). Insertion has shifted its level, which therefore says nothing."""
        rows = pad_sequence([needle - needle.mean(dim=0) for needle in needles], True).mT
        steps = rows.diff(prepend=rows[..., :1])
        states = self.layers(torch.cat([rows / 0.1, steps / 0.02], dim=1).asinh() / 2)
        ends = torch.tensor([len(needle) / rows.shape[2] for needle in needles], device=rows.device)
        inside = (torch.arange(states.shape[2], device=rows.device) < ends[:, None] * states.shape[2])[:, None]
        return self.head((states * inside).sum(dim=2) / inside.sum(dim=2))


def needle_log_odds(edges: Tensor, longest: int) -> Tensor:
    """(..., frames + 1, longest): for a needle that stops at each edge, and has each length from `longest` to 1."""
    starts, inside, ends = edges.unbind(dim=-2)
    so_far = F.pad(inside.cumsum(dim=-1), (1, 0)) / 2
    opening = F.pad(2 * starts - so_far[..., :-1], (longest, 0), value=-1e4).unfold(-1, longest, 1)
    return _SUREST * torch.tanh((opening + (so_far + F.pad(2 * ends, (1, 0)))[..., None]) / _SUREST)


def _log_totals(odds: Tensor, most: int) -> Tensor:
    """For 0 to `most` needles, the sum over all their layouts of the product of their odds."""
    done = odds.new_ones(odds.shape[:2])  # the share of layouts that are over by each edge
    totals = [odds.new_zeros(len(odds))]
    for _ in range(most):
        done = (F.pad(done[:, :-1], (odds.shape[2], 0)).unfold(1, odds.shape[2], 1) * odds).sum(dim=2).cumsum(dim=1)
        total = done[:, -1:].clamp(min=1e-100)
        done = done / total
        totals.append(totals[-1] + total[:, 0].log())
    return torch.stack(totals, dim=1)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.GroupNorm(1, width),
            nn.Conv1d(width, width, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(width, width, 3, padding=1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)
