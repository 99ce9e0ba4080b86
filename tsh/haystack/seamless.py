"""An insertion that is harder to detect than the paper's: choose a crop that fits, and bend it to meet both ends."""

from collections.abc import Sequence
from random import Random

import numpy as np

from tsh.data.sensor import WRIST
from tsh.haystack.pool import Pool
from tsh.haystack.timeline import Span, cut

CANDIDATES = 32  # more fit better, and make the needle less typical of its activity
FLANK = 8  # samples compared on each side
_BEFORE = np.arange(-FLANK, 1)
_NEARNESS = 0.7 ** np.maximum(np.abs(np.arange(-FLANK, FLANK + 1)) - 1, 0)  # the weight of each step


def fitting_crop(
    rng: Random, pool: Pool, activity: str, place: Span, background: Sequence[Span], stranger_to: str | None = None
) -> list[Span]:
    """Of several crops, the one whose own surroundings are most like those of its place in the background."""
    signal, (start, stop) = pool.cohort.signal, place
    flanks = np.concatenate([_BEFORE, stop - start - 1 - _BEFORE[::-1]])
    # A few samples say little of their activity, and the best fit among many would say less.
    firsts = pool.crop_starts(rng, activity, stop - start, FLANK, min(CANDIDATES, stop - start), stranger_to)
    if not len(firsts):
        return pool.crop(rng, activity, stop - start)
    misfit = signal.take(firsts[:, None] + flanks, axis=0) - signal[cut(background, start + flanks)]
    # Levels will be aligned, so only steps count. The one across the needle is spread over its length.
    steps = np.square(misfit[:, 1:] - misfit[:, :-1], dtype=float) @ np.ones(signal.shape[1])
    steps[:, FLANK] /= stop - start
    # Rounded, so that a tie falls the same way on every machine.
    size = 1 if pool.cohort._sensor == WRIST else steps.mean() or 1
    first = int(firsts[np.rint(steps @ _NEARNESS * 1e6 / size).argmin()])
    return [(first, first + stop - start)]
