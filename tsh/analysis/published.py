"""The paper's own numbers, transcribed in paper/published/, and what they show when recomputed."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsh._files import read_json

_FOLDER = Path(__file__).resolve().parents[2] / "paper" / "published"


def published_facts() -> dict[str, Any]:
    return read_json(_FOLDER / "facts.json")


def published_table(number: int) -> pd.DataFrame:
    """As printed: scores are in percent."""
    return pd.read_csv(_FOLDER / f"table{number}.csv")


def published_table2() -> pd.DataFrame:
    """model, task, context_seconds, accuracy; the task `average` is the paper's own."""
    cells = published_table(2).melt(["model", "task"], var_name="context_seconds", value_name="accuracy").dropna()
    return cells.assign(context_seconds=cells.context_seconds.astype(float), accuracy=cells.accuracy / 100)


def errata() -> pd.DataFrame:
    facts, table2 = published_facts(), published_table(2).set_index(["model", "task"])
    tasks, counts = table2.loc["flamingo"].drop("average"), published_table(3).set_index("context_seconds")
    fall = tasks.rsub(tasks["2.56"], axis=0)
    share, state = 100 * fall.loc["state_query"] / fall.sum(), tasks.loc["state_query"]
    anomaly = table2.xs("anomaly_localization", level="task")

    def listed(values: Any, total: float = 100) -> str:
        return ", ".join(f"{100 * value / total:.1f}" for value in values)

    splits, code, text = (
        counts[["train", "val", "test"]].sum(),
        facts["participants_in_authors_code"],
        facts["participants"],
    )
    rows = {
        "State query falls to 24.7% at 15 min, and makes 78% of Flamingo's decline (section 4).": (
            f"Those are Table 2's figures for 100 s: {state['100']}% and {share['100']:.0f}%. "
            f"At 15 min it gives {state['900']}% and {share['900']:.0f}%."
        ),
        "Flamingo's retrieval declines with length (Table 2).": (
            f"Without state query its averages are {listed(tasks.drop('state_query').mean())}."
        ),
        f"Chance in anomaly localization is {anomaly.loc['chance'].max()}% (Table 2).": (
            f"Half the samples are negative, so a constant No scores 50%; the best published figure is "
            f"{np.nanmax(anomaly)}%."
        ),
        f"Participants are split {'/'.join(map(str, text))} (appendix A.1).": (
            f"That is {listed(text, sum(text))}%. Table 3's windows divide {listed(splits, splits.sum())}%, and the "
            f"{'/'.join(map(str, code))} of the authors' code is {listed(code, sum(code))}%."
        ),
        "There are fewer than 6,500 windows at 15 min (appendix A.2).": (
            f"Table 3 has {counts.total[900]:,}; its training split alone has {counts.train[900]:,}."
        ),
        "An anomaly's answer names its activity (Table 1).": (
            f"The authors' scorer checks yes or no alone, and Table 2's chance for detection, "
            f"{table2.loc['chance', 'anomaly_detection'].max():g}%, is that of a yes or no."
        ),
    }
    return pd.DataFrame(rows.items(), columns=["The paper says", "Recomputed from its published tables"])
