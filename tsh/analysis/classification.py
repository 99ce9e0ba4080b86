"""Scores of a classifier, with intervals from resampling participants."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from tsh.answers.answer import ACTIVITY
from tsh.answers.reading import Unreadable, read_answer
from tsh.benchmark.store import Benchmark

UNPARSED = "(unparsed)"
_RESAMPLES = 2000


def labelled(windows: Benchmark, outputs: pd.DataFrame) -> pd.DataFrame:
    """The outputs with their participant, gold activity and the one that they name."""

    def named(output: str) -> str:
        with suppress(Unreadable):
            return read_answer(output, ACTIVITY, windows.cohort.activities)["activity"]
        return UNPARSED

    rows = windows.table[["id", "context_seconds", "answer", "stitched"]].merge(outputs)
    people = [windows[window_id].participants[0] for window_id in rows.id]
    return rows.assign(participant=people, predicted=rows.output.map({o: named(o) for o in set(rows.output)}))


def confusion(predictions: pd.DataFrame, activities: Sequence[str]) -> pd.DataFrame:
    counts = pd.crosstab(predictions.answer, predictions.predicted)
    return counts.reindex(index=activities, columns=[*activities, UNPARSED], fill_value=0)


def resampled_scores(predictions: pd.DataFrame, activities: Sequence[str], people: Sequence[str]) -> pd.DataFrame:
    """Row 0 scores the participants as they are; the others, resamples of them.

    The resamples depend on `people` alone, so two models' or lengths' rows can be subtracted in pairs.
    A class with no window is left out of the means. An unparsed output is wrong.
    """
    counts = np.stack([confusion(predictions[predictions.participant == p], activities).to_numpy() for p in people])
    draws = np.random.default_rng(0).multinomial(len(people), np.full(len(people), 1 / len(people)), _RESAMPLES)
    matrices = np.einsum("rp,pgo->rgo", np.vstack([np.ones(len(people)), draws]), counts)
    right, gold, given = np.einsum("rgg->rg", matrices[..., :-1]), matrices.sum(axis=2), matrices.sum(axis=1)[:, :-1]
    gold = np.where(gold > 0, gold, np.nan)
    f1 = pd.DataFrame(2 * right / (gold + given), columns=[f"f1:{activity}" for activity in activities])
    return f1.assign(macro_f1=f1.mean(axis=1), balanced_accuracy=pd.DataFrame(right / gold).mean(axis=1))


def interval(draws: pd.Series) -> tuple[float, float, float]:
    """Value, low and high, from a column of `resampled_scores`."""
    return draws.iloc[0], *draws.iloc[1:].quantile([0.025, 0.975])


def summary(scores: pd.DataFrame) -> dict[str, float]:
    return {
        name + suffix: value
        for name in ("macro_f1", "balanced_accuracy")
        for suffix, value in zip(("", "_low", "_high"), interval(scores[name]), strict=True)
    }
