"""Accuracy by where the needle lies, and by how long it is."""

import pandas as pd

from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import wilson
from tsh.haystack.timeline import bouts_of

BINS = 5
# Each turns on one needle, and is not half right by a guess once its negatives are left out.
_TASKS = ("localization", "state_query", "antecedent", "anomaly_detection", "anomaly_localization")


def needle_bins(bench: Benchmark) -> pd.DataFrame:
    """For test samples: the fifth of the window that the needle is in, and the fifth of its task's durations."""
    table, rows = bench.table, []
    for sample_id in table[(table.split == "test") & table.task.isin(_TASKS) & ~table.answer.isin(["No.", "None."])].id:
        sample = bench[sample_id]
        scene = sample.scene
        activity = sample.query.get("activity") or sample.definition.solve(scene, sample.query).activity
        ((start, stop),) = bouts_of(scene.timeline, str(activity))
        least, most = scene.difficulty.duration
        shares = (start + stop) / 2 / scene.n, ((stop - start) / scene.n - least) / ((most - least) or 1)
        rows.append((sample_id, *(min(BINS, 1 + int(BINS * share)) for share in shares)))
    return pd.DataFrame(rows, columns=["id", "position", "duration"])


def needle_results(bins: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """model, axis (position or duration), fifth, context_seconds, and the accuracy there."""
    samples = predictions.astype({"correct": float}).groupby(["model", "context_seconds", "id"]).correct
    rows = samples.mean().reset_index().merge(bins.melt("id", var_name="axis", value_name="fifth"))  # over seeds
    groups = rows.groupby(["model", "axis", "fifth", "context_seconds"]).correct
    table = groups.agg(n="size", accuracy="mean").reset_index()
    table["ci_low"], table["ci_high"] = wilson(table.accuracy, table.n)
    return table
