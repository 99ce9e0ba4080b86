"""Pictures of results."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tsh.analysis.published import published_facts, published_table2
from tsh.analysis.retrieval import task_means
from tsh.report.style import PALETTE, length_name, new_figure, task_name

_COLOURS = {
    "flamingo": PALETTE[0],
    "itformer": PALETTE[1],
    "oracle": PALETTE[2],
    "blind": PALETTE[4],
    "xgboost": PALETTE[3],
    "segmenter": PALETTE[3],
}
_MARKERS = {"flamingo": "o", "itformer": "s", "oracle": "^", "blind": "D", "xgboost": "v", "segmenter": "P"}


def draw_retrieval(panel: Any, results: pd.DataFrame) -> None:
    means = task_means(results)
    for model, rows in means.groupby("model", sort=False):
        scores = rows.lenient, rows.lenient_low, rows.lenient_high
        errorbar(panel, rows.context_seconds, *scores, label=model, **model_line(model))
    length_axis(panel, sorted(results.context_seconds.unique()))
    panel.set(ylabel="mean accuracy over tasks (%, lenient)", ylim=(0, 103))


def plot_scaling(results: pd.DataFrame) -> Figure:
    """Our Figure 2b, beside the published one."""
    figure, (ours, theirs) = new_figure(1, 2, 3.6, sharey=True)
    draw_retrieval(ours, results)
    ours.set_title("Ours, with 95% intervals")
    published = published_table2().query("task == 'average'")
    for model, rows in published.groupby("model"):
        theirs.plot(rows.context_seconds, 100 * rows.accuracy, **model_line(model))
    oracle = published_facts()["oracle"]
    theirs.axhspan(100 * oracle["lowest"], 100 * oracle["highest"], color=_COLOURS["oracle"], alpha=0.2, linewidth=0)
    theirs.text(0.5, oracle["mean"] / 1.03, "oracle: range over lengths", ha="center", transform=theirs.transAxes)
    length_axis(theirs, sorted(published.context_seconds.unique()))
    theirs.set_title("Published: Capture-24, 1 to 1.5 B models")
    figure.legend(*ours.get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_stitching(table: pd.DataFrame) -> Figure:
    """From `bench.table`, for the test split."""
    figure, panels = new_figure(1, 2, 3.4, sharey=True)
    titles = {"stitched": "Test samples with a seam (%)", "repeated": "Signal that repeats within a sample (%)"}
    for panel, (column, title) in zip(panels, titles.items(), strict=True):
        shares = table[table.split == "test"].pivot_table(column, "task", "context_seconds", sort=False)
        shares = 100 * shares.astype(float).sort_index(axis=1).rename(index=task_name, columns=length_name)
        sns.heatmap(shares, vmin=0, vmax=100, annot=True, fmt=".0f", cmap="Blues", cbar=False, ax=panel)
        panel.set(title=title, xlabel="context", ylabel="")
    return figure


def plot_learning(checkpoints: Mapping[str, dict[str, Any]]) -> Figure:
    figure, panel = new_figure(height=2.6)
    for colour, (name, stored) in zip(PALETTE, checkpoints.items(), strict=False):
        for key, label, line in ("loss", "training", "-"), ("eval_loss", "validation", "o"):
            entries = [entry for entry in stored["history"] if key in entry]
            steps, losses = [entry["step"] for entry in entries], [entry[key] for entry in entries]
            panel.plot(steps, losses, line, color=colour, label=f"{name}, {label}")
    panel.set(xlabel="step", ylabel="loss (nats)")
    if not checkpoints:
        return figure
    panel.set_yscale("log")
    panel.yaxis.set_major_formatter("{x:g}")
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.yaxis.set_minor_formatter("")
    figure.legend(loc="outside right center")
    return figure


def model_line(model: str) -> dict[str, Any]:
    """A control shares its model's colour, dashed and hollow."""
    if ":" in model:  # the user's
        return {"color": "k", "marker": "*", "markersize": 8}
    family, _, variant = model.partition("-")
    style = "--" if variant else ":" if model in ("chance", "majority") else "-"
    colour, marker = _COLOURS.get(family, "0.35"), _MARKERS.get(family, "")
    return {"color": colour, "marker": marker, "linestyle": style, "markerfacecolor": "white" if variant else colour}


def errorbar(panel: Any, x: Any, share: Any, low: Any, high: Any, scale: float = 100, **line: Any) -> None:
    errors = [scale * (share - low).clip(lower=0), scale * (high - share).clip(lower=0)]
    panel.errorbar(x, scale * share, errors, capsize=2, **line)


def length_axis(panel: Any, contexts: list[float]) -> None:
    panel.set(xscale="log", xlabel="context", xlim=(contexts[0] / 1.5, contexts[-1] * 1.5))
    panel.set_xticks(contexts, [length_name(seconds) for seconds in contexts], size=7.5)
    panel.minorticks_off()
