"""Tables as they are printed."""

from typing import Any

import pandas as pd

from tsh.analysis.published import published_table2
from tsh.analysis.retrieval import feasible, task_means
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import wilson
from tsh.data.cohort import Cohort
from tsh.report.style import length_name, task_name
from tsh.tasks import BY_NAME

_PARTS = {"verdict": "yes or no", "count": "a number", "activity": "an activity", "span": "a time range"}


def cohort_table(cohort: Cohort) -> pd.DataFrame:
    regime_of = {activity: name for name, members in cohort.regimes.items() for activity in members}
    bouts = cohort.bouts.groupby("activity")
    columns = {"People": bouts.participant.nunique(), "Bouts": bouts.size(), "Hours": bouts.seconds.sum() / 3600}
    table = pd.DataFrame(columns | {"Median bout (s)": bouts.seconds.median()}).round(1)
    table.insert(0, "Regime", table.index.map(regime_of))
    return table.rename_axis("Activity").reset_index()


def table1(bench: Benchmark) -> pd.DataFrame:
    rows = [
        (task_name(task.name), task.category, task.wordings[0], ", ".join(_PARTS[part] for part in task.kind))
        for task in (BY_NAME[name] for name in bench._difficulties)
    ]
    return pd.DataFrame(rows, columns=["Task", "Category", "One of its wordings", "Answer"])


def table10(bench: Benchmark) -> pd.DataFrame:
    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return (" to " if len(value) == 2 else ", ").join(map(text, value if len(set(value)) > 1 else value[:1]))
        return f"{100 * value:g}%" if isinstance(value, float) else str(value)

    rows = []
    for name, difficulty in bench._difficulties.items():
        values = {axis: text(getattr(difficulty, axis)) for axis in difficulty.axes}
        spacing = f"{values.pop('gap')}, {values.pop('margin')}, {values.pop('gap_cap')}"
        if "needles" in values:
            values["distractors"] = "the rest"
        shared = [values.pop(axis) for axis in ("duration", "distractors", "position")]
        own = "; ".join(f"{axis} {value}" for axis, value in values.items())
        rows.append((task_name(name), BY_NAME[name].background, *shared, spacing, own))
    columns = ["Task", "Background", "Needle", "Distractors", "Position", "Gap, margin, cap", "Its own settings"]
    return pd.DataFrame(rows, columns=columns)


def table2(results: pd.DataFrame) -> pd.DataFrame:
    """Percent correct, with its interval, for each model, task and length; the status where there is none."""
    cells = [
        (r.model, task_name(r.task), r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high))
        if r.status == "ok"
        else (r.model, task_name(r.task), r.context_seconds, r.status.partition(":")[0])
        for r in results.itertuples()
    ]
    for r in task_means(results).itertuples():
        cells.append((r.model, "Mean", r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high)))
    for (model, seconds), n in results.groupby(["model", "context_seconds"]).n.max().dropna().items():
        cells.append((model, "n a task", seconds, str(n)))
    for (model, seconds), n in results.groupby(["model", "context_seconds"]).n_train.max().dropna().items():
        cells.append((model, "trained on, a task", seconds, f"{n:,}"))
    return wide(cells, "Task")


def comparison_table(results: pd.DataFrame) -> pd.DataFrame:
    """Means over tasks by the authors' lenient rule, with the published ones."""
    notes = _task_note(results) + sorted({*results.preset} - {"paper"})
    ours = ", ".join(["ours", *notes])
    cells = [
        (r.model, ours, r.context_seconds, percent(r.lenient, r.lenient_low, r.lenient_high))
        for r in task_means(results).itertuples()
    ]
    for r in published_table2().query("task == 'average'").itertuples():
        cells.append((r.model, "published", r.context_seconds, f"{100 * r.accuracy:.1f}"))
    return wide(cells, "Source")


