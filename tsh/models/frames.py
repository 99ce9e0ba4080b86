"""How a window is cut into frames, and the statistics that describe a frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.fft import rfft

_SUBFRAMES = 4
_SPECTRUM_SECONDS = 2.56
_BAND_EDGES_HZ = np.r_[(np.arange(17) + 0.5) / _SPECTRUM_SECONDS, 9, 15, 1000]  # fine enough to tell cadences apart
_LOG_SECONDS = np.log([2, 10, 50, 250, 1250, 6250])
_TREMOR = 0.02  # g; steps are also capped at this, so that one fidget does not hide how still the rest is


def feature_count(channels: int) -> int:
    """34 of each channel and of their norm, 3 of each channel with the next, and those of the window's length."""
    return 34 * (channels + 1) + 3 * channels + len(_LOG_SECONDS)


@dataclass(frozen=True)
class Framing:
    """A window is cut into tiles, and each of those into `frames` equal parts.

    Without `tile_seconds` the whole window is one tile, which resolves needles that are a share of it at any length.
    """

    frames: int
    rate: float
    tile_seconds: float | None
    points: int  # at which a frame is measured, at most; more cost time and add little

    def tile(self, n: int) -> int:
        """Its rows, in a window of `n`."""
        return max(1, round(self.tile_seconds * self.rate)) if self.tile_seconds else n

    def tiles(self, signal: np.ndarray) -> np.ndarray:
        """(tiles, rows, channels). The last is filled out with the last row."""
        tile = self.tile(len(signal))
        if missing := -len(signal) % tile:
            signal = np.pad(signal, ((0, missing), (0, 0)), "edge")
        return signal.reshape(-1, tile, signal.shape[1])

    def to_frames(self, rows: float, n: int) -> int:
        return round(rows * self.frames / self.tile(n))

    def to_rows(self, edges: np.ndarray, n: int) -> np.ndarray:
        return np.rint(edges * self.tile(n) / self.frames).astype(int).clip(0, n)

    def patches(self, tile: np.ndarray, size: int) -> np.ndarray:
        """(frames, size, channels): raw rows from the middle of each frame."""
        return tile.take(_spread(len(tile), self.frames)[:, None] + np.arange(size) - size // 2, axis=0, mode="clip")

    def features(self, tile: np.ndarray, turn: np.ndarray | None = None) -> np.ndarray:
        """(features, frames), of a tile rotated by `turn`. All but the first few ignore a shift of level."""
        n, rate, frames = len(tile), self.rate, self.frames
        turn = np.eye(tile.shape[1], dtype=np.float32) if turn is None else turn

        measured = _spread(n, min(n, self.points * frames))
        # Of a long tile few rows are measured, and of a short one each several times.
        whole = _with_norm(turn @ tile.T) if n < 8 * len(measured) else None

        def channels(rows: np.ndarray) -> np.ndarray:
            if whole is not None:
                return whole.take(rows, axis=1, mode="clip")
            return _with_norm(turn @ tile.take(rows.ravel(), axis=0, mode="clip").T).reshape(-1, *rows.shape)

        beside = cache(lambda offset: channels(measured + offset))
        fine = _pool(beside(0), _SUBFRAMES * frames)
        level = _pool(beside(0), frames)
        steps = np.diff(fine, prepend=fine[:, :1]).reshape(-1, frames, _SUBFRAMES).transpose(0, 2, 1)
        length = np.exp(-(((np.log(n / rate) - _LOG_SECONDS) / 1.6) ** 2))
        width, stride = max(4, round(_SPECTRUM_SECONDS * rate)), max(1, round(rate / 50))
        middles = _spread(n, min(frames, 1 + 4 * n // width))
        windows = channels(middles[:, None] + np.arange(0, width, stride) - width // 2)
        parts = [
            level,
            np.arcsinh((level - np.median(level, axis=1, keepdims=True)) / 0.02) / 3,
            np.arcsinh(steps.reshape(-1, frames) / 0.01) / 2,
            np.broadcast_to(length[:, None], (len(length), frames)),
            *_movement(beside, rate, frames),
            _spectrum(windows, rate / stride, frames),
        ]
        return np.concatenate(parts, dtype=np.float32)


def _with_norm(axes: np.ndarray) -> np.ndarray:
    return np.vstack([axes, np.sqrt(np.einsum("ct,ct->t", axes, axes))])


def _movement(beside: Callable[[int], np.ndarray], rate: float, frames: int) -> list[np.ndarray]:
    """At several time scales: how large the changes are, how lopsided, and how the axes move together."""
    near, far = (max(1, round(seconds * rate)) for seconds in (0.02, 0.08))
    step, quick, slow = beside(0) - beside(-1), beside(near) - beside(-near), beside(far) - beside(-far)
    bend, peaks = (beside(lag) + beside(-lag) - 2 * beside(0) for lag in (1, far))
    parts = [np.log(_pool(np.abs(change), frames) + 0.003) / 2 + 1.5 for change in (step, bend)]
    parts += [_pool(np.minimum(np.abs(change), _TREMOR), frames) * (3 / _TREMOR) - 1.5 for change in (step, slow)]
    changes = quick, slow, peaks
    sizes = [np.sqrt(_pool(change * change, frames) + 1e-5) for change in changes]
    parts += [_pool(change * np.abs(change), frames) / size**2 for change, size in zip(changes, sizes, strict=True)]
    parts += [np.log(size) / 2 + 1.5 for size in sizes[:2]]
    following = np.roll(np.arange(len(step) - 1), -1)
    for one, other in (0, 0), (1, 1), (1, 2):
        together = _pool(changes[one][:-1] * changes[other][following], frames)
        parts.append(together / (sizes[one][:-1] * sizes[other][following]))
    return parts


def _spectrum(windows: np.ndarray, rate: float, frames: int) -> np.ndarray:
    waves, bands = _analysis(windows.shape[2], rate)
    power = np.square(windows @ waves) @ bands
    return _pool(np.log(power + 1e-7).transpose(0, 2, 1).reshape(-1, windows.shape[1]), frames) / 4 + 2.5


@lru_cache
def _analysis(width: int, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Centring, tapering and the Fourier transform as one matrix, which is faster; and the band of each column."""
    waves = rfft((np.eye(width) - 1 / width) * np.hanning(width) * 2 / width)
    band_of = np.searchsorted(_BAND_EDGES_HZ, np.fft.rfftfreq(width, 1 / rate)) - 1
    bands = np.equal.outer(band_of, np.arange(len(_BAND_EDGES_HZ) - 1))
    return np.hstack([waves.real, waves.imag], dtype=np.float32), np.vstack([bands, bands], dtype=np.float32)


def _spread(n: int, count: int) -> np.ndarray:
    """The middles of `count` equal parts of `n` samples."""
    return (2 * np.arange(count) + 1) * n // (2 * count)


def _pool(rows: np.ndarray, count: int) -> np.ndarray:
    """The means of `count` equal parts of each row. A row that is too short repeats its values."""
    n = rows.shape[1]
    if n <= count:
        return rows if n == count else rows.take(_spread(n, count), axis=1)
    if n % count == 0:
        return (rows.reshape(-1, n // count) @ np.full(n // count, count / n, np.float32)).reshape(-1, count)
    edges = np.arange(count + 1) * n // count
    return np.add.reduceat(rows, edges[:-1], axis=1) / np.diff(edges).astype(np.float32)
