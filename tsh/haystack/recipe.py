"""A recipe says which rows of a cohort go where; `build_signal` follows it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsh.data.cohort import Cohort
from tsh.data.sensor import scaled
from tsh.haystack.timeline import Segment, Span, labels_of, overlay, run_at

INSERTION_VERSION = 1  # of the arithmetic below: a saved recipe must always give the same signal
_WIDEST_RAMP = 50
_MEAN_WINDOW = 500
_FOLD = 256


class Recipe(NamedTuple):
    background: Sequence[Span]  # row spans, laid end to end
    needles: Sequence[tuple[int, Sequence[Span]]]  # (position in the window, row spans), in time order
    method: str = "paper"  # a key of INSERTIONS, or natural

    @property
    def pieces(self) -> list[Span]:
        return [*self.background, *(piece for _, pieces in self.needles for piece in pieces)]

    @property
    def stitched(self) -> bool:
        return len(self.pieces) > 1 + len(self.needles)

    @property
    def repeated(self) -> float:
        """The share of the rows drawn from the cohort that were drawn more than once, not counting the first."""
        pieces = sorted(self.pieces)
        reach = twice = 0
        for start, stop in pieces:
            if start < reach:
                twice += min(stop, reach) - start
            reach = max(reach, stop)
        return twice / length_of(pieces)


def length_of(pieces: Sequence[Span]) -> int:
    return sum(stop - start for start, stop in pieces)


def build_timeline(cohort: Cohort, recipe: Recipe) -> list[Segment]:
    needles = [
        Segment(run_at(cohort, pieces[0][0]).activity, position, position + length_of(pieces), True)
        for position, pieces in recipe.needles
    ]
    return overlay(labels_of(cohort, recipe.background), needles)


def build_signal(cohort: Cohort, recipe: Recipe) -> np.ndarray:
    signal = join(cohort, recipe.background)
    for position, pieces in recipe.needles:
        needle = cohort.signal[slice(*pieces[0])] if len(pieces) == 1 else join(cohort, pieces)
        INSERTIONS[recipe.method](signal, needle, position, cohort.grid)
    return scaled(signal, cohort._scaling)


def join(cohort: Cohort, pieces: Sequence[Span]) -> np.ndarray:
    """A copy of the pieces. At a seam the earlier one runs on as its mirror image, and fades out."""
    signal = np.concatenate([cohort.signal[start:stop] for start, stop in pieces])
    seam = 0
    for (start, stop), (next_start, next_stop) in zip(pieces, pieces[1:], strict=False):
        seam += stop - start
        if width := ramp_width(min(stop - start, next_stop - next_start)):
            after = signal[seam : seam + width]
            after[:] = _blend(signal[seam - width : seam][::-1], after, ramp(width), cohort.grid)
    return signal


def insert(signal: np.ndarray, needle: np.ndarray, position: int, grid: float | None) -> None:
    """Overwrite `signal` with the needle: equation 1 of the paper, then cosine ramps inside both ends."""
    place = signal[position : position + len(needle)]
    width = ramp_width(len(needle))
    head, tail = slice(0, width), slice(len(needle) - width, None)
    shift = mean_shift(signal, needle, position)
    first = _blend(place[head], needle[head] + shift, ramp(width), grid)
    last = _blend(place[tail], needle[tail] + shift, ramp(width)[::-1], grid)
    # The needle is on the grid already, so rounding the shift rounds the sum.
    _add_shift(needle, _snap(shift, grid), place)
    place[head], place[tail] = first, last


def insert_seamlessly(signal: np.ndarray, needle: np.ndarray, position: int, grid: float | None) -> None:
    """Equation 1, then an offset that fades from each end. No two signals are averaged, so none loses variance."""
    place, width = signal[position : position + len(needle)], min(_WIDEST_RAMP, len(needle))
    shift = _snap(mean_shift(signal, needle, position), grid)
    first, last = place[0] - needle[0] - shift, place[-1] - needle[-1] - shift
    fade = np.linspace(1, 0, width, dtype=np.float32)[:, None]
    _add_shift(needle, shift, place)
    place[:width] += fade * first
    place[-width:] += (1 - fade) * last
    for end in place[:width], place[-width:]:
        end[:] = _snap(end, grid)


INSERTIONS = {"paper": insert, "seamless": insert_seamlessly}


def mean_shift(signal: np.ndarray, needle: np.ndarray, position: int) -> np.ndarray:
    """Per axis: the mean of the signal around the needle's start, less the needle's own."""
    target = signal[max(0, position - _MEAN_WINDOW // 2) : position + _MEAN_WINDOW // 2]
    return (_mean(target) - _mean(needle)).astype(np.float32)


def ramp_width(length: int) -> int:
    return min(_WIDEST_RAMP, length // 4)


@lru_cache
def ramp(width: int) -> np.ndarray:
    """The needle's weight, from 0 to 1 inclusive, as a column."""
    return ((1 - np.cos(np.linspace(0, np.pi, width))) / 2).astype(np.float32)[:, None]


def _blend(old: np.ndarray, new: np.ndarray, weight: np.ndarray, grid: float | None) -> np.ndarray:
    return _snap(old + weight * (new - old), grid)


def _snap(values: np.ndarray, grid: float | None) -> np.ndarray:
    # Adding zero turns -0.0, which no sensor writes, into 0.0.
    return np.rint(values / grid) * grid + 0.0 if grid else values


def _add_shift(needle: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    folded = len(needle) // _FOLD * _FOLD
    np.add(_fold(needle[:folded]), np.tile(shift, _FOLD), out=_fold(out[:folded]))
    np.add(needle[folded:], shift, out=out[folded:])


def _fold(rows: np.ndarray) -> np.ndarray:
    """A view with long rows: numpy is many times slower on rows of three."""
    return rows.reshape(-1, rows.shape[1] * _FOLD)


def _mean(rows: np.ndarray) -> np.ndarray:
    folded = len(rows) // _FOLD * _FOLD
    partial_sums = np.concatenate([_fold(rows[:folded]).sum(axis=0).reshape(_FOLD, -1), rows[folded:]])
    return partial_sums.sum(axis=0, dtype=np.float64) / len(rows)
