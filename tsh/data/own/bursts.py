"""Evens out a clock that stalls and then catches up."""

import numpy as np

from tsh.data.ingest import JUMP_PERIODS
from tsh.data.regular import typical_rate

_BURST = 256  # the most rows that arrive together
_LONGEST_STALL_US = 3e6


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
