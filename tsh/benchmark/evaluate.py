"""Runs a model on a benchmark, scores it, and summarises the scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from tsh._errors import InputError, check_name, check_whole
from tsh._files import progress
from tsh.answers.scoring import Score, score_answer
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.data.capture24 import ACTIVITIES
from tsh.tasks import BY_NAME, TASKS

Model = Callable[[list[Problem]], Sequence[str]]
CELL = ["task", "context_seconds"]
_Z = 1.959964  # 95%


def score(task: str, gold: str, output: str, activities: Iterable[str] = ACTIVITIES) -> Score:
    """Score one output. `activities` are the names that an answer may use."""
    check_name("task", task, TASKS)
    if not isinstance(gold, str) or not isinstance(output, str):
        raise InputError(f"The gold answer and the output must be strings, not {gold!r} and {output!r}.")
    return score_answer(BY_NAME[task].kind, gold, output, tuple(activities))


def evaluate(
    model: Model, bench: Benchmark, split: str = "test", *, batch_size: int = 16, on_error: str = "raise"
) -> pd.DataFrame:
    """A row for every sample of the split. With `on_error="record"`, a sample that raises is wrong."""
    check_name("split", split, bench.table.split.unique().tolist())
    check_name("on_error", on_error, ("raise", "record"))
    check_whole("batch_size", batch_size, 1, 2**31)
    rows = bench.table[bench.table.split == split]
    return scored(bench, collect(model, bench, rows, batch_size, on_error == "record"))


def collect(model: Model, bench: Benchmark, rows: pd.DataFrame, batch_size: int, record: bool) -> pd.DataFrame:
    """The model's outputs for some rows of `bench.table`, in their order: id, output, error."""
    outputs = []
    with progress(total=len(rows), desc="Evaluating") as bar:
        for ids in _batches(rows, batch_size):
            answers = _ask(model, [bench[sample_id].problem for sample_id in ids], record)
            outputs += [(sample_id, *answer) for sample_id, answer in zip(ids, answers, strict=True)]
            bar.update(len(ids))
    return rows[["id"]].merge(pd.DataFrame(outputs, columns=["id", "output", "error"]))


def scored(bench: Benchmark, outputs: pd.DataFrame) -> pd.DataFrame:
    rows = bench.table[["id", *CELL, "answer"]].merge(outputs)
    scores = [
        astuple(score(task, gold, output, bench.cohort.activities))
        for task, gold, output in zip(rows.task, rows.answer, rows.output, strict=True)
    ]
    rows[["parsed", "correct", "lenient", "iou"]] = pd.DataFrame(scores)
    return rows[["id", *CELL, "output", "parsed", "correct", "lenient", "iou", "answer", "error"]]


def summarize(predictions: pd.DataFrame) -> pd.DataFrame:
    """Accuracy in each cell, with its 95% Wilson interval."""
    if missing := {*CELL, "parsed", "correct", "lenient", "iou"} - set(predictions):
        raise InputError(f"The predictions lack {', '.join(sorted(missing))}. Pass what tsh.evaluate returns.")
    loose = predictions.lenient | (predictions.iou >= 0.25)
    cells = (
        predictions.assign(loose=loose)
        .groupby(CELL, sort=False)
        .agg(
            n=("correct", "size"),
            accuracy=("correct", "mean"),
            lenient=("lenient", "mean"),
            lenient_iou25=("loose", "mean"),
            parsed=("parsed", "mean"),
        )
        .reset_index()
    )
    low, high = wilson(cells.accuracy, cells.n)
    cells.insert(4, "ci_low", low)
    cells.insert(5, "ci_high", high)
    return cells


def wilson(share: Any, n: Any) -> tuple[Any, Any]:
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def _batches(rows: pd.DataFrame, batch_size: int) -> Iterator[list[str]]:
    """One cell to a batch, so that its signals stack; in order of id, so that no order tells an answer."""
    for _, cell in rows.groupby(CELL, sort=False):
        ids = sorted(cell.id)
        yield from (ids[start : start + batch_size] for start in range(0, len(ids), batch_size))


def _ask(model: Model, problems: list[Problem], record: bool) -> list[tuple[str, str]]:
    try:
        outputs = model(list(problems))
    except Exception as error:
        if not record:
            raise
        if len(problems) == 1:
            return [("", f"{type(error).__name__}: {error}")]
    else:
        outputs = list(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else []
        if len(outputs) != len(problems) or not all(isinstance(output, str) for output in outputs):
            raise InputError(f"Given {len(problems)} problems, a model must return a list of as many strings.")
        return [(output, "") for output in outputs]
    # One bad sample must not cost the rest of its batch.
    return [answer for problem in problems for answer in _ask(model, [problem], record)]
