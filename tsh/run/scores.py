"""From a model's outputs to its rows of retrieval.csv."""

from typing import Any, NamedTuple

import pandas as pd

from tsh.analysis.retrieval import result_rows
from tsh.benchmark.evaluate import scored
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.run.asking import Outputs
from tsh.run.fitting import Fitted

_PREDICTIONS = ["id", *CELL, "output", "parsed", "correct", "lenient", "iou", "answer", "error"]


class Scored(NamedTuple):
    rows: pd.DataFrame  # a row for each model and cell
    predictions: pd.DataFrame  # a row for each model and sample


def score_outputs(name: str, outputs: Outputs, bench: Benchmark, model: Any, size: str) -> Scored:
    predictions = scored(bench, outputs.table) if len(outputs.table) else None
    rows = result_rows(name, bench, predictions, outputs.statuses)
    rows = rows.assign(dataset=bench.cohort.name, model_size=size, n_train=pd.array(_n_train(model, rows), "Int64"))
    if predictions is None:
        predictions = pd.DataFrame(columns=_PREDICTIONS)
    elif "transcript" in outputs.table:  # a chat model's tokens and calls
        predictions = predictions.merge(outputs.table)
    return Scored(rows, predictions.assign(model=name, preset=rows.preset[0]))


def joined(parts: list[Scored]) -> Scored:
    predictions = [part.predictions for part in parts if len(part.predictions)] or [parts[0].predictions]
    return Scored(
        pd.concat([part.rows for part in parts], ignore_index=True), pd.concat(predictions, ignore_index=True)
    )


def _n_train(model: Any, rows: pd.DataFrame) -> list[int | None]:
    """As the checkpoint recorded it. One of version 1 may not have."""
    record = model.record if isinstance(model, Fitted) else {}
    if not (cells := record.get("cells")):
        return [None] * len(rows)
    counts = {(task, seconds): count for task, seconds, count in cells if seconds in record["contexts"]}
    return [counts.get(cell, 0) for cell in zip(rows.task, rows.context_seconds, strict=True)]
