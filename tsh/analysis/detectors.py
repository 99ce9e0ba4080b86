"""Detectors of insertions. Each learns from windows whose needles are marked, and scores unseen windows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_WIDTHS = (1, 2, 4, 8, 16, 32, 64)
_PASSES, _BATCH, _CROP = 6, 32, 96


class Trial(NamedTuple):
    known: np.ndarray  # (windows, samples, 3)
    marks: np.ndarray  # (windows, samples): inside a needle
    unseen: np.ndarray
    grid: float | None
    seed: int


def flattened(trial: Trial) -> np.ndarray:
    """The paper's (appendix B.3): each feature is one sample at one position."""
    return _trees(trial, lambda windows: windows.reshape(len(windows), -1), n_estimators=100, max_depth=6)


def energy(trial: Trial) -> np.ndarray:
    def features(windows: np.ndarray) -> np.ndarray:
        return np.concatenate([_energy_features(part) for part in np.array_split(windows, -(-len(windows) // 100))])

    return _trees(trial, features, n_estimators=200, max_depth=5, learning_rate=0.08, colsample_bytree=0.3)


def off_grid(trial: Trial) -> np.ndarray:
    """The share of values that the sensor could not have written. It needs no training."""
    return np.mean(trial.unseen % trial.grid != 0, axis=(1, 2)) if trial.grid else np.zeros(len(trial.unseen))


def convolutional(trial: Trial) -> np.ndarray:
    """Learns which samples lie in a needle, which teaches faster than a label a window, and reports its surest."""
    import torch
    from torch import nn

    def inputs(windows: np.ndarray) -> torch.Tensor:
        steps = np.diff(windows, axis=1, prepend=windows[:, :1])
        size = np.abs(steps).mean(axis=(1, 2), keepdims=True) + 0.002
        level = (windows - windows.mean(axis=1, keepdims=True)) / size / 4
        gravity = (np.linalg.norm(windows, axis=2, keepdims=True) - 1) / size / 4
        parts = [
            steps / size,
            np.abs(steps) / size - 1,
            level,
            gravity,
            np.broadcast_to(np.log(size) + 4, gravity.shape),
        ]
        return torch.from_numpy(np.arcsinh(np.concatenate(parts, axis=2))).mT

    torch.manual_seed(trial.seed)
    known, marks = inputs(trial.known), torch.from_numpy(trial.marks).float()
    layers: list[nn.Module] = [nn.Conv1d(known.shape[1], 24, 5, padding="same")]
    for dilation in 1, 2, 4, 8, 16:
        layers += [nn.BatchNorm1d(24), nn.ReLU(), nn.Conv1d(24, 24, 3, padding="same", dilation=dilation)]
    network = nn.Sequential(*layers, nn.ReLU(), nn.Conv1d(24, 1, 1), nn.Flatten())
    steps, n = max(10, _PASSES * len(known) // _BATCH), marks.shape[1]
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    # Long windows are cropped near their needle, or anywhere if they have none.
    middles, width = torch.multinomial(marks + 1e-6, 1), min(n, _CROP)
    for rows in torch.randint(len(known), (steps, _BATCH)):
        crop = (middles[rows] - torch.randint(width, (_BATCH, 1))).clamp(0, n - width) + torch.arange(width)
        scores, inside = network(known.mT[rows[:, None], crop].mT), marks[rows[:, None], crop]
        loss = nn.functional.binary_cross_entropy_with_logits
        (10 * loss(scores, inside) + loss(scores.logsumexp(dim=1) - 4, inside.amax(dim=1))).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return torch.cat([network.eval()(part).logsumexp(dim=1) for part in inputs(trial.unseen).split(64)]).numpy()


DETECTORS = {"flattened": flattened, "grid": off_grid, "energy": energy, "convolutional": convolutional}


def _trees(trial: Trial, features: Callable[[np.ndarray], np.ndarray], **options: float) -> np.ndarray:
    from xgboost import XGBClassifier

    trees = XGBClassifier(random_state=trial.seed % 2**31, **options)
    trees.fit(features(trial.known), trial.marks.any(axis=1))
    return trees.predict_proba(features(trial.unseen))[:, 1]


def _energy_features(windows: np.ndarray) -> np.ndarray:
    """How far the loudest and the stillest stretch stand out, wherever they lie, at several widths and orders."""
    axes, features = np.ascontiguousarray(windows.transpose(2, 0, 1)), []
    changes = [np.diff(axes, order) for order in (1, 2, 3)]
    changes += [axes[..., 4:] - axes[..., :-4], axes - axes.mean(axis=2, keepdims=True)]
    changes += [np.linalg.norm(axes, axis=0, keepdims=True) - 1]
    for change in changes:
        sums = np.pad(np.square(change).sum(axis=0), ((0, 0), (1, 0))).cumsum(axis=1, dtype=float)
        for width in (width for width in _WIDTHS if width < sums.shape[1]):
            power = np.log((sums[:, width:] - sums[:, :-width]) / width + 1e-5)
            typical, loudest = power.mean(axis=1), power.max(axis=1)
            features += [typical, loudest - typical, typical - power.min(axis=1), power.std(axis=1)]
            if width < power.shape[1]:
                features.append(np.abs(power[:, width:] - power[:, :-width]).max(axis=1))
    return np.stack(features, axis=1)
