"""The rows of retrieval.csv, their averages, and the gain over the shuffled control."""

from collections.abc import Collection, Mapping

import pandas as pd

from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL, OF_SEEDS, compare, interval, summarize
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
    optional = rows.filter(regex=f"^suite$|^seeds$|{OF_SEEDS}")
    rows = rows.reindex(columns=[*_SCORES, "stitched", "repeated", "status", *optional]).astype({"n": "Int64"})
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
    return pooled_rows(whole, keys).drop(columns="parsed")


def pooled_rows(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each value of the keys, the accuracy over all the samples of its cells, with its interval."""
    of_seeds, n = [*cells.filter(regex=OF_SEEDS)], cells.n.astype(float)
    groups = [cells[key] for key in keys]
    sums = cells.reindex(columns=["accuracy", "lenient", "parsed", "stitched", *of_seeds]).astype(float).mul(n, axis=0)
    means = sums.groupby(groups, sort=False).sum(min_count=1).div(n.groupby(groups, sort=False).sum(), axis=0)
    means = means.clip(upper=1)
    means.insert(0, "n", cells.n.groupby(groups, sort=False).sum())
    for score, prefix in ("accuracy", "ci"), ("lenient", "lenient"):
        means[f"{prefix}_low"], means[f"{prefix}_high"] = interval(means, score)
    return means.drop(columns=of_seeds).reset_index()


def signal_gain(predictions: pd.DataFrame, model: str) -> pd.DataFrame:
    """The model's accuracy less that of its `-shuffled` control: paired by sample, with a 95% interval."""
    own, control = (predictions[predictions.model == name] for name in (model, f"{model}-shuffled"))
    table = compare(own[own.id.isin(control.id)], control, by="context_seconds").rename(columns={"difference": "gain"})
    return table[["context_seconds", "n", "gain", "ci_low", "ci_high"]].sort_values("context_seconds")
