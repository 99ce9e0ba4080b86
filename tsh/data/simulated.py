"""A simulated cohort with Capture-24's shape. It exercises the pipeline; it is not human movement."""

from collections.abc import Iterator
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from tsh._errors import InputError, check_whole
from tsh._files import digest
from tsh.data.capture24 import ACTIVITIES, REGIMES
from tsh.data.ingest import Block, Recording, Source

_VERSION = 1  # raise it when the signals change, so that caches are rebuilt
_EVENING_US = int(np.datetime64("2016-11-13T20:00", "us").astype(np.int64))
_UNLABELLED_SHARE = 0.3  # Capture-24: 0.34
_ADJACENT_SHARE = 0.1  # of bouts that the next one follows at once
_BLOCK_ROWS = 1 << 18


class _Motion(NamedTuple):
    share: float  # of labelled time
    bouts: int  # in eight hours
    gravity: tuple[float, float, float]
    hertz: float
    swing: tuple[float, float, float]  # g
    noise: float  # g


_MOTIONS = {
    "sleep": _Motion(0.38, 1, (0.1, 0.2, 0.97), 0.25, (0.002, 0.002, 0.004), 0.003),
    "sitting": _Motion(0.24, 4, (0.5, -0.3, 0.8), 0.7, (0.02, 0.01, 0.01), 0.01),
    "standing": _Motion(0.04, 2, (-0.1, -0.95, 0.2), 1.1, (0.02, 0.05, 0.02), 0.02),
    "vehicle": _Motion(0.05, 1, (0.6, 0.3, 0.7), 7.0, (0.03, 0.03, 0.09), 0.04),
    "walking": _Motion(0.07, 3, (-0.2, -0.95, 0.1), 1.8, (0.2, 0.4, 0.1), 0.05),
    "household-chores": _Motion(0.07, 2, (0.4, -0.6, 0.6), 1.2, (0.25, 0.1, 0.2), 0.09),
    "mixed-activity": _Motion(0.05, 1, (0.2, -0.7, 0.5), 0.8, (0.15, 0.15, 0.15), 0.15),
    "manual-work": _Motion(0.04, 1, (0.5, -0.7, -0.3), 3.2, (0.5, 0.15, 0.2), 0.12),
    "bicycling": _Motion(0.03, 1, (0.7, -0.4, 0.5), 5.0, (0.08, 0.1, 0.3), 0.2),
    "sports": _Motion(0.03, 1, (0.3, -0.9, 0.0), 2.7, (0.7, 1.0, 0.4), 0.25),
}
_UNLABELLED = _Motion(0, 0, (0.3, -0.5, 0.6), 1.0, (0.06, 0.06, 0.06), 0.03)


def source(participants: int = 24, hours: float = 8, rate: float = 100, seed: int = 0) -> Source:
    participants = check_whole("participants", participants, 1, 1000)
    seed = check_whole("seed", seed, 0, 2**63)
    for name, value, least, most in ("hours", hours, 0.01, 168), ("rate", rate, 1, 1000):
        if not isinstance(value, Real) or not least <= float(value) <= most:
            raise InputError(f"{name} must be a number from {least} to {most}, not {value!r}.")
    hours, rate = float(hours), float(rate)
    recordings = [
        Recording(f"S{person + 1:03}", partial(_blocks, [seed, person], hours, rate)) for person in range(participants)
    ]
    content = digest(_VERSION, participants, hours, rate, seed)
    size = participants * hours * 3600 * rate * 12
    return Source("simulated", content, rate, ACTIVITIES, REGIMES, recordings, size=size)


def _schedule(rng: np.random.Generator, hours: float) -> list[tuple[str | None, float]]:
    """Sleep, then everything else in random order: (activity, share of the recording)."""
    bouts = []
    for activity, motion in _MOTIONS.items():
        count = 1 if activity == "sleep" else max(1, round(motion.bouts * hours / 8))
        bouts += [(activity, motion.share / count * rng.lognormal(0, 0.25)) for _ in range(count)]
    bouts[1:] = [bouts[i] for i in 1 + rng.permutation(len(bouts) - 1)]
    gaps = rng.gamma(2, size=len(bouts)) * (rng.random(len(bouts)) > _ADJACENT_SHARE)
    labelled = sum(share for _, share in bouts)
    schedule: list[tuple[str | None, float]] = []
    for (activity, share), gap in zip(bouts, gaps / gaps.sum(), strict=True):
        schedule += [(activity, share / labelled * (1 - _UNLABELLED_SHARE)), (None, gap * _UNLABELLED_SHARE)]
    return schedule


def _blocks(seed: list[int], hours: float, rate: float) -> Iterator[Block]:
    rng = np.random.default_rng(seed)
    tilt, vigour, pace = rng.normal(0, 0.15, 3), rng.lognormal(0, 0.15), rng.lognormal(0, 0.06)
    clock_us = _EVENING_US + int(rng.integers(8 * 3600)) * 10**6
    row = 0
    for activity, share in _schedule(rng, hours):
        motion = _MOTIONS[activity] if activity else _UNLABELLED
        gravity = motion.gravity + tilt + rng.normal(0, 0.1, 3)
        gravity /= np.linalg.norm(gravity)
        phases = rng.uniform(0, 2 * np.pi, 3)
        stop = row + round(share * hours * 3600 * rate)
        for start in range(row, stop, _BLOCK_ROWS):
            seconds = np.arange(start, min(start + _BLOCK_ROWS, stop)) / rate
            # Rhythm and effort drift, so that no two crops of a bout are alike.
            angle = 2 * np.pi * (motion.hertz * pace * seconds % 1) + 2 * np.sin(seconds / 7)
            effort = (vigour * (1 + 0.25 * np.sin(seconds / 11))).astype(np.float32)
            xyz = rng.standard_normal((3, len(seconds)), dtype=np.float32) * np.float32(motion.noise)
            for axis in range(3):
                xyz[axis] += motion.swing[axis] * np.sin((angle + phases[axis]).astype(np.float32))
            xyz = xyz * effort + gravity.astype(np.float32)[:, None]
            labels = np.full(len(seconds), ACTIVITIES.index(activity) if activity else -1, dtype=np.int16)
            yield Block(clock_us + np.rint(seconds * 1e6).astype(np.int64), xyz.T, labels)
        row = stop
