"""Scores of a classifier, with intervals from resampling participants."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from tsh.analysis.stats import interval, resampled_sums
from tsh.answers.answer import ACTIVITY
from tsh.answers.reading import Unreadable, read_answer
from tsh.benchmark.store import Benchmark

UNPARSED = "(unparsed)"


def labelled(windows: Benchmark, outputs: pd.DataFrame) -> pd.DataFrame:
    """The outputs with their participant, gold activity and the one that they name."""

    def named(output: str) -> str:
        with suppress(Unreadable):
            return read_answer(output, ACTIVITY, windows.cohort.activities).get("activity", UNPARSED)
        return UNPARSED

    rows = windows.table[["id", "context_seconds", "answer", "stitched"]].merge(outputs)
    people = [windows[window_id].participants[0] for window_id in rows.id]
    return rows.assign(participant=people, predicted=rows.output.map({o: named(o) for o in set(rows.output)}))


def confusion(predictions: pd.DataFrame, activities: Sequence[str]) -> pd.DataFrame:
    counts = pd.crosstab(predictions.answer, predictions.predicted)
    return counts.reindex(index=activities, columns=[*activities, UNPARSED], fill_value=0)


def resampled_scores(predictions: pd.DataFrame, activities: Sequence[str], people: Sequence[str]) -> pd.DataFrame:
    """Draws of each score. A class with no window is left out of the means, and an unparsed output is wrong."""
    counts = np.stack([confusion(predictions[predictions.participant == p], activities).to_numpy() for p in people])
    matrices = resampled_sums(counts)
    right, gold, given = np.einsum("rgg->rg", matrices[..., :-1]), matrices.sum(axis=2), matrices.sum(axis=1)[:, :-1]
    gold = np.where(gold > 0, gold, np.nan)
    f1 = pd.DataFrame(2 * right / (gold + given), columns=[f"f1:{activity}" for activity in activities])
    return f1.assign(macro_f1=f1.mean(axis=1), balanced_accuracy=pd.DataFrame(right / gold).mean(axis=1))


def summary(scores: pd.DataFrame) -> dict[str, float]:
    return {
        name + suffix: value
        for name in ("macro_f1", "balanced_accuracy")
        for suffix, value in zip(("", "_low", "_high"), interval(scores[name]), strict=True)
    }
