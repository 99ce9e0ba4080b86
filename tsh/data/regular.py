"""From rows on a clock of their own to blocks at one rate."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from tsh.data.ingest import JUMP_PERIODS, Block

CHUNK = 1 << 17  # rows at once. A bout is resampled in these pieces, so a cohort's hash depends on it
_TOLERANCE = 0.03  # rows this near the rate are kept as they are, which keeps a sensor's grid


def row_type(channels: int) -> np.dtype:
    return np.dtype([("clock", "<i8"), ("xyz", "<f4", (channels,)), ("label", "<i2")])


def regular_blocks(
    chunks: Iterable[np.ndarray], codes: np.ndarray, rate: float, recorded_rate: float | None = None
) -> Iterator[Block]:
    """`chunks` hold one person's rows. `recorded_rate` replaces their clock, but for its gaps."""
    last_stamp, next_time = None, 0.0
    for rows in (bout for chunk in chunks for bout in np.split(chunk, 1 + np.flatnonzero(np.diff(chunk["label"])))):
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
