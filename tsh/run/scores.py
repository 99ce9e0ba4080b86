"""From a model's outputs to its rows of retrieval.csv."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from tsh.analysis.retrieval import result_rows
from tsh.benchmark.evaluate import PREDICTIONS, scored
from tsh.benchmark.store import Benchmark
from tsh.run.asking import Outputs
from tsh.run.fitting import Fitted


class Scored(NamedTuple):
    rows: pd.DataFrame  # a row for each model and cell
    predictions: pd.DataFrame  # a row for each model and sample

    def of_seed(self, seed: int) -> "Scored":
        return Scored(self.rows.assign(seed=seed), self.predictions.assign(seed=seed))


def score_outputs(name: str, by_seed: Mapping[int, Outputs], bench: Benchmark, model: Any, size: str) -> Scored:
    """A cell has a score only if every seed has answered it."""
    statuses = {cell: why for outputs in by_seed.values() for cell, why in outputs.statuses.items()}
    ids = set.intersection(*({*outputs.table.id} for outputs in by_seed.values()))
    tables = {seed: outputs.table[outputs.table.id.isin(ids)] for seed, outputs in by_seed.items()}
    predictions = pd.DataFrame(columns=PREDICTIONS)
    if ids:  # a chat model's table also has its tokens and calls
        predictions = pd.concat([scored(bench, own).merge(own).assign(seed=seed) for seed, own in tables.items()])
        predictions = predictions.drop(columns=["seed"] * (len(tables) == 1)).reset_index(drop=True)
    rows = result_rows(name, bench, predictions if ids else None, statuses)
    rows = rows.assign(dataset=bench.cohort.name, model_size=size, n_train=pd.array(_n_train(model, rows), "Int64"))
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
