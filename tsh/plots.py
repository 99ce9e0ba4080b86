"""One look for every figure, and the charts that more than one notebook draws."""

import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd

from tsh.analysis.published import published_facts, published_table2
from tsh.analysis.retrieval import task_means
from tsh.tables import length_name

try:
    import matplotlib.pyplot as plt
    import seaborn as sns
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names
    from matplotlib.ticker import LogLocator
except ImportError as error:
    raise ImportError("Plots need seaborn: pip install seaborn.") from error

PALETTE = sns.color_palette("colorblind")
_MODELS = {
    "flamingo": (PALETTE[0], "o"),
    "itformer": (PALETTE[1], "s"),
    "flamingo-anchored": ("#332288", "o"),
    "itformer-anchored": ("#882255", "s"),
    "oracle": (PALETTE[2], "^"),
    "blind": (PALETTE[4], "D"),
    "xgboost": ("#999933", "v"),
    "segmenter": (PALETTE[3], "P"),
    "scanner": (PALETTE[5], "X"),
    "event-reader": ("#117733", "*"),
    "chronos": ("#661100", "o"),
    "true-events": (PALETTE[9], "^"),
    **dict.fromkeys(("chance", "majority", "solver"), ("0.35", "")),
}
_VARIANT = re.compile("(-(untagged|lm|plain|hardened|growing-latents))?(-shuffled|-swapped)?$")
_OWN_COLOURS = ("k", "#56b4e9", "#e7298a", "#44aa99")
_STITCHED = "mostly stitched"
WIDTH = 5.5  # inches: the column of ICLR, where the paper appeared, and of NeurIPS
POINTS = 7  # of all text: the least that reads well in print
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS")
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "figure.dpi": 130,
    "font.family": ["sans-serif", *(name for name in _OTHER_SCRIPTS if name in get_font_names())],
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # matplotlib's own, so that every machine draws the same
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize", "figure.labelsize"), POINTS),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize", "legend.title_fontsize"), POINTS),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.parse_math": False,  # an activity's name is text, dollars and all
}


def new_figure(rows: int = 1, columns: int = 1, height: float = 3, **options: Any) -> tuple[Figure, Any]:
    """A figure of one column. `height` is in sevenths of its width."""
    sns.set_theme("paper", "ticks", PALETTE, rc=_STYLE)
    figure, panels = plt.subplots(rows, columns, figsize=(WIDTH, WIDTH * height / 7), layout="constrained", **options)
    if "ipykernel" in sys.modules:
        figure._ipython_display_ = lambda: _show_once(figure)  # type: ignore[attr-defined]
    return figure, panels


def model_line(model: str, among: Iterable[str] = ()) -> dict[str, Any]:
    """Our models keep their colours in every figure, and a user's differ from the others that they are drawn `among`.

    A control is hollow, and a variant half filled and dash-dotted.
    """
    family = _family(model)
    own = sorted({family, *map(_family, among)} - {*_MODELS})
    colours = _OWN_COLOURS if len(own) <= len(_OWN_COLOURS) else sns.color_palette("husl", len(own))
    colour, marker = (_MODELS | dict(zip(own, zip(colours, cycle("ph<>d")), strict=False)))[family]
    line = {"color": colour, "marker": marker, "linestyle": ":" if model in ("chance", "majority") else "-"}
    if model.endswith("-swapped"):
        return line | {"linestyle": ":", "markerfacecolor": "white"}
    if model.endswith("-shuffled"):
        return line | {"linestyle": "--" if model == f"{family}-shuffled" else "-.", "markerfacecolor": "white"}
    return line if model == family else line | {"linestyle": "-.", "fillstyle": "left", "markerfacecoloralt": "white"}


def _family(model: str) -> str:
    ours = _VARIANT.sub("", model)
    return ours if ours in _MODELS else model.removesuffix("-shuffled").removesuffix("-swapped")


def errorbar(panel: Any, x: Any, share: Any, low: Any, high: Any, scale: float = 100, **line: Any) -> None:
    errors = [scale * (share - low).clip(lower=0), scale * (high - share).clip(lower=0)]
    panel.errorbar(x, scale * share, errors, capsize=1.2, elinewidth=0.6, capthick=0.6, **line)


def length_axis(panel: Any, contexts: Collection[float]) -> None:
    contexts = sorted({*contexts})
    panel.set(xscale="log", xlabel="context", xlim=(contexts[0] / 1.5, contexts[-1] * 1.5))
    panel.set_xticks(contexts, [length_name(seconds).replace(" ", "\n") for seconds in contexts])  # or they touch
    panel.minorticks_off()


def plain_ticks(axis: Any) -> None:
    """Numbers without exponents on a logarithmic axis: 1, 2 and 5 times each power of ten, where there is room."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def draw_scores(panel: Any, rows: pd.DataFrame, columns: Sequence[str], lengths: Collection[float]) -> None:
    """A line for each model, from its score, low and high. Each stands a little aside, and `blind` is on top."""
    models = rows.groupby("model", sort=False)
    step = (2.25 * max(lengths) / min(lengths)) ** min(0.012, 0.05 / max(1, len(models)))
    for index, (model, own) in enumerate(models):
        line = model_line(model, rows.model) | {"label": model, "zorder": 3 if model == "blind" else 2}
        aside = step ** (index - (len(models) - 1) / 2)
        errorbar(panel, aside * own.context_seconds, *(own[column] for column in columns), **line)  # type: ignore[call-arg]
    length_axis(panel, lengths)
    panel.set_ylim(0, 103)
    shares = rows.stitched.astype(float).groupby(rows.context_seconds).mean()
    for index, seconds in enumerate(shares.index[shares > 0.5]):
        label = None if index else _STITCHED
        panel.axvspan(seconds / 1.5, seconds * 1.5, color="0.93", zorder=0, linewidth=0, label=label)


def draw_means(panel: Any, rows: pd.DataFrame, tasks: Collection[str] | None = None, lenient: bool = False) -> None:
    """Each model's mean accuracy over tasks against length."""
    columns = ["lenient", "lenient_low", "lenient_high"] if lenient else ["accuracy", "ci_low", "ci_high"]
    draw_scores(panel, task_means(rows, tasks), columns, rows.context_seconds)
    panel.set_ylabel(f"mean accuracy (%{', lenient' if lenient else ''})")


