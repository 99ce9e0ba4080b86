"""Pictures of detectors, of the segmenter and of the audit."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from tsh.analysis.published import published_facts
from tsh.analysis.retrieval import task_means
from tsh.analysis.segmentation import FATES
from tsh.report.result_plots import errorbar, length_axis, model_line
from tsh.report.style import PALETTE, length_name, new_figure, task_name


def plot_auc(insertion: pd.DataFrame) -> Figure:
    figure, panels = new_figure(1, 3, 2.8, sharey=True, width_ratios=[3, 3, 2])
    ours = insertion[insertion.status == "ok"]
    lengths, detectors = sorted(insertion.context_seconds.unique()), list(insertion.detector.unique())
    for panel, title in zip(panels, ("paper", "seamless", "controls"), strict=True):
        controls = title == "controls"
        rows = ours[~ours.method.isin(["paper", "seamless"])] if controls else ours[ours.method == title]
        places = list(rows.method.unique()) if controls else lengths
        for detector, own in rows.groupby("detector"):
            index = detectors.index(detector)
            x = (own.method if controls else own.context_seconds).map(places.index) + 0.12 * index - 0.18
            errorbar(
                panel, x, own.auc, own.ci_low, own.ci_high, 1, fmt="osD^"[index], color=PALETTE[index], label=detector
            )
        panel.axhline(0.5, color="0.5", linestyle=":", label="chance")
        panel.set_xticks(range(len(places)), places if controls else map(length_name, places))
        panel.set(title=f"Controls, at {length_name(lengths[0])}" if controls else f"{title.title()} insertion")
        panel.set(xlim=(-0.6, max(1, len(places)) - 0.4), ylim=(0.35, 1.03))
    published = pd.DataFrame(published_facts()["insertion"]).query("context_seconds in @lengths")
    x = published.context_seconds.map(lengths.index) - 0.32
    panels[0].plot(x, published.auc, "kx", label="flattened, published\n(Capture-24)")
    panels[0].set_ylabel("AUC, with 95% intervals")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_segmenter(results: pd.DataFrame) -> Figure:
    figure, panels = _preset_panels(results, 3)
    for panel, (preset, own) in zip(panels, results.groupby("preset", sort=False), strict=False):
        for model, rows in task_means(own).groupby("model", sort=False):
            errorbar(
                panel, rows.context_seconds, rows.accuracy, rows.ci_low, rows.ci_high, label=model, **model_line(model)
            )
        length_axis(panel, sorted(own.context_seconds.unique()))
        panel.set(title=f"Preset: {preset}", ylim=(0, 103))
        panel.legend(loc="upper left", ncols=3, fontsize=7.5)
    panels[0].set_ylabel("mean accuracy over tasks (%)")
    return figure


def plot_fates(errors: pd.DataFrame) -> Figure:
    figure, panels = _preset_panels(errors, 2.8)
    for panel, (preset, rows) in zip(
        panels, errors.query("regimes == 'all'").groupby("preset", sort=False), strict=True
    ):
        shares = 100 * rows.sort_values("context_seconds").set_index("context_seconds")[list(FATES)]
        colours = [PALETTE[0], PALETTE[9], PALETTE[1], "0.75"]
        shares.rename(index=length_name).plot.bar(stacked=True, ax=panel, color=colours, legend=False, rot=0, width=0.8)
        panel.set(title=f"Preset: {preset}", xlabel="context", ylabel="true needles (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", reverse=True)
    return figure


def plot_ceiling(errors: pd.DataFrame, activities: int) -> Figure:
    figure, panels = _preset_panels(errors, 3)
    for panel, (preset, own) in zip(panels, errors.groupby("preset", sort=False), strict=True):
        for colour, (regimes, rows) in zip(["k", *PALETTE], own.groupby("regimes", sort=False), strict=False):
            rows = rows.sort_values("context_seconds")
            line = {"color": colour, "marker": "o", "label": regimes}
            errorbar(panel, rows.context_seconds, rows.named, rows.named_low, rows.named_high, **line)
        panel.axhline(100 / activities, color="0.5", linestyle=":", label="chance")
        length_axis(panel, sorted(own.context_seconds.unique()))
        panel.set(title=f"Preset: {preset}", ylim=(0, 103))
    panels[0].set_ylabel("needles named rightly (%)")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, title="needle in background"
    )
    return figure


def plot_audit(audit: pd.DataFrame) -> Figure:
    """Accuracy of each view in each task, as the mean over lengths."""
    figure, panels = _preset_panels(audit, 3.8)
    for panel, (preset, rows) in zip(panels, audit.groupby("preset", sort=False), strict=True):
        cells = 100 * rows.pivot_table("accuracy", "task", "view", sort=False).rename(index=task_name)
        cells = cells.rename(columns=lambda view: view.replace(" ", "\n"))
        gains = cells.sub(cells["constant"], axis=0)
        sns.heatmap(gains, vmin=0, vmax=80, annot=cells, fmt=".0f", cmap="Oranges", cbar=False, ax=panel)
        panel.set(title=f"Preset: {preset}\n% right; shade: gain over the constant", xlabel="", ylabel="")
        panel.tick_params(labelsize=6.5, length=0, rotation=0)
    return figure


def _preset_panels(table: pd.DataFrame, height: float) -> tuple[Figure, Any]:
    figure, panels = new_figure(1, table.preset.nunique(), height, sharey=True, squeeze=False)
    return figure, panels[0]
