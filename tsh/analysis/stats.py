"""Intervals from resampling people. Their samples are alike, so an interval over samples would be too narrow.

*Draws* of a quantity are its value, followed by its values in the resamples.
"""

import numpy as np
import pandas as pd

_RESAMPLES = 2000


def resampled_sums(counts: np.ndarray) -> np.ndarray:
    """Draws of the sum of `counts`, which has a row for each person.

    The resamples depend on the number of people alone, so two models' draws can be subtracted in pairs.
    """
    people = len(counts)
    times = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), _RESAMPLES)
    return np.tensordot(np.vstack([np.ones(people), times]), counts, axes=1)


def resampled_accuracy(predictions: pd.DataFrame) -> pd.Series:
    """Draws of the mean of the tasks' accuracies, over each `participant`. One that lacks a task is missing."""
    cells = predictions.correct.astype(int).groupby([predictions.participant, predictions.task])
    right, n = (pd.DataFrame(resampled_sums(cells.agg(how).unstack(fill_value=0).values)) for how in ("sum", "size"))
    return (right / n).mean(axis=1, skipna=False)


def interval(draws: pd.Series) -> tuple[float, float, float]:
    """The value, and the ends of its 95% interval."""
    return draws.iloc[0], *draws.iloc[1:].quantile([0.025, 0.975])
