"""Draws layouts of needles in proportion to their odds, by dynamic programming over frames."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import ceil, floor

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Script = tuple[str, ...]  # a role for each needle, in time order


class Layouts:
    """`odds[role][stop, j]` is for a needle that stops at that edge and has `longest - j` frames.

    A needle in one of the roles `followed` has the next within `near` frames.
    """

    def __init__(self, odds: Mapping[str, np.ndarray], followed: Sequence[str] = (), near: Sequence[int] = ()) -> None:
        self._odds, self._followed, self._near = odds, followed, near
        self._edges, self._longest = next(iter(odds.values())).shape
        self._known: dict[Script, tuple[np.ndarray, np.ndarray, float]] = {}

    def log_total(self, script: Script) -> float:
        """The summed odds of all the layouts of a script."""
        return self._forward(script)[2] if script else 0.0

    def pairs(self, script: Script) -> int:
        """How many needles have no place of their own, but follow another closely."""
        return sum(role in self._followed for role in script[:-1])

    def draw(self, script: Script, count: int, rng: np.random.Generator | None) -> np.ndarray:
        """(count, needles, 2): first frames and stops. Without `rng`, each choice is the likeliest."""
        spans, edges = np.zeros((count, len(script), 2), dtype=int), np.arange(self._edges)
        next_start = np.full((count, 1), self._edges - 1)
        for index in reversed(range(len(script))):
            role, gaps = script[index], next_start - edges
            close = role in self._followed and index + 1 < len(script)
            stop = pick(
                self._forward(script[: index + 1])[0] * (np.isin(gaps, self._near) if close else gaps >= 0), rng
            )
            start = stop - self._longest + pick(self._room(script[:index])[stop] * self._odds[role][stop], rng)
            spans[:, index], next_start = np.column_stack([start, stop]), start[:, None]
        return spans

    def _forward(self, script: Script) -> tuple[np.ndarray, np.ndarray, float]:
        """Where the last needle stops, the room that this leaves, and the log of the total."""
        if script not in self._known:
            stops = np.einsum("el,el->e", self._room(script[:-1]), self._odds[script[-1]])
            total = stops.sum()
            stops /= total or 1
            after = np.convolve(stops, np.bincount(self._near)) if script[-1] in self._followed else stops.cumsum()
            log_total = self.log_total(script[:-1]) + np.log(total) if total else -np.inf
            self._known[script] = stops, by_start_to_stop(after[: self._edges], self._longest), log_total
        return self._known[script]

    def _room(self, script: Script) -> np.ndarray:
        """Shaped like the odds: the weight of the script's layouts that let such a needle come next."""
        return self._forward(script)[1] if script else _open_room(self._edges, self._longest)


def by_start_to_stop(values: np.ndarray, longest: int) -> np.ndarray:
    """From a value at each edge, to that at the start of each needle; 0 where it would start too early."""
    padded = np.concatenate([np.zeros((*values.shape[:-1], longest)), values[..., :-1]], axis=-1)
    return sliding_window_view(padded, longest, axis=-1)


def best_layout(log_odds: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """The spans, of any number and without overlap, whose log odds have the greatest sum; and those log odds."""
    totals = np.zeros(longest + len(log_odds))  # the best by each edge, from `longest` before the first
    layouts: list[tuple] = [()] * len(totals)
    for stop in np.flatnonzero(log_odds.max(axis=1) > 0):
        options = totals[stop : stop + log_odds.shape[1]] + log_odds[stop]
        if options[best := options.argmax()] > totals[-1]:
            layout = *layouts[stop + best], (stop + best - longest, stop, log_odds[stop, best])
            totals[stop + longest :], layouts[stop + longest :] = options[best], [layout] * (len(log_odds) - stop)
    found = np.reshape(layouts[-1], (-1, 3))
    return found[:, :2].astype(int), found[:, 2]


def frame_range(shares: Sequence[float], frames: int) -> tuple[int, int]:
    """The least and the most frames that a needle of these shares can be rounded to."""
    return max(1, floor(shares[0] * frames)), max(1, ceil(shares[1] * frames))


def pick(weights: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """An index for each row."""
    if rng is None:
        return weights.argmax(axis=-1)
    sums = weights.cumsum(axis=-1)
    return (sums > rng.random((*sums.shape[:-1], 1)) * sums[..., -1:]).argmax(axis=-1)


@lru_cache
def _open_room(edges: int, longest: int) -> np.ndarray:
    return by_start_to_stop(np.ones(edges), longest)