def draw_classification(panel: Any, rows: pd.DataFrame, score: str) -> None:
    draw_scores(panel, rows[rows.status == "ok"], [score, f"{score}_low", f"{score}_high"], rows.context_seconds)


def legend_below(figure: Figure, columns: int = 4) -> None:
    """One legend for all the panels, in fewer columns if it would be wider than the figure."""
    pairs = (zip(*panel.get_legend_handles_labels(), strict=True) for panel in figure.axes)
    marks = {label: handle for pair in pairs for handle, label in pair}
    if stitched := marks.pop(_STITCHED, None):
        marks[_STITCHED] = stitched
    for count in range(columns, 0, -1):
        legend = figure.legend(marks.values(), marks, loc="outside lower center", ncols=count, columnspacing=1)
        if count == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def plot_means(rows: pd.DataFrame) -> Figure:
    figure, panel = new_figure(height=max(3, 0.2 * rows.model.nunique() + 0.6))  # the legend's
    draw_means(panel, rows)
    figure.legend(loc="outside right center", title="95% intervals")
    return figure


def plot_beside_published(rows: pd.DataFrame, tasks: Collection[str] | None = None) -> Figure:
    """Our Figure 2b."""
    figure, (ours, theirs) = new_figure(1, 2, 3.8, sharey=True)
    draw_means(ours, rows, tasks, lenient=True)
    ours.set_title("Ours, with 95% intervals")
    published, oracle = published_table2().query("task == 'average'"), published_facts()["oracle"]
    for model, own in published.groupby("model"):
        theirs.plot(own.context_seconds, 100 * own.accuracy, **model_line(model))
    theirs.axhspan(100 * oracle["lowest"], 100 * oracle["highest"], color=_MODELS["oracle"][0], alpha=0.2, linewidth=0)
    theirs.text(0.5, oracle["mean"] / 1.03, "oracle: range over lengths", ha="center", transform=theirs.transAxes)
    length_axis(theirs, published.context_seconds)
    theirs.set_title("Published: Capture-24, 1 to 1.5 B models")
    legend_below(figure)
    return figure


def plot_learning(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    figure, panel = new_figure(height=2.6)
    for name, history in histories.items():
        look = model_line(name, histories)
        for key, label, line in ("loss", "training", {"marker": ""}), ("eval_loss", "validation", {"linestyle": ""}):
            steps, losses = ([entry[column] for entry in history if key in entry] for column in ("step", key))
            panel.plot(steps, losses, label=f"{name}, {label}", **look | line)
    panel.set(xlabel="step", ylabel="loss (nats)")
    if any(histories.values()):
        panel.set_yscale("log")
        plain_ticks(panel.yaxis)
    figure.legend(loc="outside right center")
    return figure


def plot_diagram(signal: Sequence[str], text: str, language_model: str, asks: bool = False) -> Figure:
    """The signal's four steps on top, and the text's below. With `asks`, the question enters the last of the four."""
    boxes = {(column, 1): label for column, label in enumerate(signal)}
    boxes |= {(1, 0): text, (2, 0): f"Language model\n{language_model}", (3, 0): "Rationale\nand answer"}
    arrows = [((column, row), (column + 1, row)) for column, row in boxes if column < 3] + [((3, 1), (2, 0))]
    figure, panel = new_figure(height=1.7)
    drawn = {}
    for (x, y), label in boxes.items():
        box = {"boxstyle": "round,pad=0.5", "facecolor": "#dbe9f6" if y else "#fbe8cf", "edgecolor": "0.4"}
        drawn[x, y] = panel.text(x, y, label, ha="center", va="center", bbox=box).get_bbox_patch()
    for start, stop in [*arrows, ((1, 0), (3, 1))] if asks else arrows:
        arrow = {"arrowstyle": "->", "color": "0.3", "patchA": drawn[start], "patchB": drawn[stop]}
        panel.annotate("", stop, start, arrowprops=arrow, zorder=4)
    panel.set(xlim=(-0.4, 3.5), ylim=(-0.4, 1.45))
    panel.axis("off")
    return figure


def heat_map(panel: Any, shares: pd.DataFrame) -> None:
    """In percent. A cell without a number is blank."""
    look = {"cmap": "Blues", "cbar": False, "annot": True, "fmt": ".0f", "annot_kws": {"in_layout": False}}
    sns.heatmap(100 * shares.astype(float), vmin=0, vmax=100, xticklabels=True, yticklabels=True, ax=panel, **look)
    panel.set(xlabel="", ylabel="")
    panel.tick_params(length=0)
    panel.tick_params(axis="y", rotation=0)


def _show_once(figure: Figure) -> None:
    """Jupyter would show a figure that ends a cell twice: as the cell's value, and as an open figure."""
    from IPython.display import display

    del figure._ipython_display_  # type: ignore[attr-defined]
    plt.close(figure)
    display(figure)
