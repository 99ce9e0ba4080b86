"""The paper's test of insertions (appendix B.3): can XGBoost tell a window with a needle from one without?"""

from random import Random

import numpy as np
import pandas as pd

from tsh._files import progress
from tsh.data.cohort import Cohort
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.draw import Draw
from tsh.haystack.pool import Pool, Redraw
from tsh.haystack.recipe import Recipe, build_signal
from tsh.haystack.timeline import run_at

_NEEDLE = Difficulty(duration=(0.02, 0.08))
_ATTEMPTS = 200
_RESAMPLES = 1000


def draw_recipes(cohort: Cohort, split: str, seconds: float, count: int, seed: int) -> list[Recipe]:
    """Pure backgrounds; every second one has a needle of the same activity from another participant."""
    pool, n = Pool(cohort, split, stitch=False), max(1, round(seconds * cohort.rate))
    recipes = []
    for index in range(count):
        recipe = _draw_recipe(Draw(Random(f"{seed}/insertion/{seconds!r}/{split}/{index}"), pool, n, _NEEDLE))
        # Both classes are drawn alike, so that only the needle tells them apart.
        recipes.append(recipe if index % 2 else recipe._replace(needles=[]))
    return recipes


def _draw_recipe(draw: Draw) -> Recipe:
    cohort = draw.pool.cohort
    for _ in range(_ATTEMPTS):
        (activity,) = draw.activities(1)
        (needle,) = draw.needles([activity])
        try:
            background = draw.pool.crop(draw.rng, activity, draw.n)
        except Redraw:
            continue
        pieces = draw.pool.crop(draw.rng, activity, needle.stop - needle.start)
        if run_at(cohort, pieces[0][0]).participant != run_at(cohort, background[0][0]).participant:
            return Recipe(background, [(needle.start, pieces)])
    raise Redraw("no two participants of the split share an activity for that long")


def flattened_scores(cohort: Cohort, train: list[Recipe], test: list[Recipe], seed: int) -> np.ndarray:
    """For each test window, the detector's probability that it has a needle."""
    from xgboost import XGBClassifier

    def features(recipes: list[Recipe]) -> np.ndarray:
        return np.stack([build_signal(cohort, recipe).ravel() for recipe in recipes])

    detector = XGBClassifier(n_estimators=100, max_depth=6, random_state=seed % 2**31)
    detector.fit(features(train), [len(recipe.needles) for recipe in train])
    return detector.predict_proba(features(test))[:, 1]


def auc_with_interval(labels: np.ndarray, scores: np.ndarray, seed: int) -> dict[str, float]:
    """AUC, and its 95% interval from resampling each class."""
    from sklearn.metrics import roc_auc_score

    rng, classes = np.random.default_rng(seed), [np.flatnonzero(labels == label) for label in (0, 1)]
    picks = (np.concatenate([rng.choice(rows, len(rows)) for rows in classes]) for _ in range(_RESAMPLES))
    low, high = np.quantile([roc_auc_score(labels[pick], scores[pick]) for pick in picks], [0.025, 0.975])
    return {"auc": roc_auc_score(labels, scores), "ci_low": low, "ci_high": high}


def validate_insertion(
    cohort: Cohort, contexts: list[float], train: int, test: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A result for each length, and the detector's score for each test window."""
    results, outputs = [], []
    for seconds in progress(contexts, desc="Training detectors"):
        row = {"method": "paper", "detector": "flattened", "context_seconds": seconds}
        try:
            known = draw_recipes(cohort, "train", seconds, train, seed)
            unseen = draw_recipes(cohort, "test", seconds, test, seed)
        except Redraw as reason:
            results.append(row | {"status": f"infeasible: {reason}"})
            continue
        labels = np.array([len(recipe.needles) for recipe in unseen])
        scores = flattened_scores(cohort, known, unseen, seed)
        results.append(row | auc_with_interval(labels, scores, seed) | {"n_train": train, "n": test, "status": "ok"})
        outputs += [(seconds, label, score) for label, score in zip(labels, scores, strict=True)]
    columns = ["method", "detector", "context_seconds", "auc", "ci_low", "ci_high", "n_train", "n", "status"]
    return pd.DataFrame(results, columns=columns), pd.DataFrame(outputs, columns=["context_seconds", "needle", "score"])
