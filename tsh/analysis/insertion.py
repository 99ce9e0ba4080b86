"""Can an insertion be detected (appendix B.3)?"""

from collections.abc import Iterator
from random import Random

import numpy as np
import pandas as pd

from tsh._files import progress
from tsh._process import in_own_process
from tsh.analysis.detectors import DETECTORS, Trial
from tsh.data.cohort import Cohort
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Pool, Redraw
from tsh.haystack.recipe import INSERTIONS, Recipe, build_signal, insert, join, length_of
from tsh.haystack.seamless import fitting_crop
from tsh.haystack.timeline import run_at

_NEEDLE = Difficulty(duration=(0.02, 0.08))
_ATTEMPTS = 200
_RESAMPLES = 1000
_B3_WINDOWS, _B3_SECONDS = 500, 3  # the paper's detector is tested on so many windows, of at most this length
# Positive controls, at the shortest length: insertions that these detectors must find.
CONTROLS = {"pasted": ("energy", "convolutional"), "unrounded": ("grid",)}
_TRIAL = ["method", "detector", "context_seconds", "status"]


def draw_recipes(
    cohort: Cohort, split: str, seconds: float, count: int, seed: int, method: str = "paper"
) -> list[Recipe]:
    """Pure backgrounds; every second one has a needle of the same activity from another participant."""
    recipes = [_with_own_activity(draw, method) for draw in draws(cohort, split, seconds, count, seed)]
    # Both classes are drawn alike, so that only the needle tells them apart.
    return [recipe if index % 2 else recipe._replace(needles=[]) for index, recipe in enumerate(recipes)]


def auc_with_interval(labels: np.ndarray, scores: np.ndarray, seed: int) -> dict[str, float]:
    """AUC, and its 95% interval from resampling each class."""
    rng, without, within = np.random.default_rng(seed), scores[labels == 0], scores[labels == 1]

    def auc(negatives: np.ndarray, positives: np.ndarray) -> float:
        below = [np.sort(negatives).searchsorted(positives, side) for side in ("left", "right")]  # a tie counts half
        return float(np.mean(below) / len(negatives))

    draws = [auc(rng.choice(without, len(without)), rng.choice(within, len(within))) for _ in range(_RESAMPLES)]
    low, high = np.quantile(draws, [0.025, 0.975])
    return {"auc": auc(without, within), "ci_low": low, "ci_high": high}


def detector_scores(
    cohort: Cohort, contexts: list[float], train: int, test: int, seed: int, split: str = "test"
) -> pd.DataFrame:
    """The score of each window, for each method, detector and length. Every detector is trained anew."""
    plan = [(method, s, list(DETECTORS)) for method in INSERTIONS for s in contexts]
    plan += [(control, min(contexts), list(names)) for control, names in CONTROLS.items()]
    rows: list[tuple] = []
    for method, seconds, names in progress(plan, desc="Training detectors"):
        names = [n for n in names if (n != "flattened" or seconds <= _B3_SECONDS) and (n != "grid" or cohort.grid)]
        try:
            known, marks = _windows(cohort, "train", seconds, train, seed, method)
            unseen, hidden = _windows(cohort, split, seconds, test, seed, method)
        except Redraw as reason:
            rows += [(method, name, seconds, f"infeasible: {reason}", False, np.nan) for name in names]
            continue
        for name in names:
            trial = Trial(known, marks, unseen[:_B3_WINDOWS] if name == "flattened" else unseen, cohort.grid, seed)
            scores = in_own_process(DETECTORS[name], trial) if name == "convolutional" else DETECTORS[name](trial)
            pairs = zip(hidden.max(axis=1).tolist(), scores.tolist(), strict=False)
            rows += [(method, name, seconds, "ok", *pair) for pair in pairs]
    return pd.DataFrame(rows, columns=[*_TRIAL, "needle", "score"])


def detection(scores: pd.DataFrame, train: int) -> pd.DataFrame:
    rows = []
    for trial, own in scores.groupby(_TRIAL, sort=False):
        rows.append(dict(zip(_TRIAL, trial, strict=True)))
        if rows[-1]["status"] == "ok":
            rows[-1] |= auc_with_interval(own.needle.to_numpy(), own.score.to_numpy(), 0) | {
                "n_train": train,
                "n": len(own),
            }
    return pd.DataFrame(rows, columns=[*_TRIAL[:3], "auc", "ci_low", "ci_high", "n_train", "n", "status"])


def draws(cohort: Cohort, split: str, seconds: float, count: int, seed: int) -> Iterator[Draw]:
    """One for each window, with its own seed and without stitching."""
    pool, n = Pool(cohort, split, stitch=False), max(1, round(seconds * cohort.rate))
    return (Draw(Random(f"{seed}/insertion/{seconds!r}/{split}/{index}"), pool, n, _NEEDLE) for index in range(count))


def _with_own_activity(draw: Draw, method: str) -> Recipe:
    cohort = draw.pool.cohort
    for _ in range(_ATTEMPTS):
        (activity,) = draw.activities(1)
        (needle,) = draw.needles([activity])
        try:
            background = draw.pool.crop(draw.rng, activity, draw.n)
        except Redraw:
            continue
        host = run_at(cohort, background[0][0]).participant
        if method == "seamless":
            pieces = fitting_crop(draw.rng, draw.pool, activity, needle[1:3], background, stranger_to=host)
        else:
            pieces = draw.pool.crop(draw.rng, activity, needle.stop - needle.start)
        if run_at(cohort, pieces[0][0]).participant != host:
            return Recipe(background, [(needle.start, pieces)], method)
    raise Redraw("no two participants of the split share an activity for that long")


def _windows(cohort: Cohort, split: str, seconds: float, count: int, seed: int, method: str) -> tuple[np.ndarray, ...]:
    recipes = draw_recipes(cohort, split, seconds, count, seed, method)
    signals = np.stack([join(cohort, r.background) if method in CONTROLS else build_signal(cohort, r) for r in recipes])
    marks = np.zeros(signals.shape[:2], dtype=bool)
    for signal, inside, recipe in zip(signals, marks, recipes, strict=True):
        for position, pieces in recipe.needles:
            inside[position : position + length_of(pieces)] = True
            if method == "pasted":
                signal[inside] = join(cohort, pieces)
            elif method == "unrounded":
                insert(signal, join(cohort, pieces), position, grid=None)
    return signals, marks
