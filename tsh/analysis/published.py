"""The paper's own numbers, transcribed in paper/published/."""

from typing import Any

import pandas as pd

from tsh._files import project_root, read_json


def published_facts() -> dict[str, Any]:
    return read_json(project_root() / "paper/published/facts.json")


def published_table(number: int) -> pd.DataFrame:
    """As printed: scores are in percent."""
    return pd.read_csv(project_root() / f"paper/published/table{number}.csv")


def published_table2() -> pd.DataFrame:
    """model, task, context_seconds, accuracy; the task `average` is the paper's own."""
    cells = published_table(2).melt(["model", "task"], var_name="context_seconds", value_name="accuracy").dropna()
    return cells.assign(context_seconds=cells.context_seconds.astype(float), accuracy=cells.accuracy / 100)
