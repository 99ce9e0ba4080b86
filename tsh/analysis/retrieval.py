"""The rows of retrieval.csv, their averages, and the gain over the shuffled control."""

from collections.abc import Collection, Mapping

import pandas as pd

from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL, summarize, wilson
from tsh.tasks import BY_NAME

Cell = tuple[str, float]
_SCORES = ["n", "accuracy", "lenient", "ci_low", "ci_high", "lenient_iou25", "parsed"]


def result_rows(
    model: str, bench: Benchmark, predictions: pd.DataFrame | None, reasons: Mapping[Cell, str]
) -> pd.DataFrame:
    """A row for every cell: its scores, or a status that says why it has none."""
    preset = bench.settings["preset"]
    usual = BY_NAME | {task.name: task for task in bench.own_tasks}
    if any(task.difficulty != usual[name].under(preset).difficulty for name, task in bench.tasks.items()):
        preset = "custom" if preset == "paper" else f"{preset}-custom"
    missing = bench.infeasible[bench.infeasible.split == "test"]
    statuses = {**reasons, **{(r.task, r.context_seconds): f"infeasible: {r.reason}" for r in missing.itertuples()}}
    cells = pd.MultiIndex.from_product([list(bench.settings["difficulty"]), bench.settings["contexts"]], names=CELL)
    rows = pd.DataFrame({"status": [statuses.get(cell, "ok") for cell in cells]}, index=cells)
    if predictions is not None:
        sources = predictions.merge(bench.table[["id", "stitched", "repeated"]])
        rows = rows.join(
            [summarize(predictions).set_index(CELL), sources.groupby(CELL)[["stitched", "repeated"]].mean()]
        )
    rows = rows.reindex(columns=[*_SCORES, "stitched", "repeated", "status"]).astype({"n": "Int64"})
    return rows.reset_index().assign(model=model, preset=preset)[["model", "preset", *CELL, *rows.columns]]


def feasible(results: pd.DataFrame) -> pd.DataFrame:
    """Without the tasks that cannot be built at any length, such as anomalies in a cohort with no regimes."""
    return results[~results.status.str.startswith("infeasible").groupby(results.task).transform("all")]


def task_means(results: pd.DataFrame, tasks: Collection[str] | None = None) -> pd.DataFrame:
    """The mean over feasible `tasks`, for each model and length at which every one of them has a number."""
    keys, results = (
        ["model", "context_seconds"],
        feasible(results if tasks is None else results[results.task.isin(tasks)]),
    )
    scored = results[results.status == "ok"]
    whole = scored[scored.groupby(keys).task.transform("nunique") == results.task.nunique()]
    means = whole.groupby(keys, sort=False).agg(
        n=("n", "sum"), accuracy=("accuracy", "mean"), lenient=("lenient", "mean"), stitched=("stitched", "mean")
    )
    # Cells of one length are equally large, so their mean is the accuracy of the pooled samples.
    for score, prefix in ("accuracy", "ci"), ("lenient", "lenient"):
        means[f"{prefix}_low"], means[f"{prefix}_high"] = wilson(means[score], means.n.astype(float))
    return means.reset_index()


def signal_gain(predictions: pd.DataFrame, model: str) -> pd.DataFrame:
    """The model's accuracy less that of its `-shuffled` control: paired by sample, with a 95% interval."""
    own, control = (predictions[predictions.model == name] for name in (model, f"{model}-shuffled"))
    pairs = own.merge(control[["id", "correct"]], on="id", suffixes=("", "_shuffled"))
    gain = pairs.correct.astype(int) - pairs.correct_shuffled.astype(int)
    table = gain.groupby(pairs.context_seconds).agg(n="size", gain="mean", error="sem")
    half = 1.96 * table.pop("error").astype(float)
    return table.assign(ci_low=table.gain - half, ci_high=table.gain + half).reset_index()
