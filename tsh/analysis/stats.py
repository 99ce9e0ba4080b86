"""Intervals from resampling people. Their samples are alike, so an interval over samples would be too narrow.

*Draws* of a quantity are its value, followed by its values in the resamples.
"""

from collections.abc import Callable
from operator import itemgetter

import numpy as np
import pandas as pd

from tsh.benchmark.sample import Sample
from tsh.benchmark.summary import half_width, wilson
from tsh.haystack.timeline import run_at

_RESAMPLES = 2000
_GROUPS = 50  # of samples, that are left out in turn


def resampled_sums(counts: np.ndarray) -> np.ndarray:
    """Draws of the sum of `counts`, which has a row for each person.

    The resamples depend on the number of people alone, so two models' draws can be subtracted in pairs.
    """
    people = len(counts)
    times = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), _RESAMPLES)
    return np.tensordot(np.vstack([np.ones(people), times]), counts, axes=1)


def interval(draws: pd.Series) -> tuple[float, float, float]:
    """The value, and the ends of its 95% interval."""
    return draws.iloc[0], *draws.iloc[1:].quantile([0.025, 0.975])


def person_of(sample: Sample) -> str:
    """A sample may mix people. It counts as the needle that it asks about, else as its first, else as its start."""
    needles = [run_at(sample.cohort, pieces[0][0]) for _, pieces in sample.recipe.needles]
    asked = [needle for needle in needles if needle.activity == sample.query.get("activity")]
    return (asked or needles or [run_at(sample.cohort, sample.recipe.background[0][0])])[0].participant


def estimate(said: pd.DataFrame, quantity: Callable[[pd.DataFrame], pd.Series]) -> tuple[float, float, float]:
    """A function of the accuracies of each `arm`, and its 95% interval over `seed`, `participant` and `id`.

    This is the jackknife: each seed, person and group of samples is left out in turn, from every arm at once, so
    that differences are paired. A bootstrap of three seeds or six people would be far too narrow.
    """
    means = said.astype({"correct": float}).groupby(["arm", "task"]).correct.mean().groupby("arm").mean()
    (value,) = quantity(means.to_frame().T)
    seeds, people, samples = (
        _variance(quantity(_without_each(said, units.to_numpy())))
        for units in (said.seed, said.participant, said.id.rank(method="dense") % _GROUPS)
    )
    # People differ at least as much as their samples make them, though a few may agree by luck.
    parts = [part for part in (seeds, max(people, samples)) if part[0] > 0]
    half = half_width(parts) if parts else np.nan
    return value, value - half, value + half


def accuracy_of(said: pd.DataFrame) -> pd.Series:
    """`estimate` of one arm's mean over its tasks, and never narrower than Wilson's interval."""
    n, (value, low, high) = said.id.nunique(), estimate(said.assign(arm=""), itemgetter(""))
    least = wilson(value, n)
    ends = np.clip([np.fmin(low, least[0]), np.fmax(high, least[1])], 0, 1)
    return pd.Series([n, value, *ends], ["n", "accuracy", "ci_low", "ci_high"])


def _without_each(said: pd.DataFrame, units: np.ndarray) -> pd.DataFrame:
    """The accuracy of each arm, as a mean over its tasks. An arm with one unit alone, such as one seed, keeps it."""
    cells = said.correct.astype(float).groupby([units, said.arm.to_numpy(), said.task.to_numpy()])
    right, n = (cells.agg(how).unstack([1, 2], fill_value=0) for how in ("sum", "size"))
    rest = ((right.sum() - right) / (n.sum() - n)).fillna(right.sum() / n.sum())
    return rest.T.groupby(level=0).mean().T


def _variance(left_out: pd.Series) -> tuple[float, int]:
    """With its degrees of freedom."""
    freedom = len(left_out) - 1
    return freedom * left_out.var(ddof=0), freedom
