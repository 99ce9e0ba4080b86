"""From rows on a clock of their own to blocks at one rate."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from tsh.data.ingest import JUMP_PERIODS, Block

_CHUNK = 1 << 17
_BURST = 256  # the most rows that arrive together
_LONGEST_STALL_US = 3e6
_TOLERANCE = 0.03  # rows this near the rate are kept as they are, which keeps a sensor's grid


def row_type(channels: int) -> np.dtype:
    return np.dtype([("clock", "<i8"), ("xyz", "<f4", (channels,)), ("label", "<i2")])


def regular_blocks(
    path: Path, row: np.dtype, codes: np.ndarray, rate: float, recorded_rate: float | None
) -> Iterator[Block]:
    """`path` holds one person's rows. `recorded_rate` replaces their clock, but for its gaps."""
    last_stamp, next_time = None, 0.0
    for rows in _bouts(path, row):
        stamps = rows["clock"]
        steps = np.diff(stamps, prepend=stamps[0] + 1 if last_stamp is None else last_stamp)
        forward, last_stamp = steps[1:][steps[1:] > 0], stamps[-1]
        tick = np.median(forward) if len(forward) > 2 else 1e6 / (min(1, recorded_rate) if recorded_rate else rate)
        longest = 1.5 * tick + 1e6 / recorded_rate if recorded_rate else JUMP_PERIODS * max(tick, 1e6 / rate)
        jumps = (steps < 0) | (steps > longest)
        for start, stop in pairwise(np.unique([0, *np.flatnonzero(jumps), len(rows)])):
            clock, step = stamps[start:stop], tick
            if recorded_rate:
                step = 1e6 / recorded_rate
                times = (clock[0] if jumps[start] else next_time) + step * np.arange(len(clock))
                clock, next_time = np.rint(times).astype(np.int64), times[-1] + step
            clock, xyz = _at_rate(clock, rows["xyz"][start:stop], step, rate)
            yield Block(clock, xyz, np.full(len(clock), codes[rows["label"][0]]))


def typical_rate(steps: np.ndarray) -> float:
    """From steps in microseconds. Their median alone is misled by a clock that is rounded to milliseconds."""
    middle = np.median(steps)
    return 1e6 / np.mean(steps[steps < 1.9 * middle])


def without_bursts(clock: np.ndarray) -> np.ndarray:
    """Phones stamp samples on arrival, so the clock stalls and then catches up. Gives the times they were taken at."""
    steps = np.diff(clock)
    pieces = np.split(clock, 1 + np.flatnonzero((steps < 0) | (steps > _LONGEST_STALL_US)))
    return np.concatenate([_evened(piece) if len(piece) > 32 else piece for piece in pieces])


def _evened(clock: np.ndarray) -> np.ndarray:
    from scipy.ndimage import minimum_filter1d

    steps, index = np.diff(clock), np.arange(len(clock))
    if steps.max() <= JUMP_PERIODS * steps.min() or not (usual := np.median(steps)):  # steady, or coarse
        return clock
    on_time = _least_late(index, clock - steps.mean() * index)
    period = np.median(np.diff(clock[on_time]) / np.diff(on_time)) if len(on_time) > 1 else steps.mean()
    lag = clock - clock[0] - period * index
    never_made_up = minimum_filter1d(lag, _BURST, mode="nearest", origin=-_BURST // 2)[1:] - lag[:-1]
    stalls = steps > JUMP_PERIODS * min(period, 1e6 / typical_rate(steps[steps > 0]))
    gaps = stalls & (never_made_up > np.maximum(1.5 * period, steps / 3))
    made_up = stalls & ~gaps & (never_made_up > -steps)  # to gain more than was lost is a change of rate
    # Where nearly every step is short, only one of under 2 ms is a burst and not the sensor's own pace.
    hurried = steps < max(0.6 * min(usual, period), min(period / 3, 2000))
    if not (made_up[:-1] & hurried[1:]).any():
        return clock
    for rows in np.split(index, 1 + np.flatnonzero(gaps)):
        on_time = _least_late(rows, lag)
        lag[rows] = np.interp(rows, on_time, lag[on_time])
    return clock[0] + np.rint(lag + period * index).astype(np.int64)


def _least_late(rows: np.ndarray, lag: np.ndarray) -> list[int]:
    return [part[lag[part].argmin()] for part in np.array_split(rows, max(1, len(rows) // _BURST))]


def _bouts(path: Path, row: np.dtype) -> Iterator[np.ndarray]:
    with path.open("rb") as stream:
        while len(rows := np.fromfile(stream, row, _CHUNK)):
            yield from np.split(rows, 1 + np.flatnonzero(np.diff(rows["label"])))


def _at_rate(clock: np.ndarray, xyz: np.ndarray, step: float, rate: float) -> tuple[np.ndarray, np.ndarray]:
    from scipy.signal import butter, sosfiltfilt

    wanted = (clock[-1] - clock[0] + step) * rate / 1e6
    if abs(len(clock) - wanted) <= _TOLERANCE * len(clock) + 1:
        return clock, xyz
    if len(clock) > wanted:  # what the new rate cannot hold would come back as a slower rhythm
        low_pass = butter(8, 0.9 * wanted / len(clock), output="sos")
        xyz = sosfiltfilt(
            low_pass, xyz, axis=0, padtype="constant", padlen=min(len(xyz) - 1, round(10 * len(clock) / wanted))
        )
    times = np.arange(max(1, round(wanted))) * 1e6 / rate
    resampled = np.stack([np.interp(times, clock - clock[0], axis) for axis in xyz.T], axis=1)
    return clock[0] + np.rint(times).astype(np.int64), resampled