def published_by_task(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's Table 2, each cell as ours (lenient) / published."""
    published = published_table2().query("model != 'chance' and task != 'average'")
    both = published.merge(results[["model", "task", "context_seconds", "lenient"]], how="left")
    cells = [
        (r.model, task_name(r.task), r.context_seconds, f"{100 * r.lenient:.1f} / {100 * r.accuracy:.1f}")
        for r in both.itertuples()
    ]
    return wide([(*cell[:3], cell[3].replace("nan", "–")) for cell in cells], "Task")


def models_table(results: pd.DataFrame) -> pd.DataFrame:
    """Each model's size, and its accuracy over all the samples that it was scored on."""
    rows = []
    for model, cells in results.groupby("model", sort=False):
        ok = cells[cells.status == "ok"]
        n = int(ok.n.sum())
        pooled = [float((ok[score] * ok.n).sum()) / max(n, 1) for score in ("accuracy", "parsed")]
        scores = [percent(pooled[0], *wilson(pooled[0], n)), f"{100 * pooled[1]:.1f}"] if n else ["", ""]
        rows.append((model, cells.model_size.iloc[0], f"{len(ok)} of {len(cells)}", f"{n:,}", *scores))
    return pd.DataFrame(rows, columns=["Model", "Size", "Cells", "n", "Correct (%)", "Parsed (%)"])


def results_note(results: pd.DataFrame) -> str:
    """What a figure of these results must say of them."""
    ok = results[results.status == "ok"]
    notes = [
        *_task_note(results),
        f"tested on {_range(ok.n)} a cell",
        f"{_range(100 * ok.groupby('context_seconds').stitched.mean())}% stitched",
    ]
    if ok.n_train.nunique() > 1:
        notes.append(f"trained on {_range(ok.n_train)} a cell")
    return "; ".join(filter(None, [*notes, size_note(results)]))


def size_note(results: pd.DataFrame) -> str:
    return "scaled-down models" * bool(results.model_size.str.startswith("scaled-down").any())


def _task_note(results: pd.DataFrame) -> list[str]:
    tasks = feasible(results).task.nunique()
    return [f"{tasks} of the tasks"] * (tasks < len(BY_NAME))


def _range(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:.0f}" for value in (values.min(), values.max())))


def examples_table(bench: Benchmark, predictions: pd.DataFrame | None, each: int = 3) -> pd.DataFrame:
    """Some right and some wrong outputs, chosen by id and not by eye."""
    if predictions is None:
        return pd.DataFrame()
    picked = predictions.sort_values("id").drop_duplicates(["correct", "task"]).groupby("correct").head(each)
    picked = picked.sort_values("correct", ascending=False).merge(bench.table[["id", "question"]])
    return picked[["correct", "question", "output", "answer"]].rename(columns={"answer": "gold"})


def claims_text(claims: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for r in claims.itertuples():
        ours = "" if pd.isna(r.ours) else f"{r.ours:.1f} ({r.ci_low:.1f} to {r.ci_high:.1f})"
        published = "" if pd.isna(r.published) else f"{r.published:.1f}"
        numbers = (text.replace("-", "−") for text in (r.needs, published, ours))
        rows.append((r.claim, r.quantity, *numbers, r.verdict, r.note))
    return pd.DataFrame(rows, columns=["Claim", "Quantity (points)", "Needs", "Published", "Ours", "Verdict", "Note"])


def percent(share: float, low: float, high: float) -> str:
    return f"{100 * share:.1f} ({100 * low:.0f}–{100 * high:.0f})"


def wide(cells: list[tuple[str, str, float, str]], second: str) -> pd.DataFrame:
    """Lengths as columns; rows in order of first appearance, those of a model together."""
    long = pd.DataFrame(cells, columns=["Model", second, "seconds", "text"])
    wide = long.pivot(index=["Model", second], columns="seconds", values="text").rename(columns=length_name)
    order = [(model, key) for model, keys in long.groupby("Model", sort=False)[second] for key in keys.unique()]
    return wide.loc[order].fillna("").rename_axis(columns=None).reset_index()
