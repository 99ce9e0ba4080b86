"""The tables and sentences that more than one notebook prints."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from tsh.analysis.published import published_table2
from tsh.analysis.retrieval import feasible, pooled_rows, task_means
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.tasks import TASKS

COMPRESSION = ["kind", "varied", "context_seconds", "latents", "ratio", "n", "score", "ci_low", "ci_high", "stitched"]
NO_MATHS = "tex2jax_ignore mathjax_ignore"  # the classes under which a name keeps its dollars
_SHORT, _LINE = 24, 130  # characters: in a cell that stays on one line, and across a notebook
_COLUMNS = 13  # with more, even a word may be broken
_STYLES = {
    "td, th": "text-align: left",
    "td.long": "overflow-wrap: anywhere; min-width: 8em",
    "td.short": "white-space: nowrap",
}


def show(table: pd.DataFrame, percent: Collection[str] = ()) -> Any:
    """For a notebook: every row, whole cells and no index. The columns `percent` hold fractions."""
    if table.empty:
        return print("There are no rows to show.")

    def text(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

    styled = table.reset_index(drop=True).style.hide().set_uuid("").format(text, na_rep="", escape="html")
    styled = styled.format("{:.1%}", subset=list(percent), na_rep="")
    styled = styled.format_index(lambda name: str(name).replace("_", "_<wbr>"), escape="html", axis=1)
    wrapping = ' style="overflow-wrap: anywhere"' * (len(table.columns) > _COLUMNS)
    styled = styled.set_table_attributes(f'class="{NO_MATHS}"{wrapping}')
    # All tables share one id, and so their styles: only a class on the cell can tell short ones from long.
    longest = table.map(lambda value: len(text(value))).max()
    narrow = longest[longest < _SHORT].sum() + 20 * (longest >= _SHORT).sum() + 2 * len(longest) < _LINE
    kinds = ["long" if length >= _SHORT else "short" if narrow else "" for length in longest]
    styled = styled.set_td_classes(pd.DataFrame([kinds] * len(table), columns=table.columns))
    return styled.set_table_styles([{"selector": selector, "props": style} for selector, style in _STYLES.items()])


def length_name(seconds: float) -> str:
    for unit, size, least in ("h", 3600, 3600), ("min", 60, 120):
        if seconds >= least and seconds % size == 0:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:.10g} s"


def task_name(task: str) -> str:
    return task.replace("_hop", "-hop").replace("_", " ").capitalize()


def backbone_name(config: Any) -> str:
    name = "built-in" if config.backbone == "builtin" else config.backbone.rstrip("/").rsplit("/", 1)[-1]
    return f"{name}, {config.tuning}"


def percent(share: float, low: float, high: float) -> str:
    return f"{100 * share:.1f} ({100 * low:.0f}–{100 * high:.0f})"


def in_points(row: Any) -> str:
    """A difference with its interval, from a row with `points`, `ci_low` and `ci_high`."""
    ends = "no interval" if np.isnan(row.ci_low) else f"{row.ci_low:+.1f} to {row.ci_high:+.1f}"
    return "" if np.isnan(row.points) else f"{row.points:+.1f} ({ends})".replace("-", "−")


def listed(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def wide(cells: Iterable[tuple[str, str, float, str]], first: str, second: str) -> pd.DataFrame:
    """From (first, second, seconds, text) to a column for each length. Rows keep the order that they first came in."""
    long = pd.DataFrame(cells, columns=[first, second, "seconds", "text"])
    table = long.pivot(index=[first, second], columns="seconds", values="text").rename(columns=length_name)
    order = [(name, key) for name, keys in long.groupby(first, sort=False)[second] for key in keys.unique()]
    return table.loc[order].fillna("").rename_axis(columns=None).reset_index()


def example(bench: Benchmark, task: str, near: float) -> Sample:
    """The first sample that finds something, of the task if it is there, at the length nearest to `near` seconds."""
    table = bench.table
    distance = np.log(table.context_seconds / near).abs()
    ranks = table.assign(other=table.task != task, distance=distance, no=table.answer.isin(["No.", "None.", "0."]))
    return bench[ranks.sort_values(["other", "distance", "no"], kind="stable").id.iloc[0]]


def some_answers(predictions: pd.DataFrame, bench: Benchmark, each: int = 2) -> pd.DataFrame:
    """Right and wrong outputs, chosen by id and not by eye."""
    picked = predictions.sort_values("id").drop_duplicates(["correct", "task"]).groupby("correct").head(each)
    picked = picked.sort_values("correct", ascending=False).merge(bench.table[["id", "question"]])
    return picked[["correct", "question", "output", "answer"]].rename(columns={"answer": "gold"})


def difficulty_table(bench: Benchmark) -> pd.DataFrame:
    """Our Table 10."""

    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return (" to " if len(value) == 2 else ", ").join(map(text, value if len(set(value)) > 1 else value[:1]))
        return f"{100 * value:g}%" if isinstance(value, float) else str(value)

    rows = []
    for name, task in bench.tasks.items():
        values = {axis: text(getattr(task.difficulty, axis)) for axis in task.difficulty.axes}
        spacing = f"{values.pop('gap')}, {values.pop('margin')}, {values.pop('gap_cap')}"
        if "needles" in values:
            values["distractors"] = "the rest"
        if task.difficulty.duration_seconds:
            del values["duration_seconds"]
            values["duration"] = "{:g} to {:g} s".format(*task.difficulty.duration_seconds)
        shared = [values.pop(axis) for axis in ("duration", "distractors", "position")]
        own = "; ".join(f"{axis} {value}" for axis, value in values.items())
        rows.append((task_name(name), task.background, *shared, spacing, own))
    columns = ["Task", "Background", "Needle", "Distractors", "Position", "Gap, margin, cap", "Its own settings"]
    return pd.DataFrame(rows, columns=columns)


def table2(rows: pd.DataFrame, tasks: Collection[str] | None = None) -> pd.DataFrame:
    """Percent correct, with its interval, for each model, task and length; the status where there is none."""
    cells = []
    for r in rows.itertuples():
        text = percent(r.accuracy, r.ci_low, r.ci_high) if r.status == "ok" else r.status.partition(":")[0]
        cells.append((r.model, task_name(r.task), r.context_seconds, text))
    for r in task_means(rows, tasks).itertuples():
        cells.append((r.model, "Mean", r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high)))
    for column, label in ("n", "n a task"), ("n_train", "trained on, a task"), ("seeds", "seeds"):
        for (model, seconds), n in (
            rows.reindex(columns=[*CELL, "model", column])
            .groupby(["model", "context_seconds"])[column]
            .max()
            .dropna()
            .items()
        ):
            cells.append((model, label, seconds, f"{n:,.0f}"))
    return wide(cells, "Model", "Task")


def retrieval_tables(rows: pd.DataFrame, tasks: Collection[str]) -> dict[str, pd.DataFrame]:
    """The PDF's tables of retrieval, by file name. Beside published numbers, ours follow the authors' lenient rule."""
    published = published_table2()
    ours = ", ".join(["ours", *_task_note(rows[rows.task.isin(tasks)]), *sorted({*rows.preset} - {"paper"})])
    means = [
        (r.model, ours, r.context_seconds, percent(r.lenient, r.lenient_low, r.lenient_high))
        for r in task_means(rows, tasks).itertuples()
    ]
    for r in published.query("task == 'average'").itertuples():
        means.append((r.model, "published", r.context_seconds, f"{100 * r.accuracy:.1f}"))
    both = published.query("model != 'chance' and task != 'average'").merge(
        rows[["model", *CELL, "lenient"]], how="left"
    )
    beside = [
        (
            r.model,
            task_name(r.task),
            r.context_seconds,
            f"{100 * r.lenient:.1f} / {100 * r.accuracy:.1f}".replace("nan", "–"),
        )
        for r in both.itertuples()
    ]
    return {
        "models": _models_table(rows),
        "means": wide(means, "Model", "Source"),
        "table02": table2(rows, tasks),
        "table02_published": wide(beside, "Model", "Task"),
    }


def results_note(rows: pd.DataFrame) -> str:
    """What a figure of these rows must say of them."""
    ok = rows[rows.status == "ok"]
    notes = [*_task_note(rows), f"tested on {_range(ok.n)} a cell"]
    notes.append(f"{_range(100 * ok.groupby('context_seconds').stitched.mean())}% stitched")
    if ok.n_train.notna().any():
        notes.append(f"trained on {_range(ok.n_train)} a cell")
    if "seeds" in ok and ok.seeds.notna().any():
        notes.append(f"means of {ok.seeds.max():.0f} seeds")
    if ok.model_size.str.startswith("scaled-down").any():
        notes.append("scaled-down models")
    if ok.model_size.str.contains("taught from timelines").any():
        whose = "the event reader's encoder" if (ok.model == "event-reader").any() else "anchored encoders"
        notes.append(f"{whose} taught from timelines")
    return "; ".join(notes) if len(ok) else "no cell has a score"


def pooled(rows: pd.DataFrame) -> str:
    """The accuracy over all the samples of these cells, in words."""
    if (ok := rows[rows.status == "ok"]).empty:
        return "no samples"
    (r,) = pooled_rows(ok, ["status"]).itertuples()
    return f"{r.accuracy:.1%} of {r.n:,} test samples ({100 * r.ci_low:.1f} to {100 * r.ci_high:.1f})"


def against_controls(name: str, model: str, rows: pd.DataFrame, gain: pd.DataFrame) -> str:
    """A model's accuracy, that of `blind` on the same cells, and what it gains on its shuffled control."""
    own = rows[(rows.model == model) & (rows.status == "ok")]
    if own.empty:
        return f"{name} has no score in this run: {rows[rows.model == model].status.iloc[0]}."
    blind = own[[*CELL, "n"]].merge(rows[rows.model == "blind"][[*CELL, "accuracy"]]).dropna()
    unclear = gain[gain.ci_low <= 0]
    gains = listed(
        f"{100 * r.gain:.1f} points ({100 * r.ci_low:.1f} to {100 * r.ci_high:.1f}) at {length_name(r.context_seconds)}"
        for r in gain[gain.ci_low > 0].itertuples()
    )
    sentences = [f"{name} ({own.model_size.iloc[0]}) is right on {pooled(own)}."]
    if len(blind):
        sentences.append(f"Never seeing the signal scores {_share(blind):.1%} on the same cells.")
    if gains:
        sentences.append(f"Its own signal, in place of another's, gains it {gains}.")
    if gains and len(unclear):
        sentences.append(f"It gains nothing clear at {listed(map(length_name, unclear.context_seconds))}.")
        sentences.append(f"With {len(gain)} lengths tried, a small gain at one may be chance.")
    elif len(unclear):
        sentences.append("At no length can it be told from a model that ignores its signal.")
    if halves := (own.accuracy == 0.5).sum() if len(unclear) else 0:
        sentences.append(f"In {halves} of its {len(own)} cells it scores exactly 50%, as a constant Yes or No does.")
    return " ".join(sentences)


