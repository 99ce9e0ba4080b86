"""Pictures of classification, and of how scores and cost change with length."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from tsh.analysis.needles import BINS
from tsh.analysis.published import published_table
from tsh.benchmark.summary import wilson
from tsh.report.result_plots import draw_retrieval, errorbar, length_axis, model_line
from tsh.report.style import PALETTE, length_name, new_figure, task_name

_HEAT = {"vmin": 0, "vmax": 100, "annot": True, "fmt": ".0f", "cmap": "Blues", "cbar": False, "annot_kws": {"size": 7}}


def plot_classification(results: pd.DataFrame) -> Figure:
    """Our Figure 2a, with the published one below."""
    figure, panels = new_figure(2, 2, 5, sharey=True)
    published = published_table(9)
    for (ours, theirs), (score, name) in zip(
        panels.T, {"macro_f1": "Macro-F1", "balanced_accuracy": "Balanced accuracy"}.items(), strict=True
    ):
        _draw_classification(ours, results, score)
        ours.set(title=f"{name}: ours, with 95% intervals", ylabel="%")
        for model, rows in published.groupby("model"):
            theirs.plot(rows.context_seconds, rows[score], **model_line(model))
        length_axis(theirs, sorted(published.context_seconds.unique()))
        theirs.set(title="Published: Capture-24, 1 to 1.5 B models", ylabel="%")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_figure2(classification: pd.DataFrame, retrieval: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(1, 2, 4.2, sharey=True)
    _draw_classification(left, classification, "macro_f1")
    left.set(title="(a) Classification", ylabel="macro-F1 (%)")
    draw_retrieval(right, retrieval)
    right.set_title("(b) Retrieval")
    for panel in left, right:
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, fontsize=7, columnspacing=0.8)
    return figure


def plot_confusions(confusions: pd.DataFrame, seconds: float) -> Figure:
    groups = confusions.query("context_seconds == @seconds and model != 'majority'").groupby("model", sort=False)
    figure, panels = new_figure(1, len(groups), 3.3, sharey=True, squeeze=False)
    for panel, (model, rows) in zip(panels.flat, groups, strict=True):
        counts = rows.pivot_table("n", "gold", "predicted", sort=False)
        sns.heatmap(100 * counts.div(counts.sum(axis=1), axis=0), ax=panel, xticklabels=True, yticklabels=True, **_HEAT)
        panel.set(title=f"{model}, {length_name(seconds)} (% of row)", xlabel="answered", ylabel="")
    return figure


def plot_heat_maps(results: pd.DataFrame) -> Figure:
    """Task by length, for each model. A cell without a number is blank."""
    figure, panels = _grid(results.model.nunique(), 2.3)
    for panel, (model, rows) in zip(panels, results.groupby("model", sort=False), strict=True):
        cells = rows.pivot(index="task", columns="context_seconds", values="accuracy").loc[rows.task.unique()]
        _heat_map(panel, cells.rename(index=task_name))
        panel.set_title(f"{model} (% correct)")
    return figure


def plot_needle_maps(needles: pd.DataFrame) -> Figure:
    chosen = needles.model.str.fullmatch("blind|flamingo|itformer|oracle-untagged|segmenter|.*:.*")
    shown = needles[chosen & (needles.axis == "position")]
    figure, panels = _grid(max(1, shown.model.nunique()), 1.9, columns=2)
    for panel, (model, rows) in zip(panels, shown.groupby("model"), strict=False):
        cells = rows.pivot(index="fifth", columns="context_seconds", values="accuracy").reindex(range(1, BINS + 1))
        _heat_map(panel, cells.rename(index=lambda fifth: f"{100 * (fifth - 1) // BINS}–{100 * fifth // BINS}%"))
        panel.set(title=f"{model} (% correct; n = {rows.n.min()} to {rows.n.max()})", ylabel="needle's place")
    return figure


def plot_needles(needles: pd.DataFrame) -> Figure:
    """All lengths pooled."""
    figure, panels = new_figure(1, 2, 3.2, sharey=True)
    labels = {
        "position": "fifth of the window that holds the needle",
        "duration": "fifth of the task's range of durations",
    }
    shown = needles[~needles.model.str.fullmatch(r"\w+-shuffled|solver")].assign(
        right=lambda rows: rows.n * rows.accuracy
    )
    for panel, (axis, label) in zip(panels, labels.items(), strict=True):
        for model, rows in shown[shown.axis == axis].groupby("model"):
            sums = rows.groupby("fifth")[["right", "n"]].sum()
            share = (sums.right / sums.n).clip(0, 1)
            errorbar(panel, sums.index, share, *wilson(share, sums.n), label=model, **model_line(model))
        panel.set(xlabel=label, xticks=range(1, BINS + 1), ylim=(0, 103), title=f"By {axis}")
    panels[0].set_ylabel("accuracy (%), with 95% intervals")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_compression(results: pd.DataFrame) -> Figure:
    figure, panels = new_figure(1, 2, 3.2, sharey=True)
    for panel, varied in zip(panels, ("length", "latents"), strict=True):
        own = results[results.varied == varied]
        for colour, (kind, score) in zip(
            PALETTE, {"classification": "macro-F1", "retrieval": "accuracy"}.items(), strict=False
        ):
            rows = own[own.kind == kind]
            if len(rows):
                errorbar(
                    panel,
                    rows.ratio,
                    rows.score,
                    rows.ci_low,
                    rows.ci_high,
                    marker="o",
                    color=colour,
                    label=f"{kind} ({score})",
                )
                seams = rows[rows.stitched > 0.5]
                panel.plot(seams.ratio, 100 * seams.score, "o", color=colour, markerfacecolor="white", zorder=3)
        fixed = (
            f"{own.latents.min()} latents"
            if varied == "length"
            else ", ".join(map(length_name, set(own.context_seconds)))
        )
        title = f"Varying the {varied}, at {fixed}" if len(own) else f"Varying the {varied}: not in this run"
        panel.set(
            title=title, xlabel="compression (patches a latent)", ylim=(0, 103), xscale="log" if len(own) else "linear"
        )
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
    panels[0].set_ylabel("Flamingo's score (%), with 95% intervals")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, title="hollow: mostly stitched"
    )
    return figure


def plot_cost(cost: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, 2, 5, sharex=True, sharey="row")
    for column, mode in zip(panels.T, ("inference", "training"), strict=True):
        for panel, (value, label) in zip(
            column, {"seconds": "seconds", "peak_gb": "peak of tensors (GB)"}.items(), strict=True
        ):
            for (encoder, attention), rows in cost[cost["pass"] == mode].groupby(["encoder", "attention"]):
                line = model_line(encoder if attention == "fused" else f"{encoder}-plain")
                panel.plot(rows.context_seconds, rows[value], label=f"{encoder}, {attention}", **line)
            panel.set(yscale="log", ylabel=label, title=f"One {mode} pass")
            panel.yaxis.set_major_formatter("{x:g}")
            length_axis(panel, sorted(cost.context_seconds.unique()))
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _draw_classification(panel: Any, results: pd.DataFrame, score: str) -> None:
    for model, rows in results[results.status == "ok"].groupby("model", sort=False):
        errorbar(
            panel,
            rows.context_seconds,
            rows[score],
            rows[f"{score}_low"],
            rows[f"{score}_high"],
            label=model,
            **model_line(model),
        )
    length_axis(panel, sorted(results.context_seconds.unique()))
    panel.set_ylim(0, 103)
    for seconds in set(results[results.stitched.eq(True)].context_seconds):
        panel.axvspan(seconds / 1.5, seconds * 1.5, color="0.93", zorder=0, linewidth=0)
        panel.text(seconds, 20, "stitched", rotation=90, ha="right", size=7, color="0.35")


def _grid(count: int, height: float, columns: int = 3) -> tuple[Figure, list[Any]]:
    rows = -(-count // columns)
    figure, panels = new_figure(rows, columns, rows * height + 0.2, sharey=True, squeeze=False)
    for panel in panels.flat[count:]:
        panel.remove()
    return figure, list(panels.flat[:count])


def _heat_map(panel: Any, shares: pd.DataFrame) -> None:
    sns.heatmap(
        100 * shares.astype(float).rename(columns=length_name), ax=panel, xticklabels=True, yticklabels=True, **_HEAT
    )
    panel.set(xlabel="", ylabel="")
    panel.tick_params(labelsize=7, length=0, rotation=0)
