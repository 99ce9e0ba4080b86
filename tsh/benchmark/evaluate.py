"""Runs a model on a benchmark, and scores its outputs."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import astuple
from pathlib import Path

import pandas as pd

from tsh._errors import InputError, check_kind, check_name, check_whole
from tsh._files import lock_of, progress
from tsh.answers.answer import ACTIVITY
from tsh.answers.scoring import Score, score_answer
from tsh.benchmark.authorship import author_of
from tsh.benchmark.generate import find_task
from tsh.benchmark.outputs import COLUMNS, Output, append_outputs, one_each, read_outputs, resume_outputs, storable
from tsh.benchmark.sample import Problem
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.data.capture24 import ACTIVITIES
from tsh.tasks.task import Task

Model = Callable[[list[Problem]], Sequence[str]]
PREDICTIONS = ["id", *CELL, "output", "parsed", "correct", "lenient", "iou", "answer", "error"]
_BATCH_VALUES = 2**26  # 270 MB of signal; a batch of long windows is made smaller to stay within it


def score(task: str | Task, gold: str, output: str, activities: Iterable[str] = ACTIVITIES) -> Score:
    """Score one output. `activities` are the names that an answer may use."""
    task = find_task(task)
    if not isinstance(gold, str) or not isinstance(output, str):
        raise InputError(f"The gold answer and the output must be strings, not {gold!r} and {output!r}.")
    activities = tuple(activities)
    named = task.name == "ordering" and gold in activities  # as in the authors' files
    return score_answer(ACTIVITY if named else task.kind, gold, output, activities)


def evaluate(
    model: Model,
    bench: Benchmark,
    split: str = "test",
    *,
    batch_size: int = 16,
    on_error: str = "raise",
    out: str | Path | None = None,
    name: str | None = None,
) -> pd.DataFrame:
    """A row for every sample of the split. With `on_error="record"`, a sample that raises is wrong.

    `out` is a JSON Lines file that gets each batch's outputs. Samples that have one there are not asked again.
    It records whose they are, by `name` or else by the model's code and weights, and another model is refused.
    """
    check_kind("model", model, Callable, "a function from problems to strings, or tsh.load_model(folder)")
    check_kind("bench", bench, Benchmark, "what tsh.generate or tsh.load_benchmark returns")
    check_name("on_error", on_error, ("raise", "record"))
    check_whole("batch_size", batch_size, 1, 2**31)
    check_kind("name", name, str | None, '"my-model"')
    rows, record = bench.rows_of(split), on_error == "record"
    if tasks := getattr(model, "_tasks", ()):  # a control that applies to these alone
        rows = rows[rows.task.isin(tasks)]
    if out is None:
        return scored(bench, collect(model, bench, rows, batch_size, record))
    with lock_of(path := Path(out).expanduser()):
        return scored(bench, collect(model, bench, rows, batch_size, record, path, name or author_of(model)))


def score_outputs(
    path: str | Path, bench: Benchmark, split: str = "test", *, encoding: str = "utf-8-sig"
) -> pd.DataFrame:
    """As `evaluate`, for a CSV or JSON Lines file of id and output.

    A sample with no output, or with several that differ, is wrong. A warning and `attrs` list the ids at fault.
    """
    rows, given = bench.rows_of(split)[["id"]], read_outputs(Path(path).expanduser(), encoding)
    known = given[given.id.isin(rows.id)]
    if known.empty:
        raise InputError(f"No id in {path} is of this benchmark's {split} split. Ids change with data and settings.")
    faults = {
        "missing": list(rows.id[~rows.id.isin(known.id)]),
        "repeated": list(known.id[known.id.duplicated()].unique()),
        "unknown": list(given.id[~given.id.isin(rows.id)].unique()),
    }
    if notes := [f"{len(ids):,} {fault} ({', '.join(ids[:3])})" for fault, ids in faults.items() if ids]:
        warnings.warn(f"Ids in {path}: {'; '.join(notes)}. The result's attrs list them all.", stacklevel=2)
    predictions = scored(bench, rows.merge(one_each(known), how="left").fillna({"output": "", "error": "missing"}))
    predictions.attrs = faults
    return predictions


def collect(
    model: Model,
    bench: Benchmark,
    rows: pd.DataFrame,
    batch_size: int,
    record: bool,
    out: Path | None = None,
    author: str = "",
) -> pd.DataFrame:
    """The model's outputs for some rows of `bench.table`, in their order: id, output, error."""
    outputs: dict[str, Output] = {}
    if out and len(saved := resume_outputs(out, bench, author)):
        answered = one_each(saved[saved.error == ""])  # a failure is asked again
        outputs = {output[0]: output for output in answered.itertuples(index=False, name=None)}
    waiting = rows[~rows.id.isin(list(outputs))]
    with progress(total=len(rows), initial=len(rows) - len(waiting), desc="Evaluating") as bar:
        for ids in _batches(waiting, batch_size, bench.cohort.rate * bench.cohort.signal.shape[1]):
            answers = answers_of(model, [bench[sample_id].problem for sample_id in ids], record)
            outputs |= {sample_id: (sample_id, *answer) for sample_id, answer in zip(ids, answers, strict=True)}
            if out:
                append_outputs(out, map(outputs.__getitem__, ids), author)
            bar.update(len(ids))
    return pd.DataFrame([outputs[sample_id] for sample_id in rows.id], columns=COLUMNS)


def scored(bench: Benchmark, outputs: pd.DataFrame) -> pd.DataFrame:
    rows = bench.table[["id", *CELL, "answer"]].merge(outputs)
    scores = [
        astuple(score(bench.tasks.get(task, task), gold, output, bench.cohort.activities))
        for task, gold, output in zip(rows.task, rows.answer, rows.output, strict=True)
    ]
    rows[["parsed", "correct", "lenient", "iou"]] = pd.DataFrame(scores)
    return rows[PREDICTIONS].assign(**{"suite": bench.name} if bench.name else {})


def _batches(rows: pd.DataFrame, batch_size: int, values_a_second: float) -> Iterator[list[str]]:
    """One cell to a batch, so that its signals stack; in order of id, so that no order tells an answer."""
    for (_, seconds), cell in rows.groupby(CELL, sort=False):
        ids, size = sorted(cell.id), max(1, min(batch_size, int(_BATCH_VALUES / values_a_second / seconds)))
        yield from (ids[start : start + size] for start in range(0, len(ids), size))


def answers_of(model: Model, problems: list[Problem], record: bool) -> list[tuple[str, str]]:
    """An output and an error for each."""
    try:
        outputs = model(list(problems))
    except Exception as error:
        if not record:
            raise
        if len(problems) == 1:
            return [("", storable(f"{type(error).__name__}: {error}"))]
    else:
        in_order = isinstance(outputs, Iterable) and not isinstance(outputs, str | Mapping | Set | pd.DataFrame)
        outputs = list(outputs) if in_order else []
        if len(outputs) != len(problems) or not all(isinstance(output, str) for output in outputs):
            raise InputError(
                f"Given {len(problems)} problems, a model must return a list of as many strings, in their order."
            )
        return [(storable(output), "") for output in outputs]
    # One bad sample must not cost the rest of its batch.
    return [answer for problem in problems for answer in answers_of(model, [problem], record)]
