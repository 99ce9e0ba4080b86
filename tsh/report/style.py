"""One look for every figure and table."""

from collections.abc import Sequence
from html import escape
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

PALETTE = sns.color_palette("colorblind")
AXIS_COLOURS = ("#0072b2", "#d55e00", "#009e73")
UNLABELLED = "0.93"
WIDTH = 8  # inches


def new_figure(rows: int = 1, columns: int = 1, height: float = 3, **options: Any) -> tuple[Figure, Any]:
    sns.set_theme(
        "paper",
        "ticks",
        PALETTE,
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "figure.dpi": 90,
            "legend.frameon": False,
            "svg.hashsalt": "tsh",  # the same figure gives the same bytes
            "text.parse_math": False,  # an activity's name is text, dollars and all
        },
    )
    return plt.subplots(rows, columns, figsize=(WIDTH, height), layout="constrained", **options)


def activity_colours(activities: Sequence[str]) -> dict[str | None, Any]:
    colours = PALETTE if len(activities) <= len(PALETTE) else sns.color_palette("husl", len(activities))
    return {None: UNLABELLED, **dict(zip(activities, colours, strict=False))}


def length_name(seconds: float) -> str:
    for unit, size, least in ("h", 3600, 3600), ("min", 60, 120):
        if seconds >= least and seconds % size == 0:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:.10g} s"


def task_name(task: str) -> str:
    return task.replace("_hop", "-hop").replace("_", " ").capitalize()


def show(table: pd.DataFrame) -> Any:
    """A table for a notebook: every row, whole cells, no index."""
    return table.style.hide().format(precision=3, na_rep="", escape="html").set_uuid("")


def show_by_model(table: pd.DataFrame, opened: Sequence[str]) -> Any:
    """A folded table for each model."""
    from IPython.display import HTML

    parts = [
        f"<details{' open' * (model in opened)}><summary><b>{escape(model)}</b></summary>"
        f"{show(rows.drop(columns='Model')).to_html()}</details>"
        for model, rows in table.groupby("Model", sort=False)
    ]
    return HTML("".join(parts))