def accuracies(rows: pd.DataFrame) -> str:
    """Of each model, under each preset: overall, at its worst and best lengths, and in its worst task."""
    sentences = []
    for (model, preset), own in rows[rows.status == "ok"].groupby(["model", "preset"], sort=False):
        means, by_task = task_means(own).sort_values("accuracy"), own.groupby("task").apply(_share)
        ends = [f"{r.accuracy:.1%} at {length_name(r.context_seconds)}" for r in means.itertuples()]
        spread = f"from {ends[0]} to {ends[-1]}, and " if len(ends) > 1 else ""
        where = f", on the {preset} preset," if rows.preset.nunique() > 1 else ""
        worst = f"{task_name(by_task.idxmin()).lower()} ({by_task.min():.1%})"
        sentences.append(f"{model.capitalize()}{where} is right on {pooled(own)}: {spread}least in {worst}.")
    return " ".join(sentences) or "No cell has a score."


def _models_table(rows: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for model, cells in rows.groupby("model", sort=False):
        ok, scores = cells[cells.status == "ok"], ["0", "", ""]
        for r in pooled_rows(ok, ["model"]).itertuples():
            scores = [f"{r.n:,}", percent(r.accuracy, r.ci_low, r.ci_high), f"{100 * r.parsed:.1f}"]
        lines.append((model, cells.model_size.iloc[0], f"{len(ok)} of {len(cells)}", *scores))
    return pd.DataFrame(lines, columns=["Model", "Size", "Cells", "n", "Correct (%)", "Parsed (%)"])


def _share(cells: pd.DataFrame) -> float:
    return float((cells.accuracy * cells.n).sum() / cells.n.sum())


def _task_note(rows: pd.DataFrame) -> list[str]:
    count = feasible(rows).task.nunique()
    return [f"{count} of the tasks"] if count < len(TASKS) else []


def _range(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:,.0f}" for value in (values.min(), values.max())))
